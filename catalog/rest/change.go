package rest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/options"
)

var (
	_ catalog.Alterer  = (*table)(nil)
	_ catalog.Tagger   = (*table)(nil)
	_ catalog.Brancher = (*table)(nil)
)

// change asks the server for a change. One that it has no route for is never made in storage instead.
func (t *table) change(ctx context.Context, r call) error {
	defer t.forget()
	err := t.catalog.do(ctx, r, nil)
	if lacks, _ := lacksRoute(err); lacks {
		return refusal.Errorf(syscall.ENOTSUP, "%w (%w)", errNoRoute, err)
	}
	return err
}

// Alter checks the change first, since some servers take any.
func (t *table) Alter(ctx context.Context, change catalog.SchemaChange) error {
	t.forget()
	if next, err := tablemeta.NextSchema(ctx, t, change); next == nil {
		return err
	}
	var changes []map[string]any
	for _, f := range change.AddColumns {
		dataType, err := tablemeta.Numbered(f.Type)
		if err != nil {
			return err
		}
		add := map[string]any{"action": "addColumn", "fieldNames": []string{f.Name}, "dataType": dataType, "comment": nil, "move": nil}
		if f.Description != "" {
			add["comment"] = f.Description
		}
		changes = append(changes, add)
	}
	for _, key := range slices.Sorted(maps.Keys(change.SetOptions)) {
		changes = append(changes, map[string]any{"action": "setOption", "key": key, "value": change.SetOptions[key]})
	}
	defer t.catalog.forgetTable(t.name.Identifier)
	return explain(t.change(ctx, post(map[string]any{"changes": changes}, t.name.path()...)), "alter table %s", t.name)
}

// history returns the table in storage if its tags and branches are there, or nil if the server keeps them.
func (t *table) history(ctx context.Context) (*tablemeta.Table, error) {
	t.forget()
	s, err := t.state(ctx)
	switch {
	case err != nil:
		return nil, err
	case !s.hasSnapshots():
		return nil, fmt.Errorf("%s is a %s, which has no tags or branches: %w", t.name, options.Type.Of(s.optionsOnly()), errors.ErrUnsupported)
	case s.info.External:
		return t.stored(s), nil
	}
	return nil, nil
}

func (t *table) CreateTag(ctx context.Context, name string, snapshotID int64, retained time.Duration) error {
	if err := tablemeta.CheckTag(name); err != nil {
		return err
	}
	switch stored, err := t.history(ctx); {
	case err != nil:
		return err
	case stored != nil:
		return stored.CreateTag(ctx, name, snapshotID, retained)
	}
	request := map[string]any{"tagName": name, "snapshotId": snapshotID, "timeRetained": nil}
	if retained > 0 {
		request["timeRetained"] = fmt.Sprintf("%d ms", max(retained.Milliseconds(), 1))
	}
	return explain(t.change(ctx, post(request, t.name.path("tags")...)), "create tag %q of table %s", name, t.name)
}

func (t *table) DeleteTag(ctx context.Context, name string) error {
	switch stored, err := t.history(ctx); {
	case err != nil:
		return err
	case stored != nil:
		return stored.DeleteTag(ctx, name)
	case !isSegment(name):
		return t.notFound(catalog.TagDocument, name)
	}
	if err := tablemeta.CheckDeleteTag(ctx, t, name); err != nil {
		return err
	}
	return explain(t.change(ctx, remove(t.name.path("tags", name)...)), "delete tag %q of table %s", name, t.name)
}

func (t *table) CreateBranch(ctx context.Context, name, fromTag string) error {
	if err := tablemeta.CheckBranch(name); err != nil {
		return err
	}
	switch stored, err := t.history(ctx); {
	case err != nil:
		return err
	case stored != nil:
		return stored.CreateBranch(ctx, name, fromTag)
	}
	request := map[string]any{"branch": name, "fromTag": nil}
	if fromTag != "" {
		request["fromTag"] = fromTag
	}
	return explain(t.change(ctx, post(request, t.name.path("branches")...)), "create branch %q of table %s", name, t.name)
}

func (t *table) DeleteBranch(ctx context.Context, name string) error {
	switch stored, err := t.history(ctx); {
	case err != nil:
		return err
	case stored != nil:
		return stored.DeleteBranch(ctx, name)
	case !isSegment(name):
		return t.notFound("branch", name)
	}
	if err := tablemeta.CheckDeleteBranch(ctx, t, name); err != nil {
		return err
	}
	return explain(t.change(ctx, remove(t.name.path("branches", name)...)), "delete branch %q of table %s", name, t.name)
}
