package tree

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// headRows is the length of the head.* files.
const headRows = 1000

var headFormats = []render.Format{render.CSV, render.TSV, render.JSONL}

func splitFormat(name string) (stem string, format render.Format) {
	stem, extension, _ := strings.Cut(name, ".")
	return stem, render.Format(extension)
}

// lookupRows finds data.*, head.* and parts/. It returns nil and no error for any other name.
func (s scope) lookupRows(ctx context.Context, name string) (node.Node, error) {
	if name == partsName {
		return s.partFormatsDir(), nil
	}
	plain, gzip := strings.CutSuffix(name, ".gz")
	stem, format := splitFormat(plain)
	job := render.Job{Form: render.Form{Format: format, Dialect: s.dialect, Gzip: gzip}}
	switch {
	case gzip && !format.IsText():
		return nil, nil
	case stem == "data" && slices.Contains(render.Formats, format):
	case stem == "head" && slices.Contains(headFormats, format):
		job.Limit = headRows
	default:
		return nil, nil
	}
	if err := render.CheckDialect(format, s.dialect); err != nil {
		return nil, err
	}
	return s.rendered(ctx, name, func() (render.Job, error) {
		rows, err := s.source(ctx)
		if err != nil {
			return job, err
		}
		job.Key, job.ModTime = rows.key, rows.modTime
		job.Parts = func(ctx context.Context) (*parts.Set, error) { return rows.parts(ctx, format, job.Limit) }
		if len(s.query.Partition) == 0 || job.Limit > 0 {
			return job, nil
		}
		// A partition's file is known by its own parts, so that commits to the others leave it alone.
		set, err := job.Parts(ctx)
		if err != nil {
			return job, err
		}
		identity := set.Identity(job.Form.Identity(set.Fields))
		job.Key = set.Origin + " " + identity
		if len(set.Parts) > 0 {
			job.ModTime = stamped(set.ModTime(), identity)
		} else {
			job.Key = rows.key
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
	if err := s.authorize(ctx); err != nil {
		return nil, err
	}
	job, err := plan()
	if err != nil {
		return nil, err
	}
	job.Path = key.path
	return s.tree.pinnedNode(ctx, s.tree.pins.offer(key, commits, job, s.tree.renders.File(job))), nil
}

// authorize keeps a finished render from outliving the right to read its table.
func (s scope) authorize(ctx context.Context) error {
	if s.id.Object == "" {
		return nil
	}
	table, err := s.table(ctx)
	if err != nil {
		return err
	}
	return table.Authorize(ctx)
}

// listedRows returns the data files that are configured to be listed. A table
// whose rows cannot be planned has none, and its other entries still list.
func (s scope) listedRows(ctx context.Context) node.Entries {
	var entries node.Entries
	for _, format := range s.tree.config.ListData {
		name := "data." + format
		if plain, _, _ := strings.Cut(format, "."); render.CheckDialect(render.Format(plain), s.dialect) != nil {
			continue
		}
		if found, err := s.lookupRows(ctx, name); err == nil {
			entries = append(entries, node.Entry{Name: name, Node: found})
		} else if ctx.Err() == nil {
			s.tree.Report("list", path.Join(s.path, name), err)
		}
	}
	return entries
}
