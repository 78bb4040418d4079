// Package metastore is a catalog whose names are in a server and whose tables are in
// storage, as Paimon's HiveCatalog and JdbcCatalog are. The server is a Registry.
package metastore

import (
	"context"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
)

// Registry is the server of a Catalog. It caches nothing, and is safe for concurrent
// use. Names match exactly, even where the server ignores case. Errors match those of
// package catalog or, if the outcome is unknown, storage.ErrUnavailable.
type Registry interface {
	Databases(ctx context.Context) ([]string, error)
	Database(ctx context.Context, name string) (catalog.Database, error)
	CreateDatabase(ctx context.Context, name string) error
	// DropDatabase fails with catalog.ErrNotEmpty if it holds anything, shown or not.
	DropDatabase(ctx context.Context, name string) error

	// Tables and Views list a database that exists, in any order.
	Tables(ctx context.Context, database string) ([]Entry, error)
	Views(ctx context.Context, database string) ([]string, error)
	Table(ctx context.Context, id catalog.Identifier) (Entry, error)
	View(ctx context.Context, id catalog.Identifier) (catalog.View, error)

	// Locate returns the directory that an entry's location stands for, or refuses it.
	Locate(entry Entry) (string, error)

	// NewEntry says where a new table goes, or why it cannot be made. It changes nothing.
	NewEntry(ctx context.Context, id catalog.Identifier, schema *spec.Schema) (Entry, error)
	// Register adds a table whose first schema is in storage.
	Register(ctx context.Context, entry Entry, schema *spec.Schema) error
	// Update replaces the server's copy of a table's columns and options.
	Update(ctx context.Context, id catalog.Identifier, schema *spec.Schema) error
	// AddPartitions registers those that are missing, if the server keeps this table's partitions.
	AddPartitions(ctx context.Context, id catalog.Identifier, schema *spec.Schema, partitions []catalog.Partition) error
	// Unregister removes a table's entry. With purge, the server may also delete its files.
	Unregister(ctx context.Context, id catalog.Identifier, purge bool) error
	// Rename moves the directory too, if the new name implies another.
	Rename(ctx context.Context, from Entry, to catalog.Identifier) error

	// NewLock returns Java's lock of an object name, not yet held.
	NewLock(id catalog.Identifier) Lock

	// Ping asks the server something small, outside its Monitor.
	Ping(ctx context.Context) error
	Close() error
}

// Entry is what a server knows of a table.
type Entry struct {
	ID        catalog.Identifier
	Location  string // as the server spells it
	External  bool   // its files outlive it
	Owner     string
	CreatedAt time.Time // zero if unknown
}

// DatabaseError says something of a database, such as catalog.ErrNotFound.
func DatabaseError(name string, cause error) error { return fmt.Errorf("database %q %w", name, cause) }

// TableError is DatabaseError for a table.
func TableError(id catalog.Identifier, cause error) error {
	return fmt.Errorf("table %s %w", id, cause)
}
