package tree

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/table/refs"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const howToTag = "a tag is made by `ln -s ../snapshots/N.json tags/NAME.json`, where N is a snapshot's id or latest"

// tagsDir is tags/. A link to a snapshot makes a tag, which is a file from then on.
type tagsDir struct {
	documentDir
	noChanges
}

var _ interface {
	node.MutableDir
	node.Linker
} = (*tagsDir)(nil)

func (d *tagsDir) Attr() node.Attr { return node.Attr{Writable: d.tree.config.Writable} }

func (d *tagsDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	found, err := d.documentDir.Lookup(ctx, name)
	return found, d.tree.unlessNew(err)
}

// unlessNew drops the explanation of a missing name on a writable tree, where the kernel looks up each name before it is made.
func (t *Tree) unlessNew(err error) error {
	if t.config.Writable && errors.Is(err, refusal.ErrNotFound) {
		return refusal.ErrNotFound
	}
	return err
}

// committedTable returns the table once its staged changes are committed, so that the latest snapshot has them.
func (s scope) committedTable(ctx context.Context) (catalog.Table, error) {
	if !s.tree.config.Writable {
		return nil, errNotWritable
	}
	if err := s.tree.outbox.SyncTable(ctx, s.id); err != nil {
		return nil, err
	}
	return s.table(ctx)
}

func (t *Tree) checkRemoval(kind string) error {
	switch {
	case !t.config.Writable:
		return errNotWritable
	case !t.config.AllowDelete:
		return refusal.Errorf(syscall.EPERM, "removing a %s needs a mount with %s, or `paimonfs %[1]s delete`", kind, setting.AllowDelete)
	}
	return nil
}

// linkedSnapshot returns the id that a link's target names.
func linkedSnapshot(target string) (id int64, ok bool) {
	dir, file := path.Split(path.Clean(target))
	if dir != "../snapshots/" {
		return 0, false
	}
	if file == latestName {
		return refs.Latest, true
	}
	id, _ = strconv.ParseInt(strings.TrimSuffix(file, ".json"), 10, 64)
	return id, id > 0 && file == strconv.FormatInt(id, 10)+".json"
}

func (d *tagsDir) Symlink(ctx context.Context, target, name string) (node.Symlink, error) {
	tag, isJSON := strings.CutSuffix(name, ".json")
	id, isSnapshot := linkedSnapshot(target)
	if !isJSON || !isSnapshot {
		return nil, refusal.Errorf(syscall.EINVAL, howToTag)
	}
	table, err := d.committedTable(ctx)
	if err == nil {
		err = refs.CreateTag(ctx, table, tag, id)
	}
	// The kernel takes only a link for an answer. This one has expired, so the next use of the name finds the file.
	return link{target: target, expires: d.tree.started}, d.tree.changed(err, d.timeKey())
}

func (d *tagsDir) Create(context.Context, string) (node.MutableFile, node.Writer, error) {
	return nil, nil, refusal.Errorf(syscall.EROFS, howToTag)
}

func (d *tagsDir) Unlink(ctx context.Context, name string) error {
	if err := d.tree.checkRemoval("tag"); err != nil {
		return err
	}
	table, err := d.table(ctx)
	if err != nil {
		return err
	}
	doc, err := findDocument(ctx, table, catalog.TagDocument, strings.TrimSuffix(name, ".json"))
	if err != nil {
		return err
	}
	return d.tree.changed(refs.DeleteTag(ctx, table, doc.Name), d.timeKey())
}
