package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxTypeDepth bounds the recursion of everything that walks a type.
const maxTypeDepth = 64

var atomicType = regexp.MustCompile(
	`^([A-Z_]+|DOUBLE PRECISION) ?(?:\( ?(\d{1,10}) ?(?:, ?(\d{1,10}) ?)?\))? ?(WITH LOCAL TIME ZONE|WITHOUT TIME ZONE)?$`)

var vectorType = regexp.MustCompile(`^VECTOR ?<(.+), ?([1-9]\d{0,8}) ?>$`)

// keywords are those of Paimon's DataTypeJsonParser, with their default parameters.
var keywords = map[string]DataType{
	"BOOLEAN": {Kind: Boolean}, "TINYINT": {Kind: TinyInt}, "SMALLINT": {Kind: SmallInt},
	"INT": {Kind: Int}, "INTEGER": {Kind: Int}, "BIGINT": {Kind: BigInt},
	"FLOAT": {Kind: Float}, "DOUBLE": {Kind: Double}, "DOUBLE PRECISION": {Kind: Double},
	"DECIMAL": {Kind: Decimal, Precision: 10}, "DEC": {Kind: Decimal, Precision: 10}, "NUMERIC": {Kind: Decimal, Precision: 10},
	"CHAR": {Kind: Char, Length: 1}, "VARCHAR": {Kind: VarChar, Length: 1}, "STRING": {Kind: VarChar, Length: MaxLength},
	"BINARY": {Kind: Binary, Length: 1}, "VARBINARY": {Kind: VarBinary, Length: 1}, "BYTES": {Kind: VarBinary, Length: MaxLength},
	"DATE": {Kind: Date}, "TIME": {Kind: Time},
	"TIMESTAMP": {Kind: Timestamp, Precision: 6}, "TIMESTAMP_LTZ": {Kind: TimestampLTZ, Precision: 6},
	"VARIANT": {Kind: Variant}, "BLOB": {Kind: Blob},
}

// ParseType reads a type that a schema can give as one string: an atomic one,
// such as "DECIMAL(10, 2) NOT NULL", or "INT ARRAY", "INT MULTISET" or "VECTOR<FLOAT, 3>".
func ParseType(sql string) (*DataType, error) {
	text, notNull := cutNullability(sql)
	t := parseAtomic(text)
	if match := vectorType.FindStringSubmatch(text); match != nil {
		length, _ := strconv.Atoi(match[2]) // the pattern admits only digits
		t = collectionOf(DataType{Kind: Vector, Length: length}, match[1])
	} else if element, ok := strings.CutSuffix(text, " ARRAY"); ok {
		t = collectionOf(DataType{Kind: Array}, element)
	} else if element, ok := strings.CutSuffix(text, " MULTISET"); ok {
		t = collectionOf(DataType{Kind: Multiset}, element)
	}
	if t == nil {
		return nil, fmt.Errorf("unknown data type %q", sql)
	}
	t.NotNull = notNull
	return t, nil
}

// parseAtomic returns nil for a type that it does not know.
func parseAtomic(text string) *DataType {
	match := atomicType.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	t, known := keywords[match[1]]
	if !known || !t.setParameters(match[2], match[3], match[4]) {
		return nil
	}
	return &t
}

func collectionOf(t DataType, element string) *DataType {
	text, notNull := cutNullability(element)
	if t.Element = parseAtomic(text); t.Element == nil {
		return nil
	}
	t.Element.NotNull = notNull
	return &t
}

func cutNullability(sql string) (text string, notNull bool) {
	text = strings.ToUpper(strings.Join(strings.Fields(sql), " "))
	text, notNull = strings.CutSuffix(text, " NOT NULL")
	return strings.TrimSuffix(text, " NULL"), notNull
}

