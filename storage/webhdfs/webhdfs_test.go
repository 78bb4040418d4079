package webhdfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/webhdfs"
)

func connect(t *testing.T, options map[string]string) storage.Store {
	return NewRouter(t, storage.RouterConfig{Backoff: time.Millisecond}).Store(options)
}

func host(url string) string { return strings.TrimPrefix(url, "http://") }

func closedPort() string {
	server := httptest.NewServer(nil)
	server.Close()
	return host(server.URL)
}

func TestSuite(t *testing.T) {
	server := FakeWebHDFS(t)
	Run(t, server.Store(t), server.Base)
}

// An old gateway knows neither batched listings nor options to a rename.
func TestSuiteOnAGateway(t *testing.T) {
	server := FakeWebHDFS(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		query := r.URL.Query()
		if query.Get("op") == "LISTSTATUS_BATCH" ||
			IsDataNodeRequest(r) && r.Method == http.MethodPut && r.Header.Get("Content-Type") != "application/octet-stream" {
			WriteException(w, http.StatusBadRequest, "IllegalArgumentException", "no")
			return
		}
		query.Del("renameoptions")
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, r)
	})
	Run(t, server.Store(t), server.Base)
}

func TestListsInBatches(t *testing.T) {
	server := FakeWebHDFS(t)
	store := server.Store(t)
	for i := range 1001 {
		must.Succeed(t, store.Mkdir(t.Context(), fmt.Sprint(server.Base, "/a b+", i)))
	}
	before := server.Requests()
	if n := len(Names(t, store, server.Base)); n != 1001 || server.Requests()-before != 2 {
		t.Errorf("listed %d names in %d requests, want 1001 in 2", n, server.Requests()-before)
	}
}

func TestRefusedIsNotUnreachable(t *testing.T) {
	server := FakeWebHDFS(t)
	_, err := connect(t, server.Options).Stat(t.Context(), "webhdfs://"+closedPort()+"/x")
	WantError(t, err, storage.ErrUnavailable, "could not connect", "HTTP port")
	if !errors.As(err, new(*net.OpError)) || errors.As(err, new(*webhdfs.RefusedError)) {
		t.Errorf("%v should be a network error and no refusal", err)
	}
	for _, c := range []struct {
		status    int
		exception string
		kind      error
	}{
		{403, "AccessControlException", fs.ErrPermission},
		{403, "SafeModeException", storage.ErrUnavailable},
		{403, "StandbyException", storage.ErrUnavailable},
		{403, "DSQuotaExceededException", nil},
		{404, "FileNotFoundException", fs.ErrNotExist},
		{404, "", nil}, // some other web server
		{401, "", fs.ErrPermission},
		{502, "", storage.ErrUnavailable},
	} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			WriteException(w, c.status, c.exception, "reason\n\tat a.Stack(Trace.java:1)")
		})
		_, err := connect(t, server.Options).Stat(t.Context(), server.Base)
		WantError(t, err, c.kind, server.Base)
		refusal, ok := errors.AsType[*webhdfs.RefusedError](err)
		if !ok || refusal.Status != c.status || refusal.Exception != c.exception || strings.Contains(err.Error(), "Trace") {
			t.Errorf("%d %s became %v", c.status, c.exception, err)
		}
	}
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "{}") })
	_, err = server.Store(t).List(t.Context(), server.Base)
	WantError(t, err, nil, "not WebHDFS")
}

func TestFailsOver(t *testing.T) {
	standby, active := FakeWebHDFS(t), FakeWebHDFS(t)
	beStandby := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("op") == "CREATE" && !IsDataNodeRequest(r) {
			next.ServeHTTP(w, r) // a real standby redirects too
			return
		}
		WriteException(w, http.StatusForbidden, "StandbyException", "Operation category READ is not supported in state standby")
	}
	standby.Intercept(beStandby)
	store := connect(t, map[string]string{
		"hadoop.user.name":                        "tester",
		"dfs.ha.namenodes.lake":                   "dead, a, b",
		"dfs.namenode.http-address.lake.dead":     closedPort(),
		"dfs.namenode.http-address.lake.a":        host(standby.URL),
		"hadoop.dfs.namenode.http-address.lake.b": host(active.URL),
	})
	Put(t, store, "webhdfs://lake/file", []byte("x"))
	WantNames(t, store, "webhdfs://lake/", "file")
	if standby.Requests() != 1 {
		t.Errorf("the standby was asked %d times, want once", standby.Requests())
	}
	standby.Intercept(nil)
	active.Intercept(beStandby)
	WantNames(t, store, "webhdfs://lake/")
}

