package blobindex

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"
	"unique"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// A class is the files whose rows have one value in some column. It is flat,
// because loaders of data sets take the name of a file's parent for its label.

// ClassColumns returns the columns that can sort files into classes: those of atomic types.
func ClassColumns(schema *spec.Schema) []string {
	var names []string
	for _, f := range schema.Fields {
		layout := column.LayoutOf(f.Type)
		if !plan.HoldsBlobs(f.Type) && layout != column.Opaque && layout != column.List && layout != column.Struct {
			names = append(names, f.Name)
		}
	}
	return names
}

// Classes is the classes of one column. None is empty.
type Classes struct {
	Names []string // sorted

	members  map[string][]member
	prefixes []string // of the partition directories
}

// member is a row of a class.
type member struct {
	partition, at int32                 // places in Classes.prefixes, and in the order of names
	extension     unique.Handle[string] // for a name that has none
}

// Has reports whether there is a class of this name.
func (c *Classes) Has(name string) bool { return c.members[name] != nil }

// Classes sorts the index's files by a column. Of blob files it reads only the footers.
func (ix *Index) Classes(ctx context.Context, by string) (*Classes, error) {
	if !slices.Contains(ClassColumns(ix.Schema), by) {
		return nil, refusal.Errorf(syscall.ENOENT, "the table has no column %q of an atomic type; by/ lists those that it has", by)
	}
	return cache.Load(ctx, ix.cache(), ix.selectionKey("classes", by), func(ctx context.Context) (*Classes, int64, error) {
		columns := []string{by}
		if ix.ContentType != nil {
			columns = append(columns, ix.ContentType.Name)
		}
		c, places, cost := &Classes{members: map[string][]member{}}, map[string]int32{}, int64(200)
		err := ix.scan(ctx, nil, columns, func(p *part, at int, values []*column.Vector, i int) {
			if _, known := places[p.prefix]; !known {
				places[p.prefix], c.prefixes = int32(len(c.prefixes)), append(c.prefixes, p.prefix)
				cost += int64(16 + len(p.prefix))
			}
			extension := ""
			if len(values) > 1 {
				extension = extensionOf(string(values[1].Bytes(i)))
			}
			name := className(values[0], i)
			c.members[name] = append(c.members[name], member{places[p.prefix], int32(at), unique.Make(extension)})
		})
		c.Names = slices.Sorted(maps.Keys(c.members))
		for name, members := range c.members {
			cost += int64(80 + len(name) + 16*cap(members))
		}
		return c, cost, err
	})
}

// classFile is a file of a class, or the directory of an ARRAY or MAP row.
type classFile struct {
	name, prefix string
	id           int64
	at           int
}

// classFiles returns the files of a class by name, which are none if it does not exist.
func (ix *Index) classFiles(ctx context.Context, by, class string) ([]classFile, error) {
	return cache.Load(ctx, ix.cache(), ix.selectionKey("class", by, class), func(ctx context.Context) ([]classFile, int64, error) {
		classes, err := ix.Classes(ctx, by)
		if err != nil {
			return nil, 0, err
		}
		in := &resolvers{ix: ix}
		files := make([]classFile, len(classes.members[class]))
		for i, m := range classes.members[class] {
			prefix := classes.prefixes[m.partition]
			r, err := in.of(ctx, prefix)
			if err != nil {
				return nil, 0, err
			}
			at := int(m.at)
			files[i] = classFile{flatName(ix.withoutKey(prefix, by), r.names.path(at), m.extension.Value()), prefix, r.names.id(at), at}
		}
		return files, settleNames(files), nil
	})
}

// withoutKey leaves a column's directory out of a partition's prefix, if it has one.
func (s *Shape) withoutKey(prefix, column string) string {
	level := slices.Index(s.Schema.PartitionKeys, column)
	if level < 0 {
		return prefix
	}
	dirs, _ := s.Split(prefix)
	return prefixOf(slices.Delete(dirs, level, level+1))
}

// settleNames makes the names distinct and short enough, and sorts by them. The
// newest row keeps a name that several have. It returns the memory that the files hold.
func settleNames(files []classFile) (cost int64) {
	byName := func(a, b classFile) int { return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.id, b.id)) }
	slices.SortFunc(files, byName)
	for i := range files {
		f := &files[i]
		if f.name == "" || f.name[0] == '.' || len(f.name) > MaxName || i+1 < len(files) && files[i+1].name == f.name {
			f.name = flatNameWithID(f.name, f.id)
		}
		cost += int64(48 + len(f.name))
	}
	slices.SortFunc(files, byName)
	return cost
}

// resolvers holds one call's resolver for each partition directory.
type resolvers struct {
	ix       *Index
	byPrefix map[string]*resolver
}

func (rs *resolvers) of(ctx context.Context, prefix string) (*resolver, error) {
	if r := rs.byPrefix[prefix]; r != nil {
		return r, nil
	}
	dirs, _ := rs.ix.Split(prefix)
	r, err := rs.ix.Where(nil).newResolver(ctx, dirs)
	if r == nil {
		return nil, cmp.Or(err, errRowOrder)
	}
	if rs.byPrefix == nil {
		rs.byPrefix = map[string]*resolver{}
	}
	rs.byPrefix[prefix] = r
	return r, nil
}

// ClassListing is the entries of a class. It makes each on demand, without a request.
type ClassListing struct {
	files []classFile
	items []item
	in    *resolvers
}

// Len returns the number of entries.
func (l *ClassListing) Len() int { return len(l.files) }

// At returns entry i.
func (l *ClassListing) At(i int) Entry {
	entry := l.in.byPrefix[l.files[i].prefix].entry(l.items[i], l.files[i].name)
	if entry.File != nil {
		entry.File.place = -1 // what follows it in blobs/ may be of any class, so nothing is prefetched
	}
	return entry
}

// ListClass returns the entries of a class, which are none if it does not exist.
func (ix *Index) ListClass(ctx context.Context, by, class string) (*ClassListing, error) {
	files, err := ix.classFiles(ctx, by, class)
	if err != nil {
		return nil, err
	}
	return ix.resolveClass(ctx, files)
}

// LookupInClass finds an entry of a class. It returns nil if there is none.
func (ix *Index) LookupInClass(ctx context.Context, by, class, name string) (*Entry, error) {
	files, err := ix.classFiles(ctx, by, class)
	i, found := slices.BinarySearchFunc(files, name, func(f classFile, name string) int { return strings.Compare(f.name, name) })
	if !found {
		return nil, err
	}
	listing, err := ix.resolveClass(ctx, files[i:i+1])
	if err != nil {
		return nil, err
	}
	return new(listing.At(0)), nil
}

func (ix *Index) resolveClass(ctx context.Context, files []classFile) (*ClassListing, error) {
	l := &ClassListing{files: files, items: make([]item, len(files)), in: &resolvers{ix: ix}}
	for i, f := range files {
		r, err := l.in.of(ctx, f.prefix)
		if err == nil {
			l.items[i], err = r.resolve(ctx, f.at)
		}
		if err != nil {
			return nil, err
		}
	}
	if !ix.inline() {
		return l, nil
	}
	return nilOnError(l, inParallel(ctx, len(files), func(ctx context.Context, i int) error {
		l.in.byPrefix[files[i].prefix].follow(ctx, &l.items[i])
		return ctx.Err()
	}))
}
