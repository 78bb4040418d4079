//go:build interop

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// These tests mount other filesystems on top of ours, so they need root.

func kernelMount(t *testing.T, source, target, kind string, flags uintptr, options string) {
	t.Helper()
	must.Succeed(t, unix.Mount(source, target, kind, flags, options))
	t.Cleanup(func() { must.Succeed(t, unix.Unmount(target, unix.MNT_DETACH)) })
}

func bindFile(t *testing.T, path string) string {
	target := filepath.Join(t.TempDir(), "bound")
	must.Succeed(t, os.WriteFile(target, nil, 0o644))
	kernelMount(t, path, target, "", unix.MS_BIND, "")
	return target
}

// overlayOn returns a writable overlay of a directory.
func overlayOn(t *testing.T, lower string) string {
	layers, merged := t.TempDir(), t.TempDir()
	kernelMount(t, "tmpfs", layers, "tmpfs", 0, "") // the test's own directory may be an overlay, which cannot be an upper layer
	must.Succeed(t, os.Mkdir(layers+"/upper", 0o755))
	must.Succeed(t, os.Mkdir(layers+"/work", 0o755))
	kernelMount(t, "overlay", merged, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, layers))
	return merged
}

// withoutPassthrough returns flags that put the cache on an overlay, as in a
// container. The kernel then reads every byte through the daemon, as it does for a user who is not root.
func withoutPassthrough(t *testing.T) []string {
	return []string{"--cache-dir", overlayOn(t, t.TempDir())}
}

// inEachMode runs a test with and without passthrough, and with the kernel's permission checks.
func inEachMode(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Run("default", func(t *testing.T) { test(t) })
	t.Run("no passthrough", func(t *testing.T) { test(t, withoutPassthrough(t)...) })
	t.Run("allow-other", func(t *testing.T) { test(t, append(withoutPassthrough(t), "--allow-other")...) })
}

func TestACacheOnAnOverlayIsReadThroughTheDaemon(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	newNumbers(t, catalogtest.Local(t, warehouse)).append(t, 50_000)
	m := mounttest.Start(t, append(withoutPassthrough(t), "--metrics", "127.0.0.1:0", warehouse)...)
	equal(t, "the rows", m.Read("db/t/data.csv"), numbersCSV(50_000))
	if monitorOf(t, m).series()[`operation_duration_seconds_count{op="read"}`] == 0 {
		t.Error("the daemon served no read, so the tests without passthrough have it")
	}
}

func TestSendfileIsExactInEachMode(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, flags ...string) {
		sendWhileTheTableMoves(t, flags...)
		commitDuringTheRender(t, flags...)
	})
}

func TestRowsOpenThroughBindMountsAndOverlays(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	newNumbers(t, catalogtest.Local(t, warehouse)).append(t, 5000)
	want := numbersCSV(5000)
	inEachMode(t, func(t *testing.T, flags ...string) {
		m := mounttest.Start(t, append(flags, warehouse)...)
		overlay := overlayOn(t, m.Dir)
		used := 0
		next := func() string { used++; return unrendered(used) + "/data.csv" }
		for way, reach := range map[string]func() string{
			"a bind mount": func() string { return bindFile(t, m.Path(next())) },
			"an overlay":   func() string { return filepath.Join(overlay, next()) },
		} {
			for tool, script := range map[string]string{
				"cat":  `cat "$f"`,
				"tar":  `tar -C "${f%/*}" -cf $WORK/t.tar "${f##*/}"; tar -xOf $WORK/t.tar`,
				"mmap": `python3 -c 'import mmap, sys; sys.stdout.buffer.write(mmap.mmap(0, 0, prot=mmap.PROT_READ))' < "$f"`,
				"seek": `python3 -c 'import os; os.write(1, os.pread(0, os.lseek(0, 0, os.SEEK_END), 0))' < "$f" > $WORK/out; cat $WORK/out`,
			} {
				equal(t, tool+" through "+way+" gets every row", m.Shell(fmt.Sprintf("f='%s'; %s", reach(), script)) == want, true)
			}
			got, err := sendFile(reach(), m.Home)
			must.Succeed(t, err)
			equal(t, "sendfile through "+way+" gets every row", got == want, true)
		}
		copyUp := fmt.Sprintf(`f='%s/%s'; echo end >> "$f"; cat "$f"`, overlay, next())
		equal(t, "a copy-up has every row", m.Shell(copyUp) == want+"end\n", true)
		equal(t, "sys/errors", m.Read("sys/errors"), "")
	})
}

// shareBySamba serves a mount on loopback, and returns a function that runs smbclient's commands in m.Home.
func shareBySamba(t *testing.T, m *mounttest.Mount) func(commands string) string {
	port := harness.Samba(t, "[lake]\nread only = no\npath = "+m.Dir)
	return func(commands string) string {
		t.Helper()
		result := mounttest.Exec(t, m.Home, m.Home, "smbclient", "//127.0.0.1/lake", "-p", port, "-N", "-s", os.DevNull, "-c", commands)
		if result.Code != 0 {
			t.Fatalf("smbclient %s: %s", commands, result)
		}
		return result.Stdout
	}
}

func TestSambaServesRowsAtTheFirstRead(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	newNumbers(t, catalogtest.Local(t, warehouse)).append(t, 20_000)
	inEachMode(t, func(t *testing.T, flags ...string) {
		m := mounttest.Start(t, append(flags, warehouse)...)
		smbclient := shareBySamba(t, m)
		for name, rows := range map[string]int{
			"db/t/data.csv": 20_000,
			"db/t/head.csv": 1000,
			"db/t/at/snapshot/1/where/id lt 7/data.csv": 7,
			"db/t/at/time/29990101T000000Z/data.csv":    20_000,
		} {
			smbclient(fmt.Sprintf(`get "%s" got`, name))
			equal(t, name+" has every row", m.Shell("cat $WORK/got; rm $WORK/got") == numbersCSV(rows), true)
		}
		equal(t, "sys/errors", m.Read("sys/errors"), "")
	})
}
