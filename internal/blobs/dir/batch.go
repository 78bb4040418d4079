package blobdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

const (
	// maxDetached is the largest file that is copied into staging to keep it out of a commit.
	maxDetached = 64 << 20
	detachWait  = 30 * time.Second
)

// batch is the changes of one commit. Only the holder of queue.turn changes it.
type batch struct {
	batchRecord
	// frozen has all its changes. Changes lacks those that the last attempt postponed.
	frozen, postponed []*change

	paths map[string]bool
	files map[uint64]bool
}

func newBatch(record batchRecord) *batch {
	b := &batch{batchRecord: record, frozen: record.Changes, paths: map[string]bool{}, files: map[uint64]bool{}}
	for _, c := range b.Changes {
		b.paths[c.Path], b.files[c.File] = true, true
	}
	return b
}

func (b *batch) key() string { return fmt.Sprintf("%s%020d", batchPrefix, b.ID) }

// touches reports whether b, which may be nil, changes an entry's path or file.
func (b *batch) touches(e *entry) bool {
	return b != nil && (b.paths[e.path] || e.file != nil && b.files[e.file.id])
}

// commit sees the batch in flight through, and then commits what has settled or
// is wished for. It needs the turn.
func (q *queue) commit(ctx context.Context) error {
	for {
		resumed := q.flying != nil
		if !resumed {
			if formed, err := q.form(ctx, q.wanted); !formed {
				return err
			}
		}
		err := q.commitInSteps(ctx)
		var rejected *rejection
		if errors.As(err, &rejected) {
			err = q.reject(ctx, rejected)
		} else if !resumed {
			return err
		}
		if err != nil {
			return err
		}
	}
}

// commitInSteps commits the batch in flight, and then the changes that it postponed.
// Those stay entries meanwhile, so they outlast a failure or a crash between the steps.
func (q *queue) commitInSteps(ctx context.Context) error {
	for {
		b := q.flying
		if err := q.fly(ctx); err != nil || len(b.postponed) == 0 {
			return err
		}
		formed, err := q.form(ctx, func() (entries []*entry) {
			for _, c := range b.postponed {
				e := q.entries[c.Path]
				if c.file != nil {
					e = cmp.Or(c.file.latest().entry(), e)
				}
				if e != nil && e.due() && !q.isScratch(e) {
					entries = append(entries, e)
				}
			}
			return entries
		})
		if !formed {
			return err
		}
	}
}

// form freezes a batch of the entries that wanted returns under q.mu, if there are any.
func (q *queue) form(ctx context.Context, wanted func() []*entry) (formed bool, err error) {
	var nothing bool
	if q.locked(func() { nothing = len(wanted()) == 0 }); nothing {
		return false, nil
	}
	if _, err := q.findTable(ctx); err != nil {
		return false, err
	}
	// Changes are relative to our last commit, so that must still be there.
	if err := q.recheck(ctx, newestNow); err != nil {
		return false, err
	}
	attached := map[*file]bool{}
	for {
		var loose []*file
		q.locked(func() {
			var chosen map[*entry]bool
			if chosen, loose = q.withCompanions(wanted(), attached); len(loose) == 0 {
				formed = q.freeze(chosen)
			}
		})
		if len(loose) == 0 {
			return formed, nil
		}
		for _, f := range loose {
			attached[f] = true // if this fails, it goes in the batch
			q.detach(ctx, f)
		}
	}
}

// wanted needs q.mu, as do the next two.
func (q *queue) wanted() []*entry {
	entries := q.settled()
	if len(q.wishes) == 0 {
		return entries
	}
	for _, e := range q.entries {
		if e.due() && !q.isScratch(e) && anyMatches(q.wishes, e) {
			entries = append(entries, e)
		}
	}
	return entries
}

