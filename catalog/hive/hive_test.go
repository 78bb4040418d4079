package hive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/metastoretest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

var id = catalog.Identifier{Database: "db", Object: "t"}

type fixture struct {
	*testing.T
	*metastoretest.Hive
	config    Config
	warehouse string
}

// newFixture takes further options as keys and values.
func newFixture(t *testing.T, version int, options ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t, Hive: metastoretest.NewHive(t, version), warehouse: must.Get(filepath.EvalSymlinks(t.TempDir()))}
	f.config = Config{Options: f.Options(f.warehouse), Files: catalogtest.Files(t, local.New(), cache.Config{})}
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

func (f *fixture) create(c catalog.Catalog, schema *spec.Schema) catalog.Table {
	f.Helper()
	must.Succeed(f, c.CreateDatabase(f.Context(), id.Database, true))
	must.Succeed(f, c.CreateTable(f.Context(), id, schema, false))
	table, err := c.Table(f.Context(), id)
	must.Succeed(f, err)
	return table
}

func (f *fixture) equal(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Errorf("got %v\nwant %s", got, want)
	}
}

func (f *fixture) fails(err, kind error, text string) {
	f.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		f.Errorf("got the error %v, want one that is %v and has %q", err, kind, text)
	}
}

func second[T any](_ T, err error) error { return err }

func columnsOf(owner record, field int16) (columns []string) {
	for _, c := range thriftvalue.Items[record](owner, field) {
		columns = append(columns, c.Text(columnName)+" "+c.Text(columnType))
	}
	return columns
}

func TestSuite(t *testing.T) {
	for version, option := range map[int]string{2: "lock.enabled", 3: "location-in-properties", 4: "sync-all-properties"} {
		t.Run(fmt.Sprint(version, option), func(t *testing.T) {
			catalogtest.RunWithName(t, newFixture(t, version, option, "true").open(), "é 100%+x")
		})
	}
}

func TestTenThousandTablesAreListedInBatches(t *testing.T) {
	f := newFixture(t, 4)
	f.config.Files = catalogtest.Files(t, local.New(), cache.Config{TTL: time.Hour})
	for i := range 10000 {
		f.AddTable("db", fmt.Sprint("t", i), fmt.Sprint(f.warehouse, "/db.db/t", i), "")
	}
	f.AddTable("db", "plain", f.warehouse+"/db.db/plain", "org.apache.hadoop.mapred.TextInputFormat")
	c := f.open()
	f.fails(second(c.Table(t.Context(), catalog.Identifier{Database: "db", Object: "plain"})), catalog.ErrNotFound, "as a Paimon table")
	f.fails(second(c.Table(t.Context(), catalog.Identifier{Database: "db", Object: "T1"})), catalog.ErrNotFound, "")
	names := must.Get(c.Tables(t.Context(), "db"))
	for _, name := range names {
		must.Succeed(t, second(c.Table(t.Context(), catalog.Identifier{Database: "db", Object: name})))
	}
	f.equal([]int{len(names), f.Calls("get_all_tables"), f.Calls("get_table_objects_by_name_req"), f.Calls("get_table_req")}, "[10000 1 34 1]")
	f.fails(c.CreateTable(t.Context(), catalog.Identifier{Database: "db", Object: "plain"}, catalogtest.Schema("a"), true), catalog.ErrInvalid, "not Paimon's")
}

