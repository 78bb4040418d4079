package orc

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// fixedSize values take nothing beyond their slots.
type fixedSize struct{}

func (fixedSize) measure(_ int, budget int64) (int64, error) { return budget, nil }

// intValues reads booleans, integers and dates.
type intValues struct {
	fixedSize
	stored *orcType
	data   *runs[int64]
}

func (r *intValues) start(s *stripe) error {
	switch r.stored.kind {
	case kindBoolean:
		r.data = openBits[int64](s, r.stored, dataStream, 1, 0)
	case kindByte:
		r.data = s.seekRun(r.stored, tinyIntRuns(s.open(r.stored, dataStream)))
	default:
		r.data = s.openInts(r.stored, dataStream, true)
	}
	return nil
}

func (r *intValues) read(v *column.Vector, n int, _ []bool) error {
	ints, err := r.data.take(n)
	var least, greatest int64
	for _, x := range ints {
		least, greatest = min(least, x), max(greatest, x)
	}
	for _, x := range [...]int64{least, greatest} {
		if column.Wrap(v.Type, x) != x {
			return fmt.Errorf("%d does not fit %s", x, v.Type.Kind)
		}
	}
	v.Ints = append(v.Ints, ints...)
	return err
}

type floatValues struct {
	fixedSize
	stored *orcType
	data   *stream
	buffer []byte
}

func (r *floatValues) start(s *stripe) error {
	r.data = s.open(r.stored, dataStream)
	return nil
}

func (r *floatValues) read(v *column.Vector, n int, _ []bool) (err error) {
	if r.stored.kind == kindFloat {
		r.buffer, err = r.data.appendTo(r.buffer[:0], 4*n)
		for b := r.buffer; len(b) > 0; b = b[4:] {
			v.Floats = append(v.Floats, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
		}
		return err
	}
	r.buffer, err = r.data.appendTo(r.buffer[:0], 8*n)
	floats := v.Floats
	for b := r.buffer; len(b) >= 8; b = b[8:] {
		floats = append(floats, math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	v.Floats = floats
	return err
}

// decimalValues reads decimals. Each has a scale of its own, since Java drops trailing zeros.
type decimalValues struct {
	fixedSize
	stored *orcType
	data   *stream
	scales *runs[int64]
	ints   *runs[int64] // instead of data and scales, for file.intDecimals
}

func (r *decimalValues) start(s *stripe) error {
	if s.file.intDecimals && r.stored.precision <= 18 {
		// These are in version 2, whatever encoding the stripe names.
		d := &intDecoder{in: s.open(r.stored, dataStream), signed: true}
		r.ints = s.seekRun(r.stored, &runs[int64]{appendRun: d.appendRunV2})
	} else {
		r.data, r.scales = s.open(r.stored, dataStream), s.openInts(r.stored, secondaryStream, true)
	}
	return nil
}

func (r *decimalValues) read(v *column.Vector, n int, _ []bool) error {
	if r.ints != nil {
		ints, err := r.ints.take(n)
		for _, x := range ints {
			if err := appendDecimal(v, x>>63, uint64(x), r.stored.scale); err != nil {
				return err
			}
		}
		return err
	}
	scales, err := r.scales.take(n)
	for len(scales) > 0 {
		if scales = r.readShort(v, scales); len(scales) == 0 {
			break
		}
		scale := scales[0]
		scales = scales[1:]
		high, low, err := r.data.varint128()
		if err == nil {
			err = appendDecimal(v, high, low, scale)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// readShort reads decimals for as long as each is in the next 8 bytes, needs no rounding
// and fits an Int vector. It returns the scales of those that are left.
func (r *decimalValues) readShort(v *column.Vector, scales []int64) []int64 {
	if v.Layout != column.Int || v.Type.Precision < 1 {
		return scales
	}
	data, ints, precision := r.data.data, v.Ints, int64(v.Type.Precision)
	for ; len(scales) > 0 && len(data) >= 8; scales = scales[1:] {
		word := binary.LittleEndian.Uint64(data)
		ends := ^word & 0x8080808080808080
		word &= ends ^ (ends - 1) // up to the first byte without a continuation bit
		word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
		word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
		n, zeros := unzigzag(word&0x0fffffff|word>>32<<28), int64(v.Type.Scale)-scales[0]
		if ends == 0 || zeros < 0 || zeros > precision || !within(n, powersOf10[precision-zeros]) {
			break
		}
		ints, data = append(ints, n*powersOf10[zeros]), data[bits.TrailingZeros64(ends)/8+1:]
	}
	r.data.data, v.Len, v.Ints = data, v.Len+len(ints)-len(v.Ints), ints
	return scales
}

var powersOf10 = [19]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func appendDecimal(v *column.Vector, high int64, low uint64, scale int64) error {
	if scale < -38 || scale > 38 || !v.AppendRounded(high, low, int(scale)) {
		return fmt.Errorf("a decimal does not fit %s", v.Type)
	}
	return nil
}
