package blobindex

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// XattrPrefix is what the name of a column's attribute begins with.
	XattrPrefix = "user.paimon."
	// xattrWindow is how many rows' attributes are read and cached together.
	xattrWindow = 16 << 10
	// maxXattr is the kernel's limit. A larger value would fail cp -a and rsync -X.
	maxXattr = 64 << 10
	// indexWidth is the least width of an element's index, so that names do not
	// change as an array grows.
	indexWidth = 4
)

// Row is a live row, with its value in the index's column.
type Row struct {
	ID int64

	ix       *Index
	group    *group
	position int
	cell     cell
}

// Shape returns the shape of the row's index.
func (r *Row) Shape() *Shape { return r.ix.Shape }

// IsNull reports whether the row has no value.
func (r *Row) IsNull() bool { return r.cell.isNull() }

// ModTime returns the mtime column, or else when the value was written.
func (r *Row) ModTime() time.Time { return time.Unix(0, r.cell.modTime) }

// Version names a value that is kept in a blob file, across restarts and
// whatever else changes in its row. It is empty for any other, and for NULL.
func (r *Row) Version() string {
	if r.cell.file == nil {
		return ""
	}
	return r.cell.file.File.Name + "@" + strconv.FormatInt(r.cell.offset, 10)
}

// MoveVersion returns the version that a value or element has once moved has
// taken it from one offset of a blob file to another.
func MoveVersion(version string, moved func(file string, offset int64) (string, int64, bool)) string {
	at := strings.LastIndexByte(version, '@')
	digits, element, isElement := strings.Cut(version[at+1:], "#")
	offset, err := strconv.ParseInt(digits, 10, 64)
	if at < 0 || err != nil {
		return version
	}
	file, offset, found := moved(version[:at], offset)
	if !found {
		return version
	}
	if version = file + "@" + strconv.FormatInt(offset, 10); isElement {
		version += "#" + element
	}
	return version
}

// Written returns when the blob file that Version refers to was written, by its writer's clock.
func (r *Row) Written() time.Time { return r.cell.file.File.CreationTime }

// BlobFile returns the name of the file that Version refers to.
func (r *Row) BlobFile() string {
	if r.cell.file == nil {
		return ""
	}
	return r.cell.file.File.Name
}

// File returns the value of a BLOB that is kept in a blob file, or nil.
func (r *Row) File() *File {
	if r.cell.file == nil || r.ix.RowsAreDirs() {
		return nil
	}
	return &File{Row: r, element: -1, place: -1, offset: r.cell.offset, size: r.cell.length}
}

// Values returns, by name, the row's columns that are not BLOBs, as vectors of one value.
func (r *Row) Values(ctx context.Context) (map[string]*column.Vector, error) {
	var columns []string
	for _, f := range r.ix.Schema.Fields {
		if !plan.HoldsBlobs(f.Type) && column.LayoutOf(f.Type) != column.Opaque {
			columns = append(columns, f.Name)
		}
	}
	i := r.position % xattrWindow
	vectors, err := r.ix.loadColumns(ctx, r.group, columns, r.position-i, xattrWindow)
	if err != nil {
		return nil, err
	}
	values := make(map[string]*column.Vector, len(columns))
	for c, name := range columns {
		values[name] = vectors[c].Slice(i, i+1)
	}
	return values, nil
}

// Xattrs implements node.Annotated. A NULL has no attribute.
func (r *Row) Xattrs(ctx context.Context) (map[string][]byte, error) {
	values, err := r.Values(ctx)
	if err != nil {
		return nil, err
	}
	attrs := make(map[string][]byte, len(values))
	for name, v := range values {
		if v.IsNull(0) || len(XattrPrefix+name) > MaxName || strings.ContainsRune(name, 0) {
			continue
		}
		if text := column.AppendText([]byte{}, v, 0); len(text) <= maxXattr {
			attrs[XattrPrefix+name] = text
		}
	}
	return attrs, nil
}

// Element is one element of an ARRAY row, or one value of a MAP row.
type Element struct {
	Name   string
	Stored *string // in the names column; nil if it has none there
	File   *File   // nil for NULL
}

// elements is a row taken apart.
type elements struct {
	ranges []blob.Entry // of kind Value or Null; for references, Offset is the place in their vector
	names  []string
	stored []*string
	byName map[string]int // those that are not NULL
}

// Elements returns all that an ARRAY or MAP row has, NULLs included.
func (r *Row) Elements(ctx context.Context) ([]Element, error) {
	if r.IsNull() {
		return nil, nil
	}
	all, err := r.elements(ctx)
	if err != nil {
		return nil, err
	}
	out := make([]Element, len(all.ranges))
	fill := func(ctx context.Context, i int) error {
		out[i] = Element{Name: all.names[i], Stored: all.stored[i], File: r.elementFile(ctx, all, i)}
		return nil
	}
	if r.cell.references != nil {
		return out, inParallel(ctx, len(out), fill)
	}
	for i := range out {
		fill(ctx, i) //nolint:errcheck // it returns nil
	}
	return out, nil
}

// Lookup finds an element by the name that Elements gives it. It returns nil if there is none.
func (r *Row) Lookup(ctx context.Context, name string) (*Entry, error) {
	all, err := r.elements(ctx)
	if err != nil {
		return nil, err
	}
	i, found := all.byName[name]
	if !found {
		return nil, nil
	}
	return nilOnError(&Entry{Name: name, File: r.elementFile(ctx, all, i)}, ctx.Err())
}

