package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
)

// provider makes no request, whatever the uri.
func provider(t *testing.T, uri string, pairs ...string) *dlf {
	t.Helper()
	options := map[string]string{"token.provider": "dlf", "dlf.access-key-id": "access-key-id", "dlf.access-key-secret": "access-key-secret"}
	for i := 0; i < len(pairs); i += 2 {
		options[pairs[i]] = pairs[i+1]
	}
	base, _ := wire.ParseBase(uri)
	p, err := New(options, base)
	if err != nil {
		t.Fatal(err)
	}
	return p.(*dlf)
}

func sign(t *testing.T, d *dlf, r wire.Request) http.Header {
	t.Helper()
	header, err := d.Headers(t.Context(), &r)
	if err != nil {
		t.Fatal(err)
	}
	return header
}

func wantHeaders(t *testing.T, got http.Header, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got.Get(name) != value || len(got) != len(want) {
			t.Errorf("want %s: %s, got %v", name, value, got)
		}
	}
}

func TestDefaultSignature(t *testing.T) {
	d := provider(t, "dlf.invalid", "dlf.region", "cn-hangzhou", "dlf.security-token", "securityToken")
	d.now = func() time.Time { return time.Date(2023, 12, 3, 20, 12, 12, 0, time.FixedZone("", 8*3600)) }
	wantHeaders(t, sign(t, d, wire.Request{
		Method: "POST", Path: []string{"v1", "paimon", "databases"}, Query: map[string]string{"k2": "v2", "k1": "v1"},
		Body: []byte(`{"name":"database","options":{"a":"b"}}`),
	}), map[string]string{
		"x-dlf-date": "20231203T121212Z", "x-dlf-content-sha256": "UNSIGNED-PAYLOAD", "x-dlf-version": "v1",
		"x-dlf-security-token": "securityToken", "Content-Type": "application/json", "Content-MD5": "zlW/6hSKXQKL2z6i931tsg==",
		"Authorization": "DLF4-HMAC-SHA256 Credential=access-key-id/20231203/cn-hangzhou/DlfNext/aliyun_v4_request," +
			"Signature=c72caf1d40b55b1905d891ee3e3de48a2f8bebefa7e39e4f277acc93c269c5e3",
	})
}

func TestOpenAPISignature(t *testing.T) {
	d := provider(t, "https://dlfnext.cn-hangzhou.invalid/base",
		"dlf.access-key-id", "YourAccessKeyId", "dlf.access-key-secret", "YourAccessKeySecret", "dlf.security-token", "securityToken")
	r := wire.Request{
		Method: "POST", Path: []string{"llm-p2e4XXXXXXXXsvtn", "datacenter", "category"},
		Body: []byte(`{"CategoryName":"test","CategoryType":"UNSTRUCTURED"}`),
	}
	if a, b := sign(t, d, r), sign(t, d, r); a.Get("x-acs-signature-nonce") == b.Get("x-acs-signature-nonce") {
		t.Error("a nonce is used twice")
	}
	d.now = func() time.Time { return time.Date(2025, 4, 16, 3, 44, 46, 0, time.UTC) }
	d.nonce = func() string { return "ef34aae7-7bd2-413d-a541-680cd2c48538" }
	wantHeaders(t, sign(t, d, r), map[string]string{
		"Date": "Wed, 16 Apr 2025 03:44:46 GMT", "Accept": "application/json", "Host": "dlfnext.cn-hangzhou.invalid",
		"x-acs-signature-method": "HMAC-SHA1", "x-acs-signature-version": "1.0", "x-acs-version": "2026-01-18",
		"x-acs-signature-nonce": d.nonce(), "x-acs-security-token": "securityToken", "Content-Type": "application/json",
		"Content-MD5": "q2qaEcR4P47+Z7CUzHRTBw==", "Authorization": "acs YourAccessKeyId:wX4CDPSCtfgYkxdK9tJIO3ez5VI=",
	})
}

