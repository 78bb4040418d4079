package blobindex

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	background = context.Background()
	tableID    = catalog.Identifier{Database: "db", Object: "t"}
)

func blobTable(columns ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	schema.Options = map[string]string{"row-tracking.enabled": "true", "data-evolution.enabled": "true", "deletion-vectors.enabled": "true"}
	return schema
}

func newTable(t testing.TB, schema *spec.Schema) catalog.Table {
	return must.Get(sample.Create(background, catalogtest.Local(t, t.TempDir()), tableID, schema))
}

func text(s string) *column.Vector {
	v := column.New(column.StringType, 1)
	v.AppendString(s)
	return v
}

func data(content string) map[string]*datafile.Blob {
	return map[string]*datafile.Blob{"data": {Source: datafile.Bytes([]byte(content))}}
}

// named is a row with a name and a value, either of which is NULL if it is "NULL".
func named(name, content string) rowedit.Row {
	row := rowedit.Row{Values: map[string]*column.Vector{}}
	if name != "NULL" {
		row.Values["name"] = text(name)
	}
	if content != "NULL" {
		row.Blobs = data(content)
	}
	return row
}

func add(t testing.TB, table catalog.Table, rows ...rowedit.Row) {
	t.Helper()
	must.Succeed(t, sample.Change(background, table, rowedit.Changes{Appends: rows}))
}

func latest(table catalog.Table, column string, sources Sources) *Index {
	return must.Get(Open(background, must.Get(plan.Latest(background, table, nil)), column, sources))
}

func content(f *File) (string, error) {
	in, err := f.Stream(background)
	if err != nil {
		return "", err
	}
	defer in.Close()
	all, err := io.ReadAll(in)
	return string(all), err
}

// walk returns each file's content by its path, and "" for each empty directory's with a slash.
func walk(t *testing.T, ix *Index, path string, into map[string]string) map[string]string {
	t.Helper()
	listing := must.Get(ix.List(background, path))
	if listing.Len() == 0 && path != "" {
		into[path+"/"] = ""
	}
	seen := map[string]bool{}
	for i := range listing.Len() {
		entry := listing.At(i)
		child := strings.TrimPrefix(path+"/"+entry.Name, "/")
		found := must.Get(ix.Lookup(background, child))
		if seen[entry.Name] || len(entry.Name) > MaxName || found == nil || (found.File == nil) != listing.IsDir(i) {
			t.Fatalf("%q is listed, but is taken, too long, or looks up as %+v", child, found)
		}
		if seen[entry.Name] = true; entry.File == nil {
			walk(t, ix, child, into)
			continue
		}
		if into[child] = must.Get(content(entry.File)); found.File.Attr() != entry.File.Attr() || int64(len(into[child])) != entry.File.Size() {
			t.Fatalf("%q is listed as %+v, and looks up as %+v", child, entry.File.Attr(), found.File.Attr())
		}
	}
	return into
}

func shows(t *testing.T, ix *Index, want map[string]string) {
	t.Helper()
	if got := walk(t, ix, "", map[string]string{}); !maps.Equal(got, want) {
		t.Fatalf("got\n%q, want\n%q", got, want)
	}
}

// rowsOf returns each row as a line of data.jsonl would have it.
func rowsOf(view *plan.View, query plan.Query) (all []map[string]any) {
	rows := must.Get(read.RowsWithPaths(background, view, query, Paths))
	for _, split := range rows.Splits {
		reader := must.Get(split(background))
		for b, err := reader.Next(); !errors.Is(err, io.EOF); b, err = reader.Next() {
			for i := range must.Get(b, err).Len {
				row := map[string]any{}
				for c, v := range b.Columns {
					decoder := json.NewDecoder(bytes.NewReader(column.AppendJSON(nil, v, i)))
					decoder.UseNumber()
					var value any
					must.OK(decoder.Decode(&value))
					row[rows.Fields[c].Name] = value
				}
				all = append(all, row)
			}
		}
		reader.Close()
	}
	return all
}

