package orc

import (
	"io"
	"time"

	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Select is OpenShifted for the selected rows.
func Select(r io.ReaderAt, size int64, fields []spec.Field, zone *time.Location, s selection.Selection) (selection.Reader, error) {
	all, err := OpenShifted(r, size, fields, zone)
	if err != nil {
		return nil, err
	}
	return selection.Scan(all, s), nil
}
