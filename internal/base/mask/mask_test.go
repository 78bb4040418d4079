package mask

import (
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
)

func TestIsCredential(t *testing.T) {
	for want, keys := range map[bool]string{
		true: `token s3.access-key s3.secret-key s3.session.token s3.proxy.username s3.proxy.password s3.bucket.encryption-logs.secret.key
			fs.oss.accessKeyId fs.oss.accessKeySecret fs.oss.securityToken
			fs.cosn.userinfo.secretId fs.cosn.userinfo.secretKey fs.cosn.userinfo.sessionToken fs.obs.access.key fs.obs.secret.key fs.obs.session.token
			gcs.access-token gcs.access-token.expiration fs.gs.auth.service.account.json.keyfile fs.gs.auth.service.account.email
			fs.gs.auth.service.account.private.key fs.gs.auth.service.account.private.key.id fs.gs.auth.client.id fs.gs.auth.client.secret
			fs.gs.auth.refresh.token fs.gs.auth.workload.identity.federation.credential.config.file fs.gs.proxy.username fs.gs.proxy.password
			fs.azure.account.key fs.azure.account.key.a.dfs.core.windows.net azure.account.key.encryptionlab.blob.core.windows.net
			fs.azure.sas.fixed.token fs.azure.sas.fixed.token.a.dfs.core.windows.net fs.azure.sas.encryption.a.blob.core.windows.net
			fs.azure.account.oauth2.client.id fs.azure.account.oauth2.client.secret.a.dfs.core.windows.net fs.azure.account.oauth2.token.file
			jdbc.user jdbc.password jdbc.sslcert jdbc.sslkey jdbc.sslpassword`,
		false: `uri warehouse catalog-key token.provider header.Authorization s3.endpoint s3.encryption.key s3.bucket.secrets.region
			fs.cosn.bucket.region fs.cosn.server-side-encryption.key fs.obs.endpoint fs.obs.server-side-encryption-key
			fs.gs.auth.type fs.gs.encryption.key fs.gs.token.server.url fs.azure.account.auth.type.kansas.dfs.core.windows.net
			fs.azure.account.oauth2.client.endpoint.tokens.dfs.core.windows.net jdbc.sslmode jdbc.sslrootcert hive.metastore.sasl.enabled`,
	} {
		for key := range strings.FieldsSeq(keys) {
			if IsCredential(key) != want {
				t.Errorf("IsCredential(%q) is not %v", key, want)
			}
		}
	}
}

