package blobindex

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// cell is one row's value: a range of a blob file, or stored references. The zero cell is NULL.
type cell struct {
	file           *manifest.Entry
	offset, length int64
	references     *column.Vector // the whole group's
	modTime        int64          // epoch ns
}

func (c cell) isNull() bool { return c.file == nil && c.references == nil }

// loader resolves cells for one call. It holds what it has loaded, so the
// answer needs nothing twice, however small the cache is.
type loader struct {
	ix     *Index
	groups map[*group]*loaded
	inline bool
}

type loaded struct {
	footers              []*blob.Index // by blobFile.number
	wanted               []bool
	references, modTimes *column.Vector
	hasColumns           bool
}

func newLoader(ix *Index) *loader {
	return &loader{ix: ix, groups: map[*group]*loaded{}, inline: ix.inline()}
}

// need adds to tasks the loads that a row needs and that no earlier call has added.
// A load that is cached is done at once, since a task costs a goroutine.
func (l *loader) need(tasks []func(context.Context) error, g *group, position int) []func(context.Context) error {
	state := l.groups[g]
	if state == nil {
		state = &loaded{footers: make([]*blob.Index, g.blobFiles), wanted: make([]bool, g.blobFiles)}
		l.groups[g] = state
	}
	if !state.hasColumns {
		state.hasColumns = true
		if l.inline {
			tasks = append(tasks, l.columnTask(g, l.ix.Column.Name, &state.references))
		}
		if l.ix.ModTime != nil && !l.peekModTimes(g, state) {
			tasks = append(tasks, l.columnTask(g, l.ix.ModTime.Name, &state.modTimes))
		}
	}
	for _, layer := range g.layers {
		if f := covering(layer, position); f != nil && !state.wanted[f.number] {
			state.wanted[f.number] = true
			if state.footers[f.number] = soleValue(f.entry); state.footers[f.number] != nil {
				continue
			}
			if footer, cached := cache.Peek[*blob.Index](l.ix.cache(), l.ix.footerKey(f.entry)); cached {
				state.footers[f.number] = footer
				continue
			}
			tasks = append(tasks, func(ctx context.Context) (err error) {
				state.footers[f.number], err = l.ix.footer(ctx, f.entry)
				return err
			})
		}
	}
	return tasks
}

func (l *loader) peekModTimes(g *group, state *loaded) bool {
	g.modTimesOnce.Do(func() { g.modTimesKey = l.ix.columnsKey(g, []string{l.ix.ModTime.Name}, 0, math.MaxInt) })
	vectors, cached := cache.Peek[[]*column.Vector](l.ix.cache(), g.modTimesKey)
	if cached {
		state.modTimes = vectors[0]
	}
	return cached
}

func (l *loader) columnTask(g *group, name string, into **column.Vector) func(context.Context) error {
	return func(ctx context.Context) error {
		vectors, err := l.ix.loadColumns(ctx, g, []string{name}, 0, math.MaxInt)
		if err == nil {
			*into = vectors[0]
		}
		return err
	}
}

// run does what need asked for. After an error the loader is not used again.
func (l *loader) run(ctx context.Context, tasks []func(context.Context) error) error {
	if len(tasks) == 0 {
		return nil
	}
	return inParallel(ctx, len(tasks), func(ctx context.Context, i int) error { return tasks[i](ctx) })
}

// cell takes a row's value from the newest layer that has no placeholder for it.
func (l *loader) cell(ctx context.Context, g *group, position int) (cell, error) {
	if err := l.run(ctx, l.need(nil, g, position)); err != nil {
		return cell{}, err
	}
	state := l.groups[g]
	if l.inline {
		if state.references.IsNull(position) {
			return cell{}, nil
		}
		return cell{references: state.references, modTime: state.modTime(position, g.written)}, nil
	}
	covered := g.blobFiles == 0
	for _, layer := range g.layers {
		f := covering(layer, position)
		if f == nil {
			continue
		}
		covered = true
		switch row := state.footers[f.number].Row(position - f.from); row.Kind {
		case blob.Value:
			return cell{file: f.entry, offset: row.Offset, length: row.Length, modTime: state.modTime(position, f.entry.File.CreationTime)}, nil
		case blob.Null:
			return cell{}, nil
		}
	}
	if !covered {
		return cell{}, fmt.Errorf("no blob file of column %q covers row id %d", l.ix.Column.Name, g.first+int64(position))
	}
	return cell{}, nil
}

func (state *loaded) modTime(position int, written time.Time) int64 {
	if v := state.modTimes; v != nil && !v.IsNull(position) {
		const mostMillis = math.MaxInt64/int64(time.Millisecond) - 1
		return min(max(v.Ints[position], -mostMillis), mostMillis)*int64(time.Millisecond) + int64(v.Nanos[position])
	}
	if written.IsZero() {
		return 0
	}
	return written.UnixNano()
}

// soleValue returns the footer of a file that has one value and no other row, without a read, or else nil.
func soleValue(entry *manifest.Entry) *blob.Index {
	if entry.File.RowCount != 1 || entry.File.IsVideo() {
		return nil
	}
	return blob.IndexOfOne(entry.File.Size)
}

func (ix *Index) footerKey(entry *manifest.Entry) string {
	return "blobindex/footer/" + ix.cacheID + "/" + entry.File.Name
}

func (ix *Index) footer(ctx context.Context, entry *manifest.Entry) (*blob.Index, error) {
	return cache.Load(ctx, ix.cache(), ix.footerKey(entry), func(ctx context.Context) (*blob.Index, int64, error) {
		file, err := read.Open(ctx, ix.view, entry)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		index, err := blob.ReadIndex(file.ReaderAt(ctx), file.Size())
		if err != nil {
			return nil, 0, fmt.Errorf("blob file %s: %w", entry.File.Name, err)
		}
		if int64(index.Len()) != entry.File.RowCount {
			return nil, 0, fmt.Errorf("blob file %s has %d rows, and its manifest says %d", entry.File.Name, index.Len(), entry.File.RowCount)
		}
		return index, int64(200 + 8*index.Len()), nil
	})
}
