//go:build interop

package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestRsyncAndSQLiteReadOneSnapshot(t *testing.T) {
	t.Parallel()
	readWhileTheTableMoves(t, map[string]string{
		"rsync":   `rsync -a "$1/data.csv" $out; cat $out`,
		"sqlite3": `sqlite3 :memory: ".import --csv '$1/data.csv' t" '.headers on' '.separator ,' 'select * from t'`,
	})
}

// toolScript runs in a directory, with sources in $SRC.
const toolScript = `
cp $SRC/a.txt cp.txt; cp $SRC/big.bin cp.txt
cp -a $SRC/tree cp-a
cp $SRC/a.txt $WORK/moved; mv $WORK/moved mv.txt
echo one > shell.txt; echo two >> shell.txt; (echo three; echo four) >> shell.txt
touch touched; touch -d 2020-02-02 dated
dd if=$SRC/big.bin of=dd.bin bs=64k conv=fsync status=none
printf XY | dd of=dd.bin bs=1 seek=70000 conv=notrunc status=none
truncate -s 200000 sparse; echo end >> sparse
mkdir -p untarred unzipped; tar -C untarred -xf $SRC/tree.tar; unzip -qo $SRC/tree.zip -d unzipped
install -m 755 $SRC/a.txt installed
echo "a cat" >> sed.txt; sed -i s/cat/dog/ sed.txt
echo line >> vim.txt; vim -u NONE -i NONE -N -es --cmd 'set writebackup backupskip=' -c 'normal! oadded' -c wq vim.txt
rsync -a $SRC/tree/ rsynced/
echo draft > draft; mv draft final
`

func TestEverydayToolsLeaveWhatTheyWouldOnADisk(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t, "--allow-delete") // tar, unzip, install and mv remove a file before they replace it
	m.Shell(`mkdir -p $WORK/disk $WORK/src/tree/sub/deep; cd $WORK/src; echo alpha > a.txt; head -c 300000 /dev/urandom > big.bin
		cp a.txt big.bin tree/; cp a.txt 'tree/sub/with space é.txt'; cp a.txt tree/.env.backup; : > tree/sub/deep/empty
		touch -d '2021-03-04 05:06:07' tree/a.txt; tar -cf tree.tar tree; zip -qr tree.zip tree`)
	// The second round overwrites what the first has committed.
	for round := range 2 {
		for _, dir := range []string{"$WORK/disk", blobs} {
			m.Shell("SRC=$WORK/src; cd " + dir + toolScript)
		}
		want := readTree(t, m.Home+"/disk")
		sameFiles(t, "staged", readTree(t, m.Path(blobs)), want)
		m.Unmount()
		m.Restart()
		sameFiles(t, "committed", committed(t, warehouse, blobs), want)
		equal(t, "rows", strings.Count(m.Read("media/files/data.jsonl"), "\n"), len(want))
		equal(t, "a second rsync copies nothing", m.Shell("rsync -ai $WORK/src/tree/ "+blobs+"/rsynced/ | { grep '^>f' || true; }"), "")
		equal(t, "mtime", m.Shell("date -r "+blobs+"/cp-a/a.txt '+%F %T'"), "2021-03-04 05:06:07\n")
		m.Shell(fmt.Sprintf("echo round %d >> $WORK/src/a.txt; echo more >> $WORK/src/tree/big.bin", round))
	}
}

func TestReplacingByRenameNeedsNoAllowDelete(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	m.Shell("cd " + blobs + `; echo old | tee rsync sed vim > /dev/null; sync .; echo newer > $WORK/rsync
		rsync -a $WORK/rsync .; sed -i s/old/newer/ sed; vim -u NONE -i NONE -N -es --cmd 'set writebackup backupskip=' -c s/old/newer/ -c wq vim; sync .`)
	sameFiles(t, "committed", committed(t, warehouse, blobs), map[string]string{"rsync": "newer\n", "sed": "newer\n", "vim": "newer\n"})
}
