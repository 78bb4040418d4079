//go:build interop

package integration

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

func TestFullCacheDiskIsENOSPC(t *testing.T) {
	const files, rowsEach, diskBytes = 40, 1000, 32 << 20
	tb := tabletest.New(t, "k INT NOT NULL; v STRING", "key=k", "bucket=1")
	lines, entries := make([]string, files*rowsEach), make([]*manifest.Entry, files)
	for file := range entries {
		var rows []string
		for k := file; k < len(lines); k += files {
			lines[k] = fmt.Sprintf("%d,%x", k, sha256.Sum256(fmt.Append(nil, k)))
			rows = append(rows, lines[k]+",0,0")
		}
		entries[file] = tb.File(rows...)
	}
	tb.Commit(entries...)
	// With the least memory the merge spills, and meets the full disk before any byte is rendered.
	for _, memory := range []string{"512MiB", "16MiB"} {
		disk := t.TempDir()
		kernelMount(t, "tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", diskBytes))
		must.Succeed(t, os.WriteFile(disk+"/other", make([]byte, diskBytes-256<<10), 0o600))
		m := mounttest.Start(t, "--table", tb.Dir, "--cache-dir", disk, "--memory", memory)
		for _, name := range []string{"data.csv", "data.parquet", "data.xlsx"} {
			fails(t, name, readError(m.Path(name)), syscall.ENOSPC)
		}
		contains(t, "sys/errors", m.Read("sys/errors"), "the disk that holds the cache is full", "--cache-dir")
		must.Succeed(t, os.Remove(disk+"/other"))
		eventuallyReads(t, m, "data.csv", "k,v\n"+strings.Join(lines, "\n")+"\n")
		equal(t, "reserved memory", m.Count("renders.memory.used"), 0)
		m.Unmount()
	}
}
