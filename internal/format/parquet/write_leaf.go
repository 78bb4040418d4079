package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
)

// maxBoundBytes is the longest minimum or maximum that goes into the footer.
const maxBoundBytes = 256

// leafWriter gathers the pages of one physical column.
type leafWriter struct {
	*element
	encode plainEncoder
	codec  format.CompressionCodec

	mayUseDictionary bool

	// The page being filled. Booleans take a byte each until it ends.
	defs, reps, plain []byte
	pageNulls         int64

	pendingChunk
}

// pendingChunk is a column chunk so far.
type pendingChunk struct {
	pages                         [][]byte // each with its header
	entries, nulls, size, rawSize int64
	dictionaryBytes               int64 // of its first page, if that is a dictionary
	dictionary                    dictionaryWriter
	bounds                        bounds
	index                         chunkIndex
}

func (l *leafWriter) add(v *column.Vector, entries []entry, scratch *shredScratch) error {
	positions := scratch.positions[:0]
	defs, reps := extend(&l.defs, len(entries)), extend(&l.reps, len(entries))
	for i, e := range entries {
		if defs[i], reps[i] = e.def, e.rep; e.index >= 0 {
			positions = append(positions, e.index)
		}
	}
	scratch.positions = positions
	l.pageNulls += int64(len(entries) - len(positions))
	return l.addValues(v, positions)
}

// addDense is add for values that are neither NULL nor repeated.
func (l *leafWriter) addDense(v *column.Vector, positions []int) error {
	defs := extend(&l.defs, len(positions))
	for i := range defs {
		defs[i] = l.def
	}
	return l.addValues(v, positions)
}

func (l *leafWriter) addValues(v *column.Vector, positions []int) (err error) {
	if l.plain, err = l.encode(l.plain, v, positions); err != nil {
		return fmt.Errorf("column %s: %w", l, err)
	}
	return nil
}

// pageBuffers has *[]byte. They are shared, so that a writer's memory does not grow with its columns.
var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

func releaseBuffer(buffer *[]byte) {
	if cap(*buffer) <= 2*pagesBytes {
		pageBuffers.Put(buffer)
	}
}

// endPage is given the number of rows in the chunk before this page.
func (l *leafWriter) endPage(firstRow int64) (err error) {
	page := pageBuffers.Get().(*[]byte)
	defer releaseBuffer(page)
	if *page, err = appendLevels((*page)[:0], l.reps, l.rep); err != nil {
		return err
	}
	if *page, err = appendLevels(*page, l.defs, l.def); err != nil {
		return err
	}
	encoding, indexed := format.Plain, false
	if *page, indexed, err = l.appendIndexes(*page); err != nil {
		return err
	}
	switch {
	case indexed:
		encoding = format.RLEDictionary
	case l.Type.V == format.Boolean:
		packed := extend(page, (len(l.plain)+7)/8)
		clear(packed)
		for i, bit := range l.plain {
			packed[i/8] |= bit << (i % 8)
		}
	default:
		*page = append(*page, l.plain...)
	}
	if len(*page) > maxPageBytes || len(l.defs) > maxPageValues {
		return fmt.Errorf("column %s: %w", l, errPageTooLarge)
	}
	start := l.size
	err = l.appendDataPage(encoding, len(l.defs), *page)
	b := boundsOf(l.element, l.plain)
	l.bounds.merge(l.element, b)
	location := format.PageLocation{Offset: start, CompressedPageSize: int32(l.size - start), FirstRowIndex: firstRow}
	l.index.add(location, int64(len(l.defs)), l.pageNulls, b)
	l.nulls, l.pageNulls = l.nulls+l.pageNulls, 0
	l.defs, l.reps, l.plain = emptied(l.defs), emptied(l.reps), emptied(l.plain)
	return err
}

// emptied keeps a buffer's memory only if the last page made use of it. Otherwise each
// column would keep room for the largest page that it has ever had.
func emptied(buffer []byte) []byte {
	if cap(buffer) > 2*len(buffer)+1024 || len(buffer) > 2*pagesBytes {
		return nil
	}
	return buffer[:0]
}

func (l *leafWriter) appendDataPage(encoding format.Encoding, entries int, body []byte) error {
	l.entries += int64(entries)
	data := dataPageHeader{NumValues: int32(entries), Encoding: encoding, DefEncoding: format.RLE, RepEncoding: format.RLE}
	return l.appendPage(pageHeader{Type: format.DataPage, Data: thrift.New(data)}, body)
}

