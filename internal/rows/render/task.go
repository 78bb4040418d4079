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
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
)

// shortTime is how long a render may run while every full slot is taken. Small
// tables finish in it, and so need not queue behind large ones.
const shortTime = time.Second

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

// task is one attempt to get a job's bytes, shared by all who wait for them.
type task struct {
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

func (t *task) release() {
	if t.result != nil {
		_ = t.result.Close()
	}
}

func (t *task) run(ctx context.Context) (err error) {
	defer safe.Recover(&err)
	if entry, ok := t.pool.cache.OpenEntry(t.key); ok {
		return t.useCached(entry)
	}
	t.pool.started.Add(1)
	slots, shortSlots := t.pool.fullSlots, t.pool.shortSlots
	if t.job.Limit > 0 {
		slots, shortSlots = t.pool.headSlots, nil
	}
	for {
		slot, err := t.queue(ctx, slots, shortSlots)
		if err != nil {
			return err
		}
		if slot == slots {
			return t.render(ctx, slot)
		}
		short, cancel := context.WithTimeout(ctx, shortTime)
		err = t.render(short, slot)
		timedOut := short.Err() != nil
		if cancel(); err == nil || !timedOut {
			return err
		}
		shortSlots = nil
	}
}

// queue takes a free place in slots. If there is none, it waits for one there or in shortSlots.
func (t *task) queue(ctx context.Context, slots, shortSlots chan struct{}) (chan struct{}, error) {
	t.rows.Store(0)
	t.bytes.Store(0)
	select {
	case slots <- struct{}{}:
		return slots, nil
	default:
	}
	t.queued.Store(true)
	defer t.queued.Store(false)
	select {
	case slots <- struct{}{}:
		return slots, nil
	case shortSlots <- struct{}{}:
		return shortSlots, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// useCached takes an entry that was on disk. Any process may have written it.
func (t *task) useCached(entry *cache.Entry) error {
	t.result = newReader(entry)
	info, err := entry.File().Stat()
	if err != nil {
		return err
	}
	if c := t.known; c != nil && os.SameFile(c.file, info) && c.size == info.Size() && c.file.ModTime().Equal(info.ModTime()) {
		t.content = c
		return nil
	}
	sum := crc32.New(castagnoli)
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(entry, 0, entry.Size()), make([]byte, 256<<10)); err != nil {
		return err
	}
	t.content = &content{size: entry.Size(), sum: sum.Sum32(), file: info}
	return nil
}

// render makes the entry, and then gives up its place in slots.
func (t *task) render(ctx context.Context, slots chan struct{}) error {
	defer func() { <-slots }()
	rows, err := t.job.Rows(ctx)
	if err != nil {
		return err
	}
	src := &source{rows: rows, limit: t.job.Limit}
	t.atLeast.Store(src.atLeast())
	var shortestRow int64 // a compressed row can be next to nothing
	if format := t.job.Format; format != Parquet && format != XLSX {
		if lines, err := newLineFormat(format, dialect.Dialect{}, rows.Fields); err == nil {
			shortestRow = lines.shortestRow()
		}
	}
	src.progress = func(done int64) error {
		t.rows.Store(done)
		if room := t.pool.cache.DiskSize() - t.bytes.Load(); shortestRow > 0 && src.atLeast()-done > room/shortestRow {
			return cache.ErrTooLarge
		}
		return nil
	}
	if err = src.progress(0); err == nil {
		err = t.writeEntry(ctx, src)
	}
	if errors.Is(err, cache.ErrTooLarge) {
		return refusal.Errorf(syscall.EFBIG, "the rows do not fit in the disk cache of %d bytes, beside the files that are open; "+
			"read a part from partitions/ or where/, stream them with `paimonfs cat`, or raise %s", t.pool.cache.DiskSize(), setting.CacheSize)
	}
	return err
}

func (t *task) writeEntry(ctx context.Context, src *source) error {
	w, err := t.pool.cache.CreateEntry(t.key)
	if err != nil {
		return err
	}
	defer w.Abort()
	out := &meter{out: w, bytes: &t.bytes}
	if err := write(ctx, out, t.job.Format, src); err != nil {
		return err
	}
	entry, err := w.Commit()
	if err != nil {
		return err
	}
	t.result = newReader(entry)
	t.content = &content{size: entry.Size(), sum: out.sum}
	t.content.file, err = entry.File().Stat()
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
