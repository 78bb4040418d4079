package plan

import (
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/merge"
)

// Split is rows that can be read apart from all others: a *FileSplit, a
// *MergeSplit or a *GroupSplit.
type Split interface {
	// Sources returns the files that the split reads.
	Sources() []Source
	placed() *place
}

// Source is some rows of a data file, and how to make a scan's columns from them.
type Source struct {
	Branch   *View // the view, or its other branch, that has the file
	Entry    *manifest.Entry
	Mapping  *Mapping
	Deletion *Deletion // nil if no row is deleted

	Rows *RowRange // nil for all
	Keys *KeyRange // nil for all

	skip  *skipFilter // nil if statistics may drop no row
	limit int64
}

// RowRange is the rows from position From up to, but not including, To.
type RowRange struct{ From, To int64 }

// FileSplit is a file, or a range of one, whose rows are the table's as they stand.
type FileSplit struct {
	place
	Source

	ranges []Split // that a large file is read in, though it stays in one part
}

// MergeSplit is files of a primary-key table whose keys overlap, or one key range of them.
type MergeSplit struct {
	place
	Runs   [][]Source // each is sorted by key, end to end
	Merger *merge.Merger
}

// GroupSplit is rows of a group, whose columns are put side by side from several files.
type GroupSplit struct {
	place
	Branch   *View
	Group    *Group
	Rows     RowRange  // counted from the group's first
	Deletion *Deletion // nil if no row is deleted
	Sets     []ColumnSet

	// NoFile makes the columns if no file holds any of them. Sets is then empty.
	NoFile *Mapping
}

// ColumnSet is some columns of a group, and the files that hold them end to end.
type ColumnSet struct {
	Positions []int // among the split's columns
	Sources   []Source
}

// Sources implements Split.
func (s *FileSplit) Sources() []Source { return []Source{s.Source} }

// Sources implements Split.
func (s *MergeSplit) Sources() (sources []Source) {
	for _, run := range s.Runs {
		sources = append(sources, run...)
	}
	return sources
}

// Sources implements Split.
func (s *GroupSplit) Sources() (sources []Source) {
	for _, set := range s.Sets {
		sources = append(sources, set.Sources...)
	}
	return sources
}
