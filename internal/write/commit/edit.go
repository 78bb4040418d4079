// Package commit publishes an Edit, a set of files to add and to remove, as one
// Paimon snapshot, exactly once.
//
// Run makes attempts. Each reads the latest snapshot, asks the caller for the Edit
// against it, uploads the new files, writes the manifests, and publishes the next
// snapshot unless another writer has. Before it publishes, it hands out a Receipt.
// A commit has "landed" when its snapshot is part of the table's history, and with
// the receipt Landed can tell that after a lost reply or a crash.
package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// Kind is a snapshot's commitKind. It decides what streaming and incremental readers get.
type Kind string

const (
	// Append has readers take each added file for new rows. It cannot remove a data
	// file, since Java's incremental reads would fail on that.
	Append Kind = "APPEND"
	// Overwrite is skipped by those readers, unless they ask for it.
	Overwrite Kind = "OVERWRITE"
	// Compact moves rows between files and changes none. Those readers skip it.
	Compact Kind = "COMPACT"
)

// Edit is what one snapshot does to the files of the view that it is built on. Run does not change it.
type Edit struct {
	Kind Kind

	Added   []*DataFile
	Removed []*manifest.Entry // some of the view's Files

	AddedIndexes   []*IndexFile
	RemovedIndexes []manifest.IndexEntry // some of the view's IndexFiles

	// Changelog is the files that streaming readers of a table with a changelog producer take in place of Added.
	Changelog []*DataFile

	// Properties become the snapshot's. The next snapshot does not inherit them.
	Properties map[string]string

	// RowIDs is passed on to the Receipt, for a caller that must know after a crash
	// which ids this attempt gave to its new rows.
	RowIDs []int64
}

// DataFile is a data file to add.
type DataFile struct {
	datafile.File

	// Entry describes the file. Run supplies the name, size, creation time and schema id,
	// and 0 for a missing source or delete count. Run reads Entry after the upload, so
	// the Write of a file without Content may fill in what it learns from the rows.
	// In a table that tracks rows, the first row id must be set from the start.
	Entry manifest.Entry

	// Moves is passed on to the Receipt, with To set to this file's name.
	Moves []Move
}

// IndexFile is an index file to add.
type IndexFile struct {
	datafile.File
	Entry manifest.IndexEntry // Run supplies the name and the size
}

func (e *Edit) empty() bool {
	return e == nil || len(e.Added)+len(e.Removed)+len(e.AddedIndexes)+len(e.RemovedIndexes) == 0
}

// files returns the new data files, then the new index files, and then the changelog files.
func (e *Edit) files() (files []datafile.File) {
	for _, added := range e.Added {
		files = append(files, added.File)
	}
	for _, added := range e.AddedIndexes {
		files = append(files, added.File)
	}
	for _, added := range e.Changelog {
		files = append(files, added.File)
	}
	return files
}

// check fails for an edit that would leave the table unreadable, or its counts wrong.
func (e *Edit) check(ctx context.Context, view *plan.View) error {
	id := view.Table.Info().ID
	lacksRowIDs := func(f *DataFile) bool { return f.Entry.File.FirstRowID == nil }
	switch {
	case !slices.Contains([]Kind{Append, Overwrite, Compact}, e.Kind):
		return fmt.Errorf("a commit to %s has the unknown kind %q", id, e.Kind)
	case e.Kind == Append && len(e.Removed) > 0:
		return fmt.Errorf("an APPEND to %s cannot remove files", id)
	case options.RowTracking.Of(view.Schema) && slices.ContainsFunc(e.Added, lacksRowIDs):
		return fmt.Errorf("%s tracks rows, so each new file needs a first row id", id)
	}
	if err := checkRemovals(ctx, e.Removed, view.Files, func(e *manifest.Entry) string { return e.File.Name }); err != nil {
		return err
	}
	return checkRemovals(ctx, e.RemovedIndexes, view.IndexFiles, func(e manifest.IndexEntry) string { return e.Name })
}

// checkRemovals fails unless each of removed is live, and is removed only once.
func checkRemovals[E any](ctx context.Context, removed []E, live func(context.Context) ([]E, error), name func(E) string) error {
	if len(removed) == 0 {
		return nil
	}
	entries, err := live(ctx)
	if err != nil {
		return err
	}
	excess := make(map[string]int, len(removed))
	for _, entry := range removed {
		excess[name(entry)]++
	}
	for _, entry := range entries {
		if excess[name(entry)] > 0 {
			excess[name(entry)]--
		}
	}
	for _, entry := range removed {
		if excess[name(entry)] > 0 {
			return fmt.Errorf("cannot remove %s: it is not live, or is removed twice", name(entry))
		}
	}
	return nil
}

// entries returns the edit's manifest entries, the removals first. uploads matches e.Added.
func (e *Edit) entries(schemaID int64, uploads []datafile.Upload, now time.Time) []*manifest.Entry {
	entries := make([]*manifest.Entry, 0, len(e.Removed)+len(e.Added))
	for _, live := range e.Removed {
		entry := *live
		entry.Kind = manifest.Delete
		entries = append(entries, &entry)
	}
	return append(entries, addedEntries(e.Added, schemaID, uploads, now)...)
}

// addedEntries returns the manifest entries of new files. uploads matches files.
func addedEntries(files []*DataFile, schemaID int64, uploads []datafile.Upload, now time.Time) (entries []*manifest.Entry) {
	for i, added := range files {
		entry := added.Entry
		file := &entry.File
		file.Name, file.Size, file.CreationTime, file.SchemaID = uploads[i].Name(), uploads[i].Size, now.UTC(), schemaID
		file.Source = cmp.Or(file.Source, new(int64)) // Java's row tracking refuses NULL
		file.DeleteRowCount = cmp.Or(file.DeleteRowCount, new(int64))
		entries = append(entries, &entry)
	}
	return entries
}

// indexEntries returns the index manifest after the edit. uploads matches e.AddedIndexes.
func (e *Edit) indexEntries(before []manifest.IndexEntry, uploads []datafile.Upload) []manifest.IndexEntry {
	removed := make(map[string]bool, len(e.RemovedIndexes))
	for _, entry := range e.RemovedIndexes {
		removed[entry.Name] = true
	}
	entries := slices.DeleteFunc(slices.Clone(before), func(entry manifest.IndexEntry) bool { return removed[entry.Name] })
	for i, added := range e.AddedIndexes {
		entry := added.Entry
		entry.Name, entry.Size = uploads[i].Name(), uploads[i].Size
		entries = append(entries, entry)
	}
	return entries
}
