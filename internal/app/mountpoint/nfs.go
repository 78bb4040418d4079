package mountpoint

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// NFS is an export of paimonfs, as a client names it.
type NFS struct {
	Server netip.AddrPort
	Export string
}

// ExportName returns the path of an export. It says whose the mount is and which port
// serves it, since that is all that the table of mounts shows on every system.
func ExportName(port uint16, secret string) string {
	return fmt.Sprintf("/%s-%d-%s", Type, port, secret)
}

// Source returns the device, as mount takes it and shows it.
func (n NFS) Source() string {
	host := n.Server.Addr().String()
	if n.Server.Addr().Is6() {
		host = "[" + host + "]"
	}
	return host + ":" + n.Export
}

var nfsSource = regexp.MustCompile(`^([^/]+):/` + Type + `-([0-9]+)-[^/]+$`)

// nfsServer returns the host and port behind a mount's source, or "" if it is no export of ours.
func nfsServer(source string) string {
	if match := nfsSource.FindStringSubmatch(source); match != nil {
		return match[1] + ":" + match[2]
	}
	return ""
}

// Options returns the mount options for a system, named as in GOOS.
//
// On Linux, a soft mount fails a call that has had no answer for about 30 s. The server answers
// each within 10 s, if only with "try later", so only a dead one runs into that. On macOS a soft
// mount gives up at the fifth "try later", so there the mount is hard, and deadtimeout removes a
// dead one; without mutejukebox, "try later" would count as dead.
//
// The client asks for names and for directories' attributes each time, since the time that it
// kept them would add to the TTL. A file's attributes never change under its handle.
func (n NFS) Options(system string) string {
	options := []string{
		"ro,nosuid,nodev,vers=3,tcp",
		fmt.Sprintf("port=%d,mountport=%[1]d", n.Server.Port()),
		"acdirmin=0,acdirmax=0,acregmin=3600,acregmax=3600",
	}
	if system == "darwin" {
		return strings.Join(append(options, "hard,intr,deadtimeout=45,mutejukebox,locallocks,nonegnamecache,rdirplus,rsize=524288"), ",")
	}
	options = append(options, "soft,timeo=150,retrans=1")
	if n.Server.Addr().Is6() {
		options[0] += "6"
		return strings.Join(append(options, "mountproto=tcp6,nolock,noacl,lookupcache=none"), ",")
	}
	return strings.Join(append(options, "mountproto=tcp,nolock,noacl,lookupcache=none"), ",")
}

// nfsDead reports whether nothing listens for an NFS mount. Asking the mount itself would take its whole timeout.
func nfsDead(server string) bool {
	conn, err := net.DialTimeout("tcp", server, 2*time.Second)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// nfsOn returns the server of the NFS mount of ours on dir, or "". It does not touch the mount.
func nfsOn(dir string) string { return nfsServer(sourceOn(dir)) }

// IsNFS reports whether an export of ours is mounted on dir, a path from Resolve.
func IsNFS(dir string) bool { return nfsOn(dir) != "" }

// resolveNFS resolves an absolute path if it is an NFS mountpoint of ours, without the
// stat of it that would take a dead mount's whole timeout.
func resolveNFS(dir string) (string, bool) {
	parent, name := filepath.Split(strings.TrimRight(dir, "/"))
	parent, err := filepath.EvalSymlinks(parent)
	resolved := filepath.Join(parent, name)
	return resolved, err == nil && nfsOn(resolved) != ""
}

// MountedOn reports whether the export is what is mounted on dir, a path from Resolve.
func (n NFS) MountedOn(dir string) bool { return sourceOn(dir) == n.Source() }
