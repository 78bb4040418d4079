package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

func (r *rig) isMissing(location string) bool {
	r.Helper()
	_, err := r.Stat(r.Context(), location)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Fatal(err)
	}
	return err != nil
}

func TestAnswersLastForTheTTL(t *testing.T) {
	r := newRig(t, Config{TTL: 5 * time.Second})
	r.put("d/a", nil)
	state := func() string {
		return fmt.Sprint(r.isMissing(remote+"/e/x"), len(must.Get(r.List(t.Context(), remote+"/d"))))
	}
	before := state()
	r.requests(2)
	r.put("d/b", nil)
	r.put("e/x", nil)
	r.seconds.Add(4)
	if got := state(); got != before || r.isMissing(remote+"/d/a") || !r.isMissing(remote+"/d/b") {
		t.Errorf("within the TTL: got %s, want %s", got, before)
	}
	r.requests(0)
	r.seconds.Add(1)
	if got := state(); got != "false 2" {
		t.Errorf("after the TTL: got %s", got)
	}
}

func TestOutagesAreNotCached(t *testing.T) {
	r := newRig(t, Config{})
	r.put("d/a", nil)
	r.faults.Set(storetest.Times(1, storetest.Fail(storage.ErrUnavailable)))
	if _, err := r.List(t.Context(), remote+"/d"); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	must.Get(r.List(t.Context(), remote+"/d"))
}

func TestInvalidateReachesDownOnly(t *testing.T) {
	r := newRig(t, Config{})
	r.put("dd/a", nil)
	must.Get(r.List(t.Context(), remote))
	must.Get(r.List(t.Context(), remote+"/dd"))
	r.isMissing(remote + "/d/e/f")
	r.put("d/e/f", nil)
	r.Invalidate(remote + "/d/")
	if r.isMissing(remote+"/d") || r.isMissing(remote+"/d/e/f") || !r.Listed(remote+"/dd") || !r.Listed(remote) {
		t.Error("the wrong answers were forgotten")
	}
	r.Invalidate(remote + "/dd")
	for i := range maxInvalidations {
		r.Invalidate(fmt.Sprint(remote, "/other", i))
	}
	if r.Listed(remote+"/dd") || len(r.invalidated) > maxInvalidations {
		t.Error("an invalidation was lost, or their record has no bound")
	}
}

func TestInvalidateOvertakesARequest(t *testing.T) {
	r := newRig(t, Config{})
	r.put("d/a", nil)
	answered, release := make(chan struct{}), make(chan struct{})
	r.faults.Set(storetest.Times(1, func(_ context.Context, _ storetest.Call, do func() error) error {
		err := do()
		close(answered)
		<-release
		return err
	}))
	slow := async(func() error { _, err := r.List(t.Context(), remote+"/d"); return err })
	<-answered
	r.put("d/b", nil)
	r.Invalidate(remote)
	during := must.Get(r.List(t.Context(), remote+"/d"))
	close(release)
	must.Succeed(t, <-slow)
	if after := must.Get(r.List(t.Context(), remote+"/d")); len(during) != 2 || len(after) != 2 {
		t.Errorf("got %v, then %v", during, after)
	}
}

func TestAgesDoNotAddUp(t *testing.T) {
	r := newRig(t, Config{TTL: 5 * time.Second})
	r.put("d/a", nil)
	count := func(ctx context.Context) int {
		return must.Get(Fresh(ctx, r.Files, remote+"/d", "count", func(ctx context.Context) (int, int64, error) {
			infos, err := r.List(ctx, remote+"/d")
			return len(infos), 1, err
		}))
	}
	must.Get(r.List(t.Context(), remote+"/d"))
	r.put("d/b", nil)
	r.seconds.Add(4)
	ctx, expiry := Track(t.Context())
	if got, left := count(ctx), expiry.Time().Sub(r.cache.config.Now()); got != 1 || left != time.Second {
		t.Errorf("got %d, fresh for %v", got, left)
	}
	r.seconds.Add(1)
	if got := count(ctx); got != 2 {
		t.Errorf("a TTL after the listing: got %d", got)
	}
}

func TestManyStatsRenewTheListing(t *testing.T) {
	r := newRig(t, Config{})
	for i := range 50 {
		r.put(fmt.Sprint("d/", i), nil)
	}
	infos := must.Get(r.List(t.Context(), remote+"/d"))
	r.requests(1)
	r.seconds.Add(60)
	for _, info := range infos {
		must.Get(r.Stat(t.Context(), remote+"/d/"+info.Name))
	}
	r.requests(4)
}

func TestWalksAreFetchedAhead(t *testing.T) {
	for _, whole := range []bool{true, false} {
		for name, order := range map[string][]int{"by name": {1, 10, 11, 12, 13}, "by number": {7, 8, 9, 10, 11}} {
			t.Run(fmt.Sprint(name, whole), func(t *testing.T) {
				r, data := newRig(t, Config{}), randomBytes(100)
				for i := range 60 {
					r.put(fmt.Sprint("d/f", i), data)
				}
				must.Get(r.List(t.Context(), remote+"/d"))
				read := func(i int) {
					if location := fmt.Sprint(remote, "/d/f", i); whole {
						must.Get(r.ReadFile(t.Context(), location, 100, ""))
					} else {
						r.read(location, data, 0, 100)
					}
				}
				for _, i := range []int{50, 30, 40, 20} {
					read(i)
				}
				r.requests(5)
				for _, i := range order {
					read(i)
				}
				eventually(t, "a later file is fetched", func() bool {
					return slices.ContainsFunc(r.count.Calls(), func(c storetest.Call) bool { return c.Location == remote+"/d/f16" })
				})
			})
		}
	}
}
