package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// maxRowBytes bounds the memory of one decoded row's list elements.
const maxRowBytes = 256 << 20

var errRecordCut = errors.New("a record runs past the end of its block")

// cursor reads Avro's binary encoding from one block. After the first failure
// it is empty and gives zeros, so that callers check err once per row.
type cursor struct {
	data         []byte
	elementBytes int64 // memory charged for the current row's list elements
	err          error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

func (c *cursor) long() int64 {
	n, size := binary.Varint(c.data)
	if size <= 0 {
		c.fail(errRecordCut)
		return 0
	}
	c.data = c.data[size:]
	return n
}

// take returns the next n bytes, or nil on failure.
func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.data)) {
		c.fail(errRecordCut)
		return nil
	}
	b := c.data[:n]
	c.data = c.data[n:]
	return b
}

func (c *cursor) bytes() []byte { return c.take(c.long()) }

// little reads a little-endian integer of up to 8 bytes.
func (c *cursor) little(size int64) uint64 {
	var b [8]byte
	copy(b[:], c.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// branch reads the index of a union with so many branches.
func (c *cursor) branch(branches int) int64 {
	i := c.long()
	if i < 0 || i >= int64(branches) {
		c.fail(fmt.Errorf("a union has no branch %d", i))
		return 0
	}
	return i
}

// run reads the length of the next run of an array or map, 0 at its end, and
// charges the row for that many elements of the given size.
func (c *cursor) run(elementSize int64) int64 {
	n := c.long()
	if n < 0 { // a negative count is followed by a size in bytes
		n = -n
		c.long()
	}
	if n < 0 || n > int64(len(c.data)) {
		c.fail(errRecordCut)
		return 0
	}
	if c.elementBytes += n * elementSize; c.elementBytes > maxRowBytes {
		c.fail(fmt.Errorf("a row passes the limit of %d MiB", maxRowBytes>>20))
		return 0
	}
	return n
}

// skipper returns the function that passes over one value.
func skipper(n *schemaNode) func(*cursor) {
	switch n.Type {
	case "null":
		return skipFixed(0)
	case "boolean":
		return skipFixed(1)
	case "float":
		return skipFixed(4)
	case "double":
		return skipFixed(8)
	case "fixed":
		return skipFixed(int64(n.Size))
	case "bytes", "string":
		return func(c *cursor) { c.bytes() }
	case "array":
		return skipRuns(skipper(n.Items))
	case "map":
		value := skipper(n.Values)
		return skipRuns(func(c *cursor) {
			c.bytes()
			value(c)
		})
	case "union":
		if len(n.Branches) == 0 {
			return func(c *cursor) { c.branch(0) }
		}
		branches := make([]func(*cursor), len(n.Branches))
		for i := range branches {
			branches[i] = skipper(&n.Branches[i])
		}
		return func(c *cursor) { branches[c.branch(len(branches))](c) }
	case "record":
		fields := make([]func(*cursor), len(n.Fields))
		for i := range fields {
			fields[i] = skipper(&n.Fields[i].Type)
		}
		return func(c *cursor) {
			for _, skip := range fields {
				skip(c)
			}
		}
	default: // int, long and enum
		return func(c *cursor) { c.long() }
	}
}

func skipFixed(size int64) func(*cursor) { return func(c *cursor) { c.take(size) } }

func skipRuns(element func(*cursor)) func(*cursor) {
	return func(c *cursor) {
		for n := c.run(1); n > 0; n = c.run(1) {
			for ; n > 0 && c.err == nil; n-- {
				element(c)
			}
		}
	}
}
