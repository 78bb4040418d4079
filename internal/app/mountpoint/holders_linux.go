package mountpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Connection returns what tells the filesystem on dir from all others, in any mount
// namespace. It is empty unless dir is where the daemon mounted it, rather than a bind mount.
func (d Daemon) Connection(dir string) string {
	own := mountOn(dir)
	if d.started == "" || namespaceOf(fmt.Sprint(d.pid)) != namespaceOf("self") {
		return ""
	}
	for _, m := range mounts() {
		if m.device == own.device {
			if m.dir == dir {
				return own.device
			}
			break
		}
	}
	return ""
}

func namespaceOf(process string) string {
	name, _ := os.Readlink(filepath.Join("/proc", process, "ns", "mnt"))
	return name
}

// Holders describes the mounts of a Connection that are left, in the mount namespaces that this user can see.
func Holders(connection string) (holders []string) {
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	seen := map[string]bool{}
	for _, table := range tables {
		process := filepath.Base(filepath.Dir(table))
		namespace := namespaceOf(process)
		if namespace != "" && seen[namespace] {
			continue
		}
		seen[namespace] = true
		for _, m := range mountsIn(table) {
			if m.device != connection || !m.ours {
				continue
			}
			holder := m.dir
			if name, _ := os.ReadFile(filepath.Join("/proc", process, "comm")); namespace != namespaceOf("self") {
				holder += fmt.Sprintf(", in the mount namespace of process %s (%s)", process, strings.TrimSpace(string(name)))
			}
			holders = append(holders, holder)
		}
	}
	return holders
}
