package transform

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"millrace/internal/expr"
)

var scripts = flag.Int("scripts", 80, "how many random scripts to infer contracts for")

const randomColumns = "i integer; j integer!; b bigint; c bigint!; u ubigint; y utinyint!; m decimal(9,2); w decimal(30,4)!; z decimal(38,0); " +
	"f double; g float!; s text; v varchar(3)!; p boolean; d date; e timestamp; h timestamptz"

type author struct{ *rand.Rand }

func (a author) one(choices ...string) string { return choices[a.IntN(len(choices))] }

var (
	leaves = map[string][]string{
		"I": {"row.i", "row.j", "row.j", "row.b", "row.c", "row.y", "row.u", "row.z", "n", "0", "1", "-1", "7", "-3", "LIMIT", "4000000000"},
		"D": {"row.m", "row.m", "row.w", `decimal("1.25")`},
		"F": {"row.f", "row.g", "0.5", "2.0", "1e300"},
		"S": {"row.s", "row.v", `"a"`, `""`, `"it's :a"`},
		"B": {"row.p", "True", "row.i == None", "row.s != None", "row.i == row.b"},
		"T": {"row.d", "row.e", "row.h", "time.time(year=2024, month=2, day=29)"},
	}
	forms = map[string][]string{
		"I": {"(I + I)", "(I - I)", "(I * I)", "(I // I)", "(I % I)", "(-I)", "abs(I)", "min(I, I)", "max(I, I)", "(I or I)", "(I and I)", "(I if B else I)",
			"(I if B else None)", "len(S)", "round(D)", "T.year", "CODES.get(S, I)", "CODES[S]", "twice(I)", "(I if I else 0)", "(I << 1)"},
		"D": {"(D + D)", "(D - I)", "(D * I)", "(D * D)", "(D * 1.1)", "round(D, 1)", "(D or 0)", "(D if B else I)", "abs(D)", "max(D, I)", "(D / I)", "(-D)"},
		"F": {"(F + F)", "(F * I)", "(I / I)", "(F / F)", "(F - 1)", "(F if B else 0)", "float(I)", "abs(F)", "(-F)", "min(F, F)", "(F // F)", "float(D)"},
		"S": {"(S + S)", "(S or S)", "(S if B else S)", "str(I)", "str(S)", "S.upper()"},
		"B": {"(I < I)", "(I >= I)", "(I == I)", "(I != I)", "(D > I)", "(D <= D)", "(D == I)", "(D > 0.5)", "(I > F)", "(F <= F)", "(F == F)", "(S < S)",
			"(S == S)", "(S == I)", "(not I)", "(not S)", "(not F)", "(not B)", "(B and B)", "(B or B)", "(B == B)", "(B < B)", "(I in (1, 7, None))",
			`(S not in ["a", "A"])`, "(S in CODES)", "(S in S)", "S.startswith(S)", "S.endswith(S)", "(T < T)", "(T == T)", "bool(D)", "S.isdigit()"},
		"T": {"(T if B else T)"},
	}
	outputTypes = map[string][]string{
		"I": {"bigint", "bigint", "integer", "decimal(38,0)", "decimal(12,2)", "double", "ubigint"}, "D": {"decimal(12,2)", "decimal(38,6)", "bigint"},
		"F": {"double"}, "S": {"text", "varchar(2)"}, "B": {"boolean"},
	}
)

// fill replaces each capital that stands alone with an expression of that kind.
func (a author) fill(form string, depth int) string {
	return kindLetter.ReplaceAllStringFunc(form, func(kind string) string {
		if depth == 0 || a.IntN(3) == 0 {
			return "(" + a.one(leaves[kind]...) + ")"
		}
		return a.fill(a.one(forms[kind]...), depth-1)
	})
}

var kindLetter = regexp.MustCompile(`\b[IDFSBT]\b`)

const frame = `outputs = {"x": %q, "y": %q}
active = %s
LIMIT = 100
CODES = {"a": 1, "": -2}
def twice(k):
    return k + k
def transform(row):
    %s
`

// eachForm gives scripts that apply one form to columns, narrow and wide, since a random script meets few forms.
func eachForm() (all []string) {
	for _, columns := range []map[string]string{
		{"I": "ij", "D": "mm", "F": "fg", "S": "sv", "B": "pp", "T": "de"},
		{"I": "cb", "D": "wm", "F": "gf", "S": "vs", "B": "pp", "T": "eh"},
	} {
		for _, kind := range slices.Sorted(maps.Keys(outputTypes)) {
			for _, form := range forms[kind] {
				n := 1
				value := kindLetter.ReplaceAllStringFunc(form, func(kind string) string { n = 1 - n; return "row." + columns[kind][n:n+1] })
				all = append(all, fmt.Sprintf(frame, outputTypes[kind][0], "text", "False", `return {"x": `+value+"}"))
			}
		}
	}
	return all
}

func (a author) script() string {
	x, y := a.one("I", "I", "D", "F", "S", "B"), a.one("I", "S", "B")
	result, active := fmt.Sprintf(`{"x": %s, "y": %s}`, x, y), a.IntN(4) == 0
	body := []string{"n = row.j"}
	for range a.IntN(3) {
		body = append(body, a.one("n += I", "if B:\n        n = I", "if B:\n        return "+result, "if row.i == None or row.b == None:\n        return {}",
			"if B:\n        fail('no')", "if B:\n        return None", "if B:\n        return ["+result+", "+result+"]",
			"if B:\n        for k in range(2):\n            n = k"))
	}
	body = append(body, a.one("return "+result, "return "+result, fmt.Sprintf("out = {\"x\": %s}\n    if B:\n        out[\"x\"] = %[1]s\n    return out", x)))
	return fmt.Sprintf(frame, a.one(outputTypes[x]...), a.one(outputTypes[y]...), map[bool]string{true: "True", false: "False"}[active], a.fill(strings.Join(body, "\n    "), 2))
}

