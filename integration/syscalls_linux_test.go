package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestFallocateGrowsABlob(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	want := map[string]string{"new": zeros(100_000)}
	cases := []struct {
		name           string
		mode           uint32
		offset, length int64
		want           string
		errno          syscall.Errno
	}{
		{"grown", 0, 2, 8, "data" + zeros(6), 0},
		{"inside", 0, 0, 2, "data", 0},
		{"size kept", unix.FALLOC_FL_KEEP_SIZE, 0, 100, "data", 0},
		{"punched", unix.FALLOC_FL_KEEP_SIZE | unix.FALLOC_FL_PUNCH_HOLE, 0, 2, "data", syscall.ENOTSUP},
		{"zeroed", unix.FALLOC_FL_ZERO_RANGE, 0, 100, "data", syscall.ENOTSUP},
	}
	for _, c := range cases {
		m.Write(blobs+"/"+c.name, "data")
	}
	m.Sync()
	for _, c := range cases {
		file, err := os.OpenFile(m.Path(blobs, c.name), os.O_WRONLY, 0)
		must.Succeed(t, err)
		if err := unix.Fallocate(int(file.Fd()), c.mode, c.offset, c.length); c.errno == 0 {
			must.Succeed(t, err)
		} else {
			fails(t, c.name, err, c.errno)
		}
		must.Succeed(t, file.Close())
		want[c.name] = c.want
	}
	m.Shell("fallocate -l 100000 " + blobs + "/new")
	sameFiles(t, "staged", readTree(t, m.Path(blobs)), want)
	contains(t, "sys/errors", m.Read("sys/errors"), "punched", "write zeros")
	m.Unmount()
	sameFiles(t, "committed", committed(t, warehouse, blobs), want)
}

func TestARefusedAttributeIsExplained(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t)
	m.Shell("mkdir $WORK/d; echo a > $WORK/d/a; cp -a $WORK/d " + blobs + "; install $WORK/d/a " + blobs)
	file := m.Path(blobs, "a")
	fails(t, "Samba's attribute", unix.Setxattr(file, "user.DOSATTRIB", []byte("x"), 0), syscall.ENOTSUP)
	equal(t, "sys/errors after cp -a", m.Read("sys/errors"), "")
	fails(t, "setxattr", unix.Setxattr(file, "user.paimon.label", []byte("cat"), 0), syscall.ENOTSUP)
	fails(t, "removexattr", unix.Removexattr(file, "user.note"), syscall.ENOTSUP)
	contains(t, "sys/errors", m.Read("sys/errors"), "cannot set the attribute user.paimon.label of /"+blobs+"/a", "cannot remove the attribute user.note of")
}

func TestReadAheadIsRaisedWhereThatIsAllowed(t *testing.T) {
	t.Parallel()
	var top unix.Stat_t
	must.Succeed(t, unix.Stat(mounttest.Start(t, t.TempDir()).Dir, &top))
	setting, want := fmt.Sprintf("/sys/class/bdi/%d:%d/read_ahead_kb", unix.Major(top.Dev), unix.Minor(top.Dev)), "512\n"
	if unix.Access(setting, unix.W_OK) != nil {
		want = "128\n"
	}
	equal(t, setting, string(must.Get(os.ReadFile(setting))), want)
}