func media(t *testing.T) (warehouse string, open func(table, column string) *Index) {
	warehouse = fixture.Copy(t)
	c := catalogtest.Local(t, warehouse)
	sources := Sources{Resolve: func(ctx context.Context, id catalog.Identifier, _ string) (catalog.Table, error) {
		return c.Table(ctx, id)
	}}
	return warehouse, func(table, column string) *Index {
		return latest(must.Get(c.Table(background, catalog.Identifier{Database: "media", Object: table})), column, sources)
	}
}

func TestTablesThatJavaWrote(t *testing.T) {
	_, open := media(t)
	for name, want := range map[string]map[string]string{
		"photos.data":   {"cats/tom.jpg": "tom", "cats/kit.jpg": "new kit", "empty.jpg": "", "dog.jpg": "dog"},
		"photos.thumb":  {"cats/tom.jpg": "small tom"},
		"albums.pages":  {"trip/0000": "one", "trip/0002": "", "trip/0003": "four", "empty/": ""},
		"bundles.parts": {"site/index.html": "<p>hi", "site/empty.css": "", "empty/": ""},
		"links.data":    {"middle.txt": "middle", "rest.txt": "the rest"},
		"views.data":    {"kit.jpg": "new kit", "thumb.jpg": "small tom"},
		"avatars.data":  {"1": "ann", "2": "new bob"},
	} {
		t.Run(name, func(t *testing.T) {
			table, column, _ := strings.Cut(name, ".")
			shows(t, open(table, column), want)
		})
	}
	for table, want := range map[string]string{"photos": "cats/kit.jpg: label=cat name=cats/kit.jpg", "avatars": "2: id=2"} {
		path, _, _ := strings.Cut(want, ":")
		got := path + ":"
		attrs := must.Get(must.Get(open(table, "data").Lookup(background, path)).File.Xattrs(background))
		for _, name := range slices.Sorted(maps.Keys(attrs)) {
			got += fmt.Sprintf(" %s=%s", strings.TrimPrefix(name, "user.paimon."), attrs[name])
		}
		if got != want {
			t.Errorf("attributes of %s, want %s", got, want)
		}
	}
}

// Following each path of a row must give what Java reads from that row.
func TestRowsLeadToJavasValues(t *testing.T) {
	_, open := media(t)
	for _, table := range []string{"photos", "links", "views", "avatars"} {
		view := open(table, "data").View()
		var got, want []string
		for _, row := range rowsOf(view, plan.Query{}) {
			for _, f := range Columns(view.Schema) {
				if path, isPath := row[f.Name].(string); isPath {
					top, below, _ := strings.Cut(path, "/")
					if top != map[string]string{"data": "blobs", "thumb": "blobs.thumb"}[f.Name] {
						t.Errorf("column %s has the path %s", f.Name, path)
					}
					value := must.Get(content(must.Get(open(table, f.Name).Lookup(background, below)).File))
					row[f.Name] = map[string]any{"size": len(value), "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(value)))}
				}
			}
			got = append(got, string(must.Get(json.Marshal(row))))
		}
		for _, row := range fixture.Rows(t)["media."+table] {
			delete(row, plan.RowID)
			want = append(want, string(must.Get(json.Marshal(row))))
		}
		if slices.Sort(got); len(got) == 0 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s:\n%s, want\n%s", table, got, want)
		}
	}
}

func TestRowsFilteredByABlob(t *testing.T) {
	_, open := media(t)
	view := open("photos", "data").View()
	query := plan.Query{Columns: []string{"name"}, Filter: must.Get(filter.Parse("(thumb is null and label = 'cat') or data is null", view.Schema.Fields))}
	if got := fmt.Sprint(rowsOf(view, query)); got != "[map[name:cats/kit.jpg] map[name:null.jpg]]" {
		t.Errorf("got %s", got)
	}
}

