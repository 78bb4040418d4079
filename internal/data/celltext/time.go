package celltext

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	errDate      = errors.New("it is not a date; write it as 2026-01-31")
	errClock     = errors.New("it is not a time of day; write it as 23:59:00")
	errNoSuchDay = errors.New("there is no such day")
	errShortYear = errors.New("its year needs four digits")
	errDateOrder = fmt.Errorf("%w: say which number is the day with as/dayfirst or as/monthfirst", ErrAmbiguous)
	errZone      = errors.New("its time zone is not Z, UTC or an offset such as +02:00")
)

const nanosPerMilli = int64(time.Millisecond)

// cursor is the text that is still to be read.
type cursor []byte

func (c *cursor) take(b byte) bool {
	if len(*c) == 0 || (*c)[0] != b {
		return false
	}
	*c = (*c)[1:]
	return true
}

// takeWord takes one of some words in lower case, in any letter case.
func (c *cursor) takeWord(words ...string) bool {
	for _, word := range words {
		if len(*c) >= len(word) && bytes.EqualFold((*c)[:len(word)], []byte(word)) {
			*c = (*c)[len(word):]
			return true
		}
	}
	return false
}

func (c *cursor) skipSpace() {
	for c.take(' ') || len(*c) > 0 && (*c)[0] >= 0x80 && c.takeWord("\u00a0", "\u202f") {
	}
}

// number takes up to most digits.
func (c *cursor) number(most int) (value, digits int) {
	text := *c
	for ; digits < min(len(text), most) && isDigit(text[digits]); digits++ {
		value = value*10 + int(text[digits]-'0')
	}
	*c = text[digits:]
	return value, digits
}

// datePart is one of the three in a date.
type datePart struct {
	value, digits   int
	signed, isMonth bool
}

func (p datePart) isYear() bool  { return p.digits == 4 || p.signed && p.digits > 4 }
func (p datePart) isSmall() bool { return !p.signed && (p.digits == 1 || p.digits == 2) }

func (c *cursor) datePart() (p datePart) {
	negative := c.take('-')
	p.signed = negative || c.take('+')
	if p.value, p.digits = c.number(9); negative {
		p.value = -p.value
	}
	if p.digits == 0 && !p.signed {
		p.value = c.monthName()
		p.isMonth = p.value > 0
	} else if p.isSmall() && len(*c) > 1 && (*c)[0] >= 'N' && !isDigit((*c)[1]) {
		c.takeWord("st", "nd", "rd", "th")
	}
	return p
}

// monthName takes an English name, or three letters or more of one, and returns 0 if there is none.
func (c *cursor) monthName() int {
	n := 0
	for n < len(*c) && (*c)[n]|0x20-'a' < 26 {
		n++
	}
	for month := time.January; month <= time.December && n >= 3; month++ {
		if name := month.String(); n <= len(name) && strings.EqualFold(name[:n], string((*c)[:n])) {
			*c = (*c)[n:]
			return int(month)
		}
	}
	return 0
}

// dateMark takes what parts the numbers of a date, and returns its first byte.
func (c *cursor) dateMark() (mark byte) {
	if len(*c) == 0 {
		return 0
	}
	mark = (*c)[0]
	if c.take('-') || c.take('/') || c.take('.') || c.take(',') || c.take(' ') {
		c.skipSpace()
		return mark
	}
	if c.takeWord("年", "月") {
		return mark
	}
	return 0
}

