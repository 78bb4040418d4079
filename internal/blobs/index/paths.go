package blobindex

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// slashStandIn is how a directory's name shows a slash in a column's name.
const slashStandIn = "\u2215"

// Paths is the read.BlobPaths that gives each value's path from the table's directory.
func Paths(ctx context.Context, view *plan.View, name string) (*read.PathColumn, error) {
	ix, err := Open(ctx, view, name, Sources{})
	if err != nil {
		return nil, err
	}
	return &read.PathColumn{
		Inputs: ix.locatingColumns(),
		Open: func(ctx context.Context) func(*column.Batch) (*column.Vector, error) {
			r := &pathReader{ix: ix, ctx: ctx}
			return r.paths
		},
	}, nil
}

// locatingColumns returns the partition keys, followed by the row id or the columns that name a row.
func (s *Shape) locatingColumns() []string {
	if s.keyed() {
		return slices.Concat(s.Schema.PartitionKeys, s.nameColumns())
	}
	return slices.Concat(s.Schema.PartitionKeys, []string{plan.RowID})
}

// pathReader makes the paths of one split's rows.
type pathReader struct {
	ix       *Index
	ctx      context.Context
	resolver *resolver // of the partition that was last seen
}

// paths takes the locatingColumns.
func (r *pathReader) paths(b *column.Batch) (*column.Vector, error) {
	ix, top := r.ix, "blobs/"
	if Columns(ix.Schema)[0].ID != ix.Column.ID {
		top = "blobs." + strings.ReplaceAll(ix.Column.Name, "/", slashStandIn) + "/"
	}
	locate := r.locator(b)
	paths := column.New(column.StringType, b.Len)
	for i := range b.Len {
		in, at, err := locate(i)
		if err != nil {
			return nil, err
		}
		it, err := in.resolve(r.ctx, at)
		if err != nil {
			return nil, err
		}
		if it.isNull() {
			paths.AppendNull()
			continue
		}
		path := in.names.path(at)
		if lost, err := in.losesClash(r.ctx, at); err != nil {
			return nil, err
		} else if lost {
			path = withID(path, in.names.id(at))
		}
		if path = in.part.prefix + path; strings.Contains(path, "%") {
			if path, err = ix.listedPath(r.ctx, path); err != nil {
				return nil, err
			}
		}
		paths.AppendString(top + path)
	}
	return paths, nil
}

// locator returns a function that finds a batch's row among the names of its partition.
func (r *pathReader) locator(b *column.Batch) func(i int) (*resolver, int, error) {
	ix, levels := r.ix, len(r.ix.Schema.PartitionKeys)
	partition := b.Columns[:levels]
	var naming []*column.Vector
	var ids []int64
	if ix.keyed() {
		naming = b.Columns[levels:]
	} else {
		ids = b.Columns[levels].Ints
	}
	keys := len(ix.keyColumns())
	return func(i int) (in *resolver, at int, err error) {
		if in = r.resolver; i == 0 || column.CompareRows(partition, i-1, partition, i) != 0 {
			if dirs := ix.Partitions.DirsOf(partition, i); in == nil || in.part.prefix != prefixOf(dirs) {
				if in, err = ix.newResolver(r.ctx, dirs); in == nil {
					return nil, 0, cmp.Or(err, errRowOrder)
				}
				r.resolver = in
			}
		}
		found := false
		if ix.keyed() {
			id := keyID(naming[:keys], i)
			at, found = in.names.find(string(ix.appendName(nil, naming, i, id)), id)
		} else if g := groupOf(in.part.groups, ids[i]); g != nil {
			at, found = in.names.find(in.names.chunks[g.place].path(uint32(ids[i]-g.first)), ids[i])
		}
		if !found {
			return nil, 0, errRowOrder
		}
		return in, at, nil
	}
}
