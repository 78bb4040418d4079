package parquet

import (
	"errors"
	"math"
	"slices"
	"syscall"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Span is consecutive bytes of a stitched file: Bytes, or if that is nil, a range of a source's file.
type Span struct {
	Bytes          []byte
	Offset, Length int64
}

// Stitcher lays out one Parquet file from the column chunks of others, under a new
// footer. It reads none of them. The file is Start, the spans of each Add, and End.
type Stitcher struct {
	footer  footer
	columns [][]*leafWriter // the leaves of each field
	size    int64
}

// NewStitcher starts a file with the schema t.
func NewStitcher(t *Target) (*Stitcher, error) {
	w, err := NewPortableWriter(nil, t)
	if err != nil {
		return nil, err
	}
	s := &Stitcher{footer: w.footer, size: int64(len(magic))}
	for _, c := range w.columns {
		s.columns = append(s.columns, c.appendLeaves(nil))
	}
	return s, nil
}

func (s *shredder) appendLeaves(leaves []*leafWriter) []*leafWriter {
	if s.leaf != nil {
		return append(leaves, s.leaf)
	}
	for _, child := range s.children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

// Start returns the first bytes of the file.
func (s *Stitcher) Start() []byte { return []byte(magic) }

// Add appends the row groups of a source that the target takes.
func (s *Stitcher) Add(src *Source) ([]Span, error) {
	if !slices.EqualFunc(src.columns, s.columns, sourceColumn.fits) {
		return nil, errors.New("a Parquet file does not have the schema of the one that it is to be part of")
	}
	var spans []Span
	for _, old := range src.footer.file.groups {
		group := rowGroup{NumRows: old.NumRows}
		for i, c := range src.columns {
			for j, leaf := range s.columns[i] {
				var meta chunkMeta
				if c.leaves != nil {
					chunk := &old.Columns[c.leaves[j].column].MetaData.V
					meta = s.moved(chunk, leaf.path, src.footer.statisticsOf(c.leaves[j], chunk))
					spans = appendRange(spans, chunk.firstPage(), chunk.CompressedBytes)
				} else {
					if err := leaf.fillConstant(c.constant, old.NumRows); err != nil {
						return nil, err
					}
					spans = appendBytes(spans, slices.Concat(leaf.pages...))
					meta = leaf.endChunk(s.size)
				}
				s.size += meta.CompressedBytes
				group.TotalByteSize += meta.UncompressedBytes
				group.Columns = append(group.Columns, columnChunk{MetaData: thrift.New(meta)})
			}
		}
		s.footer.RowGroups = append(s.footer.RowGroups, group)
		s.footer.NumRows += group.NumRows
	}
	return spans, nil
}

func (c sourceColumn) fits(leaves []*leafWriter) bool {
	return c.leaves == nil || slices.EqualFunc(c.leaves, leaves, func(have *element, want *leafWriter) bool {
		return have.Type == want.Type && have.width() == want.width() && have.def == want.def && have.rep == want.rep
	})
}

// moved describes a chunk at the end of the file so far. It names each member that it
// keeps, because the others, such as page indexes and bloom filters, point into the old file.
func (s *Stitcher) moved(old *chunkMeta, path []string, stats *statistics) chunkMeta {
	meta := chunkMeta{
		Type: old.Type, Encodings: old.Encodings, Path: path, Codec: old.Codec, NumValues: old.NumValues,
		UncompressedBytes: old.UncompressedBytes, CompressedBytes: old.CompressedBytes,
		DataOffset: s.size + old.DataOffset - old.firstPage(), Statistics: stats,
	}
	if old.DictionaryOffset > 0 {
		meta.DictionaryOffset = s.size
	}
	return meta
}

func appendRange(spans []Span, offset, length int64) []Span {
	if n := len(spans) - 1; n >= 0 && spans[n].Bytes == nil && spans[n].Offset+spans[n].Length == offset {
		spans[n].Length += length
		return spans
	}
	return append(spans, Span{Offset: offset, Length: length})
}

// appendBytes copies data.
func appendBytes(spans []Span, data []byte) []Span {
	if len(spans) == 0 || spans[len(spans)-1].Bytes == nil {
		spans = append(spans, Span{})
	}
	last := &spans[len(spans)-1]
	last.Bytes, last.Length = append(last.Bytes, data...), last.Length+int64(len(data))
	return spans
}

// Boundaries returns where each column chunk so far starts, and then where the last ends.
func (s *Stitcher) Boundaries() (offsets []int64) {
	for _, g := range s.footer.RowGroups {
		for i := range g.Columns {
			offsets = append(offsets, g.Columns[i].MetaData.V.firstPage())
		}
	}
	return append(offsets, s.size)
}

// End returns the last bytes of the file.
func (s *Stitcher) End() ([]byte, error) { return s.footer.encode() }

// encode returns the footer with the length and magic that follow it.
func (f *footer) encode() ([]byte, error) {
	data, err := thrift.Marshal(compact, f)
	if err != nil {
		return nil, err
	}
	if len(data) > math.MaxInt32 {
		return nil, refusal.Errorf(syscall.EFBIG, "%d row groups need a Parquet footer of over 2 GiB; read the rows from parts/", len(f.RowGroups))
	}
	return append(le.AppendUint32(data, uint32(len(data))), magic...), nil
}
