package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// writer is a file that is open for writing.
type writer struct {
	reader
	// Guarded by q.mu.
	wrote    bool // or created the file, since its last Flush
	released bool
}

var errDiscarded = errors.New("the write was discarded")

// newWriter needs q.mu.
func (f *file) newWriter() *writer {
	f.opens++
	f.writers++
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

// openWriter calls needsLatest under q.mu. A writer that replaces all of the file does not care what it had.
func (f *file) openWriter(ctx context.Context, needsLatest func() bool) (w *writer, err error) {
	err = f.q.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err == nil && f.origin != nil {
			err = x.checkUpdate(filledColumns(shape))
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
	return f.edit(ctx, w, size, size, func(d *staging.Data) error { return d.Truncate(ctx, size) }, func() {
		if f.resized = w == nil && size > 0; size == 0 {
			f.current.emptied = f.q.m.serial.Add(1)
		}
	})
}

func (w *writer) WriteAt(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	return w.file.edit(ctx, w, offset, -1, func(d *staging.Data) error {
		size := d.Size()
		err := d.WriteAt(ctx, p, offset)
		if err == nil && makesLarge(size, offset, len(p)) {
			w.file.uploadGrowing(d)
		}
		return err
	}, func() { w.wrote = true })
}

// edit applies a change that touches nothing before the offset from and, unless
// keep is negative, keeps only that many of the old bytes. done is called under q.mu.
func (f *file) edit(ctx context.Context, w *writer, from, keep int64, change func(*staging.Data) error, done func()) error {
	if err := acquire(ctx, f.busy); err != nil {
		return err
	}
	defer func() { <-f.busy }()
	q := f.q
	data, err := f.editable(ctx, from, keep)
	if err == nil {
		defer data.Release()
		q.locked(func() { f.soil(w, data) })
		err = change(data)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case err == nil:
		f.current.size, f.current.modTime = data.Size(), time.Now().Truncate(time.Microsecond)
		if e := f.entry(); e != nil {
			e.changed = time.Now()
		}
		done()
	case ctx.Err() == nil && f.failure == nil && (f.dirty || f.flusher == w && w != nil):
		f.failure = err
		f.voidFlush(w)
	}
	return err
}

// editable returns, held, data with the file's bytes that may be changed from an
// offset on. Closed versions stay as they are, so that may take a copy.
func (f *file) editable(ctx context.Context, from, keep int64) (*staging.Data, error) {
	f.q.mu.Lock()
	at, origin := f.current, f.origin
	if err := errors.Join(f.failure, f.stale); err != nil {
		f.q.mu.Unlock()
		return nil, err
	}
	if at.data != nil {
		at.data.Hold()
	}
	f.q.mu.Unlock()
	if at.data != nil {
		if min(from, at.size) >= at.data.Sealed() && at.data.Size() == at.size {
			return at.data, nil
		}
		defer at.data.Release()
	}
	if keep >= 0 {
		at.size = min(at.size, keep)
	}
	return f.q.m.copyOf(ctx, at, origin)
}

// copyOf stages the bytes of a version anew. The caller holds the result.
func (m *Manager) copyOf(ctx context.Context, c content, from *origin) (*staging.Data, error) {
	data, err := m.store.NewData(ctx)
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

func fill(ctx context.Context, data *staging.Data, c content, from *origin) error {
	in, err := openContent(ctx, c, from)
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

func openContent(ctx context.Context, c content, from *origin) (io.ReadCloser, error) {
	switch {
	case c.data != nil:
		return c.data.Open(c.size)
	case from == nil || from.value == nil:
		return nil, errSourceGone
	}
	return from.value.Stream(ctx)
}

// soil records, before any byte changes, that the file is being written. It needs q.mu.
func (f *file) soil(w *writer, data *staging.Data) {
	f.flushed = false
	if f.dirty && f.current.data == data {
		return
	}
	f.dirty, f.current.data, f.current.size = true, data, data.Size()
	f.voidFlush(w)
}

// voidFlush takes back the last Flush if it was w's, and saves the file. It needs q.mu.
func (f *file) voidFlush(w *writer) {
	if f.flusher != nil && (w == nil || f.flusher == w) {
		f.closed, f.dirty = f.beforeFlush, true
	}
	f.flusher, f.beforeFlush = nil, nil
	f.stage()
	f.q.save(nil, nil)
}

// Flush implements node.Writer. A file that has only been emptied is not closed
// by it, since that is how a shell begins to overwrite one.
func (w *writer) Flush(ctx context.Context) error {
	f := w.file
	if err := acquire(ctx, f.busy); err != nil {
		return err
	}
	defer func() { <-f.busy }()
	f.q.mu.Lock()
	f.flushed = true
	closes, err := w.wrote || f.resized, f.failure
	f.q.mu.Unlock()
	switch {
	case err != nil:
		return err
	case closes:
		return f.seal(w)
	}
	return f.q.m.store.Sync()
}

// seal makes the current version the closed one, durably. by is the writer whose
// Flush this is, or nil if the version is final. It needs f.busy.
func (f *file) seal(by *writer) error {
	q := f.q
	q.mu.Lock()
	data, dirty, err := f.current.data, f.dirty && f.stale == nil, f.failure
	q.mu.Unlock()
	if err != nil {
		return err
	}
	if dirty {
		err = data.Seal()
	}
	q.locked(func() {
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
			f.current.serial = q.m.serial.Add(1)
			f.closed, f.dirty, f.resized = new(f.current), false, false
			f.stage()
			q.save(nil, nil)
		}
	})
	if err != nil {
		return err
	}
	return q.m.store.Sync()
}

// Close implements node.Writer.
func (w *writer) Close() error {
	if err := w.release(); err != nil {
		w.file.q.mu.Lock()
		path := w.file.q.describe(w.file.path)
		w.file.q.mu.Unlock()
		w.file.q.m.report(path, err)
	}
	return nil
}

// Discard closes the file and forgets what was written. An older file of that name stays as it was.
func (w *writer) Discard() error {
	f := w.file
	f.busy <- struct{}{}
	f.q.locked(func() {
		if !w.released && (f.dirty || f.flusher == w) {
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
	f, q := w.file, w.file.q
	f.busy <- struct{}{}
	defer func() { <-f.busy }()
	q.mu.Lock()
	again, unsealed := w.released, f.writers == 1 && f.dirty && f.failure == nil
	w.released = true
	q.mu.Unlock()
	if again {
		return nil
	}
	defer w.reader.Close()
	if unsealed {
		err = f.seal(nil)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if f.flusher == w {
		f.flusher, f.beforeFlush = nil, nil
	}
	if f.writers--; f.writers == 0 && f.failure != nil {
		err = fmt.Errorf("what was written since the file was last closed is not kept: %w", f.failure)
		f.revert()
		q.save(nil, nil)
	}
	if e := f.entry(); e != nil {
		e.changed = time.Now()
		if f.writers == 0 && f.closed != nil && f.closed.data != nil {
			f.closed.data.EndTail(f.closed.size)
		}
	}
	return err
}

// revert gives up what was written since the last close. Another object takes
// over, because the kernel has those bytes under this one's Identity. It needs q.mu.
func (f *file) revert() {
	q, e := f.q, f.entry()
	switch {
	case e == nil:
	case f.closed == nil:
		q.drop(e)
	default:
		next := q.newFile()
		next.id, next.origin, next.current, next.closed = f.id, f.origin, *f.closed, new(*f.closed)
		e.file, f.successor = next, next
		q.put(e)
		if next.origin != nil {
			q.register(next)
		}
		next.retain()
		q.tidy(e)
	}
	f.stale, f.unlinked, f.dirty = errReplaced, true, false
	f.retain()
}
