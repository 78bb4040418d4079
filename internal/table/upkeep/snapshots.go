package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sort"
	"strconv"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// Snapshots describes the history that has not expired.
type Snapshots struct {
	Count      int       `json:"count"`
	Earliest   int64     `json:"earliest,omitempty"`
	Latest     int64     `json:"latest,omitempty"`
	LatestTime time.Time `json:"latest_time,omitzero"`
	Expirable  int       `json:"expirable"`

	// HeldBy is the consumer that keeps snapshots which could otherwise expire.
	HeldBy string `json:"held_by_consumer,omitempty"`
}

// measure follows Paimon's ExpireSnapshotsImpl, and returns the expiry that is overdue, if any.
// It reads a number of snapshots that is logarithmic in their count.
func (s *Snapshots) measure(ctx context.Context, view *plan.View, now time.Time) (*Task, error) {
	least, leastErr := options.MinSnapshots.Of(view.Schema)
	most, mostErr := options.MaxSnapshots.Of(view.Schema)
	limit, limitErr := options.SnapshotExpireLimit.Of(view.Schema)
	retained, err := options.SnapshotTime.Of(view.Schema)
	if err = errors.Join(err, leastErr, mostErr, limitErr); err != nil || view.Snapshot == nil {
		return nil, err
	}
	ids, err := snapshotIDs(ctx, view)
	if err != nil {
		return nil, err
	}
	latest := view.Snapshot.ID
	*s = Snapshots{Count: len(ids), Earliest: ids[0], Latest: latest, LatestTime: time.UnixMilli(view.Snapshot.TimeMillis).UTC()}

	// A snapshot's time counts from when the next one replaced it.
	expirable := sort.Search(len(ids)-1, func(i int) bool {
		if ids[i] > latest-least || ids[i] <= latest-most || err != nil {
			return ids[i] > latest-least
		}
		next, readErr := view.Table.Snapshot(ctx, ids[i+1])
		if errors.Is(readErr, catalog.ErrNotFound) { // it has expired since the listing
			return false
		}
		err = readErr
		return err == nil && next.TimeMillis >= now.Add(-retained).UnixMilli()
	})
	if err != nil || expirable == 0 {
		return nil, err
	}
	if !options.ConsumersKeepChangelog.Of(view.Schema) {
		consumer, next, err := slowestConsumer(ctx, view.Table)
		if err != nil {
			return nil, err
		}
		if read := sort.Search(expirable, func(i int) bool { return ids[i] >= next }); read < expirable {
			expirable, s.HeldBy = read, consumer
		}
	}
	if s.Expirable = expirable; expirable == 0 {
		return nil, nil
	}
	task := &Task{Work: "expiry", Reason: fmt.Sprintf("%d of %d snapshots are past %s or %s", expirable, len(ids), options.SnapshotTime, options.MaxSnapshots)}
	maxDeletes := 0
	if int64(expirable) > limit {
		maxDeletes = expirable
	}
	task.Flink, task.Spark = flink.expire(view.Table.Info(), maxDeletes), spark.expire(view.Table.Info(), maxDeletes)
	return task, nil
}

// snapshotIDs returns, in order, the ids up to the view's. The listing may be older or newer than the view.
func snapshotIDs(ctx context.Context, view *plan.View) ([]int64, error) {
	documents, err := view.Table.Documents(ctx, catalog.SnapshotDocument)
	var ids []int64
	for _, doc := range documents {
		if id, err := strconv.ParseInt(doc.Name, 10, 64); err == nil && id < view.Snapshot.ID {
			ids = append(ids, id)
		}
	}
	for len(ids) > 0 && ids[len(ids)-1]+1 < view.Snapshot.ID { // ids have no gaps
		ids = append(ids, ids[len(ids)-1]+1)
	}
	return append(ids, view.Snapshot.ID), err
}

// slowestConsumer returns the earliest snapshot that a consumer has yet to read.
func slowestConsumer(ctx context.Context, table catalog.Table) (name string, next int64, _ error) {
	documents, err := table.Documents(ctx, catalog.ConsumerDocument)
	next = math.MaxInt64
	for _, doc := range documents {
		var consumer struct{ NextSnapshot int64 }
		data, err := table.Read(ctx, doc)
		if errors.Is(err, catalog.ErrNotFound) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &consumer)
		}
		if err != nil {
			return "", 0, fmt.Errorf("read consumer-%s: %w", doc.Name, err)
		}
		if consumer.NextSnapshot < next {
			name, next = doc.Name, consumer.NextSnapshot
		}
	}
	return name, next, err
}
