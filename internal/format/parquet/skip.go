package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/paimonfs/paimonfs/internal/data/filter"
)

// groupStats returns what the footer says of a field.
func (r *reader) groupStats(group *rowGroup, field int) (filter.Stats, bool) {
	c := r.fields[field]
	if c.leaf == nil {
		return filter.Stats{Nulls: group.NumRows, Rows: group.NumRows}, true
	}
	s, ok := r.file.statsOf(c)
	if !ok {
		return filter.Stats{}, false
	}
	return s.of(group.Columns[s.column].MetaData.V.Statistics, group.NumRows), true
}

func (r *reader) groupMayMatch(group *rowGroup) bool {
	return r.selection.MayMatch == nil ||
		r.selection.MayMatch(func(field int) (filter.Stats, bool) { return r.groupStats(group, field) })
}

// pageStats is what is known of the rows of a page, which end at row to of the group.
type pageStats struct {
	to    int64
	stats filter.Stats
}

// matchingRanges returns those of some rows of the open group that lie in pages
// which may match. The pages of different columns end at different rows, so each
// run of rows between two such ends is tested.
func (r *reader) matchingRanges(rows rowRange) (ranges []rowRange, _ error) {
	if r.selection.MayMatch == nil {
		return []rowRange{rows}, nil
	}
	group, pages := &r.file.groups[r.nextGroup-1], map[int][]pageStats{}
	for _, field := range r.selection.Tested {
		s, ok := r.file.statsOf(r.fields[field])
		if !ok {
			continue
		}
		var err error
		if pages[field], err = s.pageStats(rows); err != nil {
			return nil, fmt.Errorf("column %s: %w", s, err)
		}
	}
	current := func(field int) (filter.Stats, bool) {
		if len(pages[field]) == 0 {
			return r.groupStats(group, field)
		}
		return pages[field][0].stats, true
	}
	for from, gap := rows.from, r.shortestGap(); from < rows.to; {
		to := rows.to
		for field, rest := range pages {
			for len(rest) > 0 && rest[0].to <= from {
				rest = rest[1:]
			}
			if pages[field] = rest; len(rest) > 0 {
				to = min(to, rest[0].to)
			}
		}
		if r.selection.MayMatch(current) {
			ranges = joinRange(ranges, rowRange{from, to}, gap)
		}
		from = to
	}
	return ranges, nil
}

// shortestGap returns the fewest rows between two ranges that are worth leaving out.
// Where pages do not fit in memory, each range loads them again.
func (r *reader) shortestGap() int64 {
	if r.released > 0 {
		return int64(r.rowsIn(r.windowBudget(r.released)))
	}
	return 64
}

// joinRange joins a range to the last one if fewer than gap rows lie between them.
func joinRange(ranges []rowRange, next rowRange, gap int64) []rowRange {
	if last := len(ranges) - 1; last >= 0 && next.from-ranges[last].to < gap {
		ranges[last].to = next.to
		return ranges
	}
	return append(ranges, next)
}

// pageStats returns the statistics of the pages in order, for the first of some rows or for all.
func (s statsReader) pageStats(rows rowRange) ([]pageStats, error) {
	if s.chunk().ColumnIndexOffset == 0 {
		return s.headerStats(rows)
	}
	if err := s.readLocations(); err != nil || len(s.locations) < 2 {
		return nil, err
	}
	var index columnIndex
	ok, err := s.file.readIndex(s.chunk().ColumnIndexOffset, s.chunk().ColumnIndexLength, &index)
	if n := len(s.locations); !ok || len(index.NullPages) != n || len(index.Min) != n || len(index.Max) != n {
		return nil, err
	}
	var pages []pageStats
	for i := s.pageOf(rows.from); i <= s.pageOf(rows.to-1); i++ {
		var stored statistics
		if len(index.NullCounts) == len(s.locations) {
			stored.NullCount = thrift.New(index.NullCounts[i])
		}
		// Only the count shows that a page is all NULL: parquet-mr also flags one that has no statistics.
		if !index.NullPages[i] {
			stored.Min, stored.Max = thrift.New(index.Min[i]), thrift.New(index.Max[i])
		}
		page := s.rowsOf(i)
		pages = append(pages, pageStats{page.to, s.of(&stored, page.len())})
	}
	return pages, nil
}

// headerStats reads the headers of the pages, as far as they have statistics.
func (s statsReader) headerStats(rows rowRange) (found []pageStats, _ error) {
	for pages, row := s.pages.fromStart(), int64(0); row < rows.to; {
		header, err := pages.readHeader()
		if err != nil {
			return nil, err
		}
		if pages.skipBody(header); !header.isData() {
			continue
		}
		entries, _, stored := header.contents()
		if stored == nil || entries < 0 {
			break
		}
		if row += int64(entries); row > rows.from {
			found = append(found, pageStats{row, s.of(stored, int64(entries))})
		}
	}
	return found, nil
}
