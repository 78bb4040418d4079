package blobdir

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
	"github.com/paimonfs/paimonfs/storage"
)

// Uploads begin before their commit: that of a large file while it is being
// written, and that of a pack of small ones while more arrive. Nothing depends on
// them. If one fails, or the files change, the commit uploads the staged bytes.

const (
	// maxEarlyUploads bounds their buffers.
	maxEarlyUploads = 3
	// earlyPatience is how long an upload stays open with nothing to send.
	earlyPatience = time.Minute
	// longestEarlyUpload is well below the age of a day at which orphan cleaning
	// deletes a file, since S3 dates an object from the start of its upload.
	longestEarlyUpload = 6 * time.Hour
)

// uploadsEarly is false where a commit only copies from disk to disk. It needs q.mu.
func (q *queue) uploadsEarly() bool {
	if q.table == nil || q.rowsAreDirs {
		return false
	}
	_, isLocal := storage.LocalPath(q.table.Info().Location)
	return !isLocal
}

// startEarly uploads a feed into the partition of a path, and offers it to
// commits until ctx ends. It returns nil if that cannot be done now.
func (q *queue) startEarly(ctx context.Context, ix *blobindex.Index, path string, feed rowedit.Feed) *rowedit.Early {
	partition, err := partitionValues(ix.Shape, path)
	if err != nil {
		return nil
	}
	early, err := rowedit.NewEarly(ix.View(), partition, feed)
	if err != nil {
		return nil
	}
	select {
	case q.m.earlySlots <- struct{}{}:
	default:
		return nil
	}
	// The lock keeps the work from ending, and a commit from seeing it, before it is listed.
	q.mu.Lock()
	defer q.mu.Unlock()
	started := q.m.background(func(context.Context) {
		ctx, cancel := context.WithTimeout(ctx, longestEarlyUpload)
		defer cancel()
		if err := early.Run(ctx, func() { <-q.m.earlySlots }); err != nil {
			slog.Debug("an early upload was given up", "path", join(q.label, path), "error", err)
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.early, early)
	})
	if !started {
		return nil
	}
	q.early[early] = true
	return early
}

func (q *queue) earlyUploads() []*rowedit.Early {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.early))
}

// stagedID is the datafile.Source.ID of a version.
func stagedID(data uint64, size int64) string { return fmt.Sprintf("staged %d+%d", data, size) }

// makesLarge reports whether a write takes a file of some size past rowedit.LargeValue by appending to it.
func makesLarge(size, offset int64, length int) bool {
	return size == offset && size < rowedit.LargeValue && size+int64(length) >= rowedit.LargeValue
}

// uploadGrowing follows the data that the file is being written to. It needs f.busy.
func (f *file) uploadGrowing(data *staging.Data) {
	q := f.q
	q.mu.Lock()
	e := f.entry()
	wanted, path := e != nil && !q.isScratch(e) && q.uploadsEarly(), f.path
	q.mu.Unlock()
	// Any index will do, since a commit checks the file's place and content.
	if ix := q.last.index.Load(); wanted && ix != nil {
		ctx, tail := data.Follow(q.m.ctx, earlyPatience)
		q.startEarly(ctx, ix, path, &growingFile{data: data.ID(), tail: tail})
	}
}

// growingFile is the rowedit.Feed of one large file.
type growingFile struct {
	data  uint64
	tail  *staging.Tail
	given bool
}

func (g *growingFile) Next(context.Context) (*datafile.Source, error) {
	if g.given {
		return nil, nil
	}
	g.given = true
	return &datafile.Source{Size: -1, Open: func(context.Context) (io.ReadCloser, error) { return g.tail.Open() }}, nil
}

func (g *growingFile) End(values []*datafile.Source) bool {
	return len(values) == 1 && values[0].ID == stagedID(g.data, values[0].Size) && g.tail.End(values[0].Size)
}
