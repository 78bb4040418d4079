package catalogtest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/refs"
	"github.com/paimonfs/paimonfs/spec"
)

// Change builds a change from columns and options in the form of Describe. Either may be "".
func Change(columns, options string) catalog.SchemaChange {
	if columns == "" {
		return catalog.SchemaChange{SetOptions: Describe("a INT", options).Options}
	}
	schema := Describe(columns, options)
	return catalog.SchemaChange{AddColumns: schema.Fields, SetOptions: schema.Options}
}

// ChangeCases are changes to a table that has the columns "k INT; p STRING; v INT", some
// options and a snapshot. Each has some words of why it is refused, or "". Java refuses
// none of those that we take, and with Stricter set it takes one that we refuse.
var ChangeCases = []struct {
	Table, Columns, Options, Refusal string
	Stricter                         bool
}{
	{"", "label STRING; r ROW(x INT, y ARRAY(ROW(z DATE))); m MAP(STRING, INT)", "snapshot.time-retained=7d owner.team=ml", "", false},
	{"primary-key=k bucket=2", "", "bucket=4 changelog-producer=input file.format=orc write-only=TRUE", "", false},
	{"primary-key=k bucket=1 merge-engine=aggregation", "n INT", "fields.n.aggregate-function=sum", "", false},
	{"primary-key=k bucket=1 merge-engine=partial-update fields.v.sequence-group=p", "n INT", "fields.v.sequence-group=p,n", "", false},
	{evolving, "b BLOB", "", "", false},
	{"", "n INT NOT NULL", "", "NOT NULL", false},
	{"", "_KEY_n INT", "", "reserved", false},
	{"", "b BLOB", "", "data-evolution", false},
	{"", "V INT", "", "cannot tell", true},
	{"", "", "type=format-table", "is fixed", false},
	{"", "", "path=/elsewhere", "is fixed", true},
	{"", "", "primary-key=k", "is fixed", false},
	{"", "", "row-tracking.enabled=true", "once a table has data", false},
	{"", "", "bucket=2 bucket-key=k", "once a table has data", false},
	{"", "", "deletion-vectors.enabled=true", "revive", false},
	{"", "", "changelog-producer=input", "needs a primary key", false},
	{"", "", "snapshot.num-retained.max=3", "num-retained", false},
	{"", "", "write-only=yes", "true or false", true},
	{"", "", "target-file-size=big", "a size", true},
	{"", "", "snapshot.time-retained=1week", "a duration", true},
	{"", "", "sort-engine=quick", "one of", true},
	{"", "", "scan.snapshot-id=1", "one query", true},
	{"", "", "scan.ignore-lost-files=true", "one query", true},
	{"", "", "scan.fallback-branch=gone", "no branch", false},
	{"", "", "paimonfs.name-column=x", "no column", true},
	{"partition=p", "", "partition.default-name=none", "once a table has data", true},
	{"primary-key=k bucket=1", "", "merge-engine=partial-update", "once a table has data", false},
	{"primary-key=k bucket=1", "", "bucket=-1", "from or to -1", false},
	{"primary-key=k bucket=1", "", "sequence.field=v", "once a table has data", true},
	{"primary-key=k bucket=1", "", "ignore-delete=true", "revive", true},
	{"primary-key=k bucket=1", "", "deduplicate.ignore-delete=true", "revive", true},
	{"primary-key=k bucket=1 ignore-delete=true", "", "ignore-delete=false", "true to false", false},
	{"primary-key=k bucket=1 merge-engine=aggregation", "", "fields.v.aggregate-function=sum", "other values", true},
	{"primary-key=k bucket=1 merge-engine=partial-update", "", "fields.v.sequence-group=p", "other values", true},
}

// ChangedColumns are those of the tables of ChangeCases.
const ChangedColumns = plain

// changeable is what every catalog's tables are.
type changeable interface {
	catalog.Table
	catalog.Alterer
	catalog.Tagger
	catalog.Brancher
}

func (s *suite) changeable(table catalog.Table) changeable {
	s.Helper()
	t, ok := table.(changeable)
	if !ok {
		s.Fatalf("a %T is not an Alterer, a Tagger and a Brancher", table)
	}
	return t
}

func (s *suite) schema(table catalog.Table) *spec.Schema {
	s.Helper()
	schema, _, err := table.LatestSchema(s.Context())
	s.ok(err)
	return schema
}

func (s *suite) branch(table catalog.Table, name string) changeable {
	s.Helper()
	branch, err := table.Branch(s.Context(), name)
	s.ok(err)
	return s.changeable(branch)
}

