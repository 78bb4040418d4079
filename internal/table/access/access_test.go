package access

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	_ "github.com/paimonfs/paimonfs/storage/s3" // describes s3:// and oss://
)

func init() {
	storekind.Register(storekind.Kind{Schemes: []string{"box", "boxs"}, Authority: storekind.ContainerAtHost, OptionPrefixes: []string{"fs.box."}})
}

func tableAt(location string) catalog.Table {
	return tablemeta.New(catalog.TableInfo{Location: location}, nil)
}

// verdict is the location, or "" for a proper refusal.
func verdict(t *testing.T, location string, err error) string {
	t.Helper()
	var refused *refusal.Error
	if err != nil && (!errors.As(err, &refused) || refused.Errno != syscall.EACCES || !strings.Contains(err.Error(), setting.AllowURI.String()) || strings.Contains(err.Error(), "hunter2")) {
		t.Errorf("got the refusal %v", err)
	}
	return location
}

func TestLocalPaths(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(
		os.MkdirAll(dir+"/wh/d.db/t", 0o755), os.Mkdir(dir+"/private", 0o755), os.Mkdir(dir+"/extra", 0o755),
		os.Symlink("wh", dir+"/alias"), os.Symlink("../private", dir+"/wh/out"), os.Symlink("../private/later", dir+"/wh/dangling"),
		os.Symlink("loop", dir+"/wh/loop"), os.Symlink("d.db", dir+"/wh/in"),
	); err != nil {
		t.Fatal(err)
	}
	policy, table := &Policy{Roots: []string{"file://" + dir + "/alias/"}, Allow: []string{dir + "/extra", ""}}, tableAt(dir+"/wh/d.db/t")
	for uri, want := range map[string]string{
		"DIR/wh/x": "DIR/wh/x", "file:DIR/alias/in/new/x": "DIR/wh/d.db/new/x", "file://DIR/extra/../extra/x": "DIR/extra/x",
		"DIR/wh/%2e%2e/x": "DIR/wh/%2e%2e/x", "DIR/wh2/x": "", "DIR/wh/../private/x": "", "DIR/wh/out/x": "", "DIR/wh/dangling": "",
		"DIR/wh/loop": "", "wh/x": "", "": "", "file://hostDIR/wh/x": "", "s3://bDIR/wh/x": "", "DIR/wh/x\x00": "",
	} {
		uri, want = strings.Replace(uri, "DIR", dir, 1), strings.Replace(want, "DIR", dir, 1)
		descriptor, descriptorErr := policy.Descriptor(t.Context(), table, uri)
		external, externalErr := policy.External(t.Context(), table, uri)
		if verdict(t, descriptor, descriptorErr) != want || verdict(t, external, externalErr) != want {
			t.Errorf("%q: got %q and %q, want %q", uri, descriptor, external, want)
		}
	}
	var none *Policy
	if _, err := none.External(t.Context(), table, dir+"/wh/x"); err == nil {
		t.Error("no policy allows the warehouse")
	}
	if _, err := none.Descriptor(t.Context(), table, dir+"/wh/d.db/t/x"); err != nil {
		t.Error(err)
	}
}

func TestRemoteLocations(t *testing.T) {
	for _, c := range []struct {
		warehouse, option, uri string
		descriptor, external   bool
	}{
		{"s3://b/wh", "", "s3a://b/wh/d.db/u/x", true, true},
		{"s3://b/wh", "", "s3://b/wh/d.db/../other.db/x", false, false},
		{"s3://b/wh", "", "s3://b/wh2/x", false, true},
		{"s3://b/wh", "", "s3://cold/x", false, true},
		{"s3://b/wh", "", "oss://b/wh/d.db/x", false, false},
		{"s3://b/wh", "", "/wh/d.db/x", false, false},
		{"s3://b/wh", "", "https://user:hunter2@example.invalid/x?sig=hunter2", false, false},
		{"/wh", "", "s3://cold/x", false, false},
		{"/wh", "s3.endpoint=e", "s3://cold/x", false, true},
		{"hdfs://nn:1/wh", "", "hdfs://nn:1/cold/x", false, true},
		{"hdfs://nn:1/wh", "", "hdfs://nn:2/wh/d.db/x", false, false},
		{"/wh", "hadoop.dfs.nameservices=one,two", "hdfs://two/x", false, true},
		{"/wh", "hadoop.dfs.nameservices=one,two", "hdfs://three/x", false, false},
		{"hdfs://nn:1/wh", "", "hdfs://user@nn:1/cold/x", false, false},
		{"box://c@account/wh", "", "boxs://c@account/wh/d.db/u/x", true, true},
		{"box://c@account/wh", "", "box://c@account/wh/other.db/x", false, false},
		{"box://c@account/wh", "", "box://cold@account/wh/d.db/x", false, true},
		{"box://c@account/wh", "fs.box.key=k", "box://c@elsewhere/wh/d.db/x", false, false},
		{"box://c@account/wh", "", "box://c@account@elsewhere/wh/d.db/x", false, false},
		{"box://c@account/wh", "", "box://c:hunter2@account/wh/d.db/x", false, false},
	} {
		key, value, _ := strings.Cut(c.option, "=")
		policy := &Policy{Roots: []string{c.warehouse + "/d.db"}, Options: map[string]string{"warehouse": c.warehouse, key: value}}
		table := tableAt(c.warehouse + "/d.db/t")
		descriptor, descriptorErr := policy.Descriptor(t.Context(), table, c.uri)
		external, externalErr := policy.External(t.Context(), table, c.uri)
		if verdict(t, descriptor, descriptorErr) == c.uri != c.descriptor || verdict(t, external, externalErr) == c.uri != c.external ||
			(descriptorErr == nil) != c.descriptor || (externalErr == nil) != c.external {
			t.Errorf("%+v: got %q and %q", c, descriptor, external)
		}
	}
}
