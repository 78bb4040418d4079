package blobdir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

var (
	errCutOff   = errors.New("it was cut off while it was being written")
	errChanged  = errors.New("someone else changed it in the table while this change was waiting for a mount")
	errDataLost = errors.New("its staged bytes are missing or short")
)

// recovery rebuilds the queues from staging.
type recovery struct {
	m      *Manager
	files  map[uint64]*file
	losses map[*queue][]loss
}

// recover needs no table. Each queue is compared with its own by verify.
func (m *Manager) recover() error {
	r := &recovery{m: m, files: map[uint64]*file{}, losses: map[*queue][]loss{}}
	for _, record := range m.store.Records() { // entries come first, and batches in order
		var err error
		switch {
		case strings.HasPrefix(record.Key, changePrefix):
			err = r.loadEntry(record)
		case strings.HasPrefix(record.Key, batchPrefix):
			err = r.loadBatch(record)
		default:
			err = errors.New("it is of an unknown kind")
		}
		if err != nil {
			return fmt.Errorf("state directory %s: record %q: %w", m.config.StateDir, record.Key, err)
		}
	}
	for _, q := range m.allQueues() {
		clear(q.unsaved)
		q.working = true // not before all of it is in place
		if err := q.abandon(r.losses[q]); err != nil {
			return err
		}
	}
	for _, q := range m.allQueues() {
		m.background(q.work)
	}
	return nil
}

func (r *recovery) queue(to target, column string) *queue {
	q := r.m.queue(to, column)
	r.m.setActive(q, true)
	return q
}

// note keeps new serial numbers above those that staging has.
func (r *recovery) note(serials ...uint64) {
	r.m.serial.Store(max(r.m.serial.Load(), slices.Max(serials)))
}

func dataByID(record staging.Record) map[uint64]*staging.Data {
	data := make(map[uint64]*staging.Data, len(record.Data))
	for _, d := range record.Data {
		data[d.ID()] = d
	}
	return data
}

// bind gives a change its data and its file.
func (r *recovery) bind(q *queue, c *change, data map[uint64]*staging.Data) error {
	r.note(c.Serial, c.File)
	if c.Origin != nil {
		r.note(c.Origin.Serial, c.Origin.Batch)
	}
	c.data = data[c.Data]
	switch {
	case !slices.Contains([]kind{putFile, putNull, removeFile, putRow, removeRow, renameRow}, c.Kind):
		return fmt.Errorf("%q is an unknown kind of change", c.Kind)
	case c.Kind != putFile:
		return nil
	case c.data == nil && (c.Data != 0 || c.Serial != 0 && c.Origin == nil):
		return fmt.Errorf("the change to %q names no bytes", c.Path)
	}
	if c.file = r.files[c.File]; c.file != nil {
		return nil
	}
	c.file = q.newFile()
	c.file.id, c.file.origin, r.files[c.File] = c.File, c.Origin, c.file
	if c.Serial != 0 {
		c.file.current, c.file.closed = c.content(), new(c.content())
	}
	return nil
}

func (r *recovery) loadEntry(record staging.Record) error {
	var stored entryRecord
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return err
	}
	q, c, data := r.queue(stored.Target, stored.Column), &stored.change, dataByID(record)
	if err := r.bind(q, c, data); err != nil {
		return err
	}
	e := c.entry()
	e.file, q.unverified = c.file, true
	q.put(e)
	e.changed = time.Time{}
	if e.file == nil {
		return nil
	}
	e.file.retain()
	if e.file.origin != nil {
		q.register(e.file)
	}
	if d := data[stored.Unclosed]; d != nil {
		d.Hold()
		// A version that was closed before those writes began is still committed.
		r.losses[q] = append(r.losses[q], loss{entry: e, path: e.path, keepsEntry: c.Serial != 0, cause: errCutOff, data: d, size: d.Size()})
	}
	if c.data != nil && c.data.Size() < c.Size {
		c.data.Hold()
		r.losses[q] = append(r.losses[q], loss{entry: e, path: e.path, cause: errDataLost, data: c.data, size: c.data.Size()})
	}
	return nil
}

