package render

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
)

const (
	// aheadBytes of batches and their text may wait for their turn, over all open splits.
	aheadBytes = 24 << 20

	// chunkBytes is the most of a batch that is formatted in one piece. Very wide
	// rows get more, since each piece costs a vector for every column.
	chunkBytes = 512 << 10

	// freeChunk is the cost up to which a split's only chunk needs no reservation.
	freeChunk = 4 << 20

	// writerBytes is about the most that a consumer of batches, the Parquet writer, holds.
	writerBytes = 32 << 20

	// An open split costs memory, so only a few large ones are read at once. Small
	// ones cost mostly round trips, and the window widens while they last.
	maxLargeSplits  = 4
	maxSmallSplits  = 16
	smallSplitBytes = 2 << 20

	// maxKeptBuffer is the largest buffer of text that is used again.
	maxKeptBuffer = 4 << 20
)

// source is rows to render.
type source struct {
	rows  *column.Rows
	limit int64

	// progress, if set, is told how many rows are done after each batch, and may
	// end the render with an error.
	progress func(rows int64) error
}

// atLeast returns a number of rows that the render is known to reach.
func (s *source) atLeast() int64 {
	if s.limit > 0 {
		return min(s.limit, s.rows.AtLeast)
	}
	return s.rows.AtLeast
}

// chunk is a batch on its way from a split to the output.
type chunk struct {
	batch   *column.Batch // nil once it is text
	text    *[]byte
	rows    int
	bytes   int64 // of the batch
	err     error
	ready   sync.WaitGroup
	weight  int64  // in its lane's room
	release func() // of its memory, if it has any
}

// formatter appends the text of a batch. Calls overlap.
type formatter func(dst []byte, batch *column.Batch) ([]byte, error)

var textBuffers = sync.Pool{New: func() any { return new([]byte) }}

// pipeline is one pass over the splits. Each open split has a goroutine that
// decodes, and hands every batch to another to format, so even a single split
// keeps the cores busy.
type pipeline struct {
	format  formatter // may be nil
	limited bool      // so a chunk is formatted only in its turn, when it is known how many of its rows are wanted
	cores   chan struct{}
	running sync.WaitGroup

	// textRatio is about how many times longer the latest text was than its batch.
	textRatio atomic.Int64
}

// lane carries the chunks of one split, in order.
type lane struct {
	chunks chan *chunk
	room   *semaphore.Weighted
	size   int64  // of room
	due    func() // tells the budget that the output waits for this lane
}

// each gives consume every batch in order, as text if there is a format. A
// chunk's text is valid only during the call. No goroutine outlives each.
func (s *source) each(ctx context.Context, format formatter, consume func(*chunk) error) error {
	p := &pipeline{format: format, limited: s.limit > 0, cores: make(chan struct{}, runtime.GOMAXPROCS(0))}
	if format != nil {
		p.textRatio.Store(2)
	}
	var open []*lane
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		p.running.Wait()
		for _, l := range open {
			l.discard()
		}
	}()
	var writer budget.Hold
	defer writer.Release()

	narrow := min(max(cap(p.cores), 2), maxLargeSplits)
	if s.limit > 0 {
		narrow = 1
	}
	var done, doneBytes, doneSplits int64
	for waiting, window := s.rows.Splits, narrow; len(open)+len(waiting) > 0; open = open[1:] {
		for ; len(open) < window && len(waiting) > 0; waiting = waiting[1:] {
			open = append(open, p.start(ctx, waiting[0], max(s.limit-done, 0), aheadBytes/int64(window)))
		}
		bytes, err := open[0].drain(ctx, func(c *chunk) error {
			// The writer's reservation follows the rows, so that a small table stays a small job.
			if doneBytes += c.bytes; format == nil {
				if err := writer.GrowTo(ctx, min(2*doneBytes, writerBytes)); err != nil {
					return err
				}
			}
			if p.limited {
				if p.cutAndFormat(c, s.limit-done); c.err != nil {
					return c.err
				}
			}
			err := consume(c)
			if done += int64(c.rows); err == nil && s.progress != nil {
				err = s.progress(done)
			}
			if err == nil && p.limited && done == s.limit {
				return errLimitReached
			}
			return err
		})
		if errors.Is(err, errLimitReached) {
			return nil
		} else if err != nil {
			return err
		}
		doneSplits++
		if window = min(2*window, s.widest(done, doneSplits)); bytes > smallSplitBytes {
			window = narrow
		}
	}
	return ctx.Err()
}

var errLimitReached = errors.New("the limit is reached")

// widest returns how many small splits may be open. With a limit, it is no more than the rows so far suggest are needed.
func (s *source) widest(rows, splits int64) int {
	switch {
	case s.limit == 0:
		return maxSmallSplits
	case rows == 0:
		return 1
	}
	return int(min(max((s.limit-rows)*splits/rows, 1), maxSmallSplits))
}