// Whatever is inferred must agree with the interpreter, and be an error on no row.
func TestInferenceAgainstInterpreter(t *testing.T) {
	ctx, typer, columns := t.Context(), expr.NewTyper(engine, nil), columnsFrom(t, randomColumns)
	sources, expressed := eachForm(), 0
	for seed := range *scripts {
		sources = append(sources, author{rand.New(rand.NewPCG(uint64(seed), 7))}.script())
	}
	for _, source := range sources {
		c := loaded(t, source)
		inputs := inputsOf(t, c, columns)
		contract, err := c.Contract(ctx, typer, inputs)
		if err != nil {
			t.Fatalf("%v\n%s", err, source)
		}
		if contract.Refusal != "" {
			continue
		}
		if contract.Exprs[0] != nil {
			expressed++
		}
		if err := agrees(t, c, inputs, contract); err != nil {
			t.Errorf("%v\n%s", err, source)
		}
	}
	if expressed < len(sources)/3 {
		t.Errorf("only %d of %d scripts had an expression inferred", expressed, len(sources))
	}
}

func agrees(t *testing.T, c *Code, inputs []Input, contract *Contract) error {
	conn, err := engine.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, tried := t.Context(), &trial{c, conn, inputs}
	if err := tried.load(ctx, boundaries(tried.inputs.columns(), contract)); err != nil {
		return err
	}
	if err := tried.judge(ctx, contract); err != nil {
		return err
	}
	for _, e := range contract.Exprs {
		if _, err := conn.Strings(ctx, "select max("+tried.sql(e)+") from given"); err != nil && !e.CanFail() {
			return fmt.Errorf("%s: %w", e, err)
		}
	}
	if contract.Keeps == nil {
		return nil
	}
	sound := tried.sql(contract.Fails) + " is not true"
	rows, err := conn.Strings(ctx, fmt.Sprintf("select (select count(*) from passed where %s) - count(*) from given where %[1]s and %s", sound, tried.sql(contract.Keeps)))
	if err == nil && *rows[0][0] != "0" {
		return fmt.Errorf("%s miscounts the rows by %s", contract.Keeps, *rows[0][0])
	}
	return err
}

func TestInferredContracts(t *testing.T) {
	for _, test := range []struct{ columns, body, fails, value string }{
		{"a integer!", `return {"x": row.a + 5}`, "", "cast(a as bigint) + 5"},
		{"a integer", `return {"x": row.a + 5}`, "a is null", "cast(a as bigint) + 5"},
		{"a bigint!", `return {"x": row.a + 5}`, "(cast(a as decimal(38, 0)) + 5) > 9223372036854775807", "cast(a as decimal(38, 0)) + 5"},
		{"a integer", `return {"x": None if row.a == None else row.a * 2}`, "", "case when a is not null then cast(a as bigint) * 2 else null end"},
		{"a integer!; d integer!", `return {"x": row.a // row.d if row.d else 0}`, "", "case when d <> 0 then"},
		{"a integer!; d integer!", `return {"x": row.a % row.d}`, "d = 0", "(cast(a as bigint) % nullif(cast(d as bigint), 0)) + case"},
		{"a integer!; s text", `return {"x": row.a, "y": row.s.upper()}`, "s is null", "a"},
	} {
		c := loaded(t, "outputs = {\"x\": \"bigint\", \"y\": \"text\"}\ndef transform(row):\n    "+test.body)
		contract, err := c.Contract(t.Context(), expr.NewTyper(engine, nil), inputsOf(t, c, columnsFrom(t, test.columns)))
		if err != nil || contract.Refusal != "" {
			t.Fatalf("%s: %v %v", test.body, contract, err)
		}
		fails := ""
		if contract.Fails != nil {
			fails = contract.Fails.String()
		}
		if value := contract.Exprs[0]; !strings.EqualFold(fails, test.fails) || !strings.HasPrefix(strings.ToLower(value.String()), test.value) || value.CanFail() {
			t.Errorf("%s over %s: fails when %s, and gives %s", test.body, test.columns, fails, value)
		}
	}
}

// A dict that gets a second name, or is changed in a loop, is no longer known, even where the author vouches for the rest.
func TestChangesThatAreNotFollowed(t *testing.T) {
	for _, change := range []string{`other = out; other["x"] = 2`, `out.update(x = 2)`, `[out.pop("x") for k in [1]]`, `[out][0]["x"] = 2`, `out["x"] += 1`, `bump(out)`} {
		c := loaded(t, "outputs = {\"x\": \"bigint\"}\ncontract = {\"can_fail\": False}\ndef bump(d):\n    d[\"x\"] = 2\n"+
			"def transform(row):\n    out = {\"x\": 1}\n    "+change+"\n    return out")
		contract, err := c.Contract(t.Context(), expr.NewTyper(engine, nil), nil)
		if err != nil || contract.Exprs[0] != nil {
			t.Errorf("%s: %v, %v", change, contract.Exprs, err)
		}
	}
}
