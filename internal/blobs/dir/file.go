package blobdir

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/staging"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// content is one version of a file.
type content struct {
	data    *staging.Data // nil means the bytes of the file's origin
	size    int64
	modTime time.Time
	serial  uint64
	// emptied is a serial number from when the file was last made or emptied in
	// order to be written whole, or 0.
	emptied uint64
}

// buildsOn reports whether the version depends on a committed value or, if that is nil, on there being none.
func (c *content) buildsOn(committed *blobplan.Origin) bool {
	return c.emptied == 0 || committed != nil && c.emptied <= committed.Serial
}

// writeState says what has become of a file since it was last sealed.
type writeState uint8

const (
	sealed          writeState = iota // current is the closed version
	writing                           // a close seals it if that writer has written
	resized                           // by a truncate of no writer that we know of, so any close seals it
	awaitingRelease                   // closed but not sealed, as when it was only emptied; the last release seals it
)

// file is a file of a writable table, through its writes, renames and commits.
// Everyone who looks it up gets the same object.
type file struct {
	overlay  *overlay
	id       uint64
	identity string
	busy     chan struct{} // holds a token while its bytes are being changed or sealed

	// Guarded by overlay.mu.
	path, name string
	origin     *blobplan.Origin
	current    content
	closed     *content // what a commit, or a recovery, would take; nil until a new file is closed
	state      writeState
	labels     blobplan.Labels // those that the table lacks

	// A shell closes a descriptor before and between its writes. When the writer
	// whose Flush made closed goes on writing, closed was not the finished file,
	// and goes back to what it was before.
	flusher     *writer
	beforeFlush *content

	opens, writers int
	failure        error // of a write; the file will not be closed with a piece missing
	unlinked       bool  // it has no name any more
	stale          error // why its bytes are gone; a new lookup finds what replaced it
	successor      *file // which took over after a failure

	found    finding
	held     []*staging.Data
	versions []registration
}

var _ interface {
	node.MutableFile
	node.Annotatable
	node.Syncer
} = (*file)(nil)

var errReplaced = refusal.Errorf(syscall.ESTALE, "the file has been replaced or removed")

func (o *overlay) newFile() *file {
	id := o.m.outbox.NextSerial()
	return &file{overlay: o, id: id, identity: o.m.outbox.User() + "/" + strconv.FormatUint(id, 10), busy: make(chan struct{}, 1)}
}

// dirty reports whether current has been written since the file was last sealed.
func (f *file) dirty() bool { return f.state != sealed }

// entry returns the file's entry, or nil. Like the next few, it needs overlay.mu.
func (f *file) entry() *entry {
	if e := f.overlay.entries[f.path]; e != nil && e.file == f {
		return e
	}
	return nil
}

// outdated reports whether the file is no longer what its name leads to. The
// kernel may not know that yet, and writes to it would go nowhere.
func (f *file) outdated() bool {
	replaced := f.entry() == nil && f.overlay.entries[f.path] != nil
	return f.stale != nil || f.opens == 0 && (f.unlinked || replaced)
}

// latest returns the object that stands for the file now.
func (f *file) latest() *file {
	for f.successor != nil {
		f = f.successor
	}
	return f
}

// follow brings a file with no entry up to date with its row, which others may have renamed or touched.
func (f *file) follow(path string, value *blobindex.File) {
	was := *f.origin
	if was.Value != nil && !was.Value.Row.ModTime().Equal(value.Row.ModTime()) && value.Row.Shape().ModTime != nil {
		f.current.modTime = value.Row.ModTime()
		f.closed.modTime = f.current.modTime
	}
	if f.path != path {
		f.path = path
		f.name = value.Row.Shape().StoredName(path)
	}
	was.Path, was.Value = path, value
	f.origin = &was
}

// stage gives a file that has changed an entry, unless it has no name any more.
func (f *file) stage() {
	e := f.entry()
	switch {
	case e != nil:
		f.overlay.touch(e)
	case f.unlinked:
	case f.overlay.entries[f.path] != nil || f.origin == nil:
		f.unlinked = true // someone else replaced it, and we have since changed what they wrote
	default:
		f.overlay.put(&entry{path: f.path, name: f.name, kind: blobplan.PutFile, file: f, replaces: f.origin.Version})
	}
	f.retain()
}

