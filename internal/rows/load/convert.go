package load

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errNotUTF8   = errors.New("it is not UTF-8")
	errTimeOfDay = errors.New("it is not a time of day")
)

// converter appends value i of src to dst, if the type of dst holds it exactly.
type converter func(dst, src *column.Vector, i int) error

// conversions makes converters from the types of a Parquet file, for one goroutine.
// What is not plainly the same value goes through its text, so that celltext is the one judge of loss.
type conversions struct {
	parser   *celltext.Parser
	meanings map[*spec.DataType]parquet.Meaning
	text     []byte
}

func (c *conversions) between(from, to *spec.DataType) (converter, error) {
	convert, err := c.ofValues(from, to)
	if err == nil && convert == nil {
		err = fmt.Errorf("the file has %s, which is not loaded into %s", from, celltext.TypeName(to))
	}
	return func(dst, src *column.Vector, i int) error {
		if src.IsNull(i) {
			return celltext.AppendNull(dst)
		}
		return convert(dst, src, i)
	}, err
}

func isText(t *spec.DataType) bool    { return t.Kind == spec.Char || t.Kind == spec.VarChar }
func isBinary(t *spec.DataType) bool  { return t.Kind == spec.Binary || t.Kind == spec.VarBinary }
func isInteger(t *spec.DataType) bool { return t.Kind >= spec.TinyInt && t.Kind <= spec.BigInt }
func isFloat(t *spec.DataType) bool   { return t.Kind == spec.Float || t.Kind == spec.Double }
func isNumber(t *spec.DataType) bool  { return isInteger(t) || isFloat(t) || t.Kind == spec.Decimal }
func isMoment(t *spec.DataType) bool {
	return t.Kind == spec.Date || t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ
}

// ofValues returns nil for types that have no values in common.
func (c *conversions) ofValues(from, to *spec.DataType) (converter, error) {
	switch meaning := c.meanings[from]; {
	case from.Kind == spec.Unknown:
		return nil, errors.New("its Parquet type is not supported; cast it to another")
	case meaning == parquet.UUID && isText(to):
		return func(dst, src *column.Vector, i int) error {
			return c.parser.Append(dst, []byte(uuid.UUID(src.Bytes(i)).String()))
		}, nil
	case isBinary(to) && (isBinary(from) || isText(from)):
		return func(dst, src *column.Vector, i int) error { return celltext.AppendBinary(dst, src.Bytes(i)) }, nil
	case isText(from), isBinary(from) && isText(to):
		return c.fromString, nil
	case from.Kind == spec.Time || meaning == parquet.TimeOfDay:
		if to.Kind == spec.Time || isText(to) {
			return c.fromTime, nil
		}
	case meaning == parquet.AnyZone && to.Kind == spec.TimestampLTZ, from.Kind == to.Kind && column.LayoutOf(to) == column.Instant:
		return betweenTimestamps, nil
	case isInteger(from) && isInteger(to):
		return c.betweenIntegers, nil
	case from.Kind == to.Kind && (to.Kind == spec.Boolean || to.Kind == spec.Date || to.Kind == spec.Variant), isFloat(from) && to.Kind == spec.Double:
		return copyValue, nil
	case isFloat(from) && isNumber(to):
		return c.fromFloat, nil
	case isNumber(from) && (isNumber(to) || to.Kind == spec.Boolean), isMoment(from) && isMoment(to),
		isText(to) && (from.Kind == spec.Variant || len(column.ChildTypes(from)) == 0),
		to.Kind == spec.Variant && (isNumber(from) || from.Kind == spec.Boolean):
		return c.throughText, nil
	case from.Kind == spec.Array && (to.Kind == spec.Array || to.Kind == spec.Vector), from.Kind == spec.Map && (to.Kind == spec.Map || to.Kind == spec.Multiset):
		return c.betweenLists(from, to)
	case from.Kind == spec.Row && to.Kind == spec.Row:
		return c.betweenRows(from, to)
	case to.Kind == spec.Variant && len(from.Fields) == 2 && celltext.FindMember(from.Fields, "value") == 0 && celltext.FindMember(from.Fields, "metadata") == 1 &&
		isBinary(from.Fields[0].Type) && isBinary(from.Fields[1].Type):
		return c.fromVariantParts, nil
	}
	return nil, nil
}

