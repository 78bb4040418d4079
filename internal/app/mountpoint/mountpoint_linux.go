package mountpoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/base/setting"
)

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Mounted reports whether paimonfs is mounted on dir, a path from Resolve.
func Mounted(dir string) bool {
	return mountOn(dir).ours
}

// mount is a line of /proc/self/mountinfo.
type mount struct {
	device, root, dir string // root is "/" unless it is a bind mount of a subdirectory
	source            string
	ours              bool
	options           []string
}

func mounts() []mount { return mountsIn("/proc/self/mountinfo") }

func mountsIn(mountinfo string) (all []mount) {
	table, _ := os.ReadFile(mountinfo)
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if separator := slices.Index(fields, "-"); separator > 4 && separator+2 < len(fields) {
			all = append(all, mount{
				device: fields[2], root: fields[3], dir: mountEscapes.Replace(fields[4]),
				source: fields[separator+2], ours: fields[separator+1] == "fuse."+Type || nfsServer(fields[separator+2]) != "",
				options: strings.Split(fields[len(fields)-1], ","),
			})
		}
	}
	return all
}

// mountOn returns the mount that is on top of dir, or the zero value.
func mountOn(dir string) mount {
	for _, m := range slices.Backward(mounts()) {
		if m.dir == dir {
			return m
		}
	}
	return mount{}
}

// Top returns where the whole tree is mounted, if dir is a bind mount of a part of it, and else dir.
func Top(dir string) string {
	if part := mountOn(dir); part.root != "/" {
		for _, m := range mounts() {
			if m.device == part.device && m.root == "/" {
				return m.dir
			}
		}
	}
	return dir
}

// SetReadAhead sets how many bytes the kernel reads ahead in a file of the mount on dir.
// A daemon's own offer is cut to 128 KiB. More takes root, and a /sys that can be written.
func SetReadAhead(dir string, bytes int) error {
	return os.WriteFile("/sys/class/bdi/"+mountOn(dir).device+"/read_ahead_kb", fmt.Append(nil, bytes>>10), 0)
}

// Unmount unmounts dir, or fails with ErrBusy.
func Unmount(dir string) error { return unmount(dir, 0, "-u") }

// Detach takes the mount off dir even if it is in use.
func Detach(dir string) error { return unmount(dir, syscall.MNT_DETACH, "-uz") }

func unmount(dir string, flags int, helperFlags string) error {
	err := syscall.Unmount(dir, flags)
	if errors.Is(err, syscall.EBUSY) {
		return ErrBusy
	}
	if !errors.Is(err, syscall.EPERM) {
		return err
	}
	if nfsOn(dir) != "" {
		return errors.New("only root may unmount NFS")
	}
	if m := mountOn(dir); m.ours && os.Getuid() != 0 && !slices.Contains(m.options, fmt.Sprint("user_id=", os.Getuid())) {
		return errNotOwner
	}
	helper, err := fusermount()
	if err != nil {
		return err
	}
	output, err := exec.Command(helper, helperFlags, dir).CombinedOutput()
	switch {
	case err == nil:
		return nil
	case strings.Contains(string(output), "busy"):
		return ErrBusy
	default:
		return fmt.Errorf("%s: %w", strings.TrimSpace(string(output)), err)
	}
}

func fusermount() (string, error) {
	return findHelper(append(filepath.SplitList(os.Getenv("PATH")), "/bin"))
}

// findHelper looks for fusermount in the order that go-fuse does.
func findHelper(dirs []string) (string, error) {
	var unusable error
	for _, name := range []string{"fusermount3", "fusermount"} {
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
				continue
			}
			if _, err := exec.LookPath(path); err == nil {
				return path, nil
			}
			if unusable == nil {
				unusable = fmt.Errorf("this user cannot run %s; join the group that may, or run `chmod 4755 %s` as root", path, path)
			}
		}
	}
	return "", cmp.Or(unusable, errors.New("fusermount3 is not installed; install the fuse3 package"))
}

// diagnoseHelper says why the fusermount at path cannot become root, or returns "".
func diagnoseHelper(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	if _, err := unix.Getxattr(path, "security.capability", nil); err != nil && (info.Mode()&os.ModeSetuid == 0 || info.Sys().(*syscall.Stat_t).Uid != 0) {
		return fmt.Sprintf("%s is not setuid root; run `chown root %s && chmod 4755 %s` as root", path, path, path)
	}
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set == 1 {
		return path + " cannot become root under no_new_privs; turn off NoNewPrivileges in the service, or no-new-privileges in the container"
	}
	return ""
}

var userAllowOther = regexp.MustCompile(`(?m)^\s*user_allow_other\s*$`)

func diagnose(allowOther bool) string {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENODEV):
		return "there is no /dev/fuse; run `modprobe fuse`, or give the container --device /dev/fuse --cap-add SYS_ADMIN"
	case err != nil:
		return "this user cannot open /dev/fuse; run `chmod 666 /dev/fuse` as root, or give the container --device /dev/fuse"
	}
	device.Close()
	if os.Geteuid() == 0 {
		return "root is not allowed to mount here; give the container --cap-add SYS_ADMIN (and, under AppArmor, --security-opt apparmor=unconfined)"
	}
	helper, err := fusermount()
	if err != nil {
		return err.Error()
	}
	if remedy := diagnoseHelper(helper); remedy != "" {
		return remedy
	}
	if config, _ := os.ReadFile("/etc/fuse.conf"); allowOther && !userAllowOther.Match(config) {
		return setting.AllowOther.String() + " needs the line user_allow_other in /etc/fuse.conf"
	}
	return "fusermount3 refused; the mountpoint must be a directory that you can write to"
}

// daemonStart returns when a running paimonfs process started, or "" if pid is none.
func daemonStart(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	name, rest, _ := strings.Cut(string(stat), ") ")
	const state, threads, startTime = 0, 17, 19 // counted from after the name
	fields := strings.Fields(rest)
	if !strings.Contains(name, Type) || len(fields) <= startTime {
		return ""
	}
	// The state is the first thread's: Z once it has ended, and X while it is reaped. Any other thread
	// keeps the process's files, and so its locks. A process that was reaped during the read counts none.
	if fields[threads] == "0" || fields[threads] == "1" && (fields[state] == "Z" || fields[state] == "X") {
		return ""
	}
	return fields[startTime]
}
