package commit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/spec"
)

// cell is the new value of a BLOB column in one row.
type cell struct {
	rowID int64
	value *Blob
}

// addBlobFiles writes cells, which are in row order, to files that reach from the
// first of them to the last. Rows between get placeholders.
func (p *commitPlan) addBlobFiles(group slice, field spec.Field, cells []cell) error {
	for first := cells[0].rowID; len(cells) > 0; {
		n := p.settings.valuesOfNextFile(len(cells), func(i int) *Blob { return cells[i].value })
		file := blobFile{field: field, first: first, cells: cells[:n]}
		upload := newFile{suffix: ".blob", content: file.content(), write: file.write, values: file.plainValues()}
		group.first, group.rows = first, cells[n-1].rowID+1-first
		if err := p.addDataFile(group.entry(field.Name), upload); err != nil {
			return err
		}
		first, cells = first+group.rows, cells[n:]
	}
	return nil
}

// valuesOfNextFile rolls at the target size, and before and after a large value.
func (s settings) valuesOfNextFile(count int, value func(int) *Blob) (n int) {
	for size := int64(0); n < count && size < s.blobFileSize && !value(n).isLarge(); n++ {
		size += value(n).size()
	}
	return min(max(n, 1), count)
}

type blobFile struct {
	field spec.Field
	first int64 // row id
	cells []cell
}

// content names the file's bytes, which do not depend on the row id that it starts at.
func (f blobFile) content() string {
	hash := sha256.New()
	fmt.Fprint(hash, f.field.Type.Kind)
	for _, c := range f.cells {
		fmt.Fprintf(hash, "\n%d", c.rowID-f.first)
		if c.value == nil {
			continue
		}
		fmt.Fprintf(hash, " %#v", c.value.Keys)
		for _, source := range c.value.sources() {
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

// plainValues returns nil if the file has a placeholder, a NULL, an ARRAY or a MAP.
func (f blobFile) plainValues() []*Source {
	values := make([]*Source, len(f.cells))
	for i, c := range f.cells {
		if c.rowID != f.first+int64(i) || c.value == nil || c.value.Source == nil {
			return nil
		}
		values[i] = c.value.Source
	}
	return values
}

func (f blobFile) write(ctx context.Context, out io.Writer) error {
	w := blob.NewWriter(out)
	next := f.first
	for _, c := range f.cells {
		for ; next < c.rowID; next++ {
			if err := w.WritePlaceholder(); err != nil {
				return err
			}
		}
		if err := writeValue(ctx, w, f.field, c.value); err != nil {
			return fmt.Errorf("field %q, row %d: %w", f.field.Name, c.rowID, err)
		}
		next++
	}
	return w.Close()
}

func writeValue(ctx context.Context, w *blob.Writer, field spec.Field, value *Blob) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if value == nil {
		return w.WriteNull()
	}
	if value.Source != nil {
		return writeSource(ctx, w, value.Source)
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

func writeSource(ctx context.Context, w *blob.Writer, source *Source) error {
	r, err := source.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return w.WriteValue(r, source.Size)
}
