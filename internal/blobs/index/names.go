package blobindex

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"weak"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
)

// chunk is the paths of one group's rows, below their partition, deleted rows
// included. It outlives every commit that leaves those names alone.
type chunk struct {
	key    string
	text   string
	ends   []uint32 // of each row's path in text
	sorted []uint32 // positions, by path and then id
	first  int64
	ids    []int64 // only where ids do not count on from first
}

func (c *chunk) path(position uint32) string {
	if position == 0 {
		return c.text[:c.ends[0]]
	}
	return c.text[c.ends[position-1]:c.ends[position]]
}

func (c *chunk) id(position uint32) int64 {
	if c.ids != nil {
		return c.ids[position]
	}
	return c.first + int64(position)
}

func (c *chunk) cost() int64 { return int64(200 + len(c.text) + 8*len(c.ends) + 8*len(c.ids)) }

// nameColumns returns the columns that appendName and keyID read.
func (s *Shape) nameColumns() []string {
	columns := s.keyColumns()
	if s.Name != nil {
		columns = append(columns, s.Name.Name)
	}
	return columns
}

// appendName adds the path of row i of the nameColumns. A NULL name has the empty path.
func (s *Shape) appendName(dst []byte, columns []*column.Vector, i int, id int64) []byte {
	switch {
	case s.Name != nil:
		return appendPath(dst, string(columns[len(columns)-1].Bytes(i)), !s.RowsAreDirs())
	case !s.keyed():
		return strconv.AppendInt(dst, id, 10)
	}
	var key []byte
	for c, v := range columns {
		if c > 0 {
			key = append(key, ',')
		}
		if !v.IsNull(i) {
			key = column.AppendText(key, v, i)
		}
	}
	return appendPath(dst, string(key), !s.RowsAreDirs() && len(columns) == 1 && isText(columns[0].Type))
}

func (ix *Index) loadChunk(ctx context.Context, g *group) (*chunk, error) {
	return cache.Load(ctx, ix.cache(), g.namesKey, func(ctx context.Context) (*chunk, int64, error) {
		c := &chunk{key: g.namesKey, first: g.first}
		var text []byte
		keys := len(ix.keyColumns())
		err := ix.readGroup(ctx, g, ix.nameColumns(), func(b *column.Batch) (bool, error) {
			for i := range b.Len {
				if ix.keyed() {
					c.ids = append(c.ids, keyID(b.Columns[:keys], i))
				}
				text = ix.appendName(text, b.Columns, i, c.id(uint32(len(c.ends))))
				if len(text) > math.MaxUint32 || len(c.ends) == math.MaxInt32 {
					return false, errors.New("one data file has more than 4 GiB of names")
				}
				c.ends = append(c.ends, uint32(len(text)))
			}
			return true, nil
		})
		if err != nil {
			return nil, 0, err
		}
		c.text, c.ends, c.sorted = string(text), slices.Clone(c.ends), make([]uint32, len(c.ends))
		for i := range c.sorted {
			c.sorted[i] = uint32(i)
		}
		slices.SortFunc(c.sorted, func(a, b uint32) int {
			return cmp.Or(strings.Compare(c.path(a), c.path(b)), cmp.Compare(c.id(a), c.id(b)))
		})
		return c, c.cost(), nil
	})
}

// ref is a row: its group's place in the partition, and its place in the group.
type ref struct{ group, position uint32 }

// names is all the rows of one partition directory, by path and then id.
type names struct {
	chunks []*chunk
	order  []ref
}

func (n *names) path(at int) string { return n.chunks[n.order[at].group].path(n.order[at].position) }
func (n *names) id(at int) int64    { return n.chunks[n.order[at].group].id(n.order[at].position) }

func (n *names) compare(a, b ref) int {
	x, y := n.chunks[a.group], n.chunks[b.group]
	return cmp.Or(strings.Compare(x.path(a.position), y.path(b.position)), cmp.Compare(x.id(a.position), y.id(b.position)))
}

// span is a range of places in order.
type span struct{ from, to int }

func (n *names) all() span { return span{0, len(n.order)} }

// prefixed returns the part of within whose paths begin with prefix.
func (n *names) prefixed(within span, prefix string) span {
	from := within.from + sort.Search(within.to-within.from, func(i int) bool { return n.path(within.from+i) >= prefix })
	return span{from, from + sort.Search(within.to-from, func(i int) bool { return !strings.HasPrefix(n.path(from+i), prefix) })}
}

