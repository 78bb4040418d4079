package changes

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
)

const (
	// A sort plans on this part of a reader's share of memory: a join has two, and each has its input.
	sortShare = 4

	// mergeWidth is the most runs that are merged at once.
	mergeWidth = 16
)

// sorter sorts rows by some columns, on disk where they do not fit in memory. Rows with
// equal keys keep their order, so the result does not depend on the memory.
type sorter struct {
	keys  []int
	limit int64 // bytes

	held      []*column.Batch
	heldBytes int64
	releases  []func()

	file *spill.File
	runs []column.Reader

	column.Reader // of the result
}

// sorted reads all of in, and closes it.
func sorted(ctx context.Context, in column.Reader, keys []int) (column.Reader, error) {
	s := &sorter{keys: keys, limit: budget.Share(ctx) / sortShare, file: spill.New(ctx)}
	err := each(in, func(batch *column.Batch) error { return s.add(ctx, batch) })
	if err == nil {
		err = s.finish(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *sorter) add(ctx context.Context, batch *column.Batch) error {
	const perRow = 16 // a rowRef
	bytes := batch.Size() + perRow*int64(batch.Len)
	if s.heldBytes+bytes > s.limit && s.held != nil {
		if err := s.spillHeld(); err != nil {
			return err
		}
	}
	s.held, s.heldBytes = append(s.held, batch), s.heldBytes+bytes
	return s.reserve(ctx, bytes)
}

func (s *sorter) reserve(ctx context.Context, bytes int64) error {
	release, err := budget.Reserve(ctx, bytes)
	if err == nil {
		s.releases = append(s.releases, release)
	}
	return err
}

func (s *sorter) release() {
	for _, release := range s.releases {
		release()
	}
	s.held, s.heldBytes, s.releases = nil, 0, nil
}

// batchBytes lets a merge hold a batch of each run, and the one that it makes.
func (s *sorter) batchBytes() int64 { return s.limit / (2 * mergeWidth) }

func (s *sorter) write(rows column.Reader) (column.Reader, error) {
	run := s.file.NewRun(s.batchBytes())
	return run, each(rows, run.Write)
}

func (s *sorter) spillHeld() error {
	defer s.release()
	run, err := s.write(s.sortHeld())
	s.runs = append(s.runs, run)
	return err
}

func (s *sorter) finish(ctx context.Context) error {
	if s.runs == nil {
		s.Reader = s.sortHeld()
		return nil
	}
	if err := s.spillHeld(); err != nil {
		return err
	}
	if err := s.reserve(ctx, s.limit); err != nil {
		return err
	}
	for len(s.runs) > mergeWidth {
		var longer []column.Reader
		for runs := range slices.Chunk(s.runs, mergeWidth) {
			run, err := s.write(s.merge(runs))
			if err != nil {
				return err
			}
			longer = append(longer, run)
		}
		s.runs = longer
	}
	s.Reader = s.merge(s.runs)
	return nil
}

func (s *sorter) Close() error {
	s.release()
	return s.file.Close()
}

// rowRef is a row of one of several batches.
type rowRef struct{ batch, row int }

func (s *sorter) sortHeld() column.Reader {
	held, keys := s.held, make([][]*column.Vector, len(s.held))
	var order []rowRef
	for i, batch := range held {
		keys[i] = batch.Project(s.keys).Columns
		for row := range batch.Len {
			order = append(order, rowRef{i, row})
		}
	}
	slices.SortFunc(order, func(a, b rowRef) int {
		return cmp.Or(column.CompareRows(keys[a.batch], a.row, keys[b.batch], b.row), a.batch-b.batch, a.row-b.row)
	})
	return &rowReader{s.batchBytes(), func() (*column.Batch, int, error) {
		if len(order) == 0 {
			return nil, 0, nil
		}
		next := order[0]
		order = order[1:]
		return held[next.batch], next.row, nil
	}}
}

func (s *sorter) merge(runs []column.Reader) column.Reader {
	cursors := make([]cursor, len(runs))
	for i, run := range runs {
		cursors[i] = cursor{rows: run, keysAt: s.keys}
	}
	return &rowReader{s.batchBytes(), func() (*column.Batch, int, error) {
		least := &cursors[0]
		for i := range cursors {
			if err := cursors[i].fill(); err != nil {
				return nil, 0, err
			}
			if i > 0 && cursors[i].compare(least) < 0 {
				least = &cursors[i]
			}
		}
		least.row++
		return least.batch, least.row - 1, nil
	}}
}

// rowReader gathers single rows into batches of about some bytes.
type rowReader struct {
	bytes int64
	next  func() (batch *column.Batch, row int, _ error) // batch is nil after the last row
}

func (r *rowReader) Next() (*column.Batch, error) {
	out := &column.Batch{}
	for size := int64(0); out.Len == 0 || size < r.bytes && out.Len < column.BatchRows; out.Len++ {
		batch, row, err := r.next()
		switch {
		case err != nil:
			return nil, err
		case batch == nil && out.Len == 0:
			return nil, io.EOF
		case batch == nil:
			return out, nil
		}
		for i, v := range batch.Columns {
			if out.Len == 0 {
				out.Columns = append(out.Columns, column.New(v.Type, 0))
			}
			out.Columns[i].AppendFrom(v, row)
		}
		size += batch.SizeOf(row, row+1)
	}
	return out, nil
}

func (*rowReader) Close() error { return nil }
