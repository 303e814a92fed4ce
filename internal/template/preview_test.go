package template_test

import (
	"slices"
	"strings"
	"testing"

	"millrace/internal/template"
)

func TestOneBuildServesTwoEnvironments(t *testing.T) {
	w := plainWorld()
	built, err := w.build(`<% String f(String s) { return s.substring(1).toUpperCase(); } t = odiRef.late("a"); %>` +
		`<%= t.replace((char)34, (char)32) %>|<%= f(t) %>|<%= t.split("\\.")[1] %>|<%= t.length() %>|<% if (t.contains("dev")) { %>d<% } else { %>p<% } %>`)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{`"dev"."t"`: ` dev . t |DEV"."T"|"t"|9|d`, `"live"."u"`: ` live . u |LIVE"."U"|"u"|10|p`} {
		w.facts["a"] = name
		if got, err := w.run(built); err != nil || got[0] != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestPreviewShowsWhatIsKnown(t *testing.T) {
	const late = `<% u = ref.late("a"); %>`
	for source, want := range map[string]string{
		`<%= ref.early("a") + " " + u + "!" %> <$= 1 $>`:                        `Alpha <?= u ?>! <$= 1 $>`,
		`<%= ref.mixed() %>`:                                                    `(<?= ref.late("a") ?>)`,
		`<% s = "a"; s += u; s += "b"; %><%= s %>`:                              `a<?= u ?>b`,
		`<% x = 1; y = 2; if (u == "") { x = 3; } %><%= x %><%= y %>`:           `<? if (u == "") { x = 3; } ?><?= x ?>2`,
		`<% switch (u) { case "": break; } %>a`:                                 `<? switch (u) { case "": break; } ?>a`,
		`a<% { out.print(1); if (u == "") return; out.print(2); } %>`:           `a<? { out.print(1); if (u == "") return; out.print(2); } ?>`,
		`<% l = new ArrayList(); k = l; l.add(u); %><%= k.size() %>`:            `<?= k.size() ?>`,
		`<% b = new StringBuilder("a"); b.replace(0, 1, u); %><%= b %>`:         `<?= b ?>`,
		`<% k = new HashMap(); l = List.of(); k.put(l, 1); l.add(u) %><%= k %>`: `<?= k ?>`,
	} {
		built, err := plainWorld().build(late + source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
		} else if got := built[0].String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestDeferredCallsAreListedWithTheirStage(t *testing.T) {
	built, err := plainWorld("v", "").build(`<%= ref.early("a") + ref.getFrom() + "#v" %><$= ref.late("b") $>`)
	if err != nil {
		t.Fatal(err)
	}
	const why = "the environment decides it"
	want := []template.Deferred{{Source: "ref.getFrom()", Until: template.Step, Why: why}, {Source: "#v", Until: template.Step, Why: "variables belong to a run"},
		{Source: `ref.late("b")`, Until: template.Task, Why: why}}
	if got := built[0].Deferred(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAPreviewThatGivesUpLeavesAllToTheRun(t *testing.T) {
	long := `<% n = 0; for (i = 0; i < 3000; i++) { if (ref.late("a") == "") { %>` + strings.Repeat("x", 10_000) + `<% } n++; } %>`
	plainWorld().expect(t, long+`§<%= n %>`, `|3000`)
}
