//go:build interop

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

// slowRsync takes long enough for its first files to be committed before it deletes.
const slowRsync = `head -c 40000 /dev/zero > $WORK/src/$last; rsync -a --bwlimit=10 `

func TestRsyncDeletesNothingThatItHasCopied(t *testing.T) {
	t.Parallel()
	m, _ := spellingTables(t)
	for table, paths := range map[string]string{
		"named":  `'PROGRA~1' 'DIR~1/f' plain '~7' 'a%7E1' 'a~1'`,
		"parted": `'p=10:30/f~1' 'p=11%3A30/f' 'p=a=b#c/f' 'p=50%/f' 'p=a%2Fb/f'`,
	} {
		m.Shell(`rm -rf $WORK/src; mkdir $WORK/src; cd $WORK/src; for f in ` + paths + `; do mkdir -p "$(dirname "$f")"; echo "$f" > "$f"; done`)
		for _, when := range []string{"after", "delay", "during", "after"} {
			m.Shell("rsync -a --delete-" + when + " $WORK/src/ db/" + table + "/blobs/; sync .; diff -r $WORK/src db/" + table + "/blobs")
			m.Unmount()
			m.Restart()
		}
	}
}

func TestRsyncCannotDeleteAFileUnderItsOtherName(t *testing.T) {
	t.Parallel()
	m, _ := spellingTables(t)
	m.Shell(`cd db; mkdir named/blobs/d~1 parted/blobs/p=10:30; echo kept | tee named/blobs/d~1/f parted/blobs/p=10:30/f; sync .`)
	for _, c := range []struct{ table, path, before string }{
		{"named", "d%7E1/f", "rsync -a "},
		{"parted", "p=10%3A30/f", "rsync -a "},
		{"nameless", "f", "last=z; " + slowRsync},
	} {
		m.Shell(`rm -rf $WORK/src; mkdir -p $WORK/src/$(dirname ` + c.path + `); echo kept > $WORK/src/` + c.path)
		for _, when := range []string{"after", "delay"} {
			blobs := "db/" + c.table + "/blobs/"
			out := m.Shell(c.before + "--delete-" + when + " $WORK/src/ " + blobs + " 2>&1 || echo status $?; sync .; cat " + blobs + c.path)
			contains(t, c.path+" "+when, out, "Operation not permitted", "status 23\nkept\n")
		}
		// The remedy.
		m.Shell("rsync -a --delete-before $WORK/src/ db/" + c.table + "/blobs/; sync .; cmp {$WORK/src,db/" + c.table + "/blobs}/" + c.path)
	}
	contains(t, "sys/errors", m.Read("sys/errors"), "--delete-before")
}

func TestTwoSourcesNeverBecomeOneFileInSilence(t *testing.T) {
	t.Parallel()
	m, _ := spellingTables(t)
	m.Shell(`cd db/named/blobs; for f in r c s; do echo tilde > $f~1; done; sync .; mkdir $WORK/a; echo percent | tee $WORK/a/r%7E1 $WORK/c%7E1
		rsync -a $WORK/a/ .; cp $WORK/c%7E1 .; echo percent > s%7E1; sync .`)
	equal(t, "values", m.Shell("cd db/named/blobs; cat {r,c,s}{~1,%7E1}"), strings.Repeat("tilde\npercent\n", 3))

	for i, copy := range []string{"rsync -a $WORK/b/ .", "cp -r $WORK/b/. ."} {
		out := m.Shell(fmt.Sprintf(`rm -rf $WORK/b; mkdir -p $WORK/b/p=%d{:,%%3A}30; echo 1 > $WORK/b/p=%[1]d:30/f; echo 22 > $WORK/b/p=%[1]d%%3A30/f
			cd db/parted/blobs; %s 2>&1 || echo failed`, i, copy))
		contains(t, copy, out, "Operation not permitted", "failed")
	}
	contains(t, "sys/errors", m.Read("sys/errors"), "another spelling of its directory")
}

func TestAGitRepositoryOutlastsTheMount(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t, "--allow-delete")
	const git = "git -c user.name=a -c user.email=a@example.com -c core.fileMode=false -C " + blobs + " "
	m.Shell(git + "init -q; echo 1 > " + blobs + "/f; " + git + "add f; " + git + "commit -qm one; " + git + "pack-refs --all")
	m.Unmount()
	m.Restart()
	equal(t, "the log", m.Shell(git+"fsck --no-progress; "+git+"log --format=%s"), "one\n")
	mounttest.MustRun(t, "sync", m.Dir)
}

func TestASecondRsyncCopiesOnlyThePartitionThatChanged(t *testing.T) {
	t.Parallel()
	for layout, source := range map[string]string{"csv": "./", "tree": "--modify-window=-1 --relative partitions/*/data.csv"} {
		d := newDays(t, 4, 100)
		m := mounttest.Start(t, "--layout", layout, d.warehouse)
		mirror := "cd db/t; rsync -a --delete --out-format=%n " + source + " $WORK/mirror/ | grep -v '^deleting\\|^created\\|/$'; chmod -R u+w $WORK/mirror"
		equal(t, "files copied at first", len(strings.Fields(m.Shell(mirror))), 4)
		m.Unmount()
		d.append(t, 2, 1)
		m.Restart()
		copied := strings.Fields(m.Shell(mirror))
		if len(copied) != 1 || m.Shell("cut -d, -f1 $WORK/mirror/"+copied[0]+" | uniq") != "day\n2\n" {
			t.Errorf("--layout %s: it copied %q", layout, copied)
		}
		equal(t, "renders", m.Count("renders.started"), 1)
		equal(t, "the mirror", m.Shell("find $WORK/mirror -type f | sort | xargs awk 'NR == 1 || FNR > 1'"), d.csv(t))
	}
}
