package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func captureLog(t *testing.T) *strings.Builder {
	var log strings.Builder
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return &log
}

func TestFailGivesTheErrnoAndReportsTheCause(t *testing.T) {
	x, log := openTree(t, t.TempDir(), Config{}), captureLog(t)
	live := t.Context()
	interrupted, cancel := context.WithCancel(live)
	cancel()
	for i, c := range []struct {
		ctx      context.Context
		err      error
		errno    syscall.Errno
		reported bool
	}{
		{live, nil, 0, false},
		{live, refusal.ErrNotFound, syscall.ENOENT, false},
		{live, nearMiss("there is another"), syscall.ENOENT, true},
		{live, fmt.Errorf("a data file: %w", fs.ErrNotExist), syscall.EIO, true},
		{live, fs.ErrPermission, syscall.EACCES, true},
		{live, catalog.ErrDenied, syscall.EACCES, true},
		{live, refusalOf(catalog.ErrExists), syscall.EEXIST, false},
		{live, refusal.Errorf(syscall.ESTALE, "replaced"), syscall.ESTALE, false},
		{live, context.Canceled, syscall.EIO, true},
		{interrupted, context.Canceled, syscall.EINTR, false},
		{interrupted, ErrReadOnly, syscall.EROFS, true},
	} {
		path := fmt.Sprint("case-", i)
		errno := x.Fail(c.ctx, "read", func() string { return path }, c.err)
		sentence := "cannot read /" + path + ": "
		listed, logged := strings.Contains(x.read("sys/errors"), sentence), strings.Contains(log.String(), sentence)
		if errno != c.errno || listed != c.reported || logged != c.reported {
			t.Errorf("%v: errno %d, in sys/errors %v, in the log %v; want %d and %v", c.err, errno, listed, logged, c.errno, c.reported)
		}
	}
}

func TestAFailureByPathIsRecordedButNotLogged(t *testing.T) {
	warehouse := sampleWarehouse(t)
	must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "shop.db/orders/dt=2026-01-30")))
	must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "media.db/photos/manifest")))
	x, log := openTree(t, warehouse, Config{}), captureLog(t)

	wantRefusal(t, "a lost data file", x.Copy(t.Context(), io.Discard, "shop/orders/data.csv"), syscall.EIO, "shop/orders/data.csv: ")
	wantRefusal(t, "a directory", x.Copy(t.Context(), io.Discard, "shop"), syscall.EISDIR, "shop: is a directory")
	_, err := x.List(t.Context(), "media/photos/blobs")
	wantRefusal(t, "a lost manifest", err, syscall.EIO, "media/photos/blobs: ")
	_, err = x.Walk(t.Context(), "shop/orders/README/x")
	wantRefusal(t, "a path through a file", err, syscall.ENOTDIR, "shop/orders/README/x: not a directory")

	for _, want := range []string{"read /shop/orders/data.csv", "read /shop", "list /media/photos/blobs", "look up /shop/orders/README/x"} {
		if got := x.read("sys/errors"); !strings.Contains(got, "cannot "+want+": ") {
			t.Errorf("sys/errors lacks %q:\n%s", want, got)
		}
	}
	if log.Len() > 0 {
		t.Errorf("the log has %s", log)
	}
}

func TestARepeatedFailureIsCountedAndSeldomLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, log := openTree(t, t.TempDir(), Config{}), captureLog(t)
		for _, step := range []struct {
			after  time.Duration
			logged int
		}{{0, 1}, {relogAfter, 1}, {time.Second, 2}} {
			time.Sleep(step.after)
			x.Report("read", "a", errors.New("broken"))
			if got := strings.Count(log.String(), "\n"); got != step.logged {
				t.Errorf("after %v more, the log has %d lines, want %d", step.after, got, step.logged)
			}
		}
		if got, want := x.read("sys/errors"), "2000-01-01T00:00:11Z cannot read /a: broken (3 times)\n"; got != want {
			t.Errorf("sys/errors is %q, want %q", got, want)
		}
	})
}

func TestSysErrorsIsBoundedAndHoldsNoSecret(t *testing.T) {
	x := openTree(t, t.TempDir(), Config{})
	captureLog(t)
	for i := range keptErrors + 5 {
		x.Report("read", fmt.Sprint(i), fmt.Errorf("key %s\n%s", secret, strings.Repeat("é", maxErrorBytes)))
	}
	lines := strings.Split(strings.TrimSuffix(x.read("sys/errors"), "\n"), "\n")
	if len(lines) != keptErrors || !strings.Contains(lines[0], `cannot read /5: key ******\n`) {
		t.Fatalf("there are %d lines, and the first starts %.80q", len(lines), lines[0])
	}
	if len(lines[0]) > maxErrorBytes+32 || !strings.Contains(lines[0], "é…é") {
		t.Errorf("a line has %d bytes, and ends %q", len(lines[0]), lines[0][len(lines[0])-8:])
	}
}
