package plan

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/bucket"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Beyond these limits no bucket is skipped.
const (
	maxBucketKeys    = 10_000 // that a filter lists
	maxBucketSchemas = 1000   // in the table's history, each of which is read
)

// bucketFilter tells the buckets that can hold the keys which a filter lists. A key's
// versions are all in one bucket, so others may be dropped before a merge.
type bucketFilter struct {
	key      []spec.Field
	function bucket.Function
	keys     *column.Batch // nil if every bucket has to be read

	// The manifests of an append table need not show that a writer used the default
	// function in place of the table's, so the buckets of both are read.
	appendOnly bool

	wanted map[int]map[int]bool // by the number of buckets, which a rescale changes partition by partition
}

// inWantedBuckets returns those of a partition's files that may hold a row which passes the filter.
func (p *planner) inWantedBuckets(ctx context.Context, entries []*manifest.Entry) (_ []*manifest.Entry, err error) {
	if p.buckets == nil {
		if p.buckets, err = p.newBucketFilter(ctx); err != nil {
			return nil, err
		}
	}
	b := p.buckets
	if b.keys == nil {
		return entries, nil
	}
	var kept []*manifest.Entry
	for _, e := range entries {
		if e.Bucket < 0 || e.Bucket >= e.TotalBuckets || !storesKeyExactly(e, b.key) {
			return entries, nil
		}
		// pypaimon 1.3 has a hash of its own, and 2.1 still ignores
		// bucket-function.type. One key in another bucket shows such a writer.
		known := p.keysIn(e, b.key)
		for row := range known.Len {
			if b.function(known.Columns, row, e.TotalBuckets) != e.Bucket {
				return entries, nil
			}
		}
		allKnown := e.File.RowCount == 1 && known.Len > 0
		// A compaction keeps rows in their bucket, and hides who put them there.
		unchecked := known.Len == 0 && e.File.Source != nil && *e.File.Source == fromCompaction
		if inDoubt := b.appendOnly && !allKnown && (unchecked || mayBeOldPypaimons(&e.File)); inDoubt || b.bucketsOf(e.TotalBuckets)[e.Bucket] {
			kept = append(kept, e)
		}
	}
	return kept, nil
}

// mayBeOldPypaimons reports whether a file of an append table looks as pypaimon 1.3 leaves
// it. Java numbers the rows, and later pypaimon keeps no statistics unless it is asked to.
func mayBeOldPypaimons(file *manifest.FileMeta) bool {
	return file.ValueStatsCols == nil && file.MinSequence == file.MaxSequence
}

func (b *bucketFilter) bucketsOf(total int) map[int]bool {
	if b.wanted[total] == nil {
		buckets := map[int]bool{}
		for row := range b.keys.Len {
			if buckets[b.function(b.keys.Columns, row, total)] = true; b.appendOnly {
				buckets[bucket.Default(b.keys.Columns, row, total)] = true
			}
		}
		b.wanted[total] = buckets
	}
	return b.wanted[total]
}

func (p *planner) newBucketFilter(ctx context.Context) (*bucketFilter, error) {
	b := &bucketFilter{appendOnly: len(p.view.Schema.PrimaryKeys) == 0, wanted: map[int]map[int]bool{}}
	if b.key, b.function, _ = bucket.Of(p.view.Schema); b.key == nil {
		return b, nil
	}
	keys := p.listedKeys(b.key)
	if keys == nil {
		return b, nil
	}
	always, err := p.view.alwaysBucketedBy(ctx, b.key)
	if always {
		b.keys = keys
	}
	return b, err
}

// listedKeys returns every key that can pass the filter, or nil.
func (p *planner) listedKeys(key []spec.Field) *column.Batch {
	keys := &column.Batch{Len: 1}
	for _, f := range key {
		at := fieldWithID(p.fields, f.ID)
		if primary := p.view.Schema.PrimaryKeys; at < 0 || len(primary) > 0 && !slices.Contains(primary, f.Name) {
			return nil
		}
		listed := p.filter.Values(p.names[at])
		if listed == nil || listed.Layout != column.LayoutOf(f.Type) || listed.Type.Scale != f.Type.Scale || keys.Len*listed.Len > maxBucketKeys {
			return nil
		}
		values := column.New(f.Type, listed.Len)
		for i := range listed.Len {
			if !hasOneHash(listed, i) {
				return nil
			}
			if values.AppendFrom(listed, i); listed.Layout == column.Float && listed.Floats[i] == 0 {
				values.AppendFloat(-listed.Floats[i])
			}
		}
		var earlier, added []int
		for i := range keys.Len * values.Len {
			earlier, added = append(earlier, i/values.Len), append(added, i%values.Len)
		}
		keys = keys.Take(earlier)
		keys.Columns = append(keys.Columns, values.Take(added))
	}
	return keys
}

