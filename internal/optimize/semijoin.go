package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
)

// Semi-join reads the small side of a join first, and asks the large side's database only for rows with its keys.
//
//	before: join(on a.k = b.k, read a.csv, read "select … from b")
//	after:  join(on a.k = b.k, read a.csv, read "select … from b where k in (3, 7, …)")
//
// The join still decides which rows match, so the keys need only be a superset. In left join(b, a) b is not
// restricted: its rows that match nothing are part of the result.
const semijoin = "semi-join"

const (
	// A side is restricted if it has at least leastRows, and leastRatio times those of the other.
	leastRows, leastRatio = 100, 10
	// A longer list of keys would cost a database more to plan than it saves.
	mostKeys, mostKeyBytes = 10_000, 512 << 10
)

// The estimates that are no number of rows.
const (
	// Unknown is that of a view or a query.
	Unknown = -1
	// Uncounted is that of a table without statistics, which is taken to be large.
	Uncounted = math.MaxInt64
)

// Restriction narrows a read to the keys that the other side of a join has.
type Restriction struct {
	// Keys gives them as text, in the embedded engine, once the smaller reads are staged.
	Keys *plan.Plan
	// key is the value in the read's rows, and as the type of the other side's.
	key *expr.Expr
	as  table.Type
}

type restricter struct {
	*Placement
	estimate func(*plan.Source) int64
	log      *Decisions
}

// Restrict chooses the reads that wait for keys, and lists them in the order in which they can be staged.
func (p *Placement) Restrict(estimate func(*plan.Source) int64, log *Decisions, off ...string) {
	if len(p.Reads) == 0 || slices.Contains(off, sourcePushdown) || !log.allows(semijoin, off) {
		return
	}
	r, roots := restricter{p, estimate, log}, []*plan.Node{p.Plan.Root}
	if p.Streamed() != nil {
		roots = nil
	}
	for _, a := range p.Transforms {
		roots = append(roots, a.Input.Root)
	}
	for _, root := range roots {
		for n := range root.All() {
			for _, keys := range equated(n) {
				r.consider(n, 0, keys)
				r.consider(n, 1, keys)
			}
		}
	}
	p.Restricted = slices.DeleteFunc(slices.Clone(p.Reads), func(read *Read) bool { return read.Restrictions == nil })
	slices.SortStableFunc(p.Restricted, func(a, b *Read) int { return cmp.Compare(r.rows(a.Staged), r.rows(b.Staged)) })
}

func (r restricter) readOf(staged *plan.Source) *Read {
	if i := slices.IndexFunc(r.Reads, func(read *Read) bool { return read.Staged == staged }); i >= 0 {
		return r.Reads[i]
	}
	return nil
}

// rows estimates what a scan of the embedded engine reads. A read counts as its largest table.
func (r restricter) rows(source *plan.Source) int64 {
	read := r.readOf(source)
	if read == nil {
		return r.estimate(source)
	}
	var most int64
	for _, s := range read.Sources {
		if r.estimate(s) == Unknown {
			return Unknown
		}
		most = max(most, r.estimate(s))
	}
	return most
}

// consider restricts the reads under one side of a join by the other side's key.
func (r restricter) consider(join *plan.Node, side int, keys [2]*expr.Expr) {
	other := keys[1-side]
	origin := originOf(join.Inputs[1-side], other)
	descend(&join.Inputs[side], expr.Test("in", keys[side]), func(scan **plan.Node, form *expr.Expr) {
		read, key := r.readOf((*scan).Source), form.Args[0]
		if read == nil || read.Select == nil {
			return
		}
		large, small, from := r.rows(read.Staged), int64(Unknown), (*plan.Source)(nil)
		if origin != nil {
			from = origin.Scans()[0].Source
			if small = r.rows(from); r.readOf(from) != nil {
				from = r.readOf(from).Sources[0]
			}
		}
		restriction, reason := &Restriction{key: key, as: other.Type}, ""
		switch {
		case large != Unknown && large < leastRows:
			reason = fmt.Sprintf("it has only about %d rows", large)
		case origin == nil:
			reason = fmt.Sprintf("the values of %s cannot be listed ahead of the join", other)
		case large == Unknown || small == Unknown || small == Uncounted:
			reason = "there is no estimate of the rows on both sides"
		case large/leastRatio < small:
			reason = fmt.Sprintf("its about %d rows are not %d times the %d of %s", large, leastRatio, small, from)
		case !dropsUnmatched(join, side):
			reason = "the " + join.JoinType + " join keeps its unmatched rows"
		case !exactKeys(key, other):
			reason = fmt.Sprintf("keys of %s and %s cannot be listed exactly", key.Type, other.Type)
		default:
			if _, err := read.where(expr.Test("in", key, key)); err != nil {
				reason = err.Error()
			}
		}
		if reason != "" {
			r.log.Note(semijoin, false, "%s is not restricted by %s: %s", read.Sources[0], key, reason)
			return
		}
		restriction.Keys = r.keys(origin, other)
		read.Restrictions = append(read.Restrictions, restriction)
		r.log.Note(semijoin, true, "%s has about %d rows and is read first; %s is then read only where %s is one of its values of %s, if those are at most %d",
			from, small, read.Sources[0], key, other, mostKeys)
	})
}

