package fs

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// dirInode is a directory.
type dirInode struct {
	inode
	modTime atomic.Pointer[time.Time] // the last answer of node.Timed, if any
}

var _ gofs.NodeLookuper = (*dirInode)(nil)

// dir returns the directory's node, looking it up again if it has expired or
// may have moved. A path walk does that anyway; a working directory does not.
func (d *dirInode) dir(ctx context.Context) (node.Dir, error) {
	bound := d.bound.Load()
	if d.IsRoot() {
		return bound.node.(node.Dir), nil
	}
	if bound.moves != d.fsys.moves.Load() || time.Now().After(bound.expires) {
		name, parent := d.Parent()
		if parent == nil {
			return nil, refusal.ErrNotFound
		}
		var err error
		if bound, err = parent.Operations().(*dirInode).find(ctx, name); err != nil {
			return nil, err
		}
		if _, isDir := bound.node.(node.Dir); !isDir {
			return nil, refusal.ErrNotFound
		}
		d.bound.Store(bound)
	}
	cache.Expires(ctx, bound.expires)
	return bound.node.(node.Dir), nil
}

// consult runs ask on the directory. It returns a binding with no node, which
// expires with the first of the cached answers that ask used.
func (d *dirInode) consult(ctx context.Context, ask func(context.Context, node.Dir) error) (binding, error) {
	bound := binding{moves: d.fsys.moves.Load()}
	ctx, expiry := cache.Track(ctx)
	dir, err := d.dir(ctx)
	if err == nil {
		err = ask(ctx, dir)
	}
	if bound.expires = expiry.Time(); bound.expires.IsZero() {
		bound.expires = time.Now().Add(d.fsys.ttl)
	}
	return bound, err
}

func (d *dirInode) find(ctx context.Context, name string) (*binding, error) {
	var found node.Node
	bound, err := d.consult(ctx, func(ctx context.Context, dir node.Dir) (err error) {
		found, _, err = d.fsys.kernel.lookup(ctx, dir, name)
		return err
	})
	bound.node = found
	return &bound, err
}

func (d *dirInode) Lookup(kernel context.Context, name string, out *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	bound, err := d.find(ctx, name)
	if deferred, ok := bound.node.(node.Deferred); ok && err == nil && d.fsys.kernel.lookupWaits {
		bound.node, err = deferred.Wait(ctx)
	}
	if err != nil {
		return nil, d.fsys.errno(ctx, "look up", &d.Inode, name, err)
	}
	return d.attach(ctx, name, bound, out), 0
}

// attach gives the kernel an inode for a child. It reuses the existing inode if the file is the same.
func (d *dirInode) attach(ctx context.Context, name string, bound *binding, out *fuse.EntryOut) *gofs.Inode {
	known := d.known(name, bound.node)
	if known == nil {
		d.fsys.fillEntry(bound, out)
		return d.newChild(ctx, name, bound)
	}
	if child, ok := known.Operations().(*deferredInode); ok {
		shown := *bound
		child.keepResult()
		shown.node = child.orResult(bound.node)
		d.fsys.fillEntry(&shown, out)
	} else {
		d.fsys.fillEntry(bound, out)
	}
	if child, ok := known.Operations().(*dirInode); ok {
		child.fillAttr(bound.node, &out.Attr)
	}
	known.bound.Store(bound)
	return &known.Inode
}

// fillEntry sets a lookup's attributes, and how long the kernel may keep them and the name.
func (fsys *filesystem) fillEntry(bound *binding, out *fuse.EntryOut) {
	fsys.fillAttr(bound.node, &out.Attr)
	if _, deferred := bound.node.(node.Deferred); deferred {
		return // both timeouts stay 0, so that nobody sees this size
	}
	expires := bound.expires
	if own := bound.node.Attr().Expires; !own.IsZero() && own.Before(expires) {
		expires = own
	}
	left := max(time.Until(expires), 0)
	out.SetEntryTimeout(left)
	switch bound.node.(type) {
	case node.Timed: // the attributes expire at once, so that a stat asks for the time
	case node.Dir:
		out.SetAttrTimeout(left)
	default:
		out.SetAttrTimeout(fsys.attrTimeout(bound.node))
	}
}

// known returns the inode at a name, if it stands for n.
func (d *dirInode) known(name string, n node.Node) *inode {
	child := d.GetChild(name)
	if child == nil {
		return nil
	}
	existing := child.Operations().(embedder).base()
	old := existing.node()
	if kindOf(old) != kindOf(n) || old.Attr().Identity != n.Attr().Identity {
		return nil
	}
	return existing
}

func (d *dirInode) newChild(ctx context.Context, name string, bound *binding) *gofs.Inode {
	kind := kindOf(bound.node)
	id := d.fsys.inodes.identify(kind, d.fsys.inodes.number(fullNumber(&d.Inode), name, bound.node))
	var child embedder
	switch kind {
	case kindDir:
		child = &dirInode{}
	case kindLink:
		child = &linkInode{}
	case kindFile:
		child = &fileInode{}
	case kindRendered, kindUnresolved:
		child = &deferredInode{}
	}
	child.base().fsys = d.fsys
	child.base().bound.Store(bound)
	made := d.NewInode(ctx, child, id)
	d.fsys.inodes.add(made)
	return made
}

type kind uint8

const (
	kindDir kind = iota
	kindLink
	kindFile
	kindRendered   // before and after the render
	kindUnresolved // any other Deferred
)

func kindOf(n node.Node) kind {
	switch n.(type) {
	case node.Dir:
		return kindDir
	case node.Symlink:
		return kindLink
	case node.Rendered:
		return kindRendered
	case node.Deferred:
		return kindUnresolved
	default:
		return kindFile
	}
}

func (k kind) mode() uint32 {
	switch k {
	case kindDir:
		return syscall.S_IFDIR
	case kindLink:
		return syscall.S_IFLNK
	default:
		return syscall.S_IFREG
	}
}
