package manifest

import (
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// record hands out the fields of one record in the order of its recordType. The
// bytes that it returns are those of the batch, which stays valid for good.
type record struct {
	columns []*column.Vector
	row     int
	names   map[string]string // one copy of each column name, which every entry repeats
}

func (r *record) next() *column.Vector {
	v := r.columns[0]
	r.columns = r.columns[1:]
	return v
}

func (r *record) long() int64  { return r.next().Ints[r.row] }
func (r *record) int() int     { return int(r.long()) }
func (r *record) text() string { return string(r.bytes()) }

func (r *record) optionalLong() *int64 {
	v := r.next()
	if v.IsNull(r.row) {
		return nil
	}
	return &v.Ints[r.row]
}

func (r *record) bytes() []byte {
	v := r.next()
	if v.IsNull(r.row) {
		return nil
	}
	if value := v.Bytes(r.row); len(value) > 0 {
		return value[:len(value):len(value)]
	}
	return []byte{}
}

func (r *record) time() time.Time {
	millis := r.optionalLong()
	if millis == nil {
		return time.Time{}
	}
	return time.UnixMilli(*millis).UTC()
}

func (r *record) nested() (inner record, present bool) {
	v := r.next()
	return record{v.Children, r.row, r.names}, !v.IsNull(r.row)
}

// array returns nil for NULL, and never for an empty array.
func array[T any](r *record, element func(v *column.Vector, i int) T) []T {
	v := r.next()
	if v.IsNull(r.row) {
		return nil
	}
	out := make([]T, v.Offsets[r.row+1]-v.Offsets[r.row])
	for i := range out {
		out[i] = element(v.Children[0], v.Offsets[r.row]+i)
	}
	return out
}

func (r *record) texts() []string {
	names := r.names
	return array(r, func(v *column.Vector, i int) string {
		name, seen := names[string(v.Bytes(i))]
		if !seen {
			name = string(v.Bytes(i))
			names[name] = name
		}
		return name
	})
}

// longs gives -1 for a NULL element.
func (r *record) longs() []int64 {
	return array(r, func(v *column.Vector, i int) int64 {
		if v.IsNull(i) {
			return -1
		}
		return v.Ints[i]
	})
}

func (r *record) stats() Stats {
	s, _ := r.nested()
	return Stats{Min: s.bytes(), Max: s.bytes(), NullCounts: s.longs()}
}

func (r *record) kind() (Kind, error) {
	kind := r.long()
	if kind != int64(Add) && kind != int64(Delete) {
		return 0, fmt.Errorf("an entry has the unknown _KIND %d", kind)
	}
	return Kind(kind), nil
}

// decodeListEntry ignores unknown fields: every Paimon writer copies a list with
// only the fields that it knows, so no reader can depend on a later one.
func decodeListEntry(r *record, _ bool) (ListEntry, error) {
	return ListEntry{
		Name: r.text(), Size: r.long(), Added: r.long(), Deleted: r.long(), PartitionStats: r.stats(), SchemaID: r.long(),
		MinBucket: r.optionalLong(), MaxBucket: r.optionalLong(), MinLevel: r.optionalLong(), MaxLevel: r.optionalLong(),
		MinRowID: r.optionalLong(), MaxRowID: r.optionalLong(), TotalBuckets: r.optionalLong(), ExtraFiles: r.texts(),
	}, nil
}

func decodeEntry(r *record, foreign bool) (*Entry, error) {
	kind, err := r.kind()
	if err != nil {
		return nil, err
	}
	e := &Entry{Kind: kind, Partition: r.bytes(), Bucket: r.int(), TotalBuckets: r.int(), foreign: foreign}
	f, _ := r.nested()
	e.File = FileMeta{
		Name: f.text(), Size: f.long(), RowCount: f.long(), MinKey: f.bytes(), MaxKey: f.bytes(),
		KeyStats: f.stats(), ValueStats: f.stats(), MinSequence: f.long(), MaxSequence: f.long(),
		SchemaID: f.long(), Level: f.int(), ExtraFiles: f.texts(), CreationTime: f.time(),
		DeleteRowCount: f.optionalLong(), EmbeddedIndex: f.bytes(), Source: f.optionalLong(),
		ValueStatsCols: f.texts(), ExternalPath: f.text(), FirstRowID: f.optionalLong(),
		WriteCols: f.texts(), WriteColsSequences: f.longs(),
	}
	if e.File.Size < 0 || e.File.RowCount < 0 {
		return nil, fmt.Errorf("it gives %s %d bytes and %d rows", e.File.Name, e.File.Size, e.File.RowCount)
	}
	return e, nil
}

func decodeIndexEntry(r *record, foreign bool) (IndexEntry, error) {
	kind, err := r.kind()
	if err != nil {
		return IndexEntry{}, err
	}
	e := IndexEntry{
		Kind: kind, Partition: r.bytes(), Bucket: r.int(), Type: r.text(), Name: r.text(), Size: r.long(), RowCount: r.long(),
		Ranges: array(r, decodeRange), ExternalPath: r.text(), foreign: foreign,
	}
	if g, present := r.nested(); present {
		e.Global = &GlobalIndex{
			FirstRowID: g.long(), LastRowID: g.long(), FieldID: g.int(), ExtraFieldIDs: g.longs(),
			IndexMeta: g.bytes(), SourceMeta: g.bytes(),
		}
	}
	return e, nil
}

func decodeRange(v *column.Vector, i int) DeletionRange {
	r := record{columns: v.Children, row: i}
	return DeletionRange{DataFile: r.text(), Offset: r.long(), Length: r.long(), Cardinality: r.optionalLong()}
}
