package inbox

import (
	"context"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// load is the bytes of one file, from its first write until it is committed, rejected or removed.
type load struct {
	box  *inbox
	id   uint64
	busy chan struct{} // holds a token while someone changes or judges its bytes

	// Guarded by box.mu.
	place
	file    *file         // the name that shows it, or nil
	data    *staging.Data // nil for a note
	size    int64
	note    string // the text of a NAME.error
	modTime time.Time

	// dirty says that it has changed since it was last closed.
	dirty  bool
	closed *version
	// flusher is the writer that made closed, while it still has the file open. A shell closes a
	// descriptor after each command, so that writer's next write takes closed back to beforeFlush.
	flusher     *writer
	beforeFlush *version
	flushed     time.Time // when a writer that has it open last closed a descriptor
	released    time.Time // when the last writer let go of it

	committed *progress // if a first part of it is in the table
	lostAfter *int64    // if it was committed on top of this snapshot, and that commit is gone

	writers, readers int
	failure          error // why it takes no more writes
	rejection        error
	gone             bool // it has left the inbox
	held             []*staging.Data
	timing           outbox.Timing

	judged int64       // its size when it was last judged
	parsed *parsed     // of closed, if that is worth keeping for the commit
	early  *earlyParse // of what has been written since
}

// version is a load as it was closed. Its JSON is part of the staging format.
type version struct {
	Size     int64  `json:"size"`
	Order    uint64 `json:"order"`               // among the table's loads
	EndsLine bool   `json:"ends_line,omitempty"` // it is plain text that can be continued

	data       *staging.Data
	unfinished bool // a commit has found it so, while a writer had it open
}

// progress is the part of a load that is in the table. Its JSON is part of the staging format.
type progress struct {
	Size     int64 `json:"size"`
	Rows     int64 `json:"rows"`
	EndsLine bool  `json:"ends_line,omitempty"`
}

func (l *load) acquire(ctx context.Context) error {
	select {
	case l.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *load) yield() { <-l.busy }

// The methods below need box.mu.

func (box *inbox) newLoad(at place, data *staging.Data) *load {
	return box.addLoad(box.m.outbox.NextSerial(), at, data)
}

func (box *inbox) addLoad(id uint64, at place, data *staging.Data) *load {
	l := &load{box: box, id: id, busy: make(chan struct{}, 1), place: at, data: data, modTime: time.Now()}
	box.loads[id] = l
	l.retain()
	return l
}

// final returns the newest version that no writer can take back, or nil.
func (l *load) final() *version {
	if l.flusher != nil {
		return l.beforeFlush
	}
	return l.closed
}

// isDue reports whether the table lacks some of the final version, and can be given it now.
func (l *load) isDue() bool {
	v := l.final()
	if v == nil || !l.isLoaded() || l.committed != nil && v.Size == l.committed.Size {
		return false
	}
	return l.writers == 0 || !v.unfinished && (v.EndsLine || v.Size == l.size)
}

// isWaiting reports whether it is closed under a name that is not loaded.
func (l *load) isWaiting() bool {
	return l.Folder != Rejected && !l.isLoaded() && !l.isHeldBack() && l.writers == 0
}

func (l *load) isHeldBack() bool { return l.box.m.config.IsHeldBack(l.Name) }

func (l *load) isFrozen() bool { return l.box.active != nil && l.box.active.Load == l.id }

// save marks its record as outdated.
func (l *load) save() {
	l.box.unsaved[l] = true
	l.retain()
}

// retain holds the data that it needs now, and no other.
func (l *load) retain() {
	var needed []*staging.Data
	if l.data != nil && (!l.gone || l.readers+l.writers > 0) {
		needed = append(needed, l.data)
	}
	for _, v := range []*version{l.closed, l.beforeFlush} {
		if v != nil && !l.gone {
			needed = append(needed, v.data)
		}
	}
	for _, data := range needed {
		data.Hold()
	}
	for _, data := range l.held {
		data.Release()
	}
	l.held = slices.Clip(needed)
}

// show gives it the name of its place, under f or else a new file. What had that name loses it.
func (l *load) show(f *file) *file {
	box := l.box
	if old := box.files[l.place]; old != nil && old.current != l {
		old.current.hide()
	}
	if f == nil {
		f = newFile(box)
	}
	f.current, l.file, box.files[l.place] = l, f, f
	box.changed = time.Now()
	l.countRejected(+1)
	return f
}

func (l *load) unname() {
	if l.file != nil {
		delete(l.box.files, l.place)
		l.file, l.box.changed = nil, time.Now()
		l.countRejected(-1)
	}
}

func (l *load) countRejected(change int64) {
	if l.Folder == Rejected && l.note == "" {
		l.box.m.rejected.Add(change)
	}
}

// hide takes its name away. That cancels no load: cp, mv and rsync each replace a file in their own way.
func (l *load) hide() {
	l.unname()
	if !l.isLoaded() {
		l.fail(errRemoved)
		l.remove()
	} else if !l.gone {
		l.save()
		l.tidy()
	}
}

// tidy removes it if nothing more can come of it.
func (l *load) tidy() {
	switch {
	case l.writers > 0 || l.dirty || l.gone || l.isFrozen():
	case l.closed == nil && l.note == "",
		l.file == nil && l.size == 0,
		l.committed != nil && l.committed.Size == l.size:
		l.remove()
	}
}

func (l *load) remove() {
	l.unname()
	l.forgetParsed()
	l.gone = true
	delete(l.box.loads, l.id)
	l.save()
}

func (l *load) fail(cause error) {
	if l.failure == nil {
		l.failure = cause
	}
}

// takeBack forgets the last close if its writer still has the file open.
func (l *load) takeBack() {
	l.closed = l.final()
	l.flusher, l.beforeFlush = nil, nil
}

// revert gives up what was written since the final version.
func (l *load) revert() {
	l.takeBack()
	l.forgetParsed()
	if l.dirty = false; l.closed != nil {
		l.data, l.size = l.closed.data, l.closed.Size
	}
	l.save()
}

func (l *load) forgetParsed() {
	l.parsed.close()
	l.early.stop()
	l.parsed, l.early = nil, nil
}
