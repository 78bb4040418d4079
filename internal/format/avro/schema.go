package avro

import (
	"errors"
	"fmt"
	"sync/atomic"

	twmb "github.com/twmb/avro"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// maxDepth bounds the nesting of a schema. One level of a Paimon type takes up
// to three here: a union, an array and its entry record.
const maxDepth = 200

type schemaNode = twmb.SchemaNode

type parsedSchema struct {
	text string
	root *schemaNode
}

// recentSchemas spares a table's thousands of small files, which share a few
// schemas, a parse each. The oldest entry is overwritten.
var (
	recentSchemas  [16]atomic.Pointer[parsedSchema]
	nextSchemaSlot atomic.Uint32
)

const maxRememberedSchema = 64 << 10

// parseSchema returns a file's schema, which is a record or, in older files, a
// union of null and a record. The result is shared: do not change it.
func parseSchema(text string) (*schemaNode, error) {
	for i := range recentSchemas {
		if known := recentSchemas[i].Load(); known != nil && known.text == text {
			return known.root, nil
		}
	}
	// Java allows any letter in a name, not just the ASCII of the specification.
	schema, err := twmb.Parse(text, twmb.WithLaxNames(nil))
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	root := schema.Root().ExpandReferences()
	if err := checkSchema(root, 0); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if record, _ := optional(root); record.Type != "record" {
		return nil, errors.New("the schema is not a record")
	}
	if len(text) <= maxRememberedSchema {
		recentSchemas[nextSchemaSlot.Add(1)%uint32(len(recentSchemas))].Store(&parsedSchema{text, root})
	}
	return root, nil
}

func checkSchema(n *schemaNode, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	var children []*schemaNode
	switch n.Type {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum":
	case "array":
		children = append(children, n.Items)
	case "map":
		children = append(children, n.Values)
	case "union":
		for i := range n.Branches {
			children = append(children, &n.Branches[i])
		}
	case "record":
		for i := range n.Fields {
			children = append(children, &n.Fields[i].Type)
		}
	default:
		return fmt.Errorf("type %.80q is recursive or unknown", n.Type)
	}
	for _, child := range children {
		if err := checkSchema(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// optional unwraps a union of null and one other type, and says which branch is
// null. Any other node comes back as it is, with -1.
func optional(n *schemaNode) (value *schemaNode, nullBranch int64) {
	if n.Type == "union" && len(n.Branches) == 2 {
		for i := range n.Branches {
			if n.Branches[i].Type == "null" {
				return &n.Branches[1-i], int64(i)
			}
		}
	}
	return n, -1
}

// entryRecord returns the key and value record of an array that stands for a map.
func entryRecord(n *schemaNode) (*schemaNode, bool) {
	if n.Type != "array" || n.Items.Type != "record" || len(n.Items.Fields) != 2 {
		return nil, false
	}
	return n.Items, n.Items.Fields[0].Name == "key" && n.Items.Fields[1].Name == "value"
}

// typeOf inverts Paimon's AvroSchemaConverter. What Paimon cannot write is
// spec.Unknown. Fields are numbered from *nextID.
func typeOf(n *schemaNode, nextID *int) *spec.DataType {
	n, nullBranch := optional(n)
	t := atomicType(n)
	t.NotNull = nullBranch < 0
	entry, isEntry := entryRecord(n)
	switch {
	case isEntry && n.LogicalType == "map":
		t.Kind, t.Key, t.Value = spec.Map, typeOf(&entry.Fields[0].Type, nextID), typeOf(&entry.Fields[1].Type, nextID)
	case n.Type == "array":
		t.Kind, t.Element = spec.Array, typeOf(n.Items, nextID)
	case n.Type == "map":
		t.Kind, t.Key, t.Value = spec.Map, column.StringType, typeOf(n.Values, nextID)
	case n.Type == "record":
		t.Kind = spec.Row
		for i := range n.Fields {
			id := *nextID
			*nextID++
			t.Fields = append(t.Fields, spec.Field{ID: id, Name: n.Fields[i].Name, Type: typeOf(&n.Fields[i].Type, nextID)})
		}
	}
	return &t
}

func atomicType(n *schemaNode) spec.DataType {
	switch n.Type + " " + n.LogicalType {
	case "boolean ":
		return spec.DataType{Kind: spec.Boolean}
	case "int ":
		return spec.DataType{Kind: spec.Int}
	case "long ":
		return spec.DataType{Kind: spec.BigInt}
	case "float ":
		return spec.DataType{Kind: spec.Float}
	case "double ":
		return spec.DataType{Kind: spec.Double}
	case "string ", "string uuid":
		return *column.StringType
	case "bytes ", "fixed ":
		return *column.BytesType
	case "bytes decimal", "fixed decimal":
		if n.Precision >= 1 && n.Precision <= 38 && n.Scale >= 0 && n.Scale <= n.Precision {
			return spec.DataType{Kind: spec.Decimal, Precision: n.Precision, Scale: n.Scale}
		}
	case "int date":
		return spec.DataType{Kind: spec.Date}
	case "int time-millis":
		return spec.DataType{Kind: spec.Time, Precision: 3}
	case "long time-micros":
		return spec.DataType{Kind: spec.Time, Precision: 6}
	// Paimon's use of "local" is the reverse of Avro's.
	case "long timestamp-millis":
		return spec.DataType{Kind: spec.Timestamp, Precision: 3}
	case "long timestamp-micros":
		return spec.DataType{Kind: spec.Timestamp, Precision: 6}
	case "long timestamp-nanos":
		return spec.DataType{Kind: spec.Timestamp, Precision: 9}
	case "long local-timestamp-millis":
		return spec.DataType{Kind: spec.TimestampLTZ, Precision: 3}
	case "long local-timestamp-micros":
		return spec.DataType{Kind: spec.TimestampLTZ, Precision: 6}
	case "long local-timestamp-nanos":
		return spec.DataType{Kind: spec.TimestampLTZ, Precision: 9}
	}
	return spec.DataType{}
}
