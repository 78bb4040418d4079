//go:build soak

package soak

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// link relays TCP to a server, so that it can be cut as a network is.
type link struct {
	t               testing.TB
	address, server string

	mu       sync.Mutex
	listener net.Listener
	open     map[*net.TCPConn]bool
}

// newLink puts a link between the remote and its later mounts.
func newLink(t testing.TB, remote *mounttest.Remote) *link {
	l := &link{t: t, address: "127.0.0.1:0", server: strings.TrimPrefix(remote.URL, "http://"), open: map[*net.TCPConn]bool{}}
	must.Succeed(t, l.listen())
	t.Cleanup(l.down)
	l.address = l.listener.Addr().String()
	remote.Options = maps.Clone(remote.Options)
	remote.Options["s3.endpoint"] = "http://" + l.address
	return l
}

func (l *link) listen() error {
	listener, err := net.Listen("tcp", l.address)
	if err != nil {
		return err
	}
	l.listener = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client.(*net.TCPConn))
		}
	}()
	return nil
}

func (l *link) relay(client *net.TCPConn) {
	defer client.Close()
	server, err := net.Dial("tcp", l.server)
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	l.open[client] = true
	l.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
	l.mu.Lock()
	delete(l.open, client)
	l.mu.Unlock()
}

// reset ends every connection with a TCP RST.
func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		_ = conn.SetLinger(0)
		conn.Close()
	}
}

// down refuses connections until listen is called.
func (l *link) down() {
	l.listener.Close()
	l.reset()
}

// fault is one way for the store to misbehave, on a share of its requests.
type fault struct {
	name  string
	share float64
	do    storetest.Interceptor
}

var faults = []fault{
	{"delayed", 0.5, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(rand.N(500 * time.Millisecond))
		next.ServeHTTP(w, r)
	}},
	{"stalled mid-body", 0.2, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if answer.Body.Len() > 0 {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Next(rand.N(answer.Body.Len())))
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}},
	{"cut short", 0.3, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		storetest.CutReply(w, r, next, rand.N(1<<rand.N(19)))
	}},
	{"done, with the reply lost", 0.3, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		storetest.DropReply(r, next)
	}},
	{"throttled", 0.5, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
	}},
}

// misbehave goes through the faults, an outage and a calm, a spell of each and in
// random order, until ctx ends. It resets the connections between spells, and
// returns how often each thing happened.
func misbehave(ctx context.Context, remote *mounttest.Remote, l *link, spell time.Duration) map[string]int64 {
	counts := map[string]int64{}
	defer remote.Intercept(nil)
	for {
		for _, i := range rand.Perm(len(faults) + 2) {
			switch remote.Intercept(nil); {
			case ctx.Err() != nil:
				return counts
			case i < len(faults):
				var hits atomic.Int64
				remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if rand.Float64() >= faults[i].share {
						next.ServeHTTP(w, r)
						return
					}
					hits.Add(1)
					faults[i].do(w, r, next)
				})
				pause(ctx, spell)
				counts[faults[i].name] += hits.Load()
			case i == len(faults):
				l.down()
				pause(ctx, spell)
				counts["outages"]++
				// An outgoing connection may have been given the port meanwhile.
				for err, tries := l.listen(), 0; err != nil; err, tries = l.listen(), tries+1 {
					if tries == 120 {
						l.t.Error(err)
						return counts
					}
					time.Sleep(time.Second)
				}
			default:
				pause(ctx, spell)
			}
			l.reset()
		}
	}
}

// pause reports whether ctx is still going after it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
