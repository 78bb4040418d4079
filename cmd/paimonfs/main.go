// Paimonfs makes an Apache Paimon catalog a folder.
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
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app/settings"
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
		// This is how the library tells of help on a command that does not exist.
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
			mountCommand(), unmountCommand(), syncCommand(), statusCommand(), demoCommand(),
			lsCommand(), catCommand(), putCommand(), createCommand(), dropCommand(), renameCommand(), manCommand(),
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

// usageError is a command line that cannot be right, whatever the catalog holds.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus is a failure that has already been printed.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		_ = cli.ShowAppHelp(c)
		return exitStatus(exitUsage)
	}
	return noSuchCommand(c.App, c.Args().First())
}

func noSuchCommand(program *cli.App, name string) error {
	var names []string
	for _, command := range program.VisibleCommands() {
		names = append(names, command.Name)
	}
	if closest := settings.Closest(name, names); closest != "" {
		return usagef("there is no command %q; did you mean %q?", name, closest)
	}
	return usagef("there is no command %q; see paimonfs --help", name)
}

func explainFlagError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		for _, flag := range c.Command.Flags {
			if _, isDuration := flag.(*cli.DurationFlag); isDuration && strings.HasSuffix(err.Error(), " -"+flag.Names()[0]+": parse error") {
				return usagef("--%s takes a number with a unit, such as 500ms, 5s or 2m", flag.Names()[0])
			}
		}
		return usageError{err}
	}
	var names []string
	for _, flag := range c.Command.Flags {
		names = append(names, flag.Names()...)
	}
	if closest := settings.Closest(name, names); closest != "" {
		return usagef("there is no flag --%s; did you mean --%s?", name, closest)
	}
	return usagef("there is no flag --%s; see %s --help", name, c.Command.HelpName)
}

// needArgs checks the number of arguments; most is -1 for any number.
func needArgs(c *cli.Context, least, most int) error {
	if c.NArg() < least || most >= 0 && c.NArg() > most {
		return usagef("usage: %s [flags] %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	return nil
}

// flagsFirst moves a command's flags ahead of its arguments, since the flag parser stops at the first argument.
func flagsFirst(program *cli.App, args []string) []string {
	if len(args) < 3 || program.Command(args[1]) == nil || args[len(args)-1] == "--generate-bash-completion" {
		return args
	}
	var withValue []string
	for _, flag := range program.Command(args[1]).Flags {
		if _, isSwitch := flag.(*cli.BoolFlag); !isSwitch {
			withValue = append(withValue, flag.Names()...)
		}
	}
	flags, positional := slices.Clone(args[:2]), []string{"--"}
	for i := 2; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return slices.Concat(flags, positional, args[i+1:])
		case len(arg) < 2 || arg[0] != '-':
			positional = append(positional, arg)
		case !slices.Contains(withValue, strings.TrimLeft(arg, "-")):
			flags = append(flags, arg)
		case i+1 == len(args):
			return append(flags, arg) // for the parser to say that its value is missing
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	if slices.Contains(flags, "--help") || slices.Contains(flags, "-h") {
		return flags
	}
	return append(flags, positional...)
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
