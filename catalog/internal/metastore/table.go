package metastore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
)

// table is a table in storage that is changed only while the registry has it there.
type table struct {
	*tablemeta.Table
	catalog *Catalog
	given   string // the location, as the registry spells it
}

var (
	_ catalog.Alterer  = (*table)(nil)
	_ catalog.Tagger   = (*table)(nil)
	_ catalog.Brancher = (*table)(nil)
)

// table makes no request. The result stays Overwritable under the lock, which
// pypaimon and Hive's own INSERT do not take.
func (c *Catalog) table(entry Entry) (*table, error) {
	location, err := c.registry.Locate(entry)
	if err != nil {
		return nil, err
	}
	info := tablemeta.StorageInfo(entry.ID, location, nil)
	info.External, info.Owner, info.CreatedAt, info.Unwritable = entry.External, entry.Owner, entry.CreatedAt, c.locker.unwritable()
	return &table{tablemeta.New(info, c.files), c, entry.Location}, nil
}

func (t *table) Refresh() {
	t.catalog.forget(t.Info().ID)
	t.Table.Refresh()
}

// checkEntry fails unless the name still leads here. The files cannot tell: they outlive an external table.
func (t *table) checkEntry(entry Entry, err error) error {
	if err != nil || entry.Location == t.given {
		return err
	}
	if location, err := t.catalog.registry.Locate(entry); err == nil && location == t.Info().Location {
		return nil
	}
	return fmt.Errorf("%w at %s any more", TableError(entry.ID, catalog.ErrNotFound), t.Info().Location)
}

func (t *table) Identity(ctx context.Context) (string, error) {
	if err := t.checkEntry(t.catalog.entry(ctx, t.Info().ID)); err != nil {
		return "", err
	}
	return t.Table.Identity(ctx)
}

// Authorize keeps an entry from showing the raw files of a directory that is no table.
func (t *table) Authorize(ctx context.Context) error {
	if exists, err := t.Exists(ctx); err == nil && !exists && t.Info().Branch == "" {
		return tablemeta.NoSchema(t.Info().Location)
	}
	return t.Table.Authorize(ctx)
}

func (t *table) Branch(ctx context.Context, name string) (catalog.Table, error) {
	branch, err := t.Table.Branch(ctx, name)
	if err != nil {
		return nil, err
	}
	return &table{tablemeta.New(branch.Info(), t.Files()), t.catalog, t.given}, nil
}

// registered runs a change for which Java takes no lock.
func (t *table) registered(ctx context.Context, change func(context.Context) error) error {
	if err := t.checkEntry(t.catalog.registry.Table(ctx, t.Info().ID)); err != nil {
		t.catalog.forget(t.Info().ID)
		return err
	}
	return change(ctx)
}

// locked runs a change under the table's lock. Java locks a branch by the name that
// it was opened with, which is the table's own under the option branch; so this takes both.
func (t *table) locked(ctx context.Context, change func(context.Context) error) error {
	info := t.Info()
	ids := []catalog.Identifier{info.ID}
	if info.Branch != "" {
		ids = append(ids, catalog.Identifier{Database: info.ID.Database, Object: info.ID.Object + "$branch_" + info.Branch})
	}
	return t.catalog.locker.run(ctx, ids, func(ctx context.Context) error { return t.registered(ctx, change) })
}

// Publish registers partitions before the snapshot. After it, a failure would hide
// committed rows from Hive for good; before it, the worst is an empty partition.
func (t *table) Publish(ctx context.Context, commit catalog.Commit) error {
	defer t.Table.Refresh()
	return t.locked(ctx, func(ctx context.Context) error {
		if len(commit.Partitions) > 0 {
			schema, err := t.Schema(ctx, commit.Snapshot.SchemaID)
			if err == nil {
				err = t.catalog.registry.AddPartitions(ctx, t.Info().ID, schema, commit.Partitions)
			}
			if err != nil {
				return fmt.Errorf("register the partitions of table %s: %w", t.Info().ID, err)
			}
		}
		return t.Table.Publish(ctx, commit)
	})
}

// RegistersPartitions spares a commit its warning about metastore.partitioned-table.
func (*table) RegistersPartitions() {}

// Alter tells the registry first, which may refuse: its copy can be put back, and a published schema cannot.
func (t *table) Alter(ctx context.Context, change catalog.SchemaChange) error {
	return t.locked(ctx, func(ctx context.Context) error {
		if t.Info().Branch != "" { // the registry describes the main branch
			return t.Table.Alter(ctx, change)
		}
		t.Refresh()
		next, err := tablemeta.NextSchema(ctx, t, change)
		if err != nil || next == nil {
			return err
		}
		if err := t.catalog.registry.Update(ctx, t.Info().ID, next); err != nil {
			return err
		}
		failure := t.Table.Alter(ctx, change)
		latest, _, err := t.LatestSchema(ctx)
		if err == nil && (failure != nil || latest.ID != next.ID) {
			err = t.catalog.registry.Update(ctx, t.Info().ID, latest)
		}
		if err != nil {
			err = fmt.Errorf("the metastore's copy of the schema of table %s may be out of date: %w", t.Info().ID, err)
		}
		return errors.Join(failure, err)
	})
}

func (t *table) CreateTag(ctx context.Context, name string, snapshotID int64, retained time.Duration) error {
	return t.registered(ctx, func(ctx context.Context) error { return t.Table.CreateTag(ctx, name, snapshotID, retained) })
}

func (t *table) DeleteTag(ctx context.Context, name string) error {
	return t.registered(ctx, func(ctx context.Context) error { return t.Table.DeleteTag(ctx, name) })
}

func (t *table) CreateBranch(ctx context.Context, name, fromTag string) error {
	return t.registered(ctx, func(ctx context.Context) error { return t.Table.CreateBranch(ctx, name, fromTag) })
}

func (t *table) DeleteBranch(ctx context.Context, name string) error {
	return t.registered(ctx, func(ctx context.Context) error { return t.Table.DeleteBranch(ctx, name) })
}
