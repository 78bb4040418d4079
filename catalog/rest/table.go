package rest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// tableName is one branch of a table.
type tableName struct {
	catalog.Identifier
	branch string // empty for main
}

// object is the name that the server knows.
func (n tableName) object() string {
	if n.branch == "" {
		return n.Object
	}
	return n.Object + "$branch_" + n.branch
}

func (n tableName) String() string { return n.Database + "." + n.object() }

func (n tableName) path(below ...string) []string {
	return append([]string{"databases", n.Database, "tables", n.object()}, below...)
}

func (n tableName) cachePath() string { return tablePath(n.Identifier) + "/@" + wire.Encode(n.branch) }

// statePath holds the table's description. All else about it is cached by its
// id, so that a table made again under the same name shares nothing.
func (n tableName) statePath() string { return n.cachePath() + "/state" }

// table implements catalog.Table. What it knows is in the cache, shared with
// other values for the same name.
type table struct {
	catalog *Catalog
	name    tableName

	mu   sync.Mutex // guards the rest
	seen *state     // the latest state
	// commitState is the first state since Refresh. A commit names the table id in it, so
	// that it cannot go to a table made again under this name in the meantime.
	commitState *state
}

// state returns the table's description, at most the TTL old.
func (t *table) state(ctx context.Context) (*state, error) {
	c := t.catalog
	s, err := cachedAnswer(ctx, c, t.name.statePath(), "table", func(ctx context.Context) (*state, int64, error) {
		c.listed.count(listingPath(t.name.Database), 1)
		var reply tableReply
		err := orMissing(c.do(ctx, get(t.name.path()...), &reply))
		switch {
		case err != nil:
		case reply.Path == "":
			err = errors.New("the reply has no path")
		case t.name.branch != "" && reply.Name == t.name.Object:
			err = fmt.Errorf("the server answers for the main branch, so reading another is an %w", errors.ErrUnsupported)
		}
		if err != nil {
			return nil, 0, explain(err, "get table %s", t.name)
		}
		return newState(t.name, &reply, c.now()), stateCostFactor * int64(len(reply.Schema)), nil
	})
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen = s; t.commitState == nil {
		t.commitState = s
	}
	return s, nil
}

func (t *table) lastSeen() *state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}

// cachePath is where the answers about the table with this id are cached.
func (t *table) cachePath(s *state) string { return t.name.cachePath() + "/id=" + wire.Encode(s.id) }

// stored is the table as its storage has it.
func (t *table) stored(s *state) *tablemeta.Table {
	return tablemeta.New(t.infoOf(s), t.catalog.filesOf(t.name, s))
}

func (t *table) infoOf(s *state) catalog.TableInfo {
	info := s.info
	switch {
	case !s.hasSnapshots():
		info.Unwritable = "a " + options.Type.Of(s.optionsOnly()) + " has no snapshots"
	case info.External:
		direct := tablemeta.StorageInfo(info.ID, info.Location, t.catalog.options)
		info.Overwritable, info.Unwritable = direct.Overwritable, direct.Unwritable
	}
	return info
}

// optional is Catalog.optional for this table. The server has no say in the
// metadata of an external one.
func (t *table) optional(s *state, route string, calls func() error) error {
	if s.info.External {
		return errNoRoute
	}
	return t.catalog.optional(route, t.cachePath(s), calls)
}

func (t *table) Info() catalog.TableInfo { return t.infoOf(t.lastSeen()) }

func (t *table) Files() *cache.Files { return t.catalog.filesOf(t.name, t.lastSeen()) }

func (t *table) Refresh() {
	t.forget()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commitState = nil
}

func (t *table) forget() {
	t.catalog.answers.Invalidate(tablePath(t.name.Identifier))
	t.stored(t.lastSeen()).Refresh()
}

func (t *table) Identity(ctx context.Context) (string, error) {
	s, err := t.state(ctx)
	switch {
	case err != nil:
		return "", err
	case s.id == "" && s.hasSnapshots():
		return t.stored(s).Identity(ctx)
	case s.id == "":
		return s.info.Location + "@" + strconv.FormatInt(s.info.CreatedAt.UnixMilli(), 10), nil
	}
	return tableName{catalog.Identifier{Object: s.id}, t.name.branch}.object(), nil
}

