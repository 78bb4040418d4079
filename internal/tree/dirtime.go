package tree

import (
	"path"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxDirRecords bounds the directories whose time is remembered.
	maxDirRecords = 1 << 16

	// checksPerListing is about how many entries of one listing may take a request for their time.
	checksPerListing = 8
	// After a listing, stats of its entries count as part of it, as in ls -l. That
	// lasts for listingWindow, plus windowPerEntry for each entry.
	listingWindow  = time.Second
	windowPerEntry = time.Millisecond
)

// dirTimes gives directories a time that moves when their listing changes.
// Paimon records when something was added, but not when it was removed, so the
// mount compares each listing with the last one that it saw.
type dirTimes struct {
	started time.Time
	ttl     time.Duration

	mu      sync.Mutex
	records map[string]*dirRecord // by path from the catalog's top
	// forgotten is when the records were last dropped. It is the time of a directory
	// that has no record, since a change before then would have gone unnoticed.
	forgotten time.Time
}

type dirRecord struct {
	modTime time.Time // zero stands for the time of the mount
	version uint64    // versionOf the listing at modTime; 0 if no listing has been seen

	// The entries of a long listing take turns, in groups, at being checked.
	windowEnds, turnEnds time.Time
	groups, turn         uint64
}

func newDirTimes(started time.Time, ttl time.Duration) *dirTimes {
	return &dirTimes{started: started, ttl: ttl, records: map[string]*dirRecord{}}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// versionOf hashes what a listing is made from. It is never 0.
func versionOf(parts ...string) uint64 {
	hash := xxhash.New()
	for _, part := range parts {
		_, _ = hash.WriteString(part)
		_, _ = hash.WriteString("\x00")
	}
	return hash.Sum64() | 1
}

// record requires t.mu.
func (t *dirTimes) record(dir string) *dirRecord {
	dir = path.Clean(dir)
	if t.records[dir] == nil {
		if len(t.records) >= maxDirRecords {
			t.records, t.forgotten = map[string]*dirRecord{}, time.Now()
		}
		t.records[dir] = &dirRecord{modTime: t.forgotten}
	}
	return t.records[dir]
}

// advance moves a directory's time forward. It prefers newest, on which all mounts
// agree, and uses the clock if newest is not later.
func (t *dirTimes) advance(r *dirRecord, newest time.Time) {
	if r.modTime.IsZero() {
		r.modTime = t.started
	}
	if !newest.After(r.modTime) {
		newest = later(time.Now(), r.modTime.Add(time.Millisecond))
	}
	r.modTime = newest
}

// observe notes a directory's version, and returns its time. newest is the time of its newest entry, if known.
func (t *dirTimes) observe(dir string, version uint64, newest time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.record(dir)
	if r.version == 0 {
		r.modTime = later(r.modTime, newest)
	} else if r.version != version {
		t.advance(r, newest)
	}
	r.version = version
	return r.modTime
}

// touch notes a change that this mount has made.
func (t *dirTimes) touch(dir string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.record(dir)
	t.advance(r, time.Time{})
	r.version = 0
}

// last returns a directory's time as it was last seen, and whether it has been.
func (t *dirTimes) last(dir string) (modTime time.Time, seen bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.records[path.Clean(dir)]; r != nil {
		return r.modTime, r.version != 0
	}
	return t.forgotten, false
}

// listed notes a listing of a directory in which each entry's time costs a request.
func (t *dirTimes) listed(dir string, entries int) {
	if entries <= checksPerListing {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r, now := t.record(dir), time.Now()
	r.groups = uint64(entries+checksPerListing-1) / checksPerListing
	r.windowEnds = now.Add(listingWindow + time.Duration(entries)*windowPerEntry)
	// Within the TTL the same group is checked, and its answers are still cached.
	if !now.Before(r.turnEnds) {
		r.turn, r.turnEnds = r.turn+1, now.Add(t.ttl)
	}
}

// check returns a directory's time from ask. Just after a long listing of its
// parent, only one group of entries is asked; the others get their last time.
func (t *dirTimes) check(dir string, ask func() (time.Time, error)) (time.Time, error) {
	t.mu.Lock()
	parent := t.records[path.Dir(dir)]
	skip := parent != nil && time.Now().Before(parent.windowEnds) && xxhash.Sum64String(dir)%parent.groups != parent.turn%parent.groups
	t.mu.Unlock()
	if !skip {
		return ask()
	}
	modTime, _ := t.last(dir)
	return modTime, nil
}

// recheck is check for a directory that is costly to list. It calls list only if the
// directory was listed before, since only then can a change be missed. list must call observe.
func (t *dirTimes) recheck(dir string, list func() error) (time.Time, error) {
	if modTime, seen := t.last(dir); !seen {
		return modTime, nil
	}
	return t.check(dir, func() (time.Time, error) {
		err := list()
		modTime, _ := t.last(dir)
		return modTime, err
	})
}
