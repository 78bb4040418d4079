package metastore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// CreateDatabase implements catalog.Catalog.
func (c *Catalog) CreateDatabase(ctx context.Context, name string, ignoreIfExists bool) error {
	if err := tablemeta.CheckDatabase("createDatabase", name); err != nil {
		return err
	}
	defer c.forgetAll()
	_, err := c.registry.Database(ctx, name)
	if err == nil {
		err = DatabaseError(name, catalog.ErrExists)
	} else if errors.Is(err, catalog.ErrNotFound) {
		err = c.registry.CreateDatabase(ctx, name)
	}
	return ignoring(err, catalog.ErrExists, ignoreIfExists)
}

// DropDatabase implements catalog.Catalog. It deletes no file.
func (c *Catalog) DropDatabase(ctx context.Context, name string, ignoreIfMissing bool) error {
	if err := tablemeta.CheckDatabase("dropDatabase", name); err != nil {
		return err
	}
	defer c.forgetAll()
	_, err := c.registry.Database(ctx, name)
	if err == nil {
		err = c.registry.DropDatabase(ctx, name)
	}
	return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
}

// CreateTable implements catalog.Catalog.
func (c *Catalog) CreateTable(ctx context.Context, id catalog.Identifier, schema *spec.Schema, ignoreIfExists bool) error {
	if err := tablemeta.CheckTable("createTable", id); err != nil {
		return err
	}
	schema, err := tablemeta.NewSchema(schema, c.options)
	if err != nil {
		return err
	}
	pathless := *schema // the registry judges that option
	pathless.Options = maps.Clone(schema.Options)
	delete(pathless.Options, options.Path.String())
	if err := tablemeta.CheckStorable(&pathless); err != nil {
		return fmt.Errorf("the schema %w: %w", catalog.ErrInvalid, err)
	}
	defer c.forgetAll()
	err = c.locker.run(ctx, []catalog.Identifier{id}, func(ctx context.Context) error { return c.create(ctx, id, schema) })
	return ignoring(err, catalog.ErrExists, ignoreIfExists)
}

// create writes the schema first, as Java does, so that no reader finds a table without one.
func (c *Catalog) create(ctx context.Context, id catalog.Identifier, schema *spec.Schema) error {
	entry, err := c.registry.NewEntry(ctx, id, schema)
	if err != nil {
		return err
	}
	table, err := c.table(entry)
	if err != nil {
		return err
	}
	table.Refresh()
	defer table.Refresh()
	switch found, err := adoptable(ctx, table.Table, schema); {
	case err != nil:
		return err
	case found != nil:
		return c.registry.Register(ctx, entry, found)
	}
	if err := table.Create(ctx, schema); err != nil {
		return err
	}
	err = c.registry.Register(ctx, entry, schema)
	// After any other error, the schema may be that of a registered table.
	if errors.Is(err, catalog.ErrInvalid) || errors.Is(err, catalog.ErrDenied) || errors.Is(err, catalog.ErrNotFound) {
		err = errors.Join(err, c.files.Store().Remove(ctx, layout.DocumentDir(table.Info().Location, catalog.SchemaDocument)))
	}
	return err
}

// adoptable returns nil for a directory that holds no table. It returns the schema of one that can stand
// for the table that is wanted: an external table's files, or what an interrupted creation left.
func adoptable(ctx context.Context, table *tablemeta.Table, want *spec.Schema) (*spec.Schema, error) {
	snapshots, err := table.Documents(ctx, catalog.SnapshotDocument)
	if err != nil {
		return nil, err
	}
	found, _, err := table.LatestSchema(ctx)
	info := table.Info()
	switch missing := errors.Is(err, catalog.ErrNotFound); {
	case missing && len(snapshots) == 0:
		return nil, nil
	case err != nil && !missing:
		return nil, err
	case err == nil && satisfies(found, want) && (info.External || len(snapshots) == 0):
		return found, nil
	}
	return nil, fmt.Errorf("the name %s %w: %s holds another table, which the catalog does not list under it; move that away, or register it with Paimon's repair procedure",
		info.ID, catalog.ErrInvalid, info.Location)
}

// satisfies reports whether a schema has the columns, the keys and at least the options of another.
func satisfies(found, want *spec.Schema) bool {
	for key, value := range want.Options {
		if key != options.Path.String() && found.Options[key] != value {
			return false
		}
	}
	sameField := func(a, b spec.Field) bool { return a.Name == b.Name && a.Type.String() == b.Type.String() }
	return slices.EqualFunc(found.Fields, want.Fields, sameField) &&
		slices.Equal(found.PrimaryKeys, want.PrimaryKeys) && slices.Equal(found.PartitionKeys, want.PartitionKeys)
}

// DropTable implements catalog.Catalog. An external table keeps its files.
func (c *Catalog) DropTable(ctx context.Context, id catalog.Identifier, ignoreIfMissing bool) error {
	if err := tablemeta.CheckTable("dropTable", id); err != nil {
		return err
	}
	defer c.forgetAll()
	entry, err := c.registry.Table(ctx, id)
	if err != nil {
		return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
	}
	table, err := c.table(entry)
	if err != nil {
		return err
	}
	table.Refresh()
	defer table.Refresh()
	// A directory with no schema is not known to be a table's: the entry may name a whole database.
	hasSchema, err := table.Exists(ctx)
	if err != nil {
		return err
	}
	purge := hasSchema && !entry.External
	if err := c.registry.Unregister(ctx, id, purge); err != nil || !purge {
		return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
	}
	if err := c.files.Store().Remove(ctx, table.Info().Location); err != nil {
		return fmt.Errorf("table %s is dropped, but its files remain: %w", id, err)
	}
	return nil
}

// RenameTable implements catalog.Catalog.
func (c *Catalog) RenameTable(ctx context.Context, from, to catalog.Identifier, ignoreIfMissing bool) error {
	for _, id := range []catalog.Identifier{from, to} {
		if err := tablemeta.CheckTable("renameTable", id); err != nil {
			return err
		}
	}
	defer c.forgetAll()
	return c.locker.run(ctx, []catalog.Identifier{from, to}, func(ctx context.Context) error {
		entry, err := c.registry.Table(ctx, from)
		if err != nil {
			return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
		}
		location, err := c.registry.Locate(entry)
		if err != nil {
			return err
		}
		target, err := c.registry.NewEntry(ctx, to, &spec.Schema{})
		if err != nil {
			return err
		}
		defer c.files.Invalidate(location)
		if location, err := c.registry.Locate(target); err == nil {
			defer c.files.Invalidate(location)
		}
		return c.registry.Rename(ctx, entry, to)
	})
}

// DatabaseDir is where Java puts a new database.
func DatabaseDir(warehouse, name string) string { return storage.Join(warehouse, name+".db") }
