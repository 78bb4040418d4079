package read

import (
	"context"
	"fmt"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// Deleted reads a deletion vector; nil gives the nil vector, which is empty.
// Clone it before changing it.
func Deleted(ctx context.Context, v *plan.View, d *plan.Deletion) (*deletion.Vector, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	return loadDeleted(ctx, v, d)
}

func loadDeleted(ctx context.Context, v *plan.View, d *plan.Deletion) (*deletion.Vector, error) {
	if d == nil {
		return nil, nil
	}
	if d.Vector != nil {
		return d.Vector, nil
	}
	key := fmt.Sprintf("read:deleted:%s:%s:%d", v.Table.Info().Location, d.Index.Name, d.Range.Offset)
	return cache.Load(ctx, v.Table.Files().Cache(), key, func(ctx context.Context) (*deletion.Vector, int64, error) {
		file, location, err := OpenIndex(ctx, v, d.Index)
		if err != nil {
			return nil, 0, err
		}
		defer file.Close()
		vector, err := deletion.Read(file.ReaderAt(ctx), file.Size(), d.Range)
		if err != nil {
			return nil, 0, fmt.Errorf("read %s: %w", location, err)
		}
		return vector, 128 + vector.Size(), nil
	})
}

// withoutDeleted drops deleted rows from a reader whose next row is at position.
func withoutDeleted(r column.Reader, deleted *deletion.Vector, position int64) column.Reader {
	if deleted.Cardinality() == 0 {
		return r
	}
	return column.Map(r, func(batch *column.Batch) (*column.Batch, error) {
		kept, someDeleted := deleted.Survivors(position, batch.Len)
		position += int64(batch.Len)
		if someDeleted {
			batch = batch.Take(kept)
		}
		return batch, nil
	})
}
