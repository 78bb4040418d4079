//go:build compat && interop

package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// onDemand are names that a table's directory opens but does not list.
var onDemand = strings.Fields(`files data.csv data.tsv data.jsonl data.parquet data.xlsx head.csv head.tsv head.jsonl
	at at/latest at/snapshot=1 at/tag=v1 at/time=2100-01-01 at/time=2100-01-01T09:00:00Z at/latest/data.csv at/snapshot=1/data.csv
	system system/snapshots.csv system/schemas.csv system/options.csv system/partitions.csv system/files.csv
	system/manifests.csv system/tags.csv system/branches.csv system/consumers.jsonl`)

// namedPaths are paths that the release opens, in one of the warehouses, under a name that it does not list.
var namedPaths = []string{
	"sys/tables.csv", "sys/partitions.csv", "sys/all_table_options.csv", ".sys",
	"shop/orders/at/tag=v1/where/id >= 2 and dt <> 'x'/select/id,dt/data.csv",
	"shop/orders/where/dt in ('2026-01-31') or not id between 1 and 2",
	"shop/orders/where/dt like '%31' and id is not null/data.jsonl",
	"shop/orders/partitions/dt=2026-01-31/data.csv", "shop/orders/partitions/dt=2026-01-31/head.tsv",
	"db/names/blobs/a~1", "db/parts/blobs/p=10:30", "db/days/partitions/d=20484",
}

// comparison walks a mount of the release, and looks for all that it finds in a mount of today's program.
type comparison struct {
	t               *testing.T
	released, today *mounttest.Mount
	// seen has the paths that the release could open.
	seen map[string]bool
}

func (c comparison) path(name string) {
	was, err := os.Lstat(c.released.Path(name))
	if err != nil || c.seen[name] {
		return
	}
	is, err := os.Lstat(c.today.Path(name))
	if err != nil || is.Mode().Type() != was.Mode().Type() {
		c.t.Errorf("%s was %v, and is now %v (%v)", name, was.Mode(), is, err)
		return
	}
	c.seen[name] = true
	switch was.Mode().Type() {
	case fs.ModeDir:
		c.directory(name)
	case fs.ModeSymlink:
		if was, is := must.Get(os.Readlink(c.released.Path(name))), must.Get(os.Readlink(c.today.Path(name))); was != is {
			c.t.Errorf("%s linked to %s, and now links to %s", name, was, is)
		}
	default:
		c.file(name)
		if strings.Contains("/"+name, "/blobs") {
			c.blobAttributes(name, was, is)
		}
	}
}

func (c comparison) directory(name string) {
	entries, err := os.ReadDir(c.released.Path(name))
	if err != nil {
		return
	}
	listed, err := os.ReadDir(c.today.Path(name))
	if err != nil {
		c.t.Errorf("%s no longer lists: %v", name, err)
	}
	for _, entry := range entries {
		written := string(asWritten([]byte(entry.Name())))
		if !slices.ContainsFunc(listed, func(e fs.DirEntry) bool { return e.Name() == entry.Name() || e.Name() == written }) {
			c.t.Errorf("%s no longer lists %s", name, entry.Name())
		}
		c.path(path.Join(name, entry.Name()))
		if entry.Name() == "table.json" {
			for _, hidden := range onDemand {
				c.path(path.Join(name, hidden))
			}
		}
	}
}

func (c comparison) file(name string) {
	was, err := os.ReadFile(c.released.Path(name))
	if err != nil {
		return
	}
	is, err := os.ReadFile(c.today.Path(name))
	switch base := path.Base(name); {
	case err != nil:
		c.t.Errorf("%s no longer reads: %v", name, err)
	case base == "README" || base == "errors": // prose
	case base == "data.parquet" || base == "data.xlsx": // their encoding is free, and the recipes read their values
		if len(is) < 4 || !bytes.Equal(is[:4], was[:4]) {
			c.t.Errorf("%s began with %.4q, and now with %.4q", name, was, is)
		}
	case base == "status.json":
		keepsMembers(c.t, name, decodeJSON(c.t, was), decodeJSON(c.t, is), sameType)
	case base == "table.json" || base == "partition.json":
		keepsMembers(c.t, name, decodeJSON(c.t, was), decodeJSON(c.t, is), reflect.DeepEqual)
	case !bytes.Equal(was, is) && !bytes.Equal(blobPath.ReplaceAllFunc(was, asWritten), is):
		c.t.Errorf("%s was\n%.1000q\nand is now\n%.1000q", name, was, is)
	}
}

// blobPath matches a BLOB value in a file of rows, which is the path that the blob is listed under.
var blobPath = regexp.MustCompile(`blobs/[^\s,"]+`)

