package javazone

import (
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestLoad(t *testing.T) {
	july := time.Date(2024, time.July, 1, 0, 0, 0, 0, time.UTC)
	for name, want := range map[string]string{
		"UTC": "+00:00", "Asia/Shanghai": "+08:00", "PST": "-07:00", "GMT+8": "+08:00", "GMT-03:30": "-03:30", "-00:30": "-00:30", "+0545": "+05:45",
	} {
		if zone, err := Load(name); err != nil || july.In(zone).Format("-07:00") != want {
			t.Errorf("%s is %v, %v; want %s", name, zone, err, want)
		}
	}
	for _, name := range []string{"", "Local", "Mars/Olympus", "../UTC", "GMT+24", "8"} {
		if zone, err := Load(name); err == nil {
			t.Errorf("%q is the zone %v", name, zone)
		}
	}
}

func TestInstant(t *testing.T) {
	for _, c := range []struct{ zone, wall, want string }{
		{"America/New_York", "2024-03-10 01:59:59", "2024-03-10 06:59:59"},
		{"America/New_York", "2024-03-10 02:30:00", "2024-03-10 07:30:00"}, // skipped
		{"America/New_York", "2024-03-10 03:00:00", "2024-03-10 07:00:00"},
		{"America/New_York", "2024-11-03 01:30:00", "2024-11-03 05:30:00"}, // read twice
		{"America/New_York", "2024-11-03 02:00:00", "2024-11-03 07:00:00"},
		{"Europe/Berlin", "2024-03-31 02:30:00", "2024-03-31 01:30:00"},
		{"Europe/Berlin", "2024-10-27 02:30:00", "2024-10-27 00:30:00"},
	} {
		instant := Instant(must.Get(Load(c.zone)), must.Get(time.Parse(time.DateTime, c.wall)).UnixMilli())
		if got := time.UnixMilli(instant).UTC().Format(time.DateTime); got != c.want {
			t.Errorf("%s in %s is %s UTC, want %s", c.wall, c.zone, got, c.want)
		}
	}
}
