package tree

import (
	"context"
	"path"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// scope is the rows that a directory is about: a branch of a table, at some
// time, narrowed by a query. It holds names only, and resolves them on each use.
type scope struct {
	tree   *Tree
	id     catalog.Identifier
	branch string
	path   string // of the directory, from the catalog's top

	// at finds the snapshot under at/; nil means the latest.
	at func(context.Context, catalog.Table) (*spec.Snapshot, error)
	// since finds the snapshot under since/, from which the rows are the changes; nil means the rows themselves.
	since snapshotFinder
	query plan.Query

	names   []string // of the selected columns in the output; nil for their own
	dialect dialect.Dialect
}

// below returns the scope of a subdirectory, for the caller to narrow.
func (s scope) below(names ...string) scope {
	s.path = path.Join(s.path, path.Join(names...))
	return s
}

func (s scope) table(ctx context.Context) (catalog.Table, error) {
	table, err := s.tree.resolve(ctx, s.id, s.branch)
	return table, absent(err)
}

func (s scope) view(ctx context.Context) (*plan.View, error) {
	table, err := s.table(ctx)
	if err != nil {
		return nil, err
	}
	if s.at == nil {
		return plan.Latest(ctx, table, s.tree.policy)
	}
	snapshot, err := s.at(ctx, table)
	if err != nil {
		return nil, err
	}
	return plan.At(ctx, table, snapshot, s.tree.policy)
}

// rowsView is view, but also takes a format table. What needs a snapshot asks for view.
func (s scope) rowsView(ctx context.Context) (*plan.View, error) {
	if s.at != nil {
		return s.view(ctx)
	}
	table, err := s.table(ctx)
	if err != nil {
		return nil, err
	}
	return plan.Current(ctx, table, s.tree.policy)
}

// listedView is rowsView with the files that a format table has now in the scope's partitions.
func (s scope) listedView(ctx context.Context) (*plan.View, error) {
	view, err := s.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	return view.Listed(ctx, s.query)
}

// viewTime returns the time of the scope's snapshot. On the latest it never moves
// back, not even for a rollback, and all directories of a branch share it.
func (s scope) viewTime(view *plan.View) time.Time {
	if s.at != nil {
		return snapshotTime(view.Snapshot)
	}
	if view.IsFormatTable() {
		written, _ := view.Written()
		return s.tree.times.observe(s.path+"/.", versionOf(view.Key()), written)
	}
	key := path.Join(s.id.Database, s.id.Object, "at", s.branch, "latest")
	return s.tree.times.observe(key, versionOf(view.Key()), snapshotTime(view.Snapshot))
}
