package tablemeta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// hintTimeout bounds the write of the hint, which goes on if the caller gives up.
const hintTimeout = 10 * time.Second

// StorageInfo describes a table whose snapshots are published in its directory,
// in a catalog with these options.
func StorageInfo(id catalog.Identifier, location string, options map[string]string) catalog.TableInfo {
	scheme, _, _ := storage.Split(location)
	info := catalog.TableInfo{ID: id, Location: location, Overwritable: !storekind.Of(scheme).SnapshotsAreFinal}
	// Java's AbstractCatalog.lockFactory takes no lock if it is turned off, or has no type.
	if lock := options["lock.type"]; lock != "" && !strings.EqualFold(strings.TrimSpace(options["lock.enabled"]), "false") {
		info.Unwritable = fmt.Sprintf("the catalog's writers share a lock (lock.type=%s) that paimonfs cannot take; if they do not use it, set lock.enabled=false", lock)
	}
	return info
}

// Publish implements catalog.Table. Repeating a commit that succeeded is success.
func (t *Table) Publish(ctx context.Context, commit catalog.Commit) error {
	if err := t.checkWritable("commit to"); err != nil {
		return err
	}
	data, err := encode(commit.Snapshot)
	if err == nil {
		_, err = spec.ParseSnapshot(data)
	}
	if err != nil {
		return fmt.Errorf("the snapshot for table %s %w: %w", t.info.ID, catalog.ErrInvalid, err)
	}
	defer t.files.Invalidate(t.dir(catalog.SnapshotDocument))
	if err := t.publish(ctx, commit, data); err != nil {
		return fmt.Errorf("commit snapshot %d of table %s: %w", commit.Snapshot.ID, t.info.ID, err)
	}
	return nil
}

func (t *Table) publish(ctx context.Context, commit catalog.Commit, data []byte) error {
	store, id := t.files.Store(), commit.Snapshot.ID
	location := layout.Document(t.root, catalog.SnapshotDocument, formatID(id))

	t.Refresh()
	var follows bool
	err := safe.Both(func() error {
		// Nothing may be written into the place of a table that has been dropped.
		if _, err := t.Schema(ctx, commit.Snapshot.SchemaID); err != nil {
			return err
		}
		return storage.CheckPublish(ctx, store, t.dir(catalog.SnapshotDocument))
	}, func() (err error) {
		// A free name is not enough: the id may have been used and have expired, or
		// the base may have been rolled back.
		follows, err = t.followsLatest(ctx, commit)
		return err
	})
	if err != nil {
		return err
	}
	if !follows {
		there, err := readStart(ctx, store, location, int64(len(data))+1)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(there, data) {
			return catalog.ErrConflict
		}
		return err
	}
	if err := store.Publish(ctx, location, data); errors.Is(err, fs.ErrExist) {
		return catalog.ErrConflict
	} else if err != nil {
		return err
	}
	if err := t.writeHint(ctx, id); err != nil {
		slog.Warn("the snapshot is committed, but its hint is not written", "table", t.info.ID.String(), "snapshot", id, "error", err)
	}
	return nil
}

func (t *Table) followsLatest(ctx context.Context, commit catalog.Commit) (bool, error) {
	var latest *spec.Snapshot
	err := t.retryIfChanged(catalog.SnapshotDocument, func() error {
		doc, err := t.latestDocument(ctx)
		if doc != nil {
			latest, err = parsed(ctx, t, *doc, parseSnapshot)
		}
		return err
	})
	base := commit.Base
	if latest == nil || base == nil {
		return latest == nil && base == nil && commit.Snapshot.ID == 1, err
	}
	return commit.Snapshot.ID == latest.ID+1 && base.ID == latest.ID && base.IndexManifest == latest.IndexManifest &&
		base.BaseManifestList == latest.BaseManifestList && base.DeltaManifestList == latest.DeltaManifestList, err
}

func (t *Table) writeHint(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hintTimeout)
	defer cancel()
	w, err := t.files.Store().Create(ctx, layout.LatestHint(t.root))
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write([]byte(formatID(id))); err != nil {
		return err
	}
	return w.Commit()
}

// Create publishes the first schema, which comes from NewSchema. It fails with
// catalog.ErrExists if another writer came first.
func (t *Table) Create(ctx context.Context, schema *spec.Schema) error {
	data, err := encode(schema)
	if err != nil {
		return err
	}
	err = t.publishDocument(ctx, catalog.SchemaDocument, formatID(schema.ID), data)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("table %s %w", t.info.ID, catalog.ErrExists)
	}
	return err
}

func encode(document any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(document)
	return out.Bytes(), err
}
