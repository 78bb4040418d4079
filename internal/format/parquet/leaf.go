package parquet

import (
	"bytes"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// plainDictionary is what version 1 files call both dictionary encodings.
const plainDictionary = format.PlainDictionary //nolint:staticcheck // Java still writes it

var errRowTooLarge = fmt.Errorf("one row is over the limit of %d MiB or %d values in a column", maxPageBytes>>20, maxPageValues)

// leafReader decodes one physical column, a batch of rows at a time. An entry is
// a pair of levels: a value, or a NULL or empty list at some depth above it.
type leafReader struct {
	*element
	valueType *spec.DataType
	decode    plainDecoder // nil if only the levels are wanted

	pages      pageReader
	chunkLeft  int64 // entries in the pages that have not been loaded
	dictionary *column.Vector
	longest    int // bytes in the dictionary's longest value

	// The page being read. Levels are empty where they can only be 0.
	pageDefs, pageReps []uint8
	position, entries  int
	indexed            bool // its values are in indexes, not in plain
	indexes            hybridDecoder
	plain              []byte
	transcoder         transcoder

	// The batch that was read last. values lacks the slots of NULLs.
	defs, reps []uint8
	values     *column.Vector
	gathered   []int32
}

func (l *leafReader) open(f *File, group *rowGroup) error {
	meta := &group.Columns[l.column].MetaData.V
	l.chunkLeft, l.dictionary, l.position, l.entries = meta.NumValues, nil, 0, 0
	return l.pages.open(f, meta)
}

func (l *leafReader) exhausted() bool { return l.position == l.entries && l.chunkLeft == 0 }

// load makes sure that the page has an entry left.
func (l *leafReader) load() error {
	for l.position == l.entries {
		if l.chunkLeft == 0 {
			return corrupt("the values end before the rows do")
		}
		header, body, err := l.pages.read()
		if err != nil {
			return err
		}
		switch size := int(header.UncompressedBytes); {
		case header.Type == format.DictionaryPage && header.Dictionary.Valid:
			err = l.loadDictionary(&header.Dictionary.V, body, size)
		case header.Type == format.DataPage && header.Data.Valid:
			err = l.loadPage(&header.Data.V, body, size)
		case header.Type == format.DataPageV2 && header.DataV2.Valid:
			err = l.loadPageV2(&header.DataV2.V, body, size)
		case header.Type != format.IndexPage:
			err = corrupt("a page has type %d and no header to match", header.Type)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *leafReader) loadDictionary(header *format.DictionaryPageHeader, body []byte, size int) (err error) {
	if l.decode == nil {
		return nil
	}
	n := int(header.NumValues)
	if n < 0 || l.dictionary != nil || header.Encoding != format.Plain && header.Encoding != plainDictionary {
		return corrupt("a dictionary page is repeated or has a bad header")
	}
	if body, err = l.pages.decompress(body, size); err != nil {
		return err
	}
	if body, err = l.transcoder.toPlain(l.element, format.Plain, body, n); err != nil {
		return err
	}
	dictionary := column.New(l.valueType, min(n, len(body)))
	if _, err := l.decode(dictionary, body, n); err != nil {
		return err
	}
	dictionary.Len, l.dictionary, l.longest = n, dictionary, 0
	for i := 1; i < len(dictionary.Offsets); i++ {
		l.longest = max(l.longest, dictionary.Offsets[i]-dictionary.Offsets[i-1])
	}
	return nil
}

func (l *leafReader) startPage(entries int32) error {
	switch {
	case entries < 0 || int64(entries) > l.chunkLeft:
		return corrupt("a page has %d values where %d remain", entries, l.chunkLeft)
	case entries > maxPageValues:
		return errPageTooLarge
	}
	l.position, l.entries, l.chunkLeft = 0, int(entries), l.chunkLeft-int64(entries)
	return nil
}

func (l *leafReader) loadPage(header *dataPageHeader, body []byte, size int) (err error) {
	if err := l.startPage(header.NumValues); err != nil {
		return err
	}
	if body, err = l.pages.decompress(body, size); err != nil {
		return err
	}
	if l.pageReps, body, err = l.cutLevels(l.pageReps[:0], header.RepEncoding, body, l.rep); err != nil {
		return err
	}
	if l.pageDefs, body, err = l.cutLevels(l.pageDefs[:0], header.DefEncoding, body, l.def); err != nil {
		return err
	}
	return l.loadValues(header.Encoding, body)
}

// loadPageV2 reads a page whose levels come first, uncompressed and with no length.
func (l *leafReader) loadPageV2(header *format.DataPageHeaderV2, body []byte, size int) (err error) {
	if err := l.startPage(header.NumValues); err != nil {
		return err
	}
	repEnd := int(header.RepetitionLevelsByteLength)
	defEnd := repEnd + int(header.DefinitionLevelsByteLength)
	if repEnd < 0 || defEnd < repEnd || defEnd > min(len(body), size) {
		return errPageCut
	}
	if l.pageReps, err = l.appendLevels(l.pageReps[:0], body[:repEnd], l.rep); err != nil {
		return err
	}
	if l.pageDefs, err = l.appendLevels(l.pageDefs[:0], body[repEnd:defEnd], l.def); err != nil {
		return err
	}
	if body = body[defEnd:]; header.IsCompressed.V || !header.IsCompressed.Valid {
		if body, err = l.pages.decompress(body, size-defEnd); err != nil {
			return err
		}
	}
	return l.loadValues(header.Encoding, body)
}

func (l *leafReader) cutLevels(dst []uint8, encoding format.Encoding, body []byte, highest uint8) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return dst, body, nil
	case encoding == format.BitPacked:
		return appendBitPackedLevels(dst, body, l.entries, highest)
	case encoding != format.RLE:
		return nil, nil, corrupt("levels have encoding %d", encoding)
	}
	runs, rest, err := cutPrefixed(body)
	if err != nil {
		return nil, nil, err
	}
	levels, err = l.appendLevels(dst, runs, highest)
	return levels, rest, err
}

func (l *leafReader) appendLevels(dst []uint8, runs []byte, highest uint8) ([]uint8, error) {
	if highest == 0 {
		return dst, nil
	}
	l.indexes.reset(runs, bits.Len8(highest)) // free until the values are loaded
	return appendRuns(dst, &l.indexes, l.entries, int(highest)+1)
}

// present counts the values among some of the page's entries.
func (l *leafReader) present(from, to int) int {
	if l.def == 0 {
		return to - from
	}
	return bytes.Count(l.pageDefs[from:to], []byte{l.def})
}

func (l *leafReader) loadValues(encoding format.Encoding, body []byte) (err error) {
	n := l.present(0, l.entries)
	l.plain, l.indexed = nil, encoding == plainDictionary || encoding == format.RLEDictionary
	switch {
	case l.decode == nil || n == 0:
	case !l.indexed:
		l.plain, err = l.transcoder.toPlain(l.element, encoding, body, n)
	case l.dictionary == nil || len(body) == 0 || body[0] > 32:
		err = corrupt("a page has no dictionary, or indexes of no valid width")
	default:
		l.indexes.reset(body[1:], int(body[0]))
	}
	return err
}

// rowsWithin returns how many of the next n rows take about budget bytes or less
// beyond the page itself, but at least one. Where sizes vary, a batch ends with
// the page, because nothing is known of the next one.
func (l *leafReader) rowsWithin(n, budget int) (int, error) {
	if err := l.load(); err != nil {
		return 0, err
	}
	if l.rep == 0 && (l.decode == nil || column.LayoutOf(l.valueType) != column.Bytes) {
		return n, nil
	}
	entryBytes := 16
	if l.indexed {
		entryBytes += l.longest
	} else {
		entryBytes += len(l.plain) / (l.entries - l.position)
	}
	entries := min(l.entries-l.position, budget/entryBytes)
	if l.rep > 0 {
		entries = bytes.Count(l.pageReps[l.position:l.position+entries], []byte{0})
	}
	return max(min(n, entries), 1), nil
}

// read decodes the next rows into defs, reps and values.
func (l *leafReader) read(rows int) error {
	l.defs, l.reps, l.values = l.defs[:0], l.reps[:0], nil
	if l.decode != nil {
		l.values = column.New(l.valueType, rows)
	}
	// The last row of a repeated column may go on in the next page.
	for ended := false; rows > 0 || l.rep > 0 && !ended && !l.exhausted(); {
		if err := l.load(); err != nil {
			return err
		}
		from, to := l.position, min(l.position+rows, l.entries)
		if l.rep == 0 {
			rows -= to - from
		} else {
			for to = from; to < l.entries && (rows > 0 || l.pageReps[to] > 0); to++ {
				if l.pageReps[to] == 0 {
					rows--
				}
			}
			ended, l.reps = to < l.entries, append(l.reps, l.pageReps[from:to]...)
			if l.reps[0] != 0 {
				return corrupt("a list goes on where none has begun")
			}
		}
		if l.def > 0 {
			l.defs = append(l.defs, l.pageDefs[from:to]...)
		}
		if err := l.readValues(l.present(from, to)); err != nil {
			return err
		}
		// Some writers pad a page with zeros. Anything else means that it was misread.
		if l.position = to; to == l.entries && len(bytes.TrimRight(l.plain, "\x00")) > 0 {
			return corrupt("a page has more values than its levels say")
		}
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
		if l.gathered, err = appendRuns(l.gathered[:0], &l.indexes, n, l.dictionary.Len); err == nil {
			err = gather(l.values, l.dictionary, l.gathered)
		}
	default:
		l.plain, err = l.decode(l.values, l.plain, n)
	}
	l.values.Len += n
	return err
}
