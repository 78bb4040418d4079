package render

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// partsJob counts in n parts of some thousands of rows each.
func partsJob(key string, n, thousands int) Job {
	var c counter
	splits := make([]column.Split, n)
	for i := range splits {
		splits[i] = c.split(thousands, 1000, 0, io.EOF)
	}
	return jobOf(key, splits...)
}

func open(t *testing.T, n node.Node) node.Reader {
	r := must.Get(must.Get(wait(t.Context(), n)).Open(t.Context()))
	t.Cleanup(func() { must.Succeed(t, r.Close()) })
	return r
}

func wantRange(t *testing.T, r node.Reader, want string, from, size int) {
	t.Helper()
	got := make([]byte, size)
	n, err := r.ReadAt(t.Context(), got, int64(from))
	if want = want[from:min(from+size, len(want))]; err != nil || string(got[:n]) != want {
		t.Fatalf("at %d: got %d bytes %.20q, %v; want %d bytes %.20q", from, n, got[:n], err, len(want), want)
	}
}

func TestAFileLargerThanTheCacheIsRenderedTwice(t *testing.T) {
	for _, c := range []struct{ parts, thousands int }{{40, 20}, {2, 400}} { // parts that fit, and parts that do not
		withPool(t, func(t *testing.T, p *Pool, _ string) {
			want, job := countTo(c.parts*c.thousands*1000), partsJob("a", c.parts, c.thousands)
			r := open(t, p.File(job))
			wantRange(t, r, want, len(want)-1, 1)
			wantStarted(t, p, int64(c.parts))
			for at := 0; at < len(want); at += 128 << 10 {
				wantRange(t, r, want, at, 128<<10)
			}
			if len(want) < 5*testDiskSize || p.Started() > 2*int64(c.parts) {
				t.Errorf("%d bytes took %d renders", len(want), p.Started())
			}

			// Sizes outlast both the bytes and the layout.
			time.Sleep(2 * layoutLife)
			before := p.Started()
			r = open(t, p.File(job))
			wantStarted(t, p, before)
			random := rand.New(rand.NewPCG(1, 2))
			for range 10 {
				wantRange(t, r, want, random.IntN(len(want)), random.IntN(300_000))
				time.Sleep(time.Duration(random.IntN(2)) * 2 * replayPatience)
			}
		})
	}
}

func TestAPausedOrBackwardReaderOfAPartThatDoesNotFit(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		want, r := countTo(2_000_000), open(t, p.File(partsJob("a", 1, 2000)))
		wantRange(t, r, want, 2*blockBytes, 100)
		wantRange(t, r, want, 0, 100)
		wantStarted(t, p, 2)
		time.Sleep(2 * replayPatience)
		wantRange(t, r, want, len(want)-100, 200)
		wantStarted(t, p, 3)
		wantRange(t, r, want, 0, 100)
		wantStarted(t, p, 4)
	})
}

func TestAPartThatIsMadeAgainIsCheckedAgainstTheFirst(t *testing.T) {
	expired := errors.New("the data file is gone")
	for _, thousands := range []int{10, 400} {
		for _, cause := range []error{nil, expired} {
			withPool(t, func(t *testing.T, p *Pool, dir string) {
				c := counter{next: 1_000_000}
				first, second := c.split(1, 1000, 0, io.EOF), c.split(thousands, 1000, 0, io.EOF)
				job := jobOf("a", first, func(ctx context.Context) (column.Reader, error) { return second(ctx) })
				old := p.File(job)
				r := open(t, old)
				must.Succeed(t, os.RemoveAll(dir))
				if second = c.split(thousands, 1000, 0, io.EOF); cause != nil { // of the same size
					second = c.split(0, 0, 0, cause)
				}
				n, err := r.ReadAt(t.Context(), make([]byte, 20_000), 0)
				if n != 0 || cause != nil && !errors.Is(err, cause) {
					t.Errorf("read %d bytes, %v", n, err)
				}
				if cause != nil {
					return
				}
				wantErrno(t, err, syscall.EIO, "other bytes")
				fresh := p.File(job)
				got, err := readAll(t.Context(), fresh)
				if err != nil || strings.Contains(got, "\n1001000\n") || fresh.Attr().Identity == old.Attr().Identity {
					t.Errorf("then got %d bytes, %v, under identity %s", len(got), err, fresh.Attr().Identity)
				}
			})
		}
	}
}

func TestFilesShareTheirParts(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, dir string) {
		wantCount(t, p.File(partsJob("a", 3, 1)), 3000)
		longer := partsJob("a", 4, 1)
		longer.Key = "a, after a commit"
		wantCount(t, p.File(longer), 4000)
		wantStarted(t, p, 4)

		restarted := openPool(t, dir)
		wantCount(t, restarted.File(longer), 4000)
		wantStarted(t, restarted, 0)
		if here, there := p.File(longer).Attr(), restarted.File(longer).Attr(); here != there {
			t.Errorf("one mount shows %+v, and another %+v", here, there)
		}
	})
}

func TestBytesDoNotDependOnHowRowsAreBatched(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		for _, form := range []Form{{Format: CSV, Gzip: true}, {Format: Parquet}, {Format: XLSX}} {
			few, many := jobOf("few", new(counter).split(15, 4000, 0, io.EOF)), jobOf("many", new(counter).split(400, 150, 0, io.EOF))
			few.Form, many.Form = form, form
			if must.Get(readAll(t.Context(), p.File(few))) != must.Get(readAll(t.Context(), p.File(many))) {
				t.Errorf("%+v differs", form)
			}
		}
	})
}

func TestGzipHasOneMemberForEachPart(t *testing.T) {
	withPool(t, func(t *testing.T, p *Pool, _ string) {
		job := partsJob("a", 3, 1)
		job.Form.Gzip = true
		compressed := must.Get(readAll(t.Context(), p.File(job)))
		var streamed, text bytes.Buffer
		must.Succeed(t, p.Stream(t.Context(), &streamed, job))
		members := 0
		for rest := strings.NewReader(compressed); rest.Len() > 0; members++ {
			member := must.Get(gzip.NewReader(rest))
			member.Multistream(false)
			must.Get(io.Copy(&text, member))
		}
		if members != 3 || text.String() != countTo(3000) || streamed.String() != compressed {
			t.Errorf("%d members of %d bytes have %d of text; streamed, they are %d", members, len(compressed), text.Len(), streamed.Len())
		}
	})
}
