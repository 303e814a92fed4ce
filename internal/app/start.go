package app

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"millrace/internal/diag"
	"millrace/internal/project"
	"millrace/internal/run"
)

// This file has the commands that make a project.

//go:embed demo
var demo embed.FS

// DemoQuery shows what the demo made, when it is run on DemoConnection.
const (
	DemoConnection = "warehouse"
	DemoQuery      = "select * from revenue_by_country order by revenue desc"
)

const starter = `# Where data lives. A password comes from the environment or from .env.
connections:
  # shop: postgres://app:${SHOP_PASSWORD}@localhost/shop
  # warehouse: duckdb:warehouse.duckdb
  # incoming: ./incoming

# Values that jobs use as :name, and that --var overrides.
vars:
  # region: EU
`

// Init makes an empty project in the App's directory.
func (a *App) Init() error {
	if project.Exists(a.Dir) {
		return diag.Usagef(diag.Pos{}, "%s is a project already", a.Dir)
	}
	for _, folder := range []string{"mappings", "procedures", "packages", "modules"} {
		if err := os.MkdirAll(filepath.Join(a.Dir, folder), 0o777); err != nil {
			return err
		}
	}
	return errors.Join(a.writeNew(project.ConfigFile, []byte(starter)), a.writeNew(".gitignore", []byte(".env\n.millrace/\n")))
}

// writeNew writes a file, unless there is one already.
func (a *App) writeNew(name string, data []byte) error {
	path := filepath.Join(a.Dir, name)
	if !absent(path) {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666))
}

// Demo writes the sample project in the App's directory, and runs it. It keeps the user's changes to an earlier demo.
func (a *App) Demo(ctx context.Context) (*run.Result, error) {
	const marker = "procedures/open_shop.yaml"
	if entries, _ := os.ReadDir(a.Dir); len(entries) > 0 && absent(filepath.Join(a.Dir, marker)) {
		return nil, diag.Usagef(diag.Pos{}, "%s is not empty", a.Dir).Hintf("name a new directory: millrace demo DIR")
	}
	files, _ := fs.Sub(demo, "demo")
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, _ := fs.ReadFile(files, name)
		return a.writeNew(name, data)
	})
	if err != nil {
		return nil, err
	}
	if result, err := a.Run(ctx, []string{"open_shop"}, RunOptions{}); err != nil {
		return result, err
	}
	return a.Run(ctx, nil, RunOptions{})
}
