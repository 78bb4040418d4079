package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

// eachMetastore runs a test with the flags of an empty filesystem catalog, and of an empty REST one.
func eachMetastore(t *testing.T, test func(t *testing.T, flags []string)) {
	t.Parallel()
	t.Run("filesystem", func(t *testing.T) { test(t, []string{"-w", t.TempDir()}) })
	t.Run("rest", func(t *testing.T) { test(t, mounttest.Flags(resttest.New(t, resttest.Config{}).Options())) })
}

func TestLsAndCatShowTheMountedTree(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	m := mounttest.Start(t, warehouse)
	for _, name := range []string{
		"shop/orders/README", "shop/orders/snapshots/latest.json", "shop/orders/at/latest/where/id > 2/data.jsonl",
		"shop/orders/data.parquet", "media/photos/blobs/cats/kit.jpg", "media/photos/blobs/empty.jpg",
	} {
		equal(t, name, mounttest.MustRun(t, "cat", "-w", warehouse, name), m.Read(name))
	}
	equal(t, "ls", mounttest.MustRun(t, "ls", "-w", warehouse), "media\nshop\nsys\n")
	contains(t, "ls -l", mounttest.MustRun(t, "ls", "-l", "-w", warehouse, "shop/orders/snapshots"), "latest.json -> 3.json")
	for name, want := range map[string]string{"shop/nope": "no such file", "shop": "is a directory", "shop/orders/where/x/data.csv": "position"} {
		result := mounttest.Run(t, "cat", "-w", warehouse, name)
		equal(t, name, result.Code, 1)
		contains(t, name, result.Stderr, name, want)
	}
}

func TestCreateDropAndRename(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		schema := filepath.Join(t.TempDir(), "schema.json")
		must.Succeed(t, os.WriteFile(schema, []byte(`{"fields": [{"name": "id", "type": "INT"}, {"name": "dt", "type": "STRING"}], "partitionKeys": ["dt"]}`), 0o644))
		flags = append(flags, "-o", "table-default.file.compression=snappy")
		for _, c := range []struct {
			args string
			code int
			want string // in the output, or in the message
		}{
			{"create db", 0, ""},
			{"create db", 1, "exists"},
			{"create db --if-not-exists", 0, ""},
			{"create nope.t", 1, "nope"},
			{"create db.t --schema " + schema, 0, ""},
			{"cat db/t/data.csv", 0, "id,dt\n"},
			{"cat db/t/options.json", 0, "snappy"},
			{"create db.albums --array", 0, ""},
			{"cat db/albums/README", 0, "ARRAY<BLOB>"},
			{"create sys", 1, "sys"},
			{"create sys.t", 1, "system table"},
			{"create db.t$files", 1, "system table"},
			{"drop --yes db.t$branch_b", 1, "branch table"},
			{"rename db.t db.u$branch_b", 1, "branch table"},
			{"rename db.t db.albums", 1, "exists"},
			{"rename db.t db.u", 0, ""},
			{"rename db.t db.u", 1, "db.t"},
			{"rename db other", 2, "only tables"},
			{"drop db.u", 1, "--yes"},
			{"ls db", 0, "albums\nu\n"},
			{"drop --yes db", 1, "empty"},
			{"drop --yes db.u", 0, ""},
			{"drop --yes --if-exists db.u", 0, ""},
			{"drop --yes db/albums", 0, ""},
			{"drop --yes db", 0, ""},
			{"ls db", 1, "no such file"},
		} {
			result := mounttest.Run(t, append(strings.Fields(c.args), flags...)...)
			if result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.want) {
				t.Errorf("%s: want exit %d and %q, got %s", c.args, c.code, c.want, result)
			}
		}
	})
}

func TestFileOperationsOnEachMetastore(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		m := mounttest.Start(t, append(flags, "--writable", "--allow-delete")...)
		m.Shell(`mkdir a b a/t; cd a/t/blobs; echo 1 > one; echo 2 > two; echo 3 > three; sync .
			echo 11 > one; mv two deux; rm three; cd "$1"; mv a/t b/u; rmdir a`)
		m.Unmount()
		m.Restart()
		equal(t, "databases", m.List(""), "b sys")
		sameFiles(t, "the table", readTree(t, m.Path("b/u/blobs")), map[string]string{"one": "11\n", "deux": "2\n"})
	})
}