// withCompanions adds to some entries those that must be committed with them. It
// also returns the files that can stay behind once they have been detached.
func (q *queue) withCompanions(pending []*entry, attached map[*file]bool) (chosen map[*entry]bool, loose []*file) {
	leftFrom := map[string][]*entry{} // by committed path, the files that were renamed away from it
	for _, e := range q.entries {
		if e.file != nil && e.file.origin != nil && e.file.origin.Path != e.path {
			leftFrom[e.file.origin.Path] = append(leftFrom[e.file.origin.Path], e)
		}
	}
	chosen = map[*entry]bool{}
	add := func(e *entry) {
		if e != nil && !chosen[e] && e.due() && !q.isScratch(e) {
			pending = append(pending, e)
		}
	}
	var borrowers []*entry
	for len(pending) > 0 {
		e := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; chosen[e] {
			continue
		}
		chosen[e] = true
		// The two halves of a rename.
		if e.file != nil && e.file.origin != nil {
			if old := q.entries[e.file.origin.Path]; old != nil && old.kind == removeFile {
				add(old)
			}
		}
		for _, left := range leftFrom[e.path] {
			if e.kind == removeFile || attached[left.file] && left.file.borrows() {
				add(left)
			} else if left.file.borrows() {
				borrowers = append(borrowers, left)
			}
		}
		// An ARRAY row with its elements, and a file with a directory that had its name.
		if e.kind != putRow {
			q.folder(e.path).walk(add)
		}
		for dir := parent(e.path); dir != ""; dir = parent(dir) {
			add(q.entries[dir])
		}
	}
	for _, e := range borrowers {
		if !chosen[e] {
			loose = append(loose, e.file)
		}
	}
	return chosen, loose
}

func (q *queue) freeze(chosen map[*entry]bool) bool {
	if len(chosen) == 0 {
		return false
	}
	record := batchRecord{Target: q.target, Column: q.column, ID: q.m.serial.Add(1)}
	for e := range chosen {
		c := e.freeze()
		if record.Changes = append(record.Changes, c); c.data != nil {
			c.data.Hold()
		}
		if f := e.file; f != nil { // too late to take that close back
			f.flusher, f.beforeFlush = nil, nil
		}
	}
	sortNaturally(record.Changes)
	q.flying = newBatch(record)
	return true
}

// borrows reports whether some version of the file is only the bytes of its origin. It needs q.mu.
func (f *file) borrows() bool {
	return slices.ContainsFunc(f.contents(), func(c *content) bool { return c.data == nil })
}

// detach stages the bytes of a file whose old name is about to get another
// value. Vim renames a file to its backup, writes and fsyncs a new one, and
// removes the backup, which should never become a row.
func (q *queue) detach(ctx context.Context, f *file) {
	q.mu.Lock()
	from := f.origin
	q.mu.Unlock()
	if from == nil || from.value == nil {
		return
	}
	size := from.value.Size()
	if used, limit := q.m.store.Usage(); size > min(maxDetached, (limit-used)/4) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, detachWait)
	defer cancel()
	data, err := q.m.copyOf(ctx, content{size: size}, from)
	if err != nil {
		return
	}
	defer data.Release()
	if data.Seal() != nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := f.entry(); e != nil && f.origin.Version == from.Version {
		for _, c := range f.contents() {
			if c.data == nil {
				c.data = data
			}
		}
		f.origin = nil
		f.markWhole()
		f.retain()
		q.unsaved[e.path] = true
		q.save(nil, nil)
	}
}

// fly commits the batch in flight. Once an attempt may have been published, the
// batch stays in flight until it is known what became of that.
func (q *queue) fly(ctx context.Context) error {
	b := q.flying
	defer q.passPack(b)
	table, err := q.findTable(ctx)
	if err != nil {
		q.groundIfUnsent()
		return err
	}
	var planned *planner
	early := q.earlyUploads()
	receipt, err := commit.Run(ctx, commit.Request{
		Table: table, Policy: q.m.config.Policy, User: q.m.user, Identifier: int64(b.ID), Previous: b.Receipt,
		Edit: func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
			ix, err := q.indexFor(ctx, view)
			if err != nil {
				return nil, err
			}
			if planned, err = planBatch(ctx, ix, b.frozen); err != nil {
				return nil, err
			}
			return rowedit.Plan(ctx, view, planned.out, early)
		},
		Record: func(receipt *commit.Receipt) error {
			planned.record(b, receipt)
			q.pin(planned.ix)
			q.m.store.Apply([]staging.Record{b.record()}, nil)
			return q.m.store.Sync()
		},
	})
	switch {
	case err == nil && receipt == nil:
		planned.record(b, nil)
	case errors.Is(err, commit.ErrUndecidable):
		return q.abandonFlying(err)
	case err != nil:
		if planned != nil && planned.unreadable() != nil {
			err = planned.unreadable()
		}
		if rejected, ok := errors.AsType[*rejection](err); ok {
			rejected.changes = withSuccessors(rejected.changes, b.frozen)
		}
		if _, findErr := q.findTable(ctx); errors.Is(findErr, errTargetGone) {
			return findErr
		}
		if q.groundIfUnsent(); b.Receipt != nil && ctx.Err() == nil {
			if landed, checkErr := commit.Landed(ctx, table, b.Receipt); landed {
				return q.land(ctx, table)
			} else if checkErr == nil {
				q.pin(nil)
			}
		}
		return err
	}
	return q.land(ctx, table)
}

