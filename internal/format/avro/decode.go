package avro

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// A decoder appends the value at the cursor to a vector. Once the cursor has
// failed, the vector is to be thrown away.
type decoder func(*cursor, *column.Vector)

// newDecoder compiles the reading of a stored type as a wanted one.
func newDecoder(n *schemaNode, t *spec.DataType) (decoder, error) {
	if value, nullBranch := optional(n); nullBranch >= 0 {
		decode, err := newDecoder(value, t)
		return func(c *cursor, v *column.Vector) {
			if c.branch(2) == nullBranch {
				v.AppendNull()
			} else {
				decode(c, v)
			}
		}, err
	}
	children := column.ChildTypes(t)
	isMap := t.Kind == spec.Map || t.Kind == spec.Multiset
	entry, isEntry := entryRecord(n)
	switch {
	case n.Type == "null":
		return func(_ *cursor, v *column.Vector) { v.AppendNull() }, nil
	case n.Type == "record" && t.Kind == spec.Row:
		return recordDecoder(n, t.Fields)
	case n.Type == "record" && t.Kind == spec.Variant:
		return recordDecoder(n, []spec.Field{{Name: "value", Type: children[0]}, {Name: "metadata", Type: children[1]}})
	case n.Type == "array" && (t.Kind == spec.Array || t.Kind == spec.Vector):
		return listDecoder(children, n.Items)
	case n.Type == "map" && isMap:
		return listDecoder(children, &schemaNode{Type: "string"}, n.Values)
	case isEntry && isMap:
		return listDecoder(children, &entry.Fields[0].Type, &entry.Fields[1].Type)
	}
	if decode := atomicDecoder(n, t); decode != nil {
		return decode, nil
	}
	stored := n.Type
	if n.LogicalType != "" {
		stored += " (" + n.LogicalType + ")"
	}
	return nil, fmt.Errorf("a stored %s cannot be read as %s", stored, t)
}

func recordDecoder(n *schemaNode, fields []spec.Field) (decoder, error) {
	type step struct {
		child  int
		decode decoder
		skip   func(*cursor) // set instead of decode
	}
	wanted := make(map[string]int, len(fields))
	for i, f := range fields {
		if _, twice := wanted[f.Name]; twice {
			return nil, fmt.Errorf("column %q is asked for twice", f.Name)
		}
		wanted[f.Name] = i
	}
	steps := make([]step, len(n.Fields))
	for i := range n.Fields {
		stored := &n.Fields[i]
		child, ok := wanted[stored.Name]
		if !ok {
			steps[i].skip = skipper(&stored.Type)
			continue
		}
		delete(wanted, stored.Name)
		decode, err := newDecoder(&stored.Type, fields[child].Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", stored.Name, err)
		}
		steps[i] = step{child: child, decode: decode}
	}
	var absent []int
	for i, f := range fields {
		if _, ok := wanted[f.Name]; !ok {
			continue
		}
		if f.Type.NotNull {
			return nil, fmt.Errorf("column %q is NOT NULL, and the file lacks it", f.Name)
		}
		absent = append(absent, i)
	}
	return func(c *cursor, v *column.Vector) {
		for _, s := range steps {
			if s.skip != nil {
				s.skip(c)
			} else {
				s.decode(c, v.Children[s.child])
			}
		}
		for _, child := range absent {
			v.Children[child].AppendNull()
		}
		v.AppendNested()
	}, nil
}

// listDecoder reads runs of elements, each with one value per child.
func listDecoder(children []*spec.DataType, stored ...*schemaNode) (decoder, error) {
	decoders := make([]decoder, len(children))
	var elementSize int64
	for i, t := range children {
		var err error
		if decoders[i], err = newDecoder(stored[i], t); err != nil {
			return nil, err
		}
		elementSize += slotSize(t)
	}
	return func(c *cursor, v *column.Vector) {
		for n := c.run(elementSize); n > 0; n = c.run(elementSize) {
			for ; n > 0 && c.err == nil; n-- {
				for i, decode := range decoders {
					decode(c, v.Children[i])
				}
			}
		}
		v.AppendNested()
	}, nil
}

