package commit

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// blobUpdatesKey is the table option that says how a BLOB value is replaced.
const blobUpdatesKey = "paimonfs.blob-updates"

// Its values.
const (
	// byLayer adds a file of only the new values, which Paimon reads from 2.0 on.
	byLayer = "layer"
	// byRewrite replaces the file that has the old value, which Paimon 1.4 reads too.
	byRewrite = "rewrite"
)

// mountUserPrefix starts the commitUser of every snapshot that a mount or put has made.
const mountUserPrefix = "paimonfs-"

// rewritesBlobs reports whether the table may have readers older than Paimon 2.0.
// It says no only on evidence, since a wrong no makes the table unreadable to
// them and a wrong yes only copies bytes.
func (p *commitPlan) rewritesBlobs(ctx context.Context) (bool, error) {
	if p.settings.blobUpdates == "" {
		newer, err := needsPaimon2(ctx, p.view)
		if err != nil {
			return false, err
		}
		if p.settings.blobUpdates = byRewrite; newer {
			p.settings.blobUpdates = byLayer
		}
	}
	return p.settings.blobUpdates == byRewrite, nil
}

// needsPaimon2 reports whether Paimon 1.4 refuses the table's schema, or else whether
// its history starts with a newer writer and does not end with an older one.
// Snapshots have a uuid from Paimon 2.0 on.
func needsPaimon2(ctx context.Context, view *plan.View) (bool, error) {
	if !opensInPaimon1(view.Schema) {
		return true, nil
	}
	if view.Snapshot.UUID == "" {
		return false, nil
	}
	oldest, err := oldestSnapshot(ctx, view.Table)
	if errors.Is(err, catalog.ErrNotFound) { // it has just expired
		return false, nil
	}
	return err == nil && oldest.UUID != "" && !strings.HasPrefix(oldest.CommitUser, mountUserPrefix), err
}

// opensInPaimon1 follows the SchemaValidation of Paimon 1.4, for a table with data evolution.
func opensInPaimon1(schema *spec.Schema) bool {
	nested := func(f spec.Field) bool { return f.Type.Kind != spec.Blob && holdsBlobs(f.Type) }
	return !schema.Enabled(deletionVectorsKey) && !slices.ContainsFunc(schema.Fields, nested)
}

// oldestSnapshot lists only a table that expires its snapshots, and so has few.
func oldestSnapshot(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
	first, err := table.Snapshot(ctx, 1)
	if !errors.Is(err, catalog.ErrNotFound) {
		return first, err
	}
	docs, err := table.Documents(ctx, catalog.SnapshotDocument)
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return nil, catalog.ErrNotFound
	}
	id, err := strconv.ParseInt(docs[0].Name, 10, 64)
	if err != nil {
		return nil, err
	}
	return table.Snapshot(ctx, id)
}
