package blobdir

import (
	"encoding/json"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// The JSON of the types in this file is part of the staging format, which later
// releases must read. docs/staging.md describes it.

const (
	changePrefix = "change/"
	batchPrefix  = "commit/"
)

// target is one BLOB column of one incarnation of a table.
type target struct {
	Table    catalog.Identifier `json:"table"`
	Branch   string             `json:"branch,omitempty"`
	Identity string             `json:"identity"`
	Field    int                `json:"field"`
}

type kind string

const (
	putFile    kind = "put"
	putNull    kind = "null"
	removeFile kind = "remove"
	// The rest are for the directories of ARRAY rows.
	putRow    kind = "mkdir"
	removeRow kind = "rmdir"
	renameRow kind = "rename"
)

// origin is the committed value that a file last was. It does not change: a file is given another.
type origin struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	Serial  uint64 `json:"serial"`           // of the content that was committed
	Batch   uint64 `json:"commit,omitempty"` // that committed it, if we did

	value *blobindex.File // nil if it could not be found again
}

// change is an entry at one moment.
type change struct {
	Kind        kind   `json:"kind"`
	Path        string `json:"path"`
	Name        string `json:"name,omitempty"`
	Replaces    string `json:"replaces,omitempty"`
	Fresh       bool   `json:"fresh,omitempty"`
	Moved       bool   `json:"moved,omitempty"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	Serial      uint64 `json:"serial,omitempty"` // 0 for a file that has never been closed

	File    uint64  `json:"file,omitempty"`
	Data    uint64  `json:"data,omitempty"` // 0 means the bytes of Origin
	Size    int64   `json:"size,omitempty"`
	Seconds int64   `json:"mtime,omitempty"`
	Nanos   int64   `json:"mtime_ns,omitempty"`
	Origin  *origin `json:"origin,omitempty"`
	Partial bool    `json:"partial,omitempty"` // it builds on what the table had, and is no whole new file

	// In a batch: where the last attempt put it, and what it is shown as since.
	Placed  int    `json:"placed,omitempty"`  // counts from 1 in batchRecord.Placements; 0 is nowhere
	Element int    `json:"element,omitempty"` // its index, in an ARRAY
	Shown   string `json:"shown,omitempty"`

	file        *file
	data        *staging.Data
	assumedFree time.Time // as in entry
}

func (c *change) modTime() time.Time { return time.Unix(c.Seconds, c.Nanos) }

func (c *change) content() content {
	v := content{data: c.data, size: c.Size, modTime: c.modTime(), serial: c.Serial}
	if !c.Partial && c.data != nil {
		v.emptied = c.Serial
	}
	return v
}

// entry returns the entry that c was made from, without its file.
func (c *change) entry() *entry {
	return &entry{path: c.Path, name: c.Name, kind: c.Kind, replaces: c.Replaces, fresh: c.Fresh, moved: c.Moved, from: c.RenamedFrom, serial: c.Serial}
}

// placement is a row that an attempt wrote, or left as it was.
type placement struct {
	Row      int64  `json:"row"` // its id or, if Appended, its place among the receipt's
	Appended bool   `json:"appended,omitempty"`
	Was      string `json:"was,omitempty"`  // the version that it had
	Kept     []int  `json:"kept,omitempty"` // for each element of an ARRAY, the index that it had, or -1
}

type entryRecord struct {
	Target target `json:"target"`
	Column string `json:"column"`
	change
	Unclosed uint64 `json:"unclosed,omitempty"` // the data of writes since the last close
}

type batchRecord struct {
	Target     target          `json:"target"`
	Column     string          `json:"column"`
	ID         uint64          `json:"id"`
	Changes    []*change       `json:"changes"`
	Placements []placement     `json:"placements,omitempty"`
	Receipt    *commit.Receipt `json:"receipt"`
	Landed     time.Time       `json:"landed,omitzero"`
}

// dirRecord is what only this mount knows of a directory.
type dirRecord struct {
	Made     bool   `json:"made,omitempty"`     // it exists although the table may have no file in it
	Spelling string `json:"spelling,omitempty"` // the name that a partition directory was made with
}

// freeze returns what committing an entry would do now. It needs q.mu.
func (e *entry) freeze() *change {
	c := &change{Kind: e.kind, Path: e.path, Name: e.name, Replaces: e.replaces, Fresh: e.fresh, Moved: e.moved, RenamedFrom: e.from, assumedFree: e.assumedFree}
	f := e.file
	if f == nil {
		c.Serial, c.Seconds, c.Nanos = e.serial, e.changed.Unix(), int64(e.changed.Nanosecond())
		return c
	}
	c.File, c.file, c.Origin = f.id, f, f.origin
	if v := f.closed; v != nil {
		c.Serial, c.data, c.Size, c.Seconds, c.Nanos = v.serial, v.data, v.size, v.modTime.Unix(), int64(v.modTime.Nanosecond())
		c.Partial = v.buildsOn(f.origin)
	}
	if c.data != nil {
		c.Data = c.data.ID()
	}
	return c
}

func (q *queue) entryRecord(e *entry) staging.Record {
	value := entryRecord{Target: q.target, Column: q.column, change: *e.freeze()}
	record := staging.Record{Key: q.key + e.path}
	if value.data != nil {
		record.Data = append(record.Data, value.data)
	}
	if f := e.file; f != nil && f.dirty {
		value.Unclosed, record.Data = f.current.data.ID(), append(record.Data, f.current.data)
	}
	record.Value = mustJSON(value)
	return record
}

func (b *batch) record() staging.Record {
	record := staging.Record{Key: b.key(), Value: mustJSON(b.batchRecord)}
	for _, c := range b.Changes {
		if c.data != nil {
			record.Data = append(record.Data, c.data)
		}
	}
	return record
}

func mustJSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the types above always encode
	}
	return text
}
