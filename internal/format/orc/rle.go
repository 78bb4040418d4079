package orc

import (
	"encoding/binary"
	"errors"
	"slices"
)

// runs is a run-length encoded stream, decoded a run at a time. Looking ahead
// lets a batch be sized before its memory is taken.
type runs[T any] struct {
	decoded  []T
	position int // in decoded; after a seek, past its end
	// appendRun decodes one more run, of at least one value.
	appendRun func([]T) ([]T, error)
}

// peek returns the next n values, valid until the next call, without consuming them.
func (r *runs[T]) peek(n int) ([]T, error) {
	if n == 0 {
		return nil, nil
	}
	if len(r.decoded)-r.position < n {
		used := min(r.position, len(r.decoded))
		r.decoded, r.position = slices.Delete(r.decoded, 0, used), r.position-used
		for len(r.decoded)-r.position < n {
			decoded, err := r.appendRun(r.decoded)
			if err != nil {
				return nil, err
			}
			r.decoded = decoded
		}
	}
	return r.decoded[r.position : r.position+n], nil
}

// take is peek that consumes.
func (r *runs[T]) take(n int) ([]T, error) {
	values, err := r.peek(n)
	r.position += len(values)
	return values, err
}

func appendByteRun(s *stream, dst []byte) ([]byte, error) {
	header, err := s.ReadByte()
	if err != nil {
		return nil, err
	}
	if header >= 0x80 {
		return s.appendTo(dst, 0x100-int(header))
	}
	b, err := s.ReadByte()
	for range int(header) + 3 {
		dst = append(dst, b)
	}
	return dst, err
}

func tinyIntRuns(s *stream) *runs[int64] {
	var run []byte
	return &runs[int64]{appendRun: func(dst []int64) (_ []int64, err error) {
		run, err = appendByteRun(s, run[:0])
		for _, b := range run {
			dst = append(dst, int64(int8(b)))
		}
		return dst, err
	}}
}

// bitRuns gives set for each bit that is 1, and unset for each that is 0.
func bitRuns[T any](s *stream, set, unset T) *runs[T] {
	var run []byte
	values := [2]T{unset, set}
	return &runs[T]{appendRun: func(dst []T) (_ []T, err error) {
		run, err = appendByteRun(s, run[:0])
		for _, b := range run {
			for bit := 7; bit >= 0; bit-- {
				dst = append(dst, values[b>>bit&1])
			}
		}
		return dst, err
	}}
}

