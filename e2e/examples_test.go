package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var shellWords = regexp.MustCompile(`"[^"]*"|\S+`)

// example copies an example project, and runs the commands in its README.
func example(t *testing.T, name string) *workspace {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS("../examples/"+name)); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile(w.path("README.md"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(readme)) {
		if command, ok := strings.CutPrefix(line, "    millrace "); ok {
			words := shellWords.FindAllString(command, -1)
			for i, word := range words {
				words[i] = strings.Trim(word, `"`)
			}
			w.run(words...)
		}
	}
	return w
}

func TestWarehouseExample(t *testing.T) {
	t.Parallel()
	w := example(t, "warehouse")
	w.run("run", "nightly")
	w.same("revenue", w.query("warehouse.sqlite", "select * from revenue order by 1"), []string{"Alder Works|2|430.25", "Birch & Sons|1|35.5", "O'Cedar|1|99.99"})
	w.same("audit", w.query("warehouse.sqlite", "select step, status, inserted from audit"), []string{"orders|D|4", "orders|D|0"})
	w.same("reviews", w.query("warehouse.sqlite", "select * from reviews"), []string{"1|call Alder Works", "3|call Alder Works"})
	w.same("reviews in acceptance", w.query("acceptance.sqlite", "select order_id from reviews"), []string{"3"})
}
