// Package blob reads and writes Paimon's .blob files, and the descriptors and
// views that point at BLOB values from elsewhere.
//
// A file holds one column, one entry a row. Integers are little endian:
//
//	file   = record* | index | index size (int32) | version
//	record = magic | payload | record length (int64) | CRC-32
//	ARRAY  = "BCBA" | version | count (int32) | elements | index | index size (int32)
//	MAP    = "BCBM" | version | count (int32) | keys | values | two indexes | their sizes
//
// An index is a list of lengths, each stored as a zigzag varint of its
// difference from the one before. Every length trails its data, so a file can
// be written from streams of unknown size.
package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrCorrupt marks bytes that are not what the format allows. A failure to read
// them is never ErrCorrupt.
var ErrCorrupt = errors.New("corrupt blob data")

const (
	version = 1

	recordMagic = "\xcf\x11\x4e\x58"
	arrayMagic  = "BCBA"
	mapMagic    = "BCBM"

	recordOverhead   = int64(len(recordMagic) + TrailerSize)
	nestedHeaderSize = 9 // magic, version, count
	footerSize       = 5 // index size, version

	// Index entries that stand for no bytes.
	nullLength        = -1
	placeholderLength = -2
)

// TrailerSize is the number of bytes that follow a row's payload and hold its checksum.
const TrailerSize = 12

// Kind says what a row, or an element of one, holds.
type Kind uint8

// The kinds.
const (
	Value Kind = iota // some bytes, possibly none
	Null
	// Placeholder is a row that this file leaves as an older file has it.
	Placeholder
)

// Entry is a row or an element. For a Value, it is Length bytes at Offset in the file.
type Entry struct {
	Kind   Kind
	Offset int64
	Length int64
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// lengthIndex builds an index (Paimon's DeltaVarintCompressor).
type lengthIndex struct {
	encoded []byte
	last    int64
}

func (x *lengthIndex) add(length int64) {
	x.encoded = binary.AppendVarint(x.encoded, length-x.last)
	x.last = length
}

// eachLength decodes an index, stopping at the first error of visit.
func eachLength(encoded []byte, visit func(length int64) error) error {
	var length int64
	for len(encoded) > 0 {
		delta, n := binary.Varint(encoded)
		if n <= 0 {
			return corrupt("an index has a malformed number")
		}
		encoded, length = encoded[n:], length+delta
		if err := visit(length); err != nil {
			return err
		}
	}
	return nil
}

func int32At(b []byte) int64 { return int64(int32(binary.LittleEndian.Uint32(b))) }
