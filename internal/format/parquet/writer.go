package parquet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// All columns end their pages together, and a row group is held until it is full.
const (
	pageRows   = 32 << 10
	pagesBytes = 4 << 20 // over all columns, as Batch.SizeOf counts them
	groupRows  = 512 << 10

	// Compressed bytes of a row group. Many portable files are written at once.
	dataGroupBytes     = 32 << 20
	portableGroupBytes = 12 << 20
)

// Writer writes a Parquet file with page checksums. The
// same rows always give the same bytes, however they are cut into batches. After an
// error it can only fail.
type Writer struct {
	out     io.Writer
	offset  int64
	footer  footer
	tail    []byte
	columns []*shredder
	leaves  []*leafWriter

	groupBytes int64        // the limit
	indexed    bool         // a portable file is not, since stitching would drop its index
	indexes    []chunkIndex // of each chunk so far

	pageRows, groupRows int
	pageBytes           int64
	scratch             shredScratch
	err                 error
}

// NewWriter starts a data file with the physical types and field ids that Java
// Paimon gives it (ParquetSchemaConverter), compressed with zstd, with a page index, and with
// dictionaries where values repeat.
func NewWriter(w io.Writer, fields []spec.Field) (*Writer, error) {
	return newWriter(w, fields, &schemaBuilder{codec: format.Zstd})
}

// NewPortableWriter starts a file with the schema t. Strings are made valid UTF-8.
func NewPortableWriter(w io.Writer, t *Target) (*Writer, error) {
	return newWriter(w, t.fields, &schemaBuilder{target: t, codec: t.codec})
}

func newWriter(w io.Writer, fields []spec.Field, b *schemaBuilder) (*Writer, error) {
	if len(fields) == 0 {
		return nil, errors.New("a Parquet file needs at least one column")
	}
	root := &element{schemaElement: schemaElement{Name: "paimon_schema", NumChildren: thrift.New(int32(len(fields)))}}
	b.schema = []schemaElement{root.schemaElement}
	columns, err := b.addFields(root, fields)
	if err != nil {
		return nil, err
	}
	meta := footer{Version: 1, Schema: b.schema, CreatedBy: createdBy}
	for range b.leaves {
		meta.ColumnOrders = append(meta.ColumnOrders, columnOrder{TypeDefined: thrift.New(struct{}{})})
	}
	out := &Writer{out: w, footer: meta, columns: columns, leaves: b.leaves, groupBytes: dataGroupBytes, indexed: true}
	if b.portable() {
		out.groupBytes, out.indexed = portableGroupBytes, false
	}
	return out, nil
}

// createdBy has the form that parquet-mr must be able to parse before it trusts
// the statistics of strings. The version is that of the file's layout.
const createdBy = "paimonfs version 1.0.0 (build 0)"

// Write adds rows. The batch has one vector for each field.
func (w *Writer) Write(batch *column.Batch) error {
	if w.err == nil {
		w.err = w.write(batch)
	}
	return w.err
}

func (w *Writer) write(batch *column.Batch) error {
	if len(batch.Columns) != len(w.columns) {
		return fmt.Errorf("a batch has %d columns for a Parquet file of %d", len(batch.Columns), len(w.columns))
	}
	for from := 0; from < batch.Len; {
		to := min(batch.Len, from+min(column.BatchRows, pageRows-w.pageRows))
		if room := pagesBytes - w.pageBytes; batch.SizeOf(from, to) > room { // end with the row that fills the pages
			to = from + sort.Search(to-from, func(n int) bool { return batch.SizeOf(from, from+n) >= room })
		}
		for i, s := range w.columns {
			if err := s.shredRows(batch.Columns[i].Slice(from, to), &w.scratch); err != nil {
				return err
			}
		}
		w.pageRows, w.pageBytes, from = w.pageRows+to-from, w.pageBytes+batch.SizeOf(from, to), to
		if err := w.flush(false); err != nil {
			return err
		}
	}
	return nil
}

// flush ends the pages, and then the row group, if they are full or the last.
func (w *Writer) flush(last bool) error {
	if w.pageRows > 0 && (last || w.pageRows >= pageRows || w.pageBytes >= pagesBytes) {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		largestFirst := func(a, b *leafWriter) int { return len(b.plain) - len(a.plain) } // so that the cores finish together
		for _, l := range slices.SortedFunc(slices.Values(w.leaves), largestFirst) {
			group.Go(func() (err error) {
				defer safe.Recover(&err)
				return l.endPage(int64(w.groupRows))
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		w.groupRows, w.pageRows, w.pageBytes = w.groupRows+w.pageRows, 0, 0
	}
	if w.groupRows > 0 && (last || w.groupRows >= groupRows || w.groupMemory() >= w.groupBytes) {
		return w.endGroup()
	}
	return nil
}

// groupMemory is the bytes that the ended pages of the row group hold.
func (w *Writer) groupMemory() (size int64) {
	for _, l := range w.leaves {
		size += l.size + l.dictionary.memory()
	}
	return size
}

func (w *Writer) endGroup() error {
	group := rowGroup{NumRows: int64(w.groupRows)}
	for _, l := range w.leaves {
		if err := l.prependDictionary(); err != nil {
			return err
		}
		for _, page := range l.pages {
			if err := w.emit(page); err != nil {
				return err
			}
		}
		if w.indexed {
			w.indexes = append(w.indexes, l.index)
		}
		meta := l.endChunk(w.offset - l.size)
		group.TotalByteSize += meta.UncompressedBytes
		group.Columns = append(group.Columns, columnChunk{FileOffset: meta.DataOffset, MetaData: thrift.New(meta)})
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += group.NumRows
	w.groupRows = 0
	return nil
}

func (w *Writer) emit(data []byte) error {
	if w.offset == 0 {
		if _, err := io.WriteString(w.out, magic); err != nil {
			return err
		}
		w.offset = int64(len(magic))
	}
	w.offset += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

// Size returns the bytes of the pages that have ended, and the uncompressed size of the rest.
func (w *Writer) Size() int64 {
	size := w.offset + w.pageBytes
	for _, l := range w.leaves {
		size += l.size + int64(len(l.dictionary.plain))
	}
	return size
}

// Memory returns about how many bytes the Writer holds.
func (w *Writer) Memory() int64 { return w.groupMemory() + w.pageBytes + 2*pagesBytes }

// Close writes the rows that are held and the footer. It does not close the
// underlying writer.
func (w *Writer) Close() error {
	err := w.err
	if err == nil {
		err = w.finish()
	}
	if w.err = err; err == nil {
		w.err = os.ErrClosed
	}
	return err
}

func (w *Writer) finish() error {
	if err := w.flush(true); err != nil {
		return err
	}
	if err := w.writeIndexes(); err != nil {
		return err
	}
	var err error
	if w.tail, err = w.footer.encode(); err != nil {
		return err
	}
	return w.emit(w.tail)
}

// Footer returns the file's bytes from its footer on, once it is closed.
func (w *Writer) Footer() []byte { return w.tail }
