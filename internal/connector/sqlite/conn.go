package sqlite

// #include "bulk.h"
import "C"

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	_ "github.com/mattn/go-sqlite3" // links SQLite
)

// SQLite's primary result codes.
const (
	codeError    = 1
	codeBusy     = 5
	codeReadOnly = 8
	codeCantOpen = 14
)

// libraryError is an error that SQLite reported.
type libraryError struct {
	code    int
	message string
}

func (e *libraryError) Error() string { return e.message }

func hasCode(err error, codes ...int) bool {
	e, ok := errors.AsType[*libraryError](err)
	return ok && slices.Contains(codes, e.code)
}

var errClosed = errors.New("the connection to SQLite is closed")

// conn is one connection. It calls SQLite directly, because database/sql costs several calls
// and allocations a value, and the driver rewrites what DATE and BOOLEAN columns hold.
type conn struct {
	db *database
	// unlocked is the state of a file that is read without locks, when it was opened.
	unlocked os.FileInfo
	// idleSince is the end of the last call in Unix nanoseconds, or 0 during one.
	idleSince atomic.Int64

	mu sync.Mutex // held for each call, since SQLite's own mutex is off
	c  *C.mr_conn
}

func libraryVersion() string { return C.GoString(C.sqlite3_libversion()) }

// connect opens the file with these parameters of a SQLite URI.
func (d *database) connect(parameters string) (*conn, error) {
	const readWrite, create, uri, noMutex = 0x2, 0x4, 0x40, 0x8000
	name := C.CString((&url.URL{Scheme: "file", Path: d.path, RawQuery: parameters}).String())
	defer C.free(unsafe.Pointer(name))
	c := &conn{db: d, c: (*C.mr_conn)(C.calloc(1, C.sizeof_mr_conn))}
	if err := c.failure(C.mr_open(c.c, name, readWrite|create|uri|noMutex)); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// close rolls back what is open. It may be called again.
func (c *conn) close() {
	holders.Delete(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.c != nil {
		C.sqlite3_close_v2(c.c.db)
		C.free(unsafe.Pointer(c.c.writes.data))
		C.free(unsafe.Pointer(c.c))
		c.c = nil
	}
}

func (c *conn) failure(code C.int) error {
	if code == C.SQLITE_OK || code == C.SQLITE_ROW || code == C.SQLITE_DONE {
		return nil
	}
	message := C.sqlite3_errstr(code)
	if C.sqlite3_errcode(c.c.db) == code {
		message = C.sqlite3_errmsg(c.c.db)
	}
	return &libraryError{int(code), C.GoString(message)}
}

// call gives work the connection to itself, and interrupts it if ctx ends.
func (c *conn) call(ctx context.Context, work func() C.int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.c == nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	cancelled, flagged := (*int32)(&c.c.cancelled), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		atomic.StoreInt32(cancelled, 1)
		close(flagged)
	})
	c.idleSince.Store(0)
	err := c.failure(work())
	c.idleSince.Store(time.Now().UnixNano())
	if !stop() {
		<-flagged
		atomic.StoreInt32(cancelled, 0)
		if err != nil {
			return ctx.Err()
		}
	}
	return err
}

// peek is call for work that neither waits nor fails. It does nothing once the connection is closed.
func (c *conn) peek(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.c != nil {
		work()
	}
}

func (c *conn) inTransaction() (in bool) {
	c.peek(func() { in = C.sqlite3_get_autocommit(c.c.db) == 0 })
	return in
}

// moved reports whether the open file is no longer the one at its path.
func (c *conn) moved() bool {
	const hasMoved = 20
	var moved C.int
	c.peek(func() { C.sqlite3_file_control(c.c.db, nil, hasMoved, unsafe.Pointer(&moved)) })
	return moved != 0
}

// guard turns any commit into a rollback until unguard, and starts noting what statements write.
func (c *conn) guard()   { c.peek(func() { C.mr_guard(c.c) }) }
func (c *conn) unguard() { c.peek(func() { c.c.guarded = 0 }) }

// write says that a statement may change a table.
type write struct {
	table    string
	onlyAdds bool
}

// writes gives what the statements prepared since the last call may change, through triggers too.
func (c *conn) writes() (all []write) {
	c.peek(func() {
		for entry := range strings.SplitSeq(C.GoStringN(c.c.writes.data, C.int(c.c.writes.size)), "\x00") {
			if entry != "" {
				all = append(all, write{entry[1:], entry[0] == '+'})
			}
		}
		c.c.writes.size = 0
	})
	return all
}

// binary reports whether a table's column is known to compare text byte by byte.
func (c *conn) binary(tableName, columnName string) (binary bool) {
	t, column := C.CString(tableName), C.CString(columnName)
	defer C.free(unsafe.Pointer(t))
	defer C.free(unsafe.Pointer(column))
	c.peek(func() {
		var collation *C.char
		C.sqlite3_table_column_metadata(c.c.db, nil, t, column, nil, &collation, nil, nil, nil)
		binary = strings.EqualFold(C.GoString(collation), "binary")
	})
	return binary
}
