package valuetext

import "encoding/binary"

// MillisPerDay is the length of a day: Paimon has no leap seconds.
const MillisPerDay = 86_400_000

// FloorDiv divides by a positive unit so that the remainder is never negative.
func FloorDiv(n, unit int64) (quotient, remainder int64) {
	quotient, remainder = n/unit, n%unit
	if remainder < 0 {
		return quotient - 1, remainder + unit
	}
	return quotient, remainder
}

// AppendDate appends a day since 1970 as 2024-01-31, in the proleptic Gregorian
// calendar. As in ISO 8601, a year outside 0 to 9999 has a sign.
func AppendDate(dst []byte, days int64) []byte {
	if uint64(days-nearStart) >= nearDays {
		return appendAnyDate(dst, days)
	}
	quarterDays := 4*uint32(days-nearStart) + 3
	rest := near.monthDays[quarterDays%1461/4]
	year := near.years[quarterDays/1461+uint32(rest>>48)]
	return appendWord(appendWord(dst, uint64(year)|rest<<32, 8), rest>>32, 2)
}

// From March 1900 to February 2100 every fourth year is a leap year.
const nearStart, nearDays = -25508, 200*1461/4 - 1

// near has the text of those dates, which is much faster to look up than to work out.
var near = newDateTexts()

type dateTexts struct {
	years     [201]uint32
	monthDays [366]uint64 // as -01-31, from 1 March; the seventh byte is 1 where the next year has begun
}

func newDateTexts() (t dateTexts) {
	for i := range t.years {
		t.years[i] = uint32(eightDigits(uint64(1900+i))>>32) | zeros>>32
	}
	const march1999 = 10651
	for i := range t.monthDays {
		text := appendAnyDate(nil, march1999+int64(i))
		t.monthDays[i] = binary.LittleEndian.Uint64(append(text[4:], text[0]-'1', 0))
	}
	return t
}

func appendAnyDate(dst []byte, days int64) []byte {
	// Count in eras of 400 years that start on 1 March, so leap days come last.
	era, rest := FloorDiv(days+719468, 146097)
	dayOfEra := uint32(rest)
	yearOfEra := (dayOfEra - dayOfEra/1460 + dayOfEra/36524 - dayOfEra/146096) / 365
	dayOfYear := dayOfEra - (365*yearOfEra + yearOfEra/4 - yearOfEra/100)
	fromMarch := (5*dayOfYear + 2) / 153
	year, month, day := era*400+int64(yearOfEra), fromMarch+3, dayOfYear-(153*fromMarch+2)/5+1
	if month > 12 {
		year, month = year+1, month-12
	}
	if year > 9999 {
		dst = append(dst, '+')
	}
	dst, magnitude := appendSign(dst, year)
	dst = appendDigits(dst, magnitude, max(digitCount(magnitude), 4))
	return append(dst, '-', digitPairs[month*2], digitPairs[month*2+1], '-', digitPairs[day*2], digitPairs[day*2+1])
}

// AppendTime appends a time of day as 10:00:00, with exactly precision
// fractional digits. nanos are those within the millisecond. A value outside one
// day shows as it is, such as 25:00:00, and does not pass for another.
func AppendTime(dst []byte, millis int64, nanos int32, precision int) []byte {
	dst, magnitude := appendSign(dst, millis)
	seconds := magnitude / 1000
	hour, rest := seconds/3600, uint32(seconds%3600)
	if hour >= 100 {
		dst, hour = AppendInt(dst, int64(hour/100)), hour%100
	}
	text := splitPairs(hour|uint64(rest/60)<<16|uint64(rest%60)<<32) | zeros
	dst = appendWord(dst, text&0xffff|':'<<16|text&0xffff0000<<8|':'<<40|text>>32<<48, 8)
	if precision <= 0 {
		return dst
	}
	fraction := magnitude%1000*1e6 + uint64(nanos)
	if dst = appendWord(append(dst, '.'), eightDigits(fraction/10)|zeros, min(precision, 8)); precision > 8 {
		dst = append(dst, byte('0'+fraction%10))
	}
	return dst
}

// AppendTimestamp appends the date, the separator and the time.
func AppendTimestamp(dst []byte, millis int64, nanos int32, precision int, separator byte) []byte {
	days, millis := FloorDiv(millis, MillisPerDay)
	return AppendTime(append(AppendDate(dst, days), separator), millis, nanos, precision)
}
