package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app/settings"
)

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
