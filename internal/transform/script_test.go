package transform

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/expr"
)

func TestValues(t *testing.T) {
	for _, test := range []struct{ input, value, output, expression, want string }{
		{"bigint", "9223372036854775807", "decimal(38,0)", "a * 10", "92233720368547758070"},
		{"bigint", "9223372036854775807", "bigint", "a + 1", `t.star:4: output "x": "9223372036854775808" does not fit bigint`},
		{"bigint", "9007199254740993", "double", "a", `t.star:4: output "x": "9007199254740993" does not fit double`},
		{"integer", "-7", "integer", "a // 2", "-4"},
		{"integer", "0", "integer", "1 // a", "t.star:4: floored division by zero"},
		{"integer", "NULL", "integer", "a + 1", "t.star:4: unknown binary op: NoneType + int"},
		{"integer", "1", "text", "a", `t.star:4: output "x" is text, and cannot take a value of type int`},
		{"integer", "3", "integer", "a / 2", `t.star:4: output "x": "1.5" `},
		{"decimal(9,2)", "0.10", "decimal(9,3)", "a * 3 + 0.001", "0.301"},
		{"decimal(9,2)", "0.10", "boolean", "a == 0.1 and a < 1 and 0 < a and a in [0.1] and a < float('inf')", "true"},
		{"decimal(9,2)", "10.00", "decimal(9,2)", "a / 3", `t.star:4: output "x": "3.333`},
		{"decimal(9,2)", "10.00", "text", "str([a / 4, round(a / 3, 2), round(-a / 4), a // -3, a % -3, round(1250, -2)])", "[2.50, 3.33, -3, -4, -2.00, 1300]"},
		{"decimal(9,2)", "-1.50", "text", "str([int(a), float(a), abs(a), min(a, 0), math.floor(a), math.ceil(a), math.pow(a, 2)])", "[-1, -1.5, 1.50, -1.50, -2, -1, 2.25]"},
		{"decimal(38,10)", "9999999999999999999999999999.9999999999", "decimal(38,10)", "-a", "-9999999999999999999999999999.9999999999"},
		{"double", "2.675", "decimal(4,2)", "round(a, 2)", "2.68"},
		{"float", "0.1", "float", "a", "0.1"},
		{"text", `{"k": [1, 2]}`, "json", `{"n": len(json.decode(a)["k"]), "d": decimal("1.10")}`, `{"d":1.10,"n":2}`},
		{"text", "ab-12", "text", `re.sub(r"(\w+)-(\d+)", r"\2$\1", a) + re.search(r"\d", a)[0] + str(re.match("b", a))`, "12$ab1None"},
		{"text", "a1b2", "text", `str([re.findall(r"\d", a), re.split(r"\d", a), re.fullmatch("a|a1b2", a)])`, `[["1", "2"], ["a", "b", ""], ("a1b2",)]`},
		{"text", "é", "text", "a[:1]", `t.star:4: output "x": "\xc3" is not valid UTF-8`},
		{"text", "abc", "varchar(2)", "a", `t.star:4: output "x": "abc" does not fit varchar(2)`},
		{"date", "2024-02-28", "date", "a + 24 * time.hour", "2024-02-29"},
		{"date", "0044-03-15 BC", "date", "a", "0044-03-15 BC"},
		{"date", "2024-02-28", "date", "a + time.hour", `t.star:4: output "x": "2024-02-28 01:00:00" `},
		{"date", "infinity", "date", "a", `t.star:3: column "a": a script has no value for an infinite time`},
		{"timestamptz", "2024-01-01 23:30:00.5+00", "timestamptz", "a + time.hour", "2024-01-02 00:30:00.5+00"},
		{"blob", `\x00ff`, "blob", "a", `\x00ff`},
		{"integer", "1", "integer", "len([0] * 1000000000)", "t.star:4: the script made more than 128 MiB"},
		{"integer", "1", "integer", `len(("a" * 100000).replace("a", "b" * 100000))`, "t.star:4: the script made more than 128 MiB"},
		{"integer", "1", "integer", "len([0 for i in range(2000) for j in range(2000)])", "t.star:4: Starlark computation cancelled: it took more than 1000000 steps"},
		{"integer", "1", "integer", "len(list(range(1000000000)))", "t.star:4: a range may have at most"},
		{"integer", "1", "integer", "outputs.clear()", "t.star:4: cannot clear frozen hash table"},
	} {
		c := loaded(t, fmt.Sprintf("outputs = {\"x\": %q}\ndef transform(row):\n    a = row.a\n    return {\"x\": %s}", test.output, test.expression))
		passed, rejected := apply(t, c, "a "+test.input, test.value)
		if !slices.Equal(passed, []string{test.want}) && (len(rejected) != 1 || len(passed) > 0 || !strings.HasPrefix(rejected[0], test.want)) {
			t.Errorf("%s of %s gives %q and rejects %q, want %s", test.expression, test.value, passed, rejected, test.want)
		}
	}
}

