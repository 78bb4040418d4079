// Package load reads the bytes of a CSV, TSV, JSONL, Parquet or xlsx file as rows of a table.
// docs/input.md has the forms that it takes and refuses.
//
// Libraries decode gzip, zip, XML and charsets. Delimited text is split here: encoding/csv
// reads NULL and "" alike, turns CR LF in a value into LF, and does not end a line at CR.
// A sheet is walked here, because excelize holds the whole workbook in memory, and its
// streaming reader tells neither a number from text nor a formula from its value.
package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// Format is the ending of a file's name, in lower case and without the first dot.
type Format string

// The formats that are loaded.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONL     Format = "jsonl"
	CSVGzip   Format = "csv.gz"
	TSVGzip   Format = "tsv.gz"
	JSONLGzip Format = "jsonl.gz"
	Parquet   Format = "parquet"
	XLSX      Format = "xlsx"
)

// FormatOf returns the format that a name ends with, in any letter case.
func FormatOf(name string) (Format, bool) {
	name = strings.ToLower(name)
	for _, f := range []Format{CSV, TSV, JSONL, CSVGzip, TSVGzip, JSONLGzip, Parquet, XLSX} {
		if strings.HasSuffix(name, "."+string(f)) {
			return f, true
		}
	}
	return "", false
}

// Plain returns the format without its compression.
func (f Format) Plain() Format { return Format(strings.TrimSuffix(string(f), ".gz")) }

// checkDialect refuses a word that says nothing about a file of this format.
func checkDialect(format Format, d dialect.Dialect) error {
	d.DecimalComma, d.DateOrder, d.IgnoreExtra, d.IgnoreMissing = false, 0, false, false
	switch format.Plain() {
	case CSV, TSV:
		return nil
	case JSONL:
		d.CRLF, d.BOM, d.Charset = false, false, ""
	case XLSX:
		d.NoHeader, d.Blanks = false, 0
	}
	if words := d.Words(); words != nil {
		return faultf(0, "as/%s does not apply to a .%s file; load it without that word", words[0], format)
	}
	return nil
}

// Options say how to read a file, and for which table.
type Options struct {
	Format  Format
	Dialect dialect.Dialect
	Fields  []spec.Field   // the table's columns
	Zone    *time.Location // of an instant that names none; nil is UTC

	// Upsert says that a row replaces the stored values of the given columns. A JSON object
	// must then have each key that another has, unless the dialect has ignoremissing.
	Upsert bool
}

func (o *Options) style() celltext.Style {
	d := o.Dialect
	return celltext.Style{DecimalComma: d.DecimalComma, DayFirst: d.DateOrder == dialect.DayFirst, MonthFirst: d.DateOrder == dialect.MonthFirst}
}

func (o *Options) newParser() *celltext.Parser {
	return &celltext.Parser{Style: o.style(), Zone: o.Zone, IgnoreExtra: o.Dialect.IgnoreExtra}
}

// input is a file with its options.
type input struct {
	Options
	src  io.ReaderAt
	size int64
}

func newInput(src io.ReaderAt, size int64, o Options) *input {
	o.Zone = cmp.Or(o.Zone, time.UTC)
	return &input{Options: o, src: tagFailures{src}, size: size}
}

// bytesAt returns up to count bytes of the file.
func (in *input) bytesAt(offset int64, count int) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(in.src, offset, min(int64(count), in.size-offset)))
}

// decoder reads one format.
type decoder interface {
	// fields are the columns of the batches.
	fields() []spec.Field
	// next may return a batch of no rows.
	next(ctx context.Context) (*column.Batch, error)
	// line returns where row i of the last batch is in the file, from 1.
	line(i int) int64
	// close may be called more than once.
	close()
}

func (in *input) check() error {
	if err := checkDialect(in.Format, in.Dialect); err != nil {
		return err
	} else if in.size == 0 {
		return &Error{Cause: errEmpty}
	}
	return nil
}

func (in *input) open(ctx context.Context) (decoder, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	switch in.Format.Plain() {
	case CSV, TSV:
		return openDelimited(in)
	case JSONL:
		return openJSONLines(ctx, in)
	case Parquet:
		return openParquet(ctx, in)
	case XLSX:
		return openWorkbook(ctx, in)
	default:
		return nil, faultf(0, "%q is not a format that is loaded", in.Format)
	}
}

// Reader is a column.Reader of a file's rows, in the table's types.
// A fault of the file is an *Error in a *refusal.Error. A failure to read it is returned as it is.
type Reader struct {
	ctx     context.Context
	input   *input
	decoder decoder
	err     error
}

// Open reads as far as it takes to know the file's columns. ctx, with its memory budget, also governs Next.
func Open(ctx context.Context, src io.ReaderAt, size int64, o Options) (*Reader, error) {
	in := newInput(src, size, o)
	d, err := in.open(ctx)
	if err != nil {
		return nil, in.report(err)
	}
	return &Reader{ctx: ctx, input: in, decoder: d}, nil
}

// Given returns the table's names of the columns in the batches. Those of a
// JSONL file are the ones that any of its objects has.
func (r *Reader) Given() []string {
	var names []string
	for _, f := range r.decoder.fields() {
		names = append(names, f.Name)
	}
	return names
}

// Next returns some rows, or io.EOF. Once it has failed, the reader holds nothing of the memory budget.
func (r *Reader) Next() (*column.Batch, error) {
	for r.err == nil {
		if r.err = r.ctx.Err(); r.err != nil {
			break
		}
		batch, err := r.decoder.next(r.ctx)
		if err != nil {
			r.err = r.input.report(err)
		} else if batch.Len > 0 {
			return batch, nil
		}
	}
	r.decoder.close()
	return nil, r.err
}

// Close waits for the reader's goroutines. It does not close the file.
func (r *Reader) Close() error {
	if r.err == nil {
		r.err = io.ErrClosedPipe
	}
	r.decoder.close()
	return nil
}

// Locate returns "line 17" or "row 17" for a row that Next has returned, counted from 0.
// It reads the file again up to there, and may be called after Close.
func (r *Reader) Locate(row int64) string {
	ctx := budget.Without(r.ctx)
	if d, err := r.input.open(ctx); err == nil {
		defer d.close()
		for left := row; left >= 0 && ctx.Err() == nil; {
			batch, err := d.next(ctx)
			if err != nil {
				break
			} else if left < int64(batch.Len) {
				return fmt.Sprintf("%s %d", unitOf(r.input.Format), d.line(int(left)))
			}
			left -= int64(batch.Len)
		}
	}
	return fmt.Sprintf("record %d", row+1)
}

// unitOf returns what Error.Line counts.
func unitOf(format Format) string {
	if format == Parquet || format == XLSX {
		return "row"
	}
	return "line"
}
