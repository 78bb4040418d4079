// Package rowedit turns changes to the rows of a data-evolution table into a
// commit.Edit. It decides which files the appends, updates and deletes need, and
// refuses what the table cannot take.
//
// Such a table stores a range of rows as a group of files: normal files, which each
// cover the whole group, and blob files, which each hold one BLOB column for part of it.
// An update adds a newer file for a column, or rewrites a blob file. A delete marks the
// row in the group's deletion vector.
package rowedit

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// Changes is what one snapshot does to the rows of the view that it is built on.
//
// Streaming readers are sure to get Appends only from a snapshot that has no Updates
// and no Deletes, so a writer commits new rows by themselves.
type Changes struct {
	Appends []Row
	Updates []Update // where two set the same cell, the later wins
	Deletes []int64  // row ids; needs deletion vectors. A delete outranks an update.
}

// Row is a new row. A column that it leaves out gets its default value, else NULL.
type Row struct {
	// Values has, by name, the columns that are kept in normal files, partition
	// columns included. Each vector holds one value, in its column's layout.
	Values map[string]*column.Vector
	// Blobs has, by name, the columns that are kept in .blob files (plan.InBlobFiles).
	Blobs map[string]*datafile.Blob
}

// Update sets some columns of a live row. The others keep their values.
type Update struct {
	RowID  int64
	Values map[string]*column.Vector // as in Row, but never a partition column
	Blobs  map[string]*datafile.Blob // a nil value sets the column to NULL
}
