// Package variant turns the binary encoding of a VARIANT into JSON, in the forms
// of Java's GenericVariant.toJson, and builds that encoding.
package variant

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/paimonfs/paimonfs/internal/data/valuetext"
)

const (
	// MaxDepth is how deep objects and arrays may nest: the limit of the JSON
	// parser that Java builds variants with.
	MaxDepth = 1000

	// MaxJSON is the most bytes of JSON in one value. A key is stored once however
	// often it is used, so a small value can stand for a vast text.
	MaxJSON = 256 << 20
)

var (
	errCut     = errors.New("VARIANT value is cut short or points outside itself")
	errTooLong = fmt.Errorf("VARIANT value is over %d MiB as JSON", MaxJSON>>20)
)

// AppendJSON appends the JSON of a value. On error dst comes back as it was.
func AppendJSON(dst, value, metadata []byte) ([]byte, error) {
	d, err := newDecoder(value, metadata)
	if err != nil {
		return dst, err
	}
	d.end = len(dst) + MaxJSON
	out, err := d.appendValue(dst, value, 0)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// table is a run of little-endian unsigned numbers of one width.
type table struct {
	data  []byte
	width int
}

func (t table) len() int { return len(t.data) / t.width }

func (t table) at(i int) (n int) {
	for shift, b := range t.data[i*t.width : (i+1)*t.width] {
		n |= int(b) << (8 * shift)
	}
	return n
}

func readTable(data []byte, count, width int) (_ table, rest []byte, _ error) {
	if count > len(data)/width {
		return table{}, nil, errCut
	}
	return table{data[:count*width], width}, data[count*width:], nil
}

// readOffsets reads a count, then one offset more than that.
func readOffsets(data []byte, countWidth, width int) (_ table, rest []byte, _ error) {
	count, data, err := readTable(data, 1, countWidth)
	if err != nil {
		return table{}, nil, err
	}
	return readTable(data, count.at(0)+1, width)
}

type decoder struct {
	keyOffsets table
	keys       []byte

	// unread counts down the bytes of the value. Elements that overlap use it up,
	// and would otherwise let a few bytes take exponential time.
	unread int
	end    int // the length that the output must not pass
}

func newDecoder(value, metadata []byte) (d decoder, err error) {
	if len(metadata) == 0 {
		return d, errCut
	}
	if version := metadata[0] & 0x0f; version != 1 {
		return d, fmt.Errorf("VARIANT encoding version %d is not supported", version)
	}
	width := int(metadata[0]>>6) + 1
	d.unread = len(value)
	d.keyOffsets, d.keys, err = readOffsets(metadata[1:], width, width)
	return d, err
}

func (d *decoder) consume(n int) error {
	if d.unread -= n; d.unread < 0 {
		return errors.New("VARIANT value has elements that overlap")
	}
	return nil
}

// The basic types, which are the low two bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

func checkStart(value []byte, depth int) error {
	switch {
	case len(value) == 0:
		return errCut
	case depth > MaxDepth:
		return fmt.Errorf("VARIANT value nests deeper than %d levels", MaxDepth)
	}
	return nil
}

func (d *decoder) appendValue(dst, value []byte, depth int) ([]byte, error) {
	if err := checkStart(value, depth); err != nil {
		return nil, err
	} else if len(dst) > d.end {
		return nil, errTooLong
	}
	if value[0]&3 >= basicObject {
		return d.appendContainer(dst, value, depth)
	}
	scalar, err := d.readScalar(value)
	switch {
	case err != nil:
		return nil, err
	case value[0]&3 == basicShortString:
		return valuetext.AppendJSONString(dst, scalar[1:]), nil
	default:
		return appendPrimitive(dst, int(value[0]>>2), scalar[1:])
	}
}

// container is an object or an array.
type container struct {
	isObject     bool
	ids, offsets table
	data         []byte
}

func (c *container) len() int { return c.offsets.len() - 1 }

func (d *decoder) readContainer(value []byte) (c container, err error) {
	info := int(value[0] >> 2)
	if c.isObject = value[0]&3 == basicObject; c.isObject {
		var count table
		if count, c.data, err = readTable(value[1:], 1, 1+3*(info>>4&1)); err != nil {
			return c, err
		}
		if c.ids, c.data, err = readTable(c.data, count.at(0), info>>2&3+1); err != nil {
			return c, err
		}
		c.offsets, c.data, err = readTable(c.data, c.ids.len()+1, info&3+1)
	} else {
		c.offsets, c.data, err = readOffsets(value[1:], 1+3*(info>>2&1), info&3+1)
	}
	if err != nil {
		return c, err
	}
	return c, d.consume(len(value) - len(c.data))
}

// member returns the key, if c is an object, and the bytes that start with the value.
func (d *decoder) member(c *container, i int) (key, value []byte, _ error) {
	offset := c.offsets.at(i)
	if offset > len(c.data) {
		return nil, nil, errCut
	}
	if c.isObject {
		id := c.ids.at(i)
		if id+1 >= d.keyOffsets.len() {
			return nil, nil, errCut
		}
		from, to := d.keyOffsets.at(id), d.keyOffsets.at(id+1)
		if from > to || to > len(d.keys) {
			return nil, nil, errCut
		}
		key = d.keys[from:to]
	}
	return key, c.data[offset:], nil
}

func (d *decoder) appendContainer(dst, value []byte, depth int) ([]byte, error) {
	c, err := d.readContainer(value)
	if err != nil {
		return nil, err
	}
	brackets := "[]"
	if c.isObject {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range c.len() {
		key, value, err := d.member(&c, i)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if c.isObject {
			dst = append(valuetext.AppendJSONString(dst, key), ':')
		}
		if dst, err = d.appendValue(dst, value, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}

// The primitive types, in the order of their ids.
const (
	typeNull = iota
	typeTrue
	typeFalse
	typeInt8
	typeInt16
	typeInt32
	typeInt64
	typeDouble
	typeDecimal4
	typeDecimal8
	typeDecimal16
	typeDate
	typeInstantMicros
	typeTimestampMicros
	typeFloat
	typeBinary
	typeString
	typeTimeMicros
	typeInstantNanos
	typeTimestampNanos
	typeUUID
)

// primitiveSizes has the bytes after the header; for binary and string, of the length.
var primitiveSizes = [...]int{
	typeInt8: 1, typeInt16: 2, typeInt32: 4, typeInt64: 8, typeDouble: 8, typeDecimal4: 5, typeDecimal8: 9,
	typeDecimal16: 17, typeDate: 4, typeInstantMicros: 8, typeTimestampMicros: 8, typeFloat: 4, typeBinary: 4,
	typeString: 4, typeTimeMicros: 8, typeInstantNanos: 8, typeTimestampNanos: 8, typeUUID: 16,
}

// readScalar returns the bytes, header included, of the primitive or short string that value starts with.
func (d *decoder) readScalar(value []byte) ([]byte, error) {
	size := int(value[0] >> 2)
	if kind := size; value[0]&3 == basicPrimitive {
		if kind >= len(primitiveSizes) {
			return nil, fmt.Errorf("VARIANT primitive type %d is not supported", kind)
		}
		if size = primitiveSizes[kind]; size < len(value) && (kind == typeBinary || kind == typeString) {
			size += int(binary.LittleEndian.Uint32(value[1:]))
		}
	}
	if size >= len(value) {
		return nil, errCut
	}
	return value[:1+size], d.consume(1 + size)
}

func appendPrimitive(dst []byte, kind int, body []byte) ([]byte, error) {
	switch kind {
	case typeNull:
		return append(dst, "null"...), nil
	case typeTrue:
		return append(dst, "true"...), nil
	case typeFalse:
		return append(dst, "false"...), nil
	case typeInt8, typeInt16, typeInt32, typeInt64:
		return valuetext.AppendInt(dst, signed(body)), nil
	case typeDouble:
		return valuetext.AppendJSONFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(body)), 64), nil
	case typeFloat:
		return valuetext.AppendJSONFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(body))), 32), nil
	case typeDecimal4, typeDecimal8, typeDecimal16:
		return appendDecimal(dst, int(body[0]), body[1:])
	case typeString:
		return valuetext.AppendJSONString(dst, body[4:]), nil
	default:
		return append(appendQuotable(append(dst, '"'), kind, body), '"'), nil
	}
}

