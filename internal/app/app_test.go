package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

// What an earlier release has staged is found only under these names.
func TestTheDefaultStateDirNeverChanges(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "/state")
	for _, c := range []struct {
		options           map[string]string
		table, root, want string
	}{
		{map[string]string{"warehouse": "/wh"}, "", "", "1bb617884c81a62b"},
		{map[string]string{"warehouse": "file:///wh", "s3.endpoint": "e"}, "", "", "1bb617884c81a62b"},
		{map[string]string{"warehouse": "/wh"}, "", "/db/t/", "eccb41df660e8096"},
		{map[string]string{"warehouse": "/wh"}, "/wh/db.db/t", "", "1f65524ef610dc96"},
		{map[string]string{"warehouse": "s3://b/wh", "s3.endpoint": "http://e/", "s3.secret-key": "k"}, "", "", "45c74696ea5ccc7a"},
		{map[string]string{"metastore": "rest", "uri": "http://c/", "warehouse": "lake"}, "", "", "8ba8e2e982e4c07b"},
	} {
		a := &App{config: Config{Options: c.options, Table: c.table}}
		if got := a.TreeConfig(tree.Config{Writable: true, Root: c.root}).StateDir; got != "/state/paimonfs/staging-"+c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestATreeShowsTheHealthOfTheStores(t *testing.T) {
	a := must.Get(Open(t.Context(), Config{Options: map[string]string{"warehouse": t.TempDir()}}))
	defer a.Close()
	opened := must.Get(tree.Open(t.Context(), a.TreeConfig(tree.Config{})))
	defer opened.Close(t.Context())
	var text strings.Builder
	must.Succeed(t, opened.Copy(t.Context(), &text, "sys/status.json"))
	s := must.Get(status.Parse([]byte(text.String())))
	if s.Checked == nil || s.Catalog != nil || len(s.Storage.Backends) != 1 || !s.Storage.Backends[0].Healthy {
		t.Errorf("got %s", &text)
	}
}

func TestOpenWarnsOfWhatLooksWrong(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.MkdirAll(filepath.Join(dir, "db.db/t/schema"), 0o755))
	for _, c := range []struct{ below, option, want string }{
		{"", "case-sensitive", ""},
		{"", "s3.region", `the storage option "s3.region" has no effect`},
		{"db.db", "case-sensitive", "looks like a database"},
		{"db.db/t", "case-sensitive", "looks like a table"},
	} {
		var warnings string
		a := must.Get(Open(t.Context(), Config{
			Options: map[string]string{"warehouse": filepath.Join(dir, c.below), c.option: "true"},
			Warn:    func(message string) { warnings += message },
		}))
		must.Succeed(t, a.Close())
		if !strings.Contains(warnings, c.want) || (warnings == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, warnings)
		}
	}
}

func TestAMountMustNotHideWhatItNeeds(t *testing.T) {
	dir := t.TempDir()
	a := &App{config: Config{Options: map[string]string{"warehouse": "file:" + dir + "/data/wh"}, CacheSize: 1, CacheDir: dir + "/cache"}}
	for mountpoint, refused := range map[string]bool{"data": true, "data/wh": true, "cache": true, "state": true, "dat": false, "mnt": false} {
		if err := a.CheckMountpoint(filepath.Join(dir, mountpoint), dir+"/state/one"); (err != nil) != refused {
			t.Errorf("on %s: got %v", mountpoint, err)
		}
	}
}
