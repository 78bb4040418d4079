package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// dynamicBucket is the option bucket of a table whose writer picks each new key's bucket.
const dynamicBucket = -1

// bucketEnds is one bucket's visible files at both ends.
type bucketEnds struct {
	*partitionDelta
	old, now []*manifest.Entry
	whole    bool // files that both ends have are compared too
}

func hasDynamicBuckets(schema *spec.Schema) bool {
	buckets, _ := options.Bucket.Of(schema)
	return len(schema.PrimaryKeys) > 0 && buckets == dynamicBucket
}

// keysMove reports whether an update may move a key to another partition.
func keysMove(schema *spec.Schema) bool {
	return hasDynamicBuckets(schema) &&
		slices.ContainsFunc(schema.PartitionKeys, func(key string) bool { return !slices.Contains(schema.PrimaryKeys, key) })
}

// compareRanges compares a table in which one row may come from several files:
// those that overlap in primary key or in row id.
func (c *comparison) compareRanges(ctx context.Context, deltas []*partitionDelta, sel selection) error {
	old, err := c.before.liveIn(ctx, deltas, sel)
	if err != nil {
		return err
	}
	now, err := c.after.liveIn(ctx, deltas, sel)
	if err != nil {
		return err
	}
	var compactions map[string]sum
	if c.narrow.keyed == nil {
		if compactions, err = c.compactions(ctx, deltas, sel); err != nil {
			return err
		}
	}
	var moving []stretch
	for _, d := range deltas {
		ends := bucketEnds{partitionDelta: d}
		if ends.old, err = c.before.visible(old[string(d.row)]); err != nil {
			return err
		}
		if ends.now, err = c.after.visible(now[string(d.row)]); err != nil {
			return err
		}
		if c.Whole != nil && len(ends.old) > 0 && len(ends.now) > 0 {
			if ends.whole, err = c.Whole(ctx, d.dirs); err != nil {
				return err
			}
		}
		if compacted, found := compactions[string(d.row)]; found && !ends.whole {
			if err := c.takeAppendedGroups(ctx, &ends, compacted); err != nil {
				return err
			}
		}
		stretches, err := c.stretches(ctx, ends)
		switch {
		case err != nil:
		case keysMove(c.after.Schema) && len(old) > 0 && len(now) > 0:
			moving = append(moving, stretches...)
		case c.narrow.keyed != nil && c.rebucketed(ends):
			err = c.add(ctx, c.keys, stretches...)
		default:
			err = c.addEach(ctx, stretches)
		}
		if err != nil {
			return err
		}
		c.endPartition(d.partitionID)
	}
	err = c.add(ctx, c.after.Schema.PrimaryKeys, moving...)
	c.endPartition(partitionID{})
	return err
}

// rebucketed reports whether a key of a partition may be in another bucket than it was.
func (c *comparison) rebucketed(ends bucketEnds) bool {
	all := slices.Concat(ends.old, ends.now)
	if !slices.ContainsFunc(all, func(e *manifest.Entry) bool { return e.Bucket != all[0].Bucket }) {
		return false
	}
	if slices.ContainsFunc(all, func(e *manifest.Entry) bool { return e.TotalBuckets != all[0].TotalBuckets }) {
		return true
	}
	// Dynamic buckets are assigned anew after an overwrite, which leaves no file.
	removed, _ := withoutShared(ends.old, ends.now)
	return hasDynamicBuckets(c.after.Schema) && len(removed) == len(ends.old)
}

func (c *comparison) addEach(ctx context.Context, stretches []stretch) error {
	for _, s := range stretches {
		if err := c.add(ctx, c.keys, s); err != nil {
			return err
		}
	}
	return nil
}

// stretches compares a partition, bucket by bucket.
func (c *comparison) stretches(ctx context.Context, partition bucketEnds) (found []stretch, _ error) {
	if err := c.narrow.loadSchemas(ctx, slices.Concat(partition.old, partition.now)); err != nil {
		return nil, err
	}
	buckets := map[int]*bucketEnds{}
	for i, e := range slices.Concat(partition.old, partition.now) {
		if buckets[e.Bucket] == nil {
			buckets[e.Bucket] = &bucketEnds{partitionDelta: partition.partitionDelta, whole: partition.whole}
		}
		if b := buckets[e.Bucket]; i < len(partition.old) {
			b.old = append(b.old, e)
		} else {
			b.now = append(b.now, e)
		}
	}
	compare := c.groupStretches
	if c.narrow.keyed != nil {
		compare = c.keyStretches
	}
	for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
		more, err := compare(*buckets[bucket])
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}
