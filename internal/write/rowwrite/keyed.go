package rowwrite

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// keyedWriter is the writer of a table with a primary key (Paimon's MergeTreeWriter). It sorts
// all records by bucket and key, and makes one sorted run of each bucket.
//
// A run has one sequence number, the next of its bucket. So a load moves that counter by
// one, and the later records of a running Java writer, which counts by itself, still win.
type keyedWriter struct {
	*job
	view     *plan.View // of Prepare; nil after finish
	limits   limits
	level    int // of the data files
	folder   *merge.Folder
	keys     []int // positions among the table's columns
	recorder *recorder
	router   *router
	assigner *assigner     // nil unless buckets are dynamic
	sorter   *spill.Sorter // of records, each followed by the number of its bucket

	runs []*run // of each of the router's buckets
}

// run is the new files of one bucket.
type run struct {
	data, changelog []keyedFile

	sequence   int64 // of the last edit
	renumbered bool
}

func newKeyedWriter(ctx context.Context, view *plan.View, j *job) (writer, error) {
	schema := j.schema
	b, bucketingErr := readBucketing(schema)
	limits, limitsErr := readLimits(schema)
	folder, folderErr := merge.NewFolder(schema)
	level, levelErr := overwriteLevel(schema)
	if err := cmp.Or(bucketingErr, limitsErr, folderErr, levelErr, checkGiven(schema, j.Request)); err != nil {
		return nil, err
	}
	w := &keyedWriter{
		job: j, view: view, limits: limits, folder: folder, keys: positionsOf(schema, namesOf(plan.BucketKeys(schema))),
		recorder: newRecorder(schema, j.Mode, folder), router: newRouter(b, j.partitions),
	}
	if j.Mode == Overwrite && b.count != layout.PostponeBucket {
		w.level = level
	}
	memory := budget.Share(ctx)
	if b.count == dynamic {
		memory /= 2
		var err error
		if w.assigner, err = newAssigner(ctx, j, w.router, w.keys, memory); err != nil {
			return nil, err
		}
	}
	order := []spill.Key{{Column: len(schema.Fields) + 1}}
	for _, c := range w.keys {
		order = append(order, spill.Key{Column: c})
	}
	for _, c := range positionsOf(schema, options.SequenceField.Of(schema)) {
		order = append(order, spill.Key{Column: c, Descending: !options.SequenceOrder.IsDefault(schema)})
	}
	w.sorter = spill.NewSorter(ctx, memory, order...)
	return w, nil
}

func (w *keyedWriter) write(_ context.Context, batch *column.Batch, first int64) error {
	records, err := w.recorder.records(batch, first)
	if err != nil {
		return err
	}
	if w.assigner != nil {
		return w.assigner.add(records, first)
	}
	routes, err := w.router.route(records, first)
	if err != nil {
		return err
	}
	return w.sorter.Add(withNumbers(records, routes))
}

// withNumbers returns a batch that has one more column.
func withNumbers(batch *column.Batch, numbers []int32) *column.Batch {
	v := &column.Vector{Type: column.IntType, Layout: column.Int, Len: len(numbers), Ints: make([]int64, len(numbers))}
	for i, n := range numbers {
		v.Ints[i] = int64(n)
	}
	return &column.Batch{Len: batch.Len, Columns: append(slices.Clip(batch.Columns), v)}
}

