package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app"
)

// parseName reads DB, DB.TABLE or DB/TABLE. The last allows a dot in the database's name.
func parseName(text string) (catalog.Identifier, error) {
	separator := "."
	if strings.Contains(text, "/") {
		separator = "/"
	}
	database, table, hasTable := strings.Cut(text, separator)
	if database == "" || hasTable && table == "" && separator == "." {
		return catalog.Identifier{}, usagef("%q is not DB or DB.TABLE", text)
	}
	return catalog.Identifier{Database: database, Object: strings.TrimSuffix(table, "/")}, nil
}

// withNames runs a command that takes count names.
func withNames(count int, use func(*cli.Context, *app.App, []catalog.Identifier) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := needArgs(c, count, count); err != nil {
			return err
		}
		ids := make([]catalog.Identifier, count)
		for i := range ids {
			var err error
			if ids[i], err = parseName(c.Args().Get(i)); err != nil {
				return err
			}
		}
		return withApp(c, "", func(a *app.App) error { return use(c, a, ids) })
	}
}

func dropCommand() *cli.Command {
	return &cli.Command{
		Name: "drop", Usage: "drop a table with all its data, or an empty database", ArgsUsage: "DB[.TABLE]",
		Description: `Example:
   paimonfs drop -w /data/warehouse media.photos`,
		Flags: catalogFlags(
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first"},
			&cli.BoolFlag{Name: "if-exists", Usage: "succeed if it does not exist"},
		),
		Action: withNames(1, drop),
	}
}

func drop(c *cli.Context, a *app.App, ids []catalog.Identifier) error {
	cat, id := a.Catalog(), ids[0]
	question := fmt.Sprintf("Drop table %s and delete all its data?", id)
	if id.Object == "" {
		question = fmt.Sprintf("Drop database %s?", id.Database)
	}
	if !c.Bool("yes") && !confirm(c, question) {
		return errors.New("nothing was dropped; answer y, or pass --yes")
	}
	if id.Object == "" {
		return cat.DropDatabase(c.Context, id.Database, c.Bool("if-exists"))
	}
	return cat.DropTable(c.Context, id, c.Bool("if-exists"))
}

func confirm(c *cli.Context, question string) bool {
	fmt.Fprint(c.App.ErrWriter, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(c.App.Reader).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-c.Done():
		return false
	}
}

func renameCommand() *cli.Command {
	return &cli.Command{
		Name: "rename", Usage: "rename a table, where that is atomic", ArgsUsage: "DB.TABLE DB.TABLE",
		Description: `Example:
   paimonfs rename -w /data/warehouse media.photos archive.photos_2026`,
		Flags: catalogFlags(&cli.BoolFlag{Name: "if-exists", Usage: "succeed if the table does not exist"}),
		Action: withNames(2, func(c *cli.Context, a *app.App, ids []catalog.Identifier) error {
			if ids[0].Object == "" || ids[1].Object == "" {
				return usagef("Paimon can rename only tables; name both as DB.TABLE")
			}
			return a.Catalog().RenameTable(c.Context, ids[0], ids[1], c.Bool("if-exists"))
		}),
	}
}
