package rest_test

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

func guardedWorld(t *testing.T, life time.Duration) *world {
	w := newWorld(t, resttest.Config{DataTokens: life})
	config := w.config()
	// Wrapped, a local disk goes through the block cache as a remote store does.
	config.Stores = w.server.Guard(func(map[string]string) storage.Store { return storetest.Counting(local.New()) })
	w.Catalog = w.open(config)
	return w
}

func TestDataTokenOptions(t *testing.T) {
	w := newWorld(t, resttest.Config{DataTokens: 2 * time.Hour, Credentials: map[string]string{"s3.secret-key": "table's", "fs.oss.endpoint": "token's"}})
	config := w.config("s3.secret-key", "mine", "s3.region", "mine", "dlf.oss-endpoint", "mine")
	var last map[string]string
	config.Stores = func(options map[string]string) storage.Store {
		last = options
		return local.New()
	}
	w.Catalog = w.open(config)
	w.names(w.create("t"), catalog.SchemaDocument)
	same(t, []string{last["s3.secret-key"], last["s3.region"], last["fs.oss.endpoint"]}, []string{"table's", "mine", "mine"})
	same(t, w.Options()["s3.secret-key"], "mine")

	w = newWorld(t, resttest.Config{})
	w.names(w.create("t"), catalog.SchemaDocument)
	same(t, w.server.Count(resttest.GetDataToken), 0)
}

func TestDataTokensArePerTableAndKept(t *testing.T) {
	w, ctx := guardedWorld(t, 30*time.Minute), t.Context()
	a, b := w.create("a"), w.create("b")
	for range 10 {
		w.expire()
		for _, name := range []string{"a", "b"} {
			w.names(must.Get(w.Table(ctx, named(name))), catalog.SchemaDocument)
		}
	}
	same(t, w.server.Count(resttest.GetDataToken), 2)
	is(t, errOf(a.Files().List(ctx, b.Info().Location)), fs.ErrPermission)
}

func TestReadOutlastsItsDataTokens(t *testing.T) {
	w, ctx := guardedWorld(t, 2*time.Hour), t.Context()
	table := w.create("t")
	location, content := storage.Join(table.Info().Location, "big"), bytes.Repeat([]byte("0123456789abcde"), 2<<20)
	must.Succeed(t, table.Files().Store().Publish(ctx, location, content))
	file := table.Files().Open(location, int64(len(content)), "")
	defer file.Close()
	for _, offset := range []int64{20 << 20, 10 << 20, 1} {
		w.server.ExpireDataTokens()
		got := make([]byte, 100)
		must.Get(file.ReadAt(ctx, got, offset))
		same(t, got, content[offset:offset+100])
	}
	same(t, w.server.Count(resttest.GetDataToken), 4)
}

func TestDataTokenIsRenewedBeforeStorageRefusesIt(t *testing.T) {
	w := newWorld(t, resttest.Config{DataTokens: 200 * time.Millisecond})
	table := w.create("t")
	for deadline := time.Now().Add(time.Minute); w.server.Count(resttest.GetDataToken) < 3; time.Sleep(10 * time.Millisecond) {
		if must.Get(table.Files().Store().List(t.Context(), table.Info().Location)); time.Now().After(deadline) {
			t.Fatal("the token is not renewed")
		}
	}
}

func TestDataTokenIsNeverBypassed(t *testing.T) {
	w := newWorld(t, resttest.Config{DataTokens: time.Hour})
	for name, fault := range map[string]func(){
		"denied":          func() { w.server.Fail(resttest.GetDataToken, resttest.Always, 403) },
		"not implemented": func() { w.server.Fail(resttest.GetDataToken, resttest.Always, 501) },
		"no route":        func() { w.server.Lack(resttest.GetDataToken) },
		"empty":           func() { w.server.Reply(resttest.GetDataToken, resttest.Always, 200, "{}") },
		"dropped":         func() { must.Succeed(t, w.DropTable(t.Context(), named("dropped"), false)) },
	} {
		table := w.create(name)
		w.server.Heal()
		fault()
		_, err := table.Files().List(t.Context(), table.Info().Location)
		isFailure(t, name, err)
		same(t, errors.Is(err, fs.ErrPermission), name == "denied")
	}
}

func TestQueryAuth(t *testing.T) {
	w, ctx := newWorld(t, resttest.Config{}), t.Context()
	table := w.create("t")
	must.Succeed(t, table.Authorize(ctx))
	same(t, w.server.Count(resttest.AuthorizeQuery), 0)
	for _, auth := range []resttest.QueryAuth{{Deny: true}, {Filters: []string{"{}"}}, {Masks: map[string]string{"v": `{"name":"NULL"}`}}} {
		w.server.SetQueryAuth("db", "t", auth)
		w.expire()
		is(t, table.Authorize(ctx), catalog.ErrDenied)
	}
	w.server.SetQueryAuth("db", "t", resttest.QueryAuth{})
	for _, code := range []int{404, 405, 501} {
		w.expire()
		w.server.Fail(resttest.AuthorizeQuery, 1, code)
		is(t, table.Authorize(ctx), catalog.ErrDenied)
	}
	w.expire()
	for _, body := range []string{"", "null", `{"filter":"v > 1"}`} {
		w.server.Reply(resttest.AuthorizeQuery, 1, 200, body)
		isFailure(t, body, table.Authorize(ctx))
	}
	w.server.Reset()
	must.Succeed(t, errors.Join(table.Authorize(ctx), table.Authorize(ctx)))
	same(t, w.server.Count(), 1)
	same(t, string(w.server.Requests()[0].Body), `{"select":null}`)

	// A schema that cannot be read does not turn the check off.
	w.server.SetQueryAuth("db", "t", resttest.QueryAuth{Deny: true})
	for _, schema := range []string{`{"options":{"query-auth.enabled":"true"}}`, `7`} {
		w.expire()
		w.server.Reply(resttest.GetTable, 1, 200, `{"path":"/t","schema":`+schema+`}`)
		is(t, table.Authorize(ctx), catalog.ErrDenied)
	}
}

func TestDLFSignsEveryAttempt(t *testing.T) {
	w := &world{t: t, server: resttest.New(t, resttest.Config{Authenticate: func(r *http.Request) bool {
		return bytes.HasPrefix([]byte(r.Header.Get("Authorization")), []byte("acs id:"))
	}})}
	w.server.Throttle(resttest.GetConfig, 1, "")
	w.open(w.config("token.provider", "dlf", "dlf.access-key-id", "id", "dlf.access-key-secret", "s", "dlf.region", "r", "dlf.signing-algorithm", "openapi"))
	if r := w.server.Requests(); r[0].Header.Get("x-acs-signature-nonce") == r[1].Header.Get("x-acs-signature-nonce") {
		t.Error("a retry has the same nonce")
	}
}
