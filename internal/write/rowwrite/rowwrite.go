// Package rowwrite turns a stream of rows into a commit.Edit.
//
// Prepare makes every check and does the encoding, into a scratch file. The edit of
// each attempt then only places those files in the latest snapshot, and the commit
// uploads each of them once.
package rowwrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
)

// Mode is what the rows do to the table.
type Mode int

const (
	// Insert appends the rows, or upserts them by the table's primary key.
	Insert Mode = iota
	// Overwrite replaces the partitions that there are rows for, or an unpartitioned table.
	Overwrite
	// Delete removes the table's rows that have the same primary keys.
	Delete
)

// Request is some rows to write.
type Request struct {
	Mode Mode

	// Rows has the Given columns, in the table's types. Prepare reads it on another
	// goroutine until it returns, and does not close it.
	Rows column.Reader
	// Given names the columns of Rows. The others get their default values, else NULL.
	Given []string
	// IgnoreMissing allows an upsert that blanks the columns which are not given.
	IgnoreMissing bool
}

// RowError is a row that the table cannot take. Prepare wraps it in a *refusal.Error.
type RowError struct {
	Row    int64  // from 0
	Column string // empty if no one column is at fault
	Cause  error
}

func (e *RowError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("row %d: %v", e.Row+1, e.Cause)
	}
	return fmt.Sprintf("row %d, column %q: %v", e.Row+1, e.Column, e.Cause)
}

func (e *RowError) Unwrap() error { return e.Cause }

func badRow(row int64, column, format string, args ...any) error {
	return &refusal.Error{Errno: syscall.EINVAL, Cause: &RowError{Row: row, Column: column, Cause: fmt.Errorf(format, args...)}}
}

// ErrStale means that the table has changed so that the rows must be prepared again.
var ErrStale = errors.New("the table has changed since the rows were prepared")

// writer is the part of a Prepared that depends on the kind of table.
type writer interface {
	// write takes rows that have all the table's columns. first is the number of rows before them.
	write(ctx context.Context, batch *column.Batch, first int64) error
	// finish follows the last write. After it, the writer holds none of the memory budget.
	finish(ctx context.Context) error
	// edit adds the new files to the edit of one attempt, which has an overwrite's removals already.
	edit(ctx context.Context, view *plan.View, edit *commit.Edit) error
	// close may come at any time.
	close() error
}

// job is what a Prepared shares with its writer.
type job struct {
	Request
	schema     *spec.Schema
	partitions *partitions // the writer routes each row through it
	spool      *spool
}

// Prepared is rows that are ready to be committed. It holds one scratch file open, and
// nothing of the memory budget. One goroutine uses it at a time.
type Prepared struct {
	job
	writer writer
	rows   int64
}

// Prepare reads all the rows, under the memory budget and on the scratch disk of ctx.
// An error of the reader is returned as it is. What can never be written gives a *refusal.Error.
func Prepare(ctx context.Context, view *plan.View, request Request) (_ *Prepared, err error) {
	if err := Check(ctx, view, request.Mode); err != nil {
		return nil, err
	}
	complete, err := newCompleter(view, request)
	if err != nil {
		return nil, err
	}
	p := &Prepared{job: job{Request: request, schema: view.Schema, partitions: newPartitions(view), spool: newSpool(ctx)}}
	if len(view.Schema.PrimaryKeys) > 0 {
		p.writer, err = newKeyedWriter(ctx, view, &p.job)
	} else {
		p.writer, err = newAppendWriter(ctx, &p.job)
	}
	if err != nil {
		return nil, errors.Join(err, p.spool.close())
	}
	defer func() {
		if p.job.Rows = nil; err != nil {
			_ = p.Close()
		}
	}()
	if err := p.read(ctx, complete); err != nil {
		return nil, err
	}
	if p.rows == 0 && p.Mode == Overwrite {
		return nil, invalid("there are no rows, so it is not clear what to overwrite")
	}
	if err := p.writer.finish(ctx); err != nil {
		return nil, err
	}
	// What would fail the commit as the table stands fails now, when the writer can still be told.
	if _, err := p.Edit(ctx, view); err != nil {
		return nil, err
	}
	return p, nil
}

// read gives the writer every row.
func (p *Prepared) read(ctx context.Context, complete *completer) error {
	return readAhead(ctx, p.job.Rows, func(batch *column.Batch) error {
		whole, err := complete.batch(batch, p.rows)
		if err == nil {
			err = p.writer.write(ctx, whole, p.rows)
		}
		p.rows += int64(batch.Len)
		return err
	})
}

// readAhead gives each batch to use, while the next is being read on another goroutine.
func readAhead(ctx context.Context, rows column.Reader, use func(*column.Batch) error) error {
	batches, stop := make(chan *column.Batch, 1), make(chan struct{})
	var readErr error
	go func() {
		defer close(batches)
		defer safe.Recover(&readErr)
		for {
			var batch *column.Batch
			if batch, readErr = rows.Next(); readErr != nil {
				return
			}
			select {
			case batches <- batch:
			case <-stop:
				return
			}
		}
	}()
	defer func() {
		close(stop)
		for range batches { // the reader is the caller's again once this ends
		}
	}()
	for batch := range batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(batch); err != nil {
			return err
		}
	}
	if readErr == io.EOF { //nolint:errorlint // a wrapped one is input that ends early
		return nil
	}
	return readErr
}

// Rows returns the number of rows that were read.
func (p *Prepared) Rows() int64 { return p.rows }

// Edit returns the edit of one attempt's view, with Properties that the caller may add to.
// It is empty if there are no rows. Its files can be uploaded until Close.
func (p *Prepared) Edit(ctx context.Context, view *plan.View) (*commit.Edit, error) {
	if !reflect.DeepEqual(view.Schema, p.schema) {
		return nil, ErrStale
	}
	edit := &commit.Edit{Kind: commit.Append, Properties: map[string]string{}}
	if p.rows == 0 {
		return edit, nil
	}
	if p.Mode == Overwrite {
		if err := p.partitions.clear(ctx, view, edit); err != nil {
			return nil, err
		}
	}
	if err := p.writer.edit(ctx, view, edit); err != nil {
		return nil, err
	}
	return edit, nil
}

// Close frees the scratch files. It may be called more than once.
func (p *Prepared) Close() error { return errors.Join(p.writer.close(), p.spool.close()) }

func unsupported(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOTSUP, format, args...)
}

func invalid(format string, args ...any) error {
	return refusal.Errorf(syscall.EINVAL, format, args...)
}
