package gcs_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/gcs"
)

// TestMain puts a mock in the place of the metadata server, and the developer's credentials out of reach.
func TestMain(m *testing.M) {
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { grant(w, "of-the-machine") }))
	defer metadata.Close()
	os.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	os.Setenv("HOME", os.DevNull)
	os.Unsetenv("GOOGLE_APPLICATION_CREDENTIALS")
	os.Unsetenv("CLOUDSDK_CONFIG")
	m.Run()
}

func grant(w http.ResponseWriter, token string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token)
}

func connect(t *testing.T, base map[string]string, keysAndValues ...string) storage.Store {
	options := map[string]string{}
	maps.Copy(options, base)
	for pair := range slices.Chunk(keysAndValues, 2) {
		options[pair[0]] = pair[1]
	}
	return NewRouter(t, storage.RouterConfig{Backoff: time.Millisecond}).Store(options)
}

func writeFile(t *testing.T, name, content string) string {
	file := filepath.Join(t.TempDir(), name)
	must.Succeed(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func privateKey(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must.Succeed(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func keyFile(t *testing.T, email string) string {
	return writeFile(t, "key.json", fmt.Sprintf(`{"type": "service_account", "client_email": %q, "private_key": %q}`, email, privateKey(t)))
}

// google stands for Google's servers. A token names whom it was given to, and a listing is the token that asked for it.
func google(w http.ResponseWriter, r *http.Request) {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch address := r.URL.Scheme + "://" + r.URL.Host + r.URL.Path; {
	case address == "https://storage.googleapis.com/storage/v1/b/bucket/o":
		fmt.Fprintf(w, `{"kind": "storage#objects", "items": [{"name": "token %s"}]}`, bearer)
	case r.URL.Host == "iamcredentials.googleapis.com":
		fmt.Fprintf(w, `{"accessToken": "%s-by-%s", "expireTime": "2100-01-01T00:00:00Z"}`, strings.TrimSuffix(filepath.Base(r.URL.Path), ":generateAccessToken"), bearer)
	case r.URL.Host == "sts.googleapis.com":
		grant(w, "for-"+r.FormValue("subject_token"))
	case r.FormValue("refresh_token") != "":
		grant(w, "of-"+r.FormValue("refresh_token")+"-from-"+r.URL.Host)
	default:
		var claims struct{ Iss string }
		payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(r.FormValue("assertion")+".", ".")[1])
		switch _ = json.Unmarshal(payload, &claims); claims.Iss {
		case "revoked":
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		case "unlucky":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			grant(w, "of-"+claims.Iss)
		}
	}
}

func TestCredentials(t *testing.T) {
	gcs.SendThrough(t, InProcess(google))
	const kind, file = "fs.gs.auth.type", "fs.gs.auth.service.account.json.keyfile"
	alice := keyFile(t, "alice")
	federation := writeFile(t, "federation.json", fmt.Sprintf(`{"type": "external_account", "audience": "pool", "subject_token_type": "jwt",
		"token_url": "https://sts.googleapis.com/v1/token", "credential_source": {"file": %q}}`, writeFile(t, "token", "pod")))
	site := filepath.Dir(writeFile(t, "core-site.xml", "<configuration><property><name>"+file+"</name><value>"+keyFile(t, "site")+"</value></property></configuration>"))
	user := []string{"gs.auth.client.id", "id", "gs.auth.client.secret", "secret", "gs.auth.refresh.token", "bob"}

	t.Run("with nothing set", func(t *testing.T) { WantNames(t, connect(t, nil), "gs://bucket", "token of-the-machine") })
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", keyFile(t, "environment"))
	for _, c := range []struct {
		token   string
		options []string
	}{
		{"of-environment", nil},
		{"of-environment", []string{kind, "APPLICATION_DEFAULT", file, alice}},
		{"of-the-machine", []string{kind, "COMPUTE_ENGINE"}},
		{"of-alice", []string{kind, "SERVICE_ACCOUNT_JSON_KEYFILE", file, alice}},
		{"of-alice", []string{"hadoop.google.cloud.auth.service.account.json.keyfile", alice}},
		{"of-site", []string{"hadoop-conf-dir", site}},
		{"of-alice", []string{"hadoop-conf-dir", site, "gs.auth.service.account.json.keyfile", alice}},
		{"of-carol", []string{"fs.gs.auth.service.account.email", "carol", "fs.gs.auth.service.account.private.key", strings.ReplaceAll(privateKey(t), "\n", `\n`)}},
		{"of-bob-from-oauth2.googleapis.com", append(user, kind, "USER_CREDENTIALS")},
		{"of-bob-from-private", append(user, "fs.gs.auth.service.account.enable", "false", "fs.gs.token.server.url", "https://private/token")},
		{"for-pod", []string{kind, "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE", "fs.gs.auth.workload.identity.federation.credential.config.file", federation}},
		{"etl-by-of-alice", []string{file, alice, "fs.gs.auth.impersonation.service.account", "etl"}},
		{"vended", []string{"gcs.access-token", "vended"}},
		{"", []string{kind, "UNAUTHENTICATED"}},
		{"", []string{"fs.gs.auth.service.account.enable", "false", "fs.gs.auth.null.enable", "true"}},
	} {
		WantNames(t, connect(t, nil, c.options...), "gs://bucket", "token "+c.token)
	}
}

func TestBadSettings(t *testing.T) {
	gcs.SendThrough(t, InProcess(google))
	const file = "fs.gs.auth.service.account.json.keyfile"
	for _, c := range []struct {
		kind    error
		says    string
		options []string
	}{
		{health.ErrCredentials, "invalid_grant", []string{file, keyFile(t, "revoked")}},
		{health.ErrCredentials, "/no/such/key.json", []string{file, "/no/such/key.json"}},
		{health.ErrCredentials, file, []string{file, writeFile(t, "key.json", "hunter2")}},
		{storage.ErrUnavailable, "token service", []string{file, keyFile(t, "unlucky")}},
		{fs.ErrInvalid, file, []string{"fs.gs.auth.type", "SERVICE_ACCOUNT_JSON_KEYFILE"}},
		{errors.ErrUnsupported, "ACCESS_TOKEN_PROVIDER", []string{"fs.gs.auth.type", "ACCESS_TOKEN_PROVIDER"}},
		{errors.ErrUnsupported, "P12", []string{"fs.gs.auth.service.account.keyfile", "key.p12"}},
		{fs.ErrInvalid, "fs.gs.storage.root.url", []string{"fs.gs.storage.root.url", "https://me:hunter2@host"}},
		{fs.ErrInvalid, "32 bytes", []string{"fs.gs.encryption.key", "hunter2"}},
		{fs.ErrInvalid, "32 bytes", []string{"fs.gs.encryption.algorithm", "AES256"}},
		{errors.ErrUnsupported, "gs.kms.key", []string{"gs.kms.key", "k"}},
		{fs.ErrInvalid, "project.id", []string{"fs.gs.requester.pays.mode", "ENABLED"}},
	} {
		_, err := connect(t, nil, c.options...).Stat(t.Context(), "gs://bucket/warehouse")
		if WantError(t, err, c.kind, c.says); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestANewKeyFileMendsARunningStore(t *testing.T) {
	gcs.SendThrough(t, InProcess(google))
	file := keyFile(t, "revoked")
	store := connect(t, nil, "fs.gs.auth.service.account.json.keyfile", file)
	_, err := store.List(t.Context(), "gs://bucket")
	WantError(t, err, health.ErrCredentials)
	must.Succeed(t, os.Rename(keyFile(t, "alice"), file))
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		_, err = store.List(t.Context(), "gs://bucket")
	}
	WantNames(t, store, "gs://bucket", "token of-alice")
}

func TestATokenThatIsQuotedBackIsHidden(t *testing.T) {
	server := FakeGCS(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	_, err := connect(t, server.Options, "fs.gs.auth.type", "COMPUTE_ENGINE").List(t.Context(), server.Base)
	WantError(t, err, health.ErrCredentials, "Bearer ******", "GOOGLE_APPLICATION_CREDENTIALS")
}

func TestACustomerKeyGoesWithAllContent(t *testing.T) {
	server, key := FakeGCS(t), base64.StdEncoding.EncodeToString(make([]byte, 32))
	const hash = "Zmh6rfhivXdsj8GLjp+OIAiXFIVu4jOzkCpZHQ1fKSU="
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		hasContent := r.Method == http.MethodPost || r.URL.Query().Get("alt") == "media"
		if sent := r.Header.Get("X-Goog-Encryption-Key") == key && r.Header.Get("X-Goog-Encryption-Key-Sha256") == hash; sent != hasContent {
			t.Errorf("%s %s: the key is sent: %v", r.Method, r.URL, sent)
		}
		next.ServeHTTP(w, r)
	})
	store := connect(t, server.Options, "fs.gs.encryption.algorithm", "AES256", "fs.gs.encryption.key", key, "fs.gs.encryption.key.hash", hash)
	for _, data := range [][]byte{Bytes(10), Bytes(17 << 20)} {
		Put(t, store, server.Base+"/file", data)
		WantContent(t, store, server.Base+"/file", data)
	}
	WantNames(t, store, server.Base, "file")
}

func TestRequesterPays(t *testing.T) {
	server := FakeGCS(t)
	Put(t, server.Store(t), server.Base+"/file", nil)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("userProject") != "mine" {
			http.Error(w, `{"error": {"message": "Bucket is a requester pays bucket but no user project provided."}}`, http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
	for mode, requests := range map[string]int{"ENABLED": 1, "CUSTOM": 1, "AUTO": 2} {
		before := server.Requests()
		WantNames(t, connect(t, server.Options, "fs.gs.requester.pays.mode", mode, "fs.gs.project.id", "mine", "fs.gs.requester.pays.buckets", "a, bucket"), server.Base, "file")
		if got := server.Requests() - before; got != requests {
			t.Errorf("%s took %d requests, want %d", mode, got, requests)
		}
	}
	_, err := server.Store(t).List(t.Context(), server.Base)
	WantError(t, err, fs.ErrPermission, "fs.gs.requester.pays.mode")
}

func TestAProxyGetsItsPassword(t *testing.T) {
	server := FakeGCS(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cGFzcw==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		next.ServeHTTP(w, r)
	})
	WantNames(t, connect(t, server.Options, "fs.gs.proxy.address", server.URL, "fs.gs.proxy.username", "me", "fs.gs.proxy.password", "pass"), "gs://bucket")
	_, err := connect(t, server.Options, "fs.gs.proxy.address", server.URL).List(t.Context(), "gs://bucket")
	WantError(t, err, health.ErrCredentials, "fs.gs.proxy.username")
}

func TestATranscodedObjectIsRefused(t *testing.T) {
	server := FakeGCS(t)
	store := server.Store(t)
	Put(t, store, server.Base+"/file", []byte("unpacked"))
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("X-Goog-Stored-Content-Encoding", "gzip")
		next.ServeHTTP(w, r)
	})
	_, err := ReadRange(t.Context(), store, server.Base+"/file", 0, -1)
	WantError(t, err, errors.ErrUnsupported, "gzip")
}

func TestUnusedOptions(t *testing.T) {
	options := map[string]string{"gs.auth.type": "", "hadoop.fs.gs.storage.root.url": "", "gcs.access-token": "", "hadoop-conf-dir": "", "fs.gs.block.size": "", "s3.region": ""}
	if got, want := storeconf.Unused(options, "gs"), []string{"fs.gs.block.size", "s3.region"}; !slices.Equal(got, want) {
		t.Errorf("unused are %q, want %q", got, want)
	}
}
