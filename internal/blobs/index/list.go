package blobindex

import (
	"context"
	"slices"
	"strings"
)

// Listing is a directory's entries. It makes each on demand, without a request.
type Listing struct {
	entries []Entry // a short listing is held whole

	resolver *resolver
	skip     int // the length of the directory's path, with its slash
	items    []listed
}

type listed struct {
	item
	kind listedKind
}

type listedKind uint8

const (
	listedRow listedKind = iota
	listedWithID
	listedDir
)

// Len returns the number of entries.
func (l *Listing) Len() int { return len(l.entries) + len(l.items) }

// Name returns the escaped name of entry i.
func (l *Listing) Name(i int) string {
	if l.resolver == nil {
		return l.entries[i].Name
	}
	it := l.items[i]
	name := l.resolver.names.path(it.at)[l.skip:]
	switch it.kind {
	case listedWithID:
		return withID(name, l.resolver.names.id(it.at))
	case listedDir:
		name, _, _ = strings.Cut(name, "/")
	}
	return strings.Clone(name) // or one name would hold on to all
}

// IsDir reports whether entry i is a directory.
func (l *Listing) IsDir(i int) bool {
	if l.resolver == nil {
		return l.entries[i].File == nil
	}
	return l.items[i].kind == listedDir || l.resolver.ix.RowsAreDirs()
}

// At returns entry i.
func (l *Listing) At(i int) Entry {
	switch {
	case l.resolver == nil:
		return l.entries[i]
	case l.items[i].kind == listedDir:
		return Entry{Name: l.Name(i)}
	}
	return l.resolver.entry(l.items[i].item, l.Name(i))
}

// List returns a directory's entries, which are none if it does not exist.
func (ix *Index) List(ctx context.Context, path string) (*Listing, error) {
	dirs, rest := ix.Split(path)
	if len(dirs) < ix.Levels() {
		return ix.listPartitions(ctx, prefixOf(dirs))
	}
	r, err := ix.newResolver(ctx, dirs)
	switch {
	case r == nil:
		return nilOnError(&Listing{}, err)
	case rest == "":
		return r.list(ctx, "")
	case !ix.RowsAreDirs():
		return r.list(ctx, rest+"/")
	}
	it, found, err := r.named(ctx, rest)
	if !found {
		return nilOnError(&Listing{}, err)
	}
	elements, err := r.row(it).Elements(ctx)
	listing := &Listing{}
	for _, element := range elements {
		if element.File != nil {
			listing.entries = append(listing.entries, Entry{Name: element.Name, File: element.File})
		}
	}
	return nilOnError(listing, err)
}

func (ix *Index) listPartitions(ctx context.Context, prefix string) (*Listing, error) {
	planned, err := ix.plan(ctx)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, p := range planned.below(prefix) {
		if name, _, _ := strings.Cut(p.prefix[len(prefix):], "/"); entries == nil || entries[len(entries)-1].Name != name {
			entries = append(entries, Entry{Name: name})
		}
	}
	err = inParallel(ctx, len(entries), func(ctx context.Context, i int) error {
		exists, err := ix.haveFiles(ctx, planned.below(prefix+entries[i].Name+"/"))
		if !exists {
			entries[i].Name = ""
		}
		return err
	})
	return nilOnError(&Listing{entries: slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == "" })}, err)
}

// haveFiles reports whether some partitions have a value. The manifests nearly
// always show that; without a filter it reads no names in any case.
func (ix *Index) haveFiles(ctx context.Context, parts []*part) (bool, error) {
	if ix.filter != nil {
		return ix.haveSelected(ctx, parts)
	}
	l := newLoader(ix)
	var undecided []*group
	for _, p := range parts {
		for _, g := range p.groups {
			switch {
			case g.source != nil && g.deleted.Cardinality() >= g.source.RowCount:
			case l.inline || len(g.layers) == 1 && g.deleted == nil && slices.ContainsFunc(g.layers[0], (*blobFile).hasRecords):
				return true, nil
			case g.blobFiles > 0:
				undecided = append(undecided, g)
			}
		}
	}
	for _, g := range undecided {
		for position := range g.source.RowCount {
			if g.deleted.Contains(position) {
				continue
			}
			if c, err := l.cell(ctx, g, int(position)); !c.isNull() || err != nil {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// hasRecords is true of a file that is larger than an index of only NULLs and
// placeholders, which takes one byte a row and five more.
func (f *blobFile) hasRecords() bool { return f.entry.File.Size > f.entry.File.RowCount+5 }

// children visits the rows of each name in a directory, and those below each subdirectory.
// It passes over a name of which the filter leaves no row.
func (r *resolver) children(prefix string, visit func(name string, rows span, isDir bool) error) error {
	for within := r.names.prefixed(r.names.all(), prefix); within.from < within.to; {
		path := r.names.path(within.from)
		name, _, isDir := strings.Cut(path[len(prefix):], "/")
		rows := span{within.from, within.from + 1}
		if isDir {
			rows = r.names.prefixed(within, path[:len(prefix)+len(name)+1])
		}
		for !isDir && rows.to < within.to && r.names.path(rows.to) == path {
			rows.to++
		}
		if r.selects(rows) {
			if err := visit(name, rows, isDir); err != nil {
				return err
			}
		}
		within.from = rows.to
	}
	return nil
}

// preload fetches at once what a listing needs, and returns the most entries that it can have.
func (r *resolver) preload(ctx context.Context, prefix string) (int, error) {
	var tasks []func(context.Context) error
	count := 0
	err := r.children(prefix, func(_ string, rows span, isDir bool) error {
		for at := rows.from; at < rows.to; at++ {
			if r.live(at) && r.selects(span{at, at + 1}) {
				g, position := r.locate(at)
				tasks = r.need(tasks, g, position)
				if count++; isDir { // its first value shows that it exists
					break
				}
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return count, r.run(ctx, tasks)
}

func (r *resolver) list(ctx context.Context, prefix string) (*Listing, error) {
	most, err := r.preload(ctx, prefix)
	if err != nil {
		return nil, err
	}
	items := make([]listed, 0, most)
	err = r.children(prefix, func(_ string, rows span, isDir bool) error {
		if isDir {
			exists, err := r.selected != nil, error(nil) // a selected row has a value
			if !exists {
				exists, err = r.anyValue(ctx, rows)
			}
			if exists {
				items = append(items, listed{item{at: rows.from}, listedDir})
			}
			return err
		}
		for at := rows.from; at < rows.to; at++ {
			if !r.selects(span{at, at + 1}) {
				continue
			}
			it, err := r.resolve(ctx, at)
			if err != nil {
				return err
			}
			if it.isNull() {
				continue
			}
			lost, err := r.losesClash(ctx, at)
			if err != nil {
				return err
			}
			if items = append(items, listed{it, listedRow}); lost {
				items[len(items)-1].kind = listedWithID
			}
		}
		return nil
	})
	if err == nil && r.inline {
		err = inParallel(ctx, len(items), func(ctx context.Context, i int) error {
			r.follow(ctx, &items[i].item)
			return nil
		})
	}
	r.groups = nil // the items have all that At needs
	return nilOnError(&Listing{resolver: r, skip: len(prefix), items: items}, err)
}
