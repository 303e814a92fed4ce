package e2e

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/jsonfile"
	"millrace/internal/connector/file/parquet"
	"millrace/internal/connector/file/s3"
	"millrace/internal/connector/file/xlsx"
	"millrace/internal/connector/mysql"
	"millrace/internal/connector/postgres"
	"millrace/internal/connector/sqlite"
	"millrace/internal/duck"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

var seeds = flag.Int("seeds", 1, "how many seeds TestRoundTrip tries; 4 bring every extreme value to every pair")

// extremeShare is how many seeds it takes to bring every extreme value to every pair.
const extremeShare = 4

var stores = []string{"postgres", "mysql", "sqlite", "duckdb", "csv", "jsonl", "json", "xlsx", "parquet", "s3"}

// store is a fresh location of one connector.
type store struct{ kind, location, format string }

func newStore(t *testing.T, kind string) store {
	switch fresh := databases[kind]; {
	case fresh != nil:
		return store{kind, fresh(t), ""}
	case kind == "s3":
		return store{kind, testserver.S3(t) + "/", "parquet"}
	}
	return store{kind, t.TempDir() + "/", kind}
}

// use opens the store in this process, and lets go of it afterwards.
func (s store) use(t *testing.T, engine *duck.Engine, work func(conformance.Tables)) {
	cfg := connector.Config{Name: s.kind, URL: s.location, Write: true, Notify: func(string) {}}
	if s.format != "" {
		cfg.Options = map[string]string{"format": s.format}
	}
	formats := []file.Format{parquet.New(engine), jsonfile.Lines(), jsonfile.Array(), xlsx.New()}
	var conn connector.Connector
	var err error
	switch s.kind {
	case "postgres":
		conn, err = postgres.Open(t.Context(), cfg)
	case "mysql":
		conn, err = mysql.Open(t.Context(), cfg)
	case "sqlite":
		conn, err = sqlite.Open(t.Context(), cfg)
	case "duckdb":
		conn, err = duckdb.Open(t.Context(), engine, cfg)
	case "s3":
		conn, err = s3.Open(t.Context(), cfg, formats...)
	default:
		conn, err = file.Open(cfg, formats...)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	work(conformance.TablesOf(t, conn))
}

type contents struct {
	columns []table.Column
	rows    [][]string
}

// sampleTables gives the table "ordinary", with a column for each type, and a table for each extreme value.
func sampleTables(seed int) map[string]contents {
	const rows = 40
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	id := table.Column{Name: "id", Type: table.Of(table.Int64)}
	ordinary, all := contents{columns: []table.Column{id}}, map[string]contents{}
	for i := range rows {
		ordinary.rows = append(ordinary.rows, []string{strconv.Itoa(i)})
	}
	for i, sample := range conformance.Samples() {
		name := fmt.Sprint(sample.Type.Kind, "_", i)
		ordinary.columns = append(ordinary.columns, table.Column{Name: name, Type: sample.Type})
		values := append(slices.Clone(sample.Ordinary), conformance.Null)
		for len(values) < rows {
			values = append(values, randomValue(random, sample))
		}
		for row, from := range random.Perm(rows) {
			ordinary.rows[row] = append(ordinary.rows[row], values[from])
		}
		for j, value := range sample.Extreme {
			all[fmt.Sprint(name, "_", j)] = contents{[]table.Column{id, {Name: "the_value", Type: sample.Type}},
				[][]string{{"0", sample.Ordinary[0]}, {"1", value}, {"2", conformance.Null}}}
		}
	}
	all["ordinary"] = ordinary
	return all
}

// randomValue gives an ordinary value of a sample's type.
func randomValue(r *rand.Rand, sample conformance.Sample) string {
	of := func(alphabet string, n int) string {
		letters, text := []rune(alphabet), make([]rune, n)
		for i := range text {
			text[i] = letters[r.IntN(len(letters))]
		}
		return string(text)
	}
	const digits, hex = "0123456789", "0123456789abcdef"
	moment := time.Date(1+r.IntN(9998), 1, r.IntN(365)+1, 0, 0, r.IntN(86400), r.IntN(1e6)*1000, time.UTC)
	switch t := sample.Type; t.Kind {
	case table.Int64:
		return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64))
	case table.Uint64:
		return fmt.Sprint(r.Uint64() >> r.IntN(64))
	case table.Float32:
		return fmt.Sprint(math.Float32frombits(r.Uint32()&^(1<<23) | 1<<24))
	case table.Float64:
		return fmt.Sprint(math.Float64frombits(r.Uint64()&^(1<<52) | 1<<53))
	case table.Decimal, table.Numeric:
		if t.Precision == 0 {
			t = table.DecimalOf(90, r.IntN(45))
		}
		return strings.TrimSuffix(of("+-", 1)+"0"+of(digits, r.IntN(t.Precision-t.Scale+1))+"."+of(digits, t.Scale), ".")
	case table.Text:
		return of("a0 ,;|\t\r\n\"'\\=<&_é東🦆\x01\u2028", r.IntN(map[bool]int{true: 30, false: t.Length + 1}[t.Length == 0]))
	case table.Bytes:
		return `\x` + of(hex, 2*r.IntN(20))
	case table.Date:
		return moment.Format(time.DateOnly)
	case table.Time:
		return moment.Format("15:04:05.999999")
	case table.Timestamp:
		return moment.Format("2006-01-02 15:04:05.999999")
	case table.TimestampTZ:
		return moment.Format("2006-01-02 15:04:05.999999-07")
	case table.Interval:
		return fmt.Sprintf("P%dM%dDT%d.%06dS", r.IntN(99), r.IntN(99), r.IntN(1e6), r.IntN(1e6))
	case table.UUID:
		return of(hex, 8) + "-" + of(hex, 4) + "-" + of(hex, 4) + "-" + of(hex, 4) + "-" + of(hex, 12)
	}
	return sample.Ordinary[r.IntN(len(sample.Ordinary))]
}

