package datafile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
)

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

// Size returns the number of bytes in all its sources.
func (b *Blob) Size() (size int64) {
	for _, source := range b.sources() {
		if source != nil {
			size += source.Size
		}
	}
	return size
}

// Source is some bytes that can be streamed, more than once if need be.
type Source struct {
	// ID names the content: in all the attempts of one commit, also after a restart,
	// sources with equal IDs have equal bytes. It lets an attempt keep the files that
	// an earlier one uploaded. A source without an ID is uploaded on every attempt.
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
