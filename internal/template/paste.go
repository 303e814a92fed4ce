package template

import (
	"bytes"
	"regexp"
	"strings"

	"millrace/internal/diag"
)

// This file writes data as its place in the SQL requires.

const endsQuotes = "would end the quotes or the comment that it stands in"

var (
	harmless    = regexp.MustCompile(`^(-?\d+(\.\d+)?([eE][-+]?\d+)?|[\pL\d_]+(\.[\pL_][\pL\d_]*)*|)$`)
	quotedNames = map[byte]*regexp.Regexp{
		'"': regexp.MustCompile(`^"([^"]|"")*"(\."([^"]|"")*")*$`),
		'`': regexp.MustCompile("^`([^`]|``)*`(\\.`([^`]|``)*`)*$"),
	}
	commentEnds = strings.NewReplacer("*/", "* /", "/*", "/ *", "\n", " ", "\r", " ")
)

func isHint(text string) bool {
	inner, opened := strings.CutPrefix(text, "/*+")
	inner, closed := strings.CutSuffix(inner, "*/")
	return opened && closed && !strings.Contains(inner, "*/") && !strings.Contains(inner+"*", "/*")
}

func (w *writer) commentStarts(with string) bool {
	return w.context == inBlockComment && bytes.HasPrefix(w.out[w.opened:], []byte(with))
}

func (w *writer) hinting() bool { return w.commentStarts("+") }

// executing reports whether the open comment is one whose text MySQL or MariaDB may run.
func (w *writer) executing() bool {
	return w.Rules.HashComments && (w.commentStarts("!") || w.commentStarts("M!"))
}

func (w *writer) refuse(i int, value, reason, hint string) {
	panic(fault{diag.Failf(w.source.At(int(w.offsets[i])), "the value %.80q %s", diag.Redact(value), reason).Hintf("%s", hint)})
}

// paste writes a value in place of all[i:end], and says how many bytes it has dealt with.
func (w *writer) paste(d Datum, all string, i, end int) int {
	text, context, closedAt, start := d.Text, w.context, w.closedAt, len(w.out)
	if w.last.next == i && w.last.outEnd == start {
		start = w.last.outStart
	}
	switch {
	case len(w.out)+len(text) > maxStatement:
		w.refuse(i, text[:min(len(text), 1024)], "makes the statement longer than 256 MiB", "bind it with :name")
	case w.Plain && d.Null && text == "":
		panic(fault{diag.Failf(w.source.At(int(w.offsets[i])), "%s is NULL, so it has no text", all[i:end]).Hintf("test it for null in a tag")})
	case w.Plain:
		w.out = append(w.out, text...)
	case strings.ContainsRune(text, 0):
		w.refuse(i, text, "holds a NUL, which SQL cannot", "bind it with :name")
	case d.Null && (w.quoted() || context == inDollarString):
		w.unquoteNull(text, all, i, end)
		return end + 1 - i
	case d.Null && text == "":
		w.write("NULL")
	case w.quoted():
		w.escape(text, i)
	case context == inDollarString:
		w.write(text)
	case w.commented() && !w.executing():
		w.pasteInComment(text, i)
	default:
		w.pasteInCode(text, string(w.out[start:]), i)
	}
	if w.context != context || w.closedAt != closedAt {
		w.refuse(i, text, endsQuotes, "bind it with :name")
	}
	w.last = pasted{text: text, at: i, next: end, outStart: start, outEnd: len(w.out)}
	return end - i
}

// unquoteNull writes NULL for a string that holds nothing but a null. No other quoted text can stand for one.
func (w *writer) unquoteNull(text, all string, i, end int) {
	quote, before := string(w.quote), w.out[:max(w.opened-1, 0)]
	prefixed := len(before) > 0 && (isNameByte(before[len(before)-1]) || before[len(before)-1] == w.quote || before[len(before)-1] == '&')
	closes := strings.HasPrefix(all[end:], quote) && !w.origins[end].isData() && !strings.HasPrefix(all[end+1:], quote)
	if w.context != inString || w.opened != len(w.out) || prefixed || !closes || text != "" && !strings.EqualFold(text, "null") {
		panic(fault{diag.Failf(w.source.At(int(w.offsets[i])), "this value is NULL, which cannot be a part of a string or a quoted name").
			Hintf("bind it with :name, put it alone in plain quotes, or test it for null in a tag")})
	}
	w.out = append(before, "NULL"...)
	if end+1 < len(all) && isNameByte(all[end+1]) {
		w.out = append(w.out, ' ')
	}
	w.enter(inCode)
}

func (w *writer) pasteInComment(text string, i int) {
	if w.hinting() {
		if w.hinted = (&pasted{text: text, at: i}); harmless.MatchString(text) {
			w.write(text)
			return
		}
	}
	w.write(" " + commentEnds.Replace(commentEnds.Replace(text)) + " ")
}

// pasteInCode takes before, the values that stand straight before this one, as a part of it.
func (w *writer) pasteInCode(text, before string, i int) {
	switch hint := strings.TrimSpace(text); {
	case len(before) <= maxName && harmless.MatchString(before+text):
		w.partDashes(text)
		w.write(text)
	case w.context != inCode:
		w.refuse(i, text, "is neither a number nor a plain name, so it cannot stand in a comment that the database runs", "move it out of the comment")
	case isHint(hint):
		w.checkHint(hint, text, i)
		w.write(" " + text)
	case w.origins[i] == dataName && w.isQuotedName(before+text):
		w.write(text)
	default:
		w.refuse(i, before+text, "is neither a number nor a plain name, so it cannot be pasted into SQL",
			"bind it with :name, put it inside quotes or, if you trust it as SQL, print ref.raw(…)")
	}
}

func (w *writer) isQuotedName(text string) bool {
	whole := quotedNames[text[0]]
	return whole != nil && strings.Contains(w.Rules.NameQuotes, text[:1]) && whole.MatchString(text)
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
