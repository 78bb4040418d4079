package read

import (
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// constantsOf returns one value for each output that is not read from the file.
func constantsOf(m *plan.Mapping, partition []byte) ([]*column.Vector, error) {
	values := make([]*column.Vector, len(m.Outputs))
	for i, out := range m.Outputs {
		if out.Partition >= 0 {
			values[i] = column.New(out.Field.Type, 1)
			if err := column.DecodeField(partition, out.Partition, values[i]); err != nil {
				return nil, err
			}
		} else if out.Stored < 0 {
			values[i] = column.Nulls(out.Field.Type, 1)
		}
	}
	return values, nil
}

// rowsWithConstants returns the most rows in a batch to which constants are added.
// A file's reader sizes its batches by the stored columns alone, which may be few of many.
func rowsWithConstants(constants []*column.Vector) int {
	const batchBytes = 4 << 20
	rowBytes := 1
	for _, v := range constants {
		if v != nil {
			rowBytes += v.SizeOf(0, 1)
		}
	}
	return min(max(batchBytes/rowBytes, 1), column.BatchRows)
}

// applyMapping makes the outputs from the stored columns of the rows from position on.
// It grows constants in place, so that later batches share their memory.
func applyMapping(m *plan.Mapping, in *column.Batch, constants []*column.Vector, file *manifest.FileMeta, position int64) (*column.Batch, error) {
	batch := &column.Batch{Len: in.Len, Columns: make([]*column.Vector, len(m.Outputs))}
	for i, out := range m.Outputs {
		switch {
		case out.Stored < 0:
			if constants[i].Len < in.Len {
				constants[i] = constants[i].Repeat(0, in.Len)
			}
			batch.Columns[i] = constants[i].Slice(0, in.Len)
		case out.Field.ID == layout.RowIDField.ID && file.FirstRowID != nil:
			batch.Columns[i] = fillRowIDs(in.Columns[out.Stored], *file.FirstRowID+position)
		default:
			var err error
			if batch.Columns[i], err = out.Cast(in.Columns[out.Stored]); err != nil {
				return nil, fmt.Errorf("column %q: %w", out.Field.Name, err)
			}
		}
	}
	return batch, nil
}

// fillRowIDs counts from first wherever a compaction has not stored the id.
func fillRowIDs(stored *column.Vector, first int64) *column.Vector {
	ids := column.New(layout.RowIDField.Type, stored.Len)
	for i := range stored.Len {
		if stored.IsNull(i) {
			ids.AppendInt(first + int64(i))
		} else {
			ids.AppendInt(stored.Ints[i])
		}
	}
	return ids
}
