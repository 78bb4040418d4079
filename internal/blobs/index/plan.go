package blobindex

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// columnPlan is what the manifests alone say of a column.
type columnPlan struct {
	parts  []*part  // by prefix
	groups []*group // those with this branch's row ids, by the first
}

// part is one partition directory. NULL and blank partitions share theirs.
type part struct {
	prefix   string   // "dt=1/hr=2/", or "" without partitions
	groups   []*group // by first row id
	namesKey string
}

// group is rows that are read together: a row id range or, in a table with a
// primary key, a whole partition directory.
type group struct {
	source  *plan.Group // nil with a primary key
	dirs    []string
	place   int // among the groups of its part
	first   int64
	deleted *deletion.Vector
	written time.Time

	layers    [][]*blobFile // newest first, each by first row
	blobFiles int
	namesKey  string

	columnBytes int64 // of the column's blob files in all groups

	modTimesOnce sync.Once
	modTimesKey  string
}

// blobFile is a blob file's place in its group.
type blobFile struct {
	entry    *manifest.Entry
	number   int
	from, to int // positions in the group
}

func (ix *Index) plan(ctx context.Context) (*columnPlan, error) {
	return cache.Load(ctx, ix.cache(), "blobindex/plan/"+ix.cacheID+"/"+ix.view.Key(), func(ctx context.Context) (*columnPlan, int64, error) {
		load := ix.planGroups
		if ix.keyed() {
			load = ix.planPartitions
		}
		groups, err := load(ctx)
		if err != nil {
			return nil, 0, err
		}
		p, cost := &columnPlan{}, int64(100)
		parts := map[string]*part{}
		for _, g := range groups {
			prefix := prefixOf(g.dirs)
			if parts[prefix] == nil {
				parts[prefix] = &part{prefix: prefix}
			}
			g.place = len(parts[prefix].groups)
			parts[prefix].groups = append(parts[prefix].groups, g)
			cost += int64(1000+500*g.blobFiles) + g.deleted.Size()
		}
		for _, prefix := range slices.Sorted(maps.Keys(parts)) {
			keys := make([]string, len(parts[prefix].groups))
			for i, g := range parts[prefix].groups {
				keys[i] = g.namesKey
			}
			parts[prefix].namesKey = digest("names", keys...)
			p.parts = append(p.parts, parts[prefix])
		}
		p.groups = slices.DeleteFunc(groups, func(g *group) bool { return g.source == nil || g.source.OtherBranch })
		return p, cost, nil
	})
}

func prefixOf(dirs []string) string {
	if len(dirs) == 0 {
		return ""
	}
	return strings.Join(dirs, "/") + "/"
}

func digest(kind string, parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		io.WriteString(sum, part+"\x00") //nolint:errcheck // a hash never fails
	}
	return "blobindex/" + kind + "/" + string(sum.Sum(nil)[:16])
}

func (ix *Index) planPartitions(ctx context.Context) ([]*group, error) {
	partitions := []plan.Partition{{LastFileTime: ix.Committed()}}
	if ix.Levels() > 0 {
		var err error
		if partitions, err = ix.view.Partitions(ctx, plan.Query{}); err != nil {
			return nil, err
		}
	}
	groups := make([]*group, len(partitions))
	for i, p := range partitions {
		groups[i] = &group{dirs: p.Dirs, written: p.LastFileTime}
		groups[i].namesKey = ix.contentKey("chunk", groups[i], ix.nameColumns()...)
	}
	return groups, nil
}

