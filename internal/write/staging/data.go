package staging

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/pagecache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
)

const (
	// fileOverhead is charged for each file, and so bounds their number.
	fileOverhead = 1024
	// longestWait ends a wait for room that others keep taking first.
	longestWait = 15 * time.Minute
	pollForRoom = 50 * time.Millisecond
)

// Data is a file of staged bytes. It lives while a Record or a caller holds it.
// Its sealed prefix never changes, so a Data and a size name one version of a
// file, and versions that only grow share their bytes.
//
// One goroutine at a time may write, truncate or seal it. Reads may overlap with anything.
type Data struct {
	store *Store
	id    uint64

	// Guarded by store.mu.
	holds   int
	size    int64
	sealed  int64
	logged  int64 // the journal has this prefix
	charged int64
	hasFile bool
	extents []extent // until it has a file: all of it
	tail    *Tail
	writer  *os.File // kept open from a write until the Seal, which must see the write's errors
}

// NewData returns an empty Data that the caller holds. It may wait for room.
func (s *Store) NewData(ctx context.Context) (*Data, error) {
	d := &Data{store: s, holds: 1}
	if err := d.reserve(ctx, 0); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	d.id = s.lastID
	s.live[d.id] = d
	return d, nil
}

// ID tells apart all the Data of one open Store.
func (d *Data) ID() uint64 { return d.id }

func (d *Data) path() string { return d.store.dataPath(d.id) }

func (s *Store) dataPath(id uint64) string { return s.path("data", strconv.FormatUint(id, 10)) }

// Size returns the number of bytes, sealed or not.
func (d *Data) Size() int64 {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	return d.size
}

// Sealed returns the length of the prefix that may no longer change.
func (d *Data) Sealed() int64 {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	return max(d.sealed, d.logged) // recovery would write the journal's bytes over any others
}

// Hold keeps d until Release. Something must hold it already.
func (d *Data) Hold() {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.holds++
}

// TryHold is Hold for data that may have been let go, or is nil. It reports whether d is held.
func (d *Data) TryHold() bool {
	if d == nil {
		return false
	}
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	if d.holds == 0 {
		return false
	}
	d.holds++
	return true
}

// Release ends a hold. After the last one, the next Sync deletes the file.
func (d *Data) Release() {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.release()
}

func (d *Data) release() {
	if d.holds--; d.holds == 0 {
		delete(d.store.live, d.id)
		d.stopTail(errReleased)
		d.extents = nil // a rewrite of the journal will not move them
		d.store.journal.liveSize -= d.logged
		d.store.garbage = append(d.store.garbage, d)
	}
}

func (d *Data) closeWriter() {
	if d.writer != nil {
		d.writer.Close()
		d.writer = nil
	}
}

// ReadAt fills p. Bytes that are not there are an error.
func (d *Data) ReadAt(p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	switch content, isInline, err := d.inline(); {
	case err != nil:
		return err
	case !isInline:
		return d.readFile(p, offset)
	case offset+int64(len(p)) > int64(len(content)):
		return fmt.Errorf("read staged data %d: %w", d.id, io.ErrUnexpectedEOF)
	default:
		copy(p, content[offset:])
		return nil
	}
}

func (d *Data) readFile(p []byte, offset int64) error {
	f, err := os.Open(d.path())
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.ReadAt(p, offset); errors.Is(err, io.EOF) {
		return fmt.Errorf("read %s: %w", f.Name(), io.ErrUnexpectedEOF)
	}
	return err
}

// Open streams the first size bytes.
func (d *Data) Open(size int64) (io.ReadCloser, error) {
	if content, isInline, err := d.inline(); err != nil {
		return nil, err
	} else if isInline {
		return io.NopCloser(io.LimitReader(bytes.NewReader(content), size)), nil
	}
	f, err := os.Open(d.path())
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(f, size), f}, nil
}

// WriteAt writes at or past the sealed prefix. It may wait for room.
func (d *Data) WriteAt(ctx context.Context, p []byte, offset int64) error {
	size := max(d.Size(), offset+int64(len(p)))
	if err := d.prepare(ctx, offset, size); err != nil || d.appendInline(p, offset) {
		return err
	}
	return d.changeFile(size, func(f *os.File) error {
		_, err := f.WriteAt(p, offset)
		pagecache.WriteBehind(f, offset, len(p))
		return err
	})
}

// Truncate sets the size to no less than the sealed prefix. It may wait for room.
func (d *Data) Truncate(ctx context.Context, size int64) error {
	if err := d.prepare(ctx, size, size); err != nil || size == d.Size() {
		return err
	}
	return d.changeFile(size, func(f *os.File) error { return f.Truncate(size) })
}

