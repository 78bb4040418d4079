package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Pairing says how the rows of a Change's two sides are matched.
type Pairing int

// The pairings.
const (
	// Unpaired has one side, and all its rows are changes.
	Unpaired Pairing = iota
	// ByValue cancels equal rows, as in two multisets.
	ByValue
	// ByKey pairs rows with equal keys. Each side's splits are in key order, end to end.
	ByKey
	// ByUnsortedKey is ByKey for sides that are in no order.
	ByUnsortedKey
)

// Change is rows that may differ between two views. No key is in two Changes. It is
// the only kind of Split in the parts of a difference.
type Change struct {
	place
	Pairing  Pairing
	Old, New []Split      // Unpaired and ByValue have one split in all
	Fields   []spec.Field // what each split gives
	Keys     []string     // the columns that pair rows, if any do

	// With ByValue, the change is split Index of Among, counted through Old and then New.
	Among *Multisets
	Index int
}

// Multisets is the two sides of a partition whose rows have no key.
type Multisets struct{ Old, New []Split }

// Sources implements Split.
func (c *Change) Sources() (sources []Source) {
	for _, split := range slices.Concat(c.Old, c.New) {
		sources = append(sources, split.Sources()...)
	}
	return sources
}

// Comparing is what to compare.
type Comparing struct {
	// Query narrows the result. Unpaired changes give its Columns, which must include
	// the filter's, and may lack rows that fail the filter.
	Query
	// Compared are the columns that paired changes give, besides their keys.
	Compared []string

	// Deleted reads a deletion vector.
	Deleted func(context.Context, *View, *Deletion) (*deletion.Vector, error)
	// Whole, if set, is asked of each partition that differs. It says whether rows may
	// differ even where their files do not.
	Whole func(ctx context.Context, dirs []string) (bool, error)
}

// comparison plans one difference. One goroutine uses it.
type comparison struct {
	Comparing
	before, after *View
	keys          []string
	narrow, wide  *planner // for unpaired and paired changes; wide is nil until one is found
	old, now      deletions
	changes       []Split // of the partition at hand
	parts         []Part
}

// Compare plans the net difference from one view of a table to a later one, with the
// same schema. It reads the manifests that differ, and those of a partition in which
// files must be merged, but no data file. The parts are by ascending Order.
func Compare(ctx context.Context, before, after *View, what Comparing) ([]Part, error) {
	if err := after.CheckComparable(ctx); err != nil {
		return nil, err
	}
	c := &comparison{Comparing: what, before: before, after: after}
	schema := after.Schema
	if c.keys = fieldNames(BucketKeys(schema)); len(c.keys) == 0 && options.RowTracking.Of(schema) {
		c.keys = []string{RowID}
	}
	read, err := after.columns(c.Columns)
	if err != nil {
		return nil, err
	}
	if c.narrow, err = after.plannerFor(ctx, after, read, c.Filter); err != nil {
		return nil, err
	}
	c.narrow.limit, c.narrow.partBytes = c.Limit, cmp.Or(c.PartBytes, c.narrow.partBytes)
	chosen := c.Query
	if keysMove(schema) { // a row's kind depends on the partitions that the filter leaves out
		chosen.Filter = nil
	}
	sel, possible := after.selection(chosen)
	if !possible {
		return nil, nil
	}
	deltas, err := c.differing(ctx, before, after, sel)
	if err != nil || len(deltas) == 0 {
		return nil, err
	}
	if c.old, err = before.deletions(ctx); err != nil {
		return nil, err
	}
	c.now = c.narrow.deletions
	if len(schema.PrimaryKeys) == 0 && !options.DataEvolution.Of(schema) {
		err = c.compareAppends(ctx, deltas, sel)
	} else {
		err = c.compareRanges(ctx, deltas, sel)
	}
	slices.SortStableFunc(c.parts, func(a, b Part) int { return cmp.Compare(a.Order, b.Order) })
	return c.parts, err
}

