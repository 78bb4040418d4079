package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

var (
	errRemoved   = refusal.Errorf(syscall.EIO, "the file was removed or replaced while it was being written")
	errDiscarded = errors.New("the write was discarded")
	errFixed     = refusal.Errorf(syscall.EPERM, "the file has been closed or synced, so its rows will be loaded as they are; append to it, or write a new file")
	errMidRecord = refusal.Errorf(syscall.EPERM, "the file's rows have been committed, and only text that ends with a whole line can be continued; write a new file")
)

// writer is a file that is open for writing. It stays with its load when another writer takes the name.
type writer struct {
	box  *inbox
	file *file

	// Guarded by box.mu.
	load     *load
	wrote    bool // since its last Flush
	flushes  int
	released bool
}

var _ node.SeparateWriter = (*writer)(nil)

// newWriter needs box.mu.
func (f *file) newWriter() *writer {
	f.current.writers++
	return &writer{box: f.box, file: f, load: f.current}
}

func (w *writer) current() (l *load) {
	w.box.locked(func() { l = w.load })
	return l
}

// exclusively runs do while no other writer changes the load.
func (w *writer) exclusively(ctx context.Context, do func(*load) error) error {
	l := w.current()
	if err := l.acquire(ctx); err != nil {
		return err
	}
	defer l.yield()
	return do(l)
}

func (w *writer) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return w.current().readAt(p, offset)
}

func (w *writer) WriteAt(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	return w.edit(ctx, offset, math.MaxInt64, func(data *staging.Data) error { return data.WriteAt(ctx, p, offset) })
}

// Truncate starts a new load if it empties a closed file.
func (w *writer) Truncate(ctx context.Context, size int64) error {
	var same, replaces bool
	w.box.locked(func() { same, replaces = size == w.load.size, size == 0 && w.fixed() > 0 })
	switch {
	case same:
		return nil
	case !replaces:
		return w.edit(ctx, size, size, func(data *staging.Data) error { return data.Truncate(ctx, size) })
	}
	next, err := w.file.replace(ctx)
	if err != nil {
		return err
	}
	w.box.locked(func() { w.load, next.load = next.load, w.load })
	return next.Close()
}

// fixed returns the length of the prefix that w may not change. It needs box.mu.
func (w *writer) fixed() int64 {
	l, v := w.load, w.load.closed
	if l.flusher == w {
		v = l.beforeFlush
	}
	switch {
	case v != nil && l.isLoaded():
		return v.Size
	case l.committed != nil:
		return l.committed.Size
	}
	return 0
}

// checkEdit says why nothing can be changed from an offset on. It needs box.mu.
func (w *writer) checkEdit(from int64) error {
	l := w.load
	switch {
	case l.failure != nil:
		return l.failure
	case from < w.fixed():
		return errFixed
	case l.isFrozen() && !l.box.active.EndsLine, l.committed != nil && !l.committed.EndsLine:
		return errMidRecord
	}
	return nil
}

// edit makes a change that touches nothing before from, and keeps at most keep of the old bytes.
func (w *writer) edit(ctx context.Context, from, keep int64, change func(*staging.Data) error) error {
	return w.exclusively(ctx, func(l *load) (err error) {
		var data *staging.Data
		var size int64
		w.box.locked(func() {
			if err = w.checkEdit(from); err != nil {
				return
			}
			if data, size = l.data, l.size; !l.dirty || l.size == 0 {
				if l.flusher == w {
					l.takeBack()
				}
				l.flusher, l.beforeFlush, l.dirty = nil, nil, true
				l.forgetParsed()
				l.save()
			}
			// No commit may take a version without a line end from here on, so the size moves first.
			l.size, l.flushed, w.wrote = max(size, from+1), time.Time{}, true
		})
		if err != nil {
			return err
		}
		if min(from, size) < data.Sealed() || data.Size() != size {
			if data, err = w.box.copyOf(ctx, data, min(size, keep)); err == nil {
				defer data.Release()
			}
		}
		if err == nil {
			err = change(data)
		}
		w.box.locked(func() {
			if l.size = size; err != nil {
				l.fail(err)
				return
			}
			l.size, l.modTime, l.timing.Changed = data.Size(), time.Now(), w.box.m.outbox.Now()
			if l.data != data {
				l.data = data
				l.save()
			}
			if from == size && size < earlySize && l.size >= earlySize && !l.gone {
				l.parseEarly()
			}
		})
		return err
	})
}

// copyOf stages some bytes anew, since those of a closed version never change. The caller holds the result.
func (box *inbox) copyOf(ctx context.Context, from *staging.Data, size int64) (*staging.Data, error) {
	data, err := box.m.outbox.Store().NewData(ctx)
	if err != nil || size == 0 {
		return data, err
	}
	if err = data.Truncate(ctx, size); err == nil {
		_, err = io.Copy(io.NewOffsetWriter(dataWriter{ctx, data}, 0), bytesOf(from, size))
	}
	if err != nil {
		data.Release()
		return nil, err
	}
	return data, nil
}

