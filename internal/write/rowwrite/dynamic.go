package rowwrite

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/table/bucket"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// assigner gives records their dynamic buckets (Paimon's HashBucketAssigner). It sorts both
// them and a partition's index by hash, and joins the two, so that neither must fit in memory.
type assigner struct {
	*job
	router *router
	keys   []int // positions among the table's columns
	sizes  bucketSizes
	memory int64 // of each sort

	sorter  *spill.Sorter // of records, each followed by its key's hash and the number of its partition
	numbers []int32
	indexes []*hashIndex // by partition
}

func newAssigner(ctx context.Context, j *job, router *router, keys []int, memory int64) (*assigner, error) {
	sizes, err := readBucketSizes(j.schema)
	hash := len(j.schema.Fields) + 1
	return &assigner{
		job: j, router: router, keys: keys, sizes: sizes, memory: memory / 2,
		sorter: spill.NewSorter(ctx, memory/2, spill.Key{Column: hash + 1}, spill.Key{Column: hash}),
	}, err
}

// add is given the number of records before the batch.
func (a *assigner) add(records *column.Batch, first int64) (err error) {
	key := records.Project(a.keys).Columns
	a.numbers = a.numbers[:0]
	for row := range records.Len {
		a.numbers = append(a.numbers, bucket.Hash(key, row))
	}
	hashed := withNumbers(records, a.numbers)
	if a.numbers, err = a.partitions.route(a.numbers[:0], records, first); err != nil {
		return err
	}
	return a.sorter.Add(withNumbers(hashed, a.numbers))
}

// assign follows the last add. It gives write each record, followed by the router's number of its bucket.
func (a *assigner) assign(ctx context.Context, view *plan.View, write func(*column.Batch) error) error {
	files, err := a.indexFiles(ctx, view)
	if err != nil {
		return err
	}
	var index *hashIndex
	err = readAhead(ctx, a.sorter, func(batch *column.Batch) error {
		return splitByNumber(batch, func(partition int32, hashed *column.Batch) error {
			if int(partition) == len(a.indexes) {
				if index != nil {
					if err := index.finish(); err != nil {
						return err
					}
				}
				index = newHashIndex(ctx, files[partition], a.sizes, a.spool, a.memory)
				a.indexes = append(a.indexes, index)
				if err := index.load(ctx, view); err != nil {
					return err
				}
			}
			records, err := a.route(index, partition, hashed)
			if err != nil {
				return err
			}
			return write(records)
		})
	})
	if err != nil || index == nil {
		return err
	}
	return cmp.Or(index.finish(), a.sorter.Close())
}

// route puts the number of each record's bucket in place of its hash.
func (a *assigner) route(index *hashIndex, partition int32, hashed *column.Batch) (*column.Batch, error) {
	last := len(hashed.Columns) - 1
	a.numbers = a.numbers[:0]
	for _, hash := range hashed.Columns[last].Ints {
		bucket, err := index.bucketOf(hash)
		if err != nil {
			return nil, err
		}
		number, fits := a.router.number(bucketID{partition, bucket})
		if !fits {
			return nil, invalid("the rows are for more than %d buckets, the limit of one commit; split them by partition", maxBuckets)
		}
		a.numbers = append(a.numbers, number)
	}
	return withNumbers(&column.Batch{Len: hashed.Len, Columns: hashed.Columns[:last]}, a.numbers), nil
}

// indexFiles returns the hash index files that the commit keeps or extends, by partition and bucket.
func (a *assigner) indexFiles(ctx context.Context, view *plan.View) ([]map[int32]manifest.IndexEntry, error) {
	files := make([]map[int32]manifest.IndexEntry, len(a.partitions.rows))
	if a.Mode == Overwrite || len(files) == 0 {
		return files, nil
	}
	entries, entriesErr := view.IndexFiles(ctx)
	live, liveErr := a.partitions.live(ctx, view)
	if err := cmp.Or(entriesErr, liveErr); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		number, found, err := a.partitions.find(entry.Partition)
		if err != nil {
			return nil, err
		}
		if !found || entry.Type != hashIndexType {
			continue
		}
		if files[number] == nil {
			files[number] = map[int32]manifest.IndexEntry{}
		}
		if _, twice := files[number][int32(entry.Bucket)]; twice {
			return nil, unsupported("bucket %d has two hash indexes, so two jobs have written to it at once; overwrite its partition", entry.Bucket)
		}
		files[number][int32(entry.Bucket)] = entry
	}
	for number, entries := range live {
		for _, entry := range entries {
			if _, indexed := files[number][int32(entry.Bucket)]; !indexed {
				return nil, unsupported("the bucket of %s has no hash index, so its keys cannot be found; overwrite its partition", entry.File.Name)
			}
		}
	}
	return files, nil
}

// edit replaces the index files of the buckets that have new keys.
func (a *assigner) edit(ctx context.Context, view *plan.View, edit *commit.Edit) error {
	files, err := a.indexFiles(ctx, view)
	if err != nil {
		return err
	}
	for number, index := range a.indexes {
		if !maps.EqualFunc(files[number], index.files, func(a, b manifest.IndexEntry) bool { return a.Name == b.Name }) {
			return ErrStale
		}
		partition := a.partitions.rows[number]
		for _, bucket := range slices.Sorted(maps.Keys(index.added)) {
			place, err := datafile.IndexPlace(view, partition, int(bucket))
			if err != nil {
				return err
			}
			if old, replaces := index.files[bucket]; replaces {
				edit.RemovedIndexes = append(edit.RemovedIndexes, old)
			}
			edit.AddedIndexes = append(edit.AddedIndexes, &commit.IndexFile{
				File:  index.file(view, bucket, place),
				Entry: manifest.IndexEntry{Partition: partition, Bucket: int(bucket), Type: hashIndexType, RowCount: index.counts[bucket]},
			})
		}
	}
	return nil
}

func (a *assigner) close() (err error) {
	if n := len(a.indexes); n > 0 {
		err = a.indexes[n-1].close()
	}
	return errors.Join(err, a.sorter.Close())
}
