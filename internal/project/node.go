package project

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"millrace/internal/diag"
)

const (
	maxDepth = 100
	// maxWeight bounds a file with its aliases written out: the bytes of its scalars, and nodeWeight for each node.
	maxWeight  = 32 << 20
	nodeWeight = 32
)

// node is a YAML value with aliases and merge keys resolved. Scalars are never anything but text.
type node struct {
	kind    yaml.Kind
	text    diag.Text
	items   []*node
	entries []entry
	plain   bool
	// next holds the two characters that follow a plain scalar on its line, after any spaces.
	next           [2]rune
	weight, height int
}

type entry struct{ key, value *node }

func (n *node) isScalar() bool { return n.kind == yaml.ScalarNode }

// isMissing reports that nothing at all was written.
func (n *node) isMissing() bool { return n.plain && n.text.Value == "" }

func (n *node) isNull() bool {
	return n.isMissing() || n.plain && (n.text.Value == "~" || strings.EqualFold(n.text.Value, "null"))
}

// tree turns the parser's nodes into ours. It reads the source again for what the parser leaves
// out: where a scalar's text begins, and what ended it.
type tree struct {
	*decoder
	source  []rune
	lines   []int
	anchors map[*yaml.Node]*node
	refused bool
}

// parse gives nil, after reporting why, for a file that is not YAML.
func (d *decoder) parse(data []byte) *node {
	text, fault := decodeText(d.file, data)
	if fault != nil {
		d.add(fault)
		return nil
	}
	// The parser reads YAML 1.2 but refuses the directive that says so.
	if strings.HasPrefix(text, "%YAML 1.2") {
		text = "#" + text[1:]
	}
	var document, second yaml.Node
	parser := yaml.NewDecoder(strings.NewReader(text))
	err := parser.Decode(&document)
	for err == nil {
		if err = parser.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			d.errorf(diag.Pos{File: d.file, Line: second.Line}, "a second YAML document begins here").Hintf("keep one document in each file")
			return nil
		}
	}
	if !errors.Is(err, io.EOF) {
		d.add(syntaxError(d.file, text, err))
		return nil
	}
	if len(document.Content) == 0 {
		return &node{kind: yaml.ScalarNode, plain: true, text: diag.Text{Pos: diag.Pos{File: d.file}}}
	}
	t := tree{decoder: d, source: []rune(text), lines: []int{0}, anchors: map[*yaml.Node]*node{}}
	for i, r := range t.source {
		if r == '\n' {
			t.lines = append(t.lines, i+1)
		}
	}
	root := t.convert(document.Content[0])
	if t.refused {
		return nil
	}
	return root
}

func (t *tree) convert(y *yaml.Node) *node {
	n := &node{kind: y.Kind, text: diag.Text{Pos: diag.Pos{File: t.file, Line: y.Line, Column: y.Column}}, weight: nodeWeight + len(y.Value)}
	if t.refused {
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		if target := t.anchors[y.Alias]; target != nil {
			return target
		}
		t.refuse(n, "the alias *%s stands inside its own anchor", y.Value)
	case yaml.ScalarNode:
		t.scalar(n, y)
	default:
		for _, child := range y.Content {
			item := t.convert(child)
			n.items = append(n.items, item)
			n.weight, n.height = n.weight+item.weight, max(n.height, item.height+1)
			if n.weight > maxWeight {
				t.refuse(n, "with its aliases written out, the file is larger than the limit of %d MiB", maxWeight>>20)
			}
		}
		if n.height > maxDepth {
			t.refuse(n, "this nests deeper than the limit of %d levels", maxDepth)
		}
		if y.Kind == yaml.MappingNode && !t.refused {
			t.pair(n, y.Style&yaml.FlowStyle != 0)
		}
	}
	if y.Anchor != "" {
		t.anchors[y] = n
	}
	return n
}

func (t *tree) refuse(n *node, format string, args ...any) {
	if !t.refused {
		t.errorf(n.text.Pos, format, args...)
	}
	t.refused = true
}

