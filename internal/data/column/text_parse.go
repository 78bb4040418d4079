package column

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errForm   = errors.New("it has another form")
	errRange  = errors.New("it is out of range")
	errDigits = errors.New("it has too many fractional digits")

	floatForm   = regexp.MustCompile(`^(?:NaN|[+-]?(?:Infinity|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?))$`)
	decimalForm = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?$`)
	dateForm    = regexp.MustCompile(`^(\d{4}|[+-]\d{4,9})-(\d\d)-(\d\d)$`)
	timeForm    = regexp.MustCompile(`^(\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?$`)
)

// ParseText appends the atomic value that AppendText shows as text. It also
// takes shorter spellings of the same value: fewer fractional digits, no seconds,
// no time, no Z, and a space for the T. It never rounds a DECIMAL or a time, and
// it leaves v as it was if it fails.
func ParseText(v *Vector, text string) error {
	if err := parseText(v, text); err != nil {
		nullable := *v.Type
		nullable.NotNull = false
		return fmt.Errorf("%q is not a value of type %s: %w", text, &nullable, err)
	}
	return nil
}

func parseText(v *Vector, text string) error {
	switch v.Type.Kind {
	case spec.Char, spec.VarChar:
		v.AppendString(text)
		return nil
	case spec.Binary, spec.VarBinary, spec.Blob:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return errors.New("it is not base64")
		}
		v.AppendBytes(data)
		return nil
	case spec.Float, spec.Double:
		return parseFloat(v, text)
	case spec.Decimal:
		return parseDecimal(v, text)
	case spec.Timestamp, spec.TimestampLTZ:
		return parseTimestamp(v, text)
	}
	n, err := parseInt(v.Type, text)
	if err == nil {
		v.AppendInt(n)
	}
	return err
}

var integerWidths = map[spec.Kind]int{spec.TinyInt: 8, spec.SmallInt: 16, spec.Int: 32, spec.BigInt: 64}

func parseInt(t *spec.DataType, text string) (int64, error) {
	switch t.Kind {
	case spec.Boolean:
		switch strings.ToLower(text) {
		case "true":
			return 1, nil
		case "false":
			return 0, nil
		}
		return 0, errForm
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		n, err := strconv.ParseInt(text, 10, integerWidths[t.Kind])
		return n, numberError(err)
	case spec.Date:
		days, err := parseDate(text)
		if days != int64(int32(days)) {
			return 0, errRange
		}
		return days, err
	case spec.Time:
		nanos, err := parseTime(text, min(t.Precision, 3)) // stored in ms, whatever the precision
		return nanos / 1e6, err
	default:
		return 0, errors.New("only atomic types are read from text")
	}
}

func numberError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return errRange
	default:
		return errForm
	}
}

func parseFloat(v *Vector, text string) error {
	if !floatForm.MatchString(text) {
		return errForm
	}
	bitSize := 64
	if v.Type.Kind == spec.Float {
		bitSize = 32
	}
	f, err := strconv.ParseFloat(text, bitSize)
	if err == nil {
		v.AppendFloat(f)
	}
	return numberError(err)
}

func parseDecimal(v *Vector, text string) error {
	parts := decimalForm.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return errForm
	}
	whole, fraction := strings.TrimLeft(parts[2], "0"), strings.TrimRight(parts[3], "0")
	switch t := v.Type; {
	case len(fraction) > t.Scale:
		return errDigits
	case len(whole)+t.Scale > min(t.Precision, 38):
		return errRange
	}
	n, _ := new(big.Int).SetString(parts[1]+"0"+whole+fraction+strings.Repeat("0", v.Type.Scale-len(fraction)), 10)
	if v.Layout == Int {
		v.AppendInt(n.Int64())
		return nil
	}
	low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	v.AppendWide(n.Rsh(n, 64).Int64(), low)
	return nil
}

// atoi reads digits that a pattern has matched. A part that is absent is 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func parseDate(text string) (days int64, _ error) {
	parts := dateForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, errForm
	}
	month, day := time.Month(atoi(parts[2])), atoi(parts[3])
	date := time.Date(atoi(parts[1]), month, day, 0, 0, 0, 0, time.UTC)
	if date.Month() != month || date.Day() != day {
		return 0, errors.New("there is no such day")
	}
	return date.Unix() / 86400, nil
}

func parseTime(text string, precision int) (nanos int64, _ error) {
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, errForm
	}
	hour, minute, second, fraction := atoi(parts[1]), atoi(parts[2]), atoi(parts[3]), strings.TrimRight(parts[4], "0")
	switch {
	case hour > 23 || minute > 59 || second > 59:
		return 0, errRange
	case len(fraction) > precision:
		return 0, errDigits
	}
	return int64((hour*60+minute)*60+second)*1e9 + int64(atoi((fraction + "000000000")[:9])), nil
}

func parseTimestamp(v *Vector, text string) error {
	if v.Type.Kind == spec.TimestampLTZ {
		text = strings.TrimSuffix(text, "Z")
	}
	date, clock := text, "00:00"
	if at := strings.IndexAny(text, "T "); at >= 0 {
		date, clock = text[:at], text[at+1:]
	}
	days, err := parseDate(date)
	if err != nil {
		return err
	}
	nanos, err := parseTime(clock, v.Type.Precision)
	if err != nil {
		return err
	}
	millis := days*valuetext.MillisPerDay + nanos/1e6
	if back, _ := valuetext.FloorDiv(millis, valuetext.MillisPerDay); back != days {
		return errRange
	}
	v.AppendInstant(millis, int32(nanos%1e6))
	return nil
}
