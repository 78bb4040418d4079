package integration

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

// committed reads a directory through a new mount, which sees only what is in the table.
func committed(t *testing.T, warehouse, dir string) map[string]string {
	t.Helper()
	m := mounttest.Start(t, warehouse)
	defer m.Unmount()
	return readTree(t, m.Path(dir))
}

func TestCopyingAFileMakesACommit(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	m := mounttest.Start(t, "--writable", "--ttl", "1h", warehouse)
	equal(t, "before", m.Shell("mkdir media media/photos; cat media/photos/select/key/data.csv; ls media/photos/snapshots"), "key\n")
	for i, name := range []string{"cat.jpg", "dog.jpg"} {
		m.Shell("echo meow > $WORK/" + name + "; cp $WORK/" + name + " media/photos/blobs/; paimonfs sync .")
		// Our own commits show at once, whatever the TTL.
		contains(t, "data.csv", m.Read("media/photos/select/key,size,content_type,data/data.csv"), name+",5,image/jpeg,blobs/"+name+"\n")
		equal(t, "latest", m.Shell("readlink media/photos/snapshots/latest.json"), fmt.Sprintf("%d.json\n", i+1))
	}
	sameFiles(t, "committed", committed(t, warehouse, "media/photos/blobs"), map[string]string{"cat.jpg": "meow\n", "dog.jpg": "meow\n"})
}

func TestWhenWritesAreCommitted(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	want := map[string]string{}
	for name, commit := range map[string]func(){
		"fsync of the file":      func() { m.Shell("sync '" + blobs + "/fsync of the file'") },
		"fsync of the directory": func() { m.Shell("sync " + blobs) },
		"unmount":                func() { m.Unmount(); m.Restart() },
		"SIGINT":                 func() { equal(t, "exit status", m.Signal(syscall.SIGINT), 0); m.Restart() },
		"SIGKILL and a remount":  func() { m.Signal(syscall.SIGKILL); m.Restart(); m.Sync() },
		"waiting": func() {
			reader := mounttest.Start(t, "--ttl", "50ms", warehouse)
			eventuallyReads(t, reader, blobs+"/waiting", "waiting")
		},
	} {
		m.Write(blobs+"/"+name, name)
		equal(t, "readable at once", m.Read(blobs+"/"+name), name)
		commit()
		want[name] = name
		sameFiles(t, name, committed(t, warehouse, blobs), want)
	}
}

func TestAWriteWithOSyncOutlivesAKill(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t)
	out := must.Get(os.OpenFile(m.Path(blobs, "log"), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o644))
	must.Get(out.WriteString("durable"))
	m.Signal(syscall.SIGKILL)
	out.Close()
	m.Restart()
	equal(t, "the file", m.Read(blobs+"/log"), "durable")
}

func TestChangesKeepTheOtherColumns(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, "--writable", fixture.Copy(t))
	m.Shell(`cd media/photos/blobs; sed -i s/tom/TOM/ cats/tom.jpg; echo -n rex > dog.jpg; sync .; mv cats pets; mv dog.jpg pets/rex.jpg; sync .`)
	equal(t, "rows", m.Read("media/photos/where/label is not null/data.csv"), "name,label,data,thumb\n"+
		"pets/tom.jpg,cat,blobs/pets/tom.jpg,blobs.thumb/pets/tom.jpg\npets/kit.jpg,cat,blobs/pets/kit.jpg,\npets/rex.jpg,dog,blobs/pets/rex.jpg,\n")
	equal(t, "values", m.Shell("cd media/photos/blobs/pets; cat tom.jpg kit.jpg rex.jpg"), "TOMnew kitrex")
}

func TestRemovingNeedsAllowDelete(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	m.Write(blobs+"/keep", "kept")
	m.Sync()
	fails(t, "rm", os.Remove(m.Path(blobs, "keep")), syscall.EPERM)
	contains(t, "sys/errors", m.Read("sys/errors"), "--allow-delete")
	m.Unmount()

	m = mounttest.Start(t, "--writable", "--allow-delete", warehouse)
	m.Shell("mkdir -p " + blobs + "/a/b; echo x > " + blobs + "/a/b/c; sync .; rm -r " + blobs + "/*; sync .")
	equal(t, "rows", m.Read("media/files/data.jsonl"), "")
	equal(t, "at/ still has it", m.Read("media/files/at/snapshot=1/blobs/keep"), "kept")
}

