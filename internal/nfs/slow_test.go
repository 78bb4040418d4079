package nfs

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// retried repeats a call as a kernel's client does.
func retried[T any](t *testing.T, call func() (T, error)) (result T, err error) {
	t.Helper()
	eventually(t, func() bool {
		result, err = call()
		return !errors.Is(err, nfstest.TryLater)
	})
	return result, err
}

func (s *served) patiently(t *testing.T, name string) (string, error) {
	t.Helper()
	file, err := retried(t, func() (nfstest.File, error) { return s.Walk(name) })
	if err != nil {
		return "", err
	}
	return retried(t, func() (string, error) { return s.ReadAll(file) })
}

// stallRender returns once a lookup of data.csv waits for a data file. release lets the store go on with then.
func stallRender(t *testing.T, then storetest.Hook) (s *served, release func()) {
	s = mounted(t, noTTL, Config{Patience: 20 * time.Millisecond})
	stalled, released := make(chan struct{}), make(chan struct{})
	var once sync.Once
	s.store.Set(func(ctx context.Context, call storetest.Call, do func() error) error {
		if !strings.HasSuffix(call.Location, ".parquet") {
			return do()
		}
		once.Do(func() { close(stalled) })
		return storetest.Stall(released)(ctx, call, func() error { return then(ctx, call, do) })
	})
	wantError(t, second(s.Walk("data.csv")), nfstest.TryLater)
	<-stalled
	return s, func() { close(released) }
}

func TestASlowRenderMakesTheClientWait(t *testing.T) {
	s, release := stallRender(t, storetest.Delay(0))
	s.commit("2,b")
	wantError(t, second(s.Walk("data.csv")), nfstest.TryLater)
	must.Get(s.patiently(t, "README"))
	release()
	wantEqual(t, must.Get(s.patiently(t, "data.csv")), "id,name\n1,a\n")
	wantEqual(t, s.server.tree.Status().Renders.Started, 1)
}

func TestASlowCallIsObservedOnceAndAsNoFailure(t *testing.T) {
	s, release := stallRender(t, storetest.Delay(0))
	wantError(t, second(s.Walk("data.csv")), nfstest.TryLater)
	release()
	must.Get(retried(t, func() (nfstest.File, error) { return s.Walk("data.csv") }))
	wantEqual(t, s.requests(), "lookup:")
}

func TestAFailureBetweenTwoRetriesReachesTheClient(t *testing.T) {
	s, release := stallRender(t, storetest.Fail(errors.New("timed out")))
	release()
	eventually(t, func() bool { return strings.Contains(must.Get(s.patiently(t, "sys/errors")), "timed out") })
	s.store.Set(storetest.Stall(nil))
	wantError(t, second(s.Walk("data.csv")), nfstest.IO)
}

func TestRowsAfterABookmarkOrARefreshAreNotThoseOfAnEarlierSlowLookup(t *testing.T) {
	for _, name := range []string{"bookmark", ".sys/refresh/1"} {
		t.Run(name, func(t *testing.T) {
			s, release := stallRender(t, storetest.Delay(0))
			s.commit("2,b")
			must.Get(s.patiently(t, name))
			release()
			wantEqual(t, must.Get(s.patiently(t, "data.csv")), "id,name\n1,a\n2,b\n")
		})
	}
}

func TestSysAnswersWhileTheStoreHangs(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	s.List(s.Root, true, 0)
	s.store.Set(storetest.Stall(nil))
	must.Get(s.Getattr(s.Root))
	must.Get(s.Access(s.Root))
	if got := s.ReadFile(".sys/status.json"); !strings.Contains(got, `"pid"`) {
		t.Error(got)
	}
}

func TestWorkEndsWhenItsClientStaysAway(t *testing.T) {
	var running sync.WaitGroup
	slow := newSlowCalls(t.Context(), &running, time.Millisecond)
	_, done := slow.do(callKey{}, func(ctx context.Context) reply { <-ctx.Done(); return encoded{} })
	wantEqual(t, done, false)
	slow.sweep()
	wantEqual(t, len(slow.calls), 1)
	slow.calls[callKey{}].left = time.Now().Add(-2 * retryWindow)
	slow.sweep()
	running.Wait()
	wantEqual(t, len(slow.calls), 0)
}
