package app

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/run"
	"millrace/internal/table"
)

var (
	firstWord = regexp.MustCompile(`(?s)^(?:[\s(]+|--[^\n]*|/\*.*?\*/)*(\w*)`)
	reading   = map[string]bool{"select": true, "with": true, "values": true, "table": true, "from": true}
	showing   = map[string]bool{"explain": true, "show": true, "describe": true, "desc": true, "summarize": true, "pragma": true, "pivot": true, "unpivot": true}
)

// Query runs SQL at a location, and hands the rows to show. For files it is DuckDB's SQL, with each file as a table.
// A statement that gives no rows is committed, and its count of changed rows is returned; else the count is -1.
func (a *App) Query(ctx context.Context, location, sql string, options map[string]string, show func(*connector.Rows) error) (int64, error) {
	verb := strings.ToLower(firstWord.FindStringSubmatch(sql)[1])
	changes := !reading[verb] && !showing[verb] && diag.Nearest(verb, []string{"select"}) == "" || verb == "delete"
	c, err := a.openLocation(ctx, location, options, changes)
	if err != nil {
		return 0, err
	}
	db := c.DB
	if db == nil {
		if changes {
			return 0, diag.Usagef(diag.Pos{}, "files can only be read with SQL").Hintf("write them with millrace copy")
		}
		if db, err = a.asTables(ctx, c, sql); err != nil {
			return 0, err
		}
		defer db.Close()
	}
	if changes {
		return db.(connector.Direct).ExecDirect(ctx, sql)
	}
	var reader connector.Reader
	if reading[verb] {
		snapshot, err := db.Snapshot(ctx, nil)
		if err != nil {
			return 0, err
		}
		defer snapshot.Close()
		reader = snapshot
	} else {
		session, err := db.Begin(ctx)
		if err != nil {
			return 0, err
		}
		defer session.Close()
		reader = session.(connector.SQLSession)
	}
	rows, err := reader.Read(ctx, connector.Query{SQL: sql})
	if err != nil {
		return 0, err
	}
	return -1, show(rows)
}

// asTables gives the embedded engine the files that a query mentions, each under its file's name and its table's.
func (a *App) asTables(ctx context.Context, c *connection.Connection, sql string) (connector.Database, error) {
	scratch, err := a.scratch(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := c.Tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		short := c.Files.TableName(e.Name)
		if !strings.Contains(strings.ToLower(sql), strings.ToLower(short)) {
			continue
		}
		t, err := c.Describe(ctx, e.Name)
		if err != nil {
			return nil, err
		}
		for _, notice := range t.Notices {
			a.notify(notice)
		}
		columns := file.Visible(t.Columns)
		relation, err := c.Connector.(connector.Embedded).Relation(ctx, t)
		if err == nil && relation == "" {
			name := table.Name{Name: table.OwnPrefix + e.Name.Name}
			relation, err = dialect.DuckDB.Table(name), stageFile(ctx, c, t, columns, scratch, name)
		}
		for _, name := range []string{e.Name.Name, short} {
			if d := dialect.DuckDB; err == nil {
				_, err = scratch.(connector.Direct).ExecDirect(ctx, "create view if not exists "+d.Quote(name)+" as select "+d.QuoteAll(table.Names(columns))+" from "+relation)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return scratch, nil
}

func stageFile(ctx context.Context, c *connection.Connection, t *table.Table, columns []table.Column, scratch connector.Database, name table.Name) error {
	snapshot, err := c.Files.Snapshot(ctx, nil)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	rows, err := snapshot.Read(ctx, connector.Query{Table: t, Columns: columns})
	if err == nil {
		_, err = run.Stage(ctx, scratch, name, slices.Clone(columns), rows, func(int) {})
	}
	return err
}

func (a *App) scratch(ctx context.Context) (connector.Database, error) {
	return duckdb.Open(ctx, a.engine, connector.Config{Name: "the embedded engine", Write: true, Notify: a.notify})
}
