package rest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// following returns a commit on top of base, which may be nil.
func following(base *spec.Snapshot, user string) catalog.Commit {
	next := &spec.Snapshot{
		Version: 3, ID: 1, BaseManifestList: "base", DeltaManifestList: "delta-" + user,
		CommitUser: user, CommitIdentifier: 1 << 62, CommitKind: "APPEND", TimeMillis: 1769850000000,
	}
	if base != nil {
		next.ID = base.ID + 1
	}
	next.UUID = fmt.Sprint(user, next.ID)
	return catalog.Commit{Base: base, Snapshot: next}
}

func (w *world) commit(table catalog.Table, user string) *spec.Snapshot {
	commit := following(must.Get(table.LatestSnapshot(w.t.Context())), user)
	must.Succeed(w.t, table.Publish(w.t.Context(), commit))
	return commit.Snapshot
}

func (w *world) put(table catalog.Table, path string, content any) {
	must.Succeed(w.t, local.New().Publish(w.t.Context(), storage.Join(table.Info().Location, path), must.Get(json.Marshal(content))))
}

func (w *world) names(table catalog.Table, kind catalog.DocumentKind) (names []string) {
	for _, doc := range must.Get(table.Documents(w.t.Context(), kind)) {
		same(w.t, must.Get(table.Document(w.t.Context(), kind, doc.Name)), doc)
		same(w.t, int64(len(must.Get(table.Read(w.t.Context(), doc)))), doc.Size)
		names = append(names, doc.Name)
	}
	return names
}

