package datafile

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/spec"
)

// Cell is the new value of a BLOB column in one row.
type Cell struct {
	RowID int64
	Value *Blob
}

// BlobFile holds one column, from the row First to the row of the last cell. Rows
// without a cell get placeholders, so they keep the values that older files give them.
type BlobFile struct {
	Field spec.Field
	First int64  // a row id
	Cells []Cell // in row order
}

// Content is the File.Content of its bytes, which do not depend on the row id that it starts at.
func (f BlobFile) Content() string {
	hash := sha256.New()
	fmt.Fprint(hash, f.Field.Type.Kind)
	for _, c := range f.Cells {
		fmt.Fprintf(hash, "\n%d", c.RowID-f.First)
		if c.Value == nil {
			continue
		}
		fmt.Fprintf(hash, " %#v", c.Value.Keys)
		for _, source := range c.Value.sources() {
			switch {
			case source == nil:
				fmt.Fprint(hash, " null")
			case source.ID == "":
				return ""
			default:
				fmt.Fprintf(hash, " %q %d", source.ID, source.Size)
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// PlainValues returns the source of each row, or nil if the file has a placeholder,
// a NULL, an ARRAY or a MAP.
func (f BlobFile) PlainValues() []*Source {
	values := make([]*Source, len(f.Cells))
	for i, c := range f.Cells {
		if c.RowID != f.First+int64(i) || c.Value == nil || c.Value.Source == nil {
			return nil
		}
		values[i] = c.Value.Source
	}
	return values
}

// Write streams the file. It has one source open at a time.
func (f BlobFile) Write(ctx context.Context, out io.Writer) error {
	w := blob.NewWriter(out)
	next := f.First
	for _, c := range f.Cells {
		for ; next < c.RowID; next++ {
			if err := w.WritePlaceholder(); err != nil {
				return err
			}
		}
		if err := WriteBlob(ctx, w, f.Field, c.Value); err != nil {
			return fmt.Errorf("field %q, row %d: %w", f.Field.Name, c.RowID, err)
		}
		next++
	}
	return w.Close()
}

// WriteBlob adds one row to a blob file of a column.
func WriteBlob(ctx context.Context, w *blob.Writer, field spec.Field, value *Blob) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if value == nil {
		return w.WriteNull()
	}
	if value.Source != nil {
		return WriteSource(ctx, w, value.Source)
	}
	elements := make([]blob.Element, len(value.Elements))
	for i, source := range value.Elements {
		if source != nil {
			elements[i] = blob.Element{Size: source.Size, Open: func() (io.ReadCloser, error) { return source.Open(ctx) }}
		}
	}
	if field.Type.Kind == spec.Map {
		return w.WriteMap(value.Keys, elements)
	}
	return w.WriteArray(elements)
}

// WriteSource adds one row to a blob file of a plain BLOB column.
func WriteSource(ctx context.Context, w *blob.Writer, source *Source) error {
	r, err := source.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return w.WriteValue(r, source.Size)
}
