package commit

import (
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// Receipt describes one attempt to publish a snapshot, well enough to find out
// later whether it landed. Its JSON is part of the staging format.
type Receipt struct {
	User       string `json:"user"`
	Identifier int64  `json:"identifier"`
	SnapshotID int64  `json:"snapshotId"`

	RowIDs []int64 `json:"rowIds,omitempty"` // as in the Edit

	DeltaManifestList string `json:"deltaManifestList"`

	// Files has the data files that it adds, and then the index files. If it adds none,
	// Files has the locations of the manifests that record its removals. Either way, a
	// snapshot that names one of them descends from this commit.
	Files []datafile.Upload `json:"files,omitempty"`

	Moves []Move `json:"moves,omitempty"`
}

// Move is a range of bytes that a commit copied, unchanged, from a file that it
// removes to one that it adds. Whoever holds an offset in the old file can follow it.
type Move struct {
	From       string `json:"from"` // a file's name
	FromOffset int64  `json:"fromOffset"`
	To         string `json:"to"`
	ToOffset   int64  `json:"toOffset"`
	Size       int64  `json:"size"`
}

// Moved returns where the commit has put the byte that was at an offset of a file, if it copied it.
func (r *Receipt) Moved(file string, offset int64) (newFile string, newOffset int64, moved bool) {
	for _, m := range r.Moves {
		if offset >= m.FromOffset && offset < m.FromOffset+m.Size && m.From == file {
			return m.To, m.ToOffset + offset - m.FromOffset, true
		}
	}
	return "", 0, false
}

func (r *Receipt) matches(s *spec.Snapshot) bool {
	return s.ID == r.SnapshotID && s.CommitUser == r.User && s.CommitIdentifier == r.Identifier
}
