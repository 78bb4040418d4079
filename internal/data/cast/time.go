package cast

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const millisPerDay = 86_400_000

// timeRule casts to or from a timestamp. At UTC, both kinds behave alike.
func timeRule(from, to *spec.DataType) rule {
	switch {
	case isTimestamp(from) && isTimestamp(to):
		return truncateTimestamp
	case from.Kind == spec.Int || from.Kind == spec.BigInt:
		return toTimestamp(1000)
	case from.Kind == spec.Date:
		return toTimestamp(millisPerDay)
	case from.Kind == spec.Time:
		return toTimestamp(1)
	case to.Kind == spec.Int || to.Kind == spec.BigInt:
		return fromTimestamp(func(millis int64) int64 { return floorDiv(millis, 1000) })
	case to.Kind == spec.Date:
		return fromTimestamp(func(millis int64) int64 { return floorDiv(millis, millisPerDay) })
	case to.Kind == spec.Time:
		return fromTimestamp(func(millis int64) int64 { return floorMod(millis, millisPerDay) })
	}
	return nil
}

func toTimestamp(millisPerUnit int64) rule {
	return func(out, in *column.Vector, i int) error {
		out.AppendInstant(in.Ints[i]*millisPerUnit, 0)
		return nil
	}
}

func fromTimestamp(convert func(millis int64) int64) rule {
	return func(out, in *column.Vector, i int) error {
		out.AppendInt(column.Wrap(out.Type, convert(in.Ints[i])))
		return nil
	}
}

func truncateTimestamp(out, in *column.Vector, i int) error {
	millis, nanos := in.Ints[i], in.Nanos[i]
	if p := out.Type.Precision; p <= 3 {
		out.AppendInstant(millis-floorMod(millis, tenTo(3-p)), 0)
	} else {
		out.AppendInstant(millis, nanos-nanos%int32(tenTo(9-p)))
	}
	return nil
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }
