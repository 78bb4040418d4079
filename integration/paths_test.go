package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func statError(path string) error {
	_, err := os.Stat(path)
	return err
}

func TestEveryQueryHasASpellingWithoutSigns(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	m := mounttest.Start(t, warehouse)
	second, err := spec.ParseSnapshot([]byte(m.Read("shop/orders/snapshots/2.json")))
	must.Succeed(t, err)
	then := time.UnixMilli(second.TimeMillis).UTC()
	const basic = "20060102T150405.000Z0700"
	for dir, want := range map[string]string{
		"at/snapshot/2": "1 2 3",
		"at/snapshot=2": "1 2 3",
		"at/snapshot/3": "1 2 3 4 5",
		"at/tag/v1":     "1 2 3",

		"at/time/" + then.Format(basic):                                 "1 2 3",
		"at/time=" + then.Format(basic):                                 "1 2 3",
		"at/time/" + then.In(time.FixedZone("", -5*3600)).Format(basic): "1 2 3",
		"at/time/" + then.Format(time.RFC3339Nano):                      "1 2 3",

		"at/time/29990131T090000Z":   "1 2 3 4 5",
		"at/time/29990131T0900":      "1 2 3 4 5",
		"at/time/29990131":           "1 2 3 4 5",
		"at/time/2999-01-31 09:00":   "1 2 3 4 5",
		"branches/dev/at/snapshot/3": "1 2 3 6",

		"where/item eq 'tea' or id GE 5":          "1 5",
		"at/tag/v1/where/amount gt 1 and id ne 3": "1 2",
		"where/dt lt '2026-01-31' or amount le 0": "1 2 5",
	} {
		equal(t, dir, strings.Join(strings.Fields(m.Read("shop/orders/" + dir + "/select/id/data.csv"))[1:], " "), want)
	}
	for dir, want := range map[string]string{
		"shop/orders/at":                   "latest snapshot tag time",
		"shop/orders/at/snapshot":          "1 2 3",
		"shop/orders/at/tag":               "v1",
		"shop/orders/at/time":              "",
		"shop/orders/at/tag/v1/partitions": "dt=2026-01-30 dt=2026-01-31",
		"media/photos/at/snapshot/1/blobs": "cats deleted.jpg empty.jpg",
	} {
		equal(t, "ls "+dir, m.List(dir), want)
	}
	equal(t, "at/latest", m.Shell("readlink shop/orders/at/latest"), "snapshot=3\n")
	equal(t, "find", m.Shell("find . -name at; du -a . | { grep /at || true; }"), "")
	equal(t, "with no mount", mounttest.MustRun(t, "cat", "-w", warehouse, "shop/orders/at/tag/v1/where/id gt 2/select/id/data.csv"), "id\n3\n")
	equal(t, "sys/errors", m.Read("sys/errors"), "")
	for _, name := range []string{"at/snapshot/x", "at/time/noon", "at/time/20261301"} {
		fails(t, name, statError(m.Path("shop/orders", name)), syscall.EINVAL)
	}
	_, examples, _ := strings.Cut(m.Read("shop/orders/README"), "These open by name")
	equal(t, "the README has an old spelling", strings.ContainsAny(examples, "=<>"), false)
}

func TestListingThePointsOfALongHistoryTakesFewRequests(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	newNumbers(t, remote.Catalog()).append(t, 1)
	mounttest.CopySnapshot(t, remote.Files, remote.Base+"/db.db/t", 300)
	m := remote.Mount("--ttl", "1h")
	before := remote.Requests()
	equal(t, "directories", m.Shell("ls -l db/t/at/snapshot | grep -c ^d"), "300\n")
	if requests := remote.Requests() - before; requests > 15 {
		t.Errorf("ls -l took %d requests", requests)
	}
}

