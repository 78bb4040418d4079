package metastoretest

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/storage"
)

type record = thriftvalue.Struct

// Hive is a metastore that speaks plain Thrift. Its field ids are those of hive_metastore.thrift.
type Hive struct {
	server

	data       sync.Mutex // guards the rest
	version    int
	databases  map[string]record
	tables     map[string]record // by "db.t"
	partitions map[string]record // by "db.t/value/value"
	locks      []hiveLock        // oldest first
	lastLock   int64
	calls      map[string]int
	failures   map[string]record
}

type hiveLock struct {
	id           int64
	table, agent string
}

// NewHive starts an empty metastore with the methods of a major version: 2 stands for 2.1, and 4 for 4.0.1.
func NewHive(t testing.TB, version int) *Hive {
	h := &Hive{
		version: version, databases: map[string]record{}, tables: map[string]record{}, partitions: map[string]record{},
		calls: map[string]int{}, failures: map[string]record{},
	}
	h.start(t, h.serve)
	return h
}

// Options returns those of a catalog in this metastore.
func (h *Hive) Options(warehouse string) map[string]string {
	return map[string]string{"metastore": "hive", "uri": "thrift://" + h.Address, "warehouse": warehouse}
}

func (h *Hive) lock() (unlock func()) {
	h.data.Lock()
	return h.data.Unlock
}

// AddTable registers a table with this input format, which is Paimon's if it is "", and its database if need be.
func (h *Hive) AddTable(database, name, location, format string) {
	defer h.lock()()
	descriptor := record{2: location, 3: format, 4: format}
	if format == "" {
		descriptor[3], descriptor[4] = "org.apache.paimon.hive.mapred.PaimonInputFormat", "org.apache.paimon.hive.mapred.PaimonOutputFormat"
	}
	if h.databases[database] == nil {
		h.databases[database] = record{1: database, 3: path.Dir(location)}
	}
	h.tables[database+"."+name] = record{1: name, 2: database, 7: descriptor, 12: "MANAGED_TABLE", 99: "a field of a later Hive"}
}

// Table returns the Table struct of "db.t", or nil.
func (h *Hive) Table(name string) thriftvalue.Struct {
	defer h.lock()()
	return h.tables[name]
}

// Partitions returns the Partition structs by "db.t/value/value".
func (h *Hive) Partitions() map[string]thriftvalue.Struct {
	defer h.lock()()
	return maps.Clone(h.partitions)
}

// Locks returns the table of each lock that is held or waits.
func (h *Hive) Locks() (tables []string) {
	defer h.lock()()
	for _, l := range h.locks {
		tables = append(tables, l.table)
	}
	return tables
}

// SetLocks drops all locks, as their timeout would, and gives another writer these.
func (h *Hive) SetLocks(tables ...string) {
	defer h.lock()()
	h.locks = nil
	for _, table := range tables {
		h.locks = append(h.locks, hiveLock{table: table})
	}
}

// Calls counts the calls of a method.
func (h *Hive) Calls(method string) int {
	defer h.lock()()
	return h.calls[method]
}

// Throw makes a method throw the exception in a field of its result, until it is called with field 0.
func (h *Hive) Throw(method string, field int16, message string) {
	defer h.lock()()
	if delete(h.failures, method); field != 0 {
		h.failures[method] = throw(field, message)
	}
}

func throw(field int16, message ...any) record {
	return record{field: record{1: fmt.Sprint(message...)}}
}

func (h *Hive) serve(conn net.Conn) {
	ctx, protocol := context.Background(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil)
	for {
		args := record{}
		method, _, sequence, err := protocol.ReadMessageBegin(ctx)
		if err != nil || args.Read(ctx, protocol) != nil {
			return
		}
		result, kind := h.call(method, args), thrift.REPLY
		if result == nil {
			result, kind = record{1: "Invalid method name: '" + method + "'", 2: int32(thrift.UNKNOWN_METHOD)}, thrift.EXCEPTION
		}
		if !h.replies(method) || protocol.WriteMessageBegin(ctx, method, kind, sequence) != nil || result.Write(ctx, protocol) != nil || protocol.Flush(ctx) != nil {
			return
		}
	}
}

// call returns nil for a method that this version does not have. Records are replaced, and never changed.
func (h *Hive) call(method string, args record) record {
	defer h.lock()()
	if h.calls[method]++; h.failures[method] != nil {
		return h.failures[method]
	}
	request := args.Struct(1)
	switch method {
	case "getStatus":
		return record{0: int32(2)}
	case "set_ugi":
		return record{0: args[2]}
	case "get_all_databases", "get_database", "create_database", "drop_database":
		return h.onDatabase(method, args)
	case "get_all_tables":
		return record{0: thriftvalue.ListOf(h.tablesOf(args.Text(1))...)}
	case "get_table", "get_table_objects_by_name":
		if h.version < 4 {
			return h.getTables(args)
		}
	case "get_table_req", "get_table_objects_by_name_req":
		if result := h.getTables(request); h.version >= 3 && result[0] != nil {
			return record{0: record{1: result[0]}}
		} else if h.version >= 3 {
			return result
		}
	case "create_table":
		return h.createTable(request)
	case "drop_table":
		return h.dropTable(args.Text(1) + "." + args.Text(2))
	case "alter_table_with_environment_context":
		return h.alterTable(args.Text(1)+"."+args.Text(2), args.Struct(3))
	case "add_partitions_req":
		for _, p := range thriftvalue.Items[record](request, 3) {
			h.partitions[p.Text(2)+"."+p.Text(3)+"/"+strings.Join(thriftvalue.Items[string](p, 1), "/")] = p
		}
		return record{0: record{}}
	case "lock", "check_lock", "heartbeat", "unlock", "show_locks":
		return h.onLock(method, request)
	}
	return nil
}

