package parquet

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
)

const (
	// batchBytes is about the most memory in a batch of more than one row.
	batchBytes = 4 << 20

	// leafStepBytes of each leaf are decoded at a time however many leaves there
	// are, which keeps the time linear in their number.
	leafStepBytes = 512

	// defaultMemory is the limit of a reader that is given none.
	defaultMemory = 96 << 20

	// maxReloads is about how often a page is loaded at most. It overrides the limit.
	maxReloads = 16
)

// LimitMemory sets about how many bytes the reader may hold. A lower limit costs
// time on a file whose pages do not all fit, and changes where its batches end.
func (r *reader) LimitMemory(bytes int64) {
	if r.memory = max(bytes, 0); r.probe != nil {
		r.probe.rows.memory = r.memory / 4
	}
}

// batchBudget returns the bytes of a batch.
func (r *reader) batchBudget() int {
	return max(int(min(batchBytes, r.memory/2)), leafStepBytes*r.leaves, 64<<10)
}

// pageBudget returns how many bytes of pages and dictionaries to keep, when released
// bytes of them did not fit. The others are dropped after each use. If few could be
// kept, the memory saves more as decoded rows.
func (r *reader) pageBudget(released int64) int64 {
	switch {
	case released == 0: // no window is decoded, only a batch
		return max(r.memory/2, r.memory-2*batchBytes)
	case released > r.memory:
		return 0
	default:
		return r.memory / 2
	}
}

// excess returns how many of some bytes of pages and dictionaries have to be released.
func (r *reader) excess(pages int64) int64 {
	if pages <= r.pageBudget(0) {
		return 0
	}
	return pages - r.memory/2
}

// windowBudget returns the bytes to decode at a time while released bytes of pages do
// not fit: as many as there is room for, so that those pages are loaded again seldom.
func (r *reader) windowBudget(released int64) int {
	return max(r.batchBudget(), int(max((r.memory-r.pageBudget(max(released, 1)))*4/5, released/maxReloads)))
}

// FieldMemory estimates from the footer how many bytes each field holds at the most.
func (r *reader) FieldMemory() []int64 {
	pages, decoded := make([]int64, len(r.fields)), make([]int64, len(r.fields))
	var allPages, rowBytes, rows int64
	for i, c := range r.fields {
		decoded[i] = valueBytes
		var start int64
		for g := range r.file.groups {
			group := &r.file.groups[g]
			if selected := r.selected(group, start).len(); selected > 0 {
				pages[i], decoded[i] = max(pages[i], c.estimatePages(group)), max(decoded[i], int64(c.estimateRow(group)))
				rows = max(rows, selected)
			}
			start += group.NumRows
		}
		allPages, rowBytes = allPages+pages[i], rowBytes+decoded[i]
	}
	kept, budget := min(allPages, r.pageBudget(r.excess(allPages))), r.batchBudget()
	if kept < allPages || r.underLimit() {
		budget = r.windowBudget(allPages - kept)
	} else {
		rows = min(rows, column.BatchRows)
	}
	if r.underLimit() {
		rows = min(rows, max(r.selection.Limit, min(rows, int64(r.batchBudget())/max(rowBytes, 1), column.BatchRows)))
	}
	rows = max(min(rows, int64(budget)/max(rowBytes, 1)), 1)
	largest := 0
	for i := range pages {
		if pages[i] > pages[largest] {
			largest = i
		}
	}
	for i, c := range r.fields {
		// One field's pages are in memory whatever the limit.
		if kept < allPages && i != largest {
			pages[i] = int64(float64(pages[i]) * float64(kept) / float64(allPages))
		}
		decoded[i] = decoded[i]*rows + pages[i] + int64(len(c.leaves))*leafReaderBytes
	}
	if r.probe != nil {
		for i, size := range r.probe.rows.FieldMemory() {
			decoded[r.selection.Tested[i]] += size
		}
	}
	return decoded
}

const (
	valueBytes      = 8       // in a vector, apart from text
	leafReaderBytes = 4 << 10 // its own structure, and its part of the footer

	// Writers end a page, and give up on a dictionary, at usualPageBytes. They look
	// at the size at least every pageCheckValues.
	usualPageBytes  = 1 << 20
	pageCheckValues = 1024
)

// estimateRow returns the bytes of a decoded row. It is too low for strings that
// a dictionary or a prefix encoding shortens.
func (c *fieldReader) estimateRow(group *rowGroup) int {
	size := float64(valueBytes)
	for i, l := range c.leaves {
		meta := &group.Columns[l.column].MetaData.V
		if i > 0 || l.rep > 0 {
			size += valueBytes * float64(meta.NumValues) / float64(group.NumRows)
		}
		if l.decode != nil && column.LayoutOf(l.valueType) == column.Bytes {
			size += float64(max(meta.UncompressedBytes, 0)) / float64(group.NumRows)
		}
	}
	return int(min(size, maxPageBytes))
}

// estimatePages returns the bytes of a page, a dictionary and their levels.
func (c *fieldReader) estimatePages(group *rowGroup) (size int64) {
	for _, l := range c.leaves {
		meta := &group.Columns[l.column].MetaData.V
		chunk := min(max(meta.UncompressedBytes, 0), maxPageBytes*pageCheckValues)
		page := min(chunk, max(2*usualPageBytes, chunk/group.NumRows*pageCheckValues), maxPageBytes)
		if l.holdsStrings() && canStream(meta.Codec) {
			page = min(page, streamedBytes)
		}
		if l.width() < valueBytes { // a dictionary widens its values, or adds their offsets
			page += min(page/2, usualPageBytes)
		}
		if l.def > 0 {
			page += min(meta.NumValues, usualPageBytes/4) * int64(1+min(l.rep, 1))
		}
		size += page + min(chunk, l.pages.ahead.read)
	}
	return size
}

// heldBytes returns what release would free.
func (l *leafReader) heldBytes() int64 {
	t, defs := &l.transcoder, cap(l.pageDefs)
	if isShared(l.pageDefs) {
		defs = 0
	}
	return int64(cap(l.page) + defs + cap(l.pageReps) + cap(l.pages.buffer) + vectorBytes(l.dictionary) +
		cap(t.plain) + 8*(cap(t.numbers)+cap(t.prefixes)) + cap(l.defs) + cap(l.reps) + 4*cap(l.gathered))
}

func vectorBytes(v *column.Vector) int {
	if v == nil {
		return 0
	}
	size := len(v.Nulls) + len(v.Data) + 4*len(v.Nanos) + 8*(len(v.Ints)+len(v.Highs)+len(v.Floats)+len(v.Offsets))
	for _, child := range v.Children {
		size += vectorBytes(child)
	}
	return size
}