func TestANearMissSaysWhatExists(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	newNumbers(t, catalogtest.Local(t, warehouse))
	m := mounttest.Start(t, warehouse)
	const orders = "shop/orders/"
	for _, dir := range []string{"", "shop", "sys"} {
		fails(t, dir, statError(m.Path(dir, ".Trash")), syscall.ENOENT)
	}
	for _, dir := range []string{"", "at", "at/snapshot", "at/tag", "at/time", "at/tag/v1", "where", "where/id gt 1", "select", "system",
		"snapshots", "tags", "branches", "partitions", "partitions/dt=2026-01-30"} {
		for _, probe := range []string{".git", ".hidden", "autorun.inf", "HEAD", "Desktop.ini", "._data.csv", ".data.csv.crc", "~$data.xlsx", "package.json", "_SUCCESS"} {
			fails(t, dir+"/"+probe, statError(m.Path(orders, dir, probe)), syscall.ENOENT)
		}
	}
	fails(t, "a name like none of ours", statError(m.Path(orders, "Gemfile")), syscall.ENOENT)
	equal(t, "sys/errors after probes", m.Read("sys/errors"), "")

	for name, want := range map[string]string{
		orders + "data.json":                          "data.jsonl",
		orders + "data.CSV":                           "data.csv",
		orders + "orders.csv":                         "data.csv",
		orders + "head.parquet":                       "head.csv",
		orders + "at/tag/v1/Data.csv":                 "data.csv",
		orders + "select/id/data":                     "data.csv",
		orders + "partitions/dt=2026-01-30/data.json": "data.jsonl",
		orders + "partitions/data.csv":                "one level up",
		orders + "partitions/day=2026-01-30":          "dt=VALUE",
		orders + "partitions/dt=2001-01-01":           "no partition has rows",
		orders + "dt=2026-01-30":                      "partitions/",
		orders + "at/snapshot=99":                     "it has 1 to 3",
		orders + "at/snapshot/99":                     "it has 1 to 3",
		orders + "at/tag=v2":                          "it has v1",
		orders + "at/tag/v2":                          "it has v1",
		orders + "at/v1":                              "tag/NAME",
		orders + "snapshot=1":                         "snapshot/ID",
		orders + "snapshot":                           "there is snapshots",
		orders + "snapshots/99.json":                  "it has 1 to 3",
		orders + "snapshots/3":                        ".json",
		orders + "tags/v2.json":                       "it has v1",
		orders + "branches/main":                      "dev",
		orders + "blobs":                              "BLOB column",
		orders + "select/id/where":                    "nest in that order",
		orders + "system/file.csv":                    "manifests",
		"sys/tables.json":                             "tables.csv",
		"db/t/at/latest":                              "no snapshot yet",
		"db/t/at/tag/v1":                              "it has none",
	} {
		fails(t, name, statError(m.Path(name)), syscall.ENOENT)
		lines := strings.Split(strings.TrimSpace(m.Read("sys/errors")), "\n")
		_, sentence, _ := strings.Cut(lines[len(lines)-1], "/"+name+": ")
		contains(t, "the sentence about "+name, sentence, want)
	}
	contains(t, "paimonfs cat", mounttest.Run(t, "cat", "-w", warehouse, orders+"data.json").Stderr, "no such file", "data.jsonl")
}

func TestHousekeepingMakesNoDatabaseOrTable(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	for _, name := range []string{".Trash-0", ".ipynb_checkpoints", "$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information", "lost+found", "__pycache__", "@eaDir"} {
		fails(t, "a database "+name, os.Mkdir(m.Path(name), 0o755), syscall.EPERM)
		fails(t, "a table "+name, os.Mkdir(m.Path("media", name), 0o755), syscall.EPERM)
		fails(t, "a rename to "+name, syscall.Rename(m.Path("media/files"), m.Path("media", name)), syscall.EPERM)
		contains(t, "sys/errors", m.Read("sys/errors"), fmt.Sprintf("%q", name), "paimonfs create")
		must.Succeed(t, os.MkdirAll(m.Path(blobs, name), 0o755))
	}
	equal(t, "the catalog", m.List("")+", "+m.List("media"), "media sys, files")
	mounttest.MustRun(t, "create", "-w", warehouse, "media.__pycache__")
	mounttest.Eventually(t, func() error { return statError(m.Path("media/__pycache__/schema.json")) })
}

func TestFinderFilesCanBeHeldBack(t *testing.T) {
	t.Parallel()
	const script = "cd " + blobs + "; mkdir d; echo a > d/a; echo fork > d/._a; echo view > .DS_Store; sync .; cat d/._a"
	m, warehouse := fileTable(t, "--hold-finder-files")
	equal(t, "a held file", m.Shell(script), "fork\n")
	m.Unmount()
	sameFiles(t, "committed", committed(t, warehouse, blobs), map[string]string{"d/a": "a\n"})

	m, warehouse = fileTable(t)
	m.Shell(script)
	sameFiles(t, "without the flag", committed(t, warehouse, blobs), map[string]string{"d/a": "a\n", "d/._a": "fork\n", ".DS_Store": "view\n"})
	contains(t, "on a read-only mount", mounttest.Run(t, "mount", "--hold-finder-files", warehouse, t.TempDir()).Stderr, "needs --writable")
}
