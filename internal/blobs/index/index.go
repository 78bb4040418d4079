// Package blobindex shows one BLOB column of one snapshot as files: it maps each
// path to a value's bytes. docs/blobs.md has the naming rules.
//
// It reads as little as a call needs: a partition's names when something
// in that partition is asked for, and a blob file's footer when one of its rows
// is. Both are cached by the files that they come from, so a new snapshot
// reads only what is new.
package blobindex

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// parallelReads bounds the requests that one call has under way.
const parallelReads = 16

// Sources is how values that lie outside a table's own blob files are reached.
type Sources struct {
	Policy *access.Policy
	// Resolve finds the table that a BLOB view points into.
	Resolve func(ctx context.Context, id catalog.Identifier, branch string) (catalog.Table, error)
}

// Index is one BLOB column of one snapshot. It holds little itself, and is safe
// for concurrent use. Its paths are of escaped names, with no slash at either end; the top is "".
type Index struct {
	*Shape
	view    *plan.View
	sources Sources
	cacheID string       // the table, branch and column
	filter  *filter.Expr // nil for all rows
}

// Entry is a file or a directory.
type Entry struct {
	Name string
	File *File // nil for a directory
	Row  *Row  // for a directory that is an ARRAY or MAP row
}

// Open reads nothing, but checks that the table may be read.
func Open(ctx context.Context, view *plan.View, column string, sources Sources) (*Index, error) {
	shape, err := ShapeOf(ctx, view, column)
	if err != nil {
		return nil, err
	}
	if err := view.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	info := view.Table.Info()
	cacheID := fmt.Sprintf("%s|%s|%d|%s", info.Location, info.Branch, shape.Column.ID, view.Zone())
	return &Index{Shape: shape, view: view, sources: sources, cacheID: cacheID}, nil
}

// View returns the snapshot.
func (ix *Index) View() *plan.View { return ix.view }

func (ix *Index) cache() *cache.Cache { return ix.view.Table.Files().Cache() }

// Committed returns when the snapshot was made, or zero if there is none.
func (ix *Index) Committed() time.Time {
	if ix.view.Snapshot == nil {
		return time.Time{}
	}
	return time.UnixMilli(ix.view.Snapshot.TimeMillis)
}

// Lookup finds what is at a path, as Listing.Name spells it. It returns nil if nothing is.
func (ix *Index) Lookup(ctx context.Context, path string) (*Entry, error) {
	name := path[strings.LastIndexByte(path, '/')+1:]
	dirs, rest := ix.Split(path)
	if rest == "" {
		planned, err := ix.plan(ctx)
		if err != nil || path == "" {
			return nilOnError(&Entry{}, err)
		}
		if exists, err := ix.haveFiles(ctx, planned.below(path+"/")); !exists {
			return nil, err
		}
		return &Entry{Name: name}, nil
	}
	r, err := ix.resolverFor(ctx, dirs, rest, !ix.RowsAreDirs())
	if r == nil {
		return nil, err
	}
	rowName, element, inRow := strings.Cut(rest, "/")
	if !ix.RowsAreDirs() {
		rowName, inRow = rest, false
		below := r.names.prefixed(r.names.all(), rest+"/")
		if isDir, err := r.anyValue(ctx, below); err != nil || isDir && !r.selects(below) {
			return nil, err
		} else if isDir {
			return &Entry{Name: name}, nil
		}
	}
	it, found, err := r.named(ctx, rowName)
	if !found || err != nil {
		return nil, err
	}
	entry := r.entry(it, name)
	if inRow {
		return entry.Row.Lookup(ctx, element)
	}
	return &entry, nil
}

func nilOnError[T any](value *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return value, nil
}

// Rows returns the live rows that have a path as their name, newest first,
// those whose value is NULL included. For a path that ends in ~ID it returns
// that one row, whether or not it still loses a clash.
func (ix *Index) Rows(ctx context.Context, path string) ([]*Row, error) {
	dirs, rest := ix.Split(path)
	if rest == "" {
		return nil, nil
	}
	r, err := ix.resolverFor(ctx, dirs, rest, false)
	if r == nil {
		return nil, err
	}
	var rows []*Row
	for within := r.candidates(rest); within.to > within.from; within.to-- {
		if at := within.to - 1; r.live(at) {
			it, err := r.resolve(ctx, at)
			if err != nil {
				return nil, err
			}
			rows = append(rows, r.row(it))
		}
	}
	return rows, nil
}

// RowByID returns a live row of a table with row ids, or nil. It reads no names.
func (ix *Index) RowByID(ctx context.Context, id int64) (*Row, error) {
	planned, err := ix.plan(ctx)
	if err != nil {
		return nil, err
	}
	g := groupOf(planned.groups, id)
	if g == nil || g.deleted.Contains(id-g.first) {
		return nil, nil
	}
	c, err := newLoader(ix).cell(ctx, g, int(id-g.first))
	return nilOnError(&Row{ID: id, ix: ix, group: g, position: int(id - g.first), cell: c}, err)
}

// inParallel calls do for 0 to n, and returns the first error.
func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	group, inner := safe.NewGroup(ctx, parallelReads)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
