package project

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"millrace/internal/diag"
)

const maxFaults = 50

// decoder fills structs from one file, going on past faults so as to report them all.
type decoder struct {
	file   string
	faults []*diag.Error
	// uses are the names in this file that something else must declare.
	uses []use
}

type use struct {
	what string
	name diag.Text
}

// given holds the keys of one map, and where they are. A misspelt key also counts as the key that was meant.
type given map[string]diag.Pos

func (g given) has(key string) bool { _, ok := g[key]; return ok }

// checked is a struct with rules that tags cannot state.
type checked interface{ check(d *decoder, keys given) }

// decodeFile fills the struct at target, and reports whether the file could be read as YAML at all.
func (d *decoder) decodeFile(data []byte, target any) bool {
	root := d.parse(data)
	if root == nil {
		return false
	}
	d.decode(root, reflect.ValueOf(target).Elem(), &field{}, "the file")
	return root.kind == yaml.MappingNode || root.isNull()
}

// add keeps each fault once, though aliases may lead to it many times.
func (d *decoder) add(fault *diag.Error) {
	same := func(e *diag.Error) bool { return e.Pos == fault.Pos && e.Err.Error() == fault.Err.Error() }
	if len(d.faults) <= maxFaults && !slices.ContainsFunc(d.faults, same) {
		d.faults = append(d.faults, fault)
	}
}

func (d *decoder) errorf(at diag.Pos, format string, args ...any) reported {
	fault := diag.Usagef(at, format, args...)
	d.add(fault)
	return reported{fault}
}

// reported is a fault that is already recorded, and may still be given a hint.
type reported struct{ fault *diag.Error }

func (r reported) Hintf(format string, args ...any) reported {
	return reported{r.fault.Hintf(format, args...)}
}

func (r reported) Suggest(name string, known []string) reported {
	return reported{r.fault.Suggest(name, known)}
}

// err joins the faults in the order of the file.
func (d *decoder) err() error {
	slices.SortStableFunc(d.faults, func(a, b *diag.Error) int {
		return cmp.Or(cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column))
	})
	var all []error
	for _, fault := range d.faults[:min(len(d.faults), maxFaults)] {
		all = append(all, fault)
	}
	if len(d.faults) > maxFaults {
		all = append(all, diag.Usagef(diag.Pos{File: d.file}, "has more faults than the %d shown", maxFaults))
	}
	return errors.Join(all...)
}

// decode fills v from n. Messages call the value label.
func (d *decoder) decode(n *node, v reflect.Value, f *field, label string) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		d.decode(n, v.Elem(), f, label)
	case t.Kind() == reflect.Slice:
		d.decodeSlice(n, v, f, label)
	case t.Kind() == reflect.Struct && t != textType && t != refType:
		d.decodeStruct(n, v, f, label)
	default:
		d.decodeScalar(n, v, f, label)
	}
}

func (d *decoder) decodeStruct(n *node, v reflect.Value, outer *field, label string) {
	s, keys := shapeOf(v.Type()), given{}
	if s.pos != nil {
		v.FieldByIndex(s.pos.index).Set(reflect.ValueOf(n.text.Pos))
	}
	for _, f := range s.fields {
		if text, ok := f.tag.Lookup("default"); ok {
			v.FieldByIndex(f.index).SetString(text)
		}
	}
	switch {
	case s.short != nil && len(s.fields) == 0:
		d.decode(n, v.FieldByIndex(s.short.index), outer, label)
	case s.short != nil && n.isScalar():
		d.decode(n, v.FieldByIndex(s.short.index), s.short, label)
		for _, key := range s.short.keys {
			keys[key] = n.text.Pos
		}
	case n.kind == yaml.MappingNode || n.isNull():
		d.decodeEntries(n, v, s, keys)
		d.checkPresence(n, s, keys)
	default:
		d.errorf(n.text.Pos, "%s must be a map of keys and values", label).Hintf("its keys are: %s", strings.Join(s.keys, ", "))
		return
	}
	if c, ok := v.Addr().Interface().(checked); ok {
		c.check(d, keys)
	}
}

func (d *decoder) decodeEntries(n *node, v reflect.Value, s *shape, keys given) {
	for _, e := range n.entries {
		key, at := e.key.text.Value, e.key.text.Pos
		switch f := s.byKey[key]; {
		case f != nil:
			d.decode(e.value, v.FieldByIndex(f.index), f, strconv.Quote(key))
		case slices.Contains(s.keys, key):
			d.decodeFileOption(key, e.value, v.FieldByIndex(s.fileOptions.index).Addr().Interface().(*map[string]string))
		default:
			d.errorf(at, "unknown key %q", key).Suggest(key, s.keys)
			if key = diag.Nearest(key, s.keys); keys.has(key) {
				continue
			}
		}
		keys[key] = at
	}
}

