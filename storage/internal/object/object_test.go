package object_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// onEach runs a check on each service that this package serves.
func onEach(t *testing.T, check func(t *testing.T, server *Server, store storage.Store)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *Server{"gcs": FakeGCS, "azure": FakeAzure, "data lake": FakeDataLake} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			check(t, server, NewRouter(t, storage.RouterConfig{Backoff: time.Millisecond}).Store(server.Options))
		})
	}
}

func isWrite(r *http.Request) bool { return r.Method == http.MethodPut || r.Method == http.MethodPost }

func isListing(r *http.Request) bool { return r.URL.Query().Has("prefix") }

// dropEveryOther loses the reply to the first, third and so on of the requests that match.
func dropEveryOther(server *Server, match func(*http.Request) bool) *atomic.Int64 {
	var matched atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if match(r) && matched.Add(1)%2 == 1 {
			DropReply(r, next)
		}
		next.ServeHTTP(w, r)
	})
	return &matched
}

func TestSuite(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) { Run(t, store, server.Base) })
}

func TestRequestsOfEachCall(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		ctx, file := t.Context(), server.Base+"/dir/file"
		must.Succeed(t, storage.CheckPublish(ctx, store, server.Base))
		for _, c := range []struct {
			name string
			want int
			call func()
		}{
			{"write", 1, func() { Put(t, store, file, Bytes(1<<20)) }},
			{"publish", 1, func() { must.Succeed(t, store.Publish(ctx, file+"2", nil)) }},
			{"read", 1, func() { Get(t, store, file) }},
			{"list", 1, func() { Names(t, store, server.Base+"/dir") }},
			{"stat", 1, func() { _, _ = store.Stat(ctx, file) }},
			{"stat of nothing", 2, func() { _, _ = store.Stat(ctx, file+"3") }},
			{"mkdir", 1, func() { must.Succeed(t, store.Mkdir(ctx, server.Base+"/a/b/c")) }},
		} {
			before := server.Requests()
			if c.call(); server.Requests()-before != c.want {
				t.Errorf("%s took %d requests, want %d", c.name, server.Requests()-before, c.want)
			}
		}
	})
}

func TestLongListingsOutliveAnOutage(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		const files = 1002
		for i := range files {
			Put(t, store, fmt.Sprint(server.Base, "/db/t/f+ ", i), nil)
		}
		var laterPages atomic.Int64
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if query := r.URL.Query(); (query.Has("pageToken") || query.Has("marker")) && laterPages.Add(1)%2 == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
		})
		before := server.Requests()
		if n, requests := len(Names(t, store, server.Base+"/db/t")), server.Requests()-before; n != files || requests != 3 {
			t.Errorf("%d requests gave %d names, want 3 and %d", requests, n, files)
		}
		must.Succeed(t, store.Remove(t.Context(), server.Base+"/db/t"))
		WantNames(t, store, server.Base+"/db")
	})
}

func TestLostReplies(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		must.Succeed(t, storage.CheckPublish(t.Context(), store, server.Base))
		writes := dropEveryOther(server, isWrite)
		must.Succeed(t, store.Publish(t.Context(), server.Base+"/snapshot", []byte("ours")))
		WantError(t, store.Publish(t.Context(), server.Base+"/snapshot", []byte("theirs")), fs.ErrExist)
		if writes.Load() != 4 {
			t.Errorf("two publishes took %d writes, want 4", writes.Load())
		}
		for _, size := range []int{10, 16 << 20} { // the latter ends with a part
			data := Bytes(size)
			Put(t, store, server.Base+"/file", data)
			WantContent(t, store, server.Base+"/file", data)
		}
	})
}

func TestABrokenReadResumes(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		location, data := server.Base+"/file", Bytes(100_000)
		Put(t, store, location, data)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet {
				CutReply(w, r, next, 30_000)
			}
			next.ServeHTTP(w, r)
		})
		WantContent(t, store, location, data)

		stream, err := store.Open(t.Context(), location, 0, -1)
		must.Succeed(t, err)
		defer stream.Close()
		Put(t, store, location, Bytes(100_001))
		_, err = io.ReadAll(stream)
		WantError(t, err, storage.ErrChanged)
	})
}

