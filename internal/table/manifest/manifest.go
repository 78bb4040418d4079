// Package manifest reads and writes the files that say what a snapshot holds:
// manifest lists, manifests and index manifests. It reads Avro and ORC and
// writes Avro. What it reads is shared through the cache, so change only copies.
package manifest

import (
	"errors"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/storage"
)

// ErrNotRewritable means that an entry comes from a file with fields that this
// package does not know, which a copy would lose.
var ErrNotRewritable = errors.New("it has fields that paimonfs does not know and would lose")

// Dir is a table's manifest directory.
type Dir struct {
	files    *cache.Files
	location string
	zone     *time.Location
}

// In returns the manifest directory of the table at a location.
func In(files *cache.Files, table string) Dir {
	return Dir{files, layout.ManifestDir(table), time.UTC}
}

// WithZone returns d for a table whose writers are in a zone. A manifest has a
// file's creation time as their wall clock.
func (d Dir) WithZone(zone *time.Location) Dir {
	d.zone = zone
	return d
}

// Location returns where the file of a name is.
func (d Dir) Location(name string) string { return storage.Join(d.location, name) }

// Kind says whether an entry adds or deletes its file.
type Kind int8

// The kinds, numbered as in _KIND.
const (
	Add Kind = iota
	Delete
)

// DeletionVectors is the IndexEntry.Type of a file of deletion vectors.
const DeletionVectors = "DELETION_VECTORS"

// Stats bounds some columns. The zero value is written as bounds of no columns.
type Stats struct {
	Min, Max   []byte  // BinaryRows; a NULL field is unknown
	NullCounts []int64 // -1 is unknown
}

// FileMeta describes a data file. A nil pointer is NULL in the manifest.
type FileMeta struct {
	Name                     string
	Size, RowCount           int64
	MinKey, MaxKey           []byte // BinaryRows; nil is written as the empty row
	KeyStats, ValueStats     Stats
	MinSequence, MaxSequence int64
	SchemaID                 int64
	Level                    int
	ExtraFiles               []string
	CreationTime             time.Time // zero if unknown
	DeleteRowCount           *int64
	EmbeddedIndex            []byte
	Source                   *int64   // 0 for an append, 1 for a compaction
	ValueStatsCols           []string // nil means all the file's columns, and empty none
	ExternalPath             string
	FirstRowID               *int64
	WriteCols                []string // names in the file's schema; nil means all
	Version                  string   // as in storage.Info, for a file of a format table, whose name may be used again
	WriteColsSequences       []int64
}

// IsBlob reports whether the file holds one BLOB column apart from the others.
func (f *FileMeta) IsBlob() bool { return strings.HasSuffix(f.Name, ".blob") || f.IsVideo() }

// IsVideo reports whether the file is a blob file whose rows are frames of packed videos.
func (f *FileMeta) IsVideo() bool { return strings.HasSuffix(f.Name, ".video") }

// IsVector reports whether the file holds VECTOR columns apart from the others.
func (f *FileMeta) IsVector() bool { return !f.IsBlob() && strings.Contains(f.Name, ".vector.") }

// Entry is a record of a manifest.
type Entry struct {
	Kind                 Kind
	Partition            []byte // a BinaryRow; nil is written as the empty row
	Bucket, TotalBuckets int
	File                 FileMeta

	foreign bool // read from a file with unknown fields
}

// ListEntry is a record of a manifest list: it describes one manifest.
type ListEntry struct {
	Name                 string
	Size                 int64
	Added, Deleted       int64
	PartitionStats       Stats
	SchemaID             int64
	MinBucket, MaxBucket *int64
	MinLevel, MaxLevel   *int64
	MinRowID, MaxRowID   *int64   // inclusive
	TotalBuckets         *int64   // only if all entries have the same, fixed number
	ExtraFiles           []string // sidecars that index the manifest
}

// IndexEntry is a record of an index manifest.
type IndexEntry struct {
	Kind           Kind
	Partition      []byte // a BinaryRow; nil is written as the empty row
	Bucket         int
	Type           string
	Name           string
	Size, RowCount int64
	Ranges         []DeletionRange // nil unless Type is DeletionVectors
	ExternalPath   string
	Global         *GlobalIndex

	foreign bool // read from a file with unknown fields
}

// DeletionRange finds one data file's deletion vector in an index file.
type DeletionRange struct {
	DataFile       string
	Offset, Length int64
	Cardinality    *int64
}

// GlobalIndex says which rows and columns a global index file covers.
type GlobalIndex struct {
	FirstRowID, LastRowID int64
	FieldID               int
	ExtraFieldIDs         []int64
	IndexMeta, SourceMeta []byte
}

var emptyRow = column.EncodeRow(nil, 0)

// identity is what a Delete must share with an Add to cancel it (Java's
// FileEntry.Identifier). Compaction moves a file between levels under one name.
type identity struct {
	partition, name, extraFiles, embeddedIndex, externalPath string
	bucket, level                                            int
}

func (e *Entry) identity() identity {
	f := &e.File
	return identity{
		string(e.Partition), f.Name, strings.Join(f.ExtraFiles, "/"), string(f.EmbeddedIndex), f.ExternalPath,
		e.Bucket, f.Level,
	}
}

// Live returns, in order, the Adds that no Delete cancels. As in Java's scan, a
// Delete counts wherever it stands. The result may be entries itself.
func Live(entries []*Entry) []*Entry {
	var deleted map[identity]bool
	for _, e := range entries {
		if e.Kind == Delete {
			if deleted == nil {
				deleted = map[identity]bool{}
			}
			deleted[e.identity()] = true
		}
	}
	if deleted == nil {
		return entries
	}
	var live []*Entry
	for _, e := range entries {
		if e.Kind == Add && !deleted[e.identity()] {
			live = append(live, e)
		}
	}
	return live
}
