package partition

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/spec"
)

const millisPerDay = 24 * 60 * 60 * 1000

// pythonZones are the endings of a TIMESTAMP WITH LOCAL TIME ZONE in pypaimon's
// paths, which depend on whether its datetime has a zone.
var pythonZones = []string{"+00:00", ""}

// jvm is what a Java writer's name for a partition depends on, besides its values.
type jvm struct {
	legacy   bool // partition.legacy-name
	zone     *time.Location
	before19 bool // the release of Java
}

// andOthers returns j, and then the others that may have written the same table. One
// at UTC is among them because paimonfs itself writes so when it is given no zone.
func (j jvm) andOthers() []jvm {
	all := []jvm{j, {j.legacy, j.zone, true}}
	if j.zone != time.UTC && !j.legacy {
		all = append(all, jvm{j.legacy, time.UTC, false}, jvm{j.legacy, time.UTC, true})
	}
	return all
}

// text spells v's first value as InternalRowPartitionComputer does: by the
// internal object's toString if legacy, else by a cast to STRING.
func (j jvm) text(v *column.Vector) (string, error) {
	switch kind := v.Type.Kind; {
	case j.legacy && (kind == spec.Date || kind == spec.Time):
		return strconv.FormatInt(v.Ints[0], 10), nil
	case j.legacy && v.Layout == column.Instant:
		return localDateTime(instant(v)), nil
	case j.legacy && (kind == spec.Binary || kind == spec.VarBinary):
		return "", refusal.Errorf(syscall.ENOTSUP, "Java names a binary partition at random unless partition.legacy-name is false")
	case j.before19 && kind == spec.Float && hasDigits(v.Floats[0]):
		return oldJavaFloat(v.Floats[0], 32), nil
	case j.before19 && kind == spec.Double && hasDigits(v.Floats[0]):
		return oldJavaFloat(v.Floats[0], 64), nil
	case v.Layout == column.Bytes:
		return string(v.Bytes(0)), nil
	case kind >= spec.Boolean && kind <= spec.BigInt, kind == spec.Decimal:
		return string(column.AppendText(nil, v, 0)), nil
	}
	toString, err := cast.NewIn(v.Type, column.StringType, j.zone)
	if err != nil {
		return "", err
	}
	text, err := toString(v)
	if err != nil {
		return "", err
	}
	return string(text.Bytes(0)), nil
}

func hasDigits(f float64) bool { return f != 0 && !math.IsNaN(f) && !math.IsInf(f, 0) }

// zonedReadings returns the instant, if any, for which text is the JVM's wall clock.
func (j jvm) zonedReadings(t *spec.DataType, text string) []*column.Vector {
	if j.legacy || t.Kind != spec.TimestampLTZ {
		return nil
	}
	wall, err := time.Parse(time.DateTime, text)
	if err != nil || !fitsPrecision(wall, t) {
		return nil
	}
	v := column.New(t, 1)
	v.AppendInstant(javazone.Instant(j.zone, wall.UnixMilli()), int32(wall.Nanosecond()%1e6))
	// A time that the clocks skip, or another writer's form, is not this JVM's.
	if spelled, err := j.text(v); err != nil || spelled != text {
		return nil
	}
	return []*column.Vector{v}
}

func instant(v *column.Vector) time.Time {
	t := time.UnixMilli(v.Ints[0]).UTC()
	if v.Layout == column.Instant {
		t = t.Add(time.Duration(v.Nanos[0]))
	}
	return t
}

// localDateTime is Java's LocalDateTime.toString.
func localDateTime(t time.Time) string {
	layout := "2006-01-02T15:04"
	switch nanos := t.Nanosecond(); {
	case nanos%1e3 != 0:
		layout += ":05.000000000"
	case nanos%1e6 != 0:
		layout += ":05.000000"
	case nanos != 0:
		layout += ":05.000"
	case t.Second() != 0:
		layout += ":05"
	}
	if t.Year() > 9999 {
		layout = "+" + layout
	}
	return t.Format(layout)
}

