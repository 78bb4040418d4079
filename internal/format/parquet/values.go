package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

// plainDecoder appends n PLAIN values to the slices of v, and leaves v.Len alone.
type plainDecoder func(v *column.Vector, data []byte, n int) (rest []byte, err error)

// julianEpoch is the Julian day of 1970-01-01, which INT96 counts in.
const julianEpoch = 2440588

var le = binary.LittleEndian

// decoderFor chooses by the file's physical type, as Java's ParquetVectorUpdaterFactory does.
func decoderFor(e *element, t *spec.DataType) (plainDecoder, error) {
	physical := e.Type.V
	isInt := physical == format.Int32 || physical == format.Int64
	isBytes := physical == format.ByteArray || physical == format.FixedLenByteArray
	scale, isDecimal := e.decimalScale()
	switch t.Kind {
	case spec.Boolean:
		if physical == format.Boolean {
			return fixed(1, decodeBooleans), nil
		}
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt, spec.Date:
		if isInt && !isDecimal && e.timeUnit() == 0 && (!e.unsigned() || physical == format.Int32) {
			return fixed(e.width(), integerDecoder(e, t.Kind)), nil
		}
	case spec.Time:
		if isInt {
			return fixed(e.width(), timeDecoder(e)), nil
		}
	case spec.Timestamp, spec.TimestampLTZ:
		switch physical {
		case format.Int96:
			return fixed(12, decodeInt96), nil
		case format.Int64:
			return fixed(8, timestampDecoder(e.timeUnit(), t.Precision)), nil
		}
	case spec.Float, spec.Double:
		switch physical {
		case format.Float:
			return fixed(4, decodeFloats), nil
		case format.Double:
			return fixed(8, decodeDoubles), nil
		}
	case spec.Decimal:
		if sameScale := !isDecimal || scale == t.Scale; sameScale && isInt {
			return fixed(e.width(), intDecimalDecoder(e.width(), e.unsigned() && physical == format.Int64)), nil
		} else if sameScale && isBytes {
			return bytesDecimalDecoder(e.width()), nil
		}
	case spec.Char, spec.VarChar, spec.Binary, spec.VarBinary, spec.Blob:
		if physical == format.ByteArray && !isDecimal {
			return decodeByteArrays, nil
		} else if isBytes && !isDecimal {
			return fixed(e.width(), fixedBytesDecoder(e.width())), nil
		}
	}
	return nil, mismatch(e, t)
}

func mismatch(e *element, t *spec.DataType) error {
	return fmt.Errorf("the Parquet column %s is %s, which cannot be read as %s", e, e.describe(), t)
}

// fixedDecoder is given exactly the bytes of its values.
type fixedDecoder func(v *column.Vector, data []byte)

func fixed(width int, decode fixedDecoder) plainDecoder {
	return func(v *column.Vector, data []byte, n int) ([]byte, error) {
		if n*width > len(data) {
			return nil, errPageCut
		}
		decode(v, data[:n*width])
		return data[n*width:], nil
	}
}

// extend lengthens a slice by n elements and returns those, which hold anything.
func extend[T any](values *[]T, n int) []T {
	start := len(*values)
	*values = slices.Grow(*values, n)[:start+n]
	return (*values)[start:]
}

func decodeBooleans(v *column.Vector, data []byte) {
	out := extend(&v.Ints, len(data))
	for i, b := range data {
		out[i] = int64(b)
	}
}

func decodeInts(v *column.Vector, data []byte, width int) []int64 {
	out := extend(&v.Ints, len(data)/width)
	if width == 4 {
		for i := range out {
			out[i] = int64(int32(le.Uint32(data[4*i:])))
		}
		return out
	}
	for i := range out {
		out[i] = int64(le.Uint64(data[8*i:]))
	}
	return out
}

// integerDecoder wraps a value that is wider than its type, as a Java cast does.
func integerDecoder(e *element, kind spec.Kind) fixedDecoder {
	width, unsigned := e.width(), e.unsigned()
	unused := map[spec.Kind]int{spec.TinyInt: 56, spec.SmallInt: 48, spec.Int: 32, spec.Date: 32}[kind]
	return func(v *column.Vector, data []byte) {
		out := decodeInts(v, data, width)
		switch {
		case unsigned && unused == 0:
			for i := range out {
				out[i] &= math.MaxUint32
			}
		case 64-unused < 8*width:
			for i := range out {
				out[i] = out[i] << unused >> unused
			}
		}
	}
}

func timeDecoder(e *element) fixedDecoder {
	width, unit := e.width(), e.timeUnit()
	return func(v *column.Vector, data []byte) {
		if out := decodeInts(v, data, width); unit != 0 && unit != time.Millisecond {
			for i := range out {
				out[i] /= int64(time.Millisecond / unit)
			}
		}
	}
}

