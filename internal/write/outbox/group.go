package outbox

import (
	"slices"
	"time"
)

// How long a settled change waits for others, in units of Config.Settle.
const (
	// LongestGather is its wait for later changes to settle too.
	LongestGather = 10
	// longestGroupGather is its wait for the rest of its Readiness.Group.
	longestGroupGather = 120
)

// fullFor is how long after a writer has waited for room staging counts as full.
const fullFor = 200 * time.Millisecond

// filters is a set of callers' filters.
type filters map[*Filter]bool

func (fs filters) match(c Change) bool {
	for f := range fs {
		if (*f)(c) {
			return true
		}
	}
	return false
}

func all(Change) bool { return true }

// add returns the function that takes the filter out again.
func (q *Queue) add(to filters, f Filter) (remove func()) {
	q.locked(func() { to[&f] = true })
	return func() { q.locked(func() { delete(to, &f) }) }
}

// Hold keeps some changes from being committed unasked, until release is called.
func (q *Queue) Hold(f Filter) (release func()) { return q.add(q.holds, f) }

// Settled returns the changes that are to be committed now although nobody asks.
// They go together once the queue is quiet, or one has waited too long. It needs the lock.
func (q *Queue) Settled() []Change {
	o := q.outbox
	now, settle := o.Now(), o.config.Settle
	full := now.Sub(time.Unix(0, o.lastFull.Load())) < fullFor
	var ready []Change
	busyGroups := map[string]bool{}
	gathering, overdue := false, false
	for c := range q.source.Changes() {
		state, timing := c.Readiness(), c.Timing()
		quiet := now.Sub(timing.Changed) >= settle
		if state.Group != "" && (!quiet || state.Writing) {
			busyGroups[state.Group] = true
		}
		if !state.Due {
			timing.DueSince = time.Time{}
			continue
		}
		if state.Open || q.holds.match(c) {
			continue
		}
		if timing.DueSince.IsZero() {
			timing.DueSince = now
		}
		late := now.Sub(timing.DueSince)/LongestGather >= settle
		if quiet || late || full {
			ready, overdue = append(ready, c), overdue || late
		} else {
			gathering = true
		}
	}
	if full {
		return ready
	}
	if used, limit := o.store.Usage(); gathering && !overdue && used < limit/2 {
		return nil
	}
	return slices.DeleteFunc(ready, func(c Change) bool {
		return busyGroups[c.Readiness().Group] && now.Sub(c.Timing().DueSince)/longestGroupGather < settle
	})
}

// Cutoff returns a time such that the next commit will take every closed change
// that was last changed before it. A commit that cannot wait leaves out the changes
// that have not settled. It needs the lock.
func (q *Queue) Cutoff() time.Time {
	cutoff, settle := q.outbox.Now(), q.outbox.config.Settle
	if used, limit := q.outbox.store.Usage(); used >= limit/4 { // by the commit it may be half, and then nothing waits
		return cutoff.Add(-settle)
	}
	for c := range q.source.Changes() {
		since := c.Timing().DueSince
		if last := since.Add((LongestGather - 1) * settle); !since.IsZero() && last.Before(cutoff) {
			cutoff = last
		}
	}
	return cutoff
}

// due returns the changes that match and can be committed. It needs mu, as does wanted.
func (q *Queue) due(f Filter) (changes []Change) {
	for c := range q.source.Changes() {
		if c.Readiness().Due && f(c) {
			changes = append(changes, c)
		}
	}
	return changes
}

// wanted returns the changes that have settled or are requested. One may come twice.
func (q *Queue) wanted() []Change {
	if len(q.requests) == 0 {
		return q.Settled()
	}
	return append(q.Settled(), q.due(q.requests.match)...)
}
