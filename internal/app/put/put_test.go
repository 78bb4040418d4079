package put_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/put"
	blobdir "github.com/paimonfs/paimonfs/internal/blobs/dir"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage/local"
)

type row = harness.Row

const (
	digits = "0123456789"
	settle = 10 * time.Millisecond
)

// target is the blob directory of a new file table.
type target struct {
	put.Request
	table    catalog.Table
	outbox   *outbox.Outbox
	warnings []string
	nulls    put.Nulls
}

func newTarget(t *testing.T, array bool, enabled ...string) *target {
	schema := rowedit.FileTableSchema(array)
	for _, option := range enabled {
		schema.Options[option] = "true"
	}
	g := &target{table: committest.Create(t, catalogtest.Local(t, t.TempDir()), "t", schema).Table}
	resolve := func(context.Context, catalog.Identifier, string) (catalog.Table, error) { return g.table, nil }
	g.outbox = must.Get(outbox.Open(outbox.Config{Dir: t.TempDir(), Settle: settle, Resolve: resolve}))
	manager := blobdir.New(blobdir.Config{Outbox: g.outbox})
	must.Succeed(t, g.outbox.Recover(manager.Loader()))
	t.Cleanup(func() { must.Succeed(t, g.outbox.Close(context.Background())) })
	g.Target, g.Store = manager.Dir(g.table, "data").(node.MutableDir), local.New()
	g.nulls = put.Nulls{}
	g.Warn = func(err error) {
		g.warnings = append(g.warnings, err.Error())
		g.nulls.Add(err)
	}
	return g
}

func (g *target) copy(t *testing.T, sources ...string) error {
	g.Sources = sources
	return put.Copy(t.Context(), g.Request)
}

// want commits, and compares each row's value, by key: a string, nil, or a []any of those.
func (g *target) want(t *testing.T, values row) {
	t.Helper()
	must.Succeed(t, g.outbox.Sync(t.Context()))
	var got, want []row
	for _, r := range committest.Read(t, g.table) {
		got = append(got, row{"key": r["key"], "data": r["data"]})
	}
	for key, value := range values {
		want = append(want, row{"key": key, "data": digest(value)})
	}
	harness.Same(t, "the table", got, want)
}

func digest(value any) any {
	switch value := value.(type) {
	case string:
		return harness.Digest([]byte(value))
	case []any:
		for i := range value {
			value[i] = digest(value[i])
		}
	}
	return value
}

// tree writes files into a new directory.
func tree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must.Succeed(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)))
	}
	return dir
}

// serve starts a server of digits, in the manner that the path's first segment names.
func serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "ranges":
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(digits))
		case "plain":
			_, _ = io.WriteString(w, digits)
		case "chunked":
			w.(http.Flusher).Flush()
			_, _ = io.WriteString(w, digits)
		case "cut", "stall":
			w.Header().Set("Content-Length", "20")
			_, _ = io.WriteString(w, digits)
			if w.(http.Flusher).Flush(); strings.Contains(r.URL.Path, "stall") {
				<-r.Context().Done()
			}
		case "capped":
			w.Header().Set("Content-Range", "bytes 2-4/10")
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, digits[2:5])
		case "hangup":
			panic(http.ErrAbortHandler)
		case "broken":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestLocalFiles(t *testing.T) {
	// Only a source that says so is a descriptor.
	lookalike := string(blob.Descriptor{URI: "/elsewhere", Length: -1}.Bytes())
	dir := tree(t, map[string]string{"one": "1", "d/two": "22", "d/e/empty": "", "d/lookalike": lookalike, "flat/three": "333"})
	must.Succeed(t, os.Symlink("../one", filepath.Join(dir, "d", "link")))
	written := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	must.Succeed(t, os.Chtimes(filepath.Join(dir, "one"), written, written))

	g := newTarget(t, false)
	var last put.Progress
	g.Progress = func(p put.Progress) { last = p }
	must.Succeed(t, g.copy(t, dir+"/one", dir+"/d/", dir+"/flat/."))
	values := row{"one": "1", "d/two": "22", "d/e/empty": "", "d/lookalike": lookalike, "d/link": "1", "three": "333"}
	g.want(t, values)
	if size := int64(7 + len(lookalike)); last.Files != 6 || last.TotalFiles != 6 || last.Bytes != size || last.TotalBytes != size {
		t.Errorf("the last progress is %+v", last)
	}
	if file, err := g.Target.Lookup(t.Context(), "one"); err != nil || !file.Attr().ModTime.Equal(written) {
		t.Errorf("the file lost its time: %v, %v", file, err)
	}

	g.Name, values["one"] = "one", "22"
	must.Succeed(t, g.copy(t, dir+"/d/two"))
	g.want(t, values)
}

