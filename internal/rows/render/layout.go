package render

import (
	"crypto/sha256"
	"fmt"
	"sort"

	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// content tells one file's bytes from another's.
type content struct {
	size int64
	sum  [sha256.Size]byte
}

// layout says where each byte of a file is.
type layout struct {
	content
	extents []extent // end to end, none empty
	chunks  []int64  // of a Parquet file: where each column chunk starts, and then the footer
}

// extent is a run of a file's bytes. It has one of literal, piece and data.
type extent struct {
	start, size int64 // in the file

	literal []byte
	piece   *piece
	data    *plan.Source
	offset  int64 // in the piece or data file
}

// addLiteral appends bytes that are held in memory.
func (l *layout) addLiteral(b []byte) { l.add(extent{size: int64(len(b)), literal: b}) }

// addPiece appends a range of a measured piece.
func (l *layout) addPiece(pc *piece, offset, size int64) {
	l.add(extent{size: size, piece: pc, offset: offset})
}

// addData appends a range of a table's data file. The ranges of one file share the pointer.
func (l *layout) addData(file *plan.Source, offset, size int64) {
	l.add(extent{size: size, data: file, offset: offset})
}

func (l *layout) add(e extent) {
	e.start, l.size = l.size, l.size+e.size
	if n := len(l.extents); n > 0 && e.literal == nil {
		if last := &l.extents[n-1]; last.piece == e.piece && last.data == e.data && last.offset+last.size == e.offset {
			last.size += e.size
			return
		}
	}
	if e.size > 0 {
		l.extents = append(l.extents, e)
	}
}

// seal sets the sum, once all is added.
func (l *layout) seal() *layout {
	h := sha256.New()
	for _, e := range l.extents {
		switch fmt.Fprintln(h, e.offset, e.size); {
		case e.piece != nil:
			fmt.Fprintln(h, e.piece.Size, e.piece.Sums)
		case e.data != nil:
			fmt.Fprintln(h, e.data.Entry.File.Name)
		default:
			h.Write(e.literal)
		}
	}
	h.Sum(l.sum[:0])
	return l
}

// extentAt returns the index of the extent that has a byte of the file.
func (l *layout) extentAt(offset int64) int {
	return sort.Search(len(l.extents), func(i int) bool { return l.extents[i].start+l.extents[i].size > offset })
}
