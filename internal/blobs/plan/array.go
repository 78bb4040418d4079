package blobplan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/datafile"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// rowChanges is the changes to one ARRAY row.
type rowChanges struct {
	path, name string
	own        *Change // to the directory itself, if any
	elements   []*Change
}

func (r *rowChanges) all() []*Change {
	if r.own == nil {
		return r.elements
	}
	return append([]*Change{r.own}, r.elements...)
}

// slot is one element of the array that is being made.
type slot struct {
	name    string
	was     int             // its old index if it keeps its old value, else -1
	old     *blobindex.File // that value
	change  *Change
	removed bool
}

func (p *planner) planRows(changes []*Change) error {
	var rows []*rowChanges
	byPath := map[string]*rowChanges{}
	for _, c := range changes {
		path, isElement := c.Path, p.ix.LevelOf(c.Path) == blobindex.ElementLevel
		if isElement {
			path = paths.Parent(path)
		}
		r := byPath[path]
		if r == nil {
			name, _, _ := strings.Cut(c.Name, "/")
			r = &rowChanges{path: path, name: name}
			rows, byPath[path] = append(rows, r), r
		}
		if isElement {
			r.elements = append(r.elements, c)
		} else {
			r.own = c
		}
	}
	for _, r := range rows {
		if err := p.planRow(r); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) planRow(r *rowChanges) error {
	own := cmp.Or(r.own, &Change{})
	if own.Kind == RemoveRow {
		if own.Replaces == "" {
			return nil
		}
		return p.planRemoval(own)
	}
	rows, row, err := p.rowsAt(cmp.Or(own.RenamedFrom, r.path), own.Fresh)
	if err != nil {
		return err
	}
	values := cells{}
	switch {
	case own.Kind == RenameRow && row != nil:
		values.setText(p.ix.Name, r.name)
		for _, older := range rows {
			if older != row {
				p.update(older.ID, values, nil)
			}
		}
	case row == nil && (r.own == nil || own.Kind == RenameRow) && !slices.ContainsFunc(r.elements, func(c *Change) bool { return c.Kind != RemoveFile }):
		return nil // someone else has removed all of it
	case row == nil && len(rows) > 0 && own.Kind != RenameRow:
		row = rows[0]
	}

	var old []blobindex.Element
	if row != nil {
		if old, err = row.Elements(p.ctx); err != nil {
			return err
		}
	}
	slots := p.arrange(r, old)
	kept := make([]int, len(slots))
	rewrite := row == nil || row.IsNull() || len(slots) != len(old)
	renamed := rewrite
	for i, s := range slots {
		kept[i], rewrite = s.was, rewrite || s.was != i
		renamed = renamed || rewrite || s.change != nil && s.name != old[i].Name
	}
	var blobs map[string]*datafile.Blob
	if rewrite || own.Kind == PutNull {
		value, size := p.array(r, slots)
		blobs = map[string]*datafile.Blob{p.ix.Column.Name: value}
		values.setSize(p.ix.Shape, size)
	}
	if f := p.ix.ElementNames; f != nil && renamed {
		names := column.New(f.Type, 1)
		for _, s := range slots {
			names.Children[0].AppendString(s.name)
		}
		names.AppendNested()
		values[f.Name] = names
	}
	if modTime, changed := r.modTime(); changed && (len(r.elements) > 0 || rewrite) {
		values.setModTime(p.ix.Shape, modTime)
	}
	if own.Kind == PutNull {
		blobs[p.ix.Column.Name] = nil
		values.dropNullable(p.ix.Schema)
	}
	if err := values.setLabels(p.ix.Shape, r.elements...); err != nil {
		return p.rejectIfRefused(err, r.all()...)
	}

	at, err := p.write(row, r.path, r.name, values, blobs)
	if err != nil {
		return p.rejectIfRefused(err, r.all()...)
	}
	at.Kept = kept
	placed := p.place(at)
	if r.own != nil {
		p.placed[r.own] = spot{placed: placed}
	}
	for i, s := range slots {
		if s.change != nil {
			p.placed[s.change] = spot{placed, i}
		}
	}
	return nil
}

// modTime returns the time of the newest file that was written or, without one, of the last change.
func (r *rowChanges) modTime() (newest time.Time, found bool) {
	changes := slices.DeleteFunc(slices.Clone(r.elements), func(c *Change) bool { return c.Kind != PutFile })
	if len(changes) == 0 {
		changes = r.all()
	}
	for _, c := range changes {
		if !found || c.ModTime().After(newest) {
			newest, found = c.ModTime(), true
		}
	}
	return newest, found
}

// arrange applies the changes to a row's elements. Those that stay keep their order, and new ones follow.
func (p *planner) arrange(r *rowChanges, old []blobindex.Element) []*slot {
	named := p.ix.ElementNames != nil
	slots := make([]*slot, len(old))
	byPath := make(map[string]*slot, len(old))
	for i, element := range old {
		slots[i] = &slot{name: element.Name, was: i, old: element.File}
		if element.Stored != nil {
			slots[i].name = *element.Stored
		}
		if path := paths.Join(r.path, element.Name); element.File != nil || byPath[path] == nil {
			byPath[path] = slots[i]
		}
	}
	holds := func(s *slot, version string) bool { return s.old != nil && s.old.Version() == version }
	for _, c := range r.elements {
		if s := byPath[c.Path]; s != nil && p.removals[c.Path] == c && (named || holds(s, c.Replaces)) {
			s.removed = true
		}
	}
	for _, c := range r.elements {
		if c.Kind == RemoveFile {
			continue
		}
		s := byPath[c.Path]
		if s == nil || c.Fresh {
			if s = nil; c.Origin != nil && byPath[c.Origin.Path] != nil && byPath[c.Origin.Path].removed {
				s = byPath[c.Origin.Path] // it was renamed within the row
			} else {
				s = &slot{}
				slots = append(slots, s)
			}
			_, s.name = paths.Split(c.Name)
		}
		if s.change, s.removed = c, false; c.Kind == PutNull || c.Staged != nil || !holds(s, c.Origin.Version) {
			s.was, s.old = -1, nil
		}
	}
	if named {
		return slices.DeleteFunc(slots, func(s *slot) bool { return s.removed })
	}
	for _, s := range slots { // an index is a name, so the others must not move up
		if s.removed {
			s.was, s.old = -1, nil
		}
	}
	return slots
}

func (p *planner) array(r *rowChanges, slots []*slot) (value *datafile.Blob, size int64) {
	value = &datafile.Blob{Elements: make([]*datafile.Source, len(slots))}
	all := r.all()
	for i, s := range slots {
		switch {
		case s.old != nil:
			value.Elements[i] = sourceOf(s.old.Version(), s.old.Size(), all, s.old.Stream)
		case s.change != nil && s.change.Kind == PutFile:
			value.Elements[i] = source(s.change)
		default:
			continue
		}
		size += value.Elements[i].Size
	}
	return value, size
}
