// Package metastoretest has in-process fakes of PostgreSQL and the Hive metastore, on loopback.
package metastoretest

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// State is how a server treats its connections.
type State int

const (
	Up     State = iota
	Down         // it closes each
	Silent       // it reads each, and answers nothing
)

// server is what the fakes share.
type server struct {
	Address string // host:port

	mu      sync.Mutex
	state   State
	conns   map[net.Conn]bool
	onReply func(request string) (send bool)
}

func (s *server) start(t testing.TB, serve func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	s.Address, s.conns = listener.Addr().String(), map[net.Conn]bool{}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			state := s.state
			s.conns[conn] = true
			s.mu.Unlock()
			running.Go(func() {
				defer conn.Close()
				switch state {
				case Up:
					serve(conn)
				case Silent:
					_, _ = io.Copy(io.Discard, conn)
				}
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		s.Set(Down)
		running.Wait()
	})
}

// Set closes all connections, and sets the state for new ones.
func (s *server) Set(state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
	for conn := range s.conns {
		conn.Close()
	}
	clear(s.conns)
}

// OnReply calls hook after each request has taken effect, with its method or SQL. If
// hook returns false, the connection is closed in place of the reply. nil ends that.
func (s *server) OnReply(hook func(request string) (send bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onReply = hook
}

func (s *server) replies(request string) bool {
	s.mu.Lock()
	hook := s.onReply
	s.mu.Unlock()
	return hook == nil || hook(request)
}
