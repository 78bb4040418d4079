// Package render turns rows into the bytes of a file. Write streams them; a Pool
// keeps them in the disk cache and shares the work between readers.
package render

import (
	"context"
	"io"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
)

// Format is a kind of file, named by its extension.
type Format string

// The formats. docs/rows.md gives the form of each.
const (
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	XLSX    Format = "xlsx"
)

// Formats lists every Format.
var Formats = []Format{CSV, TSV, JSONL, Parquet, XLSX}

// Write renders the first limit rows, or all of them if limit is 0. It works on
// all cores in bounded memory, and the same rows always give the same bytes. With
// a limit it opens one split at a time, and no more than it needs.
func Write(ctx context.Context, w io.Writer, f Format, rows *column.Rows, limit int64) error {
	return write(ctx, w, f, &source{rows: rows, limit: limit})
}

func write(ctx context.Context, w io.Writer, f Format, src *source) error {
	switch f {
	case CSV, TSV, JSONL:
		lines, err := newLineFormat(f, dialect.Dialect{}, src.rows.Fields)
		if err != nil {
			return err
		}
		return writeLines(ctx, w, lines, src)
	case Parquet:
		return writeParquet(ctx, w, src)
	case XLSX:
		return writeXLSX(ctx, w, src)
	default:
		return refusal.Errorf(syscall.EINVAL, "rows cannot be rendered as %q; the formats are %v", f, Formats)
	}
}
