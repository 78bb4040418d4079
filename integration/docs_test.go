package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func readDoc(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("..", name))
	must.Succeed(t, err)
	return string(data)
}

// codeBlocks joins a document's blocks of one language.
func codeBlocks(t *testing.T, name, language string) string {
	return blocksIn(t, name, readDoc(t, name), language)
}

func blocksIn(t *testing.T, name, text, language string) string {
	var code strings.Builder
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		code.WriteString(block[1])
	}
	if code.Len() == 0 {
		t.Fatalf("%s has no %s block", name, language)
	}
	return code.String()
}

func mountDemo(t *testing.T) (m *mounttest.Mount, warehouse string) {
	warehouse = sampleWarehouse(t)
	return mounttest.Start(t, "--writable", "--allow-delete", "--list-data", "csv", warehouse), warehouse
}

func TestTheReadmesCommandsRun(t *testing.T) {
	t.Parallel()
	m, _ := mountDemo(t)
	output := m.Shell("exec 2>&1; " + strings.ReplaceAll(codeBlocks(t, "README.md", "sh"), "/tmp/paimonfs-demo", m.Dir))
	contains(t, "the output", output, "id,amount\n", "901,Ada,London,2026-01-31\n", "hello.txt,6,")
	equal(t, "the daemon's exit status", m.Wait(), 0)
}

func TestTheLoadingPagesCommandsRun(t *testing.T) {
	t.Parallel()
	m, warehouse := mountDemo(t)
	output := m.Shell("exec 2>&1; WAREHOUSE=" + warehouse + "\n" + codeBlocks(t, "docs/loading.md", "sh"))
	contains(t, "the output", output, "901,Ada,London,2026-01-31\n", "\nspiral.png\n")
}

func TestEveryPromiseNamesATest(t *testing.T) {
	t.Parallel()
	var sources strings.Builder
	must.Succeed(t, filepath.WalkDir("..", func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".tools" {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			sources.WriteString(readDoc(t, strings.TrimPrefix(path, "../")))
		}
		return err
	}))
	promises := slices.DeleteFunc(strings.Split(readDoc(t, "docs/semantics.md"), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "| ") || strings.HasPrefix(line, "| Promise")
	})
	if len(promises) == 0 {
		t.Fatal("no promises were found")
	}
	for _, promise := range promises {
		tests := regexp.MustCompile(`Test\w+`).FindAllString(promise, -1)
		if tests == nil || slices.ContainsFunc(tests, func(name string) bool { return !strings.Contains(sources.String(), "func "+name+"(") }) {
			t.Errorf("this promise names no test, or one that is gone: %s", promise)
		}
	}
}