func TestAServerThatIgnoresRangesIsRefused(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		Put(t, store, server.Base+"/file", []byte("0123456789"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("Range")
			r.Header.Del("X-Ms-Range")
			next.ServeHTTP(w, r)
		})
		_, err := ReadRange(t.Context(), store, server.Base+"/file", 5, 2)
		WantError(t, err, nil, "changing ranges")
	})
}

func TestAServerThatIgnoresTheConditionIsRefused(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		Put(t, store, server.Base+"/snapshot", []byte("theirs"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("If-None-Match")
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "ifGenerationMatch", "dropped", 1)
			next.ServeHTTP(w, r)
		})
		WantError(t, store.Publish(t.Context(), server.Base+"/snapshot", []byte("ours")), errors.ErrUnsupported, "conditional write")
		WantContent(t, store, server.Base+"/snapshot", []byte("theirs"))
		WantNames(t, store, server.Base, "snapshot")
	})
}

// flipped changes one bit of a request's content, well past any metadata.
func flipped(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if len(body) > 1000 {
		body[len(body)/2] ^= 1
	}
	r.Body = io.NopCloser(strings.NewReader(string(body)))
}

func TestDamageOnTheWayIsNeverStored(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			flipped(r)
			next.ServeHTTP(w, r)
		})
		for _, size := range []int{10_000, 5 << 20} {
			if WriteFile(t.Context(), store, server.Base+"/file", Bytes(size)) == nil {
				t.Errorf("%d damaged bytes were written", size)
			}
			_, err := store.Stat(t.Context(), server.Base+"/file")
			WantError(t, err, fs.ErrNotExist)
		}
	})
}

func TestAFailedUploadStopsItsWriter(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusForbidden)
		})
		w, err := store.Create(t.Context(), server.Base+"/file")
		must.Succeed(t, err)
		defer w.Abort()
		for piece, n := make([]byte, 1<<20), 0; err == nil && n < 100; n++ {
			_, err = w.Write(piece)
		}
		WantError(t, err, fs.ErrPermission)
		WantError(t, w.Commit(), fs.ErrPermission)
	})
}

func TestAStalledUploadEnds(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, _ storage.Store) {
		server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		store := NewRouter(t, storage.RouterConfig{Timeout: 100 * time.Millisecond}).Store(server.Options)
		WantError(t, WriteFile(t.Context(), store, server.Base+"/file", make([]byte, 5<<20)), storage.ErrUnavailable, "no progress")
	})
}

func TestAFailureToAskIsNeverAMissingFile(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		for status, kind := range map[int]error{200: nil, 302: nil, 404: nil, 401: fs.ErrPermission, 403: fs.ErrPermission, 429: storage.ErrUnavailable, 503: storage.ErrUnavailable} {
			server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.WriteHeader(status)
				if status != http.StatusOK {
					fmt.Fprint(w, "<html>some other server</html>")
				} else if strings.HasPrefix(server.Base, "gs") {
					fmt.Fprint(w, "{}")
				}
			})
			_, err := store.Stat(t.Context(), server.Base)
			WantError(t, err, kind, server.URL)
			_, err = store.List(t.Context(), server.Base)
			WantError(t, err, kind, server.URL)
		}
	})
}

func TestAMissingBucketIsNamed(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		_, err := store.Stat(t.Context(), strings.NewReplacer("//bucket", "//other", "//box", "//other").Replace(server.Base))
		WantError(t, err, fs.ErrNotExist, `"other"`)
	})
}

func TestAGrantOnTheContentOfADirectoryShowsIt(t *testing.T) {
	onEach(t, func(t *testing.T, server *Server, store storage.Store) {
		Put(t, store, server.Base+"/file", nil)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !isListing(r) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
		if info, err := store.Stat(t.Context(), server.Base); err != nil || !info.IsDir {
			t.Errorf("the directory is %+v, %v", info, err)
		}
		_, err := store.Stat(t.Context(), server.Base+"/file")
		WantError(t, err, fs.ErrPermission)
	})
}
