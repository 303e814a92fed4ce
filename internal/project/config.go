package project

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"millrace/internal/diag"
)

// ConfigFile is the file that makes a directory a project.
const ConfigFile = "millrace.yaml"

const defaultRepository = "sqlite:.millrace/repository.sqlite"

// ErrNoProject is wrapped by the error of Load and LoadConfig for a directory without ConfigFile.
var ErrNoProject = errors.New("no project")

// Options are the choices made on the command line.
type Options struct {
	Env string
	// Vars override the project's variables, and may add to them.
	Vars map[string]string
}

// Config is millrace.yaml as the chosen environment sees it. It is safe for concurrent use.
type Config struct {
	// Dir is absolute.
	Dir string
	Env string

	dotenv      map[string]string
	connections map[string]*connectionEntry
	// declared holds the connections of every environment.
	declared   map[string]bool
	vars       map[string]*varEntry
	overrides  map[string]string
	repository diag.Text
	hints      diag.Text
	// unreadable marks a file so broken that its names are unknown.
	unreadable bool
}

type configFile struct {
	Description string `yaml:"description" doc:"What the project is for."`
	settings
	Environments []environment `yaml:"environments" doc:"Settings that --env chooses between."`
}

type environment struct {
	Name        diag.Text `yaml:",key"`
	Description string    `yaml:"description" doc:"What the environment is for."`
	settings
}

type settings struct {
	Connections []connectionEntry `yaml:"connections" doc:"Databases and folders, by name. An environment lists each that it may use; inherit takes the project's own."`
	Vars        []varEntry        `yaml:"vars" doc:"Variables, which jobs use as :name."`
	Repository  diag.Text         `yaml:"repository" doc:"Where the run log is kept: sqlite:PATH, a postgres:// URL or a connection's name."`
	Hints       diag.Text         `yaml:"hints" doc:"The connection that holds the table millrace_hints: PostgreSQL, MySQL or SQLite. By default it is in the repository."`
}

// Exists reports whether dir holds a project.
func Exists(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ConfigFile))
	return err == nil || os.IsPermission(err)
}

