package jdbc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/metastoretest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

var id = catalog.Identifier{Database: "db", Object: "t"}

const (
	selectLocks = "SELECT lock_id FROM paimon_distributed_locks"
	insertLock  = "INSERT INTO paimon_distributed_locks (lock_id, acquired_at, expire_time_seconds) VALUES ($1, $2, $3)"
)

type fixture struct {
	*testing.T
	*metastoretest.Postgres
	config Config
}

// newFixture takes further options as keys and values.
func newFixture(t *testing.T, options ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t, Postgres: metastoretest.NewPostgres(t, "s3cr3t")}
	f.config = Config{Options: f.Options(t.TempDir()), Files: catalogtest.Files(t, local.New(), cache.Config{}), Start: true}
	for i := 0; i < len(options); i += 2 {
		f.config.Options[options[i]] = options[i+1]
	}
	return f
}

func (f *fixture) open() catalog.Catalog {
	f.Helper()
	c, err := Open(f.Context(), f.config)
	must.Succeed(f, err)
	f.Cleanup(func() { must.Succeed(f, c.(io.Closer).Close()) })
	return c
}

func (f *fixture) create(c catalog.Catalog) catalog.Table {
	f.Helper()
	must.Succeed(f, c.CreateDatabase(f.Context(), id.Database, true))
	must.Succeed(f, c.CreateTable(f.Context(), id, catalogtest.Schema("a"), false))
	table, err := c.Table(f.Context(), id)
	must.Succeed(f, err)
	return table
}

func (f *fixture) sql(sql string, args ...string) []string { return f.Postgres.Run(f, sql, args...) }

func (f *fixture) equal(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Errorf("got %v, want %s", got, want)
	}
}

func (f *fixture) fails(err, kind error, text string) {
	f.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		f.Errorf("got the error %v, want one that is %v and has %q", err, kind, text)
	}
}

func second[T any](_ T, err error) error { return err }

func TestSuite(t *testing.T) {
	for _, lock := range []string{"false", "true"} {
		t.Run("lock="+lock, func(t *testing.T) {
			c := newFixture(t, "lock.enabled", lock).open()
			catalogtest.Run(t, c)
		})
	}
}

func TestAnObjectStoreIsLockedUnlessToldOtherwise(t *testing.T) {
	for lock, want := range map[string]string{"": "true", "false": "false"} {
		t.Run("lock="+lock, func(t *testing.T) {
			s3 := storetest.FakeS3(t)
			f := newFixture(t, "warehouse", s3.Base, "lock.enabled", lock)
			f.config.Files = catalogtest.Files(t, s3.Store(t), cache.Config{})
			c := f.open()
			table := f.create(c)
			var locked atomic.Bool
			f.OnReply(func(sql string) bool {
				locked.CompareAndSwap(false, sql == insertLock)
				return true
			})
			must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
			f.equal(locked.Load(), want)
			f.fails(c.RenameTable(t.Context(), id, catalog.Identifier{Database: "db", Object: "u"}, false), errors.ErrUnsupported, "")
			f.equal(f.sql("SELECT table_name FROM paimon_tables"), "[t]")
		})
	}
}

