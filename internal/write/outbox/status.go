package outbox

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Status is what is pending and why. Its JSON is a part of sys/status.json.
type Status struct {
	PendingChanges int           `json:"pending_changes"`
	PendingBytes   int64         `json:"pending_bytes"`
	Pending        []QueueStatus `json:"pending,omitempty"`

	// AwaitingRecheck counts the commits that could still be overwritten.
	AwaitingRecheck int           `json:"awaiting_recheck"`
	LastCommit      *CommitStatus `json:"last_commit,omitempty"`

	StagingUsed  int64    `json:"staging_used"`
	StagingSize  int64    `json:"staging_size"`
	LostAndFound []string `json:"lost_and_found,omitempty"` // a directory for each incident
}

// QueueStatus is what is pending in one queue.
type QueueStatus struct {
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

// Pending returns how many changes are staged but not committed, and their bytes.
func (o *Outbox) Pending() (changes int, bytes int64) {
	for _, q := range o.activeQueues() {
		s, _ := q.status()
		changes, bytes = changes+s.Changes, bytes+s.Bytes
	}
	return changes, bytes
}

// Oldest returns since when the change that has been due longest has waited, or zero. It visits every change.
// One that an earlier process left counts from the start of this one.
func (o *Outbox) Oldest() (oldest time.Time) {
	for _, q := range o.activeQueues() {
		q.locked(func() {
			for _, c := range q.due(all) {
				if since := cmp.Or(c.Timing().DueSince, c.Timing().Changed, o.opened); oldest.IsZero() || since.Before(oldest) {
					oldest = since
				}
			}
		})
	}
	return oldest
}

// Status never waits for storage.
func (o *Outbox) Status() Status {
	var status Status
	if o == nil {
		return status
	}
	for _, q := range o.activeQueues() {
		s, awaitingRecheck := q.status()
		status.AwaitingRecheck += awaitingRecheck
		if s.Changes > 0 {
			status.PendingChanges += s.Changes
			status.PendingBytes += s.Bytes
			status.Pending = append(status.Pending, s)
		}
	}
	status.StagingUsed, status.StagingSize = o.store.Usage()
	status.LostAndFound = o.store.LostAndFound()
	o.mu.Lock()
	defer o.mu.Unlock()
	status.LastCommit = o.lastCommit
	return status
}

func (q *Queue) status() (s QueueStatus, awaitingRecheck int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	backlog := q.source.Backlog()
	s = QueueStatus{
		Table: q.target.Table.String(), Branch: q.target.Branch, Column: backlog.Column, Failures: q.retry.failures,
		Changes: backlog.Changes, Bytes: backlog.Bytes, Open: backlog.Open, Paths: slices.Sorted(slices.Values(backlog.SomePaths)),
	}
	switch {
	case q.retry.err != nil:
		s.Reason = fmt.Sprintf("the commit failed and will be tried again: %v", q.retry.err)
	case q.unverified:
		s.Reason = "left by an earlier mount, and being checked against the table"
	case q.current != nil:
		s.Reason = "being committed"
	case s.Open == s.Changes:
		s.Reason = "still open for writing"
	case backlog.Parked > 0 && s.Open+backlog.Parked == s.Changes:
		s.Reason = "waiting to be renamed"
	default:
		s.Reason = "waiting for changes to settle"
	}
	return s, len(q.committed)
}
