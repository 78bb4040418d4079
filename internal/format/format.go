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
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/avro"
	"github.com/paimonfs/paimonfs/internal/format/orc"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/format/text"
	"github.com/paimonfs/paimonfs/spec"
)

// Options are what a table knows of a file that the file does not say.
type Options struct {
	// Format, unless empty, is that of the file whatever its name.
	Format string
	// Columns are the file's, in order, for CSV, which goes by position.
	Columns []spec.Field

	// ORCInstantZone is the zone by which an ORC file's instants are shifted; nil for none.
	ORCInstantZone *time.Location
	Text           text.Options
}

var readable = []string{"parquet", "orc", "avro", "csv", "json"}

// Of returns the format of a file by its name, such as "parquet". That of a text
// file may be followed by its compression: data.csv.gz.
func Of(name string) string {
	name = strings.ToLower(name)
	if plain := strings.TrimSuffix(name, path.Ext(name)); text.IsCompressed(name) && path.Ext(plain) != "" {
		name = plain
	}
	return strings.TrimPrefix(path.Ext(name), ".")
}

// FormatOf returns the format in which a file is read.
func (o Options) FormatOf(name string) string { return cmp.Or(o.Format, Of(name)) }

// Check refuses, with ENOTSUP, a file whose format Open cannot read.
func (o Options) Check(name string) error {
	if format := o.FormatOf(name); !slices.Contains(readable, format) {
		return refusal.Errorf(syscall.ENOTSUP, "file format %q is not supported: only parquet, orc, avro, csv and json data files are read", format)
	}
	return nil
}

// Open reads fields from the selected rows of a file. They are matched by name, also inside ROW; one
// that the file lacks is NULL. With no fields the batches only count rows.
func Open(name string, r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection, o Options) (selection.Reader, error) {
	var all column.Reader
	var err error
	switch o.FormatOf(name) {
	case "parquet":
		return parquet.Select(r, size, fields, s)
	case "orc":
		return orc.Select(r, size, fields, cmp.Or(o.ORCInstantZone, time.UTC), s)
	case "avro":
		return avro.Select(r, size, fields, s)
	case "csv":
		all, err = text.OpenCSV(name, r, size, o.Columns, fields, o.Text)
	case "json":
		all, err = text.OpenJSON(name, r, size, fields, o.Text)
	default:
		err = o.Check(name)
	}
	if err != nil {
		return nil, err
	}
	return selection.Scan(all, s), nil
}