func TestANewTableIsDescribedAsByJava(t *testing.T) {
	for version, zoned := range map[int]string{2: "timestamp", 4: zonedTimestamp} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			f := newFixture(t, version)
			c := f.open()
			table := f.create(c, catalogtest.Describe("k INT; dt DATE; v VARCHAR(9); r ROW(x DECIMAL(5, 2), y ARRAY(TIME(0))); m MAP(STRING, BYTES); z TIMESTAMP_LTZ(3)",
				"primary-key=k,dt partition=dt bucket=2 metastore.partitioned-table=true"))
			must.Succeed(t, table.(catalog.Alterer).Alter(t.Context(), catalogtest.Change("n BIGINT", "note=x")))
			stored := f.Table("db.t")
			f.equal(columnsOf(stored.Struct(tableStorage), storageColumns),
				"[k int v varchar(9) r struct<x:decimal(5,2),y:array<string>> m map<string,binary> z "+zoned+" n bigint]")
			f.equal(columnsOf(stored, tablePartitionKeys), "[dt date]")
			f.equal(stored.Struct(tableStorage).Text(storageLocation), "file:"+f.warehouse+"/db.db/t")
			f.equal(stored.Properties(tableParameters), "map[bucket:2 bucket-key:k metastore.partitioned-table:true note:x partition:dt "+
				"primary-key:k,dt storage_handler:org.apache.paimon.hive.PaimonStorageHandler table_type:PAIMON]")

			for name, why := range map[string]string{"Upper": "lower case", "a.b": "not a valid object name"} {
				f.fails(c.CreateTable(t.Context(), catalog.Identifier{Database: "db", Object: name}, catalogtest.Schema("a"), false), catalog.ErrInvalid, why)
				f.fails(second(os.Stat(filepath.Join(f.warehouse, "db.db", name, "schema"))), os.ErrNotExist, "")
			}
		})
	}
}

func TestAlterKeepsUnknownFieldsAndObeysARefusal(t *testing.T) {
	f := newFixture(t, 4)
	c := f.open()
	table := f.create(c, catalogtest.Schema("a"))
	f.AddTable("db", "t", "file:"+table.Info().Location, "")
	must.Succeed(t, table.(catalog.Alterer).Alter(t.Context(), catalogtest.Change("b INT", "")))
	f.equal(f.Table("db.t")[99], "a field of a later Hive")

	f.Throw("alter_table_with_environment_context", 2, "Permission denied: user [me] does not have [ALTER] privilege")
	f.fails(table.(catalog.Alterer).Alter(t.Context(), catalogtest.Change("c INT", "")), catalog.ErrDenied, "[ALTER]")
	f.equal(len(must.Get(table.Documents(t.Context(), catalog.SchemaDocument))), "2")
}

func TestLocationsFollowTheAccessRule(t *testing.T) {
	f := newFixture(t, 4, "s3.endpoint", "http://127.0.0.1:1")
	outside := must.Get(filepath.EvalSymlinks(t.TempDir()))
	must.Succeed(t, os.Symlink(outside, f.warehouse+"/link"))
	f.AddTable("far", "t", outside+"/t", "")
	for location, allowed := range map[string]bool{
		"file:" + f.warehouse + "/anywhere": true, "s3a://other-bucket/t": true,
		"file:" + outside: false, f.warehouse + "/../x": false, f.warehouse + "/link/t": false, "hdfs://127.0.0.1:1/t": false, "t": false,
	} {
		f.AddTable("db", "t", location, "")
		c := f.open()
		f.equal(must.Get(c.Tables(t.Context(), "db")), "[t]")
		_, err := c.Table(t.Context(), id)
		if refused, _ := errors.AsType[*refusal.Error](err); allowed && err != nil || !allowed && (refused == nil || refused.Errno != syscall.EACCES) {
			t.Errorf("a table at %s gives %v", location, err)
		}
	}
	c, elsewhere := f.open(), catalog.Identifier{Database: "db", Object: "elsewhere"}
	f.equal(must.Get(c.Database(t.Context(), "far")).Location, "")
	schema := catalogtest.Describe("a INT", "path="+outside+"/t")
	f.fails(c.CreateTable(t.Context(), elsewhere, schema, false), nil, "outside the warehouse")

	f.config.AllowURI = []string{outside}
	c = f.open()
	f.equal(must.Get(c.Database(t.Context(), "far")).Location, outside)
	must.Succeed(t, c.CreateTable(t.Context(), elsewhere, schema, false))
	must.Succeed(t, must.Get(c.Table(t.Context(), elsewhere)).Publish(t.Context(), catalogtest.Next(nil)))
}

