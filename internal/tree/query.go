package tree

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// lookupQuery finds the row files, and the steps of a query. It returns nil and no error for any other name.
func (s scope) lookupQuery(ctx context.Context, name string) (node.Node, error) {
	switch {
	case name == statsName:
		return s.stats(ctx)
	case name == byName && s.hasBlobViews():
		return s.lookupBy(ctx)
	case !slices.Contains(s.queryNames(), name):
		return s.lookupRows(ctx, name)
	case name == "where":
		return onDemandDir(s.where), nil
	case name == "select":
		return onDemandDir(s.project), nil
	}
	return onDemandDir(s.inDialect), nil
}

// queryNames returns which of where, select and as can still follow.
func (s scope) queryNames() []string {
	switch {
	case s.hasDialect():
		return nil
	case s.query.Columns != nil:
		return []string{"as"}
	case s.query.Filter != nil:
		return []string{"select", "as"}
	}
	return []string{"where", "select", "as"}
}

func (s scope) where(ctx context.Context, text string) (node.Node, error) {
	view, err := s.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("where", text)
	s.query.Filter, err = filter.Parse(text, s.fields(view))
	// A filter can begin with a dot too, as in ".5 lt price".
	if err != nil && !strings.ContainsAny(text, " =<>") {
		err = unlessProbe(text, err)
	}
	return &queryDir{scope: s}, err
}

// queryDir is since/POINT/, where/FILTER/, select/COLUMNS/ or as/WORDS/.
type queryDir struct {
	readOnly
	scope
}

func (d *queryDir) entries(view *plan.View) node.Entries {
	return append(node.Entries{{Name: "partitions", Node: d.partitionsDir()}}, d.filteredBlobs(view)...)
}

// ModTime moves with each commit, since that replaces the row files.
func (d *queryDir) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.rowsView(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return d.viewTime(view), nil
}

func (d *queryDir) List(ctx context.Context) (node.Listing, error) {
	view, err := d.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	return append(d.entries(view), d.listedRows(ctx)...), nil
}

func (d *queryDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	view, err := d.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	entries := d.entries(view)
	found, err := findEntry(entries, blobEntryName(view.Schema, name))
	if err != nil {
		err = missingBeside(name, entries, append(d.queryNames(), partsName)...)
	}
	return found, err
}
