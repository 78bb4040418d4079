package changes

import (
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// A change's splits are read with their own Fields, then the paths of the BLOB columns
// that are given, and then, where rows are paired by key, the places of the BLOB values.

// open reads the rows of a change that pass the filter.
func (d *difference) open(ctx context.Context, c *plan.Change) (r column.Reader, err error) {
	if c.Pairing == plan.Unpaired || c.Pairing == plan.ByValue {
		r, err = d.openOneSide(ctx, c)
	} else {
		r, err = d.openJoin(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	return column.Map(r, func(in *column.Batch) (*column.Batch, error) {
		out := in.Project(d.selected)
		if d.filter != nil {
			if kept := d.filter.Select(d.given, in); len(kept) < in.Len {
				out = out.Take(kept)
			}
		}
		return out, nil
	}), nil
}

// givenAt returns where the given columns are, after Kind, among those of a change's splits.
func (d *difference) givenAt(c *plan.Change) (positions []int) {
	stored := column.Positions(c.Fields)
	for i, name := range d.withPaths {
		stored[name] = len(c.Fields) + i
	}
	for _, f := range d.given[1:] {
		positions = append(positions, stored[f.Name])
	}
	return positions
}

func positionsOf(c *plan.Change, names []string) (positions []int) {
	stored := column.Positions(c.Fields)
	for _, name := range names {
		positions = append(positions, stored[name])
	}
	return positions
}

// openers returns the readers of some of a change's splits, with further columns.
func openers(c *plan.Change, splits []plan.Split, further []*read.PathColumn) []column.Split {
	openers := make([]column.Split, len(splits))
	for i, split := range splits {
		openers[i] = func(ctx context.Context) (column.Reader, error) {
			r, err := read.Split(ctx, split)
			if err != nil {
				return nil, err
			}
			for _, added := range further {
				inputs, derive := positionsOf(c, added.Inputs), added.Open(ctx)
				r = column.Map(r, func(in *column.Batch) (*column.Batch, error) {
					v, err := derive(in.Project(inputs))
					return &column.Batch{Len: in.Len, Columns: append(slices.Clip(in.Columns), v)}, err
				})
			}
			return r, nil
		}
	}
	return openers
}

func (d *difference) openOneSide(ctx context.Context, c *plan.Change) (column.Reader, error) {
	kinds, e, splits := column.New(Kind.Type, 1), d.ends[after], c.New
	if len(c.Old) > 0 {
		e, splits = d.ends[before], c.Old
		kinds.AppendString(deleted)
	} else {
		kinds.AppendString(inserted)
	}
	none := &chainReader{ctx: ctx}
	if onKind := d.filter.Restrict([]string{Kind.Name}); onKind != nil &&
		len(onKind.Select(d.given[:1], &column.Batch{Len: 1, Columns: []*column.Vector{kinds}})) == 0 {
		return none, nil
	}
	var r column.Reader = &chainReader{ctx: ctx, splits: openers(c, splits, e.paths)}
	if c.Pairing == plan.ByValue {
		common, err := d.cancelled(ctx, c)
		if err != nil || common.all(c.Index) {
			return none, err
		}
		r = common.without(c.Index, r)
	}
	given := d.givenAt(c)
	return column.Map(r, func(in *column.Batch) (*column.Batch, error) {
		if kinds.Len < in.Len {
			kinds = kinds.Repeat(0, in.Len)
		}
		out := in.Project(given)
		out.Columns = slices.Insert(out.Columns, 0, kinds.Slice(0, in.Len))
		return out, nil
	}), nil
}

// cancelled returns the rows that the two sides of a partition have in common. Its parts share the answer.
func (d *difference) cancelled(ctx context.Context, c *plan.Change) (*cancelled, error) {
	memory, key := d.ends[after].view.Table.Files().Cache(), "changes:cancelled:"+d.multisets[c.Among]
	if known, found := cache.Peek[*cancelled](memory, key); found {
		return known, nil
	}
	side := func(splits []plan.Split, first int) multiset {
		m := multiset{splits: openers(c, splits, nil), first: first}
		for _, split := range splits {
			for _, s := range split.Sources() {
				m.atMost += s.MostRows()
			}
		}
		return m
	}
	small, large := side(c.Among.Old, 0), side(c.Among.New, len(c.Among.Old))
	if large.atMost < small.atMost {
		small, large = large, small
	}
	// Several renders wait for the work, so it must not wait for their memory. It
	// has a budget of its own, and the renders reserve on its behalf.
	share := budget.Share(ctx)
	release, err := budget.Reserve(ctx, min(small.atMost, share/2/digestBytes)*digestBytes+share/2)
	if err != nil {
		return nil, err
	}
	defer release()
	return cache.Load(ctx, memory, key, func(ctx context.Context) (*cancelled, int64, error) {
		common, err := cancel(budget.New(2*share).Start(ctx, false), small, large, share/2)
		if err != nil {
			return nil, 0, err
		}
		return common, int64(common.rows.GetSizeInBytes()) + 8*int64(len(common.counts)), nil
	})
}

func (d *difference) openJoin(ctx context.Context, c *plan.Change) (_ column.Reader, err error) {
	keys := positionsOf(c, c.Keys)
	var sides [2]column.Reader
	for i, splits := range [][]plan.Split{before: c.Old, after: c.New} {
		sides[i] = &chainReader{ctx: ctx, splits: openers(c, splits, slices.Concat(d.ends[i].paths, d.ends[i].places))}
		if c.Pairing != plan.ByUnsortedKey {
			continue
		}
		if sides[i], err = sorted(ctx, sides[i], keys); err != nil {
			if i == after {
				sides[before].Close()
			}
			return nil, err
		}
	}
	values := len(c.Fields) + len(d.withPaths)
	same := func(old *column.Batch, i int, now *column.Batch, j int) (bool, error) {
		for at, was := range old.Columns {
			is := now.Columns[at]
			if equal(was, i, is, j) {
				continue
			}
			if at < values || was.IsNull(i) || is.IsNull(j) {
				return false, nil
			}
			if same, err := d.blobs.Same(ctx, was.Bytes(i), is.Bytes(j)); err != nil || !same {
				return false, err
			}
		}
		return true, nil
	}
	return &joinReader{cursor{rows: sides[before], keysAt: keys}, cursor{rows: sides[after], keysAt: keys}, d.givenAt(c), same}, nil
}
