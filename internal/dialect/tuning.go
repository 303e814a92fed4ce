package dialect

import (
	"slices"
	"strconv"
	"strings"
)

// Tuning says which hints a database takes.
type Tuning struct {
	*Dialect
	// Server names the database in messages.
	Server string
	// Settings are those that steer the planner or share out resources. None changes a result or a right.
	Settings []string
	// Set is the statement that gives a setting a value, and Value spells the value, or gives "" for one that cannot be.
	Set   string
	Value func(name, value string) string

	Comments Placement
	// Phrases are the words that hint comments are known to have, and Barred those that do more than steer a plan.
	Phrases, Barred []string

	// Explain stands before a statement to give its plan. PlanColumn says that only the last column of that matters.
	Explain    string
	PlanColumn bool
	// BatchedLoads says that a bulk load is a series of statements.
	BatchedLoads bool
}

// Placement says where a hint comment goes.
type Placement int

// The placements.
const (
	Nowhere Placement = iota
	First
	AfterKeyword
)

// Tuning gives the hints that a server of this version takes. With no version, it gives all that any does.
func (d *Dialect) Tuning(version string) *Tuning {
	switch d {
	case Postgres:
		return postgresTuning()
	case MySQL:
		return mysqlTuning(version)
	case SQLite:
		return &Tuning{Dialect: d, Server: d.Product, Set: "pragma %s = %s", Value: pragmaValue, Explain: "explain query plan ", PlanColumn: true,
			Settings: strings.Fields("analysis_limit automatic_index cache_size mmap_size threads")}
	}
	return &Tuning{Dialect: d, Server: d.Product, Set: "set %s = %s", Value: d.quotedValue, Explain: "explain ", PlanColumn: true,
		Settings: strings.Fields(`asof_loop_join_threshold disabled_optimizers dynamic_or_filter_threshold index_scan_max_count
			index_scan_percentage late_materialization_max_rows merge_join_threshold nested_loop_join_threshold operator_memory_limit
			ordered_aggregate_threshold perfect_ht_threshold prefer_range_joins threads`)}
}

func (d *Dialect) quotedValue(_, value string) string { return d.Literal(value) }

// pragmaValue is strict because SQLite takes any word, as 0.
func pragmaValue(name, value string) string {
	_, err := strconv.ParseInt(value, 10, 64)
	if err == nil || name == "automatic_index" && slices.Contains([]string{"on", "off", "true", "false"}, strings.ToLower(value)) {
		return value
	}
	return ""
}

func postgresTuning() *Tuning {
	return &Tuning{Dialect: Postgres, Server: Postgres.Product, Set: "set local %s = %s", Value: Postgres.quotedValue, Explain: "explain ", Comments: First,
		Settings: strings.Fields(`enable_async_append enable_bitmapscan enable_distinct_reordering enable_gathermerge
			enable_group_by_reordering enable_hashagg enable_hashjoin enable_incremental_sort enable_indexonlyscan enable_indexscan
			enable_material enable_memoize enable_mergejoin enable_nestloop enable_parallel_append enable_parallel_hash
			enable_partition_pruning enable_partitionwise_aggregate enable_partitionwise_join enable_presorted_aggregate
			enable_self_join_elimination enable_seqscan enable_sort enable_tidscan
			cpu_index_tuple_cost cpu_operator_cost cpu_tuple_cost effective_cache_size parallel_setup_cost parallel_tuple_cost
			random_page_cost seq_page_cost min_parallel_index_scan_size min_parallel_table_scan_size
			constraint_exclusion cursor_tuple_fraction default_statistics_target from_collapse_limit join_collapse_limit
			plan_cache_mode recursive_worktable_factor
			geqo geqo_effort geqo_generations geqo_pool_size geqo_seed geqo_selection_bias geqo_threshold
			jit jit_above_cost jit_inline_above_cost jit_optimize_above_cost
			work_mem hash_mem_multiplier maintenance_work_mem effective_io_concurrency maintenance_io_concurrency
			max_parallel_maintenance_workers max_parallel_workers max_parallel_workers_per_gather parallel_leader_participation`),
		Phrases: strings.Fields(`SeqScan TidScan IndexScan IndexOnlyScan BitmapScan IndexScanRegexp IndexOnlyScanRegexp BitmapScanRegexp
			NoSeqScan NoTidScan NoIndexScan NoIndexOnlyScan NoBitmapScan DisableIndex NestLoop HashJoin MergeJoin
			NoNestLoop NoHashJoin NoMergeJoin Leading Memoize NoMemoize Rows Parallel Set`)}
}