// contents returns the versions that the file has.
func (f *file) contents() []*content {
	return slices.DeleteFunc([]*content{&f.current, f.closed, f.beforeFlush}, func(c *content) bool { return c == nil })
}

// markWhole notes that a file with no origin may replace whatever its name has by now.
func (f *file) markWhole() {
	for _, c := range f.contents() {
		c.emptied = f.id
	}
}

// retain holds just the staged data that the file still needs.
func (f *file) retain() {
	if f.writers == 0 && !f.dirty() && f.closed != nil {
		f.current.data = f.closed.data // a writer's copy of committed bytes
	}
	var needed []*staging.Data
	for _, c := range f.contents() {
		if c.data != nil && f.stale == nil {
			needed = append(needed, c.data)
		}
	}
	if f.opens == 0 && f.entry() == nil && needed != nil {
		needed, f.stale = nil, errReplaced
	}
	for _, d := range needed {
		d.Hold()
	}
	for _, d := range f.held {
		d.Release()
	}
	f.held = needed
	f.overlay.count(f.entry())
}

// Attr implements node.Node.
func (f *file) Attr() node.Attr {
	f.overlay.mu.Lock()
	defer f.overlay.mu.Unlock()
	return node.Attr{Size: f.current.size, ModTime: f.current.modTime, Identity: f.identity, Writable: true, Expires: expired}
}

// Open implements node.File.
func (f *file) Open(ctx context.Context) (node.Reader, error) {
	f.overlay.mu.Lock()
	if f.stale != nil {
		f.overlay.mu.Unlock()
		return nil, errReplaced
	}
	f.opens++
	staged, from := f.current.data != nil, f.origin
	f.overlay.mu.Unlock()
	r := &reader{file: f}
	if !staged {
		if _, err := r.committed(ctx, from); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// SetModTime commits the time if the table has a column for it, and else keeps it while the node lives.
func (f *file) SetModTime(ctx context.Context, t time.Time) error {
	return f.overlay.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err == nil && f.origin != nil {
			err = x.checkUpdate(blobplan.NamesOf(shape.ModTime))
		}
		if err != nil {
			return err
		}
		if f.outdated() {
			return errReplaced
		}
		if f.writers == 0 { // else it may be futimens, which cannot look the name up again
			if err := x.checkCurrent(f); err != nil {
				return err
			}
		}
		if t = blobplan.StoredTime(shape, t); t.Equal(f.current.modTime) {
			return nil
		}
		f.current.modTime = t
		if f.dirty() {
			return nil
		}
		closed := *f.closed
		if closed.modTime, f.closed = t, &closed; shape.ModTime != nil {
			closed.serial = f.overlay.m.outbox.NextSerial()
			f.stage()
		} else if e := f.entry(); e != nil {
			f.overlay.touch(e)
		}
		return nil
	})
}

// swapFile matches vim's swap files. Vim fsyncs them as it goes and removes them
// when it ends, which a committed file would not allow.
var swapFile = regexp.MustCompile(`(^|/)\.[^/]*\.sw[a-px]x?$`)

func (f *file) isOpenSwapFile() bool { return f.writers > 0 && swapFile.MatchString(f.path) }

// Sync implements node.Syncer.
func (f *file) Sync(ctx context.Context) error {
	if err := acquire(ctx, f.busy); err != nil {
		return err
	}
	err := f.seal(nil)
	<-f.busy
	if err != nil {
		return err
	}
	f.overlay.mu.Lock()
	pending := f.entry() != nil && !f.isOpenSwapFile()
	f.overlay.mu.Unlock()
	if pending {
		err = f.overlay.sync(ctx, func(e *entry) bool { return e.file == f })
	}
	f.overlay.mu.Lock()
	defer f.overlay.mu.Unlock()
	if err == nil && !errors.Is(f.stale, errReplaced) {
		return f.stale
	}
	return err
}

// refusedFile is a file of a table that cannot be written, on a mount that could.
type refusedFile struct {
	*blobindex.File
	reason error
}

var _ node.MutableFile = refusedFile{}

func (f refusedFile) OpenWrite(context.Context, bool) (node.Writer, error) { return nil, f.reason }
func (f refusedFile) Truncate(context.Context, int64) error                { return f.reason }
func (f refusedFile) SetModTime(context.Context, time.Time) error          { return f.reason }
