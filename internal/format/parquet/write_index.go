package parquet

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// chunkIndex is the page index of one column chunk, by which readers skip pages.
type chunkIndex struct {
	locations format.OffsetIndex // from the start of the chunk, until it is written
	values    format.ColumnIndex
	unbounded bool // a page has values but no bounds, so there can be no column index
}

// add records a page. Each starts a row.
func (x *chunkIndex) add(location format.PageLocation, entries, nulls int64, b bounds) {
	x.locations.PageLocations = append(x.locations.PageLocations, location)
	if x.unbounded = x.unbounded || nulls < entries && !b.usable(); x.unbounded {
		x.values = format.ColumnIndex{}
		return
	}
	x.values.NullPages, x.values.NullCounts = append(x.values.NullPages, nulls == entries), append(x.values.NullCounts, nulls)
	x.values.MinValues, x.values.MaxValues = append(x.values.MinValues, b.least), append(x.values.MaxValues, b.most)
}

// writeIndexes writes every column index and then every offset index, as parquet-mr
// does, so that a reader gets each kind in one range.
func (w *Writer) writeIndexes() error {
	var data []byte
	place := func(index any) (offset int64, length int32, err error) {
		encoded, err := thrift.Marshal(compact, index)
		offset, data = w.offset+int64(len(data)), append(data, encoded...)
		return offset, int32(len(encoded)), err
	}
	chunkOf := func(i int) *columnChunk { return &w.footer.RowGroups[i/len(w.leaves)].Columns[i%len(w.leaves)] }
	for i, x := range w.indexes {
		if c := chunkOf(i); !x.unbounded {
			var err error
			if c.ColumnIndexOffset, c.ColumnIndexLength, err = place(&x.values); err != nil {
				return err
			}
		}
	}
	for i, x := range w.indexes {
		c := chunkOf(i)
		for p := range x.locations.PageLocations {
			x.locations.PageLocations[p].Offset += c.MetaData.V.DataOffset
		}
		var err error
		if c.OffsetIndexOffset, c.OffsetIndexLength, err = place(&x.locations); err != nil {
			return err
		}
	}
	return w.emit(data)
}
