package storeconf

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Service is a family of option keys for servers that speak the S3 API.
type Service int

// The services. S3 also stands for every server that has no scheme of its own.
const (
	S3  Service = iota
	OSS         // Alibaba's
	COS         // Tencent's
	OBS         // Huawei's
)

var services = [...]struct {
	prefixes []string // of its keys, strongest first
	hadoop   string   // the one that Hadoop's own files use
	keys     string   // for a message
	endpoint string   // likewise
}{
	S3: {
		[]string{"s3.", "s3a.", "fs.s3.", "fs.s3a.", "hadoop.fs.s3a.", "hadoop.fs.s3.", "hadoop.s3.", "hadoop.s3a."}, "fs.s3a.",
		"s3.access-key and s3.secret-key", "s3.endpoint",
	},
	OSS: {[]string{"fs.oss.", "hadoop.fs.oss."}, "fs.oss.", "fs.oss.accessKeyId and fs.oss.accessKeySecret", "fs.oss.endpoint"},
	COS: {[]string{"fs.cosn.", "hadoop.fs.cosn."}, "fs.cosn.", "fs.cosn.userinfo.secretId and fs.cosn.userinfo.secretKey", "fs.cosn.bucket.region"},
	OBS: {[]string{"fs.obs.", "hadoop.fs.obs."}, "fs.obs.", "fs.obs.access.key and fs.obs.secret.key", "fs.obs.endpoint"},
}

// ServiceOf returns the service of a scheme that is reached through the S3 API.
func ServiceOf(scheme string) Service {
	return map[string]Service{"oss": OSS, "cosn": COS, "obs": OBS}[scheme]
}

// Prefix starts its option keys, as a message spells them.
func (s Service) Prefix() string { return services[s].prefixes[0] }

// KeyOptions names the options that hold its keys.
func (s Service) KeyOptions() string { return services[s].keys }

// EndpointOption names the option that chooses its server.
func (s Service) EndpointOption() string { return services[s].endpoint }

// A location can come from a table, so only Alibaba's own servers are taken from one.
var ossEndpoint = regexp.MustCompile(`^oss-[a-z0-9-]+\.aliyuncs\.com$`)

// ossAddress completes the settings of oss://BUCKET or oss://BUCKET.ENDPOINT; a
// bucket's name has no dot. As in pypaimon, the option beats the location.
func (r *reader) ossAddress(b *Bucket, inLocation string, secure bool) {
	switch endpoint := r.getShared("endpoint"); {
	case strings.Contains(inLocation+" "+endpoint, ".oss-dls."):
		r.failf("this is OSS-HDFS, whose files the S3 API does not show")
	case endpoint != "":
		r.setEndpoint(b, endpoint, secure)
	case ossEndpoint.MatchString(inLocation):
		r.setEndpoint(b, inLocation, secure)
	default:
		r.failf("oss:// needs the option fs.oss.endpoint")
	}
}

// cosBucket follows Hadoop's CosNConfigKeys.
func (r *reader) cosBucket(b *Bucket) {
	b.KeyID, b.Secret, b.Token = r.get("userinfo.secretId"), r.get("userinfo.secretKey"), r.get("userinfo.sessionToken")
	r.requireKeys(b, "SimpleCredentialProvider", "SimpleCredentialsProvider", "SessionCredentialProvider", "SessionTokenCredentialProvider")
	if appID := r.get("userinfo.appid"); appID != "" && !strings.HasSuffix(b.Name, "-"+appID) {
		b.Name += "-" + appID
	}
	secure := !strings.EqualFold(r.get("useHttps"), "false")
	b.Proxy, b.Region = r.proxy(secure), r.get("bucket.region", "userinfo.region")
	suffix := strings.TrimPrefix(r.get("bucket.endpoint_suffix", "userinfo.endpoint_suffix"), ".")
	if suffix == "" && b.Region == "" {
		r.failf("cosn:// needs the option fs.cosn.bucket.region")
		return
	}
	r.setEndpoint(b, cmp.Or(suffix, "cos."+b.Region+".myqcloud.com"), secure)
	b.Encryption = r.vendorEncryption("server-side-encryption.algorithm", "server-side-encryption.key", map[string]string{"SSE-COS": "AES256"})
}

// obsBucket follows Hadoop's OBSConstants.
func (r *reader) obsBucket(b *Bucket) {
	b.KeyID, b.Secret, b.Token = r.get("access.key"), r.get("secret.key"), r.get("session.token")
	r.requireKeys(b, "BasicSessionCredential")
	secure := !strings.EqualFold(r.get("connection.ssl.enabled"), "false")
	b.Proxy = r.proxy(secure)
	if endpoint := r.get("endpoint"); endpoint != "" {
		r.setEndpoint(b, endpoint, secure)
	} else {
		r.failf("obs:// needs the option fs.obs.endpoint")
	}
	b.Encryption = r.vendorEncryption("server-side-encryption-type", "server-side-encryption-key", map[string]string{"SSE-KMS": "aws:kms"})
}

// requireKeys keeps the AWS credential chain from signing requests to another
// cloud. same are Hadoop's providers that also read the keys from the options.
func (r *reader) requireKeys(b *Bucket, same ...string) {
	if b.KeyID == "" || b.Secret == "" {
		r.failf("%s must both be set", r.service.KeyOptions())
	}
	const suffix = "credentials.provider"
	if providers := r.providers(suffix); len(providers) > 0 && !slices.Contains(same, providers[0]) {
		r.disregard(suffix)
	}
}
