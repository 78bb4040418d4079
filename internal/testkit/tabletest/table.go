// Package tabletest writes tables by hand, for tests of planning and reading that
// need files or manifest entries which no real writer would make.
package tabletest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

// Table writes a table file by file, so that a test decides what each manifest
// entry says. A row is its values with commas between them, and NULL is "-".
type Table struct {
	t        testing.TB
	Dir      string
	branch   string // the directory of its schemas and snapshots
	Store    *storetest.CountingStore
	Files    *cache.Files
	Schema   *spec.Schema
	Snapshot *spec.Snapshot
	index    string
	written  *int // files so far, in all branches
}

// New takes columns as "name TYPE", and options as "key=value" with the
// further keys "partition" and "key".
func New(t testing.TB, columns string, options ...string) *Table {
	tb := &Table{t: t, Dir: t.TempDir(), Store: storetest.Counting(local.New()), written: new(0)}
	tb.branch, tb.Files = tb.Dir, catalogtest.Files(t, tb.Store, cache.Config{})
	tb.Schema = &spec.Schema{Version: 3, ID: -1, HighestFieldID: -1, Options: map[string]string{}}
	tb.Alter(func(s *spec.Schema) {
		for _, text := range strings.Split(columns, "; ") {
			AddColumn(s, text)
		}
		for _, option := range options {
			switch key, value, _ := strings.Cut(option, "="); key {
			case "partition":
				s.PartitionKeys = strings.Split(value, ",")
			case "key":
				s.PrimaryKeys = strings.Split(value, ",")
			default:
				s.Options[key] = value
			}
		}
	})
	return tb
}

// manifestWriter has a cache of its own, so that the table's reader finds nothing in its.
func (tb *Table) manifestWriter() manifest.Dir {
	return manifest.In(catalogtest.Files(tb.t, local.New(), cache.Config{}), tb.Dir)
}

func TypeOf(text string) (t *spec.DataType) {
	if !strings.HasPrefix(text, "{") {
		text = `"` + text + `"`
	}
	must.OK(json.Unmarshal([]byte(text), &t))
	return t
}

func AddColumn(s *spec.Schema, text string) {
	name, kind, _ := strings.Cut(text, " ")
	s.HighestFieldID++
	s.Fields = append(s.Fields, spec.Field{ID: s.HighestFieldID, Name: name, Type: TypeOf(kind)})
}

