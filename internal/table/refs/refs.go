// Package refs makes and removes a table's tags and branches on any catalog, as the
// commands and the tree do. Errors match those of package catalog.
package refs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/options"
)

// Latest stands for the id of the latest snapshot.
const Latest = 0

// changeable is a table whose catalog can change its tags and branches.
type changeable interface {
	catalog.Table
	catalog.Tagger
	catalog.Brancher
}

// open refreshes the table, since what is decided here is decided for good.
func open(table catalog.Table) (changeable, error) {
	t, ok := table.(changeable)
	if !ok {
		return nil, fmt.Errorf("the catalog of table %s cannot change tags or branches: %w", table.Info().ID, errors.ErrUnsupported)
	}
	t.Refresh()
	return t, nil
}

// CreateTag tags a snapshot, for as long as the table's tag.default-time-retained says.
func CreateTag(ctx context.Context, table catalog.Table, name string, snapshotID int64) error {
	t, err := open(table)
	if err != nil {
		return err
	}
	if snapshotID == Latest {
		latest, err := t.LatestSnapshot(ctx)
		if err != nil {
			return err
		}
		if latest == nil {
			return fmt.Errorf("table %s has no snapshot yet, so one to tag %w", t.Info().ID, catalog.ErrNotFound)
		}
		snapshotID = latest.ID
	}
	schema, _, err := t.LatestSchema(ctx)
	if err != nil {
		return err
	}
	retained, err := options.Duration{Key: options.TagRetention}.Of(schema)
	if err != nil {
		return err
	}
	return t.CreateTag(ctx, name, snapshotID, retained)
}

// DeleteTag refuses a tag at which a branch starts.
func DeleteTag(ctx context.Context, table catalog.Table, name string) error {
	t, err := open(table)
	if err != nil {
		return err
	}
	return t.DeleteTag(ctx, name)
}

// startTag names the tag that is made for a branch. Paimon branches only from a
// tag, and nothing else keeps the files that the branch shares from expiry.
func startTag(branch string, snapshotID any) string {
	return fmt.Sprintf("branch-%s-%v", branch, snapshotID)
}

// CreateBranch starts a branch at a tag or, if fromTag is "", at the latest snapshot,
// which it tags. The branch of a table with no snapshot has none either.
func CreateBranch(ctx context.Context, table catalog.Table, name, fromTag string) error {
	t, err := open(table)
	if err == nil {
		err = tablemeta.CheckBranch(name)
	}
	if err != nil {
		return err
	}
	if names, err := t.Branches(ctx); err != nil {
		return err
	} else if slices.Contains(names, name) {
		return fmt.Errorf("branch %q of table %s %w", name, t.Info().ID, catalog.ErrExists)
	}
	if fromTag != "" {
		return branchFrom(ctx, t, name, fromTag)
	}
	latest, err := t.LatestSnapshot(ctx)
	if err != nil {
		return err
	}
	if latest == nil {
		return t.CreateBranch(ctx, name, "")
	}
	tag := startTag(name, latest.ID)
	if err = t.CreateTag(ctx, tag, latest.ID, 0); errors.Is(err, catalog.ErrExists) {
		// An attempt that was cut short has left it, unless it is from before a rollback.
		if left, readErr := tablemeta.ReadTag(ctx, t, tag); readErr == nil && tablemeta.SameSnapshot(left.Snapshot, latest) {
			return branchFrom(ctx, t, name, tag)
		}
	}
	if err != nil {
		return err
	}
	if err = branchFrom(ctx, t, name, tag); err != nil && !errors.Is(err, catalog.ErrExists) {
		// This is refused if the branch was made after all.
		if undo := t.DeleteTag(ctx, tag); undo != nil {
			err = fmt.Errorf("%w; the tag %q that was made for it is still there", err, tag)
		}
	}
	return err
}

func branchFrom(ctx context.Context, t changeable, name, fromTag string) error {
	tag, err := tablemeta.ReadTag(ctx, t, fromTag)
	if err != nil {
		return err
	}
	if tag.Expires {
		return fmt.Errorf("the tag %q expires, and the branch's files would go with it, so as the start of a branch it %w", fromTag, catalog.ErrInvalid)
	}
	return t.CreateBranch(ctx, name, fromTag)
}

// DeleteBranch also deletes the tag that CreateBranch made, unless another branch starts there.
func DeleteBranch(ctx context.Context, table catalog.Table, name string) error {
	t, err := open(table)
	if err != nil {
		return err
	}
	tag, err := findStartTag(ctx, t, name)
	if err == nil {
		err = t.DeleteBranch(ctx, name)
	}
	if err != nil || tag == "" {
		return err
	}
	if err := t.DeleteTag(ctx, tag); err != nil && !errors.Is(err, catalog.ErrInvalid) && !errors.Is(err, catalog.ErrNotFound) {
		return fmt.Errorf("the branch %q is deleted, but not its tag %q: %w", name, tag, err)
	}
	return nil
}

// findStartTag returns "" if the branch has no tag of CreateBranch's, or is too damaged to say.
func findStartTag(ctx context.Context, t changeable, name string) (string, error) {
	var tags []catalog.Document
	branch, err := t.Branch(ctx, name)
	if err == nil {
		tags, err = branch.Documents(ctx, catalog.TagDocument)
	}
	if err != nil {
		return "", ctx.Err()
	}
	for _, doc := range tags {
		if !strings.HasPrefix(doc.Name, startTag(name, "")) {
			continue
		}
		copied, copyErr := tablemeta.ReadTag(ctx, branch, doc.Name)
		tag, err := tablemeta.ReadTag(ctx, t, doc.Name)
		if copyErr == nil && err == nil && doc.Name == startTag(name, tag.ID) && tablemeta.SameSnapshot(tag.Snapshot, copied.Snapshot) {
			return doc.Name, nil
		}
	}
	return "", ctx.Err()
}
