package catalog

import (
	"context"
	"time"
)

// FunctionCatalog is a Catalog that also holds user-defined functions.
type FunctionCatalog interface {
	// Functions lists a database's functions. A server that knows no functions has none.
	Functions(ctx context.Context, database string) ([]string, error)
	Function(ctx context.Context, id Identifier) (Function, error)
}

// Function is a stored definition of a function.
type Function struct {
	JSON    []byte    // as the catalog gave it
	ModTime time.Time // zero if unknown
}
