package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	inCatalog  = " WHERE catalog_key = ?"
	inDatabase = inCatalog + " AND database_name = ?"
	ofTable    = inDatabase + " AND table_name = ?"
)

// registry implements metastore.Registry. MySQL may ignore case and trailing spaces in
// a comparison, and storage does not; so each name that is looked up is also selected and compared here.
type registry struct {
	db             *database
	store          storage.Store
	key            string // catalog-key
	warehouse      string
	syncProperties bool
	lockKeyLength  int
}

// databases returns the names in the three SQL tables that can make a database exist.
func (r *registry) databases(ctx context.Context, where statement, args ...any) ([]string, error) {
	const from = "SELECT DISTINCT database_name FROM "
	withProperties, err := r.db.query(ctx, from+"paimon_database_properties"+where, args...)
	if err != nil {
		return nil, err
	}
	withTables, err := r.db.query(ctx, from+"paimon_tables"+where, args...)
	if err != nil {
		return nil, err
	}
	withViews, _, err := r.db.queryOptional(ctx, from+"paimon_views"+where, args...)
	return slices.Concat(withProperties, withTables, withViews), err
}

func (r *registry) Databases(ctx context.Context) ([]string, error) {
	return r.databases(ctx, inCatalog, r.key)
}

// Database ignores the property location, as Java does when it looks for a table.
func (r *registry) Database(ctx context.Context, name string) (catalog.Database, error) {
	names, err := r.databases(ctx, inDatabase, r.key, name)
	if err == nil && !slices.Contains(names, name) {
		err = metastore.DatabaseError(name, catalog.ErrNotFound)
	}
	return catalog.Database{Name: name, Location: metastore.DatabaseDir(r.warehouse, name)}, err
}

func (r *registry) CreateDatabase(ctx context.Context, name string) error {
	const insert = "INSERT INTO paimon_database_properties (catalog_key, database_name, property_key, property_value) VALUES (?, ?, ?, ?)"
	err := r.db.transact(ctx, func(t *transaction) error {
		if err := t.exec(insert, r.key, name, "exists", "true"); err != nil {
			return err
		}
		return t.exec(insert, r.key, name, "location", metastore.DatabaseDir(r.warehouse, name))
	})
	if errors.Is(err, catalog.ErrExists) {
		return metastore.DatabaseError(name, catalog.ErrExists)
	}
	return err
}

// DropDatabase deletes only properties, so a table that is created meanwhile keeps its database.
func (r *registry) DropDatabase(ctx context.Context, name string) error {
	tables, err := r.Tables(ctx, name)
	if err != nil {
		return err
	}
	if views, err := r.Views(ctx, name); err != nil {
		return err
	} else if len(tables)+len(views) > 0 {
		return metastore.DatabaseError(name, catalog.ErrNotEmpty)
	}
	return r.db.exec(ctx, "DELETE FROM paimon_database_properties"+inDatabase, r.key, name)
}

func (r *registry) entry(id catalog.Identifier) metastore.Entry {
	return metastore.Entry{ID: id, Location: storage.Join(metastore.DatabaseDir(r.warehouse, id.Database), id.Object)}
}

func (r *registry) Locate(entry metastore.Entry) (string, error) { return entry.Location, nil }

func (r *registry) Tables(ctx context.Context, database string) ([]metastore.Entry, error) {
	names, err := r.db.query(ctx, "SELECT table_name FROM paimon_tables"+inDatabase, r.key, database)
	entries := make([]metastore.Entry, len(names))
	for i, name := range names {
		entries[i] = r.entry(catalog.Identifier{Database: database, Object: name})
	}
	return entries, err
}

func (r *registry) Table(ctx context.Context, id catalog.Identifier) (metastore.Entry, error) {
	names, err := r.db.query(ctx, "SELECT CONCAT(database_name, '/', table_name) FROM paimon_tables"+ofTable, r.key, id.Database, id.Object)
	if err == nil && !slices.Contains(names, id.Database+"/"+id.Object) {
		err = metastore.TableError(id, catalog.ErrNotFound)
	}
	return r.entry(id), err
}

func (r *registry) Views(ctx context.Context, database string) ([]string, error) {
	names, _, err := r.db.queryOptional(ctx, "SELECT view_name FROM paimon_views"+inDatabase, r.key, database)
	return names, err
}

func (r *registry) View(ctx context.Context, id catalog.Identifier) (catalog.View, error) {
	documents, err := r.db.query(ctx, "SELECT view_schema FROM paimon_views"+inDatabase+" AND view_name = ?", r.key, id.Database, id.Object)
	if err != nil {
		return catalog.View{}, err
	}
	if len(documents) == 0 {
		return catalog.View{}, fmt.Errorf("view %s %w", id, catalog.ErrNotFound)
	}
	var schema struct{ Query string }
	if err := json.Unmarshal([]byte(documents[0]), &schema); err != nil {
		return catalog.View{}, &catalog.MetadataError{Location: "paimon_views, for view " + id.String(), Err: err}
	}
	return catalog.View{Query: schema.Query, JSON: []byte(documents[0])}, nil
}

