package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestTreeOfAJavaWarehouse(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	m := mounttest.Start(t, "-o", "s3.secret-key=hunter2hunter2", "-o", "s3.access-key=0123456789abcdef", warehouse)
	for dir, want := range map[string]string{
		"":                                     "media shop sys",
		"sys":                                  "catalog_options errors status.json",
		"shop/orders":                          "README branches options.json partitions schema.json schemas snapshots table.json tags",
		"shop/orders/schemas":                  "0.json",
		"shop/orders/snapshots":                "1.json 2.json 3.json latest.json",
		"shop/orders/tags":                     "v1.json",
		"shop/orders/branches":                 "dev",
		"shop/orders/branches/dev/branches":    "",
		"shop/orders/partitions":               "dt=2026-01-30 dt=2026-01-31 dt=2026-02-01",
		"shop/orders/partitions/dt=2026-01-30": "partition.json",
		"shop/orders/at/tag=v1":                "partitions schema.json",
		"shop/orders/at/tag=v1/partitions":     "dt=2026-01-30 dt=2026-01-31",
		"shop/orders/files/snapshot":           "EARLIEST LATEST snapshot-1 snapshot-2 snapshot-3",
		"media/photos":                         "README blobs blobs.thumb branches options.json partitions schema.json schemas snapshots table.json tags",
		"media/photos/blobs":                   "cats dog.jpg empty.jpg",
		"media/photos/blobs.data/cats":         "kit.jpg tom.jpg",
		"media/photos/at/snapshot=1/blobs":     "cats deleted.jpg empty.jpg",
	} {
		equal(t, "ls "+dir, m.List(dir), want)
	}
	for name, stored := range map[string]string{
		"schema.json": "schema/schema-0", "snapshots/latest.json": "snapshot/snapshot-3", "tags/v1.json": "tag/tag-v1",
		"branches/dev/snapshots/3.json": "branch/branch-dev/snapshot/snapshot-3", "files/snapshot/LATEST": "snapshot/LATEST",
	} {
		want, err := os.ReadFile(filepath.Join(warehouse, "shop.db/orders", stored))
		must.Succeed(t, err)
		equal(t, name, m.Read("shop/orders/"+name), string(want))
	}
	for name, want := range map[string]string{
		"sys/catalog_options":                           "s3.access-key=****cdef\ns3.secret-key=******\nwarehouse=" + warehouse + "\n",
		"media/photos/blobs/cats/kit.jpg":               "new kit",
		"media/photos/at/snapshot=1/blobs/cats/kit.jpg": "old kit",
		"media/photos/blobs.thumb/cats/tom.jpg":         "small tom",
		"media/albums/blobs/trip/0003":                  "four",
		"media/bundles/blobs/site/index.html":           "<p>hi",
		"media/links/blobs/middle.txt":                  "middle",
		"media/views/blobs/kit.jpg":                     "new kit",
		"media/avatars/blobs/2":                         "new bob",
		"sys/errors":                                    "",
	} {
		equal(t, name, m.Read(name), want)
	}
	label := make([]byte, 16)
	size, err := unix.Getxattr(m.Path("media/photos/blobs/dog.jpg"), "user.paimon.label", label)
	must.Succeed(t, err)
	equal(t, "xattr", string(label[:size]), "dog")
	contains(t, "partition.json", m.Read("shop/orders/partitions/dt=2026-01-30/partition.json"), `"dt": "2026-01-30"`, `"records": 2`)
	equal(t, "Paimon's spelling", m.Read("shop/orders/partitions/dt=20483/partition.json"), m.Read("shop/orders/partitions/dt=2026-01-30/partition.json"))
	contains(t, "table.json", m.Read("shop/orders/table.json"), `"name": "orders"`, `"type": "table"`, "shop.db/orders")
	contains(t, "tables.csv", m.Read("sys/tables.csv"), "database_name,table_name,table_type,", "shop,orders,table,true,false,")
	contains(t, "partitions.csv", m.Read("sys/partitions.csv"), "shop,orders,dt=2026-01-30,2,")
	contains(t, "all_table_options.csv", m.Read("sys/all_table_options.csv"), "media,avatars,bucket,1\n")
	for _, name := range []string{"nope", "shop/nope", "shop/orders$files", "shop/orders/blobs", "shop/orders/snapshots/4.json", "shop/orders/snapshots/01.json",
		"shop/orders/partitions/dt=2020-01-01", "shop/orders/partitions/x=1", "shop/orders/at/snapshot=9", "shop/orders/at/tag=no", "shop/orders/data.txt"} {
		_, err := os.Stat(m.Path(name))
		fails(t, name, err, syscall.ENOENT)
	}
}

func TestBrowsingRendersNothing(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, fixture.Copy(t))
	m.Shell("find . > /dev/null; du -a . > /dev/null; ls -lR --color=always . > /dev/null; grep -r zebra . > /dev/null || test $? = 1; df . > /dev/null")
	equal(t, "renders", m.Count("renders.started"), 0)
	m.Read("shop/orders/data.csv")
	equal(t, "renders, one for each partition", m.Count("renders.started"), 3)
}

