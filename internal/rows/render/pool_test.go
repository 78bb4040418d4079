package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const testDiskSize = 1 << 20

func openPool(t *testing.T, dir string) *Pool {
	c, err := cache.New(cache.Config{Dir: dir, DiskSize: testDiskSize})
	if err != nil {
		t.Fatal(err)
	}
	p := NewPool(c)
	t.Cleanup(func() {
		p.Close()
		c.Close()
	})
	return p
}

// withPool runs a test on a clock that moves only while everything waits.
func withPool(t *testing.T, test func(t *testing.T, p *Pool, dir string)) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		test(t, openPool(t, dir), dir)
	})
}

// jobOf has one part for each split.
func jobOf(key string, splits ...column.Split) Job {
	set := &parts.Set{Fields: counterFields}
	for i, split := range splits {
		set.Parts = append(set.Parts, parts.Part{Identity: fmt.Sprint(key, i), Rows: &column.Rows{Splits: []column.Split{split}}})
	}
	return Job{Key: key, Path: key, Form: Form{Format: CSV}, ModTime: time.Unix(5, 0), Parts: func(context.Context) (*parts.Set, error) { return set, nil }}
}

// slowJob counts to n, one row a second.
func slowJob(key string, n int) Job { return jobOf(key, new(counter).split(n, 1, time.Second, io.EOF)) }

// quickJob counts to n at once.
func quickJob(key string, n int) Job { return jobOf(key, new(counter).split(1, n, 0, io.EOF)) }

func wait(ctx context.Context, n node.Node) (node.File, error) {
	if d, ok := n.(node.Deferred); ok {
		return d.Wait(ctx)
	}
	return n.(node.File), nil
}

func readAll(ctx context.Context, n node.Node) (string, error) {
	f, err := wait(ctx, n)
	if err != nil {
		return "", err
	}
	r, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data := make([]byte, f.Attr().Size+1)
	size, err := r.ReadAt(ctx, data, 0)
	if err == nil && int64(size) != f.Attr().Size {
		err = fmt.Errorf("read %d bytes of a file of %d", size, f.Attr().Size)
	}
	return string(data[:size]), err
}

func wantCount(t *testing.T, n node.Node, rows int) {
	t.Helper()
	if got, err := readAll(t.Context(), n); err != nil || got != countTo(rows) {
		t.Errorf("got %.40q, %v; want %d rows", got, err, rows)
	}
}

func wantStarted(t *testing.T, p *Pool, want int64) {
	t.Helper()
	if got := p.Started(); got != want {
		t.Errorf("%d renders have started, want %d", got, want)
	}
}

func TestWaitersShareOneRender(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, dir string) {
		job := slowJob("a", 5)
		first := p.File(job).(node.Deferred)
		synctest.Wait()
		wantStarted(t, p, 0)
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() { wantCount(t, p.File(job), 5) })
		}
		time.Sleep(3500 * time.Millisecond)
		if s := p.Status(); len(s) != 1 || s[0] != (Progress{Path: "a", Started: s[0].Started, Rows: 3, Bytes: 8, Waiters: 8}) {
			t.Errorf("status is %+v", s)
		}
		readers.Wait()
		wantStarted(t, p, 1)
		want := node.Attr{Size: 12, ModTime: job.ModTime, Identity: first.Attr().Identity}
		if got := p.File(job).(node.File).Attr(); got != want || len(p.Status()) != 0 {
			t.Errorf("the file has %+v, want %+v; status %v", got, want, p.Status())
		}

		restarted := openPool(t, dir)
		wantCount(t, restarted.File(job), 5)
		wantStarted(t, restarted, 0)

		job.Limit = 2
		wantCount(t, p.File(job), 2)
		job.Form.Format = JSONL
		if got, _ := readAll(t.Context(), p.File(job)); got != "{\"n\":0}\n{\"n\":1}\n" {
			t.Errorf("another format gives %q", got)
		}
	})
}

func waitFor(t *testing.T, n node.Node, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := wait(ctx, n)
	return err
}

