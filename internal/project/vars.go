package project

import (
	"maps"
	"slices"

	"millrace/internal/diag"
)

// Var is a variable. A secret one is already registered with diag.Secret.
type Var struct {
	Name, Value string
	Secret      bool
}

type varEntry struct {
	Name        diag.Text `yaml:",key"`
	Description string    `yaml:"description" doc:"What the variable is for."`
	Value       diag.Text `yaml:"value,short,oneof,sql,blank" doc:"The value."`
	Secret      diag.Text `yaml:"secret,oneof,sql,blank" doc:"A value that is treated like a password."`
	secret      bool
}

func (v *varEntry) check(d *decoder, keys given) {
	if v.secret = keys.has("secret"); v.secret {
		v.Value = v.Secret
	}
	d.checkVarName(v.Name)
	d.checkExpansion(v.Value)
}

func (c *Config) hideVar(v *varEntry) {
	if value, fault := c.expand(v.Value, asItIs); fault == nil && v.secret {
		diag.Secret(value)
	}
}

// VarNames lists the variables of the project and of the command line, sorted.
func (c *Config) VarNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.vars)), maps.Keys(c.overrides))
	slices.Sort(names)
	return slices.Compact(names)
}

// Var resolves a variable that is about to be used. Only now is it an error that it needs an unset ${NAME}.
func (c *Config) Var(name diag.Text) (Var, error) {
	v := c.vars[name.Value]
	if value, ok := c.overrides[name.Value]; ok {
		return Var{Name: name.Value, Value: value, Secret: v != nil && v.secret}, nil
	}
	if v == nil {
		return Var{}, diag.Usagef(name.Pos, "unknown variable %q", name.Value).
			Hintf(`declare it under "vars" in %s, or give it with --var`, ConfigFile).Suggest(name.Value, c.VarNames())
	}
	value, fault := c.expand(v.Value, asItIs)
	if fault != nil {
		return Var{}, fault
	}
	return Var{Name: name.Value, Value: value, Secret: v.secret}, nil
}
