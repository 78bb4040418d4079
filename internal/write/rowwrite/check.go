package rowwrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// Check says why no rows can be written to a table in a mode, as a *refusal.Error, or returns nil.
func Check(_ context.Context, view *plan.View, mode Mode) error {
	schema := view.Schema
	if info := view.Table.Info(); info.Unwritable != "" {
		return unsupported("cannot commit to %s: %s", info.ID, info.Unwritable)
	}
	err := cmp.Or(commit.Check(schema), datafile.CheckPlaces(schema), datafile.CheckStats(schema), checkOptions(schema), checkColumns(schema))
	if err != nil {
		return err
	}
	if len(schema.PrimaryKeys) > 0 {
		return checkKeyed(schema, mode)
	}
	return checkAppend(schema, mode)
}

// encryptionKeys have Java encrypt the files that it writes.
var encryptionKeys = []options.Key{"parquet.crypto.factory.class", "parquet.encryption.column.keys", "parquet.encryption.uniform.key", "orc.encrypt"}

func checkOptions(schema *spec.Schema) error {
	for _, key := range encryptionKeys {
		if key.Trimmed(schema) != "" {
			return unsupported("the table sets %s, and paimonfs does not encrypt data files", key)
		}
	}
	strict := options.Flag{Key: "partition.timestamp-format.strict"}
	hasFormat := options.Key("partition.timestamp-formatter").IsSet(schema) || options.Key("partition.timestamp-pattern").IsSet(schema)
	if strict.Of(schema) && hasFormat && len(schema.PartitionKeys) > 0 {
		return unsupported("the table sets %s=true, and paimonfs cannot check partition values against Java's date patterns", strict)
	}
	_, err := readLimits(schema)
	return err
}

func checkColumns(schema *spec.Schema) error {
	for _, field := range schema.Fields {
		if t := unwritable(field.Type); t != nil {
			return unsupported("column %q has the type %s, which paimonfs does not write", field.Name, t)
		}
		if mapLayout := options.Column(field.Name).MapLayout(); !mapLayout.IsDefault(schema) {
			return unsupported("the table sets %s, a layout that paimonfs does not write", mapLayout)
		}
		if field.Type.Kind == spec.Vector && options.VectorFileFormat.Trimmed(schema) != "" {
			return unsupported("the table keeps column %q in vector files, which paimonfs does not write", field.Name)
		}
	}
	for _, field := range schema.PartitionFields() {
		switch layout, kind := column.LayoutOf(field.Type), field.Type.Kind; {
		case layout == column.List || layout == column.Struct || kind == spec.Blob:
			return unsupported("the partition key %q has the type %s, which paimonfs cannot name a directory by", field.Name, field.Type)
		case (kind == spec.Binary || kind == spec.VarBinary) && options.LegacyPartitionNames.Of(schema):
			return unsupported("Java names the directories of the binary partition key %q at random unless %s is false", field.Name, options.LegacyPartitionNames)
		}
	}
	return nil
}

// unwritable returns the part of a type that Parquet files of ours cannot hold, or nil.
func unwritable(t *spec.DataType) *spec.DataType {
	if column.LayoutOf(t) == column.Opaque || t.Kind == spec.Row && len(t.Fields) == 0 {
		return t
	}
	children := column.ChildTypes(t)
	if i := slices.IndexFunc(children, func(child *spec.DataType) bool { return unwritable(child) != nil }); i >= 0 {
		return unwritable(children[i])
	}
	return nil
}

// limits say when a data file ends.
type limits struct {
	fileBytes, fileRows, blobFileBytes int64
}

const keyedFileBytes = 128 << 20

func readLimits(schema *spec.Schema) (l limits, _ error) {
	size := options.TargetFileSize
	if len(schema.PrimaryKeys) > 0 {
		size.Default = keyedFileBytes
	}
	var errs [3]error
	l.fileBytes, errs[0] = size.Of(schema)
	l.fileRows, errs[1] = options.TargetFileRows.Of(schema)
	l.blobFileBytes, errs[2] = options.BlobFileSize(schema)
	if err := cmp.Or(errs[:]...); err != nil {
		return l, invalid("%w", err)
	}
	if l.fileRows <= 0 {
		return l, invalid("the table's option %s=%d is not positive", options.TargetFileRows, l.fileRows)
	}
	return l, nil
}

// rowsThatFit returns how many leading rows of a batch go into a file that has some rows
// and bytes so far. It is 0 if the file is full, which an empty one never is.
func (l limits) rowsThatFit(batch *column.Batch, rows, bytes int64) int {
	if rows >= l.fileRows || rows > 0 && bytes >= l.fileBytes {
		return 0
	}
	return int(min(int64(batch.RowsWithin(0, l.fileBytes-bytes)), l.fileRows-rows))
}
