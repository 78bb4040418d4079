package blobdir

import (
	"fmt"
	"slices"
	"time"
)

// statusPaths is how many pending paths a column's status names.
const statusPaths = 10

// Status is what is pending and why.
type Status struct {
	PendingChanges int            `json:"pending_changes"`
	PendingBytes   int64          `json:"pending_bytes"`
	Pending        []ColumnStatus `json:"pending,omitempty"`

	// AwaitingRecheck counts the commits that could still be overwritten.
	AwaitingRecheck int           `json:"awaiting_recheck"`
	LastCommit      *CommitStatus `json:"last_commit,omitempty"`

	StagingUsed  int64    `json:"staging_used"`
	StagingSize  int64    `json:"staging_size"`
	LostAndFound []string `json:"lost_and_found,omitempty"` // a directory for each incident
}

// ColumnStatus is what is pending for one BLOB column.
type ColumnStatus struct {
	Table    string   `json:"table"`
	Branch   string   `json:"branch,omitempty"`
	Column   string   `json:"column"`
	Changes  int      `json:"changes"`
	Bytes    int64    `json:"bytes"`
	Open     int      `json:"open_files"`
	Paths    []string `json:"some_paths"`
	Reason   string   `json:"reason"`
	Failures int      `json:"failures,omitempty"` // in a row
}

// CommitStatus describes a commit.
type CommitStatus struct {
	Table    string    `json:"table"`
	Snapshot int64     `json:"snapshot"`
	Changes  int       `json:"changes"`
	Time     time.Time `json:"time"`
}

// Status never waits for storage.
func (m *Manager) Status() Status {
	var status Status
	if m.store == nil {
		return status
	}
	for _, q := range m.allQueues() {
		column, awaiting := q.status()
		status.AwaitingRecheck += awaiting
		if column.Changes > 0 {
			status.PendingChanges += column.Changes
			status.PendingBytes += column.Bytes
			status.Pending = append(status.Pending, column)
		}
	}
	status.StagingUsed, status.StagingSize = m.store.Usage()
	status.LostAndFound = m.store.LostAndFound()
	m.mu.Lock()
	defer m.mu.Unlock()
	status.LastCommit = m.lastCommit
	return status
}

func (q *queue) status() (s ColumnStatus, awaitingRecheck int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s = ColumnStatus{Table: q.target.Table.String(), Branch: q.target.Branch, Column: q.column, Failures: q.failures}
	for _, e := range q.entries {
		if q.isScratch(e) {
			continue
		}
		if s.Changes++; len(s.Paths) < statusPaths {
			s.Paths = append(s.Paths, unescape(e.path))
		}
		if e.isOpen() {
			s.Open++
		}
		if e.file != nil && e.file.current.data != nil {
			s.Bytes += e.file.current.size
		}
	}
	slices.Sort(s.Paths)
	switch {
	case q.failure != nil:
		s.Reason = fmt.Sprintf("the commit failed and will be tried again: %v", q.failure)
	case q.unverified:
		s.Reason = "left by an earlier mount, and being checked against the table"
	case q.flying != nil:
		s.Reason = "being committed"
	case s.Open == s.Changes:
		s.Reason = "still open for writing"
	default:
		s.Reason = "waiting for changes to settle"
	}
	return s, len(q.unconfirmed)
}
