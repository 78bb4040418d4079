package blobdir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/staging"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

var (
	errCutOff   = errors.New("it was cut off while it was being written")
	errChanged  = errors.New("someone else changed it in the table while this change was waiting for a mount")
	errDataLost = errors.New("its staged bytes are missing or short")
)

// loader rebuilds the overlays from their records. Each is compared with its table later, by Verify.
type loader struct {
	m      *Manager
	files  map[uint64]*file
	losses map[*overlay][]outbox.Loss
	serial uint64 // the highest in any record
}

// Loader returns what the outbox needs to recover this package's records.
func (m *Manager) Loader() outbox.Loader {
	return &loader{m: m, files: map[uint64]*file{}, losses: map[*overlay][]outbox.Loss{}}
}

func (*loader) Kind() outbox.Kind { return blobWrites }

func (r *loader) Finish() (serial uint64, err error) {
	for _, o := range r.m.allOverlays() {
		clear(o.unsaved)
		if err := o.queue.Abandon(r.losses[o]); err != nil {
			return 0, err
		}
	}
	return r.serial, nil
}

func dataByID(record staging.Record) map[uint64]*staging.Data {
	data := make(map[uint64]*staging.Data, len(record.Data))
	for _, d := range record.Data {
		data[d.ID()] = d
	}
	return data
}

// bind gives a change its data, and returns its file, if it has one.
func (r *loader) bind(o *overlay, c *blobplan.Change, data map[uint64]*staging.Data) (*file, error) {
	if r.serial = max(r.serial, c.Serial, c.File); c.Origin != nil {
		r.serial = max(r.serial, c.Origin.Serial, c.Origin.Batch)
	}
	for _, label := range c.Labels {
		r.serial = max(r.serial, label.Serial)
	}
	c.Staged = data[c.Data]
	switch {
	case !c.Kind.Known():
		return nil, fmt.Errorf("%q is an unknown kind of change", c.Kind)
	case c.Kind != blobplan.PutFile:
		return nil, nil
	case c.Staged == nil && (c.Data != 0 || c.Serial != 0 && c.Origin == nil):
		return nil, fmt.Errorf("the change to %q names no bytes", c.Path)
	}
	if f := r.files[c.File]; f != nil {
		return f, nil
	}
	f := o.newFile()
	f.id, f.origin, r.files[c.File] = c.File, c.Origin, f
	if c.Serial != 0 {
		f.current, f.closed = contentOf(c), new(contentOf(c))
	}
	return f, nil
}

func (r *loader) LoadChange(record staging.Record) (_ *outbox.Queue, err error) {
	var stored entryRecord
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return nil, err
	}
	o, c, data := r.m.overlay(stored.Target, stored.Column), &stored.Change, dataByID(record)
	e := entryOf(c)
	if e.file, err = r.bind(o, c, data); err != nil {
		return nil, err
	}
	if o.put(e); e.file == nil {
		return o.queue, nil
	}
	e.file.labels = c.Labels
	e.file.retain()
	if e.file.origin != nil {
		o.register(e.file)
	}
	if d := data[stored.Unclosed]; d != nil {
		// A version that was closed before those writes began is still committed.
		r.losses[o] = append(r.losses[o], loss{entry: e, keepsEntry: c.Serial != 0, cause: errCutOff, data: d, size: d.Size()}.forOutbox())
	}
	if c.Staged != nil && c.Staged.Size() < c.Size {
		r.losses[o] = append(r.losses[o], loss{entry: e, cause: errDataLost, data: c.Staged, size: c.Staged.Size()}.forOutbox())
	}
	return o.queue, nil
}

func (r *loader) LoadBatch(record staging.Record, header outbox.BatchInfo) (*outbox.Queue, outbox.Batch, error) {
	var stored batchRecord
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return nil, nil, err
	}
	o, data := r.m.overlay(header.Target, stored.Column), dataByID(record)
	b := o.newBatch()
	b.id, b.Placements, b.committed = header.ID, stored.Placements, header.Committed
	for _, c := range stored.Changes {
		f, err := r.bind(o, c, data)
		if err != nil {
			return nil, nil, err
		}
		if b.add(c, f); !b.committed && c.Staged != nil {
			c.Staged.Hold()
		}
		// A file with no entry is known from its batches alone, and holds no data of its own.
		if f != nil && f.entry() == nil {
			f.path, f.name, f.stale = cmp.Or(c.Shown, c.Path), c.Name, errReplaced
			f.origin = &blobplan.Origin{Path: f.path, Serial: c.Serial, Batch: b.id}
		}
	}
	if !b.committed {
		o.active = b
		return o.queue, b, nil
	}
	for _, f := range r.files { // a file of an earlier batch has lost its name if this batch changed that path
		if f.overlay == o && f.entry() == nil && b.paths[f.path] && b.files[f.id] == nil {
			f.unlinked = true
		}
	}
	return o.queue, b, nil
}

// Verify implements outbox.Source. Nobody changes the entries until it has returned.
func (o *overlay) Verify(ctx context.Context, table catalog.Table) (losses []outbox.Loss, err error) {
	ix, err := o.latestIndex(ctx, table)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	o.locked(func() { entries = slices.Collect(maps.Values(o.entries)) })
	causes := map[*entry]error{}
	for _, e := range entries {
		if causes[e], err = o.verifyEntry(ctx, ix, e); err != nil {
			return nil, err
		}
	}
	o.locked(func() {
		for e, cause := range causes {
			if cause != nil {
				losses = append(losses, e.Loss(cause))
			}
		}
	})
	return losses, nil
}

// verifyEntry returns why an entry must not be committed, if so, and finds its file's origin again.
func (o *overlay) verifyEntry(ctx context.Context, ix *blobindex.Index, e *entry) (cause, err error) {
	if !e.fresh && e.kind != blobplan.RenameRow {
		committed, err := blobplan.LookupFile(ctx, ix, e.path)
		if err != nil {
			return nil, err
		}
		version := blobplan.VersionOf(committed)
		if version != e.replaces && (version != "" || e.kind != blobplan.RemoveFile && e.kind != blobplan.RemoveRow) && e.kind != blobplan.PutRow {
			return errChanged, nil
		}
	}
	f := e.file
	if f == nil || f.origin == nil {
		return nil, nil
	}
	committed, err := blobplan.LookupFile(ctx, ix, f.origin.Path)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if blobplan.VersionOf(committed) == f.origin.Version && committed != nil {
		found := *f.origin
		found.Value, f.origin = committed.File, &found
	} else if f.usesOrigin() {
		return blobplan.ErrSourceGone, nil
	}
	return nil, nil
}
