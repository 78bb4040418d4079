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

// demoTour is printed with MNT replaced by the mountpoint, and PAIMONFS by this program.
const demoTour = `
A sample warehouse is mounted on MNT. Try:

  ls MNT/shop/orders
  cat MNT/shop/orders/README
  head -5 MNT/shop/orders/data.csv
  ls -l MNT/shop/orders/snapshots MNT/shop/orders/partitions
  wc -l MNT/shop/orders/at/snapshot/1/data.csv
  ls -lR MNT/media/photos/blobs
  echo hello > MNT/media/photos/blobs/hello.txt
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

Example:
   paimonfs demo --daemon ~/lake`,
		Flags: append([]cli.Flag{daemonFlag()}, logFlags()...),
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
	_ = os.MkdirAll(dir, 0o755) // Prepare says what is wrong with it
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
		config := a.TreeConfig(tree.Config{ListData: []string{"csv"}, Writable: true, AllowDelete: true, StateDir: filepath.Join(home, "state")})
		return serve(c, a, app.Absolute(dir), mountOptions(c, config), func() {
			program, _ := os.Executable()
			fmt.Fprint(c.App.Writer, strings.NewReplacer("MNT", shellQuote(dir), "PAIMONFS", shellQuote(program)).Replace(demoTour))
			fmt.Fprintf(c.App.Writer, "Its files are in %s, and stay there.\n", warehouse)
			if !c.Bool("daemon") {
				fmt.Fprintln(c.App.Writer, "Use another terminal; Ctrl-C here unmounts.")
			}
		})
	})
}

func shellQuote(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$`*?[]{}()<>|&;!#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
