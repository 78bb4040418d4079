package mountpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// FUSEIsMissing reports whether NFS should stand in for FUSE. On Linux it never does, as it needs root.
func FUSEIsMissing() bool { return false }

// Mount mounts the export on dir. It asks the kernel itself, and so needs no mount.nfs.
func (n NFS) Mount(_ context.Context, dir string, extra []string) error {
	flags := uintptr(syscall.MS_RDONLY | syscall.MS_NOSUID | syscall.MS_NODEV)
	options := []string{"addr=" + n.Server.Addr().String()}
	for _, option := range append(strings.Split(n.Options("linux"), ","), extra...) {
		switch option {
		case "ro", "nosuid", "nodev":
		case "noexec":
			flags |= syscall.MS_NOEXEC
		default:
			options = append(options, option)
		}
	}
	switch err := syscall.Mount(n.Source(), dir, "nfs", flags, strings.Join(options, ",")); {
	case errors.Is(err, syscall.EPERM):
		return fmt.Errorf("cannot mount on %s: on Linux only root may mount NFS; use FUSE, or serve with --nfs-listen and let root mount that (%w)", dir, err)
	case errors.Is(err, syscall.ENODEV):
		return fmt.Errorf("cannot mount on %s: this kernel has no NFS client; run `modprobe nfsv3`, or use FUSE (%w)", dir, err)
	case err != nil:
		return fmt.Errorf("cannot mount on %s: %w", dir, err)
	}
	return nil
}

// Mounted reports whether this machine has the export mounted, under whichever name of its host.
func (n NFS) Mounted() bool {
	return slices.ContainsFunc(mounts(), func(m mount) bool { return strings.Contains(m.source, ":"+n.Export) })
}

func sourceOn(dir string) string { return mountOn(dir).source }
