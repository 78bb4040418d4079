package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// parallelProbes is how many directories are searched for a schema at once.
const parallelProbes = 64

// knownTables are the directories of a large database in which a schema was
// found, with their mtimes. Dropping a table removes its directory, so these
// are not searched again after each TTL. The map is never changed.
type knownTables map[string]time.Time

func (k knownTables) has(dir storage.Info) bool {
	modTime, found := k[dir.Name]
	return found && dir.IsDir && modTime.Equal(dir.ModTime)
}

func (w *warehouse) knownIn(database string) knownTables {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.known[database]
}

func (w *warehouse) setKnown(database string, known knownTables) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.known, database); len(known) > parallelProbes {
		w.known[database] = known
	}
}

func isTableName(name string) bool { return tablemeta.IsName(name) && !strings.Contains(name, "$") }

func tableError(id catalog.Identifier, cause error) error {
	return fmt.Errorf("table %s %w", id, cause)
}

func (w *warehouse) table(id catalog.Identifier) *tablemeta.Table {
	location := storage.Join(w.databaseDir(id.Database), id.Object)
	return tablemeta.New(tablemeta.StorageInfo(id, location, w.options), w.files)
}

func (w *warehouse) Tables(ctx context.Context, database string) ([]string, error) {
	if !isDatabaseName(database) {
		return nil, databaseError(database, catalog.ErrNotFound)
	}
	dir := w.databaseDir(database)
	names, err := cache.Fresh(ctx, w.files, dir, "tables", func(ctx context.Context) ([]string, int64, error) {
		infos, err := w.files.List(ctx, dir)
		if err != nil {
			return nil, 0, err
		}
		names, err := w.findTables(ctx, database, infos)
		return names, 16 * int64(len(names)), err
	})
	if errors.Is(err, fs.ErrNotExist) {
		w.setKnown(database, nil)
		return nil, databaseError(database, catalog.ErrNotFound)
	}
	return slices.Clone(names), err
}

