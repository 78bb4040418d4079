package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/storage"
)

// Stdin is the source that stands for standard input.
const Stdin = "-"

// Folder is a directory in which each file is a commit of rows, such as insert/.
type Folder interface {
	node.MutableDir
	// FolderName is insert, overwrite, delete, update or rejected.
	FolderName() string
}

// Inputs says where files of rows are read.
type Inputs struct {
	Stdin   io.Reader
	Store   storage.Store // reads URIs other than http(s)
	Timeout time.Duration // as in Request
	Format  load.Format   // of all; "" to go by each name
}

// Input is one file of rows.
type Input struct {
	Label  string // the source, as messages show it
	Name   string // in the folder; it ends in the format
	Format load.Format
	Size   int64  // -1 if unknown until it is read
	Path   string // set if it is a regular local file

	open func(context.Context) (io.ReadCloser, int64, error)
}

// Resolve finds a source, which is Stdin or as in SourceHelp, without reading it. name may be "" for the source's own.
func (in Inputs) Resolve(ctx context.Context, source, name string) (*Input, error) {
	it := &item{name: "stdin", label: "standard input", size: -1, open: func(ctx context.Context) (io.ReadCloser, int64, error) {
		return io.NopCloser(in.Stdin), -1, nil
	}}
	if source != Stdin {
		var err error
		if it, err = (&copier{Request: Request{Store: in.Store, Timeout: in.Timeout}}).resolve(ctx, source); err != nil {
			return nil, err
		}
	}
	switch {
	case it.missing != nil:
		return nil, fmt.Errorf("%s: %w", it.label, it.missing)
	case it.isDir:
		return nil, fmt.Errorf("%s is a directory; name the files in it, in the order in which they are to be loaded", it.label)
	}
	// In a folder, a name with such a start is that of an unfinished file.
	name = strings.TrimLeft(strings.ToValidUTF8(cmp.Or(name, it.name), "_"), ".~")
	given, _ := load.FormatOf(name)
	own, _ := load.FormatOf(it.name)
	input := &Input{Label: it.label, Name: name, Format: cmp.Or(in.Format, given, own), Size: it.size, open: it.open}
	if input.Format == "" {
		return nil, fmt.Errorf("%s: %w", it.label, ErrNoFormat)
	}
	if input.Format != given {
		input.Name = cmp.Or(name, "rows") + "." + string(input.Format)
	}
	if source != Stdin && !it.remote && it.size >= 0 {
		input.Path = source
	}
	return input, nil
}

// ErrNoFormat means that a name does not say what a file holds.
var ErrNoFormat = errors.New("its name does not end in .csv, .tsv or .jsonl (also with .gz), .parquet or .xlsx")

// CopyTo reads all of the input, and gives write each piece with its offset. It returns
// when ctx ends, even if a pipe or terminal stays silent; its reading goes on in the background.
func (in *Input) CopyTo(ctx context.Context, write func(p []byte, offset int64) error) (int64, error) {
	source, size, err := in.open(ctx)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })()
	go func() {
		limited := io.Reader(source)
		if size >= 0 {
			limited = io.LimitReader(source, size)
		}
		_, err := io.CopyBuffer(w, struct{ io.Reader }{limited}, make([]byte, bufferSize))
		w.CloseWithError(err)
	}()
	buffer := make([]byte, bufferSize)
	for copied := int64(0); ; {
		n, err := r.Read(buffer)
		switch {
		case errors.Is(err, io.EOF) && copied < size:
			return copied, fmt.Errorf("it ended after %d of its %d bytes: %w", copied, size, io.ErrUnexpectedEOF)
		case errors.Is(err, io.EOF):
			return copied, context.Cause(ctx) // the interrupt that ends a pipe's writer is not the end of its rows
		case err == nil:
			err = write(buffer[:n], copied)
		}
		if copied += int64(n); err != nil {
			return copied, err
		}
	}
}

// Load commits the input through a folder, whole or not at all. copied is told how many
// bytes have been staged, and is called a last time with done set.
func (in *Input) Load(ctx context.Context, folder Folder, copied func(bytes int64, done bool)) error {
	_, created, err := folder.Create(ctx, in.Name)
	if err != nil {
		return err
	}
	w, ok := created.(interface {
		Writer
		node.Syncer
	})
	if !ok {
		return errors.Join(errors.New("the folder cannot commit or discard one file"), created.Close())
	}
	size, err := in.CopyTo(ctx, func(p []byte, offset int64) error {
		copied(offset, false)
		return w.WriteAt(ctx, p, offset)
	})
	if err != nil {
		return errors.Join(err, w.Discard())
	}
	copied(size, true)
	// Parsing heeds only the end of the tree, so an interrupt must not wait for it.
	committed := make(chan error, 1)
	go func() {
		if err := w.Sync(ctx); err != nil {
			committed <- errors.Join(err, w.Discard())
			return
		}
		committed <- w.Close()
	}()
	select {
	case err := <-committed:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// From returns the input with its bytes taken from data.
func (in *Input) From(data io.ReaderAt, size int64) *Input {
	copied := *in
	copied.Size, copied.open = size, func(context.Context) (io.ReadCloser, int64, error) {
		return io.NopCloser(io.NewSectionReader(data, 0, size)), size, nil
	}
	return &copied
}
