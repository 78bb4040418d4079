package cast

import (
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/spec"
)

// inZone turns a cast with the results of a JVM at UTC into that of a JVM in zone.
func inZone(atUTC vectorCast, from, to *spec.DataType, zone *time.Location) vectorCast {
	toWallClock := func(millis int64) int64 { return javazone.WallClock(zone, millis) }
	toInstant := func(millis int64) int64 { return javazone.Instant(zone, millis) }
	then := func(shift func(int64) int64) vectorCast {
		return func(in *column.Vector) (*column.Vector, error) {
			out, err := atUTC(in)
			if err != nil {
				return nil, err
			}
			return shiftInstants(out, shift), nil
		}
	}
	switch {
	case zone == time.UTC || from.Kind == to.Kind || isInteger(to):
		return atUTC
	case hasInstants(from):
		return func(in *column.Vector) (*column.Vector, error) { return atUTC(shiftInstants(in, toWallClock)) }
	case to.Kind != spec.TimestampLTZ:
		return atUTC
	case isInteger(from): // NumericPrimitiveToTimestamp takes the wall clock for the instant
		return then(toWallClock)
	case from.Kind == spec.Time: // TimeToTimestampCastRule goes to the wall clock and back
		return then(func(millis int64) int64 { return toInstant(toWallClock(millis)) })
	default:
		return then(toInstant)
	}
}

func hasInstants(t *spec.DataType) bool {
	return t.Kind == spec.TimestampLTZ || slices.ContainsFunc(column.ChildTypes(t), hasInstants)
}

// shiftInstants returns v with each TIMESTAMP WITH LOCAL TIME ZONE in it shifted, at any depth.
func shiftInstants(v *column.Vector, shift func(millis int64) int64) *column.Vector {
	out := *v
	if v.Type.Kind == spec.TimestampLTZ {
		out.Ints = make([]int64, len(v.Ints))
		for i, millis := range v.Ints {
			out.Ints[i] = shift(millis)
		}
	}
	out.Children = slices.Clone(v.Children)
	for i, child := range v.Children {
		out.Children[i] = shiftInstants(child, shift)
	}
	return &out
}
