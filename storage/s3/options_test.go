package s3_test

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// with adds options, written as KEY=VALUE with spaces between.
func with(options map[string]string, added string) map[string]string {
	options = maps.Clone(options)
	for pair := range strings.FieldsSeq(added) {
		key, value, _ := strings.Cut(pair, "=")
		options[key] = value
	}
	return options
}

func operation(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("uploads"):
		return "begin"
	case query.Has("partNumber"):
		return "part"
	case query.Has("uploadId") && r.Method == http.MethodPost:
		return "complete"
	case query.Has("list-type"):
		return "list"
	}
	return r.Method
}

// optionHeaders returns the headers that options may add, as sorted name=value.
func optionHeaders(r *http.Request) (found []string) {
	for name := range r.Header {
		if name = strings.ToLower(name); strings.Contains(name, "encryption") || strings.HasSuffix(name, "-acl") || strings.HasSuffix(name, "-payer") {
			found = append(found, name+"="+r.Header.Get(name))
		}
	}
	slices.Sort(found)
	return found
}

func TestEachRequestHasTheHeadersThatItNeeds(t *testing.T) {
	const sse = "x-amz-server-side-encryption"
	encode := base64.StdEncoding.EncodeToString
	secret := Bytes(32)
	sum := md5.Sum(secret)
	large := Bytes(8<<20 + 1)
	for _, c := range []struct {
		prefix, options         string
		create, content, always string
	}{
		{prefix: "s3."},
		{prefix: "s3.", options: "@encryption.algorithm=AES256 @acl.default=BucketOwnerFullControl", create: sse + "=AES256 x-amz-acl=bucket-owner-full-control"},
		{prefix: "s3a.", options: "@server-side-encryption-algorithm=SSE-KMS @server-side-encryption.key=k", create: sse + "=aws:kms " + sse + "-aws-kms-key-id=k"},
		{prefix: "fs.s3a.", options: "@encryption.algorithm=DSSE-KMS @encryption.context=b=2,a=1", create: sse + "=aws:kms:dsse " + sse + "-context=" + encode([]byte(`{"a":"1","b":"2"}`))},
		{
			prefix: "hadoop.fs.s3a.", options: "@bucket.bucket.encryption.algorithm=SSE-C @encryption.key=" + encode(secret) + " @requester.pays.enabled=true",
			content: sse + "-customer-algorithm=AES256 " + sse + "-customer-key=" + encode(secret) + " " + sse + "-customer-key-md5=" + encode(sum[:]),
			always:  "x-amz-request-payer=requester",
		},
		{
			prefix: "fs.oss.", options: "@server-side-encryption-algorithm=AES256 @acl.default=Private",
			create: sse + "=AES256 x-oss-server-side-encryption=AES256 x-amz-acl=private x-oss-object-acl=private",
		},
		{
			prefix: "hadoop.fs.oss.", options: "@server-side-encryption-key-id=k @server-side-data-encryption=sm4 @server-side-encryption-algorithm=AES256",
			create: "x-oss-server-side-encryption=KMS x-oss-server-side-encryption-key-id=k x-oss-server-side-data-encryption=SM4",
		},
	} {
		t.Run(c.prefix+c.options, func(t *testing.T) {
			server := FakeS3(t)
			var seen sync.Map
			server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				want := c.always
				switch operation(r) {
				case "PUT", "begin":
					want += " " + c.create + " " + c.content
				case "GET", "HEAD", "part", "complete":
					want += " " + c.content
				}
				if got := optionHeaders(r); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
					t.Errorf("%s has %v, want %v", operation(r), got, want)
				}
				seen.Store(operation(r), true)
				next.ServeHTTP(w, r)
			})
			base := server.Base
			if strings.Contains(c.prefix, "oss") {
				base = "oss://bucket/warehouse"
			}
			store := connect(t, with(server.Options, strings.ReplaceAll(c.options, "@", c.prefix)+
				" fs.oss.accessKeyId=id fs.oss.accessKeySecret=hunter2 fs.oss.endpoint="+server.URL))
			Put(t, store, base+"/large", large)
			must.Succeed(t, store.Publish(t.Context(), base+"/small", []byte("small")))
			must.Succeed(t, store.Mkdir(t.Context(), base+"/dir"))
			WantContent(t, store, base+"/small", []byte("small"))
			_, err := store.Stat(t.Context(), base+"/large")
			must.Succeed(t, err)
			must.Succeed(t, store.Remove(t.Context(), base))
			for _, op := range strings.Fields("PUT GET HEAD DELETE list begin part complete") {
				if _, made := seen.Load(op); !made {
					t.Errorf("no %s was made", op)
				}
			}
		})
	}
}

func TestAServerThatIgnoresEncryptionIsRefused(t *testing.T) {
	for _, size := range []int{10, 8<<20 + 1} {
		server := FakeS3(t)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("X-Amz-Server-Side-Encryption")
			next.ServeHTTP(w, r)
		})
		store := connect(t, with(server.Options, "s3.encryption.algorithm=SSE-KMS"))
		WantError(t, WriteFile(t.Context(), store, server.Base+"/file", Bytes(size)), errors.ErrUnsupported, "does not encrypt")
		before := server.Requests()
		WantError(t, WriteFile(t.Context(), store, server.Base+"/file", Bytes(size)), errors.ErrUnsupported, "does not encrypt")
		if sent := server.Requests() - before; sent != 0 {
			t.Errorf("the second write made %d requests", sent)
		}
		_, err := store.Stat(t.Context(), server.Base+"/file")
		WantError(t, err, fs.ErrNotExist)
	}
}

