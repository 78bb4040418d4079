// Package jdbc is Paimon's JDBC catalog: the names of databases, tables and views
// are rows in PostgreSQL or MySQL, and each table is WAREHOUSE/DB.db/TABLE.
package jdbc

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/credential"
	"github.com/paimonfs/paimonfs/storage"
)

// Config is what Open needs.
type Config struct {
	// Options are Paimon's: uri, warehouse, jdbc.user, jdbc.password, catalog-key and so on.
	Options map[string]string
	// Files reaches the warehouse.
	Files *cache.Files
	// Timeout bounds one statement. Default 30 s.
	Timeout time.Duration
	// Start makes the catalog's SQL tables in a database that has none. Without it, such a database is refused.
	Start bool
	// WriterZone is that of the JVMs that write, by which they date their locks in PostgreSQL. Default UTC.
	WriterZone *time.Location
}

// Open connects to the database. The catalog is also an io.Closer, which the caller must close.
func Open(ctx context.Context, config Config) (catalog.Catalog, error) {
	options := maps.Clone(config.Options)
	warehouse := strings.TrimSpace(options["warehouse"])
	if warehouse == "" || options["uri"] == "" || config.Files == nil {
		return nil, errors.New("a JDBC catalog needs the options uri and warehouse")
	}
	address, err := parseURI(options)
	if err != nil {
		return nil, err
	}
	if scheme, _, _ := storage.Split(warehouse); scheme == "" {
		if warehouse, err = filepath.Abs(warehouse); err != nil {
			return nil, err
		}
	}
	options["warehouse"] = warehouse

	o := &metastore.Options{Values: options}
	monitor := metastore.NewMonitor("the JDBC catalog at "+address.String(), config.Timeout)
	r := &registry{
		key: cmp.Or(options["catalog-key"], "jdbc"), warehouse: warehouse, store: config.Files.Store(),
		syncProperties: o.Flag("sync-all-properties", true), lockKeyLength: o.Count("lock-key-max-length", 255),
	}
	connections := o.Count("client-pool-size", 4)
	connectors := credential.Hold(credential.From(ctx), options, func(options map[string]string, _ uint64) (driver.Connector, error) {
		current, err := parseURI(options)
		if err != nil {
			return nil, err
		}
		return current.dialect.connector(current, monitor.Timeout, cmp.Or(config.WriterZone, time.UTC))
	})
	first, _, err := connectors.Get()
	if err := cmp.Or(o.Err(), err); err != nil {
		return nil, err
	}
	r.db = &database{pool: sql.OpenDB(following{first, connectors}), dialect: address.dialect, monitor: monitor}
	r.db.pool.SetMaxOpenConns(connections)
	r.db.pool.SetMaxIdleConns(connections)
	r.db.pool.SetConnMaxIdleTime(time.Minute)
	if err := r.checkTables(ctx, config.Start); err != nil {
		if errors.Is(err, storage.ErrUnavailable) {
			err = fmt.Errorf("%w; check the kind of server, its host and its port in the option uri, and any properties about TLS", err)
		}
		return nil, errors.Join(err, r.Close())
	}
	return metastore.New(r, monitor, "jdbc", options, config.Files)
}

// following makes each new connection with the credentials that the config has then.
type following struct {
	driver.Connector
	held *credential.Holder[driver.Connector]
}

func (f following) Connect(ctx context.Context) (driver.Conn, error) {
	for attempt := 1; ; attempt++ {
		current, renew, err := f.held.Get()
		if err != nil {
			return nil, err
		}
		if conn, err := current.Connect(ctx); err == nil || attempt == 2 || !renew() {
			return conn, err
		}
	}
}
