package render

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

// Progress describes a render that is under way.
type Progress struct {
	Path        string    `json:"path"`
	Queued      bool      `json:"queued"` // behind other renders
	Started     time.Time `json:"started"`
	Rows        int64     `json:"rows"`
	RowsAtLeast int64     `json:"rows_at_least,omitempty"` // in all, if known
	Bytes       int64     `json:"bytes"`
	Waiters     int       `json:"waiters"`
}

// progress counts the work that is done for one file, over all its pieces.
type progress struct {
	path    string
	started time.Time

	rows, atLeast, bytes atomic.Int64
	queued, running      atomic.Int64 // pieces
}

func newProgress(path string) *progress { return &progress{path: path, started: time.Now()} }

func (p *progress) report(waiters int) Progress {
	return Progress{
		Path: p.path, Queued: p.queued.Load() > 0 && p.running.Load() == 0, Started: p.started, Waiters: waiters,
		Rows: p.rows.Load(), RowsAtLeast: p.atLeast.Load(), Bytes: p.bytes.Load(),
	}
}

// Started returns how many pieces have begun to be rendered. One found on disk does not count.
func (p *Pool) Started() int64 { return p.started.Load() }

// Status lists the renders under way, oldest first.
func (p *Pool) Status() []Progress {
	status := append(append([]Progress{}, p.files.status()...), p.pieces.status()...)
	slices.SortFunc(status, func(a, b Progress) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Path, b.Path))
	})
	return status
}
