package app

import (
	"fmt"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/app/stores"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
)

func schemeOf(location string) string {
	scheme, _, _ := storage.Split(location)
	return scheme
}

// checkStorageOptions warns of each storage option that has no effect on a
// warehouse or table, nor on the other locations that may be read.
// It refuses one that leaves new files without the encryption that it asks for.
func (a *App) checkStorageOptions(location string) error {
	own := schemeOf(location)
	if err := storeconf.CheckEncryption(a.config.Options, own); err != nil {
		return err
	}
	schemes := []string{own}
	for _, other := range a.config.OtherLocations {
		schemes = append(schemes, schemeOf(other))
	}
	// One file may serve several stores, each with its own encryption.
	encrypted := slices.ContainsFunc(slices.Collect(maps.Keys(a.config.Options)), func(key string) bool {
		return storeconf.IsFor(key, own) && storeconf.AsksForEncryption(key, a.config.Options[key])
	})
	for _, key := range storeconf.Unused(a.config.Options, schemes...) {
		if a.config.AddsData && !encrypted && storeconf.AsksForEncryption(key, a.config.Options[key]) {
			return fmt.Errorf("the option %s is for another store, so it would not encrypt what is written to %s; remove it if the data does not need it",
				key, a.Scrub(location))
		}
		a.warnUnused(key)
	}
	return nil
}

// checkAnyStorageOptions is checkStorageOptions for tables that may be on any
// store. merged also has the server's options, which the user cannot change. Those
// get a warning only if they are about encryption; their store then refuses its tables.
func (a *App) checkAnyStorageOptions(merged map[string]string) error {
	for _, key := range storeconf.Unused(merged, slices.Collect(maps.Keys(stores.Openers()))...) {
		_, given := a.config.Options[key]
		switch encrypts := storeconf.AsksForEncryption(key, merged[key]); {
		case given && encrypts:
			return fmt.Errorf("paimonfs cannot do what the option %s asks of encryption; remove it if the data does not need it", key)
		case given:
			a.warnUnused(key)
		case encrypts:
			a.warn("the REST catalog sets the option %q, which paimonfs cannot act on; tables on that store are refused", key)
		}
	}
	return nil
}

func (a *App) warnUnused(key string) {
	if settings.Suggest(key) == "" { // or else it has had a warning as a misspelling
		a.warn("the storage option %q has no effect here, and is ignored", key)
	}
}
