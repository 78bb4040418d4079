package integration

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

const labelsOfPictures = "db/pictures/select/name,label,score"

func pictureTable(t *testing.T) (m *mounttest.Mount, blobFiles func() []string) {
	warehouse := t.TempDir()
	must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "pictures"},
		committest.Schema("name STRING", "label STRING", "score INT", "data BLOB")))
	return mounttest.Start(t, "--writable", warehouse), func() []string {
		return must.Get(filepath.Glob(filepath.Join(warehouse, "db.db/pictures/*/*.blob")))
	}
}

func TestUpdateLabelsFilesWithoutCopyingThem(t *testing.T) {
	t.Parallel()
	m, blobFiles := pictureTable(t)
	// No sync comes between the pictures and their labels.
	m.Shell(`cd db/pictures; for f in a b c; do echo $f > blobs/$f; done; printf 'Label,name\ncat,a\ndog,c\n' > update/labels.csv; sync update`)
	equal(t, "the rows", rowsOf(m, labelsOfPictures), "a,cat, b,, c,dog,")
	before := blobFiles()
	m.Shell(`cd db/pictures; echo '{"name": "a", "score": 7}' > update/scores.jsonl; sync update`)
	equal(t, "after another column", rowsOf(m, labelsOfPictures), "a,cat,7 b,, c,dog,")
	equal(t, "by label", m.Shell("cat db/pictures/by/label/dog/c"), "c\n")
	if len(before) == 0 || !slices.Equal(blobFiles(), before) {
		t.Errorf("the blob files were %v, and are %v", before, blobFiles())
	}

	failing(m, `printf 'name,label\nb,cat\nmissing,cat\n' | tee db/pictures/update/typo.csv`)
	contains(t, "the note", m.Read("db/pictures/rejected/typo.csv.error"), "line 3", `"missing"`)
	m.Sync()
	equal(t, "after an unknown name", rowsOf(m, labelsOfPictures), "a,cat,7 b,, c,dog,")
}

func TestAnAttributeSetsItsColumn(t *testing.T) {
	t.Parallel()
	m, blobFiles := pictureTable(t)
	a, b := m.Path("db/pictures/blobs/a"), m.Path("db/pictures/blobs/b")
	set := func(path, column, value string) error {
		return unix.Setxattr(path, "user.paimon."+column, []byte(value), 0)
	}
	get := func(path, column string) string {
		value := make([]byte, 100)
		return string(value[:must.Get(unix.Getxattr(path, "user.paimon."+column, value))])
	}
	must.Succeed(t, errors.Join(os.WriteFile(a, []byte("a"), 0o644), os.WriteFile(b, []byte("b"), 0o644), set(a, "label", "cat"), set(a, "score", " 07")))
	equal(t, "before the commit", get(a, "label")+get(a, "score"), "cat7")
	m.Signal(syscall.SIGKILL)
	m.Restart()
	m.Sync()
	equal(t, "the rows", rowsOf(m, labelsOfPictures), "a,cat,7 b,,")

	before := blobFiles()
	must.Succeed(t, errors.Join(set(b, "label", ""), unix.Removexattr(a, "user.paimon.score"), set(a, "name", "a")))
	fails(t, "a bad value", set(a, "score", "high"), syscall.EINVAL)
	fails(t, "an unknown column", set(a, "colour", "red"), syscall.ENOTSUP)
	fails(t, "the name", set(a, "name", "z"), syscall.ENOTSUP)
	fails(t, "XATTR_CREATE", unix.Setxattr(a, "user.paimon.label", []byte("x"), unix.XATTR_CREATE), syscall.EEXIST)
	fails(t, "removing a NULL", unix.Removexattr(a, "user.paimon.score"), syscall.ENODATA)
	m.Sync()
	equal(t, "the rows after the changes", rowsOf(m, labelsOfPictures), `a,cat, b,"",`)
	equal(t, "after the commit", get(a, "label")+m.Read("db/pictures/blobs/a"), "cata")
	if !slices.Equal(blobFiles(), before) {
		t.Errorf("the blob files were %v, and are %v", before, blobFiles())
	}
	m.Shell(`paimonfs alter -w "$(grep -oP '(?<=^warehouse=).*' sys/catalog_options)" db.pictures --add-column 'colour STRING' 2>&1`)
	must.Succeed(t, set(a, "colour", "red"))
	m.Shell("cd db/pictures/blobs; cp -a a copy; sync .")
	equal(t, "the label of a copy", get(m.Path("db/pictures/blobs/copy"), "label"), "cat")
}
