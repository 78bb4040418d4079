package celltext

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

var (
	commas = &Delimiters{',': true, '\n': true}

	usualSpellings = map[string]string{
		"TINYINT":        "0|-128|127|007",
		"INT":            "-2147483648|12345678|2147483647",
		"BIGINT":         "1234567890123456|-999999999999999999",
		"DECIMAL(5, 2)":  "999.99|-0.5|12|.5|5.",
		"DECIMAL(18, 9)": "123456789.123456789|-1",
		"DOUBLE":         "0.1|-0|-0.0|123456789012345|1.50|0.00000000000001",
		"BOOLEAN":        "true|false",
		"DATE":           "2024-02-29|0000-01-01|9999-12-31|1969-12-31",
		"TIMESTAMP(0)":   "1969-12-31 23:59:59",
		"TIMESTAMP(6)":   "2026-01-31T00:00:00.5|1900-03-01 12:30:00.123456",
		"TIMESTAMP(9)":   "2026-01-31 23:59:59.999999999",
	}
)

// readUsual reports whether text is usual, and then checks that Append agrees.
func readUsual(t *testing.T, typeName, text string) bool {
	t.Helper()
	typ, window := columntest.SQLType(typeName), new(Window)
	copy(window[:], text+",")
	v := column.New(typ, 1)
	n := UsualReaderOf(typ, Style{}, commas)(v, window, commas)
	if n == 0 {
		if v.Len != 0 {
			t.Fatalf("%q as %s is not taken, but is appended", text, typeName)
		}
		return false
	}
	want, err := parse(&Parser{}, typ, string(window[:n]))
	if got := string(column.AppendText(nil, v, 0)); err != nil || got != want || n != strings.IndexAny(string(window[:]), ",\n") {
		t.Fatalf("%q as %s: %d bytes give %s; Append gives %s, %v", text, typeName, n, got, want, err)
	}
	return true
}

func TestUsualSpellingsReadAsAnyOther(t *testing.T) {
	const alphabet = "0123456789099-.: T/+e,\xb0\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for typ, texts := range usualSpellings {
		for text := range strings.SplitSeq(texts, "|") {
			if !readUsual(t, typ, text) {
				t.Errorf("%q as %s is not taken", text, typ)
			}
			for range 2000 {
				changed := text
				for range 1 + random.IntN(3) {
					at, with := random.IntN(len(changed)+1), random.IntN(len(alphabet))
					changed = changed[:at] + strings.Repeat(alphabet[with:with+1], []int{0, 1, 1, 1, 12}[random.IntN(5)]) + changed[min(at+random.IntN(2), len(changed)):]
				}
				readUsual(t, typ, changed)
			}
		}
	}
}

func FuzzUsualReaders(f *testing.F) {
	for _, texts := range usualSpellings {
		f.Add(strings.ReplaceAll(texts, "|", ","))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for typ := range usualSpellings {
			readUsual(t, typ, text)
		}
	})
}

func TestNothingIsUsualThatHasAnotherReading(t *testing.T) {
	if UsualReaderOf(columntest.SQLType("DOUBLE"), Style{DecimalComma: true}, commas) != nil {
		t.Error("a point is read under as/decimalcomma")
	}
	if UsualReaderOf(columntest.SQLType("TIMESTAMP(3)"), Style{}, &Delimiters{':': true}) != nil {
		t.Error("a delimiter is read as part of a value")
	}
}

func TestCivilDaysAgreeWithPackageTime(t *testing.T) {
	for _, year := range []int{-401, -1, 0, 1900, 1969, 2000, 2023, 2024} {
		for month := 1; month <= 12; month++ {
			for day := range 33 {
				want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
				got, err := civilDays(year, month, day)
				if exists := want.Day() == day; (err == nil) != exists || exists && got != want.Unix()/86400 {
					t.Errorf("%d-%d-%d: got %d, %v", year, month, day, got, err)
				}
			}
		}
	}
}