func TestURIsAndDescriptors(t *testing.T) {
	dir, web := tree(t, map[string]string{"a#b": digits, "d/e/f": "f"}), serve(t)
	descriptor := blob.Descriptor{URI: dir + "/a#b", Offset: 4, Length: 2}.Bytes()
	must.Succeed(t, os.WriteFile(dir+"/pointer", descriptor, 0o644))
	sources := []string{
		"file:" + dir + "/a#b", "file://" + dir + "/d", web + "/plain/sp%20ace?signature=x",
		"descriptor:" + dir + "/pointer#name=pointed", "descriptor-hex:" + hex.EncodeToString(descriptor) + "#name=hex",
	}
	want := row{"a#b": digits, "d/e/f": "f", "sp ace": digits, "pointed": "45", "hex": "45"}
	for i, uri := range []string{"file:" + dir + "/a#b", web + "/ranges/x", web + "/plain/x", web + "/chunked/x"} {
		for part, content := range map[string]string{"offset=3&length=4": "3456", "offset=7": "789", "length=2": "01", "offset=10": "", "offset=2&length=0": ""} {
			name := fmt.Sprint(i, strings.ReplaceAll(part, "&", ","))
			sources, want[name] = append(sources, uri+"#"+part+"&name="+name), content
		}
	}
	g := newTarget(t, false)
	var last put.Progress
	g.Progress = func(p put.Progress) { last = p }
	must.Succeed(t, g.copy(t, sources...))
	if g.want(t, want); last.Bytes != last.TotalBytes || last.Files != len(want) {
		t.Errorf("the last progress is %+v", last)
	}
}

func TestWriteNullOptions(t *testing.T) {
	dir, web := tree(t, map[string]string{"x": digits}), serve(t)
	const never, onMissing, onFailure = 0, 1, 2
	sources := map[string]int{
		web + "/gone/x?token=secret":                onMissing,
		"file:" + dir + "/gone/x":                   onMissing | onFailure,
		web + "/broken/x":                           onFailure,
		web + "/hangup/x?any=secret":                onFailure,
		"descriptor-hex:0203#name=x":                onFailure,
		dir + "/gone/x":                             never,
		"file:" + dir + "/x#offset=8&length=3":      never,
		"file:" + dir + "/x#offset=11":              never,
		web + "/cut/x":                              never,
		web + "/capped/x#offset=2":                  never,
		web + "/ranges/x#offset=8&length=3":         never,
		web + "/ranges/x#offset=11":                 never,
		web + "/plain/x#offset=11":                  never,
		web + "/chunked/x#offset=11":                never,
		web + "/chunked/x#offset=8&length=3&name=x": never,
	}
	for enabled, options := range [][]string{{}, {put.NullOnMissingFile}, {put.NullOnFetchFailure}, {put.NullOnMissingFile, put.NullOnFetchFailure}} {
		g, want := newTarget(t, false, options...), row{}
		for source, nulledBy := range sources {
			g.Name, g.warnings = fmt.Sprint("row", len(want)), nil
			err := g.copy(t, source)
			null := enabled&nulledBy != 0
			if null {
				want[g.Name] = nil
			}
			said := fmt.Sprint(err, g.warnings)
			if (err == nil) != null || (len(g.warnings) == 1) != null || strings.Contains(said, "secret") ||
				nulledBy != never && !strings.Contains(said, fmt.Sprintf(`field "data", row %q`, g.Name)) {
				t.Errorf("%s with %v: %s", source, options, said)
			}
		}
		g.want(t, want)
		counts := []string{"", "missing: 2", "HTTP 5xx: 1, invalid URI or descriptor: 1, missing: 1, other: 1", "HTTP 5xx: 1, invalid URI or descriptor: 1, missing: 2, other: 1"}
		if got := g.nulls.String(); got != counts[enabled] {
			t.Errorf("with %v, the NULLs are %q", options, got)
		}
	}
}

