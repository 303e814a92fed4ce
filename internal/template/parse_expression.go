package template

import (
	"slices"
	"strings"
)

// levels lists the binary operators, loosest first.
var levels = [][]string{{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"}}

var castTypes = []string{"int", "long", "char", "boolean", "String", "Integer", "Long", "Object", "Boolean", "Character", "List", "ArrayList", "Map", "HashMap"}

// around makes a node whose source begins with that of its first part.
func (p *parser) around(kind op, name string, first *node) *node {
	n := p.node(kind, first)
	n.name, n.start = name, first.start
	return n
}

func (p *parser) expression() *node {
	defer p.nest()()
	left := p.binary(0)
	switch t := p.peek(); {
	case t.is("?"):
		n := p.around(opTernary, "", left)
		p.i++
		n.parts = append(n.parts, p.expression())
		p.expect(":")
		n.parts = append(n.parts, p.expression())
		return p.done(n)
	case t.kind == tokenSymbol && strings.HasSuffix(t.text, "="):
		n := p.around(opAssign, strings.TrimSuffix(t.text, "="), p.target(left))
		p.i++
		n.parts = append(n.parts, p.expression())
		return p.done(n)
	}
	return left
}

func (p *parser) target(n *node) *node {
	if n.op != opName && n.op != opIndex {
		failAt(n.at, "only a variable or an element of an array can be assigned")
	}
	return n
}

// maxChain bounds a run of operators or calls, each of which nests the one before.
const maxChain = 5000

func (p *parser) binary(level int) *node {
	if level == len(levels) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for count := 0; slices.ContainsFunc(levels[level], p.peek().is); count++ {
		n := p.around(opBinary, p.peek().text, left)
		p.chain(n, count)
		p.i++
		n.parts = append(n.parts, p.binary(level+1))
		left = p.done(n)
	}
	return left
}

func (p *parser) chain(n *node, count int) {
	if count > maxChain {
		failAt(n.at, "an expression may chain at most %d operations", maxChain)
	}
}

func (p *parser) unary() *node {
	defer p.nest()()
	n, t := p.node(opUnary), p.peek()
	switch {
	case t.is("-") || t.is("+") || t.is("!") || t.is("~"):
		p.i++
		n.name, n.parts = t.text, []*node{p.unary()}
	case t.is("++") || t.is("--"):
		p.i++
		n.op, n.name, n.parts = opIncrement, t.text[:1], []*node{p.target(p.unary())}
	case t.is("(") && slices.ContainsFunc(castTypes, p.ahead(1).is) && !p.ahead(2).is("."):
		p.i++
		n.op = opCast
		n.typ, _ = p.typeName()
		p.expect(")")
		n.parts = []*node{p.unary()}
	default:
		return p.postfix(p.primary())
	}
	return p.done(n)
}

func (p *parser) postfix(n *node) *node {
	for count := 0; ; count++ {
		switch t := p.peek(); {
		case p.take("."):
			n = p.around(opField, "", n)
			if n.name = p.name(); p.take("(") {
				n.op, n.parts = opCall, append(n.parts, p.list(")", "")...)
			}
		case p.take("["):
			n = p.around(opIndex, "", n)
			n.parts = append(n.parts, p.expression())
			p.expect("]")
		case p.take("++") || p.take("--"):
			n = p.around(opIncrement, t.text[:1], p.target(n))
			n.typ = "post"
		default:
			return n
		}
		p.chain(p.done(n), count)
	}
}

// list reads values of a type, with commas between them.
func (p *parser) list(end, typ string) []*node {
	var all []*node
	for !p.take(end) {
		if all = append(all, p.initializer(typ)); !p.peek().is(end) && !p.take(",") {
			p.unexpected(", or " + end)
		}
	}
	return all
}

// initializer reads a value, which for an array may be a list in braces.
func (p *parser) initializer(typ string) *node {
	element, array := strings.CutSuffix(typ, "[]")
	n := p.node(opArray)
	if !array || !p.take("{") {
		return p.expression()
	}
	defer p.nest()()
	n.typ, n.parts = element, p.list("}", element)
	return p.done(n)
}

func (p *parser) primary() *node {
	n, t := p.node(opValue), p.peek()
	switch {
	case t.kind == tokenValue:
		p.i++
		if n.value = t.value; t.text == "" {
			if _, ok := t.value.([]segment); ok {
				n.op = opString
			}
		}
	case p.take("null"):
	case p.take("true") || p.take("false"):
		n.value = t.text == "true"
	case p.take("("):
		inner := *p.expression()
		p.expect(")")
		inner.start = n.start
		n = &inner
	case p.take("new"):
		typ, ok := p.typeName()
		switch n.typ = typ; {
		case !ok:
			p.unexpected("a type")
		case p.take("("):
			n.op, n.parts = opNew, p.list(")", "")
		case p.take("["):
			n.op, n.parts = opSized, []*node{p.expression()}
			p.expect("]")
			n.typ += p.brackets()
		case !strings.HasSuffix(typ, "[]") || !p.peek().is("{"):
			p.unexpected("( or [")
		default:
			return p.initializer(typ)
		}
	case t.isName():
		if t.is("java") && p.ahead(1).is(".") && p.ahead(3).is(".") { // a class's package means nothing here
			p.i += 4
		}
		if n.op, n.name = opName, p.name(); p.take("(") {
			n.op, n.parts = opCall, append([]*node{nil}, p.list(")", "")...)
		}
	default:
		p.unexpected("a value")
	}
	return p.done(n)
}

// walk visits n and all that is in it.
func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, part := range n.parts {
		part.walk(visit)
	}
}

// source gives the node as the template spells it.
func (n *node) source() string {
	text := n.at.source.Value
	return text[min(n.start, len(text)):min(max(n.start, n.end), len(text))]
}

// owner gives the name before the dot of a call or field, if that is all there is.
func (n *node) owner() string {
	if (n.op == opCall || n.op == opField) && n.parts[0] != nil && n.parts[0].op == opName {
		return n.parts[0].name
	}
	return ""
}

func (n *node) callsRef() bool {
	return n.op == opCall && slices.Contains([]string{"ref", "odiRef", "snpRef"}, n.owner())
}