// slotSize is about what one value takes in a vector, without its bytes or elements.
func slotSize(t *spec.DataType) int64 {
	size := int64(8)
	if column.LayoutOf(t) == column.Struct {
		for _, child := range column.ChildTypes(t) {
			size += slotSize(child)
		}
	}
	return size
}

// atomicDecoder returns nil if the types do not go together.
func atomicDecoder(n *schemaNode, t *spec.DataType) decoder {
	stored := atomicType(n)
	from := func(kinds ...spec.Kind) bool { return slices.Contains(kinds, stored.Kind) }
	to := func(kinds ...spec.Kind) bool { return slices.Contains(kinds, t.Kind) }
	bytes := (*cursor).bytes
	if n.Type == "fixed" {
		bytes = func(c *cursor) []byte { return c.take(int64(n.Size)) }
	}
	switch {
	case from(spec.Boolean) && to(spec.Boolean):
		return func(c *cursor, v *column.Vector) {
			b := c.little(1)
			if b > 1 {
				c.fail(fmt.Errorf("a boolean is %d", b))
			}
			v.AppendInt(int64(b))
		}
	case from(spec.Time) && to(spec.Time) && stored.Precision == 6:
		return func(c *cursor, v *column.Vector) { v.AppendInt(c.long() / 1000) }
	case from(spec.Int, spec.BigInt) && to(spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt, spec.Date, spec.Time),
		from(t.Kind) && to(spec.Date, spec.Time):
		return intDecoder(t)
	case from(spec.Float) && to(spec.Float, spec.Double):
		return func(c *cursor, v *column.Vector) { v.AppendFloat(float64(math.Float32frombits(uint32(c.little(4))))) }
	case from(spec.Double) && to(spec.Double):
		return func(c *cursor, v *column.Vector) { v.AppendFloat(math.Float64frombits(c.little(8))) }
	case from(spec.VarChar, spec.VarBinary) && column.LayoutOf(t) == column.Bytes:
		return func(c *cursor, v *column.Vector) { v.AppendBytes(bytes(c)) }
	case from(spec.Decimal) && to(spec.Decimal):
		return decimalDecoder(bytes, stored.Scale)
	case from(spec.Timestamp, spec.TimestampLTZ) && to(spec.Timestamp, spec.TimestampLTZ):
		return timestampDecoder(int64(math.Pow10(stored.Precision - 3)))
	}
	return nil
}

func intDecoder(t *spec.DataType) decoder {
	return func(c *cursor, v *column.Vector) {
		n := c.long()
		if column.Wrap(t, n) != n {
			c.fail(fmt.Errorf("%d does not fit %s", n, t.Kind))
		}
		v.AppendInt(n)
	}
}

func timestampDecoder(unitsPerMilli int64) decoder {
	return func(c *cursor, v *column.Vector) {
		n := c.long()
		millis, rest := n/unitsPerMilli, n%unitsPerMilli
		if rest < 0 {
			millis, rest = millis-1, rest+unitsPerMilli
		}
		v.AppendInstant(millis, int32(rest*(1_000_000/unitsPerMilli)))
	}
}

// decimalDecoder reads big-endian two's complement. As in Java, a value with
// more digits than its type is NULL.
func decimalDecoder(bytes func(*cursor) []byte, scale int) decoder {
	const maxSize = 32
	return func(c *cursor, v *column.Vector) {
		b := bytes(c)
		if len(b) == 0 || len(b) > maxSize {
			c.fail(fmt.Errorf("a decimal has %d bytes", len(b)))
			v.AppendNull()
			return
		}
		if len(b) > 16 {
			n := new(big.Int).SetBytes(b)
			if b[0] >= 0x80 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
			}
			v.AppendRoundedBig(n, scale)
			return
		}
		high := int64(int8(b[0])) >> 7
		low := uint64(high)
		for _, x := range b {
			high, low = high<<8|int64(low>>56), low<<8|uint64(x)
		}
		v.AppendRounded(high, low, scale)
	}
}
