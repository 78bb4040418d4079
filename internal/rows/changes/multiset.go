package changes

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
)

// Two multisets are compared by the first 128 bits of their rows' SHA-256. Where a value is
// m times on one side and n times on the other, the first min(m, n) rows of each side
// cancel. That rule needs no order among values, so the result does not depend on the memory.

const (
	// rowBits of a row's number are its position in its split. The higher ones are the split's.
	rowBits = 36

	// digestBytes is the memory of one row of the smaller side: its map entry and its record.
	digestBytes = 96

	// maxShards bounds the runs, each with a buffer, that the digests are spread over.
	maxShards = 1 << 12
)

func rowNumber(split int, row int64) uint64 { return uint64(split)<<rowBits | uint64(row) }

// cancelled is the rows of some splits that have an equal on the other side.
type cancelled struct {
	rows   *roaring64.Bitmap // by rowNumber
	counts []int64           // of all rows, by split
}

// all reports whether no row of a split is left.
func (c *cancelled) all(split int) bool {
	return c.counts[split] == 0 ||
		c.rows.Contains(rowNumber(split, 0)) && c.rows.Rank(rowNumber(split, c.counts[split]-1))-c.rows.Rank(rowNumber(split, 0)) == uint64(c.counts[split]-1)
}

// without drops the cancelled rows from the reader of a split.
func (c *cancelled) without(split int, r column.Reader) column.Reader {
	var position int64
	return column.Map(r, func(batch *column.Batch) (*column.Batch, error) {
		var kept []int
		for i := range batch.Len {
			if !c.rows.Contains(rowNumber(split, position+int64(i))) {
				kept = append(kept, i)
			}
		}
		if position += int64(batch.Len); len(kept) < batch.Len {
			batch = batch.Take(kept)
		}
		return batch, nil
	})
}

// multiset is one side: some splits, the number of the first, and at least as many rows as they have.
type multiset struct {
	splits []column.Split
	first  int
	atMost int64
}

// cancel finds the rows that two multisets have in common. It holds digests of the smaller
// one. If those pass limit bytes, it spreads both over shards on disk, and takes one shard at a time.
func cancel(ctx context.Context, small, large multiset, limit int64) (_ *cancelled, err error) {
	c := &cancelled{roaring64.New(), make([]int64, len(small.splits)+len(large.splits))}
	smalls, larges := []column.Reader{c.digests(ctx, small)}, []column.Reader{c.digests(ctx, large)}
	var again queue = &memoryQueue{}
	if shards := int(min(small.atMost/max(limit/digestBytes, 1)+1, maxShards)); shards > 1 {
		file := spill.New(ctx)
		defer file.Close()
		again = file.NewRun(math.MaxInt64) // all copies of one row are in one shard, however many they are
		if smalls, err = spread(file, smalls[0], shards, limit); err != nil {
			return nil, err
		}
		if larges, err = spread(file, larges[0], shards, limit); err != nil {
			return nil, err
		}
	}
	for i := range smalls {
		if err := c.match(smalls[i], larges[i], again); err != nil {
			return nil, err
		}
	}
	c.rows.RunOptimize()
	return c, nil
}

// newDigests returns an empty batch of records: the two halves of a row's digest, and its number.
func newDigests(capacity int) *column.Batch {
	batch := &column.Batch{}
	for range 3 {
		batch.Columns = append(batch.Columns, column.New(column.BigIntType, capacity))
	}
	return batch
}

func appendDigest(batch *column.Batch, digest [2]int64, number uint64) {
	batch.Columns[0].AppendInt(digest[0])
	batch.Columns[1].AppendInt(digest[1])
	batch.Columns[2].AppendInt(int64(number))
	batch.Len++
}

func digestAt(batch *column.Batch, i int) (digest [2]int64, number uint64) {
	return [2]int64{batch.Columns[0].Ints[i], batch.Columns[1].Ints[i]}, uint64(batch.Columns[2].Ints[i])
}