func (ix *Index) planGroups(ctx context.Context) ([]*group, error) {
	if ix.view.Snapshot == nil {
		return nil, nil
	}
	if !options.DataEvolution.Of(ix.Schema) {
		return nil, refusal.Errorf(syscall.ENOTSUP, "BLOB column %q is in a table with neither a primary key nor data-evolution.enabled", ix.Column.Name)
	}
	sources, err := ix.view.Groups(ctx)
	if err != nil {
		return nil, err
	}
	groups := make([]*group, len(sources))
	var withDeletions []*group
	var columnBytes int64
	for _, source := range sources {
		for _, entry := range source.Blobs[ix.Column.ID] {
			columnBytes += entry.File.Size
		}
	}
	for i, source := range sources {
		g := &group{source: source, dirs: source.Dirs, first: source.FirstRowID, columnBytes: columnBytes}
		if source.Deletion != nil {
			withDeletions = append(withDeletions, g)
		}
		for _, file := range source.Files {
			if file.File.CreationTime.After(g.written) {
				g.written = file.File.CreationTime
			}
		}
		g.sortIntoLayers(source.Blobs[ix.Column.ID])
		g.namesKey = ix.contentKey("chunk", g, ix.nameColumns()...)
		groups[i] = g
	}
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.first, b.first) })
	return groups, inParallel(ctx, len(withDeletions), func(ctx context.Context, i int) (err error) {
		withDeletions[i].deleted, err = read.Deleted(ctx, ix.view, withDeletions[i].source.Deletion)
		return err
	})
}

// sortIntoLayers sorts a column's blob files into layers. Files of one sequence number are one layer.
func (g *group) sortIntoLayers(entries []*manifest.Entry) {
	files := make([]*blobFile, len(entries))
	for i, entry := range entries {
		from := int(*entry.File.FirstRowID - g.first)
		files[i] = &blobFile{entry: entry, number: i, from: from, to: from + int(entry.File.RowCount)}
	}
	slices.SortStableFunc(files, func(a, b *blobFile) int {
		return cmp.Or(cmp.Compare(b.entry.File.MaxSequence, a.entry.File.MaxSequence), cmp.Compare(a.from, b.from))
	})
	for i, f := range files {
		if i == 0 || f.entry.File.MaxSequence != files[i-1].entry.File.MaxSequence || f.from < files[i-1].to {
			g.layers = append(g.layers, nil)
		}
		g.layers[len(g.layers)-1] = append(g.layers[len(g.layers)-1], f)
	}
	g.blobFiles = len(files)
}

// covering returns the file of a layer that has an entry for a position, or nil.
func covering(layer []*blobFile, position int) *blobFile {
	i := sort.Search(len(layer), func(i int) bool { return layer[i].to > position })
	if i == len(layer) || layer[i].from > position {
		return nil
	}
	return layer[i]
}

// contentKey names the values of some columns in a group, by the files that may supply them.
func (ix *Index) contentKey(kind string, g *group, columns ...string) string {
	parts := append([]string{ix.cacheID, fmt.Sprint(ix.Schema.ID, ix.Schema.TimeMillis, g.first)}, columns...)
	if g.source == nil {
		return digest(kind, append(parts, ix.view.Key(), prefixOf(g.dirs))...)
	}
	parts = append(parts, fmt.Sprint(g.source.RowCount))
	for _, entry := range g.source.Files {
		file := &entry.File
		if file.WriteCols == nil || file.SchemaID != ix.Schema.ID ||
			slices.ContainsFunc(columns, func(name string) bool { return slices.Contains(file.WriteCols, name) }) {
			parts = append(parts, file.Name)
		}
	}
	return digest(kind, parts...)
}

// below returns the partition directories whose paths begin with prefix.
func (p *columnPlan) below(prefix string) []*part {
	parts := p.parts[sort.Search(len(p.parts), func(i int) bool { return p.parts[i].prefix >= prefix }):]
	return parts[:sort.Search(len(parts), func(i int) bool { return !strings.HasPrefix(parts[i].prefix, prefix) })]
}

// groupOf finds a row id among groups that are in order.
func groupOf(groups []*group, id int64) *group {
	i := sort.Search(len(groups), func(i int) bool { return groups[i].first > id }) - 1
	if i < 0 || id-groups[i].first >= groups[i].source.RowCount {
		return nil
	}
	return groups[i]
}

// keyID stands in for the row id where there is a primary key: a number that
// stays the same from one snapshot to the next.
func keyID(key []*column.Vector, i int) int64 {
	sum := sha256.Sum256(column.EncodeRow(key, i))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 16)
}
