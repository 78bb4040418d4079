package blobindex

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2"
)

// resolver answers one call about one partition directory.
type resolver struct {
	*loader
	part     *part
	names    *names
	selected *roaring.Bitmap // as Index.selection gives it
	narrowed bool            // it has only some of the groups, so its places are not the partition's
}

// item is a row that has been resolved, by its place in the order of names.
type item struct {
	at int
	cell
	external *external // for a descriptor or a view
}

// newResolver returns nil if there is no such partition, or the filter leaves nothing of it.
func (ix *Index) newResolver(ctx context.Context, dirs []string) (*resolver, error) {
	planned, err := ix.plan(ctx)
	if err != nil {
		return nil, err
	}
	parts := planned.below(prefixOf(dirs))
	if len(parts) == 0 {
		return nil, nil
	}
	selected, err := ix.selection(ctx, parts[0])
	if err != nil || selected != nil && selected.IsEmpty() {
		return nil, err
	}
	names, err := ix.loadNames(ctx, parts[0])
	return nilOnError(&resolver{loader: newLoader(ix), part: parts[0], names: names, selected: selected}, err)
}

func (r *resolver) locate(at int) (*group, int) {
	ref := r.names.order[at]
	return r.part.groups[ref.group], int(ref.position)
}

func (r *resolver) live(at int) bool {
	g, position := r.locate(at)
	return !g.deleted.Contains(int64(position))
}

// resolve gives a deleted row the value NULL.
func (r *resolver) resolve(ctx context.Context, at int) (item, error) {
	if !r.live(at) {
		return item{at: at}, nil
	}
	g, position := r.locate(at)
	c, err := r.cell(ctx, g, position)
	return item{at: at, cell: c}, err
}

// anyValue reports whether some of the rows have a file, and so make a directory.
func (r *resolver) anyValue(ctx context.Context, within span) (bool, error) {
	for at := within.from; at < within.to; at++ {
		if it, err := r.resolve(ctx, at); !it.isNull() || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// candidates returns the rows that a path may stand for.
func (r *resolver) candidates(path string) span {
	stem, id, suffixed := CutID(path)
	if !suffixed {
		return r.names.exactly(path)
	}
	var within span
	if len(path)-strings.LastIndexByte(path, '/')-1 > MaxName-utf8.UTFMax { // the stem may have been shortened
		within = r.names.prefixed(r.names.all(), stem)
	} else if at, found := r.names.find(stem, id); found {
		within = span{at, at + 1}
	}
	for at := within.from; at < within.to; at++ {
		if r.names.id(at) == id && withID(r.names.path(at), id) == path {
			return span{at, at + 1}
		}
	}
	return span{}
}

// losesClash reports whether a row that has a value must show its id.
func (r *resolver) losesClash(ctx context.Context, at int) (bool, error) {
	path := r.names.path(at)
	if path == "" {
		return true, nil
	}
	end := len(r.names.order)
	for at++; at < end && r.names.path(at) == path; at++ {
		if lost, err := r.anyValue(ctx, span{at, at + 1}); lost || err != nil {
			return lost, err
		}
	}
	if at == end || !strings.HasPrefix(r.names.path(at), path) {
		return false, nil
	}
	return r.anyValue(ctx, r.names.prefixed(span{at, end}, path+"/"))
}

// named finds the row that is shown at a path, where no directory is.
func (r *resolver) named(ctx context.Context, path string) (item, bool, error) {
	_, _, suffixed := CutID(path)
	for within := r.candidates(path); within.to > within.from; within.to-- {
		it, err := r.resolve(ctx, within.to-1)
		if err != nil {
			return item{}, false, err
		}
		if it.isNull() {
			continue
		}
		if !r.selects(span{it.at, it.at + 1}) {
			break
		}
		if suffixed {
			if lost, err := r.losesClash(ctx, it.at); !lost || err != nil {
				return item{}, false, err
			}
		}
		r.follow(ctx, &it)
		return it, true, ctx.Err()
	}
	return item{}, false, nil
}

// follow finds out where an item's descriptor or view leads.
func (r *resolver) follow(ctx context.Context, it *item) {
	if it.references != nil && !r.ix.RowsAreDirs() {
		_, position := r.locate(it.at)
		it.external = r.ix.follow(ctx, it.references.Bytes(position), 0)
	}
}

func (r *resolver) row(it item) *Row {
	g, position := r.locate(it.at)
	return &Row{ID: r.names.id(it.at), ix: r.ix, group: g, position: position, cell: it.cell}
}

func (r *resolver) entry(it item, name string) Entry {
	row := r.row(it)
	if r.ix.RowsAreDirs() {
		return Entry{Name: name, Row: row}
	}
	file := &File{Row: row, element: -1, place: it.at, offset: it.offset, size: it.length, external: it.external}
	if r.narrowed {
		file.place = -1
	}
	return Entry{Name: name, File: file}
}
