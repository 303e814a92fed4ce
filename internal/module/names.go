package module

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"

	"millrace/internal/connection"
	"millrace/internal/dialect"
	"millrace/internal/table"
	"millrace/internal/template"
)

// This file has the methods that give physical names.

const byEnvironment = "the environment decides it"

func init() {
	physical := func(least, most int, check func(*Host, []string) error, answer func(*Host, []string) (string, error)) method {
		return method{least: least, most: most, stage: template.Step, why: "the environment decides physical names", check: check,
			answer: func(h *Host, args []string) (template.Value, error) {
				name, err := answer(h, args)
				return template.String(name), err
			}}
	}
	getTable := physical(1, 3, func(_ *Host, args []string) error {
		mode, which, place := tableArgs(args)
		return errors.Join(checkMode(mode), oneOf("a table", which, "TARG_NAME", "NEW_NAME", "INT_NAME", "COLL_NAME", "ERR_NAME", "KEPT_NAME"),
			oneOf("a schema", place, "A", "D", "W"))
	}, (*Host).table)
	getTable.mapping = true
	methods["getTable"] = getTable
	methods["getObjectName"] = physical(1, 4, func(_ *Host, args []string) error {
		mode, _, _, place := objectArgs(args)
		return errors.Join(checkMode(mode), checkPlace(place))
	}, func(h *Host, args []string) (string, error) {
		_, name, on, place := objectArgs(args)
		return h.object(name, on, place)
	})
	placed := func(answer func(c *connection.Connection, place string) string) method {
		return physical(0, 2, func(_ *Host, args []string) error {
			_, place := placeArgs(args)
			return checkPlace(place)
		}, func(h *Host, args []string) (string, error) {
			on, place := placeArgs(args)
			c, err := h.Step.Open(cmp.Or(on, h.Connection))
			if err != nil {
				return "", err
			}
			return answer(c, place), nil
		})
	}
	methods["getSchemaName"] = placed(schemaOf)
	methods["getCatalogName"] = placed(func(c *connection.Connection, _ string) string { return c.About.Catalog })

	name := method{answer: text(func(h *Host) string { return h.Target.Name.Name })}
	methods["getTargetTable"] = method{least: 1, most: 1, mapping: true, keys: map[string]method{
		"RES_NAME": name, "TABLE_NAME": name, "TABLE_ALIAS": name,
		"SCHEMA":      {stage: template.Step, why: byEnvironment, answer: text(func(h *Host) string { return h.Step.Load.Target().Schema })},
		"WORK_SCHEMA": about(targetOf, (*connection.Connection).Scratch),
		"CATALOG":     about(targetOf, func(c *connection.Connection) string { return c.About.Catalog }),
	}}
}

func checkMode(mode string) error { return oneOf("a mode", mode, "L", "R", "A") }
func checkPlace(place string) error {
	return oneOf("D (the data schema) or W (the work schema)", place, "D", "W")
}

func isPlace(arg string) bool { return arg == "D" || arg == "W" }

// tableArgs reads ([mode,] table [, place]).
func tableArgs(args []string) (mode, which, place string) {
	if len(args) == 1 || len(args) == 2 && len(args[0]) > 1 {
		args = append([]string{"L"}, args...)
	}
	args = append(args, "A")
	return args[0], args[1], args[2]
}

// objectArgs reads ([mode,] name [, connection] [, place]).
func objectArgs(args []string) (mode, name, on, place string) {
	if len(args) == 4 || len(args) == 3 && len(args[0]) == 1 && strings.Contains("LRA", args[0]) {
		mode, args = args[0], args[1:]
	}
	on, place = placeArgs(args[1:])
	return mode, args[0], on, place
}

// placeArgs reads ([connection,] [place]).
func placeArgs(args []string) (on, place string) {
	switch {
	case len(args) == 2:
		return args[0], args[1]
	case len(args) == 0:
		return "", "D"
	case isPlace(args[0]):
		return "", args[0]
	}
	return args[0], "D"
}

func schemaOf(c *connection.Connection, place string) string {
	if strings.EqualFold(place, "W") {
		return c.Scratch()
	}
	return c.About.Schema
}

// Work tables are told apart by these letters.
const (
	Integration = "i"
	Collection  = "c"
	// Collected holds a flow that ran elsewhere, for a module that asks for its SELECT.
	Collected = "f"
	// Kept holds the keys of rejected rows, which must not be taken as gone.
	Kept = "k"
)

// RejectsTable names the table of a target's rejected rows.
func RejectsTable(d *dialect.Dialect, target table.Name) table.Name {
	return table.Name{Schema: target.Schema, Name: d.Fit(target.Name + "_rejects")}
}

// WorkPrefix begins the name of every work table that this job makes for its target, in any run.
func (h *Host) WorkPrefix() string {
	hash := fnv.New32a()
	if h.Step.Load != nil {
		_, _ = hash.Write([]byte(strings.ToLower(h.Step.Load.Target().String())))
	} else {
		_, _ = hash.Write([]byte(h.Job))
	}
	return fmt.Sprintf("%s%08x_", table.OwnPrefix, hash.Sum32())
}

func (h *Host) prefix(kind string) string {
	return h.WorkPrefix() + strings.ToLower(strings.ReplaceAll(h.Step.Run, "-", "")) + kind + "_"
}

// WorkTable names one of a mapping's work tables.
func (h *Host) WorkTable(c *connection.Connection, kind string) table.Name {
	return table.Name{Schema: c.Scratch(), Name: h.dialect().Fit(h.prefix(kind) + h.Step.Load.Target().Name)}
}

// NewTable names a target while it is made and filled. Where others would see it before it is whole,
// that is a work table, which takes the target's name as the step ends.
func (h *Host) NewTable(c *connection.Connection) table.Name {
	name := h.Step.Load.Target()
	if h.dialect().DDLCommits {
		name.Name = h.WorkTable(c, "n").Name
	}
	return name
}

func (h *Host) table(args []string) (string, error) {
	_, which, place := tableArgs(args)
	c, err := h.Step.Open(h.Target.Connection)
	if err != nil {
		return "", err
	}
	name := h.Step.Load.Target()
	switch strings.ToUpper(which) {
	case "NEW_NAME":
		name = h.NewTable(c)
	case "INT_NAME":
		name = h.WorkTable(c, Integration)
	case "COLL_NAME":
		name = h.WorkTable(c, Collection)
	case "ERR_NAME":
		name = RejectsTable(h.dialect(), name)
	case "KEPT_NAME":
		name = h.WorkTable(c, Kept)
	}
	switch strings.ToUpper(place) {
	case "W":
		name.Schema = c.Scratch()
	case "D":
		name.Schema = h.Step.Load.Target().Schema
	}
	return h.dialect().Table(name), nil
}

func (h *Host) object(name, on, place string) (string, error) {
	c, err := h.Step.Open(cmp.Or(on, h.Connection))
	if err != nil {
		return "", err
	}
	d := cmp.Or(connection.DialectOf(c.Kind), dialect.DuckDB)
	own := strings.NewReplacer("%INT_PRF", h.prefix(Integration), "%COL_PRF", h.prefix(Collection), "%ERR_PRF", table.OwnPrefix+"e_").Replace(name)
	if own != name {
		name = d.Fit(own)
	} else if d.MaxName > 0 && len(name) > d.MaxName {
		return "", fmt.Errorf("%s allows a name %d bytes, and %q has %d", d.Product, d.MaxName, name, len(name))
	}
	return d.Table(table.Name{Schema: schemaOf(c, place), Name: name}), nil
}
