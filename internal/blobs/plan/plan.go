package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

var errSourceGone = errors.New("the bytes that it was renamed or copied from are no longer in the table")

// rejection is changes that no attempt could commit.
type rejection struct {
	changes []*change
	cause   error
}

func (r *rejection) Error() string { return r.cause.Error() }

// planner turns a batch into row changes against one snapshot. It finds every
// row by its name in that snapshot, so that of two whole files the later wins.
type planner struct {
	ctx context.Context
	ix  *blobindex.Index

	changes    []*change
	postponed  []*change // the rest of the batch
	out        rowedit.Changes
	placements []placement
	placed     map[*change]spot
	removals   map[string]*change // by path
	taken      map[int64]bool     // rows that some file of the batch keeps
	vacated    map[string]bool    // paths whose rows have been renamed
	rejected   *rejection

	mu         sync.Mutex
	badSources *rejection // found during the upload
}

// spot is change.Placed and change.Element.
type spot struct{ placed, element int }

// planBatch plans all of some changes, or only the new rows among them. Paimon's
// streaming and incremental readers skip a snapshot that changes or deletes rows,
// so new rows go first, in a snapshot of their own.
func planBatch(ctx context.Context, ix *blobindex.Index, changes []*change) (*planner, error) {
	all := &planner{ctx: ctx, ix: ix}
	if err := all.plan(changes); err != nil || len(all.out.Appends) == 0 || len(all.out.Updates)+len(all.out.Deletes) == 0 {
		return all, err
	}
	first := &planner{ctx: ctx, ix: ix}
	var appends []*change
	for _, c := range changes {
		if at := all.placed[c].placed; at > 0 && all.placements[at-1].Appended {
			appends = append(appends, c)
		} else {
			first.postponed = append(first.postponed, c)
		}
	}
	return first, first.plan(appends)
}

func (p *planner) plan(changes []*change) error {
	p.changes = changes
	p.placed, p.removals, p.taken, p.vacated = map[*change]spot{}, map[string]*change{}, map[int64]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.Kind == removeFile && c.Replaces != "" {
			p.removals[c.Path] = c
		}
	}
	if err := p.checkBases(changes); err != nil {
		return err
	}
	plan := p.planFiles
	if p.ix.RowsAreDirs() {
		plan = p.planRows
	}
	if err := plan(changes); err != nil || p.rejected == nil {
		return err
	}
	return p.rejected
}

// record keeps in a batch what this attempt would make of it.
func (p *planner) record(b *batch, receipt *commit.Receipt) {
	b.Receipt, b.Placements = receipt, p.placements
	b.Changes, b.postponed = p.changes, p.postponed
	for _, c := range b.Changes {
		c.Placed, c.Element = p.placed[c].placed, p.placed[c].element
	}
}

// rejectIfRefused turns a refusal of some changes into their rejection, and passes on any other error.
func (p *planner) rejectIfRefused(err error, changes ...*change) error {
	var refused *refusal.Error
	if !errors.As(err, &refused) {
		return err
	}
	if p.rejected == nil {
		p.rejected = &rejection{cause: err}
	}
	if p.rejected.cause.Error() == err.Error() { // the rest come up again in the next batch
		p.rejected.changes = append(p.rejected.changes, changes...)
	}
	return nil
}

func (p *planner) place(at placement) int {
	p.placements = append(p.placements, at)
	return len(p.placements)
}

// rowsAt returns the rows that a change may act on, and the one of them that is shown.
func (p *planner) rowsAt(path string, fresh bool) (rows []*blobindex.Row, shown *blobindex.Row, err error) {
	if fresh {
		return nil, nil, nil
	}
	rows, err = p.ix.Rows(p.ctx, path)
	for _, row := range rows {
		if !row.IsNull() {
			return rows, row, err
		}
	}
	return rows, nil, err
}