func TestInodesAndTimesAreStable(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	written := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	must.Succeed(t, os.Chtimes(filepath.Join(warehouse, "shop.db/orders/snapshot/snapshot-2"), written, written))
	m := mounttest.Start(t, warehouse)
	const inodes = "find shop media shop/orders/data.csv -printf '%i %p\n' | sort"
	first := m.Shell(inodes)
	equal(t, "distinct inodes", m.Shell(inodes+" | cut -d' ' -f1 | uniq -d"), "")
	equal(t, "mtime", m.Shell("stat -c %y shop/orders/snapshots/2.json"), "2026-01-31 09:00:00.000000000 +0000\n")
	m.Unmount()
	m.Restart()
	equal(t, "after a remount", m.Shell(inodes), first)
}

func TestReadOnlyByDefault(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, sampleWarehouse(t))
	picture := m.Path("media/photos/blobs/spiral.png")
	for what, err := range map[string]error{
		"create":    os.WriteFile(m.Path("media/photos/blobs/new"), nil, 0o644),
		"overwrite": os.WriteFile(picture, nil, 0o644),
		"truncate":  os.Truncate(picture, 0),
		"remove":    os.Remove(picture),
		"rename":    os.Rename(picture, picture+".old"),
		"chmod":     os.Chmod(picture, 0o600),
		"database":  os.Mkdir(m.Path("db"), 0o755),
		"table":     os.Mkdir(m.Path("media/t"), 0o755),
	} {
		fails(t, what, err, syscall.EROFS)
	}
	mounttest.MustRun(t, "sync", m.Dir)
}

func TestBrokenTablesSpoilNothingElse(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	must.Succeed(t, os.WriteFile(filepath.Join(warehouse, "media.db/albums/schema/schema-0"), []byte(`{"id": 0, "fie`), 0o644))
	must.Succeed(t, os.WriteFile(filepath.Join(warehouse, "media.db/photos/snapshot/snapshot-4"), []byte("{"), 0o644))
	must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "media.db/links/schema")))
	m := mounttest.Start(t, "--list-data", "csv", warehouse)

	equal(t, "tables", m.List("media"), "albums avatars bundles photos views")
	equal(t, "a broken schema stays readable", m.Read("media/albums/schema.json"), `{"id": 0, "fie`)
	contains(t, "README", m.Read("media/albums/README"), "schema-0")
	equal(t, "a broken snapshot is still the latest", m.Read("media/photos/snapshots/latest.json"), "{")
	m.Shell("ls -l media media/albums media/photos media/photos/snapshots")
	for _, name := range []string{"albums/data.csv", "albums/options.json", "photos/data.csv", "photos/blobs/dog.jpg"} {
		fails(t, name, readError(m.Path("media", name)), syscall.EIO)
	}
	contains(t, "sys/errors", m.Read("sys/errors"), "/media/albums/data.csv", "schema-0", "snapshot-4")
	equal(t, "a neighbour", m.Read("media/avatars/blobs/1"), "ann")
	contains(t, "tables.csv", m.Read("sys/tables.csv"), "media,albums,,", "shop,orders,table,")
}

func TestHintsNeverShowAnOldSnapshot(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	m := mounttest.Start(t, "--ttl", "0", warehouse)
	for _, hint := range []string{"1", "2", "", "garbage", "99", "-1", "3\n"} {
		must.Succeed(t, os.WriteFile(filepath.Join(warehouse, "shop.db/orders/snapshot/LATEST"), []byte(hint), 0o644))
		equal(t, "hint "+hint, m.Shell("cd shop/orders; readlink snapshots/latest.json at/latest; wc -l < data.csv"), "3.json\nsnapshot=3\n6\n")
	}
}

func TestRollbackAndRecreationLeaveNoOldBytes(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	c := catalogtest.Local(t, warehouse)
	table := newNumbers(t, c)
	table.append(t, 1)
	table.append(t, 1)
	m := mounttest.Start(t, "--ttl", "200ms", warehouse)
	check := func(rows int) {
		t.Helper()
		eventuallyReads(t, m, "db/t/data.csv", numbersCSV(rows))
		eventuallyReads(t, m, "db/t/at/snapshot=2/data.csv", numbersCSV(rows))
		stored, err := os.ReadFile(filepath.Join(warehouse, "db.db/t/snapshot/snapshot-2"))
		must.Succeed(t, err)
		eventuallyReads(t, m, "db/t/snapshots/2.json", string(stored))
	}
	check(2)

	must.Succeed(t, os.Remove(filepath.Join(warehouse, "db.db/t/snapshot/snapshot-2")))
	table.rows = 1
	table.append(t, 2)
	check(3)

	must.Succeed(t, c.DropTable(t.Context(), catalog.Identifier{Database: "db", Object: "t"}, false))
	table = newNumbers(t, c)
	table.append(t, 2)
	table.append(t, 2)
	check(4)
}

