package s3_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/s3"
)

// Each mock here enforces a rule that the service's own documents state.

func TestExpressTakesNoMD5(t *testing.T) {
	const bucket = "lake--usw2-az1--x-s3"
	server := FakeS3(t)
	var checked atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.URL.Path, r.URL.RawPath = strings.Replace(r.URL.Path, bucket, "bucket", 1), ""
		sum := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)))
		switch query := r.URL.Query(); {
		case query.Has("session"):
			fmt.Fprint(w, `<CreateSessionResult><Credentials><SessionToken>t</SessionToken><SecretAccessKey>s</SecretAccessKey>`+
				`<AccessKeyId>i</AccessKeyId><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></CreateSessionResult>`)
		case r.Header.Get("Content-MD5") != "":
			refuse(w, r, 501, "NotImplemented")
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Checksum-Crc32") != sum,
			query.Has("uploads") && r.Header.Get("X-Amz-Checksum-Algorithm") != "CRC32",
			r.Method == http.MethodPost && query.Has("uploadId") && bytes.Count(body, []byte("<ChecksumCRC32>")) != 2:
			refuse(w, r, 400, "InvalidRequest")
		default:
			checked.Add(1)
			next.ServeHTTP(w, r)
		}
	})
	store, base := server.Store(t), "s3://"+bucket+"/t/"
	must.Succeed(t, store.Publish(t.Context(), base+"snapshot-1", []byte("first")))
	WantError(t, store.Publish(t.Context(), base+"snapshot-1", []byte("second")), fs.ErrExist)
	data := Bytes(8<<20 + 1)
	Put(t, store, base+"large", data)
	WantContent(t, store, base+"large", data)
	if checked.Load() == 0 {
		t.Error("no request reached the mock")
	}
}

func TestGoogleGetsNoSignedAcceptEncoding(t *testing.T) {
	server := FakeS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.Contains(r.Header.Get("Authorization"), "accept-encoding"), r.URL.Query().Has("x-id"):
			refuse(w, r, 403, "SignatureDoesNotMatch")
		case r.Header.Get("Accept-Encoding") != "identity":
			t.Errorf("%s %s accepts %q", r.Method, r.URL, r.Header.Get("Accept-Encoding"))
			fallthrough
		default:
			next.ServeHTTP(w, r)
		}
	})
	store, data := server.Store(t), Bytes(8<<20+1)
	Put(t, store, server.Base+"/large", data)
	WantContent(t, store, server.Base+"/large", data)
	WantNames(t, store, server.Base, "large")
}

func TestR2GetsEqualParts(t *testing.T) {
	s3.GrowPartsAfter(t, 1)
	data := Bytes(16<<20 + 1)
	for endpoint, want := range map[string]string{
		"https://0123abcd.r2.cloudflarestorage.com":     "map[1:8388608 2:8388608 3:1]",
		"https://0123abcd.eu.r2.cloudflarestorage.com/": "map[1:8388608 2:8388608 3:1]",
		"https://s3.example.com":                        "map[1:8388608 2:8388609]",
	} {
		server := FakeS3(t)
		var mu sync.Mutex
		sizes := map[string]int64{}
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if part := r.URL.Query().Get("partNumber"); part != "" {
				mu.Lock()
				sizes[part] = r.ContentLength
				mu.Unlock()
			}
			next.ServeHTTP(w, r)
		})
		store, err := s3.New(s3.Config{Bucket: "bucket", Client: sdkClient(server)})
		must.Succeed(t, err)
		store.TreatAs(endpoint)
		Put(t, store, "large", data)
		if got := fmt.Sprint(sizes); got != want {
			t.Errorf("%s got the parts %s, want %s", endpoint, got, want)
		}
	}
}

func TestEndpointFollowsTheRegion(t *testing.T) {
	for endpoint, want := range map[string]string{
		"https://s3.amazonaws.com":                              "https://s3.eu-west-1.amazonaws.com",
		"https://s3.us-east-1.amazonaws.com/":                   "https://s3.eu-west-1.amazonaws.com/",
		"http://s3-us-west-2.amazonaws.com":                     "http://s3.eu-west-1.amazonaws.com",
		"https://s3.dualstack.us-east-1.amazonaws.com":          "https://s3.dualstack.eu-west-1.amazonaws.com",
		"https://bucket.vpce-1.s3.us-east-1.vpce.amazonaws.com": "",
		"https://s3.us-east-1.com":                              "",
		"http://127.0.0.1:9000":                                 "",
	} {
		if want == "" {
			want = endpoint
		}
		if got := s3.EndpointIn("eu-west-1", endpoint); got != want {
			t.Errorf("%s moves to %s, want %s", endpoint, got, want)
		}
		if got := s3.EndpointIn("evil.example/", endpoint); got != endpoint {
			t.Errorf("a bad region moves %s to %s", endpoint, got)
		}
	}

	// The mock is the proxy, and stands for both regions' servers.
	server := FakeS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Host != "s3.ap-south-1.lake.localhost" || !strings.Contains(r.Header.Get("Authorization"), "/ap-south-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "ap-south-1")
			refuse(w, r, 301, "PermanentRedirect")
			return
		}
		next.ServeHTTP(w, r)
	})
	_, err := server.Store(t).List(t.Context(), "s3://bucket")
	if err == nil || !strings.Contains(err.Error(), "the bucket is in ap-south-1; set s3.endpoint") {
		t.Errorf("an endpoint that cannot move gives %v", err)
	}
	server.Options["s3.proxy.host"], server.Options["s3.endpoint"] = server.URL, "http://s3.us-east-1.lake.localhost"
	store, before := server.Store(t), server.Requests()
	Put(t, store, server.Base+"/file", []byte("whole"))
	WantContent(t, store, server.Base+"/file", []byte("whole"))
	if n := server.Requests() - before; n != 3 {
		t.Errorf("%d requests; the endpoint should be learnt once", n)
	}
}

func TestOSSLocationWithAnEndpoint(t *testing.T) {
	server := FakeS3(t)
	store := connect(t, map[string]string{"fs.oss.endpoint": server.URL, "fs.oss.accessKeyId": "key-id", "fs.oss.accessKeySecret": "secret"})
	Put(t, store, "oss://bucket.oss-cn-hangzhou.aliyuncs.com/dir/file", []byte("whole"))
	WantContent(t, store, "oss://bucket/dir/file", []byte("whole"))
}

func TestCOSPublishesWithItsOwnHeader(t *testing.T) {
	server := FakeCOS(t)
	Run(t, server.Store(t), server.Base)
}

func TestOBSPublishesIfItHonoursTheCondition(t *testing.T) {
	server := FakeOBS(t)
	Run(t, server.Store(t), server.Base)
}

// COS ignores its header in a bucket with versioning, and OBS documents no condition.
func TestCOSAndOBSAreReadOnlyWithoutACondition(t *testing.T) {
	for remedy, server := range map[string]*Server{"without versioning": FakeCOS(t), "read-only": FakeOBS(t)} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("If-None-Match")
			r.Header.Del("X-Cos-Forbid-Overwrite")
			next.ServeHTTP(w, r)
		})
		store := server.Store(t)
		Put(t, store, server.Base+"/snapshot-1", []byte("theirs"))
		WantError(t, storage.CheckPublish(t.Context(), store, server.Base), errors.ErrUnsupported, remedy)
		WantError(t, store.Publish(t.Context(), server.Base+"/snapshot-1", []byte("ours")), errors.ErrUnsupported, remedy)
		WantContent(t, store, server.Base+"/snapshot-1", []byte("theirs"))
	}
}
