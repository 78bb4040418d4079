package merge

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"
	"unicode"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// operation folds one value into what a column holds so far. Either can be NULL.
type operation func(sofar, value cell) (cell, error)

// aggregator is Paimon's FieldAggregator, for one column of one reader.
type aggregator struct {
	add, retract operation
	addOlder     operation // for a record that its sequence group puts before the others

	scratch
	seen bool // the key has had its first value
}

type aggregatorPlan func() *aggregator

// function returns the name of a column's aggregate function, or "".
func (p *planner) function(field string) string {
	return options.Column(field).AggregateFunction(p.schema).Of(p.schema)
}

// aggregator plans the function of a name for a column.
func (p *planner) aggregator(name string, f spec.Field) aggregatorPlan {
	define, suitable := p.definition(name, f)
	if define == nil && suitable {
		p.refuse("the aggregate function %s of the column %q is not known", name, f.Name)
	} else if !suitable {
		p.refuse("the aggregate function %s does not suit the column %q of type %s", name, f.Name, f.Type)
	}
	ignoreOption := options.Column(f.Name).IgnoreRetract()
	ignoreRetract := p.flag(ignoreOption)
	return func() *aggregator {
		a := &aggregator{scratch: scratch{t: f.Type}}
		define(a)
		if a.addOlder == nil || ignoreRetract { // FieldIgnoreRetractAgg hides the function's own
			a.addOlder = func(sofar, value cell) (cell, error) { return a.add(value, sofar) }
		}
		if ignoreRetract {
			a.retract = func(sofar, _ cell) (cell, error) { return sofar, nil }
		} else if a.retract == nil {
			a.retract = func(_, _ cell) (cell, error) {
				return cell{}, fmt.Errorf("%s cannot retract a value; set the table option %s", name, ignoreOption)
			}
		}
		return a
	}
}

// definition returns what sets up a function's operations, and whether the column's type suits it.
func (p *planner) definition(name string, f spec.Field) (define func(*aggregator), suitable bool) {
	t, own := f.Type, options.Column(f.Name)
	isNumber := t.Kind >= spec.TinyInt && t.Kind <= spec.Decimal
	switch name {
	case "primary-key":
		return func(a *aggregator) { a.add, a.retract = takeValue, takeValue }, true
	case "last_value":
		return lastValue, true
	case "last_non_null_value":
		return lastNonNullValue, true
	case "first_value":
		return firstValue(true), true
	case "first_non_null_value", "first_not_null_value":
		return firstValue(false), true
	case "sum":
		return sum, isNumber
	case "product":
		return product, isNumber
	case "max", "min":
		return extreme(name == "max"), column.LayoutOf(t) != column.Opaque && len(column.ChildTypes(t)) == 0
	case "bool_or", "bool_and":
		return extreme(name == "bool_or"), t.Kind == spec.Boolean
	case "listagg":
		return listagg([]byte(own.ListAggDelimiter().Of(p.schema)), p.flag(own.Distinct())), t.Kind == spec.VarChar
	case "collect":
		return collect(p.flag(own.Distinct())), t.Kind == spec.Array
	case "merge_map":
		return mergeMap, t.Kind == spec.Map
	case "merge_map_with_keytime":
		if t.Kind != spec.Map || len(t.Value.Fields) < 2 {
			return nil, false
		}
		members := t.Value.Fields
		time := p.positions(column.Positions(members), []string{own.TimeField(members[len(members)-1].Name).Of(p.schema)})
		if len(time) == 0 {
			return nil, false
		}
		kind := members[time[0]].Type.Kind
		return mergeMapWithKeyTime(time[0]), kind == spec.VarChar || kind == spec.Char
	case "nested_update", "nested_partial_update":
		if t.Kind != spec.Array || t.Element.Kind != spec.Row {
			return nil, false
		}
		return p.nestedTable(own, t, name == "nested_partial_update").define, true
	case "rbm32":
		return bitmapUnion, t.Kind == spec.VarBinary
	case "rbm64", "hll_sketch", "theta_sketch":
		return sketch(name), t.Kind == spec.VarBinary
	}
	return nil, true
}

