// Package project reads a project's files strictly, and reports all their faults together.
package project

import (
	"errors"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// ConfigFile is the file that makes a directory a project.
const ConfigFile = "millrace.yaml"

// ErrNoProject is wrapped by the error of Load and LoadConfig for a directory without ConfigFile.
var ErrNoProject = errors.New("no project")

var errUnwritten = errors.New("not written yet")

// Options are the choices made on the command line.
type Options struct {
	Env  string
	Vars map[string]string
}

// Project is a configuration and its jobs and modules, by name.
type Project struct {
	*Config
	Mappings   map[string]*Mapping
	Procedures map[string]*Procedure
	Packages   map[string]*Package
	Modules    map[string]*Module
}

// Config is millrace.yaml as the chosen environment sees it.
type Config struct {
	// Dir is absolute.
	Dir string
	Env string
}

// Connection is a named location, with its variables expanded.
type Connection struct {
	Name string
	Pos  diag.Pos
	Location
	Schema, WorkSchema, Format string
	FileOptions                map[string]string
}

// Var is a variable.
type Var struct {
	Name, Value string
	Secret      bool
}

// Kind is a kind of location.
type Kind string

// The kinds of location.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	SQLite   Kind = "sqlite"
	DuckDB   Kind = "duckdb"
	S3       Kind = "s3"
	Stdio    Kind = "stdio"
	File     Kind = "file"
)

// Location is where data lives: URL for a server, an absolute Path for SQLite, DuckDB and File.
type Location struct {
	Kind Kind
	URL  string
	Path string
}

// FileOptionNames lists the options that say how to read a file.
var FileOptionNames = []string{"delimiter", "header", "skip", "decimal", "date_format", "null_text", "encoding", "sheet", "columns", "allow_empty"}

func Load(dir string, options Options) (*Project, error)      { return nil, errUnwritten }
func LoadConfig(dir string, options Options) (*Config, error) { return nil, errUnwritten }

// LoadConfigOrEmpty gives a configuration without connections where there is no project.
func LoadConfigOrEmpty(dir string, options Options) (*Config, error) { return nil, errUnwritten }
func Exists(dir string) bool                                         { return false }
func ParseModule(name, file string, data []byte) (*Module, error)    { return nil, errUnwritten }
func ParseLocation(text, baseDir string) (Location, error)           { return Location{}, errUnwritten }
func ParseTableName(text string) (table.Name, error)                 { return table.Name{}, errUnwritten }

// Parse checks a value against the option's type; booleans come back as "true" or "false".
func (o ModuleOption) Parse(value diag.Text) (string, error) { return "", errUnwritten }

// JobNames is sorted.
func (p *Project) JobNames() []string { return nil }

func (c *Config) Connection(name diag.Text) (Connection, error) { return Connection{}, errUnwritten }

// ConnectionNames lists those that the environment can use.
func (c *Config) ConnectionNames() []string { return nil }

// HasConnection is true of a connection declared in any environment.
func (c *Config) HasConnection(name string) bool  { return false }
func (c *Config) Var(name diag.Text) (Var, error) { return Var{}, errUnwritten }
func (c *Config) VarNames() []string              { return nil }
func (c *Config) Repository() (Location, error)   { return Location{}, errUnwritten }
