package template_test

import (
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"millrace/internal/dialect"
	"millrace/internal/template"
)

var (
	postgres, mysql, sqlite = dialect.Postgres, dialect.MySQL, dialect.SQLite
	dialects                = []*dialect.Dialect{postgres, mysql, sqlite, dialect.DuckDB}
)

const (
	notPlain   = "!is neither a number nor a plain name"
	endsQuotes = "!would end the quotes"
	partNull   = "!is NULL"
)

func TestDataStaysData(t *testing.T) {
	for _, c := range []struct {
		only            *dialect.Dialect
		x, source, want string
	}{
		{nil, `it's`, `'#x' '<%= "#x" %>' '<@= ref.getVar("x") @>'`, `'it''s' 'it''s' 'it''s'`},
		{nil, `<%= 1 %> <@= 2 @> #x :x`, `'#x' '<%= "#x" %>' '<@= "<?= "#x" ?>" @>'`, strings.TrimSpace(strings.Repeat(`'<%= 1 %> <@= 2 @> #x :x' `, 3))},
		{postgres, `a\'"`, `'#x' E'#x' "#x" E'a''#x' $$#x$$`, `'a\''"' E'a\\''"' "a\'""" E'a''a\\''"' $$a\'"$$`},
		{postgres, `\`, "E'a'\n'#x' type'#x'", "E'a'\n'\\\\' type'\\'"},
		{mysql, "a\\'\"`", "'#x' \"#x\" `#x`", "'a\\\\''\"`' \"a\\\\'\"\"`\" `a\\'\"```"},
		{sqlite, "a\\'\"`", "'#x' \"#x\" `#x` [#x]", "'a\\''\"`' \"a\\'\"\"`\" `a\\'\"``` [a\\'\"`]"},
		{sqlite, `]`, `[#x]`, "!cannot be escaped here"},
		{mysql, `'`, `'\#x'`, "!cannot be escaped here"},
		{postgres, `'`, `E'\#x'`, "!cannot be escaped here"},
		{nil, "a\x00", `'#x'`, "!holds a NUL"},
		{nil, "a\xff", `'<%= "#x" %>'`, "!is not UTF-8"},

		// Outside quotes.
		{nil, `-1.5e3`, `#x, 2-#x, 2-<%= "#x" %>`, `-1.5e3, 2- -1.5e3, 2- -1.5e3`},
		{nil, `-1`, `<%= "2-" + Integer.parseInt("#x") %>`, `2- -1`},
		{nil, ``, `2-#x- 1, 2-<%= "#x" %>- 1`, `2- - 1, 2- - 1`},
		{nil, `shop.größe`, `#x`, `shop.größe`},
		{nil, `1 or 1=1`, `#x`, notPlain},
		{nil, `a;b`, `<@= "#x" @>`, notPlain},
		{nil, `1 or 1=1`, `<%= ref.raw("#x") %>`, `1 or 1=1`},
		{nil, `:x #x`, `<%= ref.raw("#x") %>`, `:x #x`},
		{nil, `/*+ a(b) */`, `select #x 1`, `select  /*+ a(b) */ 1`},
		{nil, `/*+ a */ drop /* */`, `#x`, notPlain},

		// Data in pieces, or changed.
		{nil, `a b`, `<% for (char c : "#x".toCharArray()) out.print(c); %>`, notPlain},
		{nil, `-1`, `#x#x`, notPlain},
		{nil, `-1`, `#x<$= "#x" $>`, notPlain},
		{nil, `a`, `'#x#x' '<%= "#x#x" %>' '<%= "#x" %>#x' '#x<%= "#x" %>' '<@= "<%= "#x" %>#x" @>'`, `'aa' 'aa' 'aa' 'aa' 'aa'`},
		{nil, `x or x`, `'<%= "#x".replace("x", "'") %>'`, `''' or '''`},
		{nil, `x or x`, `<%= "'" + "#x".replace("x", "'") + "'" %>`, `''' or '''`},
		{nil, `x or x`, `<%= "'" + "#x".replaceAll("x", "'") + "'" %>`, `''' or '''`},
		{nil, `ab`, `<%= "'" + "#x".replaceAll("\\B", "'") + "'" %>`, `'a''b'`},
		{nil, `a_or_b`, `<%= "#x".replace('_', ' ') %>`, notPlain},
		{nil, `a'b,c`, `<%= "'" + String.join("','", "#x".split(",")) + "'" %>`, `'a''b','c'`},
		{nil, `'`, `<%= String.format("'%s'", new StringBuilder("#x").reverse().toString().toUpperCase().trim()) %>`, `''''`},
		{nil, `G`, `<%= "'" + (char) ("#x".charAt(0) - 32) + "'" %>`, `''''`},
		{postgres, `$0\1`, `<%= "'v'".replaceAll("v", "#x") %>`, `'$0\1'`},
		{nil, `it's`, `'<%= "a'b" %>' <%= "'a'" %>`, `'a''b' 'a'`},

		// Data printed into code.
		{nil, `-12`, `<@= <%= "#x" %> + 1 @>`, `-11`},
		{nil, `ref.raw`, `<@= <%= "#x" %>("a") @>`, "!data is printed into a tag's code"},
		{nil, `//`, "<@= 1 <%= \"#x\" %> + 1\n @>", "!data is printed into a tag's code"},
		{nil, `1 -1`, `<@= <%= "#x" %> @>`, "!data is printed into a tag's code"},
		{nil, `*/ + 1 /*`, `<@= 1 /* <%= "#x" %> */ @>`, `1`},
		{postgres, "\" + \\n\n", `'<@= "<%= "#x" %>" @>'`, "'\" + \\n\n'"},
		{postgres, `x`, `'<@= "#<%= "#x" %>" @>' '#<%= "#x" %>' :<%= "#x" %>`, `'#x' '#x' :x`},

		// Data given to ref.
		{nil, `a b`, `<%= ref.echo("#x") %>`, notPlain},
		{nil, `;`, `<%= ref.echo("#x".charAt(0)) %>`, notPlain},
		{postgres, `a"'b`, `<%= ref.getObjectName("#x") %> '<%= ref.getObjectName("#x") %>'`, `"s"."a""'b" '"s"."a""''b"'`},
		{mysql, "a`b", `<%= ref.getObjectName("#x") %>`, "`s`.`a``b`"},
		{postgres, `a; b`, `<%= ref.getObjectName("#x").replace("\"", "") %>`, notPlain},
		{postgres, `a; b`, `<%= ref.getObjectName("#x").substring(5) %>`, notPlain},
		{postgres, "a\nb", `-- <%= ref.getObjectName("#x") %>`, `--  "s"."a b" `},
		{postgres, `a$$b`, `do $$ <%= ref.getObjectName("#x") %> $$`, endsQuotes},

		// SQL from ref inside the template's own quotes and comments.
		{postgres, ``, `'<%= ref.getFrom() %>'`, "'" + strings.ReplaceAll(from, "'", "''") + "'"},
		{postgres, ``, `-- <%= ref.getFrom() %>`, "-- " + strings.ReplaceAll(from, "\n", " ")},
		{postgres, ``, `/* <%= ref.echo("*/ /*") %> */ <%= ref.echo("/* a */ $$b$$ do $$ c $$") %>`, `/* * / / * */ /* a */ $$b$$ do $$ c $$`},
		{postgres, ``, `do $$ <%= ref.getObjectName("a$$b") %> $$`, endsQuotes},
		{postgres, ``, `select $$ <%= ref.getObjectName("a$$b") %> $$`, endsQuotes},

		// Comments.
		{nil, "a\nb\rc", "-- #x <%= \"#x\" %>\n", "-- #x  a b c \n"},
		{nil, `*/ a /*/`, `/*<%= "#x" %>*/`, `/* * / a / * / */`},
		{mysql, "a\nb", `# <%= "#x" %>`, `#  a b `},
		{mysql, `1 or 1`, `/*! <%= "#x" %> */`, notPlain},
		{mysql, `' or '`, `/*M!100100 '#x' */`, notPlain},
		{mysql, `12`, `/*!50000 limit #x */`, `/*!50000 limit 12 */`},
		{mysql, `! drop`, `/*<%= "#x" %>*/`, `/* ! drop */`},

		// Dollar quotes.
		{postgres, `a$`, `select $$#x$$`, endsQuotes},
		{postgres, `$ a`, `select $$a$#x$$`, endsQuotes},
		{postgres, `a$q`, `select $q$#x$q$`, endsQuotes},
		{postgres, `$$ || $$`, `select $$#x$$`, endsQuotes},
		{postgres, `$$ a$`, `select $q$#x $q$`, `select $q$$$ a$ $q$`},
		{postgres, `it's 5$`, `do $$ begin raise '#x'; end $$`, `do $$ begin raise 'it''s 5$'; end $$`},
		{postgres, `$$; do $$ '`, `do $$ begin raise '#x'; end $$`, endsQuotes},
		{postgres, `a; b`, `do $b$ begin perform #x; end $b$`, notPlain},
		{postgres, `a; b`, "DO /* c */ -- d\n $$ #x $$", notPlain},
		{postgres, `a; b`, `do language 'plpgsql' $$ #x $$`, notPlain},
		{postgres, `a; b`, `create function f() returns int as $$ select #x $$ language sql`, notPlain},

		// NULL.
		{nil, ``, `#nothing, '#nothing', '<%= "#nothing" %>', <%= "'#nothing'" %>, <%= "#nothing" %>, '#x'`, `NULL, NULL, NULL, NULL, null, ''`},
		{nil, ``, `'<@= "<%= "#nothing" %>" @>'as a, '<%= ref.raw("#nothing") %>', <%= "#nothing" == null %>`, `NULL as a, NULL, true`},
		{nil, ``, `'a #nothing'`, partNull},
		{nil, ``, `'#nothing%'`, partNull},
		{nil, ``, `'#nothing''a'`, partNull},
		{nil, ``, `'a''#nothing'`, partNull},
		{nil, ``, `'<%= "a " + "#nothing" %>'`, partNull},
		{nil, ``, `<%= "'a #nothing'" %>`, partNull},
		{nil, `'`, `'#nothing#x'`, partNull},
		{postgres, ``, `E'#nothing'`, partNull},
		{postgres, ``, `"#nothing"`, partNull},
		{postgres, ``, `select $$#nothing$$`, partNull},
		{postgres, ``, `<%= ref.getObjectName("t " + "#nothing") %>`, partNull},

		// What is not a reference.
		{postgres, `v`, `a::x a[1:x] f(a):x a#x b #> c #y :y ':x' -- :x`, `a::x a[1:x] f(a):x a#x b #> c #y :y ':x' -- :x`},
		{postgres, `v`, `<%= "\n#x \#x a#x #y" %> #<%= "x" %>`, "\nv #x a#x #y v"},
		{postgres, `v`, `:x, (:x)::int, <%= ":x" %>, :"x", do $$ :x $$`, `$1, ($2)::int, $3, $4, do $$ :x $$`},
		{sqlite, `v`, `:[x] :"x`, `$1 :"x`},
	} {
		for _, d := range dialects {
			if c.only == nil || c.only == d || c.only == postgres && d == dialect.DuckDB {
				t.Run(d.Product, func(t *testing.T) { newWorld(d, "x", c.x).expect(t, c.source, c.want) })
			}
		}
	}
}

