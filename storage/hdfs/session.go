package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

const (
	maxIdle = 64

	// idleTime is short because the library renews its lease every second for as
	// long as a client is open.
	idleTime = 10 * time.Second
)

// cluster lends a session to each call or stream. The library's client is
// serial, partly unsynchronized and takes no context; a client to itself gives
// a call parallelism, and closing its sockets cancels it.
type cluster struct {
	options  gohdfs.ClientOptions
	kerberos *hadoop.Kerberos
	umask    fs.FileMode
	active   atomic.Int32 // index of the NameNode to try first

	mu     sync.Mutex
	idle   []*session
	closed bool
}

type session struct {
	cluster *cluster
	client  *gohdfs.Client
	logOut  func()
	expiry  *time.Timer // while idle
	detach  func() bool // from the borrower's context
	broken  bool

	mu        sync.Mutex
	ctx       context.Context // the borrower's; Background while idle
	killed    bool
	nameNode  net.Conn
	index     int // of the NameNode last dialled
	dialError error
	dataNodes []net.Conn
	patience  time.Duration // for one read from a DataNode; 0 is no limit
}

func (c *cluster) do(ctx context.Context, use func(*gohdfs.Client) error) error {
	s, err := c.borrow(ctx)
	if err != nil {
		return err
	}
	defer s.giveBack()
	return s.run(ctx, func() error { return use(s.client) })
}

func (c *cluster) borrow(ctx context.Context) (*session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := &session{cluster: c, logOut: func() {}}
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		s, c.idle = c.idle[last], c.idle[:last]
		s.expiry.Stop()
	}
	c.mu.Unlock()
	s.mu.Lock()
	s.ctx = ctx
	s.mu.Unlock()
	s.detach = context.AfterFunc(ctx, s.kill)
	if s.client == nil {
		if err := s.run(ctx, func() error { return s.connect(ctx) }); err != nil {
			s.broken = true
			s.giveBack()
			return nil, err
		}
	}
	return s, nil
}

func (s *session) connect(ctx context.Context) (err error) {
	c := s.cluster
	options := c.options
	s.index = int(c.active.Load())
	options.Addresses = slices.Concat(options.Addresses[s.index:], options.Addresses[:s.index])
	options.NamenodeDialFunc, options.DatanodeDialFunc = s.dialNameNode, s.dialDataNode
	if c.kerberos != nil {
		client, logOut, err := c.kerberos.Acquire(ctx)
		if err != nil {
			return err
		}
		options.KerberosClient, s.logOut = client, logOut
	}
	if s.client, err = gohdfs.NewClient(options); err != nil {
		return err
	}
	return s.watchKMS()
}

// dial opens a connection that kill can close. keep runs under s.mu.
func (s *session) dial(network, address string, keep func(net.Conn, error)) (net.Conn, error) {
	s.mu.Lock()
	ctx, killed := s.ctx, s.killed
	s.mu.Unlock()
	if killed || ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	conn, err := (&net.Dialer{Timeout: remote.DialTimeout}).DialContext(ctx, network, address)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.killed && err == nil {
		conn.Close()
		return nil, net.ErrClosed
	}
	keep(conn, err)
	return conn, err
}

func (s *session) dialNameNode(_ context.Context, network, address string) (net.Conn, error) {
	return s.dial(network, address, func(conn net.Conn, err error) {
		s.nameNode, s.dialError = conn, err
		s.index = slices.Index(s.cluster.options.Addresses, address)
	})
}

func (s *session) dialDataNode(_ context.Context, network, address string) (net.Conn, error) {
	var patience time.Duration
	conn, err := s.dial(network, address, func(conn net.Conn, err error) {
		watch.Progress(s.ctx) // each replica gets its turn
		if patience = s.patience; err == nil {
			s.dataNodes = append(s.dataNodes, conn)
		}
	})
	if err != nil || patience == 0 {
		return conn, err
	}
	return impatientConn{conn, patience}, nil
}

// impatientConn gives up on a silent DataNode before the router gives up on the
// read, so that the library moves on to another replica.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// kill makes every call of the client fail at once.
func (s *session) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.killed = true
	if s.nameNode != nil {
		s.nameNode.Close()
	}
	s.closeDataNodes()
}

// closeDataNodes also closes the connections that the library forgets after a
// failure. It needs s.mu.
func (s *session) closeDataNodes() {
	for _, conn := range s.dataNodes {
		conn.Close()
	}
	s.dataNodes = nil
}

