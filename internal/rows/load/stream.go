package load

import (
	"context"
	"errors"
	"io"
	"math"
)

// Streams reports whether a file of this format is read once, in order, whatever its size.
func (f Format) Streams() bool { return f == CSV || f == TSV }

// OpenStream is Open for a format that Streams. Locate can then only count records.
func OpenStream(ctx context.Context, src io.Reader, o Options) (*Reader, error) {
	return Open(ctx, &inOrder{src: src}, math.MaxInt64, o)
}

// inOrder is a stream as an io.ReaderAt.
type inOrder struct {
	src  io.Reader
	next int64
}

func (r *inOrder) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset != r.next {
		return 0, errors.New("a stream can be read only once")
	}
	// Not io.ReadFull, whose ErrUnexpectedEOF could be the stream's own.
	for more := 0; n < len(p) && err == nil; n += more {
		more, err = r.src.Read(p[n:])
	}
	r.next += int64(n)
	return n, err
}
