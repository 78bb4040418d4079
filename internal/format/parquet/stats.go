package parquet

import (
	"fmt"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
)

// hasProvenWriter reports whether the statistics of strings, decimals and floats are
// known to be right. parquet-mr compared bytes as signed before 1.10. Arrow did so
// for decimals before 4, and miscounted dictionary arrays, NULLs too, before 6.
func (f *File) hasProvenWriter() bool {
	application, version, _ := strings.Cut(f.createdBy, " version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return false
	}
	switch application {
	case "parquet-mr":
		return major > 1 || major == 1 && minor >= 10
	case "parquet-cpp-arrow":
		return major >= 6
	default:
		return application == "paimonfs"
	}
}

// statsReader turns the statistics of a top-level column into a filter's.
type statsReader struct {
	*leafReader
	typeOrder bool // min_value and max_value are in the order of the type; otherwise they mean nothing
}

// statsOf returns false for a field whose statistics are not to be used.
func (f *File) statsOf(c *fieldReader) (statsReader, bool) {
	if layout := column.LayoutOf(c.typ); layout == column.List || layout == column.Struct || c.leaf == nil {
		return statsReader{}, false
	}
	l := c.leaf
	isInteger := l.Type.V == format.Int32 || l.Type.V == format.Int64 || l.Type.V == format.Boolean
	return statsReader{l, l.column < len(f.orders) && f.orders[l.column].TypeDefined.Valid}, isInteger || f.hasProvenWriter()
}

// of converts the statistics of a chunk or page, which may be nil.
func (s statsReader) of(stored *statistics, rows int64) filter.Stats {
	stats := filter.Stats{Nulls: -1, Rows: rows}
	if stored == nil {
		return stats
	}
	if nulls, ok := stored.NullCount.Get(); ok && nulls >= 0 && nulls <= rows {
		stats.Nulls = nulls
	}
	low, high := stored.Min, stored.Max
	if !s.typeOrder || !low.Valid && !high.Valid {
		if s.Type.V == format.ByteArray || s.Type.V == format.FixedLenByteArray {
			return stats
		}
		low, high = stored.SignedMin, stored.SignedMax
	}
	if !low.Valid || !high.Valid {
		return stats
	}
	if stats.Nulls == rows { // then there can be no bounds
		return filter.Stats{Nulls: -1, Rows: rows}
	}
	if low, high := s.bound(low.V, -1), s.bound(high.V, 1); low != nil && high != nil {
		stats.Min, stats.Max = low, high
	}
	return stats
}

// bound decodes a lower (sign -1) or upper (sign 1) bound. It returns nil unless
// decoding keeps the stored order.
func (s statsReader) bound(stored string, sign float64) *column.Vector {
	_, isDecimal := s.decimalScale()
	layout, plain := column.LayoutOf(s.valueType), []byte(stored)
	switch physical := s.Type.V; {
	case physical == format.Int96, s.unsigned():
		return nil
	case physical == format.ByteArray && layout == column.Bytes:
		plain = append(le.AppendUint32(nil, uint32(len(stored))), stored...)
	case physical == format.ByteArray, len(plain) != s.width(): // a decimal that may have been cut short
		return nil
	case physical == format.FixedLenByteArray && layout != column.Bytes && !isDecimal: // it was ordered as bytes
		return nil
	}
	v := column.New(s.valueType, 1)
	if _, err := s.decode(v, plain, 1); err != nil {
		return nil
	}
	v.Len = 1
	switch {
	case layout == column.Float && math.IsNaN(v.Floats[0]):
		return nil
	case layout == column.Float && v.Floats[0] == 0: // writers take either zero for both
		v.Floats[0] = math.Copysign(0, sign)
	case layout == column.Int && (s.Type.V == format.Int32 || s.Type.V == format.Int64) && s.timeUnit() == 0:
		if wide := decodeInts(new(column.Vector), plain, len(plain)); wide[0] != v.Ints[0] {
			return nil // it was wrapped to a narrower type
		}
	}
	return v
}
