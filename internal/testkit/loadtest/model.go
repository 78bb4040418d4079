package loadtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

// Row has an int64, a string or nil for each of Columns.
type Row = harness.Row

// Load is one change to a table.
type Load struct {
	Mode    rowwrite.Mode
	Columns []string // that it gives
	Rows    []Row
}

// Model is the rows that a table should have. It applies rows one at a time, and knows nothing of files.
type Model struct {
	Kind
	random *rand.Rand

	rows map[string]Row // by primary key, or else by a serial number
	// deleted has the version of each key's last delete. What becomes of an older row
	// depends on whether a compaction has dropped the delete, so none is made.
	deleted map[string]int64
	serial  int
}

// NewModel returns an empty table.
func NewModel(kind Kind, seed uint64) *Model {
	return &Model{Kind: kind, random: rand.New(rand.NewPCG(seed, 16)), rows: map[string]Row{}, deleted: map[string]int64{}}
}

// Rows returns the table's rows, in no order.
func (m *Model) Rows() []Row { return slices.Collect(maps.Values(m.rows)) }

// Key returns text that is equal for rows with the same primary key.
func Key(row Row) string { return fmt.Sprint(row["part"], "/", row["name"], "/", row["id"]) }

// RandomLoad returns an insert, or now and then a delete or an overwrite.
func (m *Model) RandomLoad() Load {
	switch n := m.random.IntN(10); {
	case n == 0:
		return m.Random(rowwrite.Overwrite)
	case n < 4 && m.Deletable():
		return m.Random(rowwrite.Delete)
	}
	return m.Random(rowwrite.Insert)
}

// Random returns a load whose keys repeat, and are often in the table already.
func (m *Model) Random(mode rowwrite.Mode) Load {
	load := Load{Mode: mode}
	for _, column := range Columns {
		load.Columns = append(load.Columns, strings.Fields(column)[0])
	}
	if mode == rowwrite.Delete && m.random.IntN(3) > 0 {
		load.Columns = []string{"id", "name", "part", "version"}
	}
	partitions := []string{"a", "b c", "é=1"}[m.random.IntN(3):]
	for range 1 + m.random.IntN(60) {
		row := m.randomRow(partitions)
		maps.DeleteFunc(row, func(name string, _ any) bool { return !slices.Contains(load.Columns, name) })
		load.Rows = append(load.Rows, row)
	}
	return load
}

func (m *Model) randomRow(partitions []string) Row {
	pick := func(values ...string) string { return values[m.random.IntN(len(values))] }
	orNull := func(value any) any {
		if m.random.IntN(4) == 0 {
			return nil
		}
		return value
	}
	m.serial++
	row := Row{
		"part": pick(partitions...), "id": []int64{-1 << 40, -3, -1, 0, 1, 2, 1 << 33}[m.random.IntN(7)],
		"name": pick("x", "exactly8", "ünïcödé and longer than sixteen code points"),
		"n":    orNull(m.random.Int64N(1000) - 300), "text": orNull(fmt.Sprint("row ", m.serial)),
		"version": m.random.Int64N(5), "op": pick("+I", "+I", "+U", "-U", "-D"),
	}
	if version, found := m.deleted[Key(row)]; found && m.older(row["version"].(int64), version) {
		row["version"] = version
	}
	return row
}

func (m *Model) older(a, b int64) bool {
	if m.Has("sequence.field.sort-order=descending") {
		return a > b
	}
	return m.Has("sequence.field") && a < b
}

// Apply changes the model.
func (m *Model) Apply(load Load) {
	if load.Mode == rowwrite.Overwrite {
		maps.DeleteFunc(m.rows, func(_ string, old Row) bool {
			return !m.Has("partition=") || slices.ContainsFunc(load.Rows, func(row Row) bool { return row["part"] == old["part"] })
		})
	}
	for _, row := range load.Rows {
		if m.Keyed() {
			m.merge(row, load.Mode == rowwrite.Delete || m.Has("rowkind.field") && row["op"].(string)[0] == '-')
		} else {
			m.serial++
			m.rows[fmt.Sprint(m.serial)] = row
		}
	}
}

func (m *Model) merge(row Row, retracts bool) {
	key, version := Key(row), row["version"].(int64)
	old, exists := m.rows[key]
	switch {
	case exists && (m.older(version, old["version"].(int64)) || m.Has("merge-engine=first-row")):
	case retracts:
		delete(m.rows, key)
		if last, found := m.deleted[key]; !found || !m.older(version, last) {
			m.deleted[key] = version
		}
	case !exists || !m.Has("merge-engine"):
		m.rows[key] = row
	default:
		merged := maps.Clone(old)
		for name, value := range row {
			if value != nil {
				merged[name] = value
			}
		}
		if m.Has("fields.n.aggregate-function=sum") && old["n"] != nil && row["n"] != nil {
			merged["n"] = old["n"].(int64) + row["n"].(int64)
		}
		if m.Has("fields.version.sequence-group") {
			newer := row
			if version < old["version"].(int64) {
				newer = old
			}
			merged["version"], merged["n"] = newer["version"], newer["n"]
		}
		m.rows[key] = merged
	}
}
