package rowwrite_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	insert    = rowwrite.Insert
	overwrite = rowwrite.Overwrite
	remove    = rowwrite.Delete
)

// table is a table on a local disk.
type table struct {
	*committest.Fixture
	t   *testing.T
	ctx context.Context
}

// newTable takes columns with "; " between them, and options as loadtest.Schema does.
func newTable(t *testing.T, columns string, options ...string) *table {
	return tableOf(t, loadtest.Schema(strings.Split(columns, "; "), options...))
}

func tableOf(t *testing.T, schema *spec.Schema) *table {
	return &table{Fixture: committest.NewFixture(t, schema), t: t, ctx: t.Context()}
}

func (tb *table) view() *plan.View { return committest.View(tb.t, tb.Table) }

// generated is a column.Reader of some number of batches, which it makes on demand.
type generated struct {
	batches, done int
	batch         func(i int) *column.Batch
}

func (g *generated) Next() (*column.Batch, error) {
	if g.done++; g.done > g.batches {
		return nil, io.EOF
	}
	return g.batch(g.done - 1), nil
}

func (g *generated) Close() error { return nil }

// inBatches gives rows a few at a time.
func inBatches(all *column.Batch, rows int) column.Reader {
	return &generated{batches: (all.Len + rows - 1) / rows, batch: func(i int) *column.Batch { return all.Slice(i*rows, min((i+1)*rows, all.Len)) }}
}

// request takes a header and rows with commas between their values. NULL is "-".
func (tb *table) request(mode rowwrite.Mode, header string, rows ...string) rowwrite.Request {
	request := rowwrite.Request{Mode: mode, Given: strings.Split(header, ",")}
	var fields []spec.Field
	for _, name := range request.Given {
		field, _ := tb.view().Schema.Field(name)
		fields = append(fields, field)
	}
	request.Rows = inBatches(tabletest.BatchOf(fields, rows), 3)
	return request
}

// requestOf gives a load of a loadtest.Model.
func (tb *table) requestOf(load loadtest.Load) rowwrite.Request {
	var fields []spec.Field
	for _, name := range load.Columns {
		field, _ := tb.Schema.Field(name)
		fields = append(fields, field)
	}
	var rows [][]string
	for _, row := range load.Rows {
		cells := slices.Repeat([]string{ct.Null}, len(fields))
		for c, name := range load.Columns {
			if row[name] != nil {
				cells[c] = fmt.Sprint(row[name])
			}
		}
		rows = append(rows, cells)
	}
	return rowwrite.Request{Mode: load.Mode, Given: load.Columns, Rows: inBatches(ct.Batch(tb.t, fields, rows...), 7)}
}

// whole gives rows that have all the table's columns.
func (tb *table) whole(mode rowwrite.Mode, rows column.Reader) rowwrite.Request {
	request := rowwrite.Request{Mode: mode, Rows: rows}
	for _, field := range tb.Schema.Fields {
		request.Given = append(request.Given, field.Name)
	}
	return request
}

func (tb *table) prepare(request rowwrite.Request) *rowwrite.Prepared {
	tb.t.Helper()
	prepared, err := rowwrite.Prepare(tb.ctx, tb.view(), request)
	must.Succeed(tb.t, err)
	tb.t.Cleanup(func() { must.Succeed(tb.t, prepared.Close()) })
	return prepared
}

func (tb *table) commit(edit func(context.Context, *plan.View) (*commit.Edit, error)) error {
	_, err := commit.Run(tb.ctx, commit.Request{Table: tb.Table, User: uuid.NewString(), Identifier: 1, Edit: edit})
	return err
}

func (tb *table) run(request rowwrite.Request) {
	tb.t.Helper()
	must.Succeed(tb.t, tb.commit(tb.prepare(request).Edit))
}

func (tb *table) load(mode rowwrite.Mode, header string, rows ...string) {
	tb.t.Helper()
	tb.run(tb.request(mode, header, rows...))
}

// expect compares the table's rows, in any order.
func (tb *table) expect(want ...string) {
	tb.t.Helper()
	got := must.Get(tabletest.TryLines(tb.t, tb.view(), plan.Query{}))
	ct.SameLines(tb.t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// refuses expects Prepare to fail with an errno and some words.
func (tb *table) refuses(request rowwrite.Request, errno syscall.Errno, words string) {
	tb.t.Helper()
	_, err := rowwrite.Prepare(tb.ctx, tb.view(), request)
	refused(tb.t, err, errno, words)
}

func refused(t *testing.T, err error, errno syscall.Errno, words string) {
	t.Helper()
	if cause, ok := errors.AsType[*refusal.Error](err); !ok || cause.Errno != errno || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, errno, words)
	}
}

// countScratch counts the scratch files that the table's loads make, and those that are still open.
func (tb *table) countScratch() (made, open *atomic.Int64) {
	made, open = new(atomic.Int64), new(atomic.Int64)
	tb.ctx = scratch.WithDisk(tb.ctx, func() (scratch.File, error) {
		made.Add(1)
		open.Add(1)
		file, err := scratch.Create(tb.t.Context())
		return countedFile{file, open}, err
	})
	return made, open
}

type countedFile struct {
	scratch.File
	open *atomic.Int64
}

func (f countedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}
