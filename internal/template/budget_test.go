package template_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"millrace/internal/template"
)

const big = `s = "a".repeat(4000000); t = "a".repeat(4000000); `

var runaways = []struct{ name, code, want string }{
	{"loop", `while (true) { }`, "endless loop"},
	{"loop with work", `for (int i = 0; ; i++) { String s = "a" + i; }`, "endless loop"},
	{"doubling", `s = "a"; while (true) s += s;`, "at most 8388608 characters"},
	{"repeat", `"ab".repeat(2000000000);`, "at most 8388608 characters"},
	{"builder", `b = new StringBuilder("a"); while (true) b.append(b);`, "at most 8388608 characters"},
	{"replace", `s = "a".repeat(100000); s.replace("a", s);`, "at most 8388608 characters"},
	{"printing", `while (true) out.print("a");`, "may print at most"},
	{"recursion", `f(n) { return f(n + 1); } f(0);`, "at most 200 deep"},
	{"recursion in a chain", `f() { return f()` + strings.Repeat("+1", 4000) + `; } f();`, "at most 20000 deep"},
	{"branching recursion", `f(n) { if (n > 0) { f(n - 1); f(n - 1); } } f(99);`, "endless loop"},
	{"parentheses", strings.Repeat("(", 100_000), "at most 200 deep"},
	{"blocks", strings.Repeat("{", 100_000), "at most 200 deep"},
	{"chain", "1" + strings.Repeat("+1", 100_000), "chain at most"},
	{"words", strings.Repeat(";", 3<<20), "words and signs"},
	{"source", strings.Repeat(" ", 5<<20), "at most 4194304 bytes"},
	{"list", `l = new ArrayList(); while (true) l.add(1);`, "endless loop"},
	{"list doubling", `l = new ArrayList(); l.add(1); while (true) l.addAll(l);`, "at most 1048576 items"},
	{"map", `k = new HashMap(); for (i = 0; ; i++) k.put(i, i);`, "endless loop"},
	{"arrays", `l = new ArrayList(); while (true) l.add(new int[1000000]);`, "endless loop"},
	{"kept strings", `l = new ArrayList(); while (true) l.add("a".repeat(1000000));`, "endless loop"},
	{"list in itself", `l = new ArrayList(); l.add(l); out.print(l);`, "holds itself"},
	{"lists in themselves", `l = new ArrayList(); l.add(l); k = new ArrayList(); k.add(k); l.equals(k);`, "holds itself"},
	{"nested lists", `l = List.of(); while (true) l = List.of(l, l);`, "endless loop"},
	{"shared lists", `l = List.of(); for (i = 0; i < 99; i++) l = List.of(l, l); out.print(l);`, "characters"},
	{"comparing", big + `while (s == t) { }`, "endless loop"},
	{"prefixes", big + `while (s.startsWith(t)) { }`, "endless loop"},
	{"searching", big + `s.indexOf(t.substring(2000000) + "b");`, "endless loop"},
	{"keys", big + `k = new HashMap(); while (true) k.get(s);`, "endless loop"},
	{"case", big + `while (true) s.toUpperCase();`, "endless loop"},
	{"trimming", `s = " ".repeat(4000000); while (true) s.trim();`, "endless loop"},
	{"pattern in a loop", `while (true) "abc".replaceAll("b+", "x");`, "endless loop"},
	{"new patterns", `for (i = 0; ; i++) "abc".matches("\\pL{9}" + i);`, "endless loop"},
	{"pattern that reads on", big + `s.replaceAll("a*b|a", "");`, "endless loop"},
	{"large pattern", big + `s.matches("(.*a){900}b");`, "endless loop"},
	{"splitting", big + `s.split("");`, "endless loop"},
	{"ref", `while (true) ref.getFrom();`, "endless loop"},
	{"deferred", `s = ""; while (true) { s = s + ref.late("a"); if (s == "") out.print(s); }`, "endless loop"},
}

func TestRunawaysEndWithAPosition(t *testing.T) {
	for _, c := range runaways {
		t.Run(c.name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := plainWorld().render("<% " + c.code + " %>")
			if err == nil || !strings.HasPrefix(err.Error(), "t:1:") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.200v, want %q", err, c.want)
			}
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<30 {
				t.Errorf("it allocated %d MB in all", (after.TotalAlloc-before.TotalAlloc)>>20)
			}
		})
	}
}

func TestTheWidestTablesFitManyTimesOver(t *testing.T) {
	const columns = 1600
	var names, sets []string
	for i := range columns {
		names = append(names, fmt.Sprintf(`"a_column_whose_name_is_about_as_long_as_names_ever_get_%04d"`, i))
		sets = append(sets, fmt.Sprintf("t.%s = s.%[1]s", names[i]))
	}
	w := plainWorld()
	w.facts["a"] = strings.Join(names, ", ")
	for _, method := range []string{"early", "late"} {
		got, err := w.render(`<% for (round = 0; round < 4; round++) {
			s = ""; t = ""; b = new StringBuilder(); l = new ArrayList();
			for (String c : ref.` + method + `("a").split(", ")) {
				s += (s.isEmpty() ? "" : ", ") + "t." + c + " = s." + c;
				t = t + "t." + c + " = s." + c.replaceAll("x$", "") + ", ";
				if (b.length() > 0) b.append(", ");
				l.add(b.append("t." + c + " = s." + c).substring(b.length() - 4));
			} } %><%= s %>|<%= t %>|<%= b %>`)
		if want := strings.Join(sets, ", "); err != nil || got != want+"|"+want+", |"+want {
			t.Errorf("%s: %v, or the wrong text: %.100s", method, err, got)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range javaCases(f) {
		f.Add(c[0], "it's")
	}
	for _, source := range []string{
		`<% f(s) { if (s == "") return 1; %>a<% return s; } %><@= "<$= f(ref.late("a")) $>#x" @> :x '#nothing' \<@`,
		`do $a$ '#x' /*+ <?= ref.getObjectName("#x") ?> */ $b$#x$b$ $a$ -- <%= ref.mixed() %>`,
		`<% switch ("#x") { case "": break; default: for (c : ref.getFrom().split("o")) { %>E'<$= <%= c.length() %> $>'<% } } %> /*! #x */ :"x"`,
	} {
		f.Add(source, `$a$\'*/`)
	}
	f.Fuzz(func(t *testing.T, source, x string) {
		w := newWorld(dialects[len(x)%len(dialects)], "x", x)
		if _, err := w.render(source); err != nil && !strings.HasPrefix(err.Error(), "t:") {
			t.Errorf("an error has no position: %v", err)
		}
		if script, err := template.ParseScript(text(source)); err == nil {
			_, _ = w.run([]*template.Program{script})
		}
	})
}
