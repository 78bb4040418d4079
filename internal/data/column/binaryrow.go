package column

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/paimonfs/paimonfs/spec"
)

// A serialized BinaryRow is a big-endian field count, then a header with the row
// kind and null bits, an 8-byte slot per field, and a variable part. All but the
// count is little endian, and offsets count from the header.
const (
	rowPrefix = 4
	slotSize  = 8
	// inlineMark in a slot's last byte says that the bytes lie in the slot itself.
	inlineMark = 0x80
	// compactTimestamp is the highest precision at which a slot holds epoch ms.
	compactTimestamp = 3
)

var errRowCut = errors.New("a binary row is cut short")

func rowHeaderSize(fields int) int { return (fields + 71) / 64 * 8 }

// EncodeRow serializes row i of vectors as a BinaryRow, byte for byte as Java's
// RowHelper does, since Java compares partitions by their bytes. Nested values,
// which no key or statistic holds, are written as NULL.
func EncodeRow(vectors []*Vector, i int) []byte { return EncodeRowIn(nil, vectors, i) }

// EncodeRowIn is EncodeRow that uses the memory of buffer, if that is enough.
func EncodeRowIn(buffer []byte, vectors []*Vector, i int) []byte {
	header := rowHeaderSize(len(vectors))
	out := append(buffer[:0], make([]byte, rowPrefix+header+slotSize*len(vectors))...)
	binary.BigEndian.PutUint32(out, uint32(len(vectors)))
	for c, v := range vectors {
		var slot uint64
		slot, out = encodeField(v, i, out)
		binary.LittleEndian.PutUint64(out[rowPrefix+header+slotSize*c:], slot)
		if v.IsNull(i) || v.Layout == List || v.Layout == Struct {
			out[rowPrefix+1+c/8] |= 1 << (c % 8)
		}
	}
	return out
}

// encodeField returns a value's slot, and row with the value's variable part.
// A wide decimal or precise timestamp reserves that part even when it is NULL.
func encodeField(v *Vector, i int, row []byte) (uint64, []byte) {
	offset := uint64(len(row)-rowPrefix) << 32
	switch v.Layout {
	case Int:
		return uint64(v.Ints[i]) & (math.MaxUint64 >> (64 - intBits(v.Type))), row
	case Float:
		if v.Type.Kind == spec.Float {
			return uint64(math.Float32bits(float32(v.Floats[i]))), row
		}
		return math.Float64bits(v.Floats[i]), row
	case Instant:
		if v.Type.Precision <= compactTimestamp {
			return uint64(v.Ints[i]), row
		}
		return offset | uint64(v.Nanos[i]), binary.LittleEndian.AppendUint64(row, uint64(v.Ints[i]))
	case Wide:
		var area [16]byte
		if v.IsNull(i) {
			return offset, append(row, area[:]...)
		}
		digits := NumberBytes(v, i)
		copy(area[:], digits)
		return offset | uint64(len(digits)), append(row, area[:]...)
	case Bytes:
		if v.IsNull(i) {
			return 0, row
		}
		var word [slotSize]byte
		value := v.Bytes(i)
		if len(value) < slotSize {
			copy(word[:], value)
			word[slotSize-1] = inlineMark | byte(len(value))
			return binary.LittleEndian.Uint64(word[:]), row
		}
		return offset | uint64(len(value)), append(append(row, value...), word[:-len(value)&(slotSize-1)]...)
	default:
		return 0, row
	}
}

// NumberBytes returns an Int value as little-endian bytes in its type's width, or a Wide
// one as the fewest big-endian bytes of two's complement.
func NumberBytes(v *Vector, i int) []byte {
	if v.Layout == Int {
		return binary.LittleEndian.AppendUint64(nil, uint64(v.Ints[i]))[:intBits(v.Type)/8]
	}
	digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.Highs[i])), uint64(v.Ints[i]))
	for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
		digits = digits[1:]
	}
	return digits
}

// intBits is how much of a slot an Int value fills.
func intBits(t *spec.DataType) int {
	switch t.Kind {
	case spec.Boolean, spec.TinyInt:
		return 8
	case spec.SmallInt:
		return 16
	case spec.Int, spec.Date, spec.Time:
		return 32
	default:
		return 64
	}
}

