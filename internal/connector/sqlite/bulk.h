// The part of SQLite's interface that this package calls. The library itself is the one
// that mattn/go-sqlite3 links, whose header cannot be included from another module.
#include <stdint.h>
#include <stdlib.h>

typedef struct sqlite3 sqlite3;
typedef struct sqlite3_stmt sqlite3_stmt;
typedef struct sqlite3_value sqlite3_value;
typedef struct sqlite3_context sqlite3_context;

enum { SQLITE_OK = 0, SQLITE_NOMEM = 7, SQLITE_ROW = 100, SQLITE_DONE = 101 };
enum { SQLITE_INTEGER = 1, SQLITE_FLOAT, SQLITE_TEXT, SQLITE_BLOB, SQLITE_NULL };

const char *sqlite3_libversion(void);
int sqlite3_open_v2(const char *, sqlite3 **, int, const char *);
int sqlite3_close_v2(sqlite3 *);
int sqlite3_db_config(sqlite3 *, int, ...);
int sqlite3_file_control(sqlite3 *, const char *, int, void *);
const char *sqlite3_errmsg(sqlite3 *);
const char *sqlite3_errstr(int);
int sqlite3_errcode(sqlite3 *);
int sqlite3_get_autocommit(sqlite3 *);
long long sqlite3_changes64(sqlite3 *);
long long sqlite3_total_changes64(sqlite3 *);
void sqlite3_progress_handler(sqlite3 *, int, int (*)(void *), void *);
void *sqlite3_commit_hook(sqlite3 *, int (*)(void *), void *);
int sqlite3_set_authorizer(sqlite3 *, int (*)(void *, int, const char *, const char *, const char *, const char *), void *);
int sqlite3_create_function(sqlite3 *, const char *, int, int, void *, void (*)(sqlite3_context *, int, sqlite3_value **),
	void (*)(sqlite3_context *, int, sqlite3_value **), void (*)(sqlite3_context *));
void sqlite3_result_error(sqlite3_context *, const char *, int);
int sqlite3_table_column_metadata(sqlite3 *, const char *, const char *, const char *, const char **, const char **, int *, int *, int *);

int sqlite3_prepare_v2(sqlite3 *, const char *, int, sqlite3_stmt **, const char **);
int sqlite3_step(sqlite3_stmt *);
int sqlite3_reset(sqlite3_stmt *);
int sqlite3_finalize(sqlite3_stmt *);
int sqlite3_stmt_readonly(sqlite3_stmt *);
int sqlite3_clear_bindings(sqlite3_stmt *);
int sqlite3_bind_parameter_count(sqlite3_stmt *);
int sqlite3_bind_null(sqlite3_stmt *, int);
int sqlite3_bind_int64(sqlite3_stmt *, int, long long);
int sqlite3_bind_double(sqlite3_stmt *, int, double);
int sqlite3_bind_text(sqlite3_stmt *, int, const char *, int, void (*)(void *));
int sqlite3_bind_blob(sqlite3_stmt *, int, const void *, int, void (*)(void *));
int sqlite3_column_count(sqlite3_stmt *);
const char *sqlite3_column_name(sqlite3_stmt *, int);
const char *sqlite3_column_decltype(sqlite3_stmt *, int);
sqlite3_value *sqlite3_column_value(sqlite3_stmt *, int);
int sqlite3_value_type(sqlite3_value *);
int sqlite3_value_bytes(sqlite3_value *);
long long sqlite3_value_int64(sqlite3_value *);
double sqlite3_value_double(sqlite3_value *);
const unsigned char *sqlite3_value_text(sqlite3_value *);
const void *sqlite3_value_blob(sqlite3_value *);

typedef struct {
	char *data;
	size_t size, room;
} mr_buffer;

// mr_conn is a connection with the state that its callbacks share with Go.
typedef struct {
	sqlite3 *db;
	int32_t cancelled;
	// While guarded, a commit becomes a rollback, and writes gets an entry for each table that
	// a prepared statement may change: '+' if it only adds rows or else '-', the name, and NUL.
	int guarded;
	mr_buffer writes;
} mr_conn;

// mr_progress says how far a call got.
typedef struct {
	long long rows, changed;
	size_t used;
} mr_progress;

int mr_open(mr_conn *c, const char *uri, int flags);
void mr_guard(mr_conn *c);
int mr_bind(sqlite3_stmt *s, const char *cells);
int mr_run(mr_conn *c, sqlite3_stmt *s, const char *cells, long long times, mr_progress *p);
int mr_fetch(sqlite3_stmt *s, mr_buffer *b, long long most_rows, size_t most_bytes, mr_progress *p);
