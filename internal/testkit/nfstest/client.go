// Package nfstest is an NFSv3 client that works on handles and caches nothing. Its
// types and its XDR are of another library than the server's.
package nfstest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/willscott/go-nfs-client/nfs"
	"github.com/willscott/go-nfs-client/nfs/rpc"
	"github.com/willscott/go-nfs-client/nfs/xdr"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Status is an nfsstat3 or a mountstat3 other than success.
type Status uint32

func (s Status) Error() string { return fmt.Sprint("NFS status ", uint32(s)) }

// The statuses that tests expect.
const (
	NoEntry     Status = 2
	IO          Status = 5
	Denied      Status = 13
	NotDir      Status = 20
	Invalid     Status = 22
	ReadOnly    Status = 30
	NameTooLong Status = 63
	Stale       Status = 70
	TooSmall    Status = 10005
	TryLater    Status = 10008
)

// Rejection is an accept_stat of RPC other than success.
type Rejection uint32

func (r Rejection) Error() string { return fmt.Sprint("RPC status ", uint32(r)) }

// File is a handle, and the attributes that came with it.
type File struct {
	Handle []byte
	nfs.Fattr
}

// Client is one connection. It makes one call at a time.
type Client struct {
	UID  uint32
	Root File // set by Mount

	t    testing.TB
	conn net.Conn
}

// Dial connects from a loopback address, such as "127.0.0.2:0", to another.
func Dial(t testing.TB, from string, server netip.AddrPort) *Client {
	t.Helper()
	local := netip.MustParseAddrPort(from)
	if !local.Addr().IsLoopback() || !server.Addr().IsLoopback() {
		t.Fatalf("%s to %s leaves loopback", local, server)
	}
	conn, err := net.DialTCP("tcp", net.TCPAddrFromAddrPort(local), net.TCPAddrFromAddrPort(server))
	must.Succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Client{t: t, conn: conn}
}

// Close ends the connection before the test does.
func (c *Client) Close() { c.conn.Close() }

