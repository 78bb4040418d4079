package tree

import (
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/cache"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// rowSource is a scope's rows at one moment. Making one reads no manifest.
type rowSource struct {
	scope   scope
	view    *plan.View
	key     string // names the rows' content and place, across restarts
	modTime time.Time
	plan    func(context.Context, plan.Query) (*parts.Set, error)
}

// source resolves the scope's rows.
func (s scope) source(ctx context.Context) (*rowSource, error) {
	view, err := s.listedView(ctx)
	if err != nil {
		return nil, err
	}
	return s.sourceAt(ctx, view)
}

// sourceAt gives the scope's rows as of a view of its table.
func (s scope) sourceAt(ctx context.Context, view *plan.View) (*rowSource, error) {
	if s.since != nil {
		return s.changesAt(ctx, view)
	}
	written, version := view.Written()
	return &rowSource{
		scope: s, view: view, key: fmt.Sprintf("rows %q %s", view.Key(), s.queryKey()), modTime: stamped(written, version),
		plan: func(ctx context.Context, q plan.Query) (*parts.Set, error) {
			return parts.Of(ctx, view, q, blobindex.Paths)
		},
	}, nil
}

// queryKey names how the scope narrows and labels its rows.
func (s scope) queryKey() string {
	condition := ""
	if s.query.Filter != nil {
		condition = s.query.Filter.String()
	}
	return fmt.Sprintf("%q %q %q %q", s.query.Partition, condition, s.query.Columns, s.names)
}

// parts plans the rows for a file of a format. limit is 0 for all of them.
func (r *rowSource) parts(ctx context.Context, format render.Format, limit int64) (*parts.Set, error) {
	q, files := r.scope.query, r.view.Table.Files()
	q.Limit, q.WholeFiles, q.PartBytes = limit, format == render.Parquet, r.scope.tree.config.PartBytes
	// A set reads through the files of the view that planned it, and their credentials.
	key := fmt.Sprintf("tree:parts %p %d %t %d %s", files, q.Limit, q.WholeFiles, q.PartBytes, r.key)
	return cache.Load(ctx, files.Cache(), key, func(ctx context.Context) (*parts.Set, int64, error) {
		set, err := r.plan(ctx, q)
		if err != nil {
			return nil, 0, err
		}
		return set.Renamed(r.scope.names), set.Size(), nil
	})
}

// stamped fills what a time has below milliseconds from the identity of a file's
// bytes. Deleting rows, or a rollback, can change them and leave the newest data file as it was.
func stamped(moment time.Time, identity string) time.Time {
	if moment.IsZero() {
		return moment
	}
	return moment.Truncate(time.Millisecond).Add(time.Duration(xxhash.Sum64String(identity) % uint64(time.Millisecond)))
}

// wholeJob is a file of rows that have no parts.
func wholeJob(key string, format render.Format, modTime time.Time, rows func(context.Context) (*column.Rows, error)) render.Job {
	return render.Job{Key: key, Form: render.Form{Format: format}, ModTime: modTime, Parts: func(ctx context.Context) (*parts.Set, error) {
		all, err := rows(ctx)
		if err != nil {
			return nil, err
		}
		return parts.Whole(key, all), nil
	}}
}
