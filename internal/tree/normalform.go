package tree

import (
	"context"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// OtherForm returns a name in NFC or, if it is that already, in NFD.
func OtherForm(name string) string {
	if composed := norm.NFC.String(name); composed != name {
		return composed
	}
	return norm.NFD.String(name)
}

// LookupEitherForm finds a name or, if that is absent, its OtherForm, which macOS may ask for. It also returns the one that it found.
func LookupEitherForm(ctx context.Context, dir node.Dir, name string) (node.Node, string, error) {
	found, err := dir.Lookup(ctx, name)
	if err == nil || Errno(err) != syscall.ENOENT {
		return found, name, err
	}
	if other := OtherForm(name); other != name {
		if found, err := dir.Lookup(ctx, other); err == nil || Errno(err) != syscall.ENOENT {
			return found, other, err
		}
	}
	return found, name, err
}
