// Package update sets some columns of the rows that a file names, in a data-evolution table.
// It adds one data file, of only those columns, to each group that has such a row, and so
// copies no BLOB and leaves the updates of other columns in force.
package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

// A file's rows are in memory while they are matched and written.
const (
	maxRows  = 1_000_000
	maxBytes = 128 << 20
)

var rowIDField = spec.Field{ID: -1, Name: plan.RowID, Type: column.BigIntType}

// Check says why a table takes no updates, as a *refusal.Error, or returns nil.
func Check(ctx context.Context, view *plan.View) error {
	if reason := view.Table.Info().Unwritable; reason != "" {
		return refusal.Errorf(syscall.EROFS, "%s", reason)
	}
	if len(view.Schema.PrimaryKeys) > 0 {
		return refusal.Errorf(syscall.ENOTSUP, "the table has a primary key, so its rows are changed through insert/")
	}
	for _, option := range []options.Key{options.FallbackBranch, options.PrimaryBranch} {
		if option.Trimmed(view.Schema) != "" {
			return refusal.Errorf(syscall.ENOTSUP, "the table sets %s, so some of its rows may be another branch's", option)
		}
	}
	if err := rowedit.CheckTable(view.Schema); err != nil {
		return err
	}
	_, err := blobindex.NameColumn(ctx, view)
	return err
}

// Fields returns the columns that a file may have: the row id, and those of the table that hold no BLOBs.
func Fields(view *plan.View) []spec.Field {
	fields := slices.DeleteFunc(slices.Clone(view.Schema.Fields), func(f spec.Field) bool { return !rowedit.IsPlain(f) })
	return append(fields, rowIDField)
}

// Request is one file.
type Request struct {
	Rows  column.Reader // which the caller closes
	Given []string      // its columns, in order; some of Fields
}

// Prepared is a file whose rows have been checked, and are kept in a scratch file. One goroutine uses it at a time.
type Prepared struct {
	fields []spec.Field
	rows   int64
	file   *spill.File
	run    *spill.Run // nil once reading it has failed
}

// Prepare reads the rows, and checks that each picks one row of the view. If one
// does not, the error is a refusal that wraps a *rowwrite.RowError.
func Prepare(ctx context.Context, view *plan.View, request Request) (*Prepared, error) {
	if err := Check(ctx, view); err != nil {
		return nil, err
	}
	p, known := &Prepared{}, Fields(view)
	positions := column.Positions(known)
	for _, name := range request.Given {
		at, found := positions[name]
		if !found {
			return nil, invalid("the table has no column %q that an update can set", name)
		}
		p.fields = append(p.fields, known[at])
	}
	roles, err := rolesOf(ctx, view, p.fields)
	if err != nil {
		return nil, err
	}
	rows, err := readAll(p.fields, request.Rows)
	if err != nil {
		return nil, err
	}
	if _, err := roles.match(ctx, view, rows); err != nil {
		return nil, err
	}
	p.rows, p.file = int64(rows.Len), spill.New(context.WithoutCancel(ctx))
	if err := p.keep(rows); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// readAll joins a reader's batches.
func readAll(fields []spec.Field, from column.Reader) (*column.Batch, error) {
	all := &column.Batch{}
	for _, f := range fields {
		all.Columns = append(all.Columns, column.New(f.Type, 0))
	}
	for size := int64(0); ; {
		batch, err := from.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is input that ends early
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		if all.Len, size = all.Len+batch.Len, size+batch.Size(); all.Len > maxRows || size > maxBytes {
			return nil, refusal.Errorf(syscall.EFBIG, "one update takes at most %d rows and %d MiB of values; split the file", maxRows, maxBytes>>20)
		}
		for c, v := range all.Columns {
			for i := range batch.Len {
				v.AppendFrom(batch.Columns[c], i)
			}
		}
	}
}

// keep puts the rows in the scratch file, which gives them back only once.
func (p *Prepared) keep(rows *column.Batch) error {
	run := p.file.NewRun(1 << 20)
	if rows.Len > 0 {
		if err := run.Write(rows); err != nil {
			return err
		}
	}
	p.run = run
	return nil
}

// Rows returns how many rows the file has.
func (p *Prepared) Rows() int64 { return p.rows }

// Edit looks the names up in a view, and returns what sets their rows. It fails as
// Prepare does, or with rowwrite.ErrStale if the file must be prepared again.
func (p *Prepared) Edit(ctx context.Context, view *plan.View) (*commit.Edit, error) {
	if err := Check(ctx, view); err != nil {
		return nil, err
	}
	known := Fields(view)
	positions := column.Positions(known)
	changed := func(was spec.Field) bool {
		at, found := positions[was.Name]
		return !found || known[at].ID != was.ID || known[at].Type.String() != was.Type.String()
	}
	run := p.run
	if run == nil || slices.ContainsFunc(p.fields, changed) {
		return nil, rowwrite.ErrStale
	}
	roles, err := rolesOf(ctx, view, p.fields)
	if err != nil {
		return nil, err
	}
	p.run = nil
	rows, err := readAll(p.fields, run)
	if err == nil {
		err = p.keep(rows)
	}
	if err != nil {
		return nil, fmt.Errorf("keep the file's rows in a temporary file: %w", err)
	}
	update := rowedit.Columns{Values: map[string]*column.Vector{}}
	if update.RowIDs, err = roles.match(ctx, view, rows); err != nil {
		return nil, err
	}
	for _, c := range roles.set {
		update.Values[p.fields[c].Name] = rows.Columns[c]
	}
	return rowedit.PlanColumns(ctx, view, update)
}

// Disturbs is that of rowwrite.Prepared. Others' rows are at stake if a later snapshot
// has removed files, or has updated one of the same columns.
func (p *Prepared) Disturbs(ctx context.Context, view *plan.View, since int64) (bool, error) {
	roles, err := rolesOf(ctx, view, p.fields)
	if err != nil {
		return false, err
	}
	return commit.ChangedSince(ctx, view, since, func(_ commit.Kind, entry *manifest.Entry) (bool, error) {
		written := entry.File.WriteCols
		sets := func(c int) bool { return slices.Contains(written, p.fields[c].Name) }
		return entry.Kind == manifest.Delete || slices.ContainsFunc(roles.set, sets), nil
	})
}

// Close frees the scratch file.
func (p *Prepared) Close() error {
	p.run = nil
	return p.file.Close()
}

func invalid(format string, args ...any) error {
	return refusal.Errorf(syscall.EINVAL, format, args...)
}
