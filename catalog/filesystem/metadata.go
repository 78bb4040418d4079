package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	parallelReads = 16
	// maxDocumentSize is far more than any schema or snapshot takes, in bytes.
	maxDocumentSize = 256 << 20
)

// Metadata is a table's latest schema and its snapshots, as they were when it
// was read. To see later commits, read it again. It is safe for concurrent use.
type Metadata struct {
	schema    *spec.Schema
	snapshots []*spec.Snapshot
}

// ReadMetadata reads the table at location. It needs no catalog and no cache,
// calls only the store's List and Open, and opens only schemas and snapshots.
//
// A table with no schema, or with a file that cannot be parsed, gives a
// *catalog.MetadataError. The store's errors are returned as they are.
func ReadMetadata(ctx context.Context, store storage.Store, location string) (*Metadata, error) {
	schemas, err := listDocuments(ctx, store, location, catalog.SchemaDocument)
	if err != nil {
		return nil, err
	}
	if len(schemas) == 0 {
		return nil, tablemeta.NoSchema(shown(location))
	}
	m := &Metadata{}
	if m.schema, err = readDocument(ctx, store, location, schemas[len(schemas)-1], spec.ParseSchema); err != nil {
		return nil, err
	}
	if m.snapshots, err = readSnapshots(ctx, store, location); err != nil {
		return nil, err
	}
	return m, nil
}

// Schema returns the schema with the highest id.
func (m *Metadata) Schema() *spec.Schema { return m.schema }

// Options returns the table's options. It is never nil.
func (m *Metadata) Options() map[string]string { return maps.Clone(m.schema.Options) }

// Snapshots returns the snapshots in id order.
func (m *Metadata) Snapshots() []*spec.Snapshot { return slices.Clone(m.snapshots) }

// LatestSnapshot returns nil if nothing has been committed.
func (m *Metadata) LatestSnapshot() *spec.Snapshot {
	if len(m.snapshots) == 0 {
		return nil
	}
	return m.snapshots[len(m.snapshots)-1]
}

func listDocuments(ctx context.Context, store storage.Store, table string, kind catalog.DocumentKind) ([]catalog.Document, error) {
	infos, err := store.List(ctx, layout.DocumentDir(table, kind))
	return tablemeta.DocumentsIn(kind, infos), ignoring(err, fs.ErrNotExist, true)
}

func readSnapshots(ctx context.Context, store storage.Store, table string) ([]*spec.Snapshot, error) {
	docs, err := listDocuments(ctx, store, table, catalog.SnapshotDocument)
	if err != nil {
		return nil, err
	}
	snapshots := make([]*spec.Snapshot, len(docs))
	reads, ctx := safe.NewGroup(ctx, parallelReads)
	for i, doc := range docs {
		reads.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			snapshots[i], err = readDocument(ctx, store, table, doc, spec.ParseSnapshot)
			// An older one may have expired since the listing. Without the last, another would pass for the latest.
			return ignoring(err, fs.ErrNotExist, i < len(docs)-1)
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	snapshots = slices.DeleteFunc(snapshots, func(s *spec.Snapshot) bool { return s == nil })
	slices.SortStableFunc(snapshots, func(a, b *spec.Snapshot) int { return cmp.Compare(a.ID, b.ID) })
	return snapshots, nil
}

func readDocument[T any](ctx context.Context, store storage.Store, table string, doc catalog.Document, parse func([]byte) (*T, error)) (*T, error) {
	location := layout.Document(table, doc.Kind, doc.Name)
	if doc.Size > maxDocumentSize {
		return nil, &catalog.MetadataError{Location: shown(location), Err: errors.New("the file is too large")}
	}
	stream, err := store.Open(ctx, location, 0, -1)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	data, err := io.ReadAll(io.LimitReader(stream, maxDocumentSize))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", shown(location), err)
	}
	value, err := parse(data)
	if err != nil {
		return nil, &catalog.MetadataError{Location: shown(location), Err: err}
	}
	return value, nil
}
