package parquet

import (
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// fieldReader reads one field. It decodes on its own, so that the pages of all
// the fields need not be in memory at once.
type fieldReader struct {
	*assembler
	leaves []*leafReader

	pending  *column.Vector // decoded, and not yet in a batch; nil if none
	rowBytes int            // in a row as it was last decoded, or as the footer has it
	held     int64          // bytes of pages and dictionaries
}

func (c *fieldReader) eachLeaf(do func(*leafReader) error) error {
	for _, l := range c.leaves {
		if err := do(l); err != nil {
			return fmt.Errorf("column %s: %w", l, err)
		}
	}
	return nil
}

// fill sets pending to at least one of these rows of the group. It stops at about
// budget bytes, and returns how many it took.
func (c *fieldReader) fill(rows rowRange, budget int) (size int, err error) {
	want, done := int(rows.len()), 0
	if err := c.eachLeaf(func(l *leafReader) error {
		l.begin(want)
		return l.seek(rows.from)
	}); err != nil {
		return 0, err
	}
	for done < want && size < budget {
		step := want - done
		if err := c.eachLeaf(func(l *leafReader) (err error) {
			step, err = l.rowsWithin(step, max((budget-size)/len(c.leaves), leafStepBytes))
			return err
		}); err != nil {
			return 0, err
		}
		done, size = done+step, 0
		if err := c.eachLeaf(func(l *leafReader) error {
			err := l.read(step)
			if size += len(l.defs) + len(l.reps) + vectorBytes(l.values); err == nil && l.row == l.group.NumRows && !l.exhausted() {
				return corrupt("the rows end before the values do")
			}
			return err
		}); err != nil {
			return 0, err
		}
	}
	if c.pending, err = c.assemble(done); err != nil {
		return 0, err
	}
	for _, l := range c.leaves {
		l.values = nil
	}
	size = vectorBytes(c.pending)
	c.rowBytes = size/done + 1
	return size, nil
}

// take returns the next n of the pending values.
func (c *fieldReader) take(n int) *column.Vector {
	all := c.pending
	if n == all.Len {
		c.pending = nil
		return all
	}
	c.pending = all.Slice(n, all.Len)
	return all.Slice(0, n)
}