func TestTableReply(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	dir := t.TempDir()
	const (
		nested = `{"id":0,"name":"a","type":{"type":"MAP","key":"INT","value":{"type":"ARRAY","element":{"type":"ROW","fields":[{"id":7,"name":"b","type":"INT"}]}}}}`
		keys   = `"partitionKeys":[],"primaryKeys":[],"options":{"k":"v"}`
	)
	load := func(schema string) (*spec.Schema, catalog.Table, error) {
		w.expire()
		w.server.Reply(resttest.GetTable, 1, 200, `{"id":"u","name":"t$branch_b","path":"`+dir+`","schemaId":4,"owner":"o","createdAt":5,"schema":{`+schema+`}}`)
		table := must.Get(w.Table(ctx, named("t$branch_b")))
		got, doc, err := table.LatestSchema(ctx)
		same(t, doc.Name, "4")
		if !json.Valid(must.Get(table.Read(ctx, doc))) {
			t.Errorf("the document of %s is not JSON", schema)
		}
		return got, table, err
	}
	schema, table, err := load(`"fields":[` + nested + `,{"id":1073741823,"name":"s","type":"INT"}],` + keys)
	must.Succeed(t, err)
	same(t, []any{schema.ID, schema.HighestFieldID, schema.Option("file.format", "parquet")}, []any{int64(4), 7, "parquet"})
	same(t, schema.Options, map[string]string{"k": "v", "path": dir, "branch": "b", "owner": "o", "createdAt": "5"})
	same(t, table.Info(), catalog.TableInfo{ID: id, Branch: "b", Location: dir, Owner: "o", CreatedAt: time.UnixMilli(5)})
	same(t, must.Get(table.Schema(ctx, 4)), schema)
	same(t, w.server.Requests(resttest.GetTable)[0].Target, "/v1/pre%24fix/databases/db/tables/t%24branch_b")

	schema, _, _ = load(`"fields":[],` + keys)
	same(t, schema.HighestFieldID, -1)

	for _, bad := range []string{
		`"fields":[],"primaryKeys":[],"options":{}`, `"fields":[],"partitionKeys":[],"options":{}`,
		`"fields":[],"partitionKeys":[],"primaryKeys":[],"options":null`, `"fields":[],"partitionKeys":"a","primaryKeys":[],"options":{}`,
		`"fields":[],"partitionKeys":[],"primaryKeys":[],"options":[]`, `"fields":[],"partitionKeys":[],"primaryKeys":["x"],"options":{}`,
		`"fields":[` + nested + `,{"id":7,"name":"c","type":"INT"}],` + keys, `"fields":[` + nested + `,{"id":8,"name":"a","type":"INT"}],` + keys, keys,
	} {
		if _, _, err := load(bad); !errors.As(err, new(*catalog.MetadataError)) {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestServerThatIgnoresBranches(t *testing.T) {
	w := newWorld(t, resttest.Config{})
	w.server.Reply(resttest.GetTable, 1, 200, `{"name":"t","path":"/t"}`)
	is(t, errOf(w.Table(t.Context(), named("t$branch_b"))), errors.ErrUnsupported)
}

func TestJavasTablesLookAsInTheirDirectories(t *testing.T) {
	w, ctx, warehouse := newWorld(t, resttest.Config{}), t.Context(), fixture.Copy(t)
	w.server.AddWarehouse(warehouse)
	direct, compared := catalogtest.Local(t, warehouse), 0
	describe := func(c catalog.Catalog, id catalog.Identifier) []any {
		table := must.Get(c.Table(ctx, id))
		s, doc, err := table.LatestSchema(ctx)
		return []any{
			err, doc, s.ID, s.Fields, s.PartitionKeys, s.PrimaryKeys, s.Option("file.format", ""), must.Get(table.LatestSnapshot(ctx)),
			w.names(table, catalog.SnapshotDocument), w.names(table, catalog.TagDocument), fmt.Sprint(must.Get(table.Branches(ctx))),
		}
	}
	for _, database := range must.Get(direct.Databases(ctx)) {
		for _, name := range must.Get(direct.Tables(ctx, database)) {
			id := catalog.Identifier{Database: database, Object: name}
			same(t, describe(w.Catalog, id), describe(direct, id))
			compared++
		}
	}
	same(t, compared > 0, true)
}

func TestTableDefaults(t *testing.T) {
	w := newWorld(t, resttest.Config{Defaults: map[string]any{"table-default.a": "default", "table-default.b": "default"}})
	schema, _, err := w.create("t", "b", "own").LatestSchema(t.Context())
	same(t, []any{schema.Options["a"], schema.Options["b"], err}, []any{"default", "own", nil})
	w.server.AddTable("db", "old", resttest.Table{Location: t.TempDir(), Schema: schemaOf()})
	schema, _, err = must.Get(w.Table(t.Context(), named("old"))).LatestSchema(t.Context())
	same(t, []any{schema.Options["a"], err}, []any{"", nil})
}

func TestMetadataWithAndWithoutRoutes(t *testing.T) {
	for _, code := range []int{200, 404, 405, 501} {
		w, ctx := newWorld(t, resttest.Config{}), t.Context()
		w.server.Behave(resttest.Behavior{PageSize: 4, SparsePages: true})
		for _, route := range resttest.OptionalRoutes {
			if code != 200 {
				w.server.Fail(route, resttest.Always, code)
			}
		}
		table := w.create("t")
		same(t, must.Get(table.LatestSnapshot(ctx)), (*spec.Snapshot)(nil))
		first := w.commit(table, "u")
		for range 10 {
			w.commit(table, "u")
		}
		w.put(table, "tag/tag-v 1", first)
		w.put(table, "tag/tag-77", first)
		w.put(table, "consumer/consumer-c", map[string]int{"nextSnapshot": 3})
		branchSchema := schemaOf("on", "branch")
		branchSchema.Version = 3
		w.put(table, "branch/branch-b/schema/schema-0", branchSchema)

		same(t, must.Get(table.LatestSnapshot(ctx)).ID, int64(11))
		same(t, must.Get(table.Snapshot(ctx, 1)), first)
		single := must.Get(table.Document(ctx, catalog.SnapshotDocument, "1"))
		same(t, strings.Join(w.names(table, catalog.SnapshotDocument), " "), "1 2 3 4 5 6 7 8 9 10 11")
		same(t, must.Get(table.Documents(ctx, catalog.SnapshotDocument))[0], single)
		for _, name := range []string{"12", "01", "LATEST", "v 1", "77"} {
			is(t, errOf(table.Document(ctx, catalog.SnapshotDocument, name)), catalog.ErrNotFound)
		}
		same(t, w.names(table, catalog.TagDocument), []string{"77", "v 1"})
		same(t, w.names(table, catalog.ConsumerDocument), []string{"c"})
		same(t, w.names(table, catalog.SchemaDocument), []string{"0"})
		same(t, must.Get(table.Branches(ctx)), []string{"b"})
		is(t, errOf(table.Branch(ctx, "c")), catalog.ErrNotFound)

		branch := must.Get(table.Branch(ctx, "b"))
		schema, _, err := branch.LatestSchema(ctx)
		same(t, []any{schema.Options["on"], err, w.commit(branch, "b").ID}, []any{"branch", nil, int64(1)})
		same(t, must.Get(must.Get(branch.Branch(ctx, "Main")).LatestSnapshot(ctx)).ID, int64(11))
		if must.Get(branch.Identity(ctx)) == must.Get(table.Identity(ctx)) {
			t.Error("a branch has its table's identity")
		}
		if asked := w.server.Count(resttest.LatestSnapshot); code != 200 && asked > 2 {
			t.Errorf("%d: a missing route was tried %d times", code, asked)
		}
		if code == 200 { // 12 and 77, and 1 before the list was there
			same(t, w.server.Count(resttest.GetSnapshot, resttest.GetTag), 3)
		}
	}
}

func TestTagThatOnlyTheServerHas(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	snapshot := following(nil, "u").Snapshot
	w.server.Reply(resttest.ListTags, 1, 200, `{"tags":["v1"]}`)
	w.server.Reply(resttest.GetTag, 1, 200, `{"tagName":"v1","tagCreateTime":1769850000000,"tagTimeRetained":"PT36H","snapshot":`+string(must.Get(json.Marshal(snapshot)))+`}`)
	doc := must.Get(table.Document(ctx, catalog.TagDocument, "v1"))
	content := must.Get(table.Read(ctx, doc))
	same(t, must.Get(spec.ParseSnapshot(content)), snapshot)
	if text := strings.Join(strings.Fields(string(content)), ""); !strings.Contains(text, `"tagCreateTime":[2026,1,31,9,0,0,0],"tagTimeRetained":129600`) {
		t.Errorf("the tag is %s", text)
	}
}

func TestReadRefusesOtherContent(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	w.commit(table, "before")
	doc := must.Get(table.Document(ctx, catalog.SnapshotDocument, "1"))
	must.Succeed(t, local.New().Remove(ctx, storage.Join(table.Info().Location, "snapshot")))
	table.Refresh()
	w.commit(table, "behind")
	is(t, errOf(table.Read(ctx, doc)), cache.ErrChanged)
}

func TestSchemaIsNoOlderThanTheSnapshot(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	altered, snapshot := schemaOf("altered", "yes"), following(nil, "u").Snapshot
	altered.Version, altered.ID, snapshot.SchemaID = 3, 1, 1
	w.put(table, "schema/schema-1", altered)
	w.put(table, "snapshot/snapshot-1", snapshot)
	same(t, must.Get(table.LatestSnapshot(ctx)), snapshot)
	schema, _, err := table.LatestSchema(ctx)
	same(t, []any{schema.ID, err}, []any{int64(1), nil})
}

func TestSnapshotOfASuccessorBringsItsSchema(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table, other := w.create("t"), w.open(w.config())
	w.server.Intercept(resttest.LatestSnapshot, 1, func(reply http.ResponseWriter, serve func(http.ResponseWriter)) {
		must.Succeed(t, other.DropTable(ctx, id, false))
		must.Succeed(t, other.CreateTable(ctx, id, schemaOf("second", "yes"), false))
		must.Succeed(t, must.Get(other.Table(ctx, id)).Publish(ctx, following(nil, "second")))
		w.elapsed.Add(int64(300 * time.Millisecond)) // longer than a description counts as current
		serve(reply)
	})
	snapshot := must.Get(table.LatestSnapshot(ctx))
	schema, _, err := table.LatestSchema(ctx)
	same(t, []any{snapshot.CommitUser, schema.Options["second"], table.Info().Location, err},
		[]any{"second", "yes", must.Get(other.Table(ctx, id)).Info().Location, nil})
}

func TestCommitRequest(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	second := following(w.commit(table, "u"), "u")
	second.Partitions = []catalog.Partition{{RecordCount: -1, FileSizeInBytes: 2, FileCount: 3, LastFileCreationTime: 4, TotalBuckets: -1}}
	must.Succeed(t, table.Publish(ctx, second))
	for i, want := range [][2]string{
		{"null", "[]"},
		{`"u1"`, `[{"spec":{},"recordCount":-1,"fileSizeInBytes":2,"fileCount":3,"lastFileCreationTime":4,"totalBuckets":-1}]`},
	} {
		var sent map[string]json.RawMessage
		must.Succeed(t, json.Unmarshal(w.server.Requests(resttest.Commit)[i].Body, &sent))
		same(t, [2]string{string(sent["baseSnapshotUuid"]), string(sent["statistics"])}, want)
		same(t, string(sent["tableId"]), `"`+must.Get(table.Identity(ctx))+`"`)
		same(t, strings.Contains(string(sent["snapshot"]), `"commitIdentifier":4611686018427387904`), true)
	}

	// Only the server writes snapshots.
	w.server.Reply(resttest.Commit, 1, 200, `{"success":true}`)
	w.commit(table, "u")
	same(t, must.Get(table.LatestSnapshot(ctx)), second.Snapshot)
}

func TestCommitOutcomes(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	stale := following(must.Get(table.LatestSnapshot(ctx)), "loser")
	w.commit(must.Get(w.open(w.config()).Table(ctx, id)), "winner")
	is(t, table.Publish(ctx, stale), catalog.ErrConflict)
	same(t, must.Get(table.LatestSnapshot(ctx)).CommitUser, "winner")

	w.server.Throttle(resttest.Commit, 2, "")
	w.commit(table, "patient")

	for user, c := range map[string]struct {
		fault    func()
		landed   bool
		requests int
	}{
		"reply dropped":   {func() { w.server.DropReplies(resttest.Commit, 1) }, true, 1},
		"gateway timeout": {func() { w.server.FailAfterwards(resttest.Commit, 1, 504) }, true, 1},
		"retried":         {func() { w.server.FailAfterwards(resttest.Commit, 1, 503) }, true, 2},
		"empty reply": {func() {
			w.server.Intercept(resttest.Commit, 1, func(_ http.ResponseWriter, serve func(http.ResponseWriter)) { serve(httptest.NewRecorder()) })
		}, true, 1},
		"no verdict":      {func() { w.server.Reply(resttest.Commit, 1, 200, "{}") }, false, 1},
		"not implemented": {func() { w.server.Fail(resttest.Commit, 1, 501) }, false, 1},
		"no route":        {func() { w.server.Fail(resttest.Commit, 1, 404) }, false, 1},
	} {
		commit := following(must.Get(table.LatestSnapshot(ctx)), user)
		w.server.Reset()
		c.fault()
		isFailure(t, user, table.Publish(ctx, commit))
		same(t, []any{user, must.Get(table.LatestSnapshot(ctx)).CommitUser == user, w.server.Count(resttest.Commit)}, []any{user, c.landed, c.requests})
	}
}

func TestCommitCannotLandInASuccessor(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	before := must.Get(table.Identity(ctx))
	must.Succeed(t, w.DropTable(ctx, id, false))
	successor := w.create("t")
	if must.Get(table.Identity(ctx)) == before {
		t.Error("the identity is the same")
	}
	is(t, table.Publish(ctx, following(nil, "late")), catalog.ErrNotFound)
	same(t, must.Get(successor.LatestSnapshot(ctx)), (*spec.Snapshot)(nil))
}

func TestExternalTableNeedsNoServer(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{DataTokens: time.Hour}), t.Context()
	table := w.create("t", "path", t.TempDir())
	w.server.Reset()
	w.commit(table, "u")
	same(t, must.Get(table.LatestSnapshot(ctx)).ID, int64(1))
	same(t, w.names(table, catalog.SnapshotDocument), []string{"1"})
	same(t, []bool{table.Info().External, table.Info().Overwritable}, []bool{true, true})
	same(t, w.server.Count(), w.server.Count(resttest.GetTable))
}

func TestTablesWithoutSnapshots(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	for _, kind := range []string{"format-table", "object-table", "lance-table", "iceberg-table"} {
		w.server.AddTable("db", kind, resttest.Table{Location: t.TempDir(), Schema: schemaOf("type", kind)})
		table := must.Get(w.Table(ctx, named(kind)))
		w.put(table, "snapshot/snapshot-1", "a user's file")
		w.server.Reset()
		same(t, must.Get(table.LatestSnapshot(ctx)), (*spec.Snapshot)(nil))
		same(t, len(w.names(table, catalog.SnapshotDocument))+len(w.names(table, catalog.TagDocument))+len(must.Get(table.Branches(ctx))), 0)
		is(t, errOf(table.Snapshot(ctx, 1)), catalog.ErrNotFound)
		same(t, w.names(table, catalog.SchemaDocument), []string{"0"})
		_, doc, err := table.LatestSchema(ctx)
		same(t, must.Get(spec.ParseSchema(must.Get(table.Read(ctx, must.Get(doc, err))))).Options["type"], kind)
		same(t, len(must.Get(table.Files().List(ctx, table.Info().Location))), 1)
		is(t, table.Publish(ctx, following(nil, "u")), errors.ErrUnsupported)
		same(t, w.server.Count(), 0)
	}
	same(t, w.commit(w.create("m", "type", "materialized-table"), "u").ID, int64(1))
}
