package catalogtest

import (
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// Describe builds a schema from columns such as "k INT; a ARRAY(ROW(x INT, y
// DATE)); m MAP(STRING, INT)" and options such as "primary-key=k bucket=1". It
// panics on a type that it cannot read.
func Describe(columns, options string) *spec.Schema {
	d := &describer{}
	schema := &spec.Schema{
		Version: 3, Fields: d.fields(strings.Split(columns, ";")),
		PartitionKeys: []string{}, PrimaryKeys: []string{}, Options: map[string]string{},
	}
	schema.HighestFieldID = d.ids - 1
	for option := range strings.FieldsSeq(options) {
		key, value, _ := strings.Cut(option, "=")
		schema.Options[key] = value
	}
	return schema
}

type describer struct{ ids int }

func (d *describer) fields(texts []string) (fields []spec.Field) {
	for _, text := range texts {
		name, sql, _ := strings.Cut(strings.TrimSpace(text), " ")
		id := d.ids
		d.ids++
		fields = append(fields, spec.Field{ID: id, Name: name, Type: d.dataType(sql)})
	}
	return fields
}

func (d *describer) dataType(sql string) *spec.DataType {
	keyword, inner, _ := strings.Cut(strings.TrimSpace(sql), "(")
	parts := splitOutside(strings.TrimSuffix(inner, ")"))
	switch keyword {
	case "ARRAY":
		return &spec.DataType{Kind: spec.Array, Element: d.dataType(parts[0])}
	case "MAP":
		return &spec.DataType{Kind: spec.Map, Key: d.dataType(parts[0]), Value: d.dataType(parts[1])}
	case "ROW":
		return &spec.DataType{Kind: spec.Row, Fields: d.fields(parts)}
	}
	t, err := spec.ParseType(sql)
	if err != nil {
		panic(err)
	}
	return t
}

// splitOutside cuts at the commas that are outside parentheses.
func splitOutside(text string) (parts []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

const (
	plain    = "k INT; p STRING; v INT"
	evolving = "row-tracking.enabled=true data-evolution.enabled=true "
)

// SchemaCases are schemas for Describe, each with some words of why a table
// cannot be created with it, or "" if one can. Java Paimon gives the same verdicts.
var SchemaCases = []struct{ Columns, Options, Refusal string }{
	{plain, "", ""},
	{plain, "primary-key=k,p partition=p bucket=2 bucket-key=k sequence.field=v", ""},
	{plain, "primary-key=k partition=p", ""},
	{plain, "primary-key=k bucket=-2", ""},
	{plain, "bucket=2 bucket-key=k,v file.format=ORC", ""},
	{plain, "primary-key=k merge-engine=aggregation fields.v.aggregate-function=sum", ""},
	{plain, "primary-key=k merge-engine=partial-update fields.v.sequence-group=p fields.p.aggregate-function=listagg", ""},
	{"k INT; b BLOB; a ARRAY(BLOB); m MAP(STRING, BLOB)", evolving + "deletion-vectors.enabled=true", ""},
	{"k INT; b BLOB", "primary-key=k bucket=1", ""},
	{"k INT; k STRING", "", "twice"},
	{"k INT; _KEY_k INT", "", "reserved"},
	{"rowkind INT", "", "reserved"},
	{"r ROW(x INT, x INT)", "", "distinct"},
	{"c VARCHAR(0)", "", "length"},
	{"k ARRAY(INT); v INT", "primary-key=k", "cannot have the type"},
	{"k ROW(x INT); v INT", "partition=k", "cannot have the type"},
	{plain, "primary-key=x", "names no column"},
	{plain, "primary-key=k,k", "repeated"},
	{plain, "primary-key=p partition=p", "not a partition key"},
	{plain, "bucket=0", "bucket must be"},
	{plain, "bucket=-2", "bucket must be"},
	{plain, "bucket=many", "whole number"},
	{plain, "bucket=2", "needs the option bucket-key"},
	{plain, "bucket-key=k", "needs a number of buckets"},
	{plain, "bucket=2 bucket-key=p partition=p", "cannot be a partition key"},
	{plain, "bucket=2 bucket-key=v primary-key=k", "must be a primary key"},
	{plain, "primary-key=k merge-engine=newest", "must be one of"},
	{plain, "file.format=xls", "must be one of"},
	{plain, "row-tracking.enabled=yes", "true or false"},
	{plain, "changelog-producer=input", "needs a primary key"},
	{plain, "snapshot.num-retained.max=3", "num-retained"},
	{plain, "primary-key=k sequence.field=x", "no column"},
	{plain, "primary-key=k sequence.field=v merge-engine=first-row", "sequence.field"},
	{plain, "primary-key=k partition=p sequence.field=v", "sequence.field"},
	{plain, "primary-key=k merge-engine=first-row deletion-vectors.enabled=true", "deletion vectors"},
	{plain, "fields.x.stats-mode=none", "no column"},
	{plain, "primary-key=k merge-engine=partial-update fields.v.aggregate-function=sum", "no sequence group"},
	{plain, "primary-key=k merge-engine=partial-update fields.v.sequence-group=k", "primary key"},
	{plain, "primary-key=k row-tracking.enabled=true", "primary key"},
	{plain, "data-evolution.enabled=true", "needs row-tracking"},
	{"k INT; b BLOB", "", "data-evolution"},
	{"b BLOB", evolving, "not a BLOB"},
	{"k INT; r ROW(b BLOB)", evolving, "can hold a BLOB"},
	{"k INT; b BLOB", evolving + "blob-descriptor-field=k", "must be a BLOB"},
	{"k INT; b BLOB", "primary-key=k changelog-producer=input", "rules out"},
	{"k INT; v VARIANT", "file.format=orc", "cannot hold"},
	{"k INT; t TIMESTAMP(9)", "file.format=avro", "cannot hold"},
}
