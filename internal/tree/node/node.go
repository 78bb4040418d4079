// Package node defines the tree's directories, files and links, as a few small
// interfaces. Its implementations know nothing of FUSE, and every
// one is safe for concurrent use.
package node

import (
	"context"
	"time"
)

// Node is a Dir, a File, a Deferred or a Symlink.
type Node interface {
	// Attr never waits and makes no request.
	Attr() Attr
}

// Attr is what stat shows of a node.
type Attr struct {
	Size    int64     // exact; 0 for a directory or a Deferred
	ModTime time.Time // zero if there is none

	// Identity tells apart the files that a path holds over time. Two nodes at
	// one path with one Identity are one file: the kernel gives them one inode and
	// keeps its pages, so its bytes may change only through its own MutableFile
	// methods. It follows a file through a rename, and is empty for directories.
	//
	// A Writable MutableFile has one inode whatever its path. No other file of the
	// mount may have its Identity for as long as anyone holds its node.
	Identity string

	Writable bool // shown in the mode bits

	// Volatile marks a file whose bytes differ from one open to the next. The
	// kernel caches nothing of it.
	Volatile bool

	// Expires, if set, is when the kernel must look the name up again at the
	// latest, because what is behind it may have been replaced by then.
	Expires time.Time
}

// Dir is a directory. It stands for a path, not for a moment: each call answers
// from the current state, however long ago the Dir was looked up.
type Dir interface {
	Node

	// Lookup finds a child, listed or not. A name that is not there is refusal.ErrNotFound.
	Lookup(ctx context.Context, name string) (Node, error)

	// List returns the children that are listed.
	List(ctx context.Context) (Listing, error)
}

// Timed is a Dir whose modification time takes a request. stat shows ModTime in
// place of Attr().ModTime, which stands in for it if it fails.
type Timed interface {
	// ModTime returns a time that moves whenever what the directory lists changes.
	// It is called for each stat, so it answers from what a List within the TTL holds.
	ModTime(ctx context.Context) (time.Time, error)
}

// Listing is a directory's entries at one moment. It never changes, so a reader
// can seek in it, and it makes nodes on demand, so it can be long.
type Listing interface {
	Len() int

	// At never waits and makes no request.
	At(i int) Entry
}

// Entry is a named child.
type Entry struct {
	Name string
	Node Node
}

// Entries is a Listing that is held whole.
type Entries []Entry

// Len implements Listing.
func (e Entries) Len() int { return len(e) }

// At implements Listing.
func (e Entries) At(i int) Entry { return e[i] }

// Symlink is a symbolic link.
type Symlink interface {
	Node
	Target() string
}

// File is a file whose size is known.
type File interface {
	Node
	Open(ctx context.Context) (Reader, error)
}

// Reader is an open file. Calls may overlap.
type Reader interface {
	// ReadAt fills p, or as much of it as lies before the end of the file. The
	// end is no error; content that stops short of Attr().Size is one.
	ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	Close() error
}

// Deferred is a file whose size is known only once it has been made.
type Deferred interface {
	Node

	// Wait makes the file, sharing the work with other callers. The File has the
	// Deferred's Identity.
	Wait(ctx context.Context) (File, error)
}

// Rendered marks a Deferred and the File that it becomes as one read-only file.
// Once a Wait has succeeded, Lookup returns no Deferred of that Identity.
type Rendered interface {
	Rendered()
}

// Annotated is a node with extended attributes.
type Annotated interface {
	// Xattrs returns them by full name, such as "user.paimon.label".
	Xattrs(ctx context.Context) (map[string][]byte, error)
}
