package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/paimonfs/paimonfs/catalog"
)

// The SQL tables of Paimon's JdbcUtils. Every key starts with the same two columns.
const (
	keyColumns = "catalog_key VARCHAR(255) NOT NULL, database_name VARCHAR(255) NOT NULL, "

	createTables statement = "CREATE TABLE IF NOT EXISTS paimon_tables (" + keyColumns +
		"table_name VARCHAR(255) NOT NULL, PRIMARY KEY (catalog_key, database_name, table_name))"
	createDatabaseProperties statement = "CREATE TABLE IF NOT EXISTS paimon_database_properties (" + keyColumns +
		"property_key VARCHAR(255), property_value VARCHAR(1000), PRIMARY KEY (catalog_key, database_name, property_key))"
	createTableProperties statement = "CREATE TABLE IF NOT EXISTS paimon_table_properties (" + keyColumns +
		"table_name VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000), " +
		"PRIMARY KEY (catalog_key, database_name, table_name, property_key))"
	createViews statement = "CREATE TABLE IF NOT EXISTS paimon_views (" + keyColumns +
		"view_name VARCHAR(255) NOT NULL, view_schema TEXT NOT NULL, PRIMARY KEY (catalog_key, database_name, view_name))"
	createLocks = "CREATE TABLE IF NOT EXISTS paimon_distributed_locks (lock_id VARCHAR(%d) NOT NULL, " +
		"acquired_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL, expire_time_seconds BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY (lock_id))"

	// probe matches no row, since no name is empty.
	probe statement = "SELECT table_name FROM paimon_tables WHERE catalog_key = ? AND database_name = ?"
)

// checkTables keeps a wrong database or schema from passing for an empty catalog.
func (r *registry) checkTables(ctx context.Context, start bool) error {
	if _, found, err := r.db.queryOptional(ctx, probe, r.key, ""); found || err != nil {
		return err
	}
	if !start {
		return fmt.Errorf("%s %w: there is no SQL table paimon_tables; check the option uri, or start the catalog by creating a database",
			r.db.monitor.Server, catalog.ErrNotFound)
	}
	// paimon_tables is last, so that a start that is cut short is repeated.
	for _, create := range []statement{createDatabaseProperties, createViews, createTableProperties, createTables} {
		err := r.create(ctx, create)
		// Four columns of utf8mb4 are more than a key of MySQL can hold. Nothing reads that table.
		if err != nil && (create != createTableProperties || !errors.Is(err, errKeyTooLong)) {
			return fmt.Errorf("start the catalog: %w", err)
		}
	}
	return nil
}

// create makes an SQL table. In PostgreSQL, the loser of a race gets a duplicate key in spite of IF NOT EXISTS.
func (r *registry) create(ctx context.Context, create statement) error {
	if err := r.db.exec(ctx, create); !errors.Is(err, catalog.ErrExists) {
		return err
	}
	return nil
}

func (r *registry) Ping(ctx context.Context) error {
	_, err := r.db.column(ctx, probe, []any{r.key, ""})
	return err
}

func (r *registry) Close() error { return r.db.pool.Close() }