// indexFor returns the index of a view that is about to be committed to.
func (q *queue) indexFor(ctx context.Context, view *plan.View) (*blobindex.Index, error) {
	if err := q.checkIdentity(ctx, view.Table); err != nil {
		return nil, err
	}
	ix, err := q.indexOf(ctx, view)
	if err != nil {
		return nil, err
	}
	return ix, checkWritable(ix)
}

func (q *queue) pin(ix *blobindex.Index) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pinned = ix
	q.generation++
}

// groundIfUnsent dissolves a batch that cannot have landed, so that the next one has what has changed since.
func (q *queue) groundIfUnsent() {
	if q.flying.Receipt == nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.ground(false)
	}
}

// ground ends the flight, and saves the entries with what is left of the batch. It needs q.mu.
func (q *queue) ground(keep bool) {
	b := q.flying
	q.flying, q.pinned = nil, nil
	q.generation++
	q.edits++
	for _, c := range b.frozen {
		q.tidy(q.entries[c.Path])
		q.tidy(q.entries[c.Shown])
		if c.file != nil {
			q.tidy(c.file.latest().entry())
		}
	}
	if keep {
		q.unconfirmed, q.checkedAt = append(q.unconfirmed, newBatch(b.batchRecord)), time.Now()
		q.save([]staging.Record{b.record()}, nil)
	} else {
		q.save(nil, []string{b.key()})
	}
	for _, c := range b.frozen {
		if c.data != nil {
			c.data.Release()
		}
	}
}

// reject sets aside changes that can never be committed, so that they hold up no others.
func (q *queue) reject(ctx context.Context, r *rejection) error {
	if b := q.flying; b != nil {
		table, err := q.findTable(ctx)
		if err != nil {
			return err
		}
		if landed, err := commit.Landed(ctx, table, b.Receipt); err != nil {
			return err
		} else if landed {
			return q.land(ctx, table)
		}
	}
	var losses []loss
	q.locked(func() {
		if q.flying != nil {
			q.ground(false)
		}
		losses = q.lossesOf(r.changes, r.cause)
	})
	return q.abandon(losses)
}

// findTable returns the table as it is now, if it is still the one that was written to.
func (q *queue) findTable(ctx context.Context) (catalog.Table, error) {
	q.mu.Lock()
	table := q.table
	q.mu.Unlock()
	if table == nil {
		if q.m.config.Resolve == nil {
			return nil, fmt.Errorf("table %s has not been opened yet", q.target.Table)
		}
		var err error
		if table, err = q.m.config.Resolve(ctx, q.target.Table, q.target.Branch); err != nil {
			return nil, goneIfNotFound(err)
		}
		q.mu.Lock()
		q.table = table
		q.mu.Unlock()
	}
	err := q.checkIdentity(ctx, table)
	if err != nil && q.m.config.Resolve != nil && !errors.Is(err, errTargetGone) {
		// To a table, its own absence looks like damage. Only the catalog can tell.
		if _, lookErr := q.m.config.Resolve(ctx, q.target.Table, q.target.Branch); errors.Is(goneIfNotFound(lookErr), errTargetGone) {
			err = goneIfNotFound(lookErr)
		}
	}
	return table, err
}

var errTargetGone = errors.New("its changes have nowhere to go")

func (q *queue) checkIdentity(ctx context.Context, table catalog.Table) error {
	identity, err := table.Identity(ctx)
	if err == nil && identity != q.target.Identity {
		return fmt.Errorf("the table has been dropped and made again: %w", errTargetGone)
	}
	return goneIfNotFound(err)
}

func goneIfNotFound(err error) error {
	if errors.Is(err, catalog.ErrNotFound) || errors.Is(err, refusal.ErrNotFound) {
		return fmt.Errorf("the table has been dropped or renamed: %w", errTargetGone)
	}
	return err
}