func (h *Hive) onDatabase(method string, args record) record {
	name := strings.ToLower(args.Text(1) + args.Struct(1).Text(1))
	switch found := h.databases[name] != nil; {
	case method == "get_all_databases":
		return record{0: thriftvalue.ListOf(slices.Collect(maps.Keys(h.databases))...)}
	case method == "create_database" && found:
		return throw(1, "Database ", name, " already exists")
	case method == "create_database":
		h.databases[name] = args.Struct(1)
	case !found:
		return throw(1, name)
	case method == "get_database":
		return record{0: h.databases[name]}
	case len(h.tablesOf(name)) > 0:
		return throw(2, "Database ", name, " is not empty. One or more tables exist.")
	default:
		delete(h.databases, name)
	}
	return record{}
}

func (h *Hive) tablesOf(database string) (names []string) {
	for _, table := range h.tables {
		if table.Text(2) == database {
			names = append(names, table.Text(1))
		}
	}
	return names
}

func (h *Hive) getTables(args record) record {
	if name, one := args[2].(string); one {
		if table := h.tables[strings.ToLower(args.Text(1)+"."+name)]; table != nil {
			return record{0: table}
		}
		return throw(2, name, " table not found")
	}
	var tables []record
	for _, name := range thriftvalue.Items[string](args, 2) {
		if table := h.tables[args.Text(1)+"."+name]; table != nil {
			tables = append(tables, table)
		}
	}
	return record{0: thriftvalue.ListOf(tables...)}
}

func (h *Hive) createTable(table record) record {
	name := table.Text(2) + "." + table.Text(1)
	switch {
	case h.databases[table.Text(2)] == nil:
		return throw(4, table.Text(2))
	case h.tables[name] != nil:
		return throw(1, "Table ", name, " already exists")
	case strings.Contains(table.Text(1), "."):
		return throw(2, table.Text(1), " is not a valid object name")
	case h.version < 3 && strings.Contains(fmt.Sprint(table.Struct(7)[1]), "local time zone"):
		return throw(2, "Invalid column type")
	}
	h.tables[name] = table
	return record{}
}

func (h *Hive) dropTable(name string) record {
	if h.tables[name] == nil {
		return throw(1, name, " table not found")
	}
	delete(h.tables, name)
	return record{}
}

// alterTable moves the local directory of a managed table that is renamed.
func (h *Hive) alterTable(old string, table record) record {
	name := table.Text(2) + "." + table.Text(1)
	if h.tables[old] == nil || name != old && h.tables[name] != nil {
		return throw(1, "cannot alter ", old)
	}
	if from, local := storage.LocalPath(table.Struct(7).Text(2)); name != old && local && from != "" && table.Text(12) == "MANAGED_TABLE" {
		dir, _ := storage.LocalPath(h.databases[table.Text(2)].Text(3))
		if err := os.Rename(from, path.Join(dir, table.Text(1))); err != nil {
			return throw(1, err)
		}
		table.Struct(7)[2] = "file:" + path.Join(dir, table.Text(1))
	}
	delete(h.tables, old)
	h.tables[name] = table
	return record{}
}

func (h *Hive) onLock(method string, request record) record {
	id := thriftvalue.Get[int64](request, 1)
	switch method {
	case "show_locks":
		var shown []record
		for _, l := range h.locks {
			shown = append(shown, record{1: l.id, 13: l.agent})
		}
		return record{0: record{1: thriftvalue.ListOf(shown...)}}
	case "lock":
		component := thriftvalue.Items[record](request, 1)[0]
		h.lastLock++
		id = h.lastLock
		h.locks = append(h.locks, hiveLock{id, component.Text(3) + "." + component.Text(4), request.Text(5)})
	}
	at := slices.IndexFunc(h.locks, func(l hiveLock) bool { return l.id == id })
	switch {
	case at < 0 && method == "check_lock":
		return throw(3, "No such lock")
	case at < 0:
		return throw(1, "No such lock")
	case method == "unlock":
		h.locks = slices.Delete(h.locks, at, at+1)
		return record{}
	case method == "heartbeat":
		return record{}
	}
	const acquired, waiting = int32(1), int32(2)
	if slices.ContainsFunc(h.locks[:at], func(l hiveLock) bool { return l.table == h.locks[at].table }) {
		return record{0: record{1: id, 2: waiting}}
	}
	return record{0: record{1: id, 2: acquired}}
}
