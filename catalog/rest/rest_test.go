package rest_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

const ttl = time.Hour

var id = catalog.Identifier{Database: "db", Object: "t"}

func named(object string) catalog.Identifier {
	return catalog.Identifier{Database: "db", Object: object}
}

// must is for steps that are not under test. A panic fails the test with its line.
func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

// isFailure checks that an error cannot be taken for an answer.
func isFailure(t *testing.T, what any, err error) {
	t.Helper()
	if err == nil || errors.Is(err, catalog.ErrNotFound) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, catalog.ErrConflict) || errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v: got %v, want a failure", what, err)
	}
}

// world is a server and a client whose cache has a clock that stands still.
type world struct {
	*rest.Catalog
	t       *testing.T
	server  *resttest.Server
	elapsed atomic.Int64
}

func localStores(map[string]string) storage.Store { return local.New() }

func (w *world) config(options ...string) rest.Config {
	start := time.Now()
	c := must.Get(cache.New(cache.Config{TTL: ttl, Now: func() time.Time { return start.Add(time.Duration(w.elapsed.Load())) }}))
	w.t.Cleanup(func() { must.Succeed(w.t, c.Close()) })
	config := rest.Config{Options: w.server.Options(), Cache: c, Stores: localStores}
	for i := 0; i < len(options); i += 2 {
		config.Options[options[i]] = options[i+1]
	}
	return config
}

func (w *world) open(config rest.Config) *rest.Catalog {
	c := must.Get(rest.Open(w.t.Context(), config))
	c.SetClock(func() time.Time { return time.Unix(0, w.elapsed.Load()) })
	w.t.Cleanup(func() { must.Succeed(w.t, c.Close()) })
	return c
}

func newWorld(t *testing.T, config resttest.Config, options ...string) *world {
	w := &world{t: t, server: resttest.New(t, config)}
	w.server.AddDatabase("db")
	w.Catalog = w.open(w.config(options...))
	return w
}

func (w *world) expire() { w.elapsed.Add(int64(ttl)) }

// schemaOf has the columns dt STRING, hr INT and v INT.
func schemaOf(options ...string) *spec.Schema {
	schema := &spec.Schema{Options: map[string]string{}, Fields: []spec.Field{
		{ID: 0, Name: "dt", Type: must.Get(spec.ParseType("STRING"))},
		{ID: 1, Name: "hr", Type: must.Get(spec.ParseType("INT"))},
		{ID: 2, Name: "v", Type: must.Get(spec.ParseType("INT"))},
	}}
	for i := 0; i < len(options); i += 2 {
		schema.Options[options[i]] = options[i+1]
	}
	return schema
}

func (w *world) create(object string, options ...string) catalog.Table {
	must.Succeed(w.t, w.CreateTable(w.t.Context(), named(object), schemaOf(options...), false))
	return must.Get(w.Table(w.t.Context(), named(object)))
}

func TestSuite(t *testing.T) {
	t.Run("full server", func(t *testing.T) { catalogtest.Run(t, guardedWorld(t, time.Hour).Catalog) })
	t.Run("old server", func(t *testing.T) {
		w := newWorld(t, resttest.Config{})
		w.server.Lack(resttest.OptionalRoutes...)
		w.server.Behave(resttest.Behavior{PageSize: 1, SparsePages: true})
		catalogtest.Run(t, w.Catalog)
	})
}

