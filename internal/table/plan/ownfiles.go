package plan

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// BucketFiles is the live files of one bucket of one partition.
type BucketFiles struct {
	Dirs   []string // the partition's readable directories
	Files  []*manifest.Entry
	Hidden int // how many of them no batch read sees until they are compacted
}

// FilesByBucket is Files for the partitions under some leading directories, a bucket at a time.
func (v *View) FilesByBucket(ctx context.Context, dirs []string) ([]BucketFiles, error) {
	sel, possible := v.selection(Query{Partition: dirs})
	if err := v.Table.Authorize(ctx); err != nil || !possible {
		return nil, err
	}
	partitions, err := v.liveFiles(ctx, sel)
	var buckets []BucketFiles
	for _, p := range partitions {
		for _, files := range byBucket(p.entries) {
			var visible []*manifest.Entry
			if files[0].Bucket != layout.PostponeBucket {
				if visible, err = v.visible(files); err != nil {
					return nil, err
				}
			}
			buckets = append(buckets, BucketFiles{p.dirs, files, len(files) - len(visible)})
		}
	}
	return buckets, err
}
