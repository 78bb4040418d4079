package storeconf

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Bucket is how to reach one bucket through the S3 API, and how to write to it.
type Bucket struct {
	Name                 string // as the server knows it
	Endpoint, Region     string
	KeyID, Secret, Token string
	PathStyle, Anonymous bool

	Role          Role
	Proxy         *url.URL // nil leaves it to the environment
	RequesterPays bool
	ACL           string // for new objects, as the header spells it
	Encryption    Encryption
}

// ReadBucket returns the settings for the authority of a location whose scheme is reached through
// the S3 API. site is the content of Hadoop's configuration files, of which only the
// encryption settings count.
func ReadBucket(options, site map[string]string, scheme, authority string) (Bucket, error) {
	service, name, endpoint := ServiceOf(scheme), authority, ""
	if service == OSS {
		name, endpoint, _ = strings.Cut(authority, ".")
	}
	r := newReader(options, service, name)
	r.site = site
	settings := r.bucket(name, endpoint)
	return settings, cmp.Or(r.err, CheckEncryption(options, scheme))
}

func (r *reader) bucket(name, endpointInLocation string) Bucket {
	b := Bucket{Name: name}
	switch r.service {
	case COS:
		r.cosBucket(&b)
	case OBS:
		r.obsBucket(&b)
	case S3, OSS:
		r.hadoopBucket(&b, endpointInLocation)
	}
	return b
}

// hadoopBucket reads the keys of S3A, most of which Hadoop's connector for OSS shares.
func (r *reader) hadoopBucket(b *Bucket, endpointInLocation string) {
	b.Region = r.getShared("region", "region", "endpoint.region")
	b.KeyID = r.getShared("accessKeyId", "access-key", "access.key")
	b.Secret = r.getShared("accessKeySecret", "secret-key", "secret.key")
	b.Token = r.getShared("securityToken", "session.token", "session-token", "security-token", "security.token")
	b.PathStyle, b.RequesterPays = r.boolean("path.style.access", "path-style-access"), r.boolean("requester.pays.enabled")
	b.ACL, b.Encryption = r.acl(), r.encryption()
	if (b.KeyID == "") != (b.Secret == "") || b.Token != "" && b.KeyID == "" {
		r.failf("%s must be set together", r.service.KeyOptions())
	}
	b.Anonymous, b.Role = r.identity(b.KeyID != "")

	secure := !strings.EqualFold(r.get("connection.ssl.enabled", "connection.secure.enabled"), "false")
	b.Proxy = r.proxy(secure)
	if r.service == OSS {
		r.ossAddress(b, endpointInLocation, secure)
	} else if endpoint := r.getShared("endpoint"); endpoint != "" {
		r.setEndpoint(b, endpoint, secure)
	}
}

// setEndpoint also takes the region from the server's name, unless there is one.
func (r *reader) setEndpoint(b *Bucket, endpoint string, secure bool) {
	var host string
	b.Endpoint, host = r.address("the endpoint", endpoint, secure)
	if match := regionInHost.FindStringSubmatch(host); match != nil {
		b.Region = cmp.Or(b.Region, cmp.Or(match[1:]...))
	}
}

var regionInHost = regexp.MustCompile(`[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$|` +
	`oss-([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com$|^(?:cos|cos-internal|obs)\.([a-z0-9-]+)\.[a-z0-9-]+\.[a-z]`)

// address checks a server's address, and gives it a scheme if it has none.
func (r *reader) address(what, text string, secure bool) (withScheme, host string) {
	switch {
	case strings.Contains(text, "://"):
	case secure:
		text = "https://" + text
	default:
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		r.failf("%s must be [http://|https://]HOST[:PORT]", what)
		return "", ""
	}
	return text, parsed.Hostname()
}

// proxy follows Hadoop's AWSClientConfig and AliyunOSSFileSystemStore. secure says that the store is reached by HTTPS.
func (r *reader) proxy(secure bool) *url.URL {
	host := r.get("proxy.host")
	if host == "" {
		return nil
	}
	port, user, password := r.get("proxy.port"), r.get("proxy.username"), r.get("proxy.password")
	address, _ := r.address(r.name("proxy.host"), host, r.boolean("proxy.ssl.enabled"))
	proxy, _ := url.Parse(address) // which address has done before
	if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), port)
	} else if port != "" && port != "-1" {
		r.failf("%s is %q, not a port", r.name("proxy.port"), port)
	} else if r.service == OSS && secure && proxy.Port() == "" {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), "443")
	}
	if (user == "") != (password == "") {
		r.failf("%s and %s must be set together", r.name("proxy.username"), r.name("proxy.password"))
	} else if user != "" {
		proxy.User = url.UserPassword(user, password)
	}
	return proxy
}

// acl takes Hadoop's names, such as BucketOwnerFullControl, and the header's own.
func (r *reader) acl() string {
	known := []string{"private", "public-read", "public-read-write"}
	if r.service != OSS {
		known = append(known, "authenticated-read", "aws-exec-read", "bucket-owner-read", "bucket-owner-full-control", "log-delivery-write")
	}
	name := r.get("acl.default")
	if name == "" || r.service == OSS && strings.EqualFold(name, "Default") {
		return ""
	}
	i := slices.IndexFunc(known, func(acl string) bool {
		return strings.EqualFold(name, acl) || strings.EqualFold(name, strings.ReplaceAll(acl, "-", ""))
	})
	if i < 0 {
		r.failf("%s is %q; it can be %s", r.name("acl.default"), name, strings.Join(known, ", "))
		return ""
	}
	return known[i]
}
