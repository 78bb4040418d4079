// Package variant turns the binary encoding of a VARIANT into JSON, in the forms
// of Java's GenericVariant.toJson.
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

var errCut = errors.New("VARIANT value is cut short or points outside itself")

// AppendJSON appends the JSON of a value. On error dst comes back as it was.
func AppendJSON(dst, value, metadata []byte) ([]byte, error) {
	if len(metadata) == 0 {
		return dst, errCut
	}
	if version := metadata[0] & 0x0f; version != 1 {
		return dst, fmt.Errorf("VARIANT encoding version %d is not supported", version)
	}
	d := decoder{unread: len(value), end: len(dst) + MaxJSON}
	var err error
	width := int(metadata[0]>>6) + 1
	if d.keyOffsets, d.keys, err = readOffsets(metadata[1:], width, width); err != nil {
		return dst, err
	}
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

func (d *decoder) consume(n int) error {
	if d.unread -= n; d.unread < 0 {
		return errors.New("VARIANT value has elements that overlap")
	}
	return nil
}

func (d *decoder) appendValue(dst, value []byte, depth int) ([]byte, error) {
	switch {
	case len(value) == 0:
		return nil, errCut
	case depth > MaxDepth:
		return nil, fmt.Errorf("VARIANT value nests deeper than %d levels", MaxDepth)
	case len(dst) > d.end:
		return nil, fmt.Errorf("VARIANT value is over %d MiB as JSON", MaxJSON>>20)
	}
	info, body := int(value[0]>>2), value[1:]
	switch value[0] & 3 {
	case 0:
		return d.appendPrimitive(dst, info, body)
	case 1: // a short string
		if info > len(body) {
			return nil, errCut
		}
		return valuetext.AppendJSONString(dst, body[:info]), d.consume(1 + info)
	case 2:
		return d.appendObject(dst, info, body, depth)
	default:
		return d.appendArray(dst, info, body, depth)
	}
}

func (d *decoder) appendObject(dst []byte, info int, body []byte, depth int) ([]byte, error) {
	count, data, err := readTable(body, 1, 1+3*(info>>4&1))
	if err != nil {
		return nil, err
	}
	ids, data, err := readTable(data, count.at(0), info>>2&3+1)
	if err != nil {
		return nil, err
	}
	offsets, data, err := readTable(data, ids.len()+1, info&3+1)
	if err != nil {
		return nil, err
	}
	if err := d.consume(1 + len(body) - len(data)); err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for i := range ids.len() {
		id, offset := ids.at(i), offsets.at(i)
		if id+1 >= d.keyOffsets.len() || offset > len(data) {
			return nil, errCut
		}
		from, to := d.keyOffsets.at(id), d.keyOffsets.at(id+1)
		if from > to || to > len(d.keys) {
			return nil, errCut
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(valuetext.AppendJSONString(dst, d.keys[from:to]), ':')
		if dst, err = d.appendValue(dst, data[offset:], depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func (d *decoder) appendArray(dst []byte, info int, body []byte, depth int) ([]byte, error) {
	offsets, data, err := readOffsets(body, 1+3*(info>>2&1), info&3+1)
	if err != nil {
		return nil, err
	}
	if err := d.consume(1 + len(body) - len(data)); err != nil {
		return nil, err
	}
	dst = append(dst, '[')
	for i := range offsets.len() - 1 {
		offset := offsets.at(i)
		if offset > len(data) {
			return nil, errCut
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = d.appendValue(dst, data[offset:], depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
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

func (d *decoder) appendPrimitive(dst []byte, kind int, body []byte) ([]byte, error) {
	if kind >= len(primitiveSizes) {
		return nil, fmt.Errorf("VARIANT primitive type %d is not supported", kind)
	}
	size := primitiveSizes[kind]
	if size <= len(body) && (kind == typeBinary || kind == typeString) {
		size += int(binary.LittleEndian.Uint32(body))
	}
	if size > len(body) {
		return nil, errCut
	}
	if err := d.consume(1 + size); err != nil {
		return nil, err
	}
	body = body[:size]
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
