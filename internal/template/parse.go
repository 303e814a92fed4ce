package template

import (
	"errors"
	"slices"
	"strings"

	"millrace/internal/diag"
)

// maxNesting bounds how deep statements and expressions nest.
const maxNesting = 200

// errUnsettled ends the parsing of code that a preview knows only in part.
var errUnsettled = errors.New("the code is not all known yet")

type op uint8

// The kinds of node, with their parts.
const (
	opBlock    op = iota // statements, in a scope of their own
	opSequence           // statements
	opText               // pieces
	opPrint              // value
	opDeclare            // name, of type; value or nil
	opFunction           // name, giving type; body, parameters as declarations
	opIf                 // condition, then, else or nil
	opLoop               // start, condition, step (each may be nil), body; name is "do" if the body comes first
	opEach               // declaration, collection, body
	opSwitch             // value, statements among which are cases
	opCase               // value, or nil for the default
	opJump               // name is break, continue, return or throw; value or nil

	opValue     // value
	opString    // value is a []segment
	opName      // name
	opUnary     // name; operand
	opBinary    // name; left, right
	opTernary   // condition, then, else
	opAssign    // name is the operator, or ""; target, value
	opIncrement // name is + or -; target; type is "post" if the old value is the result
	opCast      // type; operand
	opIndex     // array, index
	opField     // name; owner
	opCall      // name; owner or nil, arguments
	opNew       // type; arguments
	opArray     // of type; items
	opSized     // of type; length
)

type node struct {
	op        op
	name, typ string
	value     any
	parts     []*node
	pieces    []piece
	at        place
	// start and end bound the node's source.
	start, end int
}

type parser struct {
	source *diag.Text
	tokens []token
	i      int
	depth  int
}

func parse(source *diag.Text, pieces []piece, stage Stage) (tree *node, err error) {
	defer catch(&err)
	p := &parser{source: source, tokens: lex(source, pieces, stage)}
	tree = p.node(opSequence)
	for p.skipCloses(); p.peek().kind != tokenEnd; p.skipCloses() {
		tree.parts = append(tree.parts, p.statement())
	}
	checkJumps(tree, false, false)
	return tree, nil
}

// checkJumps refuses a break or continue that has nowhere to go.
func checkJumps(n *node, mayBreak, mayContinue bool) {
	if n == nil || n.op >= opValue {
		return
	}
	if n.op == opJump && (n.name == "break" && !mayBreak || n.name == "continue" && !mayContinue) {
		failAt(n.at, "%s is outside a loop", n.name)
	}
	loop, inherits := n.op == opLoop || n.op == opEach, n.op != opFunction
	for _, part := range n.parts {
		checkJumps(part, loop || n.op == opSwitch || mayBreak && inherits, loop || mayContinue && inherits)
	}
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.i+n, len(p.tokens)-1)] }

func (p *parser) node(kind op, parts ...*node) *node {
	at := p.peek().offset
	return &node{op: kind, parts: parts, at: place{p.source, at}, start: at}
}

// done closes a node at the last token that was taken.
func (p *parser) done(n *node) *node {
	n.end = max(n.start, p.tokens[max(p.i-1, 0)].end)
	return n
}

func (t token) is(text string) bool {
	return (t.kind == tokenSymbol || t.kind == tokenWord) && t.text == text
}

func (p *parser) take(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.i++
	return true
}

func (p *parser) unexpected(wanted string) {
	t := p.peek()
	found := map[tokenKind]string{tokenText: "text outside the tag", tokenPrint: "another tag", tokenValue: "a value", tokenEnd: "the end"}[t.kind]
	if found == "" {
		found = t.text
	}
	failAt(place{p.source, t.offset}, "expected %s, found %s", wanted, found)
}

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.unexpected(text)
	}
}

var keywords = []string{"if", "else", "for", "while", "do", "switch", "case", "default", "break", "continue", "return", "throw", "new",
	"true", "false", "null", "try", "catch", "class", "import"}

func (t token) isName() bool { return t.kind == tokenWord && !slices.Contains(keywords, t.text) }