// originOf finds rows at or below n that have all of n's values of a key, and that can be computed ahead of n
// without failing or coming out otherwise. It gives nil if there are none.
func originOf(n *plan.Node, key *expr.Expr) *plan.Node {
	if key.CanFail() {
		return nil
	}
	steady := true
	for m := range n.All() {
		steady = steady && (m.Kind == plan.Scan || m.Kind == plan.Filter || m.Kind == plan.Derive) &&
			!slices.ContainsFunc(m.Slots(), func(e **expr.Expr) bool {
				return (*e).CanFail() || (*e).Volatile() || (*e).Has((*expr.Expr).IsWindow)
			})
	}
	if steady {
		return n
	}
	// An outer join adds NULL to a column's values, which matches nothing; an expression could make something of it.
	for _, input := range n.Inputs {
		if key.Bare().Op == expr.Column && n.Kind != plan.Union && plan.IDs(input.Gives()).Covers(key) {
			return originOf(input, key)
		}
	}
	return nil
}

// keys plans the distinct values of a key, and one more than may be sent.
func (r restricter) keys(origin *plan.Node, key *expr.Expr) *plan.Plan {
	value := r.Plan.NewColumn(table.Column{Name: "value", Type: key.Type})
	text, limit := r.Plan.NewColumn(table.Column{Name: "key", Type: table.Of(table.Text)}), int64(mostKeys+1)
	n := origin.With(value, key).Where(expr.Test("is not null", value.Ref()))
	n = &plan.Node{Kind: plan.Aggregate, By: []plan.Column{value}, Inputs: []*plan.Node{n}}
	n = &plan.Node{Kind: plan.Sort, Order: []expr.Key{{Expr: value.Ref()}}, Limit: &limit, Inputs: []*plan.Node{n.With(text, expr.As(value.Ref(), text.Type))}}
	return &plan.Plan{Root: n, Outputs: []plan.Column{text}}
}

// where writes the read with one more condition, unless that could make its database give up on a value.
func (read *Read) where(condition *expr.Expr) (*sqlgen.Select, error) {
	narrow, err := read.Home.Site.Select(read.narrowed(condition), read.Columns)
	if err == nil && dialect.MayGoBeyond(narrow.String()) && !dialect.MayGoBeyond(read.Select.String()) {
		return nil, errors.New(read.Home.Site.Dialect.Product + " compares only some values of this type exactly")
	}
	return narrow, err
}

func (read *Read) narrowed(condition *expr.Expr) *plan.Node {
	n := read.Node
	for _, earlier := range read.conditions {
		n = n.Where(earlier)
	}
	return n.Where(condition)
}

// Narrow restricts the read to these keys. An error says why it stays as it was, which is no failure.
func (read *Read) Narrow(r *Restriction, keys []string) error {
	args, size := []*expr.Expr{r.key}, 0
	for _, key := range keys {
		if size += len(key); strings.ContainsFunc(key, func(c rune) bool { return c == 0 || c > unicode.MaxASCII && !read.Home.Site.Traits.ByteOrder }) {
			return errors.New("a key has a character that the database may be unable to hold")
		}
		args = append(args, literal(key, r.as))
	}
	if len(keys) > mostKeys || size > mostKeyBytes {
		return fmt.Errorf("there are more than %d keys, or %d KiB of them", mostKeys, mostKeyBytes>>10)
	}
	condition := expr.Test("in", args...)
	if len(keys) == 0 {
		condition = truth(false)
	}
	narrow, err := read.where(condition)
	if err != nil {
		return errors.New("the database has no exact spelling of one of the keys")
	}
	read.Select, read.conditions = narrow, append(read.conditions, condition)
	return nil
}

func literal(text string, t table.Type) *expr.Expr {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil && t.Kind.IsInteger() {
		return &expr.Expr{Op: expr.Number, Text: text, Type: table.Of(table.Int64)}
	}
	switch t.Kind {
	case table.Text:
		return expr.Quoted(text)
	case table.Decimal:
		return &expr.Expr{Op: expr.Constant, Text: text, Type: table.DecimalOf(t.Precision, t.Scale)}
	}
	return &expr.Expr{Op: expr.Constant, Text: text, Type: table.Of(t.Kind)}
}
