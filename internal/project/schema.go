package project

import (
	"encoding/json"
	"reflect"
	"strings"
)

type object = map[string]any

// JSONSchema describes the project's files for editors. Each kind of file is under "definitions".
func JSONSchema() ([]byte, error) {
	definitions := schemaSet{}
	var files []any
	for _, file := range []any{configFile{}, Mapping{}, Procedure{}, Package{}, Module{}} {
		files = append(files, definitions.of(reflect.TypeOf(file), &field{}))
	}
	data, err := json.MarshalIndent(object{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "A file of a Millrace project",
		"anyOf":       files,
		"definitions": definitions,
	}, "", "  ")
	return append(data, '\n'), err
}

type schemaSet map[string]object

// scalarSchema allows all that YAML may take a piece of text for.
func scalarSchema() object { return object{"type": []string{"string", "number", "boolean", "null"}} }

func anyOf(forms ...object) object { return object{"anyOf": forms} }

func (set schemaSet) of(t reflect.Type, f *field) object {
	switch enum := f.tag.Get("enum"); {
	case enum != "":
		return object{"enum": choices(enum)}
	case t == textType || t.Kind() == reflect.String:
		return scalarSchema()
	case t == refType:
		return object{"type": "string", "pattern": "^[^:]+:.+"}
	case t == durationType:
		return object{"type": []string{"string", "integer"}}
	case t.Kind() == reflect.Pointer:
		return set.of(t.Elem(), f)
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.Slice:
		return set.ofSlice(t.Elem(), f)
	case t.Kind() == reflect.Struct:
		return set.ofStruct(t)
	}
	return object{"type": "integer", "minimum": 0}
}

func (set schemaSet) ofSlice(element reflect.Type, f *field) object {
	item := set.of(element, f)
	entries := object{"type": []string{"object", "null"}, "additionalProperties": item}
	switch {
	case f.is("bare"):
		return anyOf(object{"type": "array", "items": anyOf(item, entries)}, entries, item)
	case isKeyed(element):
		return entries
	case element == textType:
		return anyOf(object{"type": "array", "items": item}, item)
	}
	return object{"type": []string{"array", "null"}, "items": item}
}

func (set schemaSet) ofStruct(t reflect.Type) object {
	s := shapeOf(t)
	if len(s.fields) == 0 {
		return set.of(s.short.typ, s.short)
	}
	name := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(t.Name(), "Entry"), "File"))
	reference := object{"$ref": "#/definitions/" + name}
	if set[name] != nil {
		return reference
	}
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	set[name] = schema
	var required []string
	for _, f := range s.fields {
		for _, key := range f.keys {
			property := set.of(f.typ, f)
			property["description"] = f.tag.Get("doc")
			if text, ok := f.tag.Lookup("default"); ok {
				property["default"] = text
			}
			properties[key] = property
		}
		if f.is("required") {
			required = append(required, f.keys[0])
			schema["required"] = required
		}
	}
	var alternatives []object
	for _, key := range s.oneOf {
		alternatives = append(alternatives, object{"required": []string{key}})
		schema["oneOf"] = alternatives
	}
	if s.fileOptions != nil {
		for _, option := range fileOptionNames {
			properties[option] = set.of(fileOptionType(option), &field{})
		}
		properties["columns"] = set.ofSlice(reflect.TypeFor[Named](), &field{flags: []string{"bare"}})
	}
	if s.short != nil {
		set[name] = anyOf(set.of(s.short.typ, s.short), schema)
	} else if required == nil && alternatives == nil {
		schema["type"] = []string{"object", "null"}
	}
	return reference
}