func TestPut(t *testing.T) {
	t.Parallel()
	warehouse, src := t.TempDir(), t.TempDir()
	must.Succeed(t, os.MkdirAll(src+"/dir/sub", 0o755))
	for name, content := range map[string]string{"a": "0123456789", "dir/b": "b", "dir/sub/c": "c"} {
		must.Succeed(t, os.WriteFile(src+"/"+name, []byte(content), 0o644))
	}
	run := func(args string) mounttest.Result {
		return mounttest.Run(t, append(strings.Fields(strings.ReplaceAll(args, "SRC", src)), "-w", warehouse)...)
	}
	for _, args := range []string{
		"create db", "create db.t", "create --array db.albums",
		"put SRC/a SRC/dir db/t/blobs",
		"put file:SRC/a#offset=2&length=3 db/t/blobs/dir/b",
		"put SRC/a db/t/blobs/new/",
		"put SRC/a SRC/dir/b db/albums/blobs/first",
	} {
		if result := run(args); result.Code != 0 || result.Stdout != "" {
			t.Fatalf("%s: %s", args, result)
		}
	}
	for args, want := range map[string]string{
		"put SRC/missing db/t/blobs":               "missing",
		"put SRC/a db/t":                           "not in a blob directory",
		"put file:SRC/a#length=99 db/t/blobs/a":    `"data"`,
		"put SRC/a file:SRC/no db/albums/blobs/no": `field "data", row "no", element "no"`,
	} {
		result := run(args)
		equal(t, args, result.Code, 1)
		contains(t, args, result.Stderr, want)
	}
	nulled := run("put -o blob-write-null-on-fetch-failure=true file:SRC/no SRC/a db/albums/blobs/second")
	equal(t, "exit status with a NULL element", nulled.Code, 0)
	contains(t, "its warning", nulled.Stderr, "warning", "second", "element")

	m := mounttest.Start(t, warehouse)
	sameFiles(t, "db.t", readTree(t, m.Path("db/t/blobs")), map[string]string{"a": "0123456789", "dir/b": "234", "dir/sub/c": "c", "new/a": "0123456789"})
	sameFiles(t, "db.albums", readTree(t, m.Path("db/albums/blobs")), map[string]string{"first/a": "0123456789", "first/b": "b", "second/a": "0123456789"})
}

func TestCreateChecksItsSchema(t *testing.T) {
	t.Parallel()
	warehouse, path := t.TempDir(), t.TempDir()+"/schema.json"
	mounttest.MustRun(t, "create", "-w", warehouse, "db")
	create := func(table, schema string) mounttest.Result {
		must.Succeed(t, os.WriteFile(path, []byte(schema), 0o644))
		return mounttest.Run(t, "create", "-w", warehouse, "--schema", path, table)
	}
	const fields = `{"fields": [{"name": "id", "type": "INT"}],` + "\n"
	for schema, want := range map[string]string{
		fields + `"primary_keys": ["id"]}`:                                  `did you mean "primaryKeys"`,
		fields + `"indexes": []}`:                                           "the keys are fields,",
		fields + `"options": {"bucket": [1]}}`:                              `"bucket"`,
		fields + `"primaryKeys": "id"}`:                                     "line 2: primaryKeys",
		fields + "\n}":                                                      "line 3",
		`{"fields": [{"name": "id", "type": "INT", "default_value": "1"}]}`: `field 1: the key "default_value" is not known; did you mean "defaultValue"`,
	} {
		result := create("db.t", schema)
		equal(t, schema, result.Code, 1)
		contains(t, schema, result.Stderr, want)
	}
	equal(t, "numbers and booleans", create("db.t", fields+`"options": {"snapshot.num-retained.max": 20, "write-only": true}}`).Stderr, "")
	equal(t, "a table's own schema", create("db.u", mounttest.MustRun(t, "cat", "-w", warehouse, "db/t/schema.json")).Stderr, "")
	contains(t, "options", mounttest.MustRun(t, "cat", "-w", warehouse, "db/u/options.json"), `"20"`, `"true"`)
}