func TestArrays(t *testing.T) {
	dir, web := tree(t, map[string]string{"book/p10": "ten", "book/p2": "two", "nested/p1": "1", "nested/sub/p2": "2"}), serve(t)
	must.Succeed(t, os.Mkdir(dir+"/empty", 0o755))
	g := newTarget(t, true)
	must.Succeed(t, g.copy(t, dir+"/book", dir+"/empty"))
	if err := g.copy(t, dir+"/nested"); err == nil || !strings.Contains(err.Error(), `field "data", row "nested", element "sub"`) {
		t.Errorf("a directory as an element gives %v", err)
	}
	g.want(t, row{"book": []any{"two", "ten"}, "empty": []any{}})

	book, err := g.Target.Lookup(t.Context(), "book")
	must.Succeed(t, err)
	g.Target = book.(node.MutableDir)
	more := []string{web + "/plain/q1", web + "/gone/q2", web + "/plain/q3#length=1"}
	if err := g.copy(t, more...); err == nil || !strings.Contains(err.Error(), `field "data", row "book", element "q2" at index 3`) {
		t.Errorf("a missing element gives %v", err)
	}
	g.want(t, row{"book": []any{"two", "ten"}, "empty": []any{}})

	g.Options = map[string]string{put.NullOnMissingFile: "true"}
	must.Succeed(t, g.copy(t, more...))
	g.want(t, row{"book": []any{"two", "ten", digits, nil, "0"}, "empty": []any{}})
	if len(g.warnings) != 1 || !strings.Contains(g.warnings[0], `field "data", row "book", element "q2" at index 3`) {
		t.Errorf("the warnings are %q", g.warnings)
	}
	for _, r := range committest.Read(t, g.table) {
		if names := string(r["data_names"].(json.RawMessage)); names != `[]` && names != `["p2","p10","q1","q2","q3"]` {
			t.Errorf("the elements are named %s", names)
		}
	}
}

// However long an element takes, the row is not committed without it.
func TestArrayIsCommittedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := tree(t, map[string]string{"book/p1": "1", "book/p2": "2"})
		g, store := newTarget(t, true), storetest.Faulty(local.New())
		store.Set(storetest.On(storetest.Open, func(_ context.Context, call storetest.Call, do func() error) error {
			if !strings.HasSuffix(call.Location, "p2") {
				return do()
			}
			time.Sleep(time.Minute) // on the fake clock, so every timer of the directory fires first
			return errors.New("injected")
		}))
		if g.Store = store; g.copy(t, "file:"+dir+"/book") == nil {
			t.Error("the copy succeeded")
		}
		g.want(t, row{})
	})
}

func TestFailureKeepsTheOldValue(t *testing.T) {
	web := serve(t)
	g := newTarget(t, false, put.NullOnMissingFile, put.NullOnFetchFailure)
	must.Succeed(t, g.copy(t, web+"/plain/x#length=3"))
	for range 2 { // staged, then committed
		if err := g.copy(t, web+"/cut/x"); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a cut download gives %v", err)
		}
		g.want(t, row{"x": "012"})
	}

	ctx, cancel := context.WithCancel(t.Context())
	g.Sources, g.Progress = []string{web + "/stall/x"}, func(put.Progress) { cancel() }
	if err := put.Copy(ctx, g.Request); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted download gives %v", err)
	}
	g.Progress, g.Timeout, g.Options = nil, 20*time.Millisecond, map[string]string{put.NullOnFetchFailure: "false"}
	if err := g.copy(t, web+"/stall/x"); err == nil || !strings.Contains(err.Error(), "sent nothing") {
		t.Errorf("a stalled download gives %v", err)
	}
	g.want(t, row{"x": "012"})
}

func TestBadArgumentsCopyNothing(t *testing.T) {
	dir := tree(t, map[string]string{"good": "1", "a/good": "2", "loop/file": "3"})
	must.Succeed(t, os.Symlink(".", dir+"/loop/self"))
	g := newTarget(t, false)
	for source, want := range map[string]string{
		dir + "/a/good":                     "would both be named",
		dir + "/loop":                       "links to a directory that it is in",
		dir + "/missing":                    "no such file",
		"descriptor:" + dir + "/missing":    "no such file",
		"file:" + dir + "/a#length=1":       "is a directory",
		"file:" + dir + "/a/good#offset=-1": "not valid",
		"file:" + dir + "/a/good#name=../x": "cannot be named",
	} {
		if err := g.copy(t, dir+"/good", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", source, err, want)
		}
	}
	g.want(t, row{})
}
