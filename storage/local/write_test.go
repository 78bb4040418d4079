package local

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

// claimAndMove is what runs on NFS.
func TestClaimAndMove(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Mkdir("dir", 0o777), os.Mkdir("empty", 0o777),
		os.WriteFile("dir/x", nil, 0o666), os.WriteFile("file", nil, 0o666), os.WriteFile("taken", nil, 0o666))
	if err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{"dir", "file"} {
		for _, to := range []string{"empty", "taken"} {
			if err := claimAndMove(from, to); !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s onto %s: %v", from, to, err)
			}
		}
		if err := claimAndMove(from, from+"2"); err != nil {
			t.Error(err)
		}
	}
	for name, want := range map[string]bool{"dir2/x": true, "file2": true, "dir": false, "file": false} {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("stat %s: %v", name, err)
		}
	}
}
