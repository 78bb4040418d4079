package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"
)

var errPageCut = corrupt("a page ends before its values do")

// unpack fills dst with numbers of width bits. src must hold them all.
func unpack[T int32 | int64](dst []T, src []byte, width int) {
	if width == 0 {
		clear(dst)
		return
	}
	if size := (len(dst)*width + 7) / 8; cap(src) < size+padding {
		src = append(make([]byte, 0, size+padding), src[:size]...)
	}
	bitpack.Unpack(dst, src, uint(width))
}

// hybridDecoder streams the RLE encoding, a mix of repeated and bit-packed runs.
// A few bytes can stand for any number of values, so none is made ahead of need.
type hybridDecoder struct {
	data  []byte
	width int

	repeats int // left of a repeated run
	value   int32

	packed   int     // left of a bit-packed run, still in data
	unpacked []int32 // within buffer
	buffer   [512]int32
}

func (h *hybridDecoder) reset(data []byte, width int) {
	h.data, h.width, h.repeats, h.packed, h.unpacked = data, width, 0, 0, nil
}

// advance makes repeats or unpacked non-empty.
func (h *hybridDecoder) advance() error {
	for h.repeats == 0 && len(h.unpacked) == 0 {
		if h.packed > 0 {
			h.unpacked = h.buffer[:min(h.packed, len(h.buffer))]
			unpack(h.unpacked, h.data, h.width)
			h.packed, h.data = h.packed-len(h.unpacked), h.data[(len(h.unpacked)*h.width+7)/8:]
			return nil
		}
		header, n := binary.Uvarint(h.data)
		if n <= 0 || header >= 1<<32 {
			return errPageCut
		}
		h.data = h.data[n:]
		if header&1 == 1 {
			if h.packed = int(header>>1) * 8; h.width > 0 {
				h.packed = min(h.packed, len(h.data)*8/h.width) // some writers leave out the last run's padding
			}
			continue
		}
		var value [4]byte
		size := (h.width + 7) / 8
		if copy(value[:size], h.data) < size {
			return errPageCut
		}
		h.repeats, h.value, h.data = int(header>>1), int32(binary.LittleEndian.Uint32(value[:])), h.data[size:]
	}
	return nil
}

// appendRuns appends the next n values, and refuses any that is not below limit.
func appendRuns[T uint8 | int32](dst []T, h *hybridDecoder, n, limit int) ([]T, error) {
	for n > 0 {
		if err := h.advance(); err != nil {
			return nil, err
		}
		count := min(n, h.repeats+len(h.unpacked))
		dst = slices.Grow(dst, count)[:len(dst)+count]
		out, highest := dst[len(dst)-count:], uint32(0)
		if h.repeats > 0 {
			out[0], highest = T(h.value), uint32(h.value)
			for done := 1; done < count; done *= 2 {
				copy(out[done:], out[:done])
			}
			h.repeats -= count
		} else {
			for i, value := range h.unpacked[:len(out)] {
				out[i], highest = T(value), max(highest, uint32(value))
			}
			h.unpacked = h.unpacked[count:]
		}
		if int(highest) >= limit {
			return nil, corrupt("a level or dictionary index is %d, where it must be below %d", highest, limit)
		}
		n -= count
	}
	return dst, nil
}

// discard passes over the next n values.
func (h *hybridDecoder) discard(n int) error {
	for n > 0 {
		if err := h.advance(); err != nil {
			return err
		}
		count := min(n, h.repeats+len(h.unpacked))
		if n -= count; h.repeats > 0 {
			h.repeats -= count
		} else {
			h.unpacked = h.unpacked[count:]
		}
	}
	return nil
}

