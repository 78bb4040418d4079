package commit

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// LargeValue is the size from which a BLOB value gets a blob file of its own.
// Such a file does not depend on the rest of a commit, so it can be written first.
const LargeValue = 32 << 20

// Feed gives an Early its values as they come.
type Feed interface {
	// Next waits for a value, or returns nil after the last. A negative Size means
	// all of the stream.
	Next(ctx context.Context) (*Source, error)
	// End reports whether Next can give exactly these values, counting those that
	// it has given, and if so sees to it. It may be called from any goroutine.
	End(values []*Source) bool
}

// Early is a blob file of plain BLOB values that is uploaded before the commit
// that may want it. It is only a head start: a commit that finds it failed, or
// different from the file that it needs, writes that file itself.
type Early struct {
	feed     Feed
	file     newFile
	settings settings
	uploader *uploader
	// done is unbuffered, so that the file has one owner. It is closed once there is none to have.
	done chan Upload
}

// NewEarly makes no request. partition has one value for each key.
func NewEarly(view *plan.View, partition []*column.Vector, feed Feed) (*Early, error) {
	p, err := newPlan(view)
	if err != nil {
		return nil, err
	}
	e := &Early{feed: feed, settings: p.settings, uploader: newUploader(view.Table.Files().Store(), nil), done: make(chan Upload)}
	e.file = newFile{prefix: p.settings.dataFilePrefix, suffix: ".blob", write: e.write}
	e.file.dir, err = p.bucketDir(column.EncodeRow(partition, 0), 0)
	return e, err
}

// FirstFile returns those of some consecutive values that a commit puts in one file.
func (e *Early) FirstFile(values []*Source) []*Source {
	return values[:e.settings.valuesOfNextFile(len(values), func(i int) *Blob { return &Blob{Source: values[i]} })]
}

// Run uploads the file, calls uploaded however that went, and waits for a commit
// to take the file. If ctx ends first, it removes the file. Call it once.
func (e *Early) Run(ctx context.Context, uploaded func()) error {
	err := e.upload(ctx)
	uploaded()
	if err == nil {
		select {
		case e.done <- e.file.Upload:
			close(e.done)
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	close(e.done)
	if e.file.whole {
		e.uploader.removeAllBut(ctx, nil)
	}
	return err
}

func (e *Early) upload(ctx context.Context) (err error) {
	defer safe.Recover(&err)
	return e.uploader.create(ctx, &e.file)
}

func (e *Early) write(ctx context.Context, out io.Writer) error {
	w := blob.NewWriter(out)
	for {
		value, err := e.feed.Next(ctx)
		if err != nil {
			return err
		}
		if value == nil {
			return w.Close()
		}
		if err := writeSource(ctx, w, value); err != nil {
			return err
		}
	}
}

// adopt waits for an Early that has a file's bytes, and offers it for reuse. From
// then on it is removed like any other file of the Run that is not published.
func (u *uploader) adopt(ctx context.Context, file *newFile) {
	for _, e := range u.early {
		if file.values == nil || file.Key == "" || e.file.dir != file.dir || !e.feed.End(file.values) {
			continue
		}
		select {
		case upload, given := <-e.done:
			if given {
				upload.Key = file.Key
				u.track(upload.Location)
				u.remember(upload)
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
