package inbox

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// The properties of a snapshot that a file made.
const (
	nameProperty = "paimonfs.file.name"
	sizeProperty = "paimonfs.file.size"
	hashProperty = "paimonfs.file.sha256"
)

const (
	// recentSnapshots is how far back a file is looked for.
	recentSnapshots = 1000
	parallelReads   = 16
)

func (p *parsed) properties() map[string]string {
	return map[string]string{nameProperty: p.Name, sizeProperty: strconv.FormatInt(p.Size, 10), hashProperty: p.sha256}
}

// history remembers which files a table's recent snapshots came from, so that each snapshot is read once.
type history struct {
	mu      sync.Mutex
	newest  *spec.Snapshot
	origins map[int64]origin // by snapshot id, up to newest; never changed in place
}

type origin struct{ name, sha256 string }

// refuseRepeat refuses a file whose rows a recent snapshot has appended already.
func (h *history) refuseRepeat(ctx context.Context, view *plan.View, p *parsed) error {
	if p.Folder != Insert || len(view.Schema.PrimaryKeys) > 0 || view.Snapshot == nil || p.rows.Rows() == 0 {
		return nil
	}
	origins, err := h.upTo(ctx, view.Table, view.Snapshot)
	if err != nil {
		return notCommitted(err)
	}
	for id, o := range origins {
		if o == (origin{p.Name, p.sha256}) {
			return refusal.Errorf(syscall.EINVAL, "snapshot %d has loaded a file of this name and content; to load its rows once more, give it another name", id)
		}
	}
	return nil
}

// upTo returns the origins of the recent snapshots that end with latest.
func (h *history) upTo(ctx context.Context, table catalog.Table, latest *spec.Snapshot) (map[int64]origin, error) {
	h.mu.Lock()
	newest, known := h.newest, h.origins
	h.mu.Unlock()
	oldest, origins := max(latest.ID-recentSnapshots+1, 1), map[int64]origin{}
	note := func(s *spec.Snapshot) {
		if name := s.Properties[nameProperty]; name != "" {
			origins[s.ID] = origin{name, s.Properties[hashProperty]}
		}
	}
	// Going back ends at the snapshot that was the newest last time, unless a rollback has replaced it.
	for next, batch := latest.ID, []*spec.Snapshot{latest}; len(batch) > 0; {
		for _, s := range batch {
			if newest != nil && s.ID == newest.ID && s.DeltaManifestList == newest.DeltaManifestList {
				maps.Copy(origins, known)
				next = oldest
				break
			}
			note(s)
			next = s.ID
		}
		from := max(next-parallelReads, oldest)
		if newest != nil && newest.ID < next {
			from = max(from, newest.ID)
		}
		var err error
		if batch, err = readBack(ctx, table, from, next); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(origins, func(id int64, _ origin) bool { return id < oldest })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.newest, h.origins = latest, origins
	return origins, nil
}

// readBack returns the snapshots from before-1 down to from, or to the first that has expired.
func readBack(ctx context.Context, table catalog.Table, from, before int64) ([]*spec.Snapshot, error) {
	snapshots := make([]*spec.Snapshot, before-from)
	reads, ctx := safe.NewGroup(ctx, parallelReads)
	for i := range snapshots {
		reads.Go(func() (err error) {
			if snapshots[i], err = table.Snapshot(ctx, before-1-int64(i)); errors.Is(err, catalog.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for i, s := range snapshots {
		if s == nil {
			return snapshots[:i], nil
		}
	}
	return snapshots, nil
}
