package testserver

import (
	"os"
	"path/filepath"
	"testing"
)

// Data gives the path of a file in ../shared/data beside the project's root.
// That data is no part of the project, so the test is skipped where it is absent.
func Data(t testing.TB, rel string) string {
	t.Helper()
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for !exists(filepath.Join(root, "go.mod")) {
		if root == filepath.Dir(root) {
			t.Fatal("the test is not running inside the project")
		}
		root = filepath.Dir(root)
	}
	path := filepath.Join(root, "..", "shared", "data", filepath.FromSlash(rel))
	if !exists(path) {
		t.Skipf("../shared/data/%s is absent", rel)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
