package blobplan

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

var (
	errConflict = refusal.Errorf(syscall.ESTALE, "someone else changed, renamed or removed the file in the table after this change had begun")
	errTaken    = refusal.Errorf(syscall.EEXIST, "someone else had committed a file of this name when it was created as a new one")
)

// fileAt returns the value that a path has in the planner's snapshot, or nil.
func (p *planner) fileAt(path string) (*blobindex.File, error) {
	found, err := LookupFile(p.ctx, p.ix, path)
	if found == nil {
		return nil, err
	}
	return found.File, nil
}

// LookupFile is Index.Lookup, but also finds a file that has lost its name to a
// directory, or that no longer loses the clash which its path is named after.
func LookupFile(ctx context.Context, ix *blobindex.Index, path string) (*blobindex.Entry, error) {
	found, err := ix.Lookup(ctx, path)
	if err != nil || VersionOf(found) != "" || ix.RowsAreDirs() {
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
func (p *planner) checkUnchanged(c *Change, base *Origin) error {
	now, err := p.fileAt(c.Path)
	switch {
	case err != nil:
		return err
	case now == nil && c.Replaces == "", now != nil && now.Version() == c.Replaces:
		return nil
	case now == nil || base == nil || base.Value == nil || base.Version != c.Replaces:
		return errConflict
	}
	// Compaction gives a value another version, as does any change to the ARRAY that it is in.
	same, err := sameBytes(p.ctx, base.Value, now)
	if err == nil && !same {
		return errConflict
	}
	return err
}

// checkFree returns errTaken if a name had a file with other bytes when O_EXCL took it for free.
func (p *planner) checkFree(c *Change) error {
	now, err := p.fileAt(c.Path)
	if now == nil || !now.Row.Written().Before(c.AssumedFree) {
		return err
	}
	ours, err := digest(c.Staged.Open(c.Size))
	if err != nil {
		return err
	}
	theirs, err := digest(now.Stream(p.ctx))
	if err == nil && ours != theirs {
		return errTaken
	}
	return err
}

// checkBase says why a change would erase someone else's write, or returns nil.
// renamed has the batch's files by the committed path that they have left.
func (p *planner) checkBase(c *Change, renamed map[string]*Change) error {
	left := renamed[c.Path]
	switch {
	case c.Fresh:
	case c.Kind == RemoveFile && left == nil:
		// The bytes of a renamed file have been copied to their new name. Any that have come since must stay.
		if now, err := p.fileAt(c.Path); now == nil || !c.Moved || p.ix.RowsAreDirs() {
			return err
		}
		return p.checkUnchanged(c, nil)
	case left != nil && left.Partial && c.Replaces != "":
		return p.checkUnchanged(c, left.Origin)
	case c.Kind != PutFile:
	case c.Moved, c.Partial && (c.Origin == nil || c.Origin.Path == c.Path):
		return p.checkUnchanged(c, c.Origin)
	case !c.AssumedFree.IsZero() && c.Replaces == "" && c.Staged != nil:
		return p.checkFree(c)
	}
	return nil
}

// checkBases rejects the changes that conflict with someone else's.
func (p *planner) checkBases(changes []*Change) error {
	renamed := map[string]*Change{}
	for _, c := range changes {
		if c.Origin != nil && c.Origin.Path != c.Path {
			renamed[c.Origin.Path] = c
		}
	}
	for _, c := range changes {
		err := p.checkBase(c, renamed)
		if !errors.Is(err, errConflict) && !errors.Is(err, errTaken) {
			if err != nil {
				return err
			}
			continue
		}
		var involved []*Change
		left := renamed[c.Path]
		if left != nil {
			involved = append(involved, left)
		}
		if left == nil || c.Kind != RemoveFile { // the removal that a rename leaves goes with that rename
			involved = append(involved, c)
		}
		if err := p.rejectIfRefused(err, involved...); err != nil {
			return err
		}
	}
	return nil
}

// WithSuccessors adds to some rejected changes those that would take the names
// which their files now keep, as in a chain of renames.
func WithSuccessors(rejected, all []*Change) []*Change {
	puts := map[string]*Change{}
	for _, c := range all {
		if c.Kind == PutFile {
			puts[c.Path] = c
		}
	}
	for _, c := range rejected {
		delete(puts, c.Path)
	}
	for i := 0; i < len(rejected); i++ {
		if from := rejected[i].Origin; from != nil && puts[from.Path] != nil {
			rejected = append(rejected, puts[from.Path])
			delete(puts, from.Path)
		}
	}
	return rejected
}

// sameBytes is false if the old value can no longer be read.
func sameBytes(ctx context.Context, old, now *blobindex.File) (bool, error) {
	if old.Size() != now.Size() {
		return false, nil
	}
	was, err := digest(old.Stream(ctx))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, blob.ErrCorrupt) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	is, err := digest(now.Stream(ctx))
	return was == is, err
}

// digest takes the results of opening a stream.
func digest(in io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer in.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, in)
	return string(sum.Sum(nil)), err
}

// VersionOf returns the version of a file or of an ARRAY row, and "" for any other entry or nil.
func VersionOf(committed *blobindex.Entry) string {
	switch {
	case committed == nil:
		return ""
	case committed.File != nil:
		return committed.File.Version()
	case committed.Row != nil:
		return committed.Row.Version()
	}
	return ""
}
