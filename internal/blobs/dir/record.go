package blobdir

import (
	"github.com/paimonfs/paimonfs/internal/write/staging"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// The JSON of the types in this file is part of the staging format, which later
// releases must read. docs/staging.md describes it.

type entryRecord struct {
	Target outbox.Target `json:"target"`
	Column string        `json:"column"`
	blobplan.Change
	Unclosed uint64 `json:"unclosed,omitempty"` // the data of writes since the last close
}

// batchRecord is our members of a batch's record, beside the outbox's.
type batchRecord struct {
	Column     string               `json:"column"`
	Changes    []*blobplan.Change   `json:"changes"`
	Placements []blobplan.Placement `json:"placements,omitempty"`
}

// dirRecord is what only this mount knows of a directory.
type dirRecord struct {
	Made     bool   `json:"made,omitempty"`     // it exists although the table may have no file in it
	Spelling string `json:"spelling,omitempty"` // the name that a partition directory was made with
}

// freeze returns what committing an entry would do now. It needs overlay.mu.
func (e *entry) freeze() *blobplan.Change {
	c := &blobplan.Change{Kind: e.kind, Path: e.path, Name: e.name, Replaces: e.replaces, Fresh: e.fresh, Moved: e.moved, RenamedFrom: e.from, AssumedFree: e.assumedFree}
	f := e.file
	if f == nil {
		c.Serial, c.Seconds, c.Nanos = e.serial, e.timing.Changed.Unix(), int64(e.timing.Changed.Nanosecond())
		return c
	}
	c.File, c.Origin, c.Labels = f.id, f.origin, f.labels
	if v := f.closed; v != nil {
		c.Serial, c.Staged, c.Size, c.Seconds, c.Nanos = v.serial, v.data, v.size, v.modTime.Unix(), int64(v.modTime.Nanosecond())
		c.Partial = v.buildsOn(f.origin)
	}
	if c.Staged != nil {
		c.Data = c.Staged.ID()
	}
	return c
}

func (o *overlay) entryRecord(e *entry) staging.Record {
	value := entryRecord{Target: o.target, Column: o.column, Change: *e.freeze()}
	record := staging.Record{Key: o.key + e.path}
	if value.Staged != nil {
		record.Data = append(record.Data, value.Staged)
	}
	if f := e.file; f != nil && f.dirty() {
		value.Unclosed, record.Data = f.current.data.ID(), append(record.Data, f.current.data)
	}
	record.Value = outbox.JSON(value)
	return record
}

// contentOf returns the version of a file that a change has.
func contentOf(c *blobplan.Change) content {
	v := content{data: c.Staged, size: c.Size, modTime: c.ModTime(), serial: c.Serial}
	if !c.Partial && c.Staged != nil {
		v.emptied = c.Serial
	}
	return v
}

// entryOf returns the entry that a change was made from, without its file.
func entryOf(c *blobplan.Change) *entry {
	return &entry{path: c.Path, name: c.Name, kind: c.Kind, replaces: c.Replaces, fresh: c.Fresh, moved: c.Moved, from: c.RenamedFrom, serial: c.Serial}
}
