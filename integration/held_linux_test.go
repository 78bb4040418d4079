package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// sendFile copies a file with no stat, so that it has only the kernel's own idea of the size.
func sendFile(path, scratch string) (string, error) {
	in, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(in)
	out, err := os.CreateTemp(scratch, "sent")
	if err != nil {
		return "", err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	for sent := 1; sent != 0; {
		if sent, err = unix.Sendfile(int(out.Fd()), in, nil, 1<<30); err != nil && !errors.Is(err, unix.EINTR) {
			return "", fmt.Errorf("sendfile %s: %w", path, err)
		}
	}
	data, err := os.ReadFile(out.Name())
	return string(data), err
}

// holdInode opens a file as Samba does, and returns a path to it that looks no name up.
func holdInode(t *testing.T, path string) string {
	t.Helper()
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	must.Succeed(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
}

// unrendered returns a new directory each time whose data.csv has all rows of db.t.
func unrendered(n int) string { return fmt.Sprintf("db/t/where/id gt -%d", n+1) }

func TestRowsOpenThroughAHeldInode(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, 5000)
	want := numbersCSV(5000)
	m := mounttest.Start(t, "--ttl", "100ms", warehouse)
	hold := func(n int) string { return holdInode(t, m.Path(unrendered(n), "data.csv")) }
	cat, size, sent, late := hold(0), hold(1), hold(2), holdInode(t, m.Path("db/t/data.csv"))
	equal(t, "renders that O_PATH starts", m.Count("renders.started"), 0)

	equal(t, "cat gets every row", m.Shell("cat "+cat) == want, true)
	equal(t, "stat", m.Shell("stat -Lc %s "+size), fmt.Sprintln(len(want)))
	got, err := sendFile(sent, m.Home)
	must.Succeed(t, err)
	equal(t, "sendfile gets every row", got == want, true)
	equal(t, "no rows", m.Shell("cat "+holdInode(t, m.Path("db/t/where/id < 0/data.jsonl"))), "")

	table.append(t, 1)
	eventuallyReads(t, m, "db/t/data.csv", numbersCSV(5001))
	equal(t, "the held inode keeps its snapshot", m.Shell("cat "+late) == want, true)
	equal(t, "and leaves the name on the new one", m.Read("db/t/data.csv") == numbersCSV(5001), true)
}

func TestABlobWhoseTargetAppearsLaterOpensThroughAHeldInode(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	external := warehouse + "/media.db/photos"
	must.Succeed(t, os.Rename(external, external+".away"))
	m := mounttest.Start(t, "--ttl", "50ms", warehouse)
	const name = "media/views/blobs/kit.jpg"
	held := holdInode(t, m.Path(name))
	fails(t, "while the target is away", readError(held), unix.EIO)
	must.Succeed(t, os.Rename(external+".away", external))
	mounttest.Eventually(t, func() error { return statError(held) })
	got, err := sendFile(held, m.Home)
	must.Succeed(t, err)
	equal(t, "through the inode", got, "new kit")
	equal(t, "by name", m.Read(name), "new kit")
}

func TestSendfileIsExactWhileTheTableMoves(t *testing.T) {
	t.Parallel()
	sendWhileTheTableMoves(t)
}

// sendWhileTheTableMoves has several first openers at once, amid lookups and commits.
func sendWhileTheTableMoves(t *testing.T, flags ...string) *mounttest.Mount {
	warehouse := t.TempDir()
	const batch = 500
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, batch)
	m := mounttest.Start(t, append(flags, "--ttl", "100ms", warehouse)...)
	commitTwiceASecond(t, table, batch)
	for round := range 30 {
		path := m.Path(unrendered(round), "data.csv")
		var openers sync.WaitGroup
		for _, name := range []string{path, path, path, holdInode(t, path), holdInode(t, path)} {
			openers.Go(func() {
				got, err := sendFile(name, m.Home)
				if err != nil {
					t.Error(err)
				}
				checkWholeSnapshot(t, name, got, batch)
			})
		}
		openers.Go(func() {
			for range 50 {
				if fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
					unix.Close(fd)
				}
			}
		})
		openers.Wait()
		time.Sleep(30 * time.Millisecond)
	}
	return m
}

func TestACommitDuringTheRenderChangesNoByte(t *testing.T) {
	t.Parallel()
	commitDuringTheRender(t)
}

func commitDuringTheRender(t *testing.T, flags ...string) {
	for name, read := range map[string]func(m *mounttest.Mount) (string, error){
		"sendfile": func(m *mounttest.Mount) (string, error) { return sendFile(m.Path("db/t/data.csv"), m.Home) },
		"tar": func(m *mounttest.Mount) (string, error) {
			result := mounttest.Exec(t, m.Home, m.Home, "sh", "-ec", `tar -C "$0" -cf t.tar data.csv; tar -xOf t.tar`, m.Path("db/t"))
			if result.Code != 0 || result.Stderr != "" {
				return "", errors.New(result.String())
			}
			return result.Stdout, nil
		},
	} {
		remote := mounttest.FakeS3(t)
		table := newNumbers(t, remote.Catalog())
		table.append(t, 3000)
		m := remote.Mount(append(flags, "--ttl", "50ms")...)
		reached, release := stallReads(t, remote)
		var reader sync.WaitGroup
		reader.Go(func() {
			got, err := read(m)
			equal(t, name+" fails", err, nil)
			equal(t, name+" gets the snapshot that it began with", got == numbersCSV(3000), true)
		})
		<-reached
		table.append(t, 3000)
		mounttest.Eventually(t, func() error {
			if names := m.List("db/t/snapshots"); !strings.Contains(names, "2.json") {
				return errors.New(names)
			}
			return nil
		})
		release()
		reader.Wait()
		eventuallyReads(t, m, "db/t/data.csv", numbersCSV(6000))
	}
}

// stallReads is stall that lets writers through.
func stallReads(t *testing.T, remote *mounttest.Remote) (reached <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parquet") {
			reach()
			<-released
		}
		next.ServeHTTP(w, r)
	})
	return first, release
}

func TestOurOwnCommitShowsToWhoeverSyncs(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t, "--ttl", "1h")
	const keys = "media/files/select/key/head.csv"
	want := "key\n"
	for name, look := range map[string]func(){
		"read": func() { m.Read(keys) },
		"stat": func() { _, err := os.Stat(m.Path(keys)); must.Succeed(t, err) },
	} {
		look()
		m.Write(blobs+"/"+name, "")
		m.Sync()
		want += name + "\n"
		equal(t, "after a "+name, m.Read(keys), want)
	}
	// The shell itself calls stat and open, and its child fsync.
	equal(t, "a shell", m.Shell("[ -s "+keys+" ]; : > "+blobs+"/shell; sync "+blobs+"; echo \"$(< "+keys+")\"; mapfile < "+keys+"; echo ${#MAPFILE[@]}"), want+"shell\n4\n")
}

func TestStatAndOpenAgreeAcrossOurOwnCommits(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t)
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			default:
				result := mounttest.Exec(t, m.Home, "", "sh", "-ec", `: > "$0"; sync "$0"`, m.Path(blobs, fmt.Sprint(i)))
				equal(t, "the writer", result, mounttest.Result{})
			}
		}
	})
	// cp fails if the file that it opens is not the one that it has just seen.
	m.Shell("while [ ! -e " + blobs + "/25 ]; do cp media/files/data.csv $WORK/copy; done")
}
