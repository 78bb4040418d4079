package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/staging"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// writer is a file that is open for writing.
type writer struct {
	reader
	// Guarded by overlay.mu.
	wrote    bool // or created the file, since its last Flush
	released bool
}

var errDiscarded = errors.New("the write was discarded")

// newWriter needs overlay.mu.
func (f *file) newWriter() *writer {
	f.opens++
	f.writers++
	f.overlay.count(f.entry())
	return &writer{reader: reader{file: f}}
}

// OpenWrite fetches the old bytes only once a write needs them.
func (f *file) OpenWrite(ctx context.Context, truncate bool) (node.Writer, error) {
	if truncate {
		if err := f.checkMayReplace(); err != nil {
			return nil, err
		}
	}
	w, err := f.openWriter(ctx, func() bool { return !truncate })
	if err != nil {
		return nil, err
	}
	if truncate {
		if err := f.truncate(ctx, w, 0); err != nil {
			w.Close()
			return nil, err
		}
	}
	return w, nil
}

// openWriter calls needsLatest under overlay.mu. A writer that replaces all of the file does not care what it had.
func (f *file) openWriter(ctx context.Context, needsLatest func() bool) (w *writer, err error) {
	err = f.overlay.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err == nil && f.origin != nil {
			err = x.checkUpdate(blobplan.FilledColumns(shape))
		}
		if err != nil {
			return err
		}
		if f.outdated() {
			return errReplaced
		}
		if needsLatest() {
			if err := x.checkCurrent(f); err != nil {
				return err
			}
		}
		if f.failure != nil && f.writers > 0 {
			return f.failure
		}
		w = f.newWriter()
		return nil
	})
	return w, err
}

// Truncate implements node.MutableFile.
func (f *file) Truncate(ctx context.Context, size int64) error {
	// With a writer it may be ftruncate, which cannot look the name up again.
	w, err := f.openWriter(ctx, func() bool { return size > 0 && f.writers == 0 })
	if err != nil {
		return err
	}
	err = f.truncate(ctx, nil, size)
	return errors.Join(err, w.release())
}

// truncate is by w or, if that is nil, by whoever has the file open.
func (f *file) truncate(ctx context.Context, w *writer, size int64) error {
	return f.edit(ctx, edit{
		by: w, from: size, keep: size,
		change: func(d *staging.Data) error { return d.Truncate(ctx, size) },
		done: func() {
			if f.state = writing; size == 0 {
				f.current.emptied = f.overlay.m.outbox.NextSerial()
			} else if w == nil {
				f.state = resized
			}
		},
	})
}

func (w *writer) WriteAt(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	return w.file.edit(ctx, edit{
		by: w, from: offset, keep: math.MaxInt64,
		change: func(d *staging.Data) error {
			size := d.Size()
			err := d.WriteAt(ctx, p, offset)
			if err == nil && makesLarge(size, offset, len(p)) {
				w.file.uploadGrowing(d)
			}
			return err
		},
		done: func() { w.wrote = true },
	})
}

// edit is one change to a file's bytes.
type edit struct {
	by     *writer // nil if the kernel does not say
	from   int64   // it touches nothing before this offset
	keep   int64   // it keeps at most this many of the old bytes
	change func(*staging.Data) error
	done   func() // called under the overlay's mu, if change succeeds
}

