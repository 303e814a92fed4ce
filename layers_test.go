package millrace_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages under internal. Each imports only those before it, and what lies below its own folder.
var layers = strings.Fields(`testserver diag table batch duck project template dialect hint expr transform plan sqlgen connector
	connection optimize module compile structure repository run app cli`)

func TestLayers(t *testing.T) {
	files := 0
	err := filepath.WalkDir("internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		own := strings.Split(filepath.ToSlash(path), "/")[1]
		if !slices.Contains(layers, own) {
			t.Errorf("package %s has no layer", own)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			inside, ours := strings.CutPrefix(imported, "millrace/internal/")
			other, driver, _ := strings.Cut(inside, "/")
			switch {
			case !ours && strings.Contains(imported, "duckdb") && own != "duck":
				t.Errorf("%s calls DuckDB's library, which only package duck may", path)
			case ours && slices.Index(layers, other) > slices.Index(layers, own):
				t.Errorf("%s imports %s, a later layer", path, other)
			case ours && other == "connector" && driver != "" && own != "connector" && own != "app":
				t.Errorf("%s imports the driver %s, which only package app may", path, driver)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}