func TestRowsAreJavas(t *testing.T) {
	f := newFixture(t, "catalog-key", "k'ey")
	c, odd := f.open(), catalog.Identifier{Database: "db", Object: `x'); DROP TABLE "t"; -- ?`}
	schema := catalogtest.Schema("k", "dt", "v")
	schema.PrimaryKeys, schema.PartitionKeys, schema.Options = []string{"k", "dt"}, []string{"dt"}, map[string]string{"bucket": "2"}
	must.Succeed(t, c.CreateDatabase(t.Context(), "db", false))
	must.Succeed(t, c.CreateTable(t.Context(), odd, schema, false))
	f.equal(f.sql("SELECT catalog_key, database_name, table_name FROM paimon_tables"), "[k'ey|db|"+odd.Object+"]")
	f.equal(f.sql("SELECT property_key, property_value FROM paimon_database_properties"), "[exists|true location|"+f.config.Options["warehouse"]+"/db.db]")

	must.Succeed(t, c.RenameTable(t.Context(), odd, id, false))
	table := must.Get(c.Table(t.Context(), id))
	must.Succeed(t, table.(catalog.Alterer).Alter(t.Context(), catalog.SchemaChange{SetOptions: map[string]string{"note": "x"}}))
	const properties = "SELECT table_name, property_key, property_value FROM paimon_table_properties"
	f.equal(f.sql(properties), "[t|bucket|2 t|bucket-key|k t|note|x t|partition|dt t|primary-key|k,dt]")

	tooLong := catalog.SchemaChange{SetOptions: map[string]string{"note": strings.Repeat("x", 1001)}}
	f.fails(table.(catalog.Alterer).Alter(t.Context(), tooLong), catalog.ErrInvalid, "sync-all-properties")
	f.equal(len(must.Get(table.Documents(t.Context(), catalog.SchemaDocument))), "2")

	f.config.Options = maps.Clone(f.config.Options)
	f.config.Options["catalog-key"] = "other"
	f.equal(must.Get(f.open().Databases(t.Context())), "[]")
	must.Succeed(t, c.DropTable(t.Context(), id, false))
	f.equal(f.sql(properties), "[]")
}

func TestViews(t *testing.T) {
	f := newFixture(t)
	c, view := f.open(), catalog.Identifier{Database: "views", Object: "v"}
	f.sql("INSERT INTO paimon_views (catalog_key, database_name, view_name, view_schema) VALUES ($1, $2, $3, $4)", "jdbc", "views", "v", `{"query": "SELECT 1"}`)
	f.equal(must.Get(c.Databases(t.Context())), "[views]")
	f.equal(must.Get(c.View(t.Context(), view)).Query, "SELECT 1")
	f.fails(c.CreateTable(t.Context(), view, catalogtest.Schema("a"), false), catalog.ErrExists, "")
	f.fails(c.DropDatabase(t.Context(), "views", false), catalog.ErrNotEmpty, "")
}

func TestTheTablesOfAnOlderPaimonAreEnough(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	f.sql("DROP TABLE paimon_views")
	f.sql("DROP TABLE paimon_table_properties")
	f.create(c)
	f.equal(must.Get(c.Views(t.Context(), "db")), "[]")
	f.equal(c.(health.Checker).Stats().Failures, "0")

	f.sql("DROP TABLE paimon_tables")
	if _, err := c.Table(t.Context(), catalog.Identifier{Database: "db", Object: "u"}); err == nil || errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("with no paimon_tables, a lookup gives %v", err)
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	f := newFixture(t)
	f.config.Start = false
	f.fails(second(Open(t.Context(), f.config)), catalog.ErrNotFound, "there is no SQL table paimon_tables")
	f.config.Start = true
	for _, c := range [][3]string{
		{"jdbc.password", "wrong", "check jdbc.user and jdbc.password"},
		{"warehouse", "", "needs the options uri and warehouse"},
		{"uri", "jdbc:sqlite:/x.db", "in sqlite is not supported"},
		{"lock.enabled", "yes", "lock.enabled must be true or false"},
		{"lock-acquire-timeout", "soon", "lock-acquire-timeout must be a duration"},
		{"jdbc.sslmode", "require", "SSL is not enabled"},
		{"jdbc.channelBinding", "require", "channelBinding"},
		{"jdbc.socketFactory", "com.example.Factory", "names a Java class"},
	} {
		config := f.config
		config.Options = maps.Clone(config.Options)
		config.Options[c[0]] = c[1]
		f.fails(second(Open(t.Context(), config)), nil, c[2])
	}
}

