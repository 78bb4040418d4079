package blobplan

import (
	"slices"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// The JSON of the types in this file is part of the staging format, which later
// releases must read. docs/staging.md describes it.

// Kind says what a change does to its path.
type Kind string

// The kinds. The last three are for the directories of ARRAY rows.
const (
	PutFile    Kind = "put"
	PutNull    Kind = "null"
	RemoveFile Kind = "remove"
	PutRow     Kind = "mkdir"
	RemoveRow  Kind = "rmdir"
	RenameRow  Kind = "rename"
)

// Known reports whether k is one of the kinds.
func (k Kind) Known() bool {
	return slices.Contains([]Kind{PutFile, PutNull, RemoveFile, PutRow, RemoveRow, RenameRow}, k)
}

// Origin is the committed value that a file last was. It does not change: a file is given another.
type Origin struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	Serial  uint64 `json:"serial"`           // of the content that was committed
	Batch   uint64 `json:"commit,omitempty"` // that committed it, if we did

	Value *blobindex.File `json:"-"` // nil if it could not be found again
	// Copy, if not nil, begins with the bytes of Value. The Origin does not hold it, so it lasts only until its commit is confirmed.
	Copy *staging.Data `json:"-"`
}

// Change is what one path is to become.
type Change struct {
	Kind        Kind   `json:"kind"`
	Path        string `json:"path"`
	Name        string `json:"name,omitempty"`     // to store: the path below the partition, as it was written
	Replaces    string `json:"replaces,omitempty"` // the version that the path had in the table
	Fresh       bool   `json:"fresh,omitempty"`    // it is new, though its name may look like a row id or an index
	Moved       bool   `json:"moved,omitempty"`    // the value that it replaces was renamed away, and not removed or overwritten
	RenamedFrom string `json:"renamed_from,omitempty"`
	Serial      uint64 `json:"serial,omitempty"` // 0 for a file that has never been closed

	File    uint64  `json:"file,omitempty"`
	Data    uint64  `json:"data,omitempty"` // 0 means the bytes of Origin
	Size    int64   `json:"size,omitempty"`
	Seconds int64   `json:"mtime,omitempty"`
	Nanos   int64   `json:"mtime_ns,omitempty"`
	Origin  *Origin `json:"origin,omitempty"`
	Partial bool    `json:"partial,omitempty"` // it builds on what the table had, and is no whole new file
	Labels  Labels  `json:"labels,omitempty"`

	// In a batch: where the last attempt put it, and what it is shown as since.
	Placed  int    `json:"placed,omitempty"`  // counts from 1 in Plan.Placements; 0 is nowhere
	Element int    `json:"element,omitempty"` // its index, in an ARRAY
	Shown   string `json:"shown,omitempty"`

	Staged *staging.Data `json:"-"` // the one that Data names
	// AssumedFree is when O_EXCL took the name for free, without a look at the latest snapshot.
	AssumedFree time.Time `json:"-"`
}

// ModTime returns the time in Seconds and Nanos.
func (c *Change) ModTime() time.Time { return time.Unix(c.Seconds, c.Nanos) }

// Placement is a row that an attempt wrote, or left as it was.
type Placement struct {
	Row      int64  `json:"row"` // its id or, if Appended, its place among the receipt's
	Appended bool   `json:"appended,omitempty"`
	Was      string `json:"was,omitempty"`  // the version that it had
	Kept     []int  `json:"kept,omitempty"` // for each element of an ARRAY, the index that it had, or -1
}

// Sort puts changes in the order in which their rows are appended.
func Sort(changes []*Change) {
	slices.SortFunc(changes, func(a, b *Change) int { return paths.CompareNaturally(a.Path, b.Path) })
}
