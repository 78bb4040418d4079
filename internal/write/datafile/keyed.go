package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/budget"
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

// keyStatsLength is where Java cuts the statistics of a key, in code points.
const keyStatsLength = 128

// KeyedWriter streams records to a Parquet file of one bucket of a primary-key table
// (Paimon's KeyValueDataFileWriter). It holds one row group in memory. After an
// error it can only fail.
//
// All records of a file have one sequence number. That number orders only the records of
// one key, and a data file has each key once.
type KeyedWriter struct {
	file         *parquet.Writer
	columns      int   // of the table
	keyPositions []int // among those
	sequence     int64
	sequences    *column.Vector // column.BatchRows of it, at most
	keysRepeat   bool

	keys, values summary
	minKey       []byte
	lastKey      *column.Batch // of one row; nil before the first
	deletes      int64
	err          error
}

// NewKeyedWriter starts a data file.
func NewKeyedWriter(out io.Writer, schema *spec.Schema, sequence int64) (*KeyedWriter, error) {
	w := &KeyedWriter{
		columns: len(schema.Fields), keyPositions: keyPositions(schema), sequence: sequence,
		sequences: column.New(layout.SequenceField.Type, 0), values: newSummary(schema, schema.Fields),
	}
	if len(w.keyPositions) == 0 {
		return nil, errors.New("the table has no primary key besides its partition keys")
	}
	var fields []spec.Field
	for _, at := range w.keyPositions {
		fields = append(fields, layout.KeyField(schema.Fields[at]))
		w.keys.track(schema.Fields[at], keyStatsLength)
	}
	var err error
	if w.file, err = parquet.NewWriter(out, slices.Concat(fields, []spec.Field{layout.SequenceField, layout.KindField}, schema.Fields)); err != nil {
		return nil, err
	}
	return w, nil
}

// NewChangelogWriter starts a changelog file, in which a key may repeat.
func NewChangelogWriter(out io.Writer, schema *spec.Schema, sequence int64) (*KeyedWriter, error) {
	w, err := NewKeyedWriter(out, schema, sequence)
	if err == nil {
		w.keysRepeat = true
	}
	return w, err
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
	kinds := column.New(layout.KindField.Type, batch.Len)
	for range batch.Len {
		kinds.AppendInt(int64(kind))
	}
	return w.WriteRecords(&column.Batch{Len: batch.Len, Columns: append(slices.Clip(batch.Columns), kinds)})
}

// WriteRecords is Write for a batch that has each row's kind after the table's columns.
func (w *KeyedWriter) WriteRecords(records *column.Batch) error {
	for from := 0; from < records.Len && w.err == nil; from += column.BatchRows {
		w.err = w.write(records.Slice(from, min(from+column.BatchRows, records.Len)))
	}
	return w.err
}

func (w *KeyedWriter) write(records *column.Batch) error {
	if len(records.Columns) != w.columns+1 {
		return fmt.Errorf("a batch has %d columns for a table of %d", len(records.Columns)-1, w.columns)
	}
	keys, kinds := records.Project(w.keyPositions), records.Columns[w.columns]
	values := &column.Batch{Len: records.Len, Columns: records.Columns[:w.columns]}
	for w.sequences.Len < records.Len {
		w.sequences.AppendInt(w.sequence)
	}
	// The Parquet writer checks the vectors' types, which checkOrder relies on.
	columns := slices.Concat(keys.Columns, []*column.Vector{w.sequences.Slice(0, records.Len), kinds}, values.Columns)
	if err := w.file.Write(&column.Batch{Len: records.Len, Columns: columns}); err != nil {
		return err
	}
	if err := w.checkOrder(keys); err != nil {
		return err
	}

	if w.lastKey == nil {
		w.minKey = column.EncodeRow(keys.Columns, 0)
	}
	w.lastKey = keys.Take([]int{keys.Len - 1})
	w.keys.add(keys)
	w.values.add(values)
	for _, kind := range kinds.Ints {
		if layout.Retracts(kind) {
			w.deletes++
		}
	}
	return nil
}

func (w *KeyedWriter) checkOrder(keys *column.Batch) error {
	previous, at := w.lastKey, 0
	for i := range keys.Len {
		if previous != nil {
			if order := column.CompareRows(previous.Columns, at, keys.Columns, i); order > 0 || order == 0 && !w.keysRepeat {
				return fmt.Errorf("the key of row %d is not greater than the one before it", w.values.rows+int64(i))
			}
		}
		previous, at = keys, i
	}
	return nil
}

// Size returns about how many bytes the file would have if it ended now.
func (w *KeyedWriter) Size() int64 { return w.file.Size() }

// Memory returns about how many bytes the KeyedWriter holds.
func (w *KeyedWriter) Memory() int64 { return w.file.Memory() }

// Close ends the file, which needs at least one row, and returns its counts, keys,
// sequence numbers and statistics. It does not close the underlying writer.
func (w *KeyedWriter) Close() (manifest.FileMeta, error) {
	if w.err != nil {
		return manifest.FileMeta{}, w.err
	}
	if w.lastKey == nil {
		return manifest.FileMeta{}, errors.New("a file of a primary-key table needs at least one row")
	}
	meta := w.values.meta()
	meta.MinSequence, meta.MaxSequence = w.sequence, w.sequence
	meta.MinKey, meta.MaxKey, meta.KeyStats = w.minKey, column.EncodeRow(w.lastKey.Columns, 0), w.keys.meta().ValueStats
	meta.DeleteRowCount = new(w.deletes)
	return meta, w.file.Close()
}

// Renumber writes a copy of a KeyedWriter's file that has another sequence number.
func Renumber(ctx context.Context, out io.Writer, file io.ReaderAt, size int64, schema *spec.Schema, sequence int64) error {
	w, err := NewChangelogWriter(out, schema, sequence)
	if err != nil {
		return err
	}
	records, err := parquet.Open(file, size, append(slices.Clip(schema.Fields), layout.KindField))
	if err != nil {
		return err
	}
	defer records.Close()
	var hold budget.Hold
	defer hold.Release()
	for {
		batch, err := records.Next()
		if errors.Is(err, io.EOF) {
			_, err = w.Close()
			return err
		}
		if err != nil {
			return err
		}
		// The reader holds a row group too.
		if err := cmp.Or(ctx.Err(), hold.GrowTo(ctx, 2*w.Memory())); err != nil {
			return err
		}
		if err := w.WriteRecords(batch); err != nil {
			return err
		}
	}
}