// cutPrefixed splits off a run of bytes that follows its 4-byte length.
func cutPrefixed(data []byte) (run, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errPageCut
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// appendBitPackedLevels reads the deprecated BIT_PACKED encoding, high bit first.
func appendBitPackedLevels(dst, data []byte, n int, highest uint8) (levels, rest []byte, err error) {
	width := bits.Len8(highest)
	size := (n*width + 7) / 8
	if size > len(data) {
		return nil, nil, errPageCut
	}
	for i := range n {
		var level uint8
		for bit := i * width; bit < (i+1)*width; bit++ {
			level = level<<1 | data[bit/8]>>(7-bit%8)&1
		}
		if level > highest {
			return nil, nil, corrupt("a level is %d, over %d", level, highest)
		}
		dst = append(dst, level)
	}
	return dst, data[size:], nil
}

// transcoder turns a page of any encoding but a dictionary's into PLAIN, so that
// there is one decoder for each type. Its result is valid until the next call.
type transcoder struct {
	plain             []byte
	numbers, prefixes []int64
}

func (t *transcoder) toPlain(e *element, encoding format.Encoding, data []byte, n int) (_ []byte, err error) {
	kind, width := e.Type.V, e.width()
	switch {
	case n == 0:
		return nil, nil
	case n*width > maxPageBytes:
		return nil, errPageTooLarge
	case encoding == format.Plain && kind == format.Boolean:
		t.plain, err = appendBitsAsBytes(t.plain[:0], data, n)
	case encoding == format.Plain:
		return data, nil
	case encoding == format.RLE && kind == format.Boolean:
		if data, _, err = cutPrefixed(data); err == nil {
			t.plain, err = appendRuns(t.plain[:0], &hybridDecoder{data: data, width: 1}, n, 2)
		}
	case encoding == format.ByteStreamSplit && width > 0 && kind != format.Boolean:
		err = t.joinStreams(data, n, width)
	case encoding == format.DeltaBinaryPacked && (kind == format.Int32 || kind == format.Int64):
		t.numbers, _, err = appendDeltas(t.numbers[:0], data, n)
		t.plain = t.plain[:0]
		for _, number := range t.numbers {
			t.plain = binary.LittleEndian.AppendUint64(t.plain, uint64(number))[:len(t.plain)+width]
		}
	case encoding == format.DeltaLengthByteArray && kind == format.ByteArray:
		err = t.joinAffixes(nil, data, n, 0)
	case encoding == format.DeltaByteArray && (kind == format.ByteArray || kind == format.FixedLenByteArray):
		if t.prefixes, data, err = appendDeltas(t.prefixes[:0], data, n); err == nil {
			err = t.joinAffixes(t.prefixes, data, n, width)
		}
	default:
		return nil, unsupported("Parquet encoding %s (%d) of %s", encoding, encoding, kind)
	}
	return t.plain, err
}

func appendBitsAsBytes(dst, data []byte, n int) ([]byte, error) {
	if n > 8*len(data) {
		return nil, errPageCut
	}
	dst = slices.Grow(dst, n)
	for i := range n {
		dst = append(dst, data[i>>3]>>(i&7)&1)
	}
	return dst, nil
}

func (t *transcoder) joinStreams(data []byte, n, width int) error {
	if len(data) != n*width {
		return errPageCut
	}
	t.plain = resize(t.plain, len(data))
	for stream := range width {
		for i, b := range data[stream*n : (stream+1)*n] {
			t.plain[i*width+stream] = b
		}
	}
	return nil
}

// joinAffixes builds values from a prefix of the value before, if there are
// prefixes, and a suffix. data holds the suffixes' lengths, then their bytes.
func (t *transcoder) joinAffixes(prefixes []int64, data []byte, n, width int) (err error) {
	if t.numbers, data, err = appendDeltas(t.numbers[:0], data, n); err != nil {
		return err
	}
	lengths := func(i int) (prefix, suffix int) {
		if prefixes != nil {
			prefix = int(uint32(prefixes[i]))
		}
		return prefix, int(uint32(t.numbers[i]))
	}
	var total, stored, last int
	for i := range n {
		prefix, suffix := lengths(i)
		if stored += suffix; prefix > last || stored > len(data) || width > 0 && prefix+suffix != width {
			return corrupt("a delta-encoded value has an impossible length")
		}
		last = prefix + suffix
		total += 4 + last
	}
	if total > maxPageBytes {
		return errPageTooLarge
	}
	out, previous := resize(t.plain, total)[:0], 0
	for i := range n {
		prefix, suffix := lengths(i)
		if width == 0 {
			out = binary.LittleEndian.AppendUint32(out, uint32(prefix+suffix))
		}
		start := len(out)
		out = append(append(out, out[previous:previous+prefix]...), data[:suffix]...)
		previous, data = start, data[suffix:]
	}
	t.plain = out
	return nil
}

// appendDeltas reads DELTA_BINARY_PACKED, which must hold n > 0 values. For
// 32-bit values only the low bits of the result count.
func appendDeltas(dst []int64, data []byte, n int) (_ []int64, rest []byte, _ error) {
	var header [3]uint64 // values in a block, miniblocks in a block, values in all
	for i := range header {
		var size int
		if header[i], size = binary.Uvarint(data); size <= 0 {
			return nil, nil, errPageCut
		}
		data = data[size:]
	}
	last, size := binary.Varint(data)
	if size <= 0 || header[1] == 0 || header[1] > header[0] || header[0] > 1<<20 || header[0]%(8*header[1]) != 0 ||
		header[2] != uint64(n) {
		return nil, nil, corrupt("a delta-encoded page has a bad header")
	}
	miniblocks, perMiniblock := int(header[1]), int(header[0]/header[1])
	dst, data, n = append(dst, last), data[size:], n-1
	for n > 0 {
		least, size := binary.Varint(data)
		if size <= 0 || len(data)-size < miniblocks {
			return nil, nil, errPageCut
		}
		widths := data[size : size+miniblocks]
		data = data[size+miniblocks:]
		for ; n > 0 && len(widths) > 0; widths = widths[1:] {
			count, width := min(n, perMiniblock), int(widths[0])
			if width > 64 || count*width > 8*len(data) {
				return nil, nil, errPageCut
			}
			dst = slices.Grow(dst, count)[:len(dst)+count]
			out := dst[len(dst)-count:]
			unpack(out, data, width)
			for i, delta := range out {
				last += least + delta
				out[i] = last
			}
			data, n = data[min(perMiniblock*width/8, len(data)):], n-count
		}
	}
	return dst, data, nil
}
