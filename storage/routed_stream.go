package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

func (s *routed) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	b, err := s.backend(location)
	if err != nil {
		return nil, err
	}
	r := &resumingReader{ctx: ctx, store: s, backend: b, location: location, offset: offset, remaining: length}
	if err := s.finish(ctx, b, "read", location, b.endpoint.retry(ctx, r.connect)); err != nil {
		return nil, err
	}
	return r, nil
}

// resumingReader opens a broken stream again where it stopped, provided that
// the file is still the one it was reading.
type resumingReader struct {
	ctx       context.Context
	store     *routed
	backend   *backend
	location  string
	offset    int64
	remaining int64 // negative for all the rest

	stream   io.ReadCloser   // nil after a break
	watchdog *watch.Watchdog // of stream
	opened   bool
	version  string
	failure  error // final; io.EOF at the end
}

func (r *resumingReader) connect() error {
	ctx, watchdog := watch.New(r.ctx, r.backend.endpoint.config.Timeout)
	r.watchdog = watchdog
	err := r.backend.endpoint.request(ctx, watchdog, "read", r.location, func() error {
		stream, err := r.backend.Open(ctx, r.location, r.offset, r.remaining)
		if r.opened && errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "read", Path: r.location, Err: ErrChanged}
		}
		if err != nil {
			return err
		}
		r.stream = stream
		return r.checkVersion(ctx)
	})
	if err != nil {
		r.disconnect()
	}
	return err
}

func (r *resumingReader) checkVersion(ctx context.Context) error {
	version := ""
	if versioned, ok := r.stream.(Versioned); ok {
		version = versioned.Version()
	}
	if !r.opened {
		r.opened, r.version = true, version
		return nil
	}
	if version == "" { // an empty range of an object has none
		info, err := r.backend.Stat(ctx, r.location)
		if err != nil {
			return err
		}
		version = info.Version
	}
	if version != r.version {
		return &fs.PathError{Op: "read", Path: r.location, Err: ErrChanged}
	}
	return nil
}

func (r *resumingReader) disconnect() {
	if r.stream != nil {
		r.stream.Close()
		r.stream = nil
	}
	r.watchdog.Stop()
}

func (r *resumingReader) Read(p []byte) (n int, err error) {
	if r.failure != nil || len(p) == 0 {
		return 0, r.failure
	}
	attempt := func() (err error) {
		n, err = r.readOnce(p)
		return err
	}
	if r.version == "" {
		err = attempt() // nothing would tell a second stream from another file's
	} else {
		err = r.backend.endpoint.retry(r.ctx, attempt)
	}
	if err != nil {
		r.failure = r.store.finish(r.ctx, r.backend, "read", r.location, err)
	}
	return n, r.failure
}

// readOnce fails only if it has no bytes to give, or cannot resume after them.
func (r *resumingReader) readOnce(p []byte) (n int, err error) {
	if r.stream == nil {
		if err := r.connect(); err != nil {
			return 0, err
		}
	}
	err = r.backend.endpoint.guard(r.watchdog, "read", r.location, func() (err error) {
		if n, err = r.stream.Read(p); err == io.EOF {
			r.failure = io.EOF
			return nil
		}
		return err
	})
	r.offset += int64(n)
	if r.remaining > 0 {
		if r.remaining -= int64(n); r.remaining == 0 {
			r.failure, err = io.EOF, nil
		}
	}
	r.backend.endpoint.count(func(c *Counters) { c.BytesRead += int64(n) })
	if err != nil {
		r.disconnect()
		if n > 0 && r.version != "" && errors.Is(err, ErrUnavailable) {
			r.backend.endpoint.count(func(c *Counters) { c.Retries++ })
			return n, nil
		}
	}
	return n, err
}

func (r *resumingReader) Version() string { return r.version }

func (r *resumingReader) Close() error {
	r.disconnect()
	r.failure = fs.ErrClosed
	return nil
}

func (s *routed) Create(ctx context.Context, location string) (Writer, error) {
	b, err := s.backend(location)
	if err != nil {
		return nil, err
	}
	w := &watchedWriter{ctx: ctx, store: s, backend: b, location: location}
	err = b.endpoint.retry(ctx, func() error {
		ctx, watchdog := watch.New(ctx, b.endpoint.config.Timeout)
		err := b.endpoint.request(ctx, watchdog, "write", location, func() (err error) {
			w.inner, err = b.Create(ctx, location)
			return err
		})
		if w.watchdog = watchdog; err != nil {
			watchdog.Stop()
		}
		return err
	})
	if err != nil {
		return nil, s.finish(ctx, b, "write", location, err)
	}
	return w, nil
}

// writePiece is the most that one watched step writes, so that a large Write to
// a slow store is not taken for a stall.
const writePiece = 1 << 20

// watchedWriter times out and counts. It cannot retry, for the bytes are gone.
type watchedWriter struct {
	ctx      context.Context
	store    *routed
	backend  *backend
	location string
	inner    Writer
	watchdog *watch.Watchdog
	failure  error
}

func (w *watchedWriter) Write(p []byte) (written int, err error) {
	for w.failure == nil && written < len(p) {
		n := 0
		err := w.backend.endpoint.guard(w.watchdog, "write", w.location, func() (err error) {
			n, err = w.inner.Write(p[written:min(len(p), written+writePiece)])
			return err
		})
		written += n
		w.backend.endpoint.count(func(c *Counters) { c.BytesWritten += int64(n) })
		if err != nil {
			w.failure = w.store.finish(w.ctx, w.backend, "write", w.location, err)
		}
	}
	return written, w.failure
}

func (w *watchedWriter) Commit() error {
	defer w.Abort()
	if w.failure != nil {
		return w.failure
	}
	err := w.backend.endpoint.guard(w.watchdog, "write", w.location, w.inner.Commit)
	return w.store.finish(w.ctx, w.backend, "write", w.location, err)
}

func (w *watchedWriter) Abort() {
	if w.failure == nil {
		w.failure = &fs.PathError{Op: "write", Path: w.location, Err: fs.ErrClosed}
	}
	w.inner.Abort()
	w.watchdog.Stop()
}
