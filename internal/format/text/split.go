package text

import (
	"bytes"
	"cmp"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// splitter cuts a line of CSV into values. Its rules are those of Java's CsvParser,
// which differ from RFC 4180 and so from encoding/csv: there is an escape character,
// and a quote may open or close anywhere in a value.
type splitter struct {
	separator, quote, escape rune
	most                     int // the values after these are not looked at

	cells []cell
	value []byte
}

// cell is a value's text. One that began with a quote is never the null literal.
type cell struct {
	text   string
	quoted bool
}

func newSplitter(options Options) (splitter, error) {
	separator, separatorErr := options.character(",", "csv.field-delimiter", "field-delimiter", "seq", "delimiter", "sep")
	quote, quoteErr := options.character(`"`, "csv.quote-character", "quote")
	escape, escapeErr := options.character(`\`, "csv.escape-character", "escape")
	err := cmp.Or(separatorErr, quoteErr, escapeErr)
	if err == nil && (separator == 0 || separator == quote || separator == escape || quote == escape && quote != 0) {
		err = refusal.Errorf(syscall.ENOTSUP, "the table's csv.field-delimiter, csv.quote-character and csv.escape-character must differ, and the first cannot be NUL")
	}
	return splitter{separator: separator, quote: quote, escape: escape}, err
}

// isSpace is Character.isWhitespace, which leaves out the spaces that do not break.
func isSpace(c rune) bool {
	return c >= 0x1c && c <= 0x1f || unicode.IsSpace(c) && c != 0x85 && c != 0xa0 && c != 0x2007 && c != 0x202f
}

func isBlank(text string) bool { return strings.TrimLeftFunc(text, isSpace) == "" }

// split returns a line's values, valid until the next call. A blank line has none. If
// the line ends inside quotes, its last value is left out.
func (s *splitter) split(line string) (cells []cell, inQuotes bool) {
	s.cells = s.cells[:0]
	switch {
	case isBlank(line):
	case strings.ContainsRune(line, s.quote) || strings.ContainsRune(line, s.escape):
		inQuotes = s.splitQuoted(line)
	default:
		for value := range strings.SplitSeq(line, string(s.separator)) {
			if len(s.cells) == s.most {
				break
			}
			s.cells = append(s.cells, cell{text: value})
		}
	}
	return s.cells, inQuotes
}

func (s *splitter) splitQuoted(line string) (inQuotes bool) {
	const none = -1
	var (
		inValue, quoted bool
		previous        rune
		position        int // in UTF-16 units, as Java counts
	)
	s.value = s.value[:0]
	for line != "" && len(s.cells) < s.most {
		c, size := utf8.DecodeRuneInString(line)
		next, nextSize := utf8.DecodeRuneInString(line[size:])
		if nextSize == 0 {
			next = none
		}
		escapes := (inQuotes || inValue) && (c == s.escape && next == s.escape || (c == s.escape || c == s.quote) && next == s.quote)
		switch {
		case escapes:
			if c != s.escape {
				inValue = !inValue
			}
			s.value = utf8.AppendRune(s.value, next)
			c, size, position = next, size+nextSize, position+1
		case c == s.escape: // it is dropped
		case c == s.quote:
			// A quote that touches no separator is text, except after leading space.
			if position > 2 && previous != s.separator && next != none && next != s.separator {
				if len(s.value) > 0 && len(bytes.TrimLeftFunc(s.value, isSpace)) == 0 {
					s.value = s.value[:0]
				} else {
					s.value = utf8.AppendRune(s.value, c)
				}
			}
			quoted = quoted || !inQuotes && len(s.value) == 0
			inQuotes, inValue = !inQuotes, !inValue
		case c == s.separator && !inQuotes:
			s.cells = append(s.cells, cell{string(s.value), quoted})
			s.value, inValue, quoted = s.value[:0], false, false
		default:
			s.value, inValue = append(s.value, line[:size]...), true
		}
		line, previous, position = line[size:], c, position+utf16.RuneLen(c)
	}
	if len(s.cells) < s.most && !inQuotes {
		s.cells = append(s.cells, cell{string(s.value), quoted})
	}
	return inQuotes
}
