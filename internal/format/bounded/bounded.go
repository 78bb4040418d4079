// Package bounded reads a data file of any format within the memory budget of its context.
//
// A file that fits is read as it is, under a reservation. One that does not is read
// in turns: it is opened, some rows go to a temporary file, and it is closed until they
// have been taken. A turn of a very wide file takes its columns a few at a time. Under
// a limit, turns start short and grow, so a caller that wants only the first rows pays for little more.
package bounded

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Opener opens some columns and rows of one file.
type Opener func([]spec.Field, selection.Selection) (selection.Reader, error)

// Measured is a reader that knows, before its first batch, about how many bytes it
// will hold for each field.
type Measured interface{ FieldMemory() []int64 }

// Limited is a reader that can be told, before its first batch, to hold no more than some bytes.
type Limited interface{ LimitMemory(bytes int64) }

const (
	// unmeasuredBytes is taken for a reader that is not Measured, such as one of whole rows.
	unmeasuredBytes = 1 << 20

	// footerBytes for each field are reserved before a file is opened and can be measured.
	footerBytes = 4 << 10
)

// Group is readers that are open at once and used by one goroutine, such as the
// runs of a merge. Together they may take one and a half shares of the budget, since
// it is faster for another job to wait than for this one to spill.
type Group struct {
	room       int64 // left for the files that stay open
	fileBytes  int64 // the most for one file
	batchBytes int64 // of rows that come from spill
	spill      *spill.File
}

type groupKey struct{}

// NewGroup returns a context in which Open adds to a group, of about that many
// readers at a time. Close the group after them.
func NewGroup(ctx context.Context, readers int) (context.Context, *Group) {
	const least, most = 16 << 10, 1 << 20
	share := budget.Share(ctx)
	g := &Group{
		room: share * 3 / 2, fileBytes: share / 2, spill: spill.New(ctx),
		batchBytes: min(max(share/8/int64(max(readers, 1)), least), most),
	}
	return context.WithValue(ctx, groupKey{}, g), g
}

// Close frees the group's temporary file.
func (g *Group) Close() error { return g.spill.Close() }

type reader struct {
	ctx    context.Context
	open   Opener
	fields []spec.Field
	group  *Group
	alone  bool // the group is its own

	rest  selection.Selection // the rows that are still in the file
	ended bool                // there are none
	file  selection.Reader    // nil between turns
	need  int64               // the bytes that file holds
	sets  [][]int             // the fields that fit at once, if all do not
	taken int64               // of the group's room
	hold  budget.Hold

	spilled column.Reader // nil unless spans has any
	spans   []span

	readRows, readBytes int64 // from the file so far
	position            int64
}

// span is consecutive rows that wait in the temporary file.
type span struct{ position, rows int64 }

// Open reads what open gives for fields and s.
func Open(ctx context.Context, open Opener, fields []spec.Field, s selection.Selection) (selection.Reader, error) {
	r := &reader{ctx: ctx, open: open, fields: fields, rest: s}
	if r.group, _ = ctx.Value(groupKey{}).(*Group); r.group == nil {
		_, r.group = NewGroup(ctx, 1)
		r.alone, r.group.fileBytes = true, budget.Share(ctx)
	}
	opened := false
	defer func() { // also if a damaged file makes open panic
		if !opened {
			_ = r.Close()
		}
	}()
	if err := r.openFile(); err != nil {
		return nil, err
	}
	opened = true
	return r, nil
}

func (r *reader) openFile() error {
	if err := r.hold.GrowTo(r.ctx, footerBytes*int64(len(r.fields))); err != nil {
		return err
	}
	file, err := r.open(r.fields, r.rest)
	if err != nil {
		return err
	}
	r.file, r.need = file, unmeasuredBytes
	limit := r.group.fileBytes
	limited, isLimited := file.(Limited)
	if isLimited {
		limited.LimitMemory(limit)
	}
	measured, ok := file.(Measured)
	if !ok {
		return nil
	}
	needs := measured.FieldMemory()
	r.need = 0
	for _, need := range needs {
		r.need += need
	}
	if r.need > limit && !isLimited && len(needs) > 1 {
		r.sets = divide(needs, limit/2)
		return r.closeFile()
	}
	return nil
}

func (r *reader) closeFile() error {
	r.hold.Release()
	r.group.room, r.taken = r.group.room+r.taken, 0
	if r.file == nil {
		return nil
	}
	file := r.file
	r.file = nil
	return file.Close()
}

func (r *reader) Position() int64 { return r.position }

func (r *reader) Next() (*column.Batch, error) {
	for {
		var batch *column.Batch
		err := r.ctx.Err()
		switch {
		case err != nil:
		case r.open == nil:
			err = os.ErrClosed
		case len(r.spans) > 0:
			batch, err = r.nextSpilled()
		case r.ended:
			r.hold.Release()
			err = io.EOF
		case r.sets != nil:
			err = r.spillColumns()
		case r.file == nil:
			r.hold.Release()
			err = r.openFile()
		default:
			batch, err = r.nextFromFile()
		}
		if batch != nil || err != nil {
			return batch, err
		}
	}
}

// nextFromFile returns no batch if the file has ended, or had to make room for others.
func (r *reader) nextFromFile() (*column.Batch, error) {
	if err := r.hold.GrowTo(r.ctx, r.need); err != nil {
		return nil, err
	}
	batch, err := r.readFile()
	if batch == nil {
		return nil, err
	}
	// A batch can be far larger than the pages that it is made from, so only now is the cost known.
	cost := r.need + 2*batch.Memory()
	if more := max(cost-r.taken, 0); r.alone || more <= r.group.room {
		r.group.room, r.taken = r.group.room-more, r.taken+more
		r.position = r.file.Position()
		if err := r.hold.GrowTo(r.ctx, cost); err != nil {
			return nil, err
		}
		return batch, r.readAhead(batch)
	}
	return nil, r.spillRows(batch)
}

// readFile returns no batch and no error at the end.
func (r *reader) readFile() (*column.Batch, error) {
	batch, err := r.file.Next()
	if r.ended = err == io.EOF; r.ended { //nolint:errorlint // a wrapped io.EOF is input that ended early
		return nil, r.closeFile()
	} else if err != nil {
		return nil, err
	}
	r.rest.From = r.file.Position() + int64(batch.Len)
	r.readRows, r.readBytes = r.readRows+int64(batch.Len), r.readBytes+batch.Size()
	return batch, nil
}

func (r *reader) Close() error {
	err := r.closeFile()
	if r.spilled != nil {
		err = errors.Join(err, r.spilled.Close())
	}
	if r.open, r.spilled = nil, nil; r.alone {
		err = errors.Join(err, r.group.Close())
	}
	return err
}
