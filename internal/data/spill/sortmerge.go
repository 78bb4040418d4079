package spill

import (
	"container/heap"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// merger makes one sorted run of several. Of equal rows, that of the earlier run comes first.
type merger struct {
	keys    []Key
	runs    []column.Reader
	cursors []*cursor // a heap of the runs that have rows left
	started bool
	entries []entry
}

// cursor is a run at its next row.
type cursor struct {
	run      int
	batch    *column.Batch
	row      int
	rowBytes int64 // on average
	slot     int32 // of the batch among those that the next result is gathered from
}

func (m *merger) Len() int      { return len(m.cursors) }
func (m *merger) Swap(i, j int) { m.cursors[i], m.cursors[j] = m.cursors[j], m.cursors[i] }
func (m *merger) Push(c any)    { m.cursors = append(m.cursors, c.(*cursor)) }

func (m *merger) Pop() any {
	m.cursors = m.cursors[:len(m.cursors)-1]
	return nil
}

func (m *merger) Less(i, j int) bool {
	a, b := m.cursors[i], m.cursors[j]
	order := compareRows(m.keys, a.batch, a.row, b.batch, b.row)
	return order < 0 || order == 0 && a.run < b.run
}

// load moves a cursor to its run's next batch, if there is one.
func (m *merger) load(c *cursor) (more bool, _ error) {
	batch, err := m.runs[c.run].Next()
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	c.batch, c.row, c.rowBytes = batch, 0, batch.Size()/int64(batch.Len)
	return true, nil
}

func (m *merger) start() error {
	m.started = true
	for run := range m.runs {
		c := &cursor{run: run}
		if more, err := m.load(c); err != nil {
			return err
		} else if more {
			heap.Push(m, c)
		}
	}
	return nil
}

func (m *merger) Next() (*column.Batch, error) {
	if !m.started {
		if err := m.start(); err != nil {
			return nil, err
		}
	}
	if len(m.cursors) == 0 {
		return nil, io.EOF
	}
	var batches []*column.Batch
	for _, c := range m.cursors {
		c.slot, batches = int32(len(batches)), append(batches, c.batch)
	}
	m.entries = m.entries[:0]
	for bytes := int64(0); len(m.cursors) > 0 && len(m.entries) < column.BatchRows && bytes < sortedBatchBytes; {
		c := m.cursors[0]
		m.entries, bytes = append(m.entries, entry{batch: c.slot, row: int32(c.row)}), bytes+c.rowBytes
		if c.row++; c.row == c.batch.Len {
			if more, err := m.load(c); err != nil {
				return nil, err
			} else if !more {
				heap.Pop(m)
				continue
			}
			c.slot, batches = int32(len(batches)), append(batches, c.batch)
		}
		heap.Fix(m, 0)
	}
	return gather(batches, m.entries), nil
}

func (m *merger) Close() (err error) {
	for _, run := range m.runs {
		err = errors.Join(err, run.Close())
	}
	return err
}
