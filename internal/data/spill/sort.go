package spill

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
)

// sortedBatchBytes is the most Size of a sorted batch of more than one row.
const sortedBatchBytes = 256 << 10

// Key is a column to sort by. NULL comes first in either direction.
type Key struct {
	Column     int
	Descending bool
}

// Sorter sorts any number of rows, on disk if they do not fit in memory. Rows with
// equal keys keep their order. Add all rows, then read it as a column.Reader.
// After an error it can only be closed.
type Sorter struct {
	ctx   context.Context
	keys  []Key
	limit int64
	hold  budget.Hold

	held  []*column.Batch
	bytes int64 // of held, and of sorting it
	file  *File
	runs  []column.Reader

	sorted column.Reader // nil until the first Next
}

// NewSorter returns a Sorter that holds about limit bytes, which it reserves from the budget of ctx.
func NewSorter(ctx context.Context, limit int64, keys ...Key) *Sorter {
	return &Sorter{ctx: ctx, keys: keys, limit: limit, file: New(ctx)}
}

// Add takes a batch, and keeps it. All batches have the same column types.
func (s *Sorter) Add(batch *column.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	s.held, s.bytes = append(s.held, batch), s.bytes+batch.Memory()+2*entryBytes*int64(batch.Len)
	if err := s.hold.GrowTo(s.ctx, s.bytes); err != nil || s.bytes < s.limit {
		return err
	}
	return s.spillHeld()
}

func (s *Sorter) spillHeld() error {
	run, err := s.store(s.sortHeld())
	s.runs = append(s.runs, run)
	return err
}

func (s *Sorter) sortHeld() column.Reader {
	rows := sortRows(s.held, s.keys)
	s.held, s.bytes = nil, 0
	return rows
}

func (s *Sorter) store(rows column.Reader) (column.Reader, error) {
	run := s.file.NewRun(sortedBatchBytes)
	for {
		batch, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return run, rows.Close()
		}
		if err == nil {
			err = run.Write(batch)
		}
		if err != nil {
			return run, err
		}
	}
}

// Next gives the rows in order.
func (s *Sorter) Next() (_ *column.Batch, err error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	if s.sorted == nil {
		if s.sorted, err = s.finish(); err != nil {
			return nil, err
		}
	}
	return s.sorted.Next()
}

func (s *Sorter) finish() (column.Reader, error) {
	if len(s.runs) == 0 {
		return s.sortHeld(), nil
	}
	if len(s.held) > 0 {
		if err := s.spillHeld(); err != nil {
			return nil, err
		}
	}
	// A merge holds a batch of each run, and the one before it while its rows are copied.
	width := max(int(s.limit/(2*sortedBatchBytes)), 2)
	s.hold.Release()
	if err := s.hold.GrowTo(s.ctx, 2*sortedBatchBytes*int64(min(width, len(s.runs)))); err != nil {
		return nil, err
	}
	for len(s.runs) > width {
		var fewer []column.Reader
		for from := 0; from < len(s.runs); from += width {
			run, err := s.store(&merger{keys: s.keys, runs: s.runs[from:min(from+width, len(s.runs))]})
			if err != nil {
				return nil, err
			}
			fewer = append(fewer, run)
		}
		s.runs = fewer
	}
	return &merger{keys: s.keys, runs: s.runs}, nil
}

// Close frees the memory and the disk space. It may be called more than once.
func (s *Sorter) Close() error {
	s.held, s.runs, s.sorted = nil, nil, nil
	s.hold.Release()
	return s.file.Close()
}

func compareRows(keys []Key, a *column.Batch, i int, b *column.Batch, j int) int {
	for _, key := range keys {
		x, y := a.Columns[key.Column], b.Columns[key.Column]
		if order := column.Compare(x, i, y, j); order != 0 {
			if key.Descending && !x.IsNull(i) && !y.IsNull(j) {
				return -order
			}
			return order
		}
	}
	return 0
}

// gather copies the rows that entries name.
func gather(batches []*column.Batch, entries []entry) *column.Batch {
	out := &column.Batch{Len: len(entries), Columns: make([]*column.Vector, len(batches[0].Columns))}
	sources := make([]*column.Vector, len(batches))
	for c, first := range batches[0].Columns {
		plain := true
		for b, batch := range batches {
			sources[b] = batch.Columns[c]
			plain = plain && sources[b].Nulls == nil
		}
		v := column.New(first.Type, len(entries))
		if v.Layout == column.Bytes {
			size := 0
			for _, e := range entries {
				size += len(sources[e.batch].Bytes(int(e.row)))
			}
			v.Data = make([]byte, 0, size)
		}
		// These loops have no branch, so their cache misses overlap.
		switch {
		case plain && v.Layout == column.Int:
			v.Ints, v.Len = v.Ints[:len(entries)], len(entries)
			for i, e := range entries {
				v.Ints[i] = sources[e.batch].Ints[e.row]
			}
		case plain && v.Layout == column.Float:
			v.Floats, v.Len = v.Floats[:len(entries)], len(entries)
			for i, e := range entries {
				v.Floats[i] = sources[e.batch].Floats[e.row]
			}
		default:
			for _, e := range entries {
				v.AppendFrom(sources[e.batch], int(e.row))
			}
		}
		out.Columns[c] = v
	}
	return out
}
