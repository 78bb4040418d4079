package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/fs"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
)

func daemonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "daemon", Usage: "run in the background, and return once the tree answers"}
}

func mountFlags() []cli.Flag {
	return treeFlags(layoutFlags(
		daemonFlag(),
		&cli.BoolFlag{Name: "writable", Usage: "commit files written under blobs/, and let mkdir make databases and tables"},
		&cli.BoolFlag{Name: "allow-delete", Usage: "with --writable, let rm remove committed files"},
		&cli.BoolFlag{Name: "hold-finder-files", Usage: "never commit .DS_Store and ._* files; set it when Macs write through a share"},
		&cli.StringFlag{Name: "state-dir", Usage: "stage writes in `DIR`, which must outlive a crash", DefaultText: "under $XDG_STATE_HOME/paimonfs"},
		&cli.StringFlag{Name: "staging-size", Usage: "make writers wait when `SIZE` is staged", DefaultText: "most of the free space there"},
		&cli.DurationFlag{Name: "ttl", Value: cache.DefaultTTL, Usage: "show others' commits within this time; raise it for tables that seldom change"},
		&cli.BoolFlag{Name: "allow-other", Usage: "let other users read the mount"},
		&cli.UintFlag{Name: "uid", Usage: "the user who owns every file, and alone may write", DefaultText: "yours"},
		&cli.UintFlag{Name: "gid", Usage: "the group of every file", DefaultText: "yours"},
		&cli.StringSliceFlag{Name: "kernel-option", Usage: "a mount option for the kernel, from fstab", Hidden: true},
	)...)
}

func mountCommand() *cli.Command {
	return &cli.Command{
		Name: "mount", Usage: "mount a catalog", ArgsUsage: "[WAREHOUSE] MOUNTPOINT",
		Description: `Runs in the foreground until Ctrl-C or "paimonfs unmount". The mount is read-only unless --writable.

Examples:
   paimonfs mount /data/warehouse ~/lake
   paimonfs mount --daemon --writable -o s3.region=eu-west-1 s3://bucket/warehouse ~/lake
   paimonfs mount --config paimon.yaml --root shop/orders ~/orders
   paimonfs mount --table hdfs://namenode:8020/warehouse/shop.db/orders ~/orders`,
		Flags: mountFlags(),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 1, 2); err != nil {
				return err
			}
			warehouse, dir := "", c.Args().Get(c.NArg()-1)
			if c.NArg() == 2 {
				warehouse = c.Args().First()
			}
			if err := checkMountFlags(c, warehouse); err != nil {
				return err
			}
			if c.Bool("daemon") && !isDaemon() {
				return startDaemon(c)
			}
			return withBackend(c, warehouse, func(b *backend) error {
				opts, err := b.mountOptions(c)
				if err != nil {
					return err
				}
				return b.serve(c, absolute(dir), opts, func() {})
			})
		},
	}
}

func checkMountFlags(c *cli.Context, warehouse string) error {
	switch {
	case c.Bool("allow-delete") && !c.Bool("writable"):
		return usagef("--allow-delete needs --writable")
	case c.Bool("hold-finder-files") && !c.Bool("writable"):
		return usagef("--hold-finder-files needs --writable")
	case c.Bool("writable") && c.String("layout") == "raw":
		return usagef("--layout raw is always read-only, and cannot go with --writable")
	case c.String("table") != "" && warehouse != "":
		return usagef("give either a warehouse or --table")
	}
	return nil
}

func (b *backend) mountOptions(c *cli.Context) (fs.Options, error) {
	config, err := b.treeConfig(c)
	if err != nil {
		return fs.Options{}, err
	}
	opts := fs.Options{
		Catalog: b.catalog, Table: b.table, Cache: b.cache, Status: b.status, CheckHealth: b.health.refresh,
		Root: config.Root, RawLayout: config.RawLayout, ListData: config.ListData, AllowURI: config.AllowURI,
		WriterZone: config.WriterZone,
		Writable:   c.Bool("writable"), AllowDelete: c.Bool("allow-delete"), HoldFinderFiles: c.Bool("hold-finder-files"),
		AllowOther: c.Bool("allow-other"), MountOptions: c.StringSlice("kernel-option"),
		Owner: &fs.Owner{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())},
	}
	if c.IsSet("uid") {
		opts.Owner.UID = uint32(c.Uint("uid"))
	}
	if c.IsSet("gid") {
		opts.Owner.GID = uint32(c.Uint("gid"))
	}
	if opts.Writable {
		opts.StateDir = cmp.Or(absolute(c.String("state-dir")), defaultStateDir(b.options, cleanLocation(c.String("table")), opts.Root))
	}
	opts.StagingSize, err = sizeFlag(c, "staging-size")
	return opts, err
}

// serve mounts, calls ready, and returns once the tree is unmounted and what was staged is committed.
func (b *backend) serve(c *cli.Context, dir string, opts fs.Options, ready func()) error {
	if err := b.checkOutside(dir, opts); err != nil {
		return err
	}
	// mount -a knows an fstab entry that is already mounted by its source.
	opts.Source = mask.Value("warehouse", b.source())
	hangup := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(hangup, syscall.SIGHUP)
	}
	// A log that nobody reads any more must not end the mount.
	signal.Ignore(syscall.SIGPIPE)

	server, err := fs.Mount(c.Context, dir, opts)
	if err != nil {
		return err
	}
	if opts.Writable {
		slog.Info("mounted", "mountpoint", dir, "state-dir", opts.StateDir)
	} else {
		slog.Info("mounted read-only; --writable allows changes", "mountpoint", dir)
	}
	go returnMemory(server.Done())
	ready()
	if err = announceReady(c, dir); err == nil {
		select {
		case <-c.Done():
		case <-hangup:
		case <-server.Done():
		}
	}
	notifySystemd("STOPPING=1")

	ctx, stop := signal.NotifyContext(context.WithoutCancel(c.Context), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	closeErr := awaitCommits(ctx, server.Close, server.Pending, func(progress string) {
		slog.Info(progress + "; a second signal leaves them staged")
	})
	if closeErr != nil {
		return closeErr
	}
	slog.Info("unmounted", "mountpoint", dir)
	return err
}

func (b *backend) source() string {
	if b.table != nil {
		return b.table.Info().Location
	}
	return b.options["warehouse"]
}

// checkOutside refuses a mount that would hide what it needs, and so wait on itself.
func (b *backend) checkOutside(dir string, opts fs.Options) error {
	source := b.source()
	if path, isLocal := storage.LocalPath(source); isLocal {
		source = path
	}
	needed := []string{source, b.cacheDir, opts.StateDir}
	if i := slices.IndexFunc(needed, func(path string) bool { return filepath.IsAbs(path) && within(path, dir) }); i >= 0 {
		return fmt.Errorf("a mount on %s would hide %s, which it needs; choose another mountpoint", dir, needed[i])
	}
	return nil
}

func within(path, dir string) bool {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
