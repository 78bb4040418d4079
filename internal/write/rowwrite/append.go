package rowwrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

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
	if b.count == layout.PostponeBucket {
		return unsupported("a table with no primary key cannot have bucket=%d", b.count)
	}
	if b.count != unaware && options.RowTracking.Of(schema) {
		return unsupported("the table tracks rows, which needs bucket=-1")
	}
	if options.DataEvolution.Of(schema) || slices.ContainsFunc(schema.Fields, func(f spec.Field) bool { return plan.InBlobFiles(schema, f) }) {
		return rowedit.CheckTable(schema)
	}
	return nil
}

// appendWriter is the writer of a table with no primary key (Paimon's AppendOnlyWriter).
// It encodes one bucket at a time. Sequence numbers and row ids are only in the
// manifest, so every attempt can use the same files.
type appendWriter struct {
	*job
	router *router
	roller *roller
	hold   budget.Hold // for the roller

	grouper *grouper      // nil if the table has only one bucket
	files   [][]fileGroup // of each of the router's buckets
}

func newAppendWriter(ctx context.Context, j *job) (writer, error) {
	b, bucketingErr := readBucketing(j.schema)
	limits, limitsErr := readLimits(j.schema)
	if err := cmp.Or(bucketingErr, limitsErr); err != nil {
		return nil, err
	}
	w := &appendWriter{job: j, router: newRouter(b, j.partitions), roller: newRoller(j.schema, limits, j.spool)}
	if b.function != nil || len(j.schema.PartitionKeys) > 0 {
		w.grouper = newGrouper(ctx, budget.Share(ctx)/2)
	}
	return w, nil
}

func (w *appendWriter) write(ctx context.Context, batch *column.Batch, first int64) error {
	if err := w.roller.check(batch, first); err != nil {
		return err
	}
	if w.grouper == nil && first > 0 {
		return w.encode(ctx, batch)
	}
	routes, err := w.router.route(batch, first)
	if err != nil {
		return err
	}
	if w.grouper == nil {
		return w.encode(ctx, batch)
	}
	return w.grouper.add(ctx, batch, routes)
}

func (w *appendWriter) encode(ctx context.Context, batch *column.Batch) error {
	if err := w.hold.GrowTo(ctx, w.roller.memory()+3*batch.Memory()); err != nil { // two more batches are being read
		return err
	}
	return w.roller.write(ctx, batch)
}

func (w *appendWriter) finish(ctx context.Context) error {
	for number := range w.router.buckets {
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
	if w.router.count != unaware && w.Mode != Overwrite {
		live, err := w.partitions.live(ctx, view)
		if err != nil {
			return err
		}
		if err := w.partitions.checkBucketCounts(live, w.router.count); err != nil {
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
	for number, id := range w.router.buckets {
		partition, sequence := w.partitions.rows[id.partition], sequences[id]
		for _, group := range w.files[number] {
			for _, file := range group {
				place, err := datafile.DataPlace(view, partition, int(id.bucket), file.suffix)
				if err != nil {
					return err
				}
				added := &commit.DataFile{File: file.at(place), Entry: manifest.Entry{
					Partition: partition, Bucket: int(id.bucket), TotalBuckets: w.router.count, File: file.meta,
				}}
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
