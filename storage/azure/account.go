package azure

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/storage/internal/object"
)

// prefixes are Java Paimon's, and the one for Hadoop's own configuration.
var prefixes = object.Prefixes{"azure.", "fs.azure.", "fs.wasb.", "hadoop.fs.azure."}

// setting matches the suffixes that have an effect. Each may end in an account's host.
var setting = regexp.MustCompile(`^(account\.(key|auth\.type|oauth\.provider\.type|oauth2\.(client\.(id|secret|endpoint)|msi\.(tenant|authority)|token\.file))|` +
	`always\.use\.https|abfs\.endpoint|sas\.fixed\.token)(\..+)?$|^sas\.[^.]+\.[^.]+\.(blob|dfs)\.`)

func readsOption(key string) bool {
	suffix, _ := prefixes.Suffix(key)
	return setting.MatchString(suffix) || object.NamesSite(key)
}

// account is a container's storage account, with its settings.
type account struct {
	settings                object.Settings
	scheme, container, name string
	host, blobHost, dfsHost string // as the location has it, and for each API
}

func newAccount(settings object.Settings, scheme, container, host string) account {
	host = strings.ToLower(host)
	name, _, _ := strings.Cut(host, ".")
	return account{
		settings: settings, scheme: scheme, container: strings.ToLower(container), name: name,
		host: host, blobHost: strings.Replace(host, ".dfs.", ".blob.", 1), dfsHost: strings.Replace(host, ".blob.", ".dfs.", 1),
	}
}

func serviceOf(scheme string) string {
	if strings.HasPrefix(scheme, "wasb") {
		return "blob"
	}
	return "dfs"
}

func (a account) isWASB() bool { return serviceOf(a.scheme) == "blob" }

// own returns a setting whose key ends in this account's host, under either API.
func (a account) own(suffix string) (value string, ok bool) {
	for _, host := range []string{a.host, a.blobHost, a.dfsHost} {
		if value, ok := a.settings[suffix+"."+host]; ok {
			return value, true
		}
	}
	return "", false
}

// get returns this account's own setting, or else that for all accounts.
func (a account) get(suffix string) string {
	if value, ok := a.own(suffix); ok {
		return value
	}
	return a.settings[suffix]
}

// sas returns the shared access signature, in WASB's spelling or ABFS's.
func (a account) sas() string {
	for _, suffix := range []string{"sas." + a.container, "sas.fixed.token." + a.container} {
		if value, ok := a.own(suffix); ok {
			return value
		}
	}
	return a.get("sas.fixed.token")
}

// refuseEncryption also covers core-site.xml, which storeconf.CheckEncryption does not see.
func (a account) refuseEncryption() error {
	for _, suffix := range []string{"encryption.encoded.client-provided-key", "encryption.context.provider.type"} {
		if a.get(suffix) != "" {
			return fmt.Errorf("%w: paimonfs cannot encrypt as fs.azure.%s asks; remove it if the data does not need it", errors.ErrUnsupported, suffix)
		}
	}
	return nil
}

const addressRemedy = "check the account's name, and fs.azure.abfs.endpoint"

// endpoint returns the address of the account's Blob service.
func (a account) endpoint() (*url.URL, error) {
	secure, err := object.ParseBool("fs.azure.always.use.https", a.get("always.use.https"), true)
	if err != nil {
		return nil, err
	}
	scheme := "https"
	if !secure && (a.scheme == "abfs" || a.scheme == "wasb") {
		scheme = "http"
	}
	// As in Hadoop's AzureBlobFileSystemStore, it counts only with a port, and the account is then in the path.
	if server := a.get("abfs.endpoint"); strings.Contains(server, ":") {
		parsed, err := url.Parse(scheme + "://" + server + "/" + a.name)
		if err != nil || parsed.Host != server || parsed.Port() == "" {
			return nil, invalidf("fs.azure.abfs.endpoint must be HOST:PORT, with no scheme")
		}
		return parsed, nil
	}
	if !azureHost.MatchString(a.host) && !a.hasOwnCredentials() {
		return nil, invalidf("%s is not a host of Azure Storage; write ACCOUNT.%s.core.windows.net, or set fs.azure.account.auth.type.%[1]s", a.host, serviceOf(a.scheme))
	}
	return &url.URL{Scheme: scheme, Host: a.blobHost}, nil
}

// A location can come from a catalog, and must not choose who gets a token that is good for all accounts.
var azureHost = regexp.MustCompile(`\.(dfs|blob)\.(core\.(windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)|storage\.azure\.net|fabric\.microsoft\.com)$`)

// hasOwnCredentials reports whether the user has set this very host up.
func (a account) hasOwnCredentials() bool {
	return slices.ContainsFunc([]string{"account.key", "account.auth.type", "sas.fixed.token", "sas." + a.container}, func(suffix string) bool {
		_, ok := a.own(suffix)
		return ok
	})
}
