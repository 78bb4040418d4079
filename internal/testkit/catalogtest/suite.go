package catalogtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
)

// Run checks the promises of catalog.Catalog and catalog.Table, whose values must
// also be an Alterer, a Tagger and a Brancher. It makes databases
// whose names start with "suite", and leaves the others alone.
func Run(t *testing.T, c catalog.Catalog) { RunWithName(t, c, "é 100%+.x") }

// RunWithName is Run for a catalog that restricts names. oddName is the hardest that it takes, and sorts after "t-2".
func RunWithName(t *testing.T, c catalog.Catalog, oddName string) {
	for _, check := range []struct {
		name string
		run  func(*suite)
	}{
		{"databases", (*suite).databases},
		{"tables", (*suite).tables},
		{"missing", (*suite).missing},
		{"reserved_names", (*suite).reservedNames},
		{"invalid_schemas", (*suite).invalidSchemas},
		{"rename", (*suite).rename},
		{"commits", (*suite).commits},
		{"racing_commits", (*suite).racingCommits},
		{"drop_and_create", (*suite).dropAndCreate},
		{"alter", (*suite).alter},
		{"refused_changes", (*suite).refusedChanges},
		{"racing_alters", (*suite).racingAlters},
		{"tags", (*suite).tags},
		{"branches", (*suite).branches},
	} {
		t.Run(check.name, func(t *testing.T) {
			s := &suite{T: t, c: c, database: "suite_" + check.name, oddName: oddName}
			s.ok(c.CreateDatabase(t.Context(), s.database, false))
			check.run(s)
		})
	}
}

// Schema returns a valid schema whose columns, all STRING, have these names.
func Schema(columns ...string) *spec.Schema {
	schema := &spec.Schema{}
	for id, name := range columns {
		schema.Fields = append(schema.Fields, spec.Field{ID: id, Name: name, Type: &spec.DataType{Kind: spec.VarChar, Length: spec.MaxLength}})
	}
	return schema
}

// Next returns a commit that follows base, which may be nil. Its manifest lists do not exist.
func Next(base *spec.Snapshot) catalog.Commit {
	unique := uuid.NewString()
	snapshot := &spec.Snapshot{
		Version: 3, UUID: unique, ID: 1, CommitUser: unique, CommitKind: "APPEND", TimeMillis: time.Now().UnixMilli(),
		BaseManifestList: "manifest-list-" + unique + "-0", DeltaManifestList: "manifest-list-" + unique + "-1",
		TotalRecordCount: new(int64), DeltaRecordCount: new(int64),
	}
	if base != nil {
		snapshot.ID = base.ID + 1
	}
	return catalog.Commit{Base: base, Snapshot: snapshot}
}

type suite struct {
	*testing.T
	c        catalog.Catalog
	database string
	oddName  string
}

func (s *suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("got the error %v, want one that %v", err, want)
	}
}

func (s *suite) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func second[T any](_ T, err error) error { return err }

func (s *suite) id(name string) catalog.Identifier {
	return catalog.Identifier{Database: s.database, Object: name}
}

func (s *suite) open(name string) catalog.Table {
	s.Helper()
	table, err := s.c.Table(s.Context(), s.id(name))
	s.ok(err)
	return table
}

func (s *suite) create(name string, columns ...string) catalog.Table {
	s.Helper()
	s.ok(s.c.CreateTable(s.Context(), s.id(name), Schema(columns...), false))
	return s.open(name)
}

func (s *suite) lists(want ...string) {
	s.Helper()
	names, err := s.c.Tables(s.Context(), s.database)
	s.ok(err)
	s.equal(fmt.Sprintf("%q", names), fmt.Sprintf("%q", want))
}

func (s *suite) latest(table catalog.Table) *spec.Snapshot {
	s.Helper()
	snapshot, err := table.LatestSnapshot(s.Context())
	s.ok(err)
	return snapshot
}

