package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// minReplaceTime is too short for a table to be dropped, made again and written to.
	minReplaceTime = 250 * time.Millisecond
	// maxReplacements bounds how often one call finds the table replaced.
	maxReplacements = 3
)

// parseSnapshot words its error without quoting the reply.
func (t *table) parseSnapshot(data []byte) (*spec.Snapshot, error) {
	snapshot, err := spec.ParseSnapshot(data)
	if err != nil {
		return nil, &catalog.MetadataError{
			Location: "the REST catalog, for table " + t.name.String(),
			Err:      errors.New("the reply is not a snapshot with an id, a schemaId and manifest lists"),
		}
	}
	return snapshot, nil
}

var errReplaced = errors.New("the table was dropped and made again")

func (t *table) LatestSnapshot(ctx context.Context) (*spec.Snapshot, error) {
	for attempt := 1; ; attempt++ {
		s, err := t.state(ctx)
		if err != nil || !s.hasSnapshots() {
			return nil, err
		}
		snapshot, err := cachedAnswer(ctx, t.catalog, t.cachePath(s), "latest", func(ctx context.Context) (*spec.Snapshot, int64, error) {
			return t.askLatest(ctx, s)
		})
		if errors.Is(err, errNoRoute) {
			snapshot, err = t.stored(s).LatestSnapshot(ctx)
		}
		if errors.Is(err, errReplaced) && attempt < maxReplacements {
			continue
		}
		if err == nil && snapshot != nil && snapshot.SchemaID > s.schemaID {
			t.catalog.answers.Invalidate(t.name.statePath())
		}
		return snapshot, explain(err, "get the latest snapshot of table %s", t.name)
	}
}

func (t *table) askLatest(ctx context.Context, s *state) (*spec.Snapshot, int64, error) {
	var members map[string]json.RawMessage
	err := t.optional(s, "snapshot", func() error { return t.catalog.do(ctx, get(t.name.path("snapshot")...), &members) })
	if errors.Is(err, catalog.ErrNotFound) && isAbout(err, "SNAPSHOT") {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	var totals *struct{ Snapshot json.RawMessage }
	if _, present := members["snapshot"]; !present {
		return nil, 0, errors.New("the reply has no snapshot") // which must not pass for an empty table
	}
	if err := decodeMember(members, "snapshot", &totals); err != nil || totals == nil {
		return nil, 0, err
	}
	// The route goes by name, so it may have answered for a new table of the same
	// name, whose rows must not be read with this table's schema.
	if t.catalog.now().Sub(s.received) > minReplaceTime {
		t.catalog.answers.Invalidate(t.name.statePath())
		now, err := t.state(ctx)
		if err != nil {
			return nil, 0, err
		}
		if now.id != s.id {
			return nil, 0, errReplaced
		}
	}
	snapshot, err := t.parseSnapshot(totals.Snapshot)
	return snapshot, 3 * int64(len(totals.Snapshot)), err
}

func (t *table) Snapshot(ctx context.Context, id int64) (*spec.Snapshot, error) {
	s, err := t.state(ctx)
	if err != nil {
		return nil, err
	}
	doc, err := t.document(ctx, s, catalog.SnapshotDocument, strconv.FormatInt(id, 10))
	switch {
	case err != nil:
		return nil, err
	case doc.content == nil:
		return t.stored(s).Snapshot(ctx, id)
	}
	return t.parseSnapshot(doc.content)
}

// Publish has the server write the snapshot. A lost race is success:false.
func (t *table) Publish(ctx context.Context, commit catalog.Commit) error {
	t.mu.Lock()
	s := t.commitState
	t.mu.Unlock()
	if s == nil {
		var err error
		if s, err = t.state(ctx); err != nil {
			return err
		}
	}
	defer t.Refresh()
	if s.info.External || !s.hasSnapshots() {
		return t.stored(s).Publish(ctx, commit)
	}
	snapshot, err := json.Marshal(commit.Snapshot)
	if err == nil {
		_, err = spec.ParseSnapshot(snapshot)
	}
	if err != nil {
		return fmt.Errorf("the snapshot for table %s %w: %w", t.name, catalog.ErrInvalid, err)
	}
	request := map[string]any{
		"tableId": s.id, "baseSnapshotUuid": nil, "snapshot": json.RawMessage(snapshot), "statistics": statisticsOf(commit.Partitions),
	}
	if commit.Base != nil && commit.Base.UUID != "" {
		request["baseSnapshotUuid"] = commit.Base.UUID
	}
	var reply struct{ Success *bool }
	repeated, err := t.catalog.send(ctx, post(request, t.name.path("commit")...), &reply)
	switch {
	case err != nil:
	case reply.Success == nil:
		err = errors.New("the reply does not say whether it succeeded")
	case !*reply.Success && repeated:
		err = &classifiedError{errors.New("the server turned down a retry, perhaps because the first attempt succeeded"), storage.ErrUnavailable}
	case !*reply.Success:
		err = catalog.ErrConflict
	}
	return explain(err, "commit snapshot %d of table %s", commit.Snapshot.ID, t.name)
}

// statisticsOf gives PartitionStatistics, in which nothing may be null.
func statisticsOf(deltas []catalog.Partition) []catalog.Partition {
	statistics := make([]catalog.Partition, len(deltas))
	for i, delta := range deltas {
		if delta.Done = false; delta.Spec == nil {
			delta.Spec = map[string]string{}
		}
		statistics[i] = delta
	}
	return statistics
}