func (s *session) close() {
	s.kill()
	if s.client != nil {
		s.client.Close()
	}
	s.logOut()
}

// giveBack ends a loan. A broken session is not kept, since the library would
// shun its NameNode for five seconds more.
func (s *session) giveBack() {
	if cancelled := !s.detach(); cancelled || s.broken {
		s.close()
		return
	}
	s.mu.Lock()
	s.ctx, s.patience = context.Background(), 0
	s.closeDataNodes()
	s.mu.Unlock()

	c := s.cluster
	c.mu.Lock()
	keep := !c.closed && len(c.idle) < maxIdle
	if keep {
		c.idle = append(c.idle, s)
		s.expiry = time.AfterFunc(idleTime, func() { c.dropIdle(func(other *session) bool { return other == s }) })
	}
	c.mu.Unlock()
	if !keep {
		s.close()
	}
}

func (c *cluster) dropIdle(match func(*session) bool) {
	var dropped []*session
	c.mu.Lock()
	c.idle = slices.DeleteFunc(c.idle, func(s *session) bool {
		if !match(s) {
			return false
		}
		s.expiry.Stop()
		dropped = append(dropped, s)
		return true
	})
	c.mu.Unlock()
	for _, s := range dropped {
		s.close()
	}
}

func everySession(*session) bool { return true }

func (c *cluster) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.dropIdle(everySession)
	c.kerberos.Close()
	return nil
}

// run calls the library, explains its error, and notes which NameNode to ask next.
func (s *session) run(ctx context.Context, use func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // it trusts the lengths in a reply
			s.broken, err = true, fmt.Errorf("the server's reply is not HDFS's (%v); check that the port is the NameNode's RPC port", cause)
		}
	}()
	err = use()
	s.mu.Lock()
	index, dialError := s.index, s.dialError
	s.mu.Unlock()
	c := s.cluster
	if err != nil {
		err = c.explain(ctx, err, dialError)
	}
	if err == nil || ctx.Err() == nil && !errors.Is(err, storage.ErrUnavailable) {
		c.active.Store(int32(index))
		return err
	}
	s.broken = true
	if ctx.Err() == nil || errors.Is(context.Cause(ctx), watch.ErrStalled) {
		c.active.Store(int32((index + 1) % len(c.options.Addresses)))
		c.dropIdle(everySession) // they share this one's fate
	}
	return err
}

// explain gives an error of the library its kind. What is neither a Java
// exception nor one of package fs is a failure of the connection.
func (c *cluster) explain(ctx context.Context, err, dialError error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fromLogin := errors.Is(err, health.ErrCredentials) || errors.Is(err, health.ErrUnavailable)
	if fromLogin || errors.As(err, new(*remote.Error)) || errors.Is(err, remote.ErrDirectory) {
		return err
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	var exception gohdfs.Error
	if errors.As(err, &exception) {
		return hadoop.Exception(exception.Exception(), exception.Message(), err)
	}
	if failure := explainKMS(err); failure != nil {
		return failure
	}
	servers := strings.Join(c.options.Addresses, ", ")
	// The library flattens the causes of a failed connection into text.
	switch text := err.Error(); {
	case errors.As(err, new(*net.OpError)):
	case errors.Is(err, fs.ErrPermission):
		return remote.Errorf(fs.ErrPermission, err, hadoop.PermissionRemedy)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrInvalid):
		return err
	case dialError != nil:
		return remote.Errorf(storage.ErrUnavailable, dialError,
			"could not connect to %s: %v; check the NameNode's host and RPC port, or hadoop-conf-dir for a nameservice", servers, dialError)
	case strings.Contains(text, "StandbyException"):
		return remote.Errorf(storage.ErrUnavailable, err, "no NameNode of %s is active", servers)
	case c.kerberos != nil && strings.Contains(text, "SASL handshake") && !isNetworkText(text):
		return c.kerberos.Explain(err)
	case strings.Contains(text, "unexpected sequence number") && c.kerberos == nil:
		return remote.Errorf(health.ErrCredentials, err, "%s turned down the connection; if it uses Kerberos, set hadoop-conf-dir and log in", servers)
	}
	return remote.Errorf(storage.ErrUnavailable, err, "the exchange with the cluster at %s failed: %v", servers, err)
}

func isNetworkText(text string) bool {
	return strings.HasSuffix(text, "EOF") || strings.Contains(text, "SASL handshake: read ") || strings.Contains(text, "SASL handshake: write ")
}
