package parquet

import (
	"bytes"
	"hash/maphash"
	"math/bits"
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

var dictionarySeed = maphash.MakeSeed()

// dictionaryWriter numbers the distinct values of a column chunk, in order of appearance.
type dictionaryWriter struct {
	plain []byte
	// slots is a hash table with linear probing, at most half full. It is nil once the chunk has gone on in PLAIN.
	slots []dictionarySlot
	count int
}

// dictionarySlot is empty if its end is 0.
type dictionarySlot struct{ start, end, index int32 }

func (d *dictionaryWriter) memory() int64 {
	const slotBytes = 12
	return int64(cap(d.plain) + slotBytes*len(d.slots))
}

// slotOf returns the slot that has a value, or else the one for it.
func (d *dictionaryWriter) slotOf(value []byte) *dictionarySlot {
	mask := uint64(len(d.slots) - 1)
	for i := maphash.Bytes(dictionarySeed, value); ; i++ {
		if slot := &d.slots[i&mask]; slot.end == 0 || bytes.Equal(d.plain[slot.start:slot.end], value) {
			return slot
		}
	}
}

func (d *dictionaryWriter) grow() {
	old := d.slots
	d.slots = make([]dictionarySlot, max(2*len(old), 16))
	for _, slot := range old {
		if slot.end > 0 {
			*d.slotOf(d.plain[slot.start:slot.end]) = slot
		}
	}
}

// add appends the index of each PLAIN value. It returns false if the dictionary would pass a number of bytes.
func (d *dictionaryWriter) add(indexes []int32, plain []byte, width, limit int) (_ []int32, fits bool) {
	for len(plain) > 0 {
		size := width
		if width == 0 {
			size = 4 + int(le.Uint32(plain))
		}
		value := plain[:size]
		if plain = plain[size:]; 2*d.count >= len(d.slots) {
			d.grow()
		}
		slot := d.slotOf(value)
		if slot.end == 0 {
			if len(d.plain)+size > limit {
				return indexes, false
			}
			*slot = dictionarySlot{int32(len(d.plain)), int32(len(d.plain) + size), int32(d.count)}
			d.plain, d.count = append(d.plain, value...), d.count+1
		}
		indexes = append(indexes, slot.index)
	}
	return indexes, true
}

var indexBuffers = sync.Pool{New: func() any { return new([]int32) }}

// appendIndexes adds the values of the page being filled as indexes of the chunk's dictionary. It
// returns false from the page on that overfills it, or at once if the first page would not shrink.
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
