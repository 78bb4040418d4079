package s3

import (
	"strings"
	"testing"
)

func pairs(text string) map[string]string {
	options := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		options[key] = value
	}
	return options
}

func TestOptionSpellings(t *testing.T) {
	full := settings{endpoint: "https://h", region: "r", keyID: "id", secret: "s", token: "t"}
	pathStyle := full
	pathStyle.pathStyle = true
	type example struct {
		scheme, options string
		want            settings
	}
	examples := []example{
		{"s3", "", settings{}},
		{"s3", "fs.s3.endpoint=h fs.s3.region=r fs.s3.accessKeyId=id fs.s3.accessKeySecret=s fs.s3.securityToken=t", full},
		{"oss", "fs.oss.endpoint=h fs.oss.region=r fs.oss.accesskeyid=id fs.oss.AccessKeySecret=s fs.oss.securityToken=t s3.region=x", full},
		{"s3", "s3.region=weak fs.s3.region=own fs.s3a.region=weaker", settings{region: "own"}},
		{"s3a", "fs.s3.region=all fs.s3a.bucket.b.endpoint.region=mine fs.s3a.bucket.c.endpoint=h", settings{region: "mine"}},
		{"s3", "s3.endpoint=h:9000 fs.s3a.connection.ssl.enabled=false", settings{endpoint: "http://h:9000"}},
		{"s3", "s3.endpoint=s3.us-gov-west-1.amazonaws.com", settings{endpoint: "https://s3.us-gov-west-1.amazonaws.com", region: "us-gov-west-1"}},
		{"s3", "s3.endpoint=s3.amazonaws.com", settings{endpoint: "https://s3.amazonaws.com"}},
		{"oss", "fs.oss.endpoint=oss-cn-hangzhou-internal.aliyuncs.com", settings{endpoint: "https://oss-cn-hangzhou-internal.aliyuncs.com", region: "cn-hangzhou"}},
	}
	for _, prefix := range []string{"s3.", "s3a.", "fs.s3.", "fs.s3a."} {
		for _, options := range []string{
			"@endpoint=h @region=r @access-key=id @secret-key=s @session.token=t @path.style.access=true",
			"@endpoint=https://h @endpoint.region=r @access.key=id @secret.key=s @session-token=t @path-style-access=True",
			"@endpoint=h @region=r @access-key=id @secret.key=s @security-token=t @path.style.access=true",
			"@endpoint=h @region=r @access.key=id @secret-key=s @security.token=t @path.style.access=true",
		} {
			examples = append(examples, example{"s3", strings.ReplaceAll(options, "@", prefix), pathStyle})
		}
	}
	for _, e := range examples {
		if got, err := parseOptions(pairs(e.options), e.scheme, "b"); err != nil || got != e.want {
			t.Errorf("%s: got %+v, %v; want %+v", e.options, got, err, e.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct{ scheme, options, says string }{
		{"s3", "s3.secret-key=hunter2", "set together"},
		{"s3", "s3.session.token=hunter2", "set together"},
		{"s3", "s3.path.style.access=maybe", "true or false"},
		{"s3", "s3.endpoint=ftp://h", "HOST[:PORT]"},
		{"s3", "s3.endpoint=http://me:hunter2@h", "HOST[:PORT]"},
		{"oss", "", "fs.oss.endpoint"},
	} {
		_, err := parseOptions(pairs(c.options), c.scheme, "b")
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error that says %q and no secret", c.options, err, c.says)
		}
	}
}
