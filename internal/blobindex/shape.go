package blobindex

import (
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/partition"
	"github.com/paimonfs/paimonfs/internal/scan"
	"github.com/paimonfs/paimonfs/spec"
)

const nameColumnOption = "paimonfs.name-column"

var usualNameColumns = []string{"key", "object_key", "path", "name", "filename", "file_name"}

// Shape says what the columns of a table mean to the directory of one BLOB
// column. A nil field is one that the table does not have.
type Shape struct {
	Schema     *spec.Schema
	Column     spec.Field
	Partitions *partition.Layout

	Name         *spec.Field
	ElementNames *spec.Field // of an ARRAY<BLOB>

	// These describe the first BLOB column, and are nil for the others.
	ModTime, Size, ContentType *spec.Field
}

// Columns returns the BLOB, ARRAY<BLOB> and MAP<K, BLOB> columns, in order.
func Columns(schema *spec.Schema) []spec.Field {
	var columns []spec.Field
	for _, f := range schema.Fields {
		if holdsBlobs(f.Type) {
			columns = append(columns, f)
		}
	}
	return columns
}

func holdsBlobs(t *spec.DataType) bool {
	return t.Kind == spec.Blob || t.Kind == spec.Array && t.Element.Kind == spec.Blob || t.Kind == spec.Map && t.Value.Kind == spec.Blob
}

func isText(t *spec.DataType) bool { return t.Kind == spec.VarChar }

// ShapeOf returns the shape of one BLOB column.
func ShapeOf(schema *spec.Schema, column string) (*Shape, error) {
	columns := Columns(schema)
	at := slices.IndexFunc(columns, func(f spec.Field) bool { return f.Name == column })
	if at < 0 {
		return nil, node.Errorf(syscall.ENOENT, "the table has no BLOB column %q", column)
	}
	s := &Shape{Schema: schema, Column: columns[at], Partitions: partition.New(schema)}
	if chosen := schema.Options[nameColumnOption]; chosen != "" {
		if s.Name = s.find(chosen, isText); s.Name == nil {
			return nil, node.Errorf(syscall.EINVAL, "the table option %s is %q, which is not a STRING column outside the partition key; "+
				"correct or remove the option", nameColumnOption, chosen)
		}
	}
	for _, name := range usualNameColumns {
		if s.Name == nil {
			s.Name = s.find(name, isText)
		}
	}
	if s.Column.Type.Kind == spec.Array {
		s.ElementNames = s.find(column+"_names", func(t *spec.DataType) bool { return t.Kind == spec.Array && isText(t.Element) })
	}
	if at == 0 {
		s.ModTime = s.find("mtime", func(t *spec.DataType) bool { return t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ })
		s.Size = s.find("size", func(t *spec.DataType) bool { return t.Kind == spec.BigInt || t.Kind == spec.Int })
		if !s.RowsAreDirs() {
			s.ContentType = s.find("content_type", isText)
		}
	}
	return s, nil
}

// find returns a column of a fitting type that has no other job.
func (s *Shape) find(name string, fits func(*spec.DataType) bool) *spec.Field {
	f, found := s.Schema.Field(name)
	if !found || !fits(f.Type) || slices.Contains(s.Schema.PartitionKeys, name) || s.Name != nil && s.Name.ID == f.ID {
		return nil
	}
	return &f
}

// RowsAreDirs reports whether the column is an ARRAY or a MAP.
func (s *Shape) RowsAreDirs() bool { return s.Column.Type.Kind != spec.Blob }

// Levels returns the number of partition directories above the names.
func (s *Shape) Levels() int { return len(s.Schema.PartitionKeys) }

// Split takes a path apart after its partition directories, of which it may lack some.
func (s *Shape) Split(path string) (dirs []string, rest string) {
	for len(dirs) < s.Levels() && path != "" {
		var dir string
		dir, path, _ = strings.Cut(path, "/")
		dirs = append(dirs, dir)
	}
	return dirs, path
}

// keyed reports whether rows are told apart by a primary key, and have no row id.
func (s *Shape) keyed() bool { return len(s.Schema.PrimaryKeys) > 0 }

// keyColumns returns the primary key without the partition key.
func (s *Shape) keyColumns() []string {
	return slices.DeleteFunc(slices.Clone(s.Schema.PrimaryKeys), func(key string) bool {
		return slices.Contains(s.Schema.PartitionKeys, key)
	})
}

// inline reports whether the column holds references, in normal files.
func (s *Shape) inline() bool { return s.keyed() || !scan.InBlobFiles(s.Schema, s.Column) }

func (s *Shape) holdsViews() bool {
	for name := range strings.SplitSeq(s.Schema.Options["blob-view-field"], ",") {
		if strings.TrimSpace(name) == s.Column.Name {
			return true
		}
	}
	return false
}
