package blobdir

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// maxEntries bounds the memory of changes that have no bytes to count against staging.
const maxEntries = 500_000

// txn is one operation on an overlay and the snapshot under it. Its body runs
// under overlay.mu, so that it sees and changes the entries as one, but may not hold
// that across a request. A question that has not been answered yet therefore
// unlocks, asks, and fails with errRestart; the body runs again and finds the
// answer. A body asks all its questions before it changes anything.
type txn struct {
	ctx     context.Context
	overlay *overlay
	answers map[string]any

	caughtUp bool // it has asked the storage for the latest snapshot
}

var errRestart = errors.New("the operation must start again")

func (o *overlay) transact(ctx context.Context, body func(*txn) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	x := &txn{ctx: ctx, overlay: o, answers: map[string]any{}}
	for generation := o.generation; ; {
		err := body(x)
		if !errors.Is(err, errRestart) {
			o.queue.Save()
			return err
		}
		if generation != o.generation {
			generation = o.generation
			clear(x.answers)
		}
	}
}

func ask[T any](x *txn, question string, answer func() (T, error)) (T, error) {
	if known, found := x.answers[question]; found {
		return known.(T), nil
	}
	x.overlay.mu.Unlock()
	defer x.overlay.mu.Lock()
	value, err := answer()
	if err == nil {
		x.answers[question], err = value, errRestart
	}
	var none T // the caller must not go on with an answer that it got while unlocked
	return none, err
}

func askIndex[T any](x *txn, question string, answer func(*blobindex.Index) (T, error)) (T, error) {
	ix, err := x.index()
	if err != nil {
		var none T
		return none, err
	}
	return ask(x, question, func() (T, error) { return answer(ix) })
}

func (x *txn) index() (*blobindex.Index, error) {
	if x.overlay.pinned != nil {
		return x.overlay.pinned, nil
	}
	table := x.overlay.queue.Table()
	return ask(x, "index", func() (*blobindex.Index, error) { return x.overlay.latestIndex(x.ctx, table) })
}

func (o *overlay) latestIndex(ctx context.Context, table catalog.Table) (*blobindex.Index, error) {
	view, err := plan.Latest(ctx, table, o.m.config.Policy)
	if err != nil {
		return nil, err
	}
	return o.last.of(view, func() (*blobindex.Index, error) { return o.indexOf(ctx, view) })
}

func (o *overlay) indexOf(ctx context.Context, view *plan.View) (*blobindex.Index, error) {
	for _, f := range view.Schema.Fields {
		if f.ID == o.target.Field {
			return blobindex.Open(ctx, view, f.Name, o.m.config.Sources)
		}
	}
	return nil, fmt.Errorf("column %q has been dropped: %w", o.column, outbox.ErrTargetGone)
}

// refusal says why the column cannot be written, or is nil.
func (x *txn) refusal(ix *blobindex.Index) error {
	const question = "refusal"
	if _, known := x.answers[question]; !known {
		x.answers[question] = blobplan.CheckWritable(ix)
	}
	err, _ := x.answers[question].(error)
	return err
}

// writable fails if it is known that a change could not be kept or committed.
func (x *txn) writable() (*blobindex.Shape, error) {
	ix, err := x.index()
	if err != nil {
		return nil, err
	}
	if err := x.refusal(ix); err != nil {
		return nil, err
	}
	if err := x.overlay.m.outbox.Admit(x.overlay.queue.Table()); err != nil {
		return nil, err
	}
	if len(x.overlay.entries) >= maxEntries {
		return nil, refusal.Errorf(syscall.ENOSPC, "%d changes are waiting to be committed; sys/status.json says why", len(x.overlay.entries))
	}
	table := x.overlay.queue.Table()
	if _, err := ask(x, "access", func() (bool, error) { return true, outbox.CheckAccess(table) }); err != nil {
		return nil, err
	}
	x.overlay.rowsAreDirs = ix.RowsAreDirs()
	_, err = ask(x, "staging", func() (bool, error) { return true, x.overlay.m.outbox.Store().Healthy() })
	return ix.Shape, err
}

// checkUpdate fails if some columns of a committed row may not be changed.
func (x *txn) checkUpdate(columns []string) error {
	_, err := askIndex(x, fmt.Sprint("update ", columns), func(ix *blobindex.Index) (bool, error) {
		return true, rowedit.CheckUpdate(x.ctx, ix.View(), columns)
	})
	return err
}

func (x *txn) lookup(path string) (*blobindex.Entry, error) {
	return askIndex(x, "lookup "+path, func(ix *blobindex.Index) (*blobindex.Entry, error) { return ix.Lookup(x.ctx, path) })
}

func (x *txn) rows(path string) ([]*blobindex.Row, error) {
	return askIndex(x, "rows "+path, func(ix *blobindex.Index) ([]*blobindex.Row, error) { return ix.Rows(x.ctx, path) })
}

func (x *txn) list(path string) (*blobindex.Listing, error) {
	return askIndex(x, "list "+path, func(ix *blobindex.Index) (*blobindex.Listing, error) { return ix.List(x.ctx, path) })
}

// stat is what is at a path, staged changes included.
type stat struct {
	path, name string // as in entry
	isDir      bool
	file       *file            // of a writable table
	committed  *blobindex.Entry // nil for a staged file
	replaces   string           // what an entry for the path would replace
	escaped    bool             // it was found by its escaped name, which no file has
	respelled  bool             // it was found under another name than the listed one
}

func (s stat) exists() bool { return s.isDir || s.file != nil || s.committed != nil }

func (x *txn) stat(path, name string) (stat, error) {
	o := x.overlay
	s, e := stat{path: path, name: name}, o.entries[path]
	if e != nil {
		if s.replaces, s.file = e.replaces, e.file; e.file != nil {
			return s, nil
		}
	}
	committed, err := x.lookup(path)
	if err != nil {
		return s, err
	}
	if e == nil || e.kind == blobplan.RenameRow {
		s.replaces = blobplan.VersionOf(committed)
	}
	if committed != nil && committed.File != nil {
		o.yieldToFile(path)
	}
	at := o.folder(path)
	switch {
	case at != nil && at.state == made:
		if s.isDir = true; committed != nil && committed.File == nil {
			s.committed = committed
		}
	case committed == nil:
	case committed.File == nil:
		if (at == nil || at.state != removed) && (committed.Row == nil || !o.hides(path)) {
			s.isDir, s.committed = true, committed
		}
	case !o.hides(path):
		s.committed = committed
		if ix, _ := x.index(); x.refusal(ix) == nil {
			s.file = o.intern(path, committed.File, true)
		}
	}
	return s, nil
}
