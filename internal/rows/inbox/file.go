package inbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// errGone has the kernel look the name up again.
var errGone = refusal.Errorf(syscall.ESTALE, "the file has been committed, rejected or removed")

// file is an inode. It shows one load at a time.
type file struct {
	box      *inbox
	identity string
	current  *load // guarded by box.mu
}

var _ interface {
	node.MutableFile
	node.Syncer
} = (*file)(nil)

func newFile(box *inbox) *file {
	return &file{box: box, identity: fmt.Sprint(rowLoads.ChangePrefix, box.m.files.Add(1))}
}

// Attr lets the kernel keep nothing, since a commit takes the file away at any moment.
func (f *file) Attr() node.Attr {
	f.box.mu.Lock()
	defer f.box.mu.Unlock()
	return node.Attr{
		Size: f.current.size, ModTime: f.current.modTime, Identity: f.identity,
		Writable: true, Volatile: true, Expires: time.Unix(1, 0),
	}
}

func (f *file) Open(context.Context) (r node.Reader, err error) {
	f.box.locked(func() {
		if l := f.current; l.gone {
			err = errGone
		} else {
			l.readers++
			r = reader{l}
		}
	})
	return r, err
}

type reader struct{ load *load }

func (r reader) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return r.load.readAt(p, offset)
}

func (r reader) Close() error {
	r.load.box.locked(func() {
		r.load.readers--
		r.load.retain()
	})
	return nil
}

func (f *file) place() (at place) {
	f.box.locked(func() { at = f.current.place })
	return at
}

func (f *file) OpenWrite(ctx context.Context, truncate bool) (node.Writer, error) {
	w, err := f.openWrite(ctx, truncate)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (f *file) openWrite(ctx context.Context, truncate bool) (w *writer, err error) {
	if err := f.box.admit(ctx, f.place()); err != nil {
		return nil, err
	}
	if truncate {
		return f.replace(ctx)
	}
	f.box.locked(func() {
		if l := f.current; l.gone {
			err = errGone
		} else if err = l.failure; err == nil {
			w = f.newWriter()
		}
	})
	return w, err
}

// replace starts a new load under the file's name, also if its last one has just gone.
func (f *file) replace(ctx context.Context) (*writer, error) {
	return f.box.start(ctx, func() (place, *file, error) {
		at := f.current.place
		if shown := f.box.files[at]; shown != nil && shown != f {
			return at, nil, errGone
		}
		return at, f, nil
	})
}

// start opens a new, empty load. where is called under box.mu, and gives its place and its file, or nil for a new one.
func (box *inbox) start(ctx context.Context, where func() (place, *file, error)) (w *writer, err error) {
	data, err := box.m.outbox.Store().NewData(ctx)
	if err != nil {
		return nil, err
	}
	defer data.Release()
	box.locked(func() {
		var at place
		var f *file
		if at, f, err = where(); err == nil {
			l := box.newLoad(at, data)
			l.dirty, l.timing.Changed = true, box.m.outbox.Now()
			w = l.show(f).newWriter()
			box.queue.Schedule()
		}
	})
	return w, err
}

// Truncate is truncate(2), which stands for a whole open, change and close.
func (f *file) Truncate(ctx context.Context, size int64) error {
	w, err := f.openWrite(ctx, size == 0)
	if err != nil {
		return err
	}
	if err = w.Truncate(ctx, size); err == nil {
		err = w.Flush(ctx)
	}
	return errors.Join(err, w.Close())
}

func (f *file) SetModTime(_ context.Context, t time.Time) error {
	f.box.locked(func() { f.current.modTime = t })
	return nil
}

func (f *file) Sync(ctx context.Context) error {
	var l *load
	f.box.locked(func() { l = f.current })
	return l.commit(ctx)
}

// commit returns once the final version is in the table or, under a name that is not loaded, durable.
func (l *load) commit(ctx context.Context) error {
	box := l.box
	var at place
	if box.locked(func() { at = l.place }); !at.isLoaded() {
		return box.m.outbox.Store().Sync()
	}
	err := box.queue.Sync(ctx, func(c outbox.Change) bool { return c == l })
	var rejection error
	if box.locked(func() { rejection = l.rejection }); rejection == nil {
		return err
	}
	_ = box.queue.WithLosses(ctx, at.path(), nil) // it has been told now
	return notCommitted(rejection)
}

// notCommitted makes an EIO of a refusal, since programs take EINVAL from fsync to mean that there is nothing to sync.
func notCommitted(cause error) error {
	if isRefusal(cause) {
		return errors.New(cause.Error())
	}
	return cause
}

func (box *inbox) describe(at place) string { return path.Join(box.label, at.path()) }
