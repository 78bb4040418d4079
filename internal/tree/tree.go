// Package tree says what is at each path of a catalog's folder, for any front end.
// It resolves names lazily.
//
// A front end that keeps nodes starts at Root, and passes each error to Fail. One
// that works by path uses Walk, List and Copy. Either way, failures reach sys/errors.
package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobdir "github.com/paimonfs/paimonfs/internal/blobs/dir"
	"github.com/paimonfs/paimonfs/internal/rows/inbox"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// Config says what a tree shows, for any front end. fs.Options describes the fields that it shares.
type Config struct {
	Catalog catalog.Catalog
	Table   catalog.Table
	Cache   *cache.Cache

	Root        string
	RawLayout   bool
	PartsLayout string
	ListData    []string
	AllowURI    []string

	WriterZone *time.Location

	// PartBytes is about the most text in a part; 0 for the usual. Tests lower it.
	PartBytes int64

	Writable    bool
	AllowDelete bool
	StateDir    string
	StagingSize int64

	HoldFinderFiles bool

	Status      func() map[string]any
	CheckHealth func()

	// TemporaryState says that StateDir goes with this process, so that messages promise nothing of it.
	TemporaryState bool
}

// Tree is the folder of one catalog or table.
type Tree struct {
	config Config
	// within is the part of the catalog that is shown; empty members mean all.
	within  catalog.Identifier
	started time.Time
	root    node.Dir

	policy  *access.Policy
	renders *render.Pool
	pins    *pinTable
	listed  listedParts
	times   *dirTimes
	outbox  *outbox.Outbox // nil unless writable
	blobs   *blobdir.Manager
	loads   *inbox.Manager
	errors  *errorLog

	operator Operator
	commands commandLog
}

// Open checks the configuration against the catalog and, if the tree is
// writable, recovers what an earlier one left staged.
func Open(ctx context.Context, config Config) (*Tree, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	t := &Tree{config: config, started: time.Now(), pins: newPinTable(config.Cache.TTL())}
	t.times = newDirTimes(t.started, config.Cache.TTL())
	t.within.Database, t.within.Object, _ = strings.Cut(strings.Trim(config.Root, "/"), "/")
	t.policy = &access.Policy{Allow: config.AllowURI, Options: t.options(), WriterZone: config.WriterZone}
	t.operator, _ = ctx.Value(operatorKey{}).(Operator)
	t.errors = &errorLog{scrub: t.scrubber()}
	top, err := t.openTop(ctx)
	if err != nil {
		return nil, err
	}
	t.root = newRootDir(ctx, t, top)
	t.renders = render.NewPool(config.Cache)
	if err := t.openWrites(); err != nil {
		t.renders.Close()
		return nil, err
	}
	if t.operator.Opened != nil {
		t.operator.Opened(t)
	}
	return t, nil
}

func (c Config) check() error {
	switch {
	case (c.Catalog == nil) == (c.Table == nil):
		return errors.New("give either a catalog or a table")
	case c.Cache == nil:
		return errors.New("no cache is given")
	case c.Table != nil && c.Root != "":
		return errors.New("a root is a part of a catalog, and cannot go with a single table")
	case strings.Count(strings.Trim(c.Root, "/"), "/") > 1:
		return fmt.Errorf("root %q is not DB or DB/TABLE", c.Root)
	case c.Writable && c.RawLayout:
		return errors.New("the raw layout is always read-only")
	case c.PartsLayout != "" && !slices.Contains(PartFormats, render.Format(c.PartsLayout)):
		return fmt.Errorf("cannot show tables as parts in %q; the formats are %v", c.PartsLayout, PartFormats)
	case c.PartsLayout != "" && (c.RawLayout || len(c.ListData) > 0):
		return errors.New("a layout of parts shows nothing else, so it cannot go with the raw layout or with listed data files")
	case c.PartsLayout != "" && c.Writable:
		return errors.New("a layout of parts is always read-only")
	case c.Writable && c.StateDir == "":
		return errors.New("a writable tree needs a state directory")
	}
	for _, format := range c.ListData {
		if !slices.Contains(render.Formats, render.Format(format)) {
			return fmt.Errorf("cannot list data as %q; the formats are %v", format, render.Formats)
		}
	}
	return nil
}

// openTop finds the top directory, and lets table data point into no more than it shows.
func (t *Tree) openTop(ctx context.Context) (node.Dir, error) {
	switch {
	case t.config.Table != nil:
		t.within = t.config.Table.Info().ID
		return t.tableDir(t.within), nil
	case t.within.Object != "":
		_, err := t.table(ctx, t.within)
		return t.tableDir(t.within), err
	case t.within.Database != "":
		database, err := t.config.Catalog.Database(ctx, t.within.Database)
		if database.Location != "" {
			t.policy.Roots = []string{database.Location}
		}
		return &databaseDir{tree: t, name: t.within.Database}, err
	}
	// With a REST catalog, warehouse is a name and not a place.
	if options := t.options(); !strings.EqualFold(options["metastore"], "rest") && options["warehouse"] != "" {
		t.policy.Roots = []string{options["warehouse"]}
	}
	return &catalogDir{tree: t}, nil
}

func (t *Tree) scrubber() func(string) string {
	own := mask.Scrubber(t.options())
	if t.operator.Scrub == nil {
		return own
	}
	return func(text string) string { return own(t.operator.Scrub(text)) }
}

func (t *Tree) options() map[string]string {
	if t.config.Catalog == nil {
		return nil
	}
	return t.config.Catalog.Options()
}

// table finds a table's main branch, within the part of the catalog that is shown.
func (t *Tree) table(ctx context.Context, id catalog.Identifier) (catalog.Table, error) {
	if t.within.Database != "" && id.Database != t.within.Database || t.within.Object != "" && id.Object != t.within.Object {
		return nil, refusal.Errorf(syscall.EACCES, "table %s is outside the part of the catalog that is mounted", id)
	}
	if t.config.Table != nil {
		return t.config.Table, nil
	}
	return t.config.Catalog.Table(ctx, id)
}

func (t *Tree) resolve(ctx context.Context, id catalog.Identifier, branch string) (catalog.Table, error) {
	table, err := t.table(ctx, id)
	if err != nil || branch == "" {
		return table, err
	}
	return table.Branch(ctx, branch)
}

// Root returns the top directory.
func (t *Tree) Root() node.Dir { return t.root }

// Pending returns how many changes are staged but not committed, and their bytes.
func (t *Tree) Pending() (changes int, bytes int64) {
	return t.outbox.Pending()
}

// Close commits what is staged, until ctx ends, and fails if something stays staged.
func (t *Tree) Close(ctx context.Context) error {
	t.renders.Close()
	return t.outbox.Close(ctx)
}

// ownChangesExpire is the Attr.Expires of a name that follows the latest
// snapshot. Our own commits must show at once, so a writable tree lets no such name be cached.
func (t *Tree) ownChangesExpire() time.Time {
	if t.config.Writable {
		return t.started
	}
	return time.Time{}
}
