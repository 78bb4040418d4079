package fs

import (
	"context"
	"errors"
	"runtime"
	"syscall"

	"golang.org/x/text/unicode/norm"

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
	options      []string
}

// macFUSE ignores the timeouts of names, so without novncache a name would stay on its first content.
// go-fuse adds daemon_timeout=0, without which a long render would have the volume ejected.
var macFUSE = kernel{lookupWaits: true, ignoresStale: true, changesForms: true, options: []string{"novncache", "volname=paimonfs"}}

var thisKernel = map[string]kernel{"darwin": macFUSE}[runtime.GOOS]

// otherForm returns a name in NFC or, if it is that already, in NFD. It is the name itself if the kernel keeps to one form.
func (k *kernel) otherForm(name string) string {
	if !k.changesForms {
		return name
	}
	if composed := norm.NFC.String(name); composed != name {
		return composed
	}
	return norm.NFD.String(name)
}

// lookup finds a name or, if that is absent, its other form. It also returns the one that it found.
func (k *kernel) lookup(ctx context.Context, dir node.Dir, name string) (node.Node, string, error) {
	found, err := dir.Lookup(ctx, name)
	if other := k.otherForm(name); other != name && err != nil && errors.Is(tree.Errno(err), syscall.ENOENT) {
		if found, err := dir.Lookup(ctx, other); err == nil || tree.Errno(err) != syscall.ENOENT {
			return found, other, err
		}
	}
	return found, name, err
}

// stored returns the form of a name that a directory has, or else the name.
func (k *kernel) stored(ctx context.Context, dir node.Dir, name string) string {
	if k.otherForm(name) != name {
		_, name, _ = k.lookup(ctx, dir, name) // the change will meet any error too
	}
	return name
}
