package tree

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/tree/systable"
)

// headRows is the length of the head.* files.
const headRows = 1000

var (
	headFormats   = []render.Format{render.CSV, render.TSV, render.JSONL}
	systemFormats = []render.Format{render.CSV, render.JSONL}
)

func splitFormat(name string) (stem string, format render.Format) {
	stem, extension, _ := strings.Cut(name, ".")
	return stem, render.Format(extension)
}

// lookupRows finds data.* and head.*. It returns nil and no error for any other name.
func (s scope) lookupRows(ctx context.Context, name string) (node.Node, error) {
	stem, format := splitFormat(name)
	job := render.Job{Format: format}
	switch {
	case stem == "data" && slices.Contains(render.Formats, format):
	case stem == "head" && slices.Contains(headFormats, format):
		job.Limit = headRows
	default:
		return nil, nil
	}
	return s.rendered(ctx, name, func() (render.Job, error) {
		view, err := s.view(ctx)
		if err != nil {
			return job, err
		}
		condition := ""
		if s.query.Filter != nil {
			condition = s.query.Filter.String()
		}
		job.Key = fmt.Sprintf("rows %q %q %q %q", view.Key(), s.query.Partition, condition, s.query.Columns)
		job.ModTime = snapshotTime(view.Snapshot)
		job.Rows = func(ctx context.Context) (*column.Rows, error) {
			return read.RowsWithPaths(ctx, view, s.query, blobindex.Paths)
		}
		return job, nil
	})
}

// rendered returns the named file of this directory. plan is called only if the name is not pinned.
func (s scope) rendered(ctx context.Context, name string, plan func() (render.Job, error)) (node.Node, error) {
	key := s.tree.pins.leaseKey(ctx, pinKey{s.id, path.Join(s.path, name)})
	pinned, commits := s.tree.pins.find(key)
	if pinned != nil {
		return s.tree.pinnedNode(ctx, pinned), nil
	}
	// A finished render must not outlive the caller's right to read the table.
	if s.id.Object != "" {
		table, err := s.table(ctx)
		if err == nil {
			err = table.Authorize(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	job, err := plan()
	if err != nil {
		return nil, err
	}
	job.Path = key.path
	return s.tree.pinnedNode(ctx, s.tree.pins.offer(key, commits, job, s.tree.renders.File(job))), nil
}

// listedRows returns the data files that are configured to be listed. A table
// whose rows cannot be planned has none, and its other entries still list.
func (s scope) listedRows(ctx context.Context) node.Entries {
	var entries node.Entries
	for _, format := range s.tree.config.ListData {
		name := "data." + format
		if found, err := s.lookupRows(ctx, name); err == nil {
			entries = append(entries, node.Entry{Name: name, Node: found})
		} else if ctx.Err() == nil {
			s.tree.Report("list", path.Join(s.path, name), err)
		}
	}
	return entries
}

// systemDir is system/, which opens Paimon's system tables.
func (s scope) systemDir() node.Dir {
	s = s.below("system")
	return onDemandDir(func(ctx context.Context, name string) (node.Node, error) {
		stem, format := splitFormat(name)
		if stem = strings.ToLower(stem); !slices.Contains(systable.Names, stem) || !slices.Contains(systemFormats, format) {
			return nil, unlessProbe(name, nearMiss("system/ opens %s, where NAME is one of %s", withFormats("NAME", systemFormats), enumerate(systable.Names)))
		}
		return s.rendered(ctx, name, func() (render.Job, error) {
			view, err := s.view(ctx)
			if err != nil {
				return render.Job{}, err
			}
			key, rows, err := systable.Rows(ctx, view, stem)
			return render.Job{Key: fmt.Sprintf("system %s %q", stem, key), Format: format, ModTime: snapshotTime(view.Snapshot), Rows: rows}, err
		})
	})
}