func copyValue(dst, src *column.Vector, i int) error {
	dst.AppendFrom(src, i)
	return nil
}

func (c *conversions) throughText(dst, src *column.Vector, i int) error {
	c.text = column.AppendText(c.text[:0], src, i)
	return c.parser.AppendPlain(dst, c.text)
}

func (c *conversions) fromString(dst, src *column.Vector, i int) error {
	if !utf8.Valid(src.Bytes(i)) {
		return errNotUTF8
	}
	return c.parser.Append(dst, src.Bytes(i))
}

func (c *conversions) fromTime(dst, src *column.Vector, i int) error {
	millis, nanos := src.Ints[i], int32(0)
	if millis < 0 || millis >= valuetext.MillisPerDay {
		return errTimeOfDay
	} else if src.Layout == column.Instant {
		nanos = src.Nanos[i]
	}
	c.text = valuetext.AppendTime(c.text[:0], millis, nanos, src.Type.Precision)
	return c.parser.AppendPlain(dst, c.text)
}

func (c *conversions) betweenIntegers(dst, src *column.Vector, i int) error {
	if n := src.Ints[i]; dst.Type.Kind == spec.BigInt || column.Wrap(dst.Type, n) == n {
		dst.AppendInt(n)
		return nil
	}
	return c.throughText(dst, src, i)
}

// fromFloat takes a whole number with all its digits, which its shortest text may not have.
func (c *conversions) fromFloat(dst, src *column.Vector, i int) error {
	switch f := src.Floats[i]; {
	case dst.Layout == column.Float && float64(float32(f)) == f:
		return copyValue(dst, src, i)
	case dst.Layout != column.Float && f == math.Trunc(f):
		c.text = strconv.AppendFloat(c.text[:0], f, 'f', 0, 64)
		return c.parser.AppendPlain(dst, c.text)
	default:
		return c.throughText(dst, src, i)
	}
}

func betweenTimestamps(dst, src *column.Vector, i int) error {
	return celltext.AppendInstant(dst, src.Ints[i], src.Nanos[i])
}

// fromVariantParts reads the group in which Paimon's own files have a VARIANT, with no annotation.
func (c *conversions) fromVariantParts(dst, src *column.Vector, i int) (err error) {
	if c.text, err = variant.AppendJSON(c.text[:0], src.Children[0].Bytes(i), src.Children[1].Bytes(i)); err != nil {
		return err
	}
	return copyValue(dst, src, i)
}

func (c *conversions) betweenLists(from, to *spec.DataType) (_ converter, err error) {
	fromParts, toParts := column.ChildTypes(from), column.ChildTypes(to)
	parts := make([]converter, len(toParts))
	for p := range parts {
		if parts[p], err = c.between(fromParts[p], toParts[p]); err != nil {
			return nil, err
		}
	}
	return func(dst, src *column.Vector, i int) error {
		start := src.Offsets[i]
		if err := c.parser.CountElements(dst.Type, src.Offsets[i+1]-start); err != nil {
			return err
		}
		for p, convert := range parts {
			for j := start; j < src.Offsets[i+1]; j++ {
				if err := convert(dst.Children[p], src.Children[p], j); err != nil {
					return fmt.Errorf("element %d: %w", j-start, err)
				}
			}
		}
		return celltext.EndList(dst)
	}, nil
}

func (c *conversions) betweenRows(from, to *spec.DataType) (_ converter, err error) {
	members, sources := make([]converter, len(to.Fields)), make([]int, len(to.Fields))
	for source, f := range from.Fields {
		switch at := celltext.FindMember(to.Fields, f.Name); {
		case at < 0 && c.parser.IgnoreExtra:
		case at < 0:
			return nil, celltext.ErrExtraMember(f.Name)
		case members[at] != nil:
			return nil, fmt.Errorf("it has the member %q twice", f.Name)
		default:
			sources[at] = source
			if members[at], err = c.between(f.Type, to.Fields[at].Type); err != nil {
				return nil, fmt.Errorf("member %q: %w", f.Name, err)
			}
		}
	}
	return func(dst, src *column.Vector, i int) error {
		for at, convert := range members {
			if convert == nil {
				continue
			} else if err := convert(dst.Children[at], src.Children[sources[at]], i); err != nil {
				return fmt.Errorf("member %q: %w", to.Fields[at].Name, err)
			}
		}
		return celltext.EndRow(dst)
	}, nil
}
