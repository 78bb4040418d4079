//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// checkEngineReads has another implementation read tables of key and data.
func checkEngineReads(t *testing.T, engine harness.Engine, options map[string]string, want map[string]map[string]string) {
	t.Helper()
	for table, rows := range harness.Read(t, engine, options, slices.Collect(maps.Keys(want))...) {
		var got, expected []harness.Row
		for _, row := range rows {
			got = append(got, harness.Row{"key": row["key"], "size": row["size"], "data": row["data"]})
		}
		for name, content := range want[table] {
			expected = append(expected, harness.Row{"key": name, "size": json.Number(fmt.Sprint(len(content))), "data": harness.Digest([]byte(content))})
		}
		harness.Same(t, fmt.Sprint(engine, " reads ", table), got, expected)
	}
}

func TestOtherEnginesShareATableWithTheMount(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	m := mounttest.Start(t, "--writable", "--allow-delete", "--ttl", "0", warehouse)
	m.Shell("mkdir db; head -c 300000 /dev/urandom > $WORK/cat.jpg")
	// Each table stops after one more kind of change.
	changes := []string{"cp $WORK/cat.jpg .; echo b > b; : > empty; mkdir d; echo c > d/c", "echo B >> b", "mv d e; mv cat.jpg b", "rm empty"}
	want := map[string]map[string]string{}
	for i := range changes {
		table := fmt.Sprint("t", i)
		m.Shell("mkdir db/" + table + "; cd db/" + table + "/blobs; " + strings.Join(changes[:i+1], "; sync .; ") + "; sync .")
		want["db."+table] = readTree(t, m.Path("db", table, "blobs"))
	}
	options := harness.Local(warehouse)
	for _, engine := range []harness.Engine{harness.JavaPaimon, harness.PyPaimon} {
		checkEngineReads(t, engine, options, want)
		name := fmt.Sprint("by ", engine)
		harness.Do(t, engine, options, harness.Step{Op: harness.Append, Table: "db.t3", Rows: []harness.Row{{"key": name, "size": len(name), "data": []byte(name)}}})
		want["db.t3"][name] = name
		sameFiles(t, name, readTree(t, m.Path("db/t3/blobs")), want["db.t3"])
	}

	harness.Do(t, harness.JavaPaimon, options, harness.Step{Op: harness.Compact, Table: "db.t3"}, harness.Step{Op: harness.Expire, Table: "db.t3"})
	sameFiles(t, "after compaction and expiry", readTree(t, m.Path("db/t3/blobs")), want["db.t3"])
	m.Shell("cd db/t3/blobs; echo again > b; mv e/c c; echo new > new; sync .")
	want["db.t3"] = readTree(t, m.Path("db/t3/blobs"))
	checkEngineReads(t, harness.JavaPaimon, options, want)
	checkEngineReads(t, harness.PyPaimon, options, want)
}

func TestPypaimonSharesARESTCatalogWithTheMount(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddDatabase("default") // pypaimon checks its mount by this one
	m := mountREST(t, server, "--writable")
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	m.Write(blobs+"/cat.jpg", "meow")
	m.Sync()
	want := map[string]map[string]string{"media.files": {"cat.jpg": "meow"}}
	checkEngineReads(t, harness.PyPaimon, server.Options(), want)

	raw := mountREST(t, server, "--layout", "raw")
	options := server.Options()
	options["fuse.enabled"], options["fuse.root"] = "true", raw.Dir
	checkEngineReads(t, harness.PyPaimon, options, want)
	if raw.Count("storage.requests") == 0 {
		t.Error("pypaimon did not read through the raw mount")
	}
}

func TestDataToolsReadEveryRow(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	const batch = 5000
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, batch)
	commitTwiceASecond(t, table, batch)
	for _, reader := range []string{"pandas:csv", "pandas:xlsx", "duckdb:csv", "duckdb:parquet", "duckdb:jsonl", "mmap:csv", "sendfile:csv", "tarfile:csv"} {
		tool, format, _ := strings.Cut(reader, ":")
		m := mounttest.Start(t, "--ttl", "100ms", warehouse)
		checkWholeSnapshot(t, reader, string(harness.Python(t, "read_rows.py", tool, m.Path("db/t/data."+format))), batch)
		m.Unmount()
	}
}

func onServer(t *testing.T, server harness.Server) *mounttest.Remote {
	return mounttest.On(t, &storetest.Server{Options: server.Options, Base: server.Base})
}

func TestAFileCopiedToEachStoreIsReadByAnotherEngine(t *testing.T) {
	minio, cluster := harness.MinIO(t), harness.HDFS(t)
	for _, c := range []struct {
		server harness.Server
		engine harness.Engine
	}{{minio, harness.PyPaimon}, {cluster.Server, harness.JavaPaimon}, {cluster.Web, harness.JavaPaimon}} {
		m := onServer(t, c.server).Mount("--writable")
		const bigSize, smallSize, smallFiles = 40 << 20, 1 << 20, 10
		m.Shell(fmt.Sprintf("cd $WORK; mkdir in; head -c %d /dev/urandom > in/big; head -c %d in/big | split -b %d - in/f", bigSize, smallFiles*smallSize, smallSize))
		want := readTree(t, m.Home+"/in")
		m.Shell("mkdir -p " + blobs)

		// The big file is on its way while it is open.
		big, err := os.Create(m.Path(blobs, "big"))
		must.Succeed(t, err)
		t.Cleanup(func() { big.Close() })
		_, err = big.WriteString(want["big"])
		must.Succeed(t, err)
		mounttest.Eventually(t, func() error {
			if sent := m.Count("storage.bytes_written"); sent < bigSize/2 {
				return fmt.Errorf("%d bytes have been sent", sent)
			}
			return nil
		})
		m.Shell("cd " + blobs + "; cp $WORK/in/f* .; echo a > small; sleep 0.7; sync .")
		must.Succeed(t, big.Close())
		m.Shell("cd " + blobs + "; echo b >> small; sync .")
		if sent := m.Count("storage.bytes_written"); sent >= 2*bigSize {
			t.Errorf("%d bytes were sent to %s, so the big file went twice", sent, c.server.Base)
		}
		m.Unmount()
		want["small"] = "a\nb\n"
		checkEngineReads(t, c.engine, c.server.Catalog(), map[string]map[string]string{"media.files": want})
	}
}

func TestTheRecipesRun(t *testing.T) {
	t.Parallel()
	m, warehouse := mountDemo(t)
	output := m.Shell("exec 2>&1; OUT=$WORK/out WAREHOUSE=" + warehouse + "; mkdir $OUT\n" + codeBlocks(t, "docs/recipes.md", "sh"))
	contains(t, "the output", output, "user.paimon.key", "by/label/fractal:\njulia.png\nmandelbrot.png\n", "by/label/wave:\nripples.png\nspiral.png\n")
	contains(t, "the CSV in GB 18030", m.Shell("cat $WORK/out/customers.csv"), "ID;City\r\n", "3;\xba\xbc\xd6\xdd\r\n")
	eventuallyReads(t, m, "media/backup/where/key like 'orders%'/select/key/data.csv", "key\norders.jsonl.gz\n")

	script := m.Home + "/recipes.py"
	must.Succeed(t, os.WriteFile(script, []byte("import os, sys\nos.chdir(sys.argv[1])\n"+codeBlocks(t, "docs/recipes.md", "python")), 0o644))
	contains(t, "the output", string(harness.Python(t, script, m.Dir)), "2026-01-31")
}
