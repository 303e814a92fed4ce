package template_test

import (
	"fmt"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/internal/template"
)

// The generator makes each piece of a program twice: as source, and as a Go function that gives its plain meaning.

type state struct {
	strings  [3]string
	ints     [2]int32
	lists    [2]*[]string
	builders [2]*strings.Builder
	argument string
	result   string
	out      strings.Builder
}

type code[T any] struct {
	source string
	run    func(*state) T
}

type ending int

const (
	goesOn ending = iota
	broke
	continued
	returned
)

type generator struct {
	*rand.Rand
	facts              map[string]string
	functions          []code[ending]
	inLoop, inFunction bool
	names              int
}

func (g *generator) pick(choices ...string) string { return choices[g.Intn(len(choices))] }

func constant[T any](source string, value T) code[T] {
	return code[T]{source, func(*state) T { return value }}
}

func apply[A, R any](format string, a code[A], f func(*state, A) R) code[R] {
	return code[R]{fmt.Sprintf(format, a.source), func(s *state) R { return f(s, a.run(s)) }}
}

func apply2[A, B, R any](format string, a code[A], b code[B], f func(A, B) R) code[R] {
	return code[R]{fmt.Sprintf(format, a.source, b.source), func(s *state) R { left := a.run(s); return f(left, b.run(s)) }}
}

func choose[T any](format string, condition code[bool], a, b code[T]) code[T] {
	return code[T]{fmt.Sprintf(format, condition.source, a.source, b.source), func(s *state) T {
		if condition.run(s) {
			return a.run(s)
		}
		return b.run(s)
	}}
}

func (g *generator) text(depth int) code[string] {
	i, key := g.Intn(2), g.pick("a", "b")
	if depth <= 0 {
		switch v := g.Intn(3); g.Intn(12) {
		case 0:
			return constant(`ref.late("`+key+`")`, g.facts[key])
		case 1:
			return []code[string]{constant(`"#v"`, g.facts["v"]), constant(`ref.mixed()`, "("+g.facts["a"]+")"), constant(`ref.early("`+key+`")`, g.facts[key])}[v]
		case 2, 3, 4, 5:
			return code[string]{fmt.Sprint("s", v), func(s *state) string { return s.strings[v] }}
		case 6:
			return code[string]{fmt.Sprintf("b%d.toString()", i), func(s *state) string { return s.builders[i].String() }}
		case 7:
			return code[string]{fmt.Sprintf(`String.join("/", l%d)`, i), func(s *state) string { return strings.Join(*s.lists[i], "/") }}
		case 8:
			if g.inFunction {
				return code[string]{"p", func(s *state) string { return s.argument }}
			}
		}
		word := g.pick("", "a", "b,a", "Xy")
		return constant(strconv.Quote(word), word)
	}
	switch g.Intn(9) {
	case 0, 1:
		return apply2("(%s + %s)", g.text(depth-1), g.text(depth-1), func(a, b string) string { return a + b })
	case 2:
		return apply2("(%s + %s)", g.text(depth-1), g.number(depth-1), func(a string, n int32) string { return fmt.Sprint(a, "", n) })
	case 3:
		return apply("%s.toUpperCase()", g.text(depth-1), func(_ *state, a string) string { return strings.ToUpper(a) })
	case 4:
		return apply(`%s.replace("a", "")`, g.text(depth-1), func(_ *state, a string) string { return strings.ReplaceAll(a, "a", "") })
	case 5:
		return apply(`(%s + "--").substring(1).split(",", -1)[0]`, g.text(depth-1), func(_ *state, a string) string { return strings.Split((a + "--")[1:], ",")[0] })
	case 6:
		return choose("(%s ? %s : %s)", g.condition(depth-1), g.text(depth-1), g.text(depth-1))
	case 7:
		if len(g.functions) > 0 {
			n := g.Intn(len(g.functions))
			body := g.functions[n]
			return apply(fmt.Sprintf("f%d(%%s)", n), g.text(depth-1), func(s *state, a string) string {
				a, s.argument = s.argument, a
				body.run(s)
				s.argument = a
				return s.result
			})
		}
	}
	return g.text(0)
}

func (g *generator) number(depth int) code[int32] {
	switch i := g.Intn(2); g.Intn(3 + 2*min(depth, 1)) {
	case 0:
		return code[int32]{fmt.Sprint("n", i), func(s *state) int32 { return s.ints[i] }}
	case 1:
		return []code[int32]{
			{fmt.Sprintf("l%d.size()", i), func(s *state) int32 { return int32(len(*s.lists[i])) }},
			{fmt.Sprintf("(n%d++)", i), func(s *state) int32 { s.ints[i]++; return s.ints[i] - 1 }},
		}[g.Intn(2)]
	case 3:
		return apply("%s.length()", g.text(depth-1), func(_ *state, a string) int32 { return int32(len(a)) })
	case 4:
		return apply2("(%s + %s)", g.number(depth-1), g.number(depth-1), func(a, b int32) int32 { return a + b })
	}
	n := g.Int31n(4)
	return constant(fmt.Sprint(n), n)
}