func (l *lane) drain(ctx context.Context, consume func(*chunk) error) (bytes int64, _ error) {
	l.due()
	for c := range l.chunks {
		c.ready.Wait()
		err := cmp.Or(ctx.Err(), c.err)
		if err == nil {
			err = consume(c)
		}
		if l.free(c); err != nil {
			return 0, err
		}
		bytes += c.bytes
	}
	return bytes, ctx.Err() // a lane also ends when it is cancelled
}

func (l *lane) free(c *chunk) {
	if c.text != nil && cap(*c.text) <= maxKeptBuffer {
		textBuffers.Put(c.text)
	}
	if c.release != nil {
		c.release()
	}
	l.room.Release(c.weight)
}

// discard frees the chunks of a lane whose goroutines have ended.
func (l *lane) discard() {
	for c := range l.chunks {
		l.free(c)
	}
}

func (p *pipeline) start(ctx context.Context, split column.Split, limit, room int64) *lane {
	l := &lane{chunks: make(chan *chunk, 64), room: semaphore.NewWeighted(room), size: room}
	ctx, l.due = budget.Ahead(ctx)
	p.running.Go(func() {
		defer close(l.chunks)
		if err := p.read(ctx, l, split, limit); err != nil {
			_ = l.send(ctx, &chunk{err: err})
		}
	})
	return l
}

func (l *lane) send(ctx context.Context, c *chunk) error {
	select {
	case l.chunks <- c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read feeds a lane with up to limit rows, or with all if limit is 0.
func (p *pipeline) read(ctx context.Context, l *lane, split column.Split, limit int64) (err error) {
	defer safe.Recover(&err)
	reader, err := split(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	for rows := int64(0); limit == 0 || rows < limit; {
		batch, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // a failure may wrap one
			return nil
		} else if err != nil {
			return err
		}
		if limit > 0 && int64(batch.Len) > limit-rows {
			batch = batch.Slice(0, int(limit-rows))
		}
		rows += int64(batch.Len)
		if err := p.feed(ctx, l, batch); err != nil {
			return err
		}
	}
	return nil
}

// feed sends a batch, in pieces if it is large: its text can be many times its size.
func (p *pipeline) feed(ctx context.Context, l *lane, batch *column.Batch) error {
	overhead := column.VectorBytes * int64(len(batch.Columns))
	for from := 0; from < batch.Len; {
		c := &chunk{batch: batch, rows: batch.RowsWithin(from, max(chunkBytes, overhead))}
		if c.rows < batch.Len {
			c.batch = batch.Slice(from, from+c.rows)
		}
		c.bytes, from = c.batch.Size(), from+c.rows
		if err := l.admit(ctx, c, overhead+c.bytes*(1+p.textRatio.Load())); err != nil {
			return err
		}
		p.startFormat(c)
		if err := l.send(ctx, c); err != nil {
			c.release()
			return err
		}
	}
	return nil
}

// admit waits until the lane may hold a chunk of this cost. With no memory to spare, it holds one at a time.
func (l *lane) admit(ctx context.Context, c *chunk, cost int64) (err error) {
	c.weight = min(cost, l.size/2) // two always fit, so that the stages overlap
	if err := l.room.Acquire(ctx, c.weight); err != nil {
		return err
	}
	var spare bool
	if c.release, spare = budget.TryReserve(ctx, cost); spare {
		return nil
	}
	if err := l.room.Acquire(ctx, l.size-c.weight); err != nil {
		return err
	}
	l.room.Release(l.size - c.weight)
	c.release, err = budget.Reserve(ctx, cost-freeChunk)
	return err
}

func (p *pipeline) startFormat(c *chunk) {
	if p.format == nil || p.limited {
		return
	}
	p.cores <- struct{}{}
	c.ready.Add(1)
	p.running.Go(func() {
		defer c.ready.Done()
		defer func() { <-p.cores }()
		p.formatChunk(c)
	})
}

func (p *pipeline) cutAndFormat(c *chunk, mostRows int64) {
	if int64(c.rows) > mostRows {
		c.batch, c.rows = c.batch.Slice(0, int(mostRows)), int(mostRows)
	}
	if p.format != nil {
		p.formatChunk(c)
	}
}

func (p *pipeline) formatChunk(c *chunk) {
	defer safe.Recover(&c.err)
	c.text = textBuffers.Get().(*[]byte)
	if want := int(c.bytes + c.bytes/2); cap(*c.text) < want/2 {
		*c.text = make([]byte, 0, want)
	}
	*c.text, c.err = p.format((*c.text)[:0], c.batch)
	c.batch = nil
	p.textRatio.Store(int64(len(*c.text))/c.bytes + 1)
}
