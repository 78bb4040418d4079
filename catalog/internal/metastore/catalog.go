package metastore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/health"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
)

// entryCost is the memory of a cached name or Entry, in bytes.
const entryCost = 256

// Catalog implements catalog.Catalog and io.Closer.
type Catalog struct {
	registry Registry
	monitor  *Monitor
	locker   *locker
	options  map[string]string
	files    *cache.Files
	answers  *cache.Files // the registry's, under the paths of answerPath; it has no store

	listedUntil sync.Map // database to the time.Time until which its cached listing answers for its tables
}

var (
	_ catalog.Catalog = (*Catalog)(nil)
	_ health.Checker  = (*Catalog)(nil)
)

// New takes over the registry, and closes it on failure. lockType is the lock.type
// of the registry's own lock. options["warehouse"] is a whole location.
func New(registry Registry, monitor *Monitor, lockType string, options map[string]string, files *cache.Files) (catalog.Catalog, error) {
	locker, err := newLocker(registry, lockType, options)
	if err != nil {
		return nil, errors.Join(err, registry.Close())
	}
	return &Catalog{
		registry: registry, monitor: monitor, locker: locker, options: maps.Clone(options), files: files, answers: files.Cache().Files(nil),
	}, nil
}

// Close ends the connections.
func (c *Catalog) Close() error {
	c.locker.close()
	return c.registry.Close()
}

// Options implements catalog.Catalog.
func (c *Catalog) Options() map[string]string { return maps.Clone(c.options) }

func answerPath(names ...string) string {
	return strings.Join(append([]string{"metastore"}, names...), "/")
}

// remember keeps an answer for the TTL, and catalog.ErrNotFound too.
func remember[T any](ctx context.Context, c *Catalog, path, what string, ask func(context.Context) (T, int, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	a, err := cache.Fresh(ctx, c.answers, path, what, func(ctx context.Context) (answer, int64, error) {
		value, entries, err := ask(ctx)
		return answer{value, err}, int64(entries+1) * entryCost, ignoring(err, catalog.ErrNotFound, true)
	})
	if err != nil {
		return a.value, err
	}
	return a.value, a.err
}

func ignoring(err, target error, ignore bool) error {
	if ignore && errors.Is(err, target) {
		return nil
	}
	return err
}

func isName(name string) bool { return tablemeta.IsName(name) && utf8.ValidString(name) }

func isDatabaseName(name string) bool { return isName(name) && name != tablemeta.SystemDatabase }

func isTableName(name string) bool { return isName(name) && !strings.Contains(name, "$") }

// shown sorts names, and leaves out those that no path can spell.
func shown(names []string, valid func(string) bool) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !valid(name) })
}

// Databases implements catalog.Catalog.
func (c *Catalog) Databases(ctx context.Context) ([]string, error) {
	names, err := remember(ctx, c, answerPath(), "databases", func(ctx context.Context) ([]string, int, error) {
		names, err := c.registry.Databases(ctx)
		return shown(names, isDatabaseName), len(names), err
	})
	return slices.Clone(names), err
}

// Database implements catalog.Catalog.
func (c *Catalog) Database(ctx context.Context, name string) (catalog.Database, error) {
	if !isDatabaseName(name) {
		return catalog.Database{}, DatabaseError(name, catalog.ErrNotFound)
	}
	return remember(ctx, c, answerPath(name), "database", func(ctx context.Context) (catalog.Database, int, error) {
		database, err := c.registry.Database(ctx, name)
		return database, 0, err
	})
}

// listing returns a database's tables by name. The map is shared.
func (c *Catalog) listing(ctx context.Context, database string) (map[string]Entry, error) {
	return remember(ctx, c, answerPath(database), "tables", func(ctx context.Context) (map[string]Entry, int, error) {
		until := time.Now().Add(c.files.Cache().TTL())
		entries, err := c.registry.Tables(ctx, database)
		if err != nil {
			return nil, 0, err
		}
		byName := make(map[string]Entry, len(entries))
		for _, entry := range entries {
			byName[entry.ID.Object] = entry
		}
		c.listedUntil.Store(database, until)
		return byName, len(entries), nil
	})
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, database string) ([]string, error) {
	if _, err := c.Database(ctx, database); err != nil {
		return nil, err
	}
	entries, err := c.listing(ctx, database)
	return shown(slices.Collect(maps.Keys(entries)), isTableName), err
}

// entry makes no request just after a listing, when each name of it is looked up.
func (c *Catalog) entry(ctx context.Context, id catalog.Identifier) (Entry, error) {
	if until, listed := c.listedUntil.Load(id.Database); listed && time.Now().Before(until.(time.Time)) {
		entries, err := c.listing(ctx, id.Database)
		entry, found := entries[id.Object]
		if err == nil && !found {
			err = TableError(id, catalog.ErrNotFound)
		}
		return entry, err
	}
	return remember(ctx, c, answerPath(id.Database, id.Object), "table", func(ctx context.Context) (Entry, int, error) {
		entry, err := c.registry.Table(ctx, id)
		return entry, 0, err
	})
}

// forget drops what is cached of one table's entry.
func (c *Catalog) forget(id catalog.Identifier) {
	c.listedUntil.Delete(id.Database)
	c.answers.Invalidate(answerPath(id.Database, id.Object))
}

// forgetAll follows a change of names, which can also make or end a database.
func (c *Catalog) forgetAll() {
	c.listedUntil.Clear()
	c.answers.Invalidate(answerPath())
}

// Table implements catalog.Catalog. It also opens a branch by Paimon's name for it, "t$branch_b".
func (c *Catalog) Table(ctx context.Context, id catalog.Identifier) (catalog.Table, error) {
	object, err := tablemeta.ParseObject(id.Object)
	if err != nil || object.System != "" || !isTableName(object.Table) || !isDatabaseName(id.Database) {
		return nil, TableError(id, catalog.ErrNotFound)
	}
	entry, err := c.entry(ctx, catalog.Identifier{Database: id.Database, Object: object.Table})
	if err != nil {
		return nil, err
	}
	table, err := c.table(entry)
	if err != nil {
		return nil, err
	}
	return table.Branch(ctx, object.Branch)
}

// Views implements catalog.Catalog.
func (c *Catalog) Views(ctx context.Context, database string) ([]string, error) {
	if _, err := c.Database(ctx, database); err != nil {
		return nil, err
	}
	names, err := remember(ctx, c, answerPath(database), "views", func(ctx context.Context) ([]string, int, error) {
		names, err := c.registry.Views(ctx, database)
		return shown(names, isTableName), len(names), err
	})
	return slices.Clone(names), err
}

// View implements catalog.Catalog. Every name that is no table comes here, and one listing answers for them all.
func (c *Catalog) View(ctx context.Context, id catalog.Identifier) (catalog.View, error) {
	if names, err := c.Views(ctx, id.Database); err != nil {
		return catalog.View{}, err
	} else if !slices.Contains(names, id.Object) {
		return catalog.View{}, fmt.Errorf("view %s %w", id, catalog.ErrNotFound)
	}
	return remember(ctx, c, answerPath(id.Database, id.Object), "view", func(ctx context.Context) (catalog.View, int, error) {
		view, err := c.registry.View(ctx, id)
		return view, 2 * len(view.JSON) / entryCost, err
	})
}
