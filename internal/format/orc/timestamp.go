package orc

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
)

// timestampValues reads seconds since 2015 began in the writer's zone, and
// nanoseconds. It gives a timestamp's wall clock in that zone, as Java's
// TimestampTreeReader does in a JVM at UTC. An instant is stored in UTC, but see Select.
//
// Neither these nor dates are converted between the hybrid and the proleptic
// calendar, whichever the footer names: Paimon takes the stored count of days as it is.
type timestampValues struct {
	fixedSize
	stored         *orcType
	seconds, nanos *runs[int64]
	zone           *zone // whose offset is added
	epoch          int64 // when the count of seconds began
}

func (r *timestampValues) start(s *stripe) (err error) {
	r.seconds, r.nanos = s.openInts(r.stored, dataStream, true), s.openInts(r.stored, secondaryStream, false)
	if r.stored.kind == kindInstant {
		r.zone, r.epoch = s.file.instantShift, utc.epoch
		return nil
	}
	// A stripe that names no zone is in the reader's, which is UTC.
	if r.zone, err = loadZone(cmp.Or(s.writerZone, "UTC")); err == nil {
		r.epoch = r.zone.epoch
	}
	return err
}

// nanoUnits restores the trailing zeros whose number the low 3 bits give.
var nanoUnits = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// maxSeconds keeps milliseconds within an int64.
const maxSeconds = 9e15

func (r *timestampValues) read(v *column.Vector, n int, _ []bool) error {
	seconds, err := r.seconds.take(n)
	if err != nil {
		return err
	}
	encodedNanos, err := r.nanos.take(n)
	if err != nil {
		return err
	}
	v.Ints, v.Nanos = slices.Grow(v.Ints, n)[:n], slices.Grow(v.Nanos, n)[:n]
	for i, second := range seconds {
		digits := encodedNanos[i] >> 3
		nanos := digits * nanoUnits[encodedNanos[i]&7]
		if !within(digits, 1e9) || !within(nanos, 1e9) || !within(second, maxSeconds) {
			return errors.New("a timestamp is out of range")
		}
		second += r.epoch
		// Before 1970 a time with a fraction is stored one second late. Arrow makes
		// up for that with a negative fraction; Java leaves it to the reader.
		if nanos < 0 {
			second, nanos = second-1, nanos+1e9
		} else if second < 0 && nanos >= 1e6 {
			second--
		}
		if r.zone.location != time.UTC { // spares the call
			second += r.zone.offset(second)
		}
		v.Ints[i], v.Nanos[i] = second*1000+int64(uint32(nanos)/1e6), int32(uint32(nanos)%1e6)
	}
	return nil
}

func within(n, bound int64) bool { return -bound < n && n < bound }

// zone gives the offsets of java.util.TimeZone, in seconds.
type zone struct {
	location *time.Location
	standard int64 // today's offset outside summer time
	epoch    int64 // when 2015 began here
}

// zoneHistoryStart is 1900. Before it, Java's zones have today's standard offset
// rather than local mean time.
const zoneHistoryStart = -2208988800

func (z *zone) offset(second int64) int64 {
	if second < zoneHistoryStart {
		return z.standard
	}
	_, offset := time.Unix(second, 0).In(z.location).Zone()
	return int64(offset)
}

// zones holds a *zone for each name that has resolved.
var zones sync.Map

func loadZone(name string) (*zone, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*zone), nil
	}
	location, err := javazone.Load(name)
	if err != nil {
		return nil, refusal.Errorf(syscall.ENOTSUP, "the writer's time zone %.60q is unknown", name)
	}
	z := newZone(location)
	zones.Store(name, z)
	return z, nil
}

var utc = newZone(time.UTC)

func newZone(location *time.Location) *zone {
	_, january := time.Date(2100, time.January, 1, 0, 0, 0, 0, location).Zone()
	_, july := time.Date(2100, time.July, 1, 0, 0, 0, 0, location).Zone()
	return &zone{
		location: location,
		standard: int64(min(january, july)),
		epoch:    time.Date(2015, time.January, 1, 0, 0, 0, 0, location).Unix(),
	}
}