// mysqlTuning leaves out max_sort_length, group_concat_max_len, sql_select_limit and their like, which cut results short.
func mysqlTuning(version string) *Tuning {
	const firstMariaDBWithComments = 12
	t := &Tuning{Dialect: MySQL, Server: "MySQL", Set: "set session %s = %s", Value: mysqlValue, Explain: "explain ", Comments: AfterKeyword, BatchedLoads: true,
		Settings: strings.Fields(`optimizer_switch optimizer_prune_level optimizer_search_depth eq_range_index_dive_limit max_seeks_for_key
			join_buffer_size sort_buffer_size read_buffer_size read_rnd_buffer_size bulk_insert_buffer_size tmp_table_size
			range_alloc_block_size sql_buffer_result`),
		Phrases: strings.Fields(`BKA NO_BKA BNL NO_BNL DERIVED_CONDITION_PUSHDOWN NO_DERIVED_CONDITION_PUSHDOWN GROUP_INDEX NO_GROUP_INDEX
			HASH_JOIN NO_HASH_JOIN INDEX NO_INDEX INDEX_MERGE NO_INDEX_MERGE JOIN_FIXED_ORDER JOIN_INDEX NO_JOIN_INDEX JOIN_ORDER
			JOIN_PREFIX JOIN_SUFFIX MERGE NO_MERGE MRR NO_MRR NO_ICP NO_RANGE_OPTIMIZATION ORDER_INDEX NO_ORDER_INDEX QB_NAME
			ROWID_FILTER NO_ROWID_FILTER SEMIJOIN NO_SEMIJOIN SKIP_SCAN NO_SKIP_SCAN SPLIT_MATERIALIZED NO_SPLIT_MATERIALIZED SUBQUERY SET_VAR`),
		Barred: []string{"MAX_EXECUTION_TIME", "RESOURCE_GROUP"}}
	maria := strings.Contains(version, "MariaDB")
	if !maria {
		t.Settings = append(t.Settings, strings.Fields(`innodb_ddl_buffer_size innodb_ddl_threads innodb_parallel_read_threads
			optimizer_max_subgraph_pairs range_optimizer_max_mem_size set_operations_buffer_size`)...)
	}
	if maria || version == "" {
		t.Settings = append(t.Settings, strings.Fields(`expensive_subquery_limit in_predicate_conversion_threshold join_buffer_space_limit
			join_cache_level max_rowid_filter_size mrr_buffer_size optimizer_use_condition_selectivity rowid_merge_buff_size
			tmp_memory_table_size use_stat_tables`)...)
	}
	if maria {
		major, _, _ := strings.Cut(version, ".")
		t.Server = "MariaDB " + major
		if n, _ := strconv.Atoi(major); n < firstMariaDBWithComments {
			t.Comments = Nowhere
		}
	}
	return t
}

// mysqlValue leaves numbers bare and works out sizes such as 16M, as SET takes neither in quotes.
func mysqlValue(_, value string) string {
	digits, shift := strings.TrimSuffix(strings.ToUpper(value), "B"), 0
	for i, unit := range []string{"K", "M", "G"} {
		if rest, ok := strings.CutSuffix(digits, unit); ok && shift == 0 {
			digits, shift = rest, 10*(i+1)
		}
	}
	if n, err := strconv.ParseUint(digits, 10, 64-shift); err == nil {
		return strconv.FormatUint(n<<shift, 10)
	}
	return MySQL.Literal(value)
}
