package commit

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

	"github.com/google/uuid"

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

// Upload is a file that is durable on the table's storage.
type Upload struct {
	Location string `json:"location"`
	Size     int64  `json:"size"`
	Key      string `json:"key,omitempty"` // equal keys mean equal bytes in one directory; empty if unknown

	seen time.Time // when it was last known to exist
}

func (u *Upload) name() string { return path.Base(u.Location) }

// newFile is a file that an attempt needs.
type newFile struct {
	dir, prefix, suffix string
	content             string // names the bytes; empty if nothing does
	write               func(ctx context.Context, w io.Writer) error
	values              []*Source // if it is a blob file of plain values and nothing else
	moves               []Move    // if it is a blob file that replaces others

	whole  bool // all its bytes have been written, though perhaps not kept
	Upload      // set by uploader.upload
}

// uploader writes the files of one commit, and remembers them from one attempt to the next.
type uploader struct {
	store storage.Store
	early []*Early

	mu      sync.Mutex
	byKey   map[string]Upload
	created map[string]bool // locations that this Run has written, or begun to
}

func newUploader(store storage.Store, previous *Receipt) *uploader {
	u := &uploader{store: store, byKey: map[string]Upload{}, created: map[string]bool{}}
	if previous != nil {
		for _, file := range previous.Files {
			file.seen = time.Time{}
			u.remember(file)
		}
	}
	return u
}

func (u *uploader) remember(file Upload) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if file.Key != "" {
		u.byKey[file.Key] = file
	}
}

func (u *uploader) track(location string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.created[location] = true
}

func (u *uploader) upload(ctx context.Context, files []*newFile) error {
	group, ctx := safe.NewGroup(ctx, parallelUploads)
	copies := map[string]int{} // a manifest cannot name one file twice
	for _, file := range files {
		if file.content != "" {
			key := file.dir + "/" + file.content
			copies[key]++
			file.Key = fmt.Sprintf("%s.%d", key, copies[key])
		}
		group.Go(func() error {
			u.adopt(ctx, file)
			if reused, err := u.reuse(ctx, file); reused || err != nil {
				return err
			}
			return u.create(ctx, file)
		})
	}
	return group.Wait()
}

func (u *uploader) reuse(ctx context.Context, file *newFile) (bool, error) {
	u.mu.Lock()
	earlier, found := u.byKey[file.Key]
	u.mu.Unlock()
	if !found {
		return false, nil
	}
	if earlier.stale() {
		info, err := u.store.Stat(ctx, earlier.Location)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size != earlier.Size {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		earlier.seen = time.Now()
		u.remember(earlier)
	}
	file.Upload = earlier
	return true, nil
}

// stale goes by the wall clock, which keeps running while the machine sleeps.
func (u *Upload) stale() bool { return time.Since(u.seen.Round(0)) > trustUploadsFor }

func (u *uploader) create(ctx context.Context, file *newFile) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file.Location = storage.Join(file.dir, file.prefix+uuid.NewString()+"-0"+file.suffix)
	u.track(file.Location)
	w, err := u.store.Create(ctx, file.Location)
	if err != nil {
		return err
	}
	defer w.Abort()
	counted := &countingWriter{Writer: w}
	buffered := bufio.NewWriterSize(counted, writeBufferSize)
	if err = file.write(ctx, buffered); err == nil {
		err = buffered.Flush()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", file.name(), err)
	}
	file.whole = true
	if err := w.Commit(); err != nil {
		return err
	}
	file.Size, file.seen = counted.size, time.Now()
	u.remember(file.Upload)
	return nil
}

// removeAllBut deletes the other files that were created. What it cannot delete
// is harmless, and left to orphan cleaning.
func (u *uploader) removeAllBut(ctx context.Context, keep []string) {
	for _, location := range keep {
		delete(u.created, location)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	group, ctx := safe.NewGroup(ctx, parallelUploads)
	for location := range u.created {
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
