package tree

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Errno returns the errno that a caller gets for an error of the tree.
func Errno(err error) syscall.Errno {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Errno
	}
	if errors.Is(err, catalog.ErrDenied) || errors.Is(err, fs.ErrPermission) {
		return syscall.EACCES
	}
	return syscall.EIO
}

// absent turns the catalog's "does not exist" into the tree's. Use it only for
// the name that is being looked up: a missing file behind that name is an EIO.
func absent(err error) error {
	if errors.Is(err, catalog.ErrNotFound) {
		return refusal.ErrNotFound
	}
	return err
}

// refusalOf gives the catalog's answer to a change its errno.
func refusalOf(err error) error {
	for _, rule := range []struct {
		cause error
		errno syscall.Errno
	}{
		{catalog.ErrNotFound, syscall.ENOENT}, {catalog.ErrExists, syscall.EEXIST}, {catalog.ErrNotEmpty, syscall.ENOTEMPTY},
		{catalog.ErrInvalid, syscall.EINVAL}, {errors.ErrUnsupported, syscall.ENOTSUP},
	} {
		if errors.Is(err, rule.cause) {
			return &refusal.Error{Errno: rule.errno, Cause: err}
		}
	}
	return err
}

// Fail answers a failed operation for a front end that can pass on only an errno.
// It reports the cause, unless the failure is routine. path is called only then.
func (t *Tree) Fail(ctx context.Context, action string, path func() string, err error) syscall.Errno {
	errno, routine := classify(ctx, err)
	if !routine {
		t.Report(action, path(), err)
	}
	return errno
}

// Record is Fail for a front end that shows err to its user. It puts the failure
// in sys/errors but not in the log, which would show it twice.
func (t *Tree) Record(ctx context.Context, action, path string, err error) {
	if _, routine := classify(ctx, err); !routine {
		t.errors.add(t.errors.sentence(action, path, err))
	}
}

// Report puts a failure in sys/errors and the log.
func (t *Tree) Report(action, path string, err error) {
	if text := t.errors.sentence(action, path, err); t.errors.add(text) {
		slog.Warn(text, "errno", Errno(err).Error())
	}
}

// classify gives an operation's errno, and whether its outcome needs no explanation.
func classify(ctx context.Context, err error) (errno syscall.Errno, routine bool) {
	switch {
	case err == nil:
		return 0, true
	case isBareNotFound(err):
		return syscall.ENOENT, true
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return syscall.EINTR, true
	}
	errno = Errno(err)
	// Programs expect EEXIST, and the kernel recovers from ESTALE.
	return errno, errno == syscall.EEXIST || errno == syscall.ESTALE
}
