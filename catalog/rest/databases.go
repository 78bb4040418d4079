package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
)

// audit is the members that describe who made and changed something.
type audit struct {
	Owner, CreatedBy, UpdatedBy string
	CreatedAt, UpdatedAt        int64 // epoch ms; 0 if unknown
}

func timeOf(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func (a audit) modTime() time.Time { return timeOf(max(a.CreatedAt, a.UpdatedAt)) }

// isSegment reports whether a name stays one segment of a URL. Encoding keeps dots.
func isSegment(name string) bool { return strings.TrimSpace(name) != "" && name != "." && name != ".." }

// checkServable fails for a database that is never asked of the server.
func checkServable(database string) error {
	if database == tablemeta.SystemDatabase || !isSegment(database) {
		return fmt.Errorf("database %q %w", database, catalog.ErrNotFound)
	}
	return nil
}

// Databases implements catalog.Catalog.
func (c *Catalog) Databases(ctx context.Context) ([]string, error) {
	names, err := cachedAnswer(ctx, c, databasesPath, "names", func(ctx context.Context) ([]string, int64, error) {
		names, cost, err := listNames(ctx, c, get("databases"), "databases")
		if err == nil {
			c.databasesProbe.Allowed.Store(true)
		}
		return names, cost, err
	})
	return slices.Clone(names), explain(err, "list the databases")
}

// Database implements catalog.Catalog.
func (c *Catalog) Database(ctx context.Context, name string) (catalog.Database, error) {
	if err := checkServable(name); err != nil {
		return catalog.Database{}, err
	}
	return cachedAnswer(ctx, c, databasePath(name), "database", func(ctx context.Context) (catalog.Database, int64, error) {
		var reply struct {
			audit
			Location string
		}
		err := orMissing(c.do(ctx, get("databases", name), &reply))
		return catalog.Database{Name: name, Location: reply.Location, ModTime: reply.modTime()}, 0, explain(err, "get database %s", name)
	})
}

func (c *Catalog) forgetDatabase(name string) {
	c.answers.Invalidate(databasesPath)
	c.answers.Invalidate(databasePath(name))
}

// CreateDatabase implements catalog.Catalog.
func (c *Catalog) CreateDatabase(ctx context.Context, name string, ignoreIfExists bool) error {
	if err := tablemeta.CheckDatabase("createDatabase", name); err != nil {
		return err
	}
	defer c.forgetDatabase(name)
	err := c.do(ctx, post(map[string]any{"name": name, "options": map[string]string{}}, "databases"), nil)
	return explain(unless(ignoreIfExists, catalog.ErrExists, err), "create database %s", name)
}

// DropDatabase implements catalog.Catalog. The protocol leaves the check for
// emptiness to the client, so a table made in the same instant can go with it.
func (c *Catalog) DropDatabase(ctx context.Context, name string, ignoreIfMissing bool) error {
	if err := tablemeta.CheckDatabase("dropDatabase", name); err != nil {
		return err
	}
	c.forgetDatabase(name)
	defer c.forgetDatabase(name)
	for _, contents := range []func(context.Context, string) ([]string, error){c.Tables, c.allViews} {
		names, err := contents(ctx, name)
		if err != nil {
			return unless(ignoreIfMissing, catalog.ErrNotFound, err)
		}
		if len(names) > 0 {
			return fmt.Errorf("database %s %w: it holds %s", name, catalog.ErrNotEmpty, names[0])
		}
	}
	err := orMissing(c.do(ctx, remove("databases", name), nil))
	return explain(unless(ignoreIfMissing, catalog.ErrNotFound, err), "drop database %s", name)
}

// Views implements catalog.Catalog. A server without views has none, and nor
// does a user who may not list them: the database's tables must stay usable.
func (c *Catalog) Views(ctx context.Context, database string) ([]string, error) {
	names, err := c.allViews(ctx, database)
	if isForbidden(err) {
		return nil, nil
	}
	return names, err
}

// allViews is Views that fails if they are hidden.
func (c *Catalog) allViews(ctx context.Context, database string) ([]string, error) {
	if err := checkServable(database); err != nil {
		return nil, err
	}
	type listing struct {
		names     []string
		forbidden error // kept, as every name that is no table comes here
	}
	views, err := cachedAnswer(ctx, c, listingPath(database), "views", func(ctx context.Context) (views listing, cost int64, err error) {
		err = c.optional("views", database, func() error {
			views.names, cost, err = listNames(ctx, c, get("databases", database, "views"), "views")
			return err
		})
		if isForbidden(err) {
			return listing{forbidden: err}, 0, nil
		}
		return views, cost, unless(true, errNoRoute, err)
	})
	return slices.Clone(views.names), explain(cmp.Or(err, views.forbidden), "list the views of %s", database)
}

// View implements catalog.Catalog.
func (c *Catalog) View(ctx context.Context, id catalog.Identifier) (catalog.View, error) {
	// Every name that is no table comes here, and one listing answers for them all.
	names, err := c.Views(ctx, id.Database)
	if err != nil {
		return catalog.View{}, err
	}
	missing := fmt.Errorf("view %s %w", id, catalog.ErrNotFound)
	if _, found := slices.BinarySearch(names, id.Object); !found || !isSegment(id.Object) {
		return catalog.View{}, missing
	}
	return cachedAnswer(ctx, c, tablePath(id), "view", func(ctx context.Context) (catalog.View, int64, error) {
		var document json.RawMessage
		var reply struct {
			audit
			Schema struct{ Query *string }
		}
		err := c.optional("view", id.Database, func() error {
			return c.do(ctx, get("databases", id.Database, "views", id.Object), &document)
		})
		if errors.Is(err, errNoRoute) {
			return catalog.View{}, 0, missing
		}
		if err == nil {
			if err = wire.Decode(document, &reply); err == nil && reply.Schema.Query == nil {
				err = errors.New("the reply has no query")
			}
		}
		if err != nil {
			return catalog.View{}, 0, explain(err, "get view %s", id)
		}
		return catalog.View{Query: *reply.Schema.Query, JSON: indented(document), ModTime: reply.modTime()}, 3 * int64(len(document)), nil
	})
}
