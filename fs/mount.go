// Package fs mounts a Paimon catalog, or one table, as a directory tree.
//
// It adapts the tree to FUSE. Three rules keep the kernel's caches right:
//
//   - A file's inode is derived from its path and its content's identity. New
//     content is a new inode, so cached pages never go stale and an open file
//     keeps the bytes it started with. A writable file's is derived from its
//     identity alone, so that all paths to it share its size and pages.
//   - The kernel may trust a name only for as long as the cached answers behind it
//     last, so its timeouts do not add to the cache's TTL.
//   - LOOKUP never waits for a render. It answers with attributes that expire at
//     once, and GETATTR and OPEN wait instead.
package fs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// Options says what to mount, and how.
type Options struct {
	// Exactly one of Catalog and Table is set.
	Catalog catalog.Catalog
	Table   catalog.Table

	// Cache is the one that the catalog or table reads through. Rendered rows
	// need its disk directory.
	Cache *cache.Cache

	Root      string   // "DB" or "DB/TABLE" mounts that part of the catalog
	RawLayout bool     // show each table as its storage directory
	ListData  []string // formats, such as "csv", whose data files are listed
	AllowURI  []string // further prefixes that descriptors and external paths may point into

	// PartsLayout is a format, such as "csv", to show each table as its parts and nothing else.
	PartsLayout string

	// WriterZone is the time zone of the JVMs that write the tables; nil for UTC.
	// Paimon stores some values, and names some partitions, by that zone.
	WriterZone *time.Location

	Writable    bool
	AllowDelete bool
	StateDir    string // where writes are staged; required if Writable
	StagingSize int64  // bytes; 0 for the default

	// HoldFinderFiles keeps .DS_Store and ._* out of commits, as is always done on macOS.
	HoldFinderFiles bool

	// Ino32 keeps inode numbers and the counts of statfs within 32 bits, for programs that have no more.
	Ino32 bool

	AllowOther bool
	Owner      *Owner // of every file; nil for this process's user

	// Source is what df and mount show as the device. It must hold no secret.
	Source string
	// MountOptions are passed on to the kernel, such as "noexec".
	MountOptions []string

	// Status supplies further members of sys/status.json.
	Status func() map[string]any
	// CheckHealth, if set, is called when sys/status.json is opened, before Status.
	// Unlike Status it may make requests, and wait briefly for them.
	CheckHealth func()
}

// Owner is a user and a group.
type Owner struct{ UID, GID uint32 }

// Server is a mounted tree.
type Server struct {
	dir  string
	fsys *filesystem
	done chan struct{}
}

// Mount mounts the tree on dir and returns once it answers. A mount that a
// killed daemon left there is cleared first. The caller must call Close.
func Mount(ctx context.Context, dir string, opts Options) (*Server, error) {
	dir, err := mountpoint.Prepare(dir)
	if err != nil {
		return nil, err
	}
	t, err := tree.Open(ctx, opts.treeConfig())
	if err != nil {
		return nil, err
	}
	owner := Owner{uint32(os.Geteuid()), uint32(os.Getegid())}
	if opts.Owner != nil {
		owner = *opts.Owner
	}
	fsys := newFilesystem(t, opts.Cache, owner, opts.Writable)
	if opts.Ino32 {
		fsys.inodes.short = &shortNumbers{taken: map[uint64]uint64{}, given: map[uint64]uint64{}}
	}
	t.OnRefresh(fsys.refresh)
	server, err := fsys.serve(dir, opts.fuseOptions(fsys))
	if err != nil {
		return nil, errors.Join(mountpoint.Explain(dir, opts.AllowOther, err), t.Close(ctx))
	}
	s := &Server{dir: dir, fsys: fsys, done: make(chan struct{})}
	go func() {
		server.Wait()
		close(s.done)
	}()
	go fsys.inodes.sweep(s.done, func() int64 { return opts.Cache.Stats().Uses() })
	return s, nil
}

