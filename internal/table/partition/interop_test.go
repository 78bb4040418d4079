//go:build interop

package partition

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var randomFloats = flag.Int("floats", 10_000, "how many random numbers of each kind Java spells")

// awkwardFloats has every power of two and of ten with its neighbours, and random numbers of all sizes.
func awkwardFloats(size int) []float64 {
	var all []float64
	add := func(f float64) {
		if size == 64 {
			all = append(all, f, math.Nextafter(f, 0), -math.Nextafter(f, math.Inf(1)))
		} else {
			short := float32(f)
			all = append(all, float64(short), float64(math.Nextafter32(short, 0)), -float64(math.Nextafter32(short, float32(math.Inf(1)))))
		}
	}
	for power := -1074; power < 1024; power++ {
		add(math.Ldexp(1, power))
		add(math.Pow10(power))
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range *randomFloats {
		add(math.Float64frombits(r.Uint64()))
		add(float64(math.Float32frombits(r.Uint32())))
		add(math.Ldexp(float64(r.Uint64()>>r.IntN(64)), r.IntN(140)-100))
		add(must.Get(strconv.ParseFloat(fmt.Sprint(r.IntN(10_000), "e", r.IntN(70)-35), 64)))
	}
	return slices.DeleteFunc(all, math.IsNaN)
}

func TestFloatPartitionsAreFoundAsThisJVMSpellsThem(t *testing.T) {
	for kind, size := range map[string]int{"FLOAT": 32, "DOUBLE": 64} {
		values := awkwardFloats(size)
		var input strings.Builder
		for _, f := range values {
			if size == 32 {
				fmt.Fprintf(&input, "%08x\n", math.Float32bits(float32(f)))
			} else {
				fmt.Fprintf(&input, "%016x\n", math.Float64bits(f))
			}
		}
		java := harness.JavaCommand(t, "testdata/Floats.java")
		java.Stdin = strings.NewReader(input.String())
		spelled := strings.Fields(string(harness.Output(t, java)))
		l, wrong := layoutOf(t, kind, true), 0
		for i, f := range values {
			v := column.New(l.Fields[0].Type, 1)
			v.AppendFloat(f)
			row, dir := column.EncodeRow([]*column.Vector{v}, 0), "k="+spelled[i]
			paths := must.Get(l.Paths(row))
			if parsed, err := l.Row([]string{dir}); !slices.Contains(paths, dir) || !slices.Equal(parsed, row) {
				t.Errorf("%s: Java has %s, which parses as %x (%v); we have %q for %x", kind, dir, parsed, err, paths, row)
				if wrong++; wrong == 10 {
					break
				}
			}
		}
	}
}