func TestBudgetsAreForOneRow(t *testing.T) {
	c := loaded(t, `outputs = {"x": "bigint"}
def transform(row):
    s, n = "a", 3
    for i in range(row.a):
        s += s
    for i in range(-row.a):
        n *= n
    while row.a == 0:
        pass
    return {"x": len(s)}`)
	passed, rejected := apply(t, c, "a integer", "60", "1", "0", "2", "-60", "3")
	if !slices.Equal(passed, []string{"2", "4", "8"}) || len(rejected) != 3 ||
		!strings.Contains(rejected[0], ":5: the script made more") || !strings.Contains(rejected[1], "steps") || !strings.Contains(rejected[2], ":7: a number may have") {
		t.Errorf("passed %q, rejected %q", passed, rejected)
	}
}

func TestActiveKeepsOrderAndRejectsWholeRows(t *testing.T) {
	c := loaded(t, `outputs = {"n": "integer", "k": "tinyint"}
active = True
def transform(row):
    if row.a % 3 == 0:
        return None
    return [{"n": row.a, "k": k} for k in [None, 1, 200 if row.a % 1000 == 1 else 2]]`)
	var rows, want []string
	for i := range 5 * batch.MaxRows {
		if rows = append(rows, strconv.Itoa(i)); i%3 != 0 && i%1000 != 1 {
			want = append(want, rows[i]+"|NULL", rows[i]+"|1", rows[i]+"|2")
		}
	}
	if passed, rejected := apply(t, c, "a integer", rows...); !slices.Equal(passed, want) || len(rejected) != 28 {
		t.Errorf("passed %d rows of %d, rejected %d", len(passed), len(want), len(rejected))
	}
}

func TestStateMayKeepRows(t *testing.T) {
	c := loaded(t, `outputs = {"before": "text"}
state = {"last": None}
def transform(row):
    last, state["last"] = state["last"], row
    return {"before": last and last.a}`)
	var rows []string
	for i := range 3 * batch.MaxRows {
		rows = append(rows, strconv.Itoa(i))
	}
	for range 2 { // each run starts afresh
		if passed, _ := apply(t, c, "a text", rows...); !slices.Equal(passed, append([]string{"NULL"}, rows[:len(rows)-1]...)) {
			t.Errorf("passed %q…", passed[:3])
		}
	}
}

func TestOnlyReadColumnsAreInputs(t *testing.T) {
	c := loaded(t, "outputs = {}\ndef other(n, r):\n    return r[\"c\"]\ndef transform(row):\n    other(row.A, row)\n    return {}")
	if places, err := c.Reads(columnsFrom(t, "a text; b text; c text")); err != nil || !slices.Equal(places, []int{0, 2}) {
		t.Errorf("reads %v: %v", places, err)
	}
	if _, err := c.Reads(columnsFrom(t, "a text; cc text")); err == nil || !strings.HasPrefix(err.Error(), `t.star:3:14: the transform's input has no column "c"`) {
		t.Error(err)
	}
	if _, err := c.Reads(columnsFrom(t, "c text")); err == nil || !strings.HasPrefix(err.Error(), "t.star:5:15: ") {
		t.Error(err)
	}
}

func TestWholeRows(t *testing.T) {
	c := loaded(t, "outputs = {\"x\": \"text\"}\ndef transform(row):\n    return {\"x\": str([(k, row[k]) for k in dir(row)])}")
	if passed, _ := apply(t, c, "b integer; a integer", "1|2"); !slices.Equal(passed, []string{`[("a", 2), ("b", 1)]`}) {
		t.Error(passed)
	}
}

