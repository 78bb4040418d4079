package dialect

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// Charset is an IANA name in lower case, in the spelling that MIME prefers. Empty means UTF-8.
type Charset string

// The charsets that need handling of their own.
const (
	UTF8  Charset = "utf-8"
	utf16 Charset = "utf-16"
)

// IsUTF8 reports whether text needs no conversion.
func (c Charset) IsUTF8() bool { return c == "" || c == UTF8 }

func findCharset(name string) (Charset, error) {
	e, err := ianaindex.MIME.Encoding(name)
	if e != nil {
		return charsetOf(e)
	}
	problem := "%q is not a word"
	if err == nil {
		problem = "the charset %q is not supported"
	}
	// The web's labels have the everyday spellings, such as utf8, cp1252 and sjis.
	if e, err := htmlindex.Get(name); err == nil && e != encoding.Replacement {
		if near, err := charsetOf(e); err == nil {
			return "", invalid(problem+" (try %s)", name, near)
		}
	}
	return "", invalid(problem, name)
}

func charsetOf(e encoding.Encoding) (Charset, error) {
	name, err := ianaindex.MIME.Name(e)
	return Charset(strings.ToLower(name)), err
}

// encoding returns an encoding that writes no byte order mark of its own.
func (c Charset) encoding() encoding.Encoding {
	switch {
	case c.IsUTF8():
		return unicode.UTF8
	case c == utf16:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	e, _ := ianaindex.MIME.Encoding(string(c)) // Parse has found it there
	return e
}

// BOM returns the charset's byte order mark, or nil if it has none.
func (c Charset) BOM() []byte {
	mark, err := c.encoding().NewEncoder().Bytes([]byte("\uFEFF"))
	if err != nil {
		return nil
	}
	return mark
}
