package columns

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

var cases = map[string]string{
	"label STRING":                              "ROW<`label` STRING>",
	" a int ,b decimal(10, 2) not null":         "ROW<`a` INT, `b` DECIMAL(10, 2) NOT NULL>",
	"`a, b<``` timestamp with local time zone":  "ROW<`a, b<`` TIMESTAMP(6) WITH LOCAL TIME ZONE>",
	"é array< map<string,int not null> > null":  "ROW<`é` ARRAY<MAP<STRING, INT NOT NULL>>>",
	"r ROW<x INT, `y` MULTISET<DATE>> NOT NULL": "ROW<`r` ROW<`x` INT, `y` MULTISET<DATE>> NOT NULL>",
	"v VECTOR<FLOAT, 3>":                        "ROW<`v` VECTOR<FLOAT, 3>>",

	"":                   "not a name and a type",
	"label":              "not a name and a type",
	"a INT,":             "not a name and a type",
	"a ROW<>":            "not a name and a type",
	"my label STRING":    `unknown data type "label STRING"`,
	"a TEXT":             "the usual ones are",
	"a INT DEFAULT 1":    "unknown data type",
	"a ARRAY<INT":        "unknown data type",
	"a ARRAY<INT, DATE>": "unknown data type",
	"a MAP<INT>":         "two types",
	"a varchar":          "use STRING",
	"a " + strings.Repeat("ARRAY<", 40) + "INT" + strings.Repeat(">", 40): "nests more than",
}

func TestParse(t *testing.T) {
	for text, want := range cases {
		fields, err := Parse(text)
		got := (&spec.DataType{Kind: spec.Row, Fields: fields}).String()
		if got != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %s and %v, want %s", text, got, err, want)
		}
	}
}

// What parses can be stored in a schema, and read from it.
func FuzzParse(f *testing.F) {
	for text := range cases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fields, err := Parse(text)
		if err != nil {
			return
		}
		data, err := json.Marshal(fields)
		var read []spec.Field
		if err != nil || json.Unmarshal(data, &read) != nil || read[0].Type.Kind != fields[0].Type.Kind {
			t.Fatalf("%s: %v", data, err)
		}
	})
}
