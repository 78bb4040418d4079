package nfs

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/storage/local"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	owner = 1000
	noTTL = -1
)

// served is a table with one row, its server, and a client that has not mounted it yet.
type served struct {
	*nfstest.Client
	table  *tabletest.Table
	store  *storetest.FaultyStore
	server *Server

	mu       sync.Mutex
	observed []string
}

func (s *served) observe(op string, _ time.Duration, errno syscall.Errno) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observed = append(s.observed, op+":"+unix.ErrnoName(errno))
}

// requests returns what has been observed since the last call.
func (s *served) requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := strings.Join(s.observed, " ")
	s.observed = nil
	return all
}

func serve(t *testing.T, ttl time.Duration, config Config) *served {
	t.Parallel()
	s := &served{table: tabletest.New(t, "id INT; name STRING", "partition=name"), store: storetest.Faulty(local.New())}
	s.commit("1,a")
	config.Tree.Cache = must.Get(cache.New(cache.Config{TTL: ttl, Dir: t.TempDir()}))
	t.Cleanup(func() { must.Succeed(t, config.Tree.Cache.Close()) })
	config.Tree.Table = must.Get(filesystem.OpenTable(t.Context(), s.table.Dir, config.Tree.Cache.Files(s.store)))
	config.Listen, config.UID = netip.MustParseAddrPort("127.0.0.1:0"), owner
	s.server = must.Get(Start(tree.WithOperator(t.Context(), tree.Operator{Observe: s.observe}), config))
	t.Cleanup(func() { must.Succeed(t, s.server.Close(context.Background())) })
	s.Client = s.dial(t, "127.0.0.1:0")
	return s
}

func mounted(t *testing.T, ttl time.Duration, config Config) *served {
	s := serve(t, ttl, config)
	must.Succeed(t, s.Mount(s.server.Export(false)))
	return s
}

func (s *served) dial(t *testing.T, from string) *nfstest.Client {
	c := nfstest.Dial(t, from, s.server.Addr())
	c.UID = owner
	return c
}

func (s *served) commit(rows ...string) { s.table.Commit(s.table.File(rows...)) }

func second[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still not so, after a minute")
		}
	}
}
