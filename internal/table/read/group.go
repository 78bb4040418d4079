package read

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// Group reads every row of one of the view's groups, the deleted ones too.
// nil columns means all.
func Group(ctx context.Context, v *plan.View, g *plan.Group, columns []string) (column.Reader, error) {
	split, err := v.ScanGroup(ctx, g, columns)
	if err != nil {
		return nil, err
	}
	return openGroup(ctx, split)
}

func openGroup(ctx context.Context, s *plan.GroupSplit) (column.Reader, error) {
	deleted, err := loadDeleted(ctx, s.Branch, s.Deletion)
	if err != nil {
		return nil, err
	}
	if s.NoFile != nil {
		constants, err := constantsOf(s.NoFile, s.Group.Partition)
		if err != nil {
			return nil, err
		}
		return withoutDeleted(&noFileReader{group: s.Group, mapping: s.NoFile, constants: constants, position: s.Rows.From, end: s.Rows.To}, deleted, s.Rows.From), nil
	}
	ctx, files := bounded.NewGroup(ctx, len(s.Sets))
	var parts []column.ZipPart
	for _, set := range s.Sets {
		parts = append(parts, column.ZipPart{Rows: &chainReader{ctx: ctx, sources: set.Sources}, Positions: set.Positions})
	}
	return withoutDeleted(groupReader{column.Zip(parts), files}, deleted, s.Rows.From), nil
}

// noFileReader gives a group's rows when no column that is asked for is in a file.
type noFileReader struct {
	group     *plan.Group
	mapping   *plan.Mapping
	constants []*column.Vector

	position, end int64
}

func (r *noFileReader) Next() (*column.Batch, error) {
	n := int(min(r.end-r.position, int64(rowsWithConstants(r.constants))))
	if n == 0 {
		return nil, io.EOF
	}
	stored := &column.Batch{Len: n}
	for _, f := range r.mapping.Stored {
		stored.Columns = append(stored.Columns, column.Nulls(f.Type, n))
	}
	r.position += int64(n)
	return applyMapping(r.mapping, stored, r.constants, &manifest.FileMeta{FirstRowID: &r.group.FirstRowID}, r.position-int64(n))
}

func (r *noFileReader) Close() error { return nil }