func (s *suite) commit(table catalog.Table) *spec.Snapshot {
	s.Helper()
	commit := Next(s.latest(table))
	s.ok(table.Publish(s.Context(), commit))
	return commit.Snapshot
}

func (s *suite) identity(table catalog.Table) string {
	s.Helper()
	identity, err := table.Identity(s.Context())
	s.ok(err)
	return identity
}

func (s *suite) databases() {
	ctx, other := s.Context(), s.database+"-2"
	listed := func(name string) bool {
		names, err := s.c.Databases(ctx)
		s.ok(err)
		s.equal(slices.IsSorted(names), true)
		return slices.Contains(names, name)
	}
	s.equal(listed(other), false)
	s.is(second(s.c.Database(ctx, other)), catalog.ErrNotFound)
	s.ok(s.c.CreateDatabase(ctx, other, false))
	s.equal(listed(other), true)
	database, err := s.c.Database(ctx, other)
	s.ok(err)
	s.equal(database.Name, other)
	s.is(s.c.CreateDatabase(ctx, other, false), catalog.ErrExists)
	s.ok(s.c.CreateDatabase(ctx, other, true))
	s.ok(s.c.DropDatabase(ctx, other, false))
	s.equal(listed(other), false)
	s.is(s.c.DropDatabase(ctx, other, false), catalog.ErrNotFound)
	s.ok(s.c.DropDatabase(ctx, other, true))

	s.create("t", "a")
	s.is(s.c.DropDatabase(ctx, s.database, true), catalog.ErrNotEmpty)
	s.lists("t")
	s.ok(s.c.DropTable(ctx, s.id("t"), false))
	s.lists()
	s.ok(s.c.DropDatabase(ctx, s.database, false))
}

func (s *suite) tables() {
	ctx := s.Context()
	s.lists()
	s.is(second(s.c.Table(ctx, s.id("t"))), catalog.ErrNotFound)
	given := Schema("k", "dt", "v")
	given.PrimaryKeys, given.PartitionKeys = []string{"k", "dt"}, []string{"dt"}
	given.Options, given.Comment = map[string]string{"bucket": "2"}, "<notes>"
	s.ok(s.c.CreateTable(ctx, s.id("t"), given, false))
	s.equal(given.Fields[0].Type, "STRING")
	s.is(s.c.CreateTable(ctx, s.id("t"), Schema("other"), false), catalog.ErrExists)
	s.ok(s.c.CreateTable(ctx, s.id("t"), Schema("other"), true))
	s.create("t-2", "a")
	s.create(s.oddName, "a")
	s.lists("t", "t-2", s.oddName)

	table := s.open("t")
	s.equal(table.Info().ID, s.id("t"))
	s.ok(table.Authorize(ctx))
	schema, doc, err := table.LatestSchema(ctx)
	s.ok(err)
	s.equal([]any{schema.ID, schema.HighestFieldID, schema.PrimaryKeys, schema.PartitionKeys, schema.Options["bucket"], schema.Comment},
		"[0 2 [k dt] [dt] 2 <notes>]")
	s.equal(&spec.DataType{Kind: spec.Row, Fields: schema.Fields}, "ROW<`k` STRING NOT NULL, `dt` STRING NOT NULL, `v` STRING>")
	data, err := table.Read(ctx, doc)
	s.ok(err)
	s.equal(len(data), doc.Size)
	s.ok(second(spec.ParseSchema(data)))
	s.ok(second(table.Schema(ctx, 0)))
	s.equal(s.latest(table), nil)
	main, err := table.Branch(ctx, "main")
	s.ok(err)
	s.equal(s.identity(main), s.identity(table))
}

