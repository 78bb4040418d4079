package blobindex

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// Comparer compares the BLOB values of two snapshots of one table. The zero Comparer is ready to use.
type Comparer struct {
	files sync.Map // the placedFile of each name that Places has given
}

type placedFile struct {
	view  *plan.View
	entry *manifest.Entry
}

// A place is a value's length and offset, 8 bytes each, and then the name of its blob file.
const placeHeader = 16

// Paths is the function Paths.
func (*Comparer) Paths(ctx context.Context, view *plan.View, name string) (*read.PathColumn, error) {
	return Paths(ctx, view, name)
}

// Places gives where each value of a column that is kept in blob files is. It reads no names.
func (c *Comparer) Places(ctx context.Context, view *plan.View, name string) (*read.PathColumn, error) {
	ix, err := Open(ctx, view, name, Sources{})
	if err != nil {
		return nil, err
	}
	ix.ModTime = nil // a place needs no read of that column
	return &read.PathColumn{
		Inputs: []string{plan.RowID},
		Open: func(ctx context.Context) func(*column.Batch) (*column.Vector, error) {
			cells := newLoader(ix)
			return func(b *column.Batch) (*column.Vector, error) { return c.places(ctx, cells, b.Columns[0].Ints) }
		},
	}, nil
}

func (c *Comparer) places(ctx context.Context, cells *loader, ids []int64) (*column.Vector, error) {
	planned, err := cells.ix.plan(ctx)
	if err != nil {
		return nil, err
	}
	places := column.New(column.BytesType, len(ids))
	var place []byte
	var last *manifest.Entry
	for _, id := range ids {
		g := groupOf(planned.groups, id)
		if g == nil {
			return nil, errRowOrder
		}
		value, err := cells.cell(ctx, g, int(id-g.first))
		if err != nil {
			return nil, err
		}
		if value.isNull() {
			places.AppendNull()
			continue
		}
		if value.file != last {
			last = value.file
			c.files.Store(last.File.Name, placedFile{cells.ix.view, last})
		}
		place = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(place[:0], uint64(value.length)), uint64(value.offset))
		place = append(place, last.File.Name...)
		places.AppendBytes(place)
	}
	return places, nil
}

// Same reports whether the values at two places have one length and one stored CRC-32,
// as after a compaction.
func (c *Comparer) Same(ctx context.Context, a, b []byte) (bool, error) {
	if !bytes.Equal(a[:8], b[:8]) {
		return false, nil
	}
	first, err := c.trailer(ctx, a)
	if err != nil {
		return false, err
	}
	second, err := c.trailer(ctx, b)
	return first == second, err
}

func (c *Comparer) trailer(ctx context.Context, place []byte) (trailer [blob.TrailerSize]byte, _ error) {
	known, _ := c.files.Load(string(place[placeHeader:]))
	at := known.(placedFile)
	file, err := read.Open(ctx, at.view, at.entry)
	if err != nil {
		return trailer, err
	}
	defer file.Close()
	end := binary.BigEndian.Uint64(place) + binary.BigEndian.Uint64(place[8:])
	if n, err := file.ReadAt(ctx, trailer[:], int64(end)); n < len(trailer) {
		return trailer, fmt.Errorf("blob file %s: read a checksum: %w", at.entry.File.Name, err)
	}
	return trailer, nil
}

// Clashes returns a digest of a partition's rows whose paths are not their own names'
// alone: those that show their id, and those whose spelling depends on their neighbours.
func (*Comparer) Clashes(ctx context.Context, view *plan.View, name string, dirs []string) (string, error) {
	ix, err := Open(ctx, view, name, Sources{})
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	r, err := ix.newResolver(ctx, dirs)
	for at := 0; r != nil && at < len(r.names.order); at++ {
		path := r.names.path(at)
		if !r.live(at) || path == "" { // a row with no name always shows its id
			continue
		}
		lost, err := r.losesClash(ctx, at)
		if err != nil {
			return "", err
		}
		if lost {
			fmt.Fprintln(digest, "lost", r.names.id(at))
		}
		if !strings.Contains(path, "%") {
			continue
		}
		listed, err := ix.listedPath(ctx, r.part.prefix+path)
		if err != nil {
			return "", err
		}
		// Without neighbours, each segment is listed unescaped wherever it can be.
		segments := strings.Split(path, "/")
		for i, segment := range segments {
			segments[i], _ = ListedName(segment, func(string) (bool, error) { return false, nil })
		}
		if !strings.HasSuffix("/"+listed, "/"+strings.Join(segments, "/")) {
			fmt.Fprintln(digest, "listed", r.names.id(at), listed)
		}
	}
	return string(digest.Sum(nil)), err
}
