package main

import (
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
	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func daemonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "daemon", Usage: "run in the background, and return once the tree answers"}
}

func mountFlags() []cli.Flag {
	return append(treeFlags(layoutFlags(
		daemonFlag(),
		&cli.BoolFlag{Name: "writable", Usage: "commit files written to insert/ and blobs/, and let mkdir make databases and tables"},
		&cli.BoolFlag{Name: "allow-delete", Usage: "with --writable, let rm remove committed files, and overwrite/ and delete/ remove rows"},
		&cli.BoolFlag{Name: "hold-finder-files", Usage: "never commit .DS_Store and ._* files; set it when Macs write through a share"},
		&cli.StringFlag{Name: "state-dir", Usage: "stage writes in `DIR`, which must outlive a crash", DefaultText: "under $XDG_STATE_HOME/paimonfs"},
		&cli.StringFlag{Name: "staging-size", Usage: "make writers wait when `SIZE` is staged", DefaultText: "most of the free space there"},
		&cli.DurationFlag{Name: "ttl", Value: cache.DefaultTTL, Usage: "show others' commits within this time; raise it for tables that seldom change"},
		&cli.BoolFlag{Name: "allow-other", Usage: "let other users read the mount"},
		&cli.UintFlag{Name: "uid", Usage: "the user who owns every file, and alone may write", DefaultText: "yours"},
		&cli.UintFlag{Name: "gid", Usage: "the group of every file", DefaultText: "yours"},
		&cli.BoolFlag{Name: "ino32", Usage: "keep inode numbers within 32 bits, for old programs that fail with EOVERFLOW"},
		&cli.StringFlag{Name: "metrics", Usage: "serve Prometheus's /metrics, and /healthz, on `HOST:PORT`"},
		&cli.StringSliceFlag{Name: "kernel-option", Usage: "a mount option for the kernel, from fstab", Hidden: true},
	)...), nfsFlags()...)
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
			if usesNFS(c, mountpoint.FUSEIsMissing()) {
				return mountNFS(c)
			}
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
			return withApp(c, warehouse, func(a *app.App) error {
				config, err := treeConfig(c)
				if err != nil {
					return err
				}
				config = a.TreeConfig(config)
				return serve(c, a, app.Absolute(dir), mountOptions(c, config), func() { announceRows(c, config, dir) })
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
	case c.Bool("writable") && !slices.Contains([]string{"", "tree"}, c.String("layout")):
		return usagef("--layout %s is always read-only, and cannot go with --writable", c.String("layout"))
	case c.String("table") != "" && warehouse != "":
		return usagef("give either a warehouse or --table")
	}
	return nil
}

// announceRows prints how to reach a table's rows, which ls may not show.
func announceRows(c *cli.Context, config tree.Config, dir string) {
	table := shellQuote(filepath.Clean(dir))
	switch root := strings.Trim(config.Root, "/"); {
	case config.Table != nil || strings.Contains(root, "/"):
	case root != "":
		table += "/TABLE"
	default:
		table += "/DB/TABLE"
	}
	line := fmt.Sprintf("for a table's rows, open %s/data.csv, or list parts/csv/ beside it; its README has the rest", table)
	switch {
	case config.RawLayout:
		line = fmt.Sprintf("%s/ is the storage directory; for the rows, mount without --layout raw", table)
	case config.PartsLayout != "":
		line = fmt.Sprintf("the rows are the files %s/*.%s", table, config.PartsLayout)
	}
	if c.String("log-format") == "json" && c.String("log-file") == "" && !isDaemon() {
		slog.Info(line) // standard error is the log, and takes only JSON
		return
	}
	fmt.Fprintln(c.App.ErrWriter, "paimonfs:", line)
}

// mountOptions adds the flags that only FUSE has to a tree's configuration.
func mountOptions(c *cli.Context, config tree.Config) fs.Options {
	return fs.Options{
		Catalog: config.Catalog, Table: config.Table, Cache: config.Cache, Status: config.Status, CheckHealth: config.CheckHealth,
		Root: config.Root, RawLayout: config.RawLayout, PartsLayout: config.PartsLayout,
		ListData: config.ListData, AllowURI: config.AllowURI, WriterZone: config.WriterZone,
		Writable: config.Writable, AllowDelete: config.AllowDelete, HoldFinderFiles: config.HoldFinderFiles,
		StateDir: config.StateDir, StagingSize: config.StagingSize,
		Ino32: c.Bool("ino32"), AllowOther: c.Bool("allow-other"), MountOptions: c.StringSlice("kernel-option"),
		Owner: ownerFlags(c),
	}
}

func ownerFlags(c *cli.Context) *fs.Owner {
	owner := &fs.Owner{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	if c.IsSet("uid") {
		owner.UID = uint32(c.Uint("uid"))
	}
	if c.IsSet("gid") {
		owner.GID = uint32(c.Uint("gid"))
	}
	return owner
}

// serve mounts, calls ready, and returns once the tree is unmounted and what was staged is committed.
func serve(c *cli.Context, a *app.App, dir string, opts fs.Options, ready func()) error {
	if err := a.CheckMountpoint(dir, opts.StateDir); err != nil {
		return err
	}
	// mount -a knows an fstab entry that is already mounted by its source.
	opts.Source = mask.Value("warehouse", a.Source())
	running, end, err := operate(c, a)
	if err != nil {
		return err
	}
	defer end()
	server, err := fs.Mount(running, dir, opts)
	if err != nil {
		return err
	}
	if opts.Writable {
		slog.Info("mounted", "mountpoint", dir, "state-dir", opts.StateDir)
	} else {
		slog.Info("mounted read-only; --writable allows changes", "mountpoint", dir)
	}
	go app.ReturnMemory(server.Done())
	ready()
	if err = announceReady(c, dir); err == nil {
		select {
		case <-running.Done():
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
