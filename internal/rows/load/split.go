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
func (s *splitter) split(text []byte) (end int, err error) {
	s.cells = s.cells[:0]
	for from := 0; ; from = end + 1 {
		var cell span
		if cell, end, err = s.cell(text, from); err != nil {
			return end, err
		}
		if s.cells = append(s.cells, cell); end == len(text) || text[end] != s.separator {
			return end, nil
		} else if len(s.cells) == maxColumns {
			return end + lineEnd(text[end:]), errManyColumns
		}
	}
}

// cell returns the cell that starts at from, and the position of the separator or line end after it.
// With an error comes the end of the record.
func (s *splitter) cell(text []byte, from int) (_ span, end int, _ error) {
	at := from
	for ; ; at++ {
		for at < len(text) && !s.stops[text[at]] {
			at++
		}
		if at == len(text) || text[at] != '"' {
			return span{from: int32(from), to: int32(at)}, at, nil
		} else if at == from || s.opensCell(text, at) {
			break
		}
	}
	to, doubled := closingQuote(text, at+1)
	if to < 0 {
		return span{}, len(text), errOpenQuote
	}
	for end = to + 1; end < len(text) && text[end] == ' '; {
		end++
	}
	if end < len(text) && text[end] != s.separator && !isLineEnd(text[end]) {
		return span{}, end + lineEnd(text[end:]), errAfterQuote
	}
	return span{int32(at + 1), int32(to), true, doubled}, end, nil
}

// value returns the text of a cell, which is valid until the next call.
func (s *splitter) value(record []byte, cell span) []byte {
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
