package fs

import (
	"context"
	"runtime"

	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// kernel is how one FUSE implementation differs from another. It is a value, so that tests on Linux can be macOS.
type kernel struct {
	// lookupWaits says that LOOKUP waits for a render, as the kernel cannot be told a size later. See deferredInode.
	lookupWaits bool
	// ignoresStale says that the kernel does not look a name up again after ESTALE.
	ignoresStale bool
	// changesForms says that programs ask for a name in another Unicode normal form than it was listed in.
	changesForms bool
	// cachesAllWrites says that no handle may write past the page cache while others read through it.
	cachesAllWrites bool
	options         []string
}

// macFUSE ignores the timeouts of names, so without novncache a name would stay on its first content.
// go-fuse adds daemon_timeout=0, without which a long render would have the volume ejected.
var macFUSE = kernel{lookupWaits: true, ignoresStale: true, changesForms: true, cachesAllWrites: true, options: []string{"novncache", "volname=paimonfs"}}

var thisKernel = map[string]kernel{"darwin": macFUSE}[runtime.GOOS]

// lookup finds a name or, for a kernel that changes forms, its other one. It also returns the one that it found.
func (k *kernel) lookup(ctx context.Context, dir node.Dir, name string) (node.Node, string, error) {
	if k.changesForms {
		return tree.LookupEitherForm(ctx, dir, name)
	}
	found, err := dir.Lookup(ctx, name)
	return found, name, err
}

// stored returns the form of a name that a directory has, or else the name.
func (k *kernel) stored(ctx context.Context, dir node.Dir, name string) string {
	if k.changesForms && tree.OtherForm(name) != name {
		_, name, _ = k.lookup(ctx, dir, name) // the change will meet any error too
	}
	return name
}
