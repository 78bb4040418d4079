package blobplan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// ErrSourceGone says that a change needs committed bytes that cannot be found.
var ErrSourceGone = errors.New("the bytes that it was renamed or copied from are no longer in the table")

// Open streams a version of a file: the first size bytes of some staged data or, without that, its origin.
func Open(ctx context.Context, staged *staging.Data, size int64, from *Origin) (io.ReadCloser, error) {
	switch {
	case staged != nil:
		return staged.Open(size)
	case from == nil || from.Value == nil:
		return nil, ErrSourceGone
	}
	return from.Value.Stream(ctx)
}

// StagedID is the ID of the source that has the first size bytes of some staged data.
func StagedID(data uint64, size int64) string { return fmt.Sprintf("staged %d+%d", data, size) }

// source returns the bytes of a file.
func source(c *Change) *datafile.Source {
	id := StagedID(c.Data, c.Size)
	if c.Staged == nil {
		id = c.Origin.Version
	}
	return sourceOf(id, c.Size, []*Change{c}, func(ctx context.Context) (io.ReadCloser, error) {
		return Open(ctx, c.Staged, c.Size, c.Origin)
	})
}

// sourceOf returns a source that rejects its users if its bytes are gone for good.
func sourceOf(id string, size int64, users []*Change, open func(context.Context) (io.ReadCloser, error)) *datafile.Source {
	watch := func(err error) error {
		if errors.Is(err, ErrSourceGone) || errors.Is(err, blob.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			return reject(fmt.Errorf("its bytes cannot be read: %w", err), users)
		}
		return err
	}
	return &datafile.Source{ID: id, Size: size, Open: func(ctx context.Context) (io.ReadCloser, error) {
		in, err := open(ctx)
		if err != nil {
			return nil, watch(err)
		}
		return watchedReader{in, watch}, nil
	}}
}

type watchedReader struct {
	io.ReadCloser
	watch func(error) error
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	return n, r.watch(err)
}
