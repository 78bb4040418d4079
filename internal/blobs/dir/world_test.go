package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	setting.Spell(map[setting.Name]string{setting.AllowDelete: "--allow-delete", setting.Writable: "--writable"})
	goleak.VerifyTestMain(m)
}

var (
	tableID   = catalog.Identifier{Database: "db", Object: "t"}
	errInject = errors.New("injected")
)

const (
	blobArray   = `{"type": "ARRAY", "element": "BLOB"}`
	stringArray = `{"type": "ARRAY", "element": "STRING"}`
)

// blobTable returns a writable schema with deletion vectors.
func blobTable(columns ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	schema.Options = map[string]string{"row-tracking.enabled": "true", "data-evolution.enabled": "true", "deletion-vectors.enabled": "true"}
	return schema
}

// withoutDeletionVectors returns a schema that Paimon 1.4 opens, so that a change to a value rewrites its blob file.
func withoutDeletionVectors(columns ...string) *spec.Schema {
	schema := blobTable(columns...)
	delete(schema.Options, "deletion-vectors.enabled")
	return schema
}

func fileTable() *spec.Schema { return rowedit.FileTableSchema(false) }

// settings are those of a world's outbox and Manager.
type settings struct {
	outbox.Config
	ReadOnly, AllowDelete, HoldFinderFiles bool
}

// shiftedClock is the system's, but a test can put it forward.
type shiftedClock struct{ ahead atomic.Int64 }

func (c *shiftedClock) Now() time.Time                         { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *shiftedClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// world is a table, and one Manager after another on one state directory.
type world struct {
	t         testing.TB
	ctx       context.Context
	store     storage.Store
	warehouse string
	config    settings
	column    string
	clock     shiftedClock

	faults *storetest.FaultyStore
	outbox *outbox.Outbox
	m      *Manager
	table  catalog.Table

	mu      sync.Mutex
	reports []string
}

// newWorld commits only when asked to, unless adjust sets a Settle.
func newWorld(t testing.TB, schema *spec.Schema, adjust ...func(*settings)) *world {
	t.Helper()
	return newWorldIn(t, local.New(), t.TempDir(), schema, adjust...)
}

func newWorldIn(t testing.TB, store storage.Store, warehouse string, schema *spec.Schema, adjust ...func(*settings)) *world {
	t.Helper()
	w := &world{t: t, ctx: t.Context(), store: store, warehouse: warehouse, column: blobindex.Columns(schema)[0].Name}
	w.check(store.Mkdir(w.ctx, warehouse))
	must.Get(sample.Create(w.ctx, catalogtest.Open(t, store, warehouse), tableID, schema))
	return w.start(adjust...)
}

// beside returns another mount of the same table.
func (w *world) beside(adjust ...func(*settings)) *world {
	return (&world{t: w.t, ctx: w.ctx, store: w.store, warehouse: w.warehouse, column: w.column}).start(adjust...)
}

func (w *world) start(adjust ...func(*settings)) *world {
	w.config.AllowDelete = true
	w.config.Config = outbox.Config{Dir: w.t.TempDir(), Clock: &w.clock, Settle: time.Hour, Recheck: time.Hour, OnError: func(path string, err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.reports = append(w.reports, path+": "+err.Error())
	}}
	for _, change := range adjust {
		change(&w.config)
	}
	w.open()
	w.t.Cleanup(func() { w.outbox.Stop() })
	return w
}

func noDelete(c *settings) { c.AllowDelete = false }
func eager(c *settings)    { c.Settle = time.Millisecond }

func (w *world) open() {
	w.faults = storetest.Faulty(w.store)
	c := catalogtest.Open(w.t, w.faults, w.warehouse)
	w.config.Resolve = func(ctx context.Context, id catalog.Identifier, _ string) (catalog.Table, error) {
		return c.Table(ctx, id)
	}
	w.table, _ = c.Table(w.ctx, tableID) // a test may have dropped it
	w.outbox = must.Get(outbox.Open(w.config.Config))
	config := Config{Sources: blobindex.Sources{Resolve: w.config.Resolve}, AllowDelete: w.config.AllowDelete, HoldFinderFiles: w.config.HoldFinderFiles}
	if !w.config.ReadOnly {
		config.Outbox = w.outbox
	}
	w.m = New(config)
	w.check(w.outbox.Recover(w.m.Loader()))
}

// pause lets no commit begin until resume is called.
func (w *world) pause(o *overlay) (resume func()) { return must.Get(o.queue.Pause(w.ctx)) }

// pass puts the clock forward, once the queue has seen which changes are due, and returns those that have then settled.
func (w *world) pass(o *overlay, by time.Duration) (settled []outbox.Change) {
	o.locked(func() {
		o.queue.Settled()
		w.clock.ahead.Add(int64(by))
		settled = o.queue.Settled()
	})
	return settled
}

// crash leaves what a killed process would, and starts again.
func (w *world) crash() {
	w.outbox.Stop()
	w.open()
}

func (w *world) sync() {
	w.t.Helper()
	w.check(w.outbox.Sync(w.ctx))
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func errnoOf(err error) syscall.Errno {
	var refused *refusal.Error
	switch {
	case err == nil:
		return 0
	case errors.As(err, &refused):
		return refused.Errno
	}
	return syscall.EIO
}

func (w *world) refused(err error, errno syscall.Errno, mention string) {
	w.t.Helper()
	if errnoOf(err) != errno || !strings.Contains(err.Error(), mention) {
		w.t.Fatalf("got %v (%v), want %v mentioning %q", err, errnoOf(err), errno, mention)
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("never: %s; %+v", what, w.outbox.Status())
		}
	}
}

func (w *world) reported() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.reports, "\n")
}

