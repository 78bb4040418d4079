package outbox

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage"
)

// Target is where a queue's changes go. Its JSON is part of the staging format.
type Target struct {
	Table    catalog.Identifier `json:"table"`
	Branch   string             `json:"branch,omitempty"`
	Identity string             `json:"identity"` // tells the table from one that had its name before
	Field    int                `json:"field"`    // the id of the column, for a kind of write that has one
}

// ErrTargetGone, from a source or a batch, sends all of a queue's changes to lost+found.
var ErrTargetGone = errors.New("its changes have nowhere to go")

func (q *Queue) knownTable() catalog.Table {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.table
}

// findTable returns the table as it is now, if it is still the one that was written to.
func (q *Queue) findTable(ctx context.Context) (catalog.Table, error) {
	table, resolve := q.knownTable(), q.outbox.config.Resolve
	if table == nil {
		var err error
		if table, err = resolve(ctx, q.target.Table, q.target.Branch); err != nil {
			return nil, goneIfNotFound(err)
		}
		q.locked(func() { q.table = table })
	}
	err := q.checkIdentity(ctx, table)
	if err != nil && !errors.Is(err, ErrTargetGone) {
		// To a table, its own absence looks like damage. Only the catalog can tell.
		if _, lookErr := resolve(ctx, q.target.Table, q.target.Branch); errors.Is(goneIfNotFound(lookErr), ErrTargetGone) {
			err = goneIfNotFound(lookErr)
		}
	}
	return table, err
}

func (q *Queue) checkIdentity(ctx context.Context, table catalog.Table) error {
	identity, err := table.Identity(ctx)
	if err == nil && identity != q.target.Identity {
		return fmt.Errorf("the table has been dropped and made again: %w", ErrTargetGone)
	}
	return goneIfNotFound(err)
}

func goneIfNotFound(err error) error {
	if errors.Is(err, catalog.ErrNotFound) || errors.Is(err, refusal.ErrNotFound) {
		return fmt.Errorf("the table has been dropped or renamed: %w", ErrTargetGone)
	}
	return err
}

// CheckAccess refuses a local table that this user cannot write to. Any other
// trouble, and a remote store's refusal, is left for the commit to meet.
func CheckAccess(table catalog.Table) error {
	dir, isLocal := storage.LocalPath(table.Info().Location)
	if !isLocal {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](unix.Access(dir, unix.W_OK|unix.X_OK))
	if errno == syscall.EACCES || errno == syscall.EPERM || errno == syscall.EROFS {
		return refusal.Errorf(errno, "this user cannot write to the table's directory %s: %w", dir, errno)
	}
	return nil
}
