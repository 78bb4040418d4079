package azure_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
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
	"github.com/paimonfs/paimonfs/storage/azure"
)

// TestMain keeps the developer's login and the metadata service out of the default chain.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AZURE_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
	m.Run()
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

// microsoft stands for Microsoft's servers. A token names whom it was given to,
// and a listing says where it was asked for, and by whom.
func microsoft(w http.ResponseWriter, r *http.Request) {
	tenant, _, _ := strings.Cut(r.URL.Path[1:], "/")
	switch secret := r.FormValue("client_secret") + r.FormValue("client_assertion"); {
	case r.FormValue("comp") == "list":
		who, _, _ := strings.Cut(r.Header.Get("Authorization"), ":")
		fmt.Fprintf(w, "<EnumerationResults><Blobs><Blob><Name>%s %s %s%s</Name></Blob></Blobs></EnumerationResults>", r.URL.Scheme, r.URL.Host, who, r.FormValue("sig"))
	case r.URL.Host == "identity.test":
		fmt.Fprintf(w, `{"access_token": "machine-%s", "expires_on": "%d"}`, r.FormValue("client_id"), time.Now().Add(time.Hour).Unix())
	case strings.HasSuffix(r.URL.Path, "/discovery/instance"):
		fmt.Fprint(w, `{"tenant_discovery_endpoint": "https://login.microsoftonline.com/tenant/v2.0/.well-known/openid-configuration"}`)
	case strings.HasSuffix(r.URL.Path, "openid-configuration"):
		fmt.Fprintf(w, `{"token_endpoint": "%[1]s/oauth2/v2.0/token", "authorization_endpoint": "%[1]s/authorize", "issuer": "%[1]s/v2.0"}`, "https://"+r.URL.Host+"/"+tenant)
	case secret == "hunter2":
		http.Error(w, `{"error": "invalid_client", "error_description": "hunter2 is wrong"}`, http.StatusUnauthorized)
	case secret == "unlucky":
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		fmt.Fprintf(w, `{"access_token": "%s-%s-%s-%s", "expires_in": 3600}`, r.URL.Host, tenant, r.FormValue("client_id"), secret)
	}
}

const (
	dfs, blob = "lake.dfs.core.windows.net", "lake.blob.core.windows.net"
	abfss     = "abfss://box@" + dfs
	key       = "a2V5"

	authType, provider = "fs.azure.account.auth.type", "fs.azure.account.oauth.provider.type"
	oauth, classes     = "fs.azure.account.oauth2.", "org.apache.hadoop.fs.azurebfs.oauth2."
)

func clientSecret(secret string) []string {
	return []string{
		authType + "." + dfs, "OAuth", provider, classes + "ClientCredsTokenProvider", oauth + "client.id", "app",
		oauth + "client.secret." + dfs, secret, oauth + "client.endpoint", "https://login.test/tenant/oauth2/token",
	}
}

func TestAddressesAndCredentials(t *testing.T) {
	azure.SendThrough(t, InProcess(microsoft))
	for name, value := range map[string]string{
		"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "environment", "AZURE_CLIENT_SECRET": "s",
		"IDENTITY_ENDPOINT": "http://identity.test/token", "IDENTITY_HEADER": "h",
	} {
		t.Setenv(name, value)
	}
	site := filepath.Dir(writeFile(t, "core-site.xml", "<configuration><property><name>fs.azure.sas.box."+blob+"</name><value>sig=site</value></property></configuration>"))
	const secure = "https " + blob + " "
	for _, c := range []struct {
		location, want string
		options        []string
	}{
		{abfss, secure + "SharedKey lake", []string{"fs.azure.account.key." + dfs, key}},
		{abfss, secure + "SharedKey lake", []string{"azure.account.key.Lake.blob.core.windows.net", key}},
		{"wasb://box@" + blob, secure + "SharedKey lake", []string{"hadoop.fs.azure.account.key", key, authType, "OAuth"}},
		{"abfs://box@" + dfs, "http " + blob + " SharedKey lake", []string{"fs.azure.account.key", key, "fs.azure.always.use.https", "false"}},
		{abfss, secure + "SharedKey lake", []string{"fs.azure.account.key", key, "fs.azure.always.use.https", "false"}},
		{"abfss://box@lake.dfs.stack.test", "https lake.blob.stack.test SharedKey lake", []string{"fs.azure.account.key.lake.dfs.stack.test", key}},
		{"wasbs://box@" + blob, secure + "a+b=", []string{"fs.azure.sas.box." + blob, "?sv=1&sig=a%2Bb%3D", "fs.azure.sas.other." + blob, "sig=no"}},
		{abfss, secure + "own", []string{authType, "SAS", "fs.azure.account.key", key, "fs.azure.sas.fixed.token", "sig=all", "fs.azure.sas.fixed.token." + dfs, "sig=own"}},
		{abfss, secure + "site", []string{"hadoop-conf-dir", site}},
		{abfss, secure, []string{authType, "Anonymous"}},
		{abfss, secure + "Bearer login.microsoftonline.com-tenant-environment-s", []string{"fs.azure.account.key.other.dfs.core.windows.net", key}},
		{abfss, secure + "Bearer login.test-tenant-app-s", append(clientSecret("s"), authType, "SharedKey")},
		{abfss, secure + "Bearer machine-app", []string{authType, "OAuth", provider, classes + "MsiTokenProvider", oauth + "client.id", "app"}},
		{abfss, secure + "Bearer login.test-tenant-app-pod", []string{
			authType, "OAuth", provider, classes + "WorkloadIdentityTokenProvider", oauth + "client.id", "app",
			oauth + "msi.tenant", "tenant", oauth + "msi.authority", "https://login.test/", oauth + "token.file", writeFile(t, "token", "pod"),
		}},
	} {
		WantNames(t, connect(t, nil, c.options...), c.location, c.want)
	}
}

