package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// BlobSources returns the store that reads the URIs whose bytes go into a table's BLOBs, as
// Paimon's BlobDescriptorReaderFactory chooses it. The catalog's options override the table's.
func (a *App) BlobSources(ctx context.Context, table *spec.Schema) (storage.Store, error) {
	merged := &spec.Schema{Options: map[string]string{}}
	maps.Copy(merged.Options, table.Options)
	maps.Copy(merged.Options, a.config.Options)
	if name := options.BlobSourceTable.Trimmed(merged); name != "" {
		store, err := a.storeOf(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("%s=%s: %w", options.BlobSourceTable, name, err)
		}
		return store, nil
	}
	own := map[string]string{}
	for key, value := range merged.Options {
		if rest, ok := strings.CutPrefix(key, options.BlobSourcePrefix); ok && key != options.BlobSourceTable.String() {
			own[rest] = value
		}
	}
	if len(own) == 0 {
		return a.Store(), nil
	}
	// None of the catalog's options is added: its keys are not for an endpoint that a table names.
	a.config.Secrets.Add(own)
	return a.router.Store(own), nil
}

// storeOf returns the store of the table DB.TABLE, with that table's credentials.
func (a *App) storeOf(ctx context.Context, name string) (storage.Store, error) {
	database, object, qualified := strings.Cut(name, ".")
	switch {
	case a.catalog == nil:
		return nil, errors.New("no catalog is open in which to find that table")
	case !qualified:
		return nil, errors.New("that is not DB.TABLE")
	}
	table, err := a.catalog.Table(ctx, catalog.Identifier{Database: database, Object: object})
	if err == nil {
		err = table.Authorize(ctx)
	}
	if err != nil {
		return nil, err
	}
	return table.Files().Store(), nil
}
