package render

import (
	"context"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
)

// work is what the renders of a pool share.
type work struct {
	memory *budget.Budget
	disk   scratch.Disk
}

// newWork gives renders three quarters as much memory as the cache has. Together
// they leave the collector about a third of the heap's limit.
func newWork(c *cache.Cache) work {
	return work{budget.New(c.Stats().MemoryLimit / 4 * 3), scratch.OfCache(c)}
}

// workContext returns the context of one render. A short one has a limit on its rows.
func (p *Pool) workContext(ctx context.Context, short bool) context.Context {
	return scratch.WithDisk(p.work.memory.Start(ctx, short), p.work.disk)
}

// Job returns the context of other long work that shares the memory and the disk of renders.
func (p *Pool) Job(ctx context.Context) context.Context { return p.workContext(ctx, false) }

// Memory returns the counters of the memory that renders reserve.
func (p *Pool) Memory() budget.Stats { return p.work.memory.Stats() }
