package blobplan

import (
	"maps"
	"math"
	"mime"
	"path"
	"strings"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const unknownContentType = "application/octet-stream"

// StoredTime returns a time as the mtime column would give it back.
func StoredTime(shape *blobindex.Shape, t time.Time) time.Time {
	if shape.ModTime == nil {
		return t
	}
	unit := int64(math.Pow10(9 - min(shape.ModTime.Type.Precision, 9)))
	return time.Unix(t.Unix(), int64(t.Nanosecond())/unit*unit)
}

// cells is the plain columns that a change sets. A nil field is skipped.
type cells map[string]*column.Vector

func (c cells) setText(f *spec.Field, text string) {
	if f != nil {
		c[f.Name] = column.New(f.Type, 1)
		c[f.Name].AppendString(text)
	}
}

func (c cells) setModTime(shape *blobindex.Shape, t time.Time) {
	if f := shape.ModTime; f != nil {
		t = StoredTime(shape, t)
		c[f.Name] = column.New(f.Type, 1)
		c[f.Name].AppendInstant(t.UnixMilli(), int32(t.Nanosecond()%int(time.Millisecond)))
	}
}

// setSize stores NULL, or the most that fits, in an INT that is too small.
func (c cells) setSize(shape *blobindex.Shape, size int64) {
	f := shape.Size
	if f == nil {
		return
	}
	c[f.Name] = column.New(f.Type, 1)
	switch {
	case f.Type.Kind == spec.BigInt || size <= math.MaxInt32:
		c[f.Name].AppendInt(size)
	case f.Type.NotNull:
		c[f.Name].AppendInt(math.MaxInt32)
	default:
		c[f.Name].AppendNull()
	}
}

// setContentType goes by the name's extension. A row that is not new keeps its type if that says nothing.
func (c cells) setContentType(shape *blobindex.Shape, name string, isNew bool) {
	f := shape.ContentType
	if f == nil {
		return
	}
	known, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
	if (known == "" || len(known) > f.Type.Length) && isNew {
		known = unknownContentType[:min(len(unknownContentType), f.Type.Length)]
	}
	if known != "" && len(known) <= f.Type.Length {
		c.setText(f, known)
	}
}

// dropNullable leaves only the columns that must have a value.
func (c cells) dropNullable(schema *spec.Schema) {
	maps.DeleteFunc(c, func(name string, _ *column.Vector) bool {
		f, _ := schema.Field(name)
		return !f.Type.NotNull
	})
}
