package transform

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"millrace/internal/diag"
	"millrace/internal/table"
)

const (
	entry         = "transform" // the function that gets each row
	longestScript = 1 << 20
)

// script is a Starlark transform.
type script struct {
	code *Code
	// file is the text as it was written, resolved. program is that text as rewrite changed it.
	file    *syntax.File
	program *starlark.Program
	returns []returnSite
	library starlark.StringDict
	// globals serve inference. Each worker has its own.
	globals   starlark.StringDict
	functions map[string]*syntax.DefStmt
	use       rowUse
}

// load readies the Starlark transform that a file holds.
func load(ctx context.Context, name, file, source string) (*Code, error) {
	c := &Code{Name: name, pos: diag.Pos{File: file}}
	if len(source) > longestScript {
		return nil, diag.Usagef(c.pos, "a script may have at most %d bytes", longestScript)
	}
	s := &script{code: c, library: newLibrary(time.Now()), functions: map[string]*syntax.DefStmt{}}
	c.language = s
	if err := s.parse(source); err != nil {
		return nil, err
	}
	m, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	s.globals = m.globals
	if err := errors.Join(s.readOutputs(), s.readFlags(), s.readContract()); err != nil {
		return nil, err
	}
	return c, nil
}

func position(p syntax.Position) diag.Pos {
	return diag.Pos{File: p.Filename(), Line: int(p.Line), Column: int(p.Col)}
}

func (s *script) parse(source string) (err error) {
	options := &syntax.FileOptions{Set: true, While: true, TopLevelControl: true}
	if s.file, err = options.Parse(s.code.pos.File, source, 0); err == nil {
		err = resolve.File(s.file, s.library.Has, starlark.Universe.Has)
	}
	if fault, ok := errors.AsType[syntax.Error](err); ok {
		return diag.Usagef(position(fault.Pos), "%s", fault.Msg)
	}
	if faults, ok := errors.AsType[resolve.ErrorList](err); ok {
		var all []error
		for _, fault := range faults {
			all = append(all, diag.Usagef(position(fault.Pos), "%s", fault.Msg))
		}
		return errors.Join(all...)
	}
	if err != nil {
		return err
	}
	for _, stmt := range s.file.Stmts {
		switch stmt := stmt.(type) {
		case *syntax.DefStmt:
			s.functions[stmt.Name.Name] = stmt
		case *syntax.LoadStmt:
			return diag.Usagef(position(stmt.Load), "a transform cannot load other files").Hintf("math, json, time and re are there already")
		}
	}
	if def := s.functions[entry]; def == nil || len(def.Params) != 1 || parameters(def) == nil {
		return diag.Usagef(s.at(entry), "a transform needs a function of one row").Hintf("write def transform(row):")
	}
	s.use = s.findUse()
	changed, err := options.Parse(s.code.pos.File, source, 0)
	if err != nil {
		return err
	}
	s.rewrite(changed)
	s.program, err = starlark.FileProgram(changed, func(name string) bool { return s.library.Has(name) || strings.HasPrefix(name, hidden) })
	return err
}

// parameters lists a function's parameters, or gives nil unless they are all plain.
func parameters(def *syntax.DefStmt) []*syntax.Ident {
	all := []*syntax.Ident{}
	for _, p := range def.Params {
		id, ok := p.(*syntax.Ident)
		if !ok {
			return nil
		}
		all = append(all, id)
	}
	return all
}

// at gives the place where a global is set.
func (s *script) at(name string) diag.Pos {
	for _, global := range s.file.Module.(*resolve.Module).Globals {
		if global.First.Name == name {
			return position(global.First.NamePos)
		}
	}
	return s.code.pos
}

// texts reads a dict of strings.
func texts(v starlark.Value) ([]Field, bool) {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return nil, false
	}
	var fields []Field
	for key, value := range dict.Entries() {
		name, named := starlark.AsString(key)
		text, ok := starlark.AsString(value)
		if !named || !ok {
			return nil, false
		}
		fields = append(fields, Field{name, text})
	}
	return fields, true
}

func (s *script) readOutputs() (err error) {
	fields, ok := texts(s.globals["outputs"])
	if !ok {
		return diag.Usagef(s.at("outputs"), "a transform needs the names and types of its outputs").Hintf(`write outputs = {"score": "bigint"}`)
	}
	s.code.Outputs, err = columnsOf(fields, s.at("outputs"))
	return err
}

func (s *script) readFlags() error {
	s.code.Stateful = s.globals.Has("state")
	active, ok := s.globals["active"].(starlark.Bool)
	if s.code.Active = bool(active); !ok && s.globals.Has("active") {
		return diag.Usagef(s.at("active"), "active must be True or False")
	}
	return nil
}

func (s *script) readContract() error {
	if !s.globals.Has("contract") {
		return nil
	}
	declared, pos := &s.code.declared, s.at("contract")
	dict, ok := s.globals["contract"].(*starlark.Dict)
	if !ok {
		return diag.Usagef(pos, "contract must be a dict")
	}
	s.code.pos, declared.exprs = pos, map[string]string{}
	var canFail starlark.Value
	for key, value := range dict.Entries() {
		name, _ := starlark.AsString(key)
		flag, isFlag := value.(starlark.Bool)
		text, isText := starlark.AsString(value)
		exprs, isDict := texts(value)
		switch {
		case name == "allow_predicate_push" && isFlag:
			if !flag {
				declared.refusal = "its contract forbids that, by allow_predicate_push"
			}
		case name == "can_fail" && isFlag:
			canFail = flag
		case name == "fails_when" && isText:
			declared.fails = text
		case name == "input_exprs" && isDict:
			for _, e := range exprs {
				if declared.exprs[e.Name] = e.Type; !slices.Contains(table.Names(s.code.Outputs), e.Name) {
					return diag.Usagef(pos, "input_exprs names %q, which is not one of the outputs", e.Name)
				}
			}
		default:
			return diag.Usagef(pos, "a contract cannot have %s: %s", key, value).Hintf("its keys are allow_predicate_push and " +
				"can_fail (True or False), fails_when (a SQL condition) and input_exprs (a dict of SQL expressions)")
		}
	}
	switch {
	case canFail == starlark.False && declared.fails != "":
		return diag.Usagef(pos, "the contract has fails_when, but can_fail is False")
	case canFail == starlark.False:
		declared.fails = never.sql
	case canFail == starlark.True && declared.fails == "":
		declared.fails, declared.doubt = always.sql, "its contract has can_fail without fails_when"
	}
	return nil
}