func (s *suite) missing() {
	ctx, table := s.Context(), s.create("t", "a")
	nowhere := catalog.Identifier{Database: s.database + "_not", Object: "t"}
	s.is(second(s.c.Tables(ctx, nowhere.Database)), catalog.ErrNotFound)
	s.is(second(s.c.Table(ctx, nowhere)), catalog.ErrNotFound)
	s.is(s.c.CreateTable(ctx, nowhere, Schema("a"), true), catalog.ErrNotFound)
	s.is(s.c.DropTable(ctx, s.id("u"), false), catalog.ErrNotFound)
	s.ok(s.c.DropTable(ctx, s.id("u"), true))
	s.is(second(s.c.View(ctx, s.id("v"))), catalog.ErrNotFound)
	s.is(second(table.Schema(ctx, 1)), catalog.ErrNotFound)
	s.is(second(table.Snapshot(ctx, 1)), catalog.ErrNotFound)
	s.commit(table)
	for _, name := range []string{"", ".", "..", "../" + s.database + ".db/t", "t/", "t/schema", "t$files", "t$branch_b", "t$a$b$c"} {
		s.is(second(s.c.Table(ctx, s.id(name))), catalog.ErrNotFound)
	}
	for _, name := range []string{"b", "..", "b/../.."} {
		s.is(second(table.Branch(ctx, name)), catalog.ErrNotFound)
		s.is(second(table.Document(ctx, catalog.TagDocument, name)), catalog.ErrNotFound)
	}
	for _, name := range []string{"", "2", "01", "+1", "-1", "LATEST", "1/../snapshot-1"} {
		s.is(second(table.Document(ctx, catalog.SnapshotDocument, name)), catalog.ErrNotFound)
	}
}

func (s *suite) reservedNames() {
	ctx := s.Context()
	s.create("t", "a")
	for id, kind := range map[catalog.Identifier]string{
		s.id("t$branch_b"): "branch table", s.id("t$branch_b$files"): "branch table", s.id("t$branch_main"): "branch table",
		s.id("t$files"): "system table", {Database: "sys", Object: "t"}: "system table",
		s.id(""): "", s.id("."): "", s.id(".."): "", s.id("t/x"): "", s.id("t$"): "", s.id("a$b$c"): "",
		{Database: "..", Object: "t"}: "",
	} {
		refused := func(operation string, err error) {
			s.Helper()
			s.is(err, catalog.ErrInvalid)
			if want := "Cannot '" + operation + "' for " + kind; err != nil && !strings.HasPrefix(err.Error(), want) {
				s.Errorf("%s: got %q, want %q first", id, err, want)
			}
		}
		refused("createTable", s.c.CreateTable(ctx, id, Schema("a"), true))
		refused("dropTable", s.c.DropTable(ctx, id, true))
		refused("renameTable", s.c.RenameTable(ctx, id, s.id("u"), true))
		refused("renameTable", s.c.RenameTable(ctx, s.id("t"), id, true))
	}
	for _, name := range []string{"sys", "", "..", "a/b"} {
		s.is(s.c.CreateDatabase(ctx, name, true), catalog.ErrInvalid)
		s.is(s.c.DropDatabase(ctx, name, true), catalog.ErrInvalid)
	}
	s.lists("t")
}

func (s *suite) invalidSchemas() {
	keyless, bucketed := Schema("a"), Schema("a")
	keyless.PrimaryKeys = []string{"b"}
	bucketed.Options = map[string]string{"bucket": "4"}
	for _, schema := range []*spec.Schema{Schema(), Schema("a", "a"), Schema("_ROW_ID"), keyless, bucketed} {
		s.is(s.c.CreateTable(s.Context(), s.id("t"), schema, false), catalog.ErrInvalid)
	}
	s.lists()
}

