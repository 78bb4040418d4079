// Package bucket assigns rows to the buckets of a table that has a fixed number of
// them, as Java's FixedBucketRowKeyExtractor does.
package bucket

import (
	"slices"
	"syscall"

	"github.com/twmb/murmur3"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Function returns the bucket, from 0 to buckets-1, of one row of the key's columns.
type Function func(key []*column.Vector, row, buckets int) int

// Of returns a schema's bucket key and function. The key is bucket-key in the option's
// order, or else the primary key without the partition columns.
func Of(schema *spec.Schema) (key []spec.Field, _ Function, _ error) {
	names := options.BucketKey.Of(schema)
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(schema.PrimaryKeys), func(name string) bool { return slices.Contains(schema.PartitionKeys, name) })
	}
	if len(names) == 0 {
		return nil, nil, unsupported("the table has neither a bucket-key nor a primary key")
	}
	kind := options.BucketFunction.Of(schema)
	for _, name := range names {
		f, found := schema.Field(name)
		if !found {
			return nil, nil, unsupported("the bucket key %q is not a column", name)
		}
		if !hashes(kind, f.Type) {
			return nil, nil, unsupported("bucket-function.type=%s is not supported for the bucket key %q, which is %s", kind, name, f.Type)
		}
		key = append(key, f)
	}
	switch {
	case kind == "default":
		return key, Default, nil
	case kind == "hive":
		return key, hive, nil
	case len(key) > 1:
		return nil, nil, unsupported("bucket-function.type=mod takes one bucket key, not %d", len(key))
	default:
		return key, mod, nil
	}
}

// hashes reports whether a function is known, and takes a column of a type.
func hashes(function string, t *spec.DataType) bool {
	layout := column.LayoutOf(t)
	if layout == column.Opaque || layout == column.List || layout == column.Struct || t.Kind == spec.Blob {
		return false
	}
	switch function {
	case "mod":
		return t.Kind == spec.Int || t.Kind == spec.BigInt
	case "hive":
		return layout != column.Instant
	default:
		return function == "default"
	}
}

func unsupported(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOTSUP, format, args...)
}

// Hash is BinaryRow.hashCode of a row: it covers all but the count of its fields.
func Hash(key []*column.Vector, row int) int32 {
	const seed, countBytes = 42, 4
	return int32(murmur3.SeedSum32(seed, column.EncodeRow(key, row)[countBytes:]))
}

// Default is the function of a table that names none.
func Default(key []*column.Vector, row, buckets int) int {
	remainder := int(Hash(key, row)) % buckets
	return max(remainder, -remainder)
}

// mod takes NULL for 0, which is what its slot holds.
func mod(key []*column.Vector, row, buckets int) int {
	n := int64(buckets)
	return int((key[0].Ints[row]%n + n) % n)
}
