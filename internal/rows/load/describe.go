package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// Columns returns those that a file states, for which there is no table yet: the names in a header,
// as STRING, or the columns of a Parquet file. With no header they are column1, column2 and so on.
// JSONL has Members instead.
func Columns(ctx context.Context, src io.ReaderAt, size int64, format Format, d dialect.Dialect) (fields []spec.Field, err error) {
	in := newInput(src, size, Options{Format: format, Dialect: d})
	if err = in.check(); err != nil {
		return nil, in.report(err)
	}
	switch format.Plain() {
	case CSV, TSV:
		fields, err = in.delimitedColumns()
	case XLSX:
		fields, err = in.sheetColumns(ctx)
	case Parquet:
		fields, err = in.parquetColumns()
	default:
		err = faultf(0, "a .%s file states no columns", format)
	}
	return fields, in.report(err)
}

// Members gives visit the key and the JSON of each member of each line of a JSONL file.
// Both are valid only during the call. An error of visit is a fault of that line.
func Members(ctx context.Context, src io.ReaderAt, size int64, format Format, d dialect.Dialect, visit func(key, value []byte) error) error {
	in := newInput(src, size, Options{Format: format, Dialect: d})
	if err := in.check(); err != nil {
		return in.report(err)
	}
	return in.report(eachMember(ctx, in, visit))
}

func (in *input) delimitedColumns() ([]spec.Field, error) {
	t, err := openText(in)
	if err != nil {
		return nil, err
	}
	start, err := in.top(t)
	if err != nil {
		return nil, err
	}
	// The separator is the one that gives most rows the same several cells.
	var rows []topRow
	best, separator := -1, byte(0)
	for _, s := range start.syntaxes {
		candidate, score := start.rows(s), 0
		if width, count := commonWidth(candidate); width > 1 {
			score = count*maxColumns + width
		}
		sameButQuotes := s.quotes && s.separator == separator && score == best && len(rows) > 0 && strings.HasPrefix(rows[0].cells[0], `"`)
		if score > best || sameButQuotes {
			best, rows, separator = score, candidate, s.separator
		}
	}
	if len(rows) == 0 {
		return nil, start.errNoRows(t)
	}
	at := guessHeader(rows, in.Dialect)
	if fault := start.unreadable(t, rows[:at+1], at); fault != nil {
		return nil, fault
	} else if separator != start.syntaxes[0].separator && at == 1 && rows[1].line == rows[0].line+1 && len(rows[0].cells) == 1 {
		return nil, faultf(rows[0].line, "it is the header of one column, or a title above cells between %q; name the separator with as/, such as as/comma", separator)
	}
	return textColumns(rows, at, in.Dialect)
}

func (in *input) sheetColumns(ctx context.Context) ([]spec.Field, error) {
	book, err := readWorkbook(ctx, in)
	if err != nil {
		return nil, err
	}
	defer book.memory.Release()
	top, err := book.chooseSheet(ctx, func(*sheetTop) bool { return true })
	if err != nil {
		return nil, err
	}
	return textColumns(top.rows, guessHeader(top.rows, in.Dialect), in.Dialect)
}

// commonWidth returns the number of cells that most rows have, the greatest of several, and how many have it.
func commonWidth(rows []topRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := len(row.cells)
		if counts[n]++; counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// guessHeader returns the first row that is about as full as most of the fullest.
// Open checks that those above it cannot be data.
func guessHeader(rows []topRow, d dialect.Dialect) int {
	if d.NoHeader {
		return 0
	}
	most := slices.MaxFunc(rows, func(a, b topRow) int { return a.filled - b.filled }).filled
	return slices.IndexFunc(rows, func(row topRow) bool {
		// pandas writes its index under no name.
		return row.filled == most || row.filled > max(most/2, 1) || row.filled == most-1 && row.cells[0] == ""
	})
}

func textColumns(rows []topRow, at int, d dialect.Dialect) (fields []spec.Field, _ error) {
	header := rows[at]
	if d.NoHeader {
		for i := range len(slices.MaxFunc(rows, func(a, b topRow) int { return len(a.cells) - len(b.cells) }).cells) {
			fields = append(fields, spec.Field{ID: i, Name: fmt.Sprint("column", i+1), Type: column.StringType})
		}
		return fields, nil
	}
	for _, cell := range header.cells {
		name := strings.TrimSpace(cell)
		if _, err := strconv.ParseFloat(name, 64); err == nil && len(fields) == 0 && strings.ContainsAny(name, "0123456789") {
			return nil, &Error{Line: header.line, Value: excerpt(cell), Cause: errors.New("the header starts with a number, so it looks like data; add a header, or use as/noheader")}
		} else if name != "" {
			fields = append(fields, spec.Field{ID: len(fields), Name: name, Type: column.StringType})
		}
	}
	return fields, nil
}

func (in *input) parquetColumns() ([]spec.Field, error) {
	file, err := in.parquetFile()
	if err != nil {
		return nil, err
	}
	schema := file.Schema()
	for t, meaning := range schema.Meanings {
		switch meaning {
		case parquet.JSON:
			*t = spec.DataType{Kind: spec.Variant}
		case parquet.UUID:
			*t = *column.StringType
		case parquet.TimeOfDay:
			*t = spec.DataType{Kind: spec.Time, Precision: 3}
		}
	}
	return schema.Fields, nil
}
