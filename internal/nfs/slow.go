package nfs

import (
	"context"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/tree"
)

const (
	// retryWindow is how long work goes on for a client that was told to try later.
	// Linux comes back after 5 s, and macOS after at most 30 s.
	retryWindow = 35 * time.Second
	// maxSlowCalls bounds the replies that wait to be fetched.
	maxSlowCalls = 256
)

// callKey is the same for a call and its retries, whose RPC ids differ.
type callKey struct {
	procedure uint32
	arguments string
	permitted bool
}

// slowCalls keeps the work of calls that were answered with "try later", until their
// retries fetch its outcome. Starting anew would never end on a table that gets a commit
// during each render, and would miss a failure that came between two retries.
type slowCalls struct {
	ctx      context.Context
	running  *sync.WaitGroup
	patience time.Duration

	mu      sync.Mutex // also guards each call's waiters and left
	calls   map[callKey]*slowCall
	started uint64
	// Calls that have a number below their procedure's are for those who already wait for them.
	outdated [procCommit + 1]uint64
}

type slowCall struct {
	cancel  context.CancelFunc
	waiters int
	left    time.Time // when the last waiter did
	number  uint64    // of the calls that were started before it

	done  chan struct{} // closed once reply is set
	reply reply
}

// caller makes each call a process of its own to the tree. NFS does not say which
// process calls, and what the tree keeps for one must not reach another.
type caller int

func (c caller) Process() int   { return int(c) }
func (caller) Ancestors() []int { return nil }

func newSlowCalls(ctx context.Context, running *sync.WaitGroup, patience time.Duration) *slowCalls {
	return &slowCalls{ctx: ctx, running: running, patience: patience, calls: map[callKey]*slowCall{}}
}

// do returns the reply that work makes, or false if the client must try later.
func (s *slowCalls) do(key callKey, work func(context.Context) reply) (reply, bool) {
	call := s.join(key, work)
	timer := time.NewTimer(s.patience)
	defer timer.Stop()
	select {
	case <-call.done:
		s.leave(key, call, true)
		return call.reply, true
	case <-timer.C:
		s.leave(key, call, false)
		return nil, false
	}
}

func (s *slowCalls) join(key callKey, work func(context.Context) reply) *slowCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[key]; call != nil {
		call.waiters++
		return call
	}
	ctx, cancel := context.WithCancel(s.ctx)
	call := &slowCall{cancel: cancel, waiters: 1, number: s.started, done: make(chan struct{})}
	s.started++
	s.running.Go(func() {
		defer cancel()
		call.reply = work(tree.WithCaller(ctx, caller(call.number)))
		close(call.done)
	})
	return call
}

func (s *slowCalls) leave(key callKey, call *slowCall, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call.waiters--
	call.left = time.Now()
	switch kept := s.calls[key]; {
	case answered && kept == call:
		delete(s.calls, key)
	case answered || kept == call:
	case kept == nil && len(s.calls) < maxSlowCalls && !s.isOutdated(key, call):
		s.calls[key] = call
	case call.waiters == 0:
		call.end()
	}
}

// isOutdated requires s.mu.
func (s *slowCalls) isOutdated(key callKey, call *slowCall) bool {
	return call.number < s.outdated[key.procedure]
}

// outdate makes each later call of some procedures start anew, so that it finds nothing older than the present.
func (s *slowCalls) outdate(procedures ...uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range procedures {
		s.outdated[number] = s.started
	}
	for key, call := range s.calls {
		if s.isOutdated(key, call) {
			s.drop(key, call)
		}
	}
}

// sweep ends the calls whose clients have not come back.
func (s *slowCalls) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, call := range s.calls {
		if call.waiters == 0 && time.Since(call.left) > retryWindow {
			s.drop(key, call)
		}
	}
}

// drop requires s.mu.
func (s *slowCalls) drop(key callKey, call *slowCall) {
	delete(s.calls, key)
	if call.waiters == 0 {
		call.end()
	}
}

// end stops the work once the client has had time to try again, since the retry may share its render.
func (c *slowCall) end() { time.AfterFunc(retryWindow-time.Since(c.left), c.cancel) }
