package spill

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// entry is a row among some batches.
type entry struct {
	rank       uint64 // orders a part of one of its keys
	batch, row int32
}

const (
	entryBytes = 16

	// fewEntries is the most that comparisons sort faster than ranks do.
	fewEntries = 48

	// A rank of text has rankBytes of it, and then how many are left, up to one more than that.
	rankBytes = 7
	// maxRankedBytes bounds the recursion on long texts that are equal.
	maxRankedBytes = 40 * rankBytes
)

// memoryRun is batches in memory, and the order in which to give their rows.
type memoryRun struct {
	batches        []*column.Batch
	entries, spare []entry
	rowBytes       []int64 // of each batch, on average
}

func sortRows(batches []*column.Batch, keys []Key) *memoryRun {
	r, rows := &memoryRun{batches: batches}, 0
	for _, batch := range batches {
		rows, r.rowBytes = rows+batch.Len, append(r.rowBytes, batch.Size()/int64(batch.Len))
	}
	r.entries, r.spare = make([]entry, 0, rows), make([]entry, rows)
	for b, batch := range batches {
		for row := range batch.Len {
			r.entries = append(r.entries, entry{batch: int32(b), row: int32(row)})
		}
	}
	r.sort(r.entries, keys, 0)
	r.spare = nil
	return r
}

// sort is a stable radix sort, by one rank after another. skip is the bytes of the first key that all entries share.
func (r *memoryRun) sort(entries []entry, keys []Key, skip int) {
	if len(keys) == 0 || len(entries) < 2 {
		return
	}
	if len(entries) <= fewEntries || skip > maxRankedBytes || !r.rank(entries, keys[0], skip) {
		slices.SortStableFunc(entries, func(a, b entry) int {
			return compareRows(keys, r.batches[a.batch], int(a.row), r.batches[b.batch], int(b.row))
		})
		return
	}
	sortByRank(entries, r.spare[:len(entries)])
	isText := r.batches[0].Columns[keys[0].Column].Layout == column.Bytes
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].rank == entries[0].rank {
			n++
		}
		if isText && byte(entries[0].rank) > rankBytes {
			r.sort(entries[:n], keys, skip+rankBytes)
		} else {
			r.sort(entries[:n], keys[1:], 0)
		}
		entries = entries[n:]
	}
}

// rank returns false for a key that has no ranks.
func (r *memoryRun) rank(entries []entry, key Key, skip int) bool {
	for i := range entries {
		e := &entries[i]
		switch v := r.batches[e.batch].Columns[key.Column]; {
		case key.Descending || v.IsNull(int(e.row)):
			return false
		case v.Layout == column.Int:
			e.rank = uint64(v.Ints[e.row]) ^ 1<<63
		case v.Layout == column.Bytes:
			var word [rankBytes + 1]byte
			word[rankBytes] = byte(copy(word[:], v.Bytes(int(e.row))[skip:]))
			e.rank = binary.BigEndian.Uint64(word[:])
		default:
			return false
		}
	}
	return true
}

// sortByRank makes one stable pass for each byte in which the ranks differ.
func sortByRank(entries, spare []entry) {
	differing, sorted := uint64(0), true
	for i, e := range entries[1:] {
		differing, sorted = differing|(e.rank^entries[0].rank), sorted && entries[i].rank <= e.rank
	}
	from, to := entries, spare
	for shift := 0; shift < 64 && !sorted; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, e := range from {
			next[byte(e.rank>>shift)]++
		}
		at := 0
		for digit, count := range next {
			next[digit], at = at, at+count
		}
		for _, e := range from {
			digit := byte(e.rank >> shift)
			to[next[digit]] = e
			next[digit]++
		}
		from, to = to, from
	}
	copy(entries, from)
}

func (r *memoryRun) Next() (*column.Batch, error) {
	if len(r.entries) == 0 {
		return nil, io.EOF
	}
	n := 0
	for bytes := int64(0); n < min(len(r.entries), column.BatchRows) && bytes < sortedBatchBytes; n++ {
		bytes += r.rowBytes[r.entries[n].batch]
	}
	batch := gather(r.batches, r.entries[:n])
	r.entries = r.entries[n:]
	return batch, nil
}

func (r *memoryRun) Close() error { return nil }
