package load

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errEscape = errors.New(`it has a backslash that starts no escape; write it as \\, or if the file has no escapes, load with as/quotes`)

	errBackslashes = fmt.Errorf("%w: if a backslash starts an escape, load with as/backslashes; if it is a character, with as/quotes", celltext.ErrAmbiguous)
	errQuotes      = fmt.Errorf("%w: if the quotes are those of CSV, load with as/quotes; if they are characters, with as/backslashes", celltext.ErrAmbiguous)
)

// appendCell adds the value of a cell's text. A blank one is NULL, unless it is a value of the type.
func appendCell(p *celltext.Parser, v *column.Vector, text []byte) error {
	if len(celltext.TrimSpace(text)) == 0 && !celltext.HoldsEmpty(v.Type) {
		return celltext.AppendNull(v)
	}
	return p.Append(v, text)
}

// appendEscaped adds a cell in the text of PostgreSQL's COPY. Spreadsheets and pandas write
// .tsv with the quotes of CSV instead, so unless as/ says which it is, a cell that shows signs of that is refused.
func (p *delimitedParser) appendEscaped(parser *celltext.Parser, v *column.Vector, text []byte) error {
	if p.escapes == 0 && len(text) > 1 && text[0] == '"' {
		closing, doubled := closingQuote(text, 1)
		if closing == len(text)-1 && doubled || !p.canBeOurs && v.Type.Kind != spec.Variant && (closing < 0 || closing == len(text)-1) {
			return errQuotes
		}
	}
	if bytes.IndexByte(text, '\\') < 0 {
		return appendCell(parser, v, text)
	} else if string(text) == `\N` {
		return celltext.AppendNull(v)
	}
	unescaped, ok := unescape(p.unescaped[:0], text)
	if !ok {
		return errEscape
	} else if p.escapes == 0 && !p.canBeOurs {
		return errBackslashes
	}
	p.unescaped = unescaped
	return appendCell(parser, v, unescaped)
}

// unescape appends text with its escapes read. It returns text itself if a backslash starts none.
func unescape(dst, text []byte) (_ []byte, ok bool) {
	for rest := text; ; {
		plain, escaped, found := bytes.Cut(rest, []byte(`\`))
		if dst = append(dst, plain...); !found {
			return dst, true
		} else if len(escaped) == 0 {
			return text, false
		}
		letter := strings.IndexByte(`\tnrbfv`, escaped[0])
		if letter < 0 {
			return text, false
		}
		dst, rest = append(dst, "\\\t\n\r\b\f\v"[letter]), escaped[1:]
	}
}
