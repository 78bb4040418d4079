// Package celltext reads one value of a given type from the text that people and programs write for it.
// It takes every spelling that has one reading, and never rounds, cuts or drops a value.
package celltext

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/spec"
)

// Limits on one value.
const (
	MaxBytes = 32 << 20
	MaxDepth = variant.MaxDepth
	maxSlots = 8 << 20 // elements, keys and members in a row, NULLs included
)

var (
	// ErrAmbiguous marks a form with two readings, which a Style settles.
	ErrAmbiguous = errors.New("it has two readings")
	// ErrLimit marks a value that is past a limit of this package.
	ErrLimit = errors.New("it is over the limit")
	// ErrNull is a NULL where the type allows none.
	ErrNull = errors.New("it is NULL, but the type is NOT NULL")

	errTooLong = fmt.Errorf("%w of %d MiB for a cell", ErrLimit, MaxBytes>>20)
	errBlob    = errors.New("a BLOB is not loaded from a file of rows; leave the column out, and copy the files into blobs/")
)

// strictBase64 refuses bits past the last byte, which would be dropped.
var strictBase64 = base64.StdEncoding.Strict()

// Style settles the forms that have two readings. It does not apply inside nested values.
type Style struct {
	DecimalComma         bool
	DayFirst, MonthFirst bool
}

// Parser appends values to vectors. One goroutine uses it at a time.
type Parser struct {
	Style       Style
	Zone        *time.Location // of an instant that names none; nil is UTC
	IgnoreExtra bool           // drop the members that a ROW does not have

	decoded []byte
	json    Scanner
	slots   int // taken since TakeSlots
	variant variant.Builder
}

// AppendNull adds a NULL, if the type allows one.
func AppendNull(v *column.Vector) error {
	if v.Type.NotNull {
		return ErrNull
	}
	v.AppendNull()
	return nil
}

// HoldsEmpty reports whether the empty text is a value of the type.
func HoldsEmpty(t *spec.DataType) bool {
	return t.Kind == spec.VarChar || t.Kind == spec.Char || t.Kind == spec.VarBinary || t.Kind == spec.Binary
}

// Append adds the value that text, which is UTF-8, spells. Nested values are JSON.
// After an error, a vector of a nested type cannot be used.
func (p *Parser) Append(v *column.Vector, text []byte) error {
	if v.Layout == column.List || v.Layout == column.Struct {
		return p.appendDocument(v, text)
	}
	return p.appendAtom(v, text, p.Style)
}

// AppendPlain is Append for text that a program has made, to which no Style applies, and in which 12.000 is twelve.
func (p *Parser) AppendPlain(v *column.Vector, text []byte) error {
	if v.Layout == column.List || v.Layout == column.Struct {
		return p.appendDocument(v, text)
	}
	err := p.appendAtom(v, text, Style{})
	if errors.Is(err, errGroup) {
		return p.appendAtom(v, append(slices.Clip(text), '0'), Style{})
	}
	return err
}

func (p *Parser) appendAtom(v *column.Vector, text []byte, style Style) error {
	switch v.Type.Kind {
	case spec.Char, spec.VarChar:
		return AppendString(v, text)
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		return appendInteger(v, text, style)
	case spec.Float, spec.Double:
		return appendFloat(v, TrimSpace(text), style)
	case spec.Decimal:
		return appendDecimal(v, TrimSpace(text), style)
	case spec.Boolean:
		return appendBoolean(v, TrimSpace(text))
	case spec.Date, spec.Timestamp, spec.TimestampLTZ:
		return appendMoment(v, TrimSpace(text), style, p.Zone)
	case spec.Time:
		return appendTime(v, TrimSpace(text))
	case spec.Binary, spec.VarBinary:
		var err error
		if p.decoded, err = strictBase64.AppendDecode(p.decoded[:0], TrimSpace(text)); err != nil {
			return errors.New("it is not base64")
		}
		return AppendBinary(v, p.decoded)
	case spec.Blob:
		return errBlob
	default:
		return fmt.Errorf("the type %s is not supported", v.Type)
	}
}

// TrimSpace is bytes.TrimSpace, and quicker where there is nothing to trim.
func TrimSpace(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' < 94 && text[n-1]-'!' < 94 {
		return text
	}
	return bytes.TrimSpace(text)
}

// AppendString adds text to a CHAR or VARCHAR vector, if it fits.
func AppendString(v *column.Vector, text []byte) error {
	if len(text) > MaxBytes {
		return errTooLong
	}
	if len(text) > v.Type.Length {
		if n := utf8.RuneCount(text); n > v.Type.Length {
			return fmt.Errorf("it has %d characters, and %s holds %d", n, TypeName(v.Type), v.Type.Length)
		}
	}
	v.AppendBytes(text)
	return nil
}

// AppendBinary adds bytes to a BINARY or VARBINARY vector, if they fit.
func AppendBinary(v *column.Vector, data []byte) error {
	switch {
	case len(data) > MaxBytes:
		return errTooLong
	case len(data) > v.Type.Length:
		return fmt.Errorf("it has %d bytes, and %s holds %d", len(data), TypeName(v.Type), v.Type.Length)
	}
	v.AppendBytes(data)
	return nil
}

var booleans = map[string]int64{"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}

func appendBoolean(v *column.Vector, text []byte) error {
	var buffer [len("false")]byte
	switch string(text) {
	case "true":
		v.AppendInt(1)
	case "false":
		v.AppendInt(0)
	default:
		n, ok := booleans[string(lower(buffer[:], text))]
		if !ok {
			return errors.New("it is not a BOOLEAN; write true or false")
		}
		v.AppendInt(n)
	}
	return nil
}

// lower returns text in ASCII lower case, or nothing if the buffer is too short.
func lower(buffer, text []byte) []byte {
	if len(text) > len(buffer) {
		return nil
	}
	for i, c := range text {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		buffer[i] = c
	}
	return buffer[:len(text)]
}

// TypeName names a type without its NOT NULL.
func TypeName(t *spec.DataType) string {
	nullable := *t
	nullable.NotNull = false
	return nullable.String()
}

func errRange(t *spec.DataType) error { return fmt.Errorf("it is out of the range of %s", TypeName(t)) }

func errDigits(t *spec.DataType) error {
	return fmt.Errorf("%s would round it; round it yourself, or widen the column", TypeName(t))
}

func isDigit(c byte) bool { return c-'0' < 10 }
