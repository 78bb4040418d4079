package render

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

var orderFields = ct.Fields("id BIGINT", "customer INT", "region STRING", "note STRING", "price DECIMAL(12, 2)",
	"weight DOUBLE", "score DOUBLE", "paid BOOLEAN", "day DATE", "at TIMESTAMP(6)")

// orders returns n rows of mixed columns, as one split that decodes a Parquet file.
func orders(t testing.TB, n int) *column.Rows {
	var file bytes.Buffer
	w, err := parquet.NewWriter(&file, orderFields)
	r := rand.New(rand.NewPCG(1, 1))
	for id := 0; id < n && err == nil; {
		var c []*column.Vector
		for _, f := range orderFields {
			c = append(c, column.New(f.Type, column.BatchRows))
		}
		for ; id < n && c[0].Len < column.BatchRows; id++ {
			c[0].AppendInt(int64(id))
			c[1].AppendInt(r.Int64N(1e6))
			c[2].AppendString([]string{"eu", "us-east", "us-west", "asia"}[r.IntN(4)])
			if r.IntN(10) == 0 {
				c[3].AppendNull()
			} else {
				c[3].AppendString(fmt.Sprintf("order %x", r.Uint32()))
			}
			c[4].AppendInt(r.Int64N(1e7))
			c[5].AppendFloat(float64(r.IntN(1e5)) / 100)
			c[6].AppendFloat(r.Float64())
			c[7].AppendInt(r.Int64N(2))
			c[8].AppendInt(20000 + r.Int64N(700))
			c[9].AppendInstant(17e11+r.Int64N(1e10), r.Int32N(1000)*1000)
		}
		err = w.Write(&column.Batch{Len: c[0].Len, Columns: c})
	}
	if err != nil || w.Close() != nil {
		t.Fatal("cannot write the file: ", err)
	}
	return &column.Rows{Fields: orderFields, Splits: []column.Split{func(context.Context) (column.Reader, error) {
		return parquet.Open(bytes.NewReader(file.Bytes()), int64(file.Len()), orderFields)
	}}}
}

func cpuNanos() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWrite also reports CPU time, which holds on a busy machine.
func BenchmarkWrite(b *testing.B) {
	const n = 1_000_000
	rows := orders(b, n)
	for _, f := range Formats {
		b.Run(string(f), func(b *testing.B) {
			b.ReportAllocs()
			start := cpuNanos()
			for b.Loop() {
				if err := Write(b.Context(), io.Discard, f, rows, 0); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpuNanos()-start)/float64(b.N*n), "cpu-ns/row")
		})
	}
}

func TestAllocationsDoNotGrowWithTheRows(t *testing.T) {
	const n = 20_000
	rows := orders(t, n)
	for _, f := range Formats {
		count := func(limit int64) float64 {
			return testing.AllocsPerRun(1, func() {
				if err := Write(t.Context(), io.Discard, f, rows, limit); err != nil {
					t.Fatal(err)
				}
			})
		}
		if more := count(0) - count(1); more > n/20 {
			t.Errorf("%s: %v allocations for %d rows", f, more, n)
		}
	}
}
