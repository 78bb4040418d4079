package rowwrite

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/bucket"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// What bucket=-1 means.
const (
	unaware = -1 // with no primary key: every file is in bucket 0
	dynamic = -1 // with one: an index says which bucket has a key
)

// bucketID is a bucket of a partition, which is given by its number.
type bucketID struct{ partition, bucket int32 }

// bucketing is how a table spreads a partition's rows.
type bucketing struct {
	count    int             // the option
	key      []int           // positions among the table's columns
	function bucket.Function // nil unless there is a fixed number of buckets, above 1
}

func readBucketing(schema *spec.Schema) (bucketing, error) {
	count, err := options.Bucket.Of(schema)
	b := bucketing{count: int(count)}
	switch {
	case err != nil:
		return b, invalid("%w", err)
	case count == unaware || count == layout.PostponeBucket || count == 1:
		return b, nil
	case count <= 0 || count != int64(int32(count)):
		return b, unsupported("a table cannot have bucket=%d", count)
	}
	var key []spec.Field
	key, b.function, err = bucket.Of(schema)
	b.key = positionsOf(schema, namesOf(key))
	return b, err
}

// router numbers the buckets that there are rows for, in order of appearance.
type router struct {
	bucketing
	partitions *partitions

	buckets []bucketID
	numbers map[bucketID]int32
	routes  []int32
}

func newRouter(b bucketing, p *partitions) *router {
	return &router{bucketing: b, partitions: p, numbers: map[bucketID]int32{}}
}

// route returns the number of each row's bucket, until the next call. It is not for dynamic
// buckets. The batch starts with the table's columns, and first is the number of rows before it.
func (r *router) route(batch *column.Batch, first int64) (_ []int32, err error) {
	if r.routes, err = r.partitions.route(r.routes[:0], batch, first); err != nil {
		return nil, err
	}
	key := batch.Project(r.key).Columns
	last, number := bucketID{partition: -1}, int32(0)
	for row, partition := range r.routes {
		id := bucketID{partition: partition}
		if r.function != nil {
			id.bucket = int32(r.function(key, row, r.count))
		} else if r.count == layout.PostponeBucket {
			id.bucket = layout.PostponeBucket
		}
		if id != last {
			var fits bool
			if number, fits = r.number(id); !fits {
				return nil, tooManyBuckets(first + int64(row))
			}
		}
		r.routes[row], last = number, id
	}
	return r.routes, nil
}

// number returns false for one bucket more than maxBuckets.
func (r *router) number(id bucketID) (int32, bool) {
	number, known := r.numbers[id]
	if !known {
		number = int32(len(r.buckets))
		r.numbers[id], r.buckets = number, append(r.buckets, id)
	}
	return number, number < maxBuckets
}

func namesOf(fields []spec.Field) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// positionsOf finds columns that the table has.
func positionsOf(schema *spec.Schema, names []string) (positions []int) {
	all := column.Positions(schema.Fields)
	for _, name := range names {
		positions = append(positions, all[name])
	}
	return positions
}
