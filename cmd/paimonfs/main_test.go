package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// isolate keeps a test from the user's cache and state.
func isolate(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
}

// paimonfs runs a command line, whose words are split at spaces, in this process.
func paimonfs(t *testing.T, line string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	code = run(t.Context(), strings.Fields("paimonfs "+line), strings.NewReader(""), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestUsageErrors(t *testing.T) {
	isolate(t)
	warehouse := t.TempDir()
	for line, want := range map[string]string{
		"mont":                                `there is no command "mont"; did you mean "mount"?`,
		"help frobnicate":                     "see paimonfs --help",
		"mount --writeable W m":               "did you mean --writable?",
		"ls --frobnicate":                     "see paimonfs ls --help",
		"mount --ttl 5 W m":                   "--ttl takes a number with a unit",
		"mount":                               "usage: paimonfs mount [flags] [WAREHOUSE] MOUNTPOINT",
		"mount --allow-delete W m":            "--allow-delete needs --writable",
		"mount --hold-finder-files W m":       "--hold-finder-files needs --writable",
		"mount --writable --layout raw W m":   "always read-only",
		"mount --table t W m":                 "either a warehouse or --table",
		"ls":                                  "no warehouse is given",
		"ls -w":                               "needs an argument",
		"ls --table t --root db":              "use --root DB/TABLE alone",
		"ls --table t -o metastore=REST":      "with no catalog",
		"ls -w W -o novalue":                  "-o: ",
		"ls -w W --memory 1k":                 "--memory must be at least 16 MiB",
		"ls -w W --cache-size big":            "--cache-size: ",
		"ls -w W --list-data doc":             `there is no format "doc"`,
		"ls -w W --layout flat":               "--layout is tree, raw, csv",
		"ls -w W --writer-zone Mars/Olympus":  "--writer-zone: ",
		"ls -w W --log-level loud":            "--log-level is debug",
		"ls -w W --log-format xml":            "--log-format is text or json",
		"create -w W .t":                      "is not DB or DB.TABLE",
		"create -w W --array db":              "name it as DB.TABLE",
		"create -w W db.t --primary-key a":    "--primary-key needs --from",
		"create -w W db --from a.csv":         "name it as DB.TABLE",
		"create -w W db.t --from - --dry-run": "give --format",
		"create -w W db.t --from - --dry-run --format x.csv": "--format is csv",
		"create -w W db.t --from a.csv --dry-run --as odd":   "--as: ",
		"alter -w W db.t":                     "nothing to change",
		"alter -w W db --set a=b":             "is not DB.TABLE",
		"alter -w W db.t --set a":             "KEY=VALUE",
		"alter -w W db.t --set a=1 --set a=2": "twice",
		"alter -w W db.t --add-column label":  "not a name and a type",
		"tag -w W db.t v1":                    "create|delete DB.TABLE NAME",
		"tag -w W drop db.t v1":               "create or delete",
		"branch -w W delete db.t b --tag v1":  "goes with create",
		"rename -w W a b":                     "can rename only tables",
	} {
		code, stdout, stderr := paimonfs(t, strings.ReplaceAll(line, " W", " "+warehouse))
		if code != exitUsage || stdout != "" || !strings.HasPrefix(stderr, "paimonfs: ") || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, output %q, errors %q; want %q", line, code, stdout, stderr, want)
		}
	}
}

func TestAFailureIsOneLineWithNoSecret(t *testing.T) {
	isolate(t)
	warehouse := t.TempDir()
	for line, want := range map[string]string{
		"ls -w W nothing":                        "nothing: no such file or directory",
		"cat -w W sys":                           "sys: is a directory",
		"ls -w W -o metastore=glue":              `metastore "glue" is not supported; it can be filesystem, hive, jdbc or rest`,
		"ls -w W -o token=hunter2abc hunter2abc": "******: no such file or directory",
		"drop -w W db":                           "nothing was dropped; answer y, or pass --yes",
	} {
		code, _, stderr := paimonfs(t, strings.ReplaceAll(line, " W", " "+warehouse))
		if code != exitFailure || !strings.HasSuffix(stderr, "paimonfs: "+want+"\n") || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: status %d, errors %q; want %q", line, code, stderr, want)
		}
	}
}

func TestHelpNamesEachCommandAndFlag(t *testing.T) {
	_, top, _ := paimonfs(t, "--help")
	for _, command := range newProgram().VisibleCommands() {
		code, help, _ := paimonfs(t, command.Name+" argument --help")
		if code != 0 || !strings.Contains(top, command.Usage) || !strings.Contains(help, "Example") {
			t.Errorf("%s: status %d, and this help:\n%s", command.Name, code, help)
		}
		for _, flag := range command.VisibleFlags() {
			if !strings.Contains(help, "--"+flag.Names()[0]) {
				t.Errorf("the help of %s lacks --%s", command.Name, flag.Names()[0])
			}
		}
	}
	if code, help, _ := paimonfs(t, ""); code != exitUsage || help != top {
		t.Errorf("with no command: status %d, and %q", code, help)
	}
}

func TestFlagsMayFollowArguments(t *testing.T) {
	for line, want := range map[string]string{
		"p ls a -l -w wh b":  "p ls -l -w wh -- a b",
		"p ls a --root=db":   "p ls --root=db -- a",
		"p cat -w wh -- -l":  "p cat -w wh -- -l",
		"p put - -o k=v dir": "p put -o k=v -- - dir",
		"p unknown a -l":     "p unknown a -l",
	} {
		if got := strings.Join(flagsFirst(newProgram(), strings.Fields(line)), " "); got != want {
			t.Errorf("%q becomes %q, want %q", line, got, want)
		}
	}
}

func TestEachSettingIsSpelledAsAFlagOfMount(t *testing.T) {
	for name, spelling := range flagOf {
		if !slices.ContainsFunc(mountFlags(), func(flag cli.Flag) bool { return "--"+flag.Names()[0] == spelling }) {
			t.Errorf("there is no flag %s, for %s", spelling, string(name))
		}
	}
}

func TestMessagesOfOtherPackagesNameFlags(t *testing.T) {
	isolate(t)
	warehouse := t.TempDir()
	for _, name := range []string{"db", "db.t"} {
		if code, _, stderr := paimonfs(t, "create -w "+warehouse+" "+name); code != 0 {
			t.Fatal(stderr)
		}
	}
	if _, readme, _ := paimonfs(t, "cat db/t/README -w "+warehouse); !strings.Contains(readme, "On a mount with --writable,") {
		t.Errorf("the README is %q", readme)
	}
	if _, _, stderr := paimonfs(t, "ls -w "+warehouse+"/db.db"); !strings.Contains(stderr, "with --root DB for") {
		t.Errorf("the warning is %q", stderr)
	}
}

func TestAMisspeltTableOptionHasAWarning(t *testing.T) {
	isolate(t)
	warehouse := t.TempDir()
	paimonfs(t, "create -w "+warehouse+" db")
	paimonfs(t, "create -w "+warehouse+" db.t")
	alter := "alter -w " + warehouse + " db.t --set "
	if code, _, stderr := paimonfs(t, alter+"snapshot.time-retaind=7d"); code != 0 || !strings.Contains(stderr, `"snapshot.time-retained"?`) {
		t.Errorf("exit %d: %q", code, stderr)
	}
	if code, _, stderr := paimonfs(t, alter+"snapshot.num-retained.min=3 --set team=sales"); code != 0 || stderr != "" {
		t.Errorf("exit %d: %q", code, stderr)
	}
}
