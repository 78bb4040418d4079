package blobindex

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/scan"
	"github.com/paimonfs/paimonfs/spec"
)

// slashStandIn is how a directory's name shows a slash in a column's name.
const slashStandIn = "\u2215"

// Rows is View.Rows, with each BLOB column as a STRING: NULL, or the path of the
// value from the table's directory.
func Rows(ctx context.Context, view *scan.View, query scan.Query) (*column.Rows, error) {
	wanted := query.Columns
	if wanted == nil {
		for _, f := range view.Schema.Fields {
			wanted = append(wanted, f.Name)
		}
	}
	var filtered []string
	if query.Filter != nil {
		filtered = query.Filter.Columns()
	}
	p := &pathRows{wanted: wanted, indexes: map[string]*Index{}}
	for _, f := range Columns(view.Schema) {
		if slices.Contains(wanted, f.Name) || slices.Contains(filtered, f.Name) {
			ix, err := Open(ctx, view, f.Name, Sources{})
			if err != nil {
				return nil, err
			}
			p.indexes[f.Name], p.shape = ix, ix.Shape
			if slices.Contains(filtered, f.Name) {
				p.filter = query.Filter
			}
		}
	}
	if len(p.indexes) == 0 {
		return view.Rows(ctx, query)
	}

	needed := slices.Concat(wanted, view.Schema.PartitionKeys, []string{scan.RowID})
	if p.shape.keyed() {
		needed = slices.Concat(wanted, view.Schema.PartitionKeys, p.shape.nameColumns())
	}
	if p.filter != nil {
		needed = append(needed, filtered...)
	}
	query.Columns = []string{}
	for _, name := range needed {
		if p.indexes[name] == nil && !slices.Contains(query.Columns, name) {
			query.Columns = append(query.Columns, name)
		}
	}
	if p.filter != nil {
		query.Filter = p.filter.Restrict(query.Columns)
	}
	plain, err := view.Rows(ctx, query)
	if err != nil {
		return nil, err
	}
	return p.wrap(plain)
}

// pathRows adds paths to rows.
type pathRows struct {
	wanted  []string
	indexes map[string]*Index // by column
	shape   *Shape            // of any of them
	filter  *filter.Expr      // set if it names a BLOB column, and so is applied here
	fields  []spec.Field      // those that are read, then the BLOB columns
	read    int
}

func (p *pathRows) wrap(plain *column.Rows) (*column.Rows, error) {
	p.fields, p.read = slices.Clone(plain.Fields), len(plain.Fields)
	for _, f := range Columns(p.shape.Schema) {
		if p.indexes[f.Name] != nil {
			p.fields = append(p.fields, spec.Field{ID: f.ID, Name: f.Name, Type: column.StringType, Description: f.Description})
		}
	}
	rows := &column.Rows{}
	if p.filter == nil {
		rows.AtLeast = plain.AtLeast
	}
	for _, name := range p.wanted {
		if p.at(name) < 0 {
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no column %q", name)
		}
		rows.Fields = append(rows.Fields, p.fields[p.at(name)])
	}
	for _, split := range plain.Splits {
		rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) {
			reader, err := split(ctx)
			if err != nil {
				return nil, err
			}
			return &pathReader{Reader: reader, pathRows: p, ctx: ctx, resolvers: map[string]*resolver{}}, nil
		})
	}
	return rows, nil
}

func (p *pathRows) at(name string) int {
	return slices.IndexFunc(p.fields, func(f spec.Field) bool { return f.Name == name })
}

func (p *pathRows) pick(b *column.Batch, names []string) []*column.Vector {
	vectors := make([]*column.Vector, len(names))
	for i, name := range names {
		vectors[i] = b.Columns[p.at(name)]
	}
	return vectors
}

type pathReader struct {
	column.Reader
	*pathRows
	ctx       context.Context
	resolvers map[string]*resolver // by column, for the partition that was last seen
}

func (r *pathReader) Next() (*column.Batch, error) {
	for {
		plain, err := r.Reader.Next()
		if err != nil {
			return nil, err
		}
		b := &column.Batch{Len: plain.Len, Columns: slices.Clone(plain.Columns)}
		for _, f := range r.fields[r.read:] {
			paths, err := r.paths(r.indexes[f.Name], plain)
			if err != nil {
				return nil, err
			}
			b.Columns = append(b.Columns, paths)
		}
		out := &column.Batch{Len: b.Len, Columns: r.pick(b, r.wanted)}
		if r.filter != nil {
			out = out.Take(r.filter.Select(r.fields, b))
		}
		if out.Len > 0 {
			return out, nil
		}
	}
}

func (r *pathReader) paths(ix *Index, b *column.Batch) (*column.Vector, error) {
	top := "blobs/"
	if Columns(ix.Schema)[0].ID != ix.Column.ID {
		top = "blobs." + strings.ReplaceAll(ix.Column.Name, "/", slashStandIn) + "/"
	}
	locate := r.locator(ix, b)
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
func (r *pathReader) locator(ix *Index, b *column.Batch) func(i int) (*resolver, int, error) {
	partition := r.pick(b, ix.Schema.PartitionKeys)
	var naming []*column.Vector
	var ids []int64
	if ix.keyed() {
		naming = r.pick(b, ix.nameColumns())
	} else {
		ids = b.Columns[r.at(scan.RowID)].Ints
	}
	keys := len(ix.keyColumns())
	return func(i int) (in *resolver, at int, err error) {
		if in = r.resolvers[ix.Column.Name]; i == 0 || column.CompareRows(partition, i-1, partition, i) != 0 {
			if dirs := ix.Partitions.DirsOf(partition, i); in == nil || in.part.prefix != prefixOf(dirs) {
				if in, err = ix.newResolver(r.ctx, dirs); in == nil {
					return nil, 0, cmp.Or(err, errRowOrder)
				}
				r.resolvers[ix.Column.Name] = in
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
