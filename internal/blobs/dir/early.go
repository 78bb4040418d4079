package blobdir

import (
	"context"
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

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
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

// uploads is the early uploads of an overlay.
type uploads struct {
	running map[*rowedit.Early]bool // guarded by overlay.mu
	pack    *pack                   // under the queue's commit lock; nil until the entries have been looked at
}

// uploadsEarly is false where a commit only copies from disk to disk. It needs overlay.mu.
func (o *overlay) uploadsEarly() bool {
	if o.queue.Table() == nil || o.rowsAreDirs {
		return false
	}
	_, isLocal := storage.LocalPath(o.queue.Table().Info().Location)
	return !isLocal
}

// startEarly uploads a feed into the partition of a path, and offers it to
// commits until ctx ends. It returns nil if that cannot be done now.
func (o *overlay) startEarly(ctx context.Context, ix *blobindex.Index, path string, feed rowedit.Feed) *rowedit.Early {
	partition, err := blobplan.PartitionValues(ix.Shape, path)
	if err != nil {
		return nil
	}
	early, err := rowedit.NewEarly(ix.View(), partition, feed)
	if err != nil {
		return nil
	}
	select {
	case o.m.earlySlots <- struct{}{}:
	default:
		return nil
	}
	// The lock keeps the work from ending, and a commit from seeing it, before it is listed.
	o.mu.Lock()
	defer o.mu.Unlock()
	started := o.m.outbox.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, longestEarlyUpload)
		defer cancel()
		if err := early.Run(ctx, func() { <-o.m.earlySlots }); err != nil {
			slog.Debug("an early upload was given up", "path", paths.Join(o.label, path), "error", err)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.uploads.running, early)
	})
	if !started {
		return nil
	}
	o.uploads.running[early] = true
	return early
}

func (o *overlay) earlyUploads() []*rowedit.Early {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.uploads.running))
}

// makesLarge reports whether a write takes a file of some size past rowedit.LargeValue by appending to it.
func makesLarge(size, offset int64, length int) bool {
	return size == offset && size < rowedit.LargeValue && size+int64(length) >= rowedit.LargeValue
}

// uploadGrowing follows the data that the file is being written to. It needs f.busy.
func (f *file) uploadGrowing(data *staging.Data) {
	o := f.overlay
	o.mu.Lock()
	e := f.entry()
	wanted, path := e != nil && !o.isHeldBack(e) && o.uploadsEarly(), f.path
	o.mu.Unlock()
	// Any index will do, since a commit checks the file's place and content.
	if ix := o.last.index.Load(); wanted && ix != nil {
		ctx, tail := data.Follow(o.m.outbox.Context(), earlyPatience)
		o.startEarly(ctx, ix, path, &growingFile{data: data.ID(), tail: tail})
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
	return len(values) == 1 && values[0].ID == blobplan.StagedID(g.data, values[0].Size) && g.tail.End(values[0].Size)
}
