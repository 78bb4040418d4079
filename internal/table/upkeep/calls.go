package upkeep

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// engine is how one engine's SQL spells a call of Paimon's procedures.
type engine struct {
	escapes  *strings.Replacer    // within a string literal
	typed    map[spec.Kind]string // formats of the literals that are not quoted text
	argument func(name string) string
	table    func(database, object string) (name string, ok bool)
}

var (
	flink = engine{
		escapes:  strings.NewReplacer("'", "''"),
		argument: identifier,
		// Identifier.fromString cuts at the first dot, and knows no quotes.
		table: func(database, object string) (string, bool) {
			return database + "." + object, !strings.Contains(database, ".")
		},
	}
	spark = engine{
		// Spark would put a variable's value in place of ${name}, even within quotes.
		escapes: strings.NewReplacer(`\`, `\\`, "'", `\'`, "${", `\u0024{`),
		// Paimon cannot use a condition to which Spark has added a cast.
		typed:    map[spec.Kind]string{spec.TinyInt: "%sY", spec.SmallInt: "%sS", spec.Int: "%s", spec.BigInt: "%sL", spec.Date: "DATE '%s'"},
		argument: func(name string) string { return name },
		table: func(database, object string) (string, bool) {
			return identifier(database) + "." + identifier(object), true
		},
	}
)

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (e engine) literal(text string) string { return "'" + e.escapes.Replace(text) + "'" }

func (e engine) call(procedure string, info catalog.TableInfo, arguments string) string {
	object := info.ID.Object
	if info.Branch != "" {
		object += "$branch_" + info.Branch
	}
	table, ok := e.table(info.ID.Database, object)
	if !ok {
		return ""
	}
	return fmt.Sprintf("CALL sys.%s(%s => %s%s)", procedure, e.argument("table"), e.literal(table), arguments)
}

// expire leaves the limit at the table's own if maxDeletes is 0.
func (e engine) expire(info catalog.TableInfo, maxDeletes int) string {
	if maxDeletes == 0 {
		return e.call("expire_snapshots", info, "")
	}
	return e.call("expire_snapshots", info, fmt.Sprintf(", max_deletes => %d", maxDeletes))
}

// compact chooses partitions by a condition, since the argument partitions has no escape for a comma or a semicolon.
func (e engine) compact(info catalog.TableInfo, terms []term) string {
	if len(terms) == 0 {
		return e.call("compact", info, "")
	}
	conditions := make([]string, len(terms))
	for i, t := range terms {
		conditions[i] = identifier(t.key) + e.equals(t.value)
	}
	return e.call("compact", info, fmt.Sprintf(", %s => %s", e.argument("where"), e.literal(strings.Join(conditions, " AND "))))
}

// equals returns the test for a vector's first value.
func (e engine) equals(v *column.Vector) string {
	if v.IsNull(0) {
		return " IS NULL"
	}
	text := string(column.AppendText(nil, v, 0))
	if format, typed := e.typed[v.Type.Kind]; typed {
		return " = " + fmt.Sprintf(format, text)
	}
	return " = " + e.literal(text)
}

// term is the value of one partition key.
type term struct {
	key   string
	value *column.Vector
}

// partitionTerms returns what the buckets' first keys have in common. It leaves out a key that an engine
// might misread, or whose directory stands for both NULL and blank text; more partitions are then compacted.
func partitionTerms(view *plan.View, buckets []plan.BucketFiles, levels int) ([]term, error) {
	// Flink takes no condition on a table with postponed buckets.
	if count, err := options.Bucket.Of(view.Schema); levels == 0 || err != nil || count == layout.PostponeBucket {
		return nil, err
	}
	rows := make([][]byte, len(buckets))
	for i, b := range buckets {
		rows[i] = b.Files[0].Partition
	}
	values, err := view.Layout.Decode(rows...)
	if err != nil {
		return nil, err
	}
	var terms []term
	for level, v := range values[:levels] {
		key := view.Layout.Fields[level].Name
		if isUniform(v) && hasExactLiteral(v) && !strings.Contains(key, "${") {
			terms = append(terms, term{key, v})
		}
	}
	return terms, nil
}

func isUniform(v *column.Vector) bool {
	for i := range v.Len {
		if column.CompareRows([]*column.Vector{v}, 0, []*column.Vector{v}, i) != 0 {
			return false
		}
	}
	return true
}

// hasExactLiteral reports whether both engines read the first value back from its literal, in any zone.
func hasExactLiteral(v *column.Vector) bool {
	switch v.Type.Kind {
	case spec.VarChar:
		return utf8.Valid(v.Bytes(0))
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt, spec.Date:
		return true
	default:
		return v.IsNull(0)
	}
}