func (w *world) lookup(path string) (node.Node, error) {
	var at node.Node = w.m.Dir(w.table, w.column)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		in, isDir := at.(node.Dir)
		if !isDir {
			return nil, errNotDir
		}
		var err error
		if at, err = in.Lookup(w.ctx, name); err != nil {
			return nil, err
		}
	}
	return at, nil
}

func (w *world) file(path string) *file { return must.Get(w.lookup(path)).(*file) }

// in runs an operation on a path's directory and last name.
func (w *world) in(path string, do func(d *dir, ctx context.Context, name string) error) error {
	found, err := w.lookup(paths.Parent(path))
	if err != nil {
		return err
	}
	d, isDir := found.(*dir)
	if !isDir {
		return errNotDir
	}
	_, name := paths.Split(path)
	return do(d, w.ctx, name)
}

func (w *world) unlink(path string) error { return w.in(path, (*dir).Unlink) }
func (w *world) rmdir(path string) error  { return w.in(path, (*dir).Rmdir) }
func (w *world) null(path string) error   { return w.in(path, (*dir).CreateNull) }

func (w *world) mkdir(path string) error {
	return w.in(path, func(d *dir, ctx context.Context, name string) error {
		_, err := d.Mkdir(ctx, name)
		return err
	})
}

func (w *world) rename(from, to string) error {
	return w.in(from, func(d *dir, ctx context.Context, name string) error {
		return w.in(to, func(there *dir, _ context.Context, newName string) error {
			return d.Rename(ctx, name, there, newName, true)
		})
	})
}

// openWrite is open(2) with O_CREAT.
func (w *world) openWrite(path string, truncate bool) (out node.Writer, err error) {
	err = w.in(path, func(d *dir, ctx context.Context, name string) error {
		found, err := d.Lookup(ctx, name)
		if existing, isFile := found.(node.MutableFile); isFile {
			out, err = existing.OpenWrite(ctx, truncate)
		} else if err == nil {
			err = errIsDir
		} else if errors.Is(err, refusal.ErrNotFound) {
			_, out, err = d.Create(ctx, name)
		}
		return err
	})
	return out, err
}

func (w *world) writeAt(path, text string, offset int64, truncate bool) error {
	out, err := w.openWrite(path, truncate)
	if err != nil {
		return err
	}
	defer out.Close()
	return errors.Join(out.WriteAt(w.ctx, []byte(text), offset), out.Flush(w.ctx))
}

// write takes paths and contents in turn, and makes their directories.
func (w *world) write(pathsAndContents ...string) {
	w.t.Helper()
	for pair := range slices.Chunk(pathsAndContents, 2) {
		for i, c := range pair[0] {
			if c == '/' {
				if err := w.mkdir(pair[0][:i]); errnoOf(err) != syscall.EEXIST {
					w.check(err)
				}
			}
		}
		w.check(w.writeAt(pair[0], pair[1], 0, true))
	}
}

func readAll(ctx context.Context, in node.Reader, size int64) (string, error) {
	buffer := make([]byte, size+10)
	n, err := in.ReadAt(ctx, buffer, 0)
	return string(buffer[:n]), err
}

func (w *world) read(n node.Node) string {
	w.t.Helper()
	in, err := n.(node.File).Open(w.ctx)
	w.check(err)
	defer in.Close()
	text, err := readAll(w.ctx, in, n.Attr().Size)
	w.check(err)
	if int64(len(text)) != n.Attr().Size {
		w.t.Fatalf("read %d bytes of a file of %d", len(text), n.Attr().Size)
	}
	return text
}

// files maps the path of each file to its content, and that of each empty directory, with a slash, to "".
type files map[string]string

func (w *world) walk(d node.Dir, path string, into files) files {
	w.t.Helper()
	listing, err := d.List(w.ctx)
	w.check(err)
	if listing.Len() == 0 && path != "" {
		into[path+"/"] = ""
	}
	seen := map[string]bool{}
	for i := range listing.Len() {
		entry := listing.At(i)
		found, err := d.Lookup(w.ctx, entry.Name)
		if err != nil || seen[entry.Name] || found.Attr().Identity != entry.Node.Attr().Identity {
			w.t.Fatalf("%s is listed twice (%v), or as another file than Lookup finds: %v", paths.Join(path, entry.Name), seen[entry.Name], err)
		}
		seen[entry.Name] = true
		if sub, isDir := entry.Node.(node.Dir); isDir {
			w.walk(sub, paths.Join(path, entry.Name), into)
		} else {
			into[paths.Join(path, entry.Name)] = w.read(entry.Node)
		}
	}
	return into
}

