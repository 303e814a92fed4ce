package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
)

const awkwardTable = `create table t (id int primary key, i int, j bigint, u int unsigned, m mediumint unsigned, b bit(8), y year,
d decimal(15,2), w decimal(38,10), x double, s varchar(20) charset latin1, v varchar(20) charset utf8mb4, e enum('z','a','1'),
day date, at datetime(6), index (s), index (day))`

var awkwardRows = []string{
	"1|7|2|3|5|65|1999|2.50|1.0000000005|2.5|abc|ABC|z|2024-02-29|2024-02-29 23:59:59.999999",
	"2|-7|2|0|0|0|0|-2.50|-0.5000000000|-2.5|ABC|abc |a|0001-01-01|0001-01-01 00:00:00",
	"3|2147483647|9223372036854775807|4294967295|16777215|255|2155|9999999999999.99|9999999999999999999999999999.9999999999|1e308|abc |a%c|1|9999-12-31|9999-12-31 12:00:00",
	"4|-2147483648|-9223372036854775808|1|1|1|2069|-0.01|0.0000000001|0.1|äbc|🦆é\u00a0|a|1969-12-31|1969-12-31 00:00:00.5",
	`5|0|0|7|7|7|1901|0.00|0.0000000000|0| a\c|_\!|z|2024-03-01|2024-03-01 00:00:00`,
	"6|5|-1|2|2|2|2000|1.05|7.0000000000|3|||1|2024-02-29|2024-02-29 00:00:00",
	"7" + strings.Repeat("|NULL", 14),
}

// oracle has the same rows in MySQL and in DuckDB.
type oracle struct {
	*fixture
	duck    connector.Database
	typer   *expr.Typer
	columns []plan.Column
}

func newOracle(t *testing.T) *oracle {
	o, engine := &oracle{fixture: newFixture(t, awkwardTable)}, duck.New()
	columns := o.describe("t").Columns
	_, err := o.load("t", given(columns, awkwardRows...))
	o.must(err)
	for i, c := range columns {
		o.columns = append(o.columns, plan.Column{ID: expr.ID(i + 1), Column: c})
	}
	o.typer = expr.NewTyper(engine, nil)
	o.duck, err = duckdb.Open(o.ctx, engine, connector.Config{Notify: func(string) {}})
	o.must(err)
	t.Cleanup(func() { _ = errors.Join(o.duck.Close(), engine.Close()) })
	s, err := o.duck.Begin(o.ctx)
	o.must(err)
	defer s.Close()
	_, err = s.(connector.SQLSession).Exec(o.ctx, dialect.DuckDB.CreateTable(table.Name{Name: "t"}, columns, ""))
	o.must(err)
	into, err := s.Describe(o.ctx, table.Name{Name: "t"})
	o.must(err)
	_, err = s.Load(o.ctx, connector.Load{Table: into, Columns: into.Columns, Rows: given(into.Columns, awkwardRows...), Sending: func(string) {}, Sent: func(int) {}})
	o.must(errors.Join(err, s.Commit(o.ctx)))
	return o
}

func (o *oracle) Resolve(path []string, _ diag.Pos) (*expr.Expr, int, error) {
	i := slices.IndexFunc(o.columns, func(c plan.Column) bool { return c.Name == path[0] })
	return o.columns[i].Use(), 1, nil
}

func (o *oracle) parse(text string) *expr.Expr {
	e, err := o.typer.Parse(o.ctx, diag.Text{Value: text}, o)
	o.must(err)
	o.must(o.typer.Fold(o.ctx, []**expr.Expr{&e}))
	return e
}

func (o *oracle) source() *plan.Node {
	return &plan.Node{Kind: plan.Scan, Source: &plan.Source{}, Columns: o.columns}
}

func over(input *plan.Node, n plan.Node) *plan.Node {
	n.Inputs = append([]*plan.Node{input}, n.Inputs...)
	return &n
}

func (o *oracle) computing(kind plan.Kind, input *plan.Node, e *expr.Expr) (*plan.Node, []plan.Column) {
	result := []plan.Column{{ID: 100, Column: table.Column{Name: "result", Type: e.Type}}}
	return over(input, plan.Node{Kind: kind, Columns: result, Exprs: []*expr.Expr{e}}), result
}

func spell(db connector.Database, from string, root *plan.Node, outputs []plan.Column) (string, error) {
	site := sqlgen.Site{Dialect: db.Dialect(), Traits: dialect.Traits{ByteOrder: true}, From: func(*plan.Source) string { return from }}
	sel, err := site.Select(root, outputs)
	if err != nil {
		return "", err
	}
	return sel.String(), nil
}

