package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// Loader rebuilds the sources of one kind of write from their records. It needs no
// table, and no lock: no queue works until all records are loaded.
type Loader interface {
	Kind() Kind
	// LoadChange is called for each of the kind's changes, and returns the queue that has it.
	LoadChange(record staging.Record) (*Queue, error)
	// LoadBatch is then called for each of its batches, oldest first. Such a batch gets no
	// Edit or Sending. One that is not committed gets End, and Committed or Losses as the table decides.
	LoadBatch(record staging.Record, info BatchInfo) (*Queue, Batch, error)
	// Finish is called last. It returns the highest number from NextSerial that the records hold.
	Finish() (serial uint64, err error)
}

// BatchInfo is what the outbox has read of a batch's record.
type BatchInfo struct {
	Target    Target
	ID        uint64 // the Identifier of its receipts
	Committed bool
}

// Recover loads what an earlier process left, and starts to commit it. It fails
// for a record of a kind that has no loader, and then changes nothing.
func (o *Outbox) Recover(loaders ...Loader) error {
	if err := o.load(loaders); err != nil {
		return fmt.Errorf("state directory %s: %w", o.config.Dir, err)
	}
	for _, loader := range loaders {
		serial, err := loader.Finish()
		if err != nil {
			return err
		}
		o.serial.Store(max(o.serial.Load(), serial))
	}
	for _, q := range o.activeQueues() {
		o.Go(q.work)
	}
	return nil
}

func (o *Outbox) load(loaders []Loader) error {
	records := o.store.Records()
	take := func(prefix string, load func(staging.Record) (*Queue, error)) error {
		matches := func(r staging.Record) bool { return strings.HasPrefix(r.Key, prefix) }
		for _, record := range records {
			if !matches(record) {
				continue
			}
			q, err := load(record)
			if err != nil {
				return fmt.Errorf("record %q: %w", record.Key, err)
			}
			q.unverified, q.working = true, true // Recover starts its goroutine
			o.setActive(q, true)
		}
		records = slices.DeleteFunc(records, matches)
		return nil
	}
	for _, loader := range loaders {
		if err := take(loader.Kind().ChangePrefix, loader.LoadChange); err != nil {
			return err
		}
		if err := take(loader.Kind().BatchPrefix, func(r staging.Record) (*Queue, error) { return o.loadBatch(loader, r) }); err != nil {
			return err
		}
	}
	if len(records) > 0 {
		return fmt.Errorf("record %q: it is of an unknown kind", records[0].Key)
	}
	return nil
}

func (o *Outbox) loadBatch(loader Loader, record staging.Record) (q *Queue, err error) {
	b := &batch{}
	if err := json.Unmarshal(record.Value, &b.batchHeader); err != nil {
		return nil, err
	}
	if b.Receipt == nil {
		return nil, errors.New("it has no receipt")
	}
	if q, b.Batch, err = loader.LoadBatch(record, BatchInfo{b.Target, b.ID, b.state() == committed}); err != nil {
		return nil, err
	}
	o.serial.Store(max(o.serial.Load(), b.ID))
	if b.state() == committed {
		q.committed = append(q.committed, b)
	} else {
		q.current = b
	}
	return q, nil
}

// verify finds out what became of a recovered queue's batches, and sets aside the
// changes that the table can no longer take. It needs the commit lock.
func (q *Queue) verify(ctx context.Context) error {
	if !q.unverified {
		return nil
	}
	table, err := q.findTable(ctx)
	if err != nil {
		return err
	}
	if q.current != nil {
		found, err := commit.Landed(ctx, table, q.current.Receipt)
		switch {
		case errors.Is(err, commit.ErrUndecidable):
			err = q.abandonCurrent(err)
		case found:
			_, err = q.finish(ctx, table)
		case err == nil:
			q.locked(q.abort)
		}
		if err != nil {
			return err
		}
	}
	if _, err := q.recheck(ctx, recheckAll); err != nil {
		return err
	}
	losses, err := q.source.Verify(ctx, table)
	if err == nil {
		err = q.Abandon(losses)
	}
	if err != nil {
		return err
	}
	q.locked(func() {
		for c := range q.source.Changes() { // they settled long ago
			c.Timing().Changed = time.Time{}
		}
		q.unverified = false
	})
	return nil
}
