package rowwrite

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// hashIndexType is that of a file of the hashes of a dynamic bucket's keys: big-endian, in any order.
	hashIndexType = "HASH"
	hashBytes     = 4

	// overflowKeys is how many keys a full bucket takes at a time, once no bucket can be added.
	overflowKeys = 4096
)

// bucketSizes are the options of dynamic buckets.
type bucketSizes struct {
	keys    int64 // that fill a bucket
	buckets int64 // the most in a partition
}

func readBucketSizes(schema *spec.Schema) (bucketSizes, error) {
	keys, keysErr := options.DynamicBucketRows.Of(schema)
	buckets, bucketsErr := options.DynamicMaxBuckets.Of(schema)
	if err := cmp.Or(keysErr, bucketsErr); err != nil {
		return bucketSizes{}, invalid("%w", err)
	}
	if buckets <= 0 || buckets > math.MaxInt16 { // Java keeps a bucket in a short
		buckets = math.MaxInt16
	}
	return bucketSizes{keys: max(keys, 1), buckets: buckets}, nil
}

// hashIndex says which bucket of one partition has a hash (Paimon's PartitionIndex).
type hashIndex struct {
	files  map[int32]manifest.IndexEntry // by bucket, before the commit
	added  map[int32][]*spooled          // the hashes to put after those
	counts map[int32]int64               // of both
	sizes  bucketSizes
	spool  *spool

	stored          *spill.Sorter // the hash and bucket of each entry of files; nil after the last
	hashes, buckets []int64       // what is left of its current batch

	lastHash   int64 // that was asked for
	lastBucket int32

	filling int32 // the bucket that new hashes go to
	room    int64 // in it
	out     *spoolWriter
}

func newHashIndex(ctx context.Context, files map[int32]manifest.IndexEntry, sizes bucketSizes, spool *spool, memory int64) *hashIndex {
	return &hashIndex{
		files: files, added: map[int32][]*spooled{}, counts: map[int32]int64{}, sizes: sizes, spool: spool,
		stored: spill.NewSorter(ctx, memory, spill.Key{}), lastHash: math.MinInt64,
	}
}

func (x *hashIndex) load(ctx context.Context, view *plan.View) error {
	for _, bucket := range slices.Sorted(maps.Keys(x.files)) {
		err := readHashes(ctx, view, x.files[bucket], func(data []byte) error {
			n := len(data) / hashBytes
			hashes, buckets := column.New(column.IntType, n), column.New(column.IntType, n)
			for hash := range slices.Chunk(data, hashBytes) {
				hashes.AppendInt(int64(int32(binary.BigEndian.Uint32(hash))))
				buckets.AppendInt(int64(bucket))
			}
			x.counts[bucket] += int64(n)
			return x.stored.Add(&column.Batch{Len: n, Columns: []*column.Vector{hashes, buckets}})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readHashes gives use the bytes of an index file, some whole hashes at a time.
func readHashes(ctx context.Context, view *plan.View, entry manifest.IndexEntry, use func([]byte) error) error {
	if entry.Size != entry.RowCount*hashBytes {
		return fmt.Errorf("the index file %s has %d bytes for %d hashes", entry.Name, entry.Size, entry.RowCount)
	}
	file, location, err := read.OpenIndex(ctx, view, &entry)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(entry.Size, spoolChunk))
	for at := int64(0); at < entry.Size; at += spoolChunk {
		data := buffer[:min(entry.Size-at, spoolChunk)]
		if n, err := file.ReadAt(ctx, data, at); n < len(data) {
			return fmt.Errorf("read %s: %w", location, err)
		}
		if err := use(data); err != nil {
			return err
		}
	}
	return nil
}

// bucketOf is given hashes in ascending order. It adds those that the index lacks.
func (x *hashIndex) bucketOf(hash int64) (_ int32, err error) {
	if hash == x.lastHash {
		return x.lastBucket, nil
	}
	for x.stored != nil && (len(x.hashes) == 0 || x.hashes[len(x.hashes)-1] < hash) {
		batch, err := x.stored.Next()
		if errors.Is(err, io.EOF) {
			err = x.close()
		} else if err == nil {
			x.hashes, x.buckets = batch.Columns[0].Ints, batch.Columns[1].Ints
		}
		if err != nil {
			return 0, err
		}
	}
	if i, found := slices.BinarySearch(x.hashes, hash); found {
		x.lastBucket = int32(x.buckets[i])
	} else {
		x.lastBucket, err = x.add(hash)
	}
	x.lastHash = hash
	return x.lastBucket, err
}

func (x *hashIndex) add(hash int64) (bucket int32, _ error) {
	if x.room == 0 {
		if err := x.endFilling(); err != nil {
			return 0, err
		}
		x.filling, x.room = x.nextToFill()
		x.out = x.spool.create()
	}
	x.room--
	x.counts[x.filling]++
	var data [hashBytes]byte
	binary.BigEndian.PutUint32(data[:], uint32(hash))
	_, err := x.out.Write(data[:])
	return x.filling, err
}

// nextToFill prefers a bucket that is not full, then the lowest unused one, and then the smallest.
func (x *hashIndex) nextToFill() (bucket int32, room int64) {
	fewest := int64(math.MaxInt64)
	for b, count := range x.counts {
		if count < fewest || count == fewest && b < bucket {
			bucket, fewest = b, count
		}
	}
	if fewest < x.sizes.keys {
		return bucket, x.sizes.keys - fewest
	}
	for unused := range int32(x.sizes.buckets) {
		if x.counts[unused] == 0 {
			return unused, x.sizes.keys
		}
	}
	return bucket, overflowKeys
}

func (x *hashIndex) endFilling() error {
	if x.out == nil {
		return nil
	}
	hashes, err := x.out.finish()
	x.added[x.filling], x.out = append(x.added[x.filling], hashes), nil
	return err
}

// finish follows the last bucketOf.
func (x *hashIndex) finish() error { return errors.Join(x.endFilling(), x.close()) }

func (x *hashIndex) close() error {
	stored := x.stored
	if x.stored, x.hashes, x.buckets = nil, nil, nil; stored == nil {
		return nil
	}
	return stored.Close()
}

// file returns the new index file of a bucket that has added hashes.
func (x *hashIndex) file(view *plan.View, bucket int32, place datafile.Place) datafile.File {
	old, extends := x.files[bucket]
	parts := []byte(old.Name)
	for _, hashes := range x.added[bucket] {
		parts = append(parts, hashes.hash...)
	}
	return datafile.File{Place: place, Content: fmt.Sprintf("%x", sha256.Sum256(parts)), Write: func(ctx context.Context, out io.Writer) error {
		if extends {
			write := func(data []byte) error { _, err := out.Write(data); return err }
			if err := readHashes(ctx, view, old, write); err != nil {
				return err
			}
		}
		for _, hashes := range x.added[bucket] {
			if err := hashes.copyTo(ctx, out); err != nil {
				return err
			}
		}
		return nil
	}}
}
