package tree

import (
	"context"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// ErrReadOnly answers a change that a node does not take.
var ErrReadOnly = refusal.Errorf(syscall.EROFS,
	"this part of the tree is read-only; files can be written under a table's blobs/ and insert/, and mkdir makes databases and tables")

// unchangeable is a directory that refuses every change.
type unchangeable struct {
	node.Dir
	noChanges
}

// noChanges refuses every change. Directories that take some embed it.
type noChanges struct{}

func (noChanges) Create(context.Context, string) (node.MutableFile, node.Writer, error) {
	return nil, nil, ErrReadOnly
}
func (noChanges) Mkdir(context.Context, string) (node.Dir, error) { return nil, ErrReadOnly }
func (noChanges) Unlink(context.Context, string) error            { return ErrReadOnly }
func (noChanges) Rmdir(context.Context, string) error             { return ErrReadOnly }
func (noChanges) Rename(context.Context, string, node.Dir, string, bool) error {
	return ErrReadOnly
}
