package valuetext

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func check(t *testing.T, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestIntegersMatchStrconv(t *testing.T) {
	values := []int64{math.MinInt64, math.MaxInt64}
	for _, p := range powersOf10[:19] {
		values = append(values, int64(p), int64(p)-1, -int64(p))
	}
	r := rand.New(rand.NewPCG(1, 1))
	for i := range int64(10_000) {
		values = append(values, i*10_001, int64(r.Uint64())>>r.IntN(64))
	}
	for _, n := range values {
		check(t, AppendInt([]byte("x"), n), "x"+strconv.FormatInt(n, 10))
	}
}

func TestDecimalsMatchBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	one := func(high int64, low uint64, scale int) {
		n := new(big.Int).Lsh(big.NewInt(high), 64)
		n.Add(n, new(big.Int).SetUint64(low))
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
		check(t, AppendWideDecimal([]byte("x"), high, low, scale), "x"+want)
	}
	for scale := range 39 {
		for _, high := range []int64{math.MinInt64, -1, 0, 1, math.MaxInt64} {
			for _, low := range []uint64{0, 1, 1 << 63, 1e19, math.MaxUint64} {
				one(high, low, scale)
			}
		}
		for range 100 {
			one(int64(r.Uint64())>>r.IntN(64), r.Uint64()>>r.IntN(64), scale)
			n := int64(r.Uint64()) >> r.IntN(64)
			one(n>>63, uint64(n), scale)
		}
	}
}

func TestFloatForms(t *testing.T) {
	for want, f := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "11.0": 11, "100.0": 100, "-0.1": -0.1, "0.0001": 1e-4, "1e-05": 1e-5, "1e+16": 1e16,
		"1000000000000000.0": 1e15, "5e-324": 5e-324, `"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1),
	} {
		check(t, AppendJSONFloat(nil, f, 64), want)
	}
	check(t, AppendFloat(nil, float64(float32(0.1)), 32), "0.1")
	check(t, AppendFloat(nil, math.MaxFloat32, 32), "3.4028235e+38")
}

func TestFloatsAreTheShortestThatReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		f := float64(r.Int64()>>r.IntN(63)) / math.Pow10(r.IntN(8))
		for bitSize, f := range map[int]float64{64: f, 32: float64(float32(f))} {
			if f >= 1e-4 && f < 1e16 {
				got := strings.TrimSuffix(string(AppendFloat(nil, f, bitSize)), ".0")
				check(t, []byte(got), strconv.FormatFloat(f, 'f', -1, bitSize))
			}
		}
	}
}

func TestTimestampsMatchTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for day := int64(-719528); day <= 2932896; day += 1 + r.Int64N(150) {
		millis, nanos, precision := day*MillisPerDay+r.Int64N(MillisPerDay), r.Int32N(1e6), r.IntN(10)
		layout := strings.TrimSuffix("2006-01-02T15:04:05."+strings.Repeat("0", precision), ".")
		want := time.UnixMilli(millis).Add(time.Duration(nanos)).UTC().Format(layout)
		check(t, AppendTimestamp(nil, millis, nanos, precision, 'T'), want)
	}
	check(t, AppendDate(nil, 2932897), "+10000-01-01")
	check(t, AppendDate(nil, -719529), "-0001-12-31")
	check(t, AppendTimestamp(nil, math.MinInt64, 0, 3, ' '), "-292275055-05-16 16:47:04.192")
	check(t, AppendTime(nil, -5*MillisPerDay, 0, 0), "-120:00:00")
}

func TestEveryDayOfAnEraMatchesTheStandardLibrary(t *testing.T) {
	for day := int64(-50_000); day < 100_000; day++ {
		check(t, AppendDate(nil, day), time.UnixMilli(day*MillisPerDay).UTC().Format(time.DateOnly))
	}
}

func TestEveryHalfOfAWordOfDigits(t *testing.T) {
	for half := range int64(10_000) {
		for _, n := range []int64{half, half * 1e4, half*1e4 + 9999, 99_990_000 + half} {
			check(t, AppendInt(nil, n), strconv.FormatInt(n, 10))
			if f := -float64(n) / 1e4; n%1e4 != 0 {
				check(t, AppendFloat(nil, f, 64), strconv.FormatFloat(f, 'f', -1, 64))
			}
		}
	}
}

func TestInvalidUTF8IsReplacedAsJavaDoes(t *testing.T) {
	check(t, AppendUTF8(nil, []byte("a\xff\xe6\x97b\xf0\x9f\x98")), "a\ufffd\ufffdb\ufffd")
	check(t, AppendJSONString(nil, []byte("\"\\\x00\n\xe6\x97é\u2028")), `"\"\\\u0000\n`+"\ufffd"+`é\u2028"`)
}

func FuzzJSONString(f *testing.F) {
	f.Add([]byte("a\"\x01\xe6\x97\u2028\ufffd😀"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var back string
		quoted := AppendJSONString(nil, text)
		if err := json.Unmarshal(quoted, &back); err != nil || !utf8.Valid(quoted) {
			t.Fatalf("%q: %v", quoted, err)
		}
		check(t, AppendUTF8(nil, text), back)
	})
}
