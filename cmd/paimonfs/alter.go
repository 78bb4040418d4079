package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/columns"
	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/table/options"
)

// withTable runs use on the table that name gives as DB.TABLE.
func withTable(c *cli.Context, name string, use func(catalog.Table) error) error {
	id, err := parseName(name)
	if err != nil || id.Object == "" {
		return usagef("%q is not DB.TABLE", name)
	}
	return withApp(c, "", func(a *app.App) error {
		table, err := a.Catalog().Table(c.Context, id)
		if err != nil {
			return err
		}
		return use(table)
	})
}

func alterCommand() *cli.Command {
	return &cli.Command{
		Name: "alter", Usage: "add columns to a table, or set its options", ArgsUsage: "DB.TABLE",
		Description: `All changes go into one new schema, or none does. A new column is NULL in the rows that exist.
An option is refused if Paimon forbids the change, or if the table would read differently after it.

Examples:
   paimonfs alter -w /data/warehouse media.photos --add-column 'label STRING'
   paimonfs alter -w /data/warehouse shop.orders --set snapshot.time-retained=7d`,
		Flags: catalogFlags(
			&cli.StringSliceFlag{Name: "add-column", Usage: "add a column, given as `'NAME TYPE'`"},
			&cli.StringSliceFlag{Name: "set", KeepSpace: true, Usage: "set a table option, as `KEY=VALUE`"},
		),
		Action: alter,
	}
}

func alter(c *cli.Context) (err error) {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	var change catalog.SchemaChange
	for _, text := range c.StringSlice("add-column") {
		fields, err := columns.Parse(text)
		if err != nil {
			return usagef("--add-column: %w", err)
		}
		change.AddColumns = append(change.AddColumns, fields...)
	}
	if change.SetOptions, err = tableOptions(c); err != nil {
		return err
	}
	if len(change.AddColumns)+len(change.SetOptions) == 0 {
		return usagef("there is nothing to change; give --add-column or --set")
	}
	return withTable(c, c.Args().First(), func(table catalog.Table) error {
		alterer, ok := table.(catalog.Alterer)
		if !ok {
			return fmt.Errorf("this catalog cannot alter table %s", table.Info().ID)
		}
		return alterer.Alter(c.Context, change)
	})
}

// tableOptions reads --set. A value is stored as it is given, since every reader of the table sees it: no ${NAME} is expanded.
func tableOptions(c *cli.Context) (map[string]string, error) {
	given := map[string]string{}
	for _, text := range c.StringSlice("set") {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return nil, usagef("--set takes KEY=VALUE")
		}
		if _, repeated := given[key]; repeated {
			return nil, usagef("--set gives %s twice", key)
		}
		if meant := settings.Closest(key, options.TypedKeys()); meant != "" {
			warn(c, fmt.Sprintf("%q is set as it is given; did you mean Paimon's option %q?", key, meant))
		}
		given[key] = value
	}
	return given, nil
}
