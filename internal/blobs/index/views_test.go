package blobindex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

func labelled(name, label, content string) rowedit.Row {
	row := named(name, content)
	if label != "NULL" {
		row.Values["label"] = text(label)
	}
	return row
}

func where(ix *Index, condition string) *Index {
	return ix.Where(must.Get(filter.Parse(condition, ix.Schema.Fields)))
}

// classified returns each file's content by its class and name.
func classified(t *testing.T, ix *Index, by string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, class := range must.Get(ix.Classes(background, by)).Names {
		listing := must.Get(ix.ListClass(background, by, class))
		if listing.Len() == 0 {
			t.Fatalf("class %q is empty", class)
		}
		for i := range listing.Len() {
			entry := listing.At(i)
			path := class + "/" + entry.Name
			found := must.Get(ix.LookupInClass(background, by, class, entry.Name))
			if _, taken := files[path]; taken || !isPlainName(entry.Name) || found == nil {
				t.Fatalf("%q is listed, but is taken, no plain name, or not found", path)
			}
			if files[path] = "a row"; entry.File != nil {
				if files[path] = must.Get(content(entry.File)); found.File.Attr() != entry.File.Attr() {
					t.Fatalf("%q is listed as %+v, and looks up as %+v", path, entry.File.Attr(), found.File.Attr())
				}
			}
		}
	}
	return files
}

func isPlainName(name string) bool {
	return name != "" && len(name) <= MaxName && name[0] != '.' && utf8.ValidString(name) && !strings.ContainsAny(name, "/\x00")
}

func TestViewsOfRandomTables(t *testing.T) {
	names := []string{"a", "a", "a~0", "a%~1", "d", "d/x", "d%2Fx", "d/e/y.png", "NULL", "", ".h", strings.Repeat("é", 200) + ".png"}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		schema := blobTable("p STRING", "name STRING", "label STRING", "data BLOB")
		if seed%2 == 1 {
			schema.PartitionKeys = []string{"p"}
		}
		table := newTable(t, schema)
		labels := map[string]string{} // by content
		for commit := range 3 {
			var rows []rowedit.Row
			for i := range 12 {
				value, label := fmt.Sprint(commit, "-", i), []string{"cat", "dog", "NULL"}[random.IntN(3)]
				if labels[value] = label; random.IntN(6) == 0 {
					value = "NULL"
				}
				rows = append(rows, labelled(names[random.IntN(len(names))], label, value))
				rows[i].Values["p"] = text(fmt.Sprint(random.IntN(6)))
			}
			add(t, table, rows...)
		}
		must.Succeed(t, sample.Change(background, table, rowedit.Changes{Deletes: []int64{random.Int64N(18), 18 + random.Int64N(18)}}))
		ix := latest(table, "data", Sources{})
		all, classes := walk(t, ix, "", map[string]string{}), classified(t, ix, "label")

		cats := where(ix, "label eq 'cat'")
		want := maps.Clone(all)
		maps.DeleteFunc(want, func(_, value string) bool { return labels[value] != "cat" })
		shows(t, cats, want)
		for path := range all {
			for ; path != ""; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
				exists := slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(p string) bool { return strings.HasPrefix(p+"/", path+"/") })
				if found := must.Get(cats.Lookup(background, path)); (found != nil) != exists {
					t.Errorf("seed %d: %q looks up as %v", seed, path, found)
				}
			}
		}

		if !slices.Equal(slices.Sorted(maps.Values(classes)), slices.Sorted(maps.Values(all))) {
			t.Errorf("seed %d: the classes hold %q, and blobs/ %q", seed, classes, all)
		}
		for path, value := range classes {
			if !strings.HasPrefix(strings.TrimPrefix(path, "%"), labels[value]+"/") {
				t.Errorf("seed %d: %s has the label %s", seed, path, labels[value])
			}
		}
		if got := classified(t, cats, "p"); len(got) != len(want) {
			t.Errorf("seed %d: %d cats by partition, want %d", seed, len(got), len(want))
		}
	}
}

