package merge

import (
	"errors"
	"math"
	"slices"
	"unicode/utf16"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

func collect(distinct bool) func(*aggregator) {
	return func(a *aggregator) {
		a.add = skippingNull(func(sofar, value cell) (cell, error) {
			return compose(a.t, append(sofar.parts(0), value.parts(0)...)), nil
		})
		if distinct {
			a.add = func(sofar, value cell) (cell, error) {
				if sofar.isNull() && value.isNull() {
					return cell{}, nil
				}
				return compose(a.t, union(a.t.Element, sofar.parts(0), value.parts(0))), nil
			}
		}
		a.addOlder = a.add
		a.retract = keepingNull(func(sofar, value cell) (cell, error) {
			elements := sofar.parts(0)
			for _, retracted := range value.parts(0) {
				if i := slices.IndexFunc(elements, func(e cell) bool { return equalCells(e, retracted) }); i >= 0 {
					elements = slices.Delete(elements, i, i+1)
				}
			}
			return compose(a.t, elements), nil
		})
	}
}

// union lists distinct elements as FieldCollectAgg does: binary and nested ones
// as they came, and the others by hash.
func union(element *spec.DataType, elements, more []cell) []cell {
	var set hashMap
	for _, e := range elements {
		set.put(e, cell{})
	}
	for _, e := range more {
		if _, found := set.get(e); !found {
			set.put(e, cell{})
			elements = append(elements, e)
		}
	}
	if element.Kind != spec.Binary && element.Kind != spec.VarBinary && len(column.ChildTypes(element)) == 0 {
		elements, _ = set.entries()
	}
	return elements
}

// putAll adds the entries of a MAP value.
func (m *hashMap) putAll(entries cell) {
	values := entries.parts(1)
	for i, key := range entries.parts(0) {
		m.put(key, values[i])
	}
}

func (m *hashMap) asMap(t *spec.DataType) cell {
	keys, values := m.entries()
	return compose(t, keys, values)
}

func (m *hashMap) asArray(t *spec.DataType) cell {
	_, values := m.entries()
	return compose(t, values)
}

func mergeMap(a *aggregator) {
	a.add = skippingNull(func(sofar, value cell) (cell, error) {
		var merged hashMap
		merged.putAll(sofar)
		merged.putAll(value)
		return merged.asMap(a.t), nil
	})
	a.retract = keepingNull(func(sofar, value cell) (cell, error) {
		var retracted, kept hashMap
		if retracted.putAll(value); retracted.size == 0 {
			return sofar, nil
		}
		values := sofar.parts(1)
		for i, key := range sofar.parts(0) {
			if _, found := retracted.get(key); !found {
				kept.put(key, values[i])
			}
		}
		return kept.asMap(a.t), nil
	})
}

// mergeMapWithKeyTime keeps for each key the ROW whose field at time is greatest. A NULL ROW removes its key.
func mergeMapWithKeyTime(time int) func(*aggregator) {
	javaString := func(row cell) []uint16 { return utf16.Encode([]rune(string(row.field(time).bytes()))) }
	return func(a *aggregator) {
		a.add = skippingNull(func(sofar, value cell) (cell, error) {
			var merged hashMap
			merged.putAll(sofar)
			rows := value.parts(1)
			for i, key := range value.parts(0) {
				switch old, _ := merged.get(key); {
				case rows[i].isNull():
					merged.remove(key)
				case rows[i].field(time).isNull():
				case old.isNull() || old.field(time).isNull() || slices.Compare(javaString(rows[i]), javaString(old)) > 0:
					merged.put(key, rows[i])
				}
			}
			return merged.asMap(a.t), nil
		})
	}
}

// nestedTable is an ARRAY<ROW> that is merged like a table: nested_update or nested_partial_update.
type nestedTable struct {
	t             *spec.DataType
	partial       bool
	key, sequence []int // positions in the ROW
	keyType       *spec.DataType
	nullKeys      string // merge, ignore or error
	limit         int
}

func (p *planner) nestedTable(own options.Column, t *spec.DataType, partial bool) *nestedTable {
	n := &nestedTable{
		t: t, partial: partial, keyType: &spec.DataType{Kind: spec.Row},
		key:      p.positions(column.Positions(t.Element.Fields), own.NestedKey().Of(p.schema)),
		sequence: p.positions(column.Positions(t.Element.Fields), own.NestedSequence().Of(p.schema)),
		nullKeys: p.choice(own.NestedNullKeys()),
	}
	for _, f := range n.key {
		n.keyType.Fields = append(n.keyType.Fields, t.Element.Fields[f])
	}
	if len(n.key) == 0 && (partial || len(n.sequence) > 0) {
		p.refuse("the option %s is missing", own.NestedKey())
	}
	limit, err := own.CountLimit().Of(p.schema)
	if err != nil {
		p.refuse("the option %s is no number", own.CountLimit())
	}
	n.limit = int(limit)
	return n
}

func (n *nestedTable) define(a *aggregator) {
	var add operation
	switch {
	case n.partial:
		add = n.updatePartially
	case len(n.key) > 0:
		add, a.retract = n.update, keepingNull(n.retractKeys)
	default:
		add, a.retract = n.appendRows, keepingNull(n.retractRows)
	}
	a.add = func(sofar, value cell) (cell, error) {
		if value.isNull() {
			return sofar, nil
		}
		return add(sofar, value)
	}
}

func rowsOf(array cell) []cell { return slices.DeleteFunc(array.parts(0), cell.isNull) }

func (n *nestedTable) appendRows(sofar, value cell) (cell, error) {
	room := n.limit - len(sofar.parts(0))
	if room <= 0 && !sofar.isNull() {
		return sofar, nil
	}
	rows := rowsOf(value)
	return compose(n.t, append(rowsOf(sofar), rows[:min(len(rows), max(room, 0))]...)), nil
}

func (n *nestedTable) retractRows(sofar, value cell) (cell, error) {
	retracted := rowsOf(value)
	return compose(n.t, slices.DeleteFunc(rowsOf(sofar), func(row cell) bool {
		return slices.ContainsFunc(retracted, func(other cell) bool { return equalCells(row, other) })
	})), nil
}

// eachRow visits the rows of an array with their keys.
func (n *nestedTable) eachRow(array cell, visit func(key, row cell)) error {
	for _, row := range rowsOf(array) {
		fields, hasNull := make([][]cell, len(n.key)), false
		for i, f := range n.key {
			fields[i] = []cell{row.field(f)}
			hasNull = hasNull || row.field(f).isNull()
		}
		if !hasNull || n.nullKeys == "merge" {
			visit(compose(n.keyType, fields...), row)
		} else if n.nullKeys == "error" {
			return errors.New("a nested key is NULL")
		}
	}
	return nil
}

func (n *nestedTable) isOlder(row, than cell) bool {
	for _, f := range n.sequence {
		if order := compareCells(row.field(f), than.field(f)); order != 0 {
			return order < 0
		}
	}
	return false
}

func (n *nestedTable) update(sofar, value cell) (cell, error) {
	var rows hashMap
	upTo := func(limit int) func(key, row cell) {
		return func(key, row cell) {
			if old, found := rows.get(key); found && !n.isOlder(row, old) || !found && rows.size < limit {
				rows.put(key, row)
			}
		}
	}
	err := errors.Join(n.eachRow(sofar, upTo(math.MaxInt)), n.eachRow(value, upTo(n.limit)))
	return rows.asArray(n.t), err
}

func (n *nestedTable) retractKeys(sofar, value cell) (cell, error) {
	var rows hashMap
	err := errors.Join(n.eachRow(sofar, rows.put), n.eachRow(value, func(key, _ cell) { rows.remove(key) }))
	return rows.asArray(n.t), err
}

func (n *nestedTable) updatePartially(sofar, value cell) (cell, error) {
	var rows hashMap
	overlay := func(key, row cell) {
		if old, found := rows.get(key); found {
			fields := make([][]cell, len(n.t.Element.Fields))
			for f := range fields {
				fields[f] = []cell{row.field(f).or(old.field(f))}
			}
			row = compose(n.t.Element, fields...)
		}
		rows.compute(key, row)
	}
	err := errors.Join(n.eachRow(sofar, overlay), n.eachRow(value, overlay))
	return rows.asArray(n.t), err
}
