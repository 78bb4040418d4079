package parquet

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// plainDictionary is what version 1 files call both dictionary encodings.
const plainDictionary = format.PlainDictionary //nolint:staticcheck // Java still writes it

// load makes sure that the page has an entry left.
func (l *leafReader) load() error {
	for l.position == l.entries {
		if l.chunkLeft == 0 {
			return corrupt("the values end before the rows do")
		}
		l.pages.prefetch()
		l.pageOffset = l.pages.offset
		header, err := l.pages.readHeader()
		switch {
		case err != nil:
		case header.isData():
			err = l.loadPage(header)
		case header.Type == format.IndexPage:
			l.pages.skipBody(header)
		case l.pageOffset != l.pages.start:
			err = corrupt("a dictionary page is not the first of its column chunk")
		default:
			err = l.loadDictionary(&l.pages, header)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// streams reports whether a page of PLAIN values is to be read as a valueStream.
func (l *leafReader) streams(header *pageHeader) bool {
	return header.UncompressedBytes > streamedBytes && canStream(l.pages.meta.Codec) && l.holdsStrings()
}

func (l *leafReader) holdsStrings() bool {
	return l.decode != nil && l.Type.V == format.ByteArray && column.LayoutOf(l.valueType) == column.Bytes
}

func (l *leafReader) loadDictionary(pages *pageReader, header *pageHeader) error {
	n, size := int(header.Dictionary.V.NumValues), int(header.UncompressedBytes)
	switch encoding := header.Dictionary.V.Encoding; {
	case l.decode == nil:
		pages.skipBody(header)
		return nil
	case n < 0 || encoding != format.Plain && encoding != plainDictionary:
		return corrupt("a dictionary page has a bad header")
	case l.streams(header):
		stored, err := pages.passBody(header)
		l.streamed = &streamedDictionary{stored: stored, codec: pages.meta.Codec, size: size, count: n}
		return err
	}
	stored, plain := takeScratch(), takeScratch()
	defer returnScratch(stored)
	defer returnScratch(plain)
	body, err := pages.readBody(header, stored)
	if err != nil {
		return err
	}
	if *plain, err = decompress(pages.meta.Codec, *plain, body, size); err != nil {
		return err
	}
	if body, err = new(transcoder).toPlain(l.element, format.Plain, *plain, n); err != nil {
		return err
	}
	dictionary := column.New(l.valueType, min(n, len(body)))
	if _, err := l.decode(dictionary, body, n); err != nil {
		return err
	}
	l.setDictionary(dictionary, n)
	return nil
}

func (l *leafReader) setDictionary(dictionary *column.Vector, n int) {
	dictionary.Len, l.dictionary, l.streamed, l.longest = n, dictionary, nil, 0
	for i := 1; i < len(dictionary.Offsets); i++ {
		l.longest = max(l.longest, dictionary.Offsets[i]-dictionary.Offsets[i-1])
	}
	if dictionary.Layout == column.Bytes && l.longest < slotBytes && len(dictionary.Offsets) > n {
		l.dictionary = inSlots(dictionary)
	}
}

// needDictionary goes back for a dictionary that was skipped or released.
func (l *leafReader) needDictionary() error {
	if l.dictionary != nil || l.streamed != nil {
		return nil
	}
	pages := l.pages.fromStart()
	header, err := pages.readHeader()
	if err != nil {
		return err
	} else if header.Type != format.DictionaryPage {
		return corrupt("a page has no dictionary")
	}
	return l.loadDictionary(pages, header)
}

func (l *leafReader) checkEntries(entries int32) error {
	switch {
	case entries < 0 || int64(entries) > l.chunkLeft:
		return corrupt("a page has %d values where %d remain", entries, l.chunkLeft)
	case entries > maxPageValues:
		return errPageTooLarge
	}
	return nil
}

func (l *leafReader) loadPage(header *pageHeader) (err error) {
	entries, encoding, _ := header.contents()
	if err := l.checkEntries(entries); err != nil {
		return err
	}
	l.position, l.entries, l.chunkLeft = 0, int(entries), l.chunkLeft-int64(entries)
	l.plain, l.stream = nil, nil
	if size := int(header.UncompressedBytes); cap(l.page) > 2*size+64<<10 {
		l.page, l.transcoder = nil, transcoder{}
	}
	if encoding == format.Plain && l.streams(header) && header.hasRunLevels(l.element) {
		l.page, l.indexed, l.dictionary, l.streamed = nil, false, nil, nil
		err = l.streamPage(header)
	} else {
		err = l.holdPage(header, encoding)
	}
	if err == nil {
		err = l.checkAgainstIndex()
	}
	if resume := l.resume; err == nil && resume > 0 {
		l.resume, l.position, err = 0, resume, l.discardValues(l.present(0, resume))
	}
	return err
}

func (h *pageHeader) hasRunLevels(e *element) bool {
	return h.Type == format.DataPageV2 ||
		(e.rep == 0 || h.Data.V.RepEncoding == format.RLE) && (e.def == 0 || h.Data.V.DefEncoding == format.RLE)
}

func (l *leafReader) holdPage(header *pageHeader, encoding format.Encoding) error {
	scratch := takeScratch()
	defer returnScratch(scratch)
	body, err := l.pages.readBody(header, scratch)
	if err != nil {
		return err
	}
	codec, size := l.pages.meta.Codec, int(header.UncompressedBytes)
	if header.Type == format.DataPageV2 {
		levelBytes, err := header.levelBytes()
		if err == nil {
			err = l.loadLevelsV2(&header.DataV2.V, body[:levelBytes])
		}
		if err == nil {
			l.page, err = decompress(header.DataV2.V.codec(codec), l.page, body[levelBytes:], size-levelBytes)
		}
		if err != nil {
			return err
		}
		return l.loadValues(encoding, l.page)
	}
	if l.page, err = decompress(codec, l.page, body, size); err != nil {
		return err
	}
	if l.pageReps, body, err = l.cutLevels(l.pageReps[:0], header.Data.V.RepEncoding, l.page, l.rep); err != nil {
		return err
	}
	if l.pageDefs, body, err = l.cutLevels(l.pageDefs[:0], header.Data.V.DefEncoding, body, l.def); err != nil {
		return err
	}
	return l.loadValues(encoding, body)
}

func (l *leafReader) streamPage(header *pageHeader) error {
	stored, err := l.pages.passBody(header)
	if err != nil {
		return err
	}
	codec, size := l.pages.meta.Codec, int(header.UncompressedBytes)
	if header.Type == format.DataPageV2 {
		levelBytes, err := header.levelBytes()
		if err != nil {
			return err
		}
		levels := make([]byte, levelBytes)
		if err := readFull(stored.source, levels, stored.offset); err != nil {
			return err
		}
		stored.offset += int64(levelBytes)
		if l.stream, err = newValueStream(stored, header.DataV2.V.codec(codec), size-levelBytes); err != nil {
			return err
		}
		return l.loadLevelsV2(&header.DataV2.V, levels)
	}
	if l.stream, err = newValueStream(stored, codec, size); err != nil {
		return err
	}
	if l.pageReps, err = l.streamLevels(l.pageReps[:0], l.rep); err != nil {
		return err
	}
	l.pageDefs, err = l.streamLevels(l.pageDefs[:0], l.def)
	return err
}

// streamLevels reads runs of levels, which follow their length as a value does.
func (l *leafReader) streamLevels(dst []uint8, highest uint8) ([]uint8, error) {
	if highest == 0 {
		return dst, nil
	}
	runs, err := l.stream.appendNext(nil)
	if err != nil {
		return nil, err
	}
	return l.appendLevels(dst, runs, highest)
}

// levelBytes is the length of a version 2 page's levels, which come first and uncompressed.
func (h *pageHeader) levelBytes() (int, error) {
	reps, defs := int(h.DataV2.V.RepBytes), int(h.DataV2.V.DefBytes)
	if reps < 0 || defs < 0 || reps+defs > int(min(h.CompressedBytes, h.UncompressedBytes)) {
		return 0, errPageCut
	}
	return reps + defs, nil
}

func (h *dataPageHeaderV2) codec(ofChunk format.CompressionCodec) format.CompressionCodec {
	if h.IsCompressed.Valid && !h.IsCompressed.V {
		return format.Uncompressed
	}
	return ofChunk
}

func (l *leafReader) loadLevelsV2(header *dataPageHeaderV2, levels []byte) (err error) {
	if l.pageReps, err = l.appendLevels(l.pageReps[:0], levels[:header.RepBytes], l.rep); err != nil {
		return err
	}
	l.pageDefs, err = l.appendLevels(l.pageDefs[:0], levels[header.RepBytes:], l.def)
	return err
}

func (l *leafReader) cutLevels(dst []uint8, encoding format.Encoding, body []byte, highest uint8) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return dst, body, nil
	case encoding == format.BitPacked:
		return appendBitPackedLevels(nil, body, l.entries, highest)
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

// sharedLevels is the length of allOnes. pyarrow's row groups have at most so many rows.
const sharedLevels = 1 << 20

// allOnes is the levels of every page of a nullable column that has no NULL. They can
// be eight times the size of its values. Nobody changes it.
var allOnes = sync.OnceValue(func() []uint8 { return bytes.Repeat([]uint8{1}, sharedLevels) })

func isShared(levels []uint8) bool {
	return cap(levels) >= sharedLevels && &levels[:1][0] == &allOnes()[0]
}

func (l *leafReader) appendLevels(dst []uint8, runs []byte, highest uint8) ([]uint8, error) {
	if highest == 0 {
		return dst, nil
	}
	if isShared(dst) {
		dst = nil
	}
	l.indexes.reset(runs, bits.Len8(highest)) // free until the values are loaded
	if h := &l.indexes; highest == 1 && l.entries > 0 && l.entries <= sharedLevels {
		if err := h.advance(); err != nil {
			return nil, err
		} else if h.repeats >= l.entries && h.value == 1 {
			return allOnes()[:l.entries], nil
		}
	}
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
	l.indexed = encoding == plainDictionary || encoding == format.RLEDictionary
	switch {
	case l.decode == nil || n == 0:
	case !l.indexed:
		l.dictionary, l.streamed = nil, nil // a writer that gives up on its dictionary does not go back to it
		l.plain, err = l.transcoder.toPlain(l.element, encoding, body, n)
	case len(body) == 0 || body[0] > 32:
		err = corrupt("a page has indexes of no valid width")
	default:
		l.indexes.reset(body[1:], int(body[0]))
		err = l.needDictionary()
	}
	return err
}
