package template_test

import (
	"os"
	"strings"
	"testing"

	"millrace/internal/diag"
	"millrace/internal/template"
)

// javaCases gives each case of testdata/java.txt as a template, with its text.
func javaCases(t testing.TB) (cases [][2]string) {
	all, err := os.ReadFile("testdata/java.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(all)), "\n")[1:] {
		code, want, _ := strings.Cut(line, " => ")
		statements, expression, ok := strings.Cut(code, ";; ")
		if !ok {
			statements, expression = "", code
		}
		cases = append(cases, [2]string{"<% " + statements + " %><%= " + expression + " %>", want})
	}
	return cases
}

func TestCodeHasJavasMeaningAtEveryStage(t *testing.T) {
	for _, c := range javaCases(t) {
		for _, sign := range []string{"%", "?", "$", "@"} {
			source := strings.NewReplacer("<% ", "<"+sign+" ", "<%= ", "<"+sign+"= ", " %>", " "+sign+">").Replace(c[0])
			plainWorld().expect(t, source, c[1])
		}
	}
}

func TestTagsAndScopes(t *testing.T) {
	for _, c := range [][2]string{
		{`a %> ?> $> @> b`, `a %> ?> $> @> b`},
		{`a \<@ b \<% \<? \<$`, `a <@ b <% <? <$`},
		{`<% for (int i = 0; i < 2; i++) { %>[<%= i %>]<% } %>`, `[0][1]`},
		{"<% if (false) { %>a<% } %>\n<% else { %>b<% } %>", `b`},
		{`<% switch (2) { %> <% case 1: %>a<% break; case 2: %>b<% } %>`, `b`},
		{`<% out.print(1); out.println("a"); out.println() %>`, "1a\n\n"},
		{"<% // it's a comment\n /* \" */ x = \"%>\" %><%= x; %>", `%>`},
		{`<@= <$= <?= <%= 1 %> + 1 ?> + 1 $> + 1 @>`, `4`},
		{`<@= "<$= "<?= "<%= "a" %>b" ?>c" $>d" @>`, `abcd`},
		{`<? int n = 0; <% for (i = 1; i < 4; i++) { %> n += <%= i %>; <% } %> ?><?= n ?>`, `6`},
		{`<% if (true) { %><? if (false) { ?><% } %>a<? } ?>b`, `b`},
		{`<@ String t = "<%= odiRef.getFrom() %>"; @><@= t @>`, from},
		{`<@= '<%= snpRef.late("n") %>' + 1 @>`, `52`},
		{`<@= 1<%= ref.late("n") %> + 1 @>`, `14`},
		{`<@= ref.early("<% if (ref.late("n") == "3") { %>a<% } %>") @>`, `Alpha`},
		{`<@= ref.early("<? if (true) { ?>a<? } else { ?>b<? } ?>") @>`, `Alpha`},
		{`<%= "<@ " + "x" %> <%= "a <@ b and c @> d" %> <%= "<?xml version='1'?>" %>`, `<@ x a <@ b and c @> d <?xml version='1'?>`},
		{`<% import java.util.*; import java.util.List %><%= "a" == "A".toLowerCase() %>`, `true`},
		{`<%= f(5) %><% int f(int n) { return n < 2 ? 1 : n * f(n - 1); } %>`, `120`},
		{`<% f(a) { return a; } public static String f(a, b) { return a + b; } %><%= f(1) + f("a", 2) %>`, `1a2`},
		{`<% void row(x) { %>(<%= x %>)<% } row(1); %>§<$ row(2); $>`, `(1)|(2)`},
		{`<% x = 1; f() { x++; y = 5; } f(); %><%= x %>`, `2`},
		{`<% x = 1; { int x = 2; } if (true) { y = 3; } %><%= x + y %>`, `4`},
		{`a<% if (true) return; %>b`, `a`},
		{`<% for (char c : "a😀".toCharArray()) out.print(c); %>`, `a😀`},
		// Each stage runs over all templates before the next, up to the task stage.
		{`<% x = 1; %><?= x ?><$= x $>§<% x = 2; %><$ x = 3; $>§<@= x @>`, `22||3`},
		{`<$ n = 1; $><@ n++; @>§<$= n $>`, `|2`},
	} {
		plainWorld().expect(t, c[0], c[1])
	}
}

