package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// twoMounts are of one file table, and would keep what they have seen for an hour.
func twoMounts(t *testing.T) (a, b *mounttest.Mount, warehouse string) {
	a, warehouse = fileTable(t, "--ttl", "1h")
	return a, mounttest.Start(t, "--writable", "--ttl", "1h", warehouse), warehouse
}

func TestMountsThatTakeTurnsLoseNothing(t *testing.T) {
	t.Parallel()
	a, b, warehouse := twoMounts(t)
	var log strings.Builder
	for i := range 10 {
		for j, m := range []*mounttest.Mount{a, b} {
			word := fmt.Sprintf("%c%d ", 'A'+j, i)
			m.Shell(fmt.Sprintf("printf '%s' >> %s/log; sync %[2]s/log", word, blobs))
			log.WriteString(word)
		}
	}
	a.Shell("cd " + blobs + "; echo -n A > lock; sync .")
	_, err := os.OpenFile(b.Path(blobs, "lock"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	fails(t, "O_EXCL", err, syscall.EEXIST)
	a.Shell("cd " + blobs + "; echo -n new > lock; echo -n job > job; sync .")
	b.Shell("cd " + blobs + "; mv job done; sync .")
	a.Shell("cd " + blobs + "; echo -n newer > lock; sync .")
	b.Shell("cd " + blobs + "; touch -c -d 2020-01-01 lock; sync .")
	equal(t, "the time", b.Shell("date -r "+blobs+"/lock +%F"), "2020-01-01\n")
	sameFiles(t, "committed", committed(t, warehouse, blobs), map[string]string{"log": log.String(), "lock": "newer", "done": "job"})
}

func TestAnAppendToAReplacedFileIsSetAside(t *testing.T) {
	// It is not parallel: a process that another test starts would close its copy of the file.
	a, b, warehouse := twoMounts(t)
	a.Write(blobs+"/old", "base")
	a.Sync()
	for name, flag := range map[string]int{"old": os.O_APPEND, "new": os.O_APPEND, "whole": os.O_TRUNC} {
		file, err := os.OpenFile(a.Path(blobs, name), os.O_WRONLY|os.O_CREATE|flag, 0o644)
		must.Succeed(t, err)
		b.Write(blobs+"/"+name, "theirs")
		b.Sync()
		_, err = file.WriteString("ours")
		must.Succeed(t, err)
		if err = file.Sync(); flag == os.O_TRUNC {
			must.Succeed(t, err)
		} else {
			fails(t, "fsync of "+name, err, syscall.EIO)
			contains(t, "sync", mounttest.Run(t, "sync", a.Dir).Stderr, name, "someone else changed", "lost+found")
		}
		file.Close()
	}
	sameFiles(t, "committed", committed(t, warehouse, blobs), map[string]string{"old": "theirs", "new": "theirs", "whole": "ours"})
	equal(t, "lost+found", a.Shell(`for f in old new; do find "$XDG_STATE_HOME" -path '*lost+found*' -name $f -exec cat {} +; done`), "baseoursours")
}

func TestABulkCopyOnS3MakesNoRequestForEachFile(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m := remote.Mount("--writable")
	m.Shell("mkdir -p " + blobs + " $WORK/src; cd $WORK/src; for i in $(seq 600); do echo $i > $i; done")
	before := m.Count("storage.requests")
	m.Shell("cp -a $WORK/src " + blobs + "; sync " + blobs)
	if requests := m.Count("storage.requests") - before; requests > 300 {
		t.Errorf("600 files took %d requests", requests)
	}
}

func TestEmptyDirectoriesFollowTheirTable(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t)
	m.Shell("mkdir -p " + blobs + "/repo/refs/tags; mv media/files media/renamed")
	m.Signal(syscall.SIGKILL)
	m.Restart()
	equal(t, "directories", m.Shell("cd media/renamed/blobs; find . -type d"), ".\n./repo\n./repo/refs\n./repo/refs/tags\n")
}