// splitByNumber undoes withNumbers for a batch that is sorted by them, and gives use the rows of each.
func splitByNumber(batch *column.Batch, use func(number int32, rows *column.Batch) error) error {
	last := len(batch.Columns) - 1
	numbers, rows := batch.Columns[last].Ints, &column.Batch{Len: batch.Len, Columns: batch.Columns[:last]}
	for from := 0; from < batch.Len; {
		to, _ := slices.BinarySearch(numbers, numbers[from]+1)
		if err := use(int32(numbers[from]), rows.Slice(from, to)); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func (w *keyedWriter) finish(ctx context.Context) error {
	if w.assigner != nil {
		if err := w.assigner.assign(ctx, w.view, w.sorter.Add); err != nil {
			return err
		}
	}
	next, err := w.nextSequences(ctx, w.view)
	if err != nil {
		return err
	}
	for _, id := range w.router.buckets {
		w.runs = append(w.runs, &run{sequence: next[id]})
	}
	if err := w.encode(ctx); err != nil {
		return err
	}
	return w.close()
}

// encode gives each run its files.
func (w *keyedWriter) encode(ctx context.Context) error {
	data := &keyedRoller{schema: w.schema, limits: w.limits, spool: w.spool, newWriter: datafile.NewKeyedWriter}
	changelog := &keyedRoller{schema: w.schema, limits: w.limits, spool: w.spool, newWriter: datafile.NewChangelogWriter}
	logsInput := options.ChangelogProducer.Of(w.schema) == "input" && w.Mode != Overwrite && w.router.count != layout.PostponeBucket
	reduce := &reducer{keys: w.keys, folder: w.folder, write: data.write}
	if w.Mode == Overwrite {
		// Nothing is left to retract, and some tables read their top level unmerged.
		reduce.write = func(records *column.Batch) error { return data.write(withoutRetractions(records)) }
	}

	var current *run
	endRun := func() (err error) {
		if current == nil {
			return nil
		}
		if err := reduce.end(); err != nil {
			return err
		}
		if current.data, err = data.take(); err != nil {
			return err
		}
		current.changelog, err = changelog.take()
		return err
	}
	write := func(number int32, records *column.Batch) error {
		if next := w.runs[number]; next != current {
			if err := endRun(); err != nil {
				return err
			}
			current, data.sequence, changelog.sequence = next, next.sequence, next.sequence
		}
		if logsInput {
			if err := changelog.write(records); err != nil {
				return err
			}
		}
		return reduce.add(records)
	}

	var hold budget.Hold
	defer hold.Release()
	err := readAhead(ctx, w.sorter, func(batch *column.Batch) error {
		if err := hold.GrowTo(ctx, data.memory()+changelog.memory()+3*batch.Memory()); err != nil {
			return err
		}
		return splitByNumber(batch, write)
	})
	if err != nil {
		return err
	}
	return endRun()
}

func withoutRetractions(records *column.Batch) *column.Batch {
	kinds := records.Columns[len(records.Columns)-1].Ints
	if !slices.ContainsFunc(kinds, layout.Retracts) {
		return records
	}
	var kept []int
	for row, kind := range kinds {
		if !layout.Retracts(kind) {
			kept = append(kept, row)
		}
	}
	return records.Take(kept)
}

func (w *keyedWriter) close() (err error) {
	if w.view = nil; w.assigner != nil {
		err = w.assigner.close()
	}
	return errors.Join(err, w.sorter.Close())
}

// nextSequences returns the least number that makes a record the newest of its bucket. It is
// 0 where no number is needed: in an emptied or postponed bucket, or if snapshots give the order.
func (w *keyedWriter) nextSequences(ctx context.Context, view *plan.View) (next map[bucketID]int64, _ error) {
	if w.Mode == Overwrite || w.router.count == layout.PostponeBucket || len(w.router.buckets) == 0 {
		return next, nil
	}
	live, err := w.partitions.live(ctx, view)
	if err != nil {
		return nil, err
	}
	if err := w.partitions.checkBucketCounts(live, w.router.count); err != nil {
		return nil, err
	}
	if !options.SnapshotOrdering.Of(w.schema) {
		next = nextSequences(live)
	}
	return next, nil
}

// raise keeps a run newer than what rivals have committed to its bucket. The files must then
// be encoded and uploaded again, during which a busy rival commits more. So from the second
// time on it leaves room for twice as much as the rival has just used.
func (r *run) raise(next int64) {
	if next <= r.sequence {
		return
	}
	if r.renumbered {
		next += 2 * (next - r.sequence)
	}
	r.sequence, r.renumbered = next, true
}

func (w *keyedWriter) edit(ctx context.Context, view *plan.View, edit *commit.Edit) error {
	if w.assigner != nil {
		if err := w.assigner.edit(ctx, view, edit); err != nil {
			return err
		}
	}
	next, err := w.nextSequences(ctx, view)
	if err != nil {
		return err
	}
	for number, id := range w.router.buckets {
		run, partition := w.runs[number], w.partitions.rows[id.partition]
		run.raise(next[id])
		dataPlace, dataErr := datafile.DataPlace(view, partition, int(id.bucket), datafile.ParquetSuffix)
		changelogPlace, changelogErr := datafile.ChangelogPlace(view, partition, int(id.bucket))
		if err := cmp.Or(dataErr, changelogErr); err != nil {
			return err
		}
		sequence := run.sequence
		if options.SnapshotOrdering.Of(w.schema) {
			sequence = commit.NextSnapshotID(view) // readers take it from the manifest
		}
		place := func(file keyedFile, at datafile.Place) *commit.DataFile {
			entry := manifest.Entry{Partition: partition, Bucket: int(id.bucket), TotalBuckets: w.router.count, File: file.meta}
			entry.File.MinSequence, entry.File.MaxSequence, entry.File.Level = sequence, sequence, w.level
			return &commit.DataFile{File: file.numbered(at, w.schema, run.sequence), Entry: entry}
		}
		for _, file := range run.data {
			edit.Added = append(edit.Added, place(file, dataPlace))
		}
		for _, file := range run.changelog {
			edit.Changelog = append(edit.Changelog, place(file, changelogPlace))
		}
	}
	return nil
}

// sharesKeys goes by buckets and key ranges.
func (w *keyedWriter) sharesKeys(partition int32, file *manifest.Entry) bool {
	if file.TotalBuckets != w.router.count || file.File.SchemaID != w.schema.ID {
		return true
	}
	number, found := w.router.numbers[bucketID{partition, int32(file.Bucket)}]
	if !found {
		return false
	}
	ours := w.runs[number].data
	var bounds []*column.Vector
	for _, c := range w.keys {
		bounds = append(bounds, column.New(w.schema.Fields[c].Type, 4))
	}
	for _, key := range [][]byte{ours[0].meta.MinKey, ours[len(ours)-1].meta.MaxKey, file.File.MinKey, file.File.MaxKey} {
		if column.DecodeRow(key, bounds) != nil {
			return true
		}
	}
	const ourMin, ourMax, theirMin, theirMax = 0, 1, 2, 3
	return column.CompareRows(bounds, ourMin, bounds, theirMax) <= 0 && column.CompareRows(bounds, theirMin, bounds, ourMax) <= 0
}
