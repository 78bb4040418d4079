package s3_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/s3"
)

// TestMain keeps the developer's AWS set-up, and every metadata service, out of reach.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

func connect(t *testing.T, options map[string]string) storage.Store {
	return NewRouter(t, storage.RouterConfig{Backoff: time.Millisecond}).Store(options)
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>as the test asked</Message></Error>", code)
}

// once applies a fault to the first request that matches.
func once(t *testing.T, server *Server, match func(*http.Request) bool, fault Interceptor) {
	var done atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if match(r) && !done.Swap(true) {
			fault(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	t.Cleanup(func() {
		if !done.Load() {
			t.Error("no request met the fault")
		}
	})
}

func drop(_ http.ResponseWriter, r *http.Request, next http.Handler) { DropReply(r, next) }

func answer(status int, code string) Interceptor {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) { refuse(w, r, status, code) }
}

func isPublish(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "snapshot-1")
}

func sdkClient(server *Server) *sdk.Client {
	return sdk.New(sdk.Options{
		BaseEndpoint: &server.URL, Region: "eu-west-1", UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider("id", "secret", ""),
	})
}

func TestSuite(t *testing.T) {
	server := FakeS3(t)
	Run(t, server.Store(t), server.Base)
}

func TestLocations(t *testing.T) {
	server := FakeS3(t)
	_, err := s3.New(s3.Config{Client: sdkClient(server)})
	WantError(t, err, fs.ErrInvalid, "no bucket")

	store, err := s3.New(s3.Config{Bucket: "bucket", Prefix: "/lakes/", Client: sdkClient(server)})
	must.Succeed(t, err)
	for base, want := range map[string]string{
		"warehouse/orders":    "s3://bucket/lakes/warehouse/orders",
		"/warehouse/":         "s3://bucket/lakes/warehouse",
		"../escape":           "s3://bucket/lakes/escape",
		"":                    "s3://bucket/lakes",
		"s3://bucket/other/t": "s3://bucket/other/t",
	} {
		if got, err := store.Resolve(base); got != want || err != nil {
			t.Errorf("%q resolves to %q, %v; want %q", base, got, err, want)
		}
	}
	for _, base := range []string{"s3://elsewhere/t", "hdfs://bucket/t"} {
		_, err = store.Resolve(base)
		WantError(t, err, fs.ErrInvalid, `bucket "bucket"`)
	}
	Put(t, store, "warehouse/file", []byte("x"))
	for _, scheme := range []string{"s3", "s3a", "s3n"} {
		WantContent(t, server.Store(t), scheme+"://bucket/lakes/warehouse/file", []byte("x"))
	}
	WantNames(t, store, "s3://bucket", "lakes/")
	WantError(t, store.Remove(t.Context(), "s3://bucket/"), fs.ErrInvalid, "root")
}

func TestPagingSurvivesAFailedPage(t *testing.T) {
	server := FakeS3(t)
	store := connect(t, server.Options)
	for i := range 1001 {
		Put(t, store, fmt.Sprint(server.Base, "/snapshot-", i), nil)
	}
	once(t, server, func(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }, answer(503, "SlowDown"))
	before := server.Requests()
	if n := len(Names(t, store, server.Base)); n != 1001 || server.Requests()-before != 3 {
		t.Errorf("listed %d files in %d requests, want 1001 in 3", n, server.Requests()-before)
	}
	must.Succeed(t, store.Remove(t.Context(), server.Base))
	WantNames(t, store, "s3://bucket")
}

