package template

import (
	"regexp"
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

// writer turns what the last stage left into SQL, and keeps data from becoming more than data.
type writer struct {
	flat
	sqlScanner
	Format
	source *diag.Text
	env    Env
	binds  []Bind
	// opener is the origin of the quote that is open.
	opener origin
}

func write(source *diag.Text, pieces []piece, env Env, format Format) (s Statement, err error) {
	defer catch(&err)
	w := &writer{sqlScanner: sqlScanner{rules: format.Rules}, Format: format, source: source, env: env}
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
	if from == data {
		end := i
		for end < len(text) && w.origins[end] == data {
			end++
		}
		w.paste(Datum{Text: text[i:end]}, i)
		return end - i
	}
	if c == '#' && from == source || c == ':' && from != raw && !w.Plain && w.takesBind() {
		if length := w.reference(text, i); length > 0 {
			return length
		}
	}
	switch {
	case w.Plain:
		w.out = append(w.out, c)
	case w.quoted() && (from == literal && w.opener == source || from == trusted && w.opener != trusted):
		w.escape(text[i:i+1], i)
	default:
		if from != source && i > 0 && w.offsets[i-1] != w.offsets[i] {
			w.partDashes(text[i : i+1])
		}
		if !w.quoted() {
			w.opener = from
		}
		w.writeByte(c)
	}
	return 1
}

// reference writes a declared #name or :name, and gives its length, or else 0.
func (w *writer) reference(text string, i int) int {
	name := leadingName(text[i+1:])
	length := 1 + len(name)
	if quote := text[i+1 : min(i+2, len(text))]; text[i] == ':' && quote != "" && strings.Contains(w.Rules.NameQuotes, quote) {
		name, _, _ = strings.Cut(text[i+2:], quote)
		length = min(len(name)+3, len(text)-i)
	}
	commented := w.context == inLineComment || w.context == inBlockComment && !w.hinting()
	if name == "" || commented || !startsReference(text[:i], w.context == inCode && !w.Plain) || slices.Contains(w.origins[i:i+length], data) {
		return 0
	}
	if text[i] == '#' {
		d, _, declared := w.env.find(name)
		if !declared {
			return 0
		}
		w.paste(d, i)
		return length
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

func (w *writer) hinting() bool { return w.opened < len(w.out) && w.out[w.opened] == '+' }

func (w *writer) refuse(i int, value, reason, hint string) {
	panic(fault{diag.Failf(w.source.At(int(w.offsets[i])), "the value %.80q %s", diag.Redact(value), reason).Hintf("%s", hint)})
}

var (
	harmless    = regexp.MustCompile(`^(-?\d+(\.\d+)?([eE][-+]?\d+)?|[\pL\d_]+(\.[\pL_][\pL\d_]*)*|)$`)
	commentEnds = strings.NewReplacer("*/", "* /", "/*", "/ *", "\n", " ", "\r", " ")
)

func isHint(text string) bool {
	inner, opened := strings.CutPrefix(text, "/*+")
	inner, closed := strings.CutSuffix(inner, "*/")
	return opened && closed && !strings.Contains(inner, "*/") && !strings.Contains(inner+"*", "/*")
}

// paste writes data as its place requires.
func (w *writer) paste(d Datum, i int) {
	const bindInstead = "bind it with :name, put it inside quotes or, if you trust it as SQL, print ref.raw(…)"
	body, context := w.body, w.context
	switch text := d.Text; {
	case w.Plain:
		w.out = append(w.out, text...)
		return
	case strings.ContainsRune(text, 0):
		w.refuse(i, text, "holds a NUL, which SQL cannot", "bind it with :name")
	case w.quoted():
		w.escape(text, i)
	case context == inLineComment || context == inBlockComment:
		w.write(" " + commentEnds.Replace(commentEnds.Replace(text)) + " ")
		if context == inBlockComment && w.hinting() {
			w.checkHint("/*"+string(w.out[w.opened:])+"*/", text, i)
		}
	case context == inDollarString:
		w.write(text)
	case d.Null:
		w.write("NULL")
	case isHint(strings.TrimSpace(text)):
		w.checkHint(strings.TrimSpace(text), text, i)
		w.write(" " + text)
	case harmless.MatchString(text):
		w.partDashes(text)
		w.write(text)
	default:
		w.refuse(i, text, "is neither a number nor a plain name, so it cannot be pasted into SQL", bindInstead)
	}
	dollars := body != "" || context == inDollarString
	if w.body != body || w.context != context || dollars && (strings.HasSuffix(d.Text, "$") || context == inDollarString && strings.Contains(d.Text, w.tag)) {
		w.refuse(i, d.Text, "would end the quotes or the comment that it stands in", "bind it with :name")
	}
}

func (w *writer) checkHint(comment, value string, i int) {
	if w.CheckHint == nil {
		return
	}
	if err := w.CheckHint(comment); err != nil {
		w.refuse(i, value, "is not a hint that may be sent: "+err.Error(), "a hint may change only speed")
	}
}

// escape writes text inside a string or a quoted name.
func (w *writer) escape(text string, i int) {
	if w.escaped || w.quote == ']' && strings.Contains(text, "]") {
		w.refuse(i, text, "cannot be escaped here", "put it in plain single or double quotes, and not after a backslash")
	}
	for _, c := range []byte(text) {
		if c == w.quote || c == '\\' && w.escapes {
			w.writeByte(c)
		}
		w.writeByte(c)
	}
}
