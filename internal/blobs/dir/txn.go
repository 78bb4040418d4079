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
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// maxEntries bounds the memory of changes that have no bytes to count against staging.
const maxEntries = 500_000

// txn is one operation on a queue and the snapshot under it. Its body runs
// under q.mu, so that it sees and changes the entries as one, but may not hold
// that across a request. A question that has not been answered yet therefore
// unlocks, asks, and fails with errRestart; the body runs again and finds the
// answer. A body asks all its questions before it changes anything.
type txn struct {
	ctx     context.Context
	q       *queue
	answers map[string]any

	caughtUp bool // it has asked the storage for the latest snapshot
}

var errRestart = errors.New("the operation must start again")

func (q *queue) transact(ctx context.Context, body func(*txn) error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	x := &txn{ctx: ctx, q: q, answers: map[string]any{}}
	for generation := q.generation; ; {
		err := body(x)
		if !errors.Is(err, errRestart) {
			q.save(nil, nil)
			return err
		}
		if generation != q.generation {
			generation = q.generation
			clear(x.answers)
		}
	}
}

func ask[T any](x *txn, question string, answer func() (T, error)) (T, error) {
	if known, found := x.answers[question]; found {
		return known.(T), nil
	}
	x.q.mu.Unlock()
	defer x.q.mu.Lock()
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
	if x.q.pinned != nil {
		return x.q.pinned, nil
	}
	table := x.q.table
	return ask(x, "index", func() (*blobindex.Index, error) { return x.q.latestIndex(x.ctx, table) })
}

func (q *queue) latestIndex(ctx context.Context, table catalog.Table) (*blobindex.Index, error) {
	view, err := plan.Latest(ctx, table, q.m.config.Policy)
	if err != nil {
		return nil, err
	}
	return q.last.of(view, func() (*blobindex.Index, error) { return q.indexOf(ctx, view) })
}

func (q *queue) indexOf(ctx context.Context, view *plan.View) (*blobindex.Index, error) {
	for _, f := range view.Schema.Fields {
		if f.ID == q.target.Field {
			return blobindex.Open(ctx, view, f.Name, q.m.sources())
		}
	}
	return nil, fmt.Errorf("column %q has been dropped: %w", q.column, errTargetGone)
}

// refusal says why the column cannot be written, or is nil.
func (x *txn) refusal(ix *blobindex.Index) error {
	const question = "refusal"
	if _, known := x.answers[question]; !known {
		x.answers[question] = checkWritable(ix)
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
	if x.q.m.closing.Load() {
		return nil, refusal.Errorf(syscall.EROFS, "the mount is shutting down")
	}
	if len(x.q.entries) >= maxEntries {
		return nil, refusal.Errorf(syscall.ENOSPC, "%d changes are waiting to be committed; sys/status.json says why", len(x.q.entries))
	}
	location := x.q.table.Info().Location
	if _, err := ask(x, "access", func() (bool, error) { return true, checkAccess(location) }); err != nil {
		return nil, err
	}
	x.q.m.warnIfOverwritable(x.q.table)
	x.q.rowsAreDirs = ix.RowsAreDirs()
	_, err = ask(x, "staging", func() (bool, error) { return true, x.q.m.store.Healthy() })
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
	q := x.q
	s, e := stat{path: path, name: name}, q.entries[path]
	if e != nil {
		if s.replaces, s.file = e.replaces, e.file; e.file != nil {
			return s, nil
		}
	}
	committed, err := x.lookup(path)
	if err != nil {
		return s, err
	}
	if e == nil || e.kind == renameRow {
		s.replaces = versionOf(committed)
	}
	if committed != nil && committed.File != nil {
		q.yieldToFile(path)
	}
	at := q.folder(path)
	switch {
	case at != nil && at.state == made:
		if s.isDir = true; committed != nil && committed.File == nil {
			s.committed = committed
		}
	case committed == nil:
	case committed.File == nil:
		if (at == nil || at.state != removed) && (committed.Row == nil || !q.hides(path)) {
			s.isDir, s.committed = true, committed
		}
	case !q.hides(path):
		s.committed = committed
		if ix, _ := x.index(); x.refusal(ix) == nil {
			s.file = q.intern(path, committed.File, true)
		}
	}
	return s, nil
}

func versionOf(committed *blobindex.Entry) string {
	switch {
	case committed == nil:
		return ""
	case committed.File != nil:
		return committed.File.Version()
	case committed.Row != nil:
		return committed.Row.Version()
	}
	return ""
}
