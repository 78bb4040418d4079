package nfs

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	"github.com/buildbarn/go-xdr/pkg/rpcserver"
)

const (
	nfsProgram   = 100003
	mountProgram = 100005
	version      = 3 // of both

	// maxArguments is more than any call that we serve needs. The rest of a longer one is skipped.
	maxArguments = 2048
	maxCalls     = 512 // under way on one connection
	writeTimeout = time.Minute
	// Only root can bind a port below this one.
	firstFreePort = 1024
	nobody        = 65534
)

// reply is a procedure's result in XDR.
type reply interface {
	io.WriterTo
	GetEncodedSizeBytes() int
}

// encoded is a reply that is already in XDR.
type encoded []byte

func (e encoded) GetEncodedSizeBytes() int           { return len(e) }
func (e encoded) WriteTo(w io.Writer) (int64, error) { return bytes.NewReader(e).WriteTo(w) }

// program answers a call, or says why RPC rejects it. uid is what the client claims.
type program func(uid, procedure uint32, arguments []byte) (reply, rpcv2.AcceptStat)

// connection is one client's stream of calls, to either program.
type connection struct {
	server   *Server
	conn     net.Conn
	host     netip.Addr
	reserved bool // it comes from a port that only root can bind

	calls   chan struct{} // one for each call under way
	writing sync.Mutex
}

func newConnection(s *Server, conn net.Conn, host netip.Addr, port uint16) *connection {
	return &connection{server: s, conn: conn, host: host, reserved: port < firstFreePort, calls: make(chan struct{}, maxCalls)}
}

func (c *connection) serve() error {
	defer c.conn.Close()
	defer c.server.export.release(c)
	defer context.AfterFunc(c.server.ctx, func() { c.conn.Close() })()
	services := map[uint32]rpcserver.Service{nfsProgram: c.service(c.callNFS), mountProgram: c.service(c.callMount)}
	return rpcserver.NewServer(services, authenticator{}).HandleConnection(c, c)
}

// Read waits for a reply that is being written, so that replies cannot pile up for a client that reads none.
func (c *connection) Read(p []byte) (int, error) {
	c.writing.Lock()
	c.writing.Unlock() //nolint:staticcheck // the wait is the purpose
	return c.conn.Read(p)
}

func (c *connection) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // if it fails, so does the write
	n, err := c.conn.Write(p)
	if err != nil {
		c.conn.Close() // a part of a reply may be out
	}
	return n, err
}

func (c *connection) service(answer program) rpcserver.Service {
	return func(ctx context.Context, vers, procedure uint32, in io.ReadCloser, out func(int) io.Writer) (rpcv2.AcceptedReplyData, error) {
		c.calls <- struct{}{}
		defer func() { <-c.calls }()
		arguments, err := readArguments(in)
		if err != nil {
			return nil, err
		}
		if vers != version {
			mismatch := &rpcv2.AcceptedReplyData_PROG_MISMATCH{}
			mismatch.MismatchInfo.Low, mismatch.MismatchInfo.High = version, version
			return mismatch, nil
		}
		result, stat := answer(ctx.Value(uidKey{}).(uint32), procedure, arguments)
		if stat != rpcv2.SUCCESS {
			return &rpcv2.AcceptedReplyData_default{Stat: stat}, nil
		}
		_, err = result.WriteTo(out(result.GetEncodedSizeBytes()))
		return &rpcv2.AcceptedReplyData_SUCCESS{}, err
	}
}

// readArguments closes in, which lets the connection's next call begin.
func readArguments(in io.ReadCloser) ([]byte, error) {
	// The library reports the end of a call's record as an error, and a broken connection again in Close.
	arguments, _ := io.ReadAll(io.LimitReader(in, maxArguments))
	return arguments, in.Close()
}

type uidKey struct{}

// authenticator takes the client's word for who is calling, as all of AUTH_SYS does.
type authenticator struct{}

func (authenticator) Authenticate(ctx context.Context, credentials, _ *rpcv2.OpaqueAuth) (context.Context, rpcv2.OpaqueAuth, rpcv2.AuthStat) {
	user, stat := rpcv2.AuthsysParms{Uid: nobody}, rpcv2.AUTH_OK
	switch credentials.Flavor {
	case rpcv2.AUTH_NONE:
	case rpcv2.AUTH_SYS:
		if _, err := user.ReadFrom(bytes.NewReader(credentials.Body)); err != nil {
			stat = rpcv2.AUTH_BADCRED
		}
	default:
		stat = rpcv2.AUTH_REJECTEDCRED
	}
	return context.WithValue(ctx, uidKey{}, user.Uid), rpcv2.OpaqueAuth{Flavor: rpcv2.AUTH_NONE}, stat
}
