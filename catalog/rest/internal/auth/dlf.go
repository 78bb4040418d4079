package auth

import (
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
)

// dlf signs for Alibaba Cloud's Data Lake Formation, as Paimon's DLFDefaultSigner
// and DLFOpenApiSigner do.
type dlf struct {
	keys         *Lease[accessKey]
	region, host string
	openAPI      bool
	now          func() time.Time
	nonce        func() string
}

var regionInURI = regexp.MustCompile(`(?:pre-)?([a-z]+-[a-z]+(?:-\d+)?)`)

func newDLF(options map[string]string, base *url.URL) (*dlf, error) {
	load, err := keyLoader(options)
	if err != nil {
		return nil, err
	}
	d := &dlf{keys: NewLease(load), region: options["dlf.region"], host: base.Host, now: time.Now, nonce: uuid.NewString}
	if d.region == "" {
		match := regionInURI.FindStringSubmatch(base.String())
		if match == nil {
			return nil, errors.New("the option uri names no region; set dlf.region")
		}
		d.region = match[1]
	}
	switch algorithm := options["dlf.signing-algorithm"]; algorithm {
	case "":
		d.openAPI = strings.Contains(strings.ToLower(base.String()), "dlfnext")
	case "default", "openapi":
		d.openAPI = algorithm == "openapi"
	default:
		return nil, fmt.Errorf("unknown dlf.signing-algorithm %q: it must be default or openapi", algorithm)
	}
	return d, nil
}

func (*dlf) Signs() bool { return true }

func (d *dlf) Headers(ctx context.Context, r *wire.Request) (http.Header, error) {
	key, err := d.keys.Get(ctx)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if len(r.Body) > 0 {
		sum := md5.Sum(r.Body)
		header.Set("Content-Type", "application/json")
		header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
	}
	if d.openAPI {
		d.signOpenAPI(header, r, key)
	} else {
		d.signDefault(header, r, key)
	}
	return header, nil
}

func (d *dlf) signDefault(header http.Header, r *wire.Request, key accessKey) {
	const algorithm, payload = "DLF4-HMAC-SHA256", "UNSIGNED-PAYLOAD"
	date := d.now().UTC().Format("20060102T150405Z")
	header.Set("x-dlf-date", date)
	header.Set("x-dlf-content-sha256", payload)
	header.Set("x-dlf-version", "v1")
	if key.SecurityToken != "" {
		header.Set("x-dlf-security-token", key.SecurityToken)
	}
	canonical := sha256.Sum256([]byte(lines(r.Method, r.EncodedPath(), r.JoinQuery(wire.Encode), headerLines(header, ""), payload)))

	scopeParts := []string{date[:8], d.region, "DlfNext", "aliyun_v4_request"}
	signingKey := []byte("aliyun_v4" + key.Secret)
	for _, part := range scopeParts {
		signingKey = mac(sha256.New, signingKey, part)
	}
	scope := strings.Join(scopeParts, "/")
	signature := mac(sha256.New, signingKey, lines(algorithm, date, scope, hex.EncodeToString(canonical[:])))
	header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s,Signature=%x", algorithm, key.ID, scope, signature))
}

func (d *dlf) signOpenAPI(header http.Header, r *wire.Request, key accessKey) {
	header.Set("Date", d.now().UTC().Format(http.TimeFormat))
	header.Set("Accept", "application/json")
	header.Set("Host", d.host)
	header.Set("x-acs-signature-method", "HMAC-SHA1")
	header.Set("x-acs-signature-version", "1.0")
	header.Set("x-acs-signature-nonce", d.nonce())
	header.Set("x-acs-version", "2026-01-18")
	if key.SecurityToken != "" {
		header.Set("x-acs-security-token", key.SecurityToken)
	}
	resource := "/" + strings.Join(r.Path, "/")
	if len(r.Query) > 0 {
		resource += "?" + r.JoinQuery(func(s string) string { return s })
	}
	canonical := lines(r.Method, header.Get("Accept"), header.Get("Content-MD5"), header.Get("Content-Type"),
		header.Get("Date"), headerLines(header, "x-acs-"), resource)
	signature := mac(sha1.New, []byte(key.Secret), canonical)
	header.Set("Authorization", "acs "+key.ID+":"+base64.StdEncoding.EncodeToString(signature))
}

func lines(parts ...string) string { return strings.Join(parts, "\n") }

// headerLines returns name:value, in name order, for the headers with a prefix.
func headerLines(header http.Header, prefix string) string {
	var names []string
	for name := range header {
		if name = strings.ToLower(name); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for i, name := range names {
		names[i] = name + ":" + strings.TrimSpace(header.Get(name))
	}
	return lines(names...)
}

func mac(algorithm func() hash.Hash, key []byte, text string) []byte {
	h := hmac.New(algorithm, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
