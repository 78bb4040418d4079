package tree

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

// lookupQuery finds the row files, where/ and select/. It returns nil and no error for any other name.
func (s scope) lookupQuery(ctx context.Context, name string) (node.Node, error) {
	switch {
	case !slices.Contains(s.queryNames(), name):
		return s.lookupRows(ctx, name)
	case name == "where":
		return onDemandDir(s.where), nil
	}
	return onDemandDir(s.project), nil
}

// queryNames returns which of where and select can still follow.
func (s scope) queryNames() []string {
	switch {
	case s.query.Columns != nil:
		return nil
	case s.query.Filter != nil:
		return []string{"select"}
	}
	return []string{"where", "select"}
}

func (s scope) where(ctx context.Context, text string) (node.Node, error) {
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("where", text)
	s.query.Filter, err = filter.Parse(text, view.Schema.Fields)
	// A filter can begin with a dot too, as in ".5 lt price".
	if err != nil && !strings.ContainsAny(text, " =<>") {
		err = unlessProbe(text, err)
	}
	return &queryDir{scope: s}, err
}

func (s scope) project(ctx context.Context, text string) (node.Node, error) {
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("select", text)
	if s.query.Columns, err = parseColumns(text, view.Schema); err != nil {
		return nil, unlessProbe(text, err)
	}
	return &queryDir{scope: s}, nil
}

// parseColumns reads names between commas. One that has a comma of its own goes in double quotes.
func parseColumns(text string, schema *spec.Schema) ([]string, error) {
	var columns []string
	quoted := false
	for _, name := range strings.FieldsFunc(text, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ',' && !quoted
	}) {
		name = strings.TrimSpace(name)
		if len(name) >= 2 && name[0] == '"' && name[len(name)-1] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		i := slices.IndexFunc(schema.Fields, func(f spec.Field) bool { return entryName(f.Name) == name })
		if i < 0 {
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no column %q; its README lists the columns", name)
		}
		if slices.Contains(columns, schema.Fields[i].Name) {
			return nil, refusal.Errorf(syscall.EINVAL, "column %q is selected twice", name)
		}
		columns = append(columns, schema.Fields[i].Name)
	}
	if columns == nil {
		return nil, refusal.Errorf(syscall.EINVAL, "no column is selected; write select/a,b/")
	}
	return columns, nil
}

// queryDir is where/FILTER/ or select/COLUMNS/.
type queryDir struct {
	readOnly
	scope
}

func (d *queryDir) partitions() node.Entry {
	return node.Entry{Name: "partitions", Node: d.partitionsDir()}
}

// ModTime moves with each commit, since that replaces the row files.
func (d *queryDir) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.view(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return d.viewTime(view), nil
}

func (d *queryDir) List(ctx context.Context) (node.Listing, error) {
	return append(node.Entries{d.partitions()}, d.listedRows(ctx)...), nil
}

func (d *queryDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	entries := node.Entries{d.partitions()}
	found, err := findEntry(entries, name)
	if err != nil {
		err = missingBeside(name, entries, d.queryNames()...)
	}
	return found, err
}