// endPartition groups the changes that have been added.
func (c *comparison) endPartition(at partitionID) {
	c.narrow.splits, c.changes = c.changes, nil
	c.parts = append(c.parts, c.narrow.takeParts(at)...)
}

// CheckComparable refuses a view whose changes cannot be told from its own snapshots.
func (v *View) CheckComparable(ctx context.Context) error {
	if v.other != nil {
		return unsupported("changes are not supported with scan.fallback-branch or scan.primary-branch, " +
			"as the other branch's commits are in no snapshot of this one; compare two reads of data.*")
	}
	return cmp.Or(v.Table.Authorize(ctx), v.CheckSnapshots(), v.checkOptions())
}

// CheckSnapshots refuses a type of table that has no snapshots.
func (v *View) CheckSnapshots() error { return checkTableType(v.Schema) }

// Earlier returns a snapshot of the view's own branch under the view's schema. nil is the empty table.
func (v *View) Earlier(snapshot *spec.Snapshot) *View {
	return newView(v.Table, v.Schema, snapshot, v.policy)
}

// ChangedPartitions returns, in order, the directories of the partitions that q
// selects and whose files or deletion vectors differ between two views.
func ChangedPartitions(ctx context.Context, before, after *View, what Comparing) ([][]string, error) {
	sel, possible := after.selection(what.Query)
	if err := after.CheckComparable(ctx); err != nil || !possible {
		return nil, err
	}
	deltas, err := (&comparison{Comparing: what, before: before, after: after}).differing(ctx, before, after, sel)
	dirs := make([][]string, len(deltas))
	for i, d := range deltas {
		dirs[i] = d.dirs
	}
	return slices.CompactFunc(dirs, slices.Equal), err
}

// paired returns the planner of all compared columns. It has no filter, since a
// row's kind depends on the other side's row, whether or not that passes.
func (c *comparison) paired(ctx context.Context) (*planner, error) {
	if c.wide != nil {
		return c.wide, nil
	}
	names := slices.Clone(c.Compared)
	for _, key := range c.keys {
		if !slices.Contains(names, key) {
			names = append(names, key)
		}
	}
	fields, err := c.after.columns(append([]string{}, names...))
	if err != nil {
		return nil, err
	}
	if c.wide, err = c.after.plannerFor(ctx, c.after, fields, nil); err != nil {
		return nil, err
	}
	c.wide.partBytes = c.narrow.partBytes
	return c.wide, nil
}

// side is files of one end, each with the vector of the rows that are not to be read.
type side []fileRows

type fileRows struct {
	entry    *manifest.Entry
	deletion *Deletion
}

func sideOf(entries []*manifest.Entry, vectors deletions) side {
	s := make(side, len(entries))
	for i, e := range entries {
		s[i] = fileRows{e, vectors.of(e)}
	}
	return s
}

func (s side) entries() []*manifest.Entry {
	entries := make([]*manifest.Entry, len(s))
	for i, f := range s {
		entries[i] = f.entry
	}
	return entries
}

// only returns the rows of a file that are at some positions, or no file if there are none.
func only(e *manifest.Entry, positions *deletion.Vector) side {
	if positions.Cardinality() == 0 {
		return nil
	}
	others := positions.Complement(e.File.RowCount)
	return side{{e, &Deletion{Range: manifest.DeletionRange{Cardinality: new(others.Cardinality())}, Vector: others}}}
}

// splitter has a planner add the splits of some files of one side.
type splitter func(*planner, side) error

// stretch is files that are compared apart from all others.
type stretch struct {
	pairing  Pairing
	old, now side
	split    splitter
	at       position // if nil, that of its first split
}

