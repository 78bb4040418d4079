package plan

import (
	"bytes"
	"sort"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
)

// KeyRange is the rows of a file whose values of one key column, as
// column.SortBytes, lie from From up to, but not including, To. The key columns
// before that one have one value in the file, so it is sorted by this one.
type KeyRange struct {
	From, To []byte // nil for no bound

	output int  // the column's position among the mapping's outputs
	extra  bool // the column is the last output, and is read only for this
}

// Trim returns the rows of a batch that are in the range, and whether later ones can be.
func (k *KeyRange) Trim(batch *column.Batch) (kept *column.Batch, more bool) {
	first := func(bound []byte) int {
		return sort.Search(batch.Len, func(i int) bool {
			return bytes.Compare(column.SortBytes(batch.Columns[k.output], i), bound) >= 0
		})
	}
	from, to := first(k.From), batch.Len
	if k.To != nil {
		to = first(k.To)
	}
	if k.extra {
		batch = &column.Batch{Len: batch.Len, Columns: batch.Columns[:k.output]}
	}
	if from == 0 && to == batch.Len {
		return batch, true
	}
	return batch.Slice(from, to), to == batch.Len
}

func (k *KeyRange) mayHold(s filter.Stats) bool {
	known := func(bound *column.Vector) bool { return bound != nil && bound.Len > 0 && !bound.IsNull(0) }
	return !known(s.Min) || !known(s.Max) || column.Compare(s.Min, 0, s.Max, 0) > 0 ||
		k.overlaps(column.SortBytes(s.Min, 0), column.SortBytes(s.Max, 0))
}

// overlaps reports whether the range has a value from low to high, both included.
func (k *KeyRange) overlaps(low, high []byte) bool {
	return bytes.Compare(high, k.From) >= 0 && (k.To == nil || bytes.Compare(low, k.To) < 0)
}

// within returns the range without the bounds that cut nothing off values from
// low to high, or nil if neither does.
func (k KeyRange) within(low, high []byte) *KeyRange {
	if bytes.Compare(low, k.From) >= 0 {
		k.From = nil
	}
	if bytes.Compare(high, k.To) < 0 {
		k.To = nil
	}
	if k.From == nil && k.To == nil {
		return nil
	}
	return &k
}
