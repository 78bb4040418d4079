// Package plan describes a table at one snapshot: its manifests, partitions and
// row groups, and the splits that a query must read. It opens no data file;
// package read does.
//
// A feature that it cannot honour is a refusal.Error with ENOTSUP. A missing or
// corrupt file is a plain error that names the file.
package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/spec"
)

// View is a table at one snapshot, under one schema. It never changes and is
// safe for concurrent use. What its methods return is shared; do not change it.
type View struct {
	Table    catalog.Table
	Schema   *spec.Schema
	Snapshot *spec.Snapshot // nil if nothing has been committed
	Layout   *partition.Layout

	policy    *access.Policy
	manifests manifest.Dir
	latest    bool
	key       func() string
	listing   *listing // only for a format table, from Listed

	// other is the branch that scan.fallback-branch or scan.primary-branch names.
	// A partition that both have comes from other only if otherWins.
	other     *View
	otherWins bool
}

// Query narrows a view. The zero Query is all of it.
type Query struct {
	Columns   []string     // nil means all; a table with row tracking also has RowID
	Filter    *filter.Expr // nil means all rows
	Partition []string     // leading readable directory names, such as "dt=2026-01-31"

	// The rest change how the rows are read, and not which they are.
	Limit      int64 // if positive, about how many will be taken
	WholeFiles bool  // leave uncut the Parquet files whose rows are the answer as they stand
	PartBytes  int64 // about the most text in a part; 0 for the usual
}

// Latest returns the latest snapshot under the latest schema. It reads no manifest.
func Latest(ctx context.Context, table catalog.Table, policy *access.Policy) (*View, error) {
	v, err := latestOfBranch(ctx, table, policy)
	if err != nil {
		return nil, err
	}
	return v.withOtherBranch(ctx, func(branch catalog.Table) (*View, error) { return latestOfBranch(ctx, branch, policy) })
}

func latestOfBranch(ctx context.Context, table catalog.Table, policy *access.Policy) (*View, error) {
	if err := table.Authorize(ctx); err != nil {
		return nil, err
	}
	// The snapshot comes first, so that the schema is not that of a dropped table.
	snapshot, snapshotErr := table.LatestSnapshot(ctx)
	schema, _, err := table.LatestSchema(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkTableType(schema), snapshotErr); err != nil {
		return nil, err
	}
	// A server's two answers are cached apart, so the schema may be the older one.
	if snapshot != nil && snapshot.SchemaID > schema.ID {
		if schema, err = schemaOf(ctx, table, snapshot.SchemaID); err != nil {
			return nil, err
		}
	}
	v := newView(table, schema, snapshot, policy)
	v.latest = true
	return v, nil
}

// At returns a snapshot, or a tag's copy of one, under the schema that it was
// committed with.
func At(ctx context.Context, table catalog.Table, snapshot *spec.Snapshot, policy *access.Policy) (*View, error) {
	v, err := branchAt(ctx, table, snapshot, policy)
	if err != nil {
		return nil, err
	}
	return v.withOtherBranch(ctx, func(branch catalog.Table) (*View, error) {
		then, err := snapshotAsOf(ctx, branch, snapshot.TimeMillis)
		if err != nil || then == nil {
			return nil, err
		}
		return branchAt(ctx, branch, then, policy)
	})
}

func branchAt(ctx context.Context, table catalog.Table, snapshot *spec.Snapshot, policy *access.Policy) (*View, error) {
	if err := table.Authorize(ctx); err != nil {
		return nil, err
	}
	schema, err := schemaOf(ctx, table, snapshot.SchemaID)
	if err != nil {
		return nil, err
	}
	if err := checkTableType(schema); err != nil {
		return nil, err
	}
	return newView(table, schema, snapshot, policy), nil
}

// Under returns another snapshot of the view's table, under the view's schema.
func (v *View) Under(ctx context.Context, snapshot *spec.Snapshot) (*View, error) {
	at, err := At(ctx, v.Table, snapshot, v.policy)
	if err != nil {
		return nil, err
	}
	return at.WithSchema(v.Schema), nil
}

// WithSchema returns the view's snapshot under a later schema.
func (v *View) WithSchema(schema *spec.Schema) *View {
	later := newView(v.Table, schema, v.Snapshot, v.policy)
	later.other, later.otherWins = v.other, v.otherWins
	return later
}

