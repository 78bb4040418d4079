package mountpoint

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// FUSEIsMissing reports whether NFS should stand in for FUSE.
func FUSEIsMissing() bool {
	_, err := os.Stat("/Library/Filesystems/macfuse.fs")
	return err != nil
}

// Mount mounts the export on dir, which any user may do who owns dir.
func (n NFS) Mount(ctx context.Context, dir string, extra []string) error {
	options := strings.Join(append([]string{n.Options("darwin"), "retrycnt=0"}, extra...), ",")
	if output, err := exec.CommandContext(ctx, "/sbin/mount_nfs", "-o", options, n.Source(), dir).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot mount on %s: %s (%w)", dir, strings.TrimSpace(string(output)), err)
	}
	return nil
}

// Mounted reports whether this machine has the export mounted, under whichever name of its host.
func (n NFS) Mounted() bool {
	return slices.ContainsFunc(mounts(), func(m unix.Statfs_t) bool {
		return strings.Contains(unix.ByteSliceToString(m.Mntfromname[:]), ":"+n.Export)
	})
}

func sourceOn(dir string) string {
	for _, m := range slices.Backward(mounts()) {
		if unix.ByteSliceToString(m.Mntonname[:]) == dir {
			return unix.ByteSliceToString(m.Mntfromname[:])
		}
	}
	return ""
}

// mounts returns the table of mounts without asking any of them.
func mounts() []unix.Statfs_t {
	count, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	all := make([]unix.Statfs_t, count+8)
	count, _ = unix.Getfsstat(all, unix.MNT_NOWAIT)
	return all[:max(count, 0)]
}
