package rowedit

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// addDeletes adds one index file for each partition that loses rows. A data file may be
// in only one live index file. So an index file with a changed vector is removed, and
// its other vectors are copied to the new one.
func (b *builder) addDeletes(ctx context.Context, groups []*groupChanges) error {
	byPartition := map[string][]*groupChanges{}
	var partitions []string
	for _, g := range groups {
		if g.deleted != nil {
			key := string(g.Partition)
			if byPartition[key] == nil {
				partitions = append(partitions, key)
			}
			byPartition[key] = append(byPartition[key], g)
		}
	}
	replaced := map[string]bool{}
	for _, partition := range partitions {
		vectors := map[string]*deletion.Vector{}
		for _, g := range byPartition[partition] {
			if old := g.Deletion; old != nil && !replaced[old.Index.Name] {
				replaced[old.Index.Name] = true
				b.edit.RemovedIndexes = append(b.edit.RemovedIndexes, *old.Index)
				if err := b.readVectors(ctx, old.Index, vectors); err != nil {
					return err
				}
			}
			vectors[g.Anchor.File.Name] = g.deleted
		}
		if err := b.addIndexFile([]byte(partition), vectors); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) readVectors(ctx context.Context, index *manifest.IndexEntry, into map[string]*deletion.Vector) (err error) {
	for _, at := range index.Ranges {
		if into[at.DataFile], err = read.Deleted(ctx, b.view, &plan.Deletion{Index: index, Range: at}); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addIndexFile(partition []byte, vectors map[string]*deletion.Vector) error {
	data, ranges, err := deletion.Encode(vectors, options.DeletionVectors64.Of(b.view.Schema))
	if err != nil {
		return err
	}
	file := bytesFile(data)
	if file.Place, err = datafile.IndexPlace(b.view, partition, 0); err != nil {
		return err
	}
	b.edit.AddedIndexes = append(b.edit.AddedIndexes, &commit.IndexFile{File: file, Entry: manifest.IndexEntry{
		Partition: partition, Type: manifest.DeletionVectors, RowCount: int64(len(ranges)), Ranges: ranges,
	}})
	return nil
}
