package orc

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/spec"
)

// The values of PostScript.writerVersion from which Java's statistics are right.
const (
	stripeStatsFixed = 1 // HIVE-8732, which also ordered text by its UTF-8
	utcBoundsAdded   = 6 // ORC-135
	decimalsFixed    = 7 // ORC-517
)

const (
	// Java cuts a text bound at 1,024 bytes, between characters.
	longestTextBound = 1000

	// Before 1582-10-15, a writer may have taken its bounds in the other calendar.
	firstGregorianDay = -141427

	// A timestamp's bounds are in whole milliseconds, and one just before 1970 is read a second late.
	utcMarginMillis = 2000
	// Writers differ in which way they apply a zone's offset to the bounds, and in what that offset was.
	zonedMarginMillis = 48 * 3600 * 1000
)

// hasKnownStats is false for the libraries and versions whose statistics may be wrong.
func (f *file) hasKnownStats() bool {
	return (f.writer == javaWriter || f.writer == cppWriter) && f.writerVersion >= stripeStatsFixed
}

// stripeStats returns the encoded statistics of each stripe. Those that cannot be had are nil.
func (f *file) stripeStats() ([][]byte, error) {
	unknown, length := make([][]byte, len(f.stripes)), f.metadata.end-f.metadata.offset
	if f.metadata.offset < 0 || length > maxFooterBytes {
		return unknown, nil
	}
	message, err := f.readMessage(f.metadata.offset, length)
	if err == errTooLarge { //nolint:errorlint // it is not wrapped
		return unknown, nil
	}
	if stats := submessages(message); len(stats) == len(f.stripes) {
		return stats, err
	}
	return unknown, err
}

// submessages returns the repeated first field of a message, or nil if that is malformed.
func submessages(message []byte) (found [][]byte) {
	var p protoParser
	for field := range p.fields(message) {
		if field.id == 1 {
			if found = append(found, field.bytes); len(found) > maxStripes {
				return nil
			}
		}
	}
	if p.err != nil {
		return nil
	}
	return found
}

// fieldsByID returns a message's last field of each number, or nil if it is malformed.
func fieldsByID(message []byte) map[int]protoField {
	var p protoParser
	found := map[int]protoField{}
	for field := range p.fields(message) {
		if field.id <= 10 {
			found[int(field.id)] = field
		}
	}
	if p.err != nil {
		return nil
	}
	return found
}

// columnStats decodes the ColumnStatistics of some rows of a top-level column.
// writerZone is the stripe's.
func (f *file) columnStats(c *columnReader, message []byte, rows int64, writerZone string) (filter.Stats, bool) {
	fields := fieldsByID(message)
	values, counted := fields[1]
	if !counted || values.isBytes || values.number > uint64(rows) || len(c.stored.children) > 0 {
		return filter.Stats{}, false
	}
	s := filter.Stats{Nulls: rows - int64(values.number), Rows: rows}
	// A writer that keeps no statistics leaves the count at 0, and this flag false.
	if hasNull, stated := fields[10]; !stated || (hasNull.number != 0) != (s.Nulls > 0) {
		s.Nulls = -1
	}
	if values.number > 0 {
		if both := f.bounds(c, fields, writerZone); both.Len == 2 {
			s.Min, s.Max = both.Slice(0, 1), both.Slice(1, 2)
		}
	}
	return s, true
}

// bounds returns the least and the greatest value, or fewer if they cannot be trusted.
func (f *file) bounds(c *columnReader, stats map[int]protoField, writerZone string) *column.Vector {
	out := column.New(c.wanted, 2)
	// pair gives two fields of the message that this kind of column has.
	pair := func(message, first int) []protoField {
		fields := fieldsByID(stats[message].bytes)
		low, hasLow := fields[first]
		high, hasHigh := fields[first+1]
		if !hasLow || !hasHigh {
			return nil
		}
		return []protoField{low, high}
	}
	switch c.stored.kind {
	case kindBoolean:
		var p protoParser
		if counts, stated := fieldsByID(stats[5].bytes)[1]; stated {
			if trues := p.repeated(nil, counts); len(trues) == 1 && trues[0] <= stats[1].number {
				out.AppendInt(int64(trues[0] / stats[1].number))
				out.AppendInt(int64(min(trues[0], 1)))
			}
		}
	case kindByte, kindShort, kindInt, kindLong:
		for _, bound := range pair(2, 1) {
			// Where char is unsigned, the C++ writer has taken a tinyint's -1 for 255.
			if n := unzigzag(bound.number); column.Wrap(c.wanted, n) == n && column.Wrap(c.stored.dataType(), n) == n {
				out.AppendInt(n)
			}
		}
	case kindDate:
		for _, bound := range pair(7, 1) {
			if days := unzigzag(bound.number); days >= firstGregorianDay {
				out.AppendInt(days)
			}
		}
	case kindFloat, kindDouble:
		// A row group that starts with NaN adds nothing to its stripe's bounds. Only the sum shows that.
		if sum, stated := fieldsByID(stats[3].bytes)[3]; stated && !math.IsNaN(math.Float64frombits(sum.number)) {
			for i, bound := range pair(3, 1) {
				out.AppendFloat(floatBound(c.stored.kind, math.Float64frombits(bound.number), i == 0))
			}
		}
	case kindString, kindVarChar:
		for _, bound := range pair(4, 1) {
			if isExactText(bound.bytes) && (c.wanted.Kind == spec.VarChar || c.wanted.Kind == spec.Char) {
				out.AppendBytes(bound.bytes)
			}
		}
	case kindDecimal:
		for _, bound := range pair(6, 1) {
			if f.writer == javaWriter && f.writerVersion < decimalsFixed || column.ParseText(out, string(bound.bytes)) != nil {
				break
			}
		}
	case kindTimestamp, kindInstant:
		margin := int64(zonedMarginMillis)
		if (writerZone == "UTC" || writerZone == "GMT" || writerZone == "Etc/UTC") && (c.stored.kind == kindTimestamp || f.instantShift.location == utc.location) {
			margin = utcMarginMillis
		}
		for i, bound := range pair(9, 3) {
			if millis := unzigzag(bound.number); f.writerVersion >= utcBoundsAdded && millis >= firstGregorianDay*86400_000 && millis < maxSeconds*1000 {
				out.AppendInstant(millis+margin*int64(2*i-1), 0)
			}
		}
	}
	return out
}

// floatBound covers both zeros, which writers take for equal.
func floatBound(stored kind, bound float64, isLeast bool) float64 {
	if stored == kindFloat {
		bound = float64(float32(bound))
	}
	switch {
	case bound != 0:
		return bound
	case isLeast:
		return math.Copysign(0, -1)
	}
	return 0
}

// isExactText is false for a bound that may have been cut, that Java changed because
// it is not UTF-8, or that C++ compared only up to a NUL.
func isExactText(bound []byte) bool {
	return len(bound) <= longestTextBound && !bytes.ContainsRune(bound, utf8.RuneError) && bytes.IndexByte(bound, 0) < 0
}
