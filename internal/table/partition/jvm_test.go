package partition

import (
	"bytes"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestFloatsAsJava17And19SpellThem(t *testing.T) {
	for _, c := range []struct{ kind, readable, java19, java17 string }{
		{"FLOAT", "123456790", "1.2345679E8", "1.23456792E8"},
		{"FLOAT", "-2147483600", "-2.1474836E9", "-2.14748365E9"},
		{"DOUBLE", "2e23", "2.0E23", "1.9999999999999998E23"},
		{"DOUBLE", "282879384806159000", "2.82879384806159E17", "2.82879384806159008E17"},
	} {
		l := layoutOf(t, c.kind, true)
		row := rowOf(t, l, c.readable)
		if paths := must.Get(l.Paths(row)); !slices.Equal(paths[:2], []string{"k=" + c.java19, "k=" + c.java17}) {
			t.Errorf("%s %s lies in %q", c.kind, c.readable, paths)
		}
		if parsed, err := l.Row([]string{"k=" + c.java17}); !bytes.Equal(parsed, row) {
			t.Errorf("%s parses as %x, %v; want %x", c.java17, parsed, err, row)
		}
	}
}

func TestInstantsAsAJVMInAZoneSpellsThem(t *testing.T) {
	layoutIn := func(legacy bool) *Layout {
		l := layoutOf(t, "TIMESTAMP(0) WITH LOCAL TIME ZONE", legacy)
		l.writer.zone = must.Get(javazone.Load("America/New_York"))
		return l
	}
	for _, c := range []struct {
		legacy                 bool
		instant, dir, parsesAs string
	}{
		{true, "2024-07-01T02:00:00Z", "k=2024-07-01T02%3A00", "2024-07-01T02:00:00Z"},
		{false, "2024-07-01T02:00:00Z", "k=2024-06-30 22%3A00%3A00", "2024-07-01T02:00:00Z"},
		{false, "2024-11-03T05:30:00Z", "k=2024-11-03 01%3A30%3A00", "2024-11-03T05:30:00Z"},
		{false, "2024-11-03T06:30:00Z", "k=2024-11-03 01%3A30%3A00", "2024-11-03T05:30:00Z"},
	} {
		l := layoutIn(c.legacy)
		row := rowOf(t, l, c.instant)
		if got := must.Get(l.Path(row)); got != c.dir {
			t.Errorf("%s is written to %s, want %s", c.instant, got, c.dir)
		}
		if got, err := l.Row([]string{c.dir}); !bytes.Equal(got, rowOf(t, l, c.parsesAs)) {
			t.Errorf("%s parses as %x, %v; want %s", c.dir, got, err, c.parsesAs)
		}
		if got, err := l.Row(must.Get(l.Dirs(row))); !bytes.Equal(got, row) {
			t.Errorf("the readable name of %s parses as %x, %v", c.instant, got, err)
		}
		atUTC := must.Get(layoutOf(t, l.Fields[0].Type.String(), c.legacy).Path(row))
		if paths := must.Get(l.Paths(row)); !slices.Contains(paths, atUTC) {
			t.Errorf("%s is not looked for in %s, but in %q", c.instant, atUTC, paths)
		}
	}
}
