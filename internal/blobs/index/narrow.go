package blobindex

import (
	"context"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/cache"
)

// A partition that has had many commits has a data file of names for each. The statistics
// of the name column spare a lookup most of them.
const (
	// mostNarrowed is the most groups that are read for one path; a partition with no more is read whole.
	mostNarrowed = parallelReads
	// groupsPerNarrowing is how many groups pay for each narrowed lookup. After those, all names are the better buy.
	groupsPerNarrowing = 8
)

// nameBounds are the least and the greatest name that a group may have stored.
type nameBounds struct {
	known    bool
	min, max string
}

// mayHold reports whether a name may be path, or begin with it and a slash. '0' follows '/'.
func (b nameBounds) mayHold(path string) bool {
	return !b.known || b.min <= path && path <= b.max || b.min < path+"0" && path+"/" <= b.max
}

// resolverFor is newResolver for a call that asks only about one path and what is below it.
// With dirIsEnough, it may have no more than the rows that show the path to be a directory.
func (ix *Index) resolverFor(ctx context.Context, dirs []string, path string, dirIsEnough bool) (*resolver, error) {
	if ix.RowsAreDirs() {
		path, _, _ = strings.Cut(path, "/")
	}
	groups, narrowed, err := ix.groupsFor(ctx, dirs, path)
	switch {
	case err != nil:
		return nil, err
	case narrowed && len(groups) <= mostNarrowed:
		return ix.resolverOf(ctx, groups)
	case narrowed && dirIsEnough:
		newest, err := ix.resolverOf(ctx, groups[len(groups)-2:])
		if err != nil {
			return nil, err
		}
		if isDir, err := newest.anyValue(ctx, newest.names.prefixed(newest.names.all(), path+"/")); isDir || err != nil {
			return nilOnError(newest, err)
		}
	}
	return ix.newResolver(ctx, dirs)
}

func (ix *Index) resolverOf(ctx context.Context, groups []*group) (*resolver, error) {
	some := &part{groups: groups}
	names, _, err := ix.buildNames(ctx, some, &names{})
	return nilOnError(&resolver{loader: newLoader(ix), part: some, names: names, narrowed: true}, err)
}

// groupsFor returns the groups of a partition directory that may hold a path, unless all its names should be used.
func (ix *Index) groupsFor(ctx context.Context, dirs []string, path string) (groups []*group, narrowed bool, _ error) {
	// Only a path without escapes or an id is the name as it is stored.
	if ix.filter != nil || ix.Name == nil || ix.keyed() || strings.ContainsAny(path, "%~") {
		return nil, false, nil
	}
	planned, err := ix.plan(ctx)
	if err != nil {
		return nil, false, err
	}
	parts := planned.below(prefixOf(dirs))
	if len(parts) == 0 || len(parts[0].groups) <= mostNarrowed {
		return nil, false, nil
	}
	p := parts[0]
	state, err := ix.partitionState(ctx, p.prefix)
	if err != nil || !state.allowsNarrowing(len(p.groups)) {
		return nil, false, err
	}
	bounds, err := ix.nameBounds(ctx, p)
	if err != nil {
		return nil, false, err
	}
	return slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool { return !bounds[g.place].mayHold(path) }), true, nil
}

func (s *partitionState) allowsNarrowing(groups int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.narrowings++
	return s.latest.Value() == nil && s.narrowings <= mostNarrowed+groups/groupsPerNarrowing
}

// nameBounds returns those of each group of a partition directory.
func (ix *Index) nameBounds(ctx context.Context, p *part) ([]nameBounds, error) {
	return cache.Load(ctx, ix.cache(), p.namesKey+"/bounds", func(ctx context.Context) (all []nameBounds, cost int64, _ error) {
		all = make([]nameBounds, len(p.groups))
		for i, g := range p.groups {
			stats, err := ix.view.GroupStats(ctx, g.source, *ix.Name)
			if err != nil {
				return nil, 0, err
			}
			if stats.Min != nil {
				all[i] = nameBounds{true, string(stats.Min.Bytes(0)), string(stats.Max.Bytes(0))}
			}
			cost += int64(48 + len(all[i].min) + len(all[i].max))
		}
		return all, cost, nil
	})
}