// exactly returns the rows of one path.
func (n *names) exactly(path string) span {
	from := sort.Search(len(n.order), func(i int) bool { return n.path(i) >= path })
	return span{from, from + sort.Search(len(n.order)-from, func(i int) bool { return n.path(from+i) != path })}
}

// find returns the place of one row.
func (n *names) find(path string, id int64) (int, bool) {
	return sort.Find(len(n.order), func(at int) int { return cmp.Or(strings.Compare(path, n.path(at)), cmp.Compare(id, n.id(at))) })
}

// partitionState is what is kept of a partition directory from one snapshot to the next.
type partitionState struct {
	mu       sync.Mutex
	latest   weak.Pointer[names]
	position readPosition
	// narrowings counts the lookups that have asked to do without all the names.
	narrowings int
}

func (ix *Index) partitionState(ctx context.Context, prefix string) (*partitionState, error) {
	key := "blobindex/state/" + ix.cacheID + "/" + prefix
	return cache.Load(ctx, ix.cache(), key, func(context.Context) (*partitionState, int64, error) { return &partitionState{}, 200, nil })
}

func (ix *Index) loadNames(ctx context.Context, p *part) (*names, error) {
	return cache.Load(ctx, ix.cache(), p.namesKey, func(ctx context.Context) (*names, int64, error) {
		state, err := ix.partitionState(ctx, p.prefix)
		if err != nil {
			return nil, 0, err
		}
		state.mu.Lock()
		last := state.latest.Value()
		state.mu.Unlock()
		n, cost, err := ix.buildNames(ctx, p, cmp.Or(last, &names{}))
		if err != nil {
			return nil, 0, err
		}
		state.mu.Lock()
		state.latest = weak.Make(n)
		state.mu.Unlock()
		return n, cost, nil
	})
}

// buildNames reuses the order of the chunks that last has, and merges in the others.
func (ix *Index) buildNames(ctx context.Context, p *part, last *names) (*names, int64, error) {
	known := make(map[string]int, len(last.chunks))
	moved := make([]int, len(last.chunks)) // one more than each old chunk's new place
	for i, c := range last.chunks {
		known[c.key] = i
	}
	n := &names{chunks: make([]*chunk, len(p.groups))}
	var fresh []int
	for i, g := range p.groups {
		if old, found := known[g.namesKey]; found {
			n.chunks[i], moved[old] = last.chunks[old], i+1
		} else {
			fresh = append(fresh, i)
		}
	}
	err := inParallel(ctx, len(fresh), func(ctx context.Context, i int) (err error) {
		n.chunks[fresh[i]], err = ix.loadChunk(ctx, p.groups[fresh[i]])
		return err
	})
	if err != nil {
		return nil, 0, err
	}

	var cost int64
	runs := make([][]ref, len(fresh))
	for r, i := range fresh {
		runs[r] = make([]ref, len(n.chunks[i].sorted))
		for j, position := range n.chunks[i].sorted {
			runs[r][j] = ref{uint32(i), position}
		}
		if len(last.chunks) > 0 { // it may hold them after the cache has let them go
			cost += n.chunks[i].cost()
		}
	}
	kept := make([]ref, 0, len(last.order))
	for _, r := range last.order {
		if place := moved[r.group]; place > 0 {
			kept = append(kept, ref{uint32(place - 1), r.position})
		}
	}
	n.order = n.merge(kept, n.mergeAll(runs))
	return n, cost + int64(100+8*cap(n.order)+8*len(n.chunks)), nil
}

func (n *names) mergeAll(runs [][]ref) []ref {
	switch len(runs) {
	case 0:
		return nil
	case 1:
		return runs[0]
	}
	return n.merge(n.mergeAll(runs[:len(runs)/2]), n.mergeAll(runs[len(runs)/2:]))
}

// merge gallops through the longer run, so that a few new rows cost few comparisons.
func (n *names) merge(long, short []ref) []ref {
	if len(long) < len(short) {
		long, short = short, long
	}
	if len(short) == 0 {
		return long
	}
	out := make([]ref, 0, len(long)+len(short))
	for _, r := range short {
		step := 1
		for step < len(long) && n.compare(long[step-1], r) < 0 {
			step *= 2
		}
		from := step / 2
		before, _ := slices.BinarySearchFunc(long[from:min(step, len(long))], r, n.compare)
		out = append(append(out, long[:from+before]...), r)
		long = long[from+before:]
	}
	return append(out, long...)
}
