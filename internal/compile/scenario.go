// Package compile builds jobs into a scenario: all that a run needs but an environment.
package compile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/project"
	"millrace/internal/template"
)

// Format is the version of the scenario file.
const Format = 1

// Scenario is a set of built jobs. It holds no secret and no physical name.
type Scenario struct {
	// Run names the jobs to run; the others are run by packages.
	Run []string `json:"run"`
	// Connections gives the kind of each connection that the jobs were built for.
	Connections map[string]project.Kind `json:"connections"`
	// Unset names the variables that the project's packages set, and that have no value before.
	Unset []string `json:"-"`
	Jobs  []*Job   `json:"jobs"`
}

// The kinds of job.
const (
	Mapping   = "mapping"
	Procedure = "procedure"
	Package   = "package"
)

// Job is a mapping or procedure after the build stage, or a package.
type Job struct {
	module.Subject
	Kind string `json:"kind"`
	// After names the jobs that must finish first, if they are run too.
	After []string `json:"after,omitempty"`
	Tasks []*Task  `json:"tasks,omitempty"`
	Steps []*Step  `json:"steps,omitempty"`
	// Routes are the targets of a mapping that has several. Each reads the rows of Plan.
	Routes []*Job `json:"routes,omitempty"`
	// Late marks a mapping that is built again when its turn comes, since earlier jobs make what it reads.
	Late bool `json:"late,omitempty"`
	// Always runs the job even if one that it waits for has failed.
	Always bool `json:"always,omitempty"`
	// Together, if set, is all that the job does.
	Together *Together `json:"together,omitempty"`
}

// Task is a task after the build stage. One of SQL, Script and Load is set.
type Task struct {
	Name       string            `json:"name"`
	Pos        diag.Pos          `json:"pos,omitzero"`
	Connection string            `json:"connection,omitempty"`
	When       *template.Program `json:"when,omitempty"`
	// Source is a query on SourceConnection.
	SourceConnection string            `json:"source_connection,omitempty"`
	Source           *template.Program `json:"source,omitempty"`
	SQL              *template.Program `json:"sql,omitempty"`
	Script           *template.Program `json:"script,omitempty"`
	Load             string            `json:"load,omitempty"`
	Overwrite        bool              `json:"overwrite,omitempty"`
	IgnoreErrors     bool              `json:"ignore_errors,omitempty"`
	Always           bool              `json:"always,omitempty"`
	OwnTransaction   bool              `json:"own_transaction,omitempty"`
	// Statements, unless nil, take the place of SQL.
	Statements []Statement `json:"statements,omitzero"`
}

// Part is one of a task's templates.
type Part struct {
	Name    string
	Program **template.Program
}

// Parts lists the task's templates, in the order in which they run.
func (t *Task) Parts() []Part {
	all := []Part{{"when", &t.When}, {"source", &t.Source}, {"sql", &t.SQL}, {"script", &t.Script}}
	return slices.DeleteFunc(all, func(p Part) bool { return *p.Program == nil })
}

// Step is a step of a package. One of Run, Set and Parallel is set.
type Step struct {
	Name     string    `json:"name"`
	When     diag.Text `json:"when,omitzero"`
	Run      string    `json:"run,omitempty"`
	Set      *Set      `json:"set,omitempty"`
	Parallel []*Step   `json:"parallel,omitempty"`
	// After a failure the package goes on if Continue is set, or once Handler has run.
	Continue bool          `json:"continue,omitempty"`
	Handler  string        `json:"handler,omitempty"`
	Retry    project.Retry `json:"retry,omitzero"`
}

// Set gives a variable the result of a query on Connection or, with no connection, the text of the template.
type Set struct {
	Name       string            `json:"name"`
	Connection string            `json:"connection,omitempty"`
	Value      *template.Program `json:"value"`
}

// Job finds a job by its name.
func (s *Scenario) Job(name string) *Job {
	if i, found := slices.BinarySearchFunc(s.Jobs, name, func(j *Job, name string) int { return cmp.Compare(j.Job, name) }); found {
		return s.Jobs[i]
	}
	return nil
}

type scenarioFile struct {
	Format int `json:"format"`
	// Hash covers Content without its white space, so that a change of line ends leaves it valid.
	Hash    string          `json:"hash"`
	Content json.RawMessage `json:"content"`
}

func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

func hash(content []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, content)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(compact.Bytes()))
}

// Encode gives the scenario's file, laid out for people or as short as it can be. Equal scenarios give equal bytes.
func (s *Scenario) Encode(readable bool) ([]byte, error) {
	content, err := encode(s, "")
	if err != nil {
		return nil, err
	}
	indent := ""
	if readable {
		indent = "  "
	}
	return encode(scenarioFile{Format: Format, Hash: hash(content), Content: content}, indent)
}

// Decode reads a scenario's file.
func Decode(name string, data []byte) (*Scenario, error) {
	pos := diag.Pos{File: name}
	var file scenarioFile
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil || file.Format == 0 {
		return nil, diag.Usagef(pos, "this is not a scenario, or it is damaged").Hintf("make one with millrace build JOB -o FILE.scenario")
	}
	if file.Format > Format {
		return nil, diag.Usagef(pos, "this scenario has format %d, and this Millrace reads up to %d", file.Format, Format).Hintf("use a newer Millrace")
	}
	if file.Hash != hash(file.Content) {
		return nil, diag.Usagef(pos, "this scenario was changed after it was built").Hintf("change the project, and build it again")
	}
	s := &Scenario{}
	if err := json.Unmarshal(file.Content, s); err != nil {
		return nil, diag.Usagef(pos, "cannot read this scenario: %w", err)
	}
	return s, nil
}
