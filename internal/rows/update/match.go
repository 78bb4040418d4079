package update

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	parallelGroups = 8
	// maxNamesakes is how many rows of one name are remembered. More are ambiguous, whatever they hold.
	maxNamesakes = 16
	noRow        = -1
)

// roles says what the columns of a file are for, by their positions.
type roles struct {
	fields     []spec.Field
	partitions []int // these narrow the pick
	name, id   int   // these pick a row; -1 if the file lacks it
	set        []int
}

func rolesOf(ctx context.Context, view *plan.View, fields []spec.Field) (*roles, error) {
	name, err := blobindex.NameColumn(ctx, view)
	if err != nil {
		return nil, err
	}
	r := &roles{fields: fields, name: -1, id: -1}
	var set []string
	for c, f := range fields {
		switch {
		case f.Name == plan.RowID:
			r.id = c
		case name != nil && f.Name == name.Name:
			r.name = c
		case slices.Contains(view.Schema.PartitionKeys, f.Name):
			r.partitions = append(r.partitions, c)
		default:
			r.set, set = append(r.set, c), append(set, f.Name)
		}
	}
	switch {
	case r.id < 0 && name == nil:
		return nil, invalid("the table has no name column, so the file needs a column %s to pick rows; or set the table option paimonfs.name-column", plan.RowID)
	case r.id < 0 && r.name < 0:
		return nil, invalid("the file needs the column %q, or %s, to pick rows", name.Name, plan.RowID)
	case len(set) == 0:
		return nil, invalid("the file has no column to set: its name, partition and %s columns only pick rows", plan.RowID)
	}
	return r, rowedit.CheckUpdate(ctx, view, set)
}

// picking returns the positions of the columns that pick a row: the partition columns, the name and the row id.
func (r *roles) picking() []int {
	return slices.DeleteFunc(append(slices.Clone(r.partitions), r.name, r.id), func(c int) bool { return c < 0 })
}

// appendKey adds bytes that only equal values have.
func appendKey(key []byte, columns []*column.Vector, i int) []byte {
	for _, v := range columns {
		start := len(key)
		if key = append(key, 0); !v.IsNull(i) && v.Layout == column.Bytes {
			key = append(append(key, 1), v.Bytes(i)...)
		} else if !v.IsNull(i) {
			key = column.AppendText(append(key, 1), v, i)
		}
		key = binary.LittleEndian.AppendUint32(key, uint32(len(key)-start))
	}
	return key
}

// matcher finds the table's rows for those of a file.
type matcher struct {
	*roles
	view *plan.View
	rows *column.Batch

	first map[string]int // by key, the first of the file's rows

	mu     sync.Mutex
	ids    []int64         // for each of the file's rows, a row that has its key
	others map[int][]int64 // further such rows
}

// match returns the id of the row that each of a file's rows picks.
func (r *roles) match(ctx context.Context, view *plan.View, rows *column.Batch) ([]int64, error) {
	m := &matcher{roles: r, view: view, rows: rows, first: make(map[string]int, rows.Len), ids: make([]int64, rows.Len), others: map[int][]int64{}}
	picking, partitioning, values := rows.Project(r.picking()).Columns, rows.Project(r.partitions).Columns, rows.Project(r.set).Columns
	partitions, repeats := map[string]bool{}, map[int]int{}
	var key []byte
	for i := range rows.Len {
		if m.ids[i] = noRow; r.id < 0 && rows.Columns[r.name].IsNull(i) {
			return nil, m.refuse(i, "it is empty, so it picks no row")
		}
		key = appendKey(key[:0], picking, i)
		if earlier, repeated := m.first[string(key)]; !repeated {
			m.first[string(key)] = i
		} else if repeats[i] = earlier; column.CompareRows(values, earlier, values, i) != 0 {
			return nil, m.refuse(i, "%s is also earlier in the file, with other values; keep one of them", m.describe(i))
		}
		if key = appendKey(key[:0], partitioning, i); !partitions[string(key)] {
			partitions[string(key)] = true
		}
	}
	if err := m.scan(ctx, partitions); err != nil {
		return nil, err
	}
	for i := range rows.Len {
		if earlier, repeated := repeats[i]; repeated {
			m.ids[i] = m.ids[earlier]
		} else if err := m.choose(ctx, i); err != nil {
			return nil, err
		}
	}
	return m.ids, nil
}

// scan reads the names in the groups of some partitions.
func (m *matcher) scan(ctx context.Context, partitions map[string]bool) error {
	groups, err := m.view.Groups(ctx)
	if err != nil {
		return err
	}
	work, inner := safe.NewGroup(ctx, parallelGroups)
	for _, g := range groups {
		work.Go(func() error {
			all, err := m.view.Layout.Decode(g.Partition)
			if err != nil {
				return err
			}
			var given []*column.Vector
			for _, c := range m.partitions {
				given = append(given, all[slices.Index(m.view.Schema.PartitionKeys, m.fields[c].Name)])
			}
			if prefix := appendKey(nil, given, 0); partitions[string(prefix)] {
				return m.scanGroup(inner, g, prefix)
			}
			return nil
		})
	}
	return work.Wait()
}