func TestRegionAndAlgorithm(t *testing.T) {
	for want, d := range map[string]*dlf{
		"cn-hangzhou false":    provider(t, "https://cn-hangzhou-vpc.dlf.invalid"),
		"ap-southeast-1 false": provider(t, "https://pre-ap-southeast-1.dlf.invalid"),
		"cn-beijing true":      provider(t, "https://DLFNext.cn-beijing.invalid"),
		"mine false":           provider(t, "https://dlfnext.cn-beijing.invalid", "dlf.region", "mine", "dlf.signing-algorithm", "default"),
		"us-east-1 true":       provider(t, "us-east-1.invalid", "dlf.signing-algorithm", "openapi"),
	} {
		if got := fmt.Sprint(d.region, " ", d.openAPI); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func keyJSON(id, expiration string) string {
	return fmt.Sprintf(`{"AccessKeyId":%q,"AccessKeySecret":"hunter2","SecurityToken":"s","Expiration":%q,"Code":"Success"}`, id, expiration)
}

func writeFile(t *testing.T, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestKeySources(t *testing.T) {
	var paths []string
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch paths = append(paths, r.URL.Path); r.URL.Path {
		case "/roles/":
			fmt.Fprintln(w, "found")
		case "/roles/denied":
			http.Error(w, "hunter2", http.StatusForbidden)
		case "/roles/garbled":
			fmt.Fprint(w, `{"AccessKeySecret":hunter2`)
		default:
			fmt.Fprint(w, keyJSON(filepath.Base(r.URL.Path), ""))
		}
	}))
	defer metadata.Close()
	file := filepath.Join(t.TempDir(), "key.json")
	writeFile(t, file, keyJSON("file", ""))
	get := func(pairs ...string) (accessKey, error) {
		return provider(t, "a-b.invalid", append(pairs, "dlf.token-ecs-metadata-url", metadata.URL+"/roles/")...).keys.Get(t.Context())
	}
	for _, c := range [][]string{
		{"access-key-id"},
		{"file", "dlf.token-path", file},
		{"file", "dlf.token-path", file, "dlf.token-loader", "local_file"},
		{"found", "dlf.token-path", file, "dlf.token-loader", "ecs"},
		{"named", "dlf.token-loader", "ecs", "dlf.token-ecs-role-name", "named"},
	} {
		if key, err := get(c[1:]...); err != nil || key.ID != c[0] {
			t.Errorf("%v gives %s, %v", c[1:], key.ID, err)
		}
	}
	if want := []string{"/roles/", "/roles/found", "/roles/named"}; !slices.Equal(paths, want) {
		t.Errorf("asked for %v", paths)
	}
	for _, role := range []string{"denied", "garbled"} {
		if _, err := get("dlf.token-loader", "ecs", "dlf.token-ecs-role-name", role); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", role, err)
		}
	}
}

func TestTokenFileIsTriedFiveTimes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.json")
	for _, content := range []string{"", `{"AccessKeySecret":hunter2}`, `{"AccessKeySecret":"hunter2"}`, keyJSON("id", "hunter2")} {
		if content != "" {
			writeFile(t, file, content)
		}
		var sleeps []time.Duration
		_, _, err := fileLoader(file, func(_ context.Context, d time.Duration) error {
			sleeps = append(sleeps, d/time.Second)
			return nil
		})(t.Context())
		if err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "hunter2") || !slices.Equal(sleeps, []time.Duration{1, 2, 3, 4}) {
			t.Errorf("%q: %v after %v", content, err, sleeps)
		}
	}
	key, expires, err := fileLoader(file, func(context.Context, time.Duration) error {
		writeFile(t, file, keyJSON("id", "2025-01-02T03:04:05Z"))
		return nil
	})(t.Context())
	if err != nil || key.ID != "id" || key.SecurityToken != "s" || expires.Unix() != 1735787045 {
		t.Errorf("a mended file gives %v, %v, %v", key, expires, err)
	}
}

func TestLeaseRenewal(t *testing.T) {
	now, life, loads := time.Now(), 3*time.Hour, 0
	var failure error
	lease := NewLease(func(context.Context) (int, time.Time, error) {
		if loads++; life == 0 {
			return loads, time.Time{}, failure
		}
		return loads, now.Add(life), failure
	})
	lease.now = func() time.Time { return now }
	after := func(d time.Duration, want, wantLoads int) {
		t.Helper()
		now = now.Add(d)
		got, err := lease.Get(t.Context())
		if (err != nil) != (want == 0) || err == nil && got != want || loads != wantLoads {
			t.Fatalf("got %d, %v after %d loads; want %d after %d", got, err, loads, want, wantLoads)
		}
	}
	after(0, 1, 1)
	after(119*time.Minute, 1, 1)
	life = 10 * time.Minute
	after(2*time.Minute, 2, 2) // under an hour was left
	after(time.Second, 2, 2)   // a short life is no reason to ask every time
	failure = errors.New("down")
	after(time.Minute, 2, 3)
	after(time.Second, 2, 3)
	after(10*time.Minute, 0, 4)
	after(0, 0, 4)
	failure, life = nil, 0
	after(time.Second, 5, 5)
	after(9999*time.Hour, 5, 5)
	lease.Reject(2)
	after(0, 5, 5)
	lease.Reject(5)
	after(0, 6, 6)
}

func TestLeaseLoadsOnceForAllAndSurvivesACancel(t *testing.T) {
	var loads atomic.Int64
	first, cancel := context.WithCancel(t.Context())
	lease := NewLease(func(ctx context.Context) (int64, time.Time, error) {
		cancel()
		return loads.Add(1), time.Time{}, ctx.Err()
	})
	if _, err := lease.Get(first); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if got, err := lease.Get(t.Context()); got != 2 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
	callers.Wait()
}