// Authorize refuses where Java would filter rows or mask columns: the data files
// and the manifests' statistics would give away what those hide.
func (t *table) Authorize(ctx context.Context) error {
	s, err := t.state(ctx)
	if err != nil || s.options != nil && !options.QueryAuth.Of(s.optionsOnly()) {
		return err
	}
	type verdict struct{ denial error }
	v, err := cachedAnswer(ctx, t.catalog, t.cachePath(s), "auth", func(ctx context.Context) (verdict, int64, error) {
		var reply *struct {
			Filter        []any
			ColumnMasking map[string]any
		}
		err := t.catalog.do(ctx, post(map[string]any{"select": nil}, t.name.path("auth")...), &reply)
		switch lacks, _ := lacksRoute(err); {
		case lacks:
			return verdict{fmt.Errorf("%w: the server cannot say who may read it (%w)", catalog.ErrDenied, err)}, 0, nil
		case errors.Is(err, catalog.ErrDenied):
			return verdict{err}, 0, nil
		case err != nil:
			return verdict{}, 0, err
		case reply == nil:
			return verdict{}, 0, errors.New("the reply is null")
		case len(reply.Filter) > 0 || len(reply.ColumnMasking) > 0:
			return verdict{fmt.Errorf("%w: the catalog filters its rows or masks its columns for this user, "+
				"which files cannot do; read it with an engine such as Spark or Flink", catalog.ErrDenied)}, 0, nil
		}
		return verdict{}, 0, nil
	})
	if err == nil {
		err = v.denial
	}
	return explain(err, "read table %s (query-auth.enabled)", t.name)
}

func (t *table) LatestSchema(ctx context.Context) (*spec.Schema, catalog.Document, error) {
	s, err := t.state(ctx)
	if err != nil {
		return nil, catalog.Document{}, err
	}
	doc, err := t.schemaDocument(ctx, s, s.document.Name)
	if err != nil {
		return nil, catalog.Document{}, err
	}
	return s.schema, doc.Document, s.schemaErr
}

func (t *table) Schema(ctx context.Context, id int64) (*spec.Schema, error) {
	s, err := t.state(ctx)
	if err != nil {
		return nil, err
	}
	var schema *spec.Schema
	if err = t.notFound(catalog.SchemaDocument, strconv.FormatInt(id, 10)); s.hasSnapshots() {
		schema, err = t.stored(s).Schema(ctx, id)
	}
	if errors.Is(err, catalog.ErrNotFound) && id == s.schemaID {
		return s.schema, s.schemaErr
	}
	return schema, err
}

func (t *table) notFound(what any, name string) error {
	return fmt.Errorf("%s %q of table %s %w", what, name, t.name, catalog.ErrNotFound)
}

func (t *table) Branches(ctx context.Context) ([]string, error) {
	s, err := t.state(ctx)
	if err != nil || !s.hasSnapshots() {
		return nil, err
	}
	names, err := t.names(ctx, s, "branches")
	if errors.Is(err, errNoRoute) {
		return t.stored(s).Branches(ctx)
	}
	return slices.DeleteFunc(slices.Clone(names), isMain), err
}

func isMain(branch string) bool {
	return branch == "" || strings.EqualFold(branch, layout.MainBranch)
}

// names lists the table's branches or tags.
func (t *table) names(ctx context.Context, s *state, route string) ([]string, error) {
	return cachedAnswer(ctx, t.catalog, t.cachePath(s), route, func(ctx context.Context) (names []string, cost int64, err error) {
		err = t.optional(s, route, func() error {
			r := get(t.name.path(route)...)
			r.whole = route == "branches"
			names, cost, err = listNames(ctx, t.catalog, r, route)
			return err
		})
		return names, cost, explain(err, "list the %s of table %s", route, t.name)
	})
}

func (t *table) Branch(ctx context.Context, name string) (catalog.Table, error) {
	if isMain(name) {
		return t.catalog.open(ctx, tableName{Identifier: t.name.Identifier})
	}
	// Some servers answer for main whatever branch is asked for.
	names, err := t.Branches(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, name) {
		return nil, t.notFound("branch", name)
	}
	return t.catalog.open(ctx, tableName{t.name.Identifier, name})
}
