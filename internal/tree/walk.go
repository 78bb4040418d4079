package tree

import (
	"context"
	"fmt"
	"path"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// Walk finds the node at a slash-separated path. It follows links, all of
// which name a sibling.
func (t *Tree) Walk(ctx context.Context, name string) (node.Node, error) {
	var current node.Node = t.root
	for segment := range strings.SplitSeq(path.Clean("/"+name), "/") {
		if segment == "" {
			continue
		}
		dir, ok := current.(node.Dir)
		if !ok {
			return nil, refusal.Errorf(syscall.ENOTDIR, "%s: not a directory", name)
		}
		next, err := dir.Lookup(ctx, segment)
		if link, ok := next.(node.Symlink); ok && err == nil {
			next, err = dir.Lookup(ctx, link.Target())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		current = next
	}
	return current, nil
}