func TestADirectoryThatIsNoTableIsNeitherShownNorDeleted(t *testing.T) {
	f := newFixture(t, 4)
	c := f.open()
	table := f.create(c, catalogtest.Schema("a"))
	whole := catalog.Identifier{Database: "db", Object: "whole"}
	f.AddTable("db", "whole", f.warehouse, "")
	f.fails(must.Get(c.Table(t.Context(), whole)).Authorize(t.Context()), nil, "bad table metadata")
	must.Succeed(t, c.DropTable(t.Context(), whole, false))
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
}

func TestAnExternalTablesFilesOutliveIt(t *testing.T) {
	f := newFixture(t, 4, "table.type", "EXTERNAL")
	c, first := f.open(), catalogtest.Next(nil)
	table := f.create(c, catalogtest.Schema("a"))
	must.Succeed(t, table.Publish(t.Context(), first))
	must.Succeed(t, c.DropTable(t.Context(), id, false))
	f.fails(table.Publish(t.Context(), catalogtest.Next(first.Snapshot)), catalog.ErrNotFound, "")
	f.equal(must.Get(f.create(c, catalogtest.Schema("a")).LatestSnapshot(t.Context())).UUID, first.Snapshot.UUID)

	f.AddTable("db", "t", f.warehouse+"/moved", "")
	f.fails(table.Publish(t.Context(), catalogtest.Next(first.Snapshot)), catalog.ErrNotFound, "any more")
}

func TestPartitionsAreRegisteredBeforeTheirSnapshot(t *testing.T) {
	for _, inProperties := range []string{"false", "true"} {
		t.Run(inProperties, func(t *testing.T) {
			f := newFixture(t, 4, "location-in-properties", inProperties)
			table := f.create(f.open(), catalogtest.Describe("v INT; b STRING; a STRING", "partition=b,a metastore.partitioned-table=true data-file.path-directory=data"))
			commit := catalogtest.Next(nil)
			commit.Partitions = []catalog.Partition{{Spec: map[string]string{"a": "1", "b": "x:y"}, FileCount: 1}}
			f.Throw("add_partitions_req", 3, "the database is full")
			f.fails(table.Publish(t.Context(), commit), nil, "register the partitions of table db.t")
			f.equal(must.Get(table.LatestSnapshot(t.Context())) == nil, "true")

			f.Throw("add_partitions_req", 0, "")
			must.Succeed(t, table.Publish(t.Context(), commit))
			f.equal(slices.Collect(maps.Keys(f.Partitions())), "[db.t/x:y/1]")
			p := f.Partitions()["db.t/x:y/1"]
			locations := map[string]string{"false": p.Struct(partitionStorage).Text(storageLocation), "true": p.Properties(partitionParameters)[locationProperty]}
			f.equal(locations[inProperties], "file:"+f.warehouse+"/db.db/t/data/b=x%3Ay/a=1")
		})
	}
}

func TestAnObjectStoreIsLockedAndNotRenamed(t *testing.T) {
	s3 := storetest.FakeS3(t)
	f := newFixture(t, 4, "warehouse", s3.Base, "lock-acquire-timeout", "50ms")
	f.config.Files = catalogtest.Files(t, s3.Store(t), cache.Config{})
	c := f.open()
	table := f.create(c, catalogtest.Schema("a"))
	f.fails(c.RenameTable(t.Context(), id, catalog.Identifier{Database: "db", Object: "u"}, false), errors.ErrUnsupported, "not atomic")
	must.Succeed(t, table.(catalog.Brancher).CreateBranch(t.Context(), "b", ""))
	branch := must.Get(table.Branch(t.Context(), "b"))
	for _, held := range []string{"db.t", "db.t$branch_b"} {
		f.SetLocks(held)
		f.fails(branch.Publish(t.Context(), catalogtest.Next(nil)), nil, "another writer has held it")
		f.equal(f.Locks(), "["+held+"]")
	}
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
}

// slowStore calls wait in place of a slow publish of a snapshot.
type slowStore struct {
	storage.Store
	wait func(context.Context) error
}

