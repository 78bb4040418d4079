package rowwrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/bucket"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

// unaware is the bucket option of an append table whose files are all in bucket 0.
const unaware = -1

// checkAppend is the part of Check that is particular to a table with no primary key.
func checkAppend(schema *spec.Schema, mode Mode) error {
	if mode == Delete {
		return unsupported("the table has no primary key to delete rows by; overwrite their partitions instead")
	}
	if options.RowKindField.IsSet(schema) {
		return unsupported("the table sets %s but has no primary key", options.RowKindField)
	}
	b, err := readBucketing(schema)
	if err != nil {
		return err
	}
	if b.count != unaware && options.RowTracking.Of(schema) {
		return unsupported("the table tracks rows, which needs bucket=-1")
	}
	if options.DataEvolution.Of(schema) || slices.ContainsFunc(schema.Fields, func(f spec.Field) bool { return plan.InBlobFiles(schema, f) }) {
		return rowedit.CheckTable(schema)
	}
	return nil
}

// bucketing is how an append table spreads a partition's rows.
type bucketing struct {
	count    int
	key      []int           // positions among the table's columns
	function bucket.Function // nil if every row is in bucket 0
}

func readBucketing(schema *spec.Schema) (bucketing, error) {
	count, err := options.Bucket.Of(schema)
	b := bucketing{count: int(count)}
	switch {
	case err != nil:
		return b, invalid("%w", err)
	case count == unaware || count == 1:
		return b, nil
	case count <= 0 || count != int64(int32(count)):
		return b, unsupported("a table with no primary key cannot have bucket=%d", count)
	}
	var key []spec.Field
	key, b.function, err = bucket.Of(schema)
	positions := column.Positions(schema.Fields)
	for _, field := range key {
		b.key = append(b.key, positions[field.Name])
	}
	return b, err
}

// appendWriter is the writer of a table with no primary key (Paimon's AppendOnlyWriter).
// It encodes one bucket at a time. Sequence numbers and row ids are only in the
// manifest, so every attempt can use the same files.
type appendWriter struct {
	*job
	bucketing bucketing
	roller    *roller
	hold      budget.Hold // for the roller

	buckets []bucketID // in order of appearance
	numbers map[bucketID]int32
	routes  []int32
	grouper *grouper      // nil if the table has only one bucket
	files   [][]fileGroup // of each of buckets
}

func newAppendWriter(ctx context.Context, j *job) (writer, error) {
	b, bucketingErr := readBucketing(j.schema)
	limits, limitsErr := readLimits(j.schema)
	if err := cmp.Or(bucketingErr, limitsErr); err != nil {
		return nil, err
	}
	w := &appendWriter{job: j, bucketing: b, roller: newRoller(j.schema, limits, j.spool), numbers: map[bucketID]int32{}}
	if b.function != nil || len(j.schema.PartitionKeys) > 0 {
		w.grouper = newGrouper(ctx, budget.Share(ctx)/2)
	}
	return w, nil
}

func (w *appendWriter) write(ctx context.Context, batch *column.Batch, first int64) (err error) {
	if err := w.roller.check(batch, first); err != nil {
		return err
	}
	if w.grouper != nil || first == 0 {
		if err := w.route(batch, first); err != nil {
			return err
		}
	}
	if w.grouper != nil {
		return w.grouper.add(ctx, batch, w.routes)
	}
	return w.encode(ctx, batch)
}

// route leaves in routes the position in buckets of each row's bucket.
func (w *appendWriter) route(batch *column.Batch, first int64) (err error) {
	if w.routes, err = w.partitions.route(w.routes[:0], batch, first); err != nil {
		return err
	}
	key := batch.Project(w.bucketing.key).Columns
	last, number := bucketID{partition: -1}, int32(0)
	for row, partition := range w.routes {
		id := bucketID{partition: partition}
		if w.bucketing.function != nil {
			id.bucket = int32(w.bucketing.function(key, row, w.bucketing.count))
		}
		if id != last {
			var known bool
			if number, known = w.numbers[id]; !known {
				if len(w.buckets) == maxBuckets {
					return tooManyBuckets(first + int64(row))
				}
				number = int32(len(w.buckets))
				w.numbers[id], w.buckets = number, append(w.buckets, id)
			}
		}
		w.routes[row], last = number, id
	}
	return nil
}

func (w *appendWriter) encode(ctx context.Context, batch *column.Batch) error {
	if err := w.hold.GrowTo(ctx, w.roller.memory()+3*batch.Memory()); err != nil { // two more batches are being read
		return err
	}
	return w.roller.write(ctx, batch)
}

func (w *appendWriter) finish(ctx context.Context) error {
	for number := range w.buckets {
		if err := ctx.Err(); err != nil {
			return err
		}
		if w.grouper != nil {
			if err := w.grouper.read(int32(number), func(batch *column.Batch) error { return w.encode(ctx, batch) }); err != nil {
				return err
			}
		}
		groups, err := w.roller.take()
		if err != nil {
			return err
		}
		w.files = append(w.files, groups)
	}
	return w.close()
}

func (w *appendWriter) close() (err error) {
	w.hold.Release()
	if w.grouper != nil {
		err = w.grouper.close()
	}
	return err
}

func (w *appendWriter) edit(ctx context.Context, view *plan.View, edit *commit.Edit) (err error) {
	sequences := map[bucketID]int64{}
	if w.bucketing.count != unaware && w.Mode != Overwrite {
		live, err := w.partitions.live(ctx, view)
		if err != nil {
			return err
		}
		if err := w.partitions.checkBucketCounts(live, w.bucketing.count); err != nil {
			return err
		}
		sequences = nextSequences(live)
	}
	tracksRows, nextRowID := options.RowTracking.Of(w.schema), int64(0)
	if tracksRows {
		if nextRowID, err = commit.NextRowID(ctx, view); err != nil {
			return err
		}
	}
	for number, id := range w.buckets {
		partition, sequence := w.partitions.rows[id.partition], sequences[id]
		for _, group := range w.files[number] {
			for _, file := range group {
				added := &commit.DataFile{File: file.File, Entry: manifest.Entry{
					Partition: partition, Bucket: int(id.bucket), TotalBuckets: w.bucketing.count, File: file.meta,
				}}
				if added.Place, err = datafile.DataPlace(view, partition, int(id.bucket), file.suffix); err != nil {
					return err
				}
				meta := &added.Entry.File
				meta.MinSequence, meta.MaxSequence = sequence, sequence+meta.RowCount-1
				if tracksRows {
					snapshot := commit.NextSnapshotID(view)
					meta.MinSequence, meta.MaxSequence, meta.FirstRowID = snapshot, snapshot, new(nextRowID+file.firstRow)
				}
				edit.Added = append(edit.Added, added)
			}
			sequence, nextRowID = sequence+group.rows(), nextRowID+group.rows()
		}
	}
	return nil
}
