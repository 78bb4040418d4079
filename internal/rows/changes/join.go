package changes

import (
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// cursor is a reader at one of its rows.
type cursor struct {
	rows    column.Reader
	keysAt  []int
	batch   *column.Batch // nil before the first row and after the last
	keys    []*column.Vector
	row     int
	drained bool
}

// spent reports whether the cursor needs another batch.
func (c *cursor) spent() bool { return !c.drained && (c.batch == nil || c.row == c.batch.Len) }

func (c *cursor) fill() error {
	if !c.spent() {
		return nil
	}
	batch, err := c.rows.Next()
	if isEnd(err) {
		c.batch, c.drained = nil, true
		return nil
	} else if err != nil {
		return err
	}
	c.batch, c.keys, c.row = batch, batch.Project(c.keysAt).Columns, 0
	return nil
}

// compare orders two cursors by key. One that is drained comes last.
func (c *cursor) compare(other *cursor) int {
	switch {
	case c.drained:
		return 1
	case other.drained:
		return -1
	}
	return column.CompareRows(c.keys, c.row, other.keys, other.row)
}

// joinReader pairs the rows of two readers that are sorted by key. It gives the
// kind, and then the columns at some positions.
type joinReader struct {
	old, now cursor
	given    []int
	same     func(old *column.Batch, i int, now *column.Batch, j int) (bool, error)
}

// Next ends a batch wherever one of the inputs' does, which bounds its size.
func (r *joinReader) Next() (*column.Batch, error) {
	var out *column.Batch
	give := func(kind string, c *cursor) {
		if out == nil {
			out = &column.Batch{Columns: []*column.Vector{column.New(Kind.Type, 0)}}
			for _, at := range r.given {
				out.Columns = append(out.Columns, column.New(c.batch.Columns[at].Type, 0))
			}
		}
		out.Columns[0].AppendString(kind)
		for i, at := range r.given {
			out.Columns[i+1].AppendFrom(c.batch.Columns[at], c.row)
		}
		out.Len++
	}
	for old, now := &r.old, &r.now; out == nil || !old.spent() && !now.spent() && out.Len < column.BatchRows-1; {
		if err := old.fill(); err != nil {
			return nil, err
		}
		if err := now.fill(); err != nil {
			return nil, err
		}
		if old.drained && now.drained {
			return nil, io.EOF
		}
		switch order := old.compare(now); {
		case order < 0:
			give(deleted, old)
			old.row++
		case order > 0:
			give(inserted, now)
			now.row++
		default:
			if same, err := r.same(old.batch, old.row, now.batch, now.row); err != nil {
				return nil, err
			} else if !same {
				give(beforeUpdate, old)
				give(afterUpdate, now)
			}
			old.row, now.row = old.row+1, now.row+1
		}
	}
	return out, nil
}

func (r *joinReader) Close() error { return errors.Join(r.old.rows.Close(), r.now.rows.Close()) }
