package blobindex

import (
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// Directory is what Spell needs to know of the directory that a name is in.
type Directory struct {
	Shape  *Shape
	Path   string
	Stored string // the start of the names that are stored for its files
	Exists Exists
	List   func() (*Listing, error)
}

// Spell returns the path that a name in the directory stands for, and the name to store for it.
func (d Directory) Spell(name string) (path, stored string, err error) {
	if len(name) > MaxName {
		return "", "", refusal.Errorf(syscall.ENAMETOOLONG, "a name may have at most %d bytes", MaxName)
	}
	if dirs, _ := d.Shape.Split(d.Path); len(dirs) < d.Shape.Levels() {
		if readable, err := d.Shape.Partitions.Canonical(append(dirs, name)); err == nil {
			name = readable[len(dirs)]
		}
		return paths.Join(d.Path, name), "", nil
	}
	segment, err := SegmentOf(name, d.Exists)
	if err == nil && IsAbbreviation(name) {
		segment, err = d.expand(segment)
	}
	if segment != Escape(name) { // it is another spelling
		name = Unescape(segment)
	}
	return paths.Join(d.Path, segment), paths.Join(d.Stored, name), err
}

func (d Directory) expand(abbreviation string) (string, error) {
	if found, err := d.Exists(abbreviation); found || err != nil {
		return abbreviation, err
	}
	listing, err := d.List()
	if err != nil {
		return "", err
	}
	return listing.Expand(abbreviation), nil
}

// UnescapePath returns a path with each name as it was written.
func UnescapePath(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = Unescape(segment)
	}
	return strings.Join(segments, "/")
}

// StoredName returns the name to store for a committed path.
func (s *Shape) StoredName(path string) string {
	_, rest := s.Split(path)
	return UnescapePath(rest)
}
