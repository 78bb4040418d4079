package nfs

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/netip"
	"sync"

	"github.com/buildbarn/go-xdr/pkg/protocols/mount"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
)

// The procedures of the MOUNT program.
const (
	mountNull = iota
	mountMount
	mountDump
	mountUnmount
	mountUnmountAll
	mountExports
)

// export hands the root's handle to whoever knows its name, once for each host.
// Every user of a host can read the name in its table of mounts, so the name must
// be worthless by then. For the same reason UMNT, which anyone can send, changes nothing.
type export struct {
	name string
	// remounts lets a host's root, who could read anyway, mount again, as after a reboot.
	remounts bool

	mu      sync.Mutex
	mounts  map[netip.Addr]client
	holders map[netip.Addr]*connection // of the clients that are exclusive
}

// client is how a host has mounted the export.
type client struct {
	reserved    bool // from a port that only root can bind, as all its calls must then be
	cachesNames bool
}

// exclusive reports whether only one connection at a time is served. macOS lets a user mount from any port,
// and shows every user the root's handle (nfsstat -v -m). But its kernel keeps one connection for the mount's life.
func (c client) exclusive() bool { return c.cachesNames && !c.reserved }

func newExport(port uint16, remounts bool) *export {
	return &export{
		name: mountpoint.ExportName(port, rand.Text()), remounts: remounts,
		mounts: map[netip.Addr]client{}, holders: map[netip.Addr]*connection{},
	}
}

func (e *export) path(cachesNames bool) string {
	if cachesNames {
		return e.name + "-macos"
	}
	return e.name
}

func (e *export) is(path string, cachesNames bool) bool {
	return subtle.ConstantTimeCompare([]byte(path), []byte(e.path(cachesNames))) == 1
}

func (e *export) mount(host netip.Addr, reserved bool, path string) mount.Mountstat3 {
	cachesNames := e.is(path, true)
	if !cachesNames && !e.is(path, false) {
		return mount.MNT3ERR_NOENT
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	before, mounted := e.mounts[host]
	if mounted && (!e.remounts || !reserved || !before.reserved) {
		return mount.MNT3ERR_ACCES
	}
	e.mounts[host] = client{reserved, cachesNames || before.cachesNames}
	return mount.MNT3_OK
}

// clientOf returns the mount that a connection belongs to, if any.
func (e *export) clientOf(host netip.Addr, reserved bool) (client, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c, mounted := e.mounts[host]
	return c, mounted && (reserved || !c.reserved)
}

// claim reports whether c is the connection that its host is served on. If there is none, a call with a genuine handle makes it so.
func (e *export) claim(c *connection, genuine func() bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.holders[c.host] == nil && genuine() {
		e.holders[c.host] = c
	}
	return e.holders[c.host] == nil || e.holders[c.host] == c
}

// release requires that c has no call under way.
func (e *export) release(c *connection) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.holders[c.host] == c {
		delete(e.holders, c.host)
	}
}

func (c *connection) callMount(_, procedure uint32, arguments []byte) (reply, rpcv2.AcceptStat) {
	switch procedure {
	case mountNull, mountUnmount, mountUnmountAll:
		return encoded{}, rpcv2.SUCCESS
	case mountDump, mountExports:
		return encoded{0, 0, 0, 0}, rpcv2.SUCCESS // an empty list
	case mountMount:
		path, _, err := mount.ReadDirpath(bytes.NewReader(arguments))
		if err != nil {
			return nil, rpcv2.GARBAGE_ARGS
		}
		return c.mount(path), rpcv2.SUCCESS
	}
	return nil, rpcv2.PROC_UNAVAIL
}

func (c *connection) mount(path string) reply {
	s := c.server
	status := s.export.mount(c.host, c.reserved, path)
	if status == mount.MNT3ERR_ACCES {
		s.tree.Report("serve", "", errors.New("refused a second mount: a host can mount the export once; start paimonfs again for another"))
	}
	if status != mount.MNT3_OK {
		return &mount.Mountres3_default{FhsStatus: status}
	}
	return &mount.Mountres3_MNT3_OK{Mountinfo: mount.Mountres3Ok{Fhandle: s.nodes.root.handle[:], AuthFlavors: []int32{int32(rpcv2.AUTH_SYS)}}}
}
