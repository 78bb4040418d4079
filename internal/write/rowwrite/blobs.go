package rowwrite

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// blobRoller writes one BLOB column of a group to blob files of the target size.
type blobRoller struct {
	field    spec.Field
	position int // among the table's columns
	limit    int64
	spool    *spool

	file        *blob.Writer // nil between files
	out         *spoolWriter
	first, rows int64 // of file, within the group
	files       []spooledFile
}

func (b *blobRoller) write(ctx context.Context, v *column.Vector) error {
	for row := range v.Len {
		if b.file == nil {
			b.out = b.spool.create()
			b.file = blob.NewWriter(b.out)
		}
		if err := datafile.WriteBlob(ctx, b.file, b.field, blobAt(v, row)); err != nil {
			return err
		}
		if b.rows++; b.file.Size() >= b.limit {
			if err := b.endFile(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *blobRoller) endFile() error {
	if b.file == nil {
		return nil
	}
	if err := b.file.Close(); err != nil {
		return err
	}
	file, err := b.out.finish()
	meta := manifest.FileMeta{RowCount: b.rows, WriteCols: []string{b.field.Name}, ValueStatsCols: []string{}}
	b.files = append(b.files, spooledFile{spooled: file, suffix: datafile.BlobSuffix, meta: meta, firstRow: b.first})
	b.file, b.out, b.first, b.rows = nil, nil, b.first+b.rows, 0
	return err
}

// take ends the group, and returns its files.
func (b *blobRoller) take() ([]spooledFile, error) {
	err := b.endFile()
	files := b.files
	b.files, b.first = nil, 0
	return files, err
}

// blobAt returns a value of a BLOB, ARRAY<BLOB> or MAP<K, BLOB> vector that holds the bytes themselves.
func blobAt(v *column.Vector, row int) *datafile.Blob {
	if v.IsNull(row) {
		return nil
	}
	if v.Layout == column.Bytes {
		return &datafile.Blob{Source: sourceAt(v, row)}
	}
	value := &datafile.Blob{}
	for i := v.Offsets[row]; i < v.Offsets[row+1]; i++ {
		value.Elements = append(value.Elements, sourceAt(v.Children[len(v.Children)-1], i))
		if len(v.Children) > 1 {
			value.Keys = append(value.Keys, blobKey(v.Children[0], i))
		}
	}
	return value
}

func sourceAt(v *column.Vector, i int) *datafile.Source {
	if v.IsNull(i) {
		return nil
	}
	data := v.Bytes(i)
	open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return &datafile.Source{Size: int64(len(data)), Open: open}
}

// blobKey returns a map's key in the form that blob.ReadMap describes.
func blobKey(keys *column.Vector, i int) []byte {
	if keys.IsNull(i) {
		return nil
	}
	if keys.Layout == column.Bytes {
		return append([]byte{}, keys.Bytes(i)...)
	}
	return column.NumberBytes(keys, i)
}

// checkBlobKeys refuses the maps that a blob file cannot hold.
func checkBlobKeys(field spec.Field, v *column.Vector, first int64) error {
	if field.Type.Kind != spec.Map {
		return nil
	}
	keys := v.Children[0]
	storable := slices.Contains([]column.Layout{column.Int, column.Wide, column.Bytes}, keys.Layout)
	for row := range v.Len {
		seen := map[string]bool{}
		for i := v.Offsets[row]; i < v.Offsets[row+1]; i++ {
			if !storable {
				return badRow(first+int64(row), field.Name, "a blob file cannot hold a map whose keys are %s", field.Type.Key)
			}
			name := "null"
			if key := blobKey(keys, i); key != nil {
				name = "=" + string(key)
			}
			if seen[name] {
				return badRow(first+int64(row), field.Name, "the map has a key twice")
			}
			seen[name] = true
		}
	}
	return nil
}

// checkReferences refuses values of a descriptor or view column that are not such references.
func checkReferences(schema *spec.Schema, field spec.Field, v *column.Vector, first int64) error {
	isView := slices.Contains(options.BlobViewFields.Of(schema), field.Name)
	for row := range v.Len {
		if v.IsNull(row) {
			continue
		}
		if v.Layout != column.Bytes {
			return badRow(first+int64(row), field.Name, "paimonfs writes only NULL to a column of %s that holds references", field.Type)
		}
		var err error
		if isView {
			_, err = blob.ParseView(v.Bytes(row))
		} else {
			_, err = blob.ParseDescriptor(v.Bytes(row))
		}
		if err != nil {
			return badRow(first+int64(row), field.Name, "the column holds references to bytes that are kept elsewhere, and this is not one: %w", err)
		}
	}
	return nil
}
