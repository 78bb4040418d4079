package gcs

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/storage/internal/object"
)

// prefixes are Java Paimon's, pypaimon's, and those of Hadoop's connector.
var prefixes = object.Prefixes{"gs.", "fs.gs.", "gcs.", "hadoop.fs.gs.", "google.cloud.", "hadoop.google.cloud."}

const endpointOption = "fs.gs.storage.root.url"

// suffixes are the settings that have an effect.
var suffixes = strings.Fields(`storage.root.url storage.service.path project.id project-id
	auth.type auth.null.enable auth.service.account.enable auth.service.account.json.keyfile
	auth.service.account.email auth.service.account.private.key auth.service.account.private.key.id
	auth.workload.identity.federation.credential.config.file auth.client.id auth.client.secret auth.refresh.token
	auth.impersonation.service.account token.server.url access-token access-token.expiration
	proxy.address proxy.username proxy.password encryption.algorithm encryption.key encryption.key.hash
	requester.pays.mode requester.pays.project.id requester.pays.buckets`)

func readsOption(key string) bool {
	suffix, _ := prefixes.Suffix(key)
	return slices.Contains(suffixes, suffix) || object.NamesSite(key)
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fs.ErrInvalid, fmt.Sprintf(format, args...))
}

// parseServer reads the address of a server, which has the given scheme unless it names one.
func parseServer(option, text, scheme string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = scheme + "://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		return nil, invalidf("%s must be [http://|https://]HOST[:PORT]", option)
	}
	return parsed, nil
}

func readEndpoint(settings object.Settings) (*url.URL, error) {
	root, err := parseServer(endpointOption, cmp.Or(settings["storage.root.url"], "storage.googleapis.com"), "https")
	if err != nil {
		return nil, err
	}
	return root.JoinPath(cmp.Or(settings["storage.service.path"], "storage/v1"), "/"), nil
}

// readProxy returns nil to leave it to the environment.
func readProxy(settings object.Settings) (*url.URL, error) {
	if settings["proxy.address"] == "" {
		return nil, nil
	}
	proxy, err := parseServer("fs.gs.proxy.address", settings["proxy.address"], "http")
	if err != nil {
		return nil, err
	}
	user, password := settings["proxy.username"], settings["proxy.password"]
	if (user == "") != (password == "") {
		return nil, invalidf("fs.gs.proxy.username and fs.gs.proxy.password must be set together")
	}
	if user != "" {
		proxy.User = url.UserPassword(user, password)
	}
	return proxy, nil
}

// readCustomerKey returns the headers of a customer-supplied encryption key, or nil.
func readCustomerKey(settings object.Settings) (http.Header, error) {
	algorithm, text, hash := settings["encryption.algorithm"], settings["encryption.key"], settings["encryption.key.hash"]
	if algorithm+text+hash == "" {
		return nil, nil
	}
	if algorithm != "" && algorithm != "AES256" {
		return nil, fmt.Errorf("%w: fs.gs.encryption.algorithm is %q; it can only be AES256", errors.ErrUnsupported, algorithm)
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != 32 {
		return nil, invalidf("fs.gs.encryption.key must be 32 bytes in base64")
	}
	sum := sha256.Sum256(key)
	actual := base64.StdEncoding.EncodeToString(sum[:])
	if hash != "" && hash != actual {
		return nil, invalidf("fs.gs.encryption.key.hash is not the SHA-256 of fs.gs.encryption.key")
	}
	return http.Header{"X-Goog-Encryption-Algorithm": {"AES256"}, "X-Goog-Encryption-Key": {text}, "X-Goog-Encryption-Key-Sha256": {actual}}, nil
}

// readPayer returns the project that pays for requests to a bucket, if one may.
// With onDemand it pays only once the bucket has asked for that.
func readPayer(settings object.Settings, bucket string) (project string, onDemand bool, err error) {
	mode := strings.ToUpper(settings["requester.pays.mode"])
	switch mode {
	case "", "DISABLED":
		return "", false, nil
	case "CUSTOM":
		if !slices.Contains(strings.Split(strings.ReplaceAll(settings["requester.pays.buckets"], " ", ""), ","), bucket) {
			return "", false, nil
		}
	case "ENABLED", "AUTO":
	default:
		return "", false, invalidf("fs.gs.requester.pays.mode is %q; it can be DISABLED, ENABLED, AUTO or CUSTOM", mode)
	}
	if project = cmp.Or(settings["requester.pays.project.id"], settings["project.id"], settings["project-id"]); project == "" {
		return "", false, invalidf("fs.gs.requester.pays.mode needs fs.gs.requester.pays.project.id")
	}
	return project, mode == "AUTO", nil
}
