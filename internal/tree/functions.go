package tree

import (
	"context"
	"errors"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// functionsName is unlisted, and gives way to a table or view of that name.
// With a $ before it, which no table's name has, it always opens.
const functionsName = "functions"

// functionsDir holds a database's functions.
type functionsDir struct {
	readOnly
	catalog  catalog.FunctionCatalog
	database string
}

// functionsDir exists only while there are functions, so that mkdir can make a table of its name until then.
func (d *databaseDir) functionsDir(ctx context.Context) (node.Node, error) {
	functions, ok := d.tree.config.Catalog.(catalog.FunctionCatalog)
	if !ok {
		return nil, refusal.ErrNotFound
	}
	names, err := functions.Functions(ctx, d.name)
	if err == nil && len(names) == 0 {
		return nil, nearMiss("the database has no functions")
	}
	return &functionsDir{catalog: functions, database: d.name}, absent(err)
}

func (d *functionsDir) file(ctx context.Context, name string) (node.Node, error) {
	function, err := d.catalog.Function(ctx, catalog.Identifier{Database: d.database, Object: name})
	return newBytesFile(function.JSON, function.ModTime), absent(err)
}

func (d *functionsDir) List(ctx context.Context) (node.Listing, error) {
	names, err := d.catalog.Functions(ctx, d.database)
	if err != nil {
		return nil, absent(err)
	}
	var entries node.Entries
	for _, name := range names {
		switch file, err := d.file(ctx, name); {
		case errors.Is(err, refusal.ErrNotFound): // dropped since it was listed
		case err != nil:
			return nil, err
		default:
			entries = append(entries, node.Entry{Name: entryName(name) + ".json", Node: file})
		}
	}
	return entries, nil
}

func (d *functionsDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	stem, isJSON := strings.CutSuffix(name, ".json")
	if !isJSON {
		return nil, unlessProbe(name, nearMiss("every name here ends in .json"))
	}
	return byEntryName(stem, func(name string) (node.Node, error) { return d.file(ctx, name) })
}
