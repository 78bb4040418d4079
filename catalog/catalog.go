// Package catalog finds Paimon databases and tables, reads their metadata and
// publishes their snapshots. The metastores are its subpackages.
//
// Only this module implements Catalog and Table, and they may gain methods.
package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/spec"
)

// Errors that callers test for with errors.Is.
var (
	// ErrNotFound means that the database, table, view, branch or document asked
	// for does not exist. A failure to find out is never ErrNotFound.
	ErrNotFound = errors.New("does not exist")
	// ErrExists means that the name is taken.
	ErrExists = errors.New("already exists")
	// ErrNotEmpty means that a database still has tables.
	ErrNotEmpty = errors.New("is not empty")
	// ErrInvalid means that a name or schema is not acceptable.
	ErrInvalid = errors.New("is not valid")
	// ErrDenied means that the catalog refuses this caller.
	ErrDenied = errors.New("access is denied")
	// ErrConflict means that another commit took the snapshot id, and ours is not published.
	ErrConflict = errors.New("another commit came first")
)

// MetadataError means that the storage answered, but a table's metadata is not
// what Paimon writes: a schema or snapshot cannot be parsed, or there is no
// schema at all, in which case it also matches ErrNotFound.
type MetadataError struct {
	Location string // of the file or directory
	Err      error
}

func (e *MetadataError) Error() string {
	return "bad table metadata at " + e.Location + ": " + e.Err.Error()
}
func (e *MetadataError) Unwrap() error { return e.Err }

// Catalog is a set of databases. It is safe for concurrent use. Answers may be
// as old as the cache's TTL, but show this Catalog's own changes at once. Names
// come back sorted.
type Catalog interface {
	// Options returns the options in force, secrets included.
	Options() map[string]string

	Databases(ctx context.Context) ([]string, error)
	Database(ctx context.Context, name string) (Database, error)
	CreateDatabase(ctx context.Context, name string, ignoreIfExists bool) error
	// DropDatabase drops an empty database.
	DropDatabase(ctx context.Context, name string, ignoreIfMissing bool) error

	// Tables lists a database. A broken table does not fail the listing.
	Tables(ctx context.Context, database string) ([]string, error)
	// Table finds a table, even one whose schema cannot be parsed.
	Table(ctx context.Context, id Identifier) (Table, error)
	CreateTable(ctx context.Context, id Identifier, schema *spec.Schema, ignoreIfExists bool) error
	DropTable(ctx context.Context, id Identifier, ignoreIfMissing bool) error
	// RenameTable fails with errors.ErrUnsupported where it would not be atomic.
	RenameTable(ctx context.Context, from, to Identifier, ignoreIfMissing bool) error

	Views(ctx context.Context, database string) ([]string, error)
	View(ctx context.Context, id Identifier) (View, error)
}

// Identifier names a table or view.
type Identifier struct {
	Database string `json:"database"`
	Object   string `json:"object"`
}

func (id Identifier) String() string { return id.Database + "." + id.Object }

// Database describes a database.
type Database struct {
	Name     string
	Location string
	ModTime  time.Time // zero if unknown
}

// View is a stored query.
type View struct {
	Query   string
	JSON    []byte // as the catalog gave it
	ModTime time.Time
}

