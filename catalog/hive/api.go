package hive

import (
	"errors"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
)

// This file has what is used of hive_metastore.thrift. Arguments, and the fields
// of a struct that is used in one place only, are numbered where they are used.

type record = thriftvalue.Struct

// method is a call of the service ThriftHiveMetastore.
type method struct {
	name       string
	repeatable bool            // it may be sent again when its outcome is unknown
	throws     map[int16]error // by field of the result; any other is a MetaException
}

var (
	errNoMethod = errors.New("the metastore has no such method")
	errNoLock   = errors.New("the metastore has no such lock")
)

type throws = map[int16]error

var (
	getStatus = method{"getStatus", true, nil}
	setUser   = method{"set_ugi", true, nil}

	getAllDatabases = method{"get_all_databases", true, nil}
	getDatabase     = method{"get_database", true, throws{1: catalog.ErrNotFound}}
	createDatabase  = method{"create_database", false, throws{1: catalog.ErrExists, 2: catalog.ErrInvalid}}
	dropDatabase    = method{"drop_database", false, throws{1: catalog.ErrNotFound, 2: catalog.ErrNotEmpty}}

	getAllTables = method{"get_all_tables", true, nil}
	// Hive 2.3 added these two, and 4.0.1 removed the two after them.
	getTable     = method{"get_table_req", true, throws{2: catalog.ErrNotFound}}
	getTables    = method{"get_table_objects_by_name_req", true, throws{3: catalog.ErrNotFound}}
	oldGetTable  = method{"get_table", true, throws{2: catalog.ErrNotFound}}
	oldGetTables = method{"get_table_objects_by_name", true, throws{3: catalog.ErrNotFound}}

	createTable   = method{"create_table", false, throws{1: catalog.ErrExists, 2: catalog.ErrInvalid, 4: catalog.ErrNotFound}}
	dropTable     = method{"drop_table", false, throws{1: catalog.ErrNotFound}}
	alterTable    = method{"alter_table_with_environment_context", false, throws{1: catalog.ErrInvalid}}
	addPartitions = method{"add_partitions_req", true, throws{2: catalog.ErrExists}}

	requestLock = method{"lock", false, nil}
	checkLock   = method{"check_lock", true, throws{3: errNoLock}}
	heartbeat   = method{"heartbeat", true, throws{1: errNoLock}}
	unlock      = method{"unlock", true, throws{1: errNoLock}}
	showLocks   = method{"show_locks", true, nil}
)

// returned is the field of a result that has the method's value.
const returned = 0

// The fields of Database.
const (
	databaseName       = 1
	databaseLocation   = 3
	databaseParameters = 4
	databaseOwner      = 6
	databaseOwnerType  = 7
)

// The fields of Table.
const (
	tableName          = 1
	tableDatabase      = 2
	tableOwner         = 3
	tableCreateTime    = 4
	tableAccessTime    = 5
	tableRetention     = 6
	tableStorage       = 7
	tablePartitionKeys = 8
	tableParameters    = 9
	tableType          = 12
)

// The fields of StorageDescriptor.
const (
	storageColumns      = 1
	storageLocation     = 2
	storageInputFormat  = 3
	storageOutputFormat = 4
	storageCompressed   = 5
	storageBuckets      = 6
	storageSerDe        = 7
)

// The fields of FieldSchema.
const (
	columnName    = 1
	columnType    = 2
	columnComment = 3
)

// The fields of Partition.
const (
	partitionValues     = 1
	partitionDatabase   = 2
	partitionTable      = 3
	partitionCreateTime = 4
	partitionAccessTime = 5
	partitionStorage    = 6
	partitionParameters = 7
)

// Values of enums.
const (
	principalUser    int32 = 1 // PrincipalType
	insertOnlyTables int32 = 2 // ClientCapability
	lockExclusive    int32 = 3 // LockType
	lockOnTable      int32 = 2 // LockLevel
	lockAcquired     int32 = 1 // LockState
	lockWaiting      int32 = 2
)