// agree checks a plan over the rows that meet a condition, and reports whether MySQL computed it.
func (o *oracle) agree(what, where string, root *plan.Node, outputs []plan.Column) (computed bool) {
	o.Helper()
	var got [2][]string
	var errs [2]error
	var sql string
	for i, db := range []connector.Database{o.duck, o.db} {
		var err error
		if sql, err = spell(db, "(select * from t where "+where+")", root, outputs); err != nil {
			o.Errorf("%s: %v", what, err)
			return true
		}
		if got[i], errs[i] = fetch(o.ctx, db, connector.Query{SQL: sql, Columns: plan.Plain(outputs)}); len(root.Order) == 0 {
			slices.Sort(got[i])
		}
	}
	if errs[1] != nil && sqlOf.WentBeyond(errs[1]) {
		return false
	}
	if errs[0] != nil || errs[1] != nil || !slices.Equal(got[0], got[1]) {
		o.Errorf("%s where %s: DuckDB gives %q, %v; MySQL %q, %v\n%s", what, where, got[0], errs[0], got[1], errs[1], sql)
	}
	return true
}

// everyRow makes a plan's FROM take an alias, as a subquery must have.
func everyRow(n *plan.Node) *plan.Node {
	limit := int64(100)
	return over(n, plan.Node{Kind: plan.Sort, Limit: &limit})
}

func TestFormsMeanWhatDuckDBMeans(t *testing.T) {
	o := newOracle(t)
	for text := range strings.SplitSeq(`i + 1; i - j; i * i; j + j; j * 2; -i; -j; abs(i); abs(j); u - 4; u + u; u - i; m - 6; b - 100; y - 2000; y = 69; y < 100;
		i / j; d / 3; x / i; i // j; i % j; i // 2; i % 2; d + 1; d * d; d * i; d - w; w + w; -d; x + d; x * x; x - 0.1; x * 1e-3; floor(d); ceil(d); floor(w); floor(x); ceil(x);
		round(d); round(d, 1); round(w, 9); round(d, 5); j = x; d = x; u > i; j < d; i between -7 and 5; i in (7, null); j in (2, 9223372036854775806); d in (2.5, 0);
		s = v; s = 'abc'; s < v; s > 'B'; s in ('abc', '東'); s <> 'abc '; e < 'b'; e = '1'; e = '2'; v between 'A' and 'a'; s is distinct from v; s is not distinct from null;
		s like 'a%'; s like v; v like '_\!'; v like '_é_'; s like '%\%'; s || v; s || i; concat(s, v, b, y); concat_ws('-', s, u); length(v); strpos(s, 'b'); strpos(v, 'é'); contains(v, 'B');
		starts_with(s, 'ab'); ends_with(s, 'c'); ends_with(s, v); left(v, 2); right(v, 1); left(s, 0); substring(v, 2); substring(s, 2, 1); replace(s, 'b', v); replace(s, v, 'x');
		lower(s); upper(v); lower(s) = 'abc'; trim(s); ltrim(s); rtrim(v); coalesce(s, v, 'none'); coalesce(u, i); coalesce(d, w); coalesce(x, d); nullif(s, 'abc'); nullif(i, 7);
		case when i > 0 then s else v end; case when i > 0 then d else j end; case when i > 0 then day end; case when i > 0 then 'a' else 'A' end = 'a'; not (i > 0) or j > 0; i is null; day is null; "at" is not null;
		cast(d as integer); cast(j as integer); cast(i as utinyint); cast(w as decimal(15,2)); cast(i as decimal(5,1)); cast(j as double); cast(d as double); cast(w as double);
		cast(b as text); cast(day as text); cast("at" as date); cast(day as timestamp); cast(i > 0 as integer); cast(u as bigint) - 5; cast(i as text) = '7 ';
		day = "at"; day > '2024-02-29'; "at" >= '2024-02-29 23:59:59.999999'; day - date '2000-01-01'; date_diff('day', day, date '2000-01-01'); year(day) - 2000; quarter("at"); month(day); day(day);
		hour("at"); hour(day); minute("at"); date_part('year', "at"); date_trunc('month', day); date_trunc('second', "at"); date_trunc('hour', "at"); strftime("at", '%Y-%m-%d %H:%M:%S')`, ";") {
		text = strings.TrimSpace(text)
		root, outputs := o.computing(plan.Derive, o.source(), o.parse(text))
		computed := 0
		for id := range awkwardRows {
			if o.agree(text, fmt.Sprint("id = ", id+1), everyRow(root), outputs) {
				computed++
			}
		}
		if computed < 3 {
			t.Errorf("%s: MySQL computed only %d rows", text, computed)
		}
	}
}

