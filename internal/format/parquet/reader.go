package parquet

import (
	"fmt"
	"io"
	"os"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
)

// rowRange is the rows from from up to, but not including, to.
type rowRange struct{ from, to int64 }

func (r rowRange) len() int64 { return r.to - r.from }

type reader struct {
	file      *File
	fields    []*fieldReader
	leaves    int
	selection selection.Selection
	memory    int64 // see LimitMemory

	nextGroup            int
	groupStart, groupEnd int64      // in the file, of the group before nextGroup
	ranges               []rowRange // of that group, still to be given
	aimedTo              int64      // the end of the rows that the leaves know to be wanted

	probe *probe // nil unless the tested fields are read ahead of the others

	held     int64 // bytes of pages and dictionaries
	released int64 // those that did not fit when the fields were last filled; at first, by the footer

	position, given int64
	err             error // once set, the answer to every call
}

func (r *reader) Position() int64 { return r.position }

func (r *reader) Next() (*column.Batch, error) {
	var batch *column.Batch
	if r.err == nil {
		batch, r.err = r.next()
	}
	return batch, r.err
}

func (r *reader) Close() error {
	*r = reader{err: os.ErrClosed}
	return nil
}

func (r *reader) next() (_ *column.Batch, err error) {
	defer recoverInto(&err)
	var batch *column.Batch
	for batch == nil && err == nil {
		switch {
		case len(r.ranges) > 0 && r.probe.covers(r.groupStart+r.ranges[0].from):
			batch, err = r.readBatch()
		case len(r.ranges) > 0:
			err = r.narrow()
		case r.nextGroup < len(r.file.groups) && r.groupEnd < r.selection.To:
			err = r.openGroup()
		default:
			r.fields, r.probe = nil, nil // a merge keeps a reader that has ended
			return nil, io.EOF
		}
	}
	if err != nil {
		return nil, fmt.Errorf("row group %d, %w", r.nextGroup-1, err)
	}
	return batch, nil
}

// selected returns the rows of a group, which starts at a position, that lie in the selection's range.
func (r *reader) selected(group *rowGroup, start int64) rowRange {
	return rowRange{max(r.selection.From, start) - start, min(max(r.selection.To, start)-start, group.NumRows)}
}

func (r *reader) openGroup() (err error) {
	group := &r.file.groups[r.nextGroup]
	r.nextGroup, r.groupStart, r.groupEnd, r.aimedTo = r.nextGroup+1, r.groupEnd, r.groupEnd+group.NumRows, 0
	rows := r.selected(group, r.groupStart)
	if rows.len() <= 0 || !r.groupMayMatch(group) {
		return nil
	}
	var pages int64
	for _, c := range r.fields {
		if r.given == 0 {
			c.rowBytes, pages = c.estimateRow(group), pages+c.estimatePages(group)
		}
		if err := c.eachLeaf(func(l *leafReader) error { return l.open(r.file, group) }); err != nil {
			return err
		}
	}
	if r.given == 0 {
		r.released = r.excess(pages)
	}
	r.ranges, err = r.matchingRanges(rows)
	return err
}

// underLimit reports whether the caller is expected to stop before long.
func (r *reader) underLimit() bool { return r.given < r.selection.Limit }

// aim tells the leaves which rows come next. Past the limit that is as many again as have been given.
func (r *reader) aim(rows rowRange) error {
	if r.underLimit() {
		rows.to = rows.from + min(rows.len(), r.selection.Limit-r.given)
	} else if r.selection.Limit > 0 {
		rows.to = rows.from + min(rows.len(), max(r.given, column.BatchRows))
	}
	r.aimedTo = rows.to
	for _, c := range r.fields {
		if err := c.eachLeaf(func(l *leafReader) error { return l.aim(rows) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readBatch() (*column.Batch, error) {
	rows := &r.ranges[0]
	if rows.from >= r.aimedTo {
		if err := r.aim(*rows); err != nil {
			return nil, err
		}
	}
	ready, err := r.fill(rowRange{rows.from, r.aimedTo})
	if err != nil {
		return nil, err
	}
	batch := &column.Batch{Len: min(ready, column.BatchRows), Columns: make([]*column.Vector, len(r.fields))}
	if fit := r.rowsIn(r.batchBudget()); batch.Len > fit+fit/4 {
		batch.Len = fit
	}
	for i, c := range r.fields {
		batch.Columns[i] = c.take(batch.Len)
	}
	r.position, r.given = r.groupStart+rows.from, r.given+int64(batch.Len)
	if rows.from += int64(batch.Len); rows.len() == 0 {
		r.ranges = r.ranges[1:]
	}
	return batch, nil
}

// rowsIn returns how many rows are expected to fit some bytes, but at least one.
func (r *reader) rowsIn(bytes int) int {
	rowBytes := 0
	for _, c := range r.fields {
		rowBytes += c.rowBytes
	}
	return max(bytes/max(rowBytes, 1), 1)
}

// fill decodes the fields that have nothing pending, and returns how many of the
// rows every field then has. A field that falls short leaves the others a surplus.
func (r *reader) fill(rows rowRange) (ready int, err error) {
	budget := r.batchBudget()
	ready = min(r.rowsIn(budget), column.BatchRows)
	if r.released > 0 || r.underLimit() {
		budget = r.windowBudget(r.released)
		if ready = r.rowsIn(budget); rows.len() < int64(ready+ready/5) {
			ready += ready / 5 // a short last window would cost as much as a whole one
		}
	}
	ready = int(min(int64(ready), rows.len()))
	filled := 0
	for _, c := range r.fields {
		if c.pending != nil {
			ready = min(ready, c.pending.Len)
		}
	}
	room, released := budget+budget/4, int64(0)
	for _, c := range r.fields {
		if c.pending != nil {
			continue
		}
		size, err := c.fill(rowRange{rows.from, rows.from + int64(ready)}, max(room, budget/len(r.fields)))
		if err != nil {
			return 0, err
		}
		ready, room, filled = c.pending.Len, room-size, filled+1
		released += r.trim(c, rows.from+int64(ready))
	}
	switch {
	case filled < len(r.fields):
		r.released = max(r.released, released)
	case r.held > 0: // otherwise the fields are finished, which shows nothing
		r.released = max(r.excess(r.held+released), min(released, 1))
	}
	return ready, nil
}

// trim releases the pages of a field that has been decoded up to a row, if they
// are not expected to be needed again, or do not fit. It returns the bytes that did not fit.
func (r *reader) trim(c *fieldReader, row int64) (released int64) {
	r.held -= c.held
	c.held = 0
	for _, l := range c.leaves {
		c.held += l.heldBytes()
	}
	finished := row == r.ranges[len(r.ranges)-1].to || r.underLimit() && r.given+row-r.ranges[0].from >= r.selection.Limit
	// One field's pages are in memory at any time, so the first may stay whatever their size.
	if fits := r.held+c.held <= r.pageBudget(r.released) || r.held == 0; fits && !finished {
		r.held += c.held
		return 0
	}
	for _, l := range c.leaves {
		l.release()
	}
	if !finished {
		released = c.held
	}
	c.held = 0
	return released
}
