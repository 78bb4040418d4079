package filter

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword, or a column without quotes
	tokenColumn           // "name" or `name`
	tokenString
	tokenBinary
	tokenNumber
	tokenSymbol
)

type token struct {
	kind     tokenKind
	text     string // with quotes and escapes resolved
	from, to int    // bytes of the filter
}

// is reports whether t is this keyword, in any case, or this symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

// problem is a fault at one byte of the filter.
type problem struct {
	offset int
	cause  string
}

func (p *problem) Error() string { return p.cause }

func (t token) errorf(format string, args ...any) error {
	return &problem{t.from, fmt.Sprintf(format, args...)}
}

var (
	numberSyntax = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)
	unquotedDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	symbols      = []string{"<=", ">=", "<>", "!=", "==", "=", "<", ">", "(", ")", ","}
)

func isWordChar(c rune) bool {
	return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c)
}

// tokenize returns the tokens of text, the last being tokenEnd.
func tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		at = len(text) - len(strings.TrimLeftFunc(text[at:], unicode.IsSpace))
		if at == len(text) {
			return append(tokens, token{from: at, to: at}), nil
		}
		kind, value, length, err := scan(text[at:])
		if err != nil {
			return nil, &problem{at, err.Error()}
		}
		tokens = append(tokens, token{kind, value, at, at + length})
		at += length
	}
}

// scan reads the token that s starts with.
func scan(s string) (kind tokenKind, value string, length int, err error) {
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return tokenSymbol, symbol, len(symbol), nil
		}
	}
	for _, prefix := range []string{"", "U&", "X"} {
		if n := len(prefix); len(s) > n && strings.EqualFold(s[:n], prefix) && strings.ContainsRune("'\"`", rune(s[n])) {
			kind, value, length, err = scanQuoted(prefix, s[n:])
			return kind, value, n + length, err
		}
	}
	if date := unquotedDate.FindString(s); date != "" {
		return 0, "", 0, fmt.Errorf("a date needs quotes: '%s'", date)
	}
	if number := numberSyntax.FindString(s); number != "" {
		if next, _ := utf8.DecodeRuneInString(s[len(number):]); isWordChar(next) || next == '.' {
			return 0, "", 0, fmt.Errorf("%q cannot follow the number %s", next, number)
		}
		return tokenNumber, number, len(number), nil
	}
	if length = len(s) - len(strings.TrimLeftFunc(s, isWordChar)); length > 0 {
		return tokenWord, s[:length], length, nil
	}
	first, _ := utf8.DecodeRuneInString(s)
	return 0, "", 0, fmt.Errorf("unexpected character %q", first)
}

func scanQuoted(prefix, s string) (kind tokenKind, value string, length int, err error) {
	mark := s[:1]
	for length = 1; ; length++ {
		next := strings.Index(s[length:], mark)
		if next < 0 {
			return 0, "", 0, fmt.Errorf("the quote %s is never closed", mark)
		}
		if length += next + 1; !strings.HasPrefix(s[length:], mark) {
			break
		}
	}
	kind, value = tokenColumn, strings.ReplaceAll(s[1:length-1], mark+mark, mark)
	if mark == "'" {
		kind = tokenString
	}
	switch prefix {
	case "U&":
		value, err = unescapeUnicode(value)
	case "X":
		decoded, err := hex.DecodeString(value)
		if err != nil || kind != tokenString {
			return 0, "", 0, fmt.Errorf("a binary value is pairs of hex digits, as in X'00ff'")
		}
		kind, value = tokenBinary, string(decoded)
	}
	return kind, value, length, err
}

// unescapeUnicode resolves the \XXXX, \+XXXXXX and \\ of a U&'…' literal.
func unescapeUnicode(s string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if s, found = strings.CutPrefix(after, `\`); found {
			out.WriteByte('\\')
			continue
		}
		digits := 4
		if s, found = strings.CutPrefix(after, "+"); found {
			digits = 6
		}
		code, err := strconv.ParseUint(s[:min(digits, len(s))], 16, 31)
		if err != nil || len(s) < digits || !utf8.ValidRune(rune(code)) {
			return "", fmt.Errorf(`a backslash in U&'…' starts \XXXX, \+XXXXXX or \\, where X… is a code point in hex`)
		}
		out.WriteRune(rune(code))
		s = s[digits:]
	}
}
