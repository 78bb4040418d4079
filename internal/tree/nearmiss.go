package tree

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// isBareNotFound reports whether err is refusal.ErrNotFound itself, with no explanation added.
func isBareNotFound(err error) bool {
	return err == refusal.ErrNotFound //nolint:errorlint // a wrapped one has an explanation
}

// nearMiss is an ENOENT that is reported, with what exists instead.
func nearMiss(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOENT, "%w; %s", refusal.ErrNotFound, fmt.Sprintf(format, args...))
}

// enumerate joins the first few names for a sentence.
func enumerate(names []string) string {
	const shown = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func withFormats(stem string, formats []render.Format) string {
	names := make([]string, len(formats))
	for i, format := range formats {
		names[i] = stem + "." + string(format)
	}
	return enumerate(names)
}

// resemblesRows reports whether whoever asked for a name most likely wants a row file.
func resemblesRows(name string) bool {
	name = strings.ToLower(name)
	stem, _ := splitFormat(name)
	return stem == "data" || stem == "head" || slices.Contains(render.Formats, render.Format(strings.TrimPrefix(path.Ext(name), ".")))
}

func missingRows() error {
	return nearMiss("the rows open as %s, and the first %d as %s; text also as .gz, and in parts/", withFormats("data", render.Formats), headRows, withFormats("head", headFormats))
}

// nameRoot is what is left of a name without its case, extension, value and plural.
func nameRoot(name string) string {
	if end := strings.IndexAny(name, ".="); end >= 0 {
		name = name[:end]
	}
	name = strings.ToLower(name)
	switch name {
	case "branches":
		return "branch"
	case "as":
		return name
	}
	return strings.TrimSuffix(name, "s")
}

// missingBeside explains a name that is not in a directory that has row files.
// entries and onDemand are its other children.
func missingBeside(name string, entries node.Entries, onDemand ...string) error {
	if isProbe(name) {
		return refusal.ErrNotFound
	}
	root := nameRoot(name)
	similar := slices.Clone(onDemand)
	for _, entry := range entries {
		similar = append(similar, entry.Name)
	}
	similar = slices.DeleteFunc(similar, func(known string) bool { return nameRoot(known) != root })
	hasAt := slices.Contains(onDemand, "at")
	switch {
	case hasAt && (root == "latest" || root == "time" || strings.Contains(name, "=") && (root == "snapshot" || root == "tag")):
		return missingPoint()
	case resemblesRows(name):
		return missingRows()
	case len(similar) > 0:
		return nearMiss("there is %s", enumerate(similar))
	case root == "at" || root == sinceName || root == "where" || root == "select" || root == "as":
		return nearMiss("at/, since/, where/, select/, as/ and partitions/ nest in that order, each at most once")
	case root == "blob" || root == byName:
		return nearMiss("blobs/ and by/ are only in a table that has a BLOB column, and under its at/ and where/")
	case hasAt && strings.Contains(name, "="):
		return nearMiss("partitions are in partitions/, and filters go in where/")
	}
	return refusal.ErrNotFound
}

func missingPoint() error { return nearMiss(pointForms) }

// unlessProbe returns the refusal of a name, unless a program has only probed for the name.
func unlessProbe(name string, refused error) error {
	if isProbe(name) {
		return refusal.ErrNotFound
	}
	return refused
}

// missingDocument says which schemas, snapshots or tags there are in place of one that is not.
func missingDocument(ctx context.Context, table catalog.Table, kind catalog.DocumentKind, name string) error {
	if isProbe(name) {
		return refusal.ErrNotFound
	}
	if kind == catalog.SnapshotDocument {
		if latest, long := longHistory(ctx, table); long {
			return nearMiss("the table has no snapshot %s; the latest is %s, and snapshots/ lists those that have not expired", name, latest.Name)
		}
	}
	documents, err := table.Documents(ctx, kind)
	switch {
	case err != nil:
		return nearMiss("the table has no %s %s", kind, name)
	case kind != catalog.TagDocument && len(documents) > 1:
		return nearMiss("the table has no %s %s; it has %s to %s", kind, name, documents[0].Name, documents[len(documents)-1].Name)
	}
	names := make([]string, len(documents))
	for i, doc := range documents {
		names[i] = doc.Name
	}
	return nearMiss("the table has no %s %s; it has %s", kind, name, enumerate(names))
}
