package read

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

const (
	// runOverhead is about what an open run holds besides its batch, in bytes.
	runOverhead = 4 << 10

	// sortedBatchBytes is the size of the batches that a pass leaves for the next.
	sortedBatchBytes = 256 << 10
)

// mergeReader merges any number of runs. It needs one batch of each at a time. If
// those do not fit in a share of the budget, it first sorts them into fewer runs, on disk.
type mergeReader struct {
	ctx    context.Context
	merger *merge.Merger
	files  *bounded.Group
	sorted *spill.File
	hold   budget.Hold // for the batches of sorted runs; files reserve for themselves

	runs   []column.Reader // until rows has them
	rows   column.Reader
	failed error
}

func openMerge(ctx context.Context, s *plan.MergeSplit) column.Reader {
	r := &mergeReader{ctx: ctx, merger: s.Merger, sorted: spill.New(ctx)}
	ctx, r.files = bounded.NewGroup(ctx, len(s.Runs))
	for _, run := range s.Runs {
		r.runs = append(r.runs, &chainReader{ctx: ctx, sources: run})
	}
	return r
}

func (r *mergeReader) Next() (*column.Batch, error) {
	for pass := 0; r.rows == nil && r.failed == nil; pass++ {
		r.failed = r.pass(pass > 0)
	}
	if r.failed != nil {
		return nil, r.failed
	}
	return r.rows.Next()
}

// pass starts the merge if all the runs fit. Otherwise it leaves fewer runs, in the same order.
func (r *mergeReader) pass(fromDisk bool) error {
	var sorted []column.Reader
	for whole := true; len(r.runs) > 0; whole = false {
		n, err := r.start(fromDisk)
		if err != nil {
			return err
		}
		group := r.runs[:n:n]
		if r.runs = r.runs[n:]; whole && len(r.runs) == 0 {
			r.rows = r.merger.Read(group)
			return nil
		}
		run := r.sorted.NewRun(max(sortedBatchBytes, column.VectorBytes*int64(len(r.merger.Inputs()))))
		if err := copyRows(run, r.merger.Sort(group)); err != nil {
			return err
		}
		clear(group)
		sorted = append(sorted, run)
	}
	if r.runs = sorted; len(sorted) == 0 {
		return io.EOF
	}
	return nil
}

// start reads the first batch of as many runs as fit, but of at least two, and returns how many.
func (r *mergeReader) start(fromDisk bool) (n int, _ error) {
	r.hold.Release()
	for bytes := int64(0); n < len(r.runs) && (n < 2 || bytes < budget.Share(r.ctx)); n++ {
		first, err := r.runs[n].Next()
		if err != nil && !isEnd(err) {
			return 0, err
		}
		if r.runs[n] = (&startedReader{r.runs[n], first}); first == nil {
			continue
		}
		if bytes += runOverhead + first.Memory(); fromDisk {
			if err := r.hold.GrowTo(r.ctx, bytes); err != nil {
				return 0, err
			}
		}
	}
	return n, nil
}

func (r *mergeReader) Close() (err error) {
	if r.rows != nil {
		err = r.rows.Close()
	}
	for _, run := range r.runs {
		err = errors.Join(err, run.Close())
	}
	r.hold.Release()
	r.runs, r.failed = nil, errors.New("the merge is closed")
	return errors.Join(err, r.files.Close(), r.sorted.Close())
}

// copyRows writes all of from, and closes it.
func copyRows(to *spill.Run, from column.Reader) error {
	for {
		batch, err := from.Next()
		if isEnd(err) {
			return from.Close()
		}
		if err == nil {
			err = to.Write(batch)
		}
		if err != nil {
			return errors.Join(err, from.Close())
		}
	}
}

// startedReader is a reader whose first batch, if it has one, has been read.
type startedReader struct {
	column.Reader
	first *column.Batch
}

func (r *startedReader) Next() (*column.Batch, error) {
	if first := r.first; first != nil {
		r.first = nil
		return first, nil
	}
	return r.Reader.Next()
}
