// Package hive is Paimon's Hive catalog: a Hive metastore holds the names and the
// locations of tables, and storage holds their schemas and snapshots.
package hive

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/table/access"
)

// Config is what Open needs.
type Config struct {
	// Options are Paimon's: uri, hive-conf-dir, warehouse and so on. Any key of hive-site.xml can be one.
	Options map[string]string
	// Files reaches the tables, which may be on several stores.
	Files *cache.Files
	// Timeout bounds each wait for the metastore. Default 30 s.
	Timeout time.Duration
	// AllowURI are prefixes under which a table may be, besides the warehouse and the catalog's own object store or HDFS.
	AllowURI []string
}

// Open connects to the metastore. The catalog is also an io.Closer, which the caller must close.
func Open(ctx context.Context, config Config) (catalog.Catalog, error) {
	if config.Files == nil {
		return nil, errors.New("a Hive catalog needs Files")
	}
	s, err := readSettings(config.Options)
	if err != nil {
		return nil, err
	}
	client, err := newClient(s, config.Options, config.Timeout)
	if err != nil {
		return nil, err
	}
	options := maps.Clone(config.Options)
	options["uri"], options["warehouse"] = s.uris, s.warehouse
	r := &registry{
		client: client, settings: s, store: config.Files.Store(),
		policy: &access.Policy{Roots: []string{s.warehouse}, Allow: config.AllowURI, Options: s.withFileSystems(options)},
	}
	if err := r.Ping(ctx); err != nil && !errors.Is(err, catalog.ErrDenied) {
		return nil, errors.Join(err, r.Close())
	}
	return metastore.New(r, client.monitor, "hive", options, config.Files)
}
