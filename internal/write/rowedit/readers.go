package rowedit

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// mountUserPrefix starts the commitUser of every snapshot that a mount or put has made.
const mountUserPrefix = "paimonfs-"

// rewritesBlobs reports whether the table may have readers older than Paimon 2.0. In
// doubt it says yes: a needless rewrite only copies bytes, but a layer would make the
// table unreadable to them.
func (b *builder) rewritesBlobs(ctx context.Context) (bool, error) {
	if b.settings.blobUpdates == "" {
		newer, err := needsPaimon2(ctx, b.view)
		if err != nil {
			return false, err
		}
		if b.settings.blobUpdates = byRewrite; newer {
			b.settings.blobUpdates = byLayer
		}
	}
	return b.settings.blobUpdates == byRewrite, nil
}

// needsPaimon2 reports whether Paimon 1.4 cannot be among the table's users. That is so
// if 1.4 refuses the schema. It is also assumed if Paimon 2 wrote the oldest snapshot and
// the latest one has a uuid, which snapshots have from Paimon 2.0 on.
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
	nested := func(f spec.Field) bool { return f.Type.Kind != spec.Blob && plan.HoldsBlobs(f.Type) }
	return !options.DeletionVectors.Of(schema) && !slices.ContainsFunc(schema.Fields, nested)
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