func TestEncryptionFromCoreSite(t *testing.T) {
	server, dir := FakeS3(t), t.TempDir()
	must.Succeed(t, os.WriteFile(dir+"/core-site.xml",
		[]byte("<configuration><property><name>fs.s3a.encryption.algorithm</name><value>CSE-KMS</value></property></configuration>"), 0o600))
	_, err := connect(t, with(server.Options, "hadoop-conf-dir="+dir)).Stat(t.Context(), server.Base)
	WantError(t, err, fs.ErrInvalid, "client-side")
}

func TestProxy(t *testing.T) {
	server := FakeS3(t)
	var passed atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:p@ss")) || "http://"+r.URL.Host != server.URL {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		passed.Add(1)
		(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	address, err := url.Parse(proxy.URL)
	must.Succeed(t, err)
	options := with(server.Options, "fs.s3a.proxy.host=127.0.0.1 s3.proxy.username=me s3.proxy.password=p@ss s3a.proxy.port="+address.Port())
	store := connect(t, options)
	Put(t, store, server.Base+"/file", []byte("x"))
	WantContent(t, store, server.Base+"/file", []byte("x"))

	_, err = connect(t, with(options, "s3.proxy.password=wrong")).List(t.Context(), server.Base)
	WantError(t, err, fs.ErrPermission, "s3.proxy.password")
	proxy.Close()
	_, err = store.List(t.Context(), server.Base)
	WantError(t, err, storage.ErrUnavailable, "s3.proxy.host")
	if int(passed.Load()) != server.Requests() {
		t.Errorf("%d of %d requests came through the proxy", passed.Load(), server.Requests())
	}
}

func TestAssumedRole(t *testing.T) {
	var sessions, lifetime, refusal atomic.Int64
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := int(refusal.Load()); status != 0 {
			http.Error(w, "<ErrorResponse><Error><Code>Refused</Code><Message>no</Message></Error></ErrorResponse>", status)
			return
		}
		for name, want := range map[string]string{
			"Action": "AssumeRole", "RoleArn": "arn:aws:iam::1:role/lake", "RoleSessionName": "etl", "ExternalId": "outside", "DurationSeconds": "1800", "Policy": "{}",
		} {
			if got := r.FormValue(name); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		if signed := r.Header.Get("Authorization"); !strings.Contains(signed, "fake-access-key/") || !strings.Contains(signed, "/eu-north-1/sts/") {
			t.Errorf("STS got %s", signed)
		}
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-%[1]d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>session-token-%[1]d</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			sessions.Add(1), time.Now().Add(time.Duration(lifetime.Load())).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	server := FakeS3(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		n := sessions.Load()
		if !strings.Contains(r.Header.Get("Authorization"), fmt.Sprintf("=role-%d/", n)) || r.Header.Get("X-Amz-Security-Token") != fmt.Sprint("session-token-", n) {
			t.Errorf("S3 got %s in session %d", r.Header.Get("Authorization"), n)
		}
		if strings.HasSuffix(r.URL.Path, "/quoted") {
			http.Error(w, fmt.Sprintf("<Error><Code>AccessDenied</Code><Message>%v</Message></Error>", r.Header), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	options := with(server.Options, strings.ReplaceAll(`fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider
		@arn=arn:aws:iam::1:role/lake @session.name=etl @external.id=outside @session.duration=30m @policy={}
		@sts.endpoint.region=eu-north-1 @sts.endpoint=`+sts.URL, "@", "fs.s3a.assumed.role."))
	store := connect(t, options)
	for _, life := range []time.Duration{10 * time.Second, time.Hour, time.Hour} { // the first is about to expire
		lifetime.Store(int64(life))
		Put(t, store, server.Base+"/file", []byte("x"))
	}
	if sessions.Load() != 2 {
		t.Errorf("%d sessions, want 2", sessions.Load())
	}
	_, err := ReadRange(t.Context(), store, server.Base+"/quoted", 0, -1)
	if WantError(t, err, fs.ErrPermission, "X-Amz-Security-Token"); strings.Contains(err.Error(), "session-token-") {
		t.Errorf("the session's token is in %v", err)
	}

	before := server.Requests()
	for status, want := range map[int64]error{403: fs.ErrPermission, 404: fs.ErrPermission, 503: storage.ErrUnavailable} {
		refusal.Store(status)
		_, err = connect(t, options).Stat(t.Context(), server.Base)
		WantError(t, err, want, "role/lake cannot be assumed", "Refused")
	}
	sts.Close()
	_, err = connect(t, options).Stat(t.Context(), server.Base)
	WantError(t, err, storage.ErrUnavailable, "sts.endpoint")
	if server.Requests() != before {
		t.Error("S3 was asked without the role")
	}
}