// RPC makes any call, and returns its result.
func (c *Client) RPC(program, version, procedure uint32, arguments ...any) (*bytes.Reader, error) {
	header := rpc.Header{Rpcvers: 2, Prog: program, Vers: version, Proc: procedure, Cred: rpc.NewAuthUnix("test", c.UID, c.UID).Auth()}
	call := bytes.NewBuffer(make([]byte, 12)) // the record's mark, an id of 0, and CALL
	for _, value := range append([]any{header}, arguments...) {
		must.OK(xdr.Write(call, value))
	}
	const lastFragment = 1 << 31
	binary.BigEndian.PutUint32(call.Bytes(), uint32(call.Len()-4)|lastFragment)
	must.OK(c.conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := c.conn.Write(call.Bytes()); err != nil {
		return nil, err
	}
	mark, err := xdr.ReadUint32(c.conn)
	if err != nil {
		return nil, err
	}
	record := make([]byte, mark&^lastFragment)
	if _, err := io.ReadFull(c.conn, record); err != nil {
		return nil, err
	}
	result := bytes.NewReader(record)
	var reply struct {
		ID, Type, Denied uint32
		Verifier         rpc.Auth
		Status           uint32
	}
	if err := xdr.Read(result, &reply); err != nil || reply.Status == 0 {
		return result, err
	}
	return result, Rejection(reply.Status)
}

// Call makes a call of the NFS program, and returns what follows its status.
func (c *Client) Call(procedure uint32, arguments ...any) (*bytes.Reader, error) {
	return withStatus(c.RPC(nfs.Nfs3Prog, 3, procedure, arguments...))
}

func withStatus(result *bytes.Reader, err error) (*bytes.Reader, error) {
	if err != nil {
		return nil, err
	}
	if status := must.Get(xdr.ReadUint32(result)); status != 0 {
		return result, Status(status)
	}
	return result, nil
}

// decode reads a result to its last byte.
func (c *Client) decode(result *bytes.Reader, into ...any) {
	for _, value := range into {
		must.OK(xdr.Read(result, value))
	}
	if result.Len() > 0 {
		c.t.Errorf("a reply has %d bytes too many", result.Len())
	}
}

// Mount sets Root.
func (c *Client) Mount(export string) error {
	result, err := withStatus(c.RPC(nfs.MountProg, 3, nfs.MountProc3MNT, export))
	if err == nil {
		c.decode(result, &c.Root.Handle, new([]uint32))
	}
	return err
}

// Getattr returns a file's attributes of now.
func (c *Client) Getattr(f File) (attributes nfs.Fattr, _ error) {
	result, err := c.Call(1, f.Handle)
	if err == nil {
		c.decode(result, &attributes)
	}
	return attributes, err
}

// Lookup finds one name.
func (c *Client) Lookup(dir File, name string) (f File, _ error) {
	result, err := c.Call(3, dir.Handle, name)
	if err != nil {
		return f, err
	}
	var attributes nfs.PostOpAttr
	c.decode(result, &f.Handle, &attributes, new(nfs.PostOpAttr))
	f.Fattr = attributes.Attr
	return f, nil
}

// Walk finds a path, and follows no link.
func (c *Client) Walk(path string) (f File, err error) {
	f = c.Root
	for name := range strings.SplitSeq(path, "/") {
		if f, err = c.Lookup(f, name); err != nil {
			break
		}
	}
	return f, err
}

// Access returns the rights that the user has.
func (c *Client) Access(f File) (rights uint32, _ error) {
	result, err := c.Call(4, f.Handle, uint32(0x3f))
	if err == nil {
		c.decode(result, new(nfs.PostOpAttr), &rights)
	}
	return rights, err
}

// Readlink returns a link's target.
func (c *Client) Readlink(f File) (target string, _ error) {
	result, err := c.Call(5, f.Handle)
	if err == nil {
		c.decode(result, new(nfs.PostOpAttr), &target)
	}
	return target, err
}

// Read makes one READ.
func (c *Client) Read(f File, offset uint64, count uint32) (data []byte, eof bool, _ error) {
	result, err := c.Call(6, f.Handle, offset, count)
	if err == nil {
		c.decode(result, new(nfs.PostOpAttr), &count, &eof, &data)
	}
	return data, eof, err
}

// ReadAll reads to the end, and checks that the file has the size that came with its handle.
func (c *Client) ReadAll(f File) (string, error) {
	var all []byte
	for {
		data, eof, err := c.Read(f, uint64(len(all)), 100_001)
		if all = append(all, data...); eof && uint64(len(all)) != f.Filesize {
			err = fmt.Errorf("read %d bytes of a file of %d", len(all), f.Filesize)
		}
		if eof || err != nil {
			return string(all), err
		}
	}
}

// ReadFile returns the file at a path, which must be readable.
func (c *Client) ReadFile(path string) string {
	c.t.Helper()
	f, err := c.Walk(path)
	must.Succeed(c.t, err)
	content, err := c.ReadAll(f)
	must.Succeed(c.t, err)
	return content
}

// Page makes one READDIRPLUS, or one READDIR, for a reply of at most size bytes.
func (c *Client) Page(dir File, plus bool, cookie uint64, size uint32) (entries []nfs.EntryPlus, eof bool, _ error) {
	procedure, arguments := uint32(16), []any{dir.Handle, cookie, uint64(0), size}
	if plus {
		procedure, arguments = 17, append(arguments, size)
	}
	result, err := c.Call(procedure, arguments...)
	if err != nil {
		return nil, false, err
	}
	if result.Len() > int(size) {
		c.t.Errorf("a reply has %d bytes, and %d were allowed", result.Len(), size)
	}
	must.OK(xdr.Read(result, new(struct {
		Attributes nfs.PostOpAttr
		Verifier   uint64
	})))
	for must.Get(xdr.ReadUint32(result)) != 0 {
		var entry nfs.EntryPlus
		members := []any{&entry.FileId, &entry.FileName, &entry.Cookie}
		if plus {
			members = append(members, &entry.Attr, &entry.Handle)
		}
		for _, member := range members {
			must.OK(xdr.Read(result, member))
		}
		entries = append(entries, entry)
	}
	c.decode(result, &eof)
	return entries, eof, nil
}

// List returns a directory's entries after a cookie, without "." and "..".
func (c *Client) List(dir File, plus bool, cookie uint64) (all []nfs.EntryPlus) {
	c.t.Helper()
	for {
		entries, eof, err := c.Page(dir, plus, cookie, 1024)
		must.Succeed(c.t, err)
		for _, entry := range entries {
			if cookie = entry.Cookie; entry.FileName != "." && entry.FileName != ".." {
				all = append(all, entry)
			}
		}
		if eof {
			return all
		}
	}
}
