package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
)

var _ catalog.FunctionCatalog = (*Catalog)(nil)

// Functions implements catalog.FunctionCatalog.
func (c *Catalog) Functions(ctx context.Context, database string) ([]string, error) {
	if err := checkServable(database); err != nil {
		return nil, err
	}
	names, err := cachedAnswer(ctx, c, listingPath(database), "functions", func(ctx context.Context) (names []string, cost int64, err error) {
		err = c.optional("functions", database, func() error {
			names, cost, err = listNames(ctx, c, get("databases", database, "functions"), "functions")
			return err
		})
		return slices.DeleteFunc(names, func(name string) bool { return !isSegment(name) }), cost, unless(true, errNoRoute, err)
	})
	return slices.Clone(names), explain(err, "list the functions of %s", database)
}

// Function implements catalog.FunctionCatalog.
func (c *Catalog) Function(ctx context.Context, id catalog.Identifier) (catalog.Function, error) {
	names, err := c.Functions(ctx, id.Database)
	if err != nil {
		return catalog.Function{}, err
	}
	if _, found := slices.BinarySearch(names, id.Object); !found {
		return catalog.Function{}, fmt.Errorf("function %s %w", id, catalog.ErrNotFound)
	}
	if function, found := c.functionDetails(ctx, id.Database)[id.Object]; found {
		return function, nil
	}
	return cachedAnswer(ctx, c, tablePath(id), "function", func(ctx context.Context) (function catalog.Function, cost int64, err error) {
		var document json.RawMessage
		if err = c.do(ctx, get("databases", id.Database, "functions", id.Object), &document); err == nil {
			_, function, err = parseFunction(document)
		}
		return function, int64(len(function.JSON)), explain(err, "get function %s", id)
	})
}

// functionDetails describes all functions of a database at once. It only saves
// requests, so a failure leaves each to be asked for.
func (c *Catalog) functionDetails(ctx context.Context, database string) map[string]catalog.Function {
	functions, _ := cachedAnswer(ctx, c, listingPath(database), "function details", func(ctx context.Context) (map[string]catalog.Function, int64, error) {
		var replies []json.RawMessage
		var size int64
		_ = c.optional("function-details", database, func() (err error) {
			replies, size, err = list[json.RawMessage](ctx, c, get("databases", database, "function-details"), "functionDetails")
			return err
		})
		functions := map[string]catalog.Function{}
		for _, data := range replies {
			if name, function, err := parseFunction(data); err == nil {
				functions[name] = function
			}
		}
		return functions, 2 * size, ctx.Err()
	})
	return functions
}

func parseFunction(data []byte) (name string, _ catalog.Function, err error) {
	var reply struct {
		audit
		Name string
	}
	if err = wire.Decode(data, &reply); err == nil && reply.Name == "" {
		err = errors.New("the reply is not a function with a name")
	}
	return reply.Name, catalog.Function{JSON: indented(data), ModTime: reply.modTime()}, err
}
