package tree

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// maxListed is how many listings of parts are remembered, over all directories.
const maxListed = 256

// listedParts remembers the snapshots whose parts were listed, since their names
// are the ones that will be opened.
type listedParts struct {
	mu      sync.Mutex
	sources []listedSource // the latest used last
}

type listedSource struct {
	path string
	rows *rowSource
}

func (l *listedParts) add(path string, rows *rowSource) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sources = slices.DeleteFunc(l.sources, func(s listedSource) bool { return s.path == path && s.rows.key == rows.key })
	l.sources = append(l.sources[max(len(l.sources)+1-maxListed, 0):], listedSource{path, rows})
}

// in returns those of a directory, the latest used first.
func (l *listedParts) in(path string) (sources []*rowSource) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Backward(l.sources) {
		if s.path == path {
			sources = append(sources, s.rows)
		}
	}
	return sources
}

// hasBelow reports whether parts were listed somewhere below a directory.
func (l *listedParts) hasBelow(dir string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.sources, func(s listedSource) bool { return strings.HasPrefix(s.path, dir+"/") })
}

// droppedPartition leads to the parts that were listed in a partition before it lost its rows, and has nothing else.
func (d *partitionDir) droppedPartition() node.Dir {
	return onDemandDir(func(_ context.Context, name string) (node.Node, error) {
		if name == partsName {
			return d.partFormatsDir(), nil
		}
		if child := d.child(append(slices.Clone(d.query.Partition), name)); d.tree.listed.hasBelow(child.path) {
			return child.droppedPartition(), nil
		}
		return nil, unlessProbe(name, nearMiss("the partition has no rows any more"))
	})
}

// search finds a part in the snapshot in view, in one that was listed, or in any
// earlier one, since the name may come from another mount.
func (d *partsDir) search(ctx context.Context, find func(*partListing) node.Node) (found node.Node, _ error) {
	// One snapshot that cannot be planned must not hide the part of another.
	var failure error
	tried := map[string]bool{}
	try := func(rows *rowSource, err error) bool {
		if err == nil && !tried[rows.key] {
			tried[rows.key] = true
			var listing *partListing
			if listing, err = d.listing(ctx, rows); err == nil {
				found = find(listing)
			}
		}
		if failure = cmp.Or(failure, err); found != nil && len(tried) > 1 {
			d.tree.listed.add(d.path, rows)
		}
		return found != nil || ctx.Err() != nil
	}
	current, err := d.source(ctx)
	if try(current, err) || slices.ContainsFunc(d.tree.listed.in(d.path), func(rows *rowSource) bool { return try(rows, nil) }) {
		return found, ctx.Err()
	}
	if err == nil && current.view.IsFormatTable() {
		return nil, refusal.Errorf(syscall.EIO, "the files of this part have changed, and a format table keeps no history; list the directory again")
	}
	if err == nil {
		failure = cmp.Or(eachView(ctx, current.view, func(view *plan.View) bool { return try(d.sourceAt(ctx, view)) }), failure)
	}
	switch {
	case found != nil || ctx.Err() != nil:
		return found, ctx.Err()
	case failure != nil:
		return nil, refusal.Errorf(syscall.EIO, "this part is not of the snapshot in view, and its own cannot be read: %s", failure)
	}
	return nil, refusal.Errorf(syscall.EIO, "this part is of another directory, or of a snapshot that has expired or was rolled back; "+
		"list the directory again, and read under at/tag/ to keep a snapshot for a long job")
}

// eachView visits the table's snapshots, the newest first, until visit returns true.
// Each comes under every schema that was the latest while the snapshot was.
func eachView(ctx context.Context, latest *plan.View, visit func(*plan.View) bool) error {
	documents, err := latest.Table.Documents(ctx, catalog.SnapshotDocument)
	if err != nil {
		return err
	}
	newestSchema := latest.Schema.ID
	for _, doc := range slices.Backward(documents) {
		id, _ := strconv.ParseInt(doc.Name, 10, 64) // a snapshot's name is its id
		snapshot, err := latest.Table.Snapshot(ctx, id)
		if errors.Is(err, catalog.ErrNotFound) { // it has just expired, and the earlier ones before it
			return nil
		} else if err != nil {
			return err
		}
		view, err := latest.Under(ctx, snapshot)
		if err != nil {
			return err
		}
		for id := max(newestSchema, snapshot.SchemaID); id >= snapshot.SchemaID; id-- {
			schema, err := latest.WrittenSchema(ctx, id)
			if err != nil {
				return err
			}
			if visit(view.WithSchema(schema)) {
				return nil
			}
		}
		newestSchema = snapshot.SchemaID
	}
	return nil
}