func TestAnOutageIsNoMissingTable(t *testing.T) {
	f := newFixture(t)
	f.config.Timeout, f.config.Files = time.Second, catalogtest.Files(t, local.New(), cache.Config{TTL: -1})
	c := f.open()
	table, server := f.create(c), c.(health.Checker)
	for _, state := range []metastoretest.State{metastoretest.Down, metastoretest.Silent} {
		f.Set(state)
		for _, err := range []error{second(c.Table(t.Context(), id)), table.Publish(t.Context(), catalogtest.Next(nil))} {
			f.fails(err, storage.ErrUnavailable, "the JDBC catalog at "+f.Address+"/lake is unavailable")
		}
		f.equal(server.Stats().Healthy, "false")
		f.Set(metastoretest.Up)
		server.Check(t.Context())
		f.equal(server.Stats().Healthy, "true")
	}
	f.Set(metastoretest.Up) // the pooled connections are now stale
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
}

func TestACommitWaitsForTheLock(t *testing.T) {
	f := newFixture(t, "lock.enabled", "true", "lock-acquire-timeout", "100 ms")
	table := f.create(f.open())
	holdSince := func(age time.Duration) {
		f.sql("DELETE FROM paimon_distributed_locks")
		f.sql(insertLock, "jdbc.db.t", time.Now().UTC().Add(-age).Format(metastoretest.Timestamp), "480")
	}
	for _, age := range []time.Duration{0, 8 * time.Hour, -8 * time.Hour} { // its writer may be in any zone
		holdSince(age)
		f.fails(table.Publish(t.Context(), catalogtest.Next(nil)), nil, "another writer has held it for 100ms")
		f.equal(f.sql(selectLocks), "[jdbc.db.t]")
	}
	f.equal(must.Get(table.LatestSnapshot(t.Context())) == nil, "true")
	holdSince(9 * time.Minute)
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
	f.equal(f.sql(selectLocks), "[]")
}

func TestALockIsNotLeftBehind(t *testing.T) {
	f := newFixture(t, "lock.enabled", "true")
	table := f.create(f.open())

	ctx, interrupt := context.WithCancel(t.Context())
	f.OnReply(func(sql string) bool {
		if sql == insertLock {
			interrupt()
		}
		return true
	})
	f.fails(table.Publish(ctx, catalogtest.Next(nil)), context.Canceled, "")
	f.equal(f.sql(selectLocks), "[]")

	f.OnReply(func(sql string) bool {
		if sql == "COMMIT" {
			f.Set(metastoretest.Down)
		}
		return sql != "COMMIT"
	})
	f.fails(table.Publish(t.Context(), catalogtest.Next(nil)), storage.ErrUnavailable, "take the lock of table db.t")
	f.equal(f.sql(selectLocks), "[jdbc.db.t]")
	f.OnReply(nil)
	f.Set(metastoretest.Up)
	mounttest.Eventually(t, func() error { return table.Publish(t.Context(), catalogtest.Next(nil)) })
	f.equal(f.sql(selectLocks), "[]")
}

func TestAnotherKindOfLockForbidsWrites(t *testing.T) {
	f := newFixture(t)
	f.create(f.open())
	f.config.Options["lock.enabled"], f.config.Options["lock.type"] = "true", "zookeeper"
	table := must.Get(f.open().Table(t.Context(), id))
	f.fails(table.Publish(t.Context(), catalogtest.Next(nil)), errors.ErrUnsupported, "lock.type=zookeeper")
	f.equal(table.Info().Unwritable != "", "true")
}

func TestCreatingOverFilesThatAreNotListed(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	f.create(c)
	f.sql("DELETE FROM paimon_tables") // as if the creation had been cut short
	f.fails(c.CreateTable(t.Context(), id, catalogtest.Schema("b"), true), catalog.ErrInvalid, "holds another table")
	table := f.create(c)

	first := catalogtest.Next(nil)
	must.Succeed(t, table.Publish(t.Context(), first))
	f.sql("DELETE FROM paimon_tables")
	f.fails(table.Publish(t.Context(), catalogtest.Next(first.Snapshot)), catalog.ErrNotFound, "")
	f.fails(second(table.Identity(t.Context())), catalog.ErrNotFound, "")
	f.fails(c.CreateTable(t.Context(), id, catalogtest.Schema("a"), true), catalog.ErrInvalid, "holds another table")
	must.Succeed(t, second(os.Stat(filepath.Join(table.Info().Location, "snapshot", "snapshot-1"))))
}
