// Package scratch gives temporary files to work that does not fit in memory. They
// have no name, so they go when they are closed or the process ends.
package scratch

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// File is a temporary file. A write that finds no room is a refusal with ENOSPC.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// Disk makes Files.
type Disk func() (File, error)

// OfCache returns the Disk of a *cache.Cache, whose files count towards its size.
// Package cache sets it, since a method would be public for good.
var OfCache func(cache any) Disk

type diskKey struct{}

// WithDisk says where the work under ctx makes its files.
func WithDisk(ctx context.Context, disk Disk) context.Context {
	return context.WithValue(ctx, diskKey{}, disk)
}

// Create makes a file on the context's Disk, or else in the system's temporary directory.
func Create(ctx context.Context) (File, error) {
	if disk, ok := ctx.Value(diskKey{}).(Disk); ok {
		return disk()
	}
	file, err := os.CreateTemp("", "paimonfs-")
	if err != nil {
		return nil, refuseIfFull(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return tempFile{file}, nil
}

type tempFile struct{ *os.File }

func (f tempFile) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.File.WriteAt(p, off)
	return n, refuseIfFull(err)
}

// IsFull reports whether err says that a disk or a quota is full.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func refuseIfFull(err error) error {
	if IsFull(err) {
		return refusal.Errorf(syscall.ENOSPC, "the disk of the temporary directory is full (%w); free some of it, or set TMPDIR", err)
	}
	return err
}
