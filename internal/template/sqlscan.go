package template

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Rules are a database's lexical rules.
type Rules struct {
	// NameQuotes holds the characters that open a quoted name: any of " ` [.
	// A double quote that is not among them opens a string.
	NameQuotes string
	// Backslash says that a backslash escapes in every string.
	Backslash bool
	// EStrings says that a backslash escapes in E'…'.
	EStrings bool
	// DollarQuotes allows $tag$…$tag$.
	DollarQuotes bool
	// HashComments says that # opens a comment.
	HashComments bool
	// SpacedDashes says that -- opens a comment only before white space.
	SpacedDashes bool
	// NestedComments says that /* */ nests.
	NestedComments bool
}

// ReplaceBinds calls replace for each :name outside literals, quoted names and comments, with the byte
// offset of its colon, and puts the text in its place. A name for which replace gives false is left alone.
func ReplaceBinds(sql string, rules Rules, replace func(name string, offset int) (text string, ok bool)) string {
	s := sqlScanner{rules: rules}
	for i := 0; i < len(sql); i++ {
		if sql[i] == ':' && s.takesBind() && startsReference(sql[:i], true) {
			if name := leadingName(sql[i+1:]); name != "" {
				if text, ok := replace(name, i); ok {
					s.writeOperand(text)
					i += len(name)
					continue
				}
			}
		}
		s.writeByte(sql[i])
	}
	return string(s.out)
}

type sqlContext int

const (
	inCode sqlContext = iota
	inString
	inName
	inLineComment
	inBlockComment
	inDollarString
)

// sqlScanner collects SQL and knows the context at its end. It only looks back, so a token may be written in pieces.
type sqlScanner struct {
	rules   Rules
	out     []byte
	context sqlContext
	from    int // no token reaches back before this offset
	opened  int // where the inside of the present literal or comment starts
	quote   byte
	escapes bool // a backslash escapes in the present or last string
	escaped bool // the next byte follows such a backslash
	depth   int
	tag     string // closes the present dollar-quoted string
	body    string // closes the dollar-quoted routine body, which is scanned as code
	tagAt   int    // where the last closing tag began
	// closedAt is where that tag ended.
	closedAt int
	// word stands before the last comment, which ends at commentEnd.
	word       string
	commentEnd int
}

func (s *sqlScanner) takesBind() bool { return s.context == inCode && s.body == "" }

func (s *sqlScanner) quoted() bool { return s.context == inString || s.context == inName }

func (s *sqlScanner) endsWith(text string) bool {
	at := len(s.out) - len(text)
	return at >= s.from && string(s.out[at:]) == text
}

func (s *sqlScanner) commented() bool {
	return s.context == inLineComment || s.context == inBlockComment
}

// enterComment follows the opening of a comment, which took some bytes.
func (s *sqlScanner) enterComment(context sqlContext, opener int) {
	s.word = s.lastWord(len(s.out) - opener)
	s.enter(context)
}

// lastWord gives the word before an offset, past white space and comments.
func (s *sqlScanner) lastWord(end int) string {
	if end = len(bytes.TrimRight(s.out[:end], " \t\r\n\f")); end <= s.commentEnd {
		return s.word
	}
	return s.wordBefore(end)
}

func (s *sqlScanner) enter(context sqlContext) {
	if s.commented() {
		s.commentEnd = len(s.out)
	}
	s.context, s.from, s.opened = context, len(s.out), len(s.out)
}

func (s *sqlScanner) write(text string) {
	for i := range len(text) {
		s.writeByte(text[i])
	}
}

// writeOperand adds a whole operand, which is not scanned.
func (s *sqlScanner) writeOperand(text string) {
	s.partDashes(text)
	s.out = append(s.out, text...)
	s.from = len(s.out)
}

// partDashes keeps a negative number from making a comment with the minus before it.
func (s *sqlScanner) partDashes(next string) {
	if s.context == inCode && strings.HasPrefix(next, "-") && s.endsWith("-") {
		s.out = append(s.out, ' ')
	}
}

