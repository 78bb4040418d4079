package put

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// The keys of the table options that a Request can override.
var (
	NullOnMissingFile  = options.BlobNullOnMissingFile.String()
	NullOnFetchFailure = options.BlobNullOnFetchFailure.String()
)

// becomesNull applies the write-null options to a failure to open a source
// (Paimon's AbstractBlobElementWriter).
func (c *copier) becomesNull(table *spec.Schema, err error) bool {
	schema := spec.Schema{Options: map[string]string{}}
	if table != nil {
		maps.Copy(schema.Options, table.Options)
	}
	maps.Copy(schema.Options, c.Options)
	switch {
	case errors.Is(err, errPastEnd):
		return false
	case errors.Is(err, errHTTPNotFound):
		return options.BlobNullOnMissingFile.Of(&schema)
	case errors.Is(err, fs.ErrNotExist) && options.BlobNullOnMissingFile.Of(&schema):
		return true
	}
	return options.BlobNullOnFetchFailure.Of(&schema)
}

// Nulls counts the values that were written as NULL, by cause.
type Nulls map[string]int

// Add counts an error that Request.Warn was given. The causes follow Paimon's BlobFetchMetrics.
func (n Nulls) Add(err error) {
	status, isHTTP := errors.AsType[httpStatus](err)
	switch {
	case errors.Is(err, errHTTPNotFound), errors.Is(err, fs.ErrNotExist):
		n["missing"]++
	case isHTTP:
		n[fmt.Sprintf("HTTP %dxx", status/100)]++
	case errors.Is(err, blob.ErrCorrupt), errors.Is(err, errors.ErrUnsupported):
		n["invalid URI or descriptor"]++
	default:
		n["other"]++
	}
}

func (n Nulls) String() string {
	var counts []string
	for _, cause := range slices.Sorted(maps.Keys(n)) {
		counts = append(counts, fmt.Sprintf("%s: %d", cause, n[cause]))
	}
	return strings.Join(counts, ", ")
}