// refs returns the names of a table's tags, and then those of its branches.
func (s *suite) refs(table catalog.Table) string {
	s.Helper()
	docs, err := table.Documents(s.Context(), catalog.TagDocument)
	s.ok(err)
	var tags []string
	for _, doc := range docs {
		tags = append(tags, doc.Name)
	}
	branches, err := table.Branches(s.Context())
	s.ok(err)
	return fmt.Sprint(tags, branches)
}

func (s *suite) alter() {
	ctx, table := s.Context(), s.changeable(s.create("t", "a"))
	identity := s.identity(table)
	s.ok(table.Alter(ctx, Change("", "primary-key.x=1 bucket=2 bucket-key=a"))) // there is no data yet
	s.commit(table)
	change := Change("r ROW(x INT, y INT); z DATE", "note=<é>")
	change.AddColumns[1].Description = "when"
	s.ok(table.Alter(ctx, change))
	s.equal(change.AddColumns[0].Type.Fields[0].ID, 1)
	for _, seen := range []catalog.Table{table, s.open("t")} {
		schema := s.schema(seen)
		s.equal(&spec.DataType{Kind: spec.Row, Fields: schema.Fields}, "ROW<`a` STRING, `r` ROW<`x` INT, `y` INT>, `z` DATE>")
		r, z := schema.Fields[1], schema.Fields[2]
		s.equal([]any{schema.ID, r.ID, r.Type.Fields[0].ID, r.Type.Fields[1].ID, z.ID, schema.HighestFieldID}, "[2 1 2 3 4 4]")
		s.equal([]any{z.Description, schema.Options["note"], schema.Options["bucket"]}, "[when <é> 2]")
	}
	s.ok(table.Alter(ctx, Change("", "note=<é> bucket-key=a")))
	s.is(table.Alter(ctx, Change("b INT; z INT", "note=other")), catalog.ErrExists)
	s.is(table.Alter(ctx, Change("b INT; b INT", "")), catalog.ErrInvalid)
	s.equal(s.schema(table).ID, 2)
	s.equal(s.identity(table), identity)
	first, err := table.Schema(ctx, 0)
	s.ok(err)
	s.equal(len(first.Fields), 1)

	s.ok(s.c.DropTable(ctx, s.id("t"), false))
	s.is(table.Alter(ctx, Change("b INT", "")), catalog.ErrNotFound)
	s.lists()
}

func (s *suite) refusedChanges() {
	tables := map[string]changeable{}
	for i, c := range ChangeCases {
		if tables[c.Table] == nil {
			name := fmt.Sprint("t", i)
			s.ok(s.c.CreateTable(s.Context(), s.id(name), Describe(ChangedColumns, c.Table), false))
			tables[c.Table] = s.changeable(s.open(name))
			s.commit(tables[c.Table])
		}
		table := tables[c.Table]
		err := table.Alter(s.Context(), Change(c.Columns, c.Options))
		if c.Refusal == "" {
			s.ok(err)
			s.equal(s.schema(table).ID, 1)
			delete(tables, c.Table)
			continue
		}
		if s.is(err, catalog.ErrInvalid); !strings.Contains(fmt.Sprint(err), c.Refusal) {
			s.Errorf("%+v: got %v", c, err)
		}
		s.equal(s.schema(table).ID, 0)
	}
}

func (s *suite) racingAlters() {
	table := s.create("t", "a")
	errs := make([]error, 4)
	var writers sync.WaitGroup
	for i := range errs {
		own := s.changeable(s.open("t"))
		writers.Go(func() { errs[i] = own.Alter(s.Context(), Change(fmt.Sprintf("c%d INT", i), "")) })
	}
	writers.Wait()
	s.equal(errs, make([]error, len(errs)))
	table.Refresh()
	var names []string
	for id, f := range s.schema(table).Fields {
		s.equal(f.ID, id)
		names = append(names, f.Name)
	}
	s.equal(slices.Sorted(slices.Values(names)), "[a c0 c1 c2 c3]")
}

