package datafile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// parallelUploads bounds memory too: an object store's writer buffers a few parts.
	parallelUploads = 4
	// writeBufferSize is small, so that most bytes of a large value pass it uncopied.
	writeBufferSize = 32 << 10
	// trustUploadsFor is well below the age of a day at which orphan cleaning deletes a file.
	trustUploadsFor = 10 * time.Minute
	cleanupTimeout  = 10 * time.Second
)

// File is a file that is to be uploaded.
type File struct {
	Place Place

	// Content names the bytes, if anything does. An Uploader that already has a file of
	// the same Content in the same directory uses it again, and does not call Write.
	Content string

	// Write streams the bytes. It may be called from any goroutine.
	Write func(ctx context.Context, w io.Writer) error

	// Adopt, if set, may hand over a file of this Content that was uploaded ahead of
	// time. The Uploader then owns it. Adopt is not called if Content is empty.
	Adopt func(ctx context.Context) (Upload, bool)
}

// Upload is a file that is durable on the table's storage. Its JSON is part of the staging format.
type Upload struct {
	Location string `json:"location"`
	Size     int64  `json:"size"`
	Key      string `json:"key,omitempty"` // equal keys mean equal bytes in one directory; empty if unknown

	seen time.Time // when it was last known to exist
}

// Name returns the last segment of its location.
func (u Upload) Name() string { return path.Base(u.Location) }

// stale goes by the wall clock, which keeps running while the machine sleeps.
func (u Upload) stale() bool { return time.Since(u.seen.Round(0)) > trustUploadsFor }

// Uploader writes the files of one commit, and remembers them from one attempt to the next.
type Uploader struct {
	store storage.Store

	mu    sync.Mutex
	byKey map[string]Upload
	owned map[string]bool // the locations that RemoveAllBut may delete
}

// NewUploader returns an Uploader that uses earlier uploads again if they still exist.
// It never removes them.
func NewUploader(store storage.Store, earlier []Upload) *Uploader {
	u := &Uploader{store: store, byKey: map[string]Upload{}, owned: map[string]bool{}}
	for _, upload := range earlier {
		upload.seen = time.Time{}
		u.remember(upload)
	}
	return u
}

func (u *Uploader) remember(upload Upload) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if upload.Key != "" {
		u.byKey[upload.Key] = upload
	}
}

// Own has RemoveAllBut treat a file that was written elsewhere as one of the Uploader's.
func (u *Uploader) Own(location string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.owned[location] = true
}

// Upload returns a different upload for each of the files, in their order.
func (u *Uploader) Upload(ctx context.Context, files ...File) ([]Upload, error) {
	uploads := make([]Upload, len(files))
	group, groupCtx := safe.NewGroup(ctx, parallelUploads)
	copies := map[string]int{} // a manifest cannot name one file twice
	for i, file := range files {
		var key string
		if file.Content != "" {
			content := file.Place.Dir + "/" + file.Content
			copies[content]++
			key = fmt.Sprintf("%s.%d", content, copies[content])
		}
		group.Go(func() (err error) {
			uploads[i], err = u.upload(groupCtx, file, key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// While one file was slow, orphan cleaning may have taken another.
	for _, upload := range uploads {
		if upload.stale() {
			if _, err := u.store.Stat(ctx, upload.Location); err != nil {
				return nil, err
			}
		}
	}
	return uploads, nil
}

func (u *Uploader) upload(ctx context.Context, file File, key string) (Upload, error) {
	if file.Adopt != nil && key != "" {
		if upload, given := file.Adopt(ctx); given {
			upload.Key = key
			u.Own(upload.Location)
			u.remember(upload)
		}
	}
	if upload, found, err := u.reuse(ctx, key); found || err != nil {
		return upload, err
	}
	return u.create(ctx, file, key)
}

func (u *Uploader) reuse(ctx context.Context, key string) (_ Upload, found bool, _ error) {
	u.mu.Lock()
	earlier, found := u.byKey[key]
	u.mu.Unlock()
	if !found || !earlier.stale() {
		return earlier, found, nil
	}
	info, err := u.store.Stat(ctx, earlier.Location)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size != earlier.Size {
		return Upload{}, false, nil
	}
	if err != nil {
		return Upload{}, false, err
	}
	earlier.seen = time.Now()
	u.remember(earlier)
	return earlier, true, nil
}

func (u *Uploader) create(ctx context.Context, file File, key string) (Upload, error) {
	if err := ctx.Err(); err != nil {
		return Upload{}, err
	}
	upload := Upload{Location: file.Place.newLocation(), Key: key}
	u.Own(upload.Location)
	w, err := u.store.Create(ctx, upload.Location)
	if err != nil {
		return Upload{}, file.Place.unstorable(err)
	}
	defer w.Abort()
	counted := &countingWriter{Writer: placedWriter{w, file.Place}}
	buffered := bufio.NewWriterSize(counted, writeBufferSize)
	if err = file.Write(ctx, buffered); err == nil {
		err = buffered.Flush()
	}
	if err != nil {
		return Upload{}, fmt.Errorf("write %s: %w", upload.Name(), err)
	}
	if err := w.Commit(); err != nil {
		return Upload{}, file.Place.unstorable(err)
	}
	upload.Size, upload.seen = counted.size, time.Now()
	u.remember(upload)
	return upload, nil
}

// RemoveAllBut deletes the files that the Uploader owns, except those at the given
// locations, even if ctx has ended. Call it last. What it cannot delete is harmless,
// and left to orphan cleaning.
func (u *Uploader) RemoveAllBut(ctx context.Context, keep []string) {
	for _, location := range keep {
		delete(u.owned, location)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	group, ctx := safe.NewGroup(ctx, parallelUploads)
	for location := range u.owned {
		group.Go(func() error { return u.store.Remove(ctx, location) })
	}
	if err := group.Wait(); err != nil {
		slog.Debug("cannot remove the files of an abandoned commit attempt", "error", err)
	}
}

type countingWriter struct {
	io.Writer
	size int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.size += int64(n)
	return n, err
}
