package dialect

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Charset is an IANA name in lower case, in the spelling that MIME prefers. Empty means UTF-8.
type Charset string

// The charsets that need handling of their own.
const (
	UTF8  Charset = "utf-8"
	utf16 Charset = "utf-16"

	// The encoders of these give other characters, and no error, for some private-use ones and for ESC.
	gb18030   Charset = "gb18030"
	iso2022JP Charset = "iso-2022-jp"
)

// IsUTF8 reports whether text needs no conversion.
func (c Charset) IsUTF8() bool { return c == "" || c == UTF8 }

func findCharset(name string) (Charset, error) {
	e, err := ianaindex.MIME.Encoding(name)
	if e != nil && e != simplifiedchinese.HZGB2312 { // its encoder escapes a tilde where other decoders do not expect it
		return charsetOf(e)
	}
	if name == "ascii" { // the web takes it for windows-1252
		return "us-ascii", nil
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

// NewDecoder converts to UTF-8. A byte order mark overrides the charset, and is dropped. UTF-8
// passes unchecked; in any other charset, bytes that are no character become U+FFFD.
func (c Charset) NewDecoder() transform.Transformer {
	if c.IsUTF8() {
		return unicode.BOMOverride(transform.Nop)
	}
	return unicode.BOMOverride(c.encoding().NewDecoder())
}

// BOM returns the charset's byte order mark, or nil if it has none.
func (c Charset) BOM() []byte {
	mark, err := c.encoding().NewEncoder().Bytes([]byte("\uFEFF"))
	if err != nil {
		return nil
	}
	return mark
}

// Append converts UTF-8 text, and fails at a character that the charset lacks. It starts
// and ends in the charset's initial state, so the results of two calls can be joined.
func (c Charset) Append(dst, text []byte) ([]byte, error) {
	out, done, err := transform.Append(c.encoding().NewEncoder(), dst, text)
	if err == nil && (c == gb18030 || c == iso2022JP) {
		done = c.sameUpTo(out[len(dst):], text)
	}
	if err != nil || done < len(text) {
		r, _ := utf8.DecodeRune(text[done:])
		return nil, fmt.Errorf("%s has no character %#U", c, r)
	}
	return out, nil
}

// sameUpTo returns the start of the first character of text that encoded does not give back, or else the length of text.
func (c Charset) sameUpTo(encoded, text []byte) int {
	decoded, _ := c.encoding().NewDecoder().Bytes(encoded) // what cannot be decoded differs
	same := 0
	for same < min(len(text), len(decoded)) && text[same] == decoded[same] {
		same++
	}
	for same < len(text) && !utf8.RuneStart(text[same]) {
		same--
	}
	return same
}
