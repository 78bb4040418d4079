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
	"github.com/paimonfs/paimonfs/internal/base/safe"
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
		key := t.contentKey("latest", *doc)
		read := func() (err error) {
			snapshot, err = parsed(ctx, t, *doc, parseSnapshot)
			return err
		}
		if _, renewed := cache.Peek[struct{}](t.files.Cache(), key); renewed {
			return read()
		}
		// The schemas need only be listed after the snapshot was found: its read checks its version.
		return safe.Both(read, func() error { return t.renewSchemas(ctx, key) })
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

// history is what was last seen of the length of a snapshot directory.
type history struct{ seen, short atomic.Bool }

// latestDocument returns nil if there is no snapshot.
func (t *Table) latestDocument(ctx context.Context) (*catalog.Document, error) {
	dir := t.dir(catalog.SnapshotDocument)
	last, err := cache.Load(ctx, t.files.Cache(), "tablemeta\x00history\x00"+dir, func(context.Context) (*history, int64, error) {
		return new(history), 0, nil
	})
	if err != nil {
		return nil, err
	}
	// A directory whose last listing was short is listed again without a look at the hint.
	if !last.short.Load() && !t.files.Listed(dir) {
		ask := t.hinted
		if _, local := storage.LocalPath(dir); !local && !last.seen.Swap(true) {
			ask = t.hintedFirst
		}
		if doc, err := cache.Fresh(ctx, t.files, dir, "hinted", ask); doc != nil || err != nil {
			return doc, err
		}
	}
	docs, err := t.Documents(ctx, catalog.SnapshotDocument)
	last.short.Store(err == nil && len(docs) < listableSnapshots)
	if len(docs) == 0 {
		return nil, err
	}
	return &docs[len(docs)-1], nil
}

// hintedFirst is hinted for a first look at a remote table. Most histories are short, so meanwhile
// it lists the snapshots, and reads the schema that goes with them. Whoever needs those meets their errors.
func (t *Table) hintedFirst(ctx context.Context) (*catalog.Document, int64, error) {
	listing, stopListing := context.WithCancel(ctx)
	defer stopListing()
	ahead, _ := safe.NewGroup(ctx, 2)
	ahead.Go(func() error {
		_, err := t.Documents(listing, catalog.SnapshotDocument)
		return err
	})
	if t.files.Listed(t.dir(catalog.SchemaDocument)) {
		ahead.Go(func() error {
			_, _, err := t.LatestSchema(ctx)
			return err
		})
	}
	id, err := t.readHint(ctx)
	if id != 0 || errors.Is(err, storage.ErrUnavailable) {
		stopListing()
	}
	_ = ahead.Wait()
	return t.checkHint(ctx, id, err)
}

// hinted returns the snapshot that LATEST names, if that exists and the next does
// not. On any doubt it returns nil, and only an outage is an error.
func (t *Table) hinted(ctx context.Context) (*catalog.Document, int64, error) {
	id, err := t.readHint(ctx)
	return t.checkHint(ctx, id, err)
}

// checkHint is the rest of hinted, after readHint.
func (t *Table) checkHint(ctx context.Context, id int64, err error) (doc *catalog.Document, _ int64, _ error) {
	if id != 0 {
		doc, err = t.ifLatest(ctx, id)
	}
	if ctx.Err() == nil && !errors.Is(err, storage.ErrUnavailable) {
		err = nil
	}
	return doc, 0, err
}

// readHint returns 0 unless LATEST names a snapshot past those that one request lists.
func (t *Table) readHint(ctx context.Context) (int64, error) {
	text, err := readStart(ctx, t.files.Store(), layout.LatestHint(t.root), maxHintSize)
	if id, ok := parseID(strings.TrimSpace(string(text))); err == nil && ok && id > listableSnapshots && id != math.MaxInt64 {
		return id, nil
	}
	return 0, err
}

func (t *Table) ifLatest(ctx context.Context, id int64) (*catalog.Document, error) {
	const kind = catalog.SnapshotDocument
	store := t.files.Store()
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
