package parquet

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxDictionaryBytes is where parquet-mr and Arrow stop a dictionary too.
	maxDictionaryBytes = 1 << 20
	// leastDictionaryValues is the fewest in a chunk's first page for which a second page header pays.
	leastDictionaryValues = 64
)

// dictionaryTypes are those whose dictionaries every reader decodes.
var dictionaryTypes = []format.Type{format.Int32, format.Int64, format.Float, format.Double, format.ByteArray}

// Neither has any effect on a file's bytes.
var dictionarySeed, dictionarySalt = maphash.MakeSeed(), rand.Uint64()

// dictionaryWriter numbers the distinct values of a column chunk, in order of appearance.
type dictionaryWriter struct {
	plain []byte
	// slots is a hash table with linear probing, at most half full. It is nil once the chunk has gone on in PLAIN.
	slots []dictionarySlot
	count int

	prefetched byte // keeps the compiler from dropping the reads of prefetch
}

// dictionarySlot is empty if its end is 0.
type dictionarySlot struct {
	key        uint64 // a number's own bits, so that finding it reads nothing else; a byte array's hash
	end, index int32  // end is that of the value in plain
}

func (d *dictionaryWriter) memory() int64 {
	const slotBytes = 16
	return int64(cap(d.plain) + slotBytes*len(d.slots))
}

// firstSlot returns where the search for a key starts, before it is masked.
func firstSlot(key uint64) uint64 {
	high, low := bits.Mul64(key^dictionarySalt, 0x9e3779b97f4a7c15)
	return high ^ low
}

func (d *dictionaryWriter) grow() {
	old := d.slots
	d.slots = make([]dictionarySlot, max(2*len(old), 16))
	mask := uint64(len(d.slots) - 1)
	for _, slot := range old {
		if slot.end > 0 {
			i := firstSlot(slot.key)
			for d.slots[i&mask].end > 0 {
				i++
			}
			d.slots[i&mask] = slot
		}
	}
}

// add appends the index of each PLAIN value. It returns false if the dictionary would pass a number of bytes.
// width is 4, 8, or 0 for byte arrays.
func (d *dictionaryWriter) add(indexes []int32, plain []byte, width, limit int) (_ []int32, fits bool) {
	var buffer [128]uint64
	for len(plain) > 0 {
		keys := appendKeys(buffer[:0], plain, width)
		d.prefetch(keys)
		for _, key := range keys {
			size := width
			if width == 0 {
				size = 4 + int(uint32(key))
			}
			value := plain[:size]
			if plain = plain[size:]; 2*d.count >= len(d.slots) {
				d.grow()
			}
			i, mask := firstSlot(key), uint64(len(d.slots)-1)
			slot := &d.slots[i&mask]
			for slot.end > 0 && (slot.key != key || width == 0 && !bytes.Equal(d.plain[int(slot.end)-size:slot.end], value)) {
				i++
				slot = &d.slots[i&mask]
			}
			if slot.end == 0 {
				if len(d.plain)+size > limit {
					return indexes, false
				}
				*slot = dictionarySlot{key, int32(len(d.plain) + size), int32(d.count)}
				d.plain, d.count = append(d.plain, value...), d.count+1
			}
			indexes = append(indexes, slot.index)
		}
	}
	return indexes, true
}

// appendKeys fills the capacity of keys with those of the first PLAIN values.
func appendKeys(keys []uint64, plain []byte, width int) []uint64 {
	for len(plain) > 0 && len(keys) < cap(keys) {
		size, key := width, uint64(le.Uint32(plain))
		switch width {
		case 8:
			key = le.Uint64(plain)
		case 0:
			// With the length in the key, equal keys mean values of equal size.
			size = 4 + int(key)
			key |= maphash.Bytes(dictionarySeed, plain[4:size]) << 32
		}
		keys, plain = append(keys, key), plain[size:]
	}
	return keys
}

// prefetch reads what the searches for some keys will, if the table is too large for the processor's
// cache. No branch depends on these reads, so their misses overlap, which those of the searches cannot.
func (d *dictionaryWriter) prefetch(keys []uint64) {
	const cachedSlots = 8 << 10
	if len(d.slots) <= cachedSlots {
		return
	}
	for _, key := range keys {
		end := d.slots[firstSlot(key)&uint64(len(d.slots)-1)].end
		d.prefetched += d.plain[end-min(end, 1)]
	}
}

var indexBuffers = sync.Pool{New: func() any { return new([]int32) }}

// appendIndexes adds the values of the page being filled as indexes of the chunk's dictionary. It
// returns false from the page on that overfills it, and for the rest of the file if a first page would not shrink.
func (l *leafWriter) appendIndexes(page []byte) (_ []byte, done bool, _ error) {
	d, isFirst := &l.dictionary, len(l.pages) == 0
	values, limit := len(l.defs)-int(l.pageNulls), maxDictionaryBytes
	if isFirst {
		if !l.mayUseDictionary || values < leastDictionaryValues || !slices.Contains(dictionaryTypes, l.Type.V) {
			return page, false, nil
		}
		limit = min(limit, len(l.plain)-values*bits.Len(uint(values))/8)
	} else if d.slots == nil {
		return page, false, nil
	}
	indexes := indexBuffers.Get().(*[]int32)
	defer indexBuffers.Put(indexes)
	size, count := len(d.plain), d.count
	if *indexes, done = d.add((*indexes)[:0], l.plain, l.width(), limit); !done {
		*d = dictionaryWriter{plain: slices.Clone(d.plain[:size]), count: count}
		l.mayUseDictionary = !isFirst
		return page, false, nil
	}
	width := max(bits.Len(uint(d.count-1)), 1)
	encoded := pageBuffers.Get().(*[]byte)
	defer releaseBuffer(encoded)
	var err error
	*encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(*encoded, *indexes)
	return append(append(page, byte(width)), *encoded...), true, err
}

// prependDictionary follows the chunk's last data page.
func (l *leafWriter) prependDictionary() error {
	if l.dictionary.count == 0 {
		return nil
	}
	before, header := l.size, format.DictionaryPageHeader{NumValues: int32(l.dictionary.count), Encoding: format.Plain}
	if err := l.appendPage(pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(header)}, l.dictionary.plain); err != nil {
		return err
	}
	last := len(l.pages) - 1
	l.pages, l.dictionaryBytes = slices.Concat(l.pages[last:], l.pages[:last]), l.size-before
	return nil
}
