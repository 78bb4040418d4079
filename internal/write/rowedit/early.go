package rowedit

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/storage"
)

// Feed gives an Early its values as they come.
type Feed interface {
	// Next waits for a value, or returns nil after the last. A negative Size means
	// all of the stream.
	Next(ctx context.Context) (*datafile.Source, error)
	// End asks that the file hold exactly these values, counting those that Next has
	// given. If it returns true, Next gives the rest of them and then nil. It may be
	// called from any goroutine.
	End(values []*datafile.Source) bool
}

// Early is a blob file of plain BLOB values that is uploaded before the commit
// that may want it. It is only a head start: a commit that finds it failed, or
// different from the file that it needs, writes that file itself.
type Early struct {
	feed     Feed
	place    datafile.Place
	settings settings
	store    storage.Store
	// done hands the file to a commit. It is unbuffered, so that the file always has
	// one owner, and is closed once the file has been taken or given up.
	done chan datafile.Upload
}

// NewEarly makes no request. partition has one value for each key.
func NewEarly(view *plan.View, partition []*column.Vector, feed Feed) (*Early, error) {
	settings, err := readSettings(view.Schema)
	if err != nil {
		return nil, err
	}
	place, err := datafile.DataPlace(view, column.EncodeRow(partition, 0), 0, datafile.BlobSuffix)
	if err != nil {
		return nil, err
	}
	return &Early{feed: feed, place: place, settings: settings, store: view.Table.Files().Store(), done: make(chan datafile.Upload)}, nil
}

// FirstFile returns the leading values that Plan would put in one file.
func (e *Early) FirstFile(values []*datafile.Source) []*datafile.Source {
	return values[:e.settings.valuesOfNextFile(len(values), func(i int) *datafile.Blob { return &datafile.Blob{Source: values[i]} })]
}

// Run uploads the file, calls uploaded whether or not that succeeded, and waits for a
// commit to take the file. If ctx ends first, it removes the file. Call it once.
func (e *Early) Run(ctx context.Context, uploaded func()) error {
	var written bool // an upload that stops sooner is aborted, and leaves nothing to remove
	uploader := datafile.NewUploader(e.store, nil)
	uploads, err := uploader.Upload(ctx, datafile.File{Place: e.place, Write: func(ctx context.Context, out io.Writer) error {
		err := e.write(ctx, out)
		written = err == nil
		return err
	}})
	uploaded()
	if err == nil {
		select {
		case e.done <- uploads[0]:
			close(e.done)
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	close(e.done)
	if written {
		uploader.RemoveAllBut(ctx, nil)
	}
	return err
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
		if err := datafile.WriteSource(ctx, w, value); err != nil {
			return err
		}
	}
}

// takeEarly waits for the file of an Early that holds exactly the values, if there is one.
func takeEarly(ctx context.Context, early []*Early, place datafile.Place, values []*datafile.Source) (datafile.Upload, bool) {
	for _, e := range early {
		if e.place.Dir != place.Dir || !e.feed.End(values) {
			continue
		}
		select {
		case upload, given := <-e.done:
			if given {
				return upload, true
			}
		case <-ctx.Done():
			return datafile.Upload{}, false
		}
	}
	return datafile.Upload{}, false
}
