// Package format opens a data file in the format that its name gives.
package format

import (
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/column"
	"github.com/paimonfs/paimonfs/internal/format/avro"
	"github.com/paimonfs/paimonfs/internal/format/orc"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/spec"
)

var openers = map[string]func(io.ReaderAt, int64, []spec.Field) (column.Reader, error){
	"parquet": parquet.Open,
	"orc":     orc.Open,
	"avro":    avro.Open,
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
	if format := Of(name); openers[format] == nil {
		return node.Errorf(syscall.ENOTSUP, "file format %q is not supported: only parquet, orc and avro data files are read", format)
	}
	return nil
}

// Open reads fields from a file. They are matched by name, also inside ROW; one
// that the file lacks is NULL. With no fields the batches only count rows.
func Open(name string, r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
	if err := Check(name); err != nil {
		return nil, err
	}
	return openers[Of(name)](r, size, fields)
}
