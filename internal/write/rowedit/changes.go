// Package commit turns row changes to a blob table into one Paimon snapshot:
// it writes the data files and manifests, publishes them, tries again after a
// conflict, and finds out whether a commit whose reply was lost has landed.
package commit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// Changes is what one snapshot does to the rows of the view that it is built on.
//
// Streaming readers are sure to get Appends only from a snapshot that has no Updates
// and no Deletes, so a writer commits new rows by themselves.
type Changes struct {
	Appends []Row
	Updates []Update // where two set the same cell, the later wins
	Deletes []int64  // row ids; needs deletion vectors. A delete outranks an update.
}

// Row is a new row. A column that it leaves out gets its default value, else NULL.
type Row struct {
	// Values has, by name, the columns that are kept in normal files, partition
	// columns included. Each vector holds one value, in its column's layout.
	Values map[string]*column.Vector
	// Blobs has, by name, the columns that are kept in .blob files (scan.InBlobFiles).
	Blobs map[string]*Blob
}

// Update sets some columns of a live row. The others keep their values.
type Update struct {
	RowID  int64
	Values map[string]*column.Vector // as in Row, but never a partition column
	Blobs  map[string]*Blob          // a nil *Blob sets the column to NULL
}

// Blob is the value of a column that is kept in .blob files. A nil *Blob is NULL.
type Blob struct {
	Source   *Source   // for BLOB
	Elements []*Source // for ARRAY<BLOB>, and the values of MAP<K, BLOB>; a nil one is NULL
	Keys     [][]byte  // for MAP<K, BLOB>, as blob.ReadMap gives them
}

func (b *Blob) sources() []*Source {
	switch {
	case b == nil:
		return nil
	case b.Source != nil:
		return []*Source{b.Source}
	}
	return b.Elements
}

func (b *Blob) size() (size int64) {
	for _, source := range b.sources() {
		if source != nil {
			size += source.Size
		}
	}
	return size
}

// isLarge reports whether it is a plain BLOB that gets a file of its own.
func (b *Blob) isLarge() bool { return b != nil && b.Source != nil && b.Source.Size >= LargeValue }

// Source is some bytes that can be streamed, more than once if need be.
type Source struct {
	// ID names the content: in all the Runs of one commit, sources with equal IDs
	// have equal bytes. It lets an attempt keep the files that an earlier one
	// uploaded. A source without an ID is uploaded on every attempt.
	ID string
	// Size is exact. A stream that ends before it fails the commit.
	Size int64
	// Open may be called from any goroutine.
	Open func(ctx context.Context) (io.ReadCloser, error)
}

// Bytes returns a Source of data, which must not change afterwards.
func Bytes(data []byte) *Source {
	return &Source{
		ID:   fmt.Sprintf("sha256:%x", sha256.Sum256(data)),
		Size: int64(len(data)),
		Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}
