package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// ScanGroup plans a read of every row of one of the view's groups, the deleted
// ones too. nil columns means all.
func (v *View) ScanGroup(ctx context.Context, g *Group, columns []string) (*GroupSplit, error) {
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
	return p.groupSplit(g)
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
		split, err := p.groupSplit(g)
		if err != nil {
			return err
		}
		if at := inBucket(g.Bucket).number(g.FirstRowID); len(split.Sets) == 1 && len(split.Sets[0].Sources) == 1 {
			p.addSource(split.Sets[0].Sources[0], g.Deletion, at)
		} else {
			p.addGroup(split, at)
		}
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

func (p *planner) groupMayMatch(g *Group) bool {
	return p.filter == nil || p.filter.MayMatch(func(name string) (filter.Stats, bool) { return p.groupStats(g, p.filtered(name)) })
}

// groupStats judges a column by the file that it is read from: an older
// file's statistics are of values that have been overwritten.
func (p *planner) groupStats(g *Group, f spec.Field) (filter.Stats, bool) {
	if holders := p.holders(g.Files, f); len(holders) > 0 {
		return p.statsOf(holders[0], f)
	}
	return filter.Stats{}, false
}

// GroupStats returns what the manifests say of a column of one of the view's groups, deleted rows
// included. Min is nil unless both bounds are known.
func (v *View) GroupStats(ctx context.Context, g *Group, f spec.Field) (filter.Stats, error) {
	unknown := filter.Stats{Nulls: -1, Rows: g.RowCount}
	if g.OtherBranch {
		return unknown, nil
	}
	p := &planner{view: v, schemas: map[int64]*spec.Schema{}}
	if err := p.loadSchemas(ctx, g.Files); err != nil {
		return unknown, err
	}
	if stats, known := p.groupStats(g, f); known {
		return stats, nil
	}
	return unknown, nil
}

// groupSplit takes each column from the newest normal file that has it, else from
// the vector files.
func (p *planner) groupSplit(g *Group) (*GroupSplit, error) {
	var files [][]*manifest.Entry
	var positions [][]int
	var notInFiles []int // partition keys, row ids and columns that no file has
	held := p.columnsOf(g)
	for position, f := range p.fields {
		holders, err := p.suppliers(g, held, f)
		if err != nil {
			return nil, err
		}
		if holders == nil {
			notInFiles = append(notInFiles, position)
			continue
		}
		i := slices.IndexFunc(files, func(other []*manifest.Entry) bool { return slices.Equal(other, holders) })
		if i < 0 {
			i, files, positions = len(files), append(files, holders), append(positions, nil)
		}
		positions[i] = append(positions[i], position)
	}
	split := &GroupSplit{Branch: p.view, Group: g, Rows: RowRange{0, g.RowCount}}
	if len(files) == 0 {
		// The manifests say all there is to know.
		var err error
		split.NoFile, err = newMapping(p.view, &spec.Schema{}, &manifest.FileMeta{Name: g.name()}, p.fieldsAt(notInFiles))
		return split, err
	}
	positions[0] = append(positions[0], notInFiles...)
	slices.Sort(positions[0])
	for i, chain := range files {
		s := ColumnSet{Positions: positions[i]}
		for _, e := range chain {
			source, err := p.source(e, p.fieldsAt(s.Positions))
			if err != nil {
				return nil, err
			}
			s.Sources = append(s.Sources, source)
		}
		split.Sets = append(split.Sets, s)
	}
	return split, nil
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

// groupColumns says which of a group's files hold each column, by its id.
type groupColumns struct {
	newest  map[int]int  // among the normal files
	partly  map[int]bool // that file has only some members
	vectors map[int][]*manifest.Entry
}

func (p *planner) columnsOf(g *Group) groupColumns {
	c := groupColumns{map[int]int{}, map[int]bool{}, map[int][]*manifest.Entry{}}
	for i, e := range slices.Backward(g.Files) {
		written := p.schemas[e.File.SchemaID]
		for _, id := range partlyStored(written, &e.File) {
			c.partly[id] = true
		}
		for id := range StoredFields(written, &e.File) {
			c.newest[id] = i
			delete(c.partly, id)
		}
	}
	for _, e := range g.Vectors {
		for id := range StoredFields(p.schemas[e.File.SchemaID], &e.File) {
			c.vectors[id] = append(c.vectors[id], e)
		}
	}
	return c
}

// suppliers returns the files that give a column's values end to end, or nil.
func (p *planner) suppliers(g *Group, held groupColumns, f spec.Field) ([]*manifest.Entry, error) {
	if slices.Contains(p.view.Schema.PartitionKeys, f.Name) {
		return nil, nil
	}
	if held.partly[f.ID] {
		return nil, unsupported("column %q was updated member by member (data-evolution.nested-field.enabled), "+
			"which is not supported; compact the table, or leave the column out with select/", f.Name)
	}
	if i, found := held.newest[f.ID]; found {
		return g.Files[i : i+1], nil
	}
	// Vector files roll at their own boundaries, and newer ones replace whole older ones.
	var chain []*manifest.Entry
	var rows int64
	holders := held.vectors[f.ID]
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
