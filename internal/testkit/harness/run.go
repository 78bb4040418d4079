//go:build interop

package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// runLimit ends a program that hangs, well before the test binary's own timeout.
const runLimit = 8 * time.Minute

// moduleRoot is found before any test can change the directory. Under -trimpath the sources' paths do not tell it.
var moduleRoot = filepath.Dir(strings.TrimSpace(string(must.Get(exec.Command("go", "env", "GOMOD").Output()))))

// Path returns the absolute path of a file, given its path from the module's root.
func Path(elements ...string) string {
	return filepath.Join(moduleRoot, filepath.Join(elements...))
}

var setup = sync.OnceValue(func() error {
	if output, err := exec.Command(Path("internal", "testkit", "harness", "setup.sh")).CombinedOutput(); err != nil {
		return fmt.Errorf("setup.sh: %w\n%s", err, output)
	}
	return nil
})

// Setup installs the tools unless they are up to date.
func Setup(t testing.TB) {
	t.Helper()
	if err := setup(); err != nil {
		t.Fatal(err)
	}
}

// JavaCommand returns the command that runs a class of java/, in UTC and UTF-8.
// It is killed when the test ends.
func JavaCommand(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	return javaCommand(t, []string{Path(".tools", "classes"), Path(".tools", "jars", "*")}, class, args...)
}

// CatalogCommand is JavaCommand with the client that a catalog of these options needs.
func CatalogCommand(t testing.TB, catalog map[string]string, class string, args ...string) *exec.Cmd {
	t.Helper()
	if catalog["metastore"] != "hive" && catalog["metastore"] != "jdbc" {
		return JavaCommand(t, class, args...)
	}
	install(t, "metastores")
	return javaCommand(t, []string{Path(".tools", "classes"), Path(".tools", "jars", "*"), Path(".tools", "metastores", "*")}, class, args...)
}

func javaCommand(t testing.TB, classPath []string, class string, args ...string) *exec.Cmd {
	t.Helper()
	return command(t, "java", append([]string{
		// These runs are short, so start-up matters more than peak speed.
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx2g",
		"-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-cp", strings.Join(classPath, string(os.PathListSeparator)), class,
	}, args...))
}

// PythonCommand is JavaCommand for a script of python/, or one at an absolute path.
func PythonCommand(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	if !filepath.IsAbs(script) {
		script = Path("internal", "testkit", "harness", "python", script)
	}
	return command(t, Path(".tools", "venv", "bin", "python"), append([]string{"-B", script}, args...))
}

func command(t testing.TB, program string, args []string) *exec.Cmd {
	t.Helper()
	Setup(t)
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true")
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Java runs a class of java/ and returns its standard output.
func Java(t testing.TB, class string, args ...string) []byte {
	t.Helper()
	return Output(t, JavaCommand(t, class, args...))
}

// Python runs a script and returns its standard output.
func Python(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	return Output(t, PythonCommand(t, script, args...))
}

// Output runs a command and returns its standard output. If it fails, so does
// the test, with the command's standard error.
func Output(t testing.TB, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output
}
