package storetest

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/storage"
)

// Op names a call to a store, or to one of its readers or writers.
type Op string

// The calls that a Hook sees.
const (
	List    Op = "list"
	Stat    Op = "stat"
	Open    Op = "open"
	Read    Op = "read" // each Read of an opened stream
	Create  Op = "create"
	Write   Op = "write" // each Write of a Writer
	Commit  Op = "commit"
	Publish Op = "publish"
	Mkdir   Op = "mkdir"
	Remove  Op = "remove"
	Rename  Op = "rename"
)

// Call describes one call.
type Call struct {
	Op       Op
	Location string // for Rename, the source
	Offset   int64  // Open, Read and Write: the position in the file
	Length   int64  // Open, Read and Write: the bytes asked for or given
}

// Hook runs around a call, which happens only if the hook calls do. What the
// hook returns is the call's error. A hook that does not call do must fail.
type Hook func(ctx context.Context, call Call, do func() error) error

// Fail is a Hook that fails without making the call.
func Fail(err error) Hook {
	return func(context.Context, Call, func() error) error { return err }
}

// LoseReply is a Hook that makes the call and then fails.
func LoseReply(err error) Hook {
	return func(_ context.Context, _ Call, do func() error) error {
		_ = do()
		return err
	}
}

// Delay is a Hook that waits before the call.
func Delay(d time.Duration) Hook {
	return func(ctx context.Context, _ Call, do func() error) error {
		select {
		case <-time.After(d):
			return do()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Stall is a Hook that holds the call until release is closed (never, if it is
// nil) or the caller gives up.
func Stall(release <-chan struct{}) Hook {
	return func(ctx context.Context, _ Call, do func() error) error {
		select {
		case <-release:
			return do()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// On applies hook to calls of op, and lets the others pass.
func On(op Op, hook Hook) Hook {
	return When(func(call Call) bool { return call.Op == op }, hook)
}

// When applies hook to the calls that match, and lets the others pass.
func When(match func(Call) bool, hook Hook) Hook {
	return func(ctx context.Context, call Call, do func() error) error {
		if match(call) {
			return hook(ctx, call, do)
		}
		return do()
	}
}

// Times applies hook to the first n calls that reach it, as in
// On(Publish, Times(1, LoseReply(err))).
func Times(n int, hook Hook) Hook {
	var mu sync.Mutex
	return When(func(Call) bool {
		mu.Lock()
		defer mu.Unlock()
		n--
		return n >= 0
	}, hook)
}

// FaultyStore passes calls to a store through a Hook.
type FaultyStore struct {
	inner storage.Store
	mu    sync.Mutex
	hook  Hook
}

// Faulty wraps a store. It changes nothing until Set is called.
func Faulty(store storage.Store) *FaultyStore { return &FaultyStore{inner: store} }

// Set replaces the hook; nil removes it.
func (f *FaultyStore) Set(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

func (f *FaultyStore) run(ctx context.Context, call Call, do func() error) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return do()
	}
	return hook(ctx, call, do)
}

// List implements storage.Store.
func (f *FaultyStore) List(ctx context.Context, dir string) (children []storage.Info, err error) {
	err = f.run(ctx, Call{Op: List, Location: dir}, func() (err error) {
		children, err = f.inner.List(ctx, dir)
		return err
	})
	return children, err
}

// Stat implements storage.Store.
func (f *FaultyStore) Stat(ctx context.Context, location string) (info storage.Info, err error) {
	err = f.run(ctx, Call{Op: Stat, Location: location}, func() (err error) {
		info, err = f.inner.Stat(ctx, location)
		return err
	})
	return info, err
}

// Open implements storage.Store.
func (f *FaultyStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	var stream io.ReadCloser
	err := f.run(ctx, Call{Op: Open, Location: location, Offset: offset, Length: length}, func() (err error) {
		stream, err = f.inner.Open(ctx, location, offset, length)
		return err
	})
	if err != nil {
		if stream != nil {
			stream.Close()
		}
		return nil, err
	}
	return &faultyReader{ReadCloser: stream, ctx: ctx, store: f, location: location, offset: offset}, nil
}

type faultyReader struct {
	io.ReadCloser
	ctx      context.Context
	store    *FaultyStore
	location string
	offset   int64
}

func (r *faultyReader) Read(p []byte) (n int, err error) {
	err = r.store.run(r.ctx, Call{Op: Read, Location: r.location, Offset: r.offset, Length: int64(len(p))}, func() (err error) {
		n, err = r.ReadCloser.Read(p)
		return err
	})
	r.offset += int64(n)
	return n, err
}

// Version keeps the stream a storage.Versioned.
func (r *faultyReader) Version() string {
	if versioned, ok := r.ReadCloser.(storage.Versioned); ok {
		return versioned.Version()
	}
	return ""
}

// Create implements storage.Store.
func (f *FaultyStore) Create(ctx context.Context, location string) (storage.Writer, error) {
	var writer storage.Writer
	err := f.run(ctx, Call{Op: Create, Location: location}, func() (err error) {
		writer, err = f.inner.Create(ctx, location)
		return err
	})
	if err != nil {
		if writer != nil {
			writer.Abort()
		}
		return nil, err
	}
	return &faultyWriter{Writer: writer, ctx: ctx, store: f, location: location}, nil
}

type faultyWriter struct {
	storage.Writer
	ctx      context.Context
	store    *FaultyStore
	location string
	offset   int64
}

func (w *faultyWriter) Write(p []byte) (n int, err error) {
	err = w.store.run(w.ctx, Call{Op: Write, Location: w.location, Offset: w.offset, Length: int64(len(p))}, func() (err error) {
		n, err = w.Writer.Write(p)
		return err
	})
	w.offset += int64(n)
	return n, err
}

func (w *faultyWriter) Commit() error {
	return w.store.run(w.ctx, Call{Op: Commit, Location: w.location}, w.Writer.Commit)
}

// Publish implements storage.Store.
func (f *FaultyStore) Publish(ctx context.Context, location string, data []byte) error {
	return f.run(ctx, Call{Op: Publish, Location: location}, func() error { return f.inner.Publish(ctx, location, data) })
}

// Mkdir implements storage.Store.
func (f *FaultyStore) Mkdir(ctx context.Context, dir string) error {
	return f.run(ctx, Call{Op: Mkdir, Location: dir}, func() error { return f.inner.Mkdir(ctx, dir) })
}

// Remove implements storage.Store.
func (f *FaultyStore) Remove(ctx context.Context, location string) error {
	return f.run(ctx, Call{Op: Remove, Location: location}, func() error { return f.inner.Remove(ctx, location) })
}

// Rename implements storage.Store.
func (f *FaultyStore) Rename(ctx context.Context, from, to string) error {
	return f.run(ctx, Call{Op: Rename, Location: from}, func() error { return f.inner.Rename(ctx, from, to) })
}

// CheckPublish lets storage.CheckPublish reach the wrapped store.
func (f *FaultyStore) CheckPublish(ctx context.Context, dir string) error {
	return storage.CheckPublish(ctx, f.inner, dir)
}