// appendPage compresses a page into the chunk. It fills in the header's sizes and checksum.
func (l *leafWriter) appendPage(header pageHeader, body []byte) (err error) {
	stored := pageBuffers.Get().(*[]byte)
	defer releaseBuffer(stored)
	if *stored, err = compressors[l.codec](*stored, body); err != nil {
		return err
	}
	header.UncompressedBytes, header.CompressedBytes = int32(len(body)), int32(len(*stored))
	header.CRC = thrift.New(int32(crc32.ChecksumIEEE(*stored)))
	encoded, err := thrift.Marshal(compact, &header)
	l.pages = append(l.pages, slices.Concat(encoded, *stored))
	l.size, l.rawSize = l.size+int64(len(encoded)+len(*stored)), l.rawSize+int64(len(encoded)+len(body))
	return err
}

func appendLevels(dst, levels []byte, highest uint8) ([]byte, error) {
	if highest == 0 {
		return dst, nil
	}
	encoded, err := (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(nil, levels)
	return append(le.AppendUint32(dst, uint32(len(encoded))), encoded...), err
}

// endChunk describes the chunk, which has been written at offset, and starts another.
func (l *leafWriter) endChunk(offset int64) chunkMeta {
	meta := chunkMeta{
		Type: l.Type.V, Encodings: []format.Encoding{format.Plain, format.RLE}, Path: l.path, Codec: l.codec,
		NumValues: l.entries, UncompressedBytes: l.rawSize, CompressedBytes: l.size, DataOffset: offset,
		Statistics: &statistics{NullCount: thrift.New(l.nulls)},
	}
	if l.dictionaryBytes > 0 {
		meta.Encodings = append(meta.Encodings, format.RLEDictionary)
		meta.DictionaryOffset, meta.DataOffset = offset, offset+l.dictionaryBytes
	}
	if b := l.bounds; b.usable() {
		meta.Statistics.Min, meta.Statistics.Max = thrift.New(string(b.least)), thrift.New(string(b.most))
	}
	l.pendingChunk = pendingChunk{}
	return meta
}

// bounds are the least and greatest integer or byte string, as stored. Other
// types get none: readers disagree on the order of NaN, zeros and INT96.
type bounds struct {
	known       bool
	least, most []byte
}

func (b *bounds) usable() bool { return b.known && max(len(b.least), len(b.most)) <= maxBoundBytes }

// boundOrders has the comparison of each physical type that gets bounds.
var boundOrders = map[format.Type]func(x, y []byte) int{
	format.Int32:     func(x, y []byte) int { return cmp.Compare(int32(le.Uint32(x)), int32(le.Uint32(y))) },
	format.Int64:     func(x, y []byte) int { return cmp.Compare(int64(le.Uint64(x)), int64(le.Uint64(y))) },
	format.ByteArray: bytes.Compare,
}

// boundsOf looks at the PLAIN values of a leaf.
func boundsOf(e *element, plain []byte) (b bounds) {
	switch {
	case len(plain) == 0:
	case e.Type.V == format.Int32:
		least, most := int32(math.MaxInt32), int32(math.MinInt32)
		for ; len(plain) >= 4; plain = plain[4:] {
			n := int32(le.Uint32(plain))
			least, most = min(least, n), max(most, n)
		}
		return bounds{true, le.AppendUint32(nil, uint32(least)), le.AppendUint32(nil, uint32(most))}
	case e.Type.V == format.Int64:
		least, most := int64(math.MaxInt64), int64(math.MinInt64)
		for ; len(plain) >= 8; plain = plain[8:] {
			n := int64(le.Uint64(plain))
			least, most = min(least, n), max(most, n)
		}
		return bounds{true, le.AppendUint64(nil, uint64(least)), le.AppendUint64(nil, uint64(most))}
	}
	for e.Type.V == format.ByteArray && len(plain) > 0 {
		end := 4 + le.Uint32(plain)
		value := plain[4:end]
		if plain = plain[end:]; !b.known {
			b = bounds{true, value, value}
		} else if bytes.Compare(value, b.most) > 0 {
			b.most = value
		} else if bytes.Compare(value, b.least) < 0 {
			b.least = value
		}
	}
	// The page's memory is reused. One byte over the limit still orders a value against all that are within it.
	keep := func(value []byte) []byte { return bytes.Clone(value[:min(len(value), maxBoundBytes+1)]) }
	return bounds{b.known, keep(b.least), keep(b.most)}
}

func (b *bounds) merge(e *element, other bounds) {
	if !b.known {
		*b = other
	} else if compare := boundOrders[e.Type.V]; other.known {
		b.least = slices.MinFunc([][]byte{b.least, other.least}, compare)
		b.most = slices.MaxFunc([][]byte{b.most, other.most}, compare)
	}
}

// plainEncoder appends the values at the given positions, none of them NULL.
type plainEncoder func(dst []byte, v *column.Vector, positions []int) ([]byte, error)

func errOutOfRange(v *column.Vector, i int) error {
	return fmt.Errorf("%s is out of range for %s in Parquet", column.AppendText(nil, v, i), v.Type)
}

func encodeBooleans(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		dst = append(dst, byte(min(uint64(v.Ints[i]), 1)))
	}
	return dst, nil
}

