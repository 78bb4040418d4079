package plan

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

const (
	// A key range has a part's size over rangeShare at most, since a change to one of its keys renders it all again.
	rangeShare = 3

	// A cut through a file makes both sides read its dictionaries and a page of
	// each column. That is taken for a part's size over rereadShare, at most.
	rereadShare = 8

	// A cut through several large files costs a range's size over costlyCutShare, at most.
	costlyCutShare = 5

	// No cut leaves less than a range's size over sliverShare on one side.
	sliverShare = 16
)

// keyCutter divides files that overlap into ranges of one key column. Manifests
// give only each file's first and last key, so it takes the others to lie evenly between.
type keyCutter struct {
	column        int // among the bucket's keys; those before it have one value in all the files
	files         []keySpan
	limit, reread float64  // the most text in a range, and what a cut costs in one file
	prefix        []byte   // of every value
	cuts          [][]byte // ascending
}

// keySpan is a file's values of the column that is cut, as column.SortBytes.
type keySpan struct {
	low, high []byte
	bytes     float64
	alphabet  string // of the values, after what they all start with; empty for all bytes
}

// cutKeys returns nil if a section fits in one part, or cannot be read by ranges.
func (k *keyedPlan) cutKeys(section []keyRange) *keyCutter {
	var total int64
	low, high := section[0].low, section[0].high
	for _, r := range section {
		if !seekable(r.entry) {
			return nil
		}
		if total += k.textOf(r.entry.File.RowCount, r.entry); before(high, r.high) {
			high = r.high
		}
	}
	c := &keyCutter{limit: float64(k.partBytes) / rangeShare, reread: float64(k.partBytes) / rereadShare}
	for c.column < len(low) && column.Compare(low[c.column], 0, high[c.column], 0) == 0 {
		c.column++
	}
	if total <= k.partBytes || c.column == len(low) || low[c.column].IsNull(0) {
		return nil
	}
	// Files have no statistics to skip by for the other types.
	if t := k.keys[c.column].Type; !hasExactOrder(t) || column.LayoutOf(t) == column.Instant && t.Precision > 6 {
		return nil
	}
	for _, r := range section {
		s := keySpan{low: column.SortBytes(r.low[c.column], 0), high: column.SortBytes(r.high[c.column], 0)}
		if s.bytes = float64(k.textOf(r.entry.File.RowCount, r.entry)); r.low[c.column].Layout == column.Bytes {
			s.alphabet = alphabetOf(s.low, s.high)
		}
		c.files = append(c.files, s)
	}
	first := column.SortBytes(low[c.column], 0)
	c.prefix = first[:commonPrefix(first, column.SortBytes(high[c.column], 0))]
	if c.halve(0, 63, 0, float64(total)); c.cuts == nil {
		return nil
	}
	return c
}

// halve finds the cuts among the values whose 8 bytes after the prefix differ from
// start only in that bit and lower ones. from and to are the text before and up to
// their end. Cuts fall on round binary values, so a small new file seldom moves one.
func (c *keyCutter) halve(start uint64, bit int, from, to float64) {
	if bit < 0 || to-from <= c.limit {
		return
	}
	middle := start | 1<<bit
	cut := bytes.TrimRight(binary.BigEndian.AppendUint64(slices.Clone(c.prefix), middle), "\x00")
	var below, reread float64
	for _, f := range c.files {
		share := f.shareBelow(cut)
		if below += share * f.bytes; share > 0 && share < 1 {
			reread += min(f.bytes, c.reread)
		}
	}
	// A cut must be worth what it costs. One through several large files slows every full
	// read, so it must leave much more on each side, and no range much smaller than a part.
	if to-from <= 2*reread || reread >= 2*c.reread && to-from <= max(c.limit*rangeShare, 2*costlyCutShare*reread) {
		return
	}
	c.halve(start, bit-1, from, below)
	if min(below-from, to-below) >= c.limit/sliverShare {
		c.cuts = append(c.cuts, cut)
	}
	c.halve(middle, bit-1, below, to)
}

// ranges returns the key ranges between the cuts. Together they have every value.
func (c *keyCutter) ranges() []KeyRange {
	ranges := make([]KeyRange, len(c.cuts)+1)
	for i, cut := range c.cuts {
		ranges[i].To, ranges[i+1].From = cut, cut
	}
	return ranges
}

// bytesIn estimates a file's text in a range.
func (s keySpan) bytesIn(r KeyRange) int64 {
	end := 1.0
	if r.To != nil {
		end = s.shareBelow(r.To)
	}
	return int64(s.bytes * (end - s.shareBelow(r.From)))
}

// shareBelow estimates the share of a file's rows that sort before a value.
func (s keySpan) shareBelow(value []byte) float64 {
	switch {
	case bytes.Compare(value, s.low) <= 0:
		return 0
	case bytes.Compare(value, s.high) > 0:
		return 1
	}
	shared := commonPrefix(s.low, s.high)
	low, high := s.number(s.low[shared:]), s.number(s.high[shared:])
	return float64(s.number(value[shared:])-low) / (float64(high-low) + 1)
}

// alphabets are those that keys are often written in, each sorted, the smallest first.
var alphabets = []string{
	"0123456789", "0123456789abcdef", "0123456789ABCDEF", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
	"0123456789abcdefghijklmnopqrstuvwxyz", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
}

// alphabetOf guesses the characters of the texts from low to high. Taking decimal
// digits for any of 256 bytes would put their rows in the wrong ranges.
func alphabetOf(low, high []byte) string {
	const looked = 4
	shared := commonPrefix(low, high)
	sample := string(low[shared:min(len(low), shared+looked)]) + string(high[shared:min(len(high), shared+looked)])
	for _, alphabet := range alphabets {
		if strings.Trim(sample, alphabet) == "" {
			return alphabet
		}
	}
	return ""
}

// number reads the start of a value as digits of the alphabet. It never reverses the order of two.
func (s keySpan) number(value []byte) (n uint64) {
	if s.alphabet == "" {
		var padded [8]byte
		copy(padded[:], value)
		return binary.BigEndian.Uint64(padded[:])
	}
	radix := uint64(len(s.alphabet))
	for scale := uint64(1); scale < math.MaxInt64/radix; scale *= radix {
		if n *= radix; len(value) > 0 {
			digit, found := slices.BinarySearch([]byte(s.alphabet), value[0])
			if n, value = n+uint64(digit), value[1:]; !found {
				value = nil
			}
		}
	}
	return n
}
