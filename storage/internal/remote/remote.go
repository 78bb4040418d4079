// Package remote holds what the back ends that cross a network share.
package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage"
)

// Annotate makes *err, if there is one, name the action and the location.
func Annotate(err *error, action, location string) {
	if *err != nil {
		*err = &fs.PathError{Op: action, Path: location, Err: *err}
	}
}

// Error is a failure in words of our own, with the library's error behind it.
type Error struct {
	Kind    error // fs.ErrNotExist, storage.ErrUnavailable and so on; may be nil
	Message string
	Cause   error // may be nil
}

// Errorf returns an Error.
func Errorf(kind, cause error, format string, args ...any) error {
	return &Error{Kind: kind, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Kind == nil {
		return e.Message
	}
	return e.Kind.Error() + ": " + e.Message
}

// misleading are errors that a cause may hold with another meaning than callers
// give them: a missing credentials file is no missing table, a closed connection
// no end of file, and a connection's timeout not the caller's.
var misleading = []error{
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded,
}

// Is matches Kind, and the cause unless that would mislead.
func (e *Error) Is(target error) bool {
	return errors.Is(e.Kind, target) || !slices.Contains(misleading, target) && errors.Is(e.Cause, target)
}

// As finds the library's own error types.
func (e *Error) As(target any) bool { return e.Cause != nil && errors.As(e.Cause, target) }

// TempPath names a hidden file beside target, which Paimon's listings ignore.
func TempPath(target string) string {
	return path.Join(path.Dir(target), "."+rand.Text()+".tmp")
}

// Cleanup returns a short-lived context for removing what a failed or cancelled
// call left behind.
func Cleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}

// Empty is the stream of an empty range of a file.
func Empty(version string) io.ReadCloser { return empty{strings.NewReader(""), version} }

type empty struct {
	io.Reader
	version string
}

func (e empty) Version() string { return e.version }
func (empty) Close() error      { return nil }

// CheckOffset refuses a read before the start of a file.
func CheckOffset(offset int64) error {
	if offset < 0 {
		return fmt.Errorf("%w: offset %d", fs.ErrInvalid, offset)
	}
	return nil
}

// maxKey is the limit of S3, GCS and Azure alike, in bytes.
const maxKey = 1024

// CheckKey refuses to write a key that no object store takes, so that nobody tries again.
func CheckKey(key string) error {
	if len(key) > maxKey {
		return refusal.Errorf(syscall.ENAMETOOLONG, "the name is too long: an object's key has at most %d bytes", maxKey)
	}
	return nil
}

// ErrRoot refuses to treat the root of a bucket or cluster as a file, or to remove it.
var ErrRoot = fmt.Errorf("%w: it is the root of the store", fs.ErrInvalid)

// Settle decides a Publish that found its name taken: by data itself, sent by
// an attempt whose reply was lost, or by another writer.
func Settle(ctx context.Context, store storage.Store, location string, data []byte) error {
	stream, err := store.Open(ctx, location, 0, int64(len(data))+1)
	var found []byte
	if err == nil {
		defer stream.Close()
		found, err = io.ReadAll(stream)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Errorf(storage.ErrUnavailable, nil, "the name was taken and is free again")
	case errors.Is(err, ErrDirectory):
		return fs.ErrExist
	case err != nil:
		return fmt.Errorf("the name is taken, and by whom is unknown: %w", err)
	case string(found) != string(data):
		return fs.ErrExist
	}
	return nil
}

// ErrDirectory is an attempt to read a directory as a file.
var ErrDirectory = errors.New("it is a directory")
