package tablemeta

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// maxHintSize is more than any id takes, in bytes.
	maxHintSize = 64
	// listableSnapshots is how many snapshots one request lists. Up to there,
	// listing is cheaper than checking the hint, and cannot be misled.
	listableSnapshots = 1000
)

func parseSnapshot(id int64, data []byte) (*spec.Snapshot, error) {
	snapshot, err := spec.ParseSnapshot(data)
	if err == nil {
		snapshot.ID = id
	}
	return snapshot, err
}

// Snapshot implements catalog.Table.
func (t *Table) Snapshot(ctx context.Context, id int64) (snapshot *spec.Snapshot, err error) {
	err = t.retryIfChanged(catalog.SnapshotDocument, func() error {
		doc, err := t.Document(ctx, catalog.SnapshotDocument, formatID(id))
		if err == nil {
			snapshot, err = parsed(ctx, t, doc, parseSnapshot)
		}
		return err
	})
	return snapshot, err
}

// LatestSnapshot implements catalog.Table.
func (t *Table) LatestSnapshot(ctx context.Context) (snapshot *spec.Snapshot, err error) {
	err = t.retryIfChanged(catalog.SnapshotDocument, func() error {
		doc, err := t.latestDocument(ctx)
		switch {
		case err != nil:
			return err
		case doc == nil: // or else the table has just been dropped
			tracked, answer := cache.Track(ctx)
			if _, err := t.Documents(tracked, catalog.SnapshotDocument); err != nil {
				return err
			}
			return t.renewSchemas(ctx, t.contentKey("empty", catalog.Document{Version: answer.Time().String()}))
		}
		if snapshot, err = parsed(ctx, t, *doc, parseSnapshot); err != nil {
			return err
		}
		return t.renewSchemas(ctx, t.contentKey("latest", *doc))
	})
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// renewSchemas lists the schemas again, once for each key. Without it, a
// snapshot could be read with the schemas of the table that had its name before.
func (t *Table) renewSchemas(ctx context.Context, key string) error {
	_, err := cache.Load(ctx, t.files.Cache(), key, func(ctx context.Context) (_ struct{}, _ int64, err error) {
		if dir := t.dir(catalog.SchemaDocument); t.files.Listed(dir) {
			t.files.Invalidate(dir)
			_, err = t.Documents(ctx, catalog.SchemaDocument)
		}
		return struct{}{}, 0, err
	})
	return err
}

// latestDocument returns nil if there is no snapshot.
func (t *Table) latestDocument(ctx context.Context) (*catalog.Document, error) {
	dir := t.dir(catalog.SnapshotDocument)
	// A directory whose last listing was short is listed again without a look at the hint.
	wasShort, err := cache.Load(ctx, t.files.Cache(), "tablemeta\x00short\x00"+dir, func(context.Context) (*atomic.Bool, int64, error) {
		return new(atomic.Bool), 0, nil
	})
	if err != nil {
		return nil, err
	}
	if !wasShort.Load() && !t.files.Listed(dir) {
		if doc, err := cache.Fresh(ctx, t.files, dir, "hinted", t.hinted); doc != nil || err != nil {
			return doc, err
		}
	}
	docs, err := t.Documents(ctx, catalog.SnapshotDocument)
	wasShort.Store(err == nil && len(docs) < listableSnapshots)
	if len(docs) == 0 {
		return nil, err
	}
	return &docs[len(docs)-1], nil
}

// hinted returns the snapshot that LATEST names, if that exists and the next does
// not. On any doubt it returns nil, and only an outage is an error.
func (t *Table) hinted(ctx context.Context) (*catalog.Document, int64, error) {
	doc, err := t.followHint(ctx)
	if ctx.Err() == nil && !errors.Is(err, storage.ErrUnavailable) {
		err = nil
	}
	return doc, 0, err
}

func (t *Table) followHint(ctx context.Context) (*catalog.Document, error) {
	const kind = catalog.SnapshotDocument
	store := t.files.Store()
	text, err := readStart(ctx, store, layout.LatestHint(t.root), maxHintSize)
	if err != nil {
		return nil, err
	}
	id, ok := parseID(strings.TrimSpace(string(text)))
	if !ok || id <= listableSnapshots || id == math.MaxInt64 {
		return nil, nil
	}
	// The next one first: expiry removes snapshots in id order, so it cannot pass both checks.
	if _, err := store.Stat(ctx, layout.Document(t.root, kind, formatID(id+1))); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	info, err := store.Stat(ctx, layout.Document(t.root, kind, formatID(id)))
	if err != nil || info.IsDir {
		return nil, err
	}
	doc := documentOf(kind, formatID(id), info)
	return &doc, nil
}

// readStart reads up to limit bytes of a file, past the cache.
func readStart(ctx context.Context, store storage.Store, location string, limit int64) ([]byte, error) {
	stream, err := store.Open(ctx, location, 0, limit)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}
