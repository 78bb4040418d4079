package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/nfs"
)

// mountPoll is how often the daemon looks for its mount, since a client need not say that it has unmounted.
const mountPoll = 250 * time.Millisecond

func nfsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "nfs", Usage: "mount read-only through the system's NFS client, in place of FUSE", DefaultText: "on a Mac without macFUSE"}
}

func nfsFlags() []cli.Flag {
	return []cli.Flag{
		nfsFlag(),
		&cli.StringFlag{Name: "nfs-listen", Usage: "take no MOUNTPOINT: serve NFS on `IP:PORT`, and print the command that mounts it"},
		&cli.StringSliceFlag{Name: "nfs-allow", Usage: "with --nfs-listen, serve only the hosts of `CIDR`, and trust them; needed unless the address is loopback"},
	}
}

func usesNFS(c *cli.Context, fuseIsMissing bool) bool {
	return c.Bool("nfs") || c.IsSet("nfs-listen") || c.IsSet("nfs-allow") || fuseIsMissing && !c.IsSet("nfs")
}

// nfsConfig reads the flags that only NFS has.
func nfsConfig(c *cli.Context) (config nfs.Config, err error) {
	owner := ownerFlags(c)
	config = nfs.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), AllowOther: c.Bool("allow-other"), UID: owner.UID, GID: owner.GID}
	switch {
	case c.Bool("writable"):
		return config, usagef("a mount over NFS is read-only, and cannot go with --writable; " +
			"write with `paimonfs put`, or mount through FUSE, which on a Mac needs macFUSE (brew install --cask macfuse)")
	case c.Bool("ino32"):
		return config, usagef("--ino32 cannot go with NFS, where the client shortens inode numbers; on Linux, load its nfs module with enable_ino64=0")
	case c.IsSet("nfs-allow") && !c.IsSet("nfs-listen"):
		return config, usagef("--nfs-allow needs --nfs-listen")
	case !c.IsSet("nfs-listen"):
		return config, nil
	}
	if config.Listen, err = netip.ParseAddrPort(c.String("nfs-listen")); err != nil {
		return config, usagef("--nfs-listen takes IP:PORT, such as 127.0.0.1:2049, not %q", c.String("nfs-listen"))
	}
	for _, list := range c.StringSlice("nfs-allow") {
		for text := range strings.SplitSeq(list, ",") {
			hosts, err := netip.ParsePrefix(text)
			if err != nil {
				return config, usagef("--nfs-allow takes a CIDR, such as 10.1.2.0/24 or 10.1.2.3/32, not %q", text)
			}
			config.Allow = append(config.Allow, hosts)
		}
	}
	if errors.Is(config.Check(), nfs.ErrNeedsAllow) {
		return config, usagef("--nfs-listen %s is not loopback, and NFSv3 has no login; name the hosts to trust with --nfs-allow CIDR", config.Listen)
	}
	return config, nil
}

// nfsArguments returns no dir for --nfs-listen.
func nfsArguments(c *cli.Context) (warehouse, dir string, _ error) {
	switch {
	case c.IsSet("nfs-listen") && c.NArg() > 1:
		return "", "", usagef("--nfs-listen only serves, and takes no MOUNTPOINT")
	case c.IsSet("nfs-listen"):
		return c.Args().First(), "", nil
	case c.NArg() == 2:
		warehouse = c.Args().First()
	}
	if err := needArgs(c, 1, 2); err != nil {
		return "", "", err
	}
	if dir = c.Args().Get(c.NArg() - 1); dir == "" {
		return "", "", usagef("the MOUNTPOINT is empty")
	}
	return warehouse, dir, nil
}

// mountNFS is the mount command over NFS.
func mountNFS(c *cli.Context) error {
	config, err := nfsConfig(c)
	if err != nil {
		return err
	}
	warehouse, dir, err := nfsArguments(c)
	if err != nil {
		return err
	}
	if err := checkMountFlags(c, warehouse); err != nil {
		return err
	}
	if c.Bool("daemon") && !isDaemon() {
		return startDaemon(c)
	}
	return withApp(c, warehouse, func(a *app.App) error {
		shape, err := treeConfig(c)
		if err != nil {
			return err
		}
		config.Tree = a.TreeConfig(shape)
		return serveNFS(c, a, app.Absolute(dir), config, func() { announceRows(c, config.Tree, dir) })
	})
}