// LoadConfig reads only millrace.yaml and .env, so broken jobs do not disturb it.
func LoadConfig(dir string, options Options) (*Config, error) {
	c, err := loadConfig(dir, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// LoadConfigOrEmpty is LoadConfig, but takes a directory without a project as having an empty millrace.yaml.
func LoadConfigOrEmpty(dir string, options Options) (*Config, error) {
	if Exists(dir) {
		return LoadConfig(dir, options)
	}
	c, err := newConfig(dir, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func newConfig(dir string, options Options) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(options.Vars)) {
		if !isIdentifier(name) {
			faults = append(faults, badVarName(diag.Text{Value: name}))
		}
	}
	return &Config{
		Dir: dir, Env: options.Env, overrides: maps.Clone(options.Vars), repository: diag.Text{Value: defaultRepository},
		connections: map[string]*connectionEntry{}, declared: map[string]bool{}, vars: map[string]*varEntry{},
	}, errors.Join(faults...)
}

// loadConfig gives what it could read beside the faults, unless there is no project.
func loadConfig(dir string, options Options) (*Config, error) {
	c, flagErr := newConfig(dir, options)
	if c == nil {
		return nil, flagErr
	}
	if !Exists(dir) {
		e := diag.Usagef(diag.Pos{}, "%w in %s: there is no %s", ErrNoProject, c.Dir, ConfigFile)
		if _, err := os.Stat(filepath.Join(dir, "millrace.yml")); err == nil {
			return nil, e.Hintf("rename millrace.yml to %s", ConfigFile)
		}
		return nil, e.Hintf(`make one with "millrace init", or name its directory with -C`)
	}
	var dotenvErr error
	c.dotenv, dotenvErr = readDotenv(c.Dir)
	d, file := &decoder{file: ConfigFile}, &configFile{}
	data, readErr := readFile(c.Dir, ConfigFile)
	if c.unreadable = readErr != nil || !d.decodeFile(data, file); !c.unreadable {
		c.choose(d, file)
	}
	return c, errors.Join(flagErr, dotenvErr, readErr, d.err())
}

// choose checks the settings of every environment, and keeps those of the chosen one.
func (c *Config) choose(d *decoder, file *configFile) {
	c.apply(&file.settings, nil)
	base := c.connections
	c.checkSettings(d, &file.settings, nil)
	var names []string
	for i := range file.Environments {
		e := &file.Environments[i]
		names = append(names, e.Name.Value)
		c.checkSettings(d, &e.settings, base)
		if e.Name.Value == c.Env {
			c.apply(&e.settings, base)
		}
	}
	if c.Env != "" && !slices.Contains(names, c.Env) {
		d.errorf(diag.Pos{File: ConfigFile}, "unknown environment %q", c.Env).Hintf("the project declares no environments").Suggest(c.Env, names)
	}
	for name, value := range c.overrides {
		if v := c.vars[name]; v != nil && v.secret {
			diag.Secret(value)
		}
	}
}

// apply replaces the connections, and adds to the variables.
func (c *Config) apply(s *settings, base map[string]*connectionEntry) {
	c.connections = map[string]*connectionEntry{}
	for i := range s.Connections {
		e := &s.Connections[i]
		if e.inherits() && base[e.Name.Value] != nil {
			e = base[e.Name.Value]
		}
		c.connections[e.Name.Value] = e
	}
	for i := range s.Vars {
		v := &s.Vars[i]
		if earlier := c.vars[v.Name.Value]; earlier != nil && earlier.secret {
			v.secret = true
			c.hideVar(v)
		}
		c.vars[v.Name.Value] = v
	}
	if s.Repository.Value != "" {
		c.repository = s.Repository
	}
	if s.Hints.Value != "" {
		c.hints = s.Hints
	}
}

// checkSettings also registers secrets, before any message can show them. base is nil outside an environment.
func (c *Config) checkSettings(d *decoder, s *settings, base map[string]*connectionEntry) {
	for i := range s.Connections {
		e := &s.Connections[i]
		c.declared[e.Name.Value] = true
		switch {
		case !e.inherits():
			c.checkLocation(d, e.URL)
		case base == nil:
			d.errorf(e.URL.Pos, `only a connection of an environment can "inherit"`).Hintf("for a folder of that name, write ./inherit")
		case base[e.Name.Value] == nil:
			d.errorf(e.Name.Pos, "there is no connection %q to inherit", e.Name.Value).Suggest(e.Name.Value, slices.Sorted(maps.Keys(base)))
		}
	}
	for i := range s.Vars {
		c.hideVar(&s.Vars[i])
	}
	c.checkLocation(d, s.Repository)
	c.checkLocation(d, s.Hints)
}

// HintsInRepository reports whether the table of hints is beside the run log.
func (c *Config) HintsInRepository() bool { return c.hints.Value == "" }

// Hints gives the database that holds the table of hints.
func (c *Config) Hints() (Connection, error) {
	if c.HintsInRepository() {
		at, err := c.Repository()
		return Connection{Name: "the repository", Location: at}, err
	}
	connection, err := c.Connection(c.hints)
	if err == nil && connection.Kind != SQLite && connection.Kind != Postgres && connection.Kind != MySQL {
		err = diag.Usagef(c.hints.Pos, "hints cannot be kept in a %s location", connection.Kind).
			Hintf("name a PostgreSQL, MySQL or SQLite connection, which others can write to while a job runs")
	}
	return connection, err
}

// Repository gives the location of the run log: SQLite or PostgreSQL.
func (c *Config) Repository() (Location, error) {
	var at Location
	if c.HasConnection(c.repository.Value) {
		connection, err := c.Connection(c.repository)
		if err != nil {
			return Location{}, err
		}
		at = connection.Location
	} else {
		var fault *diag.Error
		if at, fault = c.locate(c.repository); fault != nil {
			return Location{}, fault
		}
	}
	if at.Kind != SQLite && at.Kind != Postgres {
		return Location{}, diag.Usagef(c.repository.Pos, "the repository cannot be a %s location", at.Kind).Hintf("use sqlite:PATH or a postgres:// URL")
	}
	return at, nil
}