func TestBadOptionsFailBeforeAnyRequest(t *testing.T) {
	w := newWorld(t, resttest.Config{})
	w.server.Reset()
	key := []string{"token.provider", "dlf", "dlf.access-key-id", "id", "dlf.access-key-secret", "secret"}
	for want, options := range map[string][]string{
		"option uri":                {"uri", ""},
		"option token.provider":     {"token.provider", ""},
		`token.provider "bearer"`:   {"token.provider", "bearer"},
		"needs the option token":    {"token", ""},
		"header Authorization":      {"token", "a\nb"},
		"header X":                  {"header.X", "a\r"},
		"paimonfs.retry.max":        {"paimonfs.retry.max", "many"},
		"dlf.access-key-secret":     key[:4],
		"set dlf.region":            key,
		"dlf.signing-algorithm":     append(key[:6:6], "dlf.region", "r", "dlf.signing-algorithm", "v9"),
		"unknown dlf.token-loader":  {"token.provider", "dlf", "dlf.token-loader", "vault"},
		"the option dlf.token-path": {"token.provider", "dlf", "dlf.token-loader", "local_file"},
	} {
		if _, err := rest.Open(t.Context(), w.config(options...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", options, err, want)
		}
	}
	same(t, w.server.Count(), 0)
	is(t, errOf(rest.Open(t.Context(), w.config("token", "wrong"))), catalog.ErrDenied)
}

func TestConfigMerge(t *testing.T) {
	w := newWorld(t, resttest.Config{
		Defaults: map[string]any{"a": "default", "b": "default", "c": "default", "null": nil, "mine": nil, "header.From-Server": "s", "dlf.token-path": "/x"},
		Overrides: map[string]any{
			"c": "override", "deleted": nil, "data-token.enabled": nil, "uri": "http://127.0.0.1:1", "token": "other", "header.Authorization": "no",
		},
	}, "b", "client", "c", "client", "deleted", "client", "mine", "client", "header.From-Client", "c")
	want := w.server.Options()
	maps.Copy(want, map[string]string{
		"a": "default", "b": "client", "c": "override", "mine": "client", "prefix": resttest.Prefix,
		"header.From-Server": "s", "header.From-Client": "c", "header.Authorization": "no",
	})
	same(t, w.Options(), want)
	same(t, must.Get(w.Databases(t.Context())), []string{"db"})
	requests := w.server.Requests()
	same(t, []string{requests[0].Target, requests[0].Header.Get("From-Client")}, []string{"/v1/config?warehouse=test", "c"})
	same(t, []string{requests[1].Target, requests[1].Header.Get("From-Client"), requests[1].Header.Get("From-Server")},
		[]string{"/v1/pre%24fix/databases?maxResults=1000", "c", "s"})
}

func TestNoWarehouseAndNoPrefix(t *testing.T) {
	w := newWorld(t, resttest.Config{})
	w.server.Reset()
	w.server.Reply(resttest.AnyRoute, 2, 200, "{}")
	must.Get(w.open(w.config("warehouse", "", "uri", " "+strings.TrimPrefix(w.server.URL, "http://")+"/ ")).Databases(t.Context()))
	requests := w.server.Requests()
	same(t, []string{requests[0].Target, requests[1].Target}, []string{"/v1/config", "/v1/databases?maxResults=1000"})
}

func TestNamesAreEncoded(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	odd := catalog.Identifier{Database: "a b+c%2F?#", Object: "é*~ %"}
	must.Succeed(t, w.CreateDatabase(ctx, odd.Database, false))
	must.Succeed(t, w.CreateTable(ctx, odd, schemaOf(), false))
	same(t, must.Get(w.Table(ctx, odd)).Info().ID, odd)
	must.Succeed(t, w.DropTable(ctx, odd, false))
	must.Succeed(t, w.DropDatabase(ctx, odd.Database, false))
}

func TestPaging(t *testing.T) {
	w := newWorld(t, resttest.Config{})
	for _, name := range []string{"a", "b", "c", "z"} {
		w.server.AddDatabase(name)
	}
	w.server.Behave(resttest.Behavior{PageSize: 2, SparsePages: true})
	w.server.Throttle(resttest.ListDatabases, 2, "")
	same(t, must.Get(w.Databases(t.Context())), []string{"a", "b", "c", "db", "z"})
	same(t, w.server.Count(resttest.ListDatabases), 8)
	same(t, w.Stats(), rest.Stats{Healthy: true, Requests: 9, Retries: 2})

	w.expire()
	w.server.Reply(resttest.ListDatabases, 1, 200, `{"databases":["y"],"nextPageToken":"1"}`)
	w.server.Reply(resttest.ListDatabases, 1, 200, `{"databases":["x"],"nextPageToken":""}`)
	same(t, must.Get(w.Databases(t.Context())), []string{"x", "y"})

	w.expire()
	for _, token := range []string{"1", "2", "1"} {
		w.server.Reply(resttest.ListDatabases, 1, 200, `{"databases":[],"nextPageToken":"`+token+`"}`)
	}
	isFailure(t, "a token that comes round again", errOf(w.Databases(t.Context())))
}

func TestErrorMeanings(t *testing.T) {
	w := newWorld(t, resttest.Config{})
	meanings := map[int]error{400: catalog.ErrInvalid, 401: catalog.ErrDenied, 403: catalog.ErrDenied, 404: catalog.ErrNotFound, 409: catalog.ErrExists}
	for _, code := range []int{400, 401, 403, 404, 409, 418, 500, 501, 503} {
		w.server.Reset()
		w.server.Heal()
		w.server.Reply(resttest.AnyRoute, 10, http.StatusNotFound, fmt.Sprintf(`{"code":%d,"resourceType":"TABLE","message":"m"}`, code))
		_, err := w.Table(t.Context(), named(fmt.Sprint("t", code)))
		refusal, _ := errors.AsType[*rest.Error](err)
		same(t, []any{refusal.Code, refusal.ResourceType, refusal.RequestID}, []any{code, "TABLE", "request-1"})
		for meaningCode, meaning := range meanings {
			if errors.Is(err, meaning) != errors.Is(meanings[code], meaning) {
				t.Errorf("%v against the meaning of %d", err, meaningCode)
			}
		}
		same(t, w.CreateDatabase(t.Context(), "d", true) == nil, code == 409)
		same(t, w.CreateTable(t.Context(), id, schemaOf(), true) == nil, code == 409)
		same(t, w.DropTable(t.Context(), id, true) == nil, code == 404)
		same(t, w.DropDatabase(t.Context(), "d", true) == nil, code == 404)
	}
}

func TestForbiddenViewsAreHidden(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	w.server.AddView("db", "v", "SELECT 1")
	w.server.Fail(resttest.ListViews, resttest.Always, 403)
	same(t, len(must.Get(w.Views(ctx, "db"))), 0)
	same(t, errors.Is(errOf(w.View(ctx, named("v"))), catalog.ErrNotFound), true)
	same(t, w.server.Count(resttest.ListViews), 1)
	same(t, errors.Is(w.DropDatabase(ctx, "db", false), catalog.ErrDenied), true)
}

func TestAFailureIsNeverAnAnswer(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t", "partition", "dt", "metastore.partitioned-table", "true")
	w.server.AddView("db", "v", "SELECT 1")
	w.server.Lack(resttest.ListTableDetails) // or it could answer in place of GetTable
	calls := map[resttest.Route]func() error{
		resttest.ListDatabases:  func() error { return errOf(w.Databases(ctx)) },
		resttest.GetDatabase:    func() error { return errOf(w.Database(ctx, "db")) },
		resttest.ListTables:     func() error { return errOf(w.Tables(ctx, "db")) },
		resttest.GetTable:       func() error { return errOf(w.Table(ctx, id)) },
		resttest.ListViews:      func() error { return errOf(w.Views(ctx, "db")) },
		resttest.GetView:        func() error { return errOf(w.View(ctx, named("v"))) },
		resttest.LatestSnapshot: func() error { return errOf(table.LatestSnapshot(ctx)) },
		resttest.GetSnapshot:    func() error { return errOf(table.Snapshot(ctx, 1)) },
		resttest.ListSnapshots:  func() error { return errOf(table.Documents(ctx, catalog.SnapshotDocument)) },
		resttest.ListTags:       func() error { return errOf(table.Document(ctx, catalog.TagDocument, "v1")) },
		resttest.ListConsumers:  func() error { return errOf(table.Documents(ctx, catalog.ConsumerDocument)) },
		resttest.ListBranches:   func() error { return errOf(table.Branch(ctx, "b")) },
		resttest.ListPartitions: func() error { return errOf(table.Partitions(ctx, nil, nil)) },
	}
	for route, call := range calls {
		w.expire()
		for _, code := range []int{401, 403, 500, 502} {
			if route == resttest.ListViews && code == 403 {
				continue // see TestForbiddenViewsAreHidden
			}
			w.server.Fail(route, 1, code)
			isFailure(t, route, call())
		}
		w.server.Reply(route, 1, 200, `<html>private</html>`)
		if err := call(); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: %v", route, err)
		}
	}
	for _, route := range []resttest.Route{resttest.ListDatabases, resttest.GetDatabase, resttest.ListTables, resttest.GetTable} {
		w.expire()
		w.server.Reply(route, 1, 404, "a proxy's page")
		isFailure(t, route, calls[route]())
		must.Succeed(t, calls[route]()) // and it was not remembered
	}
	w.server.Reply(resttest.LatestSnapshot, 1, 200, "{}")
	isFailure(t, "a reply without a snapshot", calls[resttest.LatestSnapshot]())
}

