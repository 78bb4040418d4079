package celltext

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errJSONCut = errors.New("the JSON ends too soon")
	errDeep    = fmt.Errorf("%w of %d levels of nesting", ErrLimit, MaxDepth)
)

// Scanner walks JSON text that is valid UTF-8, without allocating. encoding/json
// would turn half of a surrogate pair into U+FFFD, and refuse the NaN that Python writes.
type Scanner struct {
	text      []byte
	at, depth int
	unescaped []byte
}

// Reset starts on another text.
func (s *Scanner) Reset(text []byte) { s.text, s.at, s.depth = text, 0, 0 }

// Rest returns the text from the next token on.
func (s *Scanner) Rest() []byte {
	s.peek()
	return s.text[s.at:]
}

// End fails if anything but white space is left.
func (s *Scanner) End() error {
	if s.peek(); s.at < len(s.text) {
		return s.expected("the end")
	}
	return nil
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *Scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *Scanner) expected(what string) error {
	if s.at >= len(s.text) {
		return errJSONCut
	}
	r, _ := utf8.DecodeRune(s.text[s.at:])
	return fmt.Errorf("the JSON has %q at byte %d, in place of %s", r, s.at+1, what)
}

// Object calls member for each key, which is valid until the next token. member must take the value.
func (s *Scanner) Object(member func(key []byte) error) error {
	return s.container('{', '}', "an object", func() error {
		if s.peek() != '"' {
			return s.expected("a key in double quotes")
		}
		key, err := s.Text()
		if err != nil {
			return err
		}
		if !s.take(':') {
			return s.expected("a colon")
		}
		return member(key)
	})
}

// Array calls element for each, which must take it.
func (s *Scanner) Array(element func() error) error {
	return s.container('[', ']', "an array", element)
}

func (s *Scanner) container(open, end byte, name string, item func() error) error {
	if !s.take(open) {
		return s.expected(name)
	}
	if s.depth++; s.depth > MaxDepth {
		return errDeep
	}
	for first := true; !s.take(end); first = false {
		if !first && !s.take(',') {
			return s.expected("a comma or " + string(end))
		}
		if err := item(); err != nil {
			return err
		}
	}
	s.depth--
	return nil
}

// Raw takes a value, and returns its JSON.
func (s *Scanner) Raw() ([]byte, error) {
	var err error
	c := s.peek()
	start := s.at
	switch c {
	case '{':
		err = s.Object(func([]byte) error { return s.skip() })
	case '[':
		err = s.Array(s.skip)
	case '"':
		_, err = s.Text()
	default:
		_, err = s.literal()
	}
	return s.text[start:s.at], err
}

func (s *Scanner) skip() error {
	_, err := s.Raw()
	return err
}

var literals = [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"}

// literal takes a number or a bare word.
func (s *Scanner) literal() ([]byte, error) {
	rest := s.Rest()
	n := numberLength(rest)
	for i := 0; n == 0 && i < len(literals); i++ {
		if word := literals[i]; len(rest) >= len(word) && string(rest[:len(word)]) == word {
			n = len(word)
		}
	}
	if n == 0 {
		return nil, s.expected("a value")
	}
	s.at += n
	return rest[:n], nil
}

func numberLength(text []byte) (n int) {
	if len(text) > 0 && text[0] == '-' {
		n++
	}
	whole := countDigits(text[n:])
	if whole == 0 || whole > 1 && text[n] == '0' {
		return 0
	}
	if n += whole; n+1 < len(text) && text[n] == '.' && isDigit(text[n+1]) {
		n += 1 + countDigits(text[n+1:])
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' {
		start := n + 1
		if text[start] == '+' || text[start] == '-' {
			start++
		}
		if digits := countDigits(text[start:]); digits > 0 {
			n = start + digits
		}
	}
	return n
}

// Text takes the string whose quote is next. Its text is valid until the next token.
func (s *Scanner) Text() ([]byte, error) {
	s.unescaped = s.unescaped[:0]
	text, start := s.text, s.at+1
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			if s.at = i + 1; len(s.unescaped) == 0 {
				return text[start:i], nil
			}
			s.unescaped = append(s.unescaped, text[start:i]...)
			return s.unescaped, nil
		case c == '\\':
			s.at = i + 1
			r, err := s.escape()
			if err != nil {
				return nil, err
			}
			s.unescaped = utf8.AppendRune(append(s.unescaped, text[start:i]...), r)
			start, i = s.at, s.at-1
		case c < ' ':
			s.at = i
			return nil, s.expected("its escape")
		}
	}
	return nil, errJSONCut
}

// escape takes what follows a backslash.
func (s *Scanner) escape() (rune, error) {
	if s.at < len(s.text) {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), s.text[s.at]); i >= 0 {
			s.at++
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	first, ok := s.codeUnit("u")
	if !ok {
		return 0, s.expected("an escape")
	} else if !utf16.IsSurrogate(first) {
		return first, nil
	}
	second, _ := s.codeUnit(`\u`)
	if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
		return r, nil
	}
	return 0, fmt.Errorf(`the JSON has \u%04x, which is half of a character`, first)
}

func (s *Scanner) codeUnit(prefix string) (rune, bool) {
	digits, ok := bytes.CutPrefix(s.text[s.at:], []byte(prefix))
	if !ok || len(digits) < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.at += len(prefix) + 4
	return rune(unit), true
}
