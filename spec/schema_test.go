package spec

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestTypeSpellings(t *testing.T) {
	for given, want := range map[string]string{
		`"integer not  null"`:                        "INT NOT NULL",
		`"INT NULL"`:                                 "INT",
		`"DOUBLE PRECISION"`:                         "DOUBLE",
		`"DEC"`:                                      "DECIMAL(10, 0)",
		`"numeric( 5 )"`:                             "DECIMAL(5, 0)",
		`"DECIMAL(38,38)"`:                           "DECIMAL(38, 38)",
		`"CHAR"`:                                     "CHAR(1)",
		`"VARCHAR(2147483647)"`:                      "STRING",
		`"VARBINARY(2147483647) NOT NULL"`:           "BYTES NOT NULL",
		`"TIME WITHOUT TIME ZONE"`:                   "TIME(0)",
		`"TIMESTAMP"`:                                "TIMESTAMP(6)",
		`"TIMESTAMP_LTZ(3)"`:                         "TIMESTAMP(3) WITH LOCAL TIME ZONE",
		`"TIMESTAMP WITH LOCAL TIME ZONE"`:           "TIMESTAMP(6) WITH LOCAL TIME ZONE",
		`"INT NOT NULL ARRAY"`:                       "ARRAY<INT NOT NULL>",
		`"STRING MULTISET NOT NULL"`:                 "MULTISET<STRING> NOT NULL",
		`"VECTOR<FLOAT, 3> NOT NULL"`:                "VECTOR<FLOAT, 3> NOT NULL",
		`{"type":"ARRAY NOT NULL","element":"BLOB"}`: "ARRAY<BLOB> NOT NULL",
		`{"type":"VECTOR","element":"FLOAT","length":3,"nullable":true}`:         "VECTOR<FLOAT, 3>",
		`{"type":"ROW","fields":[{"id":4,"name":"x","type":"VARIANT"}]}`:         "ROW<`x` VARIANT>",
		`{"type":"MULTISET<INT> NOT NULL","element":"INT","nullable":false}`:     "MULTISET<INT> NOT NULL",
		`{"type":"MAP<INT NOT NULL, DATE>","key":"INT NOT NULL","value":"DATE"}`: "MAP<INT NOT NULL, DATE>",
	} {
		var got DataType
		if err := json.Unmarshal([]byte(given), &got); err != nil || got.Kind == Unknown || got.String() != want {
			t.Errorf("%s: got %s, %v; want %s", given, &got, err, want)
		}
	}
}

func TestUnknownTypesAreKept(t *testing.T) {
	for _, given := range []string{
		`"GEOMETRY(OGC:CRS84)"`, `"DECIMAL(39, 0)"`, `"DECIMAL(2, 3)"`, `"TIMESTAMP(10)"`, `"INT(3)"`, `"VARCHAR(2147483648)"`,
		`"DATE WITH LOCAL TIME ZONE"`, `"INT ARRAY ARRAY"`, `""`, `{"type":"TENSOR","shape":[2,3]}`,
	} {
		var got DataType
		if err := json.Unmarshal([]byte(given), &got); err != nil || got.Kind != Unknown {
			t.Errorf("%s: got %s, %v; want an unknown type", given, &got, err)
		}
		if again, err := json.Marshal(&got); err != nil || string(again) != given {
			t.Errorf("%s was written as %s, %v", given, again, err)
		}
	}
}

// As pypaimon writes it when it is given options that are not strings.
const pythonSchema = `{"version": 3, "id": 2, "fields": [
  {"id": 0, "name": "k", "type": "BIGINT NOT NULL"},
  {"id": 1, "name": "r", "description": null, "type": {"type": "ROW NOT NULL", "nullable": false,
    "fields": [{"id": 2, "name": "y", "type": "TIMESTAMP_LTZ(6)"}]}}],
  "highestFieldId": 2, "partitionKeys": [], "primaryKeys": ["k"], "comment": null, "timeMillis": 1, "future": {},
  "options": {"bucket": 2, "ignore-delete": true, "unset": null, "a": "\u00e9"}}`

func TestParseSchema(t *testing.T) {
	s, err := ParseSchema([]byte(pythonSchema))
	if err != nil {
		t.Fatal(err)
	}
	if want := map[string]string{"bucket": "2", "ignore-delete": "true", "a": "é"}; !reflect.DeepEqual(s.Options, want) {
		t.Errorf("options: got %v, want %v", s.Options, want)
	}
	r, _ := s.Field("r")
	if s.ID != 2 || !s.Enabled("ignore-delete") || r.Type.String() != "ROW<`y` TIMESTAMP(6) WITH LOCAL TIME ZONE> NOT NULL" {
		t.Errorf("got %+v, with r of type %s", s, r.Type)
	}
}

