package parquet

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/format"
)

// maxIndexBytes bounds the offset index or column index of one chunk. A larger one is not used.
const maxIndexBytes = 16 << 20

// readIndex reports false for an index that is absent or does not decode. An index
// only saves work, so the pages are then read without it.
func (f *File) readIndex(offset int64, length int32, index any) (bool, error) {
	if offset <= 0 || length <= 0 || length > maxIndexBytes || offset > f.dataEnd-int64(length) {
		return false, nil
	}
	data := make([]byte, length)
	if err := readFull(withoutReadAhead(f.source), data, offset); err != nil {
		return false, err
	}
	_, err := decodeThrift(data, index)
	return err == nil, nil
}

// readLocations sets locations, if the chunk has a sound offset index.
func (l *leafReader) readLocations() error {
	if l.locationsRead {
		return nil
	}
	l.locationsRead = true
	var index offsetIndex
	if ok, err := l.file.readIndex(l.chunk().OffsetIndexOffset, l.chunk().OffsetIndexLength, &index); !ok || len(index.Pages) == 0 {
		return err
	}
	offset, row := index.Pages[0].Offset, int64(-1)
	for _, page := range index.Pages {
		if page.Offset != offset || page.CompressedPageSize <= 0 || page.FirstRowIndex <= row {
			return nil
		}
		offset, row = offset+int64(page.CompressedPageSize), page.FirstRowIndex
	}
	if first := index.Pages[0]; first.FirstRowIndex == 0 && first.Offset >= l.pages.start && offset == l.pages.end && row < l.group.NumRows {
		l.locations = index.Pages
	}
	return nil
}

// pageOf returns the position in locations of the page that has a row.
func (l *leafReader) pageOf(row int64) int {
	return sort.Search(len(l.locations), func(i int) bool { return l.locations[i].FirstRowIndex > row }) - 1
}

// rowsOf returns the rows of the page at a position in locations.
func (l *leafReader) rowsOf(page int) rowRange {
	if page+1 == len(l.locations) {
		return rowRange{l.locations[page].FirstRowIndex, l.group.NumRows}
	}
	return rowRange{l.locations[page].FirstRowIndex, l.locations[page+1].FirstRowIndex}
}

// checkAgainstIndex compares the loaded page with the offset index, which has no checksum.
func (l *leafReader) checkAgainstIndex() error {
	if l.locations == nil {
		return nil
	}
	rows := l.entries
	if l.rep > 0 {
		rows = bytes.Count(l.pageReps, []byte{0})
	}
	page, found := slices.BinarySearchFunc(l.locations, l.pageOffset, func(p format.PageLocation, offset int64) int {
		return cmp.Compare(p.Offset, offset)
	})
	if !found || l.rowsOf(page).len() != int64(rows) || l.rep > 0 && l.pageReps[0] != 0 {
		return corrupt("the page at offset %d contradicts the offset index", l.pageOffset)
	}
	return nil
}

// aim prepares to read a range that lies ahead. It loads no page: it jumps by the
// offset index, and says how far to read ahead.
func (l *leafReader) aim(rows rowRange) error {
	if rows.from > l.row {
		if err := l.readLocations(); err != nil {
			return err
		}
	}
	pages := &l.pages
	if l.locations == nil {
		near := func(row int64) int64 {
			return pages.start + int64(float64(row)/float64(l.group.NumRows)*float64(pages.end-pages.start))
		}
		pages.want(l.file, near(rows.from), min(near(rows.to)+headerBytes, pages.end))
		if rows.from == l.row {
			pages.prefetch()
		}
		return nil
	}
	if first := l.locations[l.pageOf(rows.from)]; first.FirstRowIndex > l.row {
		l.row, pages.offset = first.FirstRowIndex, first.Offset
		l.position, l.entries, l.resume, l.stream = 0, 0, 0, nil
		l.chunkLeft, l.uncounted = pages.meta.NumValues-l.row, l.rep > 0
	}
	last := l.locations[l.pageOf(rows.to-1)]
	pages.want(l.file, pages.offset, last.Offset+int64(last.CompressedPageSize))
	pages.prefetch()
	return nil
}

// seek moves forward to a row. Without an offset index, the pages of a column
// that is not repeated are passed by their headers. Those of a repeated one have
// to be loaded: not every writer's count of their rows is right.
func (l *leafReader) seek(row int64) error {
	if l.rep == 0 && l.locations == nil && row-l.row > int64(l.entries-l.position) {
		if err := l.skipPages(row); err != nil {
			return err
		}
	}
	if row == l.row {
		return nil
	}
	return l.discard(int(row - l.row))
}

// skipPages stops before the page that has a row, which lies beyond the loaded page.
func (l *leafReader) skipPages(row int64) error {
	l.row += int64(l.entries - l.position - l.resume)
	l.position, l.entries, l.resume, l.stream = 0, 0, 0, nil
	pages := &l.pages
	defer func(source io.ReaderAt, wanted int64) { pages.source, pages.wanted = source, wanted }(pages.source, pages.wanted)
	for pages.want(l.file, 0, 0); ; {
		offset := pages.offset
		header, err := pages.readHeader()
		if err != nil {
			return err
		}
		if header.isData() {
			entries, _, _ := header.contents()
			if err := l.checkEntries(entries); err != nil {
				return err
			}
			if l.row+int64(entries) > row {
				pages.offset = offset
				return nil
			}
			l.row, l.chunkLeft = l.row+int64(entries), l.chunkLeft-int64(entries)
		}
		pages.skipBody(header)
	}
}

// release drops the page and the dictionary. The next read loads them again. A
// stream is kept, since it holds little and costs much to start again.
func (l *leafReader) release() {
	if l.stream != nil || l.streamed != nil {
		return
	}
	if l.position < l.entries {
		l.pages.offset, l.chunkLeft, l.resume = l.pageOffset, l.chunkLeft+int64(l.entries), l.position
	}
	l.position, l.entries, l.dictionary = 0, 0, nil
	l.page, l.pageDefs, l.pageReps, l.plain, l.transcoder, l.pages.buffer = nil, nil, nil, nil, transcoder{}, nil
	l.defs, l.reps, l.gathered = nil, nil, nil
	l.indexes.reset(nil, 0)
}