// setParameters reports whether the parameters suit the kind.
func (t *DataType) setParameters(first, second, zone string) bool {
	switch {
	case zone == "WITH LOCAL TIME ZONE" && t.Kind == Timestamp:
		t.Kind = TimestampLTZ
	case zone == "WITHOUT TIME ZONE" && (t.Kind == Timestamp || t.Kind == Time):
	case zone != "":
		return false
	}
	if first == "" {
		return true
	}
	n, _ := strconv.Atoi(first) // the pattern admits only digits
	switch t.Kind {
	case Decimal:
		t.Precision = n
		t.Scale, _ = strconv.Atoi(second)
		return n >= 1 && n <= 38 && t.Scale <= n
	case Char, VarChar, Binary, VarBinary:
		t.Length = n
		return second == "" && n <= MaxLength
	case Time, Timestamp, TimestampLTZ:
		t.Precision = n
		return second == "" && n <= 9
	default:
		return false
	}
}

// compositeJSON is the JSON of a type that has parts. F and T are the forms in
// which its fields and part types are held.
type compositeJSON[F, T any] struct {
	Type    string `json:"type"`
	Element T      `json:"element,omitempty"`
	Length  int    `json:"length,omitempty"`
	Key     T      `json:"key,omitempty"`
	Value   T      `json:"value,omitempty"`
	Fields  []F    `json:"fields,omitzero"`
}

// rawField defers a field's type, so that the depth is checked on the way down.
type rawField struct {
	Field
	Type json.RawMessage `json:"type"`
}

// MarshalJSON writes the type as Paimon does.
func (t *DataType) MarshalJSON() ([]byte, error) {
	switch t.Kind {
	case Unknown:
		return []byte(t.unknownJSON), nil
	case Array, Vector, Multiset, Map, Row:
		out := compositeJSON[Field, *DataType]{t.withNullability(t.Kind.String()), t.Element, t.Length, t.Key, t.Value, t.Fields}
		if t.Kind == Row && out.Fields == nil {
			out.Fields = []Field{}
		}
		return json.Marshal(out)
	default:
		return json.Marshal(t.String())
	}
}

// UnmarshalJSON reads a type as Paimon writes it. One that it does not know
// becomes Unknown.
func (t *DataType) UnmarshalJSON(data []byte) error {
	parsed, err := typeFromJSON(data, 0)
	if err != nil {
		return err
	}
	*t = *parsed
	return nil
}

func typeFromJSON(data []byte, depth int) (*DataType, error) {
	if depth > maxTypeDepth {
		return nil, fmt.Errorf("a data type nests more than %d deep", maxTypeDepth)
	}
	if len(data) == 0 || string(data) == "null" {
		return nil, errors.New("a data type is missing")
	}
	var sql string
	if json.Unmarshal(data, &sql) == nil {
		if t, err := ParseType(sql); err == nil {
			return t, nil
		}
		return &DataType{unknownJSON: string(data)}, nil
	}
	var in compositeJSON[rawField, json.RawMessage]
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	text, notNull := cutNullability(in.Type)
	keyword, _, _ := strings.Cut(text, "<") // pypaimon repeats the parts here
	t := &DataType{NotNull: notNull}
	var err error
	switch keyword {
	case "ARRAY":
		t.Kind = Array
		t.Element, err = typeFromJSON(in.Element, depth+1)
	case "MULTISET":
		t.Kind = Multiset
		t.Element, err = typeFromJSON(in.Element, depth+1)
	case "VECTOR":
		if t.Kind, t.Length = Vector, in.Length; t.Length < 1 || t.Length > MaxLength {
			return nil, fmt.Errorf("a VECTOR has the length %d", t.Length)
		}
		t.Element, err = typeFromJSON(in.Element, depth+1)
	case "MAP":
		t.Kind = Map
		if t.Key, err = typeFromJSON(in.Key, depth+1); err == nil {
			t.Value, err = typeFromJSON(in.Value, depth+1)
		}
	case "ROW":
		if t.Kind = Row; in.Fields == nil {
			return nil, errors.New("a ROW has no list of fields")
		}
		for _, f := range in.Fields {
			if f.Field.Type, err = typeFromJSON(f.Type, depth+1); err != nil {
				break
			}
			t.Fields = append(t.Fields, f.Field)
		}
	default:
		t = &DataType{unknownJSON: string(data)}
	}
	return t, err
}