func (c *cursor) date(style Style) (days int64, _ error) {
	if t := *c; len(t) == dateLength || len(t) > dateLength && !isDigit(t[dateLength]) {
		if days, ok := isoDate([dateLength]byte(t)); ok {
			*c = t[dateLength:]
			return days, nil
		}
	}
	first := c.datePart()
	if first.digits == 8 && !first.signed {
		return civilDays(first.value/10000, first.value/100%100, first.value%100)
	}
	mark := c.dateMark()
	second := c.datePart()
	secondMark := c.dateMark()
	third := c.datePart()
	switch {
	case mark == 0 || secondMark == 0 || !second.isSmall() && !second.isMonth:
		return 0, errDate
	case first.isYear() && third.isSmall():
		c.takeWord("日")
		return civilDays(first.value, second.value, third.value)
	case third.isSmall() && (first.isSmall() || first.isMonth):
		return 0, errShortYear
	case !third.isYear():
		return 0, errDate
	case first.isMonth && second.isSmall():
		return civilDays(third.value, first.value, second.value)
	case !first.isSmall():
		return 0, errDate
	case second.isMonth || style.DayFirst || mark == '.' && secondMark == '.' && !style.MonthFirst:
		return civilDays(third.value, second.value, first.value)
	case style.MonthFirst:
		return civilDays(third.value, first.value, second.value)
	default:
		return 0, errDateOrder
	}
}

// months has the days of each month in a common year, and those before it in a year that starts
// in March, so that leap days come last. January and February are in the year before.
var months = [...]struct{ days, before, yearsBack int }{
	1: {31, 306, 1}, {28, 337, 1}, {31, 0, 0}, {30, 31, 0}, {31, 61, 0}, {30, 92, 0},
	{31, 122, 0}, {31, 153, 0}, {30, 184, 0}, {31, 214, 0}, {30, 245, 0}, {31, 275, 0},
}

// civilDays counts from 1970, in the proleptic Gregorian calendar.
func civilDays(year, month, day int) (int64, error) {
	if month < 1 || month > 12 || day < 1 || day > months[month].days && time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return 0, errNoSuchDay
	}
	era, years := valuetext.FloorDiv(int64(year-months[month].yearsBack), 400)
	return era*146097 + years*365 + years/4 - years/100 + int64(months[month].before+day-1) - 719468, nil
}

// clockParts takes H:MM or H:MM:SS.
func (c *cursor) clockParts() (hour, minute, second int, hasSeconds, ok bool) {
	if t := *c; len(t) >= 8 {
		if hour, minute, second, ok := threePairs(binary.LittleEndian.Uint64(t), ':'); ok {
			*c = t[8:]
			return hour, minute, second, true, true
		}
	}
	hour, digits := c.number(2)
	if digits == 0 || !c.take(':') {
		return 0, 0, 0, false, false
	}
	if minute, digits = c.number(2); digits == 2 && c.take(':') {
		second, digits = c.number(2)
		hasSeconds = true
	}
	return hour, minute, second, hasSeconds, digits == 2
}

// clock takes a time of day, with at most precision fractional digits that are not 0.
func (c *cursor) clock(t *spec.DataType, precision int) (nanos int64, _ error) {
	hour, minute, second, hasSeconds, ok := c.clockParts()
	if !ok {
		return 0, errClock
	} else if hasSeconds {
		if c.take('.') || c.take(',') {
			fraction, digits := c.number(9)
			if digits == 0 {
				return 0, errClock
			}
			for c.take('0') {
			}
			nanos = int64(fraction) * int64(powerOf10(9-digits))
			if countDigits(*c) > 0 || digits > precision && nanos%int64(powerOf10(9-precision)) != 0 {
				return 0, errDigits(t)
			}
		}
	}
	if c.skipSpace(); len(*c) > 1 {
		if pm := c.takeWord("pm", "p.m."); pm || c.takeWord("am", "a.m.") {
			if hour < 1 || hour > 12 {
				return 0, errClock
			}
			if hour %= 12; pm {
				hour += 12
			}
			c.skipSpace()
		}
	}
	if hour > 23 || minute > 59 || second > 59 {
		return 0, errClock
	}
	return int64((hour*60+minute)*60+second)*int64(time.Second) + nanos, nil
}

