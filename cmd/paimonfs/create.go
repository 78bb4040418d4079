package main

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/create"
	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

func createCommand() *cli.Command {
	return &cli.Command{
		Name: "create", Usage: "create a database, a table, or a table with the rows of a file", ArgsUsage: "DB[.TABLE]",
		Description: `With --from, the columns are inferred from all of the file, the schema is printed, and the file is loaded.
With neither --from nor --schema, the table is a file table, as mkdir makes on a mount.
A schema needs "fields", and may have "partitionKeys", "primaryKeys", "options" and "comment". Unknown keys are refused.
Paimon 1.4 opens a file table only if it is made without deletion vectors, as in the last example.

Examples:
   paimonfs create -w /data/warehouse media
   paimonfs create -w /data/warehouse --from users.csv --primary-key id shop.users
   paimonfs create -w /data/warehouse media.photos
   paimonfs create -w /data/warehouse --array media.albums
   paimonfs create -w /data/warehouse --schema orders.json shop.orders
   paimonfs create -w /data/warehouse -o table-default.deletion-vectors.enabled=false media.scans`,
		Flags: dataFlags(append([]cli.Flag{
			&cli.StringFlag{Name: "schema", Usage: "take columns, keys and options from `FILE`, in the form of a table's schema.json"},
			&cli.BoolFlag{Name: "array", Usage: "make a file table in which each row is a directory of files"},
			&cli.BoolFlag{Name: "if-not-exists", Usage: "succeed if it exists already, and load nothing"},
			&cli.StringFlag{Name: "from", Usage: "load the rows of `FILE`, which may be a URI, or - for standard input"},
		}, fromFlags()...)...),
		Action: withNames(1, func(c *cli.Context, a *app.App, ids []catalog.Identifier) error { return createNamed(c, a, ids[0]) }),
	}
}

// fromFlags go only with --from.
func fromFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "primary-key", Usage: "with --from, the `COLUMNS` that identify a row, such as a,b"},
		&cli.StringSliceFlag{Name: "partition-by", Usage: "with --from, the `COLUMNS` that partition the table"},
		&cli.StringSliceFlag{Name: "set", KeepSpace: true, Usage: "with --from, set a table option, as `KEY=VALUE`"},
		&cli.StringFlag{Name: "as", Usage: "with --from, the file's dialect, in the `WORDS` of as/, such as dayfirst,gbk"},
		formatFlag(),
		&cli.BoolFlag{Name: "dry-run", Usage: "with --from, only print the schema, which --schema takes"},
	}
}

func checkCreateFlags(c *cli.Context, id catalog.Identifier) error {
	for _, flag := range fromFlags() {
		if name := flag.Names()[0]; c.IsSet(name) && !c.IsSet("from") {
			return usagef("--%s needs --from", name)
		}
	}
	switch hasColumns := c.String("schema") != "" || c.IsSet("from"); {
	case c.IsSet("from") && c.String("from") == "":
		return usagef("--from is empty; name a file, or - for standard input")
	case hasColumns && c.Bool("array"):
		return usagef("give either --schema or --from, or else --array")
	case id.Object == "" && (hasColumns || c.Bool("array")):
		return usagef("--from, --schema and --array describe a table; name it as DB.TABLE")
	}
	return nil
}

func createNamed(c *cli.Context, a *app.App, id catalog.Identifier) (err error) {
	if err := checkCreateFlags(c, id); err != nil {
		return err
	}
	cat := a.Catalog()
	var schema *spec.Schema
	if file := c.String("schema"); file != "" {
		if schema, err = readSchema(file); err != nil {
			return fmt.Errorf("schema %s: %w", file, err)
		}
	}
	switch {
	case id.Object == "":
		return cat.CreateDatabase(c.Context, id.Database, c.Bool("if-not-exists"))
	case c.IsSet("from"):
		if err = createFrom(c, a, id, schema); c.Bool("if-not-exists") && errors.Is(err, catalog.ErrExists) {
			return nil
		}
		return err
	case schema == nil:
		schema = rowedit.FileTableSchemaFor(cat, c.Bool("array"))
	}
	if err = cat.CreateTable(c.Context, id, schema, c.Bool("if-not-exists")); err == nil && create.HasDynamicBuckets(schema, cat.Options()) {
		warn(c, fmt.Sprintf("with dynamic buckets, table %s takes no loads; set the option bucket before its first commit, as in `paimonfs alter %[1]s --set bucket=4`", id))
	}
	return err
}

