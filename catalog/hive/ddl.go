package hive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

func checkNewName(name string) error {
	if !isHiveName(name) {
		return fmt.Errorf("the name %q %w: in Hive a name is in lower case, with no '@' before it and no space around it", name, catalog.ErrInvalid)
	}
	return nil
}

// qualified keeps the metastore from taking a local path for one on its default file system.
func qualified(location string) string {
	if scheme, _, _ := storage.Split(location); scheme == "" {
		return "file:" + location
	}
	return location
}

// owner is the user on whose behalf a database or table is made.
func (r *registry) owner(ctx context.Context) (string, error) {
	if r.login == nil {
		return r.settings.user, nil
	}
	login, release, err := r.login.Acquire(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	return shortName(login.Credentials.UserName()), nil
}

func (r *registry) CreateDatabase(ctx context.Context, name string) error {
	if err := checkNewName(name); err != nil {
		return err
	}
	owner, err := r.owner(ctx)
	if err != nil {
		return err
	}
	database := record{databaseName: name, databaseOwner: owner, databaseOwnerType: principalUser, databaseParameters: thriftvalue.Properties(nil)}
	r.setLocation(database, databaseParameters, database, databaseLocation, metastore.DatabaseDir(r.settings.warehouse, name))
	_, err = r.call(ctx, createDatabase, record{1: database})
	return err
}

// setLocation writes a location to a record's parameters or to the field that Hive reads, as location-in-properties says.
func (r *registry) setLocation(owner record, parametersField int16, descriptor record, locationField int16, location string) {
	if !r.settings.locationInProperties {
		descriptor[locationField] = qualified(location)
		return
	}
	parameters := owner.Properties(parametersField)
	parameters[locationProperty] = qualified(location)
	owner[parametersField] = thriftvalue.Properties(parameters)
}

func (r *registry) DropDatabase(ctx context.Context, name string) error {
	const deleteData, cascade = false, false
	_, err := r.call(ctx, dropDatabase, record{1: name, 2: deleteData, 3: cascade})
	return err
}

func (r *registry) NewEntry(ctx context.Context, id catalog.Identifier, schema *spec.Schema) (metastore.Entry, error) {
	if err := checkNewName(id.Object); err != nil {
		return metastore.Entry{}, err
	}
	dir, err := r.databaseLocation(ctx, id.Database)
	if err != nil {
		return metastore.Entry{}, err
	}
	switch table, err := r.hiveTable(ctx, id); {
	case err == nil && isPaimon(table):
		return metastore.Entry{}, metastore.TableError(id, catalog.ErrExists)
	case err == nil:
		return metastore.Entry{}, fmt.Errorf("the name %s %w: Hive has a table or view of that name, which is not Paimon's", id, catalog.ErrInvalid)
	case !errors.Is(err, catalog.ErrNotFound):
		return metastore.Entry{}, err
	}
	if options.Path.IsSet(schema) {
		return metastore.Entry{ID: id, Location: options.Path.Raw(schema), External: true}, nil
	}
	external := r.settings.external || strings.EqualFold(schema.Option("external", schema.Options["EXTERNAL"]), "true")
	return metastore.Entry{ID: id, Location: storage.Join(dir, id.Object), External: external}, nil
}

// Register makes the table that Java's HiveCatalog.createHiveTable makes.
func (r *registry) Register(ctx context.Context, entry metastore.Entry, schema *spec.Schema) error {
	owner, err := r.owner(ctx)
	if err != nil {
		return err
	}
	kind, now := "MANAGED_TABLE", int32(time.Now().Unix())
	parameters := r.parameters(schema)
	parameters["table_type"], parameters["storage_handler"] = "PAIMON", "org.apache.paimon.hive.PaimonStorageHandler"
	if entry.External {
		kind, parameters["EXTERNAL"] = externalTable, "TRUE"
	}
	descriptor := record{
		storageInputFormat: inputFormat, storageOutputFormat: outputFormat, storageCompressed: false, storageBuckets: int32(0),
		storageSerDe: record{2: "org.apache.paimon.hive.PaimonSerDe", 3: thriftvalue.Properties(nil)},
	}
	table := record{
		tableName: entry.ID.Object, tableDatabase: entry.ID.Database, tableOwner: owner, tableType: kind,
		tableCreateTime: now, tableAccessTime: now, tableRetention: int32(math.MaxInt32),
		tableStorage: descriptor, tableParameters: thriftvalue.Properties(parameters),
	}
	r.setLocation(table, tableParameters, descriptor, storageLocation, entry.Location)
	return withColumns(table, schema, func() error {
		_, err := r.call(ctx, createTable, record{1: table})
		return err
	})
}

// parameters returns what the metastore is told of a schema, besides its columns.
func (r *registry) parameters(schema *spec.Schema) map[string]string {
	parameters := metastore.Properties(schema)
	if !r.settings.syncProperties {
		parameters = map[string]string{}
		for key, value := range schema.Options {
			if inner, isHives := strings.CutPrefix(key, "hive."); isHives {
				parameters[inner] = value
			} else if key == "partition.expiration-time" || key == options.DataDirectory.String() {
				parameters[key] = value
			}
		}
	}
	if schema.Comment != "" {
		parameters["comment"] = schema.Comment
	}
	delete(parameters, locationProperty) // an option must not move the table
	return parameters
}

func (r *registry) alter(ctx context.Context, id catalog.Identifier, table record, environment map[string]string) error {
	_, err := r.call(ctx, alterTable, record{1: id.Database, 2: id.Object, 3: table, 4: record{1: thriftvalue.Properties(environment)}})
	return err
}

func (r *registry) Update(ctx context.Context, id catalog.Identifier, schema *spec.Schema) error {
	table, err := r.paimonTable(ctx, id)
	if err != nil {
		return err
	}
	parameters := table.Properties(tableParameters)
	maps.Copy(parameters, r.parameters(schema))
	table[tableParameters] = thriftvalue.Properties(parameters)
	const skipStats = "DO_NOT_UPDATE_STATS"
	environment := map[string]string{
		"CASCADE": strconv.FormatBool(r.settings.cascade),
		skipStats: strconv.FormatBool(r.settings.skipUpdateStats || strings.EqualFold(parameters[skipStats], "true")),
	}
	return withColumns(table, schema, func() error { return r.alter(ctx, id, table, environment) })
}

func (r *registry) Unregister(ctx context.Context, id catalog.Identifier, purge bool) error {
	_, err := r.call(ctx, dropTable, record{1: id.Database, 2: id.Object, 3: purge})
	return err
}

// Rename leaves it to the metastore whether a managed table's directory follows its name.
func (r *registry) Rename(ctx context.Context, from metastore.Entry, to catalog.Identifier) error {
	table, err := r.paimonTable(ctx, from.ID)
	if err != nil {
		return err
	}
	_, pinned := table.Properties(tableParameters)[locationProperty]
	if scheme, _, _ := storage.Split(from.Location); !from.External && !pinned && !storekind.Of(scheme).AtomicRename {
		return fmt.Errorf("the metastore would copy the files of table %s one by one, which is not atomic: %w", from.ID, errors.ErrUnsupported)
	}
	table[tableDatabase], table[tableName] = to.Database, to.Object
	ctx = context.WithoutCancel(ctx)
	if err := r.alter(ctx, from.ID, table, nil); err != nil {
		return err
	}
	renamed, err := r.Table(ctx, to)
	if err != nil || renamed.Location == from.Location {
		return err
	}
	if err := r.moveIfLeft(ctx, from, renamed); err != nil {
		return fmt.Errorf("table %s is renamed, but its files are not moved to %s: %w", from.ID, renamed.Location, err)
	}
	return nil
}

// moveIfLeft covers a metastore that changes a location and cannot reach the files.
func (r *registry) moveIfLeft(ctx context.Context, from, to metastore.Entry) error {
	source, err := r.Locate(from)
	if err != nil {
		return err
	}
	if _, err := r.store.Stat(ctx, source); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	target, err := r.Locate(to)
	if err != nil || target == source {
		return err
	}
	return r.store.Rename(ctx, source, target)
}
