package tree

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// Streamer is a rendered file that can also be written out as it is made, with no cache.
type Streamer interface {
	Stream(ctx context.Context, w io.Writer) error
}

// pendingFile is a pinned file that is not rendered yet.
type pendingFile struct {
	deferred node.Deferred
	renders  *render.Pool
	pins     *pinTable
	pin      *pin
}

func (f pendingFile) Attr() node.Attr { return f.deferred.Attr() }
func (pendingFile) Rendered()         {}

func (f pendingFile) Wait(ctx context.Context) (node.File, error) {
	file, err := f.pins.wait(ctx, f.pin, f.deferred)
	if err != nil {
		return nil, err
	}
	return renderedFile{file, f.pins, f.pin.key}, nil
}

func (f pendingFile) Stream(ctx context.Context, w io.Writer) error {
	return f.renders.Stream(ctx, w, f.pin.job)
}

// renderedFile is a pinned file whose size is known.
type renderedFile struct {
	file node.File
	pins *pinTable
	key  pinKey
}

func (f renderedFile) Attr() node.Attr { return f.file.Attr() }
func (renderedFile) Rendered()         {}

func (f renderedFile) Open(ctx context.Context) (node.Reader, error) {
	defer f.pins.opened(ctx, f.key)
	return f.file.Open(ctx)
}

// fixedFile returns a rendered file whose name stands for its bytes, and so needs no pin.
func (t *Tree) fixedFile(job render.Job) node.Node {
	n := t.renders.File(job)
	if deferred, pending := n.(node.Deferred); pending {
		return pendingFixedFile{deferred, t.renders, job}
	}
	return fixedFile{n.(node.File)}
}

type pendingFixedFile struct {
	node.Deferred
	renders *render.Pool
	job     render.Job
}

func (pendingFixedFile) Rendered() {}

func (f pendingFixedFile) Wait(ctx context.Context) (node.File, error) {
	file, err := f.Deferred.Wait(ctx)
	if err != nil {
		return nil, err
	}
	return fixedFile{file}, nil
}

func (f pendingFixedFile) Stream(ctx context.Context, w io.Writer) error {
	return f.renders.Stream(ctx, w, f.job)
}

type fixedFile struct{ node.File }

func (fixedFile) Rendered() {}

// pinnedNode returns the file of a pin, and notes in ctx that the name may not be cached, since a pin can end at any time.
func (t *Tree) pinnedNode(ctx context.Context, p *pin) node.Node {
	t.pins.mu.Lock()
	n := p.node
	t.pins.mu.Unlock()
	if deferred, ok := n.(node.Deferred); ok {
		// Another pin of the same job may have finished the render. A size that was shown must not go back to 0.
		n = t.renders.File(p.job)
		if _, pending := n.(node.Deferred); pending || n.Attr().Identity != deferred.Attr().Identity {
			return pendingFile{deferred, t.renders, t.pins, p}
		}
	}
	cache.Expires(ctx, t.started)
	return renderedFile{n.(node.File), t.pins, p.key}
}