func TestErrorsHavePositions(t *testing.T) {
	for _, c := range [][2]string{
		{"a\n b <@ c", "t:2:4: <@ is never closed by @>\n  if it is meant as text, write \\<@"},
		{"é<%= 1 + %>", "t:1:10: expected a value"},
		{"<% if (true) { %>a", "t:1:14: this block is never closed"},
		{"<%= \"a\n\" %>\" %>", "t:1:5: this string is never closed"},
		{"<%= 'ab' %>", "t:1:5: single quotes hold one character"},
		{`<%= "\q" %>`, "t:1:6: unknown escape"},
		{"<%= 1.5 %>", "t:1:5: 1.5 is not a whole number"},
		{"<% double d = 1; %>", "t:1:4: a template has no type double"},
		{"<%= ٣ %>", "t:1:5: '٣' means nothing"},
		{"<%= #x %>", `write a variable inside a string`},
		{"a<% break; %>b", "t:1:5: break is outside a loop"},
		{"<% while (true) { f() { continue; } } %>", "t:1:25: continue is outside a loop"},
		{"<% try { } %>", "t:1:4: a template has no try"},
		{"<% import oracle.odi.X; %>", "t:1:4: a template has no import"},
		{"<% total = 1; %>\n<%= totl %>", "t:2:5: no variable totl in the template\n  did you mean \"total\"?"},
		{"<$ x = 1; $><%= x %>", "t:1:17: no variable x"},
		{"<% f() { y = 1; } f(); %><%= y %>", "t:1:30: no variable y"},
		{"<%= \"a\".lengths() %>", "did you mean \"length\"?"},
		{"<%= new File(\"x\") %>", "t:1:5: a template has no class File"},
		{"<% String s = null; %><%= s.length() %>", "t:1:29: length is called on null"},
		{"<% int i = \"1\"; %>", "t:1:4: a String is not a value of type int"},
		{"<% int i = 1L; %>", "a long is not a value of type int"},
		{"<%= \"1\" == 1 %>", "a String cannot be compared with an int"},
		{"<% if (1) { } %>", "t:1:8: a condition must be a boolean"},
		{"<%= \"ab\".substring(3) %>", "t:1:10: 3 is out of bounds"},
		{"<%= \"a\".matches(\"(?=a)\") %>", "look-around"},
		{"<%= Integer.parseInt(\"x\") %>", `"x" is not a number of type int`},
		{"<% for (i = 0; i < 2; i++) { %>\n\n <@= 1 / 0 @><% } %>", "t:3:8: division by zero"},
		{"\n<% throw new Exception(\"no \" + ref.late(\"a\")); %>", "t:2:4: no Alpha"},
		{"<@ <% if (false) { %> @> <% } %>", "has left out the @>"},
		{"<% if (false) { %><@ <% } %> x @>", "parted this tag from its other end"},
		{"<% f() { %><?= 1 ?><% } %><$ f(); $>", "holds a tag whose stage is over"},
		{"a #nothing", "t:1:3: #nothing is NULL"},
		{"<$= ref.getColumn(\"a\") $>", "only <@ @> tags"},
	} {
		plainWorld().expect(t, c[0], "!"+c[1])
	}
}

func TestTheBuildFindsFaultsInCodeThatItDoesNotRun(t *testing.T) {
	for source, want := range map[string]string{
		`<%= "<?= x ?>" %>`:                             "prints a later tag",
		`<% out.print("<" + "?if (x) {?>"); %>`:         "prints a later tag",
		`<%= "<@" %> x @>`:                              "prints a later tag",
		`<? out.println("<$= " + x + " $>"); ?>`:        "prints a later tag",
		`<%= "<@= \"" + ref.late("a") + "\" @>" %>`:     "prints a later tag",
		`<% if (ref.late("a") == "") ref.nope(); %>`:    "ref has no method nope",
		`<%= ref.late("a") %><@= ref.early("wrong") @>`: "no key",
		`<%= ref.late("a") %><@ if ( @>`:                "expected a value",
	} {
		if _, err := plainWorld().build(source); err == nil || !strings.Contains(err.Error(), want) || !diag.IsUsage(err) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestScriptsAndLiterals(t *testing.T) {
	w := plainWorld("x", "v")
	script, err := template.ParseScript(text(`s = "#x<%= 1 + 1 %>"; n = 2; l = new ArrayList(); out.print(s)`))
	if err != nil {
		t.Fatal(err)
	}
	w.variables["x2"] = template.Datum{Text: "w"}
	scope, programs, err := w.start([]*template.Program{script, template.Literal(text("<% #x :x"))})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"w", "<% #x :x"} {
		if got, err := w.finish(scope, programs[i]); err != nil || got.SQL != want {
			t.Errorf("got %q, %v, want %q", got.SQL, err, want)
		}
	}
	if got := scope.Changed(); len(got) != 2 || got[0] != (template.Change{Name: "n", Value: "2"}) || got[1].Value != "w" || scope.Changed() != nil {
		t.Errorf("changed: %v", got)
	}
}

func TestASkippedTaskStillDefinesWhatItsEarlyTagsDo(t *testing.T) {
	w := plainWorld()
	built, err := w.build(`<% a = ref.late("a"); f() { return 1; } %><? b = 2; ?><$ b = 9; $>`, `<%= a %><$= f() + b $>`)
	if err != nil {
		t.Fatal(err)
	}
	scope, programs, err := w.start(built)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := w.finish(scope, programs[1]); err != nil || got.SQL != "Alpha3" {
		t.Errorf("got %q, %v", got.SQL, err)
	}
}
