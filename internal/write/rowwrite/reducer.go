package rowwrite

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/merge"
)

const (
	// uncopiedRecords is the fewest neighbours that are passed on as a slice of their batch.
	uncopiedRecords = 256
	// maxPendingBatches bounds the memory of a key that repeats very often.
	maxPendingBatches = 16
)

// reducer takes the sorted records of one bucket, and passes on one for each key, as Java's
// write buffer does. A data file must not repeat a key, since a lone file is read unmerged.
type reducer struct {
	keys   []int // positions among the table's columns
	folder *merge.Folder
	write  func(*column.Batch) error

	pending        []merge.Row // of the last key so far
	pendingKey     []*column.Vector
	pendingBatches int
	out            *column.Batch // not yet passed on; may be nil
}

func (r *reducer) add(records *column.Batch) error {
	keys, from := records.Project(r.keys).Columns, 0
	if len(r.pending) > 0 {
		for from < records.Len && column.CompareRows(r.pendingKey, r.pending[0].Index, keys, from) == 0 {
			from++
		}
		if r.hold(records, 0, from); from == records.Len {
			return r.shrink()
		}
		if err := r.endKey(); err != nil {
			return err
		}
	}
	for lone, to := from, from; from < records.Len; from = to {
		for to++; to < records.Len && column.CompareRows(keys, from, keys, to) == 0; to++ {
		}
		isLast := to == records.Len // and so may go on in the next batch
		if to-from == 1 && !isLast {
			continue
		}
		if err := r.pass(records, lone, from); err != nil {
			return err
		}
		r.hold(records, from, to)
		if lone, r.pendingKey = to, keys; !isLast {
			if err := r.endKey(); err != nil {
				return err
			}
		}
	}
	return r.flush()
}

func (r *reducer) hold(records *column.Batch, from, to int) {
	kinds := records.Columns[len(records.Columns)-1].Ints
	for row := from; row < to; row++ {
		r.pending = append(r.pending, merge.Row{Columns: records.Columns, Index: row, Kind: kinds[row]})
	}
}

// shrink follows a batch that had only the pending key.
func (r *reducer) shrink() error {
	if r.pendingBatches++; r.pendingBatches < maxPendingBatches {
		return nil
	}
	if err := r.endKey(); err != nil {
		return err
	}
	r.hold(r.out, 0, 1)
	r.pendingKey, r.out = r.out.Project(r.keys).Columns, nil
	return nil
}

// pass takes records whose keys do not repeat.
func (r *reducer) pass(records *column.Batch, from, to int) error {
	if to-from < uncopiedRecords {
		for row := from; row < to; row++ {
			r.copyRecord(records.Columns, row)
		}
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	return r.write(records.Slice(from, to))
}

func (r *reducer) copyRecord(columns []*column.Vector, row int) {
	for c, v := range r.nextRecord(columns) {
		v.AppendFrom(columns[c], row)
	}
}

// nextRecord returns the vectors to append one record to.
func (r *reducer) nextRecord(like []*column.Vector) []*column.Vector {
	if r.out == nil {
		r.out = &column.Batch{}
		for _, v := range like {
			r.out.Columns = append(r.out.Columns, column.New(v.Type, 0))
		}
	}
	r.out.Len++
	return r.out.Columns
}

func (r *reducer) endKey() error {
	first := r.pending[0]
	if len(r.pending) == 1 {
		r.copyRecord(first.Columns, first.Index)
	} else {
		out := r.nextRecord(first.Columns)
		kind, err := r.folder.Fold(r.pending, out)
		if err != nil {
			var key []byte
			for _, v := range r.pendingKey {
				key = column.AppendJSON(append(key, ' '), v, first.Index)
			}
			return invalid("the rows with the key%.200s cannot be merged: %w", key, err)
		}
		out[len(out)-1].AppendInt(kind)
	}
	clear(r.pending)
	r.pending, r.pendingBatches = r.pending[:0], 0
	return nil
}

func (r *reducer) flush() error {
	out := r.out
	if r.out = nil; out == nil {
		return nil
	}
	return r.write(out)
}

// end follows a bucket's last record. The reducer can then take another bucket.
func (r *reducer) end() error {
	if len(r.pending) > 0 {
		if err := r.endKey(); err != nil {
			return err
		}
	}
	return r.flush()
}