func (p *planner) planFiles(changes []*change) error {
	older := map[int64]string{} // the older rows of a name that is renamed, which go with it
	for _, c := range changes {
		if c.Kind != removeFile {
			if err := p.planPut(c, older); err != nil {
				return err
			}
		}
	}
	for id, name := range older {
		if !p.taken[id] {
			values := cells{}
			values.setText(p.ix.Name, name)
			p.update(id, values, nil)
		}
	}
	for _, c := range changes {
		if p.removals[c.Path] == c && !p.vacated[c.Path] {
			if err := p.planRemoval(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) planPut(c *change, older map[int64]string) error {
	rows, row, err := p.rowsAt(c.Path, c.Fresh)
	if err != nil {
		return err
	}
	values := cells{}
	// A name that has a file keeps its row. Any other takes the row of a file that was renamed to it.
	inPlace := c.data == nil && c.Origin != nil && row != nil && (c.Origin.Path == c.Path || c.Origin.Version == row.Version())
	if from := c.Origin; row == nil && from != nil && p.removals[from.Path] != nil && samePartition(p.ix.Shape, from.Path, c.Path) {
		sources, source, err := p.rowsAt(from.Path, false)
		if err != nil {
			return err
		}
		if source != nil && !p.taken[source.ID] && (p.ix.Name != nil || source.Version() == from.Version) {
			row, inPlace, p.vacated[from.Path] = source, c.data == nil, true
			values.setText(p.ix.Name, c.Name)
			if path.Ext(from.Path) != path.Ext(c.Name) {
				values.setContentType(p.ix.Shape, c.Name, false)
			}
			for _, other := range sources {
				older[other.ID] = c.Name
			}
		}
	}
	if row == nil && len(rows) > 0 {
		row = rows[0]
	}

	var blobs map[string]*datafile.Blob
	if !inPlace {
		values.setSize(p.ix.Shape, c.Size)
		values.setContentType(p.ix.Shape, c.Name, row == nil)
		blobs = map[string]*datafile.Blob{p.ix.Column.Name: nil}
	}
	if c.Kind == putFile && !inPlace {
		blobs[p.ix.Column.Name] = &datafile.Blob{Source: p.source(c)}
	}
	if !inPlace || c.Serial != c.Origin.Serial {
		values.setModTime(p.ix.Shape, c.modTime())
	}
	if c.Kind == putNull {
		values.dropNullable(p.ix.Schema)
	}
	at, err := p.write(row, c.Path, c.Name, values, blobs)
	if err != nil {
		return p.rejectIfRefused(err, c)
	}
	p.placed[c] = spot{placed: p.place(at)}
	return nil
}

// write updates a row or, if that is nil, appends one.
func (p *planner) write(row *blobindex.Row, path, name string, values cells, blobs map[string]*datafile.Blob) (placement, error) {
	if row != nil {
		p.taken[row.ID] = true
		p.update(row.ID, values, blobs)
		return placement{Row: row.ID, Was: row.Version()}, nil
	}
	partition, err := partitionValues(p.ix.Shape, path)
	if err = errors.Join(err, checkAppend(p.ix.Shape), checkName(p.ix.Shape, name)); err != nil {
		return placement{}, err
	}
	for i, v := range partition {
		values[p.ix.Schema.PartitionKeys[i]] = v
	}
	values.setText(p.ix.Name, name)
	p.out.Appends = append(p.out.Appends, rowedit.Row{Values: values, Blobs: blobs})
	return placement{Row: int64(len(p.out.Appends) - 1), Appended: true}, nil
}

func (p *planner) update(id int64, values cells, blobs map[string]*datafile.Blob) {
	if len(values)+len(blobs) > 0 {
		p.out.Updates = append(p.out.Updates, rowedit.Update{RowID: id, Values: values, Blobs: blobs})
	}
}

func (p *planner) planRemoval(c *change) error {
	rows, shown, err := p.rowsAt(c.Path, c.Fresh)
	if err != nil {
		return err
	}
	if shown == nil {
		return nil
	}
	// A row id can come to mean another row, as a name cannot.
	if p.ix.Name == nil && shown.Version() != c.Replaces {
		return p.rejectIfRefused(errConflict, c)
	}
	for _, row := range rows {
		if row.IsNull() || p.taken[row.ID] || c.Moved && row != shown {
			continue
		}
		deletes, err := deletable(p.ctx, p.ix, row)
		switch {
		case err != nil:
			return err
		case deletes:
			p.out.Deletes = append(p.out.Deletes, row.ID)
		case p.ix.Column.Type.NotNull:
			return p.rejectIfRefused(checkRemovable(p.ctx, p.ix, row), c)
		default:
			p.update(row.ID, nil, map[string]*datafile.Blob{p.ix.Column.Name: nil})
		}
	}
	return nil
}

// source returns the bytes of a file. If they are gone for good, the change is rejected.
func (p *planner) source(c *change) *datafile.Source {
	id := stagedID(c.Data, c.Size)
	if c.data == nil {
		id = c.Origin.Version
	}
	return p.sourceOf(id, c.Size, []*change{c}, func(ctx context.Context) (io.ReadCloser, error) {
		return openContent(ctx, c.content(), c.Origin)
	})
}

func (p *planner) sourceOf(id string, size int64, users []*change, open func(context.Context) (io.ReadCloser, error)) *datafile.Source {
	watch := func(err error) error {
		if errors.Is(err, errSourceGone) || errors.Is(err, blob.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.badSources = &rejection{changes: users, cause: fmt.Errorf("its bytes cannot be read: %s", err.Error())}
		}
		return err
	}
	return &datafile.Source{ID: id, Size: size, Open: func(ctx context.Context) (io.ReadCloser, error) {
		in, err := open(ctx)
		if err != nil {
			return nil, watch(err)
		}
		return watchedReader{in, watch}, nil
	}}
}

// unreadable returns the rejection of a change whose bytes could not be read, or nil.
func (p *planner) unreadable() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.badSources == nil {
		return nil
	}
	return p.badSources
}

type watchedReader struct {
	io.ReadCloser
	watch func(error) error
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	return n, r.watch(err)
}

func sortNaturally(changes []*change) {
	slices.SortFunc(changes, func(a, b *change) int { return compareNaturally(a.Path, b.Path) })
}

// compareNaturally orders paths with numbers by value, so that p2 is before p10,
// and a directory just before what is in it.
func compareNaturally(a, b string) int {
	for x, y := a, b; x != "" || y != ""; {
		digitsX, digitsY := leadingDigits(x), leadingDigits(y)
		if digitsX > 0 && digitsY > 0 {
			m, n := strings.TrimLeft(x[:digitsX], "0"), strings.TrimLeft(y[:digitsY], "0")
			if len(m) != len(n) {
				return len(m) - len(n)
			}
			if m != n {
				return strings.Compare(m, n)
			}
			x, y = x[digitsX:], y[digitsY:]
			continue
		}
		if order := rank(x) - rank(y); order != 0 {
			return order
		}
		x, y = x[1:], y[1:]
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

func rank(s string) int {
	switch {
	case s == "":
		return -2
	case s[0] == '/':
		return -1
	}
	return int(s[0])
}