// scanGroup takes the part of the key that all rows of the group share.
func (m *matcher) scanGroup(ctx context.Context, g *plan.Group, prefix []byte) error {
	deleted, err := read.Deleted(ctx, m.view, g.Deletion)
	if err != nil {
		return err
	}
	var position int64
	key := prefix
	visit := func(batch *column.Batch) {
		columns := batch.Columns
		if m.id >= 0 {
			ids := column.New(column.BigIntType, batch.Len)
			for i := range int64(batch.Len) {
				ids.AppendInt(g.FirstRowID + position + i)
			}
			columns = append(slices.Clone(columns), ids)
		}
		for i := range batch.Len {
			key = appendKey(key[:len(prefix)], columns, i)
			if row, wanted := m.first[string(key)]; wanted && !deleted.Contains(position) {
				m.found(row, g.FirstRowID+position)
			}
			position++
		}
	}
	if m.name < 0 {
		for position < g.RowCount && ctx.Err() == nil {
			visit(&column.Batch{Len: int(min(g.RowCount-position, column.BatchRows))})
		}
		return ctx.Err()
	}
	names, err := read.Group(ctx, m.view, g, []string{m.fields[m.name].Name})
	if err != nil {
		return err
	}
	defer names.Close()
	for {
		batch, err := names.Next()
		switch {
		case err == nil:
			visit(batch)
		case err != io.EOF: //nolint:errorlint // a wrapped EOF is a file that ends early
			return err
		case position != g.RowCount:
			return fmt.Errorf("the data files of row id %d have %d rows, and their manifest says %d", g.FirstRowID, position, g.RowCount)
		default:
			return nil
		}
	}
}

func (m *matcher) found(row int, id int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ids[row] == noRow {
		m.ids[row] = id
	} else if len(m.others[row]) < maxNamesakes {
		m.others[row] = append(m.others[row], id)
	}
}

// choose leaves one row for row i of the file. Removing a file can leave its row
// behind, so among several of one name, the only one that has a file is meant.
func (m *matcher) choose(ctx context.Context, i int) error {
	if m.ids[i] == noRow {
		unknown := 0
		for _, first := range m.first {
			if m.ids[first] == noRow {
				unknown++
			}
		}
		if unknown > 1 {
			return m.refuse(i, "no row of the table has %s, and %d more of the file's rows pick none", m.describe(i), unknown-1)
		}
		return m.refuse(i, "no row of the table has %s", m.describe(i))
	}
	if len(m.others[i]) == 0 {
		return nil
	}
	ids := append(m.others[i], m.ids[i])
	slices.Sort(ids)
	if blobs := blobindex.Columns(m.view.Schema); len(blobs) > 0 && len(ids) <= maxNamesakes {
		withFiles, err := m.withFiles(ctx, blobs[0].Name, ids)
		if err != nil {
			return err
		}
		if len(withFiles) == 1 {
			m.ids[i] = withFiles[0]
			return nil
		}
	}
	remedy := "a column " + plan.RowID
	if keys := m.view.Schema.PartitionKeys; len(m.partitions) < len(keys) {
		remedy = "the partition columns (" + strings.Join(keys, ", ") + ") or " + remedy
	}
	return m.refuse(i, "several rows have %s, such as those with the ids %d and %d; add %s to tell them apart", m.describe(i), ids[0], ids[1], remedy)
}

func (m *matcher) withFiles(ctx context.Context, blobColumn string, ids []int64) (with []int64, err error) {
	ix, err := blobindex.Open(ctx, m.view, blobColumn, blobindex.Sources{})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		row, err := ix.RowByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if row != nil && !row.IsNull() {
			with = append(with, id)
		}
	}
	return with, nil
}

// describe spells what row i of the file picks by.
func (m *matcher) describe(i int) string {
	var parts []string
	for _, c := range m.picking() {
		if v := m.rows.Columns[c]; v.IsNull(i) {
			parts = append(parts, m.fields[c].Name+" NULL")
		} else {
			parts = append(parts, fmt.Sprintf("%s %.300q", m.fields[c].Name, column.AppendText(nil, v, i)))
		}
	}
	return strings.Join(parts, " and ")
}

func (m *matcher) refuse(i int, format string, args ...any) error {
	name := plan.RowID
	if m.name >= 0 {
		name = m.fields[m.name].Name
	}
	return refusal.Errorf(syscall.EINVAL, "%w", &rowwrite.RowError{Row: int64(i), Column: name, Cause: fmt.Errorf(format, args...)})
}
