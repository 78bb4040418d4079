// Package mask keeps secrets out of what is shown and logged. Its rules are
// those of Paimon's SensitiveConfigUtils, and also cover cookies and the
// credentials inside a URI.
package mask

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
)

// Hidden stands in for a secret.
const Hidden = "******"

// An access key id identifies an account without opening it, so a long one
// keeps its tail.
const (
	accessKeyMarker = "accesskey"
	minLengthToKeep = 12
	keptTail        = 4
)

var secretMarkers = []string{
	"password", "secret", "token", "credential", "accountkey",
	"encryptionkey", "providedkey", "authorization", "privatekey", "apikey", "sas",
}

// normalize lower-cases s and drops everything but a-z and 0-9.
func normalize(s string) string {
	return strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' {
			return c
		}
		return -1
	}, strings.ToLower(s))
}

func containsAny(s string, markers ...string) bool {
	return slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(s, marker) })
}

func isSecretKey(key string) bool {
	key = normalize(key)
	return containsAny(key, secretMarkers...) || strings.Contains(key, "cookie")
}

func isAccessKey(key string) bool { return strings.Contains(normalize(key), accessKeyMarker) }

// IsCredential reports whether an option says who we are, and so may be replaced while a mount lasts.
// A key of encryption is a secret, but files stay under the one that they were written with.
func IsCredential(key string) bool {
	normal := normalize(ownName.ReplaceAllString(key, "$1$2$3"))
	endsWith := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(normal, ending) })
	}
	if strings.HasPrefix(key, "header.") || containsAny(normal, "encryption", "providedkey") || endsWith("provider", "enabled", "endpoint", "url") {
		return false
	}
	return isSecretKey(normal) || isAccessKey(normal) || containsAny(normal, "clientid", "keyfile") ||
		endsWith("jdbcuser", "jdbcsslcert", "jdbcsslkey", "proxyusername", "authserviceaccountemail")
}

// ownName matches the name of an S3 bucket, or of an Azure container and account, inside a key. It can hold any word.
var ownName = regexp.MustCompile(`(s3a?\.)bucket\.[^.]+\.|(?:azure|wasb)\.(?:(sas)\.[^.]+|(.+))\.[^.]+\.(?:dfs|blob)\..+`)

// Value returns an option's value as it may be shown.
func Value(key, value string) string {
	switch {
	case isSecretKey(key):
		return Hidden
	case isAccessKey(key):
		if chars := []rune(value); len(chars) >= minLengthToKeep {
			return "****" + string(chars[len(chars)-keptTail:])
		}
		return Hidden
	}
	for _, span := range slices.Backward(embeddedSecrets(key, value)) {
		value = value[:span[0]] + Hidden + value[span[1]:]
	}
	return value
}

// Options returns a copy of options with each value masked.
func Options(options map[string]string) map[string]string {
	masked := make(map[string]string, len(options))
	for key, value := range options {
		masked[key] = Value(key, value)
	}
	return masked
}

// Text hides the whole of a text from elsewhere, such as a server's message, if
// it so much as mentions a secret.
func Text(s string) string {
	normal := normalize(s)
	if containsAny(normal, secretMarkers...) || containsAny(normal, accessKeyMarker, "signature") ||
		containsAny(strings.ToLower(s), "sig=", `"sig"`, "'sig'") {
		return Hidden
	}
	return s
}

// URI returns scheme://host[:port]/path: no user, query or fragment. It keeps
// the container of a store that writes one before an '@'.
func URI(s string) string {
	u, err := url.Parse(s)
	if err != nil || u.Opaque != "" {
		return "<invalid-uri>"
	}
	// A password with a slash in it parses as a port and a path.
	if span := password.FindStringSubmatchIndex(s); span != nil && u.User == nil && !strings.ContainsAny(s[span[2]:span[3]], "?#") {
		return "<invalid-uri>"
	}
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	if container, _, ok := storekind.Of(u.Scheme).Container(u.User.String() + "@" + u.Host); ok {
		shown.User = url.User(container)
	}
	return shown.String()
}

// A password runs to the last '@', since people paste them without escaping.
var (
	password     = regexp.MustCompile(`://[^/@:\s\[]*:(\S+)@`)
	barePassword = regexp.MustCompile(`^\s*[^/@:\s\[]*:(\S+)@`)
	parameter    = regexp.MustCompile(`[?&;]([^=?&;\s]+)=([^&;\s]+)`)
)

// embeddedSecrets finds the password and the secret parameters of a value that
// is a URI, as ascending spans that do not overlap.
func embeddedSecrets(key, value string) [][2]int {
	pattern := password
	if !strings.Contains(value, "://") {
		// Only these options are addresses even without a scheme.
		if key != "uri" && key != "warehouse" && !strings.HasSuffix(key, "endpoint") && !strings.HasSuffix(key, "proxy.host") {
			return nil
		}
		pattern = barePassword
	}
	var spans [][2]int
	from := 0
	if m := pattern.FindStringSubmatchIndex(value); m != nil {
		spans, from = append(spans, [2]int{m[2], m[3]}), m[3]
	}
	for _, m := range parameter.FindAllStringSubmatchIndex(value, -1) {
		if m[5] <= from || Text(value[m[2]:m[3]]+"=") != Hidden {
			continue
		}
		if strings.HasPrefix(value, "jdbc:") { // whose drivers take a ';' or a space for part of a value
			m[5] += strings.IndexByte(value[m[5]:]+"&", '&')
		}
		if m[4] < from { // the '@' was part of this parameter
			spans[len(spans)-1][1] = m[5]
		} else {
			spans = append(spans, [2]int{m[4], m[5]})
		}
		from = m[5]
	}
	return spans
}
