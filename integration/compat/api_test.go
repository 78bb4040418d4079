//go:build compat && interop

package compat

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
)

const module = "github.com/paimonfs/paimonfs"

// ofTestSupport matches apidiff's lines about integration/, which is no part of the API. It leaves out internal/ itself.
var ofTestSupport = regexp.MustCompile(`^- (\./|package ` + module + `/)integration\b`)

func TestTheReleasedGoAPIIsKept(t *testing.T) {
	apidiff := func(t *testing.T, dir string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), harness.Path(".tools", "compat", "apidiff"), append([]string{"-m"}, args...)...)
		cmd.Dir = dir
		return string(harness.Output(t, cmd))
	}
	eachRelease(t, func(t *testing.T, r release) {
		released := filepath.Join(t.TempDir(), "api")
		apidiff(t, r.source(), "-w", released, module)
		// apidiff exits with 0 whatever it finds.
		for line := range strings.Lines(apidiff(t, harness.Path(), "-incompatible", released, module)) {
			if !ofTestSupport.MatchString(line) {
				t.Error(strings.TrimSpace(line))
			}
		}
	})
}