// serve mounts, and returns once the kernel has been answered.
func (fsys *filesystem) serve(dir string, options fuse.MountOptions) (*fuse.Server, error) {
	requests := gofs.NewNodeFS(fsys.root, &gofs.Options{MountOptions: options, RootStableAttr: &gofs.StableAttr{Ino: 1}, NullPermissions: true})
	if observe := fsys.tree.Observer(); observe != nil {
		requests = observed{requests, observe}
	}
	server, err := fuse.NewServer(requests, dir, &options)
	if err != nil {
		return nil, err
	}
	go server.Serve()
	if err := server.WaitMount(); err != nil {
		return nil, err
	}
	// Waking the daemon for a read costs more than copying 128 KiB.
	if err := mountpoint.SetReadAhead(dir, maxSplice); err != nil {
		slog.Debug("the kernel keeps its own read-ahead", "error", err)
	}
	return server, nil
}

func (o Options) treeConfig() tree.Config {
	return tree.Config{
		Catalog: o.Catalog, Table: o.Table, Cache: o.Cache,
		Root: o.Root, RawLayout: o.RawLayout, PartsLayout: o.PartsLayout, ListData: o.ListData, AllowURI: o.AllowURI,
		Writable: o.Writable, AllowDelete: o.AllowDelete, StateDir: o.StateDir, StagingSize: o.StagingSize,
		HoldFinderFiles: o.HoldFinderFiles, WriterZone: o.WriterZone, Status: o.Status, CheckHealth: o.CheckHealth,
	}
}

func (o Options) fuseOptions(fsys *filesystem) fuse.MountOptions {
	out := fuse.MountOptions{
		Name:       mountpoint.Type,
		FsName:     cmp.Or(o.Source, mountpoint.Type),
		AllowOther: o.AllowOther,
		Options:    append([]string{}, o.MountOptions...),
		// Root then needs no fusermount3.
		DirectMount: os.Geteuid() == 0,
		// Slow reads must not fill the queue and hold up those that are ready.
		MaxBackground:            128,
		MaxWrite:                 1 << 20,
		ExplicitDataCacheControl: true,
		EnableSymlinkCaching:     true,
		ExtraCapabilities:        extraCapabilities,
		Logger:                   slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		PanicHandler: func(cause any) fuse.Status {
			slog.Error("a request panicked", "stack", string(debug.Stack()))
			fsys.tree.Report("serve", "", fmt.Errorf("internal error: %v; please report it with the log", cause))
			return fuse.EIO
		},
	}
	out.Options = append(out.Options, fsys.kernel.options...)
	if !o.Writable {
		out.Options = append(out.Options, "ro")
	}
	if o.AllowOther {
		out.Options = append(out.Options, "default_permissions")
	}
	return out
}

// Done is closed once the tree is no longer mounted, whoever unmounted it.
func (s *Server) Done() <-chan struct{} { return s.done }

// Pending returns how many changes are staged but not committed, and their bytes.
func (s *Server) Pending() (changes int, bytes int64) { return s.fsys.tree.Pending() }

// Close unmounts, and commits what is staged until ctx ends. A mount that is
// still in use is detached: its users keep their open files until this process
// exits. Close fails if something stays staged; the next mount commits that.
func (s *Server) Close(ctx context.Context) error {
	return errors.Join(s.unmount(), s.fsys.tree.Close(ctx))
}

func (s *Server) unmount() (err error) {
	select {
	case <-s.done:
		return nil
	default:
	}
	// go-fuse's Unmount would wait for as long as another mount namespace has a bind mount.
	if mountpoint.Mounted(s.dir) && mountpoint.UnmountWhenIdle(s.dir, idleGrace) != nil {
		slog.Warn("the mount is in use; detaching it", "mountpoint", s.dir)
		err = mountpoint.Detach(s.dir)
	}
	select {
	case <-s.done:
	case <-time.After(detachGrace):
	}
	return err
}

// idleGrace allows for files that are closed, but that the kernel has yet to release.
const idleGrace = 100 * time.Millisecond

// detachGrace lets a writer that is about to close its file do so.
const detachGrace = time.Second