// view returns the latest snapshot, past the mount's cache and faults.
func (w *world) view() *plan.View { return must.Get(plan.Latest(w.ctx, w.outside(), nil)) }

func (w *world) outside() catalog.Table {
	return must.Get(catalogtest.Open(w.t, w.store, w.warehouse).Table(w.ctx, tableID))
}

func (w *world) snapshots() int64 {
	if latest := must.Get(w.outside().LatestSnapshot(w.ctx)); latest != nil {
		return latest.ID
	}
	return 0
}

func (w *world) same(what string, got, want files) {
	w.t.Helper()
	if !maps.Equal(got, want) {
		w.t.Fatalf("%s has\n%.40q, want\n%.40q\n%s", what, got, want, w.reported())
	}
}

func (w *world) shows(want files) {
	w.t.Helper()
	w.same("the mount", w.walk(w.m.Dir(w.table, w.column), "", files{}), want)
}

func (w *world) holds(want files) {
	w.t.Helper()
	w.same("the table", w.walk(w.m.DirAt(w.view(), w.column), "", files{}), want)
}

// commits syncs, and checks the mount before and after, and the table.
func (w *world) commits(want files) {
	w.t.Helper()
	w.shows(want)
	w.sync()
	w.shows(want)
	w.holds(want)
}

// hasRows compares the rows, each as its values with spaces between and "-" for NULL.
func (w *world) hasRows(columns string, want ...string) {
	w.t.Helper()
	var got []string
	for _, split := range must.Get(read.RowsWithPaths(w.ctx, w.view(), plan.Query{Columns: strings.Fields(columns)}, blobindex.Paths)).Splits {
		reader := must.Get(split(w.ctx))
		for b, err := reader.Next(); !errors.Is(err, io.EOF); b, err = reader.Next() {
			w.check(err)
			for i := range b.Len {
				var values []string
				for _, v := range b.Columns {
					if values = append(values, "-"); !v.IsNull(i) {
						values[len(values)-1] = string(column.AppendText(nil, v, i))
					}
				}
				got = append(got, strings.Join(values, " "))
			}
		}
		reader.Close()
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the rows are\n%q, want\n%q", got, want)
	}
}

// seed appends rows as another program would. Each is "column=value ...", and a BLOB's value is its bytes.
func (w *world) seed(rows ...string) {
	w.t.Helper()
	view := w.view()
	var changes rowedit.Changes
	for _, text := range rows {
		row := rowedit.Row{Values: map[string]*column.Vector{}, Blobs: map[string]*datafile.Blob{}}
		for cell := range strings.FieldsSeq(text) {
			name, value, _ := strings.Cut(cell, "=")
			if field, _ := view.Schema.Field(name); field.Type.Kind == spec.Blob {
				row.Blobs[name] = &datafile.Blob{Source: datafile.Bytes([]byte(value))}
			} else {
				row.Values[name] = column.New(field.Type, 1)
				w.check(column.ParseText(row.Values[name], value))
			}
		}
		changes.Appends = append(changes.Appends, row)
	}
	w.check(sample.Change(w.ctx, view.Table, changes))
	w.table.Refresh()
}

// loseSnapshots removes the last n snapshots, as a writer that is about to overwrite them might as well.
func (w *world) loseSnapshots(n int64) {
	w.t.Helper()
	dir, latest := filepath.Join(w.warehouse, "db.db", "t", "snapshot"), w.snapshots()
	w.check(os.RemoveAll(filepath.Join(dir, "LATEST"))) // a lost reply leaves no hint
	for id := latest; id > latest-n; id-- {
		w.check(os.Remove(filepath.Join(dir, fmt.Sprint("snapshot-", id))))
	}
}

// lostAndFound returns the kept files by their paths below the column's directory, and all the reasons.
func (w *world) lostAndFound() (kept files, reasons string) {
	kept = files{}
	for _, incident := range w.outbox.Status().LostAndFound {
		w.check(filepath.WalkDir(incident, func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			if _, below, found := strings.Cut(path, "blobs."+w.column+"/"); found {
				kept[below] = string(must.Get(os.ReadFile(path)))
			} else {
				reasons += string(must.Get(os.ReadFile(path)))
			}
			return nil
		}))
	}
	return kept, reasons
}

// endsClean checks that a clean close leaves nothing behind.
func (w *world) endsClean() {
	w.t.Helper()
	w.check(w.outbox.Settle(w.ctx))
	w.eventually("staging is empty", func() bool { return w.outbox.Status().StagingUsed == 0 })
	if status := w.outbox.Status(); status.PendingChanges+status.AwaitingRecheck+len(status.LostAndFound)+len(w.outbox.Store().Records()) > 0 {
		w.t.Fatalf("left behind: %+v\n%s", status, w.reported())
	}
	w.check(w.outbox.Close(w.ctx))
}
