package parquet

import (
	"bytes"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Footer describes the column chunks of a file. It does not hold the file, and
// never changes, so it can be cached.
type Footer struct {
	file   *File               // with no source, and only the groups that have rows
	byName map[string]*element // root's children
	memory int64

	// trusted is set if the writer's statistics are known to be right. Readers make their
	// exceptions by created_by, which a stitched file replaces.
	trusted bool
}

// ReadFooter reads and checks the footer of a file, most often in one read.
func ReadFooter(r io.ReaderAt, size int64) (*Footer, error) {
	file, err := OpenFile(r, size)
	if err != nil {
		return nil, err
	}
	file.source, file.groups = nil, slices.DeleteFunc(file.groups, func(g rowGroup) bool { return g.NumRows == 0 })
	const perChunk = 400 // and as much for its leaf
	chunks := len(file.root.appendLeaves(nil)) * (1 + len(file.groups))
	return &Footer{file, childrenByName(file.root), size - file.dataEnd + perChunk*int64(chunks), file.hasProvenWriter()}, nil
}

// ParseFooter is ReadFooter for a file of which only Writer.Footer has been kept.
func ParseFooter(tail []byte, size int64) (*Footer, error) {
	return ReadFooter(fileTail{tail, size - int64(len(tail))}, size)
}

// fileTail is the end of a file. What comes before it reads as zeros.
type fileTail struct {
	data  []byte
	start int64
}

func (t fileTail) ReadAt(p []byte, offset int64) (int, error) {
	before := min(max(t.start-offset, 0), int64(len(p)))
	clear(p[:before])
	n, err := bytes.NewReader(t.data).ReadAt(p[before:], max(offset-t.start, 0))
	return int(before) + n, err
}

func childrenByName(group *element) map[string]*element {
	byName := make(map[string]*element, len(group.children))
	for _, child := range group.children {
		byName[child.Name] = child
	}
	return byName
}

// Rows returns the number of rows in the file.
func (f *Footer) Rows() int64 { return f.file.rowCount() }

// Memory returns about how many bytes f holds.
func (f *Footer) Memory() int64 { return f.memory }

// Origin says where a field's values come from. With neither member they are NULL.
type Origin struct {
	// Stored is the name and type under which the file holds them. Members of a ROW
	// are found in its type by id, and then in the file by name.
	Stored *spec.Field
	// Constant holds the one value that every row has.
	Constant *column.Vector
}

// Source is a file whose column chunks hold the values of some fields as they are.
type Source struct {
	footer  *Footer
	columns []sourceColumn
}

// sourceColumn is one field of a Source. If it has no leaves its chunks are made.
type sourceColumn struct {
	forms    []form         // of the field's type and each type below it, depth first
	leaves   []*element     // of the file, in the order of the field's own
	constant *column.Vector // nil for NULL
}

// Source matches the file with fields, each of which has an origin. It returns nil
// unless common readers get the fields' values from the file's own chunks.
func (f *Footer) Source(fields []spec.Field, origins []Origin) *Source {
	s := &Source{footer: f, columns: make([]sourceColumn, len(fields))}
	for i, field := range fields {
		c, from := &s.columns[i], origins[i]
		switch {
		case from.Stored != nil && f.byName[from.Stored.Name] != nil:
			if !c.match(f.byName[from.Stored.Name], from.Stored.Type, field.Type, false) || !f.canCopy(c) {
				return nil
			}
		case from.Constant != nil && !from.Constant.IsNull(0):
			// The unit of a finer timestamp depends on its values, which a survey must see.
			if c.constant = from.Constant; !sameValues(c.constant.Type, field.Type) || needsSurvey(field.Type) {
				return nil
			}
		case field.Type.NotNull || from.Stored != nil && from.Stored.Type.NotNull:
			return nil
		}
	}
	return s
}

// match adds the forms and leaves of e, which holds values of type stored, if they
// serve for type t. Readers do not notice a mismatch; they give other values.
func (c *sourceColumn) match(e *element, stored, t *spec.DataType, mustBeRequired bool) bool {
	at := form{required: e.Repetition.V == format.Required}
	// Other rows go under the same schema, and they may have the NULL that this file lacks.
	if e.repeated() || at.required && !t.NotNull && !mustBeRequired || mustBeRequired && !at.required {
		return false
	}
	switch layout := column.LayoutOf(t); {
	case layout == column.List:
		c.forms = append(c.forms, at)
		return stored.Kind == t.Kind && stored.Length == t.Length && c.matchList(e, stored, t)
	case t.Kind == spec.Row:
		c.forms = append(c.forms, at)
		return stored.Kind == spec.Row && c.matchRow(e, stored, t)
	case !e.isLeaf() || !sameValues(stored, t) || !holds(e, stored, t):
		return false
	case t.Kind == spec.Decimal:
		at.physical, at.width = e.Type.V, e.width()
	}
	c.forms, c.leaves = append(c.forms, at), append(c.leaves, e)
	return true
}

// matchList takes only the list of three levels that the specification asks for.
func (c *sourceColumn) matchList(e *element, stored, t *spec.DataType) bool {
	if len(e.children) != 1 || !e.children[0].repeated() {
		return false
	}
	repeated, storedTypes, types := e.children[0], column.ChildTypes(stored), column.ChildTypes(t)
	if len(repeated.children) != len(types) || len(types) == 1 && isElement(repeated, e.Name, storedTypes[0]) {
		return false
	}
	for i, part := range repeated.children {
		isKey := len(types) == 2 && i == 0
		if !c.match(part, storedTypes[i], types[i], isKey || t.Kind == spec.Multiset) {
			return false
		}
	}
	return true
}

// matchRow fails on a member that the file lacks: its chunk would need the levels of the others.
func (c *sourceColumn) matchRow(e *element, stored, t *spec.DataType) bool {
	byName, byID := childrenByName(e), make(map[int]spec.Field, len(stored.Fields))
	for _, f := range stored.Fields {
		byID[f.ID] = f
	}
	for _, f := range t.Fields {
		old, ok := byID[f.ID]
		if !ok || byName[old.Name] == nil || !c.match(byName[old.Name], old.Type, f.Type, false) {
			return false
		}
	}
	return len(t.Fields) > 0
}

// sameValues reports whether a cast between two atomic types changes no value.
func sameValues(from, to *spec.DataType) bool {
	switch to.Kind {
	case spec.Boolean, spec.BigInt, spec.Float, spec.Double, spec.Date, spec.Blob:
		return from.Kind == to.Kind
	case spec.TinyInt, spec.SmallInt, spec.Int:
		return from.Kind >= spec.TinyInt && from.Kind <= to.Kind
	case spec.Time:
		return from.Kind == to.Kind && from.Precision == to.Precision
	case spec.Decimal, spec.Timestamp, spec.TimestampLTZ:
		return from.Kind == to.Kind && from.Precision <= to.Precision && from.Scale == to.Scale
	case spec.Char, spec.Binary:
		return from.Kind == to.Kind && from.Length == to.Length
	case spec.VarChar: // a cast to any other length cuts the values that a writer let through
		return from.Kind == to.Kind && from.Length == to.Length || (from.Kind == spec.Char || from.Kind == to.Kind) && to.Length == spec.MaxLength
	case spec.VarBinary:
		return from.Kind == to.Kind && from.Length == to.Length || (from.Kind == spec.Binary || from.Kind == to.Kind) && to.Length == spec.MaxLength
	default:
		return false
	}
}

// holds reports whether leaf e, read as type stored, has the bytes that a portable file has for t.
func holds(e *element, stored, t *spec.DataType) bool {
	physical, unit := e.Type.V, e.timeUnit()
	scale, isDecimal := e.decimalScale()
	if _, alwaysNull := e.LogicalType.Value.(*format.NullType); alwaysNull || e.unsigned() || isDecimal != (t.Kind == spec.Decimal) {
		return false
	}
	switch t.Kind {
	case spec.Decimal:
		return scale == t.Scale && (physical == format.Int32 && t.Precision <= 9 || physical == format.Int64 && t.Precision <= 18 ||
			physical == format.FixedLenByteArray && e.width() >= decimalWidth(t) && e.width() <= 16)
	case spec.Timestamp, spec.TimestampLTZ:
		if unit == 0 && stored.Precision <= 6 { // Paimon 0.4 did not annotate them
			unit = finestUnit(stored)
		}
		return physical == format.Int64 && unit == finestUnit(t)
	case spec.TinyInt, spec.SmallInt, spec.Int:
		// Our reader wraps a value that is too wide for the stored type.
		return physical == format.Int32 && unit == 0 && e.intKind() <= stored.Kind
	case spec.Time:
		return physical == format.Int32 && (unit == 0 || unit == time.Millisecond)
	default:
		var want element
		new(schemaBuilder).chooseType(&want, t, form{})
		return physical == want.Type.V && unit == 0
	}
}

// intKind returns the narrowest type that the annotation of an INT32 leaf promises.
func (e *element) intKind() spec.Kind {
	var width int8
	if t, ok := e.LogicalType.Value.(*format.IntType); ok {
		width = t.BitWidth
	}
	switch {
	case width == 8 || e.convertedTo(deprecated.Int8):
		return spec.TinyInt
	case width == 16 || e.convertedTo(deprecated.Int16):
		return spec.SmallInt
	default:
		return spec.Int
	}
}

// canCopy looks at each chunk of a column's leaves.
func (f *Footer) canCopy(c *sourceColumn) bool {
	for _, leaf := range c.leaves {
		for _, g := range f.file.groups {
			chunk := &g.Columns[leaf.column].MetaData.V
			start := chunk.firstPage()
			if start < int64(len(magic)) || chunk.CompressedBytes <= 0 || chunk.CompressedBytes > f.file.dataEnd-start ||
				chunk.DictionaryOffset > chunk.DataOffset || chunk.DataOffset-start >= chunk.CompressedBytes ||
				!commonlyRead(chunk) || leaf.isText() && !boundsAreText(chunk.Statistics) {
				return false
			}
		}
	}
	return true
}

func (m *chunkMeta) firstPage() int64 {
	if m.DictionaryOffset > 0 {
		return min(m.DictionaryOffset, m.DataOffset)
	}
	return m.DataOffset
}

// commonlyRead reports whether DuckDB, Arrow, polars and parquet-mr, with no
// library added, all take a chunk's codec and encodings.
func commonlyRead(chunk *chunkMeta) bool {
	for _, encoding := range chunk.Encodings {
		switch encoding {
		case format.Plain, format.RLEDictionary, format.RLE, format.BitPacked, format.DeltaBinaryPacked:
		case format.PlainDictionary: //nolint:staticcheck // parquet-mr still writes it
		case format.DeltaLengthByteArray, format.DeltaByteArray:
			if chunk.Type != format.ByteArray {
				return false
			}
		default:
			return false
		}
	}
	return compressors[chunk.Codec] != nil
}

func (e *element) isText() bool {
	_, isString := e.LogicalType.Value.(*format.StringType)
	return isString || e.convertedTo(deprecated.UTF8)
}

// boundsAreText is all that a footer shows of whether strings are valid UTF-8.
func boundsAreText(s *statistics) bool {
	return s == nil || utf8.ValidString(s.Min.V) && utf8.ValidString(s.Max.V)
}

// statisticsOf returns what a new footer may repeat of the statistics of a leaf's chunk.
func (f *Footer) statisticsOf(leaf *element, chunk *chunkMeta) *statistics {
	old := chunk.Statistics
	if old == nil || !f.trusted {
		return nil
	}
	var s statistics
	if n := old.NullCount; n.V >= 0 && n.V <= chunk.NumValues {
		s.NullCount = n
	}
	ordered := leaf.column < len(f.file.orders) && f.file.orders[leaf.column].TypeDefined.Valid
	if ordered && isBound(leaf, old.Min) && isBound(leaf, old.Max) {
		s.Min, s.Max = old.Min, old.Max
	}
	if !s.NullCount.Valid && !s.Min.Valid {
		return nil
	}
	return &s
}

// isBound is false for floats: writers leave NaN out of their bounds, and DuckDB takes it for the greatest.
func isBound(leaf *element, value thrift.Null[string]) bool {
	switch leaf.Type.V {
	case format.Float, format.Double, format.Int96:
		return false
	case format.ByteArray:
		return value.Valid && len(value.V) <= maxBoundBytes
	default:
		return value.Valid && len(value.V) == leaf.width()
	}
}