func (d *decoder) checkPresence(n *node, s *shape, keys given) {
	for _, f := range s.fields {
		if f.is("required") && !keys.has(f.keys[0]) {
			d.errorf(n.text.Pos, "missing key %q", f.keys[0]).Hintf("%s: %s", f.keys[0], f.tag.Get("doc"))
		}
	}
	var first string
	for _, e := range n.entries {
		if key := e.key.text.Value; !slices.Contains(s.oneOf, key) {
			continue
		} else if first == "" {
			first = key
		} else {
			d.errorf(e.key.text.Pos, "%q cannot stand beside %q", key, first).Hintf("keep one of them; a new item of a list begins with \"- \"")
		}
	}
	// An unknown key like no other is kept under "", and its message has listed the choices.
	if len(s.oneOf) > 0 && !slices.ContainsFunc(s.oneOf, keys.has) && !keys.has("") {
		d.errorf(n.text.Pos, "missing one of these keys: %s", strings.Join(s.oneOf, ", "))
	}
}

func (d *decoder) decodeSlice(n *node, v reflect.Value, f *field, label string) {
	keyed := isKeyed(v.Type().Elem())
	add := func() reflect.Value {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		return v.Index(v.Len() - 1)
	}
	addEntries := func(n *node) {
		for _, e := range n.entries {
			item := add()
			d.decode(e.key, item.FieldByIndex(shapeOf(item.Type()).key.index), &field{}, "a name")
			d.decode(e.value, item, f, strconv.Quote(e.key.text.Value))
		}
	}
	before := len(d.faults)
	switch {
	case n.isNull():
		d.checkWhole(n, false)
	case keyed && n.kind == yaml.MappingNode:
		addEntries(n)
	case keyed && !f.is("bare"):
		d.errorf(n.text.Pos, "%s must be a map of names and values", label).Hintf("write each as NAME: VALUE, with no \"- \" before it")
	case n.kind == yaml.SequenceNode:
		for _, item := range n.items {
			if keyed && item.kind == yaml.MappingNode {
				addEntries(item)
			} else {
				d.decode(item, add(), f, "an item of "+label)
			}
		}
	// One name may stand for a list of one.
	case n.isScalar() && (keyed || v.Type().Elem() == textType) && !strings.Contains(n.text.Value, ","):
		d.decode(n, add(), f, label)
	default:
		d.errorf(n.text.Pos, "%s must be a list", label).Hintf("write [a, b], or one item on each line after \"- \"")
	}
	if v.Len() == 0 && len(d.faults) == before && (f.is("required") || f.is("oneof")) {
		d.errorf(n.text.Pos, "%s is empty", label)
	}
}

// scalar checks what every single value has in common. Its messages never repeat the value, which may be a secret.
func (d *decoder) scalar(n *node, f *field, label string) bool {
	switch {
	case n.kind == yaml.MappingNode:
		d.errorf(n.text.Pos, "%s must be a single value, not a map", label).Hintf(`if it holds ": " or begins with {, %s`, quoteHint)
	case n.kind == yaml.SequenceNode:
		d.errorf(n.text.Pos, "%s must be a single value, not a list", label).Hintf("if it begins with [, %s", quoteHint)
	case f.is("sql") && !d.checkWhole(n, !f.is("blank")):
	case n.isMissing() && f.is("blank"):
		d.errorf(n.text.Pos, "%s needs a value", label).Hintf(`write "" for empty text`)
	case strings.TrimSpace(n.text.Value) == "" && !f.is("blank"):
		d.errorf(n.text.Pos, "%s needs a value", label)
	default:
		return true
	}
	return false
}

func (d *decoder) decodeScalar(n *node, v reflect.Value, f *field, label string) {
	if !d.scalar(n, f, label) {
		return
	}
	text := n.text
	if enum := f.tag.Get("enum"); enum != "" && !slices.Contains(choices(enum), text.Value) {
		d.errorf(text.Pos, "unknown %s %q", enum, text.Value).Suggest(text.Value, choices(enum))
		return
	}
	if what := f.tag.Get("names"); what != "" {
		d.uses = append(d.uses, use{what, text})
	}
	switch target := v.Addr().Interface().(type) {
	case *diag.Text:
		*target = text
	case *string:
		*target = text.Value
	case *Ref:
		d.decodeRef(text, target, label)
	case *bool:
		value, ok := parseBool(text.Value)
		if !ok {
			d.errorf(text.Pos, "%s must be true or false, not %q", label, text.Value)
		}
		*target = value != f.is("negated")
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(text.Value); err != nil || *target < 0 {
			d.errorf(text.Pos, "%s must be a length of time, not %q", label, text.Value).Hintf("write it with a unit, like 500ms, 30s, 5m or 1h30m")
		}
	default:
		value, err := strconv.ParseUint(text.Value, 10, v.Type().Bits()-1)
		if err != nil {
			d.errorf(text.Pos, "%s must be a whole number, 0 or more, not %q", label, text.Value)
		}
		v.SetInt(int64(value))
	}
}

func (d *decoder) decodeRef(text diag.Text, ref *Ref, label string) {
	connection, rest, _ := strings.Cut(text.Value, ":")
	name := strings.TrimSpace(rest)
	if connection == "" || name == "" || strings.HasPrefix(rest, "//") {
		d.errorf(text.Pos, "%s must be CONNECTION:TABLE or CONNECTION:FILE", label).Hintf("connections are declared in %s", ConfigFile)
		return
	}
	ref.Connection = diag.Text{Value: connection, Pos: text.Pos}
	ref.Table = diag.Text{Value: name, Pos: text.At(len(connection) + 1 + strings.Index(rest, name))}
	d.uses = append(d.uses, use{"connection", ref.Connection})
}

func parseBool(text string) (value, ok bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}
