package javazone

import "time"

// A wall clock is given as the epoch milliseconds at which a clock in UTC reads the same.

// WallClock returns what the zone's clocks read at an instant, as java.time has it.
func WallClock(zone *time.Location, instant int64) int64 {
	return instant + offsetMillis(zone, instant)
}

// Instant returns when the zone's clocks read wall, as LocalDateTime.atZone does:
// the first time if they read it twice, and by the old offset if they skip it.
// time.Date promises neither.
func Instant(zone *time.Location, wall int64) int64 {
	const day = 24 * 60 * 60 * 1000 // more than any offset
	byOld, byNew := wall-offsetMillis(zone, wall-day), wall-offsetMillis(zone, wall+day)
	if WallClock(zone, byOld) != wall && WallClock(zone, byNew) == wall {
		return byNew
	}
	return byOld
}

func offsetMillis(zone *time.Location, instant int64) int64 {
	_, seconds := time.UnixMilli(instant).In(zone).Zone()
	return int64(seconds) * 1000
}