func TestBadScripts(t *testing.T) {
	const function = "\ndef transform(row):\n    return {}\n"
	for source, want := range map[string]string{
		"outputs = {":                           "t.star:1:12: got end of file",
		"outputs = {}":                          "t.star: a transform needs a function",
		"x = y" + function:                      "t.star:1:5: undefined: y",
		"x = 1 // 0" + function:                 "t.star:1:7: floored division by zero",
		function:                                "t.star: a transform needs the names and types",
		`load("a.star", "b")` + function:        "t.star:1:1: a transform cannot load",
		`outputs = {"a": "decimal"}` + function: `t.star:1:1: column "a": "decimal" is not one of the types`,
		"outputs = {}\nactive = 1" + function:   "t.star:2:1: active must be",
		"outputs = {}\ncontract = {\"can_fial\": False}" + function: `t.star:2:1: a contract cannot have "can_fial"`,
		"outputs = {}\nwhile True:\n    pass" + function:            "t.star:",
	} {
		if _, err := load(t.Context(), "t", "t.star", source); !diag.IsUsage(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v, want %s", source, err, want)
		}
	}
}

func TestVerify(t *testing.T) {
	for _, test := range []struct{ columns, contract, want string }{
		{"a integer!", `"can_fail": False, "input_exprs": {"x": "a + 5"}`, ""},
		{"a integer", `"fails_when": "a is null", "input_exprs": {"x": "case when a + 1 > 0 then a + 5 else 5 + a end"}`, ""},
		{"a integer!", `"input_exprs": {"x": "a + 6"}`, "for the row (a = 0) that is 6 and the code gives 5"},
		{"a integer!", `"input_exprs": {"x": "case when a > 4321 then 0 else a + 5 end"}`, "for the row (a = 2147483647) that is 0"},
		{"a integer", `"can_fail": False`, "says that no row fails, but for the row (a = NULL) the code fails: t.star:4: unknown binary op"},
		{"a bigint", `"fails_when": "a is null"`, "fails only when a is null, but for the row (a = 9223372036854775807) the code fails"},
		{"a integer!", `"fails_when": "1 // a = 7"`, "for the row (a = 0) that condition is an error"},
		{"a integer!", `"input_exprs": {"x": "b"}`, `names "b", which is not a column that the transform reads`},
		{"a integer!", `"input_exprs": {"x": "a + random()"}`, "must depend on one row's inputs alone"},
	} {
		c := loaded(t, "outputs = {\"x\": \"bigint\"}\ncontract = {"+test.contract+"}\ndef transform(row):\n    return {\"x\": row.a + 5}")
		inputs := inputsOf(t, c, columnsFrom(t, test.columns))
		contract, err := c.Contract(t.Context(), expr.NewTyper(engine, nil), inputs)
		if err == nil {
			err = c.Verify(t.Context(), engine, inputs, contract, nil)
		}
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: %v, want %q", test.contract, err, test.want)
		}
	}
}

func BenchmarkScript(b *testing.B) {
	c := loaded(b, `outputs = {"out0": "bigint", "band": "text", "net": "decimal(18,4)"}
def transform(row):
    return {"out0": row.a + 5, "band": row.s.upper() if row.m > 100 else "low", "net": row.m * 0.9}`)
	s := Stream{Columns: columnsFrom(b, "a bigint; m decimal(15,2); s text"), Inputs: []int{0, 1, 2}, Emit: func(batch.Batch) error { return nil }}
	err := c.Run(b.Context(), s, func(_ context.Context, emit batch.Emit) error {
		rows := batch.NewBuilder(s.Columns, emit)
		for i := range b.N {
			rows.Vectors[0].Put64(uint64(i))
			rows.Vectors[1].PutDecimal(0, uint64(i%20000))
			rows.Vectors[2].PutString([]byte("truck"))
			if err := rows.EndRow(5); err != nil {
				return err
			}
		}
		return rows.Flush()
	})
	if err != nil {
		b.Fatal(err)
	}
}