func (g *generator) condition(depth int) code[bool] {
	depth = max(depth, 0)
	switch g.Intn(3 + 2*min(depth, 1)) {
	case 0:
		return apply2("(%s == %s)", g.text(depth), g.text(0), func(a, b string) bool { return a == b })
	case 1:
		return apply2("%s.contains(%s)", g.text(depth), g.text(0), strings.Contains)
	case 3:
		return choose("(%s && %s%.0s)", g.condition(depth-1), g.condition(depth-1), constant("", false))
	case 4:
		return choose("(%s || %.0s%s)", g.condition(depth-1), constant("", true), g.condition(depth-1))
	}
	return apply2("(%s < %s)", g.number(depth), g.number(depth), func(a, b int32) bool { return a < b })
}

func effect[A any](format string, a code[A], f func(*state, A)) code[ending] {
	return apply(format, a, func(s *state, value A) ending { f(s, value); return goesOn })
}

// short keeps strings from doubling without end.
func (g *generator) short() code[string] {
	return apply("cut(%s)", g.text(2), func(_ *state, a string) string { return a[:min(len(a), 20)] })
}

func (g *generator) statement(depth int) code[ending] {
	i, v := g.Intn(2), g.Intn(3)
	switch g.Intn(11 + 6*min(depth, 1)) {
	case 0:
		return effect(fmt.Sprintf("s%d = %%s;", v), g.short(), func(s *state, a string) { s.strings[v] = a })
	case 1:
		return effect(fmt.Sprintf("s%d += %%s;", v), apply(`(%s + "").substring(0, 0) + "+"`, g.text(0), func(*state, string) string { return "+" }), func(s *state, a string) { s.strings[v] += a })
	case 2:
		return effect(fmt.Sprintf("n%d = %%s;", i), g.number(2), func(s *state, n int32) { s.ints[i] = n })
	case 3:
		return []code[ending]{
			effect(fmt.Sprintf("s2 = %%s; l%d.add(s2);", i), g.short(), func(s *state, a string) { s.strings[2], *s.lists[i] = a, append(*s.lists[i], a) }),
			effect(fmt.Sprintf(`s2 = %%s; b%d.append(s2).append(".");`, i), g.short(), func(s *state, a string) { s.strings[2] = a; s.builders[i].WriteString(a + ".") }),
		}[g.Intn(2)]
	case 4:
		side := choose("(%s ? @%s : @%s)", g.condition(1), constant("0", 0), constant("1", 1))
		lists, builders := code[int]{strings.ReplaceAll(side.source, "@", "l"), side.run}, code[int]{strings.ReplaceAll(side.source, "@", "b"), side.run}
		return []code[ending]{
			effect(fmt.Sprintf("l%d = %%s;", i), lists, func(s *state, n int) { s.lists[i] = s.lists[n] }),
			effect(fmt.Sprintf("b%d = %%s;", i), builders, func(s *state, n int) { s.builders[i] = s.builders[n] }),
			effect(`%s.add("k");`, lists, func(s *state, n int) { *s.lists[n] = append(*s.lists[n], "k") }),
			effect(`%s.append("k");`, builders, func(s *state, n int) { s.builders[n].WriteString("k") }),
			effect(fmt.Sprintf("%%sl%d = new ArrayList(); b%[1]d = new StringBuilder();", i), constant("", 0), func(s *state, _ int) { s.lists[i], s.builders[i] = new([]string), &strings.Builder{} }),
		}[g.Intn(5)]
	case 5, 6, 7:
		return effect(g.pick("out.print(%s);", "%%><%%= %s %%><%%"), g.text(2), func(s *state, a string) { s.out.WriteString(a) })
	case 8, 9:
		g.names++
		words := fmt.Sprintf("[%d]", g.names)
		return effect("%%>%s<%%", constant(words, words), func(s *state, a string) { s.out.WriteString(a) })
	case 10:
		jump := constant(";", goesOn)
		switch {
		case g.inLoop && v < 2:
			jump = []code[ending]{constant("break;", broke), constant("continue;", continued)}[v]
		case g.inFunction:
			jump = apply("return %s;", g.short(), func(s *state, a string) ending { s.result = a; return returned })
		case v == 2:
			jump = constant("return;", returned)
		}
		return choose("if (%s) %s%s", g.condition(1), jump, constant("", goesOn))
	case 11, 12, 13:
		return choose("if (%s) { %s } else { %s }", g.condition(1), g.block(depth-1), g.block(depth-1))
	case 14:
		return g.selection(depth)
	}
	return g.loop(depth)
}

func (g *generator) selection(depth int) code[ending] {
	n, first, second, other := g.number(1), g.block(depth-1), g.block(depth-1), g.block(depth-1)
	return code[ending]{fmt.Sprintf("switch (%s) { case 0: %s case 1: %s break; default: %s }", n.source, first.source, second.source, other.source), func(s *state) ending {
		var end ending
		switch n.run(s) {
		case 0:
			if end = first.run(s); end != goesOn {
				break
			}
			fallthrough
		case 1:
			end = second.run(s)
		default:
			end = other.run(s)
		}
		if end == broke {
			return goesOn
		}
		return end
	}}
}