func TestErrorsKeepTheirKindAndTheSDKsCause(t *testing.T) {
	server := FakeS3(t)
	_, err := server.Store(t).Open(t.Context(), server.Base, 0, -1)
	if !errors.As(err, new(*types.NoSuchKey)) {
		t.Errorf("%v is not the SDK's NoSuchKey", err)
	}
	for _, c := range []struct {
		status   int
		code     string
		kind     error
		says     string
		requests int
	}{
		{403, "InvalidAccessKeyId", fs.ErrPermission, "s3.access-key", 1},
		{400, "ExpiredToken", fs.ErrPermission, "s3.access-key", 1},
		{403, "RequestTimeTooSkewed", fs.ErrPermission, "clock", 1},
		{404, "NoSuchBucket", fs.ErrNotExist, `no bucket "bucket"`, 1},
		{404, "NotFound", nil, "s3.endpoint", 1},
		{503, "SlowDown", storage.ErrUnavailable, "SlowDown", 5},
	} {
		server.Intercept(answer(c.status, c.code))
		store, before := connect(t, server.Options), server.Requests()
		_, err := store.List(t.Context(), server.Base)
		WantError(t, err, c.kind, c.says, server.Base)
		if api, ok := errors.AsType[smithy.APIError](err); !ok || api.ErrorCode() != c.code {
			t.Errorf("%v lost the SDK's %s", err, c.code)
		}
		if made := server.Requests() - before; made > c.requests || made < min(c.requests, 2) {
			t.Errorf("%s took %d requests, want %d", c.code, made, c.requests)
		}
		_, err = store.Stat(t.Context(), server.Base)
		WantError(t, err, c.kind)
	}
}

func TestWrongEndpoints(t *testing.T) {
	server := FakeS3(t)
	list := func(endpoint string) error {
		server.Options["s3.endpoint"] = endpoint
		_, err := connect(t, server.Options).List(t.Context(), server.Base)
		return err
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	WantError(t, list(closed.URL), storage.ErrUnavailable, "could not connect", "s3.endpoint")
	WantError(t, list(strings.TrimPrefix(server.URL, "http://")), nil, "plain HTTP")
	server.Intercept(drop)
	WantError(t, list(server.URL), storage.ErrUnavailable, "broke")
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>a console</html>") })
	WantError(t, list(server.URL), nil, "did not answer with a listing")
}

func TestTLS(t *testing.T) {
	server := FakeS3(t)
	plain, err := url.Parse(server.URL)
	must.Succeed(t, err)
	secure := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(plain))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	server.Options["s3.endpoint"] = strings.TrimPrefix(secure.URL, "https://")
	_, err = connect(t, server.Options).List(t.Context(), server.Base)
	WantError(t, err, nil, "not trusted")

	bundle := t.TempDir() + "/ca.pem"
	must.Succeed(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("X-Amz-Trailer") != "" || strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") {
			refuse(w, r, 501, "NotImplemented")
			return
		}
		next.ServeHTTP(w, r)
	})
	store := connect(t, server.Options)
	for _, size := range []int{5, 8<<20 + 1} {
		Put(t, store, server.Base+"/file", make([]byte, size))
		WantContent(t, store, server.Base+"/file", make([]byte, size))
	}
}

func TestFollowsTheBucketsRegion(t *testing.T) {
	server := FakeS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.Header.Get("Authorization"), "/ap-south-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "ap-south-1")
			refuse(w, r, 301, "PermanentRedirect")
			return
		}
		next.ServeHTTP(w, r)
	})
	store := server.Store(t)
	Put(t, store, server.Base+"/file", []byte("whole"))
	WantContent(t, store, server.Base+"/file", []byte("whole"))
	if server.Requests() != 3 {
		t.Errorf("%d requests; the region should be learnt once", server.Requests())
	}
}

func TestCredentialChain(t *testing.T) {
	server := FakeS3(t)
	options := map[string]string{"s3.endpoint": server.URL}
	_, err := connect(t, options).List(t.Context(), "s3://bucket")
	WantError(t, err, fs.ErrPermission, "no credentials", "s3.access-key")

	file := t.TempDir() + "/credentials"
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	rotate := func(id string) {
		must.Succeed(t, os.WriteFile(file, []byte("[default]\naws_access_key_id="+id+"\naws_secret_access_key=secret\n"), 0o600))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.Contains(r.Header.Get("Authorization"), "Credential="+id+"/") {
				refuse(w, r, 400, "ExpiredToken")
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	rotate("first")
	store := connect(t, options)
	WantNames(t, store, "s3://bucket")
	rotate("second")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := store.List(t.Context(), "s3://bucket"); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the new credentials were never read: %v", err)
		}
	}
}

