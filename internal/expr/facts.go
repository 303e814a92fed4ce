package expr

import (
	"slices"
	"strings"

	"millrace/internal/table"
)

type words string

func (w words) has(word string) bool { return strings.Contains(string(w), " "+word+" ") }

const (
	aggregates words = " any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null" +
		" arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor" +
		" bitstring_agg bool_and bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp" +
		" decimal_average entropy favg first fsum geomean geometric_mean group_concat histogram histogram_exact" +
		" json_group_array json_group_object json_group_structure kahan_sum kurtosis kurtosis_pop last list listagg lttb" +
		" mad max max_by mean median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy" +
		" regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev" +
		" stddev_pop stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance variant_group_array" +
		" variant_group_object wavg weighted_avg "
	volatiles words = " current_connection_id current_query current_query_id current_transaction_id currval error" +
		" gen_random_uuid nextval random setseed setval sleep_ms stats uuid uuidv4 uuidv7 vector_type write_log "
	// multipliers give several rows for one.
	multipliers words = " unnest unlist generate_subscripts regexp_split_to_table "
	comparisons words = " = <> < <= > >= in between is_distinct_from is_not_distinct_from "
	// choices give one of their arguments, in a type that they all share.
	choices words = " case coalesce greatest least nullif "
	// total operations give a result for all values of their arguments' types.
	total words = " and or not is_null is_not_null like || concat contains starts_with prefix ends_with suffix lower upper" +
		" length trim ltrim rtrim replace left right strpos instr position md5 year month day quarter hour minute "
)

// key is the name of e's operator or function as one word.
func (e *Expr) key() string {
	if e.Op != Operator && e.Op != Call {
		return "-none-"
	}
	return strings.ReplaceAll(e.Text, " ", "_")
}

// IsAggregate reports whether e itself is a call that sums up a group.
func (e *Expr) IsAggregate() bool { return e.Op == Call && e.Over == nil && aggregates.has(e.Text) }

// IsWindow reports whether e itself is a window function.
func (e *Expr) IsWindow() bool { return e.Over != nil }

// IsLiteral reports whether e is a plain value.
func (e *Expr) IsLiteral() bool {
	return e.Op == Null || e.Op == Number || e.Op == String || e.Op == Constant
}

// Volatile reports whether e may give another value each time it is computed, so that it must be neither copied nor moved.
func (e *Expr) Volatile() bool {
	return e.Has(func(part *Expr) bool { return part.Op == Call && volatiles.has(part.Text) })
}

// CanFail reports whether some values of its columns' types make e an error. When in doubt, they do.
func (e *Expr) CanFail() bool {
	return e.Has(func(part *Expr) bool { return !part.Safe && part.fails() })
}

func (e *Expr) fails() bool {
	switch e.Op {
	case Column, Null, Number, String, Constant, Variable:
		return false
	case Operand:
		return e.Args[0].Type.Kind == table.Numeric
	case Cast:
		return e.Type.Kind != table.Text && !e.Type.Holds(e.Args[0].Type)
	}
	switch key := e.key(); {
	case comparisons.has(key):
		// Unlike types are cast to meet, and that can fail.
		return slices.ContainsFunc(e.Args[1:], func(arg *Expr) bool {
			a, b := arg.Type.Kind, e.Args[0].Type.Kind
			return arg.Op != Null && a != b && (!a.IsNumber() || !b.IsNumber()) && (!a.IsMoment() || !b.IsMoment())
		})
	case key == "date_part" || key == "date_trunc":
		return !e.Args[0].IsLiteral()
	default:
		return !total.has(key) && !choices.has(key)
	}
}

// NotNull reports whether e is sure to have a value, given which columns are.
func (e *Expr) NotNull(column func(ID) bool) bool {
	has := func(arg *Expr) bool { return arg.NotNull(column) }
	switch {
	case e.Op == Column:
		return column(e.ID)
	case e.key() == "coalesce":
		return slices.ContainsFunc(e.Args, has)
	case e.Op == Operand || e.Op == Cast && e.Args[0].Type.Kind.IsNumber() || e.Op == Operator && words(" + - * || ").has(e.Text):
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !has(arg) })
	}
	return e.IsLiteral() && e.Op != Null
}

// Requires reports whether a condition is sure to drop the rows where a column is NULL.
func (e *Expr) Requires(id ID) bool {
	is := func(arg *Expr) bool { return arg.Bare().Op == Column && arg.Bare().ID == id }
	return slices.ContainsFunc(e.Conjuncts(), func(part *Expr) bool {
		return part.key() == "in" && is(part.Args[0]) || words(" is_not_null = <> < <= > >= between like ").has(part.key()) && slices.ContainsFunc(part.Args, is)
	})
}

// Unbounded reports whether e reads a number that a database may hold with more digits than e's type says.
func (e *Expr) Unbounded() bool {
	return e.Has(func(part *Expr) bool { return part.Op == Operand && part.Args[0].Type.Kind == table.Numeric })
}

// Collated reports whether e's text may carry a collation that it asked for.
func (e *Expr) Collated() bool {
	return e.Type.Kind == table.Text && e.Has(func(part *Expr) bool {
		return part.Op == Syntax && len(part.Pieces) == 2 && strings.HasPrefix(part.Pieces[1], " collate ")
	})
}

// Peers lists the arguments that DuckDB brings to one type.
func (e *Expr) Peers() []*Expr {
	var peers []*Expr
	for _, peer := range e.peers() {
		peers = append(peers, *peer)
	}
	return peers
}

// peers lists the places of the arguments that DuckDB brings to one type.
func (e *Expr) peers() []**Expr {
	key := e.key()
	if !comparisons.has(key) && !choices.has(key) {
		return nil
	}
	var peers []**Expr
	for i := range e.Args {
		if key != "case" || i%2 == 1 || i == len(e.Args)-1 {
			peers = append(peers, &e.Args[i])
		}
	}
	return peers
}
