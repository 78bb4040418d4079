package load

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// parquetDecoder reads a file in its own types, and converts each value.
type parquetDecoder struct {
	*input
	columns    []spec.Field
	parser     *celltext.Parser // of the converters
	converters []converter
	reader     column.Reader

	stored      *column.Batch // read, and converted up to row taken
	taken       int
	first, rows int64 // before the last batch, and with it
	lastBatch   *column.Batch
}

func (in *input) parquetFile() (*parquet.File, error) {
	const magic = "PAR1"
	start, err := in.bytesAt(0, len(magic))
	if err != nil {
		return nil, err
	}
	end, err := in.bytesAt(max(in.size-int64(len(magic)), 0), len(magic))
	if err != nil {
		return nil, err
	}
	switch {
	case string(start) == "PARE": // encrypted, as OpenFile will say
	case !strings.HasPrefix(magic, string(start)):
		return nil, faultf(0, "the file is not Parquet: it does not start with %s", magic)
	case string(end) != magic || in.size < 12:
		return nil, &Error{Cause: unfinished(errors.New("the Parquet file is cut short"))}
	}
	file, err := parquet.OpenFile(in.src, in.size)
	return file, parquetFault(err)
}

// parquetFault blames the file for an error, unless a disk or the context is the cause.
func parquetFault(err error) error {
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	_, isDisk := errors.AsType[*fs.PathError](err)
	if err == nil || err == io.EOF || isDisk || isRefusal && refused.Errno != syscall.ENOTSUP || //nolint:errorlint // the contract of Next
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &Error{Cause: err}
}

func openParquet(ctx context.Context, in *input) (decoder, error) {
	file, err := in.parquetFile()
	if err != nil {
		return nil, err
	}
	schema := file.Schema()
	if len(schema.Fields) > maxColumns {
		return nil, &Error{Cause: errManyColumns}
	}
	var header []string
	for _, f := range schema.Fields {
		header = append(header, f.Name)
	}
	b, fault := newNames(&in.Options).bind(header)
	if fault != nil {
		return nil, fault
	}
	d := &parquetDecoder{input: in, columns: b.columns, parser: in.newParser()}
	conversions := &conversions{parser: d.parser, meanings: schema.Meanings}
	var wanted []spec.Field
	for i, target := range b.targets {
		if target == unnamed {
			return nil, &Error{Cause: errUnnamed}
		} else if target == ignored {
			continue
		}
		convert, err := conversions.between(schema.Fields[i].Type, b.columns[target].Type)
		if err != nil {
			return nil, &Error{Column: b.columns[target].Name, Cause: err}
		}
		wanted, d.converters = append(wanted, schema.Fields[i]), append(d.converters, convert)
	}
	if d.reader, err = bounded.Open(ctx, file.Select, wanted, selection.All); err != nil {
		return nil, parquetFault(err)
	}
	return d, nil
}

func (d *parquetDecoder) fields() []spec.Field { return d.columns }
func (d *parquetDecoder) line(i int) int64     { return d.first + int64(i) + 1 }

func (d *parquetDecoder) next(context.Context) (_ *column.Batch, err error) {
	if d.stored == nil || d.taken == d.stored.Len {
		if d.stored, err = d.reader.Next(); err != nil {
			return nil, parquetFault(err)
		}
		d.taken = 0
	}
	b := newBuilder(&d.Options, d.columns, d.lastBatch)
	b.parser = d.parser
	for d.first = d.rows; d.taken < d.stored.Len && !b.isFull(); d.taken++ {
		for c, convert := range d.converters {
			if err := convert(b.Columns[c], d.stored.Columns[c], d.taken); err != nil {
				return nil, d.fault(c, err)
			}
		}
		b.Len, d.rows = b.Len+1, d.rows+1
	}
	d.lastBatch = &b.Batch
	return d.lastBatch, nil
}

func (d *parquetDecoder) fault(c int, cause error) *Error {
	fault := &Error{Line: d.rows + 1, Column: d.columns[c].Name, Cause: cause}
	if v := d.stored.Columns[c]; !v.IsNull(d.taken) && v.SizeOf(d.taken, d.taken+1) < chunkBytes {
		fault.Value = excerpt(column.AppendText(nil, v, d.taken))
	}
	return fault
}

func (d *parquetDecoder) close() {
	if d.reader != nil {
		_ = d.reader.Close() // nothing was written
	}
	d.reader, d.stored, d.lastBatch = nil, nil, nil
}
