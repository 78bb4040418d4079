package blob

import (
	"encoding/binary"
	"fmt"
	"io"
)

// tailSize is how much of the end of a file or payload is read at once, in the
// hope that the whole index is in it.
const tailSize = 16 << 10

// Index says where each row of a file is. It takes 8 bytes a row.
type Index struct {
	// rows[i] is where row i's record ends, shifted left by kindBits, plus its Kind.
	rows []uint64
}

const kindBits = 2

// ReadIndex reads the index of a file of the given size, in one read or, if it
// is long, two.
func ReadIndex(r io.ReaderAt, size int64) (*Index, error) {
	if size < footerSize || size >= 1<<(64-kindBits) {
		return nil, corrupt("a file cannot have %d bytes", size)
	}
	file := &region{r: r, end: size}
	footer, err := file.cutTail(footerSize)
	if err != nil {
		return nil, err
	}
	if footer[4] != version {
		return nil, corrupt("the file's version is %d, and only %d is known", footer[4], version)
	}
	encoded, err := file.cutTail(int32At(footer))
	if err != nil {
		return nil, err
	}
	count := 0
	for _, b := range encoded {
		if b < 0x80 {
			count++
		}
	}
	index := &Index{rows: make([]uint64, 0, count)}
	var end int64
	err = eachLength(encoded, func(length int64) error {
		kind := Value
		switch {
		case length == nullLength:
			kind = Null
		case length == placeholderLength:
			kind = Placeholder
		case length < recordOverhead || length > file.end-end:
			return corrupt("row %d cannot have a record of %d bytes", len(index.rows), length)
		default:
			end += length
		}
		index.rows = append(index.rows, uint64(end)<<kindBits|uint64(kind))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if end != file.end {
		return nil, corrupt("the index accounts for %d of the %d bytes before it", end, file.end)
	}
	return index, nil
}

// IndexOfOne returns the index that a file of the given size has if it is one row with
// a Value. It is nil if no such file has that size. Only ReadIndex checks the file's version.
func IndexOfOne(size int64) *Index {
	var encoded [binary.MaxVarintLen64]byte
	for width := 1; width < len(encoded) && size < 1<<(64-kindBits); width++ {
		if length := size - footerSize - int64(width); length >= recordOverhead && binary.PutVarint(encoded[:], length) == width {
			return &Index{rows: []uint64{uint64(length)<<kindBits | uint64(Value)}}
		}
	}
	return nil
}

// Len returns the number of rows, NULLs and placeholders included.
func (x *Index) Len() int { return len(x.rows) }

// Row returns row i. A Value's range is its payload: the BLOB's bytes, or what
// ReadArray or ReadMap takes apart.
func (x *Index) Row(i int) Entry {
	if kind := Kind(x.rows[i] & (1<<kindBits - 1)); kind != Value {
		return Entry{Kind: kind}
	}
	start, end := x.start(i), x.start(i+1)
	return Entry{Offset: start + int64(len(recordMagic)), Length: end - start - recordOverhead}
}

// start returns where the records before row i end.
func (x *Index) start(i int) int64 {
	if i == 0 {
		return 0
	}
	return int64(x.rows[i-1] >> kindBits)
}

// ReadArray returns the elements of a Value row of an ARRAY<BLOB> file, without
// reading their bytes. Their offsets count from the start of the file.
func ReadArray(r io.ReaderAt, row Entry) ([]Entry, error) {
	lists, err := readNested(r, row, arrayMagic, 1)
	if err != nil {
		return nil, err
	}
	return lists[0], nil
}

// ReadMap is ReadArray for a MAP<K, BLOB> file. A NULL key is nil. Others are as
// stored: text and binary raw; integers, DATE and TIME little endian in their own
// width; BOOLEAN as one byte; DECIMAL unscaled, as an int64 up to precision 18
// and in big-endian two's complement above it.
func ReadMap(r io.ReaderAt, row Entry) (keys [][]byte, values []Entry, err error) {
	lists, err := readNested(r, row, mapMagic, 2)
	if err != nil {
		return nil, nil, err
	}
	var size int64
	for _, key := range lists[0] {
		size += key.Length
	}
	data, err := readAt(r, row.Offset+nestedHeaderSize, size)
	if err != nil {
		return nil, nil, err
	}
	keys = make([][]byte, len(lists[0]))
	for i, key := range lists[0] {
		if key.Kind == Value {
			keys[i], data = data[:key.Length:key.Length], data[key.Length:]
		}
	}
	return keys, lists[1], nil
}

// readNested takes apart a payload that has the given number of indexes.
func readNested(r io.ReaderAt, row Entry, magic string, indexes int) ([][]Entry, error) {
	if row.Kind != Value || row.Offset < 0 || row.Length < nestedHeaderSize || row.Offset+row.Length < 0 {
		return nil, corrupt("%d bytes at %d cannot be an array or map", row.Length, row.Offset)
	}
	header, err := readAt(r, row.Offset, nestedHeaderSize)
	if err != nil {
		return nil, err
	}
	if string(header[:4]) != magic || header[4] != version {
		return nil, corrupt("the payload at %d starts with %q, not %q and version %d", row.Offset, header[:5], magic, version)
	}
	count := int32At(header[5:])

	body := &region{r: r, start: row.Offset + nestedHeaderSize, end: row.Offset + row.Length}
	sizes, err := body.cutTail(4 * int64(indexes))
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, indexes)
	for i := indexes - 1; i >= 0; i-- {
		if encoded[i], err = body.cutTail(int32At(sizes[4*i:])); err != nil {
			return nil, err
		}
	}

	lists := make([][]Entry, indexes)
	offset := body.start
	for i := range lists {
		err := eachLength(encoded[i], func(length int64) error {
			switch {
			case length == nullLength:
				lists[i] = append(lists[i], Entry{Kind: Null})
			case length < 0 || length > body.end-offset:
				return corrupt("element %d cannot have %d bytes", len(lists[i]), length)
			default:
				lists[i] = append(lists[i], Entry{Offset: offset, Length: length})
				offset += length
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if int64(len(lists[i])) != count {
			return nil, corrupt("the payload at %d counts %d elements and indexes %d", row.Offset, count, len(lists[i]))
		}
	}
	if offset != body.end {
		return nil, corrupt("the elements at %d leave %d bytes unaccounted for", row.Offset, body.end-offset)
	}
	return lists, nil
}

// region is a range of a file that is consumed from its end.
type region struct {
	r          io.ReaderAt
	start, end int64
	tail       []byte // the bytes just before end, as far as they have been read
}

func (g *region) cutTail(n int64) ([]byte, error) {
	if n < 0 || n > g.end-g.start {
		return nil, corrupt("an index or footer of %d bytes does not fit in %d", n, g.end-g.start)
	}
	if n > int64(len(g.tail)) {
		size := min(max(n, tailSize), g.end-g.start)
		tail, err := readAt(g.r, g.end-size, size)
		if err != nil {
			return nil, err
		}
		g.tail = tail
	}
	keep := int64(len(g.tail)) - n
	cut := g.tail[keep:]
	g.tail, g.end = g.tail[:keep], g.end-n
	return cut, nil
}

func readAt(r io.ReaderAt, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	if length == 0 {
		return data, nil
	}
	if n, err := r.ReadAt(data, offset); n < len(data) {
		if err == nil || err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return nil, fmt.Errorf("read %d bytes at %d: %w", length, offset, err)
	}
	return data, nil
}