// columnsFlag returns nil if the flag is not given.
func columnsFlag(c *cli.Context, name string) []string {
	if !c.IsSet(name) {
		return nil
	}
	return strings.Split(strings.Join(c.StringSlice(name), ","), ",")
}

// checkFree fails before a large file is read for a table that cannot be created.
func checkFree(c *cli.Context, cat catalog.Catalog, id catalog.Identifier) error {
	if err := tablemeta.CheckTable("createTable", id); err != nil {
		return err
	}
	if _, err := cat.Database(c.Context, id.Database); errors.Is(err, catalog.ErrNotFound) {
		return fmt.Errorf("%w; `paimonfs create %s` makes it", err, id.Database)
	}
	if _, err := cat.Table(c.Context, id); err == nil {
		return fmt.Errorf("table %s %w; `paimonfs put FILE %s/%s/insert/` adds rows to it", id, catalog.ErrExists, id.Database, id.Object)
	}
	return nil
}

// createFrom infers the columns unless given has them.
func createFrom(c *cli.Context, a *app.App, id catalog.Identifier, given *spec.Schema) (err error) {
	choices := create.Choices{PrimaryKeys: columnsFlag(c, "primary-key"), PartitionKeys: columnsFlag(c, "partition-by")}
	if choices.Options, err = tableOptions(c); err != nil {
		return err
	}
	if !c.Bool("dry-run") {
		if err := checkFree(c, a.Catalog(), id); err != nil {
			return err
		}
	}
	file, err := openFrom(c, a)
	if err != nil {
		return err
	}
	defer file.Close()
	if given == nil {
		stop := newProgressBar(c.App.ErrWriter).waiting("finding the columns")
		given, err = file.Infer(c.Context)
		if stop(); err != nil {
			return fmt.Errorf("%s: %w", file.Label, withDialectHint(err))
		}
	}
	schema, err := create.Schema(given, choices, file.Size, a.Catalog().Options())
	if err == nil {
		err = printSchema(c.App.Writer, schema)
	}
	if err != nil || c.Bool("dry-run") {
		return err
	}
	snapshot, err := create.Table(c.Context, a.Catalog(), id, schema, func() error { return fill(c, a, id, file.Input) })
	if err != nil || len(schema.PrimaryKeys) == 0 || snapshot == nil || snapshot.TotalRecordCount == nil {
		return err
	}
	rows, err := file.Rows(c.Context, schema)
	if keys := *snapshot.TotalRecordCount; err == nil && keys < rows {
		warn(c, fmt.Sprintf("the primary key is not unique in %s: its %d rows were merged into %d", file.Label, rows, keys))
	}
	return nil
}

func openFrom(c *cli.Context, a *app.App) (_ *create.File, err error) {
	var words dialect.Dialect
	if c.IsSet("as") {
		if words, err = dialect.Parse(c.String("as")); err != nil {
			return nil, usagef("--as: %w", err)
		}
	}
	inputs, err := resolveInputs(c, a, []string{c.String("from")}, "")
	if err != nil {
		return nil, err
	}
	file, err := create.Open(c.Context, inputs[0], words)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", inputs[0].Label, err)
	}
	return file, nil
}

// withDialectHint says how to follow a message that names a word of as/.
func withDialectHint(err error) error {
	if err != nil && strings.Contains(err.Error(), " as/") {
		return fmt.Errorf("%w\ngive the words of as/ with --as WORDS", err)
	}
	return err
}

func fill(c *cli.Context, a *app.App, id catalog.Identifier, input *put.Input) error {
	return withWritableTree(c, a, func(t *tree.Tree) error {
		target := path.Join(id.Database, id.Object, "insert")
		if c.IsSet("as") {
			target = path.Join(target, "as", c.String("as"))
		}
		found, err := t.Walk(c.Context, target)
		if err != nil {
			return err
		}
		return withDialectHint(loadInputs(c, t, found.(put.Folder), []*put.Input{input}))
	})
}
