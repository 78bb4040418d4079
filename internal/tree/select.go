package tree

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

// project returns the directory select/COLUMNS/.
func (s scope) project(ctx context.Context, text string) (node.Node, error) {
	view, err := s.rowsView(ctx)
	if err != nil {
		return nil, err
	}
	s = s.below("select", text)
	if s.query.Columns, s.names, err = parseColumns(text, s.fields(view)); err != nil {
		return nil, unlessProbe(text, err)
	}
	return &queryDir{scope: s}, nil
}

// parseColumns reads COLUMN or "COLUMN as NAME" between commas. A name that has a comma of
// its own goes in double quotes. names is those of the output, or nil if no column is renamed.
func parseColumns(text string, fields []spec.Field) (columns, names []string, _ error) {
	quoted := false
	for _, item := range strings.FieldsFunc(text, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ',' && !quoted
	}) {
		column, name, err := parseColumn(strings.TrimSpace(item), fields)
		switch {
		case err != nil:
			return nil, nil, err
		case slices.Contains(columns, column):
			return nil, nil, refusal.Errorf(syscall.EINVAL, "column %q is selected twice", column)
		case slices.Contains(names, name):
			return nil, nil, refusal.Errorf(syscall.EINVAL, "two columns would be called %q", name)
		}
		columns, names = append(columns, column), append(names, name)
	}
	if columns == nil {
		return nil, nil, refusal.Errorf(syscall.EINVAL, "no column is selected; write select/a,b/")
	}
	if slices.Equal(columns, names) {
		return columns, nil, nil
	}
	return columns, names, nil
}

// renaming cuts at the last "as" that is not within the quotes of the new name.
var renaming = regexp.MustCompile(`(?is)^(.*\S)\s+as\s+("(?:[^"]|"")*"|[^"]+)$`)

func parseColumn(item string, fields []spec.Field) (column, name string, _ error) {
	find := func(text string) int {
		text = unquoteName(text)
		return slices.IndexFunc(fields, func(f spec.Field) bool { return entryName(f.Name) == text })
	}
	if i := find(item); i >= 0 {
		return fields[i].Name, fields[i].Name, nil
	}
	if match := renaming.FindStringSubmatch(item); match != nil {
		item, name = match[1], strings.ReplaceAll(unquoteName(match[2]), slashStandIn, "/")
	}
	switch i := find(item); {
	case i < 0:
		names := make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.Name
		}
		return "", "", refusal.Errorf(syscall.EINVAL, "there is no column %q; the schema in view has %s", unquoteName(item), enumerate(names))
	case name == "" || !utf8.ValidString(name):
		return "", "", refusal.Errorf(syscall.EINVAL, "the new name of column %q is empty or not UTF-8", fields[i].Name)
	default:
		return fields[i].Name, name, nil
	}
}

func unquoteName(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return text
}
