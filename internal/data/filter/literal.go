package filter

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// literal is a value that has not met its column yet.
type literal struct {
	token
	keyword string // DATE, TIME or TIMESTAMP, if one came before the string
}

// fit says how a literal lies among the values that a column can hold. It keeps
// conditions such as id < 1.5 exact.
type fit uint8

const (
	exact       fit = iota
	roundedDown     // between the value appended and the next
	belowAll        // nothing was appended
	aboveAll        // nothing was appended
)

func isText(t *spec.DataType) bool   { return t.Kind == spec.Char || t.Kind == spec.VarChar }
func isBinary(t *spec.DataType) bool { return t.Kind == spec.Binary || t.Kind == spec.VarBinary }

var integerBits = map[spec.Kind]uint{spec.TinyInt: 8, spec.SmallInt: 16, spec.Int: 32, spec.BigInt: 64}

// appendTo converts the literal to the field's type.
func (l literal) appendTo(v *column.Vector, field spec.Field) (result fit, err error) {
	isString := l.kind == tokenString && l.keyword == ""
	isNumber := isString || l.kind == tokenNumber
	var ok bool
	var wanted string
	switch t := field.Type; {
	case isText(t):
		wanted, ok = "text in single quotes", isString
		v.AppendString(l.text)
	case isBinary(t):
		wanted, ok = "bytes such as X'00ff'", l.kind == tokenBinary
		v.AppendString(l.text)
	case t.Kind == spec.Boolean:
		wanted, ok = "TRUE or FALSE", (isString || l.kind == tokenWord) && column.ParseText(v, strings.ToLower(l.text)) == nil
	case t.Kind == spec.Float || t.Kind == spec.Double:
		wanted, ok = "a number in its range, 'NaN' or 'Infinity'", isNumber && appendFloat(v, l.text)
	case t.Kind == spec.Decimal || integerBits[t.Kind] > 0:
		wanted = "a number"
		if number := parseNumber(l.text); isNumber && number != nil {
			result, ok = appendExact(v, number), true
		}
	case temporalExamples[t.Kind] != "":
		wanted = "a valid value such as " + temporalExamples[t.Kind]
		if l.kind == tokenString && (l.keyword == "" || (l.keyword == "TIME") == (t.Kind == spec.Time)) {
			result, ok = appendTemporal(v, l.text)
		}
	default:
		return 0, l.errorf("column %q is %s, which only IS NULL and IS NOT NULL can test", field.Name, t)
	}
	if !ok {
		return 0, l.errorf("column %q is %s, so this must be %s", field.Name, field.Type, wanted)
	}
	return result, nil
}

// maxExponent keeps 1e999999999 from taking memory.
const maxExponent = 1000

// parseNumber returns nil unless text is a decimal number.
func parseNumber(text string) *big.Rat {
	if text == "" || numberSyntax.FindString(text) != text {
		return nil
	}
	if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxExponent || n < -maxExponent {
			return nil
		}
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func powerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// appendExact adds to an integer or DECIMAL vector.
func appendExact(v *column.Vector, number *big.Rat) fit {
	one := big.NewInt(1)
	var lowest, highest big.Int
	if bits := integerBits[v.Type.Kind]; bits > 0 {
		lowest.Lsh(big.NewInt(-1), bits-1)
		highest.Not(&lowest)
	} else {
		highest.Sub(powerOfTen(v.Type.Precision), one)
		lowest.Neg(&highest)
	}
	floor := new(big.Int).Mul(number.Num(), powerOfTen(v.Type.Scale))
	_, remainder := floor.DivMod(floor, number.Denom(), new(big.Int))
	switch {
	case floor.Cmp(&lowest) < 0:
		return belowAll
	case floor.Cmp(&highest) > 0:
		return aboveAll
	case v.Layout == column.Wide:
		low := new(big.Int).And(floor, new(big.Int).SetUint64(math.MaxUint64))
		v.AppendWide(new(big.Int).Rsh(floor, 64).Int64(), low.Uint64())
	default:
		v.AppendInt(floor.Int64())
	}
	if remainder.Sign() != 0 {
		return roundedDown
	}
	return exact
}

// appendFloat rounds to the column's width, so that a FLOAT equals the text that shows it.
func appendFloat(v *column.Vector, text string) bool {
	bits := 64
	if v.Type.Kind == spec.Float {
		bits = 32
	}
	f, err := strconv.ParseFloat(text, bits)
	if f == 0 {
		f = 0 // not -0
	}
	v.AppendFloat(f)
	return err == nil
}

var (
	temporalExamples = map[spec.Kind]string{
		spec.Date: "'2026-01-31'", spec.Time: "'09:30:00'",
		spec.Timestamp: "'2026-01-31 09:30:00', with no zone", spec.TimestampLTZ: "'2026-01-31 09:30:00+01:00'",
	}
	// Fractions stop at nanoseconds, where time.Parse would drop digits silently.
	temporalSyntax = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$`)
)

// appendTemporal takes ISO 8601 with its later parts optional. Without a zone,
// an instant is in UTC, as it is shown.
func appendTemporal(v *column.Vector, text string) (fit, bool) {
	full := text
	if v.Type.Kind == spec.Time {
		full = "1970-01-01T" + text
	}
	parts := temporalSyntax.FindStringSubmatch(full)
	if parts == nil { // years beyond four digits, as rows show them
		return exact, strings.IndexAny(text, "+-") != 4 && v.Type.Kind != spec.Time && column.ParseText(v, text) == nil
	}
	date, clock, seconds, zone := parts[1], parts[2], parts[3], strings.ReplaceAll(parts[4], ":", "")
	if zone != "" && v.Type.Kind != spec.TimestampLTZ {
		return exact, false
	}
	if zone == "" || zone == "Z" {
		zone = "+00"
	}
	if clock == "" {
		clock = "00:00"
	}
	if seconds == "" {
		seconds = ":00"
	}
	t, err := time.Parse("2006-01-02 15:04:05 -0700", date+" "+clock+seconds+" "+(zone + "00")[:5])
	if err != nil {
		return exact, false
	}
	rest := t.Nanosecond() % 1e6
	switch v.Type.Kind {
	case spec.Date:
		midnight := t.Truncate(24 * time.Hour)
		v.AppendInt(midnight.Unix() / (24 * 60 * 60))
		rest = t.Compare(midnight)
	case spec.Time:
		v.AppendInt(t.UnixMilli())
	default:
		v.AppendInstant(t.UnixMilli(), int32(rest))
		rest = 0
	}
	if rest != 0 {
		return roundedDown, true
	}
	return exact, true
}

// literalText spells value i so that it parses to itself.
func literalText(v *column.Vector, i int) string {
	switch t := v.Type; {
	case isBinary(t):
		return fmt.Sprintf("X'%x'", v.Bytes(i))
	case isText(t):
		return quote(string(v.Bytes(i)), "'")
	case temporalExamples[t.Kind] != "", v.Layout == column.Float && !isFinite(v.Floats[i]):
		return quote(string(column.AppendText(nil, v, i)), "'")
	}
	return string(column.AppendText(nil, v, i))
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }
