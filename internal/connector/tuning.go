package connector

import (
	"context"
	"errors"
)

// Asker is a database that answers a small question in one round trip.
type Asker interface {
	// Ask runs one statement that changes nothing, outside any transaction and under the context's hints.
	// It gives all rows as text, with NULL as "".
	Ask(ctx context.Context, sql string) ([][]string, error)
}

// ErrWriting says that a file cannot be read until a session of this process ends. Nobody else can change it meanwhile.
var ErrWriting = errors.New("the file is being written")
