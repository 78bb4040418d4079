package text

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// A parser appends the value that text spells, or fails and appends nothing.
type parser = func(out *column.Vector, text string) error

// newParser returns the parser of an atomic type. Java's CSV and JSON readers share these.
func newParser(t *spec.DataType, zone *time.Location) (parser, error) {
	switch t.Kind {
	case spec.Char, spec.VarChar:
		return parseString, nil
	case spec.Binary, spec.VarBinary:
		return parseBase64, nil
	case spec.Boolean:
		return parseBoolean, nil
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		return parseInteger, nil
	case spec.Decimal:
		parse := cast.Parser(t, time.UTC)
		return func(out *column.Vector, text string) error { return parse(out, strings.Map(asciiDigit, text)) }, nil
	}
	if parse := cast.Parser(t, cmp.Or(zone, time.UTC)); parse != nil {
		return parse, nil
	}
	return nil, refusal.Errorf(syscall.ENOTSUP, "the format cannot hold the type %s", t)
}

// parseString neither cuts nor pads to the type's length.
func parseString(out *column.Vector, text string) error {
	out.AppendString(text)
	return nil
}

func parseBase64(out *column.Vector, text string) error {
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(text, "=") {
		encoding = base64.StdEncoding
	}
	data, err := encoding.DecodeString(text)
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return errors.New("it is not base64")
	}
	out.AppendBytes(data)
	return nil
}

func parseBoolean(out *column.Vector, text string) error {
	switch {
	case strings.EqualFold(text, "true"):
		out.AppendInt(1)
	case strings.EqualFold(text, "false"):
		out.AppendInt(0)
	default:
		return errors.New("it is neither true nor false")
	}
	return nil
}

func parseInteger(out *column.Vector, text string) error {
	n, err := strconv.ParseInt(strings.Map(asciiDigit, text), 10, 64)
	if err != nil || column.Wrap(out.Type, n) != n {
		return errors.New("it is not a whole number of that size")
	}
	out.AppendInt(n)
	return nil
}

// asciiDigit maps the digits of other scripts, which Java takes too. Each script's come in a run from 0 to 9.
func asciiDigit(c rune) rune {
	if c < utf8.RuneSelf {
		return c
	}
	for _, digits := range unicode.Nd.R16 {
		if rune(digits.Lo) <= c && c <= rune(digits.Hi) {
			return '0' + (c-rune(digits.Lo))%10
		}
	}
	return c
}
