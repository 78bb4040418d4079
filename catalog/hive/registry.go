package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	inputFormat  = "org.apache.paimon.hive.mapred.PaimonInputFormat"
	outputFormat = "org.apache.paimon.hive.mapred.PaimonOutputFormat"

	// locationProperty holds a location under location-in-properties. Like Paimon's Hive connector, we read it even without that option.
	locationProperty = "paimon_location"
	externalTable    = "EXTERNAL_TABLE"
)

// registry implements metastore.Registry. This file has its reads.
type registry struct {
	*client
	settings *settings
	store    storage.Store
	policy   *access.Policy

	beforeHive23 atomic.Bool
}

// isHiveName is false of what the metastore would take for another name: it folds case, trims, and reads "@catalog#database".
func isHiveName(name string) bool {
	return name == strings.ToLower(strings.TrimSpace(name)) && !strings.HasPrefix(name, "@")
}

func (r *registry) Ping(ctx context.Context) error {
	_, err := r.uncounted(ctx, getDatabase, record{1: "default"})
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	return err
}

func (r *registry) Close() error {
	r.close()
	return nil
}

func (r *registry) Databases(ctx context.Context) ([]string, error) {
	result, err := r.call(ctx, getAllDatabases, record{})
	return thriftvalue.Items[string](result, returned), err
}

// databaseLocation returns the directory of a database's new tables, which nobody has checked.
func (r *registry) databaseLocation(ctx context.Context, name string) (string, error) {
	if !isHiveName(name) {
		return "", metastore.DatabaseError(name, catalog.ErrNotFound)
	}
	result, err := r.call(ctx, getDatabase, record{1: name})
	if errors.Is(err, catalog.ErrNotFound) {
		// Before Hive 4, that is also the answer when the metastore's own database fails.
		names, listErr := r.Databases(ctx)
		if listErr == nil && slices.Contains(names, name) {
			listErr = r.monitor.Unavailable(fmt.Errorf("it lists the database %q, and cannot describe it", name))
		}
		return "", cmp.Or(listErr, metastore.DatabaseError(name, catalog.ErrNotFound))
	}
	database := result.Struct(returned)
	given := cmp.Or(database.Properties(databaseParameters)[locationProperty], database.Text(databaseLocation))
	return cmp.Or(given, metastore.DatabaseDir(r.settings.warehouse, name)), err
}

// Database has no location unless the user trusts it, since a mount of the database trusts all that is below.
func (r *registry) Database(ctx context.Context, name string) (catalog.Database, error) {
	location, err := r.databaseLocation(ctx, name)
	return catalog.Database{Name: name, Location: r.policy.Trusted(location)}, err
}

func (r *registry) Locate(entry metastore.Entry) (string, error) {
	return r.policy.Location(entry.ID, entry.Location)
}

// eitherAPI calls the method that this metastore has, and returns a struct whose field 1 is the value.
func (r *registry) eitherAPI(ctx context.Context, current, old method, database string, names any) (record, error) {
	if !r.beforeHive23.Load() {
		// Without the capability, one transactional table of Hive's own would fail the whole call.
		result, err := r.call(ctx, current, record{1: record{1: database, 2: names, 3: record{1: thriftvalue.ListOf(insertOnlyTables)}}})
		if !errors.Is(err, errNoMethod) {
			return result.Struct(returned), err
		}
	}
	result, err := r.call(ctx, old, record{1: database, 2: names})
	r.beforeHive23.Store(!errors.Is(err, errNoMethod))
	return record{1: result[returned]}, err
}

// hiveTable finds a table or view of any kind.
func (r *registry) hiveTable(ctx context.Context, id catalog.Identifier) (record, error) {
	if !isHiveName(id.Database) || !isHiveName(id.Object) {
		return nil, metastore.TableError(id, catalog.ErrNotFound)
	}
	result, err := r.eitherAPI(ctx, getTable, oldGetTable, id.Database, id.Object)
	if errors.Is(err, catalog.ErrNotFound) {
		err = metastore.TableError(id, catalog.ErrNotFound)
	}
	return result.Struct(1), err
}

func (r *registry) paimonTable(ctx context.Context, id catalog.Identifier) (record, error) {
	table, err := r.hiveTable(ctx, id)
	if err == nil && !isPaimon(table) {
		err = fmt.Errorf("%w as a Paimon table", metastore.TableError(id, catalog.ErrNotFound))
	}
	return table, err
}

func isPaimon(table record) bool {
	descriptor := table.Struct(tableStorage)
	return descriptor.Text(storageInputFormat) == inputFormat && descriptor.Text(storageOutputFormat) == outputFormat
}

func (r *registry) entryOf(table record) metastore.Entry {
	id, parameters := catalog.Identifier{Database: table.Text(tableDatabase), Object: table.Text(tableName)}, table.Properties(tableParameters)
	isSet := func(key string) bool { return strings.EqualFold(parameters[key], "true") }
	entry := metastore.Entry{
		ID: id, Owner: table.Text(tableOwner),
		Location: cmp.Or(parameters[locationProperty], table.Struct(tableStorage).Text(storageLocation),
			storage.Join(metastore.DatabaseDir(r.settings.warehouse, id.Database), id.Object)),
		// Hive 4 records a managed table as an external one that it purges.
		External: table.Text(tableType) == externalTable && (!isSet("TRANSLATED_TO_EXTERNAL") || !isSet("external.table.purge")),
	}
	if seconds := thriftvalue.Get[int32](table, tableCreateTime); seconds > 0 {
		entry.CreatedAt = time.Unix(int64(seconds), 0)
	}
	return entry
}

func (r *registry) Table(ctx context.Context, id catalog.Identifier) (metastore.Entry, error) {
	table, err := r.paimonTable(ctx, id)
	return r.entryOf(table), err
}

func (r *registry) Tables(ctx context.Context, database string) ([]metastore.Entry, error) {
	result, err := r.call(ctx, getAllTables, record{1: database})
	if err != nil {
		return nil, err
	}
	var entries []metastore.Entry
	for names := range slices.Chunk(thriftvalue.Items[string](result, returned), r.settings.batchSize) {
		batch, err := r.eitherAPI(ctx, getTables, oldGetTables, database, thriftvalue.ListOf(names...))
		if err != nil {
			return nil, err
		}
		for _, table := range thriftvalue.Items[record](batch, 1) {
			if isPaimon(table) {
				entries = append(entries, r.entryOf(table))
			}
		}
	}
	return entries, nil
}

// Views finds none: nothing tells Paimon's from Hive's own.
func (r *registry) Views(context.Context, string) ([]string, error) { return nil, nil }

func (r *registry) View(_ context.Context, id catalog.Identifier) (catalog.View, error) {
	return catalog.View{}, fmt.Errorf("view %s %w", id, catalog.ErrNotFound)
}