func timestampDecoder(unit time.Duration, precision int) fixedDecoder {
	if unit == 0 && precision > 3 && precision <= 6 {
		unit = time.Microsecond
	}
	return func(v *column.Vector, data []byte) {
		millis := decodeInts(v, data, 8)
		nanos := extend(&v.Nanos, len(millis))
		switch unit { // constant divisors compile to multiplications
		case time.Microsecond:
			for i, n := range millis {
				whole, rest := valuetext.FloorDiv(n, 1e3)
				millis[i], nanos[i] = whole, int32(rest)*1e3
			}
		case time.Nanosecond:
			for i, n := range millis {
				whole, rest := valuetext.FloorDiv(n, 1e6)
				millis[i], nanos[i] = whole, int32(rest)
			}
		default:
			clear(nanos)
		}
	}
}

func decodeInt96(v *column.Vector, data []byte) {
	millis, nanos := extend(&v.Ints, len(data)/12), extend(&v.Nanos, len(data)/12)
	for i := range millis {
		whole, rest := valuetext.FloorDiv(int64(le.Uint64(data[12*i:])), 1e6)
		days := int64(int32(le.Uint32(data[12*i+8:]))) - julianEpoch
		millis[i], nanos[i] = days*valuetext.MillisPerDay+whole, int32(rest)
	}
}

func decodeFloats(v *column.Vector, data []byte) {
	out := extend(&v.Floats, len(data)/4)
	for i := range out {
		out[i] = float64(math.Float32frombits(le.Uint32(data[4*i:])))
	}
}

func decodeDoubles(v *column.Vector, data []byte) {
	out := extend(&v.Floats, len(data)/8)
	for i := range out {
		out[i] = math.Float64frombits(le.Uint64(data[8*i:]))
	}
	if v.Type.Kind == spec.Float {
		for i, f := range out {
			out[i] = float64(float32(f))
		}
	}
}

func intDecimalDecoder(width int, unsigned bool) fixedDecoder {
	return func(v *column.Vector, data []byte) {
		if lows := decodeInts(v, data, width); v.Layout == column.Wide {
			highs := extend(&v.Highs, len(lows))
			for i, low := range lows {
				if highs[i] = low >> 63; unsigned {
					highs[i] = 0
				}
			}
		}
	}
}

// bytesDecimalDecoder reads big-endian two's complement, of any length if width is 0.
func bytesDecimalDecoder(width int) plainDecoder {
	return func(v *column.Vector, data []byte, n int) (_ []byte, err error) {
		if v.Layout == column.Int && width > 0 && width <= 8 && n*width <= len(data) {
			// All but the last few have a whole word to load.
			out := extend(&v.Ints, max(n-8, 0))
			for i := range out {
				out[i] = int64(binary.BigEndian.Uint64(data[i*width:])) >> ((64 - 8*width) & 63)
			}
			data, n = data[len(out)*width:], n-len(out)
		}
		for range n {
			var value []byte
			if width == 0 {
				if value, data, err = cutPrefixed(data); err != nil {
					return nil, err
				}
			} else if width <= len(data) {
				value, data = data[:width], data[width:]
			} else {
				return nil, errPageCut
			}
			high, low, fits := parseBigEndian(value)
			if !fits || v.Layout == column.Int && high != low>>63 {
				return nil, corrupt("a value does not fit %s", v.Type)
			}
			if v.Ints = append(v.Ints, low); v.Layout == column.Wide {
				v.Highs = append(v.Highs, high)
			}
		}
		return data, nil
	}
}

func parseBigEndian(value []byte) (high, low int64, fits bool) {
	if len(value) == 0 {
		return 0, 0, false
	}
	high = int64(int8(value[0])) >> 7
	if len(value) <= 8 {
		low = high
		for _, b := range value {
			low = low<<8 | int64(b)
		}
		return high, low, true
	}
	for _, b := range value[:len(value)-8] {
		if high != high<<8>>8 {
			return 0, 0, false
		}
		high = high<<8 | int64(b)
	}
	return high, int64(binary.BigEndian.Uint64(value[len(value)-8:])), true
}

func fixedBytesDecoder(width int) fixedDecoder {
	return func(v *column.Vector, data []byte) {
		offsets := extend(&v.Offsets, len(data)/width)
		for i := range offsets {
			offsets[i] = len(v.Data) + (i+1)*width
		}
		v.Data = append(v.Data, data...)
	}
}

