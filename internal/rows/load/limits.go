package load

import (
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
)

// Limits on a file; docs/input.md states them. Those on one value are celltext's.
const (
	maxRecord    = 64 << 20 // bytes of UTF-8
	maxColumns   = 32768
	maxTitleRows = 100

	// A compressed file may expand to freeExpansion, and maxExpansion times its size more.
	freeExpansion = 256 << 20
	maxExpansion  = 200
)

var (
	errLongRecord  = fmt.Errorf("%w of %d MiB for a row", celltext.ErrLimit, maxRecord>>20)
	errManyColumns = fmt.Errorf("%w of %d columns", celltext.ErrLimit, maxColumns)
	errExpansion   = fmt.Errorf("the file expands too far: %w of %d MiB plus %d times its size", celltext.ErrLimit, freeExpansion>>20, maxExpansion)
)

func (in *input) expansionLimit() int64 { return freeExpansion + maxExpansion*in.size }

// limitedReader fails with a fault once more than left bytes have been read.
type limitedReader struct {
	io.Reader
	left  int64
	cause error
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.left -= int64(n); r.left < 0 {
		return 0, &Error{Cause: r.cause}
	}
	return n, err
}