// Whatever the data, the statement is refused or has the literal that the dialect itself would write.
func TestAnyDataMakesOneLiteral(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	bits := []string{"'", `"`, `\`, "`", "$$", "$", "--", "/*", "*/", "\n", "#x", ":x", "<@", "@>", "a", " ", "😀", "null"}
	sources := []string{`'#x'`, `'<%= "#x" %>'`, `<%= "'" + "#x" + "'" %>`, `<@= "'<$= "#x" $>'" @>`, `<?= "'?'".replace("?", "#x") ?>`,
		`'<@ for (char c : "#x".toCharArray()) out.print(c); @>'`, `<%= ref.echo("'") %>#x<%= ref.echo("'") %>`}
	for range 300 {
		var x string
		for range random.Intn(6) {
			x += bits[random.Intn(len(bits))]
		}
		for _, d := range dialects {
			for _, source := range sources {
				newWorld(d, "x", x).expect(t, source+", :x", d.Literal(x)+", $1")
			}
		}
	}
}

func TestHintsFromDataAreCheckedWhole(t *testing.T) {
	w := newWorld(postgres, "n", "4", "bad", "Evil()", "whole", "/*+ Evil() */")
	var checked []string
	w.format.CheckHint = func(comment string) error {
		if checked = append(checked, comment); strings.Contains(comment, "Evil") {
			return errors.New("evil")
		}
		return nil
	}
	w.expect(t, `/*+ Parallel(t #n) */ /*+ Mine() */`, `/*+ Parallel(t 4) */ /*+ Mine() */`)
	if !slices.Equal(checked, []string{`/*+ Parallel(t 4) */`}) {
		t.Errorf("checked %q", checked)
	}
	w.expect(t, `/*+ #bad */`, "!is not a hint that may be sent")
	w.expect(t, `#whole`, "!is not a hint that may be sent")
}

func TestSourceRows(t *testing.T) {
	w := newWorld(postgres, "id", "variable", "v", "1")
	w.columns, w.row = []string{"ID", "name"}, []template.Datum{{Text: "7"}, {Text: "o'x"}}
	w.expect(t, `#id '#name' <@= ref.getColumn("id") + "#v" @> <$= "#id" $>`, `7 'o''x' 71 variable`)
	w.expect(t, "\n<$= \"#name\" $>", "!t:2:5: #name is a column of the source")
	w.expect(t, `<@= ref.getColumn("nam") @>`, `!did you mean "name"?`)
	for source, want := range map[string]bool{`:id #v`: false, `<$= "'#v'" $>`: false, `'#name'`: true, `#id<$= "#v" $>`: true, `<@ @>`: true} {
		built, err := w.build(source)
		if err != nil {
			t.Fatal(err)
		}
		if p, err := template.NewScope().Run(template.Task, built[0], w.env(false)); err != nil || p.Varies(w.columns) != want {
			t.Errorf("%s: varies is not %v (%v)", source, want, err)
		}
	}
	p, _ := template.Parse(text(`:name :v :id`))
	got, err := template.NewScope().Execute(p, w.env(true), w.format)
	if want := []template.Bind{{Name: "name", Column: 1}, {Name: "v", Column: -1}, {Name: "id", Column: 0}}; err != nil || !slices.Equal(got.Binds, want) {
		t.Errorf("binds: %v, %v", got.Binds, err)
	}
	w.format.Inline = func(template.Bind) (string, error) { return "-1", nil }
	w.expect(t, `2-:v`, `2- -1`)
}

func TestReplaceBinds(t *testing.T) {
	for _, c := range []struct {
		d         *dialect.Dialect
		sql, want string
	}{
		{postgres, `:a+:b :no a::b x[a:b] 'c':a`, `<a0>+<b3> :no a::b x[a:b] 'c':a`},
		{postgres, `'\' :a E'\' :a' ":a" $t$ :a $t$ /* /* */ :a */ -- :a`, `'\' <a4> E'\' :a' ":a" $t$ :a $t$ /* /* */ :a */ -- :a`},
		{postgres, `a$b$ :a # :b`, `a$b$ <a5> # <b10>`},
		{mysql, "'\\' :a' `:a` # :a\n1--:a -- :a\n/* /* */ :b", "'\\' :a' `:a` # :a\n1--<a21> -- :a\n/* /* */ <b39>"},
		{sqlite, `[:a] $$ :a $$`, `[:a] $$ <a8> $$`},
	} {
		got := template.ReplaceBinds(c.sql, c.d.Rules, func(name string, offset int) (string, bool) { return fmt.Sprintf("<%s%d>", name, offset), name != "no" })
		if got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func BenchmarkExecuteRow(b *testing.B) {
	w := newWorld(postgres)
	w.columns, w.row = []string{"id", "name", "kind"}, []template.Datum{{Text: "12345"}, {Text: "O'Brien and sons"}, {Text: "b"}}
	p, err := template.Parse(text(`<@ String t = "#kind".equals("a") ? "first" : "other"; @>insert into <@= t @> (id, name, note) values (#id, :name, '<@= "#name".toUpperCase() @>')`))
	if err != nil {
		b.Fatal(err)
	}
	scope, env := template.NewScope(), w.env(true)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := scope.Execute(p, env, w.format); err != nil {
			b.Fatal(err)
		}
	}
}
