package cast

import (
	"cmp"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errSyntax = errors.New("a stored value does not have that form")
	errRange  = errors.New("a stored value is out of range")
)

// The forms that Java's BinaryStringUtils and DateTimeUtils take.
var (
	wholeForm   = regexp.MustCompile(`^-?\d+$`)
	decimalForm = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$`)
	floatForm   = regexp.MustCompile(`^[+-]?(?:NaN|Infinity|(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|0[xX][[:xdigit:].]+[pP][+-]?\d+)[fFdD]?)$`)
	dateForm    = regexp.MustCompile(`^\s*(\d+)\s*(?:-\s*(\d+)\s*(?:-\s*(\d+)\s*)?)?$`)
	timeForm    = regexp.MustCompile(
		`^\s*(\d+)\s*(?::\s*(\d+)\s*(?::\s*(\d+)\s*(?:\.([^+-]*))?)?)?(?:([+-])\s*(\d+)\s*(?::\s*(\d+)\s*)?)?$`)
	timestampForm = regexp.MustCompile(`^(\d{4})-(\d\d?)?-(\d\d?)?(?:([ T])(\d\d?)?:(\d\d?)?(?::(\d\d?)?(?:\.(\d{0,9}))?)?)?$`)
)

func fromText(to *spec.DataType) rule {
	parse := parserAtUTC(to)
	if parse == nil {
		return nil
	}
	return func(out, in *column.Vector, i int) error { return parse(out, string(in.Bytes(i))) }
}

// Parser returns the cast from text to a type, for one value, in a JVM in zone. It
// appends nothing if it fails. It is nil for a type that is text, binary or nested.
func Parser(to *spec.DataType, zone *time.Location) func(out *column.Vector, text string) error {
	parse := parserAtUTC(to)
	if to.Kind != spec.TimestampLTZ || zone == time.UTC {
		return parse
	}
	return func(out *column.Vector, text string) error {
		err := parse(out, text)
		if err == nil {
			out.Ints[out.Len-1] = javazone.Instant(zone, out.Ints[out.Len-1])
		}
		return err
	}
}

func parserAtUTC(to *spec.DataType) (parse func(out *column.Vector, text string) error) {
	switch {
	case to.Kind == spec.Boolean:
		parse = parseBoolean
	case isInteger(to):
		parse = parseInteger
	case isFloat(to):
		parse = parseFloat
	case to.Kind == spec.Decimal:
		parse = parseDecimal
	case to.Kind == spec.Date:
		parse = parseDate
	case to.Kind == spec.Time:
		parse = parseTime
	case isTimestamp(to):
		parse = parseTimestamp
	}
	return parse
}

func parseBoolean(out *column.Vector, text string) error {
	switch strings.ToLower(text) {
	case "t", "true", "y", "yes", "1":
		out.AppendInt(1)
	case "f", "false", "n", "no", "0":
		out.AppendInt(0)
	default:
		return errSyntax
	}
	return nil
}

// parseInteger drops a fraction.
func parseInteger(out *column.Vector, text string) error {
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if hasPoint && (whole == "" || whole == "+" || whole == "-") {
		whole = "0"
	}
	n, err := strconv.ParseInt(whole, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) || strings.Trim(fraction, "0123456789") != "" {
		return errSyntax
	}
	if err != nil || column.Wrap(out.Type, n) != n {
		return errRange
	}
	out.AppendInt(n)
	return nil
}

func parseFloat(out *column.Vector, text string) error {
	text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' })
	if !floatForm.MatchString(text) {
		return errSyntax
	}
	if strings.HasSuffix(text, "NaN") {
		text = "NaN"
	}
	bits := 64
	if out.Type.Kind == spec.Float {
		bits = 32
	}
	f, err := strconv.ParseFloat(strings.TrimRight(text, "fFdD"), bits)
	if errors.Is(err, strconv.ErrSyntax) { // out of range is an infinity, as in Java
		return errSyntax
	}
	out.AppendFloat(f)
	return nil
}

// maxDecimalText bounds the work of parsing one decimal.
const maxDecimalText = 4096

func parseDecimal(out *column.Vector, text string) error {
	if len(text) > maxDecimalText {
		return errRange
	}
	parts := decimalForm.FindStringSubmatch(text)
	if parts == nil {
		return errSyntax
	}
	unscaled, ok := new(big.Int).SetString(parts[1]+parts[2]+parts[3], 10)
	if !ok {
		return errSyntax
	}
	exponent, err := numbers(parts[4])
	if err != nil {
		return err
	}
	out.AppendRoundedBig(unscaled, len(parts[3])-exponent[0])
	return nil
}

// numbers parses what a form has matched, as Java ints. An empty part is 0.
func numbers(parts ...string) ([]int, error) {
	values := make([]int, len(parts))
	for i, part := range parts {
		if part == "" {
			continue
		}
		n, err := strconv.ParseInt(part, 10, 32)
		if err != nil {
			return nil, errRange
		}
		values[i] = int(n)
	}
	return values, nil
}

func daysIn(year, month int) int {
	return time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// parseDate takes a count of days, or a date with or without its later parts and a time.
func parseDate(out *column.Vector, text string) error {
	if wholeForm.MatchString(text) {
		return parseInteger(out, text)
	}
	if space := strings.IndexByte(text, ' '); space > 0 {
		text = text[:space]
	}
	parts := dateForm.FindStringSubmatch(text)
	if parts == nil {
		return errSyntax
	}
	n, err := numbers(parts[1], cmp.Or(parts[2], "1"), cmp.Or(parts[3], "1"))
	if err != nil {
		return err
	}
	year, month, day := n[0], n[1], n[2]
	if year > 9999 || month < 1 || month > 12 || day < 1 || day > daysIn(year, month) {
		return errRange
	}
	out.AppendInt(time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).UnixMilli() / millisPerDay)
	return nil
}

// parseTime takes a count of milliseconds, or a time. Like Java it adds a zone's
// offset rather than subtract it, and checks no range.
func parseTime(out *column.Vector, text string) error {
	if wholeForm.MatchString(text) {
		return parseInteger(out, text)
	}
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil {
		return errSyntax
	}
	n, err := numbers(parts[1], parts[2], parts[3], parts[6], parts[7])
	if err != nil {
		return err
	}
	offset := n[3]*60 + n[4]
	if parts[5] == "-" {
		offset = -offset
	}
	seconds := (n[0]*60+n[1]+offset)*60 + n[2]
	out.AppendInt(column.Wrap(out.Type, int64(seconds*1000+roundedMillis(strings.TrimSpace(parts[4])))))
	return nil
}

// roundedMillis counts a character that is not a digit as 0.
func roundedMillis(fraction string) (millis int) {
	for i, unit := range [...]int{100, 10, 1} {
		if i < len(fraction) && fraction[i] >= '0' && fraction[i] <= '9' {
			millis += unit * int(fraction[i]-'0')
		}
	}
	if len(fraction) > 3 && fraction[3] >= '5' {
		millis++
	}
	return millis
}

// parseTimestamp resolves as Java's smart style does: a day past the month's end
// is its last, and 24:00:00 is the next midnight.
func parseTimestamp(out *column.Vector, text string) error {
	if out.Type.Kind == spec.Timestamp && wholeForm.MatchString(text) {
		return parseEpoch(out, text)
	}
	parts := timestampForm.FindStringSubmatch(text)
	if parts == nil || parts[4] == " " && strings.Count(text, ":") < 2 {
		return errSyntax
	}
	n, err := numbers(parts[1], cmp.Or(parts[2], "1"), cmp.Or(parts[3], "1"), parts[5], parts[6], parts[7], (parts[8] + "000000000")[:9])
	if err != nil {
		return err
	}
	year, month, day, hour, minute, second, nanos := n[0], n[1], n[2], n[3], n[4], n[5], n[6]
	isMidnight := hour == 24 && minute+second+nanos == 0
	if year < 1 || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 && !isMidnight || minute > 59 || second > 59 {
		return errRange
	}
	nanos -= nanos % int(tenTo(9-out.Type.Precision))
	t := time.Date(year, time.Month(month), min(day, daysIn(year, month)), hour, minute, second, nanos, time.UTC)
	out.AppendInstant(t.UnixMilli(), int32(nanos%1e6))
	return nil
}

// parseEpoch takes a count of the type's own units since 1970.
func parseEpoch(out *column.Vector, text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	switch p := out.Type.Precision; {
	case err != nil:
		return errRange
	case p%3 != 0:
		return errSyntax
	case p == 0:
		out.AppendInstant(n*1000, 0)
	default:
		unitsPerMilli := tenTo(p - 3)
		out.AppendInstant(floorDiv(n, unitsPerMilli), int32(floorMod(n, unitsPerMilli)*tenTo(9-p)))
	}
	return nil
}