func (p *parser) name() string {
	if !p.peek().isName() {
		p.unexpected("a name")
	}
	p.i++
	return p.ahead(-1).text
}

func (p *parser) skipCloses() {
	for p.peek().kind == tokenClose {
		p.i++
	}
}

// takeAcross takes a word that may stand in the next tag, with only white space between.
func (p *parser) takeAcross(words ...string) bool {
	for n := 0; ; n++ {
		switch t := p.ahead(n); {
		case slices.ContainsFunc(words, t.is):
			p.i += n + 1
			return true
		case t.kind != tokenClose && (t.kind != tokenText || !blank(t.pieces)):
			return false
		}
	}
}

func (p *parser) nest() func() {
	if p.depth++; p.depth > maxNesting {
		failAt(place{p.source, p.peek().offset}, "a template may nest at most %d deep", maxNesting)
	}
	return func() { p.depth-- }
}

// finish ends a simple statement. The end of a tag does as well as a semicolon.
func (p *parser) finish(n *node) *node {
	if p.peek().kind != tokenClose {
		p.expect(";")
	}
	return p.done(n)
}

func (p *parser) statement() *node {
	defer p.nest()()
	p.skipCloses()
	n, t := p.node(opSequence), p.peek()
	switch {
	case t.kind == tokenText:
		n.op, n.pieces = opText, t.pieces
		p.i++
		n.end = p.peek().offset
		return n
	case t.kind == tokenPrint:
		p.i++
		n.op, n.parts = opPrint, []*node{p.expression()}
		if p.take(";"); p.peek().kind != tokenClose {
			p.unexpected("the end of the tag")
		}
	case p.take(";"):
	case p.take("{"):
		n.op, n.parts = opBlock, p.until("}", n)
	case p.take("if"):
		n.op, n.parts = opIf, []*node{p.parenthesized(), p.statement(), nil}
		if p.takeAcross("else") {
			n.parts[2] = p.statement()
		}
	case p.take("while"):
		n.op, n.parts = opLoop, []*node{nil, p.parenthesized(), nil, p.statement()}
	case p.take("do"):
		body := p.statement()
		p.expect("while")
		n.op, n.name, n.parts = opLoop, "do", []*node{nil, p.parenthesized(), nil, body}
		return p.finish(n)
	case p.take("for"):
		p.loop(n)
	case p.take("switch"):
		n.op, n.parts = opSwitch, []*node{p.parenthesized()}
		p.expect("{")
		n.parts = append(n.parts, p.until("}", n)...)
	case t.is("case") || t.is("default"):
		n.op, n.parts = opCase, []*node{nil}
		if p.i++; t.is("case") {
			n.parts[0] = p.binary(0)
		}
		p.expect(":")
	case t.is("break") || t.is("continue") || t.is("return") || t.is("throw"):
		n.op, n.name, n.parts = opJump, t.text, []*node{nil}
		if p.i++; t.is("throw") || t.is("return") && !p.peek().is(";") && p.peek().kind != tokenClose {
			n.parts[0] = p.expression()
		}
		return p.finish(n)
	case t.is("import") && p.ahead(1).is("java"): // the classes that a template has need no import
		for p.i++; p.take("*") || p.take(".") || p.ahead(-1).is("import") && p.take("java") || p.ahead(-1).is(".") && p.name() != ""; {
		}
		return p.finish(n)
	case t.is("try") || t.is("class") || t.is("import"):
		failAt(n.at, "a template has no %s", t.text)
	default:
		if n = p.simple(); n.op != opFunction {
			return p.finish(n)
		}
	}
	return p.done(n)
}

func (p *parser) until(end string, owner *node) []*node {
	var all []*node
	for p.skipCloses(); !p.take(end); p.skipCloses() {
		if p.peek().kind == tokenEnd {
			failAt(owner.at, "this block is never closed by }")
		}
		all = append(all, p.statement())
	}
	return all
}

func (p *parser) parenthesized() *node {
	p.expect("(")
	n := p.expression()
	p.expect(")")
	return n
}

func (p *parser) loop(n *node) {
	p.expect("(")
	start := p.i
	if item := p.parameter(false); item != nil && p.take(":") {
		n.op, n.parts = opEach, []*node{item, p.expression()}
	} else {
		p.i, n.op, n.parts = start, opLoop, make([]*node, 3)
		if !p.peek().is(";") {
			n.parts[0] = p.simple()
		}
		if p.expect(";"); !p.peek().is(";") {
			n.parts[1] = p.expression()
		}
		if p.expect(";"); !p.peek().is(")") {
			n.parts[2] = p.simple()
		}
	}
	p.expect(")")
	n.parts = append(n.parts, p.statement())
}

// typeName takes a type if one comes next. Its package and type arguments mean nothing here.
func (p *parser) typeName() (string, bool) {
	if !p.peek().isName() {
		return "", false
	}
	name := p.name()
	for p.peek().is(".") && p.ahead(1).isName() {
		p.i++
		name = p.name()
	}
	for depth := 0; p.peek().is("<") || depth > 0; p.i++ {
		switch t := p.peek(); {
		case t.is("<"):
			depth++
		case t.is(">"):
			depth--
		case !t.isName() && !slices.ContainsFunc([]string{",", ".", "?", "[", "]"}, t.is):
			return "", false
		}
	}
	return name + p.brackets(), true
}

func (p *parser) brackets() (all string) {
	for p.peek().is("[") && p.ahead(1).is("]") {
		p.i, all = p.i+2, all+"[]"
	}
	return all
}

var otherNumbers = []string{"double", "float", "short", "byte"}

// parameter takes a name with or without a type.
func (p *parser) parameter(required bool) *node {
	n, start := p.node(opDeclare, nil), p.i
	p.take("final")
	if n.typ, _ = p.typeName(); n.typ == "" || !p.peek().isName() {
		p.i, n.typ = start, ""
	}
	if !required && !p.peek().isName() {
		return nil
	}
	if slices.Contains(otherNumbers, strings.ToLower(strings.TrimRight(n.typ, "[]"))) {
		failAt(n.at, "a template has no type %s; its numbers are int and long", n.typ)
	}
	n.name = p.name()
	n.typ += p.brackets()
	return n
}

// simple reads declarations, a function, or expressions with commas between them.
func (p *parser) simple() *node {
	for p.take("public") || p.take("private") || p.take("static") {
	}
	n, start := p.node(opSequence), p.i
	first := p.parameter(false)
	if first != nil && p.peek().is("(") && p.declaresFunction() {
		return p.function(first)
	}
	if first == nil || first.typ == "" {
		for p.i = start; len(n.parts) == 0 || p.take(","); {
			n.parts = append(n.parts, p.expression())
		}
		return p.done(n)
	}
	for d := first; ; {
		if p.take("=") {
			d.parts[0] = p.initializer(d.typ)
		}
		if n.parts = append(n.parts, p.done(d)); !p.take(",") {
			return p.done(n)
		}
		d = p.node(opDeclare, nil)
		d.name, d.typ = p.name(), first.typ
	}
}

// declaresFunction reports whether the parentheses that come next are followed by a body.
func (p *parser) declaresFunction() bool {
	for n := 1; ; n++ {
		if t := p.ahead(n); t.is(")") || t.is("(") || t.kind != tokenWord && t.kind != tokenSymbol {
			return t.is(")") && (p.ahead(n+1).is("{") || p.ahead(n+1).is("throws"))
		}
	}
}

func (p *parser) function(n *node) *node {
	n.op = opFunction
	for p.expect("("); !p.take(")"); {
		if len(n.parts) > 1 {
			p.expect(",")
		}
		n.parts = append(n.parts, p.parameter(true))
	}
	if p.take("throws") {
		p.typeName()
	}
	n.parts[0] = p.statement()
	return p.done(n)
}

func blank(pieces []piece) bool {
	return !slices.ContainsFunc(pieces, func(p piece) bool { return p.kind != written || strings.TrimSpace(p.text) != "" })
}
