package storeconf

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func pairs(text string) map[string]string {
	options := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		options[key] = value
	}
	return options
}

const (
	cosKeys = "fs.cosn.userinfo.secretId=id fs.cosn.userinfo.secretkey=s "
	obsKeys = "fs.obs.access.key=id fs.obs.secret.key=s "
)

func TestEndpointInAnOSSLocation(t *testing.T) {
	for _, c := range []struct{ options, authority, want, says string }{
		{"", "b.oss-cn-hangzhou.aliyuncs.com", "https://oss-cn-hangzhou.aliyuncs.com", ""},
		{"fs.oss.bucket.b.endpoint=mine", "b.oss-cn-hangzhou.aliyuncs.com", "https://mine", ""},
		{"", "b.example.com", "", "fs.oss.endpoint"},
		{"", "b.oss-x.fc.aliyuncs.com", "", "fs.oss.endpoint"},
		{"fs.oss.endpoint=h", "b.cn-hangzhou.oss-dls.aliyuncs.com", "", "OSS-HDFS"},
	} {
		got, err := ReadBucket(pairs(c.options), nil, "oss", c.authority)
		if got.Name != "b" || got.Endpoint != c.want || (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %q at %q, %v", c.authority, got.Name, got.Endpoint, err)
		}
	}
}

