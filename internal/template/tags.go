package template

import (
	"slices"
	"strings"
	"unicode/utf8"

	"millrace/internal/diag"
)

type pieceKind uint8

const (
	written pieceKind = iota // text from the source, SQL or code
	printed                  // a value that an earlier stage gave, which is never searched for tags
	opening
	closing
	hole // in a preview, a value that is not known yet
	gap  // in a preview, statements that cannot run yet
)

// piece is a part of a template between two stages.
type piece struct {
	kind pieceKind
	// text is the source's, or what a hole or gap is shown as.
	text  string
	value str
	stage Stage
	// prints marks an opening with =.
	prints bool
	offset int
}

func (p piece) isTag() bool { return p.kind == opening || p.kind == closing }

// place is a position in a template.
type place struct {
	source *diag.Text
	offset int
}

func (p place) pos() diag.Pos { return p.source.At(p.offset) }

func openerAt(text string, i int) (Stage, bool) {
	if i+1 >= len(text) || text[i] != '<' {
		return 0, false
	}
	stage := strings.IndexByte(tagSigns, text[i+1])
	return Stage(stage), stage >= 0
}

// openTag is a tag that has not been closed, and where its code is: in a string, a comment, or neither.
type openTag struct {
	stage  Stage
	offset int
	// within is what ends the present string or comment.
	within string
}

// scanTags splits a source at its tags. An earlier tag may open anywhere inside a later one.
func scanTags(source *diag.Text, script bool) ([]piece, error) {
	text := source.Value
	var pieces []piece
	var open []openTag
	if script {
		pieces, open = []piece{{kind: opening, stage: Execute}}, []openTag{{stage: Execute}}
	}
	start := 0
	cut := func(end, next int) {
		if end > start {
			pieces = append(pieces, piece{text: text[start:end], offset: start})
		}
		start = next
	}
	for i := 0; i < len(text); i++ {
		tag := &openTag{stage: Execute + 1}
		if len(open) > 0 {
			tag = &open[len(open)-1]
		}
		if _, ok := openerAt(text, i+1); ok && text[i] == '\\' && (len(open) == 0 || tag.within == `"`) {
			cut(i, i+3)
			pieces = append(pieces, piece{kind: printed, value: marked(text[i+1:i+3], trusted), offset: i})
			i += 2
			continue
		}
		if stage, ok := openerAt(text, i); ok && stage < tag.stage {
			prints := strings.HasPrefix(text[i+2:], "=")
			cut(i, i+2)
			pieces, open = append(pieces, piece{kind: opening, stage: stage, prints: prints, offset: i}), append(open, openTag{stage: stage, offset: i})
			if prints {
				start++
			}
			i = start - 1
			continue
		}
		if len(open) == 0 {
			continue
		}
		quoted := tag.within == `"` || tag.within == "'"
		if !quoted && strings.HasPrefix(text[i:], tag.stage.closer()) && (!script || len(open) > 1) {
			cut(i, i+2)
			pieces, open = append(pieces, piece{kind: closing, stage: tag.stage, offset: i}), open[:len(open)-1]
			i++
			continue
		}
		i += tag.step(text[i:], quoted)
	}
	cut(len(text), len(text))
	if script && len(open) == 1 {
		return append(pieces, piece{kind: closing, stage: Execute, offset: len(text)}), nil
	}
	if len(open) > 0 {
		tag := open[len(open)-1]
		return nil, diag.Usagef(source.At(tag.offset), "%s is never closed by %s", tag.stage.opener(), tag.stage.closer()).
			Hintf(`if it is meant as text, write \%s`, tag.stage.opener())
	}
	return pieces, nil
}

// step follows strings and comments over the code's next byte, and says how many more it took.
func (t *openTag) step(code string, quoted bool) int {
	switch {
	case quoted && code[0] == '\\':
		return 1
	case quoted && code[0] == '\n':
		t.within = "" // the lexer reports it
	case t.within != "":
		if end := t.within; strings.HasPrefix(code, end) {
			t.within = ""
			return len(end) - 1
		}
	case code[0] == '"' || code[0] == '\'':
		t.within = code[:1]
	case strings.HasPrefix(code, "//"):
		t.within = "\n"
	case strings.HasPrefix(code, "/*"):
		t.within = "*/"
		return 1
	}
	return 0
}

func show(pieces []piece) string {
	var out strings.Builder
	for _, p := range pieces {
		switch p.kind {
		case printed:
			out.WriteString(p.value.String())
		case opening:
			if out.WriteString(p.stage.opener()); p.prints {
				out.WriteByte('=')
			}
		case closing:
			out.WriteString(p.stage.closer())
		default:
			out.WriteString(p.text)
		}
	}
	return out.String()
}

// flat is pieces as one text, with the origin and the source offset of each byte.
type flat struct {
	text    []byte
	origins []origin
	offsets []int32
}

func (f *flat) add(p piece) {
	switch p.kind {
	case printed:
		for i := 0; i < len(p.value); {
			r, size := p.value.runeAt(i)
			for f.text = utf8.AppendRune(f.text, r); len(f.origins) < len(f.text); {
				f.origins, f.offsets = append(f.origins, p.value[i].from), append(f.offsets, int32(p.offset))
			}
			i += size
		}
	case hole, gap:
		f.repeat("0", unsettled, p.offset, 0)
	case written:
		f.repeat(p.text, source, p.offset, 1)
	}
}

func (f *flat) repeat(text string, from origin, offset, stride int) {
	f.text = append(f.text, text...)
	start := len(f.origins)
	f.origins, f.offsets = append(f.origins, make([]origin, len(text))...), append(f.offsets, make([]int32, len(text))...)
	origins, offsets := f.origins[start:], f.offsets[start:]
	for i := range origins {
		origins[i], offsets[i] = from, int32(offset+i*stride)
	}
}

// nameAt gives the name that starts at a byte of text, which is f's. Data is never part of one.
func (f *flat) nameAt(text string, start int) string {
	name := leadingName(text[start:])
	if i := slices.IndexFunc(f.origins[start:start+len(name)], origin.isData); i >= 0 {
		return name[:i]
	}
	return name
}