func TestBadSettings(t *testing.T) {
	azure.SendThrough(t, InProcess(microsoft))
	const customerKey = "fs.azure.encryption.encoded.client-provided-key"
	site := filepath.Dir(writeFile(t, "core-site.xml", "<configuration><property><name>"+customerKey+"</name><value>hunter2</value></property></configuration>"))
	for _, c := range []struct {
		location string
		kind     error
		says     string
		options  []string
	}{
		{abfss, health.ErrCredentials, "az login", nil},
		{abfss, health.ErrCredentials, "invalid_client", clientSecret("hunter2")},
		{abfss, storage.ErrUnavailable, "503", clientSecret("unlucky")},
		{abfss, fs.ErrInvalid, "client.endpoint", append(clientSecret("hunter2"), oauth+"client.endpoint", "")},
		{abfss, fs.ErrInvalid, "base64", []string{"fs.azure.account.key", "hunter2"}},
		{abfss, fs.ErrInvalid, "sig=", []string{"fs.azure.sas.fixed.token", "hunter2"}},
		{abfss, fs.ErrInvalid, "HOST:PORT", []string{"fs.azure.abfs.endpoint", "http://host:1"}},
		{abfss, errors.ErrUnsupported, "Custom", []string{authType, "Custom"}},
		{abfss, errors.ErrUnsupported, "UserPasswordTokenProvider", []string{provider, classes + "UserPasswordTokenProvider"}},
		{abfss, errors.ErrUnsupported, "key provider", []string{"fs.azure.account.key", key, "fs.azure.account.keyprovider." + blob, "a.ShellDecryptionKeyProvider"}},
		{abfss, errors.ErrUnsupported, customerKey, []string{customerKey, "hunter2"}},
		{abfss, errors.ErrUnsupported, customerKey, []string{"hadoop-conf-dir", site}},
		{"abfs://box@" + dfs, fs.ErrInvalid, "HTTPS", []string{"fs.azure.always.use.https", "false"}},
		{"abfss://box@elsewhere.test", fs.ErrInvalid, "not a host of Azure", []string{"fs.azure.sas.fixed.token", "sig=hunter2"}},
		{"wasbs://box", fs.ErrInvalid, "CONTAINER@ACCOUNT.blob", nil},
	} {
		_, err := connect(t, nil, c.options...).List(t.Context(), c.location+"/warehouse")
		if WantError(t, err, c.kind, c.says); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestASignatureThatIsQuotedBackIsHidden(t *testing.T) {
	server := FakeDataLake(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("X-Ms-Error-Code", "AuthenticationFailed")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Message>%s\nRequestId:1</Message></Error>", strings.ReplaceAll(r.URL.RawQuery, "&", "&amp;"))
	})
	_, err := connect(t, server.Options, authType, "SAS", "fs.azure.sas.fixed.token", "sv=1&sig=hunter%2B2&se=2").Stat(t.Context(), server.Base)
	WantError(t, err, health.ErrCredentials, "AuthenticationFailed", "sig=******&sv=1; check")
}

func TestDirectoryMarkers(t *testing.T) {
	for _, server := range []*Server{FakeAzure(t), FakeDataLake(t)} {
		ctx, store, dir := t.Context(), server.Store(t), server.Base+"/db"
		for _, name := range []string{"", "/t", "/t/a", "/t/a/b", "/t/a/b/c"} { // as WASB leaves them
			must.Succeed(t, store.Mkdir(ctx, dir+name))
		}
		Put(t, store, dir+"/t/a/file", nil)
		WantNames(t, store, dir+"/t/a", "b/", "file")
		WantError(t, store.Mkdir(ctx, dir+"/t/a/file"), fs.ErrExist)
		for _, length := range []int64{-1, 0, 1} {
			_, err := ReadRange(ctx, store, dir+"/t", 0, length)
			WantError(t, err, nil, "directory")
		}
		must.Succeed(t, store.Remove(ctx, dir+"/t"))
		WantNames(t, store, dir)
		must.Succeed(t, store.Remove(ctx, dir))
		_, err := store.Stat(ctx, dir)
		WantError(t, err, fs.ErrNotExist)
	}
}

func TestNamesThatAzureWouldChange(t *testing.T) {
	server := FakeAzure(t)
	store, asStored := server.Store(t), strings.Replace(server.Base, "wasb", "abfs", 1)
	Put(t, store, server.Base+"/firm=Acme Inc./file.", []byte("x"))
	WantNames(t, store, server.Base, "firm=Acme Inc./")
	WantContent(t, store, server.Base+"/firm=Acme Inc./file.", []byte("x"))
	WantNames(t, store, asStored+"/firm=Acme Inc[[.]]", "file[[.]]")

	for _, size := range []int{1, 5 << 20} {
		WantError(t, WriteFile(t.Context(), store, asStored+"/firm=Acme Inc./file", Bytes(size)), fs.ErrInvalid, "ends in a dot")
	}
	WantError(t, store.Mkdir(t.Context(), server.Base+`/a\b`), fs.ErrInvalid, "backslash")
}

func TestUnusedOptions(t *testing.T) {
	options := map[string]string{
		"fs.azure.account.key." + dfs: "", "azure.sas.box." + blob: "", "hadoop." + oauth + "client.id": "", "hadoop-conf-dir": "",
		"fs.azure.block.size": "", "fs.azure.sas.token.provider.type": "",
	}
	if got, want := storeconf.Unused(options, "abfss"), []string{"fs.azure.block.size", "fs.azure.sas.token.provider.type"}; !slices.Equal(got, want) {
		t.Errorf("unused are %q, want %q", got, want)
	}
}
