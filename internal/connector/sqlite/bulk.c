// Loops that move many rows for each call from Go. cells.go describes the rows' format.
#include <string.h>

#include "bulk.h"

enum { CONFIG_QUOTED_STRINGS_DML = 1013, CONFIG_QUOTED_STRINGS_DDL = 1014 };
enum { ACTION_DELETE = 9, ACTION_INSERT = 18, ACTION_UPDATE = 23, DENY = 1, UTF8 = 1 };

static int reserve(mr_buffer *b, size_t more) {
	if (b->size + more <= b->room) return 1;
	size_t room = b->size + more + b->room + 4096;
	char *data = realloc(b->data, room);
	if (!data) return 0;
	b->data = data;
	b->room = room;
	return 1;
}

static inline void put(mr_buffer *b, const void *data, size_t size) {
	memcpy(b->data + b->size, data, size);
	b->size += size;
}

static int is_cancelled(void *c) { return __atomic_load_n(&((mr_conn *)c)->cancelled, __ATOMIC_RELAXED); }

static void raise_error(sqlite3_context *context, int count, sqlite3_value **args) {
	const char *text = (const char *)sqlite3_value_text(args[0]);
	sqlite3_result_error(context, text ? text : "millrace_error(NULL)", -1);
}

int mr_open(mr_conn *c, const char *uri, int flags) {
	int code = sqlite3_open_v2(uri, &c->db, flags, NULL);
	if (code != SQLITE_OK) return code;
	// By default a misspelt name in double quotes is a string, and every row gets it as its value.
	sqlite3_db_config(c->db, CONFIG_QUOTED_STRINGS_DML, 0, NULL);
	sqlite3_db_config(c->db, CONFIG_QUOTED_STRINGS_DDL, 0, NULL);
	sqlite3_progress_handler(c->db, 10000, is_cancelled, c);
	return sqlite3_create_function(c->db, "millrace_error", 1, UTF8, NULL, raise_error, NULL, NULL);
}

static int is_guarded(void *c) { return ((mr_conn *)c)->guarded; }

static int note_write(void *conn, int action, const char *table, const char *column, const char *schema, const char *trigger) {
	mr_conn *c = conn;
	if (action != ACTION_INSERT && action != ACTION_UPDATE && action != ACTION_DELETE) return SQLITE_OK;
	if (!schema || strcmp(schema, "main") != 0 || strncmp(table, "sqlite_", 7) == 0) return SQLITE_OK;
	size_t size = strlen(table) + 1;
	if (!reserve(&c->writes, 1 + size)) return DENY;
	put(&c->writes, action == ACTION_INSERT ? "+" : "-", 1);
	put(&c->writes, table, size);
	return SQLITE_OK;
}

void mr_guard(mr_conn *c) {
	c->guarded = 1;
	sqlite3_commit_hook(c->db, is_guarded, c);
	sqlite3_set_authorizer(c->db, note_write, c);
}

// bind gives each parameter a cell, and moves *cells past them.
static int bind(sqlite3_stmt *s, const char **cells, void (*keep)(void *)) {
	const char *at = *cells;
	int code = SQLITE_OK;
	for (int i = 1, n = sqlite3_bind_parameter_count(s); i <= n && code == SQLITE_OK; i++) {
		char class = *at++;
		if (class == SQLITE_INTEGER) {
			long long x;
			memcpy(&x, at, 8);
			code = sqlite3_bind_int64(s, i, x);
			at += 8;
		} else if (class == SQLITE_FLOAT) {
			double x;
			memcpy(&x, at, 8);
			code = sqlite3_bind_double(s, i, x);
			at += 8;
		} else if (class == SQLITE_NULL) {
			code = sqlite3_bind_null(s, i);
		} else {
			int32_t size;
			memcpy(&size, at, 4);
			code = class == SQLITE_TEXT ? sqlite3_bind_text(s, i, at + 4, size, keep) : sqlite3_bind_blob(s, i, at + 4, size, keep);
			at += 4 + (size_t)size;
		}
	}
	*cells = at;
	return code;
}

// mr_bind has SQLite copy the values, so that they outlive the call.
int mr_bind(sqlite3_stmt *s, const char *cells) { return bind(s, &cells, (void (*)(void *))-1); }

// mr_run runs a statement to its end some times, each time with the next cells.
int mr_run(mr_conn *c, sqlite3_stmt *s, const char *cells, long long times, mr_progress *p) {
	const char *at = cells;
	int code = SQLITE_OK;
	while (p->rows < times && (code = bind(s, &at, NULL)) == SQLITE_OK) {
		long long before = sqlite3_total_changes64(c->db);
		while (sqlite3_step(s) == SQLITE_ROW) {}
		if ((code = sqlite3_reset(s)) != SQLITE_OK) break;
		// A statement that changes no row leaves the count of the one before it.
		if (sqlite3_total_changes64(c->db) != before) p->changed += sqlite3_changes64(c->db);
		p->rows++;
	}
	sqlite3_clear_bindings(s); // they point into Go's memory
	p->used = at - cells;
	return code;
}

static inline int put_cell(mr_buffer *b, sqlite3_value *v) {
	char class = sqlite3_value_type(v);
	if (!reserve(b, 9)) return 0;
	put(b, &class, 1);
	if (class == SQLITE_INTEGER) {
		long long x = sqlite3_value_int64(v);
		put(b, &x, 8);
	} else if (class == SQLITE_FLOAT) {
		double x = sqlite3_value_double(v);
		put(b, &x, 8);
	} else if (class != SQLITE_NULL) {
		const void *data = class == SQLITE_TEXT ? sqlite3_value_text(v) : sqlite3_value_blob(v);
		int32_t size = sqlite3_value_bytes(v);
		if ((!data && (size > 0 || class == SQLITE_TEXT)) || !reserve(b, 4 + (size_t)size)) return 0;
		put(b, &size, 4);
		if (size > 0) put(b, data, size);
	}
	return 1;
}

// mr_fetch replaces the contents of b with the next rows. It gives SQLITE_ROW if there may be more.
int mr_fetch(sqlite3_stmt *s, mr_buffer *b, long long most_rows, size_t most_bytes, mr_progress *p) {
	int n = sqlite3_column_count(s);
	for (b->size = 0; p->rows < most_rows && b->size < most_bytes; p->rows++) {
		int code = sqlite3_step(s);
		if (code != SQLITE_ROW) return code;
		for (int i = 0; i < n; i++) {
			if (!put_cell(b, sqlite3_column_value(s, i))) return SQLITE_NOMEM;
		}
	}
	return SQLITE_ROW;
}
