package rowedit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// ownFileSize is the size from which a run of unchanged values gets a file of its
	// own, so that the next change to the same row does not copy the run again.
	ownFileSize = 4 << 20
	// recordOverhead is what a blob file adds to a value: a magic number and the trailer.
	recordOverhead = 4 + blob.TrailerSize
)

// span is a range of rows that no blob file of a column crosses.
type span struct {
	first, end int64             // row ids
	files      []*manifest.Entry // newest first
	cells      []datafile.Cell   // the new values, in row order
}

// piece is consecutive rows of a rewritten file: a run of an old file's rows, or else one new value.
type piece struct {
	first, end int64 // row ids
	size       int64 // of its records
	value      *datafile.Blob
	old        *manifest.Entry
	index      *blob.Index // of old
	offset     int64       // in old, of its first value
}

// rewriteBlobFiles replaces the files that hold the rows of cells, so that each row
// stays in exactly one file and none has a placeholder. Paimon 1.4 reads nothing
// else (DataEvolutionSplitRead). A newer file of the same range will not do: 1.4 then
// fails to read the column by itself, and never frees the older file.
func (b *builder) rewriteBlobFiles(ctx context.Context, group rowRange, field spec.Field, files []*manifest.Entry, cells []datafile.Cell) error {
	var pieces []piece
	for _, s := range changedSpans(files, cells) {
		found, err := s.pieces(ctx, b.view)
		if err != nil {
			return err
		}
		pieces = append(pieces, found...)
		b.edit.Removed = append(b.edit.Removed, s.files...)
	}
	for len(pieces) > 0 {
		n := b.settings.piecesOfNextFile(pieces)
		file := rewrittenFile{view: b.view, field: field, pieces: pieces[:n]}
		group.first, group.rows = pieces[0].first, pieces[n-1].end-pieces[0].first
		added := &commit.DataFile{File: datafile.File{Content: file.content(), Write: file.write}, Entry: group.entry(field.Name), Moves: file.moves()}
		if err := b.addBlobFile(added, file.plainValues()); err != nil {
			return err
		}
		pieces = pieces[n:]
	}
	return nil
}