func (s *suite) tags() {
	ctx, table := s.Context(), s.changeable(s.create("t", "a"))
	s.is(refs.CreateTag(ctx, table, "v1", refs.Latest), catalog.ErrNotFound)
	first, second := s.commit(table), s.commit(table)
	s.equal(s.refs(table), "[] []")
	s.ok(table.CreateTag(ctx, "v1", 1, 0))
	s.ok(table.Alter(ctx, Change("", "tag.default-time-retained=36h")))
	s.ok(refs.CreateTag(ctx, table, "é 100%+", refs.Latest))
	s.is(table.CreateTag(ctx, "v1", 1, 0), catalog.ErrExists)
	s.is(table.CreateTag(ctx, "v1", 2, time.Hour), catalog.ErrExists)
	s.is(table.CreateTag(ctx, "v3", 3, 0), catalog.ErrNotFound)
	for _, name := range []string{"", " ", "..", "a/b", "a:b", "a\n", strings.Repeat("x", 200)} {
		s.is(table.CreateTag(ctx, name, 1, 0), catalog.ErrInvalid)
		s.is(table.DeleteTag(ctx, name), catalog.ErrNotFound)
	}
	s.equal(s.refs(s.open("t")), "[v1 é 100%+] []")
	for name, want := range map[string]*spec.Snapshot{"v1": first, "é 100%+": second} {
		tag, err := tablemeta.ReadTag(ctx, table, name)
		s.ok(err)
		s.equal([]any{tag.UUID, tag.Expires}, []any{want.UUID, want == second})
	}
	s.is(refs.CreateBranch(ctx, table, "b", "é 100%+"), catalog.ErrInvalid)
	s.ok(table.DeleteTag(ctx, "é 100%+"))
	s.is(table.DeleteTag(ctx, "é 100%+"), catalog.ErrNotFound)
	s.equal(s.refs(table), "[v1] []")
	s.equal(s.latest(table).UUID, second.UUID)
}

func (s *suite) branches() {
	ctx, table := s.Context(), s.changeable(s.create("t", "a"))
	s.ok(refs.CreateBranch(ctx, table, "empty", ""))
	first, second := s.commit(table), s.commit(table)
	s.ok(table.CreateTag(ctx, "v1", 1, 0))
	s.ok(table.Alter(ctx, Change("b INT", "")))
	s.ok(table.CreateBranch(ctx, "old", "v1"))
	s.ok(refs.CreateBranch(ctx, table, "new", ""))
	s.is(table.CreateBranch(ctx, "old", ""), catalog.ErrExists)
	s.is(refs.CreateBranch(ctx, table, "old", ""), catalog.ErrExists)
	s.is(table.CreateBranch(ctx, "b", "gone"), catalog.ErrNotFound)
	for _, name := range []string{"", "main", "MAIN", "12", "..", "a/b", "a$b"} {
		s.is(table.CreateBranch(ctx, name, ""), catalog.ErrInvalid)
		s.is(refs.CreateBranch(ctx, table, name, ""), catalog.ErrInvalid)
	}
	s.equal(s.refs(s.open("t")), "[branch-new-2 v1] [empty new old]")
	s.equal(s.latest(s.branch(table, "empty")), nil)
	s.equal(s.latest(s.branch(table, "new")).UUID, second.UUID)

	old := s.branch(table, "old")
	s.equal([]any{s.latest(old).UUID, len(s.schema(old).Fields)}, []any{first.UUID, 1})
	s.commit(old)
	s.ok(old.Alter(ctx, Change("own INT", "")))
	s.ok(old.CreateTag(ctx, "own", 2, 0))
	s.equal([]any{s.schema(old).Fields[1].Name, s.schema(table).Fields[1].Name, s.latest(table).UUID}, []any{"own", "b", second.UUID})
	s.equal(s.refs(old), "[own v1] [empty new old]")

	s.is(table.DeleteTag(ctx, "v1"), catalog.ErrInvalid)
	s.is(table.DeleteBranch(ctx, "main"), catalog.ErrInvalid)
	for _, name := range []string{"gone", "", "..", "old/schema"} {
		s.is(table.DeleteBranch(ctx, name), catalog.ErrNotFound)
	}
	s.ok(table.Alter(ctx, Change("", "scan.fallback-branch=empty")))
	s.is(table.DeleteBranch(ctx, "empty"), catalog.ErrInvalid)
	s.ok(refs.DeleteBranch(ctx, table, "old"))
	s.ok(refs.DeleteBranch(ctx, table, "new"))
	s.equal(s.refs(s.open("t")), "[v1] [empty]")
	s.is(old.Publish(ctx, Next(first)), catalog.ErrNotFound)
	s.ok(table.CreateBranch(ctx, "old", ""))
	s.equal(s.latest(s.branch(table, "old")), nil)
	s.ok(table.DeleteTag(ctx, "v1"))
}