func TestOptionSpellings(t *testing.T) {
	full := Bucket{Endpoint: "https://h", Region: "r", KeyID: "id", Secret: "s", Token: "t"}
	pathStyle := full
	pathStyle.PathStyle = true
	type example struct {
		scheme, options string
		want            Bucket
	}
	examples := []example{
		{"s3", "", Bucket{}},
		{"s3", "fs.s3.endpoint=h fs.s3.region=r fs.s3.accessKeyId=id fs.s3.accessKeySecret=s fs.s3.securityToken=t", full},
		{"oss", "fs.oss.endpoint=h fs.oss.region=r fs.oss.accesskeyid=id fs.oss.AccessKeySecret=s fs.oss.securityToken=t s3.region=x", full},
		{"s3", "s3.region=weak fs.s3.region=own fs.s3a.region=weaker", Bucket{Region: "own"}},
		{"s3a", "fs.s3.region=all fs.s3a.bucket.b.endpoint.region=mine fs.s3a.bucket.c.endpoint=h", Bucket{Region: "mine"}},
		{"s3", "s3.endpoint=h:9000 fs.s3a.connection.ssl.enabled=false", Bucket{Endpoint: "http://h:9000"}},
		{"s3", "s3.endpoint=s3.us-gov-west-1.amazonaws.com", Bucket{Endpoint: "https://s3.us-gov-west-1.amazonaws.com", Region: "us-gov-west-1"}},
		{"s3", "s3.endpoint=s3.amazonaws.com", Bucket{Endpoint: "https://s3.amazonaws.com"}},
		{"oss", "fs.oss.endpoint=oss-cn-hangzhou-internal.aliyuncs.com", Bucket{Endpoint: "https://oss-cn-hangzhou-internal.aliyuncs.com", Region: "cn-hangzhou"}},
		{"cosn", cosKeys + "fs.cosn.bucket.region=ap-beijing fs.cosn.userinfo.sessionToken=t fs.cosn.userinfo.appid=125",
			Bucket{Name: "b-125", Endpoint: "https://cos.ap-beijing.myqcloud.com", Region: "ap-beijing", KeyID: "id", Secret: "s", Token: "t"}},
		{"cosn", cosKeys + "fs.cosn.bucket.endpoint_suffix=cos.ap-nanjing.myqcloud.com fs.cosn.useHttps=false fs.cosn.server-side-encryption.algorithm=SSE-COS",
			Bucket{Endpoint: "http://cos.ap-nanjing.myqcloud.com", Region: "ap-nanjing", KeyID: "id", Secret: "s", Encryption: Encryption{Method: "AES256"}}},
		{"obs", obsKeys + "fs.obs.endpoint=obs.cn-north-4.myhuaweicloud.com fs.obs.session.token=t fs.obs.server-side-encryption-type=sse-kms fs.obs.server-side-encryption-key=k",
			Bucket{Endpoint: "https://obs.cn-north-4.myhuaweicloud.com", Region: "cn-north-4", KeyID: "id", Secret: "s", Token: "t", Encryption: Encryption{Method: "aws:kms", KeyID: "k"}}},
	}
	for _, prefix := range []string{"s3.", "s3a.", "fs.s3.", "fs.s3a.", "hadoop.fs.s3a.", "s3.bucket.b."} {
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
		e.want.Name = cmp.Or(e.want.Name, "b")
		if got, err := ReadBucket(pairs(e.options), nil, e.scheme, "b"); err != nil || got != e.want {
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
		{"cosn", cosKeys, "fs.cosn.bucket.region"},
		{"cosn", "fs.cosn.bucket.region=r s3.access-key=id s3.secret-key=hunter2", "fs.cosn.userinfo.secretId"},
		{"cosn", cosKeys + "fs.cosn.bucket.region=r fs.cosn.server-side-encryption.algorithm=SSE-KMS", "SSE-COS or SSE-C"},
		{"cosn", cosKeys + "fs.cosn.bucket.region=r fs.cosn.client-side-encryption.enabled=true", "client-side-encryption"},
		{"obs", obsKeys, "fs.obs.endpoint"},
		{"obs", obsKeys + "fs.obs.endpoint=h fs.obs.server-side-encryption-key=hunter2", "has no use"},
		{"s3", "s3.encryption.algorithm=CSE-KMS s3.encryption.key=hunter2", "client-side"},
		{"s3", "fs.s3a.bucket.b.server-side-encryption-algorithm=cse-custom", "client-side"},
		{"s3", "s3.encryption.algorithm=hunter2", "can be AES256"},
		{"s3", "s3.encryption.key=hunter2", "needs s3.encryption.algorithm"},
		{"s3", "s3.encryption.algorithm=AES256 s3.encryption.key=hunter2", "takes no"},
		{"s3", "s3.encryption.algorithm=SSE-C s3.encryption.key=hunter2", "32 bytes"},
		{"s3", "s3.encryption.algorithm=AES256 s3.encryption.context=a=b", "needs SSE-KMS"},
		{"s3", "s3.encryption.algorithm=SSE-KMS s3.encryption.context=hunter2", "KEY=VALUE"},
		{"s3", "s3.encryption.algorithm=AES256 hadoop.fs.s3a.encryption.algorithm=SSE-KMS", "differ"},
		{"s3", "s3.sse.key=hunter2", "s3.sse.key"},
		{"s3", "s3.encryption.algoritm=AES256", "s3.encryption.algoritm"},
		{"oss", "fs.oss.endpoint=h fs.oss.server-side-encryption=", "is empty"},
		{"oss", "fs.oss.endpoint=h fs.oss.server-side-encryption-algorithm=DES", "AES256, KMS or SM4"},
		{"oss", "fs.oss.endpoint=h fs.oss.server-side-encryption=AES256 fs.oss.server-side-encryption-key-id=hunter2", "=KMS"},
		{"s3", "s3.acl.default=Everyone", "public-read"},
		{"s3", "s3.requester.pays.enabled=yes", "true or false"},
		{"s3", "s3.proxy.host=me:hunter2@p", "HOST[:PORT]"},
		{"s3", "s3.proxy.host=p s3.proxy.port=http", "not a port"},
		{"s3", "s3.proxy.host=p s3.proxy.password=hunter2", "set together"},
		{"s3", "s3.aws.credentials.provider=AssumedRoleCredentialProvider", "s3.assumed.role.arn"},
		{"s3", "s3.assumed.role.arn=r s3.assumed.role.session.duration=long", "30m"},
	} {
		_, err := ReadBucket(pairs(c.options), nil, c.scheme, "b")
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error that says %q and no secret", c.options, err, c.says)
		}
	}
}