func TestHandlesFollowTheirFile(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	must.Succeed(t, os.Mkdir(m.Path(blobs, "dir"), 0o755))
	m.Write(blobs+"/dir/log", "one ")
	m.Sync()
	reader, err := os.Open(m.Path(blobs, "dir/log"))
	must.Succeed(t, err)
	defer reader.Close()
	writer, err := os.OpenFile(m.Path(blobs, "dir/log"), os.O_WRONLY|os.O_APPEND, 0)
	must.Succeed(t, err)
	// A shell that is in the directory follows it, and its old name is free again.
	m.Shell("cd " + blobs + "/dir; mv ../dir ../moved; mkdir ../dir; echo -n new > ../dir/log; echo -n here > here; test ! log -ef ../dir/log")
	_, err = writer.WriteString("two")
	must.Succeed(t, err)
	must.Succeed(t, writer.Close())
	m.Sync()
	data, err := io.ReadAll(reader)
	must.Succeed(t, err)
	equal(t, "an open reader", string(data), "one two")
	sameFiles(t, "committed", committed(t, warehouse, blobs), map[string]string{"moved/log": "one two", "moved/here": "here", "dir/log": "new"})
}

func TestManyFilesAreAFewSnapshots(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t)
	const files = 1000
	for i := range files {
		m.Write(fmt.Sprintf("%s/%d", blobs, i), fmt.Sprint(i))
	}
	m.Sync()
	equal(t, "rows", strings.Count(m.Read("media/files/data.jsonl"), "\n"), files)
	if snapshots := strings.Count(m.List("media/files/snapshots"), " "); snapshots > 20 {
		t.Errorf("%d files made %d snapshots", files, snapshots)
	}
}

func TestDatabasesAndTables(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	m.Write(blobs+"/staged", "goes with its table")
	m.Shell("mkdir archive empty; rmdir empty; mv media/files archive/old")
	equal(t, "databases", m.List(""), "archive media sys")
	equal(t, "tables", m.List("media")+"|"+m.List("archive"), "|old")
	m.Write("archive/old/blobs/later", "too")
	m.Sync()
	sameFiles(t, "renamed", committed(t, warehouse, "archive/old/blobs"), map[string]string{"staged": "goes with its table", "later": "too"})

	fails(t, "rmdir of a full database", syscall.Rmdir(m.Path("archive")), syscall.ENOTEMPTY)
	fails(t, "rmdir of a table", syscall.Rmdir(m.Path("archive/old")), syscall.EPERM)
	fails(t, "mkdir sys", os.Mkdir(m.Path("sys"), 0o755), syscall.EEXIST)
	fails(t, "mkdir of a system table", os.Mkdir(m.Path("media/t$files"), 0o755), syscall.EINVAL)
	fails(t, "a file in a table", os.WriteFile(m.Path("archive/old/note"), nil, 0o644), syscall.EROFS)
	fails(t, "writing metadata", os.WriteFile(m.Path("archive/old/schema.json"), nil, 0o644), syscall.EROFS)
	fails(t, "writing rows", os.WriteFile(m.Path("archive/old/data.csv"), nil, 0o644), syscall.EROFS)
	fails(t, "writing the past", os.WriteFile(m.Path("archive/old/at/latest/blobs/x"), nil, 0o644), syscall.EROFS)
	fails(t, "a link", os.Symlink("x", m.Path("archive/old/blobs/link")), syscall.EPERM)
}

func TestAnUnwritableTableIsRefusedAtOpen(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, "--writable", fixture.Copy(t))
	if _, err := os.Create(m.Path("media/avatars/blobs/9")); err == nil {
		t.Error("a file was created in a primary-key table")
	}
	contains(t, "sys/errors", m.Read("sys/errors"), "/media/avatars/blobs/9", "primary key")
}

