package mask

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// minDistinctive is the length from which a secret is unlikely to occur inside
// another word by chance.
const minDistinctive = 8

// settingSuffixes end the keys that speak of a secret without holding one, such
// as token.provider and dlf.token-path.
var settingSuffixes = []string{
	"provider", "enabled", "loader", "path", "file", "url", "rolename", "mechanism", "algorithm", "type",
}

// Scrubber returns a function that hides the secret values of these options
// wherever they occur in a text, and leaves the rest readable. A short secret is
// hidden only where it stands as a word.
func Scrubber(options map[string]string) func(string) string {
	var secrets []string
	for key, value := range options {
		for _, secret := range secretsOf(key, value) {
			if secret = strings.TrimSpace(secret); secret != "" {
				secrets = append(secrets, secret, url.QueryEscape(secret), url.PathEscape(secret))
			}
		}
	}
	// Longest first, so that a secret that contains another goes whole.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	secrets = slices.Compact(secrets)
	return func(text string) string {
		for _, secret := range secrets {
			if len(secret) >= minDistinctive {
				text = strings.ReplaceAll(text, secret, Hidden)
			} else {
				text = replaceWord(text, secret)
			}
		}
		return text
	}
}

func secretsOf(key, value string) []string {
	normal := normalize(key)
	isSetting := strings.EqualFold(value, "true") || strings.EqualFold(value, "false") ||
		slices.ContainsFunc(settingSuffixes, func(suffix string) bool { return strings.HasSuffix(normal, suffix) })
	if isSetting || !isSecretKey(key) && !isAccessKey(key) {
		var secrets []string
		for _, span := range embeddedSecrets(key, value) {
			secret := value[span[0]:span[1]]
			decoded, _ := url.PathUnescape(secret) // empty if it is not escaped text
			inQuery, _ := url.QueryUnescape(secret)
			secrets = append(secrets, secret, decoded, inQuery)
		}
		return secrets
	}
	secrets := []string{value}
	switch {
	case strings.Contains(normal, "authorization"):
		_, credentials, _ := strings.Cut(value, " ")
		secrets = append(secrets, credentials)
	case strings.Contains(normal, "sas"): // a request has its parameters in another order
		query, _ := url.ParseQuery(strings.TrimPrefix(value, "?"))
		secrets = append(secrets, query.Get("sig"))
	case strings.Contains(normal, "cookie"):
		for cookie := range strings.SplitSeq(value, ";") {
			if _, content, _ := strings.Cut(cookie, "="); len(content) >= minDistinctive {
				secrets = append(secrets, content)
			}
		}
	}
	return secrets
}

func replaceWord(text, word string) string {
	var out strings.Builder
	written := 0
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return out.String() + text[written:]
		}
		start, end := from+i, from+i+len(word)
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		if inWord(before) || inWord(after) {
			from = start + 1
			continue
		}
		out.WriteString(text[written:start] + Hidden)
		written, from = end, end
	}
}

func inWord(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
