package plan

import (
	"context"
	"fmt"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
)

// Deletion says where a data file's deletion vector is.
type Deletion struct {
	Index *manifest.IndexEntry
	Range manifest.DeletionRange

	// Vector is set, in place of Index, if the positions are in no file.
	Vector *deletion.Vector
}

type fileKey struct {
	partition, name string
	bucket          int
}

type deletions map[fileKey]*Deletion

func (d deletions) of(e *manifest.Entry) *Deletion {
	if len(d) == 0 {
		return nil
	}
	return d[fileKey{string(e.Partition), e.File.Name, e.Bucket}]
}

// IndexFiles returns the entries of the snapshot's index manifest.
func (v *View) IndexFiles(ctx context.Context) ([]manifest.IndexEntry, error) {
	if err := v.Table.Authorize(ctx); err != nil || v.Snapshot == nil {
		return nil, err
	}
	return v.manifests.ReadIndex(ctx, v.Snapshot.IndexManifest)
}

// deletions returns the vectors in force. As in Java, there are none unless the option is on.
func (v *View) deletions(ctx context.Context) (deletions, error) {
	if v.Snapshot == nil || v.Snapshot.IndexManifest == "" || !options.DeletionVectors.Of(v.Schema) {
		return nil, nil
	}
	location := v.manifests.Location(v.Snapshot.IndexManifest)
	return cache.Load(ctx, v.Table.Files().Cache(), "plan:deletions:"+location, func(ctx context.Context) (deletions, int64, error) {
		entries, err := v.manifests.ReadIndex(ctx, v.Snapshot.IndexManifest)
		if err != nil {
			return nil, 0, err
		}
		found := deletions{}
		for i := range entries {
			index := &entries[i]
			if index.Type != manifest.DeletionVectors || index.Kind != manifest.Add {
				continue
			}
			for _, r := range index.Ranges {
				key := fileKey{string(index.Partition), r.DataFile, index.Bucket}
				if found[key] != nil {
					return nil, 0, fmt.Errorf("index manifest %s gives %s two deletion vectors", location, r.DataFile)
				}
				found[key] = &Deletion{Index: index, Range: r}
			}
		}
		return found, int64(1+len(found)) * 256, nil
	})
}

// rowsLeft returns how many of a file's rows are known to survive its deletion vector.
func rowsLeft(rows int64, d *Deletion) int64 {
	switch {
	case d == nil:
		return rows
	case d.Range.Cardinality == nil || *d.Range.Cardinality < 0:
		return 0
	default:
		return max(rows-*d.Range.Cardinality, 0)
	}
}
