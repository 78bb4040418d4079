package tree

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/paimonfs/paimonfs/internal/base/setting"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/tree/systable"
	"github.com/paimonfs/paimonfs/spec"
)

// readme describes a table directory, above all the names that ls does not show.
func (d *tableDir) readme(s tableState) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s: an Apache Paimon table", d.id)
	if d.branch != "" {
		fmt.Fprintf(&out, ", branch %s", d.branch)
	}
	out.WriteString("\n\n")
	if s.schema == nil {
		fmt.Fprintf(&out, "Its schema cannot be read: %s\nThe storage directory opens as files/.\n", d.tree.errors.scrub(s.broken.Error()))
		return out.Bytes()
	}
	if s.schema.Comment != "" {
		fmt.Fprintf(&out, "%s\n\n", s.schema.Comment)
	}
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "Columns")
	for _, f := range s.schema.Fields {
		fmt.Fprintf(w, "  %s\t%s%s\n", f.Name, f.Type, keyRoles(s.schema, f.Name))
	}
	if options.HasSnapshots(s.schema) {
		fmt.Fprint(w, onDemandNames(s.schema, d.tree.config))
	} else if options.IsFormatTable(s.schema) {
		fmt.Fprint(w, formatTableNames(s.schema, d.tree.config))
	} else {
		fmt.Fprintf(w, "\nIts type is %s, so it has no snapshots. Its data is in files/.\n", options.Type.Of(s.schema))
	}
	w.Flush()
	return out.Bytes()
}

func keyRoles(schema *spec.Schema, column string) string {
	var roles []string
	if slices.Contains(schema.PrimaryKeys, column) {
		roles = append(roles, "primary key")
	}
	if slices.Contains(schema.PartitionKeys, column) {
		roles = append(roles, "partition key")
	}
	if roles == nil {
		return ""
	}
	return " (" + strings.Join(roles, ", ") + ")"
}

// plainName matches columns that an example can use without quoting, in SQL or in a shell.
var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

var sqlWords = []string{"and", "or", "not", "in", "is", "null", "like", "between", "true", "false", "date", "time", "timestamp", "escape"}

// examples returns a filter and a list of columns that suit a table.
func examples(schema *spec.Schema) (condition, selected string) {
	blobs := blobindex.Columns(schema)
	var columns []string
	for _, f := range schema.Fields {
		isBlob := slices.ContainsFunc(blobs, func(b spec.Field) bool { return b.ID == f.ID })
		if isBlob || !plainName.MatchString(f.Name) || slices.Contains(sqlWords, strings.ToLower(f.Name)) {
			continue
		}
		columns = append(columns, f.Name)
		if condition == "" && f.Type.Kind >= spec.TinyInt && f.Type.Kind <= spec.Decimal {
			condition = f.Name + " gt 100"
		}
	}
	if columns == nil {
		columns = []string{"COLUMN"}
	}
	if condition == "" {
		condition = columns[0] + " is not null"
	}
	return condition, strings.Join(columns[:min(2, len(columns))], ",")
}

func formatTableNames(schema *spec.Schema, config Config) string {
	condition, selected := examples(schema)
	text := fmt.Sprintf(`
It is a format table: plain %[3]s files, which are in files/. It has no snapshots.

%[4]s
  data.csv	all rows; also .csv.gz .tsv .jsonl .parquet .xlsx, and in each partition
  parts/csv/	the same rows as listed files; also tsv/ jsonl/ parquet/
  head.csv	the first 1,000 rows, quickly; also .tsv .jsonl
  "where/%[1]s/data.csv"	rows that match an SQL condition; compare with eq ne lt le gt ge
  select/%[2]s/data.csv	some columns; "a as b" renames one
  as/semicolon,crlf/data.csv	another dialect; also noheader, bom, decimalcomma, gbk and more
`, condition, selected, options.FileFormat.Of(schema), whatIsListed(config.ListData))
	if options.FileFormat.Of(schema) == "csv" {
		text += "\nColumns go by position. The table option csv.mode says what a value that does not parse\ndoes to its row. If it is not set, the read fails.\n"
	}
	return text + "\nWhen something fails, sys/errors at the top of the mount says why.\n"
}

