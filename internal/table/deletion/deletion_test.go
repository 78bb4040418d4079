package deletion

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

func vectorOf(t testing.TB, positions ...int64) *Vector {
	v := &Vector{}
	for _, position := range positions {
		if err := v.Add(position); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func TestEncodeGivesJavasBytes(t *testing.T) {
	data, ranges, err := Encode(map[string]*Vector{"f": vectorOf(t, 2)}, false)
	want := strings.ReplaceAll("01 00000016 5e43f2d0 3a3000000100000000000000100000000200 d1060251", " ", "")
	if err != nil || hex.EncodeToString(data) != want || ranges[0].Offset != 1 || ranges[0].Length != 22 {
		t.Errorf("got %x, %+v, %v", data, ranges, err)
	}
	data, ranges, err = Encode(map[string]*Vector{"f": vectorOf(t, 2)}, true)
	want = strings.ReplaceAll("01 00000022 d1d33964 0100000000000000 00000000 3a3000000100000000000000100000000200", " ", "")
	if err != nil || !strings.HasPrefix(hex.EncodeToString(data), want) || ranges[0].Length != 0x22+8 {
		t.Errorf("64-bit: got %x, %+v, %v", data, ranges, err)
	}
}

func TestRoundTripAndDamage(t *testing.T) {
	dense := &Vector{}
	dense.bits.AddRange(10, 200_000)
	vectors := map[string]*Vector{"dense": dense, "empty": nil, "sparse": vectorOf(t, 0, 70_000, 1<<31-1)}
	for _, wide := range []bool{false, true} {
		data, ranges, err := Encode(vectors, wide)
		if err != nil {
			t.Fatal(err)
		}
		readAll := func(data []byte) error {
			for _, r := range ranges {
				got, err := Read(bytes.NewReader(data), int64(len(data)), r)
				if err != nil {
					return err
				}
				if !got.bits.Equals(&vectors[r.DataFile].Clone().bits) {
					t.Errorf("%s changed", r.DataFile)
				}
			}
			return nil
		}
		if err := readAll(data); err != nil {
			t.Fatal(err)
		}
		for i := 1; i < len(data); i++ {
			flipped := slices.Clone(data)
			flipped[i] ^= 0x10
			if cut := readAll(data[:i]); readAll(flipped) == nil || cut == nil || errors.Is(cut, io.EOF) {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
		*ranges[0].Cardinality++
		if readAll(data) == nil {
			t.Error("a wrong cardinality went unnoticed")
		}
	}
}

func TestSurvivors(t *testing.T) {
	v := vectorOf(t, 3, 10, 12, 14)
	if kept, some := v.Survivors(10, 4); !some || !slices.Equal(kept, []int{1, 3}) {
		t.Errorf("got %v, %v", kept, some)
	}
	if _, some := v.Survivors(4, 6); some {
		t.Error("rows 4 to 9 have a deleted one")
	}
	if v.Add(-1) == nil || v.Add(1<<32) == nil || v.Contains(1<<32+3) {
		t.Error("a position out of range wraps around")
	}
}

// The checksum would stop the fuzzer short of the parser, so it starts below.
func FuzzParse(f *testing.F) {
	for _, wide := range []bool{false, true} {
		data, ranges, _ := Encode(map[string]*Vector{"f": vectorOf(f, 1, 2, 3, 4, 5, 99_999)}, wide)
		f.Add(data[ranges[0].Offset+8:], wide)
	}
	f.Fuzz(func(t *testing.T, body []byte, wide bool) {
		v, err := parse(bytes.NewReader(body), wide)
		if err != nil {
			return
		}
		kept, _ := v.Survivors(0, 100)
		for _, i := range kept {
			if v.Contains(int64(i)) {
				t.Errorf("deleted row %d survives", i)
			}
		}
	})
}

func TestARangeOutsideTheFile(t *testing.T) {
	if _, err := Read(bytes.NewReader(nil), 100, manifest.DeletionRange{Offset: 1, Length: 1 << 40}); err == nil {
		t.Error("no error")
	}
}
