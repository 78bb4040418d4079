package partition

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

func layoutOf(t testing.TB, kind string, legacy bool) *Layout {
	f := spec.Field{Name: "k"}
	if err := json.Unmarshal([]byte(`"`+kind+`"`), &f.Type); err != nil {
		t.Fatal(err)
	}
	return New(&spec.Schema{
		Fields: []spec.Field{f}, PartitionKeys: []string{"k"},
		Options: map[string]string{"partition.legacy-name": strconv.FormatBool(legacy)},
	})
}

func rowOf(t testing.TB, l *Layout, text string) []byte {
	v := column.New(l.Fields[0].Type, 1)
	if err := column.ParseText(v, text); err != nil {
		t.Fatal(err)
	}
	return column.EncodeRow([]*column.Vector{v}, 0)
}

var spellings = []struct{ kind, readable, legacy, modern, python string }{
	{"STRING", "a:b é+", "a%3Ab é+", "a%3Ab é+", "a:b é+"},
	{"STRING", "50%", "50%25", "50%25", "50%"},
	{"INT", "-7", "-7", "-7", "-7"},
	{"BOOLEAN", "true", "true", "true", "True"},
	{"DOUBLE", "10000000000", "1.0E10", "1.0E10", "10000000000.0"},
	{"DOUBLE", "0.00001", "1.0E-5", "1.0E-5", "1e-05"},
	{"FLOAT", "0.1", "0.1", "0.1", "0.10000000149011612"},
	{"DECIMAL(10, 2)", "1.50", "1.50", "1.50", "1.50"},
	{"DECIMAL(20, 10)", "-0.0000000120", "-0.0000000120", "-0.0000000120", "-1.20E-8"},
	{"DATE", "2024-01-02", "19724", "2024-01-02", "2024-01-02"},
	{"TIME(0)", "03:04:00", "11040000", "03%3A04%3A00", "03:04:00"},
	{"TIME(3)", "03:04:00.123", "11040123", "03%3A04%3A00.123", "03:04:00.123000"},
	{"TIMESTAMP(3)", "2024-01-02T03:04:00.000", "2024-01-02T03%3A04", "2024-01-02 03%3A04%3A00.000", "2024-01-02 03:04:00"},
	{"TIMESTAMP(6)", "2024-01-02T03:04:05.120000", "2024-01-02T03%3A04%3A05.120", "2024-01-02 03%3A04%3A05.120000", "2024-01-02 03:04:05.120000"},
	{"TIMESTAMP(0) WITH LOCAL TIME ZONE", "2024-01-02T03:04:05Z", "2024-01-02T03%3A04%3A05", "2024-01-02 03%3A04%3A05", "2024-01-02 03:04:05+00:00"},
}

func TestSpellings(t *testing.T) {
	for _, c := range spellings {
		for legacy, java := range map[bool]string{true: c.legacy, false: c.modern} {
			l := layoutOf(t, c.kind, legacy)
			row := rowOf(t, l, c.readable)
			paths, err := l.Paths(row)
			if err != nil || paths[0] != "k="+java || !slices.Contains(paths, "k="+c.python) {
				t.Errorf("%s %s lies in %q, %v; want %q and %q", c.kind, c.readable, paths, err, java, c.python)
			}
			dirs, _ := l.Dirs(row)
			for _, dir := range append(paths, dirs[0]) {
				if parsed, err := l.Row([]string{dir}); err != nil || !bytes.Equal(parsed, row) {
					t.Errorf("%s %q parses as %x, %v; want %x", c.kind, dir, parsed, err, row)
				}
			}
		}
	}
}

func TestTheDefaultPartition(t *testing.T) {
	l := layoutOf(t, "STRING", true)
	null, err := l.Row([]string{"k=__DEFAULT_PARTITION__"})
	if values, _ := l.Decode(null); err != nil || !values[0].IsNull(0) {
		t.Fatalf("the default name is not NULL: %v", err)
	}
	for _, row := range [][]byte{null, rowOf(t, l, ""), rowOf(t, l, " \t\u3000")} {
		if paths, _ := l.Paths(row); !slices.Equal(paths, []string{"k=__DEFAULT_PARTITION__"}) {
			t.Errorf("%x lies in %q", row, paths)
		}
	}
	if paths, _ := l.Paths(rowOf(t, l, "\u00a0")); !slices.Equal(paths, []string{"k=\u00a0", "k=__DEFAULT_PARTITION__"}) {
		t.Errorf("a no-break space lies in %q", paths)
	}
}

func TestNoPathLeavesTheTable(t *testing.T) {
	l := layoutOf(t, "STRING", true)
	if paths, _ := l.Paths(rowOf(t, l, "x/../../other")); !slices.Equal(paths, []string{"k=x%2F..%2F..%2Fother"}) {
		t.Errorf("got %q", paths)
	}
}

func TestBinaryKeys(t *testing.T) {
	l := layoutOf(t, "BYTES", true)
	row := rowOf(t, l, "YSf/") // a'\xff
	if _, err := l.Path(row); err == nil {
		t.Error("Java's legacy name of a binary partition is known")
	}
	if paths, _ := l.Paths(row); !slices.Equal(paths, []string{`k=b"a'\xff"`}) {
		t.Errorf("got %q", paths)
	}
}

func TestNamesOfNoPartition(t *testing.T) {
	for kind, names := range map[string][]string{
		"INT":          {"k=01", "k=+1", "k=", "k", "j=1", "k=2147483648", "partition.json"},
		"STRING":       {"k=", "k= "},
		"DATE":         {"k=2024-02-30", "k=2024-1-2"},
		"TIMESTAMP(3)": {"k=2024-01-02T03%3A04%3A05.000001"},
	} {
		for _, name := range names {
			if dirs, err := layoutOf(t, kind, true).Canonical([]string{name}); err == nil {
				t.Errorf("%s %q is %q", kind, name, dirs)
			}
		}
	}
}

func FuzzCanonical(f *testing.F) {
	var layouts []*Layout
	for _, c := range spellings {
		layouts = append(layouts, layoutOf(f, c.kind, true), layoutOf(f, c.kind, false))
		f.Add(c.legacy)
		f.Add(c.python)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, l := range layouts {
			once, err := l.Canonical([]string{"k=" + value})
			if err != nil {
				continue
			}
			if twice, err := l.Canonical(once); err != nil || !slices.Equal(once, twice) {
				t.Errorf("%s %q is %q, and then %q, %v", l.Fields[0].Type, value, once, twice, err)
			}
		}
	})
}
