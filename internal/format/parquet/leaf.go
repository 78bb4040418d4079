package parquet

import (
	"bytes"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errRowTooLarge   = fmt.Errorf("one row is over the limit of %d MiB or %d values in a column", maxPageBytes>>20, maxPageValues)
	errSurplusValues = corrupt("a page has more values than its levels say")
)

// leafReader decodes one physical column, some rows at a time. An entry is a
// pair of levels: a value, or a NULL or empty list at some depth above it.
type leafReader struct {
	*element
	valueType *spec.DataType
	decode    plainDecoder // nil if only the levels are wanted

	chunkState
	pages pageReader

	// The page being read. Levels are empty where they can only be 0. Its values
	// are in indexes, in stream or in plain.
	page               []byte
	pageDefs, pageReps []uint8
	indexed            bool
	indexes            hybridDecoder
	plain              []byte
	transcoder         transcoder

	// The rows read since begin. values lacks the slots of NULLs.
	defs, reps []uint8
	values     *column.Vector
	gathered   []int32
}

// chunkState is what a leafReader knows of one row group.
type chunkState struct {
	file  *File
	group *rowGroup
	row   int64 // the next one, counted from the start of the group

	// chunkLeft counts the entries in the pages that have not been loaded. It is only
	// an upper bound once uncounted is set, by a jump over pages of a repeated column.
	chunkLeft int64
	uncounted bool

	locations     []format.PageLocation // the offset index, if it has been read and is sound
	locationsRead bool

	dictionary *column.Vector
	longest    int                 // bytes in the dictionary's longest value
	streamed   *streamedDictionary // in place of dictionary

	pageOffset        int64 // of the loaded page's header
	position, entries int
	resume            int // the position to go on from, when a released page is loaded again
	stream            *valueStream
}

func (l *leafReader) chunk() *columnChunk { return &l.group.Columns[l.column] }

func (l *leafReader) open(f *File, group *rowGroup) error {
	meta := &group.Columns[l.column].MetaData.V
	l.chunkState = chunkState{file: f, group: group, chunkLeft: meta.NumValues}
	return l.pages.open(f, meta)
}

func (l *leafReader) exhausted() bool {
	return l.position == l.entries && (l.chunkLeft == 0 || l.uncounted && l.pages.remaining() == 0)
}

// rowsWithin returns how many of the next n rows take about budget bytes or less,
// but at least one. Where sizes vary it looks no further than the page.
func (l *leafReader) rowsWithin(n, budget int) (int, error) {
	if err := l.load(); err != nil {
		return 0, err
	}
	entryBytes := 16
	switch {
	case l.stream != nil || l.streamed != nil:
		return 1, nil
	case l.rep == 0 && (l.decode == nil || column.LayoutOf(l.valueType) != column.Bytes):
		return n, nil
	case l.indexed:
		entryBytes += l.longest
	default:
		entryBytes += len(l.plain) / (l.entries - l.position)
	}
	entries := min(l.entries-l.position, budget/entryBytes)
	if l.rep > 0 {
		entries = bytes.Count(l.pageReps[l.position:l.position+entries], []byte{0})
	}
	return max(min(n, entries), 1), nil
}

// begin empties defs, reps and values, for about this many rows.
func (l *leafReader) begin(rows int) {
	l.defs, l.reps, l.values = l.defs[:0], l.reps[:0], nil
	if l.decode != nil {
		l.values = column.New(l.valueType, rows)
	}
}

// read appends the next rows to defs, reps and values.
func (l *leafReader) read(rows int) error {
	return l.advance(rows, func(from, to int) error {
		if l.rep > 0 {
			l.reps = append(l.reps, l.pageReps[from:to]...)
		}
		if l.def > 0 {
			l.defs = append(l.defs, l.pageDefs[from:to]...)
		}
		return l.readValues(l.present(from, to))
	})
}

// discard passes over the next rows, loading their pages.
func (l *leafReader) discard(rows int) error {
	return l.advance(rows, func(from, to int) error { return l.discardValues(l.present(from, to)) })
}

// advance gives consume the entries of the next rows, page by page.
func (l *leafReader) advance(rows int, consume func(from, to int) error) error {
	l.row += int64(rows)
	// The last row of a repeated column may go on in the next page, unless there is an offset index.
	for begun, ended := false, false; rows > 0 || l.rep > 0 && !ended && !l.exhausted(); begun = true {
		if err := l.load(); err != nil {
			return err
		}
		from, to := l.position, min(l.position+rows, l.entries)
		if l.rep == 0 {
			rows -= to - from
		} else if !begun && l.pageReps[from] != 0 {
			return corrupt("a list goes on where none has begun")
		} else {
			for to = from; to < l.entries && (rows > 0 || l.pageReps[to] > 0); to++ {
				if l.pageReps[to] == 0 {
					rows--
				}
			}
			ended = to < l.entries || l.locations != nil
		}
		if err := consume(from, to); err != nil {
			return err
		}
		if l.position = to; to == l.entries {
			if err := l.endPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// endPage lets a page be padded with zeros, as some writers do. Anything else
// means that it was misread.
func (l *leafReader) endPage() error {
	if stream := l.stream; stream != nil {
		l.stream = nil
		return stream.finish()
	}
	if len(bytes.TrimRight(l.plain, "\x00")) > 0 {
		return errSurplusValues
	}
	return nil
}

func (l *leafReader) readValues(n int) (err error) {
	switch {
	case len(l.reps) > maxPageValues || l.values != nil && len(l.values.Data) > maxPageBytes:
		return errRowTooLarge
	case l.decode == nil || n == 0:
		return nil
	case l.indexed:
		err = l.readIndexed(n)
	case l.stream != nil:
		err = l.stream.appendValues(l.values, n)
	default:
		l.plain, err = l.decode(l.values, l.plain, n)
	}
	l.values.Len += n
	return err
}

func (l *leafReader) readIndexed(n int) (err error) {
	for ; n > 0 && l.streamed != nil; n-- {
		if l.streamed.worthHolding() {
			dictionary := column.New(l.valueType, 0)
			if err := l.streamed.load(dictionary); err != nil {
				return err
			}
			l.setDictionary(dictionary, l.streamed.count)
			break
		}
		if l.gathered, err = appendRuns(l.gathered[:0], &l.indexes, 1, l.streamed.count); err != nil {
			return err
		}
		if err := l.streamed.appendTo(l.values, int(l.gathered[0])); err != nil {
			return err
		}
	}
	if n == 0 {
		return nil
	}
	if l.gathered, err = appendRuns(l.gathered[:0], &l.indexes, n, l.dictionary.Len); err != nil {
		return err
	}
	return gather(l.values, l.dictionary, l.gathered)
}

func (l *leafReader) discardValues(n int) (err error) {
	switch width := l.width(); {
	case l.decode == nil || n == 0:
	case l.indexed:
		err = l.indexes.discard(n)
	case l.stream != nil:
		err = l.stream.discard(n)
	case width == 0:
		for ; n > 0 && err == nil; n-- {
			_, l.plain, err = cutPrefixed(l.plain)
		}
	case n*width > len(l.plain):
		err = errPageCut
	default:
		l.plain = l.plain[n*width:]
	}
	return err
}
