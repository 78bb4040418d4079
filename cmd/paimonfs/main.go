// Paimonfs makes an Apache Paimon catalog a folder. This package holds only its
// flags, help and output.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/base/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	code := run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	setting.Spell(flagOf)
	program := newProgram()
	program.Reader, program.Writer, program.ErrWriter = stdin, stdout, stderr
	var err error
	if strings.HasPrefix(filepath.Base(args[0]), "mount.") {
		args, err = helperArgs(args[1:])
	}
	if err == nil && args != nil {
		// The library calls this for help on a command that does not exist.
		var unknown error
		program.CommandNotFound = func(c *cli.Context, name string) { unknown = noSuchCommand(c.App, name) }
		err = cmp.Or(program.RunContext(ctx, flagsFirst(program, args)), unknown)
	}
	if err == nil {
		return 0
	}
	if status, reported := errors.AsType[exitStatus](err); reported {
		return int(status)
	}
	fmt.Fprintln(stderr, "paimonfs:", err)
	if _, misused := errors.AsType[usageError](err); misused {
		return exitUsage
	}
	return exitFailure
}

func newProgram() *cli.App {
	program := &cli.App{
		Name:      "paimonfs",
		Usage:     "make an Apache Paimon catalog a folder",
		UsageText: "paimonfs COMMAND [flags] [arguments]",
		Description: `Examples:
   paimonfs demo
   paimonfs mount /data/warehouse ~/lake
   paimonfs cat -w /data/warehouse shop/orders/data.csv

"paimonfs COMMAND --help" has each command's flags and examples.`,
		Version: version.String(),
		Commands: []*cli.Command{
			mountCommand(), unmountCommand(), syncCommand(), statusCommand(), reloadCommand(), refreshCommand(), demoCommand(),
			lsCommand(), catCommand(), putCommand(), createCommand(), dropCommand(), renameCommand(),
			alterCommand(), tagCommand(), branchCommand(), manCommand(),
		},
		Action:                    unknownCommand,
		OnUsageError:              explainFlagError,
		ExitErrHandler:            func(*cli.Context, error) {},
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true, // an option's value may hold commas
	}
	for _, command := range program.Commands {
		command.OnUsageError = explainFlagError
		command.HideHelpCommand = true // "help" may be the name of a path
	}
	return program
}

func manCommand() *cli.Command {
	return &cli.Command{
		Name: "man", Usage: "print the manual page", Hidden: true,
		Action: func(c *cli.Context) error {
			page, err := c.App.ToManWithSection(1)
			if err == nil {
				_, err = io.WriteString(c.App.Writer, page)
			}
			return err
		},
	}
}
