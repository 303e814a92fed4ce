package project

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"millrace/internal/diag"
)

// field is what a struct field's tags say. The decoder and the JSON Schema both follow them, so a
// new key is one line in its struct.
//
//	yaml:"KEY[|KEY...],FLAG..."
//	    required     must be given, and not as an empty list
//	    oneof        exactly one of the fields so marked must be given
//	    short        text in place of the whole struct sets this field
//	    key          a slice of this struct is written as a map, whose keys set this field
//	    bare         such a slice may also be a list, in which an item needs no key
//	    sql          it is an error if YAML has cut the value short
//	    blank        a value rather than SQL, so it may be ""
//	    negated      a bool that holds the opposite of what is written
//	    fileoptions  a map that takes the keys in FileOptions
//	enum:"NAME"      one of choices(NAME)
//	names:"WHAT"     names a connection, job or mapping, which must exist
//	default:"TEXT"   for a string that is left out
//	doc:"TEXT"       the description that editors show
//
// A field of type diag.Pos gets the struct's position.
type field struct {
	keys  []string
	index []int
	typ   reflect.Type
	tag   reflect.StructTag
	flags []string
}

func (f *field) is(flag string) bool { return slices.Contains(f.flags, flag) }

// shape is how a struct is written in YAML.
type shape struct {
	fields                       []*field
	byKey                        map[string]*field
	keys, oneOf                  []string
	pos, short, key, fileOptions *field
}

var (
	shapes sync.Map

	posType      = reflect.TypeFor[diag.Pos]()
	textType     = reflect.TypeFor[diag.Text]()
	refType      = reflect.TypeFor[Ref]()
	durationType = reflect.TypeFor[time.Duration]()
)

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{byKey: map[string]*field{}}
	for _, sf := range reflect.VisibleFields(t) {
		parts := strings.Split(sf.Tag.Get("yaml"), ",")
		f := &field{index: sf.Index, typ: sf.Type, tag: sf.Tag, flags: parts[1:]}
		switch {
		case sf.Type == posType:
			s.pos = f
		case f.is("short"):
			s.short = f
		case f.is("key"):
			s.key = f
		case f.is("fileoptions"):
			s.fileOptions = f
		}
		if parts[0] == "" {
			continue
		}
		f.keys = strings.Split(parts[0], "|")
		s.fields, s.keys = append(s.fields, f), append(s.keys, f.keys...)
		if f.is("oneof") {
			s.oneOf = append(s.oneOf, f.keys...)
		}
		for _, key := range f.keys {
			s.byKey[key] = f
		}
	}
	if s.fileOptions != nil {
		s.keys = append(s.keys, fileOptionNames...)
	}
	shapes.Store(t, s)
	return s
}

// isKeyed reports whether a slice of t is written as a map.
func isKeyed(t reflect.Type) bool { return t.Kind() == reflect.Struct && shapeOf(t).key != nil }

func choices(enum string) []string {
	switch enum {
	case "mode":
		return Modes
	case "join type":
		return []string{"inner", "left", "right", "full", "semi", "anti"}
	case "multiple":
		return []string{"error", "first", "last"}
	case "option type":
		return []string{"boolean", "text", "integer"}
	case "load":
		return []string{"work", "target"}
	case "transaction":
		return []string{"own"}
	case "on_failure":
		return []string{"stop", "continue"}
	case "missing":
		return []string{"keep", "reject"}
	case "incremental":
		return []string{"files"}
	}
	return Choices[enum]
}