func TestOlderSchemasImplyOptions(t *testing.T) {
	for version, want := range map[string]string{``: "1 orc", `"version":1,`: "1 orc", `"version":2,`: "-1 orc", `"version":3,`: "-1 parquet"} {
		s, err := ParseSchema([]byte(`{` + version + `"id":0,"fields":[]}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Option("bucket", "-1") + " " + s.Option("file.format", "parquet"); got != want {
			t.Errorf("%s got %s, want %s", version, got, want)
		}
		if s.Options == nil || s.PrimaryKeys == nil || s.PartitionKeys == nil {
			t.Errorf("%+v holds nil", s)
		}
	}
}

func TestBadSchemas(t *testing.T) {
	field := func(t string) string { return `{"id":0,"fields":[{"id":0,"name":"a","type":` + t + `}]}` }
	for _, given := range []string{
		``, `null`, `[]`, `{}`, `{"id":0}`, `{"id":0,"fields":[]} x`, `{"id":0,"fields":[null]}`,
		`{"id":0,"fields":[],"primaryKeys":["a"]}`, `{"id":0,"fields":[],"options":{"a":[]}}`,
		`{"id":0,"fields":[{"id":0,"name":"a","type":"INT"},{"id":1,"name":"a","type":"INT"}]}`,
		`{"id":0,"fields":[{"name":"a","type":"INT"},{"name":"b","type":"INT"}]}`,
		field(`null`), field(`7`), field(`{"type":"ARRAY"}`), field(`{"type":"MAP","key":"INT"}`), field(`{"type":"ROW"}`),
		field(`{"type":"VECTOR","element":"FLOAT"}`),
		field(`{"type":"ROW","fields":[{"id":1,"name":"x","type":"INT"},{"id":1,"name":"y","type":"INT"}]}`),
		field(strings.Repeat(`{"type":"ARRAY","element":`, 100) + `"INT"` + strings.Repeat(`}`, 100)),
	} {
		if s, err := ParseSchema([]byte(given)); err == nil {
			t.Errorf("%s was read as %+v", given, s)
		}
	}
}

const batchSnapshot = `{"id":7,"schemaId":0,"baseManifestList":"b","deltaManifestList":"d","changelogManifestList":null,
  "commitIdentifier":9223372036854775807,"commitKind":"APPEND","logOffsets":{},"watermark":-9223372036854775808,"nextRowId":0}`

func TestParseSnapshot(t *testing.T) {
	s, err := ParseSnapshot([]byte(batchSnapshot))
	if err != nil {
		t.Fatal(err)
	}
	if s.CommitIdentifier != math.MaxInt64 || *s.Watermark != math.MinInt64 || s.NextRowID == nil || s.TotalRecordCount != nil {
		t.Errorf("got %+v", s)
	}
	for _, given := range []string{``, `null`, `{}`, `{"id":1,"schemaId":0}`, batchSnapshot[:40]} {
		if s, err := ParseSnapshot([]byte(given)); err == nil {
			t.Errorf("%s was read as %+v", given, s)
		}
	}
}

// checkStable checks that what parses can be written, and is then written the same again.
func checkStable[T any](t *testing.T, data []byte, parse func([]byte) (*T, error)) {
	var written [2]string
	for i := range written {
		value, err := parse(data)
		if err != nil && i == 0 {
			return
		}
		if err == nil {
			data, err = json.Marshal(value)
		}
		if err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		written[i] = string(data)
	}
	if written[0] != written[1] {
		t.Fatalf("%s became %s", written[0], written[1])
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add([]byte(pythonSchema))
	f.Add([]byte(batchSnapshot))
	f.Add([]byte(`{"id":0,"fields":[{"id":0,"name":"m","type":{"type":"MAP","key":"CHAR(3)","value":"VECTOR<FLOAT, 3>"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkStable(t, data, ParseSchema)
		checkStable(t, data, ParseSnapshot)
	})
}

func FuzzParseType(f *testing.F) {
	for _, sql := range []string{"DECIMAL(10, 2) NOT NULL", "timestamp(3) with local time zone", "INT NOT NULL ARRAY", "VECTOR<FLOAT, 3>"} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		parsed, err := ParseType(sql)
		if err != nil {
			return
		}
		data, err := json.Marshal(parsed)
		again := &DataType{}
		if err != nil || json.Unmarshal(data, again) != nil || !reflect.DeepEqual(parsed, again) {
			t.Fatalf("%q is %s, and became %s", sql, parsed, again)
		}
	})
}
