// Package datafile writes the files that hold a table's data: Parquet files of rows,
// with or without a primary key, and blob files.
//
// Each writer streams to an io.Writer in bounded memory. A File pairs such a writer
// with a place in the table, and an Uploader runs it against the table's store.
// Nothing here makes a file visible to readers: that takes a commit.
package datafile

import (
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// Writer streams rows to a Parquet file of a table without a primary key. It holds
// one row group in memory.
type Writer struct {
	file    *parquet.Writer
	summary summary
}

// NewWriter starts a file of some of a table's columns.
func NewWriter(out io.Writer, schema *spec.Schema, fields []spec.Field) (*Writer, error) {
	file, err := parquet.NewWriter(out, fields)
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, summary: newSummary(schema, fields)}, nil
}

// Write adds a batch that has one vector for each of the file's columns.
func (w *Writer) Write(batch *column.Batch) error {
	if err := w.file.Write(batch); err != nil {
		return err
	}
	w.summary.add(batch)
	return nil
}

// Size returns about how many bytes the file would have if it ended now.
func (w *Writer) Size() int64 { return w.file.Size() }

// Memory returns about how many bytes the Writer holds.
func (w *Writer) Memory() int64 { return w.file.Memory() }

// Close ends the file, and returns its row count and value statistics. It does not
// close the underlying writer.
func (w *Writer) Close() (manifest.FileMeta, error) { return w.summary.meta(), w.file.Close() }

func columnsAt(batch *column.Batch, positions []int) []*column.Vector {
	vectors := make([]*column.Vector, len(positions))
	for i, at := range positions {
		vectors[i] = batch.Columns[at]
	}
	return vectors
}

func position(fields []spec.Field, name string) int {
	return slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name })
}
