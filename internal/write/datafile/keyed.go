package datafile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// RowKind says what a row does to its key.
type RowKind int8

// The kinds that paimonfs writes.
const (
	Insert RowKind = layout.Insert
	Delete RowKind = layout.Delete
)

// KeyedWriter streams rows to a Parquet file of one bucket of a primary-key table
// (Paimon's KeyValueDataFileWriter). It holds one row group in memory. After an
// error it can only fail.
type KeyedWriter struct {
	file          *parquet.Writer
	columns       int   // of the table
	keyPositions  []int // among those
	firstSequence int64

	summary  summary
	keyStats manifest.StatsCollector
	minKey   []byte
	lastKey  *column.Batch // of one row; nil before the first
	deletes  int64
	err      error
}

// NewKeyedWriter starts a file whose rows get consecutive sequence numbers.
func NewKeyedWriter(out io.Writer, schema *spec.Schema, firstSequence int64) (*KeyedWriter, error) {
	w := &KeyedWriter{
		columns: len(schema.Fields), keyPositions: keyPositions(schema), firstSequence: firstSequence,
		summary: newSummary(schema, schema.Fields),
	}
	if len(w.keyPositions) == 0 {
		return nil, errors.New("the table has no primary key besides its partition keys")
	}
	var fields []spec.Field
	for _, at := range w.keyPositions {
		fields = append(fields, layout.KeyField(schema.Fields[at]))
	}
	var err error
	if w.file, err = parquet.NewWriter(out, slices.Concat(fields, []spec.Field{layout.SequenceField, layout.KindField}, schema.Fields)); err != nil {
		return nil, err
	}
	return w, nil
}

// keyPositions finds the primary key's columns, without the partition keys.
func keyPositions(schema *spec.Schema) (positions []int) {
	for _, name := range schema.PrimaryKeys {
		if !slices.Contains(schema.PartitionKeys, name) {
			positions = append(positions, position(schema.Fields, name))
		}
	}
	return positions
}

// SortByKey puts positions, which are rows of one partition, in the order that a
// KeyedWriter needs. The batch has all the table's columns. A repeated key is an error.
func SortByKey(schema *spec.Schema, batch *column.Batch, positions []int) error {
	keys := columnsAt(batch, keyPositions(schema))
	compare := func(i, j int) int { return column.CompareRows(keys, i, keys, j) }
	slices.SortFunc(positions, compare)
	for i := 1; i < len(positions); i++ {
		if compare(positions[i-1], positions[i]) == 0 {
			return fmt.Errorf("rows %d and %d have the same key", positions[i-1], positions[i])
		}
	}
	return nil
}

// Write adds a batch that has all the table's columns. Each key must be greater than
// the one before it in the file, since readers neither sort nor merge within a file.
func (w *KeyedWriter) Write(batch *column.Batch, kind RowKind) error {
	for from := 0; from < batch.Len && w.err == nil; from += column.BatchRows {
		w.err = w.write(batch.Slice(from, min(from+column.BatchRows, batch.Len)), kind)
	}
	return w.err
}

func (w *KeyedWriter) write(batch *column.Batch, kind RowKind) error {
	if len(batch.Columns) != w.columns {
		return fmt.Errorf("a batch has %d columns for a table of %d", len(batch.Columns), w.columns)
	}
	keys := &column.Batch{Len: batch.Len, Columns: columnsAt(batch, w.keyPositions)}
	sequences, kinds := column.New(layout.SequenceField.Type, batch.Len), column.New(layout.KindField.Type, batch.Len)
	for i := range int64(batch.Len) {
		sequences.AppendInt(w.firstSequence + w.summary.rows + i)
		kinds.AppendInt(int64(kind))
	}
	// The Parquet writer checks the vectors' types, which checkOrder relies on.
	columns := slices.Concat(keys.Columns, []*column.Vector{sequences, kinds}, batch.Columns)
	if err := w.file.Write(&column.Batch{Len: batch.Len, Columns: columns}); err != nil {
		return err
	}
	if err := w.checkOrder(keys); err != nil {
		return err
	}

	if w.lastKey == nil {
		w.minKey = column.EncodeRow(keys.Columns, 0)
	}
	w.lastKey = keys.Take([]int{batch.Len - 1})
	w.keyStats.Add(keys.Columns)
	w.summary.add(batch)
	if kind == Delete {
		w.deletes += int64(batch.Len)
	}
	return nil
}

func (w *KeyedWriter) checkOrder(keys *column.Batch) error {
	previous, at := w.lastKey, 0
	for i := range keys.Len {
		if previous != nil && column.CompareRows(previous.Columns, at, keys.Columns, i) >= 0 {
			return fmt.Errorf("the key of row %d is not greater than the one before it", w.summary.rows+int64(i))
		}
		previous, at = keys, i
	}
	return nil
}

// Close ends the file, which needs at least one row, and returns its counts, keys,
// sequence numbers and statistics. It does not close the underlying writer.
func (w *KeyedWriter) Close() (manifest.FileMeta, error) {
	if w.err != nil {
		return manifest.FileMeta{}, w.err
	}
	if w.lastKey == nil {
		return manifest.FileMeta{}, errors.New("a file of a primary-key table needs at least one row")
	}
	meta := w.summary.meta()
	meta.MinSequence, meta.MaxSequence = w.firstSequence, w.firstSequence+meta.RowCount-1
	meta.MinKey, meta.MaxKey, meta.KeyStats = w.minKey, column.EncodeRow(w.lastKey.Columns, 0), w.keyStats.Stats()
	meta.DeleteRowCount = new(w.deletes)
	return meta, w.file.Close()
}
