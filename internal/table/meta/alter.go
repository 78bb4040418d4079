package tablemeta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// maxAlterAttempts bounds the races that one Alter may lose. Each loss is another writer's success.
const maxAlterAttempts = 1000

var _ catalog.Alterer = (*Table)(nil)

// Alter implements catalog.Alterer.
func (t *Table) Alter(ctx context.Context, change catalog.SchemaChange) error {
	if err := t.checkWritable("alter"); err != nil {
		return err
	}
	defer t.Refresh()
	for range maxAlterAttempts {
		t.Refresh()
		next, err := NextSchema(ctx, t, change)
		if err != nil || next == nil {
			return err
		}
		data, err := encode(next)
		if err != nil {
			return err
		}
		if err := t.publishDocument(ctx, catalog.SchemaDocument, formatID(next.ID), data); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return fmt.Errorf("alter table %s: %w", t.info.ID, catalog.ErrConflict)
}

func (t *Table) checkWritable(action string) error {
	if t.info.Unwritable != "" {
		return fmt.Errorf("%s table %s: %s: %w", action, t.info.ID, t.info.Unwritable, errors.ErrUnsupported)
	}
	return nil
}

// publishDocument fails with fs.ErrExist if the name is taken.
func (t *Table) publishDocument(ctx context.Context, kind catalog.DocumentKind, name string, data []byte) error {
	store := t.files.Store()
	if err := storage.CheckPublish(ctx, store, t.dir(kind)); err != nil {
		return err
	}
	return store.Publish(ctx, layout.Document(t.root, kind, name), data)
}

// NextSchema returns the table's latest schema after a change, or nil if that
// changes nothing. It writes nothing. The rules are those of Paimon's SchemaManager.
func NextSchema(ctx context.Context, table catalog.Table, change catalog.SchemaChange) (*spec.Schema, error) {
	snapshot, err := table.LatestSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	old, _, err := table.LatestSchema(ctx)
	if err != nil {
		return nil, err
	}
	id := table.Info().ID
	for _, f := range change.AddColumns {
		if _, found := old.Field(f.Name); found {
			return nil, fmt.Errorf("column %q of table %s %w", f.Name, id, catalog.ErrExists)
		}
	}
	var written *spec.Schema
	if snapshot != nil {
		if written, err = table.Schema(ctx, snapshot.SchemaID); err != nil {
			return nil, err
		}
	}
	next, err := applyChange(old, change, written)
	if err != nil {
		return nil, fmt.Errorf("the change to table %s %w: %w", id, catalog.ErrInvalid, err)
	}
	for _, option := range []options.Key{options.FallbackBranch, options.PrimaryBranch} {
		if _, set := change.SetOptions[option.String()]; !set || next == nil || option.Trimmed(next) == "" {
			continue
		}
		if _, err := table.Branch(ctx, option.Raw(next)); errors.Is(err, catalog.ErrNotFound) {
			return nil, fmt.Errorf("the change to table %s %w: %s names %q, which is no branch", id, catalog.ErrInvalid, option, option.Raw(next))
		} else if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// applyChange is given the schema of the latest snapshot as written, or nil if there is none.
func applyChange(old *spec.Schema, change catalog.SchemaChange, written *spec.Schema) (*spec.Schema, error) {
	next := *old
	next.Version, next.ID, next.TimeMillis = schemaVersion, old.ID+1, time.Now().UnixMilli()
	next.Fields, next.Options = slices.Clone(old.Fields), maps.Clone(old.Options)
	if next.Options == nil {
		next.Options = map[string]string{}
	}
	// The new version has other defaults than an old one.
	for _, option := range []options.Key{options.Bucket.Key, options.FileFormat.Key} {
		if implied := old.Option(option.String(), ""); implied != "" {
			option.Set(&next, implied)
		}
	}
	// Old releases left nested ids out of highestFieldId.
	for _, f := range fieldsIn(rowType(old)) {
		if f.ID < layout.FirstSystemFieldID {
			next.HighestFieldID = max(next.HighestFieldID, f.ID)
		}
	}
	before, changed := next, len(change.AddColumns) > 0
	before.Options = maps.Clone(next.Options)
	for _, f := range change.AddColumns {
		if err := addColumn(&next, f); err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(change.SetOptions)) {
		value := change.SetOptions[key]
		if was, set := before.Options[key]; set && was == value {
			continue
		}
		next.Options[key], changed = value, true
		if err := checkOptionChange(&before, &next, written, options.Key(key)); err != nil {
			return nil, err
		}
	}
	if !changed {
		return nil, nil
	}
	return &next, validate(&next)
}

func addColumn(s *spec.Schema, given spec.Field) error {
	switch {
	case given.Type == nil:
		return fmt.Errorf("column %q has no type", given.Name)
	case given.Type.NotNull:
		return fmt.Errorf("the new column %q cannot be NOT NULL, since it is NULL in the rows that exist", given.Name)
	case given.DefaultValue != nil:
		return fmt.Errorf("the new column %q cannot have a default", given.Name)
	}
	for _, f := range s.Fields {
		if strings.EqualFold(f.Name, given.Name) {
			return fmt.Errorf("most engines cannot tell the new column %q from %q", given.Name, f.Name)
		}
	}
	copied, err := Numbered(given.Type)
	if err != nil {
		return err
	}
	given.Type = copied
	added := &spec.DataType{Kind: spec.Row, Fields: []spec.Field{given}}
	for _, f := range fieldsIn(added) {
		s.HighestFieldID++
		f.ID = s.HighestFieldID
	}
	at := slices.IndexFunc(s.Fields, func(f spec.Field) bool { return slices.Contains(s.PartitionKeys, f.Name) })
	if at < 0 || !options.AddColumnBeforePartition.Of(s) {
		at = len(s.Fields)
	}
	s.Fields = slices.Insert(s.Fields, at, added.Fields[0])
	return nil
}

// Numbered returns a copy of a type whose nested fields have distinct ids, without which Java cannot parse it.
func Numbered(t *spec.DataType) (*spec.DataType, error) {
	numbered := new(spec.DataType)
	data, err := json.Marshal(t)
	if err == nil {
		err = json.Unmarshal(data, numbered)
	}
	for i, f := range fieldsIn(numbered) {
		f.ID = i
	}
	return numbered, err
}
