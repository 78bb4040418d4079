package render

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
)

const (
	// replayWindow is how many blocks are kept, since the kernel's reads come a little out of order.
	replayWindow = 8

	// replayPatience is how long a render waits for its reader before it gives back its memory.
	replayPatience = 5 * time.Second
)

// replay reads a piece that the disk cache has no room for. It renders the piece at
// the reader's pace, checks each block against the first render's, and starts again
// for a read that goes back.
type replay struct {
	ctx   context.Context
	pool  *Pool
	piece *piece

	turn   chan struct{} // held for the rest, as a lock that a cancelled read need not wait for
	run    *replayRun    // nil before the first read
	window [][]byte      // the blocks before next
	next   int
}

// replayRun is one render.
type replayRun struct {
	cancel context.CancelFunc
	blocks chan []byte // closed once err is set
	err    error
}

func newReplay(ctx context.Context, p *Pool, pc *piece) *replay {
	return &replay{ctx: ctx, pool: p, piece: pc, turn: make(chan struct{}, 1)}
}

func (r *replay) ReadAt(ctx context.Context, p []byte, offset int64) (n int, _ error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for at := offset; n < len(p) && at < r.piece.Size; at = offset + int64(n) {
		block, err := r.block(ctx, int(at/blockBytes))
		if err != nil {
			return 0, err
		}
		n += copy(p[n:], block[at%blockBytes:])
	}
	return n, nil
}

func (r *replay) block(ctx context.Context, i int) ([]byte, error) {
	if r.run == nil || i < r.next-len(r.window) {
		r.restart()
	}
	for r.next <= i {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case block, more := <-r.run.blocks:
			if err := r.take(block, more); err != nil {
				r.stop()
				return nil, err
			}
		}
	}
	return r.window[len(r.window)-(r.next-i)], nil
}

// take handles what a run has sent.
func (r *replay) take(block []byte, more bool) error {
	switch {
	case !more && r.run.err == errReaderAway: //nolint:errorlint // start sets it as it is
		r.restart()
		return nil
	case !more && r.run.err != nil:
		return r.run.err
	case int64(len(block)) != min(blockBytes, r.piece.Size-int64(r.next)*blockBytes) || crc32.Checksum(block, castagnoli) != r.piece.Sums[r.next]:
		r.pool.forget(r.piece.key)
		return errChanged
	}
	r.window, r.next = append(r.window[max(len(r.window)+1-replayWindow, 0):], block), r.next+1
	return nil
}

var errReaderAway = errors.New("the reader has paused")

func (r *replay) restart() {
	r.stop()
	r.pool.started.Add(1)
	ctx, cancel := context.WithCancelCause(r.ctx)
	run := &replayRun{cancel: func() { cancel(nil) }, blocks: make(chan []byte, 2)}
	r.run, r.window, r.next = run, nil, 0
	go func() {
		defer close(run.blocks)
		defer safe.Recover(&run.err)
		out := &blockSender{send: func(block []byte) error {
			select {
			case run.blocks <- block:
			case <-ctx.Done():
			case <-time.After(replayPatience):
				cancel(errReaderAway)
			}
			return ctx.Err()
		}}
		_, err := r.pool.write(ctx, out, r.piece, new(progress))
		if err == nil && len(out.block) > 0 {
			err = out.send(out.block)
		}
		if err != nil {
			run.err = cmp.Or(context.Cause(ctx), err)
		}
	}()
}

// stop ends the run, if there is one, and waits for it.
func (r *replay) stop() {
	if r.run != nil {
		r.run.cancel()
		for range r.run.blocks {
		}
		r.run = nil
	}
}

func (r *replay) Close() error {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.stop()
	return nil
}

// blockSender cuts what is written into blocks. The last, if short, is left in block.
type blockSender struct {
	send  func([]byte) error
	block []byte
}

func (s *blockSender) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), blockBytes-len(s.block))
		s.block, rest = append(slices.Grow(s.block, blockBytes-len(s.block)), rest[:n]...), rest[n:]
		if len(s.block) == blockBytes {
			if err := s.send(s.block); err != nil {
				return 0, err
			}
			s.block = nil
		}
	}
	return len(p), nil
}