func TestAnswersLastForTheTTL(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	other := w.open(w.config())
	look := func() []any {
		_, err := w.Table(ctx, id)
		return []any{len(must.Get(w.Databases(ctx))), len(must.Get(w.Tables(ctx, "db"))), err == nil}
	}
	same(t, look(), []any{1, 0, false})
	must.Succeed(t, other.CreateDatabase(ctx, "more", false))
	must.Succeed(t, other.CreateTable(ctx, id, schemaOf(), false))
	w.server.Reset()
	same(t, look(), []any{1, 0, false})
	same(t, w.server.Count(), 0)
	is(t, w.DropDatabase(ctx, "db", false), catalog.ErrNotEmpty) // which must not trust the cache
	w.expire()
	same(t, look(), []any{2, 1, true})
	must.Succeed(t, w.DropDatabase(ctx, "more", false))
	must.Succeed(t, w.RenameTable(ctx, id, named("u"), false))
	same(t, look(), []any{1, 1, false})
}

func TestLookingUpListedTablesTakesFewRequests(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	for i := range 50 {
		w.server.AddTable("db", fmt.Sprint("t", i), resttest.Table{Location: fmt.Sprint("/t", i), Schema: schemaOf()})
	}
	walk := func() int {
		w.expire()
		w.server.Reset()
		for _, name := range must.Get(w.Tables(ctx, "db")) {
			if table, err := w.Table(ctx, named(name)); name != "broken" {
				same(t, must.Get(table, err).Info().Location, "/"+name)
			}
		}
		return w.server.Count()
	}
	same(t, walk(), 4)
	w.server.AddTable("db", "broken", resttest.Table{Location: t.TempDir()}) // fails table-details
	same(t, walk(), 53)
	w.server.Lack(resttest.ListTableDetails)
	same(t, []int{walk(), walk()}, []int{53, 52})
}

