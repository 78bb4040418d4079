// Package loadtest has each kind of table that takes loads, a plain model of its rows,
// and seeded changes to make to both.
package loadtest

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/spec"
)

// Kind is a table of Columns.
type Kind struct {
	Name    string
	Options []string // as Schema takes them
}

// Columns are those of every Kind.
var Columns = []string{"part STRING NOT NULL", "id BIGINT NOT NULL", "name STRING NOT NULL", "n BIGINT", "text STRING", "version BIGINT", "op STRING"}

const (
	parts = "partition=part"
	key   = "primary-key=part,name,id"
)

// Kinds has each way in which a table lays out or merges rows.
var Kinds = []Kind{
	{"unaware", nil},
	{"unaware_parts", []string{parts, "target-file-row-num=7"}},
	{"bucketed", []string{parts, "bucket=3", "bucket-key=name,id"}},
	{"tracked", []string{parts, "row-tracking.enabled=true"}},
	{"evolving", []string{parts, "row-tracking.enabled=true", "data-evolution.enabled=true"}},
	{"keyed", []string{key, "bucket=1", "target-file-row-num=7"}},
	{"keyed_parts", []string{key, parts, "bucket=3", "num-sorted-run.compaction-trigger=3"}},
	{"mod", []string{key, parts, "bucket=3", "bucket-key=id", "bucket-function.type=mod"}},
	{"hive", []string{key, "bucket=3", "bucket-key=id,name", "bucket-function.type=hive"}},
	{"thin_orc", []string{key, "bucket=2", "data-file.thin-mode=true", "file.format=orc"}},
	{"sequenced", []string{key, parts, "bucket=2", "sequence.field=version"}},
	{"descending", []string{key, "bucket=2", "sequence.field=version", "sequence.field.sort-order=descending"}},
	{"row_kinds", []string{key, parts, "bucket=2", "rowkind.field=op", "changelog-producer=input"}},
	{"logged", []string{key, parts, "bucket=2", "changelog-producer=input", "target-file-row-num=7"}},
	{"looked_up", []string{key, "bucket=2", "changelog-producer=lookup"}},
	{"partial", []string{key, "bucket=2", "merge-engine=partial-update"}},
	{"partial_deletes", []string{key, parts, "bucket=2", "merge-engine=partial-update", "partial-update.remove-record-on-delete=true"}},
	{"grouped", []string{key, "bucket=2", "merge-engine=partial-update", "fields.version.sequence-group=n"}},
	{"summed", []string{key, "bucket=2", "merge-engine=aggregation", "fields.n.aggregate-function=sum"}},
	{"summed_deletes", []string{key, parts, "bucket=2", "merge-engine=aggregation", "fields.n.aggregate-function=sum", "aggregation.remove-record-on-delete=true"}},
	{"dynamic", []string{key, parts, "dynamic-bucket.target-row-num=9", "paimonfs.sole-writer=true"}},
	{"first_row", []string{key, parts, "bucket=2", "merge-engine=first-row", "paimonfs.hidden-writes=true"}},
	{"vectors", []string{key, parts, "bucket=2", "deletion-vectors.enabled=true", "paimonfs.hidden-writes=true"}},
}

// Schema takes columns as sample.Schema does, and options as "key=value", with the further keys partition and primary-key.
func Schema(columns []string, options ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	for _, option := range options {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "partition":
			schema.PartitionKeys = strings.Split(value, ",")
		case "primary-key":
			schema.PrimaryKeys = strings.Split(value, ",")
		default:
			schema.Options[key] = value
		}
	}
	return schema
}

// Schema returns a new schema of the kind.
func (k Kind) Schema() *spec.Schema { return Schema(Columns, k.Options...) }

// Has reports whether one of the kind's options starts with some text.
func (k Kind) Has(option string) bool {
	return slices.ContainsFunc(k.Options, func(own string) bool { return strings.HasPrefix(own, option) })
}

// Keyed reports whether it has a primary key.
func (k Kind) Keyed() bool { return k.Has("primary-key") }

// Hidden reports whether new rows show only after a compaction.
func (k Kind) Hidden() bool { return k.Has("paimonfs.hidden-writes") }

// Deletable reports whether it takes deletes.
func (k Kind) Deletable() bool {
	return k.Keyed() && (!k.Has("merge-engine") || k.Has("partial-update.remove-record") || k.Has("aggregation.remove-record"))
}
