package tree

import (
	"cmp"
	"context"
	"fmt"
	"io"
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
			return nil, t.failedAt(ctx, "look up", name, refusal.Errorf(syscall.ENOTDIR, "not a directory"))
		}
		next, err := dir.Lookup(ctx, segment)
		if link, ok := next.(node.Symlink); ok && err == nil {
			next, err = dir.Lookup(ctx, link.Target())
		}
		if err != nil {
			return nil, t.failedAt(ctx, "look up", name, err)
		}
		current = next
	}
	return current, nil
}

// List lists the directory at a path. As with ls, any other node is its own listing.
func (t *Tree) List(ctx context.Context, name string) (node.Listing, error) {
	found, err := t.Walk(ctx, name)
	if err != nil {
		return nil, err
	}
	dir, ok := found.(node.Dir)
	if !ok {
		return node.Entries{{Name: name, Node: found}}, nil
	}
	listing, err := dir.List(ctx)
	if err != nil {
		return nil, t.failedAt(ctx, "list", cmp.Or(name, "/"), err)
	}
	return listing, nil
}

// Copy writes the file at a path to out. Rows are streamed, and need no cache.
func (t *Tree) Copy(ctx context.Context, out io.Writer, name string) error {
	found, err := t.Walk(ctx, name)
	if err != nil {
		return err
	}
	if err := copyOut(ctx, out, found); err != nil {
		return t.failedAt(ctx, "read", name, err)
	}
	return nil
}

// failedAt records a failure in sys/errors, and adds the path to it.
func (t *Tree) failedAt(ctx context.Context, action, name string, err error) error {
	t.Record(ctx, action, name, err)
	return fmt.Errorf("%s: %w", name, err)
}

func copyOut(ctx context.Context, out io.Writer, n node.Node) error {
	if streamer, ok := n.(Streamer); ok {
		return streamer.Stream(ctx, out)
	}
	file, ok := n.(node.File)
	if !ok {
		return refusal.Errorf(syscall.EISDIR, "is a directory")
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	buffer := make([]byte, 1<<20)
	for offset := int64(0); ; offset += int64(len(buffer)) {
		count, err := reader.ReadAt(ctx, buffer, offset)
		if err == nil {
			_, err = out.Write(buffer[:count])
		}
		if err != nil || count < len(buffer) {
			return cmp.Or(err, ctx.Err())
		}
	}
}
