package plan

import (
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// textPerStoredByte is how much larger than a compressed file its text usually is.
	textPerStoredByte = 3

	// filesPerPart bounds the requests of a part that is made of tiny files.
	filesPerPart = 1024
)

// rowText estimates the text of a row from its types.
func rowText(fields []spec.Field) (bytes int64) {
	for _, f := range fields {
		switch column.LayoutOf(f.Type) {
		case column.Int:
			bytes += 8
		case column.Instant, column.List, column.Struct:
			bytes += 24
		default:
			bytes += 14
		}
	}
	return bytes
}

// textOf estimates the text of some rows that files hold side by side. It counts
// all columns, so that select/ does not move the parts' bounds.
func (p *planner) textOf(rows int64, files ...*manifest.Entry) int64 {
	var stored int64
	for _, e := range files {
		stored += e.File.Size
	}
	const most = 1 << 48 // sums of many of these do not overflow
	return int64(min(max(float64(rows)*float64(p.rowText), float64(stored)*textPerStoredByte, float64(p.partBytes/filesPerPart)), most))
}

// seekable reports whether a range of a file costs about its share of the whole.
func seekable(e *manifest.Entry) bool {
	kind := format.Of(e.File.Name)
	return (kind == "parquet" || kind == "orc") && e.File.RowCount > 0
}

// staysWhole reports whether a file that needs no merge is left uncut for Query.WholeFiles.
func (p *planner) staysWhole(e *manifest.Entry, d *Deletion) bool {
	return p.wholeFiles && p.filter == nil && d == nil && format.Of(e.File.Name) == "parquet"
}

// maxCuts bounds the ranges of one file, whatever its manifest entry claims.
const maxCuts = 1 << 14

// rowCut is one of the equal ranges of a large file or group.
type rowCut struct {
	place
	rows RowRange
}

// cutRows divides rows into ranges of a part's size at most. It returns nil if they fit in one.
func (p *planner) cutRows(whole place, rows int64) (cuts []rowCut) {
	n := min((whole.bytes+p.partBytes-1)/p.partBytes, rows, maxCuts)
	if n <= 1 {
		return nil
	}
	each := (rows-1)/n + 1
	for from := int64(0); from < rows; from += min(each, rows-from) {
		cuts = append(cuts, rowCut{place{whole.position.number(from), whole.bytes / n, true}, RowRange{from, from + min(each, rows-from)}})
	}
	return cuts
}

// addSource adds the splits of a file whose rows are the table's as they stand.
func (p *planner) addSource(s Source, d *Deletion, at position) {
	s = p.skipping(s, p.filter)
	s.Deletion = d
	rows := s.Entry.File.RowCount
	p.atLeast += max(rowsLeft(rows, d), 0)
	whole := place{position: at, bytes: p.textOf(rows, s.Entry)}
	var cuts []rowCut
	if seekable(s.Entry) {
		cuts = p.cutRows(whole, rows)
	}
	file := &FileSplit{place: whole, Source: s}
	for _, c := range cuts {
		s.Rows = &c.rows
		file.ranges = append(file.ranges, &FileSplit{place: c.place, Source: s})
	}
	if cuts == nil || p.staysWhole(s.Entry, d) {
		p.splits = append(p.splits, file)
	} else {
		p.splits = append(p.splits, file.ranges...)
	}
}

// addGroup adds the splits of a whole group.
func (p *planner) addGroup(whole *GroupSplit, at position) {
	g := whole.Group
	p.atLeast += rowsLeft(g.RowCount, g.Deletion)
	whole.Deletion, whole.place = g.Deletion, place{position: at, bytes: p.textOf(g.RowCount, slices.Concat(g.Files, g.Vectors)...)}
	var cuts []rowCut
	if !slices.ContainsFunc(whole.Sources(), func(s Source) bool { return !seekable(s.Entry) }) {
		cuts = p.cutRows(whole.place, g.RowCount)
	}
	if cuts == nil {
		p.splits = append(p.splits, whole)
	}
	for _, c := range cuts {
		split := *whole
		split.place, split.Rows, split.Sets = c.place, c.rows, nil
		for _, set := range whole.Sets {
			split.Sets = append(split.Sets, ColumnSet{set.Positions, sourcesIn(set.Sources, c.rows)})
		}
		p.splits = append(p.splits, &split)
	}
}

// sourcesIn returns a range of the rows of whole files that lie end to end.
func sourcesIn(chain []Source, rows RowRange) (sources []Source) {
	var first int64
	for _, s := range chain {
		s.Rows = &RowRange{max(rows.From-first, 0), min(rows.To-first, s.Entry.File.RowCount)}
		if first += s.Entry.File.RowCount; s.Rows.From < s.Rows.To {
			sources = append(sources, s)
		}
	}
	return sources
}
