package plan

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	// defaultPartBytes is about the most text in a part.
	defaultPartBytes = 64 << 20

	// A split of at least a part's size over aloneShare is a part by itself, so
	// that a small file beside it does not make it a new one.
	aloneShare = 4

	// Longer sort keys are cut short, to keep a part's name within 255 bytes.
	maxPartitionKey = 48
	maxPositionKey  = 40
)

// Part is splits of one partition that are rendered together.
type Part struct {
	// Order is a sort key of hexadecimal digits and hyphens. Two keys first differ
	// in a digit, so that every locale sorts them alike.
	Order string

	Branch *View  // that supplies the partition
	Row    []byte // the partition, as a BinaryRow
	Splits []Split
	Bytes  int64 // an estimate of the text of all its columns

	// Plain is set if the splits have all the rows of these files, in order, and no others.
	Plain []Source
}

// takeParts groups the splits that have been added, which are of one partition.
func (p *planner) takeParts(partition partitionID) (parts []Part) {
	splits, limit := p.splits, p.partBytes
	p.splits = nil
	slices.SortStableFunc(splits, func(a, b Split) int { return bytes.Compare(a.placed().position, b.placed().position) })
	alone := func(s Split) bool { return s.placed().cut || s.placed().bytes >= limit/aloneShare }
	prefix := p.partitionOrder(partition)
	for len(splits) > 0 {
		n := slices.IndexFunc(splits, alone)
		if n < 0 {
			n = len(splits)
		}
		n = max(n, 1)
		for _, part := range group(nil, splits[:n:n], limit) {
			part.Order = prefix + sortKey(part.Splits[0].placed().position, maxPositionKey)
			part.Branch, part.Row = p.view, partition.row
			part.Plain, part.Splits = plainFiles(part.Splits), inRanges(part.Splits)
			parts = append(parts, part)
		}
		splits = splits[n:]
	}
	return parts
}

func plainFiles(splits []Split) (files []Source) {
	for _, split := range splits {
		s, ok := split.(*FileSplit)
		if !ok || s.cut || s.Deletion != nil {
			return nil
		}
		files = append(files, s.Source)
	}
	return files
}

// inRanges replaces each large file by its ranges.
func inRanges(splits []Split) (ranges []Split) {
	for _, split := range splits {
		if s, ok := split.(*FileSplit); ok && s.ranges != nil {
			ranges = append(ranges, s.ranges...)
		} else {
			ranges = append(ranges, split)
		}
	}
	return ranges
}

// group appends the parts of sorted splits. Where they are too many for one, it
// divides them at the first bit in which their positions differ. Unlike filling
// parts in turn, that does not shift the later ones when a split comes or goes.
func group(parts []Part, splits []Split, limit int64) []Part {
	var total int64
	for _, s := range splits {
		total += s.placed().bytes
	}
	first, last := splits[0].placed().position, splits[len(splits)-1].placed().position
	if total <= limit || bytes.Equal(first, last) {
		return append(parts, Part{Splits: splits, Bytes: total})
	}
	shared := commonPrefix(first, last)
	divide := slices.Clone(last[:shared+1])
	if shared < len(first) {
		divide[shared] &= 0xff << (bits.Len8(first[shared]^last[shared]) - 1)
	}
	n := sort.Search(len(splits), func(i int) bool { return bytes.Compare(splits[i].placed().position, divide) >= 0 })
	return group(group(parts, splits[:n:n], limit), splits[n:], limit)
}

func commonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// partitionOrder returns what the Order of each of a partition's parts starts with.
func (p *planner) partitionOrder(partition partitionID) string {
	if len(partition.dirs) == 0 {
		return ""
	}
	var key []byte
	for _, dir := range partition.dirs {
		_, value, _ := strings.Cut(dir, "=")
		key = append(append(key, value...), 0)
	}
	// NULL and blank values share a directory.
	if bytes.Contains(key, []byte(p.view.Layout.DefaultName)) {
		key = append(key, partition.row...)
	}
	return sortKey(key, maxPartitionKey) + "-"
}

// sortKey keeps the order of keys that differ within limit bytes, and gives the others a fixed one.
func sortKey(key []byte, limit int) string {
	if len(key) > limit {
		key = binary.BigEndian.AppendUint64(key[:limit:limit], xxhash.Sum64(key))
	}
	return hex.EncodeToString(key)
}
