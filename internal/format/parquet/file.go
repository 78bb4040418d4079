// Package parquet reads and writes Parquet files as column batches.
//
// parquet-go supplies the Thrift structures and the bit packing. The pages are
// walked here, because values must go straight into vectors, every length must
// be checked before memory is taken for it, and parquet-mr frames LZ4 its own way.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Limits on what a file may ask for.
const (
	maxFooterBytes = 128 << 20
	maxPageBytes   = 512 << 20 // decompressed; also one row of a repeated column
	maxPageValues  = 64 << 20  // also one row of a repeated column
	maxSchemaDepth = 200       // levels are held in a byte
)

const magic = "PAR1"

// File is the footer of a Parquet file. Any number of readers may share it.
type File struct {
	source  io.ReaderAt
	dataEnd int64 // where the footer starts
	root    *element
	groups  []rowGroup

	createdBy string
	orders    []columnOrder // one for each leaf, or none
}

// Open reads fields from every row group of a file.
func Open(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
	return Select(r, size, fields, selection.All)
}

// OpenFile reads and checks the footer.
func OpenFile(r io.ReaderAt, size int64) (_ *File, err error) {
	defer recoverInto(&err)
	data, err := readFooter(withoutReadAhead(r), size)
	if err != nil {
		return nil, err
	}
	var meta footer
	if _, err := decodeThrift(data, &meta); err != nil {
		return nil, corrupt("footer: %s", err)
	}
	root, leaves, err := parseSchema(meta.Schema)
	if err != nil {
		return nil, err
	}
	if err := checkGroups(&meta, leaves); err != nil {
		return nil, err
	}
	return &File{source: r, dataEnd: size - 8 - int64(len(data)), root: root, groups: meta.RowGroups,
		createdBy: meta.CreatedBy, orders: meta.ColumnOrders}, nil
}

// rowCount returns the rows of all the row groups.
func (f *File) rowCount() (rows int64) {
	for i := range f.groups {
		rows += f.groups[i].NumRows
	}
	return rows
}

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
	if size < 12 {
		return nil, corrupt("it has only %d bytes", size)
	}
	// Most footers come with this one read, which is a small share of a file that is then skipped.
	tail := make([]byte, min(size, max(size/128, 2<<10), 64<<10))
	if err := readFull(r, tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	tail, trailer := tail[:len(tail)-8], tail[len(tail)-8:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case string(trailer[4:]) == "PARE":
		return nil, unsupported("an encrypted Parquet file")
	case string(trailer[4:]) != magic:
		return nil, corrupt("it does not end in %s, so it is cut short or is not Parquet", magic)
	case length > size-12:
		return nil, corrupt("a footer of %d bytes cannot fit in %d", length, size)
	case length > maxFooterBytes:
		return nil, fmt.Errorf("the Parquet footer has %d bytes, over the limit of %d MiB", length, maxFooterBytes>>20)
	case length <= int64(len(tail)):
		return slices.Clone(tail[int64(len(tail))-length:]), nil
	}
	data := make([]byte, length)
	missing := len(data) - len(tail)
	copy(data[missing:], tail)
	return data, readFull(r, data[:missing], size-8-length)
}

// checkGroups compares what the footer says twice. It has no checksum, and a
// damaged name or count would otherwise read as a NULL column or as fewer rows.
func checkGroups(meta *footer, leaves []*element) error {
	var rows int64
	for i, g := range meta.RowGroups {
		if rows += g.NumRows; g.NumRows < 0 || rows < 0 || len(g.Columns) != len(leaves) {
			return corrupt("row group %d has %d rows and %d of %d columns", i, g.NumRows, len(g.Columns), len(leaves))
		}
		for c, leaf := range leaves {
			switch chunk, ok := g.Columns[c].MetaData.Get(); {
			case g.Columns[c].Crypto.Valid:
				return unsupported("an encrypted Parquet column")
			case g.Columns[c].FilePath != "":
				return unsupported("a Parquet column that is kept in another file")
			case !ok || chunk.Type != leaf.Type.V || !slices.Equal(chunk.Path, leaf.path):
				return corrupt("row group %d does not match the schema at column %s", i, leaf)
			case leaf.def == 0 && chunk.Statistics != nil && chunk.Statistics.NullCount.V > 0:
				return corrupt("row group %d has NULLs in column %s, which is required", i, leaf)
			case chunk.NumValues < g.NumRows || chunk.NumValues > g.NumRows && (leaf.rep == 0 || g.NumRows == 0):
				return corrupt("row group %d has %d rows but %d values of column %s", i, g.NumRows, chunk.NumValues, leaf)
			}
		}
	}
	if rows != meta.NumRows {
		return corrupt("it has %d rows but its row groups have %d", meta.NumRows, rows)
	}
	return nil
}

// readFull never returns an error that could be taken for the end of the rows.
func readFull(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read %d bytes at offset %d: %w", len(p), offset, err)
}

func corrupt(format string, args ...any) error {
	return errors.New("corrupt Parquet file: " + fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOTSUP, format+" is not supported", args...)
}

// errPanic marks input that got past the checks, so that fuzzing can find it.
var errPanic = errors.New("the Parquet decoder failed")

func recoverInto(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%w: %v", errPanic, r)
	}
}