// RowFields returns the number of fields in a serialized BinaryRow.
func RowFields(data []byte) (int, error) {
	if len(data) < rowPrefix {
		return 0, errRowCut
	}
	fields := int(binary.BigEndian.Uint32(data))
	if fields > 0 && len(data) < rowPrefix+rowHeaderSize(fields)+slotSize*fields {
		return 0, errRowCut
	}
	return fields, nil
}

// DecodeRow appends the fields of a serialized BinaryRow to into, one to each
// vector. After an error the vectors may differ in length.
func DecodeRow(data []byte, into []*Vector) error {
	fields, err := RowFields(data)
	if err != nil {
		return err
	}
	if fields != len(into) {
		return fmt.Errorf("a binary row has %d fields where %d are expected", fields, len(into))
	}
	for c, v := range into {
		if err := DecodeField(data, c, v); err != nil {
			return err
		}
	}
	return nil
}

// DecodeField appends field c of a serialized BinaryRow to v. It refuses a
// nested value other than NULL.
func DecodeField(data []byte, c int, v *Vector) error {
	fields, err := RowFields(data)
	if err != nil {
		return err
	}
	if c >= fields {
		return fmt.Errorf("a binary row of %d fields has no field %d", fields, c)
	}
	row := data[rowPrefix:]
	if row[1+c/8]&(1<<(c%8)) != 0 {
		v.AppendNull()
		return nil
	}
	word := row[rowHeaderSize(fields)+slotSize*c:][:slotSize]
	slot := binary.LittleEndian.Uint64(word)
	switch v.Layout {
	case Int:
		shift := 64 - intBits(v.Type)
		n := int64(slot) << shift >> shift
		if v.Type.Kind == spec.Boolean && n != 0 {
			n = 1
		}
		v.AppendInt(n)
	case Float:
		if v.Type.Kind == spec.Float {
			v.AppendFloat(float64(math.Float32frombits(uint32(slot))))
		} else {
			v.AppendFloat(math.Float64frombits(slot))
		}
	case Instant:
		return decodeInstant(row, slot, v)
	case Wide:
		return decodeWide(row, slot, v)
	case Bytes:
		value, err := variablePart(row, slot>>32, slot&math.MaxUint32)
		if mark := word[slotSize-1]; mark&inlineMark != 0 {
			value, err = variablePart(word[:slotSize-1], 0, uint64(mark&^inlineMark))
		}
		if err != nil {
			return err
		}
		v.AppendBytes(value)
	default:
		return fmt.Errorf("a binary row cannot hold a value of type %s here", v.Type)
	}
	return nil
}

func decodeInstant(row []byte, slot uint64, v *Vector) error {
	if v.Type.Precision <= compactTimestamp {
		v.AppendInstant(int64(slot), 0)
		return nil
	}
	millis, err := variablePart(row, slot>>32, 8)
	if err != nil {
		return err
	}
	if uint32(slot) > 999_999 {
		return fmt.Errorf("a timestamp in a binary row has %d ns within its millisecond", uint32(slot))
	}
	v.AppendInstant(int64(binary.LittleEndian.Uint64(millis)), int32(slot))
	return nil
}

func decodeWide(row []byte, slot uint64, v *Vector) error {
	digits, err := variablePart(row, slot>>32, slot&math.MaxUint32)
	if err != nil {
		return err
	}
	if len(digits) == 0 || len(digits) > 16 {
		return fmt.Errorf("a decimal in a binary row has %d bytes", len(digits))
	}
	high := int64(int8(digits[0]) >> 7)
	low := uint64(high)
	for _, digit := range digits {
		high, low = high<<8|int64(low>>56), low<<8|uint64(digit)
	}
	v.AppendWide(high, low)
	return nil
}

func variablePart(row []byte, offset, length uint64) ([]byte, error) {
	if offset+length > uint64(len(row)) {
		return nil, errRowCut
	}
	return row[offset : offset+length], nil
}