func TestRolesAndProxies(t *testing.T) {
	const provider = "s3.aws.credentials.provider=org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider "
	for options, want := range map[string]Role{
		provider + "s3.assumed.role.arn=r": {ARN: "r", SessionName: "paimonfs", Duration: time.Hour},
		"s3a.assumed.role.arn=r s3.assumed.role.session.duration=900 s3.assumed.role.sts.endpoint=sts.eu-west-1.amazonaws.com": {
			ARN: "r", SessionName: "paimonfs", Duration: 15 * time.Minute, Endpoint: "https://sts.eu-west-1.amazonaws.com", Region: "eu-west-1",
		},
		provider + "s3.assumed.role.arn=r fs.s3a.bucket.b.aws.credentials.provider=a.SimpleAWSCredentialsProvider": {},
	} {
		if got, err := ReadBucket(pairs(options), nil, "s3", "b"); err != nil || got.Role != want {
			t.Errorf("%s: got %+v, %v", options, got.Role, err)
		}
	}
	for _, c := range []struct{ scheme, options, want string }{
		{"s3", "s3.proxy.host=p", "http://p"},
		{"s3", "s3.proxy.host=p s3.proxy.ssl.enabled=true s3.proxy.port=3128 s3.proxy.username=u s3.proxy.password=@", "https://u:%40@p:3128"},
		{"oss", "fs.oss.endpoint=h fs.oss.proxy.host=p", "http://p:443"},
	} {
		if got, err := ReadBucket(pairs(c.options), nil, c.scheme, "b"); err != nil || got.Proxy.String() != c.want {
			t.Errorf("%s: got %v, %v", c.options, got.Proxy, err)
		}
	}
}

func TestWhichEncryptionWins(t *testing.T) {
	kms := func(key string) Encryption { return Encryption{Method: "aws:kms", KeyID: key} }
	const all = "s3.encryption.algorithm=SSE-KMS s3.encryption.key=all "
	for _, c := range []struct {
		options, site string
		want          Encryption
	}{
		{all + "fs.s3a.server-side-encryption-algorithm=AES256 fs.s3a.server-side-encryption.key=old", "", kms("all")},
		{all + "fs.s3a.bucket.b.server-side-encryption.key=mine fs.s3a.bucket.b.c.encryption.key=other", "", kms("mine")},
		{all + "fs.s3a.bucket.b.fs.s3a.encryption.key=mine", "", kms("mine")},
		{all + "fs.s3a.bucket.b.encryption.algorithm=", "", Encryption{}},
		{"fs.s3a.bucket.c.encryption.algorithm=CSE-KMS", "", Encryption{}},
		{"", "fs.s3a.encryption.algorithm=sse-kms fs.s3a.encryption.key=site", kms("site")},
		{all, "fs.s3a.encryption.key=site", kms("all")},
		{all, "fs.s3a.bucket.b.encryption.key=site", kms("site")},
	} {
		if got, err := ReadBucket(pairs(c.options), pairs(c.site), "s3", "b"); err != nil || got.Encryption != c.want {
			t.Errorf("%s, with the files %s: got %+v, %v", c.options, c.site, got.Encryption, err)
		}
	}
}

func TestUnused(t *testing.T) {
	for _, c := range []struct{ scheme, used, unused string }{
		{"s3", "warehouse=w lock.type=x s3.endpoint=h fs.s3a.endpoint=h fs.s3a.bucket.a.b.acl.default=Private hadoop-conf-dir=d",
			"fs.oss.endpoint=h fs.s3a.bucket.a.b.retry.limit=1 gs.auth.type=x hadoop.user.name=u s3.proxy.port=1 s3a.endpoint=other"},
		{"s3", "s3.proxy.host=p s3.access-key=a s3.secret-key=b s3.aws.credentials.provider=x.SimpleAWSCredentialsProvider",
			"s3.assumed.role.arn=r s3.proxy.domain=d"},
		{"s3", "", "s3.aws.credentials.provider=com.example.Vault"},
		{"oss", "fs.oss.endpoint=h fs.oss.server-side-encryption=KMS", "fs.oss.assumed.role.arn=r fs.oss.encryption.algorithm=AES256"},
		{"hdfs", "hadoop.dfs.ha.namenodes.ns=a dfs.encrypt.data.transfer=true security.keytab=k", "dfs.replication=2 hadoop.io.file.buffer.size=1 webhdfs.delegation-token=t"},
		{"webhdfs", "webhdfs.delegation-token=t hdfs.config.hadoop.user.name=u", "dfs.encrypt.data.transfer=true"},
		{"", "table-default.file.format=orc", "fs.defaultFS=x s3.endpoint=h"},
	} {
		got, want := Unused(pairs(c.used+" "+c.unused), c.scheme), slices.Sorted(maps.Keys(pairs(c.unused)))
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", c.scheme, got, want)
		}
	}
	if err := CheckEncryption(pairs("fs.s3a.bucket.encrypted.retry.limit=1 s3.encryption.cse.v1.compatibility.enabled=false"), "s3"); err != nil {
		t.Errorf("options that ask for no encryption: %v", err)
	}
}
