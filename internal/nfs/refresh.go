package nfs

import (
	"sync/atomic"
	"time"
)

// term is how long an answer of the tree holds: until a time, or until the next refresh.
type term struct {
	until time.Time
	epoch uint64 // the refreshes before it was asked for
}

// epochs counts refreshes.
type epochs struct{ atomic.Uint64 }

func (e *epochs) holds(t term) bool { return t.epoch == e.Load() && time.Now().Before(t.until) }

// refresh ends every term, and has clients drop their listings and names.
func (s *Server) refresh() {
	s.nodes.epoch.Add(1)
	s.slow.outdate(procLookup, procGetattr, procReaddir, procReaddirplus)
	s.times.outdate(func(r *dirRecord) bool { return r.listed || r.named })
}
