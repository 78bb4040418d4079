//go:build interop

package nfs

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// exportURL starts a server for one run of a tool, since each run mounts.
func exportURL(t *testing.T, name string, args ...string) string {
	server, export := listen(t, args...)
	return fmt.Sprintf("nfs://127.0.0.1%s%s?version=3&nfsport=%d&mountport=%[3]d", export, name, server.Port())
}

func TestLibnfsListsTheTree(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	url := exportURL(t, "", warehouse)
	result := mounttest.Exec(t, t.TempDir(), "", "nfs-ls", "-R", url)
	for _, name := range []string{"shop/orders/schema.json", "shop/orders/partitions/dt=2026-01-30/partition.json", "sys/catalog_options"} {
		size := len(mounttest.MustRun(t, "cat", "-w", warehouse, name))
		if !regexp.MustCompile(fmt.Sprintf(`(?m)^-r--r--r-- .* %d %s$`, size, regexp.QuoteMeta(name))).MatchString(result.Stdout) || result.Code != 0 {
			t.Fatalf("no %s of %d bytes: %s", name, size, result)
		}
	}
	if again := mounttest.Exec(t, t.TempDir(), "", "nfs-ls", url); !strings.Contains(again.Stdout+again.Stderr, "MNT3ERR_ACCES") {
		t.Errorf("a second mount: %s", again)
	}
}

// The tools mount the directory of the file that they are given, so it has to be the top.
func TestLibnfsReadsFiles(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	for _, name := range []string{"shop/orders/data.csv", "shop/orders/data.parquet", "shop/customers/data.jsonl"} {
		want := mounttest.MustRun(t, "cat", "-w", warehouse, name)
		url := func() string { return exportURL(t, "/"+path.Base(name), "--root", path.Dir(name), warehouse) }
		home := t.TempDir()
		if result := mounttest.Exec(t, home, "", "nfs-cat", url()); result.Code != 0 || result.Stdout != want {
			t.Errorf("nfs-cat %s: %s", name, result)
		}
		if result := mounttest.Exec(t, home, home, "nfs-cp", url(), "copy"); result.Code != 0 || string(must.Get(os.ReadFile(home+"/copy"))) != want {
			t.Errorf("nfs-cp %s: %s", name, result)
		}
	}
}

func TestLibnfsCannotWrite(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	must.Succeed(t, os.WriteFile(home+"/file", []byte("x"), 0o644))
	result := mounttest.Exec(t, home, home, "nfs-cp", "file", exportURL(t, "/file", t.TempDir()))
	if result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, "NFS3ERR_ROFS") {
		t.Error(result)
	}
}