func TestAnonymous(t *testing.T) {
	server := FakeS3(t)
	once(t, server, func(r *http.Request) bool { return r.Header.Get("Authorization") == "" },
		func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
	WantNames(t, connect(t, map[string]string{
		"fs.s3a.endpoint":                 server.URL,
		"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider",
	}), "s3://bucket")
}

func TestBrokenReadResumes(t *testing.T) {
	server := FakeS3(t)
	store, data := connect(t, server.Options), Bytes(100_000)
	Put(t, store, server.Base, data)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { CutReply(w, r, next, 7000) })
	if got, err := ReadRange(t.Context(), store, server.Base, 10, -1); err != nil || !bytes.Equal(got, data[10:]) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	for _, size := range []int{100_001, 10} { // the second ends before the place to resume at
		stream, err := store.Open(t.Context(), server.Base, 0, -1)
		must.Succeed(t, err)
		server.Intercept(nil)
		Put(t, store, server.Base, Bytes(size))
		_, err = io.ReadAll(stream)
		WantError(t, err, storage.ErrChanged)
		stream.Close()
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { CutReply(w, r, next, 7000) })
	}
}

func TestIgnoredRangeIsRefused(t *testing.T) {
	server := FakeS3(t)
	store := server.Store(t)
	Put(t, store, server.Base, []byte("0123456789"))
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Range")
		next.ServeHTTP(w, r)
	})
	_, err := ReadRange(t.Context(), store, server.Base, 4, 2)
	WantError(t, err, nil, "ranges")
}

func TestPublishThroughFaults(t *testing.T) {
	for name, fault := range map[string]Interceptor{"lost reply": drop, "conflict": answer(409, "ConditionalRequestConflict")} {
		t.Run(name, func(t *testing.T) {
			server := FakeS3(t)
			store := connect(t, server.Options)
			once(t, server, isPublish, fault)
			must.Succeed(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")))
			WantContent(t, store, server.Base+"/snapshot-1", []byte("ours"))
		})
	}
}

// A caller that is told of a conflict deletes its files, so a doubt must not pass for one.
func TestPublishThatCannotReadBackIsNoConflict(t *testing.T) {
	server := FakeS3(t)
	store := connect(t, server.Options)
	must.Succeed(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")))
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			refuse(w, r, 500, "InternalError")
			return
		}
		next.ServeHTTP(w, r)
	})
	WantError(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")), storage.ErrUnavailable, "unknown")
}