func TestIdentity(t *testing.T) {
	const token = "IAAEdGVzdAR0ZXN0AIoBmLong"
	for option, want := range map[string]string{"hadoop.user.name": "user.name", "webhdfs.delegation-token": "delegation"} {
		server := FakeWebHDFS(t)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if query := r.URL.Query(); query.Get(want) != token || query.Has("user.name") == query.Has("delegation") {
				t.Errorf("with %s the query is %s", option, r.URL.RawQuery)
			}
			next.ServeHTTP(w, r)
		})
		Put(t, connect(t, map[string]string{option: token}), server.Base, nil)
	}
}

// The NameNode puts a token of its own into the redirect, which no option names.
func TestRedirectLeaksNothing(t *testing.T) {
	server := FakeWebHDFS(t)
	store := connect(t, server.Options)
	Put(t, store, server.Base, []byte("x"))
	for dataNode, kind := range map[string]error{closedPort(): storage.ErrUnavailable, host(server.URL): fs.ErrPermission} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch op := r.URL.Query().Get("op"); {
			case IsDataNodeRequest(r):
				if r.Header.Get("Authorization")+r.Header.Get("Cookie")+r.Header.Get("Referer") != "" {
					t.Errorf("the DataNode got the headers %v", r.Header)
				}
				WriteException(w, http.StatusForbidden, "InvalidToken", "bad request "+r.URL.String())
			case op == "OPEN" || op == "CREATE":
				http.SetCookie(w, &http.Cookie{Name: "hadoop.auth", Value: "SECRET"})
				http.Redirect(w, r, "http://me:SECRET@"+dataNode+"/webhdfs/v1/x?namenoderpcaddress=n&delegation=SECRET", http.StatusTemporaryRedirect)
			default:
				next.ServeHTTP(w, r)
			}
		})
		_, readErr := store.Open(t.Context(), server.Base, 0, -1)
		for _, err := range []error{readErr, WriteFile(t.Context(), store, server.Base, []byte("y"))} {
			if WantError(t, err, kind); strings.Contains(err.Error(), "SECRET") {
				t.Errorf("a secret is in %v", err)
			}
		}
	}
}

func TestBrokenReadResumes(t *testing.T) {
	server := FakeWebHDFS(t)
	store, data := connect(t, server.Options), Bytes(50_000)
	Put(t, store, server.Base, data)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !IsDataNodeRequest(r) {
			next.ServeHTTP(w, r)
			return
		}
		// Without a length, an answer that ends early looks whole to HTTP.
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		w.(http.Flusher).Flush()
		_, _ = w.Write(whole.Body.Next(9000))
	})
	if got, err := ReadRange(t.Context(), store, server.Base, 5, -1); err != nil || !bytes.Equal(got, data[5:]) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestPublishSurvivesLostReplies(t *testing.T) {
	for _, op := range []string{"CREATE", "RENAME"} {
		server := FakeWebHDFS(t)
		var lost atomic.Bool
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Query().Get("op") == op && IsDataNodeRequest(r) == (op == "CREATE") && !lost.Swap(true) {
				DropReply(r, next)
			}
			next.ServeHTTP(w, r)
		})
		store := connect(t, server.Options)
		must.Succeed(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")))
		WantContent(t, store, server.Base+"/snapshot-1", []byte("ours"))
		if WantNames(t, store, server.Base, "snapshot-1"); !lost.Load() {
			t.Errorf("no %s was sent", op)
		}
	}
}

func TestStalledUploadTimesOut(t *testing.T) {
	server := FakeWebHDFS(t)
	release := make(chan struct{})
	defer close(release)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if IsDataNodeRequest(r) {
			<-release
			return
		}
		next.ServeHTTP(w, r)
	})
	store := NewRouter(t, storage.RouterConfig{Timeout: 200 * time.Millisecond}).Store(server.Options)
	for _, size := range []int{1, 32 << 20} {
		WantError(t, WriteFile(t.Context(), store, server.Base, make([]byte, size)), storage.ErrUnavailable, "no progress")
	}
}
