package mountpoint

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAHelperThatCannotWorkIsDiagnosed(t *testing.T) {
	dir := t.TempDir()
	wantError := func(want string) {
		t.Helper()
		if _, err := findHelper([]string{dir}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantError("not installed")
	if err := os.WriteFile(dir+"/fusermount3", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	wantError("cannot run " + dir)
	if err := os.Chmod(dir+"/fusermount3", 0o755); err != nil {
		t.Fatal(err)
	}
	if path, err := findHelper([]string{dir}); err != nil || !strings.Contains(diagnoseHelper(path), "not setuid") {
		t.Errorf("got %q, %v", diagnoseHelper(path), err)
	}
}

func TestAnExplanationIsOneLine(t *testing.T) {
	cause := errors.New("fusermount exited with code 256" + "\n")
	if err := Explain("/mnt", false, cause); strings.Contains(err.Error(), "\n") || !errors.Is(err, cause) {
		t.Errorf("got %q", err)
	}
}