func TestValue(t *testing.T) {
	const long = "0123456789abcdef"
	for _, key := range []string{
		"token", "dlf.access-key-secret", "fs.s3a.secret.key", "fs.azure.account.key.a", "fs.azure.sas.a",
		"some.credential", "header.Authorization", "token.provider", "data-token.enabled", "dlf.token-path",
		"jdbc.PASS_word", "fs.s3a.encryption.key", "gs.private_key", "header.X-Api-Key", "header.Cookie",
		"fs.azure.encryption.encoded.client-provided-key", "fs.cosn.userinfo.secretId", "fs.obs.secret.key", "gcs.access-token",
	} {
		if got := Value(key, long); got != "******" {
			t.Errorf("%s shows as %q", key, got)
		}
	}
	for _, c := range [][3]string{
		{"dlf.access-key-id", long, "****cdef"},
		{"fs.oss.accessKeyId", long, "****cdef"},
		{"s3.access-key", long, "****cdef"},
		{"s3.access-key", "0123456789ab", "****89ab"},
		{"s3.access-key", "0123456789a", "******"},
		{"s3.access-key", "short", "******"},
		{"metastore", "rest", "rest"},
		{"warehouse", "s3://bucket/wh", "s3://bucket/wh"},
		{"warehouse", "abfss://box@account/wh", "abfss://box@account/wh"},
		{"warehouse", "/data/a:b@c", "/data/a:b@c"},
		{"uri", "http://[::1]:8080/api", "http://[::1]:8080/api"},
		{"fs.oss.endpoint", "oss.example:443", "oss.example:443"},
		{"owner", "mailto:a@example", "mailto:a@example"},
		{"uri", "https://alice:hunter2@host/p", "https://alice:******@host/p"},
		{"uri", "alice:hunter2@host:8080", "alice:******@host:8080"},
		{"warehouse", "s3://id:a/b@c@bucket/wh", "s3://id:******@bucket/wh"},
		{"uri", "https://host/p?a=1&sig=x&Password=y", "https://host/p?a=1&sig=******&Password=******"},
		{"uri", "https://host:1/p?password=a@b", "https://host:******"},
		{"uri", "jdbc:postgresql://h:5432/db?user=me&password=a;b c;token=d&ssl=true", "jdbc:postgresql://h:5432/db?user=me&password=******&ssl=true"},
		{"uri", "jdbc:postgresql:db?sslpassword=a;b", "jdbc:postgresql:db?sslpassword=******"},
		{"uri", "jdbc:mysql://me:a%40b@h:3306/db", "jdbc:mysql://me:******@h:3306/db"},
	} {
		if got := Value(c[0], c[1]); got != c[2] {
			t.Errorf("%s=%s shows as %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOptionsLeavesItsInputAlone(t *testing.T) {
	options := map[string]string{"token": "t", "uri": "u"}
	if got := Options(options); got["token"] != Hidden || got["uri"] != "u" || options["token"] != "t" {
		t.Errorf("got %v from %v", got, options)
	}
}

func TestText(t *testing.T) {
	for _, s := range []string{"", "Table not found: default.t", "a design flaw", "cookie jar"} {
		if got := Text(s); got != s {
			t.Errorf("%q became %q", s, got)
		}
	}
	for _, s := range []string{
		"api_key=mock", "no table sales_assets", "Access-Key x", "bad Signature", "?SIG=x", `{"sig":1}`, "{'sig':1}",
	} {
		if got := Text(s); got != Hidden {
			t.Errorf("%q became %q", s, got)
		}
	}
}

func TestURI(t *testing.T) {
	for in, want := range map[string]string{
		"https://alice:secret@host/p?sig=x": "https://host/p",
		"http://host:8080/a%2Fb#f":          "http://host:8080/a%2Fb",
		"http://host:8080/a?u=a@b":          "http://host:8080/a",
		"http://alice:12/34@host/":          "<invalid-uri>",
		"alice:secret@host":                 "<invalid-uri>",
		"http://a b/%zz":                    "<invalid-uri>",
	} {
		if got := URI(in); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}

func TestScrubber(t *testing.T) {
	scrub := Scrubber(map[string]string{
		"token.provider": "bear", "data-token.enabled": "true", "dlf.token-path": "/etc/dlf.json", "dlf.token-loader": "ecs",
		"token": "tok", "s3.secret-key": "wJal/rXUt+nFEMI", "s3.access-key": "AKIA0123456789", "empty.password": "",
		"other.secret": "wJal/rXUt+nFEMI-longer", "header.Authorization": "Basic YWxpY2U6cHc=",
		"header.Cookie": "lang=en; session=0a1b2c3d4e", "uri": "https://alice:p%40ss@host",
	})
	for in, want := range map[string]string{
		"bear true /etc/dlf.json ecs token stock lang=en alice": "bear true /etc/dlf.json ecs token stock lang=en alice",
		"tok tok, (tok) tokens":                                 "* *, (*) tokens",
		"keywJal/rXUt+nFEMI of AKIA0123456789":                  "key* of *",
		"?k=wJal%2FrXUt%2BnFEMI":                                "?k=*",
		"wJal/rXUt+nFEMI-longer":                                "*",
		"sent YWxpY2U6cHc= and 0a1b2c3d4e":                      "sent * and *",
		"https://alice:p%40ss@host means p@ss":                  "https://alice:*@host means *",
	} {
		if got, want := scrub(in), strings.ReplaceAll(want, "*", Hidden); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}

func init() {
	storekind.Register(storekind.Kind{Schemes: []string{"box"}, Authority: storekind.ContainerAtHost})
}

func TestAContainerIsNoUser(t *testing.T) {
	for uri, want := range map[string]string{
		"box://c@account.example/a@b?sig=x": "box://c@account.example/a@b",
		"BOX://$root@account:10000/a":       "box://$root@account:10000/a",
		"box://account/a":                   "box://account/a",
		"box://user:hunter2@account/a":      "box://account/a",
		"box://user:@account/a":             "box://account/a",
		"box://user%3Ahunter2@account/a":    "box://account/a",
		"box://c@user:hunter2@account/a":    "box://account/a",
		"https://token@host/a":              "https://host/a",
	} {
		if got := URI(uri); got != want {
			t.Errorf("%s shows as %s, want %s", uri, got, want)
		}
	}
	for value, want := range map[string]string{
		"box://c@account:10000/a@b":     "box://c@account:10000/a@b",
		"box://user:hunter2@account/wh": "box://user:******@account/wh",
	} {
		if got := Value("warehouse", value); got != want {
			t.Errorf("the warehouse %s shows as %s, want %s", value, got, want)
		}
	}
}
