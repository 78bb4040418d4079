package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	input "github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/rows/update"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

var modes = map[Folder]rowwrite.Mode{Insert: rowwrite.Insert, Overwrite: rowwrite.Overwrite, Delete: rowwrite.Delete}

// checkTable says why a table takes no files in a folder, or returns nil.
func checkTable(ctx context.Context, view *plan.View, folder Folder) error {
	if folder == Update {
		return update.Check(ctx, view)
	}
	return rowwrite.Check(ctx, view, modes[folder])
}

// prepared is rows that are ready to be committed, as rowwrite.Prepared is.
type prepared interface {
	Rows() int64
	Edit(context.Context, *plan.View) (*commit.Edit, error)
	Disturbs(ctx context.Context, view *plan.View, since int64) (bool, error)
	Close() error
}

// parsed is the rows of a job. A nil one can be closed.
type parsed struct {
	job
	rows   prepared
	sha256 string
	slots  chan struct{} // where it holds a token, if it is kept
}

// keep takes one of the slots, and reports whether there was one.
func (p *parsed) keep(slots chan struct{}) bool {
	select {
	case slots <- struct{}{}:
		p.slots = slots
	default:
	}
	return p.slots != nil
}

func (p *parsed) close() {
	if p == nil {
		return
	}
	if _ = p.rows.Close(); p.slots != nil {
		<-p.slots
		p.slots = nil
	}
}

// parse reads the rows of a job, and checks them against a view.
func parse(ctx context.Context, view *plan.View, j job) (*parsed, error) {
	if err := checkTable(ctx, view, j.Folder); err != nil {
		return nil, err
	}
	p, hashed := &parsed{job: j}, make(chan error, 1)
	go func() {
		hash := sha256.New()
		_, err := io.CopyBuffer(hash, bytesOf(j.data, j.Size), make([]byte, min(j.Size+1, 1<<20)))
		p.sha256 = hex.EncodeToString(hash.Sum(nil))
		hashed <- err
	}()
	rows, err := prepare(ctx, view, j, func(o input.Options) (*input.Reader, error) {
		return input.Open(ctx, bytesOf(j.data, j.Size), j.Size, o)
	})
	if hashErr := <-hashed; err == nil && hashErr != nil {
		err = errors.Join(hashErr, rows.Close())
	}
	if err != nil {
		return nil, err
	}
	p.rows = rows
	return p, nil
}

func prepare(ctx context.Context, view *plan.View, j job, open func(input.Options) (*input.Reader, error)) (rows prepared, err error) {
	options := input.Options{Fields: view.Schema.Fields, Upsert: j.Folder == Update || j.Folder == Insert && len(view.Schema.PrimaryKeys) > 0}
	options.Format, _ = input.FormatOf(j.Name)
	if j.Folder == Update {
		options.Fields = update.Fields(view)
	}
	if j.Words != "" {
		if options.Dialect, err = dialect.Parse(j.Words); err != nil {
			return nil, err
		}
	}
	file, err := open(options)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := &remainder{Reader: file, skip: j.Skip}
	if j.Folder == Update {
		rows, err = update.Prepare(ctx, view, update.Request{Rows: in, Given: file.Given()})
	} else {
		rows, err = rowwrite.Prepare(ctx, view, rowwrite.Request{
			Mode: modes[j.Folder], Rows: in, Given: file.Given(), IgnoreMissing: options.Dialect.IgnoreMissing,
		})
	}
	if err != nil {
		return nil, in.explain(j, err)
	}
	return rows, nil
}

// remainder is the rows of a file after the first few.
type remainder struct {
	*input.Reader
	skip  int64
	read  int64 // with those that were skipped
	ended error
}

func (r *remainder) Next() (*column.Batch, error) {
	for r.ended == nil {
		var batch *column.Batch
		if batch, r.ended = r.Reader.Next(); r.ended != nil {
			break
		}
		from := r.skip - r.read
		if r.read += int64(batch.Len); from <= 0 {
			return batch, nil
		} else if from < int64(batch.Len) {
			return batch.Slice(int(from), batch.Len), nil
		}
	}
	return nil, r.ended
}

// isLast reads on until it knows whether the file has no row after this one.
func (r *remainder) isLast(row int64) bool {
	for r.read <= row+1 && r.ended == nil {
		_, _ = r.Next()
	}
	return r.read == row+1 && errors.Is(r.ended, io.EOF)
}

// explain puts a table's refusal in terms of the file.
func (r *remainder) explain(j job, err error) error {
	bad, isRow := errors.AsType[*rowwrite.RowError](err)
	if !isRow {
		if j.Folder == Overwrite && r.read == 0 && errors.Is(r.ended, io.EOF) && isRefusal(err) {
			return unfinished{err}
		}
		return err
	}
	row := r.skip + bad.Row
	mayGoOn := j.isLines() && !j.EndsLine && r.isLast(row)
	where := r.Locate(row)
	if bad.Column != "" {
		where += fmt.Sprintf(", column %q", bad.Column)
	}
	if err = refusal.Errorf(syscall.EINVAL, "%s: %w", where, bad.Cause); mayGoOn {
		return unfinished{err}
	}
	return err
}

// unfinished marks an error as an input.ErrUnfinished.
type unfinished struct{ error }

func (u unfinished) Unwrap() []error { return []error{u.error, input.ErrUnfinished} }
