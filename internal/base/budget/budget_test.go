package budget_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/paimonfs/paimonfs/internal/base/budget"
)

// ask reserves in the background, and returns once it is granted or waits.
func ask(ctx context.Context, bytes int64) chan func() {
	granted := make(chan func(), 1)
	go func() {
		if release, err := budget.Reserve(ctx, bytes); err == nil {
			granted <- release
		}
	}()
	synctest.Wait()
	return granted
}

func expect(t *testing.T, what string, request chan func(), granted bool) {
	t.Helper()
	if synctest.Wait(); len(request) == 1 != granted {
		t.Fatalf("%s: granted is %v", what, !granted)
	}
}

func TestAnOversizedJobRunsAloneAndInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(1600)
		long := func() context.Context { return b.Start(t.Context(), false) }
		first, huge, later := ask(long(), 500), ask(long(), 5000), ask(long(), 500)
		expect(t, "the oversized job beside another", huge, false)
		expect(t, "a job that came after it", later, false)
		if _, ok := budget.TryReserve(long(), 1); ok {
			t.Fatal("memory is to spare while jobs wait")
		}
		(<-first)()
		expect(t, "the oversized job alone", huge, true)
		expect(t, "a job beside the oversized one", later, false)
		expect(t, "a small job", ask(long(), 100), true)
		expect(t, "a short job", ask(b.Start(t.Context(), true), 300), true)
		(<-huge)()
		expect(t, "the last job", later, true)
	})
}

func TestWorkAheadWaitsForItsTurnWithoutGoingOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := budget.New(1600).Start(t.Context(), false)
		expect(t, "the first split", ask(ctx, 800), true)
		ahead, due := budget.Ahead(ctx)
		second := ask(ahead, 800)
		expect(t, "the second split, early", second, false)
		due()
		expect(t, "the second split, when the job needs it", second, true)
	})
}

func TestACancelledWaitLetsTheNextOneIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(1600)
		ask(b.Start(t.Context(), false), 500)
		ctx, cancel := context.WithCancel(b.Start(t.Context(), false))
		ask(ctx, 1000)
		next := ask(b.Start(t.Context(), false), 500)
		expect(t, "behind a larger job", next, false)
		cancel()
		expect(t, "after it has left", next, true)
		if _, err := budget.Reserve(ctx, 1000); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestJobsThatGrowNeverDeadlockAndOnlyOneGoesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, steps, step = 1600, 5, 400
		b := budget.New(limit)
		var jobs sync.WaitGroup
		for seed := range uint64(200) {
			jobs.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				ctx := b.Start(t.Context(), seed%5 == 0)
				for range steps {
					release, err := budget.Reserve(ctx, r.Int64N(step))
					if err != nil {
						t.Error(err)
						return
					}
					defer release()
					if runtime.Gosched(); r.IntN(4) == 0 {
						release()
					}
				}
			})
		}
		jobs.Wait()
		if s := b.Stats(); s.Used != 0 || s.Waiting != 0 || s.Peak > limit+steps*step {
			t.Fatalf("got %+v", s)
		}
	})
}