// digests gives the records of a side's rows, and counts them.
func (c *cancelled) digests(ctx context.Context, side multiset) column.Reader {
	var encoded []byte
	splits := make([]column.Split, len(side.splits))
	for i, open := range side.splits {
		split := side.first + i
		splits[i] = func(ctx context.Context) (column.Reader, error) {
			r, err := open(ctx)
			if err != nil {
				return nil, err
			}
			return column.Map(r, func(in *column.Batch) (*column.Batch, error) {
				out := newDigests(in.Len)
				for row := range in.Len {
					encoded = appendRow(encoded[:0], in.Columns, row)
					sum := sha256.Sum256(encoded)
					digest := [2]int64{int64(binary.LittleEndian.Uint64(sum[:])), int64(binary.LittleEndian.Uint64(sum[8:]))}
					appendDigest(out, digest, rowNumber(split, c.counts[split]))
					c.counts[split]++
				}
				return out, nil
			}), nil
		}
	}
	return &chainReader{ctx: ctx, splits: splits}
}

// spread divides records by their digests, and keeps their order.
func spread(file *spill.File, records column.Reader, shards int, limit int64) ([]column.Reader, error) {
	const recordBytes = 24
	buffered := int(min(max(limit/int64(shards)/recordBytes, 64), column.BatchRows))
	runs, buffers := make([]*spill.Run, shards), make([]*column.Batch, shards)
	for i := range runs {
		runs[i], buffers[i] = file.NewRun(math.MaxInt64), newDigests(0)
	}
	err := each(records, func(batch *column.Batch) error {
		for i := range batch.Len {
			digest, number := digestAt(batch, i)
			shard := uint64(digest[0]) % uint64(shards)
			if appendDigest(buffers[shard], digest, number); buffers[shard].Len == buffered {
				if err := runs[shard].Write(buffers[shard]); err != nil {
					return err
				}
				buffers[shard] = newDigests(buffered)
			}
		}
		return nil
	})
	readers := make([]column.Reader, shards)
	for i, run := range runs {
		if readers[i] = run; err == nil {
			err = run.Write(buffers[i])
		}
	}
	return readers, err
}

// queue gives back the batches that were written to it, once.
type queue interface {
	column.Reader
	Write(*column.Batch) error
}

type memoryQueue struct{ batches []*column.Batch }

func (q *memoryQueue) Write(batch *column.Batch) error {
	q.batches = append(q.batches, batch)
	return nil
}

func (q *memoryQueue) Next() (*column.Batch, error) {
	if len(q.batches) == 0 {
		return nil, io.EOF
	}
	batch := q.batches[0]
	q.batches = q.batches[1:]
	return batch, nil
}

func (*memoryQueue) Close() error { return nil }

// match cancels the records of one shard. It needs the smaller side's twice, and keeps them in again.
func (c *cancelled) match(small, large column.Reader, again queue) error {
	type tally struct{ unmatched, matched int64 }
	tallies := map[[2]int64]tally{}
	if err := each(small, func(batch *column.Batch) error {
		for i := range batch.Len {
			digest, _ := digestAt(batch, i)
			tallies[digest] = tally{unmatched: tallies[digest].unmatched + 1}
		}
		return again.Write(batch)
	}); err != nil {
		return err
	}
	if err := each(large, func(batch *column.Batch) error {
		for i := range batch.Len {
			digest, number := digestAt(batch, i)
			if t := tallies[digest]; t.unmatched > 0 {
				tallies[digest] = tally{t.unmatched - 1, t.matched + 1}
				c.rows.Add(number)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return each(again, func(batch *column.Batch) error {
		for i := range batch.Len {
			digest, number := digestAt(batch, i)
			if t := tallies[digest]; t.matched > 0 {
				tallies[digest] = tally{matched: t.matched - 1}
				c.rows.Add(number)
			}
		}
		return nil
	})
}
