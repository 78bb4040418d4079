package merge

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
)

// The values of _VALUE_KIND.
const (
	insert       = layout.Insert
	updateBefore = layout.UpdateBefore
	updateAfter  = layout.UpdateAfter
	deletion     = layout.Delete
)

// batchBytes is about the most memory in a batch of more than one key.
const batchBytes = 2 << 20

// source is one batch of a run.
type source struct {
	columns, keys    []*column.Vector
	sequences, kinds []int64
	rankIsKey        bool  // equal ranks mean equal keys
	run              int   // its position among the runs
	rowBytes         int64 // on average
	picked           int32 // its position in reader.picked, from 1; 0 if it is not there
}

// record is one row of a run.
type record struct {
	*source
	row int

	// rank orders records as their keys do, but may be equal for different keys.
	rank int64
}

func (r *record) cell(c int) cell { return cellAt(r.columns[c], r.row) }
func (r *record) isDelete() bool  { return r.kinds[r.row] == deletion }
func (r *record) retracts() bool  { return r.kinds[r.row] == deletion || r.kinds[r.row] == updateBefore }

func compareKeys(a, b *record) int {
	switch {
	case a.rank < b.rank:
		return -1
	case a.rank > b.rank:
		return 1
	case a.rankIsKey && b.rankIsKey:
		return 0
	}
	return column.CompareRows(a.keys, a.row, b.keys, b.row)
}

func rankOf(v *column.Vector, i int) int64 {
	switch {
	case v.IsNull(i):
		return math.MinInt64
	case v.Layout == column.Int || v.Layout == column.Instant:
		return v.Ints[i]
	case v.Layout == column.Bytes:
		var prefix [8]byte
		copy(prefix[:], v.Bytes(i))
		return int64(binary.BigEndian.Uint64(prefix[:])) ^ math.MinInt64
	default:
		return 0
	}
}

// cursor is a run at its next record.
type cursor struct {
	record
	reader column.Reader
	index  int
}

// before orders cursors by key, and then by run.
func (c *cursor) before(other *cursor) bool {
	if c.rank != other.rank {
		return c.rank < other.rank
	}
	return c.beforeInRank(other)
}

func (c *cursor) beforeInRank(other *cursor) bool {
	if !c.rankIsKey || !other.rankIsKey {
		if order := column.CompareRows(c.keys, c.row, other.keys, other.row); order != 0 {
			return order < 0
		}
	}
	return c.index < other.index
}

type reader struct {
	plan    *Merger
	runs    []column.Reader
	engine  engine // nil if the records are only sorted
	outputs []int  // among a run's columns

	heap      []*cursor // the runs that have records left, the least key first
	group     []record  // the records of one key
	started   bool
	dataSizes []int // of each column of the last batch, to size the next
	err       error // final

	// Whole records reach the batch that is being made a column at a time. They wait
	// only until a run loads its next batch, so they keep hardly any other in memory.
	out     *column.Batch
	picks   []column.Pick
	picked  []*source
	vectors []*column.Vector
}

func (r *reader) Next() (*column.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	batch, err := r.next()
	r.err = err
	return batch, err
}

func (r *reader) start() error {
	r.started = true
	for i, run := range r.runs {
		c := &cursor{reader: run, index: i}
		if err := r.load(c); err == nil {
			r.heap = append(r.heap, c)
		} else if err != io.EOF { //nolint:errorlint // only io.EOF itself ends a run
			return err
		}
	}
	slices.SortStableFunc(r.heap, func(a, b *cursor) int { return compareKeys(&a.record, &b.record) })
	return nil
}

func (r *reader) next() (*column.Batch, error) {
	if !r.started {
		if err := r.start(); err != nil {
			return nil, err
		}
	}
	if len(r.heap) == 0 {
		return nil, io.EOF
	}
	out := r.newBatch()
	r.out = out
	for bytes := int64(0); len(r.heap) > 0 && out.Len < column.BatchRows && bytes < batchBytes; {
		if err := r.nextGroup(); err != nil {
			return nil, err
		}
		before := out.Len
		if err := r.emit(out); err != nil {
			return nil, err
		}
		if out.Len > before {
			for i := range r.group {
				bytes += r.group[i].rowBytes
			}
		}
	}
	r.flush()
	r.out = nil
	clear(r.group[:cap(r.group)]) // or it would hold on to batches that are done with
	if out.Len == 0 {
		return nil, io.EOF
	}
	for i, v := range out.Columns {
		r.dataSizes[i] = len(v.Data)
	}
	return out, nil
}

func (r *reader) newBatch() *column.Batch {
	first, rows := r.heap[0], 0
	for _, c := range r.heap {
		rows += len(c.kinds)
	}
	rows = min(rows, column.BatchRows, int(batchBytes/first.rowBytes)+1)
	out := &column.Batch{Columns: make([]*column.Vector, len(r.outputs))}
	for i, c := range r.outputs {
		t := first.columns[c].Type
		if c < len(r.plan.inputs) {
			t = r.plan.inputs[c].Type
		}
		out.Columns[i] = column.New(t, rows)
		out.Columns[i].Data = slices.Grow(out.Columns[i].Data, min(r.dataSizes[i]+r.dataSizes[i]/8, batchBytes))
	}
	return out
}

