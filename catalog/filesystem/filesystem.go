// Package filesystem is the catalog that is only a directory tree:
// WAREHOUSE/DB.db/TABLE. It also opens one table by its path, with no catalog.
package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/storage"
)

const databaseSuffix = ".db"

type warehouse struct {
	location string
	options  map[string]string
	files    *cache.Files

	mu    sync.Mutex
	known map[string]knownTables // by database
}

// Open returns the catalog in options["warehouse"], which must exist.
func Open(ctx context.Context, options map[string]string, files *cache.Files) (catalog.Catalog, error) {
	return open(ctx, options, files, false)
}

// OpenOrStart is Open that also takes an unused prefix of an existing bucket for
// an empty warehouse, since an object store has no directory to make first. It writes nothing.
func OpenOrStart(ctx context.Context, options map[string]string, files *cache.Files) (catalog.Catalog, error) {
	return open(ctx, options, files, true)
}

func open(ctx context.Context, options map[string]string, files *cache.Files, mayStart bool) (catalog.Catalog, error) {
	if strings.TrimSpace(options["warehouse"]) == "" {
		return nil, errors.New("a filesystem catalog needs the option warehouse")
	}
	location, err := absolute(options["warehouse"])
	if err != nil {
		return nil, err
	}
	// The listing shows that it exists, and also answers the first lookups. A
	// caller may be allowed only a part of the warehouse, so a refusal is not final.
	info := storage.Info{IsDir: true}
	if _, err = files.List(ctx, location); err != nil && !errors.Is(err, storage.ErrUnavailable) {
		info, err = files.Stat(ctx, location)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := checkAbsent(ctx, location, files, mayStart); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, fmt.Errorf("open the warehouse: %w", err)
	case !info.IsDir:
		return nil, fmt.Errorf("the warehouse %s %w: it is a file", shown(location), catalog.ErrInvalid)
	}
	return &warehouse{location: location, options: maps.Clone(options), files: files, known: map[string]knownTables{}}, nil
}

// checkAbsent says why a warehouse that holds nothing cannot be opened, or returns nil.
func checkAbsent(ctx context.Context, location string, files *cache.Files, mayStart bool) error {
	missing := fmt.Errorf("the warehouse %s %w", shown(location), catalog.ErrNotFound)
	scheme, bucket, _ := storage.Split(location)
	if !storekind.Of(scheme).ObjectStore {
		return missing
	}
	// A policy may hide the top of a bucket that is there.
	switch _, err := files.Stat(ctx, scheme+"://"+bucket); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: there is no bucket %q", missing, bucket)
	case !mayStart:
		return fmt.Errorf("%w; check its path, or start it by creating a database", missing)
	case err != nil && !errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("open the warehouse: %w", err)
	}
	return nil
}

// OpenTable returns the table in a directory, which must hold a schema. It takes
// its name from the path, and is in the database "default" unless that says otherwise.
func OpenTable(ctx context.Context, location string, files *cache.Files) (catalog.Table, error) {
	return OpenTableWithOptions(ctx, location, nil, files)
}

// OpenTableWithOptions is OpenTable under the options of the table's catalog,
// which say whether its writers share a lock.
func OpenTableWithOptions(ctx context.Context, location string, options map[string]string, files *cache.Files) (catalog.Table, error) {
	location, err := absolute(location)
	if err != nil {
		return nil, err
	}
	_, authority, dir := storage.Split(location)
	id := catalog.Identifier{Database: "default", Object: path.Base(path.Join("/", authority, dir))}
	if database, ok := strings.CutSuffix(path.Base(path.Dir(dir)), databaseSuffix); ok && isDatabaseName(database) {
		id.Database = database
	}
	table := tablemeta.New(tablemeta.StorageInfo(id, location, options), files)
	if exists, err := table.Exists(ctx); err != nil {
		return nil, err
	} else if !exists {
		return nil, tablemeta.NoSchema(shown(location))
	}
	return table, nil
}

// absolute gives a location that does not depend on the working directory, and
// has no slash at its end unless it is a root.
func absolute(location string) (string, error) {
	scheme, authority, dir := storage.Split(location)
	if scheme == "" {
		return filepath.Abs(location)
	}
	if authority == "" && strings.Trim(dir, "/") == "" {
		return location, nil
	}
	return strings.TrimRight(location, "/"), nil
}

// shown gives a location without any password in it.
func shown(location string) string {
	if _, authority, _ := storage.Split(location); strings.Contains(authority, "@") {
		return mask.URI(location)
	}
	return location
}