func (r *registry) NewEntry(ctx context.Context, id catalog.Identifier, schema *spec.Schema) (metastore.Entry, error) {
	if options.Path.IsSet(schema) {
		return metastore.Entry{}, fmt.Errorf("the schema %w: a JDBC catalog chooses a table's path itself; remove the option path", catalog.ErrInvalid)
	}
	if _, err := r.Database(ctx, id.Database); err != nil {
		return metastore.Entry{}, err
	}
	tables, err := r.db.query(ctx, "SELECT table_name FROM paimon_tables"+ofTable, r.key, id.Database, id.Object)
	if err != nil {
		return metastore.Entry{}, err
	}
	views, _, err := r.db.queryOptional(ctx, "SELECT view_name FROM paimon_views"+inDatabase+" AND view_name = ?", r.key, id.Database, id.Object)
	switch taken := slices.Concat(tables, views); {
	case slices.Contains(taken, id.Object):
		err = metastore.TableError(id, catalog.ErrExists)
	case len(taken) > 0:
		err = fmt.Errorf("the name %s %w: %s cannot tell it from %q", id, catalog.ErrInvalid, r.db.monitor.Server, taken[0])
	}
	return r.entry(id), err
}

// change is a transaction on one table's rows. It is told whether to keep paimon_table_properties in step.
func (r *registry) change(ctx context.Context, id catalog.Identifier, change func(t *transaction, properties bool) error) (err error) {
	properties := false
	if r.syncProperties {
		if _, properties, err = r.db.queryOptional(ctx, "SELECT property_key FROM paimon_table_properties"+ofTable, r.key, id.Database, id.Object); err != nil {
			return err
		}
	}
	return r.db.transact(ctx, func(t *transaction) error { return change(t, properties) })
}

func (r *registry) setProperties(t *transaction, id catalog.Identifier, properties map[string]string) error {
	const insert = "INSERT INTO paimon_table_properties (catalog_key, database_name, table_name, property_key, property_value) VALUES (?, ?, ?, ?, ?)"
	if err := t.exec("DELETE FROM paimon_table_properties"+ofTable, r.key, id.Database, id.Object); err != nil {
		return err
	}
	for key, value := range properties {
		if err := t.exec(insert, r.key, id.Database, id.Object, key, value); errors.Is(err, catalog.ErrExists) {
			return fmt.Errorf("the option %q %w: %s cannot tell it from another", key, catalog.ErrInvalid, r.db.monitor.Server)
		} else if err != nil {
			return fmt.Errorf("copy the option %s (sync-all-properties): %w", key, err)
		}
	}
	return nil
}

func (r *registry) Register(ctx context.Context, entry metastore.Entry, schema *spec.Schema) error {
	id := entry.ID
	return r.change(ctx, id, func(t *transaction, properties bool) error {
		err := t.exec("INSERT INTO paimon_tables (catalog_key, database_name, table_name) VALUES (?, ?, ?)", r.key, id.Database, id.Object)
		if errors.Is(err, catalog.ErrExists) {
			return metastore.TableError(id, catalog.ErrExists)
		}
		if err != nil || !properties {
			return err
		}
		return r.setProperties(t, id, metastore.Properties(schema))
	})
}

func (r *registry) Update(ctx context.Context, id catalog.Identifier, schema *spec.Schema) error {
	return r.change(ctx, id, func(t *transaction, properties bool) error {
		if !properties {
			return nil
		}
		return r.setProperties(t, id, metastore.Properties(schema))
	})
}

// AddPartitions has nothing to do: a JDBC catalog keeps none.
func (r *registry) AddPartitions(context.Context, catalog.Identifier, *spec.Schema, []catalog.Partition) error {
	return nil
}

func (r *registry) Unregister(ctx context.Context, id catalog.Identifier, _ bool) error {
	return r.change(ctx, id, func(t *transaction, properties bool) error {
		count, err := t.count("DELETE FROM paimon_tables"+ofTable, r.key, id.Database, id.Object)
		if err == nil && count == 0 {
			return metastore.TableError(id, catalog.ErrNotFound)
		}
		if err != nil || !properties {
			return err
		}
		return r.setProperties(t, id, nil)
	})
}

// Rename moves the directory inside the transaction, so that a store that refuses leaves the rows as they were.
func (r *registry) Rename(ctx context.Context, from metastore.Entry, to catalog.Identifier) error {
	const rename = " SET database_name = ?, table_name = ?" + ofTable
	args, target, moved := []any{to.Database, to.Object, r.key, from.ID.Database, from.ID.Object}, r.entry(to).Location, false
	ctx = context.WithoutCancel(ctx)
	err := r.change(ctx, from.ID, func(t *transaction, properties bool) error {
		count, err := t.count("UPDATE paimon_tables"+rename, args...)
		switch {
		case errors.Is(err, catalog.ErrExists):
			return metastore.TableError(to, catalog.ErrExists)
		case err == nil && count == 0:
			return metastore.TableError(from.ID, catalog.ErrNotFound)
		case err == nil && properties:
			err = t.exec("UPDATE paimon_table_properties"+rename, args...)
		}
		if err == nil {
			err = r.store.Mkdir(ctx, metastore.DatabaseDir(r.warehouse, to.Database))
		}
		if err == nil {
			err = r.store.Rename(ctx, from.Location, target)
		}
		if moved = err == nil; errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("the directory of %w", metastore.TableError(to, catalog.ErrExists))
		}
		return err
	})
	if err != nil && moved {
		return fmt.Errorf("the files of table %s are now at %s; if it still has its old name, move them back: %w", from.ID, target, err)
	}
	return err
}
