// Package blobplan turns changes to files into changes to rows, against one snapshot.
// It finds every row by its name in that snapshot, so that of two whole files the later wins.
package blobplan

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// Plan is what one snapshot would make of a batch of changes.
type Plan struct {
	Index      *blobindex.Index
	Changes    []*Change
	Postponed  []*Change // the rest of the batch, which needs a snapshot of its own
	Rows       rowedit.Changes
	Placements []Placement

	placed map[*Change]spot
}

// Refused is the cause of an *outbox.Rejection from this package.
type Refused struct {
	Changes []*Change
	cause   error
}

func (r *Refused) Error() string { return r.cause.Error() }
func (r *Refused) Unwrap() error { return r.cause }

func reject(cause error, changes []*Change) error {
	return &outbox.Rejection{Cause: &Refused{changes, cause}}
}

// Make plans all of some changes, or only the new rows among them. Paimon's
// streaming and incremental readers skip a snapshot that changes or deletes rows,
// so new rows go first, in a snapshot of their own.
func Make(ctx context.Context, ix *blobindex.Index, changes []*Change) (*Plan, error) {
	all, err := planAll(ctx, ix, changes)
	if err != nil || len(all.Rows.Appends) == 0 || len(all.Rows.Updates)+len(all.Rows.Deletes) == 0 {
		return all, err
	}
	var appends, rest []*Change
	for _, c := range changes {
		if at := all.placed[c].placed; at > 0 && all.Placements[at-1].Appended {
			appends = append(appends, c)
		} else {
			rest = append(rest, c)
		}
	}
	first, err := planAll(ctx, ix, appends)
	first.Postponed = rest
	return first, err
}

// MarkPlaces sets Placed and Element in the plan's changes.
func (p *Plan) MarkPlaces() {
	for _, c := range p.Changes {
		c.Placed, c.Element = p.placed[c].placed, p.placed[c].element
	}
}

// Needing returns the changes that a file which the store has refused is for: those of its
// partition or, if it is too large, the largest of them. The others can go in the next batch.
func (p *Plan) Needing(file *datafile.Unstorable) (changes []*Change) {
	for _, c := range p.Changes {
		if values, err := PartitionValues(p.Index.Shape, c.Path); err == nil {
			if place, err := datafile.DataPlace(p.Index.View(), column.EncodeRow(values, 0), 0, ""); err == nil && place.Dir == file.Dir {
				changes = append(changes, c)
			}
		}
	}
	if changes == nil { // the file is not in a partition's directory
		changes = slices.Clone(p.Changes)
	}
	if file.TooLarge {
		return []*Change{slices.MaxFunc(changes, func(a, b *Change) int { return cmp.Compare(a.Size, b.Size) })}
	}
	return changes
}

// planner fills in a Plan.
type planner struct {
	*Plan
	ctx context.Context
	ix  *blobindex.Index

	removals map[string]*Change // by path
	taken    map[int64]bool     // rows that some file of the batch keeps
	vacated  map[string]bool    // paths whose rows have been renamed
	refused  *Refused
}

// spot is Change.Placed and Change.Element.
type spot struct{ placed, element int }

func planAll(ctx context.Context, ix *blobindex.Index, changes []*Change) (*Plan, error) {
	p := &planner{
		Plan: &Plan{Index: ix, Changes: changes, placed: map[*Change]spot{}}, ctx: ctx, ix: ix,
		removals: map[string]*Change{}, taken: map[int64]bool{}, vacated: map[string]bool{},
	}
	return p.Plan, p.plan(changes)
}