func takeValue(_, value cell) (cell, error) { return value, nil }

// skippingNull gives op only two values that are not NULL.
func skippingNull(op operation) operation {
	return func(sofar, value cell) (cell, error) {
		if sofar.isNull() || value.isNull() {
			return sofar.or(value), nil
		}
		return op(sofar, value)
	}
}

// keepingNull is skippingNull for a retraction, which cannot start a value.
func keepingNull(op operation) operation {
	return func(sofar, value cell) (cell, error) {
		if sofar.isNull() || value.isNull() {
			return sofar, nil
		}
		return op(sofar, value)
	}
}

func toNull(_, _ cell) (cell, error) { return cell{}, nil }

func lastValue(a *aggregator) { a.add, a.retract = takeValue, toNull }

func lastNonNullValue(a *aggregator) { a.add, a.retract = skippingNull(takeValue), keepingNull(toNull) }

func firstValue(evenNull bool) func(*aggregator) {
	return func(a *aggregator) {
		a.add = func(sofar, value cell) (cell, error) {
			if a.seen || value.isNull() && !evenNull {
				return sofar, nil
			}
			a.seen = true
			return value, nil
		}
	}
}

func extreme(greatest bool) func(*aggregator) {
	return func(a *aggregator) {
		a.add = skippingNull(func(sofar, value cell) (cell, error) {
			if compareCells(sofar, value) < 0 == greatest {
				return value, nil
			}
			return sofar, nil
		})
	}
}

// isBlank follows Java's Character.isWhitespace, which leaves out the spaces that do not break.
func isBlank(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool {
		space := unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f
		return !space || r == 0x85 || r == 0xa0 || r == 0x2007 || r == 0x202f
	})
}

func listagg(delimiter []byte, distinct bool) func(*aggregator) {
	separator := delimiter
	if len(separator) == 0 {
		separator = []byte(" ")
	}
	return func(a *aggregator) {
		var text []byte
		a.add = func(sofar, value cell) (cell, error) {
			switch {
			case value.isNull() || isBlank(value.bytes()):
				return sofar, nil
			case sofar.isNull() || isBlank(sofar.bytes()):
				return value, nil
			}
			text = append(text[:0], sofar.bytes()...)
			if !distinct {
				text = append(append(text, delimiter...), value.bytes()...)
				return a.bytes(text), nil
			}
			present := map[string]bool{}
			for token := range bytes.SplitSeq(sofar.bytes(), separator) {
				present[string(token)] = true
			}
			for token := range bytes.SplitSeq(value.bytes(), separator) {
				if !isBlank(token) && !present[string(token)] {
					present[string(token)] = true
					text = append(append(text, delimiter...), token...)
				}
			}
			return a.bytes(text), nil
		}
	}
}

func readBitmap(c cell) (*roaring.Bitmap, error) {
	bitmap := roaring.New()
	err := bitmap.UnmarshalBinary(slices.Clone(c.bytes()))
	if err == nil {
		err = bitmap.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("a value is no Roaring bitmap: %w", err)
	}
	return bitmap, nil
}

func bitmapUnion(a *aggregator) {
	a.add = skippingNull(func(sofar, value cell) (cell, error) {
		union := roaring.New()
		for _, c := range []cell{sofar, value} {
			bitmap, err := readBitmap(c)
			if err != nil {
				return cell{}, err
			}
			union.Or(bitmap)
		}
		union.RunOptimize()
		data, err := union.ToBytes()
		return a.bytes(data), err
	})
}

// sketch serves a column for as long as no two of its values must be combined.
func sketch(name string) func(*aggregator) {
	return func(a *aggregator) {
		a.add = skippingNull(func(_, _ cell) (cell, error) {
			return cell{}, refusal.Errorf(syscall.ENOTSUP, "the aggregate function %s is not supported; compact the table, or select other columns", name)
		})
	}
}
