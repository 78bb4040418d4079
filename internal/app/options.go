package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/app/stores"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
)

func (b *backend) warn(c *cli.Context, format string, args ...any) {
	fmt.Fprintln(c.App.ErrWriter, "paimonfs: warning:", b.scrub(fmt.Sprintf(format, args...)))
}

// addsData reports whether the command may write new files to the warehouse.
func addsData(c *cli.Context) bool {
	return c.Bool("writable") || c.Command.Name == "put" || c.Command.Name == "create"
}

func schemeOf(location string) string {
	scheme, _, _ := storage.Split(location)
	return scheme
}

// checkStorageOptions warns of each storage option that has no effect on a
// warehouse or table, nor on the other locations that the command may read.
// It refuses one that leaves new files without the encryption that it asks for.
func (b *backend) checkStorageOptions(c *cli.Context, location string) error {
	own := schemeOf(location)
	if err := storeconf.CheckEncryption(b.options, own); err != nil {
		return err
	}
	schemes := []string{own}
	for _, other := range slices.Concat(c.StringSlice("allow-uri"), c.Args().Slice()) {
		schemes = append(schemes, schemeOf(other))
	}
	// One file may serve several stores, each with its own encryption.
	encrypted := slices.ContainsFunc(slices.Collect(maps.Keys(b.options)), func(key string) bool {
		return storeconf.IsFor(key, own) && storeconf.AsksForEncryption(key, b.options[key])
	})
	for _, key := range storeconf.Unused(b.options, schemes...) {
		if addsData(c) && !encrypted && storeconf.AsksForEncryption(key, b.options[key]) {
			return fmt.Errorf("the option %s is for another store, so it would not encrypt what is written to %s; remove it if the data does not need it",
				key, b.scrub(location))
		}
		b.warnUnused(c, key)
	}
	return nil
}

// checkRESTStorageOptions is checkStorageOptions for tables that may be on any
// store. merged also has the server's options, which the user cannot mend: they
// get a word only if about encryption, and the store concerned refuses its tables.
func (b *backend) checkRESTStorageOptions(c *cli.Context, merged map[string]string) error {
	for _, key := range storeconf.Unused(merged, slices.Collect(maps.Keys(stores.Openers()))...) {
		_, given := b.options[key]
		switch encrypts := storeconf.AsksForEncryption(key, merged[key]); {
		case given && encrypts:
			return fmt.Errorf("paimonfs cannot do what the option %s asks of encryption; remove it if the data does not need it", key)
		case given:
			b.warnUnused(c, key)
		case encrypts:
			b.warn(c, "the REST catalog sets the option %q, which paimonfs cannot act on; tables on that store are refused", key)
		}
	}
	return nil
}

func (b *backend) warnUnused(c *cli.Context, key string) {
	if settings.Suggest(key) == "" { // or else it has had a warning as a misspelling
		b.warn(c, "the storage option %q has no effect here, and is ignored", key)
	}
}