// signed reads up to 8 bytes as a little-endian number in two's complement.
func signed(data []byte) int64 {
	unused := 64 - 8*len(data)
	return int64(table{data, len(data)}.at(0)) << unused >> unused
}

func appendDecimal(dst []byte, scale int, unscaled []byte) ([]byte, error) {
	switch {
	case scale > 38:
		return nil, fmt.Errorf("VARIANT decimal has scale %d", scale)
	case len(unscaled) == 16:
		dst = valuetext.AppendWideDecimal(dst, signed(unscaled[8:]), binary.LittleEndian.Uint64(unscaled), scale)
	default:
		dst = valuetext.AppendDecimal(dst, signed(unscaled), scale)
	}
	if scale > 0 {
		dst = trimFraction(dst)
	}
	return dst, nil
}

// trimFraction drops the trailing zeros of a number that has a point.
func trimFraction(dst []byte) []byte {
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	if dst[len(dst)-1] == '.' {
		return dst[:len(dst)-1]
	}
	return dst
}

// appendQuotable appends the types that JSON holds as strings with no escapes.
func appendQuotable(dst []byte, kind int, body []byte) []byte {
	switch kind {
	case typeBinary:
		return base64.StdEncoding.AppendEncode(dst, body[4:])
	case typeDate:
		return valuetext.AppendDate(dst, signed(body))
	case typeUUID:
		for _, size := range [...]int{4, 2, 2, 2} {
			dst, body = append(hex.AppendEncode(dst, body[:size]), '-'), body[size:]
		}
		return hex.AppendEncode(dst, body)
	}
	perMilli := int64(1e3)
	if kind == typeInstantNanos || kind == typeTimestampNanos {
		perMilli = 1e6
	}
	millis, rest := valuetext.FloorDiv(signed(body), perMilli)
	nanos := int32(rest * (1e6 / perMilli))
	if kind == typeTimeMicros {
		return trimFraction(valuetext.AppendTime(dst, millis, nanos, 9))
	}
	dst = trimFraction(valuetext.AppendTimestamp(dst, millis, nanos, 9, ' '))
	if kind == typeInstantMicros || kind == typeInstantNanos {
		dst = append(dst, "+00:00"...)
	}
	return dst
}
