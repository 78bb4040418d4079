// Package storage is the small set of file operations that Paimon needs of a
// disk, an object store or HDFS. The back ends are its subpackages.
//
// A location is written as Paimon writes it: "/data/wh", "file:/data/wh" or
// "s3://bucket/wh". It is not a URL: '%', '?' and '#' are ordinary characters
// of a name and are never decoded.
package storage

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/health"
)

// Store reads and writes files by location. It is safe for concurrent use.
//
// Errors name the action and the location, hold no secret, and keep their
// cause for errors.As. They match fs.ErrNotExist, fs.ErrExist, fs.ErrPermission
// or ErrUnavailable where one applies. A failure to ask is never fs.ErrNotExist.
type Store interface {
	// List returns a directory's children, sorted by name. A directory that does
	// not exist is fs.ErrNotExist; on an object store, that is a prefix with
	// neither keys nor a marker.
	List(ctx context.Context, dir string) ([]Info, error)

	// Stat describes one file or directory.
	Stat(ctx context.Context, location string) (Info, error)

	// Open streams length bytes from offset, or all the rest if length is
	// negative. A range that passes the end of the file stops there, and one that
	// starts at or past the end is empty. ctx also governs the reads.
	Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error)

	// Create starts a file, making its parents. It replaces any file of that
	// name. ctx also governs the writes.
	Create(ctx context.Context, location string) (Writer, error)

	// Publish makes a small file appear whole and durable, and only if the name
	// is free; otherwise it fails with fs.ErrExist. Finding exactly data there
	// already is success, so a call whose outcome is unknown can be repeated.
	Publish(ctx context.Context, location string, data []byte) error

	// Mkdir makes a directory and its parents. One that exists is no error.
	Mkdir(ctx context.Context, dir string) error

	// Remove deletes a file, or a directory with all that is below it. One that
	// is already gone is no error.
	Remove(ctx context.Context, location string) error

	// Rename moves a file or directory atomically. It fails with fs.ErrExist
	// rather than replace anything, and with errors.ErrUnsupported on a store
	// that cannot do it atomically.
	Rename(ctx context.Context, from, to string) error
}

// Writer streams one new file in bounded memory.
type Writer interface {
	io.Writer

	// Commit makes the file whole and durable under its name.
	Commit() error

	// Abort discards what was written. After a successful Commit it does
	// nothing, so it can be deferred.
	Abort()
}

// Versioned is a stream from Open that knows which content it reads.
type Versioned interface {
	// Version is the file's Info.Version when it was opened, or empty if unknown.
	Version() string
}

// Info describes a file or directory.
type Info struct {
	Name    string // the last segment of the location
	Size    int64
	ModTime time.Time // zero for a directory that the store only implies
	IsDir   bool

	// Version differs whenever a file of this name has other content. List and
	// Stat agree on it. It is empty for directories.
	Version string
}

// ErrUnavailable marks a failure that may pass: no connection, a stalled or
// broken transfer, throttling, or a server error.
var ErrUnavailable = health.ErrUnavailable

// ErrChanged means that a file was replaced while a stream was reading it.
var ErrChanged = errors.New("the file changed while it was being read")

// CheckPublish fails with errors.ErrUnsupported if the store at dir would let
// Publish replace a file, as some S3 servers do. Such a store is probed once,
// with a temporary file in dir; on other stores the call makes no request.
func CheckPublish(ctx context.Context, store Store, dir string) error {
	if checker, ok := store.(interface {
		CheckPublish(ctx context.Context, dir string) error
	}); ok {
		return checker.CheckPublish(ctx, dir)
	}
	return nil
}