// changedSpans returns, in row order, the smallest spans that have all the cells.
func changedSpans(files []*manifest.Entry, cells []datafile.Cell) []span {
	var parts, spans []span
	for _, entry := range files {
		first := *entry.File.FirstRowID
		parts = append(parts, span{first: first, end: first + entry.File.RowCount, files: []*manifest.Entry{entry}})
	}
	for _, c := range cells {
		parts = append(parts, span{first: c.RowID, end: c.RowID + 1, cells: []datafile.Cell{c}})
	}
	slices.SortFunc(parts, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, part := range parts {
		if len(spans) == 0 || part.first >= spans[len(spans)-1].end {
			spans = append(spans, span{first: part.first})
		}
		s := &spans[len(spans)-1]
		s.end, s.files, s.cells = max(s.end, part.end), append(s.files, part.files...), append(s.cells, part.cells...)
	}
	spans = slices.DeleteFunc(spans, func(s span) bool { return len(s.cells) == 0 })
	for _, s := range spans {
		slices.SortFunc(s.files, func(a, b *manifest.Entry) int { return cmp.Compare(b.File.MaxSequence, a.File.MaxSequence) })
	}
	return spans
}

// pieces says where each row of the span comes from. It opens only the files that it needs.
func (s span) pieces(ctx context.Context, view *plan.View) ([]piece, error) {
	var pieces []piece
	indexes := make([]*blob.Index, len(s.files))
	for row, cells := s.first, s.cells; row < s.end; row++ {
		if len(cells) > 0 && cells[0].RowID == row {
			pieces, cells = append(pieces, newValue(cells[0])), cells[1:]
			continue
		}
		next, err := s.oldValue(ctx, view, indexes, row)
		if err != nil {
			return nil, err
		}
		if len(pieces) == 0 || next.old == nil || next.old != pieces[len(pieces)-1].old {
			pieces = append(pieces, next)
			continue
		}
		run := &pieces[len(pieces)-1]
		run.end, run.size, run.offset = next.end, run.size+next.size, cmp.Or(run.offset, next.offset)
	}
	return pieces, nil
}

func newValue(c datafile.Cell) piece {
	p := piece{first: c.RowID, end: c.RowID + 1, value: c.Value}
	if c.Value != nil {
		p.size = c.Value.Size() + recordOverhead
	}
	return p
}

// oldValue finds a row in the newest file that has no placeholder for it. If
// there is none, the row is NULL. indexes keeps what is read of s.files.
func (s span) oldValue(ctx context.Context, view *plan.View, indexes []*blob.Index, row int64) (_ piece, err error) {
	p := piece{first: row, end: row + 1}
	for i, file := range s.files {
		at := row - *file.File.FirstRowID
		if at < 0 || at >= file.File.RowCount {
			continue
		}
		if indexes[i] == nil {
			if indexes[i], err = readBlobIndex(ctx, view, file); err != nil {
				return p, fmt.Errorf("read %s to rewrite it: %w", file.File.Name, err)
			}
		}
		entry := indexes[i].Row(int(at))
		if entry.Kind == blob.Placeholder {
			continue
		}
		if p.old, p.index = file, indexes[i]; entry.Kind == blob.Value {
			p.offset, p.size = entry.Offset, entry.Length+recordOverhead
		}
		break
	}
	return p, nil
}

func readBlobIndex(ctx context.Context, view *plan.View, entry *manifest.Entry) (*blob.Index, error) {
	file, err := read.Open(ctx, view, entry)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index, err := blob.ReadIndex(file.ReaderAt(ctx), file.Size())
	if err == nil && int64(index.Len()) != entry.File.RowCount {
		return nil, fmt.Errorf("%w: it has %d rows, and its manifest says %d", blob.ErrCorrupt, index.Len(), entry.File.RowCount)
	}
	return index, err
}

// piecesOfNextFile ends a file at a gap, at the target size, and before and after a large piece.
func (s settings) piecesOfNextFile(pieces []piece) int {
	n, size := 1, pieces[0].size
	for n < len(pieces) && size < s.blobFileSize && pieces[n].first == pieces[n-1].end && !pieces[n].isLarge() && !pieces[n-1].isLarge() {
		n, size = n+1, size+pieces[n].size
	}
	return n
}

func (p piece) isLarge() bool { return isLarge(p.value) || p.old != nil && p.size >= ownFileSize }

// rewrittenFile is a file of a plain BLOB column, of pieces with no gap between them.
type rewrittenFile struct {
	view   *plan.View
	field  spec.Field
	pieces []piece
}

// content is as datafile.BlobFile.Content.
func (f rewrittenFile) content() string {
	hash := sha256.New()
	for _, p := range f.pieces {
		switch {
		case p.old != nil:
			fmt.Fprintf(hash, "rows %q %d %d\n", p.old.File.Name, p.first-*p.old.File.FirstRowID, p.end-p.first)
		case p.value == nil:
			fmt.Fprintln(hash, "null")
		case p.value.Source.ID == "":
			return ""
		default:
			fmt.Fprintf(hash, "value %q %d\n", p.value.Source.ID, p.value.Source.Size)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// plainValues returns nil if the file has a NULL or an old value.
func (f rewrittenFile) plainValues() []*datafile.Source {
	values := make([]*datafile.Source, len(f.pieces))
	for i, p := range f.pieces {
		if p.value == nil {
			return nil
		}
		values[i] = p.value.Source
	}
	return values
}

// moves has one Move for each run of old values. Its offsets are those of the run's first value.
func (f rewrittenFile) moves() (moves []commit.Move) {
	offset := int64(recordOverhead - blob.TrailerSize)
	for _, p := range f.pieces {
		if p.old != nil && p.size > 0 {
			moves = append(moves, commit.Move{From: p.old.File.Name, FromOffset: p.offset, ToOffset: offset, Size: p.size})
		}
		offset += p.size
	}
	return moves
}

func (f rewrittenFile) write(ctx context.Context, out io.Writer) error {
	w := blob.NewWriter(out)
	for _, p := range f.pieces {
		if err := f.writePiece(ctx, w, p); err != nil {
			return fmt.Errorf("field %q, row %d: %w", f.field.Name, p.first, err)
		}
	}
	return w.Close()
}

func (f rewrittenFile) writePiece(ctx context.Context, w *blob.Writer, p piece) error {
	if p.old == nil {
		return datafile.WriteBlob(ctx, w, f.field, p.value)
	}
	file, err := read.Open(ctx, f.view, p.old)
	if err != nil {
		return err
	}
	defer file.Close()
	first := *p.old.File.FirstRowID
	return w.CopyRows(file.ReaderAt(ctx), p.index, int(p.first-first), int(p.end-first))
}