// Flush judges what has been written, and makes it durable. A file that has only been
// made or emptied is not closed by it, since that is how a shell begins to write one.
func (w *writer) Flush(ctx context.Context) error {
	return w.exclusively(ctx, func(l *load) error {
		var wrote, isOnlyClose bool
		var failure error
		w.box.locked(func() {
			w.flushes++
			wrote, isOnlyClose, failure = w.wrote, w.flushes == 1, l.failure
		})
		defer w.box.locked(func() { l.flushed = time.Now() })
		if failure != nil || !wrote {
			return failure
		}
		// A shell, which closes many times, pays no heed to the error. So the next sync gives it too.
		err := w.seal(l, w, judgement{tellSync: !isOnlyClose, sparingly: true})
		if isUnfinished(err) {
			return nil
		}
		return err
	})
}

// seal makes the bytes a closed version, durably, unless they are rejected. flusher is
// nil if the version is final. An unfinished version is closed too. It needs l.busy.
func (w *writer) seal(l *load, flusher *writer, how judgement) error {
	box := w.box
	v, at := &version{Order: box.m.outbox.NextSerial()}, place{}
	box.locked(func() {
		v.data, v.Size, at, w.wrote = l.data, l.size, l.place, false
		how.early, l.early = l.early, nil
	})
	defer how.early.stop()
	sealed := make(chan error, 1)
	readErr := v.findLineEnd(at)
	go func() {
		err := v.data.Seal()
		v.data.EndTail(v.Size)
		sealed <- err
	}()
	p, verdict := l.judge(at, v, how)
	err := cmp.Or(<-sealed, readErr)
	box.locked(func() {
		switch {
		case l.failure != nil:
			err = l.failure
		case err != nil:
			l.fail(err)
		case verdict != nil && !isUnfinished(verdict):
			l.reject(v, verdict, how.tellSync)
		default:
			if l.takeBack(); flusher != nil {
				l.flusher, l.beforeFlush = flusher, l.closed
			}
			l.forgetParsed()
			l.closed, l.dirty, l.parsed, p = v, false, p, nil
			l.save()
		}
	})
	if p.close(); err == nil {
		err = box.m.outbox.Store().Sync()
	}
	if err != nil {
		return err
	}
	return verdict
}

func (v *version) findLineEnd(at place) error {
	if v.EndsLine = false; v.Size == 0 || !at.isLines() {
		return nil
	}
	var last [1]byte
	err := v.data.ReadAt(last[:], v.Size-1)
	v.EndsLine = last[0] == '\n' || last[0] == '\r'
	return err
}

// Checkpoint implements node.SeparateWriter. A crash after it leaves the bytes in lost+found.
func (w *writer) Checkpoint(ctx context.Context) error {
	return w.exclusively(ctx, func(l *load) error {
		var data *staging.Data
		var failure error
		if w.box.locked(func() { data, failure = l.data, l.failure }); failure != nil {
			return failure
		}
		return errors.Join(data.Seal(), w.box.m.outbox.Store().Sync())
	})
}

// Sync takes the file to be whole as it stands, and commits it. Lines that are appended later make another commit.
func (w *writer) Sync(ctx context.Context) error {
	err := w.exclusively(ctx, func(l *load) (err error) {
		var isOpen bool
		if w.box.locked(func() { isOpen, err = l.dirty || l.flusher != nil, l.failure }); !isOpen || err != nil {
			return err
		}
		if err := w.seal(l, w, judgement{}); err != nil {
			return err
		}
		w.box.locked(func() {
			if l.isLoaded() {
				l.flusher, l.beforeFlush = nil, nil
				l.save()
			}
		})
		return nil
	})
	if err != nil {
		return notCommitted(err)
	}
	return w.current().commit(ctx)
}

// Discard closes the file and forgets what was written.
func (w *writer) Discard() error {
	_ = w.exclusively(context.Background(), func(l *load) error {
		w.box.locked(func() {
			if !w.released && (l.dirty || l.flusher == w) {
				l.fail(errDiscarded)
			}
		})
		return nil
	})
	return w.Close()
}

// Close implements node.Writer.
func (w *writer) Close() error {
	return w.exclusively(context.Background(), func(l *load) error {
		var again, unsealed bool
		w.box.locked(func() {
			again, unsealed = w.released, l.writers == 1 && l.dirty && l.failure == nil
			w.released = true
		})
		if again {
			return nil
		}
		if unsealed {
			_ = w.seal(l, nil, judgement{later: true}) // which sets l.failure
		}
		w.box.locked(func() { w.release(l) })
		return nil
	})
}

// release needs box.mu.
func (w *writer) release(l *load) {
	o := w.box.m.outbox
	l.writers--
	if l.failure != nil && !l.gone && (l.dirty || l.flusher == w) {
		if !errors.Is(l.failure, errDiscarded) {
			o.Report(w.box.describe(l.place), fmt.Errorf("what was written since the file was last closed is not kept: %w", l.failure))
		}
		l.revert()
	}
	if l.flusher == w {
		l.flusher, l.beforeFlush = nil, nil
	}
	if l.writers == 0 && !l.gone {
		l.failure, l.flushed, l.released = nil, time.Time{}, time.Now()
	}
	l.timing.Changed = o.Now()
	l.retain()
	l.tidy()
}
