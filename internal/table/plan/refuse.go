package plan

import (
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

func unsupported(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOTSUP, format, args...)
}

func checkTableType(schema *spec.Schema) error {
	if !options.HasSnapshots(schema) {
		return unsupported("a table with type=%s has no snapshots to read rows from; see its files/", options.Type.Of(schema))
	}
	return nil
}

// checkOptions refuses the table options under which we would not give Java's rows.
func (v *View) checkOptions() error {
	switch {
	case options.ChainTable.Of(v.Schema):
		return unsupported("chain-table.enabled is not supported: its rows merge across partitions and branches")
	case options.SnapshotOrdering.Of(v.Schema):
		return unsupported("sequence.snapshot-ordering is not supported")
	case v.latest && options.Pinning(v.Schema) != "":
		return unsupported("the table option %s, which chooses what a read sees, is not supported; read a snapshot under at/",
			options.Pinning(v.Schema))
	}
	return nil
}

// checkOtherBranch requires what Java does of two branches that are read as one:
// columns of the same types, by position.
func (v *View) checkOtherBranch() error {
	if v.other == nil {
		return nil
	}
	sameColumn := func(a, b spec.Field) bool {
		return sameType(a.Type, b.Type) &&
			slices.Index(v.Schema.PartitionKeys, a.Name) == slices.Index(v.other.Schema.PartitionKeys, b.Name)
	}
	if !slices.EqualFunc(v.Schema.Fields, v.other.Schema.Fields, sameColumn) {
		return unsupported("the branch that scan.fallback-branch or scan.primary-branch names has other columns or partition keys; " +
			"alter both branches alike")
	}
	return nil
}

// sameType ignores nullability and the names of members.
func sameType(a, b *spec.DataType) bool {
	return a.Kind == b.Kind && a.Length == b.Length && a.Precision == b.Precision && a.Scale == b.Scale &&
		slices.EqualFunc(column.ChildTypes(a), column.ChildTypes(b), sameType)
}

// checkColumn refuses a column of schema that is not stored as its type says.
func checkColumn(schema *spec.Schema, f spec.Field) error {
	if hasUnknownType(f.Type) {
		return unsupported("column %q has the unsupported type %s; leave it out with select/", f.Name, f.Type)
	}
	if option := options.Column(f.Name).MapLayout(); !option.IsDefault(schema) {
		return unsupported("%s=%s is not supported; leave the column out with select/", option, option.Of(schema))
	}
	return nil
}

func hasUnknownType(t *spec.DataType) bool {
	return t.Kind == spec.Unknown || slices.ContainsFunc(column.ChildTypes(t), hasUnknownType)
}

// HoldsBlobs reports whether a type is BLOB, ARRAY<BLOB> or MAP<K, BLOB>.
func HoldsBlobs(t *spec.DataType) bool {
	switch t.Kind {
	case spec.Array:
		return t.Element.Kind == spec.Blob
	case spec.Map:
		return t.Value.Kind == spec.Blob
	default:
		return t.Kind == spec.Blob
	}
}

// InBlobFiles reports whether a column's values lie in .blob files of their own,
// which a Scan does not cover. Other BLOB columns hold a descriptor or a view.
func InBlobFiles(schema *spec.Schema, f spec.Field) bool {
	if !HoldsBlobs(f.Type) || len(schema.PrimaryKeys) > 0 {
		return false
	}
	return !slices.Contains(options.DescriptorColumns(schema), f.Name) && !slices.Contains(options.BlobViewFields.Of(schema), f.Name)
}