func TestOthersCommitsShowWithinTheTTL(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, 1)
	const ttl = 400 * time.Millisecond
	m := mounttest.Start(t, "--ttl", ttl.String(), warehouse)
	for id := 2; id <= 4; id++ {
		// The link is first looked up late in the life of the listing behind it, so timeouts that added up would show.
		m.List("db/t/snapshots")
		table.append(t, 1)
		committed := time.Now()
		time.Sleep(ttl * 3 / 4)
		_, err := os.Readlink(m.Path("db/t/at/latest"))
		must.Succeed(t, err)
		time.Sleep(time.Until(committed.Add(ttl + 30*time.Millisecond))) // the kernel counts in ticks
		target, err := os.Readlink(m.Path("db/t/at/latest"))
		must.Succeed(t, err)
		equal(t, "at/latest", target, fmt.Sprint("snapshot=", id))
	}
}

func TestADirectoryReadHalfwayKeepsItsEntries(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t, "--allow-delete")
	for i := range 300 {
		m.Write(fmt.Sprintf("%s/%s-%03d", blobs, strings.Repeat("x", 60), 2*i), "")
	}
	m.Sync()
	before := m.List(blobs)
	dir, err := syscall.Open(m.Path(blobs), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	must.Succeed(t, err)
	defer syscall.Close(dir)
	read := func(calls int) (names []string) {
		buffer := make([]byte, 2048)
		for ; calls != 0; calls-- {
			n, err := syscall.ReadDirent(dir, buffer)
			must.Succeed(t, err)
			if n == 0 {
				break
			}
			_, _, names = syscall.ParseDirent(buffer[:n], -1, names)
		}
		return names
	}
	head := read(2)
	mark, err := syscall.Seek(dir, 0, 1)
	must.Succeed(t, err)
	read(5)

	m.Write(blobs+"/a-first", "")
	must.Succeed(t, os.Remove(m.Path(blobs, head[3])))
	m.Sync()
	_, err = syscall.Seek(dir, mark, 0)
	must.Succeed(t, err)
	equal(t, "sought back", strings.Join(append(head, read(-1)...), " "), before)
	_, err = syscall.Seek(dir, 0, 0)
	must.Succeed(t, err)
	equal(t, "rewound", strings.Join(read(-1), " "), "a-first "+strings.Replace(before, head[3]+" ", "", 1))
}

func TestPartsOfACatalog(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	const table = "README branches options.json partitions schema.json schemas snapshots sys table.json tags"
	equal(t, "--root DB", mounttest.Start(t, "--root", "shop", warehouse).List(""), "orders sys")
	for _, flags := range [][]string{{"--root", "shop/orders", warehouse}, {"--table", "file:" + warehouse + "/shop.db/orders/"}} {
		m := mounttest.Start(t, flags...)
		equal(t, flags[0], m.List(""), table)
		equal(t, "rows", strings.Count(m.Read("data.jsonl"), "\n"), 5)
		equal(t, "tables.csv", strings.Count(m.Read("sys/tables.csv"), "\n"), 2)
	}
	raw := mounttest.Start(t, "--layout", "raw", warehouse)
	equal(t, "--layout raw", raw.List("shop/orders"), "branch dt=20483 dt=20484 dt=20485 manifest schema snapshot tag")
	equal(t, "a branch by pypaimon's name", raw.Read("shop/orders$branch_dev/snapshot/LATEST"), "3")
}

func TestTableDataNeverWidensAccess(t *testing.T) {
	t.Parallel()
	warehouse, outside := fixture.Copy(t), t.TempDir()
	external := filepath.Join(warehouse, "media.db/links/external.bin")
	must.Succeed(t, os.Rename(external, outside+"/private"))
	must.Succeed(t, os.Symlink(outside+"/private", external))
	m := mounttest.Start(t, warehouse)
	fails(t, "a descriptor", readError(m.Path("media/links/blobs/middle.txt")), syscall.EACCES)
	fails(t, "files/", readError(m.Path("media/links/files/external.bin")), syscall.EACCES)
	contains(t, "sys/errors", m.Read("sys/errors"), "--allow-uri")
	equal(t, "allowed", mounttest.Start(t, "--allow-uri", outside, warehouse).Read("media/links/blobs/middle.txt"), "middle")
	fails(t, "a view of a table outside --root", readError(mounttest.Start(t, "--root", "media/views", warehouse).Path("blobs/kit.jpg")), syscall.EACCES)
}

func TestStatusIsJSON(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, sampleWarehouse(t))
	var status struct {
		Version string
		PID     int
		Storage struct{ Healthy bool }
	}
	must.Succeed(t, json.Unmarshal([]byte(mounttest.MustRun(t, "status", "--json", m.Dir)), &status))
	equal(t, "pid", status.PID, m.PID())
	equal(t, "healthy", status.Storage.Healthy, true)
	contains(t, "status", mounttest.MustRun(t, "status", m.Dir), status.Version, "read-only")
}
