package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/tree"
)

const formats = "csv, tsv or jsonl (also with .gz), parquet or xlsx"

func formatFlag() cli.Flag {
	return &cli.StringFlag{Name: "format", Usage: "read rows as `FORMAT`, whatever the file's name: " + formats}
}

// resolveInputs fails for a source that is missing or has no format, so that none of the others is loaded.
func resolveInputs(c *cli.Context, a *app.App, sources []string, name string) (inputs []*put.Input, _ error) {
	from := put.Inputs{Stdin: c.App.Reader, Store: a.Store(), Timeout: c.Duration("timeout")}
	if c.IsSet("format") {
		if from.Format, _ = load.FormatOf("." + c.String("format")); !strings.EqualFold(string(from.Format), c.String("format")) || from.Format == "" {
			return nil, usagef("--format is %s, not %q", formats, c.String("format"))
		}
	}
	for i, source := range sources {
		if source == put.Stdin && slices.Contains(sources[:i], put.Stdin) {
			return nil, usagef("standard input can be read only once")
		}
		input, err := from.Resolve(c.Context, source, name)
		if errors.Is(err, put.ErrNoFormat) {
			return nil, usagef("%w; give --format", err)
		} else if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func putRows(c *cli.Context, a *app.App, t *tree.Tree, sources []string, folder put.Folder, name string) error {
	inputs, err := resolveInputs(c, a, sources, name)
	if err != nil {
		return err
	}
	if len(inputs) > 1 && folder.FolderName() == "overwrite" {
		warn(c, "each file is an overwrite of its own, so a later one replaces the rows that an earlier one has in the same partition or unpartitioned table")
	}
	return loadInputs(c, t, folder, inputs)
}

// loadInputs commits one after the other, and stops at the first that fails.
func loadInputs(c *cli.Context, t *tree.Tree, folder put.Folder, inputs []*put.Input) error {
	bar := newProgressBar(c.App.ErrWriter)
	defer bar.clear()
	progress := put.Progress{TotalFiles: len(inputs)}
	for _, input := range inputs {
		progress.TotalBytes += max(input.Size, 0)
	}
	for i, input := range inputs {
		stop, before := func() {}, progress.Bytes
		err := input.Load(c.Context, folder, func(bytes int64, done bool) {
			progress.Files, progress.Bytes = i, before+bytes
			progress.TotalBytes = max(progress.TotalBytes, progress.Bytes)
			if bar.copying(progress); done {
				stop = bar.waiting(fmt.Sprintf("loading file %d of %d, %s", i+1, len(inputs), size(bytes)))
			}
		})
		if stop(); err != nil {
			pending, _ := t.Pending()
			return fmt.Errorf("%s: %w%s", input.Label, err, outcome(inputs, i, pending > 0))
		}
	}
	return nil
}

// outcome says what a failure of the input at an index leaves in the table, unless that is plainly nothing.
func outcome(inputs []*put.Input, failed int, unconfirmed bool) (text string) {
	if unconfirmed {
		text += "\nits commit is not confirmed; the table's snapshots/latest.json names the last file that was loaded"
	}
	if failed > 0 {
		text += fmt.Sprintf("\nloaded: %s, up to %s", english.Plural(failed, "file", ""), inputs[failed-1].Label)
	}
	if left := len(inputs) - failed - 1; left > 0 {
		text += fmt.Sprintf("\nnot tried: %s, from %s", english.Plural(left, "file", ""), inputs[failed+1].Label)
	}
	return text
}
