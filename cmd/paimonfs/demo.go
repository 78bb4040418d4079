package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// The tours are printed with MNT replaced by the mountpoint, WAREHOUSE by its files, and PAIMONFS by this program.
const readingTour = `
A sample warehouse is mounted on MNT. Try:

  ls MNT/shop/orders
  cat MNT/shop/orders/README
  head -5 MNT/shop/orders/data.csv
  ls -l MNT/shop/orders/snapshots MNT/shop/orders/partitions
  wc -l MNT/shop/orders/at/snapshot/1/data.csv
  ls -lR MNT/media/photos/blobs
`

const nfsTour = readingTour + `  PAIMONFS unmount MNT

This mount is read-only, since it is over NFS. To write, use "paimonfs put" with -w WAREHOUSE,
or mount through FUSE, which on a Mac needs macFUSE: "brew install --cask macfuse".

`

const demoTour = readingTour + `  echo hello > MNT/media/photos/blobs/hello.txt
  printf 'id,name,city,since\n901,Ada,London,2026-01-31\n' > MNT/shop/customers/insert/new.csv
  PAIMONFS sync MNT
  cat MNT/shop/customers/data.csv MNT/media/photos/data.csv
  PAIMONFS unmount MNT

This mount has --allow-delete. "rm -r" of a table prints errors and leaves the table,
yet it does empty blobs/. Older snapshots still have the files, so copy them back:
"cp -r TABLE/at/snapshot/N/blobs/. TABLE/blobs/", with an N from "ls TABLE/snapshots".

`

func demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Usage: "mount a sample warehouse, with things to try", ArgsUsage: "[MOUNTPOINT]",
		Description: `The warehouse is made in a new temporary directory, and is writable.
Over NFS, as on a Mac without macFUSE, the mount is read-only.

Example:
   paimonfs demo --daemon ~/lake`,
		Flags: append([]cli.Flag{daemonFlag(), nfsFlag()}, logFlags()...),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 0, 1); err != nil {
				return err
			}
			if c.Bool("daemon") && !isDaemon() {
				return startDaemon(c)
			}
			return demo(c, cmp.Or(c.Args().First(), filepath.Join(os.TempDir(), "paimonfs-demo")))
		},
	}
}

func demo(c *cli.Context, dir string) error {
	_ = os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o755) // Prepare makes dir, or says what is wrong with it
	if _, err := mountpoint.Prepare(dir); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "paimonfs-sample-")
	if err != nil {
		return err
	}
	warehouse := filepath.Join(home, "warehouse")
	if err := os.Mkdir(warehouse, 0o755); err != nil {
		return err
	}
	return withApp(c, warehouse, func(a *app.App) error {
		if err := sample.Write(c.Context, a.Catalog()); err != nil {
			return fmt.Errorf("write the sample warehouse: %w", err)
		}
		announce := func(tour string) {
			program, _ := os.Executable()
			fmt.Fprint(c.App.Writer, strings.NewReplacer("MNT", shellQuote(dir), "PAIMONFS", shellQuote(program), "WAREHOUSE", shellQuote(warehouse)).Replace(tour))
			fmt.Fprintf(c.App.Writer, "Its files are in %s, and stay there.\n", warehouse)
			if !c.Bool("daemon") {
				fmt.Fprintln(c.App.Writer, "Use another terminal; Ctrl-C here unmounts.")
			}
		}
		shape := tree.Config{ListData: []string{"csv"}}
		if usesNFS(c, mountpoint.FUSEIsMissing()) {
			config, err := nfsConfig(c)
			if err != nil {
				return err
			}
			config.Tree = a.TreeConfig(shape)
			return serveNFS(c, a, app.Absolute(dir), config, func() { announce(nfsTour) })
		}
		shape.Writable, shape.AllowDelete, shape.StateDir = true, true, filepath.Join(home, "state")
		return serve(c, a, app.Absolute(dir), mountOptions(c, a.TreeConfig(shape)), func() { announce(demoTour) })
	})
}

func shellQuote(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$`*?[]{}()<>|&;!#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
