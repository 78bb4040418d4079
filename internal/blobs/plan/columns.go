package blobdir

import (
	"context"
	"errors"
	"maps"
	"math"
	"mime"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const unknownContentType = "application/octet-stream"

// checkWritable says why a column takes no writes, or returns nil.
func checkWritable(ix *blobindex.Index) error {
	shape := ix.Shape
	if reason := ix.View().Table.Info().Unwritable; reason != "" {
		return refusal.Errorf(syscall.EROFS, "%s", reason)
	}
	if shape.Column.Type.Kind == spec.Map {
		return refusal.Errorf(syscall.EROFS, "the files of a MAP column are read-only")
	}
	for _, option := range []string{"scan.fallback-branch", "scan.primary-branch"} {
		if strings.TrimSpace(shape.Schema.Options[option]) != "" {
			return refusal.Errorf(syscall.ENOTSUP, "the table sets %s, so a new file could hide a partition of that branch", option)
		}
	}
	return rowedit.Check(shape.Schema, shape.Column.Name)
}

// checkAccess refuses a local table that this user cannot write to. Any other
// trouble, and a remote store's refusal, is left for the commit to meet.
func checkAccess(location string) error {
	dir, isLocal := storage.LocalPath(location)
	if !isLocal {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](unix.Access(dir, unix.W_OK|unix.X_OK))
	if errno == syscall.EACCES || errno == syscall.EPERM || errno == syscall.EROFS {
		return refusal.Errorf(errno, "this user cannot write to the table's directory %s: %w", dir, errno)
	}
	return nil
}

// ownColumns returns the columns that we give values, besides the BLOB column.
func ownColumns(shape *blobindex.Shape) []string {
	return slices.Concat(shape.Schema.PartitionKeys, namesOf(shape.Name), filledColumns(shape))
}

// filledColumns returns the columns that a new value changes, besides its own.
func filledColumns(shape *blobindex.Shape) []string {
	return namesOf(shape.ElementNames, shape.ModTime, shape.Size, shape.ContentType)
}

func namesOf(fields ...*spec.Field) (names []string) {
	for _, f := range fields {
		if f != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

func checkAppend(shape *blobindex.Shape) error {
	return rowedit.CheckAppend(shape.Schema, append(ownColumns(shape), shape.Column.Name))
}

// checkName says why a name cannot be stored, or returns nil.
func checkName(shape *blobindex.Shape, name string) error {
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

// partitionValues returns the values of the partition directories in a path.
func partitionValues(shape *blobindex.Shape, path string) ([]*column.Vector, error) {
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

func samePartition(shape *blobindex.Shape, a, b string) bool {
	x, _ := shape.Split(a)
	y, _ := shape.Split(b)
	return slices.Equal(x, y)
}

// hasOtherColumns reports whether a row can hold more than we would give it.
func hasOtherColumns(shape *blobindex.Shape) bool {
	return len(shape.Schema.Fields) > len(ownColumns(shape))+1
}

// deletable reports whether removing a row's value may delete the row.
func deletable(ctx context.Context, ix *blobindex.Index, row *blobindex.Row) (bool, error) {
	if !ix.Schema.Enabled("deletion-vectors.enabled") {
		return false, nil
	}
	if !hasOtherColumns(ix.Shape) {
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

// checkRemovable says why a row's value cannot be removed, or returns nil.
func checkRemovable(ctx context.Context, ix *blobindex.Index, row *blobindex.Row) error {
	if !ix.Column.Type.NotNull {
		return nil
	}
	if deletes, err := deletable(ctx, ix, row); deletes || err != nil {
		return err
	}
	return refusal.Errorf(syscall.EPERM, "column %q is NOT NULL, and the row cannot be deleted: that needs "+
		"deletion-vectors.enabled, and a row that holds nothing else", ix.Column.Name)
}

// storedTime returns a time as the mtime column would give it back.
func storedTime(shape *blobindex.Shape, t time.Time) time.Time {
	if shape.ModTime == nil {
		return t
	}
	unit := int64(math.Pow10(9 - min(shape.ModTime.Type.Precision, 9)))
	return time.Unix(t.Unix(), int64(t.Nanosecond())/unit*unit)
}

// cells is the plain columns that a change sets. A nil field is skipped.
type cells map[string]*column.Vector

func (c cells) setText(f *spec.Field, text string) {
	if f != nil {
		c[f.Name] = column.New(f.Type, 1)
		c[f.Name].AppendString(text)
	}
}

func (c cells) setModTime(shape *blobindex.Shape, t time.Time) {
	if f := shape.ModTime; f != nil {
		t = storedTime(shape, t)
		c[f.Name] = column.New(f.Type, 1)
		c[f.Name].AppendInstant(t.UnixMilli(), int32(t.Nanosecond()%int(time.Millisecond)))
	}
}

// setSize stores NULL, or the most that fits, in an INT that is too small.
func (c cells) setSize(shape *blobindex.Shape, size int64) {
	f := shape.Size
	if f == nil {
		return
	}
	c[f.Name] = column.New(f.Type, 1)
	switch {
	case f.Type.Kind == spec.BigInt || size <= math.MaxInt32:
		c[f.Name].AppendInt(size)
	case f.Type.NotNull:
		c[f.Name].AppendInt(math.MaxInt32)
	default:
		c[f.Name].AppendNull()
	}
}

// setContentType goes by the name's extension. A row that is not new keeps its type if that says nothing.
func (c cells) setContentType(shape *blobindex.Shape, name string, isNew bool) {
	f := shape.ContentType
	if f == nil {
		return
	}
	known, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
	if (known == "" || len(known) > f.Type.Length) && isNew {
		known = unknownContentType[:min(len(unknownContentType), f.Type.Length)]
	}
	if known != "" && len(known) <= f.Type.Length {
		c.setText(f, known)
	}
}

// dropNullable leaves only the columns that must have a value.
func (c cells) dropNullable(schema *spec.Schema) {
	maps.DeleteFunc(c, func(name string, _ *column.Vector) bool {
		f, _ := schema.Field(name)
		return !f.Type.NotNull
	})
}