// hasOneHash reports whether all writers hash the same bytes for the rows that read as a value.
func hasOneHash(v *column.Vector, i int) bool {
	switch v.Layout {
	case column.Float:
		return !math.IsNaN(v.Floats[i])
	case column.Instant: // pypaimon hashes whole microseconds
		return v.Nanos[i]%1000 == 0
	case column.Wide: // and gives -128, -32768 and so on one more byte than Java
		high, low := uint64(v.Highs[i]), uint64(v.Ints[i])
		trailing := bits.TrailingZeros64(low)
		if low == 0 {
			trailing += bits.TrailingZeros64(high)
		}
		return trailing%8 != 7 || trailing+bits.OnesCount64(high)+bits.OnesCount64(low) != 128
	default:
		return v.Type.Kind != spec.Date || v.Ints[i] >= gregorianStart
	}
}

// storesKeyExactly reports whether a file gives back the key that was hashed. ORC and
// Avro may shift or round a timestamp and pad a CHAR, and text formats lose more.
func storesKeyExactly(e *manifest.Entry, key []spec.Field) bool {
	switch format.Of(e.File.Name) {
	case "parquet":
		return true
	case "orc", "avro":
		return !slices.ContainsFunc(key, func(f spec.Field) bool {
			return column.LayoutOf(f.Type) == column.Instant || f.Type.Kind == spec.Char
		})
	default:
		return false
	}
}

// alwaysBucketedBy reports whether every schema so far had fixed buckets, this key with
// these types, and one function. A compaction leaves rows in their bucket under a newer
// schema, so those of the live files do not tell. A schema that is gone says no.
func (v *View) alwaysBucketedBy(ctx context.Context, key []spec.Field) (bool, error) {
	if v.Schema.ID >= maxBucketSchemas {
		return false, nil
	}
	same := make([]bool, v.Schema.ID+1)
	group, groupCtx := safe.NewGroup(ctx, parallelManifests)
	for id := range same {
		group.Go(func() error {
			schema, err := v.Table.Schema(groupCtx, int64(id))
			if errors.Is(err, catalog.ErrNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			buckets, _ := options.Bucket.Of(schema)
			earlier, _, _ := bucket.Of(schema)
			same[id] = buckets != options.Bucket.Default && options.BucketFunction.Of(schema) == options.BucketFunction.Of(v.Schema) &&
				slices.EqualFunc(earlier, key, func(a, b spec.Field) bool { return a.ID == b.ID && sameType(a.Type, b.Type) })
			return nil
		})
	}
	err := group.Wait()
	return !slices.Contains(same, false), err
}

// keysIn returns some bucket keys that a file is known to hold: those of its first
// and last primary key, or the bounds of a key of one column.
func (p *planner) keysIn(e *manifest.Entry, key []spec.Field) *column.Batch {
	known, primary := &column.Batch{Len: 2}, BucketKeys(p.schemas[e.File.SchemaID])
	for _, f := range key {
		v, at := column.New(f.Type, 2), fieldWithID(primary, f.ID)
		if at >= 0 && column.DecodeField(e.File.MinKey, at, v) == nil && column.DecodeField(e.File.MaxKey, at, v) == nil {
			known.Columns = append(known.Columns, v)
		}
	}
	if len(known.Columns) == len(key) {
		return known
	}
	stats, ok := p.statsOf(e, key[0])
	if len(key) > 1 || !ok || stats.Min == nil || mayBeCut(stats.Min) || mayBeCut(stats.Max) {
		return &column.Batch{}
	}
	bounds := column.New(key[0].Type, 2)
	bounds.AppendFrom(stats.Min, 0)
	bounds.AppendFrom(stats.Max, 0)
	return &column.Batch{Len: 2, Columns: []*column.Vector{bounds}}
}

// mayBeCut reports whether a bound is as long as the default metadata.stats-mode keeps.
func mayBeCut(bound *column.Vector) bool {
	return bound.Layout == column.Bytes && utf8.RuneCount(bound.Bytes(0)) >= 16
}
