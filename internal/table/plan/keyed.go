package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// keyedPlan plans the buckets of a primary-key table, as Java's
// MergeTreeSplitGenerator does.
type keyedPlan struct {
	*planner
	merger *merge.Merger
	inputs []spec.Field // the columns of a run
	keys   []spec.Field

	// keyFilter is what the filter says of the primary key. It holds for all the
	// versions of a row or for none, so it may drop a file before the merge.
	keyFilter *filter.Expr
}

// keyRange is a file and its first and last keys.
type keyRange struct {
	entry     *manifest.Entry
	low, high []*column.Vector
}

func (r keyRange) position() position { return inBucket(r.entry.Bucket).keys(r.low).file(r.entry) }

func newKeyedPlan(p *planner) (*keyedPlan, error) {
	schema := p.view.Schema
	merger, err := merge.New(schema, fieldNames(p.fields))
	if err != nil {
		return nil, err
	}
	k := &keyedPlan{planner: p, merger: merger, keys: BucketKeys(schema)}
	k.inputs = slices.Concat(merger.Inputs(), []spec.Field{layout.SequenceField, layout.KindField})
	var keyNames []string
	for i, f := range p.fields {
		if slices.Contains(schema.PrimaryKeys, f.Name) {
			keyNames = append(keyNames, p.names[i])
		}
	}
	k.keyFilter = p.filter.Restrict(keyNames)
	return k, nil
}

// onlyAdds reports whether a file is known to hold no retraction.
func onlyAdds(e *manifest.Entry) bool {
	return e.File.DeleteRowCount != nil && *e.File.DeleteRowCount == 0
}

// acrossLevels reports whether a key is live in only one of the levels above 0.
func (k *keyedPlan) acrossLevels() bool {
	return options.DeletionVectors.Of(k.view.Schema) || options.MergeEngine.Of(k.view.Schema) == options.FirstRow
}

// disjoint reports whether each key of the bucket is in at most one live record.
func (k *keyedPlan) disjoint(files []*manifest.Entry) bool {
	acrossLevels := k.acrossLevels()
	return !slices.ContainsFunc(files, func(e *manifest.Entry) bool {
		return e.File.Level == 0 || !onlyAdds(e) || !acrossLevels && e.File.Level != files[0].File.Level
	})
}