// prepare makes room for a change that touches nothing before from and leaves size bytes.
func (d *Data) prepare(ctx context.Context, from, size int64) error {
	if from < d.Sealed() {
		return fmt.Errorf("staged data %d is sealed at offset %d", d.id, from)
	}
	d.store.mu.Lock()
	if from < d.size {
		d.stopTail(errRewritten)
	}
	d.store.mu.Unlock()
	return d.reserve(ctx, size)
}

func (d *Data) changeFile(size int64, write func(*os.File) error) error {
	f, err := d.openWriter()
	if err == nil {
		err = write(f)
	}
	if err != nil {
		if f != nil {
			f.Truncate(d.Size()) //nolint:errcheck // at worst a later hole shows bytes of the failed write
		}
		return diskError("stage data", err)
	}
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.size = size
	if t := d.tail; t != nil && size-t.offset >= tailStep {
		t.nudge()
	}
	return nil
}

func (d *Data) openWriter() (*os.File, error) {
	s := d.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	content, err := d.readExtents()
	if err == nil && d.writer == nil {
		d.writer, err = os.OpenFile(d.path(), os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err == nil && len(content) > 0 {
		_, err = d.writer.WriteAt(content, 0)
	}
	if err != nil {
		return nil, err
	}
	d.hasFile, d.extents = true, nil
	return d.writer, nil
}

// Seal fixes the bytes that d has now. They are durable after the store's next Sync.
func (d *Data) Seal() error {
	s := d.store
	s.mu.Lock()
	size, sealed, logged := d.size, d.sealed, d.logged
	s.mu.Unlock()

	var piece []byte
	var err error
	switch {
	case size == sealed || size == logged:
	case size <= s.inlineLimit:
		piece = make([]byte, size-logged)
		err = d.readFile(piece, logged)
	default:
		err = d.syncFile()
	}
	if err != nil {
		return diskError("stage data", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if piece != nil {
		s.journal.appendBytes(d.id, logged, piece)
		s.journal.liveSize += size - logged
		d.logged = size
	}
	d.sealed = size
	if t := d.tail; t != nil && t.end >= 0 && t.end < size {
		d.stopTail(errOutgrown)
	}
	d.closeWriter()
	return nil
}

func (d *Data) syncFile() error {
	f, err := d.openWriter()
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return syncPath(d.store.path("data"))
}

// cost is what size bytes of data may take on the disk.
func (s *Store) cost(size int64) int64 { return fileOverhead + size + min(size, s.inlineLimit) }

// reserve charges d for size bytes, waiting while the store is full.
func (d *Data) reserve(ctx context.Context, size int64) error {
	s := d.store
	if size < 0 || size > s.limit || s.cost(size) > s.limit {
		return refusal.Errorf(syscall.ENOSPC, "the file is larger than all of staging, which holds %d bytes; "+
			"allow it more, or use a %s with more room", s.limit, setting.StateDir)
	}
	var start, lastHope time.Time
	for {
		s.mu.Lock()
		more, freed, closed := s.cost(size)-d.charged, s.freed, s.closed
		fits := more <= 0 || s.used+more <= s.limit
		if fits && more > 0 {
			s.used, d.charged = s.used+more, d.charged+more
		}
		collectable := len(s.garbage) > 0
		s.mu.Unlock()
		switch {
		case closed:
			return ErrClosed
		case fits:
			return nil
		case collectable && s.Sync() == nil:
			continue
		}

		now := time.Now()
		if start.IsZero() {
			start, lastHope = now, now
		}
		if s.config.MakeRoom != nil && s.config.MakeRoom() {
			lastHope = now
		}
		if now.Sub(lastHope) > s.config.Wait || now.Sub(start) > longestWait {
			return refusal.Errorf(syscall.ENOSPC, "staging is full at %d bytes, and no commit is making room; "+
				"sys/status.json says what is pending and why", s.limit)
		}
		select {
		case <-freed:
		case <-time.After(pollForRoom):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// delete removes files that the durable journal no longer names.
func (s *Store) delete(garbage []*Data) {
	if len(garbage) == 0 {
		return
	}
	s.deleteMu.RLock()
	defer s.deleteMu.RUnlock()
	if s.closed { // the directory may be another process's by now
		return
	}
	var freed int64
	for _, d := range garbage { // which nobody else uses any more
		if d.closeWriter(); d.hasFile {
			os.Remove(d.path()) // if this fails, the next Open removes it
		}
		freed += d.charged
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= freed
	close(s.freed)
	s.freed = make(chan struct{})
}

// diskError passes on a full disk as such. Any other failure is an EIO.
func diskError(action string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return refusal.Errorf(syscall.ENOSPC, "%s: %w; free some space on the disk of %s", action, err, setting.StateDir)
	}
	return fmt.Errorf("%s: %w", action, err)
}