func (f *file) edit(ctx context.Context, ed edit) error {
	if err := acquire(ctx, f.busy); err != nil {
		return err
	}
	defer func() { <-f.busy }()
	o := f.overlay
	data, err := f.editable(ctx, ed.from, ed.keep)
	if err == nil {
		defer data.Release()
		o.locked(func() { f.markWriting(ed.by, data) })
		err = ed.change(data)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	hasUnfinishedWrites := f.dirty() || ed.by != nil && f.flusher == ed.by
	switch {
	case err == nil:
		f.current.size, f.current.modTime = data.Size(), time.Now().Truncate(time.Microsecond)
		if e := f.entry(); e != nil {
			e.timing.Changed = o.m.outbox.Now()
			o.count(e)
		}
		ed.done()
	case hasUnfinishedWrites && ctx.Err() == nil && f.failure == nil:
		f.failure = err
		f.voidFlush(ed.by)
	}
	return err
}

// editable returns, held, data with the file's bytes that may be changed from an
// offset on. Closed versions stay as they are, so that may take a copy.
func (f *file) editable(ctx context.Context, from, keep int64) (*staging.Data, error) {
	f.overlay.mu.Lock()
	at, origin := f.current, f.origin
	if err := errors.Join(f.failure, f.stale); err != nil {
		f.overlay.mu.Unlock()
		return nil, err
	}
	if at.data != nil {
		at.data.Hold()
	}
	f.overlay.mu.Unlock()
	if at.data != nil {
		if min(from, at.size) >= at.data.Sealed() && at.data.Size() == at.size {
			return at.data, nil
		}
		defer at.data.Release()
	}
	at.size = min(at.size, keep)
	return f.overlay.m.copyOf(ctx, at, origin)
}

// copyOf stages the bytes of a version anew. The caller holds the result.
func (m *Manager) copyOf(ctx context.Context, c content, from *blobplan.Origin) (*staging.Data, error) {
	data, err := m.outbox.Store().NewData(ctx)
	if err != nil || c.size == 0 {
		return data, err
	}
	if err = data.Truncate(ctx, c.size); err == nil { // fails early if it cannot fit
		err = fill(ctx, data, c, from)
	}
	if err != nil {
		data.Release()
		return nil, err
	}
	return data, nil
}

func fill(ctx context.Context, data *staging.Data, c content, from *blobplan.Origin) error {
	if c.data == nil && from != nil && from.Copy.TryHold() {
		c.data = from.Copy
		defer c.data.Release()
	}
	in, err := blobplan.Open(ctx, c.data, c.size, from)
	if err != nil {
		return err
	}
	defer in.Close()
	buffer := make([]byte, min(c.size, 1<<20))
	for offset := int64(0); offset < c.size; offset += int64(len(buffer)) {
		piece := buffer[:min(int64(len(buffer)), c.size-offset)]
		if _, err := io.ReadFull(in, piece); err != nil {
			return fmt.Errorf("fetch the file's old bytes: %w", err)
		}
		if err := errors.Join(ctx.Err(), data.WriteAt(ctx, piece, offset)); err != nil {
			return err
		}
	}
	return nil
}

// markWriting records, before any byte changes, that the file is being written. It needs overlay.mu.
func (f *file) markWriting(w *writer, data *staging.Data) {
	isRecorded := f.dirty() && f.current.data == data
	if f.state != resized {
		f.state = writing
	}
	if isRecorded {
		return
	}
	f.current.data, f.current.size = data, data.Size()
	f.voidFlush(w)
}

// voidFlush takes back the last Flush if it was w's, and saves the file. It needs overlay.mu.
func (f *file) voidFlush(w *writer) {
	if f.flusher != nil && (w == nil || f.flusher == w) {
		if f.closed = f.beforeFlush; f.state == sealed {
			f.state = writing
		}
	}
	f.flusher, f.beforeFlush = nil, nil
	f.stage()
	f.overlay.queue.Save()
}

// Flush implements node.Writer. A file that has only been emptied is not closed
// by it, since that is how a shell begins to overwrite one.
func (w *writer) Flush(ctx context.Context) error {
	f := w.file
	if err := acquire(ctx, f.busy); err != nil {
		return err
	}
	defer func() { <-f.busy }()
	f.overlay.mu.Lock()
	closes, err := w.wrote || f.state == resized, f.failure
	if f.state == writing {
		f.state = awaitingRelease
	}
	f.overlay.mu.Unlock()
	switch {
	case err != nil:
		return err
	case closes:
		return f.seal(w)
	}
	return f.overlay.m.outbox.Store().Sync()
}

// seal makes the current version the closed one, durably. by is the writer whose
// Flush this is, or nil if the version is final. It needs f.busy.
func (f *file) seal(by *writer) error {
	o := f.overlay
	o.mu.Lock()
	data, dirty, err := f.current.data, f.dirty() && f.stale == nil, f.failure
	o.mu.Unlock()
	if err != nil {
		return err
	}
	if dirty {
		err = data.Seal()
	}
	o.locked(func() {
		if by == nil {
			f.flusher, f.beforeFlush = nil, nil
		} else {
			by.wrote = false
		}
		if err != nil {
			f.failure = err
		} else if dirty {
			if f.flusher = by; by != nil {
				f.beforeFlush = f.closed
			}
			f.current.serial = o.m.outbox.NextSerial()
			f.closed, f.state = new(f.current), sealed
			f.stage()
			o.queue.Save()
		}
	})
	if err != nil {
		return err
	}
	return o.m.outbox.Store().Sync()
}

// Close implements node.Writer.
func (w *writer) Close() error {
	if err := w.release(); err != nil {
		w.file.overlay.mu.Lock()
		path := w.file.overlay.describe(w.file.path)
		w.file.overlay.mu.Unlock()
		w.file.overlay.m.outbox.Report(path, err)
	}
	return nil
}

// Discard closes the file and forgets what was written. An older file of that name stays as it was.
func (w *writer) Discard() error {
	f := w.file
	f.busy <- struct{}{}
	f.overlay.locked(func() {
		if !w.released && (f.dirty() || f.flusher == w) {
			f.failure = errDiscarded
			f.voidFlush(w)
		}
	})
	<-f.busy
	if err := w.release(); !errors.Is(err, errDiscarded) {
		return err
	}
	return nil
}

func (w *writer) release() (err error) {
	f, o := w.file, w.file.overlay
	f.busy <- struct{}{}
	defer func() { <-f.busy }()
	o.mu.Lock()
	again, unsealed := w.released, f.writers == 1 && f.dirty() && f.failure == nil
	w.released = true
	o.mu.Unlock()
	if again {
		return nil
	}
	defer w.reader.Close()
	if unsealed {
		err = f.seal(nil)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if f.flusher == w {
		f.flusher, f.beforeFlush = nil, nil
	}
	if f.writers--; f.writers == 0 && f.failure != nil {
		err = fmt.Errorf("what was written since the file was last closed is not kept: %w", f.failure)
		f.revert()
		o.queue.Save()
	}
	if e := f.entry(); e != nil {
		e.timing.Changed = o.m.outbox.Now()
		o.count(e)
		if f.writers == 0 && f.closed != nil && f.closed.data != nil {
			f.closed.data.EndTail(f.closed.size)
		}
	}
	return err
}

// revert gives up what was written since the last close. Another object takes
// over, because the kernel has those bytes under this one's Identity. It needs overlay.mu.
func (f *file) revert() {
	o, e := f.overlay, f.entry()
	switch {
	case e == nil:
	case f.closed == nil:
		o.drop(e)
	default:
		next := o.newFile()
		next.id, next.origin, next.current, next.closed = f.id, f.origin, *f.closed, new(*f.closed)
		e.file, f.successor, next.labels = next, next, f.labels
		o.put(e)
		if next.origin != nil {
			o.register(next)
		}
		next.retain()
		o.tidy(e)
	}
	f.stale, f.unlinked, f.state = errReplaced, true, sealed
	f.retain()
}

// acquire takes the token of a lock that can be given up on.
func acquire(ctx context.Context, lock chan struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