func (tb *Table) Put(path string, data []byte) {
	must.Succeed(tb.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
}

func (tb *Table) Alter(change func(*spec.Schema)) {
	next := &spec.Schema{}
	must.Succeed(tb.t, json.Unmarshal(must.Get(json.Marshal(tb.Schema)), next))
	next.ID++
	change(next)
	tb.Schema = next
	tb.Put(fmt.Sprintf("%s/schema/schema-%d", tb.branch, next.ID), must.Get(json.Marshal(next)))
}

// Fork starts an empty branch.
func (tb *Table) Fork(name string, change func(*spec.Schema)) *Table {
	branch := *tb
	branch.branch, branch.Snapshot = tb.Dir+"/branch/branch-"+name, nil
	branch.Alter(change)
	return &branch
}

func BatchOf(fields []spec.Field, rows []string) *column.Batch {
	batch := &column.Batch{Len: len(rows)}
	for _, f := range fields {
		batch.Columns = append(batch.Columns, column.New(f.Type, len(rows)))
	}
	for _, row := range rows {
		for c, text := range strings.Split(row, ",") {
			if text == "-" {
				batch.Columns[c].AppendNull()
			} else {
				must.OK(column.ParseText(batch.Columns[c], text))
			}
		}
	}
	return batch
}

// File writes whole rows of one partition. With a primary key, a row ends in its
// sequence number and its kind, and rows must be in key order.
func (tb *Table) File(rows ...string) *manifest.Entry { return tb.Write(nil, "data-%d.parquet", rows) }

// ColumnFile writes some columns of an unpartitioned table with data evolution.
func (tb *Table) ColumnFile(columns string, firstRowID, sequence int64, rows ...string) *manifest.Entry {
	e := tb.Write(strings.Split(columns, ","), "data-%d.parquet", rows)
	e.File.FirstRowID, e.File.MinSequence, e.File.MaxSequence = &firstRowID, sequence, sequence
	return e
}

func (tb *Table) Write(columns []string, pattern string, rows []string) *manifest.Entry {
	s := tb.Schema
	fields := slices.Clone(s.Fields)
	if columns != nil {
		fields = nil
		for _, name := range columns {
			f, found := s.Field(name)
			if !found {
				f = spec.Field{ID: 1000, Name: name, Type: column.BigIntType}
			}
			fields = append(fields, f)
		}
	}
	values := len(fields)
	if len(s.PrimaryKeys) > 0 {
		fields = append(fields, spec.Field{ID: 1001, Name: "_SEQUENCE_NUMBER", Type: TypeOf("BIGINT NOT NULL")},
			spec.Field{ID: 1002, Name: "_VALUE_KIND", Type: TypeOf("TINYINT NOT NULL")})
	}
	batch := BatchOf(fields, rows)
	var data bytes.Buffer
	w := must.Get(parquet.NewWriter(&data, fields))
	must.Succeed(tb.t, errors.Join(w.Write(batch), w.Close()))

	pick := func(wanted []spec.Field) (vectors []*column.Vector) {
		for _, f := range wanted {
			vectors = append(vectors, batch.Columns[slices.IndexFunc(fields, func(g spec.Field) bool { return g.ID == f.ID })])
		}
		return vectors
	}
	*tb.written++
	keys := pick(plan.BucketKeys(s))
	e := &manifest.Entry{Partition: column.EncodeRow(pick(s.PartitionFields()), 0), File: manifest.FileMeta{
		Name: fmt.Sprintf(pattern, *tb.written), Size: int64(data.Len()), RowCount: int64(len(rows)), SchemaID: s.ID,
		MinKey: column.EncodeRow(keys, 0), MaxKey: column.EncodeRow(keys, len(rows)-1), WriteCols: columns,
		KeyStats: manifest.StatsOf(keys), ValueStats: manifest.StatsOf(batch.Columns[:values]), DeleteRowCount: new(int64(0)),
	}}
	if len(keys) > 0 {
		for _, kind := range batch.Columns[values+1].Ints {
			*e.File.DeleteRowCount += kind & 1
		}
	}
	tb.Put(tb.Path(e), data.Bytes())
	return e
}

func (tb *Table) Path(e *manifest.Entry) string {
	return filepath.Join(tb.Dir, must.Get(partition.New(tb.Schema).Path(e.Partition)), "bucket-0", e.File.Name)
}

// Unlink removes an entry's file, so that a read succeeds only if it skips it.
func (tb *Table) Unlink(e *manifest.Entry) *manifest.Entry {
	must.Succeed(tb.t, os.Remove(tb.Path(e)))
	return e
}

func AtLevel(level int, e *manifest.Entry) *manifest.Entry {
	moved := *e
	moved.File.Level = level
	return &moved
}

func Removal(e *manifest.Entry) *manifest.Entry {
	removed := *e
	removed.Kind = manifest.Delete
	return &removed
}

// DeleteRows makes this the only deletion vector of the next commits.
func (tb *Table) DeleteRows(e *manifest.Entry, positions ...int64) {
	vector := &deletion.Vector{}
	for _, position := range positions {
		must.Succeed(tb.t, vector.Add(position))
	}
	data, ranges, err := deletion.Encode(map[string]*deletion.Vector{e.File.Name: vector}, tb.Schema.Enabled("deletion-vectors.bitmap64"))
	must.Succeed(tb.t, err)
	*tb.written++
	name := fmt.Sprintf("index-%d", *tb.written)
	tb.Put(filepath.Join(tb.Dir, "index", name), data)
	tb.index = must.Get(tb.manifestWriter().WriteIndex(tb.t.Context(), []manifest.IndexEntry{{
		Partition: e.Partition, Type: manifest.DeletionVectors, Name: name, Size: int64(len(data)), RowCount: 1, Ranges: ranges,
	}}))
}

// Commit makes a snapshot whose time in ms is the number of files written so far.
func (tb *Table) Commit(entries ...*manifest.Entry) *spec.Snapshot {
	ctx, dir := tb.t.Context(), tb.manifestWriter()
	s := &spec.Snapshot{ID: 1, SchemaID: tb.Schema.ID, CommitKind: "APPEND", IndexManifest: tb.index, TimeMillis: int64(*tb.written)}
	if tb.Snapshot != nil {
		s.ID = tb.Snapshot.ID + 1
	}
	var err error
	s.BaseManifestList, s.BaseManifestListSize, err = dir.WriteList(ctx, must.Get(dir.List(ctx, tb.Snapshot)))
	must.Succeed(tb.t, err)
	s.DeltaManifestList, s.DeltaManifestListSize, err = dir.WriteList(ctx, must.Get(dir.Write(ctx, tb.Schema.PartitionFields(), entries, options.ManifestSize.Default)))
	must.Succeed(tb.t, err)
	tb.Put(fmt.Sprintf("%s/snapshot/snapshot-%d", tb.branch, s.ID), must.Get(json.Marshal(s)))
	tb.Snapshot = s
	return s
}

func (tb *Table) Open() catalog.Table {
	opened := must.Get(filesystem.OpenTable(tb.t.Context(), tb.Dir, tb.Files))
	opened.Refresh()
	return opened
}

func (tb *Table) View() *plan.View { return must.Get(plan.Latest(tb.t.Context(), tb.Open(), nil)) }

func (tb *Table) EmptyCache() { tb.Files = catalogtest.Files(tb.t, tb.Store, cache.Config{}) }

// Requests counts the files opened since the last Reset whose names have a prefix.
func (tb *Table) Requests(prefix string) (n int) {
	for _, call := range tb.Store.Calls() {
		if name := filepath.Base(call.Location); strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, prefix+"list") {
			n++
		}
	}
	return n
}

