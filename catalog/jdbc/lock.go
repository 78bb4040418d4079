package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// lease is how long our row holds the lock. Each row has its own; Java's is its
	// lock-acquire-timeout. It is short, because writers wait for it after a crash.
	lease = 2 * time.Minute
	// leaseMargin is for a request that is on its way when the work is cancelled.
	leaseMargin = 30 * time.Second

	// Any two time zones differ by a multiple of zoneStep, and by at most maxZoneGap.
	zoneStep   = 15 * time.Minute
	maxZoneGap = 26 * time.Hour

	deleteLock statement = "DELETE FROM paimon_distributed_locks WHERE lock_id = ? AND acquired_at = ? AND expire_time_seconds = ?"
)

// lock is a row of paimon_distributed_locks, as in Paimon's JdbcCatalogLock.
type lock struct {
	*registry
	id string

	acquiredAt time.Time // by the server's clock; zero unless our row may exist
	asked      time.Time // by ours, just before
}

func (r *registry) NewLock(id catalog.Identifier) metastore.Lock {
	return &lock{registry: r, id: r.key + "." + id.Database + "." + id.Object}
}

func (l *lock) Try(ctx context.Context) (held bool, err error) {
	l.asked = time.Now()
	err = l.db.transact(ctx, func(t *transaction) (err error) {
		held, err = l.insert(t)
		return err
	})
	if err == nil || errors.Is(err, storage.ErrUnavailable) {
		return held && err == nil, err
	}
	l.acquiredAt = time.Time{}
	switch {
	case errors.Is(err, errNoTable): // no writer has needed it yet
		if err := l.create(ctx, statement(fmt.Sprintf(createLocks, l.lockKeyLength))); err != nil {
			return false, err
		}
		return l.Try(ctx)
	case errors.Is(err, catalog.ErrExists), errors.Is(err, errDeadlock):
		return false, nil
	}
	return false, err
}

// insert adds our row, unless another writer's is there and has time left.
func (l *lock) insert(t *transaction) (bool, error) {
	var now, acquiredAt time.Time
	var seconds int64
	taken, err := t.scan([]any{&acquiredAt, &seconds}, "SELECT acquired_at, expire_time_seconds FROM paimon_distributed_locks WHERE lock_id = ?", l.id)
	if err == nil {
		_, err = t.scan([]any{&now}, "SELECT LOCALTIMESTAMP")
	}
	if err == nil && taken {
		if !l.db.dialect.expired(now.Sub(acquiredAt), time.Duration(seconds)*time.Second) {
			return false, nil
		}
		err = t.exec(deleteLock, l.id, acquiredAt, seconds)
	}
	if err == nil {
		err = t.exec("INSERT INTO paimon_distributed_locks (lock_id, acquired_at, expire_time_seconds) VALUES (?, ?, ?)", l.id, now, int64(lease.Seconds()))
	}
	if err == nil {
		l.acquiredAt = now
	}
	return err == nil, err
}

// expired judges a lock by its apparent age. In PostgreSQL that is off by hours if its writer is
// in another time zone than we were told; so there it trusts only what no zone changes.
func (d *dialect) expired(age, lease time.Duration) bool {
	const slack = time.Minute // a lock can be newer than the transaction that sees it
	if !d.zoneless || lease+2*slack >= zoneStep {
		return age > lease
	}
	sinceStep := (age%zoneStep + zoneStep) % zoneStep
	return age > lease+maxZoneGap || sinceStep > lease && sinceStep < zoneStep-slack
}

func (l *lock) Keep(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(time.Until(l.asked.Add(lease - leaseMargin))):
		return fmt.Errorf("%w: the change took more than %v", metastore.ErrLockLost, lease-leaseMargin)
	}
}

// Release deletes only our own row, and not that of a writer who found it expired.
func (l *lock) Release(ctx context.Context) error {
	for !l.acquiredAt.IsZero() {
		if err := l.db.exec(ctx, deleteLock, l.id, l.acquiredAt, int64(lease.Seconds())); !errors.Is(err, errDeadlock) {
			return err
		}
	}
	return nil
}
