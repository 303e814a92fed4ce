// Package connection opens a project's connections by name, each once, when they are first needed.
package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/project"
	"millrace/internal/table"
)

// Set is the connections of one command. It is safe for concurrent use.
type Set struct {
	// Find gives a connection's settings, and Connect its connector.
	Find    func(name diag.Text) (project.Connection, error)
	Connect func(ctx context.Context, settings project.Connection, write bool) (connector.Connector, error)

	mu     sync.Mutex
	opened map[key]*opening
}

type key struct {
	name  string
	write bool
}

type opening struct {
	once       sync.Once
	connection *Connection
	err        error
}

// Connection is an open connection. One of DB and Files is set.
type Connection struct {
	project.Connection
	connector.Connector
	DB    connector.Database
	About connector.About
	Files connector.Files
	// Known holds descriptions that Find need not ask for again, since a snapshot keeps them true.
	Known map[table.Name]*table.Table

	mu       sync.Mutex
	variants map[string]connector.Files
}

// DialectOf gives the dialect of a kind of location, or nil for files.
func DialectOf(kind project.Kind) *dialect.Dialect { return dialect.Named(string(kind)) }

// Dialect gives the dialect of a connection without opening it, or nil for files.
func (s *Set) Dialect(name diag.Text) (*dialect.Dialect, error) {
	settings, err := s.Find(name)
	return DialectOf(settings.Kind), err
}

// Open gives a connection that has been reached, to read from or also to write to.
func (s *Set) Open(ctx context.Context, name diag.Text, write bool) (*Connection, error) {
	settings, err := s.Find(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.opened == nil {
		s.opened = map[key]*opening{}
	}
	k := key{settings.Name, write}
	o := s.opened[k]
	if o == nil {
		o = &opening{}
		s.opened[k] = o
	}
	s.mu.Unlock()
	o.once.Do(func() { o.connection, o.err = s.connect(ctx, settings, write) })
	if o.err != nil && settings.Path != "" { // a later job may make the file
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.opened[k] == o {
			delete(s.opened, k)
		}
	}
	return o.connection, o.err
}

// Forget drops the memory of connections that could not be opened, so that they are tried again.
func (s *Set) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.opened, func(_ key, o *opening) bool {
		o.once.Do(func() { o.err = errors.New("the connection was given up") })
		return o.err != nil
	})
}

func (s *Set) connect(ctx context.Context, settings project.Connection, write bool) (*Connection, error) {
	opened, err := s.Connect(ctx, settings, write)
	if err != nil {
		return nil, err
	}
	c := &Connection{Connection: settings, Connector: opened}
	c.Files, _ = opened.(connector.Files)
	if c.DB, _ = opened.(connector.Database); c.DB != nil {
		if c.About, err = c.DB.About(ctx); err != nil {
			return nil, errors.Join(err, opened.Close())
		}
	}
	return c, nil
}

// Close closes all that was opened.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, o := range s.opened {
		if o.connection != nil {
			errs = append(errs, o.connection.Close())
		}
	}
	s.opened = nil
	return errors.Join(errs...)
}

// AllowEmpty is the file option that lets a file with no rows empty a target.
const AllowEmpty = "allow_empty"

// ConnectorOptions gives a copy of file options, less the one that concerns the run alone.
func ConnectorOptions(options map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, options)
	delete(own, AllowEmpty)
	return own
}

// With gives the connector for an input's own file options. Asking twice gives the same one, which remembers what it inferred.
func (c *Connection) With(options map[string]string) (connector.Connector, error) {
	if options = ConnectorOptions(options); len(options) == 0 {
		return c.Connector, nil
	}
	if c.Files == nil {
		return nil, diag.Usagef(diag.Pos{}, "%s is a database, so file options mean nothing to it", c.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	k := fmt.Sprintf("%q", options)
	if c.variants[k] == nil {
		files, err := c.Files.With(options)
		if err != nil {
			return nil, err
		}
		if c.variants == nil {
			c.variants = map[string]connector.Files{}
		}
		c.variants[k] = files
	}
	return c.variants[k], nil
}

// Database gives the connection as a database, or an error at pos.
func (c *Connection) Database(pos diag.Pos) (connector.Database, error) {
	if c.DB == nil {
		return nil, diag.Usagef(pos, "%s holds files, so it cannot run SQL", c.Name)
	}
	return c.DB, nil
}
