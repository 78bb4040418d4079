package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// levels are those of a repeated element, or zero for the rows themselves. An
// entry starts one of its repetitions if it reaches def and does not exceed rep.
type levels struct{ def, rep uint8 }

func (l levels) startsAt(def, rep uint8) bool { return def >= l.def && rep <= l.rep }

// assembler builds the vectors of one type from the entries of the leaves below it.
type assembler struct {
	typ      *spec.DataType
	slots    levels // of the nearest repeated element above: there is a value for each of its repetitions
	present  uint8  // a value is NULL below this definition level
	elements levels // of a list's own repeated element
	children []*assembler
	shredded *assembler // in place of children: the ROW that a VARIANT is stored as

	// leaf is any column at or below this one: they all have the same levels down
	// to here. It is nil for a field that the file lacks.
	leaf *leafReader
}

// binder matches wanted types with a file's schema, and collects the leaves to read.
type binder struct{ leaves []*leafReader }

func (b *binder) bindFields(group *element, fields []spec.Field, slots levels) ([]*assembler, error) {
	byName := group.childrenByName()
	out := make([]*assembler, len(fields))
	for i, f := range fields {
		var err error
		if out[i], err = b.bindField(byName[f.Name], f, slots); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// bindField takes a nil element for a field that the file lacks.
func (b *binder) bindField(e *element, f spec.Field, slots levels) (*assembler, error) {
	switch {
	case e != nil:
		return b.bind(e, f.Type, slots)
	case f.Type.NotNull:
		return nil, fmt.Errorf("the Parquet file lacks column %q, which is NOT NULL", f.Name)
	default:
		return &assembler{typ: f.Type}, nil
	}
}

func (b *binder) bind(e *element, t *spec.DataType, slots levels) (_ *assembler, err error) {
	a := &assembler{typ: t, slots: slots, present: e.def}
	first := len(b.leaves)
	_, alwaysNull := e.LogicalType.Value.(*format.NullType)
	switch layout := column.LayoutOf(t); {
	case layout == column.Opaque:
		return nil, unsupported("type %s, of column %s,", t, e)
	case layout == column.List:
		err = b.bindList(a, e)
	case e.rep != slots.rep || e.isLeaf() == (layout == column.Struct):
		err = mismatch(e, t)
	case t.Kind == spec.Variant:
		err = b.bindVariant(a, e)
	case t.Kind == spec.Row:
		a.children, err = b.bindFields(e, t.Fields, slots)
	default:
		var decode plainDecoder
		if decode, err = decoderFor(e, t); alwaysNull { // pyarrow's type for a column of None
			decode, err = func(_ *column.Vector, data []byte, n int) ([]byte, error) {
				if n > 0 { // its dictionary page is there, and empty
					return nil, mismatch(e, t)
				}
				return data, nil
			}, nil
		}
		b.leaves = append(b.leaves, &leafReader{element: e, valueType: t, decode: decode})
	}
	if err != nil {
		return nil, err
	}
	if len(b.leaves) == first { // a ROW with none of its fields still has to know where it is NULL
		for !e.isLeaf() {
			e = e.children[0]
		}
		b.leaves = append(b.leaves, &leafReader{element: e})
	}
	a.leaf = b.leaves[first]
	return a, nil
}

// bindList follows the rules of the Parquet specification for older layouts.
func (b *binder) bindList(a *assembler, e *element) error {
	repeated := e
	if e.rep > a.slots.rep { // a bare repeated field is a list that is never NULL itself
		a.present--
	} else if len(e.children) == 1 && e.children[0].repeated() {
		repeated = e.children[0]
	} else {
		return mismatch(e, a.typ)
	}
	a.elements = levels{repeated.def, repeated.rep}

	types, parts := column.ChildTypes(a.typ), repeated.children
	if len(types) == 1 && (repeated == e || isElement(repeated, e.Name, types[0])) {
		parts = []*element{repeated}
	}
	if len(parts) != len(types) {
		return mismatch(e, a.typ)
	}
	for i, part := range parts {
		child, err := b.bind(part, types[i], a.elements)
		if err != nil {
			return err
		}
		a.children = append(a.children, child)
	}
	return nil
}

// isElement tells a list of two levels, whose repeated field is the element, from
// one of three, where that field only wraps the element.
func isElement(repeated *element, listName string, t *spec.DataType) bool {
	if len(repeated.children) != 1 || repeated.children[0].repeated() {
		return true
	}
	return t.Kind == spec.Row && (repeated.Name == "array" || repeated.Name == listName+"_tuple")
}

// assemble returns the n values that the leaves have just read.
func (a *assembler) assemble(n int) (*column.Vector, error) {
	if a.leaf == nil {
		return column.Nulls(a.typ, n), nil
	}
	if a.shredded != nil {
		return a.assembleShredded(n)
	}
	layout := column.LayoutOf(a.typ)
	atomic := layout != column.List && layout != column.Struct
	if atomic && a.leaf.values.Len == n && len(a.leaf.defs) <= n {
		return a.leaf.values, nil
	}
	nulls, err := a.nulls(n)
	if err != nil {
		return nil, err
	}
	if atomic {
		v := a.leaf.values
		if v.Len, v.Nulls = n, nulls; nulls != nil {
			spread(v)
		}
		return v, nil
	}
	v := &column.Vector{Type: a.typ, Layout: layout, Len: n, Nulls: nulls, Children: make([]*column.Vector, len(a.children))}
	if layout == column.List {
		if v.Offsets, err = a.offsets(n); err != nil {
			return nil, err
		}
		n = v.Offsets[n]
	}
	for i, child := range a.children {
		if v.Children[i], err = child.assemble(n); err != nil {
			return nil, err
		}
	}
	if a.typ.Kind == spec.Variant {
		return v, a.checkVariants(v)
	}
	return v, nil
}

// nulls returns which of the n values are NULL, or nil if none is.
func (a *assembler) nulls(n int) ([]bool, error) {
	defs, reps := a.leaf.defs, a.leaf.reps
	if a.present == 0 {
		return nil, nil
	}
	nulls, lowest := make([]bool, 0, n), a.present
	if len(reps) == 0 {
		for i, out := 0, extend(&nulls, len(defs)); i < len(defs); i++ {
			out[i], lowest = defs[i] < a.present, min(lowest, defs[i])
		}
	}
	for i, rep := range reps {
		if a.slots.startsAt(defs[i], rep) {
			nulls, lowest = append(nulls, defs[i] < a.present), min(lowest, defs[i])
		}
	}
	switch {
	case len(nulls) != n:
		return nil, a.errLevels()
	case lowest == a.present:
		return nil, nil
	default:
		return nulls, nil
	}
}

func (a *assembler) offsets(n int) ([]int, error) {
	offsets, elements, open := make([]int, 0, n+1), 0, false
	for i, rep := range a.leaf.reps {
		def := a.leaf.defs[i]
		starts := a.elements.startsAt(def, rep)
		if a.slots.startsAt(def, rep) {
			offsets, open = append(offsets, elements), starts
		} else if rep == a.elements.rep && (!starts || !open) {
			return nil, a.errLevels() // a list goes on with nothing, or was empty or NULL
		}
		if starts {
			elements++
		}
	}
	if len(offsets) != n {
		return nil, a.errLevels()
	}
	return append(offsets, elements), nil
}

func (a *assembler) errLevels() error {
	return corrupt("the levels of column %s contradict each other or those of its neighbours", a.leaf)
}