func TestNamesInAClass(t *testing.T) {
	table := newTable(t, blobTable("name STRING", "label STRING", "content_type STRING", "data BLOB"))
	typed := func(row rowedit.Row) rowedit.Row {
		row.Values["content_type"] = text("image/png")
		return row
	}
	add(t, table,
		labelled("a.jpg", "cat", "0"), labelled("a.jpg", "cat", "1"), labelled("a.jpg", "dog", "2"), labelled("x/y/b.jpg", "dog", "3"),
		labelled(".c.jpg", "NULL", "4"), typed(labelled("d", "", "5")), typed(labelled("NULL", "a/b", "6")), typed(labelled("e.jpg", ".", "7")),
		labelled(strings.Repeat("x", 200)+"/"+strings.Repeat("y", 200)+".jpg", "100%", "8"), labelled("f", "none", "NULL"), labelled("g~1", "__g", "10"))
	want := map[string]string{
		"cat/a%~0.jpg": "0", "cat/a.jpg": "1", "dog/a.jpg": "2", "dog/x%2Fy%2Fb.jpg": "3", "%NULL/%2Ec.jpg": "4", "%EMPTY/d.png": "5",
		"a%2Fb/%~6.png": "6", "%2E/e.jpg": "7", "100%/" + strings.Repeat("x", 200) + "%2F" + strings.Repeat("y", 45) + "%~8.jpg": "8", "%5F_g/g~1": "10",
	}
	if got := classified(t, latest(table, "data", Sources{}), "label"); !maps.Equal(got, want) {
		t.Errorf("got\n%q, want\n%q", got, want)
	}
}

func FuzzClassName(f *testing.F) {
	long := strings.Repeat("é", 200)
	values := []string{"", "%NULL", "%EMPTY", "a/b", "a%2Fb", "%/", "%2/", "..", "\xff", "\xfe", "\uFFFD", "\x00", long + "a", long + "b", className(text(long), 0), long}
	for i, value := range values[1:] {
		f.Add(values[i], value)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		name := className(text(a), 0)
		if !isPlainName(name) || name == nullClass || (name == className(text(b), 0)) != (a == b) {
			t.Errorf("%q is %q, and %q is %q", a, name, b, className(text(b), 0))
		}
		if back, err := url.PathUnescape(name); err == nil && back != a {
			t.Errorf("%q is %q, which decodes to %q", a, name, back)
		}
	})
}

func TestViewsOfTablesThatJavaWrote(t *testing.T) {
	_, open := media(t)
	for _, name := range []string{"photos.data", "photos.thumb", "albums.pages", "bundles.parts", "links.data", "views.data", "avatars.data"} {
		table, column, _ := strings.Cut(name, ".")
		ix := open(table, column)
		shows(t, where(ix, column+" is not null"), walk(t, ix, "", map[string]string{}))
		shows(t, where(ix, column+" is null"), map[string]string{})
		rows := rowsOf(ix.View(), plan.Query{Filter: where(ix, column+" is not null").filter})
		for _, by := range ClassColumns(ix.Schema) {
			if got := classified(t, ix, by); len(got) != len(rows) {
				t.Errorf("%s by %s has %q, for %d rows", name, by, got, len(rows))
			}
		}
	}
	shows(t, where(open("photos", "data"), "label eq 'cat' and thumb is null"), map[string]string{"cats/kit.jpg": "new kit"})
	shows(t, where(open("avatars", "data"), "id eq 2"), map[string]string{"2": "new bob"})
	if got := fmt.Sprint(classified(t, open("avatars", "data"), "id")); got != "map[1/1:ann 2/2:new bob]" {
		t.Errorf("got %s", got)
	}
}

func TestListingAViewReadsOnlyFooters(t *testing.T) {
	writing, reading, counts := onS3(t, "name STRING", "label STRING", "data BLOB")
	const commits, each, size = 2, 200, 32 << 10
	const footerBlocks = 2 * 256 << 10 // the cache fetches whole blocks, and a footer may straddle two
	for c := range commits {
		var rows []rowedit.Row
		for i := range each {
			rows = append(rows, labelled(fmt.Sprintf("%d-%d", c, i), fmt.Sprint(i%50), strings.Repeat("x", size)))
		}
		add(t, writing, rows...)
	}
	ix := latest(reading, "data", Sources{})
	counts.Reset()
	files := must.Get(where(ix, "label ne '7'").List(background, "")).Len()
	for _, class := range must.Get(ix.Classes(background, "label")).Names {
		listing := must.Get(ix.ListClass(background, "label", class))
		for i := range listing.Len() {
			files += int(must.Get(ix.LookupInClass(background, "label", class, listing.At(i).Name)).File.Size() / size)
		}
	}
	var blobBytes int64
	for _, call := range counts.Calls() {
		if call.Op == storetest.Open && strings.HasSuffix(call.Location, ".blob") {
			blobBytes += call.Length
		}
	}
	if files != 2*commits*each-8 || counts.Total() > 6*commits || blobBytes <= 0 || blobBytes > commits*footerBlocks {
		t.Errorf("listing %d files took %d requests, for %d bytes of blob files", files, counts.Total(), blobBytes)
	}
}
