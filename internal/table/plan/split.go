package plan

import (
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/merge"
)

// Split is rows that can be read apart from all others: a *FileSplit, a
// *MergeSplit or a *GroupSplit.
type Split interface{ isSplit() }

// Source is a data file, and how to make a scan's columns from it.
type Source struct {
	Branch   *View // the view, or its other branch, that has the file
	Entry    *manifest.Entry
	Mapping  *Mapping
	Deletion *Deletion // nil if every row of the file is to be read
}

// Share is the Index-th of Count equal parts of a Parquet file's rows. It stands
// for the row groups that start in it.
type Share struct{ Index, Count int64 }

// WholeFile is the only share of a file that is not divided.
var WholeFile = Share{0, 1}

// FileSplit is a share of a file whose rows are the table's as they stand.
type FileSplit struct {
	Source
	Share Share
}

// MergeSplit is files of a primary-key table whose keys overlap.
type MergeSplit struct {
	Runs   [][]Source // each is sorted by key, end to end
	Merger *merge.Merger
}

// GroupSplit is a group whose columns are put side by side from several files.
type GroupSplit struct {
	Branch   *View
	Group    *Group
	Deletion *Deletion // nil if every row of the group is to be read
	Columns  int
	Sets     []ColumnSet

	// NoFile makes the columns if no file holds any of them. Sets is then empty.
	NoFile *Mapping
}

// ColumnSet is some columns of a group, and the files that hold them end to end.
type ColumnSet struct {
	Positions []int // among the split's columns
	Sources   []Source
}

func (*FileSplit) isSplit()  {}
func (*MergeSplit) isSplit() {}
func (*GroupSplit) isSplit() {}
