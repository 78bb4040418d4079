package tablemeta

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
)

const (
	// SystemDatabase is virtual: no metastore holds it.
	SystemDatabase = "sys"

	branchInfix = "branch_"
)

// Object is an object name taken apart, as by Paimon's Identifier.
type Object struct {
	Table  string
	Branch string // empty for main
	System string // empty unless it names a system table
}

// ParseObject reads "t", "t$files", "t$branch_b" or "t$branch_b$files". Its errors match catalog.ErrInvalid.
func ParseObject(name string) (Object, error) {
	parts := strings.Split(name, "$")
	object, rest := Object{Table: parts[0]}, parts[1:]
	if len(rest) > 0 && strings.HasPrefix(rest[0], branchInfix) && rest[0] != branchInfix {
		object.Branch, rest = rest[0][len(branchInfix):], rest[1:]
	}
	if len(rest) > 0 && rest[0] != "" && !strings.HasPrefix(rest[0], branchInfix) {
		object.System, rest = rest[0], rest[1:]
	}
	if len(rest) > 0 || object.Table == "" {
		return Object{}, fmt.Errorf("the table name %q %w: '$' can only introduce a branch or a system table", name, catalog.ErrInvalid)
	}
	if strings.EqualFold(object.Branch, layout.MainBranch) {
		object.Branch = ""
	}
	return object, nil
}

// IsName reports whether name can be one segment of a path.
func IsName(name string) bool {
	return strings.TrimSpace(name) != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// refusal is an ErrInvalid in the words of Paimon's CatalogUtils.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return catalog.ErrInvalid }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

func checkName(operation, kind, name string) error {
	if !IsName(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return refuse("Cannot '%s' for %s %q: a name is UTF-8 text other than '.' and '..', with no '/' or control character.", operation, kind, name)
	}
	return nil
}

// CheckDatabase fails with catalog.ErrInvalid unless a database of this name can
// be created or dropped. operation is Java's name for it, such as "dropDatabase".
func CheckDatabase(operation, name string) error {
	if name == SystemDatabase {
		return refuse("Cannot '%s' for system database '%s'.", operation, name)
	}
	return checkName(operation, "database", name)
}

// CheckTable fails with catalog.ErrInvalid unless id can be created, dropped or
// renamed. A branch's name leads to its table's directory, so dropping it would
// erase the table.
func CheckTable(operation string, id catalog.Identifier) error {
	object, err := ParseObject(id.Object)
	switch {
	case err != nil:
		return fmt.Errorf("%w %w", refuse("Cannot '%s' for table '%s':", operation, id), err)
	case strings.HasPrefix(id.Object[len(object.Table):], "$"+branchInfix):
		return refuse("Cannot '%s' for branch table '%s', please modify the table with the default branch.", operation, id)
	case object.System != "" || id.Database == SystemDatabase:
		return refuse("Cannot '%s' for system table '%s', please use data table.", operation, id)
	}
	if err := checkName(operation, "database", id.Database); err != nil {
		return err
	}
	return checkName(operation, "table", id.Object)
}

// maxRefName is the most bytes in the name of a tag or branch. With its prefixes,
// and the affixes of a temporary file or a checksum, it fits a file name of 255.
const maxRefName = 180

// checkRefName fails unless a name is one path segment to Hadoop and pypaimon, on every store.
func checkRefName(kind, name string) error {
	switch {
	case !IsName(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsAny(name, `:\`):
		return refuse(`a %s cannot be called %q: a name is UTF-8 text other than '.' and '..', with no '/', '\', ':' or control character`, kind, name)
	case strings.TrimSpace(name) != name:
		return refuse("a %s cannot be called %q: engines drop the spaces around a name", kind, name)
	case len(name) > maxRefName:
		return refuse("the name of a %s can have %d bytes, and this one has %d", kind, maxRefName, len(name))
	}
	return nil
}

// CheckTag fails with catalog.ErrInvalid unless a new tag can have this name.
func CheckTag(name string) error {
	if temporaryName.MatchString(name) {
		return refuse("a tag cannot be called %q: that is the name of a temporary file", name)
	}
	return checkRefName("tag", name)
}

// CheckBranch fails with catalog.ErrInvalid unless a new branch can have this name.
func CheckBranch(name string) error {
	switch {
	case strings.EqualFold(name, layout.MainBranch):
		return refuse("a branch cannot be called %q: that is the table itself", name)
	case name != "" && strings.TrimFunc(name, unicode.IsDigit) == "":
		return refuse("a branch cannot be called %q: Paimon needs a character that is not a digit", name)
	case strings.Contains(name, "$"):
		return refuse("a branch cannot be called %q: in a table's name, '$' introduces a system table", name)
	}
	return checkRefName("branch", name)
}