// emit adds the row that the group merges to, if there is one.
func (r *reader) emit(out *column.Batch) error {
	if r.engine == nil {
		for i := range r.group {
			r.pick(&r.group[i])
		}
		out.Len += len(r.group)
		return nil
	}
	// A lone record skips the engine (ReducerMergeFunctionWrapper).
	result := outcome{record: &r.group[0]}
	if len(r.group) > 1 {
		var err error
		if result, err = r.engine.merge(r.group); err != nil {
			return err
		}
	}
	switch {
	case result.row != nil:
		r.flush()
		for i, c := range r.outputs {
			result.row[c].appendTo(out.Columns[i])
		}
	case result.record != nil && !result.record.retracts():
		r.pick(result.record)
	default:
		return nil
	}
	out.Len++
	return nil
}

func (r *reader) pick(from *record) {
	if from.picked == 0 {
		r.picked = append(r.picked, from.source)
		from.picked = int32(len(r.picked))
	}
	r.picks = append(r.picks, column.Pick{Batch: from.picked - 1, Row: int32(from.row)})
}

// flush copies the picked records to the batch.
func (r *reader) flush() {
	if len(r.picks) == 0 {
		return
	}
	for i, c := range r.outputs {
		if len(r.picks) == 1 {
			r.out.Columns[i].AppendFrom(r.picked[0].columns[c], int(r.picks[0].Row))
			continue
		}
		r.vectors = r.vectors[:0]
		for _, s := range r.picked {
			r.vectors = append(r.vectors, s.columns[c])
		}
		r.out.Columns[i].AppendPicks(r.vectors, r.picks)
	}
	for _, s := range r.picked {
		s.picked = 0
	}
	clear(r.picked)
	clear(r.vectors)
	r.picks, r.picked = r.picks[:0], r.picked[:0]
}

// nextGroup takes all records of the least key, in the order in which they apply.
func (r *reader) nextGroup() error {
	r.group = r.group[:0]
	for {
		r.group = append(r.group, r.heap[0].record)
		if err := r.advance(); err != nil {
			return err
		} else if len(r.heap) == 0 {
			break
		}
		// A record that is out of order rises to the top at once, so this sees it.
		if order := compareKeys(&r.heap[0].record, &r.group[0]); order > 0 {
			break
		} else if order < 0 {
			return errors.New("a data file is not sorted by its primary key")
		}
	}
	if len(r.group) > 1 && !r.inSequence() {
		slices.SortStableFunc(r.group, r.compareRecords)
	}
	return nil
}

// inSequence reports whether sequence numbers alone show that the group is in order. It
// usually is, since the heap gives equal keys by run, and runs come oldest first.
func (r *reader) inSequence() bool {
	for i := 1; i < len(r.group); i++ {
		if a, b := &r.group[i-1], &r.group[i]; a.sequences[a.row] >= b.sequences[b.row] {
			return false
		}
	}
	return len(r.plan.sequence) == 0
}

// compareRecords orders the records of one key (SortMergeReaderWithMinHeap). Java
// leaves ties to its heap. Here they go by run, so that passes do not change the result.
func (r *reader) compareRecords(a, b record) int {
	for _, c := range r.plan.sequence {
		x, y := a.cell(c), b.cell(c)
		if order := compareCells(x, y); order != 0 {
			// NULL comes first in either direction.
			if r.plan.descending && !x.isNull() && !y.isNull() {
				return -order
			}
			return order
		}
	}
	if order := cmp.Compare(a.sequences[a.row], b.sequences[b.row]); order != 0 {
		return order
	}
	switch {
	case a.retracts() == b.retracts():
		return cmp.Compare(a.run, b.run)
	case a.retracts():
		return -1
	}
	return 1
}

// advance moves the run at the top of the heap to its next record.
func (r *reader) advance() error {
	heap := r.heap
	c := heap[0]
	if c.row++; c.row < len(c.kinds) {
		c.rank = rankOf(c.keys[0], c.row)
	} else if err := r.load(c); err == io.EOF { //nolint:errorlint // only io.EOF itself ends a run
		c, heap = heap[len(heap)-1], heap[:len(heap)-1]
		if r.heap = heap; len(heap) == 0 {
			return nil
		}
	} else if err != nil {
		return err
	}
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if c.before(heap[child]) {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = c
	return nil
}

// load moves a cursor to the start of its run's next batch.
func (r *reader) load(c *cursor) error {
	r.flush()
	batch, err := c.reader.Next()
	if err != nil {
		return err
	}
	n := len(r.plan.inputs)
	if len(batch.Columns) != n+2 || batch.Len == 0 {
		return fmt.Errorf("a run gave %d rows of %d columns, and the merge needs %d columns", batch.Len, len(batch.Columns), n+2)
	}
	sequences, kinds := batch.Columns[n], batch.Columns[n+1]
	if slices.Contains(sequences.Nulls, true) || slices.Contains(kinds.Nulls, true) {
		return errors.New("a data file lacks _SEQUENCE_NUMBER or _VALUE_KIND")
	}
	s := &source{columns: batch.Columns, sequences: sequences.Ints[:batch.Len], kinds: kinds.Ints[:batch.Len]}
	s.run, s.rowBytes = c.index, batch.Size()/int64(batch.Len)
	for _, kind := range s.kinds {
		if kind < insert || kind > deletion {
			return fmt.Errorf("a data file has the unknown _VALUE_KIND %d", kind)
		}
	}
	for _, key := range r.plan.keys {
		s.keys = append(s.keys, batch.Columns[key])
	}
	s.rankIsKey = len(s.keys) == 1 && s.keys[0].Layout == column.Int && !slices.Contains(s.keys[0].Nulls, true)
	c.record = record{source: s, rank: rankOf(s.keys[0], 0)}
	return nil
}

func (r *reader) Close() error {
	var errs []error
	for _, run := range r.runs {
		errs = append(errs, run.Close())
	}
	*r = reader{err: errors.New("the merge is closed")}
	return errors.Join(errs...)
}
