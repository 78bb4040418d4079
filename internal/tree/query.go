package tree

import (
	"context"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/filter"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/spec"
)

// lookupQuery finds the row files, where/ and select/. It returns nil and no error for any other name.
func (s scope) lookupQuery(ctx context.Context, name string) (node.Node, error) {
	switch {
	case name == "where" && s.query.Filter == nil && s.query.Columns == nil:
		return onDemandDir(s.where), nil
	case name == "select" && s.query.Columns == nil:
		return onDemandDir(s.project), nil
	}
	return s.lookupRows(ctx, name)
}

func (s scope) where(ctx context.Context, text string) (node.Node, error) {
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("where", text)
	s.query.Filter, err = filter.Parse(text, view.Schema.Fields)
	return &queryDir{scope: s}, err
}

func (s scope) project(ctx context.Context, text string) (node.Node, error) {
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("select", text)
	s.query.Columns, err = parseColumns(text, view.Schema)
	return &queryDir{scope: s}, err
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
			return nil, node.Errorf(syscall.EINVAL, "the table has no column %q; its README lists the columns", name)
		}
		if slices.Contains(columns, schema.Fields[i].Name) {
			return nil, node.Errorf(syscall.EINVAL, "column %q is selected twice", name)
		}
		columns = append(columns, schema.Fields[i].Name)
	}
	if columns == nil {
		return nil, node.Errorf(syscall.EINVAL, "no column is selected; write select/a,b/")
	}
	return columns, nil
}

// queryDir is where/FILTER/ or select/COLUMNS/.
type queryDir struct {
	readOnly
	scope
}

func (d *queryDir) partitions() node.Entry {
	return node.Entry{Name: "partitions", Node: &partitionDir{scope: d.below("partitions")}}
}

func (d *queryDir) List(ctx context.Context) (node.Listing, error) {
	return append(node.Entries{d.partitions()}, d.listedRows(ctx)...), nil
}

func (d *queryDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	return findEntry(node.Entries{d.partitions()}, name)
}
