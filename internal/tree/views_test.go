package tree

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

func TestRenames(t *testing.T) {
	fields := []spec.Field{{Name: "a"}, {Name: "b"}, {Name: "a as b"}, {Name: "x,y"}, {Name: "as"}}
	for text, want := range map[string]string{
		`a as ID, b`:          `["a" "b"] ["ID" "b"]`,
		`a as b`:              `["a as b"] []`,
		`"a" as b,b AS a`:     `["a" "b"] ["b" "a"]`,
		`a as b as c`:         `["a as b"] ["c"]`,
		`a as "b as ""c"",d"`: `["a"] ["b as \"c\",d"]`,
		`"x,y"  as  Net sum`:  `["x,y"] ["Net sum"]`,
		`as as as,b as kg∕m`:  `["as" "b"] ["as" "kg/m"]`,
		`b as b`:              `["b"] []`,
	} {
		if columns, names, err := parseColumns(text, fields); err != nil || fmt.Sprintf("%q %q", columns, names) != want {
			t.Errorf("%s: got %q %q, %v; want %s", text, columns, names, err, want)
		}
	}
	for text, want := range map[string]string{
		`c as d`:      `no column "c"`,
		`a as`:        `no column "a as"`,
		`a as ""`:     "is empty",
		"a as \xff":   "not UTF-8",
		`b as a,a`:    `two columns would be called "a"`,
		`a,a as A`:    "selected twice",
		`b as c as d`: `no column "b as c"`,
	} {
		_, _, err := parseColumns(text, fields)
		wantRefusal(t, text, err, syscall.EINVAL, want)
	}
}

func TestWhatAQueryDirectoryLists(t *testing.T) {
	x := openTree(t, sampleWarehouse(t), Config{ListData: []string{"csv", "parquet"}})
	for path, want := range map[string]string{
		"shop/orders/as/semicolon":                 "partitions data.csv",
		"shop/orders/as/noheader/parts":            "csv tsv",
		"media/photos/where/size gt 0":             "partitions blobs data.csv data.parquet",
		"media/photos/where/size gt 0/select/size": "partitions data.csv data.parquet",
		"media/photos/by":                          "key size content_type mtime",
		"media/photos/at/latest/by/content_type":   "image%2Fpng",
	} {
		if got := x.names(path); got != want {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
	}
	if errors := x.read("sys/errors"); errors != "" {
		t.Error(errors)
	}
}

func TestStepsOutOfPlaceAreExplained(t *testing.T) {
	x := openTree(t, sampleWarehouse(t), Config{})
	for path, want := range map[string]string{
		"shop/orders/as/crlf/as":               "nest in that order",
		"shop/orders/as/crlf/select":           "nest in that order",
		"shop/orders/by":                       "has a BLOB column",
		"media/photos/select/key/by":           "has a BLOB column",
		"media/photos/by/data":                 "key, size, content_type, mtime",
		"shop/orders/at/snapshot/1/stats.json": "as it is now",
		"shop/orders/where/id eq 1/partitions/dt=2026-01-29/stats.json": "as it is now",
	} {
		_, err := x.Walk(t.Context(), path)
		wantRefusal(t, path, err, syscall.ENOENT, want)
	}
}