// schemaOf loads a schema that a snapshot or file refers to. Its absence is
// damage, which must not pass for a name that does not exist.
func schemaOf(ctx context.Context, table catalog.Table, id int64) (*spec.Schema, error) {
	schema, err := table.Schema(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, fmt.Errorf("the file schema-%d of %s is missing", id, table.Info().ID)
	}
	return schema, err
}

// WrittenSchema returns the schema of the id that a data file names.
func (v *View) WrittenSchema(ctx context.Context, id int64) (*spec.Schema, error) {
	if id == v.Schema.ID {
		return v.Schema, nil
	}
	return schemaOf(ctx, v.Table, id)
}

func newView(table catalog.Table, schema *spec.Schema, snapshot *spec.Snapshot, policy *access.Policy) *View {
	v := &View{
		Table: table, Schema: schema, Snapshot: snapshot, Layout: partition.NewIn(schema, policy.Zone()),
		policy: policy, manifests: manifest.In(table.Files(), table.Info().Location).WithZone(policy.Zone()),
	}
	v.key = sync.OnceValue(v.computeKey)
	return v
}

// Zone returns the zone of the JVMs that write the table.
func (v *View) Zone() *time.Location { return v.policy.Zone() }

// Key names the view's content: equal keys mean equal rows and partitions, also
// after a restart.
func (v *View) Key() string { return v.key() }

// Written returns when the view's snapshot or schema was made, whichever is later,
// and text that tells the view from the table's others wherever the table is.
func (v *View) Written() (moment time.Time, version string) {
	for _, branch := range v.branches() {
		millis := branch.Schema.TimeMillis
		if version += fmt.Sprintln(branch.Schema.ID); branch.Snapshot != nil {
			millis, version = max(millis, branch.Snapshot.TimeMillis), version+branch.Snapshot.DeltaManifestList
		}
		if millis > 0 && time.UnixMilli(millis).After(moment) {
			moment = time.UnixMilli(millis)
		}
	}
	if v.listing != nil {
		if version += fmt.Sprintf("%x", v.listing.digest); v.listing.newest.After(moment) {
			moment = v.listing.newest
		}
	}
	return moment, version
}

// Origin names where the view's files are read from, and by what right.
func (v *View) Origin() string {
	if v.policy == nil {
		return v.Table.Info().Location
	}
	return fmt.Sprintf("%q %q %q", v.Table.Info().Location, v.policy.Roots, v.policy.Allow)
}

// Same reports whether two views were made from the same cached answers, so that
// either can stand for the other. It is cheaper than Key, but may miss equal views.
func (v *View) Same(w *View) bool {
	if v == nil || w == nil {
		return v == w
	}
	return v.Schema == w.Schema && v.Snapshot == w.Snapshot && v.policy == w.policy && v.latest == w.latest && v.listing == w.listing &&
		v.Table.Files() == w.Table.Files() && v.Table.Info() == w.Table.Info() && v.other.Same(w.other)
}

func (v *View) computeKey() string {
	// Ids are reused after a rollback, but the names of manifest lists never are.
	parts := []any{v.Table.Info().Location, v.Schema, v.latest && options.Pinning(v.Schema) != "", v.Zone().String()}
	if s := v.Snapshot; s != nil {
		parts = append(parts, s.BaseManifestList, s.DeltaManifestList, s.IndexManifest)
	}
	if v.listing != nil {
		parts = append(parts, v.listing.digest)
	}
	// Rows that were read from an allowed place must not outlive the permission.
	if v.policy != nil {
		parts = append(parts, v.policy.Roots, v.policy.Allow)
	}
	if v.other != nil {
		parts = append(parts, v.other.Key())
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(parts); err != nil {
		// A key that matches no other view is always right, only slow.
		return uuid.NewString()
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// Manifests returns the snapshot's manifest list, the base entries first.
func (v *View) Manifests(ctx context.Context) ([]manifest.ListEntry, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	return v.manifests.List(ctx, v.Snapshot)
}

// cached keeps a result that depends on nothing but the view's content and name.
func cached[T any](ctx context.Context, v *View, name string, load func(context.Context) (T, int64, error)) (T, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		var zero T
		return zero, err
	}
	return cache.Load(ctx, v.Table.Files().Cache(), v.cacheKey(name), load)
}

func (v *View) cacheKey(name string) string { return "plan:" + v.Key() + ":" + name }
