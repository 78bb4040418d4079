package put

import (
	"context"
	"fmt"
	"path"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// FindFolder finds the folder of rows that a path names or, for a single file, its folder
// and name. The folder is nil if the path is of another kind.
func FindFolder(ctx context.Context, t *tree.Tree, target string, sources int) (_ Folder, name string) {
	if _, isFile := load.FormatOf(target); isFile && sources == 1 {
		target, name = path.Split(target)
	}
	found, _ := t.Walk(ctx, target) // FindTarget meets the same error
	folder, _ := found.(Folder)
	return folder, name
}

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
		return nil, "", fmt.Errorf("%s is not in a blob directory, such as DB/TABLE/blobs/, nor a folder of rows, such as DB/TABLE/insert/", target)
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
