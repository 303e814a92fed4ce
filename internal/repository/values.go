package repository

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"millrace/internal/diag"
)

// clean hides secrets, and replaces the bytes that PostgreSQL cannot keep in text.
func clean(text string) string { return storable(diag.Redact(text)) }

func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// cleanList gives a JSON array. Each item is cleaned first, so that hiding a secret cannot break the JSON.
func cleanList(items []string) string {
	cleaned := make([]string, len(items))
	for i, item := range items {
		cleaned[i] = clean(item)
	}
	return toJSON(cleaned)
}

// cleanVar withholds a value rather than alter it, since a restart would load rows with the altered one.
func cleanVar(v Var) Var {
	if v.Secret || !utf8.ValidString(v.Value) || diag.Redact(v.Value) != v.Value {
		v.Value, v.Secret = "", true
	}
	return v
}

func toJSON[T []string | map[string]Var](value T) string {
	data, _ := json.Marshal(value) // neither type can fail
	return string(data)
}

// scanner lets a function receive a column.
type scanner func(value any) error

func (s scanner) Scan(value any) error { return s(value) }

func fromJSON(target any) sql.Scanner {
	return scanner(func(value any) error {
		var text sql.NullString
		if err := text.Scan(value); err != nil {
			return err
		}
		return json.Unmarshal([]byte(text.String), target)
	})
}

// inUTC reads NULL as the zero time.
func inUTC(target *time.Time) sql.Scanner {
	return scanner(func(value any) error {
		var t sql.NullTime
		err := t.Scan(value)
		*target = t.Time.UTC()
		return err
	})
}

// now is as precise as PostgreSQL. In UTC, SQLite's text for it sorts by time.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// digest identifies a list of strings.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// newID gives 11 characters that sort after latest, even if the clock has gone back. The random
// part keeps apart the runs of different repositories, which may meet in one database.
func newID(latest string) string {
	const randomBits = 13
	id := time.Now().UnixMilli() << randomBits
	if previous, err := strconv.ParseInt(latest, 36, 64); err == nil {
		id = max(id, previous+1)
	}
	return fmt.Sprintf("%011s", strconv.FormatInt(id+rand.Int64N(1<<randomBits), 36))
}
