// Package format opens a data file in the format that its name gives.
package format

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/format/avro"
	"github.com/paimonfs/paimonfs/internal/format/orc"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Options are what a table knows of a file that the file does not say.
type Options struct {
	// ORCInstantZone is the zone by which an ORC file's instants are shifted; nil for none.
	ORCInstantZone *time.Location
}

type opener func(io.ReaderAt, int64, []spec.Field, selection.Selection) (selection.Reader, error)

// opener returns nil for a format that is not read.
func (o Options) opener(format string) opener {
	switch format {
	case "parquet":
		return parquet.Select
	case "avro":
		return avro.Select
	case "orc":
		return func(r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection) (selection.Reader, error) {
			return orc.Select(r, size, fields, cmp.Or(o.ORCInstantZone, time.UTC), s)
		}
	}
	return nil
}

// compressionSuffixes follow the format in the names of text files: data.csv.gz.
var compressionSuffixes = []string{"gz", "bz2", "deflate", "snappy", "lz4", "zst"}

// Of returns the format of a file by its name, such as "parquet".
func Of(name string) string {
	parts := strings.Split(strings.ToLower(path.Base(name)), ".")[1:]
	if len(parts) > 1 && slices.Contains(compressionSuffixes, parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	if len(parts) == 0 {
		return ""
	}
	return parts[len(parts)-1]
}

// Check refuses, with ENOTSUP, a name whose format Open cannot read.
func Check(name string) error {
	if format := Of(name); (Options{}).opener(format) == nil {
		return refusal.Errorf(syscall.ENOTSUP, "file format %q is not supported: only parquet, orc and avro data files are read", format)
	}
	return nil
}

// Open reads fields from the selected rows of a file. They are matched by name, also inside ROW; one
// that the file lacks is NULL. With no fields the batches only count rows.
func Open(name string, r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection, options Options) (selection.Reader, error) {
	if err := Check(name); err != nil {
		return nil, err
	}
	return options.opener(Of(name))(r, size, fields, s)
}