func (g *generator) loop(depth int) code[ending] {
	outer, bound, over, each := g.inLoop, g.number(1), g.short(), g.Intn(2) == 0
	g.inLoop = true
	body := g.block(depth - 1)
	g.inLoop = outer
	g.names++
	head := fmt.Sprintf("for (int i%d = 0; i%[1]d < 3 && i%[1]d < %s; i%[1]d++) {", g.names, bound.source)
	if each {
		head = fmt.Sprintf(`for (String e : %s.split(",", 3)) { s0 = e;`, over.source)
	}
	return code[ending]{head + body.source + "}", func(s *state) ending {
		var items []string
		if each {
			items = strings.SplitN(over.run(s), ",", 3)
		}
		for i := 0; i < len(items) || !each && i < 3 && int32(i) < bound.run(s); i++ {
			if each {
				s.strings[0] = items[i]
			}
			if end := body.run(s); end == broke {
				break
			} else if end == returned {
				return end
			}
		}
		return goesOn
	}}
}

func sequence(all ...code[ending]) code[ending] {
	var sources []string
	for _, c := range all {
		sources = append(sources, c.source)
	}
	return code[ending]{strings.Join(sources, " "), func(s *state) ending {
		for _, c := range all {
			if end := c.run(s); end != goesOn {
				return end
			}
		}
		return goesOn
	}}
}

func (g *generator) block(depth int) code[ending] {
	all := make([]code[ending], 1+g.Intn(3))
	for i := range all {
		all[i] = g.statement(depth)
	}
	return sequence(all...)
}

const prelude = `<% String s0 = "", s1 = "a", s2 = "b"; int n0 = 0, n1 = 2; l0 = new ArrayList(); l1 = l0;
b0 = new StringBuilder(); b1 = new StringBuilder(); String cut(String s) { return s.length() > 20 ? s.substring(0, 20) : s; }`

// program gives templates that share a scope, with the text of each. The last ones use a later stage's tags.
func (g *generator) program() (sources, texts []string) {
	first := prelude
	g.inFunction = true
	for n := range g.Intn(3) {
		body := sequence(g.block(1), apply("return %s;", g.short(), func(s *state, a string) ending { s.result = a; return returned }))
		g.functions, first = append(g.functions, body), first+fmt.Sprintf("\nString f%d(String p) { %s }", n, body.source)
	}
	g.inFunction = false
	sources, texts = []string{first + " %>"}, []string{""}
	shared := new([]string)
	s := &state{strings: [3]string{"", "a", "b"}, ints: [2]int32{0, 2}, lists: [2]*[]string{shared, shared}, builders: [2]*strings.Builder{{}, {}}}
	for _, sign := range []string{"%", "%", "%", "?", g.pick("$", "@")} {
		body := sequence(g.block(2), g.block(0))
		s.out.Reset()
		body.run(s)
		sources = append(sources, strings.NewReplacer("<%", "<"+sign, "%>", sign+">").Replace("<% "+body.source+" %>"))
		texts = append(texts, s.out.String())
	}
	return sources, texts
}

func TestStagedEqualsPlainEvaluation(t *testing.T) {
	const programs = 600
	var known, open int
	for seed := range int64(programs) {
		g := &generator{Rand: rand.New(rand.NewSource(seed))}
		g.facts = map[string]string{"a": g.pick("a", "Xy", "a,b,c"), "b": g.pick("b", "b,a"), "v": g.pick("", "a", "it's")}
		sources, want := g.program()
		w := plainWorld("v", g.facts["v"])
		w.facts = g.facts
		built, err := w.build(sources...)
		if err != nil {
			t.Fatalf("seed %d: preview: %v\n%s", seed, err, strings.Join(sources, "\n\n"))
		}
		if got, err := w.run(built); err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v\n%s\n got %q\nwant %q", seed, err, strings.Join(sources, "\n\n"), got, want)
		}
		scope := template.NewScope()
		for i, p := range built[:4] {
			stretches := template.KnownStretches(t, scope, p, w.env(false))
			if !fits(want[i], stretches) {
				t.Fatalf("seed %d, template %d:\n%s\npreview %q\n   text %q", seed, i, strings.Join(sources, "\n\n"), stretches, want[i])
			}
			known, open = known+len(strings.Join(stretches, "")), open+len(stretches)-1
		}
	}
	if known < 5*programs || open < programs {
		t.Errorf("previews had %d known bytes and %d open places, too few to prove much", known, open)
	}
}

// fits reports whether text is the stretches, in order, with anything between them.
func fits(text string, stretches []string) bool {
	last := len(stretches) - 1
	text, ok := strings.CutPrefix(text, stretches[0])
	if last == 0 {
		return ok && text == ""
	}
	for i := 1; ok && i < last; i++ {
		_, text, ok = strings.Cut(text, stretches[i])
	}
	return ok && strings.HasSuffix(text, stretches[last])
}
