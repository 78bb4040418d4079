package orc

import (
	"encoding/binary"
	"fmt"
	"math"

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
	for b := r.buffer; len(b) > 0; b = b[8:] {
		v.Floats = append(v.Floats, math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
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
	for _, scale := range scales {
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

func appendDecimal(v *column.Vector, high int64, low uint64, scale int64) error {
	if scale < -38 || scale > 38 || !v.AppendRounded(high, low, int(scale)) {
		return fmt.Errorf("a decimal does not fit %s", v.Type)
	}
	return nil
}
