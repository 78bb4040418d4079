package tree

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/partition"
	"github.com/paimonfs/paimonfs/internal/scan"
)

const partitionFileName = "partition.json"

// partitionDir is partitions/, or the directory of some leading partition values.
type partitionDir struct {
	scope
	modTime time.Time
}

func (d *partitionDir) Attr() node.Attr { return node.Attr{ModTime: d.modTime} }

// partitions returns the live partitions at and below this directory, sorted.
func (s scope) partitions(ctx context.Context, view *scan.View) ([]scan.Partition, error) {
	query := scan.Query{Filter: s.query.Filter, Partition: s.query.Partition}
	if s.at != nil {
		// A catalog knows only the present.
		return view.Partitions(ctx, query)
	}
	return view.CatalogPartitions(ctx, query)
}

// child returns the directory that holds these partitions, which share their names down to its level.
func (d *partitionDir) child(dirs []string, partitions []scan.Partition) *partitionDir {
	child := &partitionDir{scope: d.below(dirs[len(dirs)-1])}
	child.query.Partition = dirs
	for _, p := range partitions {
		if p.LastFileTime.After(child.modTime) {
			child.modTime = p.LastFileTime
		}
	}
	return child
}

func (d *partitionDir) List(ctx context.Context) (node.Listing, error) {
	view, err := d.view(ctx)
	if err != nil || len(view.Schema.PartitionKeys) == 0 {
		return node.Entries{}, err
	}
	partitions, err := d.partitions(ctx, view)
	if err != nil || len(partitions) == 0 {
		return node.Entries{}, err
	}
	level := len(d.query.Partition)
	if level == len(view.Schema.PartitionKeys) {
		return node.Entries{{Name: partitionFileName, Node: d.describe(partitions[0])}}, nil
	}
	starts := []int{0}
	for i := 1; i < len(partitions); i++ {
		if partitions[i].Dirs[level] != partitions[i-1].Dirs[level] {
			starts = append(starts, i)
		}
	}
	starts = append(starts, len(partitions))
	return lazyListing{len(starts) - 1, func(i int) node.Entry {
		run := partitions[starts[i]:starts[i+1]]
		return node.Entry{Name: run[0].Dirs[level], Node: d.child(run[0].Dirs[:level+1], run)}
	}}, nil
}

func (d *partitionDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	level := len(d.query.Partition)
	if level > 0 {
		if found, err := d.lookupRows(ctx, name); found != nil || err != nil {
			return found, err
		}
	}
	if name != partitionFileName && !strings.Contains(name, "=") {
		return nil, node.ErrNotFound
	}
	view, err := d.view(ctx)
	if err != nil {
		return nil, err
	}
	target := d.scope
	if leaf := level == len(view.Schema.PartitionKeys); leaf != (name == partitionFileName) || leaf && level == 0 {
		return nil, node.ErrNotFound
	} else if !leaf {
		target.query.Partition, err = partition.New(view.Schema).Canonical(append(slices.Clone(d.query.Partition), name))
		if err != nil {
			return nil, node.ErrNotFound
		}
	}
	partitions, err := target.partitions(ctx, view)
	switch {
	case err != nil:
		return nil, err
	case len(partitions) == 0:
		return nil, node.ErrNotFound
	case name == partitionFileName:
		return d.describe(partitions[0]), nil
	}
	return d.child(target.query.Partition, partitions), nil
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
