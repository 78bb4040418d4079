package commit

import (
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/storage"
)

// addDeletes writes one index file for each partition that loses rows. A data file
// may be in only one live index file, so one that held a changed vector is replaced
// whole, and its other vectors move to the new one.
func (p *commitPlan) addDeletes(ctx context.Context, edits []*groupEdit) error {
	byPartition := map[string][]*groupEdit{}
	var partitions []string
	for _, edit := range edits {
		if edit.deleted != nil {
			key := string(edit.Partition)
			if byPartition[key] == nil {
				partitions = append(partitions, key)
			}
			byPartition[key] = append(byPartition[key], edit)
		}
	}
	replaced := map[string]bool{}
	for _, partition := range partitions {
		vectors := map[string]*deletion.Vector{}
		for _, edit := range byPartition[partition] {
			if old := edit.Deletion; old != nil && !replaced[old.Index.Name] {
				replaced[old.Index.Name] = true
				if err := p.readVectors(ctx, old.Index, vectors); err != nil {
					return err
				}
			}
			vectors[edit.Anchor.File.Name] = edit.deleted
		}
		if err := p.addIndexFile([]byte(partition), vectors); err != nil {
			return err
		}
	}
	indexes, err := p.view.IndexFiles(ctx)
	p.keptIndexes = slices.DeleteFunc(slices.Clone(indexes), func(e manifest.IndexEntry) bool { return replaced[e.Name] })
	return err
}

func (p *commitPlan) readVectors(ctx context.Context, index *manifest.IndexEntry, into map[string]*deletion.Vector) (err error) {
	for _, at := range index.Ranges {
		if into[at.DataFile], err = read.Deleted(ctx, p.view, &plan.Deletion{Index: index, Range: at}); err != nil {
			return err
		}
	}
	return nil
}

func (p *commitPlan) addIndexFile(partition []byte, vectors map[string]*deletion.Vector) error {
	data, ranges, err := deletion.Encode(vectors, p.view.Schema.Enabled("deletion-vectors.bitmap64"))
	if err != nil {
		return err
	}
	file := bytesFile(data, "")
	file.prefix, file.dir = "index-", storage.Join(p.view.Table.Info().Location, "index")
	if p.view.Schema.Enabled("index-file-in-data-file-dir") {
		if file.dir, err = p.bucketDir(partition, 0); err != nil {
			return err
		}
	}
	p.indexFiles = append(p.indexFiles, &indexFile{file, manifest.IndexEntry{
		Partition: partition, Type: manifest.DeletionVectors, RowCount: int64(len(ranges)), Ranges: ranges,
	}})
	return nil
}