// intDecoder decodes both versions of the integer run-length encoding.
type intDecoder struct {
	in      *stream
	signed  bool
	packed  []byte
	patches []int64
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (d *intDecoder) fromUnsigned(n uint64) int64 {
	if d.signed {
		return unzigzag(n)
	}
	return int64(n)
}

func (d *intDecoder) varint() (int64, error) {
	n, err := d.in.uvarint()
	return d.fromUnsigned(n), err
}

func appendSequence(dst []int64, first, step int64, count int) []int64 {
	for i := range int64(count) {
		dst = append(dst, first+i*step)
	}
	return dst
}

func (d *intDecoder) appendRunV1(dst []int64) ([]int64, error) {
	header, err := d.in.ReadByte()
	if err != nil {
		return nil, err
	}
	if header >= 0x80 {
		for range 0x100 - int(header) {
			n, err := d.varint()
			if err != nil {
				return nil, err
			}
			dst = append(dst, n)
		}
		return dst, nil
	}
	step, err := d.in.ReadByte()
	if err != nil {
		return nil, err
	}
	first, err := d.varint()
	return appendSequence(dst, first, int64(int8(step)), int(header)+3), err
}

// bitWidths maps the 5-bit width codes of version 2 to widths.
var bitWidths = [32]int{
	1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64,
}

// The sub-encodings of version 2.
const (
	shortRepeat = iota
	direct
	patchedBase
	delta
)

func (d *intDecoder) appendRunV2(dst []int64) ([]int64, error) {
	header, err := d.in.ReadByte()
	if err != nil {
		return nil, err
	}
	if header>>6 == shortRepeat {
		n, err := d.bigEndian(int(header>>3&7) + 1)
		return appendSequence(dst, d.fromUnsigned(n), 0, int(header&7)+3), err
	}
	low, err := d.in.ReadByte()
	if err != nil {
		return nil, err
	}
	widthCode, count := header>>1&0x1f, int(header&1)<<8+int(low)+1
	switch header >> 6 {
	case patchedBase:
		return d.appendPatched(dst, bitWidths[widthCode], count)
	case delta:
		return d.appendDelta(dst, widthCode, count)
	default:
		return d.appendDirect(dst, bitWidths[widthCode], count)
	}
}

func (d *intDecoder) appendDirect(dst []int64, width, count int) ([]int64, error) {
	start := len(dst)
	dst, err := d.unpack(dst, width, count)
	if err != nil || !d.signed {
		return dst, err
	}
	for i := start; i < len(dst); i++ {
		dst[i] = unzigzag(uint64(dst[i]))
	}
	return dst, nil
}

func (d *intDecoder) appendDelta(dst []int64, widthCode byte, count int) ([]int64, error) {
	first, err := d.varint()
	if err != nil {
		return nil, err
	}
	encodedStep, err := d.in.uvarint()
	if err != nil {
		return nil, err
	}
	step := unzigzag(encodedStep)
	if widthCode == 0 {
		return appendSequence(dst, first, step, count), nil
	}
	if count < 2 {
		return nil, errors.New("a delta run has one value")
	}
	// Later steps are stored without a sign, and go the way of the first.
	start, sign := len(dst)+2, step>>63|1
	if dst, err = d.unpack(append(dst, first, first+step), bitWidths[widthCode], count-2); err != nil {
		return nil, err
	}
	for i := start; i < len(dst); i++ {
		dst[i] = dst[i-1] + sign*dst[i]
	}
	return dst, nil
}

func (d *intDecoder) appendPatched(dst []int64, width, count int) ([]int64, error) {
	header, err := d.bigEndian(2)
	if err != nil {
		return nil, err
	}
	baseBytes, patchWidth := int(header>>13)+1, bitWidths[header>>8&0x1f]
	gapWidth, patchCount := int(header>>5&7)+1, int(header&0x1f)
	if gapWidth+patchWidth > 64 {
		return nil, errors.New("a patch is wider than 64 bits")
	}
	stored, err := d.bigEndian(baseBytes)
	if err != nil {
		return nil, err
	}
	signBit := uint64(1) << (8*baseBytes - 1)
	base := int64(stored &^ signBit)
	if stored&signBit != 0 {
		base = -base
	}
	start := len(dst)
	if dst, err = d.unpack(dst, width, count); err != nil {
		return nil, err
	}
	entryCode, _ := slices.BinarySearch(bitWidths[:], gapWidth+patchWidth)
	if d.patches, err = d.unpack(d.patches[:0], bitWidths[entryCode], patchCount); err != nil {
		return nil, err
	}
	run, position := dst[start:], uint64(0)
	for _, entry := range d.patches {
		gap := uint64(entry) >> patchWidth
		if gap >= uint64(count)-position {
			return nil, errors.New("a patch lies outside its run")
		}
		position += gap
		run[position] |= entry & (1<<patchWidth - 1) << width
	}
	for i := range run {
		run[i] += base
	}
	return dst, nil
}

func (d *intDecoder) bigEndian(size int) (n uint64, err error) {
	d.packed, err = d.in.appendTo(d.packed[:0], size)
	for _, b := range d.packed {
		n = n<<8 | uint64(b)
	}
	return n, err
}

// unpack appends bit-packed values. Widths above 56 are whole bytes, so one
// 8-byte load always covers a value.
func (d *intDecoder) unpack(dst []int64, width, count int) ([]int64, error) {
	packed, err := d.in.appendTo(d.packed[:0], (width*count+7)/8)
	if err != nil {
		return nil, err
	}
	packed = append(packed, make([]byte, 8)...)
	for bit := 0; bit < width*count; bit += width {
		dst = append(dst, int64(binary.BigEndian.Uint64(packed[bit>>3:])<<(bit&7)>>(64-width)))
	}
	d.packed = packed
	return dst, nil
}
