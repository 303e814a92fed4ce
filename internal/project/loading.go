package project

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/diag"
)

// Loading holds the keys that say how a mode treats the rows.
type Loading struct {
	OrderBy      []diag.Text `yaml:"order_by,sql" doc:"Of rows with one key, the last in this order wins."`
	Deletes      diag.Text   `yaml:"deletes" enum:"deletes" doc:"What becomes of rows that the flow no longer has: keep, hard or soft for merge; keep or close for scd2."`
	Track        []diag.Text `yaml:"track" doc:"For scd2, the columns whose change opens a version; all if left out."`
	Effective    diag.Text   `yaml:"effective" doc:"For scd2, the column that dates a change; the run's time if left out."`
	SurrogateKey diag.Text   `yaml:"surrogate_key" doc:"For scd2, the name of a generated key for each version."`

	Checks     []Check   `yaml:"checks" doc:"What each row must meet, or be rejected."`
	MaxRejects diag.Text `yaml:"max_rejects" doc:"How many rows may be rejected before the run fails: a count, or a share such as 1%."`
	Recycle    bool      `yaml:"recycle" doc:"Tries the rows that failed a check again with the next flow."`

	OnSchemaChange diag.Text `yaml:"on_schema_change" enum:"on_schema_change" doc:"evolve (the default) adds and widens columns; add only adds them; fail stops."`
	NUL            diag.Text `yaml:"nul" enum:"nul" doc:"What to do with NUL characters in text: keep them where the target can, or strip, replace or reject."`
	OutOfRange     diag.Text `yaml:"out_of_range" enum:"out_of_range" doc:"What to do with NaN, infinities and years outside 1 to 9999: keep them where the target can, or null or clamp."`
}

// Choices lists the values of the keys of Loading that have a few.
var Choices = map[string][]string{
	"deletes":          {"keep", "hard", "soft", "close"},
	"on_schema_change": {"evolve", "add", "fail"},
	"nul":              {"keep", "strip", "replace", "reject"},
	"out_of_range":     {"keep", "null", "clamp"},
}

// Check is a rule that rows must meet. Exactly one of its fields is set.
type Check struct {
	Pos        diag.Pos
	NotNull    []diag.Text `yaml:"not_null,oneof" doc:"Columns that must have a value."`
	Unique     []diag.Text `yaml:"unique,oneof" doc:"Columns that no two rows may share."`
	References *Reference  `yaml:"references,oneof" doc:"Columns whose values another table must have."`
	Condition  diag.Text   `yaml:"condition,sql,oneof" doc:"An expression that must not be false."`
}

// Reference is a check against another table.
type Reference struct {
	Columns []diag.Text `yaml:"columns,required" doc:"The flow's columns."`
	Table   Input       `yaml:"table,required" doc:"The table that must have their values."`
	Key     []diag.Text `yaml:"key" doc:"That table's columns; its primary key if left out."`
}

// Incremental says which rows are new. Either Files or Column is set.
type Incremental struct {
	Pos      diag.Pos
	Files    string    `yaml:",short" enum:"incremental"`
	Column   diag.Text `yaml:"column,sql,required" doc:"A column or expression that grows as rows are added or changed."`
	Lookback diag.Text `yaml:"lookback" doc:"How far before the watermark to read again: a time such as 1h or 2d, or a number."`
}

// Route is one of several targets of a mapping. What it leaves out it takes from the mapping.
type Route struct {
	Pos     diag.Pos
	When    diag.Text   `yaml:"when,sql" doc:"The rows that take this route; all if left out."`
	To      Ref         `yaml:"to,required" doc:"The target."`
	Mode    diag.Text   `yaml:"mode" enum:"mode" doc:"How the rows get into the target."`
	Module  diag.Text   `yaml:"module" doc:"The module that loads the target."`
	Options []Named     `yaml:"options,sql,blank" doc:"Values for the module's options."`
	Key     []diag.Text `yaml:"key" doc:"The columns that identify a row."`
	Loading
}

// Targets gives the mapping itself or, if it has routes, a mapping for each.
func (m *Mapping) Targets() []*Mapping {
	if len(m.Routes) == 0 {
		return []*Mapping{m}
	}
	var all []*Mapping
	for _, r := range m.Routes {
		t := *m
		t.Pos, t.Routes, t.When, t.To, t.Key = r.Pos, nil, r.When, r.To, orElse(r.Key, m.Key)
		if r.Mode.Value != "" || r.Module.Value != "" {
			t.Mode, t.Module, t.Options = r.Mode, r.Module, nil
		}
		t.Options = orElse(r.Options, t.Options)
		t.Loading = Loading{
			OrderBy: orElse(r.OrderBy, m.OrderBy), Deletes: cmp.Or(r.Deletes, m.Deletes), Track: orElse(r.Track, m.Track),
			Effective: cmp.Or(r.Effective, m.Effective), SurrogateKey: cmp.Or(r.SurrogateKey, m.SurrogateKey),
			Checks: slices.Concat(m.Checks, r.Checks), MaxRejects: cmp.Or(r.MaxRejects, m.MaxRejects), Recycle: r.Recycle || m.Recycle,
			OnSchemaChange: cmp.Or(r.OnSchemaChange, m.OnSchemaChange), NUL: cmp.Or(r.NUL, m.NUL), OutOfRange: cmp.Or(r.OutOfRange, m.OutOfRange),
		}
		all = append(all, &t)
	}
	return all
}

func orElse[T any](own, inherited []T) []T {
	if len(own) > 0 {
		return own
	}
	return inherited
}

// Limit is the most rows that may be rejected.
type Limit struct {
	Count   int64   `json:"count,omitempty"`
	Percent float64 `json:"percent,omitempty"`
}

// Allows reports whether so many of a flow's rows may be rejected.
func (l Limit) Allows(rejected, of int64) bool {
	return rejected <= l.Count || float64(rejected)*100 <= l.Percent*float64(of)
}

func (l Limit) String() string {
	if l.Percent > 0 {
		return strconv.FormatFloat(l.Percent, 'f', -1, 64) + "%"
	}
	return strconv.FormatInt(l.Count, 10)
}

// RejectLimit reads MaxRejects.
func (l Loading) RejectLimit() (Limit, error) {
	text := cmp.Or(l.MaxRejects.Value, "0")
	if share, ok := strings.CutSuffix(text, "%"); ok {
		if percent, err := strconv.ParseFloat(strings.TrimSpace(share), 64); err == nil && percent >= 0 && percent <= 100 {
			return Limit{Percent: percent}, nil
		}
	} else if count, err := strconv.ParseInt(text, 10, 64); err == nil && count >= 0 {
		return Limit{Count: count}, nil
	}
	return Limit{}, diag.Usagef(l.MaxRejects.Pos, "max_rejects cannot be %q", text).Hintf("give a count, or a share such as 1%%")
}

// Removes reports whether rows that the flow lacks are taken as gone.
func (l Loading) Removes() bool { return l.Deletes.Value != "" && l.Deletes.Value != "keep" }

// ParseDuration reads a time that is not negative, such as 90m, 1h30m or 2d.
func ParseDuration(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err
	}
	span, err := time.ParseDuration(text)
	if span < 0 {
		err = strconv.ErrRange
	}
	return span, err
}