func (s *suite) rename() {
	ctx, table := s.Context(), s.create("t", "a")
	s.create("taken", "a")
	identity, snapshot := s.identity(table), s.commit(table)
	s.is(s.c.RenameTable(ctx, s.id("t"), s.id("taken"), false), catalog.ErrExists)
	s.is(s.c.RenameTable(ctx, s.id("gone"), s.id("u"), false), catalog.ErrNotFound)
	s.ok(s.c.RenameTable(ctx, s.id("gone"), s.id("u"), true))
	name := "u"
	if err := s.c.RenameTable(ctx, s.id("t"), s.id("u"), false); errors.Is(err, errors.ErrUnsupported) {
		name = "t"
		s.lists("t", "taken")
	} else {
		s.ok(err)
		s.lists("taken", "u")
		s.is(second(s.c.Table(ctx, s.id("t"))), catalog.ErrNotFound)
	}
	s.equal(s.identity(s.open(name)), identity)
	s.equal(s.latest(s.open(name)).UUID, snapshot.UUID)
}

func (s *suite) commits() {
	ctx, table := s.Context(), s.create("t", "a")
	identity := s.identity(table)
	var snapshots []*spec.Snapshot
	for i := range 11 {
		snapshots = append(snapshots, s.commit(table))
		s.equal(s.latest(s.open("t")).UUID, snapshots[i].UUID)
	}
	s.is(table.Publish(ctx, Next(nil)), catalog.ErrConflict)
	s.is(table.Publish(ctx, Next(snapshots[9])), catalog.ErrConflict)
	s.is(table.Publish(ctx, Next(Next(snapshots[9]).Snapshot)), catalog.ErrConflict) // its base was never committed
	s.is(table.Publish(ctx, Next(Next(snapshots[10]).Snapshot)), catalog.ErrConflict)
	s.equal(s.identity(table), identity)

	docs, err := table.Documents(ctx, catalog.SnapshotDocument)
	s.ok(err)
	if len(docs) != len(snapshots) {
		s.Fatalf("got %d snapshots, want %d", len(docs), len(snapshots))
	}
	for i, doc := range docs {
		s.equal(doc.Name, i+1)
		found, err := table.Document(ctx, doc.Kind, doc.Name)
		s.ok(err)
		s.equal([]any{found.Size, found.Version}, []any{doc.Size, doc.Version})
		data, err := table.Read(ctx, doc)
		s.ok(err)
		s.equal([]any{len(data), strings.Contains(string(data), snapshots[i].UUID)}, []any{doc.Size, true})
		snapshot, err := table.Snapshot(ctx, snapshots[i].ID)
		s.ok(err)
		s.equal(snapshot.DeltaManifestList, snapshots[i].DeltaManifestList)
	}
}

func (s *suite) racingCommits() {
	table := s.create("t", "a")
	base := s.commit(table)
	commits, errs := make([]catalog.Commit, 6), make([]error, 6)
	var writers sync.WaitGroup
	for i := range commits {
		commits[i] = Next(base)
		writers.Go(func() { errs[i] = table.Publish(s.Context(), commits[i]) })
	}
	writers.Wait()
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, commits[i].Snapshot.UUID)
		} else {
			s.is(err, catalog.ErrConflict)
		}
	}
	s.equal(winners, []string{s.latest(table).UUID})
}

func (s *suite) dropAndCreate() {
	ctx, old := s.Context(), s.create("t", "a")
	identity, first := s.identity(old), s.commit(old)
	s.ok(second(old.Snapshot(ctx, 1)))
	s.ok(second(old.Schema(ctx, 0)))
	s.ok(s.c.DropTable(ctx, s.id("t"), false))
	s.is(second(s.c.Table(ctx, s.id("t"))), catalog.ErrNotFound)
	s.is(old.Publish(ctx, Next(first)), catalog.ErrNotFound)
	s.lists()

	table := s.create("t", "b")
	s.equal(s.latest(table), nil)
	s.equal(s.identity(table) == identity, false)
	again := s.commit(table)
	snapshot, err := table.Snapshot(ctx, 1)
	s.ok(err)
	s.equal(snapshot.UUID, again.UUID)
	schema, err := table.Schema(ctx, 0)
	s.ok(err)
	s.equal(schema.Fields[0].Name, "b")
}
