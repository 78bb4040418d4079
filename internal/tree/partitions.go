package tree

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/scan"
)

const partitionFileName = "partition.json"

// partitionDir is partitions/, or the directory of some leading partition values.
type partitionDir struct {
	scope
	modTime time.Time // of a whole partition's newest file
}

func (d *partitionDir) Attr() node.Attr { return node.Attr{ModTime: d.modTime} }

// partitionQuery is the part of the scope's query that chooses partitions.
func (s scope) partitionQuery() scan.Query {
	return scan.Query{Filter: s.query.Filter, Partition: s.query.Partition}
}

// child returns the directory of some leading partition values.
func (d *partitionDir) child(dirs []string) *partitionDir {
	child := &partitionDir{scope: d.below(dirs[len(dirs)-1])}
	child.query.Partition = dirs
	return child
}

func (d *partitionDir) List(ctx context.Context) (node.Listing, error) {
	view, err := d.view(ctx)
	if err != nil || len(view.Schema.PartitionKeys) == 0 {
		return node.Entries{}, err
	}
	partitions, err := view.CatalogPartitions(ctx, d.partitionQuery())
	if err != nil || len(partitions) == 0 {
		return node.Entries{}, err
	}
	level := len(d.query.Partition)
	if level == len(view.Schema.PartitionKeys) {
		return node.Entries{{Name: partitionFileName, Node: d.describe(partitions[0])}}, nil
	}
	var firsts []int
	for i, p := range partitions {
		if i == 0 || p.Dirs[level] != partitions[i-1].Dirs[level] {
			firsts = append(firsts, i)
		}
	}
	return listEach(firsts, func(i int) node.Entry {
		p := partitions[i]
		child := d.child(p.Dirs[:level+1])
		if level+1 == len(p.Dirs) {
			child.modTime = p.LastFileTime
		}
		return node.Entry{Name: p.Dirs[level], Node: child}
	}), nil
}

func (d *partitionDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	level := len(d.query.Partition)
	if level > 0 {
		if found, err := d.lookupRows(ctx, name); found != nil || err != nil {
			return found, err
		}
	}
	view, err := d.view(ctx)
	if err != nil {
		return nil, err
	}
	keys := len(view.Schema.PartitionKeys)
	if name == partitionFileName && level == keys && keys > 0 {
		p, err := d.only(ctx, view)
		return d.describe(p), err
	}
	dirs, err := view.Layout.Canonical(append(slices.Clone(d.query.Partition), name))
	if err != nil {
		return nil, node.ErrNotFound
	}
	child := d.child(dirs)
	if len(dirs) == keys {
		p, err := child.only(ctx, view)
		child.modTime = p.LastFileTime
		return child, err
	}
	found, err := view.HasPartitions(ctx, child.partitionQuery())
	if err == nil && !found {
		err = node.ErrNotFound
	}
	return child, err
}

// only returns the partition of a directory that has a value for every key.
func (d *partitionDir) only(ctx context.Context, view *scan.View) (scan.Partition, error) {
	partitions, err := view.CatalogPartitions(ctx, d.partitionQuery())
	if len(partitions) == 0 {
		return scan.Partition{}, cmp.Or(err, node.ErrNotFound)
	}
	return partitions[0], nil
}

func (d *partitionDir) describe(p scan.Partition) node.File {
	file := newBytesFile(indentJSON(struct {
		Spec    map[string]string `json:"spec"`
		Files   int64             `json:"files"`
		Bytes   int64             `json:"bytes"`
		Records int64             `json:"records"`
	}{p.Spec, p.Files, p.Bytes, p.Records}), p.LastFileTime)
	file.attr.Expires = d.tree.ownChangesExpire()
	return file
}
