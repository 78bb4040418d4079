package tree

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const partitionFileName = "partition.json"

// partitionDir is partitions/, or the directory of some leading partition values.
type partitionDir struct {
	scope
	modTime time.Time // of a whole partition's newest file
}

func (d *partitionDir) Attr() node.Attr { return node.Attr{ModTime: d.modTime} }

// partitionLevel is a partitionDir that holds further directories.
type partitionLevel struct{ *partitionDir }

func (s scope) partitionsDir() node.Dir {
	if s.since != nil {
		return &changedPartitionDir{scope: s.below("partitions")}
	}
	return partitionLevel{&partitionDir{scope: s.below("partitions")}}
}

// ModTime is the snapshot's, which all levels share and which takes no manifest to find.
func (d partitionLevel) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.rowsView(ctx)
	if err != nil || len(view.Schema.PartitionKeys) == 0 {
		return time.Time{}, err
	}
	if !registersPartitions(view) {
		return d.viewTime(view), nil
	}
	registered, err := d.tree.times.recheck(d.path, func() error {
		_, err := d.partitions(ctx, view)
		return err
	})
	return later(d.viewTime(view), registered), err
}

// registersPartitions reports whether the partitions can change without a snapshot, in the catalog's list or as directories.
func registersPartitions(view *plan.View) bool {
	return options.MetastorePartitioned.Of(view.Schema) || view.IsFormatTable()
}

// partitions returns the partitions at and below the directory, and notes its time.
func (d *partitionDir) partitions(ctx context.Context, view *plan.View) ([]plan.Partition, error) {
	partitions, err := view.CatalogPartitions(ctx, d.partitionQuery())
	if err == nil && registersPartitions(view) && len(d.query.Partition) < len(view.Schema.PartitionKeys) {
		names := make([]string, len(partitions))
		for i, p := range partitions {
			names[i] = p.Dirs[len(d.query.Partition)]
		}
		d.tree.times.observe(d.path, versionOf(slices.Compact(names)...), time.Time{})
	}
	return partitions, err
}

// partitionQuery is the part of the scope's query that chooses partitions.
func (s scope) partitionQuery() plan.Query {
	return plan.Query{Filter: s.query.Filter, Partition: s.query.Partition}
}

// child returns the directory of some leading partition values.
func (d *partitionDir) child(dirs []string) *partitionDir {
	child := &partitionDir{scope: d.below(dirs[len(dirs)-1])}
	child.query.Partition = dirs
	return child
}

func (d *partitionDir) List(ctx context.Context) (node.Listing, error) {
	view, err := d.rowsView(ctx)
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
	var firsts []int
	for i, p := range partitions {
		if i == 0 || p.Dirs[level] != partitions[i-1].Dirs[level] {
			firsts = append(firsts, i)
		}
	}
	if registersPartitions(view) {
		d.tree.times.listed(d.path, len(firsts))
	}
	return listEach(firsts, func(i int) node.Entry {
		p := partitions[i]
		child := d.child(p.Dirs[:level+1])
		if level+1 < len(p.Dirs) {
			return node.Entry{Name: p.Dirs[level], Node: partitionLevel{child}}
		}
		child.modTime = p.LastFileTime
		return node.Entry{Name: p.Dirs[level], Node: child}
	}), nil
}

func (d *partitionDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	level := len(d.query.Partition)
	if level > 0 {
		if name == statsName {
			return d.stats(ctx)
		}
		if found, err := d.lookupRows(ctx, name); found != nil || err != nil {
			return found, err
		}
	}
	view, err := d.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	keys := len(view.Schema.PartitionKeys)
	if name == partitionFileName && level == keys && keys > 0 {
		p, err := d.only(ctx, view)
		return d.describe(p), err
	}
	if name == "latest" && level < keys {
		return d.latest(ctx, view)
	}
	found, err := d.lookupValue(ctx, view, name)
	if isBareNotFound(err) {
		err = d.missing(view.Schema.PartitionKeys, name)
	}
	return found, err
}

// latest links to the greatest value of the next key, by the key's type: hr=10 is after hr=9.
func (d *partitionDir) latest(ctx context.Context, view *plan.View) (node.Node, error) {
	partitions, err := d.partitions(ctx, view)
	if err != nil {
		return nil, err
	}
	if len(partitions) == 0 {
		return nil, nearMiss("there is no partition yet")
	}
	level := len(d.query.Partition)
	var greatest *column.Vector
	var target string
	for i, p := range partitions {
		if i > 0 && p.Dirs[level] == partitions[i-1].Dirs[level] {
			continue
		}
		values, err := view.Layout.Parse(p.Dirs[:level+1])
		if err != nil {
			return nil, err
		}
		if greatest == nil || column.Compare(values[level], 0, greatest, 0) > 0 {
			greatest, target = values[level], p.Dirs[level]
		}
	}
	return link{target: target, modTime: d.viewTime(view), expires: d.tree.ownChangesExpire()}, nil
}

// missing explains a name that is not in the directory.
func (d *partitionDir) missing(keys []string, name string) error {
	level := len(d.query.Partition)
	switch {
	case isProbe(name):
		return refusal.ErrNotFound
	case len(keys) == 0:
		return nearMiss("the table has no partition keys; its rows open one level up")
	case level == 0 && resemblesRows(name):
		return nearMiss("the rows open one level up, and in each partition")
	case level == len(keys) || resemblesRows(name) || slices.Contains([]string{"at", "where", "select", "as"}, name):
		return missingBeside(name, nil, partitionFileName, partsName)
	case !strings.HasPrefix(name, keys[level]+"="):
		return nearMiss("the names here are %s=VALUE", keys[level])
	}
	return nearMiss("no partition has rows with that value; the directory lists those that do")
}

// lookupValue finds the directory of one more partition value.
func (d *partitionDir) lookupValue(ctx context.Context, view *plan.View, name string) (node.Node, error) {
	dirs, err := view.Layout.Canonical(append(slices.Clone(d.query.Partition), name))
	if err != nil {
		return nil, refusal.ErrNotFound
	}
	child := d.child(dirs)
	found, err := child.ifLive(ctx, view)
	if isBareNotFound(err) && d.tree.listed.hasBelow(child.path) {
		return child.droppedPartition(), nil
	}
	return found, err
}

// ifLive returns the directory if it has a partition with rows.
func (d *partitionDir) ifLive(ctx context.Context, view *plan.View) (node.Node, error) {
	if len(d.query.Partition) == len(view.Schema.PartitionKeys) {
		p, err := d.only(ctx, view)
		d.modTime = p.LastFileTime
		return d, err
	}
	found, err := view.HasPartitions(ctx, d.partitionQuery())
	if err == nil && !found {
		err = refusal.ErrNotFound
	}
	return partitionLevel{d}, err
}

// only returns the partition of a directory that has a value for every key.
func (d *partitionDir) only(ctx context.Context, view *plan.View) (plan.Partition, error) {
	partitions, err := view.CatalogPartitions(ctx, d.partitionQuery())
	if len(partitions) == 0 {
		return plan.Partition{}, cmp.Or(err, refusal.ErrNotFound)
	}
	return partitions[0], nil
}

func (d *partitionDir) describe(p plan.Partition) node.File {
	file := newBytesFile(indentJSON(struct {
		Spec    map[string]string `json:"spec"`
		Files   int64             `json:"files"`
		Bytes   int64             `json:"bytes"`
		Records int64             `json:"records"`
	}{p.Spec, p.Files, p.Bytes, p.Records}), p.LastFileTime)
	file.attr.Expires = d.tree.ownChangesExpire()
	return file
}
