package stores

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
)

func TestEachBackendDescribesItself(t *testing.T) {
	described := map[string]bool{}
	for scheme := range Openers() {
		kind := storekind.Of(scheme)
		described[kind.Backend] = true
		if kind.Publish == 0 {
			t.Errorf("%q does not say how it publishes", scheme)
		}
	}
	if got, want := slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(backends)); !slices.Equal(got, want) {
		t.Errorf("%q have a scheme, want %q", got, want)
	}
}

func TestAConditionalPutCanBeProbed(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	options := map[string]string{
		"s3.endpoint": "http://127.0.0.1:1", "s3.access-key": "id", "s3.secret-key": "secret",
		"fs.oss.endpoint": "http://127.0.0.1:1", "fs.oss.accessKeyId": "id", "fs.oss.accessKeySecret": "secret",
		"fs.cosn.bucket.endpoint_suffix": "http://127.0.0.1:1", "fs.cosn.userinfo.secretId": "id", "fs.cosn.userinfo.secretKey": "secret",
		"fs.obs.endpoint": "http://127.0.0.1:1", "fs.obs.access.key": "id", "fs.obs.secret.key": "secret",
		"fs.gs.storage.root.url": "http://127.0.0.1:1", "fs.gs.auth.type": "UNAUTHENTICATED",
		"fs.azure.abfs.endpoint": "127.0.0.1:1", "fs.azure.account.key": "a2V5",
	}
	for scheme, open := range Openers() {
		if storekind.Of(scheme).Publish != storekind.ByConditionalPut {
			continue
		}
		authority := "bucket"
		if storekind.Of(scheme).Authority == storekind.ContainerAtHost {
			authority = "box@account"
		}
		store, err := open(options, scheme, authority)
		if _, probes := store.(interface {
			CheckPublish(context.Context, string) error
		}); !probes {
			t.Errorf("%q has no CheckPublish (opening it gave %v)", scheme, err)
		}
	}
}

func TestWhereOthersCanOverwriteASnapshot(t *testing.T) {
	for location, want := range map[string]bool{
		"/wh": true, "file:/wh": true, "s3a://b/wh": true, "oss://b/wh": true, "gs://b/wh": true, "abfss://c@h/wh": true, "unknown://h/wh": true,
		"hdfs://h/wh": false, "viewfs://h/wh": false, "webhdfs://h/wh": false, "SWEBHDFS://h/wh": false,
	} {
		if got := tablemeta.StorageInfo(catalog.Identifier{}, location, nil).Overwritable; got != want {
			t.Errorf("%s: %v, want %v", location, got, want)
		}
	}
}
