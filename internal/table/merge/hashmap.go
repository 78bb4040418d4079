package merge

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// hashMap maps cells to cells, and lists them in the order of java.util.HashMap,
// which is the order of the arrays and maps that Paimon's functions return. The
// order can differ for keys whose Java hash is not known here, and once eight
// keys share a bucket.
type hashMap struct {
	buckets [][]hashEntry
	size    int
}

type hashEntry struct {
	hash       uint32
	key, value cell
}

func (m *hashMap) locate(key cell) (bucket *[]hashEntry, at int, hash uint32) {
	if m.buckets == nil {
		m.buckets = make([][]hashEntry, 16)
	}
	hash = javaHash(key)
	hash ^= hash >> 16
	bucket = &m.buckets[int(hash)&(len(m.buckets)-1)]
	return bucket, slices.IndexFunc(*bucket, func(e hashEntry) bool { return e.hash == hash && equalCells(e.key, key) }), hash
}

func (m *hashMap) get(key cell) (value cell, found bool) {
	if bucket, at, _ := m.locate(key); at >= 0 {
		return (*bucket)[at].value, true
	}
	return cell{}, false
}

func (m *hashMap) put(key, value cell) {
	bucket, at, hash := m.locate(key)
	if at >= 0 {
		(*bucket)[at].value = value
		return
	}
	*bucket = append(*bucket, hashEntry{hash, key, value})
	m.size++
	m.grow()
}

// compute is put as computeIfAbsent does it: grow first, and put a new key at the front of its bucket.
func (m *hashMap) compute(key, value cell) {
	m.grow()
	bucket, at, hash := m.locate(key)
	if at >= 0 {
		(*bucket)[at].value = value
		return
	}
	*bucket = slices.Insert(*bucket, 0, hashEntry{hash, key, value})
	m.size++
}

func (m *hashMap) remove(key cell) {
	if bucket, at, _ := m.locate(key); at >= 0 {
		*bucket = slices.Delete(*bucket, at, at+1)
		m.size--
	}
}

func (m *hashMap) grow() {
	if m.size <= len(m.buckets)*3/4 {
		return
	}
	grown := make([][]hashEntry, 2*len(m.buckets))
	for _, e := range slices.Concat(m.buckets...) {
		i := int(e.hash) & (len(grown) - 1)
		grown[i] = append(grown[i], e)
	}
	m.buckets = grown
}

func (m *hashMap) entries() (keys, values []cell) {
	for _, e := range slices.Concat(m.buckets...) {
		keys, values = append(keys, e.key), append(values, e.value)
	}
	return keys, values
}

// javaHash is the hashCode of a value as Paimon holds it; a ROW's is that of a BinaryRow.
func javaHash(c cell) uint32 {
	if c.isNull() {
		return 0
	}
	fold := func(n uint64) uint32 { return uint32(n ^ n>>32) }
	switch t := c.v.Type; {
	case t.Kind == spec.Boolean:
		return uint32(1237 - 6*c.int())
	case t.Kind == spec.BigInt || t.Kind == spec.Decimal:
		return fold(uint64(c.int()))
	case c.v.Layout == column.Int:
		return uint32(c.int())
	case c.v.Layout == column.Instant:
		return 31*fold(uint64(c.int())) + uint32(c.v.Nanos[c.i])
	case c.v.Layout == column.Float && math.IsNaN(c.float()):
		return 0x7ff80000
	case t.Kind == spec.Float:
		return math.Float32bits(float32(c.float()))
	case t.Kind == spec.Double:
		return fold(math.Float64bits(c.float()))
	case c.v.Layout == column.Bytes:
		return murmur(c.bytes())
	case t.Kind == spec.Row && !slices.ContainsFunc(c.v.Children, isNested):
		const countPrefix = 4
		return murmur(column.EncodeRow(c.v.Children, c.i)[countPrefix:])
	}
	return 0
}

func isNested(v *column.Vector) bool {
	return v.Layout == column.List || v.Layout == column.Struct || v.Layout == column.Opaque
}

// murmur is Paimon's MurmurHashUtils.hashBytes, which unlike MurmurHash3 mixes
// each trailing byte as a word of its own.
func murmur(data []byte) uint32 {
	hash := uint32(42)
	for rest := data; len(rest) > 0; {
		word, n := uint32(int8(rest[0])), 1
		if len(rest) >= 4 {
			word, n = binary.LittleEndian.Uint32(rest), 4
		}
		word = bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
		hash, rest = bits.RotateLeft32(hash^word, 13)*5+0xe6546b64, rest[n:]
	}
	hash ^= uint32(len(data))
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
