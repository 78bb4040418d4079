package orc

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// byteValues reads text and binary, direct or from a dictionary.
type byteValues struct {
	stored  *orcType
	lengths *runs[int64]
	data    *stream

	// With a dictionary, lengths and data hold its entries.
	indexes        *runs[int64] // nil without one
	dictionarySize int64
	dictionary     *column.Vector // loaded on first use
	owner          *stripe        // whose row groups share the dictionary
}

func (b *byteValues) start(s *stripe) error {
	t, e := b.stored, s.encodings[b.stored.id]
	if e.kind&dictionaryBit == 0 {
		*b = byteValues{stored: t, data: s.open(t, dataStream)}
		b.lengths = s.openInts(t, lengthStream, false)
		return nil
	}
	if b.owner != s || b.dictionary == nil {
		*b = byteValues{stored: t, owner: s, dictionarySize: e.dictionarySize}
		b.data, b.lengths = s.openWhole(t, dictionaryStream), s.ints(t, s.openWhole(t, lengthStream), false)
	}
	b.indexes = s.openInts(t, dataStream, false)
	return nil
}

func (b *byteValues) loadDictionary() error {
	errTooLarge := fmt.Errorf("a dictionary passes the limit of %d MiB", maxDictionaryBytes>>20)
	room := maxDictionaryBytes - 8*b.dictionarySize
	if room < 0 {
		return errTooLarge
	}
	dictionary := column.New(column.BytesType, 0)
	for left := int(b.dictionarySize); left > 0; {
		n := min(left, column.BatchRows)
		total, fits, err := sumLengths(b.lengths, n, room)
		if err != nil {
			return err
		}
		if !fits {
			return errTooLarge
		}
		if err := b.readDirect(dictionary, n); err != nil {
			return err
		}
		left, room = left-n, room-total
	}
	dictionary.Data = append(dictionary.Data, make([]byte, column.ShortBytes)...)
	b.dictionary, b.lengths, b.data = dictionary, nil, nil
	return nil
}

func (b *byteValues) measure(n int, budget int64) (int64, error) {
	if b.indexes == nil {
		total, fits, err := sumLengths(b.lengths, n, budget)
		if !fits {
			return -1, err
		}
		return budget - total, err
	}
	if b.dictionary == nil {
		if err := b.loadDictionary(); err != nil {
			return 0, err
		}
	}
	indexes, err := b.indexes.peek(n)
	for _, i := range indexes {
		if i < 0 || i >= b.dictionarySize {
			return 0, fmt.Errorf("a dictionary of %d entries has no entry %d", b.dictionarySize, i)
		}
		budget -= int64(len(b.dictionary.Bytes(int(i))))
	}
	return budget, err
}

func (b *byteValues) read(v *column.Vector, n int, _ []bool) (err error) {
	if b.indexes == nil {
		err = b.readDirect(v, n)
	} else {
		err = b.readIndexed(v, n)
	}
	if err == nil && b.stored.kind == kindChar {
		trimPadding(v)
	}
	return err
}

func (b *byteValues) readDirect(v *column.Vector, n int) (err error) {
	if v.Offsets, err = takeOffsets(b.lengths, n, v.Offsets); err != nil {
		return err
	}
	size := v.Offsets[len(v.Offsets)-1] - len(v.Data)
	v.Data, err = b.data.appendTo(slices.Grow(v.Data, min(size, batchBytes)), size)
	return err
}

func (b *byteValues) readIndexed(v *column.Vector, n int) error {
	indexes, err := b.indexes.take(n)
	starts, offsets, size := b.dictionary.Offsets, v.Offsets, 0
	for _, i := range indexes {
		size += starts[i+1] - starts[i]
		offsets = append(offsets, size)
	}
	data := make([]byte, 0, size+column.ShortBytes)
	for _, i := range indexes {
		data = column.AppendPrefix(data, b.dictionary.Data[starts[i]:], starts[i+1]-starts[i])
	}
	v.Offsets, v.Data = offsets, data
	return err
}

// trimPadding drops the trailing spaces of each char value, as Java's reader does.
func trimPadding(v *column.Vector) {
	trimmed, start := v.Data[:0], 0
	for i := 1; i < len(v.Offsets); i++ {
		end := v.Offsets[i]
		trimmed = append(trimmed, bytes.TrimRight(v.Data[start:end], " ")...)
		v.Offsets[i], start = len(trimmed), end
	}
	v.Data = trimmed
}
