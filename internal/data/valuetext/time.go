package valuetext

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
	// Count in eras of 400 years that start on 1 March, so leap days come last. The steps
	// are from Neri and Schneider, "Euclidean affine functions and their application to calendar algorithms".
	era, dayOfEra := FloorDiv(days+719468, 146097)
	quarterDays := 4*uint32(dayOfEra) + 3
	century, years := quarterDays/146097, uint64(quarterDays%146097|3)*2939745
	dayOfYear := uint32(years) / (4 * 2939745)
	months := 2141*dayOfYear + 197913
	var january uint32 // 1 in the two months that belong to the next year
	if dayOfYear >= 306 {
		january = 1
	}
	year := era*400 + int64(100*century+uint32(years>>32)+january)
	month, day := uint64(months>>16-12*january), uint64(months&0xffff/2141+1)
	if uint64(year) > 9999 {
		if year > 0 {
			dst = append(dst, '+')
		}
		dst, magnitude := appendSign(dst, year)
		dst = appendDigits(dst, magnitude, max(digitCount(magnitude), 4))
		return appendDigits(append(appendDigits(append(dst, '-'), month, 2), '-'), day, 2)
	}
	text := splitPairs(uint64(uint32(year)/100)|uint64(uint32(year)%100)<<16|month<<32|day<<48) | zeros
	dst = appendWord(dst, text&0xffffffff|'-'<<32|text>>32&0xffff<<40|'-'<<56, 8)
	return appendWord(dst, text>>48, 2)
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
