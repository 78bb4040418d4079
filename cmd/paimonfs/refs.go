package main

import (
	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/refs"
)

const refArgs = "create|delete DB.TABLE NAME"

type refAction func(c *cli.Context, table catalog.Table, name string) error

// createOrDelete runs a command whose arguments are refArgs. Only create takes the flag.
func createOrDelete(flag string, create, remove refAction) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := needArgs(c, 3, 3); err != nil {
			return err
		}
		action := create
		switch verb := c.Args().First(); {
		case verb == "delete" && c.IsSet(flag):
			return usagef("--%s goes with create, not with delete", flag)
		case verb == "delete":
			action = remove
		case verb != "create":
			return usagef("a %s can be given create or delete, not %q", c.Command.Name, verb)
		}
		return withTable(c, c.Args().Get(1), func(table catalog.Table) error { return action(c, table, c.Args().Get(2)) })
	}
}

func tagCommand() *cli.Command {
	return &cli.Command{
		Name: "tag", Usage: "name a snapshot and keep it from expiry, or delete such a tag", ArgsUsage: refArgs,
		Description: `The rows of a tag are at DB/TABLE/at/tag/NAME/.

Examples:
   paimonfs tag create -w /data/warehouse media.photos v1
   paimonfs tag create -w /data/warehouse shop.orders january --snapshot 4
   paimonfs tag delete -w /data/warehouse shop.orders january`,
		Flags: catalogFlags(&cli.Int64Flag{Name: "snapshot", Usage: "tag the snapshot with the id `N`", DefaultText: "the latest"}),
		Action: createOrDelete("snapshot", createTag, func(c *cli.Context, table catalog.Table, name string) error {
			return refs.DeleteTag(c.Context, table, name)
		}),
	}
}

func createTag(c *cli.Context, table catalog.Table, name string) error {
	id := int64(refs.Latest)
	if c.IsSet("snapshot") {
		if id = c.Int64("snapshot"); id < 1 {
			return usagef("--snapshot takes an id, and those begin at 1")
		}
	}
	return refs.CreateTag(c.Context, table, name, id)
}

func branchCommand() *cli.Command {
	return &cli.Command{
		Name: "branch", Usage: "start a branch of a table, or delete one with its rows", ArgsUsage: refArgs,
		Description: `A branch is at DB/TABLE/branches/NAME/. It copies no data: a tag keeps the files that it shares with the table.
Without --tag, the latest snapshot is tagged as branch-NAME-ID, and that tag is deleted with the branch.

Examples:
   paimonfs branch create -w /data/warehouse shop.orders trial
   paimonfs branch create -w /data/warehouse shop.orders fixes --tag january
   paimonfs branch delete -w /data/warehouse shop.orders trial`,
		Flags: catalogFlags(&cli.StringFlag{Name: "tag", Usage: "start at `TAG`", DefaultText: "the latest snapshot"}),
		Action: createOrDelete("tag", createBranch, func(c *cli.Context, table catalog.Table, name string) error {
			return refs.DeleteBranch(c.Context, table, name)
		}),
	}
}

func createBranch(c *cli.Context, table catalog.Table, name string) error {
	if c.IsSet("tag") && c.String("tag") == "" {
		return usagef("--tag is empty; leave it out to start at the latest snapshot")
	}
	return refs.CreateBranch(c.Context, table, name, c.String("tag"))
}