// findTables leaves out the directories that are known to hold no schema. One
// that cannot be searched is listed, and says what is wrong when it is opened.
func (w *warehouse) findTables(ctx context.Context, database string, infos []storage.Info) ([]string, error) {
	const (
		unsure = iota
		isTable
		notTable
	)
	var (
		found  = make([]int8, len(infos))
		known  = w.knownIn(database)
		outage atomic.Bool
		probes errgroup.Group
	)
	probes.SetLimit(parallelProbes)
	for i, info := range infos {
		switch {
		case !info.IsDir || !isTableName(info.Name):
			found[i] = notTable
		case known.has(info):
			found[i] = isTable
		case !outage.Load() && ctx.Err() == nil:
			probes.Go(func() (failure error) {
				defer safe.Recover(&failure)
				exists, err := w.table(catalog.Identifier{Database: database, Object: info.Name}).Exists(ctx)
				if exists {
					found[i] = isTable
				} else if err == nil {
					found[i] = notTable
				} else if errors.Is(err, storage.ErrUnavailable) {
					outage.Store(true)
				}
				return nil
			})
		}
	}
	if err := errors.Join(probes.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	var names []string
	known = knownTables{}
	for i, info := range infos {
		if found[i] != notTable {
			names = append(names, info.Name)
		}
		if found[i] == isTable {
			known[info.Name] = info.ModTime
		}
	}
	w.setKnown(database, known)
	return names, nil
}

// Table also opens a branch by Paimon's name for it, "t$branch_b".
func (w *warehouse) Table(ctx context.Context, id catalog.Identifier) (catalog.Table, error) {
	object, err := tablemeta.ParseObject(id.Object)
	if err != nil || object.System != "" || !isTableName(object.Table) || !isDatabaseName(id.Database) {
		return nil, tableError(id, catalog.ErrNotFound)
	}
	table := w.table(catalog.Identifier{Database: id.Database, Object: object.Table})
	if exists, err := w.isListed(ctx, table); err != nil {
		return nil, err
	} else if !exists {
		return nil, tableError(id, catalog.ErrNotFound)
	}
	return table.Branch(ctx, object.Branch)
}

// isListed reports whether Tables would list the table.
func (w *warehouse) isListed(ctx context.Context, table *tablemeta.Table) (bool, error) {
	id, location := table.Info().ID, table.Info().Location
	if known := w.knownIn(id.Database); known != nil || w.files.Listed(w.databaseDir(id.Database)) {
		dir, err := w.files.Stat(ctx, location)
		if err != nil || !dir.IsDir || known.has(dir) {
			return dir.IsDir, ignoring(err, fs.ErrNotExist, true)
		}
	}
	exists, err := table.Exists(ctx)
	if err == nil || ctx.Err() != nil || errors.Is(err, storage.ErrUnavailable) {
		return exists, err
	}
	dir, err := w.files.Stat(ctx, location)
	return dir.IsDir, ignoring(err, fs.ErrNotExist, true)
}

// checkTable asks the storage whether a table exists.
func checkTable(ctx context.Context, table *tablemeta.Table) error {
	table.Refresh()
	exists, err := table.Exists(ctx)
	if err == nil && !exists {
		return tableError(table.Info().ID, catalog.ErrNotFound)
	}
	return err
}

// checkFree fails unless a new table can take this place.
func (w *warehouse) checkFree(ctx context.Context, table *tablemeta.Table) error {
	id := table.Info().ID
	if err := w.checkDatabase(ctx, id.Database); err != nil {
		return err
	}
	if exists, err := table.Exists(ctx); err != nil {
		return err
	} else if exists {
		return tableError(id, catalog.ErrExists)
	}
	snapshots, err := table.Documents(ctx, catalog.SnapshotDocument)
	if len(snapshots) > 0 {
		return fmt.Errorf("the name %s %w: %s holds the snapshots of a table that has no schema; remove or repair it", id, catalog.ErrInvalid, table.Info().Location)
	}
	return err
}

func (w *warehouse) CreateTable(ctx context.Context, id catalog.Identifier, schema *spec.Schema, ignoreIfExists bool) error {
	if err := tablemeta.CheckTable("createTable", id); err != nil {
		return err
	}
	schema, err := tablemeta.NewSchema(schema, w.options)
	if err != nil {
		return err
	}
	if err := tablemeta.CheckStorable(schema); err != nil {
		return fmt.Errorf("the schema %w: %w", catalog.ErrInvalid, err)
	}
	defer w.files.Invalidate(w.databaseDir(id.Database))
	table := w.table(id)
	if err = w.checkFree(ctx, table); err == nil {
		err = table.Create(ctx, schema)
	}
	return ignoring(err, catalog.ErrExists, ignoreIfExists)
}

func (w *warehouse) DropTable(ctx context.Context, id catalog.Identifier, ignoreIfMissing bool) error {
	if err := tablemeta.CheckTable("dropTable", id); err != nil {
		return err
	}
	defer w.files.Invalidate(w.databaseDir(id.Database))
	table := w.table(id)
	if err := checkTable(ctx, table); err != nil {
		return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
	}
	// Data first and snapshots last: a drop that is cut short can be repeated,
	// and never leaves a table that reads as empty.
	store, location := w.files.Store(), table.Info().Location
	infos, err := store.List(ctx, location)
	if err != nil {
		return err
	}
	last := []string{string(catalog.SchemaDocument), string(catalog.SnapshotDocument), layout.BranchesName}
	var removals errgroup.Group
	removals.SetLimit(parallelProbes / 4)
	for _, info := range infos {
		if !slices.Contains(last, info.Name) {
			removals.Go(func() error { return store.Remove(ctx, storage.Join(location, info.Name)) })
		}
	}
	if err := removals.Wait(); err != nil {
		return err
	}
	defer w.forget(id)
	if err := w.remove(ctx, layout.DocumentDir(location, catalog.SchemaDocument), w.databaseDir(id.Database)); err != nil {
		return err
	}
	return store.Remove(ctx, location)
}

// forget covers stores that still list a directory just after its removal.
func (w *warehouse) forget(id catalog.Identifier) {
	known := knownTables{}
	for name, modTime := range w.knownIn(id.Database) {
		if name != id.Object {
			known[name] = modTime
		}
	}
	w.setKnown(id.Database, known)
}

func (w *warehouse) RenameTable(ctx context.Context, from, to catalog.Identifier, ignoreIfMissing bool) error {
	for _, id := range []catalog.Identifier{from, to} {
		if err := tablemeta.CheckTable("renameTable", id); err != nil {
			return err
		}
	}
	defer w.files.Invalidate(w.databaseDir(from.Database))
	defer w.files.Invalidate(w.databaseDir(to.Database))
	source, target := w.table(from), w.table(to)
	if err := checkTable(ctx, source); err != nil {
		return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
	}
	if err := w.checkFree(ctx, target); err != nil {
		return err
	}
	err := w.files.Store().Rename(ctx, source.Info().Location, target.Info().Location)
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("the directory of %w", tableError(to, catalog.ErrExists))
	case errors.Is(err, fs.ErrNotExist):
		return ignoring(tableError(from, catalog.ErrNotFound), catalog.ErrNotFound, ignoreIfMissing)
	}
	return err
}
