package tablemeta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// The members that a tag's file has beyond those of its snapshot.
const (
	tagCreateTime   = "tagCreateTime"
	tagTimeRetained = "tagTimeRetained"
)

var _ catalog.Tagger = (*Table)(nil)

// Tag is a tag's file.
type Tag struct {
	*spec.Snapshot
	Expires bool // it has a retention

	data []byte
}

// ReadTag reads a tag of any catalog's table.
func ReadTag(ctx context.Context, table catalog.Table, name string) (*Tag, error) {
	data, err := readDocument(ctx, table, catalog.TagDocument, name)
	if err != nil {
		return nil, err
	}
	var members map[string]any
	snapshot, err := spec.ParseSnapshot(data)
	if err == nil {
		err = json.Unmarshal(data, &members)
	}
	if err != nil {
		return nil, &catalog.MetadataError{Location: fmt.Sprintf("tag %q of table %s", name, table.Info().ID), Err: err}
	}
	return &Tag{Snapshot: snapshot, Expires: members[tagTimeRetained] != nil, data: data}, nil
}

// readDocument fails with catalog.ErrNotFound also for one that goes while it is read.
func readDocument(ctx context.Context, table catalog.Table, kind catalog.DocumentKind, name string) ([]byte, error) {
	doc, err := table.Document(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	data, err := table.Read(ctx, doc)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s %q of table %s %w", kind, name, table.Info().ID, catalog.ErrNotFound)
	}
	return data, err
}

// withRetention turns the file of a snapshot or tag into that of a new tag or, with
// a retention of 0, of a snapshot. Members that are not known here are kept.
func withRetention(data []byte, retained time.Duration) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	if retained == 0 && members[tagCreateTime] == nil && members[tagTimeRetained] == nil {
		return data, nil
	}
	delete(members, tagCreateTime)
	delete(members, tagTimeRetained)
	if retained > 0 {
		// Jackson writes a LocalDateTime as an array, and a Duration as seconds.
		now := time.Now().UTC()
		members[tagCreateTime] = fmt.Appendf(nil, "[%d,%d,%d,%d,%d,%d]", now.Year(), now.Month(), now.Day(), now.Hour(), now.Minute(), now.Second())
		members[tagTimeRetained] = fmt.Appendf(nil, "%d.%09d", retained/time.Second, retained%time.Second)
	}
	return encode(members)
}

// checkTaggable refreshes the table, and fails unless its tags are only files.
func (t *Table) checkTaggable(ctx context.Context) error {
	if err := t.checkWritable("change the tags of"); err != nil {
		return err
	}
	t.Refresh()
	schema, _, err := t.LatestSchema(ctx)
	if err != nil {
		return err
	}
	if option := options.TagSideEffect(schema); option != "" {
		return fmt.Errorf("table %s sets %s, which only Java carries out; change its tags with Flink or Spark: %w", t.info.ID, option, errors.ErrUnsupported)
	}
	return nil
}

// CreateTag implements catalog.Tagger.
func (t *Table) CreateTag(ctx context.Context, name string, snapshotID int64, retained time.Duration) error {
	if err := CheckTag(name); err != nil {
		return err
	}
	if err := t.checkTaggable(ctx); err != nil {
		return err
	}
	defer t.Refresh()
	exists := fmt.Errorf("tag %q of table %s %w", name, t.info.ID, catalog.ErrExists)
	if _, err := t.Document(ctx, catalog.TagDocument, name); err == nil {
		return exists
	} else if !errors.Is(err, catalog.ErrNotFound) {
		return err
	}
	snapshot, data, err := t.keptSnapshot(ctx, snapshotID, name)
	if err == nil {
		data, err = withRetention(data, retained)
	}
	if err != nil {
		return err
	}
	if err := t.publishDocument(ctx, catalog.TagDocument, name, data); errors.Is(err, fs.ErrExist) {
		return exists
	} else if err != nil {
		return err
	}
	// An expiry or a rollback that did not see the tag may have taken the snapshot's files.
	t.Refresh()
	now, _, err := t.keptSnapshot(ctx, snapshotID, name)
	if errors.Is(err, catalog.ErrNotFound) || err == nil && !SameSnapshot(now, snapshot) {
		gone := fmt.Errorf("%w any more", t.notFound(catalog.SnapshotDocument, formatID(snapshotID)))
		return errors.Join(gone, t.files.Store().Remove(ctx, layout.Document(t.root, catalog.TagDocument, name)))
	}
	return err
}

// SameSnapshot reports whether two snapshots are one commit, which their ids alone do not say.
func SameSnapshot(a, b *spec.Snapshot) bool {
	return a.ID == b.ID && a.BaseManifestList == b.BaseManifestList && a.DeltaManifestList == b.DeltaManifestList
}

// keptSnapshot returns a snapshot and its file or, if it has expired, that of a tag of it other than except.
func (t *Table) keptSnapshot(ctx context.Context, id int64, except string) (*spec.Snapshot, []byte, error) {
	data, missing := readDocument(ctx, t, catalog.SnapshotDocument, formatID(id))
	if missing == nil {
		snapshot, err := spec.ParseSnapshot(data)
		if err != nil {
			err = &catalog.MetadataError{Location: layout.Document(t.root, catalog.SnapshotDocument, formatID(id)), Err: err}
		}
		return snapshot, data, err
	}
	if !errors.Is(missing, catalog.ErrNotFound) {
		return nil, nil, missing
	}
	docs, err := t.Documents(ctx, catalog.TagDocument)
	if err != nil {
		return nil, nil, err
	}
	for _, doc := range docs {
		switch tag, err := ReadTag(ctx, t, doc.Name); {
		case doc.Name == except || errors.Is(err, catalog.ErrNotFound):
		case err != nil:
			return nil, nil, err
		case tag.ID == id:
			return tag.Snapshot, tag.data, nil
		}
	}
	return nil, nil, missing
}

// DeleteTag implements catalog.Tagger.
func (t *Table) DeleteTag(ctx context.Context, name string) error {
	if err := t.checkTaggable(ctx); err != nil {
		return err
	}
	defer t.Refresh()
	if err := CheckDeleteTag(ctx, t, name); err != nil {
		return err
	}
	return t.files.Store().Remove(ctx, layout.Document(t.root, catalog.TagDocument, name))
}

// CheckDeleteTag fails unless a tag exists, and no branch depends on it. Java would
// delete it, and the next expiry would then take files that the branch reads.
func CheckDeleteTag(ctx context.Context, table catalog.Table, name string) error {
	tag, err := ReadTag(ctx, table, name)
	if _, damaged := errors.AsType[*catalog.MetadataError](err); damaged {
		return nil // it keeps nothing
	} else if err != nil {
		return err
	}
	branches, err := table.Branches(ctx)
	if err != nil {
		return err
	}
	info := table.Info()
	for _, other := range branches {
		if other == info.Branch {
			continue
		}
		var copied *Tag
		branch, err := table.Branch(ctx, other)
		if err == nil {
			copied, err = ReadTag(ctx, branch, name)
		}
		switch {
		case errors.Is(err, catalog.ErrNotFound):
		case err != nil:
			return err
		case SameSnapshot(tag.Snapshot, copied.Snapshot):
			return refuse("the branch %q of table %s starts at the tag %q, which keeps its files from expiry; delete the branch first", other, info.ID, name)
		}
	}
	return nil
}
