// Package nfs serves a tree over NFSv3 (RFC 1813), read-only.
//
// NFS has no open, close or interrupt, and a server cannot clear a client's caches. So:
//
//   - A file's handle stands for one path and one content. New content is a new
//     handle, so a client may keep a file's pages and attributes for good.
//   - A directory's handle stands for a path. Its time moves when what a client has
//     cached of it no longer holds.
//   - A call that takes long is answered with "try later", and its work goes on. A
//     client can then have a short timeout for a dead server, and still wait for a render.
package nfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/paimonfs/paimonfs/internal/tree"
)

const (
	// defaultPatience must stay below the clients' timeout, which package mountpoint sets.
	defaultPatience = 10 * time.Second
	// defaultNodes is how many looked-up files and directories are kept in memory.
	defaultNodes   = 1 << 15
	maxConnections = 256
	sweepInterval  = 2 * time.Second
)

// Config says what to serve, and to whom.
type Config struct {
	Tree tree.Config // not Writable

	Listen netip.AddrPort // a port of 0 takes a free one
	// Allow names the hosts that may connect, each of which may mount once, or as root again.
	// If it is empty, Listen is on loopback, and all of loopback is one host.
	Allow []netip.Prefix

	UID, GID   uint32 // of every file
	AllowOther bool   // serve users other than UID and root

	// Tests lower these; 0 for the usual.
	Patience time.Duration // until a call is answered with "try later"
	Nodes    int
}

// ErrNeedsAllow refuses to serve a network without a list of its trusted hosts.
var ErrNeedsAllow = errors.New("an address that is not loopback needs a list of the hosts to trust")

// Check refuses a configuration that cannot be served, without touching the network.
func (c Config) Check() error {
	switch {
	case c.Tree.Writable:
		return errors.New("NFS is always read-only")
	case !c.Listen.IsValid():
		return errors.New("no address to listen on is given")
	case !c.Listen.Addr().IsLoopback() && len(c.Allow) == 0:
		return ErrNeedsAllow
	}
	return nil
}

// hostOf returns the host that an address counts as, and whether it may connect.
func (c Config) hostOf(peer netip.Addr) (host netip.Addr, allowed bool) {
	peer = peer.Unmap().WithZone("")
	if len(c.Allow) == 0 {
		return netip.Addr{}, peer.IsLoopback()
	}
	return peer, slices.ContainsFunc(c.Allow, func(p netip.Prefix) bool { return p.Contains(peer) })
}

// Server is a tree that is being served.
type Server struct {
	config   Config
	tree     *tree.Tree
	started  time.Time
	listener *net.TCPListener

	export   *export
	nodes    *nodeTable
	times    *dirTimes
	listings *recent[string, *listing]
	listing  singleflight.Group // by epoch and path
	readers  *readerTable
	slow     *slowCalls

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start opens the tree and serves it. The caller must call Close.
func Start(ctx context.Context, config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	t, err := tree.Open(ctx, config.Tree)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, tree: t, started: time.Now(),
		listings: newRecent[string, *listing](maxListedEntries, listingLife), readers: newReaderTable(),
	}
	if s.nodes, err = newNodeTable(ctx, t.Root(), config.Tree.Cache.TTL(), cmp.Or(config.Nodes, defaultNodes)); err != nil {
		return nil, errors.Join(err, t.Close(ctx))
	}
	if s.listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(config.Listen)); err != nil {
		return nil, errors.Join(fmt.Errorf("serve NFS: %w", err), s.nodes.close(), t.Close(ctx))
	}
	s.export, s.times = newExport(s.Addr().Port(), len(config.Allow) > 0), newDirTimes(&s.nodes.epoch)
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.slow = newSlowCalls(s.ctx, &s.running, cmp.Or(config.Patience, defaultPatience))
	t.OnRefresh(s.refresh)
	s.running.Go(s.accept)
	s.running.Go(s.sweep)
	return s, nil
}

// Addr returns where the server listens, for both NFS and MOUNT.
func (s *Server) Addr() netip.AddrPort {
	return netip.AddrPortFrom(s.config.Listen.Addr(), s.listener.Addr().(*net.TCPAddr).AddrPort().Port())
}

// Export returns the path that a client mounts. It is a secret until then.
// cachesNames is for a client that cannot be told to look each name up anew, as
// that of macOS: a directory's time then also moves when a name in it has expired.
func (s *Server) Export(cachesNames bool) string { return s.export.path(cachesNames) }

// Close ends every connection and all work.
func (s *Server) Close(ctx context.Context) error {
	s.cancel()
	listenErr := s.listener.Close()
	s.running.Wait()
	s.readers.closeIdle(0)
	return errors.Join(listenErr, s.nodes.close(), s.tree.Close(ctx))
}

func (s *Server) accept() {
	slots := make(chan struct{}, maxConnections)
	for s.ctx.Err() == nil {
		conn, err := s.listener.AcceptTCP()
		if err != nil {
			select { // out of descriptors, or closed
			case <-time.After(100 * time.Millisecond):
			case <-s.ctx.Done():
			}
			continue
		}
		peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
		host, allowed := s.config.hostOf(peer.Addr())
		if !allowed {
			s.tree.Report("serve", "", fmt.Errorf("refused %s, which is not among the allowed hosts", peer.Addr().Unmap()))
		}
		if !allowed || len(slots) == cap(slots) {
			conn.Close()
			continue
		}
		slots <- struct{}{}
		s.running.Go(func() {
			defer func() { <-slots }()
			if err := newConnection(s, conn, host, peer.Port()).serve(); err != nil {
				slog.Debug("an NFS connection has ended", "peer", peer, "cause", err)
			}
		})
	}
}

// sweep lets go of what clients have stopped using, since they never say so.
func (s *Server) sweep() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			s.readers.closeIdle(readerLife)
			s.slow.sweep()
			s.listings.sweep()
			s.nodes.sweep()
		}
	}
}
