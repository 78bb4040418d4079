package tablemeta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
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
	next, err := applyChange(old, change, snapshot != nil)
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

func applyChange(old *spec.Schema, change catalog.SchemaChange, hasSnapshots bool) (*spec.Schema, error) {
	next := *old
	next.Version, next.ID, next.TimeMillis = schemaVersion, old.ID+1, time.Now().UnixMilli()
	next.Fields, next.Options = slices.Clone(old.Fields), maps.Clone(old.Options)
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
		if err := checkOptionChange(&before, options.Key(key), value, hasSnapshots); err != nil {
			return nil, err
		}
		next.Options[key], changed = value, true
	}
	if !changed {
		return nil, nil
	}
	return &next, cmp.Or(validate(&next), checkAlteredOptions(&next, change.SetOptions))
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
	// Through JSON, the copy is deep and is known to be readable.
	added := &spec.DataType{Kind: spec.Row, Fields: make([]spec.Field, 1)}
	data, err := json.Marshal(given)
	if err == nil {
		err = json.Unmarshal(data, &added.Fields[0])
	}
	if err != nil {
		return err
	}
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

// checkOptionChange fails if a table with the schema old cannot be given another value of an option.
func checkOptionChange(old *spec.Schema, key options.Key, value string, hasSnapshots bool) error {
	if slices.Contains(options.Fixed, key) {
		return fmt.Errorf("the option %s is fixed when a table is created", key)
	}
	if !hasSnapshots {
		return nil
	}
	if slices.Contains(options.FixedByData, key) {
		return fmt.Errorf("the option %s cannot change once a table has data; create another table and load the rows into it", key)
	}
	next := &spec.Schema{Version: schemaVersion, Options: map[string]string{key.String(): value}}
	switch key {
	case options.Bucket.Key:
		was, _ := options.Bucket.Of(old)
		if now, _ := strconv.Atoi(value); was == -1 || now == -1 {
			return errors.New("the option bucket cannot change from or to -1 once a table has data")
		}
	case options.DeletionVectors.Key:
		if options.DeletionVectors.Of(old) != options.DeletionVectors.Of(next) && !options.DeletionVectorsModifiable.Of(old) {
			return fmt.Errorf("a change of %s can repeat or revive rows; compact the table fully, and set %s=true first", key, options.DeletionVectorsModifiable)
		}
	case options.IgnoreDelete.Key, options.IgnoreUpdateBefore.Key:
		if flag := (options.Flag{Key: key}); flag.Of(old) && !flag.Of(next) {
			return fmt.Errorf("the option %s cannot go from true to false once a table has data", key)
		}
	}
	return nil
}

func checkAlteredOptions(*spec.Schema, map[string]string) error { return nil }
