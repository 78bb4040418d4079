package parquet

import (
	"io"

	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Select reads fields from the selected rows of a file.
func Select(r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection) (selection.Reader, error) {
	all, err := Open(r, size, fields)
	if err != nil {
		return nil, err
	}
	return selection.Scan(all, s), nil
}
