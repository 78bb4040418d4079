// Package deletion reads and writes deletion vectors: the positions of the rows
// that are deleted from a data file.
//
// An index file is a version byte and then, per vector, a big-endian size, a body
// and the body's CRC-32. A body's magic says whether it is of the 32-bit or the
// 64-bit kind (Java's BitmapDeletionVector and Bitmap64DeletionVector).
package deletion

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

const (
	fileVersion = 1
	magic32     = 0x5e43f2d0
	magic64     = 0xd1d33964
	// framing is the size and the checksum around a body. A range's length counts
	// it for the 64-bit kind only.
	framing = 8
	// maxBody is more than the densest bitmap of 2^32 positions takes.
	maxBody = 600 << 20
)

var errCut = errors.New("the deletion vector is cut short")

// Vector is a set of row positions below 2^32. A nil Vector is empty to every
// method but Add.
type Vector struct{ bits roaring.Bitmap }

// Add marks a position as deleted.
func (v *Vector) Add(position int64) error {
	if position < 0 || position > math.MaxInt32 {
		return fmt.Errorf("row position %d is out of range for a deletion vector", position)
	}
	v.bits.Add(uint32(position))
	return nil
}

// Contains reports whether a position is deleted.
func (v *Vector) Contains(position int64) bool {
	return v != nil && position >= 0 && position <= math.MaxUint32 && v.bits.Contains(uint32(position))
}

// Cardinality returns the number of deleted positions.
func (v *Vector) Cardinality() int64 {
	if v == nil {
		return 0
	}
	return int64(v.bits.GetCardinality())
}

// Size returns the vector's memory in bytes.
func (v *Vector) Size() int64 {
	if v == nil {
		return 0
	}
	return int64(v.bits.GetSizeInBytes())
}

// Clone returns a copy that may be changed.
func (v *Vector) Clone() *Vector {
	if v == nil {
		return &Vector{}
	}
	return &Vector{*v.bits.Clone()}
}

// Survivors looks at the n rows from position from. If some are deleted, it
// returns the others, counted from from.
func (v *Vector) Survivors(from int64, n int) (kept []int, someDeleted bool) {
	if v == nil || from > math.MaxUint32 {
		return nil, false
	}
	deleted := v.bits.Iterator()
	deleted.AdvanceIfNeeded(uint32(from))
	if !deleted.HasNext() || int64(deleted.PeekNext()) >= from+int64(n) {
		return nil, false
	}
	kept = make([]int, 0, n)
	for i := range n {
		if deleted.HasNext() && int64(deleted.PeekNext()) == from+int64(i) {
			deleted.Next()
		} else {
			kept = append(kept, i)
		}
	}
	return kept, true
}

// AppendRange appends the deleted positions from from up to to, in a form that depends on nothing else.
func (v *Vector) AppendRange(dst []byte, from, to int64) []byte {
	if v == nil || from > math.MaxUint32 {
		return dst
	}
	deleted := v.bits.Iterator()
	for deleted.AdvanceIfNeeded(uint32(from)); deleted.HasNext() && int64(deleted.PeekNext()) < to; {
		next := int64(deleted.Next())
		dst, from = binary.AppendUvarint(dst, uint64(next-from)), next
	}
	return dst
}

// Read reads one vector from an index file of the given size, and checks it
// against its checksum and its range.
func Read(r io.ReaderAt, size int64, at manifest.DeletionRange) (*Vector, error) {
	if at.Offset < 1 || at.Length < 0 || at.Length > maxBody || at.Offset > size-at.Length {
		return nil, fmt.Errorf("a deletion vector of %d bytes at %d does not fit a file of %d", at.Length, at.Offset, size)
	}
	data := make([]byte, min(at.Length+framing, size-at.Offset))
	if n, err := r.ReadAt(data, at.Offset); n < len(data) {
		if errors.Is(err, io.EOF) {
			err = errCut
		}
		return nil, err
	}
	if len(data) < framing+4 {
		return nil, errCut
	}
	bodySize, magic := int64(binary.BigEndian.Uint32(data)), binary.BigEndian.Uint32(data[4:])
	if magic != magic32 && magic != magic64 {
		return nil, fmt.Errorf("the deletion vector has the unknown magic %08x", magic)
	}
	if bodySize < 4 || bodySize+framing > int64(len(data)) {
		return nil, errCut
	}
	body := data[4 : 4+bodySize]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(data[4+bodySize:]) {
		return nil, errors.New("the deletion vector fails its checksum")
	}
	v, err := parse(bytes.NewReader(body[4:]), magic == magic64)
	if err != nil {
		return nil, fmt.Errorf("decode the deletion vector: %w", err)
	}
	// Java writes -1 for a count that it does not know.
	if want := at.Cardinality; want != nil && *want >= 0 && *want != v.Cardinality() {
		return nil, fmt.Errorf("the deletion vector has %d rows where the index manifest says %d", v.Cardinality(), *want)
	}
	return v, nil
}

func parse(r *bytes.Reader, wide bool) (*Vector, error) {
	if !wide {
		return parseBitmap(r)
	}
	var count uint64
	if binary.Read(r, binary.LittleEndian, &count) != nil {
		return nil, errCut
	}
	low := &Vector{}
	for range count {
		var high uint32
		if binary.Read(r, binary.LittleEndian, &high) != nil {
			return nil, errCut
		}
		v, err := parseBitmap(r)
		switch {
		case err != nil:
			return nil, err
		case high == 0:
			low = v
		case v.Cardinality() > 0:
			return nil, errors.New("it has a row position past the limit of 2^32")
		}
	}
	return low, nil
}

func parseBitmap(r io.Reader) (*Vector, error) {
	v := &Vector{}
	if _, err := v.bits.ReadFrom(r); err != nil {
		// A wrapped io.EOF would pass for the end of the rows.
		return nil, errors.New(err.Error())
	}
	return v, v.bits.Validate()
}

// Encode makes an index file of the vectors of some data files, in name order.
// wide chooses the 64-bit kind, as deletion-vectors.bitmap64 does.
func Encode(vectors map[string]*Vector, wide bool) ([]byte, []manifest.DeletionRange, error) {
	out := []byte{fileVersion}
	ranges := make([]manifest.DeletionRange, 0, len(vectors))
	for _, name := range slices.Sorted(maps.Keys(vectors)) {
		v := vectors[name].Clone()
		v.bits.RunOptimize()
		bitmap, err := v.bits.ToBytes()
		if err != nil {
			return nil, nil, err
		}
		body, counted := binary.BigEndian.AppendUint32(nil, magic32), 0
		if wide {
			body, counted = binary.BigEndian.AppendUint32(nil, magic64), framing
			body = binary.LittleEndian.AppendUint64(body, 1) // one bitmap,
			body = binary.LittleEndian.AppendUint32(body, 0) // of the positions below 2^32
		}
		body = append(body, bitmap...)
		ranges = append(ranges, manifest.DeletionRange{
			DataFile: name, Offset: int64(len(out)), Length: int64(len(body) + counted), Cardinality: new(v.Cardinality()),
		})
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(body))), body...)
		out = binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(body))
	}
	if len(out) > math.MaxInt32 {
		return nil, nil, fmt.Errorf("deletion vectors of %d bytes do not fit one index file", len(out))
	}
	return out, ranges, nil
}
