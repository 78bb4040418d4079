//go:build flink && interop

package harness

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// FlinkCommand returns the command that runs flink/FlinkSql.java on a local warehouse.
func FlinkCommand(t testing.TB, warehouse string) *exec.Cmd {
	t.Helper()
	install(t, "flink")
	classPath := []string{Path(".tools", "flink"), Path(".tools", "flink", "*"), Path(".tools", "flink", "pyflink", "lib", "*")}
	for _, jars := range []string{"hadoop-*", "commons-logging-*"} { // the connector has a Paimon of its own
		classPath = append(classPath, must.Get(filepath.Glob(Path(".tools", "jars", jars)))...)
	}
	cmd := javaCommand(t, classPath, "FlinkSql", warehouse)
	cmd.Args = slices.Insert(cmd.Args, 1, "-Djava.io.tmpdir="+t.TempDir(),
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED")
	return cmd
}
