package commit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// addAppends gives each partition one normal file, and under it the blob files of
// every BLOB column, also of those that are all NULL: Java's compaction expects
// the groups that it joins to have the same columns.
func (p *commitPlan) addAppends(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	if err := p.skipUsedRowIDs(ctx); err != nil {
		return err
	}
	schema := p.view.Schema
	fields := normalFields(schema)
	batch, err := toBatch(schema, fields, rows, p.view.Zone())
	if err != nil {
		return err
	}
	p.rowIDs = make([]int64, len(rows))
	partitions, members := SplitByPartition(schema, fields, batch)
	for i, partition := range partitions {
		group := slice{partition: partition, first: p.nextRowID, rows: int64(len(members[i])), sequence: p.snapshotID}
		for _, row := range members[i] {
			p.rowIDs[row] = p.nextRowID
			p.nextRowID++
		}
		file, err := parquetFile(fields, batch.Take(members[i]))
		if err != nil {
			return err
		}
		if err := p.addDataFile(group.entry(names(fields)...), file); err != nil {
			return err
		}
		for _, field := range schema.Fields {
			if !plan.InBlobFiles(schema, field) {
				continue
			}
			cells := make([]cell, len(members[i]))
			for at, row := range members[i] {
				cells[at] = cell{group.first + int64(at), rows[row].Blobs[field.Name]}
			}
			if err := p.addBlobFiles(group, field, cells); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipUsedRowIDs guards against a writer that left nextRowId out of its snapshot.
func (p *commitPlan) skipUsedRowIDs(ctx context.Context) error {
	if base := p.view.Snapshot; base == nil || base.NextRowID != nil {
		return nil
	}
	groups, err := p.view.Groups(ctx)
	for _, group := range groups {
		p.nextRowID = max(p.nextRowID, group.FirstRowID+group.RowCount)
	}
	return err
}

func toBatch(schema *spec.Schema, fields []spec.Field, rows []Row, writerZone *time.Location) (*column.Batch, error) {
	for _, row := range rows {
		if err := checkCells(schema, row.Values, row.Blobs); err != nil {
			return nil, err
		}
		given := slices.AppendSeq(slices.Collect(maps.Keys(row.Values)), maps.Keys(row.Blobs))
		if err := CheckAppend(schema, given); err != nil {
			return nil, err
		}
	}
	batch := &column.Batch{Len: len(rows)}
	for _, field := range fields {
		// CheckAppend has made sure that no row needs a default that is missing.
		fallback, _ := defaultValue(field, writerZone)
		values := column.New(field.Type, len(rows))
		for _, row := range rows {
			value, given := row.Values[field.Name]
			if !given {
				value = fallback
			}
			values.AppendFrom(value, 0)
		}
		batch.Columns = append(batch.Columns, values)
	}
	return batch, nil
}

// SplitByPartition returns the partitions of a batch that has the given columns,
// as BinaryRows in order of appearance, and the positions of the rows of each.
func SplitByPartition(schema *spec.Schema, fields []spec.Field, batch *column.Batch) (partitions [][]byte, members [][]int) {
	keys := make([]*column.Vector, len(schema.PartitionKeys))
	for i, key := range schema.PartitionKeys {
		keys[i] = batch.Columns[slices.Index(names(fields), key)]
	}
	index := map[string]int{}
	for row := range batch.Len {
		partition := column.EncodeRow(keys, row)
		i, seen := index[string(partition)]
		if !seen {
			i = len(partitions)
			index[string(partition)] = i
			partitions, members = append(partitions, partition), append(members, nil)
		}
		members[i] = append(members[i], row)
	}
	return partitions, members
}

// parquetFile encodes at once, so that the file can be known by its bytes.
func parquetFile(fields []spec.Field, batch *column.Batch) (newFile, error) {
	var data bytes.Buffer
	if err := WriteParquet(&data, fields, batch); err != nil {
		return newFile{}, err
	}
	return bytesFile(data.Bytes(), ".parquet"), nil
}

// WriteParquet writes a data file of one batch.
func WriteParquet(out io.Writer, fields []spec.Field, batch *column.Batch) error {
	w, err := parquet.NewWriter(out, fields)
	if err != nil {
		return err
	}
	for from := 0; from < batch.Len; from += column.BatchRows {
		if err := w.Write(batch.Slice(from, min(from+column.BatchRows, batch.Len))); err != nil {
			return err
		}
	}
	return w.Close()
}

func bytesFile(data []byte, suffix string) newFile {
	return newFile{
		suffix:  suffix,
		content: fmt.Sprintf("%x", sha256.Sum256(data)),
		write: func(_ context.Context, w io.Writer) error {
			_, err := w.Write(data)
			return err
		},
	}
}

func names(fields []spec.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
