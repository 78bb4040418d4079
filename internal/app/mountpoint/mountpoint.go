// Package mountpoint checks, clears and unmounts mountpoints, and explains why
// FUSE cannot be used on one.
package mountpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Type is the filesystem's name in the table of mounts.
const Type = "paimonfs"

// Resolve returns dir as the table of mounts spells it. It works on a mount whose daemon has died.
func Resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if resolved, ok := resolveNFS(dir); ok {
		return resolved, nil
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved, nil
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if err != nil {
		return "", err
	}
	return filepath.Join(parent, filepath.Base(dir)), nil
}

// Find returns the mountpoint of the paimonfs that holds path, and whether path is below it.
func Find(path string) (dir string, below bool, err error) {
	// Abs would apply ".." to the name of a symbolic link, and not to its target.
	if !filepath.IsAbs(path) {
		cwd, err := syscall.Getwd()
		if err != nil {
			return "", false, fmt.Errorf("the working directory: %w", err)
		}
		dir = cwd + "/"
	}
	dir += path
	if resolved, ok := resolveNFS(dir); ok {
		return resolved, false, nil
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, os.ErrNotExist) {
		return "", false, fmt.Errorf("paimonfs is not mounted on %s: it does not exist", path)
	}
	// A mount that is dead, or another user's, or whose store is down, cannot be walked.
	for parent, rest := filepath.Clean(dir), ""; err != nil && parent != "/"; {
		parent, rest = filepath.Dir(parent), filepath.Join(filepath.Base(parent), rest)
		resolved, err = filepath.EvalSymlinks(parent)
		resolved = filepath.Join(resolved, rest)
	}
	for dir = resolved; !Mounted(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return "", false, fmt.Errorf("paimonfs is not mounted on %s", path)
		}
	}
	return dir, dir != resolved, nil
}

// Dead reports whether dir is a mount whose daemon has gone.
func Dead(dir string) bool {
	if server := nfsOn(dir); server != "" {
		return nfsDead(server)
	}
	err := probes[runtime.GOOS](dir)
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED) || errors.Is(err, syscall.ENXIO)
}

// probes make a request that the kernel never answers by itself. macFUSE makes up a statfs for a dead
// mount, so that it can be unmounted. Linux's statfs needs no permission, as an open does.
var probes = map[string]func(dir string) error{
	"linux": func(dir string) error { return syscall.Statfs(dir, new(syscall.Statfs_t)) },
	"darwin": func(dir string) error {
		top, err := os.Open(dir)
		if err != nil {
			return err
		}
		return top.Close()
	},
}

// UnmountWhenIdle is Unmount, but tries for a while: the kernel releases a file a moment after its close.
func UnmountWhenIdle(dir string, patience time.Duration) error {
	err := Unmount(dir)
	for pause := 5 * time.Millisecond; errors.Is(err, ErrBusy) && pause < patience; pause *= 2 {
		time.Sleep(pause)
		err = Unmount(dir)
	}
	return err
}

// Prepare checks that dir can take a mount, making it or clearing a mount that a killed daemon
// left, and returns its resolved path.
func Prepare(dir string) (string, error) {
	resolved, err := Resolve(dir)
	if err != nil {
		return "", fmt.Errorf("mountpoint %s: %w; make it with mkdir -p", dir, err)
	}
	if Mounted(resolved) {
		if !Dead(resolved) {
			return "", fmt.Errorf("%s is busy: paimonfs is already mounted there; run `paimonfs unmount %s`, or choose another directory", dir, dir)
		}
		if err := Detach(resolved); err != nil {
			return "", fmt.Errorf("clear the dead mount on %s: %w", dir, err)
		}
	}
	info, err := os.Stat(resolved)
	switch {
	case errors.Is(err, os.ErrNotExist):
		if err := os.Mkdir(resolved, 0o755); err != nil {
			return "", fmt.Errorf("mountpoint %s does not exist, and cannot be made: %w", dir, err)
		}
	case err != nil:
		return "", fmt.Errorf("mountpoint: %w", err)
	case !info.IsDir():
		return "", fmt.Errorf("mountpoint %s is not a directory", dir)
	}
	return resolved, nil
}

// Explain adds the likely cause and its remedy to a failure to mount.
func Explain(dir string, allowOther bool, err error) error {
	err = trimmedError{err}
	if remedy := diagnose(allowOther); remedy != "" {
		return fmt.Errorf("cannot mount on %s: %s (%w)", dir, remedy, err)
	}
	return fmt.Errorf("cannot mount on %s: %w", dir, err)
}

// trimmedError drops the newline that go-fuse ends some errors with.
type trimmedError struct{ cause error }

func (e trimmedError) Error() string { return strings.TrimSpace(e.cause.Error()) }
func (e trimmedError) Unwrap() error { return e.cause }

// errNotOwner means that another user made the mount.
var errNotOwner = errors.New("another user mounted it; run this as that user, or as root")

// ErrBusy means that a program is using the mount.
var ErrBusy = errors.New("it is busy: a program has a file open or its working directory there; close it or cd elsewhere (`fuser -vm` shows which)")
