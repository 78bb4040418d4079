package rest

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
)

const (
	// lackingFor ends, so that an upgraded server or a mended proxy is noticed.
	lackingFor = 10 * time.Minute
	maxNotes   = 4096
	answerCost = 512
)

// The made-up locations of answers. Invalidating one forgets all below it.
const databasesPlace = "/databases"

func databasePlace(name string) string    { return "/database/" + wire.Encode(name) }
func listingPlace(database string) string { return databasePlace(database) + "/listing" }

// tablePlace holds a place for each branch.
func tablePlace(id catalog.Identifier) string {
	return databasePlace(id.Database) + "/table/" + wire.Encode(id.Object)
}

// remember keeps the answer to a question about a place for the cache's TTL.
// "Not found" is an answer; other errors are not kept.
func remember[T any](ctx context.Context, c *Catalog, place, question string, ask func(context.Context) (T, int64, error)) (T, error) {
	type answer struct {
		value   T
		missing error
	}
	a, err := cache.Fresh(ctx, c.answers, place, question, func(ctx context.Context) (answer, int64, error) {
		value, cost, err := ask(ctx)
		if errors.Is(err, catalog.ErrNotFound) {
			return answer{missing: err}, answerCost, nil
		}
		return answer{value: value}, answerCost + cost, err
	})
	if err == nil {
		err = a.missing
	}
	return a.value, err
}

// notes is a set whose members expire. It may forget them early, so it only
// holds what saves requests. The zero value is empty.
type notes struct {
	mu    sync.Mutex
	notes map[string]*note
}

type note struct {
	until time.Time
	uses  int
}

func (n *notes) add(key string, life time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	if len(n.notes) >= maxNotes {
		maps.DeleteFunc(n.notes, func(_ string, old *note) bool { return now.After(old.until) })
	}
	if n.notes == nil || len(n.notes) >= maxNotes {
		n.notes = map[string]*note{}
	}
	n.notes[key] = &note{until: now.Add(life)}
}

func (n *notes) has(key string) bool { return n.count(key, 0) >= 0 }

// count adds to a member's uses and returns them, or returns -1 if it is absent.
func (n *notes) count(key string, uses int) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	found := n.notes[key]
	if found == nil || !time.Now().Before(found.until) {
		return -1
	}
	found.uses += uses
	return found.uses
}
