package outbox

import (
	"context"
	"errors"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// batchState is how far a batch has come. The package comment has the diagram.
type batchState uint8

const (
	frozen    batchState = iota // nothing of it can be in the table
	sent                        // an attempt may have been published
	committed                   // it has been seen in the table
)

// batch is a source's Batch, and what the queue knows of it.
type batch struct {
	Batch
	batchHeader
}

func (b *batch) state() batchState {
	switch {
	case !b.CommittedAt.IsZero():
		return committed
	case b.Receipt != nil:
		return sent
	}
	return frozen
}

// The methods of this file need the commit lock.

// commit sees the current batch through, and then commits what has settled or is requested.
func (q *Queue) commit(ctx context.Context) (err error) {
	defer func() { q.commitFailed = err != nil }()
	for {
		resumed := q.current != nil
		if !resumed {
			if err := q.freeze(ctx, q.wanted); err != nil || q.current == nil {
				return err
			}
		}
		err := q.commitWithFollowers(ctx)
		if rejection, ok := errors.AsType[*Rejection](err); ok {
			err = q.reject(ctx, rejection)
		} else if errors.Is(err, commit.ErrUndecidable) && q.current != nil {
			err = q.abandonCurrent(err)
		} else if !resumed {
			return err
		}
		if err != nil {
			return err
		}
	}
}

// commitWithFollowers commits the current batch, and then the changes that it says
// must follow. Those stay staged meanwhile, so they outlast a failure or a crash in between.
func (q *Queue) commitWithFollowers(ctx context.Context) error {
	for q.current != nil {
		next, err := q.send(ctx)
		if err != nil || next == nil {
			return err
		}
		if err := q.freeze(ctx, func() []Change { return q.due(next) }); err != nil {
			return err
		}
	}
	return nil
}

// freeze makes the wanted changes the current batch, if there are any.
func (q *Queue) freeze(ctx context.Context, wanted func() []Change) error {
	var nothing bool
	if q.locked(func() { nothing = len(wanted()) == 0 }); nothing {
		return nil
	}
	if _, err := q.findTable(ctx); err != nil {
		return err
	}
	// Changes are relative to our last commit, so that must still be there.
	if _, err := q.recheck(ctx, recheckNewest); err != nil {
		return err
	}
	if b := q.source.Freeze(ctx, wanted); b != nil {
		q.locked(func() { q.current = &batch{b, batchHeader{Target: q.target, ID: q.outbox.NextSerial()}} })
	}
	return nil
}

// send commits the current batch. One that has been sent stays current after a
// failure, until it is known what became of its attempt.
func (q *Queue) send(ctx context.Context) (next Filter, err error) {
	b, o := q.current, q.outbox
	table, err := q.findTable(ctx)
	if err != nil {
		return nil, q.afterFailure(err)
	}
	receipt, err := commit.Run(ctx, commit.Request{
		Table: table, Policy: o.config.Policy, User: o.user, Identifier: int64(b.ID), Previous: b.Receipt,
		Edit: func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
			if err := q.checkIdentity(ctx, view.Table); err != nil {
				return nil, err
			}
			return b.Edit(ctx, view)
		},
		Record: func(receipt *commit.Receipt) error {
			q.noteAttempt(receipt)
			o.store.Apply([]staging.Record{q.recordOf(b)}, nil)
			return o.store.Sync()
		},
	})
	if _, ok := errors.AsType[*datafile.Unstorable](err); ok {
		err = &Rejection{Cause: err}
	}
	switch {
	case err == nil && receipt == nil:
		q.noteAttempt(nil)
	case errors.Is(err, commit.ErrUndecidable):
		return nil, err
	case err != nil:
		if _, findErr := q.findTable(ctx); errors.Is(findErr, ErrTargetGone) {
			return nil, findErr
		}
		if b.state() == frozen || ctx.Err() != nil || !q.isInTable(ctx, table) {
			return nil, q.afterFailure(err)
		}
	}
	return q.finish(ctx, table)
}

func (q *Queue) noteAttempt(receipt *commit.Receipt) {
	q.locked(func() {
		q.current.Receipt = receipt
		q.current.Sending(receipt)
	})
}

// isInTable is false also if that cannot be told now.
func (q *Queue) isInTable(ctx context.Context, table catalog.Table) bool {
	found, err := commit.Landed(ctx, table, q.current.Receipt)
	if !found && err == nil {
		q.locked(q.current.Missed)
	}
	return found
}

// afterFailure aborts a batch that was never sent, so that the next one has what
// has changed since. A rejected one is left to reject.
func (q *Queue) afterFailure(err error) error {
	if _, rejected := errors.AsType[*Rejection](err); !rejected && q.current.state() == frozen {
		q.locked(q.abort)
	}
	return err
}

// abort ends the current batch, and leaves its changes staged. It needs mu.
func (q *Queue) abort() { q.end(false) }

// end saves the source's changes in one frame with the batch's record or, unless
// keep is set, with its removal. It needs mu.
func (q *Queue) end(keep bool) (next Filter) {
	b, frame := q.current, &Frame{}
	next = b.End(frame)
	if q.current = nil; keep {
		q.committed, q.checkedAt = append(q.committed, b), q.outbox.Now()
		frame.Put(q.recordOf(b))
	} else {
		frame.Delete(q.keyOf(b))
	}
	q.save(frame)
	return next
}

// finish ends the current batch, which is in the table. It requires that the
// cache holds no snapshot older than that batch's.
func (q *Queue) finish(ctx context.Context, table catalog.Table) (next Filter, err error) {
	b, o := q.current, q.outbox
	apply, err := b.Committed(ctx, table, b.Receipt)
	if err != nil {
		return nil, err
	}
	var changes int
	q.locked(func() {
		changes = apply()
		b.CommittedAt = o.Now()
		next = q.end(b.Receipt != nil && table.Info().Overwritable)
	})
	if b.Receipt != nil {
		o.mu.Lock()
		o.lastCommit = &CommitStatus{Table: q.target.Table.String(), Snapshot: b.Receipt.SnapshotID, Changes: changes, Time: b.CommittedAt}
		o.mu.Unlock()
	}
	if o.config.OnCommit != nil {
		o.config.OnCommit(table)
	}
	return next, nil
}

// reject sets aside changes that can never be committed, so that they hold up no others.
func (q *Queue) reject(ctx context.Context, rejection *Rejection) error {
	b := q.current
	if b.state() == sent { // an earlier attempt may have had them
		table, err := q.findTable(ctx)
		if err != nil {
			return err
		}
		if found, err := commit.Landed(ctx, table, b.Receipt); err != nil {
			return err
		} else if found {
			_, err := q.finish(ctx, table)
			return err
		}
	}
	var losses []Loss
	q.locked(func() {
		q.abort()
		losses = b.Losses(rejection.Cause)
	})
	return q.Abandon(losses)
}
