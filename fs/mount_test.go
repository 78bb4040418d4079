package fs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	metastore "github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage/local"
)

// mount serves a warehouse from this process, so only a child may touch it.
func mount(t *testing.T, warehouse string, memory int64, wrap func(catalog.Catalog) catalog.Catalog) *Server {
	files := catalogtest.Files(t, local.New(), cache.Config{Memory: memory})
	opened, err := metastore.Open(t.Context(), map[string]string{"warehouse": warehouse}, files)
	must.Succeed(t, err)
	server, err := Mount(t.Context(), t.TempDir(), Options{Catalog: wrap(opened), Cache: files.Cache()})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, server.Close(context.Background())) })
	return server
}

// shell returns all that a script prints, in the top directory.
func (s *Server) shell(t *testing.T, script string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", `cd "$0"; export LC_ALL=C; `+script, s.dir)
	cmd.WaitDelay = time.Second
	output, _ := cmd.CombinedOutput()
	return string(output)
}

// trapped panics when the database "trap" is looked up, and when "media" is listed.
type trapped struct{ catalog.Catalog }

func (c trapped) Database(ctx context.Context, name string) (catalog.Database, error) {
	if name == "trap" {
		panic("sprung")
	}
	return c.Catalog.Database(ctx, name)
}

func (c trapped) Tables(ctx context.Context, database string) ([]string, error) {
	if database == "media" {
		panic("sprung")
	}
	return c.Catalog.Tables(ctx, database)
}

func TestAPanicFailsOneRequest(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must.Succeed(t, err)
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	warehouse := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, warehouse)))
	server := mount(t, warehouse, 0, func(c catalog.Catalog) catalog.Catalog { return trapped{c} })

	for _, step := range [][2]string{
		{"cat trap", "Input/output error"},
		{"ls media", "Input/output error"},
		{"cat sys/tables.csv", "Input/output error"},
		{"cat trap", "Input/output error"},
		{"cat shop/orders/schema.json", "highestFieldId"},
		{"cat sys/errors", "internal error: sprung"},
	} {
		if got := server.shell(t, step[0]); !strings.Contains(got, step[1]) {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
	if logged, _ := os.ReadFile(log.Name()); !strings.Contains(string(logged), "trapped.Database") {
		t.Errorf("the log lacks the stack:\n%s", logged)
	}
}

func TestASweepLeavesWhatIsInUse(t *testing.T) {
	warehouse := t.TempDir()
	_, err := sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, sample.Schema("id INT"))
	must.Succeed(t, err)
	server := mount(t, warehouse, 0, func(c catalog.Catalog) catalog.Catalog { return c })
	user := exec.CommandContext(t.Context(), "sh", "-c", `cd "$0/db/t"; exec 3< schema.json; cat README *.json > /dev/null; echo; read go; cat <&3; pwd -P; ls`, server.dir)
	resume, err := user.StdinPipe()
	must.Succeed(t, err)
	output, err := user.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, user.Start())
	defer user.Wait() //nolint:errcheck // its output is checked
	defer resume.Close()
	_, err = output.Read(make([]byte, 1))
	must.Succeed(t, err)

	table := server.fsys.root.GetChild("db").GetChild("t")
	unused := table.GetChild("README")
	mounttest.Eventually(t, func() error {
		if release(server.fsys.inodes.oldest(0)); !forgotten(unused) {
			return fmt.Errorf("the kernel keeps %v", unused)
		}
		return nil
	})
	resume.Close()
	got, _ := io.ReadAll(output)
	for _, want := range []string{"highestFieldId", server.dir + "/db/t\n", "README\n"} {
		if !strings.Contains(string(got), want) {
			t.Errorf("after the sweep, the output lacks %q:\n%s", want, got)
		}
	}
}

func TestInodesAreBoundedByMemory(t *testing.T) {
	const snapshots, memory = 3000, 8 << 20
	warehouse := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, warehouse)))
	for id := 100; id < 100+snapshots; id++ {
		must.Succeed(t, os.WriteFile(fmt.Sprint(warehouse, "/shop.db/orders/snapshot/snapshot-", id), []byte("x"), 0o644))
	}
	server := mount(t, warehouse, memory, func(c catalog.Catalog) catalog.Catalog { return c })
	if got := server.shell(t, "find shop/orders/snapshots -size 1c -type f | wc -l"); strings.TrimSpace(got) != fmt.Sprint(snapshots) {
		t.Errorf("find gave %s", got)
	}
	dir := server.fsys.root.GetChild("shop").GetChild("orders").GetChild("snapshots")
	mounttest.Eventually(t, func() error {
		// A few were in use when they were asked for.
		if kept := len(dir.Children()); kept > memory/cachePerInode+100 {
			return fmt.Errorf("the kernel keeps %d inodes", kept)
		}
		return nil
	})
}
