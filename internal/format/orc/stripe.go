package orc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// streamKind is Stream.Kind of the ORC specification. Later kinds are Bloom filters.
type streamKind int64

const (
	presentStream streamKind = iota
	dataStream
	lengthStream
	dictionaryStream
	_
	secondaryStream
	indexStream
)

// The bits of ColumnEncoding.Kind: DIRECT, DICTIONARY, DIRECT_V2, DICTIONARY_V2.
const (
	dictionaryBit = 1
	version2Bit   = 2
)

// Small streams that lie close together are fetched in one read.
const (
	maxGapBytes    = 8 << 10
	maxMergedBytes = 2 << 20
)

type streamKey struct {
	column int64
	kind   streamKind
}

type extent struct{ offset, end int64 }

type encoding struct{ kind, dictionarySize int64 }

// stripe hands out the streams of one stripe.
type stripe struct {
	file       *file
	extents    map[streamKey]extent
	encodings  []encoding
	writerZone string
	opened     []*stream

	index  map[int][]indexEntry // by column; those that have been loaded
	places places               // where the streams that are opened next begin
}

func (f *file) openStripe(info stripeInfo) (*stripe, error) {
	end := info.offset + info.indexLength + info.dataLength
	footer, err := f.readMessage(end, info.footerLength)
	if err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	s := &stripe{file: f, extents: map[streamKey]extent{}, index: map[int][]indexEntry{}}
	var p protoParser
	offset := info.offset
	for field := range p.fields(footer) {
		switch field.id {
		case 1:
			key, length := parseStream(&p, field.bytes)
			if length > end-offset || key.column >= maxColumns {
				return nil, errors.New("a stream lies outside the stripe or its columns")
			}
			if key.kind <= indexStream {
				s.extents[key] = extent{offset, offset + length}
			}
			offset += length
		case 2:
			if s.encodings = append(s.encodings, parseEncoding(&p, field.bytes)); len(s.encodings) > maxColumns {
				return nil, fmt.Errorf("it passes the limit of %d columns", maxColumns)
			}
		case 3:
			s.writerZone = string(field.bytes)
		}
	}
	if p.err != nil {
		return nil, fmt.Errorf("footer: %w", p.err)
	}
	return s, nil
}

func parseStream(p *protoParser, message []byte) (key streamKey, length int64) {
	for field := range p.fields(message) {
		switch field.id {
		case 1:
			key.kind = streamKind(p.count(field))
		case 2:
			key.column = p.count(field)
		case 3:
			length = p.count(field)
		}
	}
	return key, length
}

func parseEncoding(p *protoParser, message []byte) (e encoding) {
	for field := range p.fields(message) {
		switch field.id {
		case 1:
			e.kind = p.count(field)
		case 2:
			e.dictionarySize = p.count(field)
		}
	}
	return e
}

// checkEncoding must pass before a column's streams are opened.
func (s *stripe) checkEncoding(t *orcType) error {
	if t.id >= len(s.encodings) {
		return errors.New("the stripe gives it no encoding")
	}
	e := s.encodings[t.id]
	isText := t.kind == kindString || t.kind == kindVarChar || t.kind == kindChar
	if e.kind > dictionaryBit|version2Bit || e.kind&dictionaryBit != 0 && !isText {
		return refusal.Errorf(syscall.ENOTSUP, "encoding %d of a %s is not supported", e.kind, t.kind)
	}
	return nil
}

// openWhole opens a stream at its start. Like all that open one, it makes no request.
func (s *stripe) openWhole(t *orcType, kind streamKind) *stream {
	e := s.extents[streamKey{int64(t.id), kind}]
	opened := &stream{file: s.file, offset: e.offset, end: e.end}
	s.opened = append(s.opened, opened)
	return opened
}

// open opens a stream at the row group that is sought. A column must open its
// streams in the order in which the row index has their places.
func (s *stripe) open(t *orcType, kind streamKind) *stream {
	opened := s.openWhole(t, kind)
	opened.offset += s.places.next(t, opened.end-opened.offset)
	if s.file.codec != nil {
		opened.skip = int(s.places.next(t, maxBlockSize))
	}
	return opened
}

func (s *stripe) ints(t *orcType, in *stream, signed bool) *runs[int64] {
	d := &intDecoder{in: in, signed: signed}
	if s.encodings[t.id].kind&version2Bit != 0 {
		return &runs[int64]{appendRun: d.appendRunV2}
	}
	return &runs[int64]{appendRun: d.appendRunV1}
}

func (s *stripe) openInts(t *orcType, kind streamKind, signed bool) *runs[int64] {
	return s.seekRun(t, s.ints(t, s.open(t, kind), signed))
}

// seekRun passes over the values of a run that come before the row group.
func (s *stripe) seekRun(t *orcType, r *runs[int64]) *runs[int64] {
	r.position = int(s.places.next(t, maxRunValues))
	return r
}

func openBits[T any](s *stripe, t *orcType, kind streamKind, set, unset T) *runs[T] {
	r := bitRuns(s.open(t, kind), set, unset)
	r.position = 8 * int(s.places.next(t, maxRunValues))
	r.position += int(s.places.next(t, 8))
	return r
}

// fetchSmall sizes the windows of the streams that were just opened, and reads those
// that fit one, neighbours together. share is about how much of each is wanted.
func (s *stripe) fetchSmall(share float64) error {
	opened := slices.DeleteFunc(s.opened, func(st *stream) bool { return !st.more() })
	s.opened = nil
	window := windowOf(len(opened))
	small := slices.DeleteFunc(opened, func(st *stream) bool {
		left := st.end - st.offset
		st.expected, st.maxStep = st.offset+int64(share*float64(left))+minWindowBytes, window
		return left > int64(st.step())
	})
	slices.SortFunc(small, func(a, b *stream) int { return cmp.Compare(a.offset, b.offset) })
	// The gaps stay in memory with the streams.
	maxGap := int64(min(window, maxGapBytes))
	for len(small) > 0 {
		start, end, n := small[0].offset, small[0].end, 1
		for ; n < len(small) && small[n].offset-end <= maxGap && small[n].end-start <= maxMergedBytes; n++ {
			end = max(end, small[n].end)
		}
		data, err := s.file.read(start, end-start)
		if err != nil {
			return err
		}
		for _, st := range small[:n] {
			st.stored, st.offset = data[st.offset-start:st.end-start], st.end
		}
		small = small[n:]
	}
	return nil
}
