package blobplan

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

// CheckWritable says why a column takes no writes, or returns nil.
func CheckWritable(ix *blobindex.Index) error {
	shape := ix.Shape
	if reason := ix.View().Table.Info().Unwritable; reason != "" {
		return refusal.Errorf(syscall.EROFS, "%s", reason)
	}
	if shape.Column.Type.Kind == spec.Map {
		return refusal.Errorf(syscall.EROFS, "the files of a MAP column are read-only")
	}
	for _, option := range []options.Key{options.FallbackBranch, options.PrimaryBranch} {
		if option.Trimmed(shape.Schema) != "" {
			return refusal.Errorf(syscall.ENOTSUP, "the table sets %s, so a new file could hide a partition of that branch", option)
		}
	}
	return rowedit.Check(shape.Schema, shape.Column.Name)
}

// ownColumns returns the columns that we give values, besides the BLOB column.
func ownColumns(shape *blobindex.Shape) []string {
	return slices.Concat(shape.Schema.PartitionKeys, NamesOf(shape.Name), FilledColumns(shape))
}

// FilledColumns returns the columns that a new value changes, besides its own.
func FilledColumns(shape *blobindex.Shape) []string {
	return NamesOf(shape.ElementNames, shape.ModTime, shape.Size, shape.ContentType)
}

// NamesOf returns the names of those fields that are not nil.
func NamesOf(fields ...*spec.Field) (names []string) {
	for _, f := range fields {
		if f != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

// CheckAppend says why a new file can have no row, or returns nil.
func CheckAppend(shape *blobindex.Shape) error {
	return rowedit.CheckAppend(shape.Schema, append(ownColumns(shape), shape.Column.Name))
}

// CheckName says why a name cannot be stored, or returns nil.
func CheckName(shape *blobindex.Shape, name string) error {
	if !utf8.ValidString(name) {
		return refusal.Errorf(syscall.EILSEQ, "the name is not UTF-8, which Paimon's strings are; rename the file")
	}
	row, element := name, ""
	if shape.RowsAreDirs() {
		row, element, _ = strings.Cut(name, "/")
	}
	if f := shape.Name; f != nil && utf8.RuneCountInString(row) > f.Type.Length {
		return refusal.Errorf(syscall.ENAMETOOLONG, "%q does not fit column %q, which is %s", row, f.Name, f.Type)
	}
	if f := shape.ElementNames; f != nil && utf8.RuneCountInString(element) > f.Type.Element.Length {
		return refusal.Errorf(syscall.ENAMETOOLONG, "%q does not fit column %q, which is %s", element, f.Name, f.Type)
	}
	return nil
}

// PartitionValues returns the values of the partition directories in a path.
func PartitionValues(shape *blobindex.Shape, path string) ([]*column.Vector, error) {
	dirs, _ := shape.Split(path)
	values, err := shape.Partitions.Parse(dirs)
	if err != nil {
		return nil, err
	}
	for i, v := range values {
		f := shape.Partitions.Fields[i]
		if v.IsNull(0) && f.Type.NotNull {
			return nil, refusal.Errorf(syscall.EINVAL, "the partition column %q is NOT NULL", f.Name)
		}
		if text := f.Type.Kind == spec.Char || f.Type.Kind == spec.VarChar; text && !v.IsNull(0) &&
			(!utf8.Valid(v.Bytes(0)) || utf8.RuneCount(v.Bytes(0)) > f.Type.Length) {
			return nil, refusal.Errorf(syscall.EINVAL, "%q does not fit the partition column %q, which is %s", v.Bytes(0), f.Name, f.Type)
		}
		if !v.IsNull(0) {
			if _, err := shape.Partitions.JavaValue(v); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// SamePartition reports whether two paths are in one partition.
func SamePartition(shape *blobindex.Shape, a, b string) bool {
	x, _ := shape.Split(a)
	y, _ := shape.Split(b)
	return slices.Equal(x, y)
}

// HasOtherColumns reports whether a row can hold more than we would give it.
func HasOtherColumns(shape *blobindex.Shape) bool {
	return len(shape.Schema.Fields) > len(ownColumns(shape))+1
}

// deletable reports whether removing a row's value may delete the row.
func deletable(ctx context.Context, ix *blobindex.Index, row *blobindex.Row) (bool, error) {
	if !options.DeletionVectors.Of(ix.Schema) {
		return false, nil
	}
	if !HasOtherColumns(ix.Shape) {
		return true, nil
	}
	values, err := row.Values(ctx)
	if err != nil {
		return false, err
	}
	blobs := blobindex.Columns(ix.Schema)
	first, err := blobindex.ShapeOf(ctx, ix.View(), blobs[0].Name)
	if err != nil {
		return false, err
	}
	own := slices.Concat(ownColumns(first), ownColumns(ix.Shape), []string{ix.Column.Name})
	for _, f := range ix.Schema.Fields {
		switch {
		case slices.Contains(own, f.Name):
		case slices.ContainsFunc(blobs, func(b spec.Field) bool { return b.ID == f.ID }):
			other, err := blobindex.Open(ctx, ix.View(), f.Name, blobindex.Sources{})
			if err != nil {
				return false, err
			}
			if same, err := other.RowByID(ctx, row.ID); same == nil || !same.IsNull() {
				return false, err
			}
		case values[f.Name] == nil || !values[f.Name].IsNull(0):
			return false, nil
		}
	}
	return true, nil
}

// CheckRemovable says why a row's value cannot be removed, or returns nil.
func CheckRemovable(ctx context.Context, ix *blobindex.Index, row *blobindex.Row) error {
	if !ix.Column.Type.NotNull {
		return nil
	}
	if deletes, err := deletable(ctx, ix, row); deletes || err != nil {
		return err
	}
	return refusal.Errorf(syscall.EPERM, "column %q is NOT NULL, and the row cannot be deleted: that needs "+
		"deletion-vectors.enabled, and a row that holds nothing else", ix.Column.Name)
}