// pythonText is Python's str of v's first value.
func pythonText(v *column.Vector, zone string) string {
	switch v.Type.Kind {
	case spec.Boolean:
		if v.Ints[0] != 0 {
			return "True"
		}
		return "False"
	case spec.Float, spec.Double:
		return pythonFloat(v.Floats[0])
	case spec.Decimal:
		return pythonDecimal(string(column.AppendText(nil, v, 0)), v.Type.Scale)
	case spec.Binary, spec.VarBinary:
		return pythonBytes(v.Bytes(0))
	case spec.Time:
		return pythonTime(instant(v), time.TimeOnly)
	case spec.Timestamp:
		return pythonTime(instant(v), time.DateTime)
	case spec.TimestampLTZ:
		return pythonTime(instant(v), time.DateTime) + zone
	default:
		return string(column.AppendText(nil, v, 0))
	}
}

func pythonTime(t time.Time, layout string) string {
	if t.Nanosecond() >= 1e3 {
		layout += ".000000"
	}
	return t.Format(layout)
}

func pythonFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

// pythonDecimal respells a plain decimal: below 1e-6 Python uses an exponent.
func pythonDecimal(plain string, scale int) string {
	unsigned := strings.TrimPrefix(plain, "-")
	digits := strings.TrimLeft(strings.Replace(unsigned, ".", "", 1), "0")
	if digits == "" {
		digits = "0"
	}
	exponent := len(digits) - 1 - scale
	if exponent >= -6 {
		return plain
	}
	sign := plain[:len(plain)-len(unsigned)]
	return fmt.Sprintf("%s%sE%d", sign, strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), exponent)
}

func pythonBytes(value []byte) string {
	quote := byte('\'')
	if bytes.IndexByte(value, '\'') >= 0 && bytes.IndexByte(value, '"') < 0 {
		quote = '"'
	}
	out := []byte{'b', quote}
	for _, c := range value {
		switch named := strings.IndexByte("\t\n\r", c); {
		case c == quote || c == '\\':
			out = append(out, '\\', c)
		case named >= 0:
			out = append(out, '\\', "tnr"[named])
		case c < ' ' || c >= 0x7f:
			out = fmt.Appendf(out, `\x%02x`, c)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, quote))
}

// readings returns the values that text might spell, the readable reading first.
// It is lenient, so the caller spells each one again to check it.
func readings(t *spec.DataType, text string) []*column.Vector {
	var found []*column.Vector
	for _, candidate := range append([]string{text}, respellings(t, text)...) {
		if v := column.New(t, 1); column.ParseText(v, candidate) == nil {
			found = append(found, v)
		}
	}
	v := column.New(t, 1)
	number, notNumber := strconv.ParseInt(text, 10, 32)
	switch t.Kind {
	case spec.Date:
		if notNumber == nil {
			v.AppendInt(number)
		}
	case spec.Time:
		if clock, err := time.Parse(time.TimeOnly, text); err == nil {
			v.AppendInt(clock.AddDate(1970, 0, 0).UnixMilli())
		} else if notNumber == nil && number >= 0 && number < millisPerDay {
			v.AppendInt(number)
		}
	case spec.Timestamp, spec.TimestampLTZ:
		for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.DateTime, time.DateTime + "Z07:00"} {
			if at, err := time.Parse(layout, text); err == nil && fitsPrecision(at, t) {
				v.AppendInstant(at.UnixMilli(), int32(at.Nanosecond()%1e6))
				break
			}
		}
	case spec.Binary, spec.VarBinary:
		v.AppendString(text)
	}
	if v.Len > 0 {
		found = append(found, v)
	}
	return found
}

// fitsPrecision reports whether a partition row of type t can hold the time.
func fitsPrecision(at time.Time, t *spec.DataType) bool {
	return at.Nanosecond()%int(math.Pow10(9-min(max(t.Precision, 3), 9))) == 0
}

// respellings turns Java's and Python's numbers and booleans into readable ones.
func respellings(t *spec.DataType, text string) []string {
	switch t.Kind {
	case spec.Boolean:
		return []string{strings.ToLower(text)}
	case spec.Float, spec.Double:
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			v := column.New(t, 1)
			v.AppendFloat(f)
			return []string{string(column.AppendText(nil, v, 0))}
		}
	case spec.Decimal:
		// A long exponent would be costly, and no DECIMAL has one.
		if _, exponent, found := strings.Cut(text, "E"); found && len(exponent) <= 3 {
			if number, ok := new(big.Rat).SetString(text); ok {
				return []string{number.FloatString(t.Scale)}
			}
		}
	}
	return nil
}
