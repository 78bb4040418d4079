package nfs

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// A node holds on to its snapshot's metadata, so an idle one is dropped.
	nodeLife = time.Minute
	// A file that has been opened is kept longer, and apart from the others, so that
	// it stays readable after a commit has given its name to another.
	openedLife = time.Hour
	maxOpened  = 4096
)

var errStale = refusal.Errorf(syscall.ESTALE, "the file of this handle has been replaced or removed")

// handle is a pathID and then a hash of the content, which is zero for a directory.
type handle [32]byte

func (h handle) pathID() pathID { return pathID(h[:len(pathID{})]) }

// object is what a handle stands for. It never changes.
type object struct {
	handle handle
	path   string    // from "/"
	node   node.Node // never a Deferred
	term   term      // of the answers behind the lookup
}

// weight counts an object as one node, and as one more for each KiB that it holds itself.
func (o *object) weight() int {
	size := len(o.path)
	if file, ok := o.node.(*frozenFile); ok {
		size += len(file.data)
	}
	return 1 + size>>10
}

// nodeTable turns names and handles into nodes. What is not in memory is looked up again by its path.
type nodeTable struct {
	key    []byte
	ttl    time.Duration
	epoch  epochs
	root   *object
	paths  *pathIndex
	known  *recent[handle, *object]
	opened *recent[handle, *object]
}

func newNodeTable(ctx context.Context, root node.Dir, ttl time.Duration, limit int) (*nodeTable, error) {
	file, err := scratch.Create(ctx)
	if err != nil {
		return nil, fmt.Errorf("make the index of file handles: %w", err)
	}
	t := &nodeTable{
		key: []byte(rand.Text()), ttl: ttl, paths: newPathIndex(file),
		known: newRecent[handle, *object](limit, nodeLife), opened: newRecent[handle, *object](min(limit, maxOpened), openedLife),
	}
	t.root = &object{handle: t.handleOf("/", root), path: "/", node: root}
	return t, nil
}

func (t *nodeTable) close() error { return t.paths.file.Close() }

func (t *nodeTable) sweep() {
	t.known.sweep()
	t.opened.sweep()
}

// handleOf takes a nil node for a directory.
func (t *nodeTable) handleOf(name string, n node.Node) (h handle) {
	mac := hmac.New(sha256.New, t.key)
	mac.Write([]byte(name))
	copy(h[:len(pathID{})], mac.Sum(nil))
	if _, isDir := n.(node.Dir); n == nil || isDir {
		return h
	}
	attr := n.Attr()
	fmt.Fprintf(mac, "\x00%d %d %s", typeOf(n), attr.Size, attr.Identity)
	if file, ok := n.(*frozenFile); ok {
		mac.Write(file.data)
	}
	copy(h[len(pathID{}):], mac.Sum(nil))
	return h
}

// add gives a node its handle.
func (t *nodeTable) add(name string, n node.Node, term term) (*object, error) {
	o := &object{t.handleOf(name, n), name, n, term}
	if _, indexed := t.known.get(o.handle); !indexed {
		if err := t.paths.add(o.handle.pathID(), name); err != nil {
			return nil, err
		}
	}
	t.known.put(o.handle, o, o.weight())
	return o, nil
}

// keep notes that a file is open.
func (t *nodeTable) keep(o *object) {
	if _, isFile := o.node.(node.File); isFile {
		t.opened.put(o.handle, o, o.weight())
	}
}

// gave reports whether a handle's path is one that has been handed out.
func (t *nodeTable) gave(h handle) bool {
	_, err := t.paths.find(h.pathID())
	return h == t.root.handle || err == nil
}

// find returns what a handle stands for, or errStale.
func (t *nodeTable) find(ctx context.Context, h handle) (*object, error) {
	if h == t.root.handle {
		return t.root, nil
	}
	o, found := t.known.get(h)
	if !found {
		o, found = t.opened.get(h)
	}
	if found && t.current(o) {
		return o, nil
	}
	name, err := t.paths.find(h.pathID())
	if err != nil {
		return nil, err
	}
	parent, err := t.dirAt(ctx, path.Dir(name))
	if err != nil {
		return nil, err
	}
	o, err = t.lookup(ctx, parent, path.Base(name))
	if err == nil && o.handle != h || err != nil && tree.Errno(err) == syscall.ENOENT {
		return nil, errStale
	}
	return o, err
}

// current reports whether o still answers for its handle. A file always does.
func (t *nodeTable) current(o *object) bool {
	_, isDir := o.node.(node.Dir)
	return !isDir || t.epoch.holds(o.term)
}

// dirAt returns a directory that has been looked up before.
func (t *nodeTable) dirAt(ctx context.Context, name string) (*object, error) {
	return t.find(ctx, t.handleOf(name, nil))
}

// consult runs ask on a directory, and returns the shortest term of the cached answers behind it.
func (t *nodeTable) consult(ctx context.Context, o *object, ask func(context.Context, node.Dir) error) (term, error) {
	dir, ok := o.node.(node.Dir)
	if !ok {
		return term{}, refusal.Errorf(syscall.ENOTDIR, "not a directory")
	}
	epoch := o.term.epoch
	if o == t.root {
		epoch = t.epoch.Load()
	}
	ctx, expiry := cache.Track(ctx)
	cache.Expires(ctx, o.term.until)
	cache.Expires(ctx, time.Now().Add(t.ttl))
	err := ask(ctx, dir)
	return term{expiry.Time(), epoch}, err
}

// lookup finds a child, which has one handle in either Unicode normal form.
// It waits for a render, since NFS has no way to leave a size open.
func (t *nodeTable) lookup(ctx context.Context, parent *object, name string) (*object, error) {
	var child node.Node
	term, err := t.consult(ctx, parent, func(ctx context.Context, dir node.Dir) (err error) {
		if child, name, err = tree.LookupEitherForm(ctx, dir, name); err == nil {
			cache.Expires(ctx, child.Attr().Expires)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if deferred, ok := child.(node.Deferred); ok {
		child, err = deferred.Wait(ctx)
	} else if file, ok := child.(node.File); ok && file.Attr().Volatile {
		child, err = freeze(ctx, file)
		term.until = time.Now()
	}
	if err != nil {
		return nil, err
	}
	return t.add(path.Join(parent.path, name), child, term)
}

// frozenFile is a volatile file as it was at one lookup, so that its size is exact.
type frozenFile struct {
	attr node.Attr
	data []byte
}

func freeze(ctx context.Context, file node.File) (*frozenFile, error) {
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	buffer := make([]byte, 16<<10)
	for n := len(buffer); n == len(buffer) && err == nil; {
		n, err = reader.ReadAt(ctx, buffer, int64(data.Len()))
		data.Write(buffer[:n])
	}
	attr := file.Attr()
	attr.Size = int64(data.Len())
	return &frozenFile{attr, data.Bytes()}, errors.Join(err, reader.Close())
}

func (f *frozenFile) Attr() node.Attr                           { return f.attr }
func (f *frozenFile) Open(context.Context) (node.Reader, error) { return f, nil }
func (f *frozenFile) Close() error                              { return nil }

func (f *frozenFile) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return copy(p, f.data[min(offset, f.attr.Size):]), nil
}