// addDisjoint adds files that need no merge. Where a later file would be merged
// with them, they are cut as that merge will be, so that it disturbs few parts.
func (k *keyedPlan) addDisjoint(files []*manifest.Entry) error {
	byRows := k.acrossLevels() || options.PKClusteringOverride.Of(k.view.Schema)
	for _, e := range files {
		r, err := k.rangeOf(e)
		switch {
		case err != nil: // keys that cannot be ordered matter only to a merge
			err = k.addFile(e, appendPosition(e))
		case byRows:
			err = k.addFile(e, r.position())
		default:
			err = k.addSection([]keyRange{r})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *keyedPlan) addBucket(files []*manifest.Entry) error {
	if k.disjoint(files) {
		return k.addDisjoint(files)
	}
	if options.PKClusteringOverride.Of(k.view.Schema) {
		return unsupported("pk-clustering-override is not supported where files need a merge, as they are not sorted by key; compact the table")
	}
	var ranges []keyRange
	for _, e := range files {
		if !k.mayMatch(k.keyFilter, e) {
			continue
		}
		r, err := k.rangeOf(e)
		if err != nil {
			return fmt.Errorf("the keys of %s: %w", e.File.Name, err)
		}
		ranges = append(ranges, r)
	}
	for _, section := range sections(ranges) {
		if err := k.addSection(section); err != nil {
			return err
		}
	}
	return nil
}

func (k *keyedPlan) rangeOf(e *manifest.Entry) (keyRange, error) {
	r, written := keyRange{entry: e}, k.schemas[e.File.SchemaID]
	for i, key := range k.keys {
		stored, held := StoredField(written, &e.File, key.ID)
		if !held {
			return r, fmt.Errorf("schema %d lacks the key %q", written.ID, key.Name)
		}
		bounds := column.New(stored.Type, 2)
		err := cmp.Or(column.DecodeField(e.File.MinKey, i, bounds), column.DecodeField(e.File.MaxKey, i, bounds))
		if err == nil && !sameType(stored.Type, key.Type) {
			bounds, err = widenKey(bounds, key)
		}
		if err != nil {
			return r, err
		}
		r.low, r.high = append(r.low, bounds.Slice(0, 1)), append(r.high, bounds.Slice(1, 2))
	}
	return r, nil
}

// widenKey casts a key of an older type, if that keeps a file's keys distinct and in order.
func widenKey(v *column.Vector, key spec.Field) (*column.Vector, error) {
	from, to := v.Type, key.Type
	widerInteger := isInteger(from.Kind) && isInteger(to.Kind) && from.Kind <= to.Kind
	widerOfKind := from.Kind == to.Kind && from.Kind != spec.Char && from.Length <= to.Length &&
		from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
	if !widerInteger && !widerOfKind {
		return nil, unsupported("the primary key %q changed from %s to %s, which may reorder it", key.Name, from, to)
	}
	widen, err := cast.New(from, to)
	if err != nil {
		return nil, err
	}
	return widen(v)
}

func before(a, b []*column.Vector) bool { return column.CompareRows(a, 0, b, 0) < 0 }

// sections sorts files by key, and cuts them wherever no file spans the cut.
func sections(ranges []keyRange) [][]keyRange {
	slices.SortStableFunc(ranges, func(a, b keyRange) int {
		return cmp.Or(column.CompareRows(a.low, 0, b.low, 0), column.CompareRows(a.high, 0, b.high, 0))
	})
	var out [][]keyRange
	for len(ranges) > 0 {
		n, high := 1, ranges[0].high
		for ; n < len(ranges) && !before(high, ranges[n].low); n++ {
			if before(high, ranges[n].high) {
				high = ranges[n].high
			}
		}
		out, ranges = append(out, ranges[:n]), ranges[n:]
	}
	return out
}

// keyedFile is a file, or one key range of it.
type keyedFile struct {
	keyRange
	keys *KeyRange // nil for all; of the key column cut
	cut  int
}

// addSection adds files that overlap, in key ranges if they are too large for one part.
func (k *keyedPlan) addSection(section []keyRange) error {
	first := section[0]
	alone := len(section) == 1 && onlyAdds(first.entry)
	var cutter *keyCutter
	if !alone || !k.staysWhole(first.entry, k.deletions.of(first.entry)) {
		cutter = k.cutKeys(section)
	}
	switch {
	case cutter == nil && alone:
		return k.addFile(first.entry, first.position())
	case cutter == nil:
		at, files := place{position: first.position()}, make([]keyedFile, len(section))
		for i, r := range section {
			at.bytes, files[i].keyRange = at.bytes+k.textOf(r.entry.File.RowCount, r.entry), r
		}
		return k.addOverlap(files, at)
	case alone:
		k.atLeast += rowsLeft(first.entry.File.RowCount, k.deletions.of(first.entry))
	}
	for _, keys := range cutter.ranges() {
		at := place{position: first.position(), cut: true}
		var files []keyedFile
		for i, span := range cutter.files {
			if keys.overlaps(span.low, span.high) {
				at.bytes += span.bytesIn(keys)
				files = append(files, keyedFile{section[i], keys.within(span.low, span.high), cutter.column})
			}
		}
		if files == nil {
			continue
		}
		if keys.From != nil {
			at.position = inBucket(first.entry.Bucket).keys(first.low[:cutter.column]).from(keys.From, first.low[cutter.column]).file(files[0].entry)
		}
		if err := k.addOverlap(files, at); err != nil {
			return err
		}
	}
	return nil
}

// sourceOf prepares a read of fields from a file's key range.
func (k *keyedPlan) sourceOf(f keyedFile, fields []spec.Field, condition *filter.Expr) (Source, error) {
	if f.keys != nil {
		if f.keys.output = fieldWithID(fields, k.keys[f.cut].ID); f.keys.output < 0 {
			f.keys.output, f.keys.extra, fields = len(fields), true, append(slices.Clip(fields), k.keys[f.cut])
		}
	}
	s, err := k.source(f.entry, fields)
	if err != nil {
		return s, err
	}
	s.Keys, s.Deletion = f.keys, k.deletions.of(f.entry)
	return k.skipping(s, condition), nil
}

// addOverlap adds one split. It divides its files into as few sorted runs as
// possible, since a merge holds one file of each run open.
func (k *keyedPlan) addOverlap(files []keyedFile, at place) error {
	alone := len(files) == 1 && onlyAdds(files[0].entry)
	// These engines give one of the stored records, so one of those must match.
	if engine := options.MergeEngine.Of(k.view.Schema); (alone || engine == options.Deduplicate || engine == options.FirstRow) &&
		!slices.ContainsFunc(files, func(f keyedFile) bool { return k.mayMatch(k.filter, f.entry) }) {
		return nil
	}
	if alone {
		s, err := k.sourceOf(files[0], k.fields, k.filter)
		k.splits = append(k.splits, &FileSplit{place: at, Source: s})
		return err
	}
	var runs [][]Source
	var ends [][]*column.Vector
	for _, f := range files {
		s, err := k.sourceOf(f, k.inputs, k.keyFilter)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(ends, func(end []*column.Vector) bool { return before(end, f.low) })
		if i < 0 {
			i, runs, ends = len(runs), append(runs, nil), append(ends, nil)
		}
		runs[i], ends[i] = append(runs[i], s), f.high
	}
	// Of two records with one sequence number, that of the later run wins. Java leaves it open.
	slices.SortStableFunc(runs, func(a, b []Source) int { return lastWritten(a).Compare(lastWritten(b)) })
	k.splits = append(k.splits, &MergeSplit{place: at, Runs: runs, Merger: k.merger})
	return nil
}

func lastWritten(run []Source) time.Time {
	return slices.MaxFunc(run, func(a, b Source) int { return a.Entry.File.CreationTime.Compare(b.Entry.File.CreationTime) }).Entry.File.CreationTime
}