func (want contents) require(t *testing.T, what string, got [][]string) {
	t.Helper()
	if len(got) != len(want.rows) {
		t.Errorf("%s: %d rows, want %d", what, len(got), len(want.rows))
		return
	}
	for i, c := range want.columns {
		for row := range got {
			if !conformance.Same(c.Type, got[row][i], want.rows[row][i]) {
				t.Errorf("%s, column %s, id %d: got %q, want %q", what, c.Name, row, got[row][i], want.rows[row][i])
				break
			}
		}
	}
}

// fill writes the tables that a store takes, and gives them in the types that it then describes.
// Those types must have lost nothing, also where they are inferred.
func (s store) fill(t *testing.T, engine *duck.Engine, samples map[string]contents) map[string]contents {
	kept := map[string]contents{}
	s.use(t, engine, func(tables conformance.Tables) {
		for name, sample := range samples {
			err := tables.Write(name, sample.columns, sample.rows)
			if _, refused := errors.AsType[*batch.Misfit](err); refused && name != "ordinary" {
				continue
			} else if err != nil {
				t.Fatalf("writing %s: %v", name, err)
			}
			seen := contents{columns: tables.Columns(name)}
			seen.rows = tables.Read(name, seen.columns)
			kept[name] = seen
			if sample.rows, err = conformance.Respell(t, sample.rows, sample.columns, sample.columns); err != nil {
				t.Fatal(err)
			}
			// A text file's bytes are inferred as text, which spells them.
			spelt := slices.Clone(seen.columns)
			for i, c := range sample.columns {
				if c.Type.Kind == table.Bytes {
					spelt[i] = c
				}
			}
			back, err := conformance.Respell(t, seen.rows, spelt, sample.columns)
			if err != nil {
				t.Errorf("%s as it is described: %v", name, err)
				continue
			}
			if sample.rows[1][1] == "-0" && seen.columns[1].Type.Kind.IsExact() { // among whole numbers, it is 0
				sample.rows[1][1] = "0"
			}
			sample.require(t, name+" as it is described", back)
		}
	})
	return kept
}

// TestRoundTrip copies every type from every connector to every connector. Ordinary values arrive exactly.
// An extreme value does too, or its table fails with a message that names the column and the row.
func TestRoundTrip(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		samples := sampleTables(seed)
		names := slices.Sorted(maps.Keys(samples))
		for i, kind := range stores {
			t.Run(fmt.Sprint(seed, "/", kind), func(t *testing.T) {
				t.Parallel()
				engine := duck.New()
				defer engine.Close()
				from := newStore(t, kind)
				kept := from.fill(t, engine, samples)
				for j, kind := range stores {
					chosen := maps.Clone(kept)
					maps.DeleteFunc(chosen, func(name string, _ contents) bool {
						return name != "ordinary" && (slices.Index(names, name)+i+j+seed)%extremeShare != 0
					})
					t.Run(kind, func(t *testing.T) { copyExactly(t, engine, from, newStore(t, kind), chosen) })
				}
			})
		}
	}
}

func copyExactly(t *testing.T, engine *duck.Engine, from, to store, want map[string]contents) {
	w := newWorkspace(t)
	var project string
	for name, s := range map[string]store{"source": from, "target": to} {
		if s.format == "" {
			project += fmt.Sprintf("  %s: %s\n", name, s.location)
		} else {
			project += fmt.Sprintf("  %s: {url: %q, format: %s}\n", name, s.location, s.format)
		}
	}
	w.write("millrace.yaml", "connections:\n%s", project)
	names, args := slices.Sorted(maps.Keys(want)), []string{"copy", "source", "target", "--json"}
	for _, name := range names {
		args = append(args, "--table", name)
	}
	stdout, stderr, code := w.try(args...)
	if field(stdout, "steps.length") != strconv.Itoa(len(names)) {
		t.Fatalf("exit code %d\n%s%s", code, stdout, stderr)
	}
	wantCode := 0
	to.use(t, engine, func(tables conformance.Tables) {
		for i := range names {
			of := func(key string) string { return field(stdout, fmt.Sprintf("steps.%d.%s", i, key)) }
			name, _, _ := strings.Cut(of("name"), ".")
			if of("status") == "done" {
				want[name].require(t, name, tables.Read(name, want[name].columns))
				continue
			}
			wantCode = 1
			message := of("message")
			if _, where, _ := strings.Cut(message, `column "the_value", `); !strings.HasPrefix(where, "id = 1") && !strings.Contains(where, " of "+name) {
				t.Errorf("%s: %s: %s", name, of("status"), message)
			}
		}
	})
	if code != wantCode {
		t.Errorf("exit code %d, want %d\n%s", code, wantCode, stderr)
	}
}
