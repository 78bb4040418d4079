//go:build compat && interop

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var (
	commandLine = regexp.MustCompile(`(?m)^   ([a-z]+(?:, [a-z]+)*)  `)
	flagLine    = regexp.MustCompile(`(?m)^   (--.*?)  +(.*)$`)
	flagName    = regexp.MustCompile(`(--?[a-z][a-z-]*)( [a-zA-Z])?`)
	flagDefault = regexp.MustCompile(`\(default: (.*)\)$`)
)

// usage is what a script can depend on in a flag.
type usage struct {
	takesValue   bool
	defaultValue string
}

func flagsOf(t *testing.T, command ...string) map[string]usage {
	flags := map[string]usage{}
	for _, line := range flagLine.FindAllStringSubmatch(mounttest.MustRun(t, append(command, "--help")...), -1) {
		for _, name := range flagName.FindAllStringSubmatch(line[1], -1) {
			flags[name[1]] = usage{name[2] != "", flagDefault.FindString(line[2])}
		}
	}
	return flags
}

func TestReleasedCommandsKeepTheirFlags(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		var help string
		r.do(func() { help = mounttest.MustRun(t, "--help") })
		_, list, _ := strings.Cut(help, "COMMANDS:")
		commands := [][]string{nil}
		for _, line := range commandLine.FindAllStringSubmatch(list, -1) {
			if !strings.HasPrefix(line[1], "help") {
				commands = slices.AppendSeq(commands, slices.Chunk(strings.Split(line[1], ", "), 1))
			}
		}
		if len(commands) == 1 {
			t.Fatalf("no commands were found in:\n%s", help)
		}
		for _, command := range commands {
			released, today := both(r, func() map[string]usage { return flagsOf(t, command...) })
			if len(released) == 0 {
				t.Errorf("no flags were found for %s", command)
			}
			for name, was := range released {
				if is, kept := today[name]; !kept || is != was {
					t.Errorf("%s %s was %+v; kept: %t, as %+v", command, name, was, kept, is)
				}
			}
		}
	})
}

// timestamps differ from run to run.
var timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// keepsOutput checks that today's output has the lines of the release's, in their order. It may have more.
func keepsOutput(t *testing.T, released, today string) {
	t.Helper()
	if released == "" {
		t.Error("the release printed nothing")
	}
	rest := slices.Collect(strings.Lines(timestamps.ReplaceAllString(today, "TIME")))
	for line := range strings.Lines(timestamps.ReplaceAllString(released, "TIME")) {
		i := slices.Index(rest, line)
		if i < 0 {
			t.Fatalf("today's output lacks %q.\nThe release's:\n%s\nToday's:\n%s", line, released, today)
		}
		rest = rest[i+1:]
	}
}

func TestReleasedCommandLinesDoTheSame(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		released, today := both(r, func() string {
			dir := t.TempDir()
			t.Cleanup(func() { mounttest.Run(t, "unmount", filepath.Join(dir, "mnt")) })
			result := mounttest.Exec(t, t.TempDir(), dir, "bash", must.Get(filepath.Abs("testdata/session.sh")), r.demoWarehouse(t))
			if result.Code != 0 {
				t.Fatalf("the session with %s: %s", mounttest.Program, result)
			}
			return result.Stdout
		})
		keepsOutput(t, released, today)
	})
}

// blocks joins the code blocks of one language in a document of the release.
func (r release) blocks(t *testing.T, document, language string) string {
	var code strings.Builder
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(must.Get(os.ReadFile(r.source(document))), -1) {
		code.Write(block[1])
	}
	if code.Len() == 0 {
		t.Fatalf("%s has no %s block", document, language)
	}
	return code.String()
}

// The documents are about the demo, so each program runs them on its own sample tables.
func TestReleasedRecipesDoTheSame(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for name, run := range map[string]func(t *testing.T, m *mounttest.Mount, warehouse string) string{
			"README": func(t *testing.T, m *mounttest.Mount, _ string) string {
				output := m.Shell("exec 2>$WORK/stderr; trap 'cat $WORK/stderr' ERR\n" +
					strings.ReplaceAll(r.blocks(t, "README.md", "sh"), "/tmp/paimonfs-demo", m.Dir))
				if code := m.Wait(); code != 0 {
					t.Errorf("the daemon's exit status is %d", code)
				}
				return output
			},
			"shell recipes": func(t *testing.T, m *mounttest.Mount, warehouse string) string {
				return m.Shell("exec 2>$WORK/stderr; trap 'cat $WORK/stderr' ERR; OUT=$WORK/out WAREHOUSE=" + warehouse + "; mkdir $OUT\n" +
					r.blocks(t, "docs/recipes.md", "sh") + "cd $OUT; find . -type f | sort; paimonfs ls -w $WAREHOUSE media/backup/blobs")
			},
			"Python recipes": func(t *testing.T, m *mounttest.Mount, _ string) string {
				script := filepath.Join(m.Home, "recipes.py")
				must.Succeed(t, os.WriteFile(script, []byte("import os, sys\nos.chdir(sys.argv[1])\n"+r.blocks(t, "docs/recipes.md", "python")), 0o644))
				// DuckDB gives groups in any order.
				return strings.Join(slices.Sorted(strings.Lines(string(harness.Python(t, script, m.Dir)))), "")
			},
		} {
			t.Run(name, func(t *testing.T) {
				released, today := both(r, func() string {
					warehouse := demoWarehouse(t)
					return run(t, mounttest.Start(t, "--writable", "--allow-delete", "--list-data", "csv", warehouse), warehouse)
				})
				keepsOutput(t, released, today)
			})
		}
	})
}
