package render

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// abandonAfter is how long a task goes on with nobody waiting. A caller that is
// interrupted usually comes straight back.
const abandonAfter = 2 * time.Second

var errClosed = errors.New("the file system is closing")

// tasks does each piece of work once, however many wait for it.
type tasks[T any] struct {
	ctx     context.Context // ends with close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex // also guards each task's waiters and abandon
	byKey map[string]*task[T]
}

type task[T any] struct {
	progress *progress // nil if it is part of another's
	cancel   context.CancelFunc
	waiters  int
	abandon  *time.Timer

	done  chan struct{} // closed once value and err are set
	value T
	err   error
}

func newTasks[T any]() *tasks[T] {
	s := &tasks[T]{byKey: map[string]*task[T]{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// stop ends the tasks under way and refuses others. running counts those that have not returned.
func (s *tasks[T]) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
}

// do waits for the task of a key, and starts it with work and shown if there is none.
func (s *tasks[T]) do(ctx context.Context, key string, shown *progress, work func(context.Context) (T, error)) (none T, _ error) {
	t, err := s.join(key, shown, work)
	if err != nil {
		return none, err
	}
	defer s.leave(key, t)
	select {
	case <-t.done:
		return t.value, t.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *tasks[T]) join(key string, shown *progress, work func(context.Context) (T, error)) (*task[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	t := s.byKey[key]
	if t == nil {
		ctx, cancel := context.WithCancel(s.ctx)
		t = &task[T]{progress: shown, cancel: cancel, done: make(chan struct{})}
		s.byKey[key] = t
		s.running.Go(func() {
			defer s.finish(key, t)
			defer safe.Recover(&t.err)
			t.value, t.err = work(ctx)
		})
	}
	if t.waiters++; t.abandon != nil {
		t.abandon.Stop()
		t.abandon = nil
	}
	return t, nil
}

func (s *tasks[T]) leave(key string, t *task[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.waiters--; t.waiters > 0 || s.byKey[key] != t {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(abandonAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t.abandon == timer && s.byKey[key] == t {
			delete(s.byKey, key) // the next caller starts a new task
			t.cancel()
		}
	})
	t.abandon = timer
}

func (s *tasks[T]) finish(key string, t *task[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.err != nil && s.ctx.Err() != nil {
		t.err = errClosed
	}
	if s.byKey[key] == t {
		delete(s.byKey, key)
	}
	if t.abandon != nil {
		t.abandon.Stop()
	}
	t.cancel()
	close(t.done)
}

// status describes the tasks that have a progress of their own.
func (s *tasks[T]) status() (all []Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.byKey {
		if t.progress != nil {
			all = append(all, t.progress.report(t.waiters))
		}
	}
	return all
}