func TestProbeRefusesAServerWithoutConditions(t *testing.T) {
	for _, rejects := range []bool{false, true} {
		server := FakeS3(t)
		store := Counting(connect(t, server.Options))
		Put(t, store, server.Base+"/snapshot-1", []byte("theirs"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if rejects && r.Header.Get("If-None-Match") != "" {
				refuse(w, r, 501, "NotImplemented")
				return
			}
			r.Header.Del("If-None-Match")
			next.ServeHTTP(w, r)
		})
		WantError(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")), errors.ErrUnsupported, "If-None-Match")
		before := server.Requests()
		WantError(t, storage.CheckPublish(t.Context(), store, server.Base), errors.ErrUnsupported, "REST catalog")
		if server.Requests() != before {
			t.Error("the server was probed twice")
		}
		WantContent(t, store, server.Base+"/snapshot-1", []byte("theirs"))
		WantNames(t, store, server.Base, "snapshot-1")
	}
}

func TestFailedProbeIsNotRemembered(t *testing.T) {
	server := FakeS3(t)
	store := connect(t, server.Options)
	server.Intercept(answer(403, "AccessDenied"))
	WantError(t, storage.CheckPublish(t.Context(), store, server.Base), fs.ErrPermission)
	server.Intercept(nil)
	must.Succeed(t, storage.CheckPublish(t.Context(), store, server.Base))
}

func TestProbeCleansUpThroughADroppedConnection(t *testing.T) {
	server := FakeS3(t)
	store := connect(t, server.Options)
	once(t, server, func(r *http.Request) bool { return r.Method == http.MethodDelete },
		func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	must.Succeed(t, storage.CheckPublish(t.Context(), store, server.Base))
	WantNames(t, store, "s3://bucket")
}

func TestOSSPublishesWithItsOwnHeader(t *testing.T) {
	server := FakeS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("If-None-Match") != "" {
			refuse(w, r, 400, "NotImplemented")
			return
		}
		existing := httptest.NewRecorder()
		next.ServeHTTP(existing, httptest.NewRequest(http.MethodHead, r.URL.Path, nil))
		if r.Header.Get("X-Oss-Forbid-Overwrite") == "true" && existing.Code == http.StatusOK {
			refuse(w, r, 409, "FileAlreadyExists")
			return
		}
		next.ServeHTTP(w, r)
	})
	store := connect(t, map[string]string{"fs.oss.endpoint": server.URL, "fs.oss.accessKeyId": "key-id", "fs.oss.accessKeySecret": "secret"})
	must.Succeed(t, store.Publish(t.Context(), "oss://bucket/snapshot-1", []byte("first")))
	WantError(t, store.Publish(t.Context(), "oss://bucket/snapshot-1", []byte("second")), fs.ErrExist)
}

func TestUploadThroughFaults(t *testing.T) {
	isPart := func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }
	isComplete := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") }
	data := Bytes(8<<20 + 1)
	for name, c := range map[string]struct {
		match func(*http.Request) bool
		fault Interceptor
		fails error
	}{
		"a throttled part":      {isPart, answer(503, "SlowDown"), nil},
		"a lost last reply":     {isComplete, drop, nil},
		"a refused part":        {isPart, answer(403, "AccessDenied"), fs.ErrPermission},
		"a refused last answer": {isComplete, answer(403, "AccessDenied"), fs.ErrPermission},
	} {
		t.Run(name, func(t *testing.T) {
			server := FakeS3(t)
			store := connect(t, server.Options)
			Put(t, store, server.Base, []byte("old"))
			once(t, server, c.match, c.fault)
			if err := WriteFile(t.Context(), store, server.Base, data); c.fails == nil {
				must.Succeed(t, err)
				WantContent(t, store, server.Base, data)
			} else {
				WantError(t, err, c.fails)
				WantContent(t, store, server.Base, []byte("old"))
			}
			bucket := "bucket"
			open, err := sdkClient(server).ListMultipartUploads(t.Context(), &sdk.ListMultipartUploadsInput{Bucket: &bucket})
			if err != nil || len(open.Uploads) > 0 {
				t.Errorf("an upload was left open, or %v", err)
			}
		})
	}
}

// While the server holds every part, the writer must take nine buffers and no more.
func TestUploadIsParallelAndBounded(t *testing.T) {
	server := FakeS3(t)
	arrived, release := make(chan struct{}, 100), make(chan struct{})
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("partNumber") {
			arrived <- struct{}{}
			<-release
			refuse(w, r, 403, "AccessDenied")
			return
		}
		next.ServeHTTP(w, r)
	})
	w, err := server.Store(t).Create(t.Context(), server.Base)
	must.Succeed(t, err)
	defer w.Abort()
	go func() {
		for range 8 {
			<-arrived
		}
		close(release)
	}()
	accepted, err := w.Write(make([]byte, 96<<20))
	if WantError(t, err, fs.ErrPermission); accepted > 72<<20 {
		t.Errorf("%d MiB were buffered", accepted>>20)
	}
}
