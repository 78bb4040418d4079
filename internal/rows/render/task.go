package render

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// trialTime is how long a render may run while every full slot is taken. Small
// tables finish in it, and so need not queue behind large ones.
const trialTime = time.Second

// errChanged is ESTALE so that the kernel looks the name up again.
var errChanged = refusal.Errorf(syscall.ESTALE, "the file left the disk cache and came back with other bytes; open it again")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// content tells one render's bytes from another's.
type content struct {
	size int64
	sum  uint32
	file fs.FileInfo // where they were last seen
}

func (c *content) sameBytes(other *content) bool { return c.size == other.size && c.sum == other.sum }

// flight is one attempt to get a job's bytes.
type flight struct {
	pool    *Pool
	job     Job
	key     string
	known   *content // what the record held at the start, if anything
	started time.Time
	cancel  context.CancelFunc

	queued               atomic.Bool
	rows, atLeast, bytes atomic.Int64

	// Guarded by Pool.mu.
	waiters int
	abandon *time.Timer

	// Set before done is closed. result is held until the last waiter has left.
	done    chan struct{}
	result  *reader
	content *content
	err     error
}

func (f *flight) release() {
	if f.result != nil {
		_ = f.result.Close()
	}
}

func (f *flight) run(ctx context.Context) (err error) {
	defer safe.Recover(&err)
	if entry, ok := f.pool.cache.OpenEntry(f.key); ok {
		return f.adopt(entry)
	}
	f.pool.started.Add(1)
	slots, trialSlots := f.pool.fullSlots, f.pool.trialSlots
	if f.job.Limit > 0 {
		slots, trialSlots = f.pool.headSlots, nil
	}
	for {
		slot, err := f.queue(ctx, slots, trialSlots)
		if err != nil {
			return err
		}
		if slot == slots {
			return f.render(ctx, slot)
		}
		trial, cancel := context.WithTimeout(ctx, trialTime)
		err = f.render(trial, slot)
		timedOut := trial.Err() != nil
		if cancel(); err == nil || !timedOut {
			return err
		}
		trialSlots = nil
	}
}

// queue takes a place in slots or, if they have none free, in either.
func (f *flight) queue(ctx context.Context, slots, trialSlots chan struct{}) (chan struct{}, error) {
	f.rows.Store(0)
	f.bytes.Store(0)
	select {
	case slots <- struct{}{}:
		return slots, nil
	default:
	}
	f.queued.Store(true)
	defer f.queued.Store(false)
	select {
	case slots <- struct{}{}:
		return slots, nil
	case trialSlots <- struct{}{}:
		return trialSlots, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// adopt takes an entry that was on disk. Any process may have written it.
func (f *flight) adopt(entry *cache.Entry) error {
	f.result = newReader(entry)
	info, err := entry.File().Stat()
	if err != nil {
		return err
	}
	if c := f.known; c != nil && os.SameFile(c.file, info) && c.size == info.Size() && c.file.ModTime().Equal(info.ModTime()) {
		f.content = c
		return nil
	}
	sum := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(entry, 0, entry.Size()), make([]byte, 256<<10)); err != nil {
		return err
	}
	f.content = &content{size: entry.Size(), sum: sum.Sum32(), file: info}
	return nil
}

// render makes the entry, and then gives up its place in slots.
func (f *flight) render(ctx context.Context, slots chan struct{}) error {
	defer func() { <-slots }()
	rows, err := f.job.Rows(ctx)
	if err != nil {
		return err
	}
	src := &source{rows: rows, limit: f.job.Limit}
	f.atLeast.Store(src.atLeast())
	var shortestRow int64 // a compressed row can be next to nothing
	if format := f.job.Format; format != Parquet && format != XLSX {
		shortestRow = newLineFormat(format, rows.Fields).shortestRow()
	}
	src.progress = func(done int64) error {
		f.rows.Store(done)
		if room := f.pool.cache.DiskSize() - f.bytes.Load(); shortestRow > 0 && src.atLeast()-done > room/shortestRow {
			return cache.ErrTooLarge
		}
		return nil
	}
	if err = src.progress(0); err == nil {
		err = f.writeEntry(ctx, src)
	}
	if errors.Is(err, cache.ErrTooLarge) {
		return refusal.Errorf(syscall.EFBIG, "the rows do not fit in the disk cache of %d bytes, beside the files that are open; "+
			"read a part from partitions/ or where/, stream them with `paimonfs cat`, or raise --cache-size", f.pool.cache.DiskSize())
	}
	return err
}

func (f *flight) writeEntry(ctx context.Context, src *source) error {
	w, err := f.pool.cache.CreateEntry(f.key)
	if err != nil {
		return err
	}
	defer w.Abort()
	out := &meter{out: w, bytes: &f.bytes}
	if err := write(ctx, out, f.job.Format, src); err != nil {
		return err
	}
	entry, err := w.Commit()
	if err != nil {
		return err
	}
	f.result = newReader(entry)
	f.content = &content{size: entry.Size(), sum: out.sum}
	f.content.file, err = entry.File().Stat()
	return err
}

// meter counts and checksums what is written through it.
type meter struct {
	out   io.Writer
	bytes *atomic.Int64
	sum   uint32
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.out.Write(p)
	m.sum = crc32.Update(m.sum, castagnoli, p[:n])
	m.bytes.Add(int64(n))
	return n, err
}
