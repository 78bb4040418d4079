package hive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
)

// heartbeatsPerTimeout leaves time for several heartbeats to fail, and for a metastore whose timeout is shorter than we were told.
const heartbeatsPerTimeout = 20

// lock is an exclusive lock of a table, as in Paimon's HiveCatalogLock.
type lock struct {
	*registry
	table catalog.Identifier

	agent string // finds our request if its reply is lost; empty until it is sent
	id    int64  // 0 until the reply
}

func (r *registry) NewLock(id catalog.Identifier) metastore.Lock {
	return &lock{registry: r, table: id}
}

// Try keeps a place in the metastore's queue, for which each check counts as a heartbeat.
func (l *lock) Try(ctx context.Context) (bool, error) {
	m, request := checkLock, record{1: l.id}
	if l.id == 0 {
		user, err := l.owner(ctx)
		if err != nil {
			return false, err
		}
		hostname, _ := os.Hostname()
		l.agent = "paimonfs-" + uuid.NewString()
		component := record{1: lockExclusive, 2: lockOnTable, 3: l.table.Database, 4: l.table.Object}
		m, request = requestLock, record{1: thriftvalue.ListOf(component), 3: user, 4: hostname, 5: l.agent}
	}
	result, err := l.call(ctx, m, record{1: request})
	if err != nil {
		return false, err
	}
	response := result.Struct(returned)
	l.id = thriftvalue.Get[int64](response, 1)
	state := thriftvalue.Get[int32](response, 2)
	if state != lockAcquired && state != lockWaiting {
		return false, l.monitor.Answered(nil, fmt.Sprintf("the lock is not granted (state %d) %s", state, response.Text(3)))
	}
	return state == lockAcquired, nil
}

func (l *lock) Keep(ctx context.Context) error {
	timeout := l.settings.lockTimeout
	for safeUntil := time.Now().Add(timeout / 2); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(timeout / heartbeatsPerTimeout):
		}
		sent := time.Now()
		bounded, cancel := context.WithDeadline(ctx, safeUntil)
		_, err := l.call(bounded, heartbeat, record{1: record{1: l.id}})
		cancel()
		switch {
		case err == nil:
			safeUntil = sent.Add(timeout / 2)
		case ctx.Err() == nil && (errors.Is(err, errNoLock) || !time.Now().Before(safeUntil)):
			return fmt.Errorf("%w: its heartbeat failed: %w", metastore.ErrLockLost, err)
		}
	}
}

func (l *lock) Release(ctx context.Context) error {
	if l.id == 0 && l.agent != "" {
		result, err := l.call(ctx, showLocks, record{1: record{1: l.table.Database, 2: l.table.Object}})
		if err != nil {
			return err
		}
		const lockID, agentInfo = 1, 13
		for _, shown := range thriftvalue.Items[record](result.Struct(returned), 1) {
			if shown.Text(agentInfo) == l.agent {
				l.id = thriftvalue.Get[int64](shown, lockID)
			}
		}
	}
	if l.id == 0 {
		return nil
	}
	if _, err := l.call(ctx, unlock, record{1: record{1: l.id}}); !errors.Is(err, errNoLock) {
		return err
	}
	return nil
}