func TestSpecialNames(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	w.create("t")
	for _, object := range []string{"t$branch_MAIN", "t$branch_main"} {
		w.expire()
		w.server.Reset()
		same(t, must.Get(w.Table(ctx, named(object))).Info().ID, id)
		same(t, w.server.Requests()[0].Target, "/v1/pre%24fix/databases/db/tables/t")
	}
	w.server.Reset()
	for _, missing := range []catalog.Identifier{named("t$a$b"), named("t$Files"), named(".."), {Database: "sys", Object: "tables"}, {Database: "..", Object: "t"}} {
		is(t, errOf(w.Table(ctx, missing)), catalog.ErrNotFound)
	}
	is(t, errOf(w.Tables(ctx, "sys")), catalog.ErrNotFound)
	is(t, w.CreateDatabase(ctx, "sys", true), catalog.ErrInvalid)
	is(t, w.DropDatabase(ctx, "sys", true), catalog.ErrInvalid)
	for bad, kind := range map[catalog.Identifier]string{named("t$branch_b$files"): "branch", named("t$files"): "system", {Database: "sys", Object: "t"}: "system"} {
		for _, c := range []struct {
			operation string
			err       error
		}{
			{"createTable", w.CreateTable(ctx, bad, schemaOf(), true)}, {"dropTable", w.DropTable(ctx, bad, true)},
			{"renameTable", w.RenameTable(ctx, bad, id, true)}, {"renameTable", w.RenameTable(ctx, id, bad, true)},
		} {
			if want := fmt.Sprintf("Cannot '%s' for %s table", c.operation, kind); !strings.HasPrefix(fmt.Sprint(c.err), want) {
				t.Errorf("%s: got %v, want %s", bad, c.err, want)
			}
		}
	}
	same(t, w.server.Count(), 0)
	is(t, w.RenameTable(ctx, id, catalog.Identifier{Database: "absent", Object: "t"}, true), catalog.ErrNotFound)
}

func TestViews(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	w.server.AddView("db", "v", "SELECT 1")
	same(t, must.Get(w.Views(ctx, "db")), []string{"v"})
	view := must.Get(w.View(ctx, named("v")))
	if view.Query != "SELECT 1" || !strings.Contains(string(view.JSON), `"dialects"`) || view.ModTime.IsZero() {
		t.Errorf("got %+v", view)
	}
	is(t, errOf(w.View(ctx, named("w"))), catalog.ErrNotFound)
	is(t, errOf(w.Views(ctx, "absent")), catalog.ErrNotFound)
	is(t, w.DropDatabase(ctx, "db", false), catalog.ErrNotEmpty)
	w.server.Lack(resttest.ListViews)
	same(t, len(must.Get(w.Views(ctx, "db"))), 0)
}