func (s *slowStore) Publish(ctx context.Context, location string, data []byte) error {
	if strings.Contains(location, "/snapshot/") {
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
	return s.Store.Publish(ctx, location, data)
}

func TestHeartbeatsKeepTheLockAndNoticeItsLoss(t *testing.T) {
	f := newFixture(t, 4, "lock.enabled", "true", "hive.txn.timeout", "4")
	store := &slowStore{Store: local.New()}
	f.config.Files = catalogtest.Files(t, store, cache.Config{})
	table, first := f.create(f.open(), catalogtest.Schema("a")), catalogtest.Next(nil)
	store.wait = func(context.Context) error {
		mounttest.Eventually(t, func() error { return map[bool]error{true: errors.New("no heartbeats")}[f.Calls("heartbeat") < 2] })
		return nil
	}
	must.Succeed(t, table.Publish(t.Context(), first))
	f.equal(f.Locks(), "[]")

	for _, lose := range []func(){func() { f.SetLocks() }, func() { f.Set(metastoretest.Down) }} {
		store.wait = func(ctx context.Context) error {
			lose()
			<-ctx.Done()
			return ctx.Err()
		}
		f.fails(table.Publish(t.Context(), catalogtest.Next(first.Snapshot)), metastore.ErrLockLost, "its heartbeat failed")
	}
}

func TestALockWhoseReplyIsLostIsReleased(t *testing.T) {
	f := newFixture(t, 4, "lock.enabled", "true")
	table := f.create(f.open(), catalogtest.Schema("a"))
	f.OnReply(func(method string) bool {
		if method == "lock" {
			f.Set(metastoretest.Down)
		}
		return true
	})
	f.fails(table.Publish(t.Context(), catalogtest.Next(nil)), storage.ErrUnavailable, "take the lock of table db.t")
	f.equal(f.Locks(), "[db.t]")
	f.OnReply(nil)
	f.Set(metastoretest.Up)
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
	f.equal(f.Locks(), "[]")
}

func TestHostsFailOver(t *testing.T) {
	f := newFixture(t, 4)
	other := metastoretest.NewHive(t, 4)
	f.AddTable("db", "t", f.warehouse+"/t", "")
	other.AddTable("db", "t", f.warehouse+"/t", "")
	f.config.Options["uri"] += ", thrift://" + other.Address
	f.config.Timeout, f.config.Files = time.Second, catalogtest.Files(t, local.New(), cache.Config{TTL: -1})
	c := f.open()
	f.Set(metastoretest.Silent)
	must.Succeed(t, second(c.Table(t.Context(), id)))

	other.Set(metastoretest.Down)
	f.fails(second(c.Table(t.Context(), id)), storage.ErrUnavailable, "the Hive metastore at "+f.Address+","+other.Address+" is unavailable")
	f.equal(c.(health.Checker).Stats().Healthy, "false")
	f.Set(metastoretest.Up)
	must.Succeed(t, second(c.Table(t.Context(), id)))
	f.equal(c.(health.Checker).Stats().Healthy, "true")

	// A change is sent once, to one host.
	other.Set(metastoretest.Up)
	f.OnReply(func(method string) bool { return method != "create_database" })
	f.fails(c.CreateDatabase(t.Context(), "new", false), storage.ErrUnavailable, "create_database")
	f.equal(f.Calls("create_database")+other.Calls("create_database"), "1")
}

func TestAMetastoreWhoseOwnDatabaseFailsIsNotEmpty(t *testing.T) {
	f := newFixture(t, 3)
	f.AddTable("db", "t", f.warehouse+"/t", "")
	c := f.open()
	f.Throw("get_database", 1, "db: Communications link failure")
	f.Throw("get_table_req", 1, "Communications link failure")
	for _, err := range []error{second(c.Database(t.Context(), "db")), second(c.Table(t.Context(), id))} {
		if f.fails(err, nil, "the Hive metastore at"); errors.Is(err, catalog.ErrNotFound) {
			t.Errorf("%v passes for a missing name", err)
		}
	}
}
