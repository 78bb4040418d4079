package parquet

import (
	"fmt"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// element is a node of a file's schema.
type element struct {
	schemaElement
	path     []string
	children []*element
	def, rep uint8 // the levels of a value that is present here
	column   int   // a leaf's position in each row group
}

func (e *element) String() string { return fmt.Sprintf("%q", strings.Join(e.path, ".")) }
func (e *element) isLeaf() bool   { return len(e.children) == 0 }
func (e *element) repeated() bool { return e.Repetition.V == format.Repeated }

func (e *element) child(name string) *element {
	for _, c := range e.children {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func (e *element) childrenByName() map[string]*element {
	byName := make(map[string]*element, len(e.children))
	for _, child := range e.children {
		byName[child.Name] = child
	}
	return byName
}

// describe names the stored type, for messages.
func (e *element) describe() string {
	text := "a group"
	if e.isLeaf() {
		text = e.Type.V.String()
	}
	if e.LogicalType.Value != nil {
		text += " " + e.LogicalType.Value.String()
	}
	if e.repeated() {
		text += ", repeated"
	}
	return text
}

// width returns the bytes of one PLAIN value, or 0 if they vary. Booleans are
// unpacked to a byte each before they are decoded.
func (e *element) width() int {
	switch e.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

func (e *element) convertedTo(t deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == t
}

// timeUnit returns the annotated unit of a time or timestamp, or 0.
func (e *element) timeUnit() time.Duration {
	var unit format.TimeUnit
	switch t := e.LogicalType.Value.(type) {
	case *format.TimestampType:
		unit = t.Unit
	case *format.TimeType:
		unit = t.Unit
	}
	switch {
	case unit.Value != nil:
		return unit.Value.Duration()
	case e.convertedTo(deprecated.TimestampMillis), e.convertedTo(deprecated.TimeMillis):
		return time.Millisecond
	case e.convertedTo(deprecated.TimestampMicros), e.convertedTo(deprecated.TimeMicros):
		return time.Microsecond
	default:
		return 0
	}
}

func (e *element) decimalScale() (scale int, annotated bool) {
	if t, ok := e.LogicalType.Value.(*format.DecimalType); ok {
		return int(t.Scale), true
	}
	return int(e.Scale.V), e.convertedTo(deprecated.Decimal)
}

func (e *element) unsigned() bool {
	if t, ok := e.LogicalType.Value.(*format.IntType); ok {
		return !t.IsSigned
	}
	return e.convertedTo(deprecated.Uint32) || e.convertedTo(deprecated.Uint64)
}

// parseSchema builds the tree that a footer lists depth first.
func parseSchema(list []schemaElement) (root *element, leaves []*element, err error) {
	if len(list) == 0 {
		return nil, nil, corrupt("it has no schema")
	}
	root = &element{schemaElement: list[0]}
	p := schemaParser{rest: list[1:]}
	if err := p.addChildren(root); err != nil {
		return nil, nil, err
	}
	if len(p.rest) > 0 {
		return nil, nil, corrupt("its schema has %d elements too many", len(p.rest))
	}
	return root, p.leaves, nil
}

type schemaParser struct {
	rest   []schemaElement
	leaves []*element
}

func (p *schemaParser) addChildren(parent *element) error {
	if len(parent.path) >= maxSchemaDepth {
		return fmt.Errorf("the Parquet schema nests deeper than the limit of %d levels", maxSchemaDepth)
	}
	for range parent.NumChildren.V {
		if len(p.rest) == 0 {
			return corrupt("its schema is cut short")
		}
		e := &element{schemaElement: p.rest[0], def: parent.def, rep: parent.rep, column: len(p.leaves)}
		e.path = append(parent.path[:len(parent.path):len(parent.path)], e.Name)
		p.rest, parent.children = p.rest[1:], append(parent.children, e)
		switch e.Repetition {
		case thrift.New(format.Required):
		case thrift.New(format.Optional):
			e.def++
		case thrift.New(format.Repeated):
			e.def, e.rep = e.def+1, e.rep+1
		default:
			return corrupt("column %s has no valid repetition", e)
		}
		switch {
		case e.NumChildren.V > 0:
			if err := p.addChildren(e); err != nil {
				return err
			}
		case !e.Type.Valid || e.Type.V != format.ByteArray && e.width() <= 0:
			return corrupt("column %s has no valid type", e)
		default:
			p.leaves = append(p.leaves, e)
		}
	}
	return nil
}
