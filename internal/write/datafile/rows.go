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

// NewWriter starts a file of the given columns.
func NewWriter(out io.Writer, fields []spec.Field) (*Writer, error) {
	file, err := parquet.NewWriter(out, fields)
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, summary: newSummary(fields)}, nil
}

// Write adds a batch that has one vector for each of the file's columns.
func (w *Writer) Write(batch *column.Batch) error {
	if err := w.file.Write(batch); err != nil {
		return err
	}
	w.summary.add(batch)
	return nil
}

// Close ends the file, and returns its row count and value statistics. It does not
// close the underlying writer.
func (w *Writer) Close() (manifest.FileMeta, error) { return w.summary.meta(), w.file.Close() }

// summary gathers what a manifest says about the values in a file.
type summary struct {
	rows int64

	// Only the columns whose bounds are short and certain get statistics.
	positions []int
	names     []string
	stats     manifest.StatsCollector
}

func newSummary(fields []spec.Field) summary {
	s := summary{names: []string{}} // nil would promise statistics for every column
	for i, field := range fields {
		if slices.Contains([]column.Layout{column.Int, column.Wide, column.Instant}, column.LayoutOf(field.Type)) {
			s.positions, s.names = append(s.positions, i), append(s.names, field.Name)
		}
	}
	return s
}

func (s *summary) add(batch *column.Batch) {
	if batch.Len > 0 {
		s.rows += int64(batch.Len)
		s.stats.Add(columnsAt(batch, s.positions))
	}
}

func (s *summary) meta() manifest.FileMeta {
	if s.rows == 0 {
		return manifest.FileMeta{ValueStatsCols: []string{}}
	}
	return manifest.FileMeta{RowCount: s.rows, ValueStatsCols: s.names, ValueStats: s.stats.Stats()}
}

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
