package node

import (
	"context"
	"time"
)

// MutableDir is a directory that may accept changes. What it accepts shows in
// Lookup and List at once.
type MutableDir interface {
	Dir

	// Create makes an empty file, open for writing.
	Create(ctx context.Context, name string) (MutableFile, Writer, error)
	Mkdir(ctx context.Context, name string) (Dir, error)
	Unlink(ctx context.Context, name string) error
	Rmdir(ctx context.Context, name string) error

	// Rename moves a child into the directory to. A Dir that was looked up at or
	// below the old name is not used again; a File is, and follows the move.
	Rename(ctx context.Context, name string, to Dir, newName string, replace bool) error
}

// ConditionalCreator is a MutableDir that others write to as well.
type ConditionalCreator interface {
	// CreateIfAbsent is Create for a writer that would have kept the bytes of an
	// existing file, as >> does. Its file never replaces one that someone else makes meanwhile.
	CreateIfAbsent(ctx context.Context, name string) (MutableFile, Writer, error)
	// CreateExclusive is Create with O_EXCL. Its file never replaces one that someone else had made before.
	CreateExclusive(ctx context.Context, name string) (MutableFile, Writer, error)
}

// Linker is a MutableDir in which a symbolic link makes something.
type Linker interface {
	// Symlink returns the link that was asked for. A later Lookup may find another kind of node.
	Symlink(ctx context.Context, target, name string) (Symlink, error)
}

// MutableFile is a file that may accept changes. Its Attr follows them, through
// whichever node of the same Identity they were made.
type MutableFile interface {
	File

	// OpenWrite opens the file for reading and writing. What can be known to
	// fail fails here.
	OpenWrite(ctx context.Context, truncate bool) (Writer, error)
	Truncate(ctx context.Context, size int64) error
	SetModTime(ctx context.Context, t time.Time) error
}

// Writer is a file that is open for writing. Close is the kernel's RELEASE: it
// comes once, possibly after later operations, and nobody sees its error.
type Writer interface {
	Reader
	WriteAt(ctx context.Context, p []byte, offset int64) error

	// Flush is close(2) of one descriptor: what was written is durable in staging
	// when it returns. It may come before the first write, and many times.
	Flush(ctx context.Context) error
}

// Syncer is a file or directory that fsync(2) acts on.
type Syncer interface {
	// Sync returns once the file, or all that is closed below the directory, is committed.
	Sync(ctx context.Context) error
}

// SeparateWriter is a Writer whose bytes stay its own when someone else opens and empties
// its file. So ftruncate(2) and fsync(2) of its descriptor go to it, and not to the file.
type SeparateWriter interface {
	Writer
	Syncer
	Truncate(ctx context.Context, size int64) error
	// Checkpoint is what O_SYNC asks for after each write: that is durable in staging, but the file is not finished.
	Checkpoint(ctx context.Context) error
}

// Annotatable is a node whose extended attributes may accept changes.
type Annotatable interface {
	Annotated
	// SetXattr takes a full name that begins with "user.paimon.". A nil value removes the attribute.
	SetXattr(ctx context.Context, name string, value []byte) error
}
