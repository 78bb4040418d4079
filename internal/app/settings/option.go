package settings

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// ParseOption reads the KEY=VALUE of a flag.
func ParseOption(text string) (key, value string, err error) {
	key, value, found := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !found || !validKey(key) {
		return "", "", errors.New("an option is written KEY=VALUE")
	}
	value, err = expand(strings.Trim(value, " \t\r\n"))
	return key, value, err
}

func validKey(key string) bool {
	return key != "" && !strings.ContainsAny(key, " \t\n\"'=“”"+noBreakSpace)
}

var reference = regexp.MustCompile(`\$?\$\{(\w+)\}`)

// expand replaces each ${NAME} from the environment. $${NAME} stands for itself, less one dollar.
func expand(value string) (string, error) {
	var err error
	value = reference.ReplaceAllStringFunc(value, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		text, set := os.LookupEnv(name)
		if !set {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return text
	})
	return value, err
}

// knownKeys are the catalog options that paimonfs acts on, for Suggest.
var knownKeys = func() []string {
	keys := strings.Fields(`warehouse metastore uri prefix token token.provider data-token.enabled lock.enabled lock.type
		lock-acquire-timeout lock-check-max-sleep client-pool-size sync-all-properties catalog-key lock-key-max-length jdbc.user jdbc.password
		hive-conf-dir location-in-properties table.type alter-table-cascade hive.skip-update-stats hive.metastore.uris
		hive.metastore.sasl.enabled hive.metastore.kerberos.principal hive.metastore.warehouse.dir
		dlf.region dlf.access-key-id dlf.access-key-secret dlf.security-token dlf.token-path dlf.token-loader
		dlf.token-ecs-metadata-url dlf.token-ecs-role-name dlf.signing-algorithm dlf.oss-endpoint
		hadoop-conf-dir hdfs.conf-dir security.keytab security.principal security.kerberos.login.keytab
		security.kerberos.login.principal security.kerberos.login.use-ticket-cache`)
	add := func(prefixes, suffixes string) {
		for prefix := range strings.FieldsSeq(prefixes) {
			for suffix := range strings.FieldsSeq(suffixes) {
				keys = append(keys, prefix+suffix)
			}
		}
	}
	add("s3. s3a. fs.s3. fs.s3a. fs.oss.", `endpoint access-key access.key secret-key secret.key session.token session-token
		security-token security.token region endpoint.region path.style.access path-style-access
		accessKeyId accessKeySecret securityToken`)
	add("fs.cosn.", `userinfo.secretId userinfo.secretKey userinfo.sessionToken userinfo.appid userinfo.region
		bucket.region bucket.endpoint_suffix`)
	add("fs.obs.", `endpoint access.key secret.key session.token`)
	add("gs. fs.gs. gcs.", `storage.root.url project.id project-id access-token auth.type auth.service.account.json.keyfile
		auth.service.account.email auth.service.account.private.key auth.impersonation.service.account
		auth.client.id auth.client.secret auth.refresh.token requester.pays.mode requester.pays.project.id`)
	add("azure. fs.azure.", `abfs.endpoint always.use.https sas.fixed.token account.key account.auth.type account.oauth.provider.type
		account.oauth2.client.id account.oauth2.client.secret account.oauth2.client.endpoint account.oauth2.msi.tenant`)
	return keys
}()

// Suggest returns the option that key is probably a misspelling of, or "". Any
// key is allowed, since a catalog passes on those that it does not know.
func Suggest(key string) string { return Closest(key, knownKeys) }

// Closest returns the known word that word is probably a typo of, or "".
func Closest(word string, known []string) string {
	if slices.Contains(known, word) {
		return ""
	}
	best, bestDistance := "", min(2, (len(word)+1)/3)+1
	for _, candidate := range known {
		if distance := smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(candidate), 1, 1, 1); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
