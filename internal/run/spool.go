package run

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"os"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

// spoolFile keeps rows on disk. It has no name, so it goes when the process does, however that ends.
type spoolFile struct {
	columns []table.Column
	file    *os.File
	buffer  *bufio.Writer
	writer  *ipc.Writer
}

func newSpool(columns []table.Column) (*spoolFile, error) {
	file, err := os.CreateTemp("", "millrace-rows-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &spoolFile{columns: columns, file: file, buffer: bufio.NewWriter(file)}
	s.writer = ipc.NewWriter(s.buffer, ipc.WithSchema(batch.Schema(columns)))
	return s, nil
}

func (s *spoolFile) add(b batch.Batch) error {
	return s.writer.Write(array.NewRecordBatch(batch.Schema(s.columns), b.Columns(), b.NumRows()))
}

// rows gives what was added. After it, no more can be.
func (s *spoolFile) rows() (*connector.Rows, error) {
	if s.writer != nil {
		if err := errors.Join(s.writer.Close(), s.buffer.Flush()); err != nil {
			return nil, err
		}
		s.writer = nil
	}
	return &connector.Rows{Columns: s.columns, Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		reader, err := ipc.NewReader(bufio.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64)))
		if err != nil {
			return err
		}
		defer reader.Release()
		for reader.Next() {
			if err := emit(reader.RecordBatch()); err != nil {
				return err
			}
		}
		return reader.Err()
	}}}}, nil
}

func (s *spoolFile) close() { _ = s.file.Close() } // nothing in it is wanted

// spool reads all rows into a file before any is used.
func spool(ctx context.Context, rows *connector.Rows, use func(*connector.Rows) error) error {
	s, err := newSpool(rows.Columns)
	if err != nil {
		return err
	}
	defer s.close()
	if err := rows.Each(ctx, s.add); err != nil {
		return err
	}
	if rows, err = s.rows(); err != nil {
		return err
	}
	return use(rows)
}
