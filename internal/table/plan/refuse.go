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

var errFormatTable = unsupported("a table with type=format-table has no snapshots: only its present rows and partitions can be read")

func checkTableType(schema *spec.Schema) error {
	if options.IsFormatTable(schema) {
		return errFormatTable
	}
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
