package project

import (
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"millrace/internal/diag"
)

const quoteHint = "put the whole value in quotes, or write it as a block after |"

// syntaxError adds the usual cause to the parser's account of a fault.
func syntaxError(file, text string, err error) *diag.Error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return diag.Usagef(diag.Pos{File: file}, "not valid YAML: %w", err)
	}
	at := diag.Pos{File: file, Line: e.Mark.Line, Column: e.Mark.Column}
	indent := ""
	if lines := strings.Split(text, "\n"); at.Line > 0 && at.Line <= len(lines) {
		line := lines[at.Line-1]
		indent = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	}
	switch {
	case strings.Contains(indent, "\t"):
		at.Column = strings.IndexByte(indent, '\t') + 1
		return diag.Usagef(at, "this line is indented with a tab").Hintf("YAML allows only spaces there")
	case strings.Contains(e.ContextMsg, "quoted scalar") && strings.Contains(e.Message, "unexpected"):
		at.Line, at.Column = e.ContextMark.Line, e.ContextMark.Column
		return diag.Usagef(at, "this quote is never closed").Hintf("if it is part of an expression, %s", quoteHint)
	// The parser's message would repeat the value, which may be a secret.
	case strings.Contains(e.Message, "unknown anchor"):
		return diag.Usagef(at, "YAML takes a leading * for an alias, and no anchor has this name").Hintf("%s", quoteHint)
	}
	fault := diag.Usagef(at, "not valid YAML: %s", e.Message)
	switch {
	case strings.Contains(e.Message, "depth"):
		return diag.Usagef(at, "this nests deeper than the limit of %d levels", maxDepth)
	case strings.Contains(e.Message, "escape"), strings.Contains(e.Message, "hexdecimal"):
		return fault.Hintf(`inside double quotes a backslash is written \\; inside single quotes it is just itself`)
	case strings.Contains(e.ContextMsg, "flow"):
		return fault.Hintf("inside [ ] or { }, put quotes around a value that holds a comma, a bracket or a brace")
	case at.Column <= len(indent)+1:
		return fault.Hintf("check the indentation of this line and the one before")
	}
	return fault.Hintf(`if the value holds ": ", or begins with a quote or another sign, %s`, quoteHint)
}

// checkWhole reports an unquoted value of which YAML has kept only the beginning.
func (d *decoder) checkWhole(n *node, sql bool) bool {
	switch {
	case n.next[0] == '#' && (n.next[1] != 0 && n.next[1] != '#' && !unicode.IsSpace(n.next[1]) || leftOpen(n.text.Value, sql)):
		d.errorf(n.text.Pos, "YAML cut this value at \" #\", which begins a comment").
			Hintf("%s; for a comment, put a space after the #", quoteHint)
	case n.next[0] == ',' && leftOpen(n.text.Value, sql):
		d.splitAtComma(n)
	default:
		return true
	}
	return false
}

func (d *decoder) splitAtComma(n *node) {
	d.errorf(n.text.Pos, "YAML split this value at a comma, because it stands inside [ ] or { }").
		Hintf("put the whole value in quotes, or write one item on each line")
}

// leftOpen reports whether text ends inside parentheses or, for SQL, inside quotes or a template tag.
func leftOpen(text string, sql bool) bool {
	depth, quote := 0, rune(0)
	for _, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case sql && (r == '\'' || r == '"'):
			quote = r
		case r == '(':
			depth++
		case r == ')':
			depth--
		}
	}
	return depth > 0 || quote != 0 || sql && strings.Count(text, "<%") > strings.Count(text, "%>")
}
