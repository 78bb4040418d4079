package refusal

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/setting"
)

func TestASettingIsSpelledWhenTheMessageIsRead(t *testing.T) {
	err := Errorf(syscall.EROFS, "%w; use %s or %s", fs.ErrPermission, setting.Writable, setting.StateDir)
	if got, want := err.Error(), "permission denied; use Writable or StateDir"; got != want {
		t.Errorf("with no spelling: %q, want %q", got, want)
	}
	setting.Spell(map[setting.Name]string{setting.Writable: "rw"})
	t.Cleanup(func() { setting.Spell(nil) })
	if got, want := err.Error(), "permission denied; use rw or StateDir"; got != want {
		t.Errorf("with a spelling: %q, want %q", got, want)
	}
	if !errors.Is(err, fs.ErrPermission) {
		t.Error("the cause is lost")
	}
}
