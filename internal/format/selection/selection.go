// Package selection says which rows of a data file are wanted, in any format.
package selection

import (
	"fmt"
	"io"
	"math"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
)

// Selection is some rows of a file. Start from All.
type Selection struct {
	// Rows is how many the file must have in all, or negative if that is not known.
	Rows int64

	// From and To bound the positions of the rows, exactly. To may lie past the end.
	From, To int64

	// MayMatch, if set, reports whether rows with some statistics could be wanted.
	// A reader may leave out those for which it is false. It asks only about Tested,
	// which are positions among the fields that are read.
	MayMatch func(stats func(field int) (filter.Stats, bool)) bool
	Tested   []int

	// Match, if set, returns the positions of the wanted rows in a batch of the Tested fields.
	// A reader may leave out the others.
	Match func(tested *column.Batch) []int

	// Limit, if positive, is about how many rows the caller will take. A reader still
	// gives more when asked, but does not fetch them ahead.
	Limit int64
}

// All selects every row of a file.
var All = Selection{Rows: -1, To: math.MaxInt64}

// CheckRows fails if a file of that many rows is not the one that s describes.
func (s Selection) CheckRows(rows int64) error {
	if s.Rows >= 0 && rows != s.Rows {
		return fmt.Errorf("it has %d rows where its manifest entry says %d", rows, s.Rows)
	}
	return nil
}

// Reader gives selected rows in the file's order. Those of one batch are consecutive.
type Reader interface {
	column.Reader

	// Position returns where in the file the first row of the last batch is.
	Position() int64
}

// Scan selects from a reader of a whole file, by reading past the rows before the range.
func Scan(file column.Reader, s Selection) Reader { return ScanFrom(file, 0, s) }

// ScanFrom is Scan for a reader that has skipped some of the rows before the range.
func ScanFrom(file column.Reader, skipped int64, s Selection) Reader {
	return &scanner{Reader: file, selection: s, read: skipped}
}

type scanner struct {
	column.Reader
	selection      Selection
	position, read int64
}

func (r *scanner) Position() int64 { return r.position }

func (r *scanner) Next() (*column.Batch, error) {
	s := r.selection
	// A range that ends with the file goes on to check that the file does end there.
	for r.read < s.To || s.Rows >= 0 && s.To >= s.Rows {
		batch, err := r.Reader.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is input that ended early
			if err := s.CheckRows(r.read); err != nil {
				return nil, err
			}
		}
		if err != nil {
			return nil, err
		}
		first := r.read
		if r.read += int64(batch.Len); s.Rows >= 0 && r.read > s.Rows {
			return nil, fmt.Errorf("it has more rows than the %d that its manifest entry says", s.Rows)
		}
		from, to := max(first, s.From), min(r.read, s.To)
		if from >= to {
			continue
		}
		if r.position = from; to-from < int64(batch.Len) {
			batch = batch.Slice(int(from-first), int(to-first))
		}
		return batch, nil
	}
	return nil, io.EOF
}
