package scan

import (
	"context"
	"fmt"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// Deletion says where a data file's deletion vector is.
type Deletion struct {
	Index *manifest.IndexEntry
	Range manifest.DeletionRange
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
	if v.Snapshot == nil || v.Snapshot.IndexManifest == "" || !v.Schema.Enabled("deletion-vectors.enabled") {
		return nil, nil
	}
	location := v.manifests.Location(v.Snapshot.IndexManifest)
	return cache.Load(ctx, v.Table.Files().Cache(), "scan:deletions:"+location, func(ctx context.Context) (deletions, int64, error) {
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
				found[key] = &Deletion{index, r}
			}
		}
		return found, int64(1+len(found)) * 256, nil
	})
}

// Deleted reads a deletion vector; nil gives the nil vector, which is empty.
// Clone it before changing it.
func (v *View) Deleted(ctx context.Context, d *Deletion) (*deletion.Vector, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	return v.deleted(ctx, d)
}

func (v *View) deleted(ctx context.Context, d *Deletion) (*deletion.Vector, error) {
	if d == nil {
		return nil, nil
	}
	key := fmt.Sprintf("scan:deleted:%s:%s:%d", v.Table.Info().Location, d.Index.Name, d.Range.Offset)
	return cache.Load(ctx, v.Table.Files().Cache(), key, func(ctx context.Context) (*deletion.Vector, int64, error) {
		file, location, err := v.openIndex(ctx, d.Index)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		vector, err := deletion.Read(file.ReaderAt(ctx), file.Size(), d.Range)
		if err != nil {
			return nil, 0, fmt.Errorf("read %s: %w", location, err)
		}
		return vector, 128 + vector.Size(), nil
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