func (r *recovery) loadBatch(record staging.Record) error {
	var stored batchRecord
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return err
	}
	if stored.Receipt == nil {
		return errors.New("it has no receipt")
	}
	q, b, data := r.queue(stored.Target, stored.Column), newBatch(stored), dataByID(record)
	r.note(b.ID)
	q.unverified = true
	for _, c := range b.Changes {
		if err := r.bind(q, c, data); err != nil {
			return err
		}
		if b.Landed.IsZero() && c.data != nil {
			c.data.Hold()
		}
		// A file with no entry is known from its batches alone, and holds no data of its own.
		if f := c.file; f != nil && f.entry() == nil {
			f.path, f.name, f.stale = cmp.Or(c.Shown, c.Path), c.Name, errReplaced
			f.origin = &origin{Path: f.path, Serial: c.Serial, Batch: b.ID}
		}
	}
	for _, earlier := range q.unconfirmed {
		for _, c := range earlier.Changes {
			if f := c.file; f != nil && f.entry() == nil && b.paths[f.path] && !b.files[f.id] && !b.Landed.IsZero() {
				f.unlinked = true
			}
		}
	}
	if b.Landed.IsZero() {
		q.flying = b
	} else {
		q.unconfirmed = append(q.unconfirmed, b)
	}
	return nil
}

// verify finds out what became of a recovered queue's commits, and sets aside
// the changes whose ground has shifted since. It needs the turn.
func (q *queue) verify(ctx context.Context) error {
	if !q.unverified {
		return nil
	}
	table, err := q.findTable(ctx)
	if err != nil {
		return err
	}
	if q.flying != nil {
		switch landed, err := commit.Landed(ctx, table, q.flying.Receipt); {
		case errors.Is(err, commit.ErrUndecidable):
			if err := q.abandonFlying(err); err != nil {
				return err
			}
		case err != nil:
			return err
		case landed:
			if err := q.land(ctx, table); err != nil {
				return err
			}
		default:
			q.locked(func() { q.ground(false) })
		}
	}
	if err := q.recheck(ctx, allNow); err != nil {
		return err
	}
	ix, err := q.latestIndex(ctx, table)
	if err != nil {
		return err
	}
	q.mu.Lock()
	entries := slices.Collect(maps.Values(q.entries))
	q.mu.Unlock()
	// Nobody else changes entries before the queue is verified.
	causes := map[*entry]error{}
	for _, e := range entries {
		if causes[e], err = q.verifyEntry(ctx, ix, e); err != nil {
			return err
		}
	}
	var losses []loss
	q.locked(func() {
		for e, cause := range causes {
			if cause != nil {
				losses = append(losses, lossOf(e, cause))
			}
			e.changed = time.Time{}
		}
	})
	if err := q.abandon(losses); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unverified = false
	return nil
}

// verifyEntry returns why an entry must not be committed, if so, and finds its file's origin again.
func (q *queue) verifyEntry(ctx context.Context, ix *blobindex.Index, e *entry) (cause, err error) {
	if !e.fresh && e.kind != renameRow {
		committed, err := lookupFile(ctx, ix, e.path)
		if err != nil {
			return nil, err
		}
		version := versionOf(committed)
		if version != e.replaces && (version != "" || e.kind != removeFile && e.kind != removeRow) && e.kind != putRow {
			return errChanged, nil
		}
	}
	f := e.file
	if f == nil || f.origin == nil {
		return nil, nil
	}
	committed, err := lookupFile(ctx, ix, f.origin.Path)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if versionOf(committed) == f.origin.Version && committed != nil {
		found := *f.origin
		found.value, f.origin = committed.File, &found
	} else if f.borrows() {
		return errSourceGone, nil
	}
	return nil, nil
}
