package blobindex

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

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
		if plan.HoldsBlobs(f.Type) {
			columns = append(columns, f)
		}
	}
	return columns
}

func isText(t *spec.DataType) bool { return t.Kind == spec.VarChar }

func isTextArray(t *spec.DataType) bool { return t.Kind == spec.Array && isText(t.Element) }

// ShapeOf returns the shape of one BLOB column. It reads earlier schemas if the
// columns that hold names may have been renamed.
func ShapeOf(ctx context.Context, view *plan.View, column string) (*Shape, error) {
	schema := view.Schema
	columns := Columns(schema)
	at := slices.IndexFunc(columns, func(f spec.Field) bool { return f.Name == column })
	if at < 0 {
		return nil, refusal.Errorf(syscall.ENOENT, "the table has no BLOB column %q", column)
	}
	s := &Shape{Schema: schema, Column: columns[at], Partitions: view.Layout}
	if err := s.findNames(ctx, view); err != nil {
		return nil, err
	}
	if at > 0 {
		return s, nil
	}
	return s, s.findFilled(ctx, view)
}

// findFilled sets the columns that a write fills in. They are followed through a rename
// only in a table that was made for files: elsewhere, a rename may be meant to end that.
func (s *Shape) findFilled(ctx context.Context, view *plan.View) (err error) {
	find := func(name string, fits func(*spec.DataType) bool) (f *spec.Field) {
		if err != nil || options.NameColumn.Of(s.Schema) == "" {
			return s.find(name, fits)
		}
		f, err = s.findRenamed(ctx, view, fits, func(*spec.Schema) []string { return []string{name} })
		return f
	}
	s.ModTime = find("mtime", func(t *spec.DataType) bool { return t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ })
	s.Size = find("size", func(t *spec.DataType) bool { return t.Kind == spec.BigInt || t.Kind == spec.Int })
	if !s.RowsAreDirs() {
		s.ContentType = find("content_type", isText)
	}
	return err
}

// NameColumn returns the column that names a table's rows, or nil. The table needs no BLOB column.
func NameColumn(ctx context.Context, view *plan.View) (*spec.Field, error) {
	s := &Shape{Schema: view.Schema}
	err := s.findName(ctx, view)
	return s.Name, err
}

func (s *Shape) findName(ctx context.Context, view *plan.View) (err error) {
	names, chosen := usualNameColumns, options.NameColumn.Of(s.Schema)
	if chosen != "" {
		names = []string{chosen}
	}
	if s.Name, err = s.findRenamed(ctx, view, isText, func(*spec.Schema) []string { return names }); err != nil {
		return err
	}
	if s.Name == nil && chosen != "" {
		return refusal.Errorf(syscall.EINVAL, "the table option %s is %q, which is not a STRING column outside the partition key; "+
			"correct or remove the option", options.NameColumn, chosen)
	}
	return nil
}

// findNames sets Name and ElementNames. A column that an engine renames keeps that job.
func (s *Shape) findNames(ctx context.Context, view *plan.View) (err error) {
	if err := s.findName(ctx, view); err != nil {
		return err
	}
	if s.Column.Type.Kind == spec.Array {
		s.ElementNames, err = s.findRenamed(ctx, view, isTextArray, func(schema *spec.Schema) []string {
			if f := fieldByID(schema, s.Column.ID); f != nil {
				return []string{f.Name + "_names"}
			}
			return nil
		})
	}
	return err
}

// findRenamed is find for the first of some names that a column has or, failing that, last had.
func (s *Shape) findRenamed(ctx context.Context, view *plan.View, fits func(*spec.DataType) bool, namesIn func(*spec.Schema) []string) (*spec.Field, error) {
	in := func(schema *spec.Schema) *spec.Field {
		for _, name := range namesIn(schema) {
			if then, found := schema.Field(name); found && fits(then.Type) {
				if f := fieldByID(s.Schema, then.ID); f != nil && s.find(f.Name, fits) != nil {
					return f
				}
			}
		}
		return nil
	}
	if f := in(s.Schema); f != nil || !slices.ContainsFunc(s.Schema.Fields, func(f spec.Field) bool { return fits(f.Type) }) {
		return f, nil
	}
	earlier, err := earlierSchemas(ctx, view)
	for _, schema := range slices.Backward(earlier) {
		if f := in(schema); f != nil {
			return f, nil
		}
	}
	return nil, err
}

// earlierSchemas returns the schemas before the view's, oldest first.
func earlierSchemas(ctx context.Context, view *plan.View) ([]*spec.Schema, error) {
	if view.Schema.ID == 0 {
		return nil, nil
	}
	info := view.Table.Info()
	key := digest("schemas", info.Location, info.Branch, fmt.Sprint(view.Schema.ID, view.Schema.TimeMillis))
	return cache.Load(ctx, view.Table.Files().Cache(), key, func(ctx context.Context) ([]*spec.Schema, int64, error) {
		documents, err := view.Table.Documents(ctx, catalog.SchemaDocument)
		if err != nil {
			return nil, 0, err
		}
		var ids []int64
		for _, document := range documents {
			if id, err := strconv.ParseInt(document.Name, 10, 64); err == nil && id < view.Schema.ID {
				ids = append(ids, id)
			}
		}
		schemas := make([]*spec.Schema, len(ids))
		err = inParallel(ctx, len(ids), func(ctx context.Context, i int) (err error) {
			schemas[i], err = view.WrittenSchema(ctx, ids[i])
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		return schemas, int64(len(schemas) * (500 + 200*len(view.Schema.Fields))), nil
	})
}

func fieldByID(schema *spec.Schema, id int) *spec.Field {
	if i := slices.IndexFunc(schema.Fields, func(f spec.Field) bool { return f.ID == id }); i >= 0 {
		return &schema.Fields[i]
	}
	return nil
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
func (s *Shape) inline() bool { return s.keyed() || !plan.InBlobFiles(s.Schema, s.Column) }

func (s *Shape) holdsViews() bool {
	return slices.Contains(options.BlobViewFields.Of(s.Schema), s.Column.Name)
}
