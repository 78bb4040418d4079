package cache

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrTooLarge means that an entry does not fit in the disk cache beside those that are open.
var ErrTooLarge = errors.New("too large for the disk cache")

// EntryWriter writes one entry. One goroutine uses it at a time.
type EntryWriter struct {
	disk *disk
	name string
	file *os.File // nil after Commit or Abort
	size int64
	sum  uint32
	err  error // the first failure, which is final
}

// CreateEntry starts a file in the disk cache. key must name its content.
func (c *Cache) CreateEntry(key string) (*EntryWriter, error) {
	w := &EntryWriter{disk: c.disk, name: fileName(entryDir, key), sum: seed(key)}
	err := w.disk.retryIfFull(func() (err error) {
		w.file, err = c.disk.create(w.name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Write fails with ErrTooLarge as soon as the entry cannot fit.
func (w *EntryWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	size := int64(len(p))
	if w.size+size > w.disk.limit || !w.disk.reserve(size) {
		w.err = fmt.Errorf("%w of %d bytes", ErrTooLarge, w.disk.limit)
		return 0, w.err
	}
	w.size += size
	w.err = w.disk.retryIfFull(func() error {
		_, err := w.file.WriteAt(p, w.size-size)
		return err
	})
	if w.err != nil {
		return 0, w.err
	}
	w.sum = crc32.Update(w.sum, castagnoli, p)
	return len(p), nil
}

// Commit makes the entry known under its key, and returns it open.
func (w *EntryWriter) Commit() (*Entry, error) {
	defer w.Abort()
	if w.err != nil {
		return nil, w.err
	}
	info, err := w.file.Stat()
	if err != nil {
		return nil, err
	}
	// If it cannot be kept for others, because the cache was cleared or the
	// disk is full, the open file still serves this caller.
	if err = w.disk.writeFile(w.name+sumSuffix, encodeSum(w.sum)); err == nil {
		err = w.disk.finish(w.file, w.name)
	} else {
		_ = w.disk.finish(w.file, "")
	}
	w.disk.release(w.size)
	if err == nil {
		w.disk.use(w.name, w.size, info)
	} else {
		w.disk.report(err)
	}
	entry := &Entry{file: w.file, size: w.size}
	w.file, w.err = nil, fs.ErrClosed
	return entry, nil
}

// Abort discards the entry. After Commit it does nothing, so it can be deferred.
func (w *EntryWriter) Abort() {
	if w.file == nil {
		return
	}
	_ = w.disk.finish(w.file, "")
	w.file.Close()
	w.disk.release(w.size)
	w.file, w.err = nil, fs.ErrClosed
}

// Entry is an open file of the disk cache. No process evicts it until it is
// closed. It is safe for concurrent use.
type Entry struct {
	file *os.File
	size int64
}

// OpenEntry opens the entry of a key, if there is one and it is intact. To know
// that, a process reads an entry through once, unless it wrote it.
func (c *Cache) OpenEntry(key string) (*Entry, bool) {
	d, name := c.disk, fileName(entryDir, key)
	if d.root() == "" {
		return nil, false
	}
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, false
	}
	info, err := file.Stat()
	if err != nil || !lock(file, syscall.LOCK_SH) {
		file.Close()
		return nil, false
	}
	if !d.isVerified(name, info) && !verify(file, key) {
		file.Close()
		d.discard(name)
		return nil, false
	}
	touch(file.Name() + sumSuffix)
	d.use(name, info.Size(), info)
	d.hits.Add(1)
	return &Entry{file: file, size: info.Size()}, true
}

func (d *disk) isVerified(name string, info fs.FileInfo) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	item := d.files.Peek(name)
	if item == nil || item.Value.verified == nil {
		return false
	}
	was := item.Value.verified
	return os.SameFile(was, info) && was.Size() == info.Size() && was.ModTime().Equal(info.ModTime())
}

func verify(file *os.File, key string) bool {
	want, err := os.ReadFile(file.Name() + sumSuffix)
	sum, buffer := seed(key), make([]byte, blockSize)
	for off := int64(0); err == nil; {
		var n int
		n, err = file.ReadAt(buffer, off)
		sum, off = crc32.Update(sum, castagnoli, buffer[:n]), off+int64(n)
	}
	return errors.Is(err, io.EOF) && bytes.Equal(want, encodeSum(sum))
}

// ReadAt implements io.ReaderAt. If the file has been cut short, the error is not io.EOF.
func (e *Entry) ReadAt(p []byte, off int64) (int, error) {
	n, err := e.file.ReadAt(p, off)
	if errors.Is(err, io.EOF) && off+int64(n) < e.size {
		err = errors.New("a file in the disk cache was cut short while it was open")
	}
	return n, err
}

// Size returns the entry's length in bytes.
func (e *Entry) Size() int64 { return e.size }

// File returns a file that holds exactly the entry's bytes. Only read it, by
// offset, and leave closing it to Close.
func (e *Entry) File() *os.File { return e.file }

// Close lets the entry be evicted.
func (e *Entry) Close() error { return e.file.Close() }
