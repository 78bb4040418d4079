package fs_test

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/fs"
	"github.com/paimonfs/paimonfs/storage/local"
)

// This serves a local warehouse, read-only, until Ctrl-C or an unmount.
func ExampleMount() {
	serve := func(warehouse, mountpoint string) (err error) {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		c, err := cache.New(cache.Config{})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		catalog, err := filesystem.Open(ctx, map[string]string{"warehouse": warehouse}, c.Files(local.New()))
		if err != nil {
			return err
		}
		server, err := fs.Mount(ctx, mountpoint, fs.Options{Catalog: catalog, Cache: c})
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-server.Done():
		}
		return server.Close(context.Background())
	}
	if err := serve("/data/warehouse", "/mnt/lake"); err != nil {
		log.Fatal(err)
	}
}
