package commit

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/storage"
)

// commitPlan is the files that one attempt adds to its view.
type commitPlan struct {
	view      *plan.View
	settings  settings
	manifests manifest.Dir

	snapshotID int64
	nextRowID  int64
	rowIDs     []int64 // of the appended rows
	updates    bool    // it has files for rows that exist

	dataFiles    []*dataFile
	removedFiles []*manifest.Entry // of kind Delete
	indexFiles   []*indexFile
	// keptIndexes is the view's index manifest without what indexFiles replace.
	keptIndexes []manifest.IndexEntry
}

// dataFile is a new file, and its entry but for the name and the size.
type dataFile struct {
	newFile
	entry *manifest.Entry
}

// indexFile is dataFile for an index manifest.
type indexFile struct {
	newFile
	entry manifest.IndexEntry
}

func newPlan(view *plan.View) (*commitPlan, error) {
	settings, err := readSettings(view.Schema)
	if err != nil {
		return nil, err
	}
	p := &commitPlan{
		view:       view,
		settings:   settings,
		manifests:  manifest.In(view.Table.Files(), view.Table.Info().Location).WithZone(view.Zone()),
		snapshotID: 1,
	}
	if base := view.Snapshot; base != nil {
		p.snapshotID = base.ID + 1
		if base.NextRowID != nil {
			p.nextRowID = *base.NextRowID
		}
	}
	return p, nil
}

func (p *commitPlan) files() []*newFile {
	var files []*newFile
	for _, file := range p.dataFiles {
		files = append(files, &file.newFile)
	}
	for _, file := range p.indexFiles {
		files = append(files, &file.newFile)
	}
	return files
}

func (p *commitPlan) addChanges(ctx context.Context, changes Changes) error {
	if len(changes.Appends)+len(changes.Updates)+len(changes.Deletes) == 0 {
		return nil
	}
	if err := checkTable(p.view.Schema); err != nil {
		return err
	}
	if err := p.addAppends(ctx, changes.Appends); err != nil {
		return err
	}
	if len(changes.Updates)+len(changes.Deletes) == 0 {
		return nil
	}
	p.updates = len(changes.Updates) > 0
	edits, err := p.sortIntoGroups(ctx, changes)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		if err := p.addUpdates(ctx, edit); err != nil {
			return err
		}
	}
	return p.addDeletes(ctx, edits)
}

func (p *commitPlan) bucketDir(partition []byte, bucket int) (string, error) {
	path, err := p.view.Layout.Path(partition)
	if err != nil {
		return "", unsupported("cannot name the partition's directory: %w", err)
	}
	return storage.Join(p.view.Table.Info().Location, p.settings.dataDir, path, "bucket-"+strconv.Itoa(bucket)), nil
}

// addDataFile completes entry with what all new files have in common.
func (p *commitPlan) addDataFile(entry *manifest.Entry, file newFile) (err error) {
	entry.File.SchemaID = p.view.Schema.ID
	entry.File.Source = new(int64) // Java's row tracking refuses NULL
	if entry.File.DeleteRowCount == nil {
		entry.File.DeleteRowCount = new(int64)
	}
	file.prefix = p.settings.dataFilePrefix
	if file.dir, err = p.bucketDir(entry.Partition, entry.Bucket); err != nil {
		return err
	}
	p.dataFiles = append(p.dataFiles, &dataFile{file, entry})
	return nil
}

// slice is a range of rows in one partition, as written at one sequence number.
type slice struct {
	partition   []byte
	first, rows int64
	sequence    int64
}

// entry describes a file that holds some columns of the slice.
func (s slice) entry(columns ...string) *manifest.Entry {
	return &manifest.Entry{
		Partition:    s.partition,
		TotalBuckets: -1,
		File: manifest.FileMeta{
			RowCount:       s.rows,
			MinSequence:    s.sequence,
			MaxSequence:    s.sequence,
			FirstRowID:     &s.first,
			WriteCols:      columns,
			ValueStatsCols: []string{}, // nil would promise statistics for every column
		},
	}
}

// File is a Parquet data file for AddFiles.
type File struct {
	// Entry needs its partition, bucket, row count, keys, statistics and sequence numbers.
	Entry manifest.Entry
	Write func(io.Writer) error
}

// AddFiles commits whole files to a table without row tracking, as one batch. It
// calls files on every attempt, and leaves it to make files that suit the table.
func AddFiles(ctx context.Context, table catalog.Table, files func(*plan.View) ([]File, error)) error {
	request := Request{Table: table, User: uuid.NewString(), Identifier: math.MaxInt64}
	_, err := run(ctx, request, func(_ context.Context, p *commitPlan) error {
		if p.view.Schema.Enabled("row-tracking.enabled") {
			return fmt.Errorf("%s tracks rows, so it takes rows rather than files", table.Info().ID)
		}
		files, err := files(p.view)
		if err != nil {
			return err
		}
		for _, file := range files {
			write := func(_ context.Context, w io.Writer) error { return file.Write(w) }
			if err := p.addDataFile(&file.Entry, newFile{suffix: ".parquet", write: write}); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
