package orc

import (
	"fmt"
	"io"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Select is Open for some of a file's rows.
//
// zone is UTC, or that of the JVM if the table has orc.timestamp-ltz.legacy.type.
// Paimon's FieldWriterFactory then takes the zone's offset off each instant. Writers
// that are not Java store true instants, so theirs are left alone.
func Select(source io.ReaderAt, size int64, fields []spec.Field, zone *time.Location, chosen selection.Selection) (selection.Reader, error) {
	f, err := openFile(source, size)
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	if err := chosen.CheckRows(f.rows); err != nil {
		return nil, err
	}
	if f.writer == javaWriter {
		f.instantShift = newZone(zone)
	}
	root, err := newColumnReader(f.root, &spec.DataType{Kind: spec.Row, Fields: fields})
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	r := &reader{file: f, root: root, chosen: chosen, stripe: -1, batchRows: column.BatchRows}
	if chosen.Limit > 0 {
		r.batchRows = int(min(chosen.Limit, column.BatchRows))
	}
	if chosen.MayMatch != nil && f.hasKnownStats() {
		r.tested = map[int]*columnReader{}
		for _, field := range chosen.Tested {
			r.tested[field] = root.values.(children)[field]
		}
	}
	return r, nil
}

// chooseSpans finds the rows of the stripe that are in the range and may match.
func (r *reader) chooseSpans() error {
	rows := r.file.stripes[r.stripe].rows
	wanted := span{max(r.chosen.From-r.stripeStart, 0), min(r.chosen.To-r.stripeStart, rows)}
	if wanted.from >= wanted.to {
		return nil
	}
	if r.tested == nil {
		r.spans = []span{wanted}
		return nil
	}
	if possible, err := r.stripeMayMatch(rows); err != nil || !possible {
		return err
	}
	return r.chooseGroups(wanted, rows)
}

func (r *reader) stripeMayMatch(rows int64) (_ bool, err error) {
	if r.stats == nil {
		if r.stats, err = r.file.stripeStats(); err != nil {
			return false, fmt.Errorf("statistics: %w", err)
		}
	}
	for _, c := range r.tested {
		// The zone of its timestamps is in the stripe's own footer.
		if column.LayoutOf(c.wanted) == column.Instant {
			if _, err := r.openStripe(); err != nil {
				return false, err
			}
		}
	}
	columns := submessages(r.stats[r.stripe])
	return r.mayMatch(rows, func(id int) []byte {
		if id >= len(columns) {
			return nil
		}
		return columns[id]
	}), nil
}

func (r *reader) chooseGroups(wanted span, rows int64) error {
	groupRows := r.file.groupRows
	if groupRows == 0 || rows <= groupRows {
		r.spans = []span{wanted}
		return nil
	}
	s, err := r.openStripe()
	if err != nil {
		return err
	}
	var types []*orcType
	for _, c := range r.tested {
		if c.stored != nil {
			types = append(types, c.stored)
		}
	}
	if whole, err := s.loadIndex(types, rows); err != nil || !whole || len(types) == 0 {
		r.spans = []span{wanted}
		return err
	}
	for group := wanted.from / groupRows; group*groupRows < wanted.to; group++ {
		from, to := group*groupRows, min((group+1)*groupRows, rows)
		if !r.mayMatch(to-from, func(id int) []byte { return s.index[id][group].stats }) {
			continue
		}
		from, to = max(from, wanted.from), min(to, wanted.to)
		if last := len(r.spans) - 1; last >= 0 && r.spans[last].to == from {
			r.spans[last].to = to
		} else {
			r.spans = append(r.spans, span{from, to})
		}
	}
	return nil
}

// mayMatch asks the selection about some rows, given the encoded statistics of each column of the file.
func (r *reader) mayMatch(rows int64, encoded func(id int) []byte) bool {
	writerZone := ""
	if r.opened != nil {
		writerZone = r.opened.writerZone
	}
	return r.chosen.MayMatch(func(field int) (filter.Stats, bool) {
		switch c := r.tested[field]; {
		case c == nil:
			return filter.Stats{}, false
		case c.stored == nil:
			return filter.Stats{Nulls: rows, Rows: rows}, true
		default:
			return r.file.columnStats(c, encoded(c.stored.id), rows, writerZone)
		}
	})
}
