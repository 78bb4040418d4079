package blob

import (
	"encoding/binary"
	"hash/crc32"
)

// Checksum verifies one row whose payload is written to it in order, in pieces
// of any size. The zero value is ready to use.
type Checksum struct {
	crc  uint32
	size int64
}

var magicCRC = crc32.ChecksumIEEE([]byte(recordMagic))

func (c *Checksum) sum() uint32 {
	if c.size == 0 {
		return magicCRC
	}
	return c.crc
}

// Write adds the next piece of the payload. It never fails.
func (c *Checksum) Write(p []byte) (int, error) {
	c.crc = crc32.Update(c.sum(), crc32.IEEETable, p)
	c.size += int64(len(p))
	return len(p), nil
}

// Verify compares what was written with trailer, the TrailerSize bytes that
// follow the payload. It accepts Java's checksum, which covers the record's
// length field, and pypaimon's, which does not. A mismatch is ErrCorrupt.
func (c *Checksum) Verify(trailer []byte) error {
	if len(trailer) != TrailerSize {
		return corrupt("a record's trailer has %d bytes, not %d", len(trailer), TrailerSize)
	}
	if length := int64(binary.LittleEndian.Uint64(trailer)); length != c.size+recordOverhead {
		return corrupt("a record of %d bytes gives its length as %d", c.size+recordOverhead, length)
	}
	stored := binary.LittleEndian.Uint32(trailer[8:])
	computed := crc32.Update(c.sum(), crc32.IEEETable, trailer[:8])
	if stored != computed && stored != c.sum() {
		return corrupt("a record's CRC-32 is %08x, but its bytes give %08x", stored, computed)
	}
	return nil
}
