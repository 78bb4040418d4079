package blobdir

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
)

// Of two whole files under one name, the later commit wins. But an append, an
// edit, a touch and a rename build on the value that the file had. Committing one
// after someone else has replaced that value would erase their write, so it is rejected.

var errConflict = refusal.Errorf(syscall.ESTALE, "someone else changed, renamed or removed the file in the table after this change had begun")

// fileAt returns the value that a path has in the planner's snapshot, or nil.
func (p *planner) fileAt(path string) (*blobindex.File, error) {
	found, err := lookupFile(p.ctx, p.ix, path)
	if found == nil {
		return nil, err
	}
	return found.File, nil
}

// lookupFile is Index.Lookup, but also finds a file that has lost its name to a
// directory, or that no longer loses the clash which its path is named after.
func lookupFile(ctx context.Context, ix *blobindex.Index, path string) (*blobindex.Entry, error) {
	found, err := ix.Lookup(ctx, path)
	if err != nil || versionOf(found) != "" || ix.RowsAreDirs() {
		return found, err
	}
	rows, err := ix.Rows(ctx, path)
	for _, row := range rows {
		if !row.IsNull() {
			return &blobindex.Entry{File: row.File()}, nil
		}
	}
	return found, err
}

// checkUnchanged returns errConflict unless the path of a change still has the
// value that the change replaces. base, which may be nil, may be that value.
func (p *planner) checkUnchanged(c *change, base *origin) error {
	now, err := p.fileAt(c.Path)
	switch {
	case err != nil:
		return err
	case now == nil && c.Replaces == "", now != nil && now.Version() == c.Replaces:
		return nil
	case now == nil || base == nil || base.value == nil || base.Version != c.Replaces:
		return errConflict
	}
	// Compaction gives a value another version, as does any change to the ARRAY that it is in.
	same, err := sameBytes(p.ctx, base.value, now)
	if err == nil && !same {
		return errConflict
	}
	return err
}

// checkBase returns errConflict if a change to a file builds on a value that is gone.
func (p *planner) checkBase(c *change) error {
	switch {
	case !c.Partial || c.Fresh:
		return nil
	case c.Origin == nil || c.Origin.Path == c.Path:
		return p.checkUnchanged(c, c.Origin)
	}
	if source := p.removals[c.Origin.Path]; source != nil && source.Moved {
		return p.checkUnchanged(source, c.Origin)
	}
	return nil
}

// checkBases rejects the changes that conflict with someone else's.
func (p *planner) checkBases(changes []*change) error {
	checked := map[string]bool{} // the sources of renames whose other half is here
	for _, c := range changes {
		if c.Kind != putFile {
			continue
		}
		if c.Origin != nil {
			checked[c.Origin.Path] = true
		}
		if err := p.rejectIfConflict(p.checkBase(c), c); err != nil {
			return err
		}
	}
	for _, c := range changes {
		if p.removals[c.Path] != c || !c.Moved || checked[c.Path] || p.ix.RowsAreDirs() {
			continue
		}
		// Its bytes have been copied to their new name. Any that have come since must stay.
		now, err := p.fileAt(c.Path)
		if now != nil && now.Version() != c.Replaces {
			err = errConflict
		}
		if err := p.rejectIfConflict(err, c); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) rejectIfConflict(err error, c *change) error {
	if errors.Is(err, errConflict) {
		return p.rejectIfRefused(err, c)
	}
	return err
}

// sameBytes is false if the old value can no longer be read.
func sameBytes(ctx context.Context, old, now *blobindex.File) (bool, error) {
	if old.Size() != now.Size() {
		return false, nil
	}
	was, err := digest(ctx, old)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, blob.ErrCorrupt) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	is, err := digest(ctx, now)
	return was == is, err
}

func digest(ctx context.Context, value *blobindex.File) (string, error) {
	in, err := value.Stream(ctx)
	if err != nil {
		return "", err
	}
	defer in.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, in)
	return string(sum.Sum(nil)), err
}