func TestClashesAndUnusableNames(t *testing.T) {
	table := newTable(t, blobTable("name STRING", "data BLOB"))
	long := strings.Repeat("é", 127) + "x"
	names := []string{
		"a", "a", "a", "a~0", "d", "d/x", "d.txt", "hollow", "hollow/null", "NULL", "", ".", "../up", "/abs/p", "t/", "u//v",
		"nul\x00", "%2E", long, long, long + "y", "50%", "deleted", "deleted",
	}
	var rows []rowedit.Row
	for id, name := range names {
		if rows = append(rows, named(name, fmt.Sprint(id))); id == 2 || id == 8 {
			rows[id] = named(name, "NULL")
		}
	}
	add(t, table, rows[:5]...)
	latest(table, "data", Sources{}).Lookup(background, "a") //nolint:errcheck // so that the next index builds on this one
	add(t, table, rows[5:]...)
	must.Succeed(t, sample.Change(background, table, rowedit.Changes{Deletes: []int64{23}}))

	ix := latest(table, "data", Sources{})
	want := map[string]string{
		"a~0": "0", "a": "1", "a%7E0": "3", "d~4": "4", "d/x": "5", "d.txt": "6", "hollow": "7", "~9": "9", "~10": "10",
		"%2E~11": "11", "%2E%2E/up": "12", "%2Fabs/p": "13", "t%2F": "14", "u/%2Fv": "15", "nul%00": "16", "%2E": "17",
		strings.Repeat("é", 126) + "~18": "18", long: "19", Escape(long + "y"): "20", "50%": "21", "deleted": "22",
	}
	shows(t, ix, want)
	for _, absent := range []string{"a~1", "a~2", "a~00", "a~5", "hollow/null", "deleted~22", "deleted~23", "d/y", "zzz"} {
		if found := must.Get(ix.Lookup(background, absent)); found != nil {
			t.Errorf("%s is found", absent)
		}
	}
	for id, row := range rowsOf(ix.View(), plan.Query{}) {
		path, hasPath := row["data"].(string)
		if hasPath == (id == 2 || id == 8) || hasPath && want[strings.TrimPrefix(path, "blobs/")] != fmt.Sprint(id) {
			t.Errorf("row %d has the path %q", id, path)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"a/b", "..", "x~1", "x%7E1", "%25257E1", strings.Repeat("x", 253) + "~1", "/", "//a//", "\xff\x00", strings.Repeat("é~1", 100)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" {
			return
		}
		for segment := range strings.SplitSeq(string(appendPath(nil, name, true)), "/") {
			if segment == "" || segment == "." || segment == ".." || len(Unescape(segment)) > MaxName || strings.ContainsRune(segment, 0) ||
				idSuffixAt(segment) >= 0 || Escape(Unescape(segment)) != segment || len(withID(segment, 1<<62)) > MaxName {
				t.Fatalf("%q has the segment %q", name, segment)
			}
		}
	})
}

