// Package tablemeta is the part of a catalog that no metastore changes: a table's
// schemas and snapshots in its directory, and what a new name or schema may be.
package tablemeta

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Table is a catalog.Table that knows only what is in storage. All its state is
// in the cache, so making one costs nothing.
type Table struct {
	info  catalog.TableInfo
	files *cache.Files
	root  string // the directory of this branch's metadata

	schemaDir, snapshotDir string // every operation on the table needs these
}

var _ catalog.Table = (*Table)(nil)

// New makes no request: the table need not exist.
func New(info catalog.TableInfo, files *cache.Files) *Table {
	root := layout.BranchDir(info.Location, info.Branch)
	return &Table{
		info: info, files: files, root: root,
		schemaDir: layout.DocumentDir(root, catalog.SchemaDocument), snapshotDir: layout.DocumentDir(root, catalog.SnapshotDocument),
	}
}

// Info implements catalog.Table.
func (t *Table) Info() catalog.TableInfo { return t.info }

// Files implements catalog.Table.
func (t *Table) Files() *cache.Files { return t.files }

// Refresh implements catalog.Table.
func (t *Table) Refresh() { t.files.Invalidate(t.info.Location) }

// NoSchema is the error for a table directory that holds no schema.
func NoSchema(root string) error {
	return &catalog.MetadataError{Location: root, Err: fmt.Errorf("schema/schema-N %w", catalog.ErrNotFound)}
}

// schemas lists at least one schema, or fails.
func (t *Table) schemas(ctx context.Context) ([]catalog.Document, error) {
	docs, err := t.Documents(ctx, catalog.SchemaDocument)
	if err == nil && len(docs) == 0 {
		err = NoSchema(t.root)
	}
	return docs, err
}

// Exists reports whether the directory holds a schema, be it a broken one.
func (t *Table) Exists(ctx context.Context) (bool, error) {
	docs, err := t.Documents(ctx, catalog.SchemaDocument)
	return len(docs) > 0, err
}

// Identity implements catalog.Table. A table has no id of its own, but its first
// schema file is written once and moves with it.
func (t *Table) Identity(ctx context.Context) (string, error) {
	return cache.Fresh(ctx, t.files, t.dir(catalog.SchemaDocument), "identity", t.readIdentity)
}

func (t *Table) readIdentity(ctx context.Context) (identity string, cost int64, err error) {
	err = t.retryIfChanged(catalog.SchemaDocument, func() error {
		docs, err := t.schemas(ctx)
		if err != nil {
			return err
		}
		data, err := t.Read(ctx, docs[0])
		if err != nil {
			return err
		}
		hash := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", t.info.Branch, docs[0].ModTime.UnixNano(), data))
		identity = fmt.Sprintf("%x", hash[:16])
		return nil
	})
	return identity, int64(len(identity)), err
}

// Authorize implements catalog.Table. Only a server can answer for query-auth.enabled.
func (t *Table) Authorize(ctx context.Context) error {
	schema, _, err := t.LatestSchema(ctx)
	if unreadable := new(catalog.MetadataError); errors.As(err, &unreadable) {
		return nil // whoever repairs the table needs its raw files
	}
	if err == nil && options.QueryAuth.Of(schema) {
		return fmt.Errorf("table %s sets query-auth.enabled, so its rows can be read only through its REST catalog: %w", t.info.ID, catalog.ErrDenied)
	}
	return err
}

func parseSchema(id int64, data []byte) (*spec.Schema, error) {
	schema, err := spec.ParseSchema(data)
	if err == nil {
		schema.ID = id
	}
	return schema, err
}

// LatestSchema implements catalog.Table. With a *catalog.MetadataError it still
// returns the document that could not be parsed.
func (t *Table) LatestSchema(ctx context.Context) (schema *spec.Schema, doc catalog.Document, err error) {
	err = t.retryIfChanged(catalog.SchemaDocument, func() error {
		docs, err := t.schemas(ctx)
		if err != nil {
			return err
		}
		doc = docs[len(docs)-1]
		schema, err = parsed(ctx, t, doc, parseSchema)
		return err
	})
	return schema, doc, err
}

// Schema implements catalog.Table. Its id comes from a snapshot or a data file,
// which may be newer than the listing, so a miss is checked with the storage.
func (t *Table) Schema(ctx context.Context, id int64) (schema *spec.Schema, err error) {
	current := !t.files.Listed(t.dir(catalog.SchemaDocument))
	err = t.retryIfChanged(catalog.SchemaDocument, func() error {
		docs, err := t.Documents(ctx, catalog.SchemaDocument)
		i, found := slices.BinarySearchFunc(docs, formatID(id), compareIDs)
		switch {
		case err != nil:
		case found:
			schema, err = parsed(ctx, t, docs[i], parseSchema)
		case current:
			err = t.notFound(catalog.SchemaDocument, formatID(id))
		default:
			current, err = true, cache.ErrChanged
		}
		return err
	})
	return schema, err
}

// Branches implements catalog.Table.
func (t *Table) Branches(ctx context.Context) ([]string, error) {
	infos, err := t.files.List(ctx, layout.BranchesDir(t.info.Location))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, info := range infos {
		if name, ok := layout.BranchName(info.Name); ok && info.IsDir && IsName(name) && name != layout.MainBranch {
			names = append(names, name)
		}
	}
	return names, nil
}

// Branch implements catalog.Table.
func (t *Table) Branch(ctx context.Context, name string) (catalog.Table, error) {
	info := t.info
	info.Branch = ""
	if name == "" || name == layout.MainBranch {
		return New(info, t.files), nil
	}
	names, err := t.Branches(ctx)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(names, name):
		info.Branch = name
	case !strings.EqualFold(name, layout.MainBranch):
		return nil, t.notFound("branch", name)
	}
	return New(info, t.files), nil
}

// SomePartitions implements catalog.Table.
func (t *Table) SomePartitions(ctx context.Context, prefix []string) ([]catalog.Partition, error) {
	return t.Partitions(ctx, prefix, nil)
}

// Partitions implements catalog.Table.
func (t *Table) Partitions(context.Context, []string, *spec.Predicate) ([]catalog.Partition, error) {
	return nil, fmt.Errorf("only the manifests of table %s know its partitions: %w", t.info.ID, errors.ErrUnsupported)
}