func (tb *Table) Where(condition string) plan.Query {
	return plan.Query{Filter: must.Get(filter.Parse(condition, tb.Schema.Fields))}
}

func (tb *Table) Expect(q plan.Query, want ...string) {
	tb.t.Helper()
	Expect(tb.t, tb.View(), q, want...)
}

func Expect(t testing.TB, view *plan.View, q plan.Query, want ...string) {
	t.Helper()
	got, err := TryLines(t, view, q)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%v where %s: got %q, %v; want %q", q.Columns, q.Filter, got, err, want)
	}
}

// Fails expects an error with this errno, where a plain error is EIO, and these words.
func (tb *Table) Fails(q plan.Query, errno syscall.Errno, words string) {
	tb.t.Helper()
	view, err := plan.Latest(tb.t.Context(), tb.Open(), nil)
	if err == nil {
		_, err = TryLines(tb.t, view, q)
	}
	got := syscall.EIO
	if refused, is := errors.AsType[*refusal.Error](err); is {
		got = refused.Errno
	}
	if err == nil || got != errno || !strings.Contains(err.Error(), words) {
		tb.t.Errorf("got %v (%v), want %q (%v)", err, got, words, errno)
	}
}

func TryLines(t testing.TB, view *plan.View, q plan.Query) ([]string, error) {
	rows, err := read.Rows(t.Context(), view, q)
	if err != nil {
		return nil, err
	}
	batches, err := ReadAll(t, rows)
	got := Lines(batches)
	if err == nil && int64(len(got)) < rows.AtLeast {
		t.Errorf("got %d rows of at least %d", len(got), rows.AtLeast)
	}
	return got, err
}

func ReadAll(t testing.TB, rows *column.Rows) (batches []*column.Batch, err error) {
	for _, split := range rows.Splits {
		r, err := split(t.Context())
		if err != nil {
			return nil, err
		}
		more, err := Drain(r)
		if err != nil {
			return nil, err
		}
		batches = append(batches, more...)
	}
	return batches, nil
}

func Drain(r column.Reader) (batches []*column.Batch, err error) {
	defer r.Close()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err != nil {
			return nil, err
		}
		batches = append(batches, batch)
	}
}

func Lines(batches []*column.Batch) (out []string) {
	for _, batch := range batches {
		for i := range batch.Len {
			values := slices.Repeat([]string{"-"}, len(batch.Columns))
			for c, v := range batch.Columns {
				if !v.IsNull(i) {
					values[c] = string(column.AppendText(nil, v, i))
				}
			}
			out = append(out, strings.Join(values, ","))
		}
	}
	return out
}

func PartitionPaths(t testing.TB, view *plan.View, q plan.Query) (paths []string) {
	for _, p := range must.Get(view.Partitions(t.Context(), q)) {
		paths = append(paths, strings.Join(p.Dirs, "/"))
	}
	return paths
}
