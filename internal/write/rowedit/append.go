package rowedit

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// addAppends makes one group for each partition. Every BLOB column gets blob files
// there, even if it is all NULL: Java's compaction expects the groups that it joins
// to have the same columns.
func (b *builder) addAppends(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	nextRowID, err := commit.NextRowID(ctx, b.view)
	if err != nil {
		return err
	}
	schema := b.view.Schema
	fields := normalFields(schema)
	batch, err := toBatch(schema, fields, rows, b.view.Zone())
	if err != nil {
		return err
	}
	b.edit.RowIDs = make([]int64, len(rows))
	partitions, members := datafile.SplitByPartition(schema, fields, batch)
	for i, partition := range partitions {
		group := rowRange{partition: partition, first: nextRowID, rows: int64(len(members[i])), sequence: commit.NextSnapshotID(b.view)}
		for _, row := range members[i] {
			b.edit.RowIDs[row] = nextRowID
			nextRowID++
		}
		file, meta, err := parquetFile(schema, fields, batch.Take(members[i]))
		if err != nil {
			return err
		}
		entry := group.entry(names(fields)...)
		entry.File.ValueStats, entry.File.ValueStatsCols = meta.ValueStats, meta.ValueStatsCols
		if err := b.addDataFile(datafile.ParquetSuffix, &commit.DataFile{File: file, Entry: entry}); err != nil {
			return err
		}
		for _, field := range schema.Fields {
			if !plan.InBlobFiles(schema, field) {
				continue
			}
			cells := make([]datafile.Cell, len(members[i]))
			for at, row := range members[i] {
				cells[at] = datafile.Cell{RowID: group.first + int64(at), Value: rows[row].Blobs[field.Name]}
			}
			if err := b.addBlobFiles(group, field, cells); err != nil {
				return err
			}
		}
	}
	return nil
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
		fallback, _ := DefaultValue(field, writerZone)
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

// parquetFile encodes a batch now, so that a later attempt can recognise the file by its
// bytes. They take less memory than the Rows that they are made of.
func parquetFile(schema *spec.Schema, fields []spec.Field, batch *column.Batch) (datafile.File, manifest.FileMeta, error) {
	var data bytes.Buffer
	w, err := datafile.NewWriter(&data, schema, fields)
	if err != nil {
		return datafile.File{}, manifest.FileMeta{}, err
	}
	if err := w.Write(batch); err != nil {
		return datafile.File{}, manifest.FileMeta{}, err
	}
	meta, err := w.Close()
	return bytesFile(data.Bytes()), meta, err
}

func names(fields []spec.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
