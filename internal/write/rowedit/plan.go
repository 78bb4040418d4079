package rowedit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// Plan returns the edit that makes the changes to a view. Its RowIDs has the id of each
// of changes.Appends. It writes nothing: commit.Run uploads the files, and takes any of
// them that are among early. A table or change that can never be written gives a *refusal.Error.
func Plan(ctx context.Context, view *plan.View, changes Changes, early []*Early) (*commit.Edit, error) {
	settings, err := readSettings(view.Schema)
	if err != nil {
		return nil, err
	}
	b := &builder{view: view, settings: settings, early: early}
	if err := b.addChanges(ctx, changes); err != nil {
		return nil, err
	}
	b.edit.Kind = b.kind(changes)
	return &b.edit, nil
}

// Fixed returns a commit.Request.Edit that plans the same changes on every attempt.
// Row ids can be reassigned, so it suits appends, and a table's only writer.
func Fixed(changes Changes) func(context.Context, *plan.View) (*commit.Edit, error) {
	return func(ctx context.Context, view *plan.View) (*commit.Edit, error) { return Plan(ctx, view, changes, nil) }
}

// builder gathers the edit of one view.
type builder struct {
	view     *plan.View
	settings settings
	early    []*Early
	edit     commit.Edit
}

func (b *builder) addChanges(ctx context.Context, changes Changes) error {
	if len(changes.Appends)+len(changes.Updates)+len(changes.Deletes) == 0 {
		return nil
	}
	if err := CheckTable(b.view.Schema); err != nil {
		return err
	}
	if err := b.addAppends(ctx, changes.Appends); err != nil {
		return err
	}
	if len(changes.Updates)+len(changes.Deletes) == 0 {
		return nil
	}
	groups, err := b.sortIntoGroups(ctx, changes)
	if err != nil {
		return err
	}
	for _, group := range groups {
		if err := b.addUpdates(ctx, group); err != nil {
			return err
		}
	}
	return b.addDeletes(ctx, groups)
}

// kind is Overwrite for an edit that streaming and incremental readers must skip. In an
// APPEND, Java's readers expect neither removed files nor deletion vectors, and they take
// an update's files for new rows: that gives them rows of NULLs, or an exception on every
// retry. Updates that come with appends stay an APPEND, or the new rows would be skipped.
func (b *builder) kind(changes Changes) commit.Kind {
	removes := len(b.edit.Removed)+len(b.edit.AddedIndexes) > 0
	if removes || len(changes.Appends) == 0 {
		return commit.Overwrite
	}
	return commit.Append
}

// addDataFile gives a file its place, and adds it to the edit.
func (b *builder) addDataFile(suffix string, file *commit.DataFile) (err error) {
	if file.Place, err = datafile.DataPlace(b.view, file.Entry.Partition, file.Entry.Bucket, suffix); err != nil {
		return err
	}
	b.edit.Added = append(b.edit.Added, file)
	return nil
}

// bytesFile is a file, yet to be given its place, that is held in memory.
func bytesFile(data []byte) datafile.File {
	return datafile.File{
		Content: fmt.Sprintf("%x", sha256.Sum256(data)),
		Write: func(_ context.Context, w io.Writer) error {
			_, err := w.Write(data)
			return err
		},
	}
}

// rowRange is consecutive rows in one partition, as written at one sequence number.
type rowRange struct {
	partition   []byte
	first, rows int64
	sequence    int64
}

// entry describes a file that holds some columns of the rows.
func (r rowRange) entry(columns ...string) manifest.Entry {
	return manifest.Entry{
		Partition:    r.partition,
		TotalBuckets: -1,
		File: manifest.FileMeta{
			RowCount:       r.rows,
			MinSequence:    r.sequence,
			MaxSequence:    r.sequence,
			FirstRowID:     &r.first,
			WriteCols:      columns,
			ValueStatsCols: []string{}, // nil would promise statistics for every column
		},
	}
}
