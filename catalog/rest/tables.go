package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/spec"
)

// detailsAfter is how many tables of a database that was just listed are fetched
// one by one, before table-details fetches them all.
const detailsAfter = 2

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, database string) ([]string, error) {
	if err := checkServable(database); err != nil {
		return nil, err
	}
	names, err := cachedAnswer(ctx, c, listingPath(database), "tables", func(ctx context.Context) ([]string, int64, error) {
		names, cost, err := listNames(ctx, c, get("databases", database, "tables"), "tables")
		c.listed.add(listingPath(database), c.cache.TTL())
		return names, cost, orMissing(err)
	})
	return slices.Clone(names), explain(err, "list the tables of %s", database)
}

// Table implements catalog.Catalog. The name may have a branch. System tables are
// built by the client from their table, so the server never hears of them.
func (c *Catalog) Table(ctx context.Context, id catalog.Identifier) (catalog.Table, error) {
	if err := checkServable(id.Database); err != nil {
		return nil, err
	}
	object, err := tablemeta.ParseObject(id.Object)
	if err != nil || object.System != "" || !isSegment(object.Table) {
		return nil, fmt.Errorf("table %s %w", id, catalog.ErrNotFound)
	}
	return c.open(ctx, tableName{catalog.Identifier{Database: id.Database, Object: object.Table}, object.Branch})
}

func (c *Catalog) open(ctx context.Context, name tableName) (catalog.Table, error) {
	t := &table{catalog: c, name: name}
	if name.branch == "" && c.listed.count(listingPath(name.Database), 0) >= detailsAfter {
		if t.seen = c.details(ctx, name.Database)[name.Object]; t.seen != nil {
			return t, nil
		}
	}
	if _, err := t.state(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// details describes all tables of a database at once. It only saves requests, so
// a failure, which one broken table can cause, leaves each table to be asked for.
func (c *Catalog) details(ctx context.Context, database string) map[string]*state {
	states, _ := cachedAnswer(ctx, c, listingPath(database), "details", func(ctx context.Context) (map[string]*state, int64, error) {
		var replies []json.RawMessage
		var size int64
		_ = c.optional("table-details", database, func() (err error) {
			replies, size, err = list[json.RawMessage](ctx, c, get("databases", database, "table-details"), "tableDetails")
			return err
		})
		states := map[string]*state{}
		for _, data := range replies {
			var reply tableReply
			if json.Unmarshal(data, &reply) == nil && reply.Path != "" {
				states[reply.Name] = newState(tableName{Identifier: catalog.Identifier{Database: database, Object: reply.Name}}, &reply, c.now())
			}
		}
		return states, stateCostFactor * size, ctx.Err()
	})
	return states
}

func (c *Catalog) forgetTable(id catalog.Identifier) {
	c.answers.Invalidate(listingPath(id.Database))
	c.answers.Invalidate(tablePath(id))
}

// CreateTable implements catalog.Catalog.
func (c *Catalog) CreateTable(ctx context.Context, id catalog.Identifier, given *spec.Schema, ignoreIfExists bool) error {
	if err := tablemeta.CheckTable("createTable", id); err != nil {
		return err
	}
	schema, err := tablemeta.NewSchema(given, c.options)
	if err != nil {
		return explain(err, "create table %s", id)
	}
	members := map[string]any{
		"fields": schema.Fields, "partitionKeys": schema.PartitionKeys, "primaryKeys": schema.PrimaryKeys, "options": schema.Options,
	}
	if schema.Comment != "" {
		members["comment"] = schema.Comment
	}
	defer c.forgetTable(id)
	err = orMissing(c.do(ctx, post(map[string]any{"identifier": id, "schema": members}, "databases", id.Database, "tables"), nil))
	return explain(unless(ignoreIfExists, catalog.ErrExists, err), "create table %s", id)
}

// DropTable implements catalog.Catalog.
func (c *Catalog) DropTable(ctx context.Context, id catalog.Identifier, ignoreIfMissing bool) error {
	if err := tablemeta.CheckTable("dropTable", id); err != nil {
		return err
	}
	defer c.forgetTable(id)
	err := orMissing(c.do(ctx, remove("databases", id.Database, "tables", id.Object), nil))
	return explain(unless(ignoreIfMissing, catalog.ErrNotFound, err), "drop table %s", id)
}

// RenameTable implements catalog.Catalog.
func (c *Catalog) RenameTable(ctx context.Context, from, to catalog.Identifier, ignoreIfMissing bool) error {
	for _, id := range []catalog.Identifier{from, to} {
		if err := tablemeta.CheckTable("renameTable", id); err != nil {
			return err
		}
		defer c.forgetTable(id)
	}
	err := orMissing(c.do(ctx, post(map[string]any{"source": from, "destination": to}, "tables", "rename"), nil))
	if ignoreIfMissing && errors.Is(err, catalog.ErrNotFound) {
		// It may be the destination's database that is missing, and that is never ignored.
		c.forgetTable(from)
		if _, err := c.Table(ctx, from); errors.Is(err, catalog.ErrNotFound) {
			return nil
		}
	}
	return explain(err, "rename table %s to %s", from, to)
}