func TestNameColumn(t *testing.T) {
	for _, c := range []struct{ columns, option, want string }{
		{"name STRING,path STRING,key INT", "", "path"},
		{"title STRING,key STRING", "title", "title"},
		{"title STRING", "", "none"},
		{"title INT,key STRING", "title", "refused"},
	} {
		schema := blobTable(append(strings.Split(c.columns, ","), "data BLOB")...)
		schema.Options["paimonfs.name-column"] = c.option
		got := "refused"
		if shape, err := ShapeOf(background, must.Get(plan.Latest(background, newTable(t, schema), nil)), "data"); err == nil && shape.Name != nil {
			got = shape.Name.Name
		} else if err == nil {
			got = "none"
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestMapKeys(t *testing.T) {
	for keyType, c := range map[string]struct {
		keys  [][]byte
		names string
	}{
		"SMALLINT":       {[][]byte{{0xfe, 0xff}, {7, 0}, nil}, "-2 7 ~2"},
		"DATE":           {[][]byte{{1, 0, 0, 0}}, "1970-01-02"},
		"DECIMAL(20, 2)": {[][]byte{{0xff, 0x6a}}, "-1.50"},
		"STRING":         {[][]byte{[]byte("a/b"), []byte("a%2Fb"), {}}, "a%2Fb~0 a%2Fb ~2"},
	} {
		table := newTable(t, blobTable("name STRING", `data {"type": "MAP", "key": "`+keyType+`", "value": "BLOB"}`))
		row, want := named("r/s", "NULL"), map[string]string{}
		row.Blobs = map[string]*datafile.Blob{"data": {Keys: c.keys}}
		for _, name := range strings.Fields(c.names) {
			want["r%2Fs/"+name] = name
			row.Blobs["data"].Elements = append(row.Blobs["data"].Elements, datafile.Bytes([]byte(name)))
		}
		add(t, table, row)
		shows(t, latest(table, "data", Sources{}), want)
	}
}

func TestDescriptorsStayWithinThePolicy(t *testing.T) {
	schema := blobTable("name STRING", "data BLOB", "other BLOB")
	schema.Options["blob-descriptor-field"] = "data"
	table, elsewhere := newTable(t, schema), filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(elsewhere, []byte("0123456789"), 0o644))
	link := func(name string, stored []byte) rowedit.Row {
		row := named(name, "NULL")
		row.Values["data"] = column.New(schema.Fields[1].Type, 1)
		row.Values["data"].AppendBytes(stored)
		return row
	}
	add(t, table,
		link("sized", blob.Descriptor{URI: elsewhere, Offset: 2, Length: 3}.Bytes()),
		link("to the end", blob.Descriptor{URI: elsewhere, Offset: 8, Length: -1}.Bytes()),
		link("too long", blob.Descriptor{URI: elsewhere, Offset: 8, Length: 3}.Bytes()),
		link("garbage", []byte("?")))
	outcomes := func(policy *access.Policy) string {
		listing := must.Get(latest(table, "data", Sources{Policy: policy}).List(background, ""))
		var all []string
		for i := range listing.Len() {
			file := listing.At(i).File
			got, err := content(file)
			if deferred, unsized := file.Node().(node.Deferred); unsized {
				_, err = deferred.Wait(background)
				got = "unsized "
			}
			var refused *refusal.Error
			if errors.As(err, &refused) && refused.Errno == syscall.EACCES {
				got += "EACCES"
			} else if err != nil {
				got += "EIO"
			}
			all = append(all, listing.Name(i)+": "+got)
		}
		return strings.Join(all, ", ")
	}
	if got := outcomes(nil); got != "garbage: unsized EIO, sized: EACCES, to the end: unsized EACCES, too long: EACCES" {
		t.Errorf("not allowed: %s", got)
	}
	if got := outcomes(&access.Policy{Allow: []string{filepath.Dir(elsewhere)}}); got != "garbage: unsized EIO, sized: 234, to the end: 89, too long: EIO" {
		t.Errorf("allowed: %s", got)
	}
}

func TestViewIntoAMissingTable(t *testing.T) {
	warehouse, open := media(t)
	must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "media.db", "photos")))
	err := must.Get(open("views", "data").Lookup(background, "kit.jpg")).File.Err()
	if err == nil || !strings.Contains(err.Error(), "media.photos") || errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestChecksum(t *testing.T) {
	const piece, pieces = 1 << 20, 5
	for name, c := range map[string]struct {
		handles [][]int // the pieces that each reads
		fails   bool
	}{
		"in order":            {[][]int{{0, 1, 2, 3, 4}}, true},
		"a little out of it":  {[][]int{{1, 0, 2, 4, 3}}, true},
		"over two opens":      {[][]int{{0, 1, 2}, {3, 4}}, true},
		"only the end of it":  {[][]int{{4}}, false},
		"only the start":      {[][]int{{0, 1}}, false},
		"again after failing": {[][]int{{0, 1, 2, 3, 4}, {4}}, true},
	} {
		table := newTable(t, blobTable("name STRING", "data BLOB"))
		add(t, table, named("f", strings.Repeat("x", pieces*piece)))
		path := must.Get(filepath.Glob(filepath.Join(table.Info().Location, "bucket-0", "*.blob")))[0]
		stored := must.Get(os.OpenFile(path, os.O_WRONLY, 0))
		must.Get(stored.WriteAt([]byte("y"), 100))
		must.Succeed(t, stored.Close())

		file := must.Get(latest(table, "data", Sources{}).Lookup(background, "f")).File
		var err error
		for _, order := range c.handles {
			in := must.Get(file.Open(background))
			for _, i := range order {
				_, err = in.ReadAt(background, make([]byte, piece), int64(i*piece))
			}
			in.Close()
		}
		if errors.Is(err, blob.ErrCorrupt) != c.fails {
			t.Errorf("%s: the last read gives %v", name, err)
		}
	}
}
