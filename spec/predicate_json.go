package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// The JSON form is that of Paimon's LeafPredicate and CompoundPredicate.
type (
	predicateJSON struct {
		Kind      string         `json:"kind"`
		Transform *transformJSON `json:"transform,omitempty"`
		Function  Function       `json:"function"`
		Literals  []any          `json:"literals,omitzero"`
		Children  []*Predicate   `json:"children,omitempty"`
	}
	transformJSON struct {
		Name     string        `json:"name"`
		FieldRef *fieldRefJSON `json:"fieldRef,omitempty"`
	}
	fieldRefJSON struct {
		Index int       `json:"index"`
		Name  string    `json:"name"`
		Type  *DataType `json:"type"`
	}
)

// check tests one node, not its children.
func (p *Predicate) check() error {
	count := len(p.Literals)
	var fits bool
	switch p.Function {
	case And, Or:
		for _, child := range p.Children {
			if child == nil {
				return fmt.Errorf("predicate %s has a null child", p.Function)
			}
		}
		if len(p.Children) == 0 {
			return fmt.Errorf("predicate %s has no children", p.Function)
		}
		return nil
	case AlwaysTrue, AlwaysFalse:
		return nil
	case IsNull, IsNotNull:
		fits = count == 0
	case In, NotIn:
		fits = count > 0
	case Between, NotBetween:
		fits = count == 2
	case Equal, NotEqual, LessThan, LessOrEqual, GreaterThan, GreaterOrEqual, StartsWith, EndsWith, Contains, Like:
		fits = count == 1
	default:
		return fmt.Errorf("unknown predicate function %q", p.Function)
	}
	if !fits {
		return fmt.Errorf("predicate %s cannot take %d literals", p.Function, count)
	}
	if p.Type == nil {
		return fmt.Errorf("predicate %s has no typed column", p.Function)
	}
	for _, literal := range p.Literals {
		switch literal.(type) {
		case string, bool, int64, float64:
		default:
			return fmt.Errorf("predicate %s cannot take a literal of type %T", p.Function, literal)
		}
	}
	return nil
}

// MarshalJSON writes the form that Java Paimon reads.
func (p Predicate) MarshalJSON() ([]byte, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	out := predicateJSON{Kind: "LEAF", Function: p.Function, Literals: append([]any{}, p.Literals...)}
	switch p.Function {
	case And, Or:
		out = predicateJSON{Kind: "COMPOUND", Function: p.Function, Children: p.Children}
	case AlwaysTrue, AlwaysFalse:
		out.Transform = &transformJSON{Name: "NULL"}
	default:
		out.Transform = &transformJSON{Name: "FIELD_REF", FieldRef: &fieldRefJSON{p.Index, p.Name, p.Type}}
	}
	return json.Marshal(out)
}

// UnmarshalJSON refuses what a Predicate cannot hold, such as a function of a
// column or a date literal.
func (p *Predicate) UnmarshalJSON(data []byte) error {
	var in predicateJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&in); err != nil {
		return err
	}
	*p = Predicate{Function: in.Function}
	switch compound := in.Function == And || in.Function == Or; {
	case compound && in.Kind == "COMPOUND":
		p.Children = in.Children
	case compound || in.Kind != "LEAF":
		return fmt.Errorf("predicate %q cannot be of kind %q", in.Function, in.Kind)
	case in.Function == AlwaysTrue || in.Function == AlwaysFalse:
	case in.Transform == nil || in.Transform.Name != "FIELD_REF" || in.Transform.FieldRef == nil || in.Transform.FieldRef.Type == nil:
		return errors.New("the predicate does not test a plain, typed column")
	default:
		ref := in.Transform.FieldRef
		p.Index, p.Name, p.Type = ref.Index, ref.Name, ref.Type
		for _, literal := range in.Literals {
			value, err := predicateLiteral(literal, p.Type)
			if err != nil {
				return err
			}
			p.Literals = append(p.Literals, value)
		}
	}
	return p.check()
}

func predicateLiteral(literal any, t *DataType) (any, error) {
	switch value := literal.(type) {
	case string:
		if t.Kind == Char || t.Kind == VarChar {
			return value, nil
		}
	case bool:
		if t.Kind == Boolean {
			return value, nil
		}
	case json.Number:
		switch t.Kind {
		case TinyInt, SmallInt, Int, BigInt:
			return value.Int64()
		case Float:
			return strconv.ParseFloat(value.String(), 32)
		case Double:
			return value.Float64()
		}
	}
	return nil, fmt.Errorf("a predicate on %s cannot take the literal %v", t, literal)
}
