package nfs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sort"
	"syscall"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// Listings are kept to save work. No cookie depends on one.
	maxListedEntries = 1 << 20
	listingLife      = 30 * time.Second
	listingWeight    = 64 // of one with no entries

	dotCookie, dotDotCookie = 1, 2
)

// listing is a directory in the order of its cookies. A cookie is a hash of its
// entry's name, so it marks the same place whatever is added or removed, and a
// reader that is halfway loses and doubles no entry that stays.
type listing struct {
	entries node.Listing
	order   []position
	version uint64 // a hash of the entries' names and inode numbers
	term    term
}

type position struct {
	cookie uint64
	index  int
}

func newListing(entries node.Listing, term term) *listing {
	l := &listing{entries: entries, order: make([]position, entries.Len()), term: term}
	for i := range l.order {
		entry := entries.At(i)
		// A program's offset is signed, and must have room for the step below.
		l.order[i] = position{xxhash.Sum64String(entry.Name)>>2 + dotDotCookie + 1, i}
		l.version += fileID(entry.Name, entry.Node.Attr().Identity)
	}
	slices.SortFunc(l.order, func(a, b position) int { return cmp.Or(cmp.Compare(a.cookie, b.cookie), a.index-b.index) })
	for i := 1; i < len(l.order); i++ {
		l.order[i].cookie = max(l.order[i].cookie, l.order[i-1].cookie+1) // two names may have one hash
	}
	return l
}

// after returns the positions that follow a cookie.
func (l *listing) after(cookie uint64) []position {
	return l.order[sort.Search(len(l.order), func(i int) bool { return l.order[i].cookie > cookie }):]
}

// list returns a directory's current listing. Callers share the work, so only Close ends it.
func (s *Server) list(o *object) (*listing, error) {
	made, err, _ := s.listing.Do(fmt.Sprint(s.nodes.epoch.Load(), o.path), func() (_ any, err error) {
		defer safe.Recover(&err)
		l, found := s.listings.get(o.path)
		if !found || !s.nodes.epoch.holds(l.term) {
			var entries node.Listing
			term, err := s.nodes.consult(s.ctx, o, func(ctx context.Context, dir node.Dir) (err error) {
				entries, err = dir.List(ctx)
				return err
			})
			if err != nil {
				return nil, err
			}
			l = newListing(entries, term)
			s.listings.put(o.path, l, listingWeight+len(l.order))
		}
		s.times.listed(o.path, l)
		return l, nil
	})
	l, _ := made.(*listing)
	return l, err
}

func (c *call) readdir(context.Context) (reply, error) {
	var args nfsv3.Readdir3args
	if err := c.decode(&args); err != nil {
		return nil, err
	}
	return c.page(args.Cookie, args.Count, false)
}

func (c *call) readdirplus(context.Context) (reply, error) {
	var args nfsv3.Readdirplus3args
	if err := c.decode(&args); err != nil {
		return nil, err
	}
	return c.page(args.Cookie, args.Maxcount, true)
}

// page returns the entries after a cookie, in a reply of at most size bytes.
func (c *call) page(cookie uint64, size uint32, plus bool) (reply, error) {
	// Later pages come from the listing of the first while that is kept, so that a short TTL does not list for each.
	l, kept := c.listings.get(c.object.path)
	if !kept || cookie == 0 {
		var err error
		if l, err = c.list(c.object); err != nil {
			return nil, err
		}
	} else {
		c.times.listed(c.object.path, l) // the client may keep these pages under a later time
	}
	p := &page{limit: int(min(size, maxTransfer)), plus: plus}
	p.uint32(uint32(nfsv3.NFS3_OK))
	p.value(absent)
	p.uint64(0) // the verifier of cookies, which never expire
	if cookie < dotCookie {
		// Some clients list again until this time is the one that GETATTR gives.
		p.add(".", fileID(c.object.path, ""), dotCookie, present(c.lastAttributes(c.object)), c.object.handle[:])
	}
	if cookie < dotDotCookie {
		p.add("..", fileID(path.Dir(c.object.path), ""), dotDotCookie, absent, nil)
	}
	for rest := l.after(cookie); len(rest) > 0 && !p.full; rest = rest[1:] {
		if err := c.addEntry(p, l, rest[0]); err != nil {
			return nil, err
		}
	}
	if p.full && p.entries == 0 {
		return nil, refusal.Errorf(syscall.ENOBUFS, "the client's buffer of %d bytes holds no entry", size)
	}
	p.bool(false)
	p.bool(!p.full)
	return encoded(p.Bytes()), nil
}

func (c *call) addEntry(p *page, l *listing, at position) error {
	entry := l.entries.At(at.index)
	if len(entry.Name) > maxName { // a client would fail the listing with no word of why
		return refusal.Errorf(syscall.ENAMETOOLONG, "over NFS, a name has at most %d bytes, and %.60q... has %d; use FUSE, or `paimonfs ls`", maxName, entry.Name, len(entry.Name))
	}
	name, attr := path.Join(c.object.path, entry.Name), entry.Node.Attr()
	_, deferred := entry.Node.(node.Deferred)
	// The client looks up an entry that comes without attributes, if it needs them.
	if !p.plus || deferred || attr.Volatile {
		p.add(entry.Name, fileID(name, attr.Identity), at.cookie, absent, nil)
		return nil
	}
	child, err := c.nodes.add(name, entry.Node, l.term)
	if err != nil {
		return err
	}
	c.gaveName(child)
	p.add(entry.Name, fileID(name, attr.Identity), at.cookie, present(c.lastAttributes(child)), child.handle[:])
	return nil
}

// page is a READDIR3resok or READDIRPLUS3resok that is being filled.
type page struct {
	encoder
	limit   int
	plus    bool
	entries int
	full    bool // an entry did not fit
}

func (p *page) add(name string, id, cookie uint64, attributes nfsv3.PostOpAttr, handle []byte) {
	const trailer = 8 // the end of the list, and whether it is the directory's
	start := p.Len()
	p.bool(true)
	p.uint64(id)
	p.text(name)
	p.uint64(cookie)
	if p.plus {
		p.value(attributes)
		if p.bool(handle != nil); handle != nil {
			p.value(&nfsv3.NfsFh3{Data: handle})
		}
	}
	if p.full = p.full || p.Len()+trailer > p.limit; p.full {
		p.Truncate(start)
	} else {
		p.entries++
	}
}
