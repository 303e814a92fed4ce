package template

import (
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// Format says how Execute writes a statement.
type Format struct {
	Rules Rules
	// Placeholder gives the text of the nth bind, counted from 1.
	Placeholder func(n int) string
	// Inline, if set, gives the text that replaces each :name, and the statement has no binds.
	// If both it and Placeholder are nil, :name is left alone.
	Inline func(bind Bind) (string, error)
	// CheckHint, if set, may refuse a hint comment that came from data.
	CheckHint func(comment string) error
	// Plain is for text that is not SQL: nothing is escaped, checked or bound.
	Plain bool
}

// Statement is a template's final text.
type Statement struct {
	SQL string
	// Binds has one entry for each placeholder, in order.
	Binds []Bind
}

// Bind is one :name.
type Bind struct {
	Name string
	// Column is an index into Env.Columns, or -1 for a variable.
	Column int
}

const (
	// maxStatement is the most bytes in a statement, with the data that is pasted into it.
	maxStatement = 256 << 20
	// maxName bounds a :"name", and a name that is pasted in pieces.
	maxName = 1024
)

// writer turns what the last stage left into SQL, and keeps data from becoming more than data.
type writer struct {
	flat
	sqlScanner
	Format
	source *diag.Text
	env    Env
	binds  []Bind
	// opener is the origin of the quote or comment that is open, and bodyOpener that of the routine's body.
	opener, bodyOpener origin
	// last is the value that was pasted last.
	last pasted
	// hinted, if set, is a value in the hint comment that is open.
	hinted *pasted
}

// pasted is a value, with its bounds in the template's text and in the SQL.
type pasted struct {
	text             string
	at, next         int
	outStart, outEnd int
}

// statement writes pieces. It keeps only its buffers from one call to the next.
func (w *writer) statement(source *diag.Text, pieces []piece, env Env, format Format) (s Statement, err error) {
	defer catch(&err)
	*w = writer{flat: flat{w.text[:0], w.origins[:0], w.offsets[:0]}, sqlScanner: sqlScanner{rules: format.Rules, out: w.out[:0]},
		Format: format, source: source, env: env, last: pasted{next: -1}}
	for _, p := range pieces {
		w.add(p)
	}
	text := string(w.text)
	for i := 0; i < len(text); {
		i += w.next(text, i)
	}
	return Statement{SQL: string(w.out), Binds: w.binds}, nil
}

// next writes what begins at a byte, and says how long that was.
func (w *writer) next(text string, i int) int {
	from, c := w.origins[i], text[i]
	if from.isData() || from == missing {
		end := i
		for end < len(text) && (w.origins[end] == from || from.isData() && w.origins[end].isData()) {
			end++
		}
		return w.paste(Datum{Text: text[i:end], Null: from == missing}, text, i, end)
	}
	if c == '#' && from == source || c == ':' && from != raw && !w.Plain && w.takesBind() {
		if length := w.reference(text, i); length > 0 {
			return length
		}
	}
	switch guest := from == trusted && w.opener != trusted; {
	case w.Plain:
		w.out = append(w.out, c)
	case w.quoted() && (guest || from == literal && w.opener == source):
		w.escape(text[i:i+1], i)
	case w.commented() && guest:
		w.remark(c)
	default:
		w.code(text, i)
		return 1
	}
	w.checkDollars(text, i)
	return 1
}

// code writes a byte that may open and close quotes and comments.
func (w *writer) code(text string, i int) {
	from, context, opened, outside := w.origins[i], w.context, w.opened, w.body == ""
	if text[i] == '-' && i > 0 && (from == minus || w.last.next == i || w.parted(i)) {
		w.partDashes("-")
	}
	if context == inCode {
		w.opener = from
	}
	w.writeByte(text[i])
	if outside && w.body != "" {
		w.bodyOpener = from
	}
	if text[i] == '$' && (!outside || context == inDollarString) {
		w.checkDollars(text, i)
	}
	if w.hinted != nil && !w.commented() {
		w.checkHint("/*"+string(w.out[opened:]), w.hinted.text, w.hinted.at)
		w.hinted = nil
	}
}

// parted reports whether a byte and the one before it come from different tags, or have a tag between them.
func (w *writer) parted(i int) bool {
	step := w.offsets[i] - w.offsets[i-1]
	if w.origins[i] == source {
		return step != 1
	}
	return step != 0
}

// checkDollars refuses a dollar quote that has just been closed with the help of data or of a name from ref.
func (w *writer) checkDollars(text string, i int) {
	if w.closedAt != len(w.out) {
		return
	}
	switch closer := string(w.out[w.tagAt:]); {
	case w.tagAt < w.last.outEnd:
		w.refuse(w.last.at, w.last.text, endsQuotes, "bind it with :name")
	case w.origins[i] == trusted && (closer == w.tag && w.opener != trusted || closer != w.tag && w.bodyOpener != trusted):
		w.refuse(i, text[max(0, i+1-len(closer)):i+1], endsQuotes, "choose another tag for the dollar quotes")
	}
}

// remark writes a byte of SQL from ref inside a comment, which it must not end.
func (w *writer) remark(c byte) {
	if w.context == inLineComment && (c == '\n' || c == '\r') {
		c = ' '
	} else if c == '/' && w.endsWith("*") || c == '*' && w.endsWith("/") {
		w.writeByte(' ')
	}
	w.writeByte(c)
}

// reference writes a declared #name or :name, and gives its length, or else 0.
func (w *writer) reference(text string, i int) int {
	name := w.nameAt(text, i+1)
	length := 1 + len(name)
	if quote := text[i+1 : min(i+2, len(text))]; text[i] == ':' && quote != "" && strings.Contains(w.Rules.NameQuotes, quote) {
		var closed bool
		if name, _, closed = strings.Cut(text[i+2:min(i+2+maxName, len(text))], strings.Replace(quote, "[", "]", 1)); !closed {
			return 0
		}
		length = len(name) + 3
	}
	ignored := w.commented() && !w.hinting() && !w.executing()
	// What a value ends with has no say in whether the #name after it is one.
	starts := text[i] == '#' && w.last.next == i || startsReference(text[:i], w.context == inCode && !w.Plain)
	if name == "" || ignored || !starts || slices.ContainsFunc(w.origins[i:i+length], origin.isData) {
		return 0
	}
	if text[i] == '#' {
		d, declared := w.env.find(name)
		if !declared {
			return 0
		}
		return w.paste(d, text, i, i+length)
	}
	bind := Bind{Name: name, Column: table.Match(w.env.Columns, name)}
	if bind.Column < 0 {
		if _, declared := w.env.Variable(name); !declared {
			return 0
		}
	}
	switch {
	case w.Inline != nil:
		sql, err := w.Inline(bind)
		if err != nil {
			panic(fault{err})
		}
		w.writeOperand(sql)
	case w.Placeholder != nil:
		w.binds = append(w.binds, bind)
		w.writeOperand(w.Placeholder(len(w.binds)))
	default:
		return 0
	}
	return length
}