func decodeByteArrays(v *column.Vector, data []byte, n int) ([]byte, error) {
	if 4*n > len(data) {
		return nil, errPageCut
	}
	offsets, start := extend(&v.Offsets, n), len(v.Data)
	read, end := 0, start
	for i := range offsets {
		if read+4 > len(data) {
			return nil, errPageCut
		}
		length := int(le.Uint32(data[read:]))
		read, end = read+4+length, end+length
		offsets[i] = end
	}
	if read > len(data) {
		return nil, errPageCut
	}
	out := slices.Grow(v.Data, end-start+column.ShortBytes)
	read = 0
	for _, end := range offsets {
		length := end - len(out)
		out, read = column.AppendPrefix(out, data[read+4:], length), read+4+length
	}
	v.Data = out
	return data[read:], nil
}

// gather appends the dictionary's values at the given indexes, like a plainDecoder.
func gather(v, dictionary *column.Vector, indexes []int32) error {
	switch v.Layout {
	case column.Float:
		gatherInto(&v.Floats, dictionary.Floats, indexes)
		return nil
	case column.Bytes:
		if dictionary.Offsets == nil {
			gatherSlots(v, dictionary.Data, indexes)
			return nil
		}
		return gatherBytes(v, dictionary, indexes)
	case column.Wide:
		gatherInto(&v.Highs, dictionary.Highs, indexes)
	case column.Instant:
		gatherInto(&v.Nanos, dictionary.Nanos, indexes)
	}
	gatherInto(&v.Ints, dictionary.Ints, indexes)
	return nil
}

func gatherInto[T any](values *[]T, dictionary []T, indexes []int32) {
	out := extend(values, len(indexes))
	for i, index := range indexes {
		out[i] = dictionary[index]
	}
}

func gatherBytes(v, dictionary *column.Vector, indexes []int32) error {
	offsets, starts := extend(&v.Offsets, len(indexes)), dictionary.Offsets
	end := len(v.Data)
	for i, index := range indexes {
		end += starts[index+1] - starts[index]
		offsets[i] = end
	}
	if end > maxPageBytes {
		return errRowTooLarge
	}
	out, values := slices.Grow(v.Data, end-len(v.Data)+column.ShortBytes), dictionary.Data[:cap(dictionary.Data)]
	for i, index := range indexes {
		out = column.AppendPrefix(out, values[starts[index]:], offsets[i]-len(out))
	}
	v.Data = out
	return nil
}

// slotBytes holds a short value, and its length in the last byte.
const slotBytes = 16

// inSlots returns a dictionary of short values that only gather can read: it has no Offsets.
// A large one does not stay in the processor's cache, and then a value costs one miss, not two.
func inSlots(dictionary *column.Vector) *column.Vector {
	slots := make([]byte, slotBytes*dictionary.Len)
	for i := range dictionary.Len {
		slots[slotBytes*(i+1)-1] = byte(copy(slots[slotBytes*i:], dictionary.Bytes(i)))
	}
	return &column.Vector{Type: dictionary.Type, Layout: column.Bytes, Len: dictionary.Len, Data: slots}
}

func gatherSlots(v *column.Vector, slots []byte, indexes []int32) {
	offsets, start := extend(&v.Offsets, len(indexes)), len(v.Data)
	end := start
	for i, index := range indexes {
		end += int(slots[slotBytes*int(index)+slotBytes-1])
		offsets[i] = end
	}
	out := slices.Grow(v.Data, end-start+slotBytes)[:end+slotBytes]
	for i, index := range indexes {
		*(*[slotBytes]byte)(out[start:]) = [slotBytes]byte(slots[slotBytes*int(index):])
		start = offsets[i]
	}
	v.Data = out[:end]
}

// spread moves the values of v apart, to make a slot for each of its NULLs.
func spread(v *column.Vector) {
	switch v.Layout {
	case column.Float:
		spreadValues(&v.Floats, v.Nulls)
		return
	case column.Bytes:
		from := len(v.Offsets) - 1
		extend(&v.Offsets, len(v.Nulls)-from)
		for i := len(v.Nulls); i > from; i-- {
			if v.Offsets[i] = v.Offsets[from]; !v.Nulls[i-1] {
				from--
			}
		}
		return
	case column.Wide:
		spreadValues(&v.Highs, v.Nulls)
	case column.Instant:
		spreadValues(&v.Nanos, v.Nulls)
	}
	spreadValues(&v.Ints, v.Nulls)
}

func spreadValues[T int32 | int64 | float64](values *[]T, nulls []bool) {
	from := len(*values) - 1
	extend(values, len(nulls)-len(*values))
	out := *values
	for i := len(nulls) - 1; i > from; i-- {
		if nulls[i] {
			out[i] = 0
		} else {
			out[i] = out[from]
			from--
		}
	}
}
