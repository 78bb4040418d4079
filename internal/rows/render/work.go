package render

import (
	"context"

	"github.com/paimonfs/paimonfs/cache"
)

// work is what the renders of a pool share.
type work struct{}

func newWork(*cache.Cache) work { return work{} }

// workContext returns the context of one render. A short one has a limit on its rows.
func (p *Pool) workContext(ctx context.Context, short bool) context.Context { return ctx }
