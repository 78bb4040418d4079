package load

import (
	"bytes"
	"errors"
)

var (
	errOpenQuote  = errors.New("a quote is not closed")
	errAfterQuote = errors.New(`text follows a closing quote; a quote within quotes is written twice, as ""`)
)

// syntax is how delimited text falls into records and cells.
type syntax struct {
	separator byte
	// quotes says that a quote opens a cell if only spaces are before it. Any other is a plain character.
	quotes bool
}

// span is the place of a cell in its record, without its quotes.
type span struct {
	from, to        int32
	quoted, doubled bool // doubled: it has a quote, written twice
}

// splitter finds the cells of records.
type splitter struct {
	syntax
	stops    [256]bool
	cells    []span
	unquoted []byte
}

func newSplitter(s syntax) *splitter {
	p := &splitter{syntax: s}
	p.stops[s.separator], p.stops['\n'], p.stops['\r'], p.stops['"'] = true, true, true, s.quotes
	return p
}

// split sets s.cells to those of the first record of text, and returns its end as a recordParser does.
func (s *splitter) split(text []byte) (end int, _ error) {
	cells, stops := s.cells[:0], &s.stops
	for from, at := 0, 0; ; at++ {
		for at < len(text) && !stops[text[at]] {
			at++
		}
		to, quoted, doubled := at, false, false
		if at < len(text) && text[at] == '"' {
			if !s.opensCell(text, at) {
				continue
			}
			from, quoted = at+1, true
			if to, doubled = closingQuote(text, from); to < 0 {
				return len(text), errOpenQuote
			}
			for at = to + 1; at < len(text) && text[at] == ' '; {
				at++
			}
			if at < len(text) && text[at] != s.separator && !isLineEnd(text[at]) {
				return at + lineEnd(text[at:]), errAfterQuote
			}
		}
		cells = append(cells, span{int32(from), int32(to), quoted, doubled})
		if at == len(text) || text[at] != s.separator {
			s.cells = cells
			return at, nil
		} else if len(cells) == maxColumns {
			return at + lineEnd(text[at:]), errManyColumns
		}
		from = at + 1
	}
}

// value returns the text of a cell, which is valid until the next call.
func (s *splitter) value(record []byte, cell *span) []byte {
	if cell.doubled {
		return s.undouble(record[cell.from:cell.to])
	}
	return record[cell.from:cell.to]
}

func (s *splitter) undouble(text []byte) []byte {
	s.unquoted = s.unquoted[:0]
	for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
		s.unquoted, text = append(s.unquoted, text[:at+1]...), text[at+2:]
	}
	s.unquoted = append(s.unquoted, text...)
	return s.unquoted
}

// opensCell is asked about a quote that is not within quotes.
func (s syntax) opensCell(text []byte, quote int) bool {
	at := quote - 1
	for at >= 0 && text[at] == ' ' {
		at--
	}
	return at < 0 || text[at] == s.separator || isLineEnd(text[at])
}

// closingQuote returns the first quote from at on that is not written twice, or -1.
func closingQuote(text []byte, at int) (_ int, doubled bool) {
	for {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return -1, doubled
		}
		if at += n; at+1 == len(text) || text[at+1] != '"' {
			return at, doubled
		}
		at, doubled = at+2, true
	}
}

// lastEnd returns the position after the last whole record of text, or 0.
func (s syntax) lastEnd(text []byte) int {
	// Most records are short, so at first only the last bytes are searched for line ends.
	from := len(text) - len(text)/16
	if end := s.lastEndFrom(text, from); end > 0 {
		return end
	}
	return s.lastEndFrom(text, 0)
}

// outsideQuotes returns a position past from that is not within quotes, or else 0.
// A quote that is beside no other, and cannot open a cell, either closes one or is a plain character.
func (s syntax) outsideQuotes(text []byte, from int) int {
	for at := from; ; at++ {
		n := bytes.IndexByte(text[at:len(text)-1], '"')
		if n < 0 {
			return 0
		}
		if at += n; text[at-1] != '"' && text[at+1] != '"' && !s.opensCell(text, at) {
			return at + 1
		}
	}
}

// lastEndFrom goes from quote to quote. Unless from is 0, it may return 0 although there is an end.
func (s syntax) lastEndFrom(text []byte, from int) (end int) {
	at := 0
	if s.quotes && from > 0 && from < len(text) {
		at = s.outsideQuotes(text, from)
	}
	for s.quotes {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			break
		}
		if at+n > from {
			if last := lastLineEnd(text[at : at+n]); last > 0 {
				end = at + last
			}
		}
		if at += n; s.opensCell(text, at) {
			if at, _ = closingQuote(text, at+1); at < 0 {
				return end
			}
		}
		at++
	}
	if last := lastLineEnd(text[at:]); last > 0 {
		return at + last
	}
	return end
}
