package read_test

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

// table writes a table file by file, so that a test decides what each manifest
// entry says. A row is its values with commas between them, and NULL is "-".
type table struct {
	t        testing.TB
	dir      string
	branch   string // the directory of its schemas and snapshots
	store    *storetest.CountingStore
	files    *cache.Files
	schema   *spec.Schema
	snapshot *spec.Snapshot
	index    string
	written  *int // files so far, in all branches
}

// newTable takes columns as "name TYPE", and options as "key=value" with the
// further keys "partition" and "key".
func newTable(t testing.TB, columns string, options ...string) *table {
	tb := &table{t: t, dir: t.TempDir(), store: storetest.Counting(local.New()), written: new(0)}
	tb.branch, tb.files = tb.dir, catalogtest.Files(t, tb.store, cache.Config{})
	tb.schema = &spec.Schema{Version: 3, ID: -1, HighestFieldID: -1, Options: map[string]string{}}
	tb.alter(func(s *spec.Schema) {
		for _, text := range strings.Split(columns, "; ") {
			addColumn(s, text)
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
func (tb *table) manifestWriter() manifest.Dir {
	return manifest.In(catalogtest.Files(tb.t, local.New(), cache.Config{}), tb.dir)
}

func typeOf(text string) (t *spec.DataType) {
	if !strings.HasPrefix(text, "{") {
		text = `"` + text + `"`
	}
	must.OK(json.Unmarshal([]byte(text), &t))
	return t
}

func addColumn(s *spec.Schema, text string) {
	name, kind, _ := strings.Cut(text, " ")
	s.HighestFieldID++
	s.Fields = append(s.Fields, spec.Field{ID: s.HighestFieldID, Name: name, Type: typeOf(kind)})
}

func (tb *table) put(path string, data []byte) {
	must.Succeed(tb.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
}

func (tb *table) alter(change func(*spec.Schema)) {
	next := &spec.Schema{}
	must.Succeed(tb.t, json.Unmarshal(must.Get(json.Marshal(tb.schema)), next))
	next.ID++
	change(next)
	tb.schema = next
	tb.put(fmt.Sprintf("%s/schema/schema-%d", tb.branch, next.ID), must.Get(json.Marshal(next)))
}

// fork starts an empty branch.
func (tb *table) fork(name string, change func(*spec.Schema)) *table {
	branch := *tb
	branch.branch, branch.snapshot = tb.dir+"/branch/branch-"+name, nil
	branch.alter(change)
	return &branch
}

func batchOf(fields []spec.Field, rows []string) *column.Batch {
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

// file writes whole rows of one partition. With a primary key, a row ends in its
// sequence number and its kind, and rows must be in key order.
func (tb *table) file(rows ...string) *manifest.Entry { return tb.write(nil, "data-%d.parquet", rows) }

// slice writes some columns of an unpartitioned table with data evolution.
func (tb *table) slice(columns string, firstRowID, sequence int64, rows ...string) *manifest.Entry {
	e := tb.write(strings.Split(columns, ","), "data-%d.parquet", rows)
	e.File.FirstRowID, e.File.MinSequence, e.File.MaxSequence = &firstRowID, sequence, sequence
	return e
}

func (tb *table) write(columns []string, pattern string, rows []string) *manifest.Entry {
	s := tb.schema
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
		fields = append(fields, spec.Field{ID: 1001, Name: "_SEQUENCE_NUMBER", Type: typeOf("BIGINT NOT NULL")},
			spec.Field{ID: 1002, Name: "_VALUE_KIND", Type: typeOf("TINYINT NOT NULL")})
	}
	batch := batchOf(fields, rows)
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
	tb.put(tb.path(e), data.Bytes())
	return e
}

func (tb *table) path(e *manifest.Entry) string {
	return filepath.Join(tb.dir, must.Get(partition.New(tb.schema).Path(e.Partition)), "bucket-0", e.File.Name)
}

// ghost removes an entry's file, so that a read succeeds only if it skips it.
func (tb *table) ghost(e *manifest.Entry) *manifest.Entry {
	must.Succeed(tb.t, os.Remove(tb.path(e)))
	return e
}

func atLevel(level int, e *manifest.Entry) *manifest.Entry {
	moved := *e
	moved.File.Level = level
	return &moved
}

func removal(e *manifest.Entry) *manifest.Entry {
	removed := *e
	removed.Kind = manifest.Delete
	return &removed
}

// deleteRows makes this the only deletion vector of the next commits.
func (tb *table) deleteRows(e *manifest.Entry, positions ...int64) {
	vector := &deletion.Vector{}
	for _, position := range positions {
		must.Succeed(tb.t, vector.Add(position))
	}
	data, ranges, err := deletion.Encode(map[string]*deletion.Vector{e.File.Name: vector}, tb.schema.Enabled("deletion-vectors.bitmap64"))
	must.Succeed(tb.t, err)
	*tb.written++
	name := fmt.Sprintf("index-%d", *tb.written)
	tb.put(filepath.Join(tb.dir, "index", name), data)
	tb.index = must.Get(tb.manifestWriter().WriteIndex(tb.t.Context(), []manifest.IndexEntry{{
		Partition: e.Partition, Type: manifest.DeletionVectors, Name: name, Size: int64(len(data)), RowCount: 1, Ranges: ranges,
	}}))
}

// commit makes a snapshot whose time in ms is the number of files written so far.
func (tb *table) commit(entries ...*manifest.Entry) *spec.Snapshot {
	ctx, dir := tb.t.Context(), tb.manifestWriter()
	s := &spec.Snapshot{ID: 1, SchemaID: tb.schema.ID, CommitKind: "APPEND", IndexManifest: tb.index, TimeMillis: int64(*tb.written)}
	if tb.snapshot != nil {
		s.ID = tb.snapshot.ID + 1
	}
	var err error
	s.BaseManifestList, s.BaseManifestListSize, err = dir.WriteList(ctx, must.Get(dir.List(ctx, tb.snapshot)))
	must.Succeed(tb.t, err)
	s.DeltaManifestList, s.DeltaManifestListSize, err = dir.WriteList(ctx, must.Get(dir.Write(ctx, tb.schema.PartitionFields(), entries, options.ManifestSize.Default)))
	must.Succeed(tb.t, err)
	tb.put(fmt.Sprintf("%s/snapshot/snapshot-%d", tb.branch, s.ID), must.Get(json.Marshal(s)))
	tb.snapshot = s
	return s
}

func (tb *table) open() catalog.Table {
	opened := must.Get(filesystem.OpenTable(tb.t.Context(), tb.dir, tb.files))
	opened.Refresh()
	return opened
}

func (tb *table) view() *plan.View { return must.Get(plan.Latest(tb.t.Context(), tb.open(), nil)) }

// forget empties the cache.
func (tb *table) forget() { tb.files = catalogtest.Files(tb.t, tb.store, cache.Config{}) }

// requests counts the files opened since the last Reset whose names have a prefix.
func (tb *table) requests(prefix string) (n int) {
	for _, call := range tb.store.Calls() {
		if name := filepath.Base(call.Location); strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, prefix+"list") {
			n++
		}
	}
	return n
}

func (tb *table) where(condition string) plan.Query {
	return plan.Query{Filter: must.Get(filter.Parse(condition, tb.schema.Fields))}
}

func (tb *table) expect(q plan.Query, want ...string) {
	tb.t.Helper()
	expect(tb.t, tb.view(), q, want...)
}

func expect(t testing.TB, view *plan.View, q plan.Query, want ...string) {
	t.Helper()
	got, err := tryLines(t, view, q)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%v where %s: got %q, %v; want %q", q.Columns, q.Filter, got, err, want)
	}
}

// fails expects an error with this errno, where a plain error is EIO, and these words.
func (tb *table) fails(q plan.Query, errno syscall.Errno, words string) {
	tb.t.Helper()
	view, err := plan.Latest(tb.t.Context(), tb.open(), nil)
	if err == nil {
		_, err = tryLines(tb.t, view, q)
	}
	got := syscall.EIO
	if refused, is := errors.AsType[*refusal.Error](err); is {
		got = refused.Errno
	}
	if err == nil || got != errno || !strings.Contains(err.Error(), words) {
		tb.t.Errorf("got %v (%v), want %q (%v)", err, got, words, errno)
	}
}

func tryLines(t testing.TB, view *plan.View, q plan.Query) ([]string, error) {
	rows, err := read.Rows(t.Context(), view, q)
	if err != nil {
		return nil, err
	}
	batches, err := readAll(t, rows)
	got := lines(batches)
	if err == nil && int64(len(got)) < rows.AtLeast {
		t.Errorf("got %d rows of at least %d", len(got), rows.AtLeast)
	}
	return got, err
}

func readAll(t testing.TB, rows *column.Rows) (batches []*column.Batch, err error) {
	for _, split := range rows.Splits {
		r, err := split(t.Context())
		if err != nil {
			return nil, err
		}
		more, err := drain(r)
		if err != nil {
			return nil, err
		}
		batches = append(batches, more...)
	}
	return batches, nil
}

func drain(r column.Reader) (batches []*column.Batch, err error) {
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

func lines(batches []*column.Batch) (out []string) {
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

func partitionPaths(t testing.TB, view *plan.View, q plan.Query) (paths []string) {
	for _, p := range must.Get(view.Partitions(t.Context(), q)) {
		paths = append(paths, strings.Join(p.Dirs, "/"))
	}
	return paths
}
