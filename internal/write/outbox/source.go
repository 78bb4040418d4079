package outbox

import (
	"context"
	"iter"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// Source holds the staged changes of one Queue, and knows what they mean.
//
// A source and its queue share one lock. A method marked "Locked" is called with
// that lock held, and may not wait. The others are called without it, one at a time.
type Source interface {
	// Changes yields all that is staged. Locked.
	Changes() iter.Seq[Change]
	// Backlog sums up Changes. It is called often, so it must be quick. Locked.
	Backlog() Backlog
	// Flush adds the source's outdated records to a frame. Locked.
	Flush(frame *Frame)

	// Freeze makes a batch of the wanted changes and of any that must go with them,
	// or returns nil if there are none. It calls wanted with the lock held. The
	// changes stay staged, and may be changed again, until the batch ends.
	Freeze(ctx context.Context, wanted func() []Change) Batch
	// Verify returns the recovered changes that the table can no longer take.
	Verify(ctx context.Context, table catalog.Table) ([]Loss, error)
}

// Preparer is a Source that can do some of a commit's work while it gathers changes.
type Preparer interface {
	// Prepare is called now and then, when there is nothing to commit yet.
	Prepare()
}

// Dependent is a Source whose changes may rely on those of another queue.
type Dependent interface {
	// CommitDependencies is called before each commit, outside the commit lock.
	CommitDependencies(ctx context.Context)
}

// Holder is a Source with closed changes that wait for their writer to do something more.
type Holder interface {
	// Held returns an error that names them, or nil. It fails each sync of the whole queue.
	Held(ctx context.Context) error
}

// Change is one staged change. Its methods are Locked.
type Change interface {
	Readiness() Readiness
	Timing() *Timing
	// Loss returns what lost+found would keep of it.
	Loss(cause error) Loss
}

// Filter picks some changes. It is called with the lock held.
type Filter func(Change) bool

// Readiness says whether a change can be committed.
type Readiness struct {
	Due     bool // it has a finished version that the table lacks
	Open    bool // a writer has it open, so it is committed only on request
	Writing bool // that writer has changed it since it was last closed
	Closing bool // that writer has closed it, and it will be finished once the kernel releases it
	Private bool // that writer will remove it, so a sync of its directory leaves it out
	Parked  bool // it is closed, but no commit takes it as it is; it goes to lost+found if its table goes

	// Group, if set, names changes that are cheaper to commit together. They wait
	// longer for one another.
	Group string
}

// Timing is the clock of one change.
type Timing struct {
	Changed  time.Time // set by the source
	DueSince time.Time // set by the queue; the source zeroes it when an earlier version is committed
}

// Backlog is what a source has staged.
type Backlog struct {
	Changes, Open, Parked int
	Bytes                 int64
	SomePaths             []string
	Column                string // if the changes are to one column
}

// Batch is the changes of one snapshot.
type Batch interface {
	// Edit plans an attempt against the latest view. A *Rejection, from it or from
	// writing the edit's files, sends some of the changes to lost+found. So does a *datafile.Unstorable.
	Edit(ctx context.Context, view *plan.View) (*commit.Edit, error)
	// Sending says that the last Edit is about to be published or, with a nil
	// receipt, that it needs no snapshot. Locked.
	Sending(receipt *commit.Receipt)
	// Missed says that the last attempt is known not to be in the table. Locked.
	Missed()
	// Content returns the batch's members of its record, as a JSON object, and the data
	// that they name. It may be called with or without the lock, so it must not take it.
	Content() (members any, data []*staging.Data)

	// Committed says that the last attempt is in the table. It may read the table.
	// The queue then calls apply, which is Locked, and End. apply updates the source,
	// and returns how many changes the snapshot has.
	Committed(ctx context.Context, table catalog.Table, receipt *commit.Receipt) (apply func() int, err error)
	// End is called once, whether or not the batch was committed. It may return a
	// filter for the changes that must be committed next. Locked.
	End(frame *Frame) (next Filter)
	// Restore stages a committed batch again, because its snapshot is gone. The
	// later batches still stand. Locked.
	Restore(later []Batch)

	// Losses returns the losses of those of its changes that a cause is about and
	// that have not been changed since. A source that keeps them itself calls NoteLoss
	// instead. Locked.
	Losses(cause error) []Loss
}

// Rejection is the error of changes that no attempt could commit.
type Rejection struct{ Cause error }

func (r *Rejection) Error() string { return r.Cause.Error() }
func (r *Rejection) Unwrap() error { return r.Cause }

// Frame is one write to the journal: after a crash all of it has happened, or none.
// When a batch ends, is confirmed or is restored, its record and the source's go in one frame.
type Frame struct {
	puts     []staging.Record
	deletes  []string
	released []*staging.Data
}

// Put sets a record.
func (f *Frame) Put(record staging.Record) { f.puts = append(f.puts, record) }

// Delete removes a record, if there is one.
func (f *Frame) Delete(key string) { f.deletes = append(f.deletes, key) }

// Release ends a hold on some data, once the frame's records have taken theirs.
func (f *Frame) Release(data *staging.Data) { f.released = append(f.released, data) }