func (p *planner) plan(changes []*Change) error {
	for _, c := range changes {
		if c.Kind == RemoveFile && c.Replaces != "" {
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
	if err := plan(changes); err != nil || p.refused == nil {
		return err
	}
	return &outbox.Rejection{Cause: p.refused}
}

// rejectIfRefused turns a refusal of some changes into their rejection, and passes on any other error.
func (p *planner) rejectIfRefused(err error, changes ...*Change) error {
	if _, isRefusal := errors.AsType[*refusal.Error](err); !isRefusal {
		return err
	}
	if p.refused == nil {
		p.refused = &Refused{cause: err}
	}
	if p.refused.Error() == err.Error() { // the rest come up again in the next batch
		p.refused.Changes = append(p.refused.Changes, changes...)
	}
	return nil
}

func (p *planner) place(at Placement) int {
	p.Placements = append(p.Placements, at)
	return len(p.Placements)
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

func (p *planner) planFiles(changes []*Change) error {
	older := map[int64]string{} // the older rows of a name that is renamed, which go with it
	for _, c := range changes {
		if c.Kind != RemoveFile {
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

func (p *planner) planPut(c *Change, older map[int64]string) error {
	rows, row, err := p.rowsAt(c.Path, c.Fresh)
	if err != nil {
		return err
	}
	values := cells{}
	// A name that has a file keeps its row. Any other takes the row of a file that was renamed to it.
	inPlace := c.Staged == nil && c.Origin != nil && row != nil && (c.Origin.Path == c.Path || c.Origin.Version == row.Version())
	if from := c.Origin; row == nil && from != nil && p.removals[from.Path] != nil && SamePartition(p.ix.Shape, from.Path, c.Path) {
		sources, renamed, err := p.rowsAt(from.Path, false)
		if err != nil {
			return err
		}
		if renamed != nil && !p.taken[renamed.ID] && (p.ix.Name != nil || renamed.Version() == from.Version) {
			row, inPlace, p.vacated[from.Path] = renamed, c.Staged == nil, true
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
	if c.Kind == PutFile && !inPlace {
		blobs[p.ix.Column.Name] = &datafile.Blob{Source: source(c)}
	}
	if !inPlace || c.Serial != c.Origin.Serial {
		values.setModTime(p.ix.Shape, c.ModTime())
	}
	if c.Kind == PutNull {
		values.dropNullable(p.ix.Schema)
	}
	if err := values.setLabels(p.ix.Shape, c); err != nil {
		return p.rejectIfRefused(err, c)
	}
	at, err := p.write(row, c.Path, c.Name, values, blobs)
	if err != nil {
		return p.rejectIfRefused(err, c)
	}
	p.placed[c] = spot{placed: p.place(at)}
	return nil
}

// write updates a row or, if that is nil, appends one.
func (p *planner) write(row *blobindex.Row, path, name string, values cells, blobs map[string]*datafile.Blob) (Placement, error) {
	if row != nil {
		p.taken[row.ID] = true
		p.update(row.ID, values, blobs)
		return Placement{Row: row.ID, Was: row.Version()}, nil
	}
	partition, err := PartitionValues(p.ix.Shape, path)
	if err = errors.Join(err, CheckAppend(p.ix.Shape), CheckName(p.ix.Shape, name)); err != nil {
		return Placement{}, err
	}
	for i, v := range partition {
		values[p.ix.Schema.PartitionKeys[i]] = v
	}
	values.setText(p.ix.Name, name)
	p.Rows.Appends = append(p.Rows.Appends, rowedit.Row{Values: values, Blobs: blobs})
	return Placement{Row: int64(len(p.Rows.Appends) - 1), Appended: true}, nil
}

func (p *planner) update(id int64, values cells, blobs map[string]*datafile.Blob) {
	if len(values)+len(blobs) > 0 {
		p.Rows.Updates = append(p.Rows.Updates, rowedit.Update{RowID: id, Values: values, Blobs: blobs})
	}
}

func (p *planner) planRemoval(c *Change) error {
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
			p.Rows.Deletes = append(p.Rows.Deletes, row.ID)
		case p.ix.Column.Type.NotNull:
			return p.rejectIfRefused(CheckRemovable(p.ctx, p.ix, row), c)
		default:
			p.update(row.ID, nil, map[string]*datafile.Blob{p.ix.Column.Name: nil})
		}
	}
	return nil
}