// asWritten undoes the escapes of a name, which may now be listed as it was written.
func asWritten(name []byte) []byte {
	if written, err := url.PathUnescape(string(name)); err == nil {
		return []byte(written)
	}
	return name
}

func (c comparison) blobAttributes(name string, was, is fs.FileInfo) {
	if !was.ModTime().Equal(is.ModTime()) {
		c.t.Errorf("the mtime of %s was %v, and is now %v", name, was.ModTime(), is.ModTime())
	}
	today := xattrs(c.today.Path(name))
	for key, was := range xattrs(c.released.Path(name)) {
		if is, kept := today[key]; !kept || is != was {
			c.t.Errorf("%s of %s was %q, and is now %q", key, name, was, is)
		}
	}
}

func xattrs(file string) map[string]string {
	values, buffer := map[string]string{}, make([]byte, 64<<10)
	names := string(buffer[:must.Get(unix.Listxattr(file, buffer))])
	for name := range strings.FieldsFuncSeq(names, func(c rune) bool { return c == 0 }) {
		values[name] = string(buffer[:must.Get(unix.Getxattr(file, name, buffer))])
	}
	return values
}

func decodeJSON(t *testing.T, data []byte) (value any) {
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v: %s", err, data)
	}
	return value
}

func sameType(was, is any) bool { return was == nil || reflect.TypeOf(was) == reflect.TypeOf(is) }

// keepsMembers lets an object gain members, at any depth. same judges all other values.
func keepsMembers(t *testing.T, name string, was, is any, same func(was, is any) bool) {
	wasList, _ := was.([]any)
	isList, _ := is.([]any)
	for i := range min(len(wasList), len(isList)) {
		keepsMembers(t, fmt.Sprintf("%s[%d]", name, i), wasList[i], isList[i], same)
	}
	members, isObject := was.(map[string]any)
	if !isObject {
		if !same(was, is) {
			t.Errorf("%s was %#v, and is now %#v", name, was, is)
		}
		return
	}
	object, _ := is.(map[string]any)
	for key, member := range members {
		if today, kept := object[key]; kept {
			keepsMembers(t, name+" ."+key, member, today, same)
		} else if !strings.HasSuffix(name, ".requests") || object == nil { // it has only the operations that were used
			t.Errorf("%s has lost the member %s", name, key)
		}
	}
}

// writeTables adds to the sample warehouse a table of each kind that the release can write, each with a history.
func (r release) writeTables(t *testing.T) string {
	warehouse := r.demoWarehouse(t)
	r.do(func() {
		days := scenario{table: "days", schema: blobSchema(`"d"`, "d DATE", "key STRING", "data BLOB")}
		for _, s := range append(scenarios, days) {
			s.create(t, "-w", warehouse)
		}
		m := mounttest.Start(t, "--writable", "--allow-delete", warehouse)
		for _, s := range scenarios {
			m.Shell(s.inBlobs(s.before + "; sync .\n" + s.staged + "\n" + s.last))
		}
		m.Shell(days.inBlobs("mkdir d=2026-01-31; echo a > d=2026-01-31/a"))
		m.Unmount()
	})
	return warehouse
}

func TestReleasedPathsHoldTheSame(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		ours, javas := r.writeTables(t), fixture.Copy(t)
		seen := map[string]bool{}
		for name, args := range map[string][]string{
			"the release's tables": {ours},
			"Java's tables":        {javas},
			"raw":                  {"--layout", "raw", javas},
			"a database":           {"--root", "shop", "--list-data", "csv,jsonl", javas},
			"a table":              {"--table", ours + "/media.db/photos"},
		} {
			t.Run(name, func(t *testing.T) {
				released, today := both(r, func() *mounttest.Mount { return mounttest.Start(t, args...) })
				c := comparison{t, released, today, map[string]bool{}}
				for _, name := range append(namedPaths, ".") {
					c.path(name)
				}
				for name := range c.seen {
					seen[strings.TrimPrefix(name, "shop/orders/")], seen[name] = true, true
				}
				t.Log(len(c.seen), "paths")
			})
		}
		for _, name := range slices.Concat(namedPaths, onDemand) {
			if !seen[name] {
				t.Errorf("the release did not open %s, so it was not compared", name)
			}
		}
	})
}

// Some members appear only once there is something to tell.
func TestStatusKeepsItsMembersAfterWork(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		released, today := both(r, func() any {
			remote := mounttest.FakeS3(t)
			m := remote.Mount("--writable")
			m.Shell("mkdir -p db/t; echo a > db/t/blobs/a; paimonfs sync .; cat db/t/data.csv")
			return decodeJSON(t, []byte(m.Read("sys/status.json")))
		})
		keepsMembers(t, "status.json", released, today, sameType)
	})
}