func TestARenderOutlastsInterruptsButNotItsWaiters(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		for n := p.File(slowJob("interrupted", 20)); waitFor(t, n, 200*time.Millisecond) != nil; {
			time.Sleep(abandonAfter / 2)
		}
		wantStarted(t, p, 1)

		n := p.File(slowJob("abandoned", 20))
		if err := waitFor(t, n, time.Second); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		time.Sleep(2*abandonAfter + time.Millisecond) // the file, and then its piece
		if status := p.Status(); len(status) != 0 {
			t.Errorf("still rendering: %v", status)
		}
		wantCount(t, n, 20)
		wantStarted(t, p, 3)
	})
}

func TestAFailureIsRepeatedOnlyBriefly(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		failure := errors.New("the store is down")
		for range 2 {
			if _, err := readAll(t.Context(), p.File(jobOf("a", new(counter).split(1, 1, 0, failure)))); !errors.Is(err, failure) {
				t.Errorf("got %v", err)
			}
		}
		wantStarted(t, p, 1)
		time.Sleep(failureLife)
		wantCount(t, p.File(quickJob("a", 3)), 3)

		if _, err := readAll(t.Context(), p.File(Job{Key: "b", Parts: func(context.Context) (*parts.Set, error) { panic("in planning") }})); err == nil {
			t.Error("a panic passes for a render")
		}
	})
}

func TestLongRendersQueueButHoldUpNoSmallOne(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		var long sync.WaitGroup
		for i := range cap(p.largeSlots) + 3 {
			job := slowJob(fmt.Sprint(i), 100)
			must.Get(job.Parts(t.Context())).Parts[0].Bytes = 2 * smallPiece
			long.Go(func() { wantCount(t, p.File(job), 100) })
		}
		time.Sleep(10 * time.Second)
		queued := 0
		for _, progress := range p.Status() {
			if progress.Queued {
				queued++
			}
		}
		head := slowJob("head", 100)
		head.Limit = 3
		start := time.Now()
		wantCount(t, p.File(head), 3)
		wantCount(t, p.File(quickJob("small", 4)), 4)
		if took := time.Since(start); queued != 3 || took != 3*time.Second {
			t.Errorf("%d renders were queued, and the small ones took %v", queued, took)
		}
		long.Wait()
	})
}

func TestOtherBytesAreNeverServedUnderAnOldIdentity(t *testing.T) {
	for _, byAnotherProcess := range []bool{false, true} {
		withPool(t, func(t *testing.T, p *Pool, dir string) {
			value := "1"
			job := jobOf("a", func(ctx context.Context) (column.Reader, error) {
				return ct.Split(ct.Batch(t, counterFields, []string{value}))(ctx)
			})
			old := p.File(job)
			if _, err := readAll(t.Context(), old); err != nil {
				t.Fatal(err)
			}
			if err := os.RemoveAll(dir); err != nil {
				t.Fatal(err)
			}
			if value = "2"; byAnotherProcess { // of the same size
				_, _ = readAll(t.Context(), openPool(t, dir).File(job))
			}
			_, err := readAll(t.Context(), old)
			wantErrno(t, err, syscall.ESTALE)
			fresh := p.File(job)
			if got, err := readAll(t.Context(), fresh); got != "n\n2\n" || fresh.Attr().Identity == old.Attr().Identity {
				t.Errorf("got %q, %v, under identity %s", got, err, fresh.Attr().Identity)
			}
		})
	}
}

func TestCloseEndsRenders(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		time.AfterFunc(time.Second, p.Close)
		for _, key := range []string{"under way", "later"} {
			if _, err := readAll(t.Context(), p.File(slowJob(key, 100))); !errors.Is(err, errClosed) {
				t.Errorf("%s: %v", key, err)
			}
		}
	})
}

func TestRecordsAreBounded(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		forgotten := p.File(quickJob("a", 3))
		for i := range maxRecords {
			p.File(Job{Key: fmt.Sprint(i)})
		}
		if p.records.Len() != maxRecords {
			t.Errorf("%d records", p.records.Len())
		}
		wantCount(t, forgotten, 3)
		wantCount(t, p.File(quickJob("a", 3)), 3)
		wantStarted(t, p, 1)
	})
}
