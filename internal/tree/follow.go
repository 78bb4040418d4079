package tree

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// Follow writes the changes of each new commit to out, until ctx ends or one cannot
// be given. name is a directory in changes/. If since is a POINT, the difference
// from there to the latest snapshot comes first.
func (t *Tree) Follow(ctx context.Context, out io.Writer, name, since string, interval time.Duration) error {
	found, err := t.Walk(ctx, name)
	if err != nil {
		return err
	}
	if dir, ok := found.(*changesDir); ok && dir.format.IsText() {
		err = (&follower{dir: dir, out: out}).run(ctx, since, interval)
	} else {
		err = refusal.Errorf(syscall.EINVAL, "only a table's changes/csv, changes/tsv or changes/jsonl can be followed")
	}
	return t.failedAt(ctx, "follow", name, err)
}

// follower writes the changes of one commit after another, as one file.
type follower struct {
	dir     *changesDir
	out     io.Writer
	last    *spec.Snapshot // whose changes have been written; nil before the first commit
	columns []string       // of the header; nil until it has been written
}

func (f *follower) run(ctx context.Context, since string, interval time.Duration) error {
	view, err := f.dir.latest(ctx)
	if err != nil {
		return err
	}
	if f.last = view.Snapshot; since != "" {
		kind, value, _ := strings.Cut(since, "/")
		start, err := parseSince(kind, value)
		if err == nil {
			err = f.write(ctx, start, view)
		}
		if err != nil {
			return err
		}
	}
	for {
		if err := f.catchUp(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

// catchUp writes the commits that have been made since the last call.
func (f *follower) catchUp(ctx context.Context) error {
	table, err := f.dir.table(ctx)
	if err != nil {
		return err
	}
	table.Refresh()
	latest, err := f.dir.latest(ctx)
	for err == nil {
		start, next := previousFinder(1), int64(1)
		if f.last != nil {
			start, next = bookmarkFinder(f.last.ID, fingerprint(f.last)), f.last.ID+1
		}
		if _, err := start(ctx, table); err != nil || latest.Snapshot == nil || latest.Snapshot.ID < next {
			return err
		}
		err = f.writeCommit(ctx, table, start, next)
	}
	return err
}

func (f *follower) writeCommit(ctx context.Context, table catalog.Table, start snapshotFinder, id int64) error {
	snapshot, err := table.Snapshot(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return refusal.Errorf(syscall.EIO, "there is a gap after %s: snapshot %d expired or was rolled back before it was read", bookmarkOf(f.last), id)
	} else if err != nil {
		return err
	}
	view, err := plan.At(ctx, table, snapshot, f.dir.tree.policy)
	if err != nil {
		return err
	}
	return f.write(ctx, start, view)
}

func (f *follower) write(ctx context.Context, start snapshotFinder, view *plan.View) error {
	s, form := f.dir.scope, render.Form{Format: f.dir.format}
	s.since = start
	rows, err := s.sourceAt(ctx, view)
	if err != nil {
		return err
	}
	var columns []string
	for _, field := range view.Schema.Fields {
		columns = append(columns, field.Name)
	}
	if f.columns != nil && form.Format != render.JSONL {
		if !slices.Equal(columns, f.columns) {
			return refusal.Errorf(syscall.EIO, "the columns changed after %s, and no longer fit the header; follow again from there, or follow jsonl", bookmarkOf(f.last))
		}
		form.Dialect = dialect.Dialect{NoHeader: true}
	}
	f.last, f.columns = view.Snapshot, columns
	return s.tree.renders.Stream(ctx, f.out, render.Job{Key: rows.key, Path: s.path, Form: form, Parts: func(ctx context.Context) (*parts.Set, error) {
		return rows.parts(ctx, form.Format, 0)
	}})
}