// pair turns a map's items into entries. Its own keys win over merged ones, and earlier merges over later.
func (t *tree) pair(n *node, braces bool) {
	seen := map[string]*node{}
	var merged []*node
	var written *node // the latest value, of which a key with no colon is the rest
	for i := 0; i < len(n.items); i += 2 {
		key, value := n.items[i], n.items[i+1]
		switch first := seen[key.text.Value]; {
		case !key.isScalar():
			t.errorf(key.text.Pos, "a key must be text").Hintf("%s", quoteHint)
		case braces && written != nil && value.isMissing() && key.next[0] != ':':
			t.splitAtComma(written)
		case first != nil:
			t.errorf(key.text.Pos, "duplicate key %q", key.text.Value).Hintf("it is already on line %d", first.text.Pos.Line)
		case key.plain && key.text.Value == "<<" && value.kind == yaml.SequenceNode:
			merged = append(merged, value.items...)
		case key.plain && key.text.Value == "<<":
			merged = append(merged, value)
		default:
			seen[key.text.Value] = key
			n.entries = append(n.entries, entry{key, value})
		}
		if !value.isMissing() {
			written = value
		}
	}
	for _, other := range merged {
		if other.kind != yaml.MappingNode {
			t.errorf(other.text.Pos, "only a map can be merged with <<")
		}
		for _, e := range other.entries {
			if seen[e.key.text.Value] == nil {
				seen[e.key.text.Value] = e.key
				n.entries = append(n.entries, e)
			}
		}
	}
	n.items = nil
}

func (t *tree) scalar(n *node, y *yaml.Node) {
	n.text.Value = y.Value
	line := min(y.Line, len(t.lines))
	i := t.lines[line-1] + y.Column - 1
	// The parser's position is that of the anchor or tag, where there is one.
	for t.at(i) == '&' && y.Anchor != "" || t.at(i) == '!' {
		if t.at(i) == '!' && (y.Style&yaml.TaggedStyle == 0 || y.Tag != "!!str") {
			t.errorf(n.text.Pos, "YAML takes a leading ! for a tag").Hintf("%s", quoteHint)
		}
		for t.at(i) != 0 && !unicode.IsSpace(t.at(i)) {
			i++
		}
		for ; unicode.IsSpace(t.at(i)); i++ {
			if t.at(i) == '\n' {
				line++
			}
		}
	}
	n.text.Pos.Line, n.text.Pos.Column = line, i-t.lines[line-1]+1
	switch {
	case y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		// The first line with text shows how much of the file's indentation the value has lost.
		lead := y.Value[:len(y.Value)-len(strings.TrimLeft(y.Value, " \n"))]
		if first := line + strings.Count(lead, "\n"); lead != y.Value && first < len(t.lines) {
			n.text.Indent = t.indent(first) - (len(lead) - strings.LastIndexByte(lead, '\n') - 1)
			n.text.Pos.Line, n.text.Pos.Column = line+1, n.text.Indent+1
		}
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		n.text.Pos.Column++
	default:
		n.plain = true
		n.next = t.after(i, y.Value)
	}
}

// after finds what follows the plain scalar that begins at i. Folding changes only its white space.
func (t *tree) after(i int, value string) [2]rune {
	for _, r := range value {
		if !unicode.IsSpace(r) {
			for unicode.IsSpace(t.at(i)) {
				i++
			}
			i++
		}
	}
	for t.at(i) != '\n' && unicode.IsSpace(t.at(i)) {
		i++
	}
	return [2]rune{t.at(i), t.at(i + 1)}
}

// indent counts the spaces that begin a line, numbered from 0.
func (t *tree) indent(line int) int {
	count := 0
	for t.at(t.lines[line]+count) == ' ' {
		count++
	}
	return count
}

func (t *tree) at(i int) rune {
	if i < 0 || i >= len(t.source) {
		return 0
	}
	return t.source[i]
}