func isDatabaseName(name string) bool {
	return tablemeta.IsName(name) && name != tablemeta.SystemDatabase
}

func databaseError(name string, cause error) error { return fmt.Errorf("database %q %w", name, cause) }

func (w *warehouse) databaseDir(name string) string {
	return storage.Join(w.location, name+databaseSuffix)
}

func (w *warehouse) Options() map[string]string { return maps.Clone(w.options) }

func (w *warehouse) Databases(ctx context.Context) ([]string, error) {
	infos, err := w.files.List(ctx, w.location)
	// On an object store, a warehouse goes with its last key.
	if _, local := storage.LocalPath(w.location); err != nil && (local || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	var names []string
	for _, info := range infos {
		if name, ok := strings.CutSuffix(info.Name, databaseSuffix); ok && info.IsDir && isDatabaseName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names) // without the suffix, the order is another
	return names, nil
}

func (w *warehouse) Database(ctx context.Context, name string) (catalog.Database, error) {
	if !isDatabaseName(name) {
		return catalog.Database{}, databaseError(name, catalog.ErrNotFound)
	}
	info, err := w.files.Stat(ctx, w.databaseDir(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir {
		err = databaseError(name, catalog.ErrNotFound)
	}
	if err != nil {
		return catalog.Database{}, err
	}
	return catalog.Database{Name: name, Location: w.databaseDir(name), ModTime: info.ModTime}, nil
}

// checkDatabase asks the storage whether a database exists.
func (w *warehouse) checkDatabase(ctx context.Context, name string) error {
	w.files.Invalidate(w.databaseDir(name))
	_, err := w.Database(ctx, name)
	return err
}

func (w *warehouse) CreateDatabase(ctx context.Context, name string, ignoreIfExists bool) error {
	if err := tablemeta.CheckDatabase("createDatabase", name); err != nil {
		return err
	}
	defer w.files.Invalidate(w.location)
	switch err := w.checkDatabase(ctx, name); {
	case errors.Is(err, catalog.ErrNotFound):
		return w.files.Store().Mkdir(ctx, w.databaseDir(name))
	case err != nil || ignoreIfExists:
		return err
	default:
		return databaseError(name, catalog.ErrExists)
	}
}

func (w *warehouse) DropDatabase(ctx context.Context, name string, ignoreIfMissing bool) error {
	if err := tablemeta.CheckDatabase("dropDatabase", name); err != nil {
		return err
	}
	defer w.files.Invalidate(w.location)
	if err := w.checkDatabase(ctx, name); err != nil {
		return ignoring(err, catalog.ErrNotFound, ignoreIfMissing)
	}
	// Files that are no table may be a table that has lost its schema.
	if file, err := w.anyFile(ctx, w.databaseDir(name), 0); err != nil {
		return err
	} else if file != "" {
		return fmt.Errorf("%w: it holds %s", databaseError(name, catalog.ErrNotEmpty), file)
	}
	return w.remove(ctx, w.databaseDir(name), w.location)
}

// anyFile returns the location of some file below dir, or "". It takes very
// deep directories for files, since links can make them endless.
func (w *warehouse) anyFile(ctx context.Context, dir string, depth int) (string, error) {
	const maxDepth = 16
	infos, err := w.files.Store().List(ctx, dir)
	if err != nil {
		return "", ignoring(err, fs.ErrNotExist, true)
	}
	for _, info := range infos {
		child := storage.Join(dir, info.Name)
		if !info.IsDir || depth == maxDepth {
			return child, nil
		}
		if file, err := w.anyFile(ctx, child, depth+1); file != "" || err != nil {
			return file, err
		}
	}
	return "", nil
}

// remove deletes dir and keeps its parent, which on an object store may exist only through it.
func (w *warehouse) remove(ctx context.Context, dir, parent string) error {
	if err := w.files.Store().Mkdir(ctx, parent); err != nil {
		return err
	}
	return w.files.Store().Remove(ctx, dir)
}

func ignoring(err, target error, ignore bool) error {
	if ignore && errors.Is(err, target) {
		return nil
	}
	return err
}

// Views finds none: only a metastore can hold them.
func (w *warehouse) Views(ctx context.Context, database string) ([]string, error) {
	_, err := w.Database(ctx, database)
	return nil, err
}

func (w *warehouse) View(_ context.Context, id catalog.Identifier) (catalog.View, error) {
	return catalog.View{}, fmt.Errorf("view %s %w", id, catalog.ErrNotFound)
}