func TestACorruptValueIsAnError(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	m.Write(blobs+"/big", strings.Repeat("0123456789", 100_000))
	m.Unmount()
	paths, _ := filepath.Glob(warehouse + "/media.db/files/bucket-0/*.blob")
	stored, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
	must.Succeed(t, err)
	_, err = stored.WriteAt([]byte("X"), 1000)
	must.Succeed(t, err)
	must.Succeed(t, stored.Close())
	m.Restart()
	// The kernel keeps the pages that the first reader got.
	for range 3 {
		fails(t, "cat", readError(m.Path(blobs, "big")), syscall.EIO)
	}
	contains(t, "sys/errors", m.Read("sys/errors"), "CRC", filepath.Base(paths[0]))
}

func TestFullStagingIsENOSPC(t *testing.T) {
	t.Parallel()
	// On a REST catalog a commit frees its room at once, with no wait to see that it stands.
	server := resttest.New(t, resttest.Config{})
	m := mountREST(t, server, "--writable", "--staging-size", "1MiB")
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	want := map[string]string{}
	for i := range 4 { // each waits for the last to be committed
		want[fmt.Sprint(i)] = strings.Repeat(fmt.Sprint(i), 700_000)
		m.Write(fmt.Sprint(blobs, "/", i), want[fmt.Sprint(i)])
	}
	fails(t, "a file that can never fit", os.WriteFile(m.Path(blobs, "0"), make([]byte, 2<<20), 0o644), syscall.ENOSPC)
	m.Sync()
	sameFiles(t, "committed", readTree(t, mountREST(t, server).Path(blobs)), want)
}

func TestALossInTheBackgroundIsReportedOnce(t *testing.T) {
	for _, by := range []string{"sync", "unmount", "exit"} {
		// They are not parallel: a process that another test starts would close its copy of the file.
		t.Run(by, func(t *testing.T) {
			m, warehouse := fileTable(t)
			file, err := os.Create(m.Path(blobs, "precious"))
			must.Succeed(t, err)
			_, err = file.WriteString("bytes")
			must.Succeed(t, err)
			must.Succeed(t, os.RemoveAll(warehouse+"/media.db/files"))
			must.Succeed(t, file.Close())
			mounttest.Eventually(t, func() error {
				if !strings.Contains(m.Read("sys/errors"), "lost+found") {
					return os.ErrNotExist
				}
				return nil
			})
			if by == "exit" {
				equal(t, "exit status", m.Signal(syscall.SIGTERM), 1)
				return
			}
			result := mounttest.Run(t, by, m.Dir)
			equal(t, "exit status", result.Code, 1)
			contains(t, "the message", result.Stderr, "precious", "lost+found")
			equal(t, "it is said to stay staged", strings.Contains(result.Stderr, "stays staged"), false)
			if by == "sync" {
				m.Unmount()
			}
			equal(t, "the daemon's exit status", m.Wait(), 0)
		})
	}
}

func TestAReaderSeesWritesThatGoPastThePageCache(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, "--writable", t.TempDir())
	must.Succeed(t, os.MkdirAll(m.Path("db", "t"), 0o755))
	path := m.Path("db", "t", "blobs", "a")
	out := must.Get(os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644))
	defer out.Close()
	in := must.Get(os.Open(path))
	defer in.Close()
	random, want := rand.New(rand.NewPCG(1, 2)), []byte{}
	for i := range 100 {
		offset, piece := random.IntN(len(want)+100), bytes.Repeat([]byte{byte(i + 1)}, 1+random.IntN(6000))
		must.Get(out.WriteAt(piece, int64(offset)))
		want = append(want, make([]byte, max(offset+len(piece)-len(want), 0))...)
		copy(want[offset:], piece)
		if got := must.Get(io.ReadAll(io.NewSectionReader(in, 0, 1<<30))); !bytes.Equal(got, want) {
			t.Fatalf("after write %d, of %d bytes at %d, the reader has other bytes", i, len(piece), offset)
		}
	}
}