// add adds the changes of stretches, as one if keys may have moved between them.
func (c *comparison) add(ctx context.Context, keys []string, stretches ...stretch) (err error) {
	p, change := c.narrow, Change{Keys: keys}
	if slices.ContainsFunc(stretches, func(s stretch) bool { return len(s.old) > 0 }) &&
		slices.ContainsFunc(stretches, func(s stretch) bool { return len(s.now) > 0 }) {
		if p, err = c.paired(ctx); err != nil {
			return err
		}
		if change.Pairing = stretches[0].pairing; len(stretches) > 1 {
			change.Pairing = ByUnsortedKey
		}
	}
	for _, s := range stretches {
		old, err := p.splitsOf(ctx, s.old, s.split)
		if err != nil {
			return err
		}
		now, err := p.splitsOf(ctx, s.now, s.split)
		if err != nil {
			return err
		}
		change.Old, change.New = append(change.Old, old...), append(change.New, now...)
	}
	change.Fields = p.fields
	all := slices.Concat(change.Old, change.New)
	if change.Pairing == Unpaired || change.Pairing == ByValue {
		c.addApart(change)
	} else if len(all) > 0 {
		if change.position = stretches[0].at; change.position == nil {
			change.position = all[0].placed().position
		}
		for _, split := range all {
			change.bytes += split.placed().bytes
		}
		c.changes = append(c.changes, &change)
	}
	return nil
}

// addApart adds a change for each split of one in which no row waits for another.
func (c *comparison) addApart(whole Change) {
	if whole.Pairing == ByValue {
		whole.Among = &Multisets{whole.Old, whole.New}
	}
	for i, split := range slices.Concat(whole.Old, whole.New) {
		one := whole
		one.place, one.Index, one.Old, one.New = *split.placed(), i, nil, nil
		if i < len(whole.Old) {
			one.Old = []Split{split}
		} else {
			one.New = []Split{split}
		}
		// Without keys, a partition's deleted rows come before its new ones.
		if len(c.keys) == 0 {
			one.position = append(position{byte(len(one.New))}, one.position...)
		}
		c.changes = append(c.changes, &one)
	}
}

func (p *planner) splitsOf(ctx context.Context, s side, split splitter) ([]Split, error) {
	if err := cmp.Or(ctx.Err(), p.loadSchemas(ctx, s.entries())); err != nil || len(s) == 0 {
		return nil, err
	}
	p.splits = nil
	p.use(s)
	err := split(p, s)
	return narrowed(p.splits), err
}

// narrowed cuts splits down to the rows that only chose, and drops those that have none.
func narrowed(splits []Split) []Split {
	chosen := map[*Deletion]*deletion.Vector{}
	span := func(d *Deletion, within *RowRange, rows int64) *RowRange {
		if d == nil || d.Vector == nil {
			return within
		}
		if chosen[d] == nil {
			chosen[d] = d.Vector.Complement(rows)
		}
		within = cmp.Or(within, &RowRange{0, rows})
		from, to := chosen[d].Span(within.From, within.To)
		return &RowRange{from, to}
	}
	return slices.DeleteFunc(splits, func(split Split) bool {
		var rows *RowRange
		switch s := split.(type) {
		case *FileSplit:
			s.Rows = span(s.Deletion, s.Rows, s.Entry.File.RowCount)
			rows = s.Rows
		case *GroupSplit:
			rows = span(s.Deletion, &s.Rows, s.Group.RowCount)
		case *MergeSplit:
			for _, run := range s.Runs {
				for i, source := range run {
					run[i].Rows = span(source.Deletion, source.Rows, source.Entry.File.RowCount)
				}
			}
		}
		return rows != nil && rows.From == rows.To
	})
}

// use puts a side's deletion vectors in force.
func (p *planner) use(s side) {
	p.deletions = deletions{}
	for _, f := range s {
		p.deletions[keyOf(f.entry)] = f.deletion
	}
}

// asTheyStand is the splitter of files that need no merge. A file may be there twice, for different rows.
func asTheyStand(p *planner, s side) error {
	for i := range s {
		p.use(s[i : i+1])
		if err := p.addFiles(s[i : i+1].entries()); err != nil {
			return err
		}
	}
	return nil
}