func encodeInt32(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		if v.Ints[i] != int64(int32(v.Ints[i])) {
			return nil, errOutOfRange(v, i)
		}
		dst = le.AppendUint32(dst, uint32(v.Ints[i]))
	}
	return dst, nil
}

func encodeInt64(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		dst = le.AppendUint64(dst, uint64(v.Ints[i]))
	}
	return dst, nil
}

func encodeFloats(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		dst = le.AppendUint32(dst, math.Float32bits(float32(v.Floats[i])))
	}
	return dst, nil
}

func encodeDoubles(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		dst = le.AppendUint64(dst, math.Float64bits(v.Floats[i]))
	}
	return dst, nil
}

func encodeBytes(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		from, size := v.Offsets[i], v.Offsets[i+1]-v.Offsets[i]
		dst = column.AppendPrefix(le.AppendUint32(dst, uint32(size)), v.Data[from:], size)
	}
	return dst, nil
}

func encodeText(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		start := len(dst)
		dst = column.AppendText(append(dst, 0, 0, 0, 0), v, i)
		le.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return dst, nil
}

func fixedDecimalEncoder(width int) plainEncoder {
	return func(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
		var value [16]byte
		unused := 8 * (len(value) - width)
		for _, i := range positions {
			high, low := v.Halves(i)
			fits := high == high<<unused>>unused
			if spare := unused - 64; spare >= 0 {
				fits = high == int64(low)>>63 && int64(low) == int64(low)<<spare>>spare
			}
			if !fits {
				return nil, errOutOfRange(v, i)
			}
			binary.BigEndian.PutUint64(value[:], uint64(high))
			binary.BigEndian.PutUint64(value[8:], low)
			dst = append(dst, value[len(value)-width:]...)
		}
		return dst, nil
	}
}

// sinceEpoch counts a timestamp in microseconds or nanoseconds, if that fits.
func sinceEpoch(millis int64, nanos int32, unit time.Duration) (n int64, fits bool) {
	if unit == time.Microsecond {
		return millis*1e3 + int64(nanos)/1e3, millis > math.MinInt64/1000 && millis < math.MaxInt64/1000
	}
	return millis*1e6 + int64(nanos), millis > math.MinInt64/1000_000 && millis < math.MaxInt64/1000_000
}

func timestampEncoder(unit time.Duration) plainEncoder {
	return func(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
		for _, i := range positions {
			n, fits := sinceEpoch(v.Ints[i], v.Nanos[i], unit)
			if !fits {
				return nil, errOutOfRange(v, i)
			}
			dst = le.AppendUint64(dst, uint64(n))
		}
		return dst, nil
	}
}

func encodeInt96(dst []byte, v *column.Vector, positions []int) ([]byte, error) {
	for _, i := range positions {
		days, millis := valuetext.FloorDiv(v.Ints[i], valuetext.MillisPerDay)
		if days += julianEpoch; days != int64(int32(days)) {
			return nil, errOutOfRange(v, i)
		}
		dst = le.AppendUint32(le.AppendUint64(dst, uint64(millis*1e6+int64(v.Nanos[i]))), uint32(days))
	}
	return dst, nil
}
