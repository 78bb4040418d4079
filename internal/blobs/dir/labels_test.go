package blobdir

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func (w *world) label(path, column, value string) {
	w.t.Helper()
	w.check(w.file(path).SetXattr(w.ctx, "user.paimon."+column, []byte(value)))
}

func TestLabelsFollowTheirFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.write("a", "1", "b", "2", "c", "3")
	w.sync()
	w.write(".c.tmp", "three")
	w.label(".c.tmp", "label", "replaced")
	w.label("a", "label", "renamed")
	w.label("b", "label", "overwritten")
	w.check(w.rename(".c.tmp", "c"))
	w.check(w.rename("a", "z"))
	w.write("b", "two")
	w.crash()
	w.commits(files{"z": "1", "b": "two", "c": "three"})
	w.hasRows("name label", "z renamed", "b overwritten", "c replaced")
	w.endsClean()
}

func TestALabelOfAnArraysFileIsItsRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("name STRING", "label STRING", "data "+blobArray))
	w.write("r/a", "1", "r/b", "2")
	w.label("r/b", "label", "first")
	w.label("r/a", "label", "second")
	w.sync()
	w.hasRows("name label", "r second")
	w.label("r/0001", "label", "third")
	w.commits(files{"r/0000": "1", "r/0001": "2"})
	w.hasRows("name label", "r third")
}

func TestLabelsOfALostSnapshotAreCommittedAgain(t *testing.T) {
	for _, crashes := range []bool{true, false} {
		t.Run(fmt.Sprint("crash=", crashes), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, blobTable("name STRING", "label STRING", "score INT", "data BLOB"))
			w.write("a", "1")
			w.check(w.outbox.Settle(w.ctx))
			w.label("a", "label", "old")
			w.label("a", "score", "1")
			w.sync()
			w.label("a", "label", "new")
			w.sync()
			if w.loseSnapshots(2); crashes {
				w.crash()
			}
			w.check(w.outbox.Settle(w.ctx))
			w.hasRows("name label score", "a new 1")
		})
	}
}

func TestALabelOfAReplacedFileIsSetAside(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.write("a", "1")
	w.check(w.outbox.Settle(w.ctx))
	w.label("a", "label", "cat")
	w.refused(w.file("a").SetXattr(w.ctx, "user.paimon.label", []byte("\xff")), syscall.EILSEQ, "UTF-8")
	w.refused(w.file("a").SetXattr(w.ctx, "user.paimon.data", []byte("x")), syscall.ENOTSUP, "BLOB")
	other := w.beside()
	other.write("a", "another picture")
	other.sync()
	if err := w.outbox.Sync(w.ctx); err == nil || !strings.Contains(err.Error(), `column "label" was to be "cat"`) {
		t.Errorf("sync gave %v", err)
	}
	w.hasRows("name label", "a -")
}
