package columntest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// EveryType returns a column of each type and stored form, and some deep nestings.
func EveryType() []spec.Field {
	fields := Fields("id BIGINT NOT NULL", "flag BOOLEAN", "tiny TINYINT", "small SMALLINT", "int INT", "big BIGINT",
		"float FLOAT", "double DOUBLE", "dec5 DECIMAL(5, 2)", "dec18 DECIMAL(18, 0)", "dec20 DECIMAL(20, 20)",
		"dec38 DECIMAL(38, 10)", "text STRING", "bytes BYTES", "date DATE", "time TIME(3)", "ts0 TIMESTAMP(0)",
		"ts3 TIMESTAMP(3)", "ts6 TIMESTAMP(6)", "ts9 TIMESTAMP(9)", "ltz3 TIMESTAMP(3) WITH LOCAL TIME ZONE",
		"ltz6 TIMESTAMP(6) WITH LOCAL TIME ZONE", "ltz9 TIMESTAMP(9) WITH LOCAL TIME ZONE", "variant VARIANT")
	nextID := 100
	member := func(name string, t *spec.DataType) spec.Field {
		nextID++
		return spec.Field{ID: nextID, Name: name, Type: t}
	}
	integer, text := Type("INT"), Type("STRING")
	return append(fields,
		member("array", Array(integer)),
		member("strict", &spec.DataType{Kind: spec.Array, NotNull: true, Element: Type("STRING NOT NULL")}),
		member("matrix", Array(Array(Type("DOUBLE")))),
		member("vector", &spec.DataType{Kind: spec.Vector, Element: Type("FLOAT NOT NULL"), Length: 3}),
		member("map", Map(text, Type("DECIMAL(25, 3)"))),
		member("multiset", &spec.DataType{Kind: spec.Multiset, Element: text}),
		member("row", Row(member("a", integer), member("b", Row(member("c", text), member("d", Type("BOOLEAN NOT NULL")))))),
		member("deep", Map(integer, Array(Row(member("e", Array(text)), member("f", Map(Type("DATE"), Type("TIMESTAMP(6)"))))))),
	)
}

// Random returns n rows that reach the ends of each type's range. A fifth of the
// values that may be NULL are. The keys of a map differ, and are never NULL.
func Random(seed uint64, fields []spec.Field, n int) *column.Batch {
	r := rand.New(rand.NewPCG(seed, 0))
	batch := &column.Batch{Len: n}
	for _, f := range fields {
		v := column.New(f.Type, n)
		for range n {
			appendNullable(r, v)
		}
		batch.Columns = append(batch.Columns, v)
	}
	return batch
}

func appendNullable(r *rand.Rand, v *column.Vector) {
	if !v.Type.NotNull && r.IntN(5) == 0 {
		v.AppendNull()
	} else {
		appendValue(r, v)
	}
}

// between favours the ends and the middle.
func between(r *rand.Rand, least, most int64) int64 {
	span := uint64(most - least)
	return [...]int64{least, most, max(least, r.Int64N(10)-5), least + int64(r.Uint64N(span))}[min(r.IntN(8), 3)]
}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

const firstDay, lastDay, dayMillis = -719162, 2932896, 86_400_000 // years 1 to 9999

func appendValue(r *rand.Rand, v *column.Vector) {
	switch t := v.Type; t.Kind {
	case spec.Boolean:
		v.AppendInt(r.Int64N(2))
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		unused := map[spec.Kind]int{spec.TinyInt: 56, spec.SmallInt: 48, spec.Int: 32}[t.Kind]
		v.AppendInt(between(r, int64(math.MinInt64)>>unused, int64(math.MaxInt64)>>unused))
	case spec.Float, spec.Double:
		f := pick(r, math.NaN(), math.Inf(1), math.Inf(-1), 0, float64(r.IntN(1e6))/100, r.NormFloat64(), r.NormFloat64()*1e30, r.Float64()/1e30)
		if t.Kind == spec.Float {
			f = float64(float32(f))
		}
		v.AppendFloat(f)
	case spec.Decimal:
		appendDecimal(r, v)
	case spec.Char, spec.VarChar:
		v.AppendString(pick(r, "", " ", "plain", "a,b", `say "hi"`, "two\nlines\r\n", "tab\t\\N", "=1+1", "日本語😀", "<&>",
			fmt.Sprint(r.Uint64(), " is a value of some length")))
	case spec.Binary, spec.VarBinary, spec.Blob:
		data := make([]byte, r.IntN(20))
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		v.AppendBytes(data)
	case spec.Date:
		v.AppendInt(between(r, firstDay, lastDay))
	case spec.Time:
		step := int64(math.Pow10(3 - min(t.Precision, 3)))
		v.AppendInt(between(r, 0, dayMillis-1) / step * step)
	case spec.Timestamp, spec.TimestampLTZ:
		step := int64(math.Pow10(9 - t.Precision))
		nanos := between(r, 0, dayMillis*1e6-1) / step * step
		v.AppendInstant(between(r, firstDay, lastDay)*dayMillis+nanos/1e6, int32(nanos%1e6))
	case spec.Variant: // true, 7, "hi" and {"k":7}
		v.Children[0].AppendString(pick(r, "\x04", "\x0c\x07", "\x09hi", "\x02\x01\x00\x00\x02\x0c\x07"))
		v.Children[1].AppendString("\x01\x01\x00\x01k")
		v.AppendNested()
	default:
		appendNested(r, v)
	}
}

func appendDecimal(r *rand.Rand, v *column.Vector) {
	digits, fill := make([]byte, v.Type.Precision), r.IntN(4)
	for i := range digits {
		digits[i] = '0' + [...]byte{0, 9, byte(r.IntN(10))}[min(fill, 2)]
	}
	whole := v.Type.Precision - v.Type.Scale
	if err := column.ParseText(v, pick(r, "", "-")+string(digits[:whole])+"."+string(digits[whole:])); err != nil {
		panic(err)
	}
}

func appendNested(r *rand.Rand, v *column.Vector) {
	switch v.Type.Kind {
	case spec.Row:
		for _, child := range v.Children {
			appendNullable(r, child)
		}
	case spec.Array, spec.Vector:
		for range max(v.Type.Length, r.IntN(4)) {
			appendNullable(r, v.Children[0])
		}
	default:
		seen := map[string]bool{}
		for range r.IntN(4) {
			key := column.New(v.Children[0].Type, 1)
			appendValue(r, key)
			text := string(column.AppendText(nil, key, 0))
			if seen[text] {
				continue
			}
			seen[text] = true
			if v.Children[0].AppendFrom(key, 0); v.Type.Kind == spec.Multiset {
				v.Children[1].AppendInt(1 + r.Int64N(5))
			} else {
				appendNullable(r, v.Children[1])
			}
		}
	}
	v.AppendNested()
}
