package inbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

var errReadOnly = refusal.Errorf(syscall.EROFS, "loading rows needs a mount with %s", setting.Writable)

// dir is a folder, or a dialect's directory in it.
type dir struct {
	m     *Manager
	table catalog.Table
	in    place // without a name
}

var _ interface {
	node.MutableDir
	node.Syncer
	node.Timed
} = (*dir)(nil)

func (d *dir) Attr() node.Attr { return node.Attr{Writable: d.m.outbox != nil} }

// FolderName tells a command which folder this is, or is in.
func (d *dir) FolderName() string { return string(d.in.Folder) }

// look calls see under the inbox's lock, unless the table has had no load.
func (d *dir) look(ctx context.Context, see func(*inbox)) error {
	box, err := d.m.find(ctx, d.table, false)
	if box != nil && err == nil {
		box.locked(func() { see(box) })
	}
	return err
}

func (d *dir) ModTime(ctx context.Context) (changed time.Time, err error) {
	err = d.look(ctx, func(box *inbox) { changed = box.changed })
	return changed, err
}

func (d *dir) hasDialects() bool { return d.in.Folder != Rejected && d.in.Words == "" }

func (d *dir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if name == dialectsName && d.hasDialects() {
		return dialects{d}, nil
	}
	var found *file
	if err := d.look(ctx, func(box *inbox) { found = box.files[d.in.named(name)] }); err != nil || found == nil {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	return found, nil
}

func (d *dir) List(ctx context.Context) (node.Listing, error) {
	var entries node.Entries
	err := d.look(ctx, func(box *inbox) {
		for at, f := range box.files {
			if at.named("") == d.in {
				entries = append(entries, node.Entry{Name: at.Name, Node: f})
			}
		}
	})
	return sorted(entries), err
}

func sorted(entries node.Entries) node.Entries {
	slices.SortFunc(entries, func(a, b node.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b node.Entry) bool { return a.Name == b.Name })
}

func (d *dir) writable(ctx context.Context) (*inbox, error) {
	if d.m.outbox == nil {
		return nil, errReadOnly
	}
	return d.m.find(ctx, d.table, true)
}

func (d *dir) Create(ctx context.Context, name string) (node.MutableFile, node.Writer, error) {
	at := d.in.named(name)
	box, err := d.writable(ctx)
	if err == nil {
		err = box.admit(ctx, at)
	}
	if err != nil {
		return nil, nil, err
	}
	w, err := box.start(ctx, func() (place, *file, error) { return at, nil, nil })
	if err != nil {
		return nil, nil, err
	}
	return w.file, w, nil
}

func (d *dir) Mkdir(context.Context, string) (node.Dir, error) {
	return nil, refusal.Errorf(syscall.EPERM, "%s/ takes files and no directories; a partition's values are columns of the file", d.in.Folder)
}

func (d *dir) Rmdir(context.Context, string) error {
	return refusal.Errorf(syscall.EPERM, "%s/ is a part of the table's folder, and cannot be removed", dialectsName)
}

// Unlink cancels only what is still being written. See load.hide.
func (d *dir) Unlink(ctx context.Context, name string) error {
	at := d.in.named(name)
	box, err := d.writable(ctx)
	if err != nil {
		return err
	}
	box.locked(func() {
		f := box.files[at]
		if f == nil {
			err = refusal.ErrNotFound
			return
		}
		if l := f.current; l.dirty && l.size > 0 {
			l.fail(errRemoved)
		}
		f.current.hide()
	})
	box.acknowledge(ctx, at)
	return err
}

func (d *dir) Sync(ctx context.Context) error {
	box, err := d.m.find(ctx, d.table, false)
	if box == nil || err != nil {
		return err
	}
	err = box.queue.SyncClosed(ctx, func(outbox.Change) bool { return true })
	return box.queue.WithLosses(ctx, "", cmp.Or(err, d.m.outbox.Store().Sync()))
}

// dialects is as/. It opens any words, and lists those that have files.
type dialects struct{ folder *dir }

func (dialects) Attr() node.Attr { return node.Attr{} }

func (d dialects) with(words string) *dir {
	return &dir{m: d.folder.m, table: d.folder.table, in: place{Folder: d.folder.in.Folder, Words: words}}
}

func (d dialects) Lookup(_ context.Context, words string) (node.Node, error) {
	if strings.HasPrefix(words, ".") { // programs probe for these
		return nil, refusal.ErrNotFound
	}
	parsed, err := dialect.Parse(words)
	if err != nil {
		return nil, err
	}
	return d.with(parsed.String()), nil
}

func (d dialects) List(ctx context.Context) (node.Listing, error) {
	var entries node.Entries
	err := d.folder.look(ctx, func(box *inbox) {
		for at := range box.files {
			if at.Folder == d.folder.in.Folder && at.Words != "" {
				entries = append(entries, node.Entry{Name: at.Words, Node: d.with(at.Words)})
			}
		}
	})
	return sorted(entries), err
}
