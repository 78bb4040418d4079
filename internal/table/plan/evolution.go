package scan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// strand is some columns of a group, and the files that hold them end to end.
type strand struct {
	positions []int
	sources   []source
}

// groupRead is how to put a group's rows together.
type groupRead struct {
	group   *Group
	columns int
	strands []strand

	// blank makes the columns if there is no strand.
	blank *mapping
}

// ReadGroup reads every row of one of the view's groups, the deleted ones too.
// nil columns means all.
func (v *View) ReadGroup(ctx context.Context, g *Group, columns []string) (column.Reader, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	fields, err := v.columns(columns)
	if err != nil {
		return nil, err
	}
	branch := v
	if g.OtherBranch {
		branch = v.other
	}
	p, err := v.plannerFor(ctx, branch, fields, nil)
	if err != nil {
		return nil, err
	}
	if err := p.loadSchemas(ctx, slices.Concat(g.Files, g.Vectors)); err != nil {
		return nil, err
	}
	read, err := p.groupRead(g)
	if err != nil {
		return nil, err
	}
	return read.open(ctx)
}

func (p *planner) addGroups(partition partitionID, bucket []*manifest.Entry) error {
	groups, err := p.groups(partition, bucket)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if !p.groupMayMatch(g) {
			continue
		}
		read, err := p.groupRead(g)
		if err != nil {
			return err
		}
		if len(read.strands) == 1 && len(read.strands[0].sources) == 1 {
			p.addSource(read.strands[0].sources[0], g.Deletion)
			continue
		}
		view := p.view
		p.atLeast += rowsLeft(g.RowCount, g.Deletion)
		p.splits = append(p.splits, func(ctx context.Context) (column.Reader, error) {
			deleted, err := view.deleted(ctx, g.Deletion)
			if err != nil {
				return nil, err
			}
			r, err := read.open(ctx)
			if err != nil {
				return nil, err
			}
			return withoutDeleted(r, deleted, 0), nil
		})
	}
	return nil
}

// holders returns those of files, in order, that hold a column.
func (p *planner) holders(files []*manifest.Entry, f spec.Field) []*manifest.Entry {
	return slices.DeleteFunc(slices.Clone(files), func(e *manifest.Entry) bool {
		_, held := StoredField(p.schemas[e.File.SchemaID], &e.File, f.ID)
		return !held
	})
}

// groupMayMatch judges each column by the file that it is read from: an older
// file's statistics are of values that have been overwritten.
func (p *planner) groupMayMatch(g *Group) bool {
	return p.filter == nil || p.filter.MayMatch(func(name string) (filter.Stats, bool) {
		f := p.filtered(name)
		if holders := p.holders(g.Files, f); len(holders) > 0 {
			return p.statsOf(holders[0], f)
		}
		return filter.Stats{}, false
	})
}

// groupRead takes each column from the newest normal file that has it, else from
// the vector files.
func (p *planner) groupRead(g *Group) (*groupRead, error) {
	var files [][]*manifest.Entry
	var positions [][]int
	var loose []int // partition keys, row ids and columns that no file has
	for position, f := range p.fields {
		holders, err := p.suppliers(g, f)
		if err != nil {
			return nil, err
		}
		if holders == nil {
			loose = append(loose, position)
			continue
		}
		i := slices.IndexFunc(files, func(other []*manifest.Entry) bool { return slices.Equal(other, holders) })
		if i < 0 {
			i, files, positions = len(files), append(files, holders), append(positions, nil)
		}
		positions[i] = append(positions[i], position)
	}
	read := &groupRead{group: g, columns: len(p.fields)}
	if len(files) == 0 {
		// The manifests say all there is to know.
		var err error
		read.blank, err = newMapping(p.view, &spec.Schema{}, &manifest.FileMeta{Name: g.name()}, p.fieldsAt(loose))
		return read, err
	}
	positions[0] = append(positions[0], loose...)
	slices.Sort(positions[0])
	for i, chain := range files {
		s := strand{positions: positions[i]}
		for _, e := range chain {
			source, err := p.source(e, p.fieldsAt(s.positions))
			if err != nil {
				return nil, err
			}
			s.sources = append(s.sources, source)
		}
		read.strands = append(read.strands, s)
	}
	return read, nil
}

func (g *Group) name() string {
	return fmt.Sprintf("the group of row ids %d to %d", g.FirstRowID, g.FirstRowID+g.RowCount-1)
}

func (p *planner) fieldsAt(positions []int) []spec.Field {
	fields := make([]spec.Field, len(positions))
	for i, position := range positions {
		fields[i] = p.fields[position]
	}
	return fields
}

// suppliers returns the files that give a column's values end to end, or nil.
func (p *planner) suppliers(g *Group, f spec.Field) ([]*manifest.Entry, error) {
	if slices.Contains(p.view.Schema.PartitionKeys, f.Name) {
		return nil, nil
	}
	for i, e := range g.Files {
		written := p.schemas[e.File.SchemaID]
		if _, held := StoredField(written, &e.File, f.ID); held {
			return g.Files[i : i+1], nil
		}
		if holdsPartOf(written, &e.File, f.ID) {
			return nil, unsupported("column %q was updated member by member (data-evolution.nested-field.enabled), "+
				"which is not supported; compact the table, or leave the column out with select/", f.Name)
		}
	}
	// Vector files roll at their own boundaries, and newer ones replace whole older ones.
	var chain []*manifest.Entry
	var rows int64
	holders := p.holders(g.Vectors, f)
	for _, e := range holders {
		overlaps := func(newer *manifest.Entry) bool { return firstRow(e) < endRow(newer) && firstRow(newer) < endRow(e) }
		if !slices.ContainsFunc(chain, overlaps) {
			chain, rows = append(chain, e), rows+e.File.RowCount
		}
	}
	if len(holders) > 0 && rows != g.RowCount {
		return nil, unsupported("the newest vector files of column %q cover only part of %s; compact the table", f.Name, g.name())
	}
	slices.SortFunc(chain, func(a, b *manifest.Entry) int { return cmp.Compare(firstRow(a), firstRow(b)) })
	return chain, nil
}

func (r *groupRead) open(ctx context.Context) (column.Reader, error) {
	if r.blank != nil {
		constants, err := r.blank.constants(r.group.Partition)
		return &blankReader{group: r.group, mapping: r.blank, constants: constants}, err
	}
	zip := &zipReader{columns: r.columns}
	for _, s := range r.strands {
		zip.parts = append(zip.parts, zipPart{rows: &chainReader{ctx: ctx, sources: s.sources}, positions: s.positions})
	}
	return zip, nil
}

// blankReader gives a group's rows when no column that is asked for is in a file.
type blankReader struct {
	group     *Group
	mapping   *mapping
	constants []*column.Vector
	position  int64
}

func (r *blankReader) Next() (*column.Batch, error) {
	n := int(min(r.group.RowCount-r.position, column.BatchRows))
	if n == 0 {
		return nil, io.EOF
	}
	stored := &column.Batch{Len: n}
	for _, f := range r.mapping.stored {
		stored.Columns = append(stored.Columns, column.Nulls(f.Type, n))
	}
	r.position += int64(n)
	return r.mapping.apply(stored, r.constants, &manifest.FileMeta{FirstRowID: &r.group.FirstRowID}, r.position-int64(n))
}

func (r *blankReader) Close() error { return nil }
