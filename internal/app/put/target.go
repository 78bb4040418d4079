package put

import (
	"context"
	"fmt"
	"path"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// FindTarget finds the directory that a path names or, as cp does, the directory and name of a single file.
func FindTarget(ctx context.Context, t *tree.Tree, target string, sources int) (dir node.MutableDir, name string, err error) {
	found, err := t.Walk(ctx, target)
	_, isDir := found.(node.Dir)
	if err != nil && tree.Errno(err) != syscall.ENOENT {
		return nil, "", err
	}
	if !isDir {
		parent, base := path.Split(strings.TrimRight(target, "/"))
		if found, err = t.Walk(ctx, parent); err != nil {
			return nil, "", err
		}
		name = base
	}
	blobDir, ok := found.(Dir)
	if !ok {
		return nil, "", fmt.Errorf("%s is not in a blob directory, such as DB/TABLE/blobs/", target)
	}
	if name == "" || sources == 1 && !strings.HasSuffix(target, "/") {
		return blobDir, name, nil
	}
	made, err := blobDir.Mkdir(ctx, name)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", target, err)
	}
	return made.(node.MutableDir), "", nil
}
