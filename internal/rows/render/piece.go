package render

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
)

const (
	// smallPiece is the estimate up to which a piece does not queue behind large ones.
	smallPiece = 4 << 20

	// A piece of more than the disk cache over cacheShare is not stored a second
	// time. It might push out the one that is being read, or find no room at its end.
	cacheShare = 3
)

// errChanged is ESTALE so that the kernel looks the name up again.
var errChanged = refusal.Errorf(syscall.ESTALE, "the file left the disk cache and came back with other bytes; open it again")

// piece is bytes that are rendered from some rows. They are kept in the disk cache
// while there is room, and rendered again when they are read after that.
type piece struct {
	key      string
	rows     *column.Rows
	limit    int64 // 0 for all rows
	estimate int64 // of the rows' text

	// write must give the same bytes each time. What it returns is the summary's
	// Note, which outlasts the bytes; a piece that has one sets hasNote.
	write   func(context.Context, io.Writer, *source) (note []byte, err error)
	hasNote bool

	*summary // nil until the piece is measured
}

// measure sets a piece's summary, rendering it unless that has been done before.
func (p *Pool) measure(ctx context.Context, pc *piece, counted *progress) (err error) {
	if pc.summary = p.recall(pc.key); pc.summary != nil {
		counted.bytes.Add(pc.Size)
		return nil
	}
	pc.summary, err = p.pieces.do(ctx, pc.key, nil, func(ctx context.Context) (*summary, error) {
		if s := p.measureStored(pc); s != nil {
			counted.bytes.Add(s.Size)
			return s, nil
		}
		return p.render(ctx, pc, counted)
	})
	return err
}

// measureStored returns nil unless the disk cache has all that a piece's summary needs.
func (p *Pool) measureStored(pc *piece) *summary {
	if pc.hasNote {
		return nil
	}
	entry, found := p.cache.OpenEntry(pc.key)
	if !found {
		return nil
	}
	defer entry.Close()
	s, err := summarize(entry)
	if err != nil {
		return nil
	}
	p.remember(pc.key, s)
	return s
}

// stored opens a measured piece in the disk cache, after rendering it again if it
// has left. It returns nil if the cache has no room for it.
func (p *Pool) stored(ctx context.Context, pc *piece, path string) (*cache.Entry, error) {
	if entry := p.openStored(pc); entry != nil || pc.Size > p.cache.DiskSize()/cacheShare {
		return entry, nil
	}
	shown := newProgress(path)
	again, err := p.pieces.do(ctx, pc.key, shown, func(ctx context.Context) (*summary, error) {
		if entry := p.openStored(pc); entry != nil { // a render has ended since the first look
			return pc.summary, entry.Close()
		}
		return p.render(ctx, pc, shown)
	})
	switch {
	case err != nil:
		return nil, err
	case !again.sameBytes(pc.summary):
		return nil, errChanged
	}
	pc.checked.Store(new(again.Made))
	return p.openStored(pc), nil
}

func (p *Pool) openStored(pc *piece) *cache.Entry {
	entry, found := p.cache.OpenEntry(pc.key)
	if found && !pc.matches(entry) {
		_ = entry.Close()
		return nil
	}
	return entry
}

// render makes a piece, and stores it if it fits.
func (p *Pool) render(ctx context.Context, pc *piece, counted *progress) (*summary, error) {
	p.started.Add(1)
	leave, err := p.takeSlot(ctx, pc, counted)
	if err != nil {
		return nil, err
	}
	defer leave()
	entry, err := p.cache.CreateEntry(pc.key)
	if err != nil {
		return nil, err
	}
	defer entry.Abort()
	out := &pieceWriter{entry: entry, summary: new(summary), counted: counted}
	if out.summary.Note, err = p.write(ctx, out, pc, counted); err != nil {
		return nil, err
	}
	if out.entry != nil {
		stored, err := entry.Commit()
		if err != nil {
			return nil, err
		}
		out.summary.Made = idOf(stored)
		if err := stored.Close(); err != nil {
			return nil, err
		}
	}
	p.remember(pc.key, out.summary)
	return out.summary, nil
}

func (p *Pool) write(ctx context.Context, w io.Writer, pc *piece, counted *progress) (note []byte, _ error) {
	var before int64
	src := &source{rows: pc.rows, limit: pc.limit, progress: func(rows int64) error {
		counted.rows.Add(rows - before)
		before = rows
		return nil
	}}
	return pc.write(p.workContext(ctx, pc.limit > 0), w, src)
}

// takeSlot waits for a piece's turn among those of its kind.
func (p *Pool) takeSlot(ctx context.Context, pc *piece, counted *progress) (leave func(), _ error) {
	slots := p.largeSlots
	if pc.limit > 0 {
		slots = p.headSlots
	} else if pc.estimate <= smallPiece {
		slots = p.smallSlots
	}
	counted.queued.Add(1)
	defer counted.queued.Add(-1)
	select {
	case slots <- struct{}{}:
		counted.running.Add(1)
		return func() { counted.running.Add(-1); <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pieceWriter summarizes a piece, and writes it to the disk cache for as long as it fits.
type pieceWriter struct {
	entry   *cache.EntryWriter // nil once it is too large
	summary *summary
	counted *progress
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	if w.entry != nil {
		if _, err := w.entry.Write(p); errors.Is(err, cache.ErrTooLarge) {
			w.entry.Abort()
			w.entry = nil
		} else if err != nil {
			return 0, err
		}
	}
	w.counted.bytes.Add(int64(len(p)))
	return w.summary.Write(p)
}
