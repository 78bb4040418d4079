package spec

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestPredicateJSON(t *testing.T) {
	leaf := func(kind Kind, function Function, literals ...any) *Predicate {
		p := &Predicate{Function: function, Index: 1, Name: "c", Type: &DataType{Kind: kind}, Literals: literals}
		if kind == VarChar {
			p.Type.Length = MaxLength
		}
		return p
	}
	text := func(typeName, function, literals string) string {
		return `{"kind":"LEAF","transform":{"name":"FIELD_REF","fieldRef":{"index":1,"name":"c","type":"` + typeName +
			`"}},"function":"` + function + `","literals":[` + literals + `]}`
	}
	const never = `{"kind":"LEAF","transform":{"name":"NULL"},"function":"FALSE","literals":[]}`
	for want, p := range map[string]*Predicate{
		text("STRING", "GREATER_OR_EQUAL", `"20250101"`): leaf(VarChar, GreaterOrEqual, "20250101"),
		text("STRING", "LIKE", `"%a%b%"`):                leaf(VarChar, Like, "%a%b%"),
		text("BIGINT", "IN", "1,9223372036854775807"):    leaf(BigInt, In, int64(1), int64(math.MaxInt64)),
		text("DOUBLE", "NOT_BETWEEN", "1.5,7"):           leaf(Double, NotBetween, 1.5, 7.0),
		text("BOOLEAN", "EQUAL", "true"):                 leaf(Boolean, Equal, true),
		never:                                            {Function: AlwaysFalse},
		`{"kind":"COMPOUND","function":"OR","children":[` + text("DATE", "IS_NULL", "") + "," + never + `]}`: {
			Function: Or, Children: []*Predicate{leaf(Date, IsNull), {Function: AlwaysFalse}},
		},
	} {
		if got, err := json.Marshal(p); err != nil || string(got) != want {
			t.Errorf("wrote %s, %v; want %s", got, err, want)
		}
		var back Predicate
		if err := json.Unmarshal([]byte(want), &back); err != nil || !reflect.DeepEqual(&back, p) {
			t.Errorf("read %s as %+v, %v", want, back, err)
		}
	}
	for _, bad := range []string{
		text("INT", "EQUAL", `"7"`), text("INT", "EQUAL", "1.5"), text("INT", "BETWEEN", "1"), text("INT", "XOR", "1"),
		text("DATE", "EQUAL", "[2025,1,2]"), text("INT", "AND", ""), strings.Replace(text("INT", "EQUAL", "1"), "FIELD_REF", "UPPER", 1),
		`{"kind":"COMPOUND","function":"AND","children":[]}`, `{"kind":"COMPOUND","function":"AND","children":[null]}`, `{"op":"eq"}`,
	} {
		if err := json.Unmarshal([]byte(bad), new(Predicate)); err == nil {
			t.Errorf("read %s", bad)
		}
	}
	for _, bad := range []*Predicate{leaf(Int, Equal), leaf(Int, Equal, 1), leaf(Double, Equal, math.NaN()), {Function: IsNull}, {Function: And}} {
		if got, err := json.Marshal(bad); err == nil {
			t.Errorf("wrote %s", got)
		}
	}
}