func (s *sqlScanner) writeByte(c byte) {
	s.out = append(s.out, c)
	if c == '$' && s.body != "" && bytes.HasSuffix(s.out, []byte(s.body)) && len(s.out)-len(s.body) >= s.tagAt {
		s.tagAt, s.closedAt, s.body, s.escaped = len(s.out)-len(s.body), len(s.out), "", false
		s.enter(inCode)
		return
	}
	switch s.context {
	case inCode:
		s.scanCode(c)
	case inString, inName:
		switch {
		case s.escaped:
			s.escaped = false
		case c == '\\' && s.escapes:
			s.escaped = true
		case c == s.quote:
			s.enter(inCode)
		}
	case inLineComment:
		// Only PostgreSQL's family ends a comment at a carriage return.
		if c == '\n' || c == '\r' && s.rules.DollarQuotes {
			s.enter(inCode)
		}
	case inBlockComment:
		if s.endsWith("*/") {
			s.from = len(s.out)
			if s.depth--; s.depth == 0 {
				s.enter(inCode)
			}
		} else if s.rules.NestedComments && s.endsWith("/*") {
			s.from = len(s.out)
			s.depth++
		}
	case inDollarString:
		if c == '$' && s.endsWith(s.tag) {
			s.tagAt, s.closedAt = len(s.out)-len(s.tag), len(s.out)
			s.enter(inCode)
		}
	}
}

func (s *sqlScanner) scanCode(c byte) {
	last := len(s.out) - 1
	switch c {
	case '\'', '"', '`', '[':
		if strings.IndexByte(s.rules.NameQuotes, c) >= 0 {
			if s.quote, s.escapes = c, false; c == '[' {
				s.quote = ']'
			}
			s.enter(inName)
		} else if c == '\'' || c == '"' {
			// A doubled quote, or a string on the next line, continues the last string.
			continued := s.escapes && s.from > 0 && s.out[s.from-1] == c && len(bytes.TrimSpace(s.out[s.from:last])) == 0
			s.quote = c
			s.escapes = s.rules.Backslash || continued || s.rules.EStrings && strings.EqualFold(s.wordBefore(last), "e")
			s.enter(inString)
		}
	case '-':
		if !s.rules.SpacedDashes && s.endsWith("--") {
			s.enterComment(inLineComment, 2)
		}
	case ' ', '\t', '\r':
		if s.rules.SpacedDashes && last-2 >= s.from && string(s.out[last-2:last]) == "--" {
			s.enterComment(inLineComment, 3)
		}
	case '#':
		if s.rules.HashComments {
			s.enterComment(inLineComment, 1)
		}
	case '*':
		if s.endsWith("/*") {
			s.depth = 1
			s.enterComment(inBlockComment, 2)
		}
	case '$':
		if s.rules.DollarQuotes {
			s.scanDollar()
		}
	}
}

func (s *sqlScanner) scanDollar() {
	start := len(s.out) - 2
	for start >= s.from && isNameByte(s.out[start]) {
		start--
	}
	if start < s.from || s.out[start] != '$' || isDigit(s.out[start+1]) ||
		start > s.from && (isNameByte(s.out[start-1]) || s.out[start-1] == '$') {
		return
	}
	tag := string(s.out[start:])
	word := strings.ToLower(s.lastWord(start))
	quotedLanguage := bytes.HasSuffix(bytes.TrimRight(s.out[:start], "'\" \t\r\n"), []byte("plpgsql"))
	if s.body == "" && (word == "do" || word == "as" || word == "plpgsql" || quotedLanguage) {
		s.body, s.tagAt = tag, len(s.out)
		s.enter(inCode)
		return
	}
	s.tag = tag
	s.enter(inDollarString)
}

func (s *sqlScanner) wordBefore(end int) string {
	start := end
	for start > 0 && (isNameByte(s.out[start-1]) || s.out[start-1] == '$' && start > s.from) {
		start--
	}
	return string(s.out[start:end])
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool {
	return c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c >= utf8.RuneSelf
}

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// leadingName gives the name that text starts with, or "".
func leadingName(text string) string {
	for i, r := range text {
		if !isNameRune(r) || i == 0 && unicode.IsDigit(r) {
			return text[:i]
		}
	}
	return text
}

// startsReference reports whether #name or :name may follow before. Inside a literal, a quote is no obstacle.
func startsReference(before string, code bool) bool {
	r, _ := utf8.DecodeLastRuneInString(before)
	return !isNameRune(r) && !strings.ContainsRune(")]}", r) && (!code || !strings.ContainsRune("'\"`:", r))
}