// serveNFS serves until a signal or an unmount. Unless dir is empty, it mounts the export there and calls mounted.
func serveNFS(c *cli.Context, a *app.App, dir string, config nfs.Config, mounted func()) (err error) {
	if dir != "" {
		// Prepare comes first, as it clears a dead mount that a stat would wait for.
		if dir, err = mountpoint.Prepare(dir); err != nil {
			return err
		}
		if err := a.CheckMountpoint(dir, ""); err != nil {
			return err
		}
	}
	ctx, end, err := operate(c, a)
	if err != nil {
		return err
	}
	defer end()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server, err := nfs.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close(context.WithoutCancel(ctx))) }()
	export, name := exportFor(server, runtime.GOOS), dir
	if dir == "" {
		name = fmt.Sprint("nfs-", server.Addr().Port())
		slog.Info("serving NFS, read-only", "address", server.Addr())
		printMountCommands(c, server)
	} else {
		if err := export.Mount(ctx, dir, c.StringSlice("kernel-option")); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, unmountNFS(export, dir)) }()
		slog.Info("mounted read-only, over NFS", "mountpoint", dir)
		mounted()
	}
	// With no other host to serve, an export that was unmounted is of no more use.
	if len(config.Allow) == 0 {
		go func() {
			awaitUnmount(ctx, export, dir != "")
			stop()
		}()
	}
	go app.ReturnMemory(ctx.Done())
	if err := announceReady(c, name); err != nil {
		return err
	}
	<-ctx.Done()
	notifySystemd("STOPPING=1")
	return nil
}

func exportFor(server *nfs.Server, system string) mountpoint.NFS {
	return mountpoint.NFS{Server: server.Addr(), Export: server.Export(system == "darwin")}
}

func printMountCommands(c *cli.Context, server *nfs.Server) {
	for _, client := range []struct{ system, title string }{{"linux", "Linux, as root"}, {"darwin", "macOS"}} {
		export := exportFor(server, client.system)
		source := shellQuote(export.Source())
		if export.Server.Addr().IsUnspecified() {
			source = "HOST:" + export.Export
		}
		fmt.Fprintf(c.App.Writer, "# On %s:\nmount -t nfs -o %s %s MOUNTPOINT\n", client.title, export.Options(client.system), source)
	}
}

// awaitUnmount returns once the export has been mounted on this machine and no longer is, or when ctx ends.
func awaitUnmount(ctx context.Context, export mountpoint.NFS, wasMounted bool) {
	ticker := time.NewTicker(mountPoll)
	defer ticker.Stop()
	for {
		mounted := export.Mounted()
		if wasMounted && !mounted {
			return
		}
		wasMounted = mounted
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// unmountClient is the unmount command for an NFS mount. Nothing is staged, and the daemon goes on if it serves other hosts.
func unmountClient(c *cli.Context, m control, pid int) error {
	daemon := mountpoint.FindDaemon(pid)
	if err := mountpoint.UnmountWhenIdle(m.dir, time.Second); err != nil {
		return fmt.Errorf("cannot unmount %s: %w", m.dir, err)
	}
	daemon.AwaitExit(c.Context, 4*mountPoll)
	return nil
}

// unmountNFS must come before the server's end, which would leave the mount to time out.
func unmountNFS(export mountpoint.NFS, dir string) error {
	if export.MountedOn(dir) && mountpoint.Unmount(dir) != nil {
		slog.Warn("the mount is in use; detaching it", "mountpoint", dir)
		if err := mountpoint.Detach(dir); err != nil {
			return fmt.Errorf("cannot unmount %s: %w", dir, err)
		}
	}
	slog.Info("unmounted", "mountpoint", dir)
	return nil
}
