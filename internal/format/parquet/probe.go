package parquet

import (
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// A probe takes BatchRows first, and then twice as many each time up to maxProbeRows.
const maxProbeRows = 256 << 10

// probe reads the tested fields ahead of the others, which are then read only around
// the rows that match. Statistics leave whole pages, and none out where values are in no
// order. It reads its fields twice, so it is given up once it has kept most rows.
type probe struct {
	rows       *reader
	step       int64
	end        int64 // in the file, of the rows that it has tested
	seen, kept int64
}

// newProbe returns nil if there is nothing to gain, or some pages could be skipped only by reading their headers.
func (f *File) newProbe(fields []spec.Field, s selection.Selection) (*probe, error) {
	if s.Match == nil || len(s.Tested) == len(fields) || slices.ContainsFunc(f.groups, func(g rowGroup) bool {
		return !slices.ContainsFunc(g.Columns, func(c columnChunk) bool { return c.OffsetIndexOffset > 0 })
	}) {
		return nil, nil
	}
	tested := make([]spec.Field, len(s.Tested))
	for i, at := range s.Tested {
		tested[i] = fields[at]
	}
	rows, err := f.newReader(tested, selection.Selection{From: s.From, To: s.To})
	if err != nil {
		return nil, err
	}
	rows.memory /= 4
	return &probe{rows: rows, step: column.BatchRows}, nil
}

// covers reports whether the row at a position needs no more testing.
func (p *probe) covers(position int64) bool { return p == nil || position < p.end }

// narrow replaces the start of the first range by its runs of matching rows.
func (r *reader) narrow() error {
	p, all := r.probe, r.ranges[0]
	if p.rows.nextGroup != r.nextGroup {
		p.rows.nextGroup, p.rows.groupEnd = r.nextGroup-1, r.groupStart
		if err := p.rows.openGroup(); err != nil {
			return err
		}
	}
	end := min(all.from+p.step, all.to)
	// The rest of the range follows, so that the pages are kept for it.
	p.rows.ranges = []rowRange{{all.from, end}, {end, r.ranges[len(r.ranges)-1].to}}
	var found []rowRange
	gap := r.shortestGap()
	for row := all.from; row < end; {
		batch, err := p.rows.readBatch()
		if err != nil {
			return err
		}
		for _, i := range r.selection.Match(batch) {
			found = joinRange(found, rowRange{row + int64(i), row + int64(i) + 1}, gap)
		}
		row += int64(batch.Len)
	}
	for _, rows := range found {
		p.kept += rows.len()
	}
	p.seen, p.end, p.step = p.seen+end-all.from, r.groupStart+end, min(2*p.step, maxProbeRows)
	if p.kept > p.seen/2 && p.seen >= column.BatchRows {
		r.probe = nil
		return nil
	}
	if end < all.to {
		found = append(found, rowRange{end, all.to})
	}
	r.ranges = slices.Replace(r.ranges, 0, 1, found...)
	return nil
}
