package staging

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/pagecache"
)

// tailStep is how many new bytes are worth waking a Tail for.
const tailStep = 1 << 20

var (
	errRewritten = errors.New("the file was changed before its end")
	errOutgrown  = errors.New("the file has a longer version")
	errReleased  = errors.New("the file is no longer staged")
	errIdle      = errors.New("the file has stopped growing")
)

// Tail reads a Data from its start while it is being appended to. If it reaches
// io.EOF, it has given exactly the sealed bytes that End named.
type Tail struct {
	data     *Data
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	wake     chan struct{}

	// Guarded by store.mu.
	offset int64
	end    int64 // negative until End
}

// Follow starts the one Tail that a Data with a file can have; it counts as a
// write. The context ends when bytes that d has are changed, when more are sealed
// than the Tail's end, or when nothing holds d any more. A read fails after waiting
// for longer than patience.
func (d *Data) Follow(ctx context.Context, patience time.Duration) (context.Context, *Tail) {
	t := &Tail{data: d, patience: patience, wake: make(chan struct{}, 1), end: -1}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.stopTail(errRewritten)
	d.tail = t
	return t.ctx, t
}

// EndTail calls End on d's Tail, if it has one.
func (d *Data) EndTail(size int64) {
	d.store.mu.Lock()
	t := d.tail
	d.store.mu.Unlock()
	if t != nil {
		t.End(size)
	}
}

// stopTail needs store.mu.
func (d *Data) stopTail(cause error) {
	if d.tail != nil {
		d.tail.cancel(cause)
		d.tail = nil
	}
}

func (t *Tail) nudge() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// End makes the stream end after size bytes, and reports whether it will. It
// will not if those are not sealed, or it has passed them or has another end.
func (t *Tail) End(size int64) bool {
	t.data.store.mu.Lock()
	defer t.data.store.mu.Unlock()
	if t.end < 0 && t.offset <= size && size <= t.data.sealed {
		t.end = size
		t.nudge()
	}
	return t.end == size
}

// Open returns the stream. Call it once.
func (t *Tail) Open() (io.ReadCloser, error) {
	file, err := os.Open(t.data.path())
	if err != nil {
		return nil, err
	}
	return tailReader{t, file}, nil
}

type tailReader struct {
	*Tail
	file *os.File
}

func (t tailReader) Close() error { return t.file.Close() }

func (t tailReader) Read(p []byte) (int, error) {
	for {
		offset, n, err := t.advance(len(p))
		if err != nil || len(p) == 0 {
			return 0, err
		}
		if n > 0 {
			// A change to these bytes from now on fails the next advance.
			if _, err := t.file.ReadAt(p[:n], offset); errors.Is(err, io.EOF) {
				return 0, io.ErrUnexpectedEOF
			} else if err != nil {
				return 0, err
			}
			pagecache.DropBehind(t.file, offset, n) // nobody is likely to read them again
			return n, nil
		}
		select {
		case <-t.wake:
		case <-t.ctx.Done():
		case <-time.After(t.patience):
			return 0, errIdle
		}
	}
}

// advance takes up to limit of the bytes that are there.
func (t *Tail) advance(limit int) (offset int64, n int, err error) {
	t.data.store.mu.Lock()
	defer t.data.store.mu.Unlock()
	if err := context.Cause(t.ctx); err != nil {
		return 0, 0, err
	}
	if t.offset == t.end {
		return 0, 0, io.EOF
	}
	size := t.end
	if size < 0 {
		size = t.data.size
	}
	offset, n = t.offset, int(min(int64(limit), size-t.offset))
	t.offset += int64(n)
	return offset, n, nil
}