func TestAggregatesWindowsAndOrderMeanWhatDuckDBMeans(t *testing.T) {
	o := newOracle(t)
	check := func(what string, root *plan.Node, outputs []plan.Column) {
		t.Helper()
		if !o.agree(what, "id <> 3", root, outputs) {
			t.Errorf("%s: MySQL gave up", what)
		}
	}
	for text := range strings.SplitSeq(`count(*); count(distinct s); count(day); sum(j); sum(distinct u); sum(d); sum(b); avg(i); avg(d); min(s); max(v); min(e); max(b); min(day); max("at");
		bool_and(i > 0); bool_or(i > 0); count(*) filter (where i > 0); sum(d) filter (where s = 'abc'); max(v) filter (where i < 0)`, ";") {
		root, outputs := o.computing(plan.Aggregate, o.source(), o.parse(text))
		check(text, root, outputs)
	}
	for text := range strings.SplitSeq(`row_number() over (order by s, id) - 3; rank() over (partition by e order by day desc); dense_rank() over (order by v desc nulls first);
		lag(s) over (order by id); lead(d, 2) over (order by i); sum(d) over (order by day); count(*) over (partition by s); min(s) over (); avg(i) over (partition by e);
		sum(u) over (order by id rows between 1 preceding and current row); max(i) over (order by id rows between 2 preceding and 1 preceding); count(*) filter (where i > 0) over ()`, ";") {
		root, outputs := o.computing(plan.Derive, o.source(), o.parse(text))
		check(text, over(root, plan.Node{Kind: plan.Sort, Order: []expr.Key{{Expr: o.columns[0].Ref()}}}), outputs)
	}
	for _, text := range []string{"s", "v desc", "e", "i nulls first", "day desc nulls first", "i > 0 desc", "s || v"} {
		key, err := o.typer.ParseKey(o.ctx, diag.Text{Value: text}, o)
		o.must(err)
		check(text, over(o.source(), plan.Node{Kind: plan.Sort, Order: []expr.Key{key, {Expr: o.columns[0].Ref()}}}), o.columns[:1])

		keyed, by := o.computing(plan.Derive, o.source(), key.Expr)
		count := plan.Column{ID: 101, Column: table.Column{Name: "n", Type: table.Of(table.Int64)}}
		grouped := over(keyed, plan.Node{Kind: plan.Aggregate, By: by, Columns: []plan.Column{count}, Exprs: []*expr.Expr{o.parse("count(*)")}})
		check("groups of "+text, over(grouped, plan.Node{Kind: plan.Filter, Condition: expr.Test("is not null", by[0].Ref())}), append(by, count))
	}
	label := []plan.Column{{ID: 102, Column: table.Column{Name: "label", Type: table.Of(table.Text)}}}
	labels := &plan.Node{Kind: plan.Values, Columns: label, Exprs: []*expr.Expr{expr.Quoted("abc"), expr.Quoted("abc "), expr.Quoted(`\`)}}
	for _, kind := range []string{plan.Inner, plan.Left} {
		on := expr.Test("=", o.parse("s"), label[0].Ref())
		check(kind, over(o.source(), plan.Node{Kind: plan.Join, JoinType: kind, Condition: on, Inputs: []*plan.Node{labels}}), append(label, o.columns[0]))
	}
}

func TestAveragesAgreeToTheLastBit(t *testing.T) {
	o := newOracle(t)
	for _, text := range []string{"avg(d)", "avg(d * 1.37 + 0.003)", "avg(cast(d as decimal(9,3)) - 77.7)", "avg(u + m)"} {
		root, outputs := o.computing(plan.Aggregate, o.source(), o.parse(text))
		for set := range 64 {
			o.equal(o.agree(text, fmt.Sprintf("id <> 3 and (%d >> (id - 1)) & 1 = 1", set), root, outputs), true)
		}
	}
}

func TestFiltersUseIndexesAndLeaveZeroDatesToTheEngine(t *testing.T) {
	o := newOracle(t)
	filter := func(text string) *plan.Node {
		return over(o.source(), plan.Node{Kind: plan.Filter, Condition: o.parse(text)})
	}
	for text, index := range map[string]string{"s = 'abc'": "s", "s in ('abc', 'x') and i > 0": "s", "day >= '2024-03-01'": "day", "s = '東'": "", "e = '2'": ""} {
		o.equal(o.agree(text, "true", everyRow(filter(text)), o.columns[:1]), true)
		sql, err := spell(o.db, "t", filter(text), o.columns[:2])
		o.must(err)
		steps, err := borrow(o.ctx, o.db.(*database), func(c *conn) ([][]string, error) { return c.query(o.ctx, "explain /*!80000 format=traditional*/ "+sql) })
		o.must(err)
		if index != "" && !slices.Contains(steps[0], index) {
			t.Errorf("%s cannot use its index: %q\n%s", text, steps, sql)
		}
	}
	for _, bad := range []string{"0000-00-00", "2019-06-00", "2019-00-06", "0000-06-06"} {
		o.exec("update t set day = '" + bad + "' where id = 1")
		for _, text := range []string{"day < '2020-01-01'", "day is null", "day is not null", "year(day) = 2019"} {
			sql, err := spell(o.db, "t", filter(text), o.columns[:1])
			o.must(err)
			if _, err = fetch(o.ctx, o.db, connector.Query{SQL: sql}); err == nil || !sqlOf.WentBeyond(err) {
				t.Errorf("%s on %s: got %v, want MySQL to give up", text, bad, err)
			}
		}
	}
}
