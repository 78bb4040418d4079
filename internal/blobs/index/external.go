package blobindex

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// maxViewDepth ends a cycle of views.
const maxViewDepth = 8

// external is where a stored reference leads. One bad reference must not spoil
// its directory, so a failure to follow it is kept for whoever asks for that file.
type external struct {
	stored     []byte
	descriptor blob.Descriptor // with its true length
	target     *File           // for a view
	err        error
}

// follow learns the size of what a reference points at. That takes no request
// for a descriptor that gives its length.
func (ix *Index) follow(ctx context.Context, stored []byte, depth int) *external {
	e := &external{stored: slices.Clone(stored)}
	if ix.holdsViews() {
		e.target, e.err = ix.followView(ctx, stored, depth)
		return e
	}
	if e.descriptor, e.err = blob.ParseDescriptor(stored); e.err == nil && e.descriptor.Length < 0 {
		var file *cache.File
		if file, e.err = ix.openDescriptor(ctx, e.descriptor); e.err == nil {
			e.descriptor.Length = file.Size() - e.descriptor.Offset
			file.Close()
		}
	}
	return e
}

func (ix *Index) openDescriptor(ctx context.Context, d blob.Descriptor) (*cache.File, error) {
	location, err := ix.sources.Policy.Descriptor(ctx, ix.view.Table, d.URI)
	if err != nil {
		return nil, err
	}
	files := ix.view.Table.Files()
	info, err := files.Stat(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("follow a descriptor: %w", err)
	}
	if info.IsDir || d.Offset < 0 || d.Offset > info.Size || d.Length > info.Size-d.Offset {
		return nil, fmt.Errorf("a descriptor points at %d bytes from offset %d of %s, which has %d", d.Length, d.Offset, info.Name, info.Size)
	}
	return files.Open(location, info.Size, info.Version), nil
}

func (ix *Index) followView(ctx context.Context, stored []byte, depth int) (*File, error) {
	view, err := blob.ParseView(stored)
	if err != nil {
		return nil, err
	}
	if depth == maxViewDepth {
		return nil, refusal.Errorf(syscall.ELOOP, "BLOB views into %s lead to more than %d other views", view.Table, maxViewDepth)
	}
	target, err := ix.viewedColumn(ctx, view)
	var refused *refusal.Error
	if errors.Is(err, catalog.ErrNotFound) || errors.As(err, &refused) && refused.Errno == syscall.ENOENT {
		// The file is listed, so this must not look like a missing name.
		return nil, fmt.Errorf("a BLOB view points into %s, which this mount does not have: %s", view.Table, err.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("follow a BLOB view into %s: %w", view.Table, err)
	}
	row, err := target.RowByID(ctx, view.RowID)
	if err != nil {
		return nil, err
	}
	if row == nil || row.IsNull() {
		return nil, fmt.Errorf("a BLOB view points at row id %d of %s, which has no value", view.RowID, view.Table)
	}
	if row.cell.references == nil {
		return row.File(), nil
	}
	e := target.follow(ctx, row.cell.references.Bytes(row.position), depth+1)
	return &File{Row: row, element: -1, place: -1, external: e}, e.err
}

func (ix *Index) viewedColumn(ctx context.Context, view blob.View) (*Index, error) {
	database, object, _ := strings.Cut(view.Table, ".")
	object, branch, _ := strings.Cut(object, "$branch_")
	if ix.sources.Resolve == nil {
		return nil, catalog.ErrNotFound
	}
	table, err := ix.sources.Resolve(ctx, catalog.Identifier{Database: database, Object: object}, branch)
	if err != nil {
		return nil, err
	}
	latest, err := plan.Latest(ctx, table, ix.sources.Policy)
	if err != nil {
		return nil, err
	}
	for _, f := range latest.Schema.Fields {
		if f.ID == int(view.FieldID) && f.Type.Kind == spec.Blob {
			return Open(ctx, latest, f.Name, ix.sources)
		}
	}
	return nil, fmt.Errorf("it has no BLOB column with field id %d", view.FieldID)
}