// zone takes all the rest, and returns its offset from UTC.
func (c *cursor) zone() (millis int64, _ error) {
	if c.takeWord("z", "utc", "gmt") && len(*c) == 0 {
		return 0, nil
	}
	sign := int64(1000)
	if c.take('-') {
		sign = -sign
	} else if !c.take('+') {
		return 0, errZone
	}
	hours, digits := c.number(2)
	seconds := hours * 3600
	for unit := 60; unit > 0 && len(*c) > 0; unit /= 60 {
		c.take(':')
		n, nDigits := c.number(2)
		if nDigits != 2 || n > 59 {
			return 0, errZone
		}
		seconds += n * unit
	}
	if digits == 0 || hours > 18 || len(*c) > 0 {
		return 0, errZone
	}
	return sign * int64(seconds), nil
}

func appendTime(v *column.Vector, text []byte) error {
	c := cursor(text)
	nanos, err := c.clock(v.Type, min(v.Type.Precision, 3)) // stored in ms, whatever the precision
	if err != nil {
		return err
	} else if len(c) > 0 {
		return errClock
	}
	v.AppendInt(nanos / nanosPerMilli)
	return nil
}

// appendMoment adds a DATE or a timestamp. An instant that names no zone is in zone.
func appendMoment(v *column.Vector, text []byte, style Style, zone *time.Location) error {
	c, t := cursor(text), v.Type
	days, err := c.date(style)
	if err != nil {
		return err
	}
	var nanos, offset int64
	if len(c) > 0 {
		if !c.take('T') && !c.take(' ') && !c.take(',') && !c.take('t') {
			return errDate
		}
		c.skipSpace()
		precision := t.Precision
		if t.Kind == spec.Date {
			precision = 9
		}
		if nanos, err = c.clock(t, precision); err != nil {
			return err
		}
	}
	if len(c) > 0 {
		if offset, err = c.zone(); err != nil {
			return err
		} else if t.Kind != spec.TimestampLTZ {
			return fmt.Errorf("it has a time zone, which %s does not keep", TypeName(t))
		}
	} else if t.Kind == spec.TimestampLTZ {
		if offset, err = offsetOf(zone, days*valuetext.MillisPerDay+nanos/nanosPerMilli); err != nil {
			return err
		}
	}
	switch millis := days*valuetext.MillisPerDay + nanos/nanosPerMilli; {
	case t.Kind == spec.Date && nanos != 0:
		return errors.New("it has a time of day, which DATE does not keep")
	case t.Kind == spec.Date && days == int64(int32(days)):
		v.AppendInt(days)
	case t.Kind == spec.Date || !sameDay(millis, days) || (millis-offset < millis) != (offset > 0):
		return errRange(t)
	default:
		v.AppendInstant(millis-offset, int32(nanos%nanosPerMilli))
	}
	return nil
}

// AppendInstant adds to a timestamp vector, if its precision holds the value.
func AppendInstant(v *column.Vector, millis int64, nanos int32) error {
	if _, part := valuetext.FloorDiv(millis, 1000); (part*nanosPerMilli+int64(nanos))%int64(powerOf10(9-v.Type.Precision)) != 0 {
		return errDigits(v.Type)
	}
	v.AppendInstant(millis, nanos)
	return nil
}

// offsetOf returns by how many ms the clocks of zone are ahead of UTC when they read wall, in epoch ms.
// It fails for a time that they skip or repeat. A nil zone is UTC.
func offsetOf(zone *time.Location, wall int64) (int64, error) {
	if zone == nil || zone == time.UTC {
		return 0, nil
	}
	at := func(instant int64) int64 { return javazone.WallClock(zone, instant) - instant }
	before, after := at(wall-valuetext.MillisPerDay), at(wall+valuetext.MillisPerDay)
	switch byBefore, byAfter := at(wall-before) == before, at(wall-after) == after; {
	case before == after || byBefore && !byAfter:
		return before, nil
	case byAfter && !byBefore:
		return after, nil
	default:
		return 0, fmt.Errorf("the clocks of %s skip or repeat that time; add its offset, such as +02:00", zone)
	}
}

// sameDay is false if millis has overflowed.
func sameDay(millis, days int64) bool {
	back, _ := valuetext.FloorDiv(millis, valuetext.MillisPerDay)
	return back == days
}
