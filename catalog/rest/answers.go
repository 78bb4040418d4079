package rest

import (
	"context"
	"errors"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
)

const (
	// missingRouteTTL is finite, so that an upgraded server or a mended proxy is noticed.
	missingRouteTTL = 10 * time.Minute
	answerCost      = 512
)

// The server's answers are cached under paths that exist only in the cache, so that
// invalidating one path drops every answer below it.
const databasesPath = "/databases"

func databasePath(name string) string    { return "/database/" + wire.Encode(name) }
func listingPath(database string) string { return databasePath(database) + "/listing" }

// tablePath has a child for each branch.
func tablePath(id catalog.Identifier) string {
	return databasePath(id.Database) + "/table/" + wire.Encode(id.Object)
}

// cachedAnswer keeps the answer to a question about a path for the cache's TTL.
// "Not found" is an answer; other errors are not kept.
func cachedAnswer[T any](ctx context.Context, c *Catalog, cachePath, question string, ask func(context.Context) (T, int64, error)) (T, error) {
	type answer struct {
		value   T
		missing error
	}
	a, err := cache.Fresh(ctx, c.answers, cachePath, question, func(ctx context.Context) (answer, int64, error) {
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