func (r *Row) elementFile(ctx context.Context, all *elements, i int) *File {
	at := all.ranges[i]
	if at.Kind != blob.Value {
		return nil
	}
	file := &File{Row: r, element: i, place: i, offset: at.Offset, size: at.Length}
	if v := r.cell.references; v != nil {
		file.external = r.ix.follow(ctx, v.Children[len(v.Children)-1].Bytes(int(at.Offset)), 0)
	}
	return file
}

func (r *Row) elements(ctx context.Context) (*elements, error) {
	ix := r.ix
	var columns []string
	if ix.inline() {
		columns = append(columns, ix.Column.Name)
	}
	if ix.ElementNames != nil {
		columns = append(columns, ix.ElementNames.Name)
	}
	key := fmt.Sprint(ix.contentKey("elements", r.group, columns...), r.position, "/", r.Version())
	return cache.Load(ctx, ix.cache(), key, func(ctx context.Context) (*elements, int64, error) {
		all, keys, err := r.decodeElements(ctx)
		if err == nil && ix.ElementNames != nil {
			err = r.readElementNames(ctx, all)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("column %q of row %d: %w", ix.Column.Name, r.ID, err)
		}
		cost := int64(200)
		for i := len(all.ranges) - 1; i >= 0; i-- { // the last of a name keeps it
			name := IndexName(i, len(all.ranges))
			switch {
			case keys != nil && keys.IsNull(i):
				name = ""
			case keys != nil:
				name = Escape(string(column.AppendText(nil, keys, i)))
			case all.stored[i] != nil:
				name = Escape(*all.stored[i])
			}
			if _, taken := all.byName[name]; taken || name == "" {
				name = withID(name, int64(i))
			}
			if all.names[i] = name; all.ranges[i].Kind == blob.Value {
				all.byName[name] = i
			}
			cost += int64(120 + 2*len(name))
		}
		return all, cost, nil
	})
}

// IndexName returns the name of element i of n, for an element that has no other.
func IndexName(i, n int) string {
	return fmt.Sprintf("%0*d", max(indexWidth, len(strconv.Itoa(n-1))), i)
}

// decodeElements returns the row's elements, still without names, and a MAP's keys.
func (r *Row) decodeElements(ctx context.Context) (all *elements, keys *column.Vector, err error) {
	all = &elements{byName: map[string]int{}}
	if v := r.cell.references; v != nil {
		from, to := v.Offsets[r.position], v.Offsets[r.position+1]
		for i := from; i < to; i++ {
			if all.ranges = append(all.ranges, blob.Entry{Offset: int64(i)}); v.Children[len(v.Children)-1].IsNull(i) {
				all.ranges[i-from].Kind = blob.Null
			}
		}
		if v.Type.Kind == spec.Map {
			keys = v.Children[0].Slice(from, to)
		}
	} else if all.ranges, keys, err = r.readRanges(ctx); err != nil {
		return nil, nil, fmt.Errorf("blob file %s: %w", r.cell.file.File.Name, err)
	}
	all.names, all.stored = make([]string, len(all.ranges)), make([]*string, len(all.ranges))
	return all, keys, nil
}

func (r *Row) readRanges(ctx context.Context) ([]blob.Entry, *column.Vector, error) {
	file, err := read.Open(ctx, r.ix.view, r.cell.file)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	whole := blob.Entry{Kind: blob.Value, Offset: r.cell.offset, Length: r.cell.length}
	if r.ix.Column.Type.Kind == spec.Array {
		ranges, err := blob.ReadArray(file.ReaderAt(ctx), whole)
		return ranges, nil, err
	}
	stored, ranges, err := blob.ReadMap(file.ReaderAt(ctx), whole)
	keys := column.New(r.ix.Column.Type.Key, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		err = appendMapKey(keys, stored[i])
	}
	return ranges, keys, err
}

func (r *Row) readElementNames(ctx context.Context, all *elements) error {
	vectors, err := r.ix.loadColumns(ctx, r.group, []string{r.ix.ElementNames.Name}, 0, math.MaxInt)
	if err != nil {
		return err
	}
	v := vectors[0]
	names := v.Children[0].Slice(v.Offsets[r.position], v.Offsets[r.position+1])
	for i := range min(names.Len, len(all.stored)) {
		if !names.IsNull(i) {
			all.stored[i] = new(string(names.Bytes(i)))
		}
	}
	return nil
}

// appendMapKey decodes a key as blob.ReadMap gives it.
func appendMapKey(keys *column.Vector, key []byte) error {
	switch {
	case key == nil:
		keys.AppendNull()
	case keys.Layout == column.Bytes:
		keys.AppendBytes(key)
	case keys.Layout == column.Int && len(key) >= 1 && len(key) <= 8:
		var padded [8]byte
		copy(padded[8-len(key):], key)
		keys.AppendInt(int64(binary.LittleEndian.Uint64(padded[:])) >> (64 - 8*len(key)))
	case keys.Layout == column.Wide && len(key) >= 1 && len(key) <= 16:
		unscaled := new(big.Int).SetBytes(key)
		if key[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(key))))
		}
		if !keys.AppendRoundedBig(unscaled, keys.Type.Scale) {
			return fmt.Errorf("a map key does not fit %s", keys.Type)
		}
	default:
		return fmt.Errorf("a map key of %d bytes cannot be read as %s", len(key), keys.Type)
	}
	return nil
}