func onDemandNames(schema *spec.Schema, config Config) string {
	blobs := blobindex.Columns(schema)
	condition, selected := examples(schema)
	inPartitions := ""
	if len(schema.PartitionKeys) > 0 {
		inPartitions = "\n  partitions/latest/\tthe greatest partition; each has its own data.csv and parts/"
	}
	text := fmt.Sprintf(`
%[4]s
  data.csv	all rows; also .csv.gz .tsv .jsonl .parquet .xlsx%[5]s
  parts/csv/	the same rows as listed files, for a large table; also tsv/ jsonl/ parquet/
  head.csv	the first 1,000 rows, quickly; also .tsv .jsonl
  "where/%[1]s/data.csv"	rows that match an SQL condition; compare with eq ne lt le gt ge
  select/%[2]s/data.csv	some columns; "a as b" renames one
  as/semicolon,crlf/data.csv	another dialect; also noheader, bom, decimalcomma, gbk and more
  stats.json	files, bytes and snapshots, and whether compaction is overdue
  at/snapshot/1/	the table as it was; also at/tag/NAME/, at/time/20260131T090000Z/
  at/latest/	cd here to read many files from one snapshot, under the schema that it had
  since/snapshot/1/data.csv	the rows that changed since then
  bookmark	the point to use next time; read the changes up to it as at/NOW/since/LAST/
  changes/csv/	a file of changes for each commit
  system/files.csv	Paimon's system tables, also as .jsonl
  files/	the storage directory

at, since, where, select and as nest in that order:
  cat "at/latest/where/%[1]s/select/%[2]s/data.csv"

System tables: %[3]s.
`, condition, selected, strings.Join(systable.Names, ", "), whatIsListed(config.ListData), inPartitions)
	text += "\n" + rowWrites(schema, config)
	if len(blobs) > 0 {
		text += fmt.Sprintf("\nblobs/ has the values of column %s as files. %s\n", blobs[0].Name, blobWrites(schema, config))
		text += "where/FILTER/blobs/ has those of some rows, and by/COLUMN/ a folder for each value of a column.\n"
	}
	if config.Writable {
		text += "\n`ln -s ../snapshots/latest.json tags/NAME.json` makes a tag, and `mkdir branches/NAME` a branch.\n"
	}
	return text + "\nWhen something fails, sys/errors at the top of the mount says why.\n"
}

func whatIsListed(formats []string) string {
	if len(formats) == 0 {
		return "These open by name. ls does not show them, because that would read the table."
	}
	return fmt.Sprintf("This mount lists data.%s, so ls -l reads the table. The others open by name.", strings.Join(formats, ", data."))
}

// rowWrites names the drop folders that suit a table.
func rowWrites(schema *spec.Schema, config Config) string {
	text := "A file of rows that is copied into one of these folders becomes a commit.\n"
	if !config.Writable {
		text = fmt.Sprintf("On a mount with %s, a file of rows that is copied into one of these becomes a commit.\n", setting.Writable)
	}
	text += "  insert/\ttakes .csv .tsv .jsonl (also .gz) .parquet .xlsx; insert/as/dayfirst/ states a dialect\n"
	text += fmt.Sprintf("  overwrite/\treplaces the partitions that the file has rows for; needs %s\n", setting.AllowDelete)
	if len(schema.PrimaryKeys) > 0 {
		text += fmt.Sprintf("  delete/\tremoves the rows that have the file's keys; needs %s\n", setting.AllowDelete)
	} else if options.DataEvolution.Of(schema) {
		text += "  update/\tsets the file's columns in the rows that it names\n"
	}
	return text + "  rejected/\tkeeps each bad file, beside NAME.error\n"
}

// blobWrites says what this mount lets one do in blobs/.
func blobWrites(schema *spec.Schema, config Config) string {
	switch {
	case !options.DataEvolution.Of(schema) || len(schema.PrimaryKeys) > 0:
		return "They are read-only:\nonly a table with data evolution takes files."
	case !config.Writable:
		return fmt.Sprintf("Here they are read-only.\nOn a mount with %s, a file copied there is committed.", setting.Writable)
	case !config.AllowDelete:
		return fmt.Sprintf("A file copied there is\ncommitted. Removing one needs a mount with %s.", setting.AllowDelete)
	}
	return "A file copied there is\ncommitted, and so is its removal."
}
