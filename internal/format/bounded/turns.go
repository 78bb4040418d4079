package bounded

import (
	"cmp"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// turnBytes returns how much to read in the turn that starts after some bytes. Each
// opening decodes about need bytes in vain, so a few times that is enough.
func (r *reader) turnBytes(after int64) int64 {
	const growth, leastCap = 3, 4 << 20
	if r.rest.Limit == 0 {
		after = max(after, r.need/growth)
	}
	return min(growth*after, max(4*r.need, leastCap))
}

// batchBytes is larger for wide rows, whose batches would otherwise be mostly vectors.
func (r *reader) batchBytes() int64 {
	return max(r.group.batchBytes, column.VectorBytes*int64(len(r.fields)))
}

// exhausted reports whether no row of the selection can be left in the file.
func (r *reader) exhausted() bool {
	return r.rest.From >= r.rest.To || r.rest.Rows >= 0 && r.rest.From >= r.rest.Rows
}

// spillRows makes a turn of the batch just read and some more, and closes the file.
func (r *reader) spillRows(batch *column.Batch) (err error) {
	run := r.group.spill.NewRun(r.batchBytes())
	r.spilled = run
	before := r.readBytes - batch.Size()
	for end := before + r.turnBytes(before); batch != nil; {
		if err := run.Write(batch); err != nil {
			return err
		}
		r.spans = append(r.spans, span{r.file.Position(), int64(batch.Len)})
		// A file with no rows left is read to its end, where its reader checks their number.
		if r.readBytes >= end && !r.exhausted() {
			break
		}
		if batch, err = r.readFile(); err != nil {
			return err
		}
	}
	return r.closeFile()
}

// divide cuts fields into sets that each need at most limit, or have one field.
func divide(needs []int64, limit int64) (sets [][]int) {
	var total int64
	for field, need := range needs {
		if total += need; total > limit || field == 0 {
			sets, total = append(sets, nil), need
		}
		sets[len(sets)-1] = append(sets[len(sets)-1], field)
	}
	return sets
}

// spillColumns makes a turn of one range of rows, by reading it once for each set of fields.
func (r *reader) spillColumns() error {
	rows := min(cmp.Or(r.rest.Limit, column.BatchRows), column.BatchRows)
	if r.readRows > 0 {
		rows = max(r.turnBytes(r.readBytes)/(r.readBytes/r.readRows), 1)
	}
	// Every set must give the same rows, so none may skip by its statistics.
	s := selection.Selection{Rows: r.rest.Rows, From: r.rest.From, To: r.rest.From + min(rows, r.rest.To-r.rest.From)}
	defer r.hold.Release()
	if err := r.hold.GrowTo(r.ctx, r.group.fileBytes); err != nil {
		return err
	}
	parts := make([]column.ZipPart, 0, len(r.sets))
	for i, set := range r.sets {
		run := r.group.spill.NewRun(4 * r.batchBytes() * int64(len(set)) / int64(len(r.fields)))
		parts = append(parts, column.ZipPart{Rows: run, Positions: set})
		got, err := r.spillSet(run, r.fields[set[0]:][:len(set)], s)
		if err == nil && i > 0 && got != rows {
			err = errors.New("its columns differ in length")
		}
		if rows = got; err != nil {
			return errors.Join(err, column.Zip(parts).Close())
		}
	}
	if rows > 0 {
		r.spilled, r.spans = column.Zip(parts), []span{{s.From, rows}}
	}
	r.rest.From, r.readRows = s.From+rows, r.readRows+rows
	r.ended = r.rest.From < s.To || r.exhausted()
	return nil
}

func (r *reader) spillSet(run *spill.Run, fields []spec.Field, s selection.Selection) (rows int64, _ error) {
	file, err := r.open(fields, s)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for {
		batch, err := file.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is input that ended early
			return rows, nil
		} else if err != nil {
			return 0, err
		}
		if err := run.Write(batch); err != nil {
			return 0, err
		}
		rows, r.readBytes = rows+int64(batch.Len), r.readBytes+batch.Size()
	}
}

func (r *reader) nextSpilled() (*column.Batch, error) {
	batch, err := r.spilled.Next()
	if err != nil {
		return nil, err
	}
	s := &r.spans[0]
	r.position = s.position
	if s.position, s.rows = s.position+int64(batch.Len), s.rows-int64(batch.Len); s.rows == 0 {
		r.spans = r.spans[1:]
	}
	if len(r.spans) == 0 {
		err, r.spilled = r.spilled.Close(), nil
	}
	return batch, cmp.Or(err, r.hold.GrowTo(r.ctx, 2*batch.Memory()))
}