// Table is one branch of a table. It stands for the name, not for a moment:
// each call answers from the current state, at most the cache's TTL old.
type Table interface {
	Info() TableInfo

	// Files reaches the table's storage, with the table's own credentials.
	Files() *cache.Files

	// Refresh forgets what is cached of the table's current state, so that the
	// next calls ask the storage or the server.
	Refresh()

	// Identity differs once the table has been dropped and made again. It
	// survives commits, ALTERs, a rename and a restart.
	Identity(ctx context.Context) (string, error)

	// Authorize fails with ErrDenied unless the caller may read all rows and
	// columns unmasked. It guards rows, blobs, manifests and raw files alike.
	Authorize(ctx context.Context) error

	// LatestSchema returns the current schema, and its document.
	LatestSchema(ctx context.Context) (*spec.Schema, Document, error)
	Schema(ctx context.Context, id int64) (*spec.Schema, error)

	// LatestSnapshot returns nil, and no error, if nothing has been committed.
	// Ask for it before LatestSchema: the schema is then no older than the snapshot.
	LatestSnapshot(ctx context.Context) (*spec.Snapshot, error)
	Snapshot(ctx context.Context, id int64) (*spec.Snapshot, error)

	// Documents lists one kind of metadata without reading each: numbered kinds
	// in id order, the others by name. The slice is shared; do not change it.
	Documents(ctx context.Context, kind DocumentKind) ([]Document, error)
	// Document finds one by name.
	Document(ctx context.Context, kind DocumentKind, name string) (Document, error)
	// Read returns a document's JSON, unparsed. It fails rather than give bytes
	// of another size or version.
	Read(ctx context.Context, doc Document) ([]byte, error)

	// Branches lists the branches other than main.
	Branches(ctx context.Context) ([]string, error)
	// Branch opens any branch of the same table, main included.
	Branch(ctx context.Context, name string) (Table, error)

	// Partitions returns the partitions that the catalog has registered: those
	// whose leading keys have the values in prefix, and at least those that match
	// filter, which may be nil. It fails with errors.ErrUnsupported where only the
	// manifests know.
	Partitions(ctx context.Context, prefix []string, filter *spec.Predicate) ([]Partition, error)
	// SomePartitions is Partitions with no filter, but may stop once it has found
	// one. It shows that a prefix is in use without listing all that is under it.
	SomePartitions(ctx context.Context, prefix []string) ([]Partition, error)

	// Publish makes a snapshot the latest, if its id is still free. After any
	// error but ErrConflict the outcome is unknown. LatestSnapshot asks anew after it.
	Publish(ctx context.Context, commit Commit) error
}

// TableInfo is what the catalog knows of a table besides its files.
type TableInfo struct {
	ID       Identifier // without the branch
	Branch   string     // empty for main
	Location string     // the table's directory, shared by all branches
	External bool

	Owner, CreatedBy, UpdatedBy string
	CreatedAt, UpdatedAt        time.Time // zero if unknown

	// Overwritable says that Java and pypaimon publish here without a condition,
	// so a snapshot can be replaced just after it was published.
	Overwritable bool
	// Unwritable, unless empty, says why Publish will refuse every commit.
	Unwritable string
}

// DocumentKind is a kind of JSON metadata.
type DocumentKind string

// The kinds. Each is named after its directory.
const (
	SchemaDocument   DocumentKind = "schema"
	SnapshotDocument DocumentKind = "snapshot"
	TagDocument      DocumentKind = "tag"
	ConsumerDocument DocumentKind = "consumer"
)

// Document describes one schema, snapshot, tag or consumer.
type Document struct {
	Kind    DocumentKind
	Name    string // a decimal id, or the name of the tag or consumer
	Size    int64
	ModTime time.Time
	Version string // differs whenever a document of this name has other content
}

// Partition is a partition's totals or, in a Commit, the change in them.
type Partition struct {
	Spec                 map[string]string `json:"spec"` // values as in Paimon's paths, unescaped
	RecordCount          int64             `json:"recordCount"`
	FileSizeInBytes      int64             `json:"fileSizeInBytes"`
	FileCount            int64             `json:"fileCount"`
	LastFileCreationTime int64             `json:"lastFileCreationTime"` // epoch ms
	TotalBuckets         int               `json:"totalBuckets"`
	Done                 bool              `json:"done,omitempty"`

	// Options may have the path of a format table's partition that is not in the table's directory.
	Options map[string]string `json:"options,omitempty"`
}

// Commit is a snapshot whose data files and manifests are already durable.
type Commit struct {
	Base       *spec.Snapshot // the snapshot built on; nil for the first
	Snapshot   *spec.Snapshot
	Partitions []Partition
}
