package run

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// This file keeps how far an incremental mapping has come. That is a row in the target's database, so it commits with the data.

// markFormat is the version of mark.
const markFormat = 1

// mark is what one run of an incremental mapping leaves for the next.
type mark struct {
	Format int `json:"format"`
	// Definition is what the mapping followed; a mark means nothing to another.
	Definition string `json:"definition"`
	// Watermark is a value below which every row has been loaded.
	Watermark *string `json:"watermark,omitempty"`
	// Pending is a higher one, which holds once the transactions that were open at the time have ended.
	Pending *pending `json:"pending,omitempty"`
	// Loaded has the fingerprints of the rows that were appended and will be read again, and Rejected those of the rejected ones.
	Loaded   []byte `json:"loaded,omitempty"`
	Rejected []byte `json:"rejected,omitempty"`
	// Files are those that have been taken.
	Files map[string]takenFile `json:"files,omitempty"`
}

type pending struct {
	Watermark string   `json:"watermark"`
	Open      []string `json:"open"`
}

type takenFile struct {
	Stamp  string `json:"stamp"`
	Digest string `json:"sha256"`
}

// The table has the job, target and watermark for people to read, and the mark in parts that every database can hold.
var markColumns = []table.Column{
	{Name: "id", Type: table.Type{Kind: table.Text, Length: 32}}, {Name: "part", Type: table.Of(table.Int32)},
	{Name: "job", Type: table.Of(table.Text)}, {Name: "target", Type: table.Of(table.Text)},
	{Name: "watermark", Type: table.Of(table.Text)}, {Name: "state", Type: table.Of(table.Text)},
}

func (m *mapping) markTable() table.Name {
	return table.Name{Schema: m.target.Schema, Name: table.OwnPrefix + "watermarks"}
}

func (m *mapping) markID() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.job.Job+"\x00"+m.Target().Name)))
}

// ensureMarks makes the table, outside the step's transaction since other steps share it.
func (m *mapping) ensureMarks(ctx context.Context) error {
	d := m.to.DB.Dialect()
	create := strings.Replace(strings.TrimSuffix(d.CreateTable(m.markTable(), markColumns, ""), ")"), "table", "table if not exists", 1) + ", primary key (id, part))"
	return m.schemas.make(ctx, m.step, m.to, "create watermarks", create, func() (bool, error) {
		_, err := m.to.Describe(ctx, m.markTable())
		if errors.Is(err, connector.ErrNotFound) {
			return false, nil
		}
		return true, err
	})
}

// loadMark gives the mark of the last run. A target that is gone has none.
func (m *mapping) loadMark(ctx context.Context) (mark, error) {
	var old mark
	if existing, err := m.Existing(); existing == nil || m.session == nil {
		return old, err
	}
	if marks, err := m.describe(ctx, m.markTable()); marks == nil {
		return old, err
	}
	d := m.to.DB.Dialect()
	rows, err := m.session.(connector.SQLSession).Read(ctx, connector.Query{Columns: markColumns[5:],
		SQL: fmt.Sprintf("select state from %s where id = %s order by part", d.Table(m.markTable()), d.Literal(m.markID()))})
	if err != nil {
		return old, err
	}
	var encoded bytes.Buffer
	err = rows.Each(ctx, func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			encoded.Write(batch.Bytes(b.Column(0), row))
		}
		return nil
	})
	if err != nil || encoded.Len() == 0 {
		return old, err
	}
	if err := json.NewDecoder(base64.NewDecoder(base64.StdEncoding, &encoded)).Decode(&old); err != nil {
		return old, diag.Failf(diag.Pos{}, "the watermark in %s is damaged: %w", m.markTable(), err).Hintf("%s", m.startOver())
	}
	if old.Format > markFormat {
		return old, diag.Failf(diag.Pos{}, "the watermark has format %d, and this Millrace reads up to %d", old.Format, markFormat).Hintf("use a newer Millrace")
	}
	return old, nil
}

func (m *mapping) startOver() string {
	d := m.to.DB.Dialect()
	return fmt.Sprintf("to load everything again, empty %s and run: delete from %s where job = %s", m.job.Target, d.Table(m.markTable()), d.Literal(m.job.Job))
}

func (m *mapping) saveMark(ctx context.Context, next mark) error {
	const partSize = 1 << 20
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	text := func(s string) connector.Arg { return connector.Arg{Kind: table.Text, Text: s} }
	shown := connector.Arg{Kind: table.Text, Null: true}
	if next.Watermark != nil {
		shown = text(*next.Watermark)
	}
	var rows [][]connector.Arg
	for part := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, data), partSize) {
		number := connector.Arg{Kind: table.Int32, Text: fmt.Sprint(len(rows))}
		rows = append(rows, []connector.Arg{text(m.markID()), number, text(m.job.Job), text(m.target.Name), shown, text(string(part))})
	}
	d := m.to.DB.Dialect()
	return m.task(ctx, "save watermark", m.to.Name, func(ctx context.Context, t *task) error {
		if next.Watermark != nil {
			t.notef("watermark %s", *next.Watermark)
		}
		var places []string
		for i := range markColumns {
			places = append(places, d.Param(i+1))
		}
		clear := fmt.Sprintf("delete from %s where id = %s", d.Table(m.markTable()), d.Literal(m.markID()))
		insert := fmt.Sprintf("insert into %s values (%s)", d.Table(m.markTable()), strings.Join(places, ", "))
		if t.sending(clear + ";\n" + insert); m.dry != nil {
			return nil
		}
		session := m.session.(connector.SQLSession)
		if _, err := session.Exec(ctx, clear); err != nil {
			return err
		}
		t.rows, _, err = session.ExecEach(ctx, insert, rows)
		return err
	})
}
