package rowwrite

import (
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// spooledFile is a finished data file that has no place yet.
type spooledFile struct {
	*spooled
	suffix   string
	meta     manifest.FileMeta
	firstRow int64 // within its group
}

// fileGroup is a Parquet file, and then the blob files of its rows.
type fileGroup []spooledFile

func (g fileGroup) rows() int64 { return g[0].meta.RowCount }

// roller writes the rows of one bucket of an append table to files of the target size.
type roller struct {
	schema *spec.Schema
	limits limits
	spool  *spool

	fields     []spec.Field // of the Parquet files
	positions  []int        // of those, among the table's columns
	references []int        // the BLOB columns among them
	blobs      []*blobRoller

	file   *datafile.Writer // nil between files
	out    *spoolWriter
	rows   int64 // in file
	groups []fileGroup
}

func newRoller(schema *spec.Schema, limits limits, spool *spool) *roller {
	r := &roller{schema: schema, limits: limits, spool: spool}
	for i, field := range schema.Fields {
		if plan.InBlobFiles(schema, field) {
			r.blobs = append(r.blobs, &blobRoller{field: field, position: i, limit: limits.blobFileBytes, spool: spool})
			continue
		}
		r.fields, r.positions = append(r.fields, field), append(r.positions, i)
		if plan.HoldsBlobs(field.Type) {
			r.references = append(r.references, i)
		}
	}
	return r
}

// check refuses the BLOB values that write could not store. first is the number of rows before the batch.
func (r *roller) check(batch *column.Batch, first int64) error {
	for _, i := range r.references {
		if err := checkReferences(r.schema, r.schema.Fields[i], batch.Columns[i], first); err != nil {
			return err
		}
	}
	for _, b := range r.blobs {
		if err := checkBlobKeys(b.field, batch.Columns[b.position], first); err != nil {
			return err
		}
	}
	return nil
}

// memory returns about how many bytes it holds.
func (r *roller) memory() int64 {
	if r.file == nil {
		return 0
	}
	const indexBytesPerRow = 4 // of a blob file
	return r.file.Memory() + spoolChunk + int64(len(r.blobs))*(spoolChunk+indexBytesPerRow*r.rows)
}

// write takes rows that have all the table's columns.
func (r *roller) write(ctx context.Context, batch *column.Batch) (err error) {
	for batch.Len > 0 {
		if r.file == nil {
			r.out = r.spool.create()
			if r.file, err = datafile.NewWriter(r.out, r.schema, r.fields); err != nil {
				return err
			}
		}
		normal := batch.Project(r.positions)
		n := r.limits.rowsThatFit(normal, r.rows, r.file.Size())
		if n == 0 {
			if err := r.endGroup(); err != nil {
				return err
			}
			continue
		}
		if err := r.file.Write(normal.Slice(0, n)); err != nil {
			return err
		}
		for _, b := range r.blobs {
			if err := b.write(ctx, batch.Columns[b.position].Slice(0, n)); err != nil {
				return err
			}
		}
		r.rows, batch = r.rows+int64(n), batch.Slice(n, batch.Len)
	}
	return nil
}

// endGroup gives every BLOB column files, even if it is all NULL: Java's compaction
// expects the groups that it joins to have the same columns.
func (r *roller) endGroup() (err error) {
	if r.file == nil {
		return nil
	}
	normal := spooledFile{suffix: datafile.ParquetSuffix}
	if normal.meta, err = r.file.Close(); err != nil {
		return err
	}
	if normal.spooled, err = r.out.finish(); err != nil {
		return err
	}
	if len(r.blobs) > 0 {
		for _, field := range r.fields {
			normal.meta.WriteCols = append(normal.meta.WriteCols, field.Name)
		}
	}
	group := fileGroup{normal}
	for _, b := range r.blobs {
		files, err := b.take()
		if err != nil {
			return err
		}
		group = slices.Concat(group, files)
	}
	r.groups, r.file, r.out, r.rows = append(r.groups, group), nil, nil, 0
	return nil
}

// take ends the bucket, and returns its files in the order of their rows.
func (r *roller) take() ([]fileGroup, error) {
	err := r.endGroup()
	groups := r.groups
	r.groups = nil
	return groups, err
}
