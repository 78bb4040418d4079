package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// ignoredMountOptions are for mount(8) and systemd themselves, or ask for what is always so.
var ignoredMountOptions = strings.Fields(`defaults auto noauto user users nouser owner group nofail _netdev
	rw async sync dirsync atime noatime relatime norelatime strictatime nostrictatime diratime nodiratime lazytime nolazytime
	dev nodev suid nosuid exec mand nomand iversion noiversion silent loud default_permissions`)

// helperArgs turns the command line that mount(8) gives mount.paimonfs into
// ours. It returns nil if there is nothing to do.
func helperArgs(args []string) ([]string, error) {
	var positional, options []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-o" && i+1 < len(args):
			i++
			options = append(options, splitMountOptions(args[i])...)
		case strings.HasPrefix(arg, "-o"):
			options = append(options, splitMountOptions(arg[2:])...)
		case arg == "-t":
			i++
		case !strings.HasPrefix(arg, "-"):
			positional = append(positional, arg)
		case strings.Trim(arg, "-sfnv") != "":
			return nil, usagef("mount.paimonfs has no flag %s", arg)
		case strings.Contains(arg, "f"): // a fake mount
			return nil, nil
		}
	}
	if len(positional) != 2 {
		return nil, usagef("usage: mount.paimonfs WAREHOUSE MOUNTPOINT [-o OPTIONS]")
	}
	out := []string{"paimonfs", "mount", "--daemon"}
	for _, option := range options {
		flags, err := helperFlags(option, slices.Contains(options, "ro"))
		if err != nil {
			return nil, err
		}
		out = append(out, flags...)
	}
	if positional[0] == "none" || positional[0] == "paimonfs" {
		positional = positional[1:]
	}
	return slices.Concat(out, []string{"--"}, positional), nil
}

// helperFlags translates one option: the name of one of our flags, a generic
// option, or else a catalog option. mount(8) always passes rw, so only
// "writable" makes a mount writable.
func helperFlags(option string, readOnly bool) ([]string, error) {
	key, value, hasValue := strings.Cut(option, "=")
	name := strings.ReplaceAll(key, "_", "-")
	switch {
	case key == "remount":
		return nil, usagef("paimonfs cannot be remounted; unmount it and mount it again")
	case key == "" || key == "ro" || key == "comment" || slices.Contains(ignoredMountOptions, key) || strings.HasPrefix(strings.ToLower(key), "x-"):
		return nil, nil
	case readOnly && (name == "writable" || name == "allow-delete"):
		return nil, nil
	case key == "noexec" || strings.HasSuffix(key, "context"):
		return []string{"--kernel-option=" + option}, nil
	case !hasValue:
		return []string{"--" + name}, nil
	case slices.ContainsFunc(mountFlags(), func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) }):
		return []string{"--" + name + "=" + strings.Trim(value, `"`)}, nil
	}
	return []string{"--option=" + key + "=" + strings.Trim(value, `"`)}, nil
}

// splitMountOptions splits at the commas that are outside double quotes.
func splitMountOptions(text string) []string {
	quoted := false
	return strings.FieldsFunc(text, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ',' && !quoted
	})
}
