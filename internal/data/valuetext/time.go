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
	if uint64(year) <= 9999 {
		century, rest := year/100*2, year%100*2
		dst = append(dst, digitPairs[century], digitPairs[century+1], digitPairs[rest], digitPairs[rest+1])
	} else {
		if year > 0 {
			dst = append(dst, '+')
		}
		var magnitude uint64
		dst, magnitude = appendSign(dst, year)
		dst = appendDigits(dst, magnitude, max(digitCount(magnitude), 4))
	}
	return append(dst, '-', digitPairs[month*2], digitPairs[month*2+1], '-', digitPairs[day*2], digitPairs[day*2+1])
}

// AppendTime appends a time of day as 10:00:00, with exactly precision
// fractional digits. nanos are those within the millisecond. A value outside one
// day shows as it is, such as 25:00:00, and does not pass for another.
func AppendTime(dst []byte, millis int64, nanos int32, precision int) []byte {
	dst, magnitude := appendSign(dst, millis)
	seconds := magnitude / 1000
	hour, minute, second := seconds/3600, seconds/60%60*2, seconds%60*2
	if hour >= 100 {
		dst = appendDigits(dst, hour/100, digitCount(hour/100))
	}
	hour = hour % 100 * 2
	dst = append(dst, digitPairs[hour], digitPairs[hour+1], ':', digitPairs[minute], digitPairs[minute+1],
		':', digitPairs[second], digitPairs[second+1])
	if precision <= 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + min(precision, 9)
	switch fraction := magnitude % 1000; {
	case precision <= 3:
		return appendDigits(dst, fraction, 3)[:end]
	case precision <= 6:
		return appendDigits(dst, fraction*1e3+uint64(nanos)/1e3, 6)[:end]
	default:
		return appendDigits(dst, fraction*1e6+uint64(nanos), 9)[:end]
	}
}

// AppendTimestamp appends the date, the separator and the time.
func AppendTimestamp(dst []byte, millis int64, nanos int32, precision int, separator byte) []byte {
	days, millis := FloorDiv(millis, MillisPerDay)
	return AppendTime(append(AppendDate(dst, days), separator), millis, nanos, precision)
}
