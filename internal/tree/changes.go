package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/rows/changes"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	changesName = "changes"

	// parallelSnapshots is enough to hide an object store's latency.
	parallelSnapshots = 32
)

// changeFormatsDir is changes/.
func (s scope) changeFormatsDir() node.Dir {
	var entries node.Entries
	for _, format := range PartFormats {
		entries = append(entries, node.Entry{Name: string(format), Node: &changesDir{scope: s.below(changesName, string(format)), top: s, format: format}})
	}
	return listedDir{entries: func(context.Context) (node.Entries, error) { return entries, nil }}
}

// changesDir has a file for each commit, with its difference from the one before.
type changesDir struct {
	readOnly
	scope
	top    scope // of the table's own directory
	format render.Format
}

// ModTime moves with each commit, and with expiry and rollback.
func (d *changesDir) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.view(ctx)
	if err != nil {
		return time.Time{}, err
	}
	listed, err := (&documentDir{scope: d.top, kind: catalog.SnapshotDocument}).ModTime(ctx)
	return d.tree.times.observe(d.path, versionOf(view.Key(), fmt.Sprint(listed.UnixNano())), snapshotTime(view.Snapshot)), err
}

// commit is what a listing needs of a snapshot.
type commit struct {
	id, millis  int64
	fingerprint string
	delta       string // the name of its delta manifest list
}

func commitOf(s *spec.Snapshot) *commit {
	return &commit{s.ID, s.TimeMillis, fingerprint(s), s.DeltaManifestList}
}

// commits returns a table's snapshots, in order. It reads each snapshot file once.
func commits(ctx context.Context, table catalog.Table, documents []catalog.Document) ([]*commit, error) {
	found, memory, info := make([]*commit, len(documents)), table.Files().Cache(), table.Info()
	group, groupCtx := safe.NewGroup(ctx, parallelSnapshots)
	for i, doc := range documents {
		key := "tree:commit\x00" + info.Location + "\x00" + info.Branch + "\x00" + doc.Name + "\x00" + doc.Version
		if found[i], _ = cache.Peek[*commit](memory, key); found[i] != nil || groupCtx.Err() != nil {
			continue
		}
		group.Go(func() (err error) {
			found[i], err = cache.Load(groupCtx, memory, key, func(ctx context.Context) (*commit, int64, error) {
				snapshot, err := table.Snapshot(ctx, snapshotID(doc))
				if err != nil {
					return nil, 0, err
				}
				return commitOf(snapshot), 160, nil
			})
			if errors.Is(err, catalog.ErrNotFound) { // it has just expired
				return nil
			}
			return err
		})
	}
	err := cmp.Or(group.Wait(), ctx.Err())
	return slices.DeleteFunc(found, func(c *commit) bool { return c == nil }), err
}

// latest returns the view that says whether the table's changes can be read.
func (d *changesDir) latest(ctx context.Context) (*plan.View, error) {
	view, err := d.view(ctx)
	if err != nil {
		return nil, err
	}
	return view, changes.Check(ctx, view, plan.Query{})
}

func (d *changesDir) List(ctx context.Context) (node.Listing, error) {
	view, err := d.latest(ctx)
	if err != nil {
		return nil, err
	}
	table, documents, err := (&documentDir{scope: d.top, kind: catalog.SnapshotDocument}).documents(ctx)
	if err != nil {
		return nil, err
	}
	all, err := commits(ctx, table, documents)
	var listed []*commit
	for i, c := range all {
		if c.id == 1 || i > 0 && all[i-1].id == c.id-1 {
			listed = append(listed, c)
		}
	}
	return listEach(listed, func(c *commit) node.Entry { return d.entry(view, c) }), err
}

func (d *changesDir) entry(latest *plan.View, c *commit) node.Entry {
	name := fmt.Sprintf("%010d-%s.%s", c.id, c.fingerprint, d.format)
	s, format := d.scope, d.format
	s.at, s.since = bookmarkFinder(c.id, c.fingerprint), previousFinder(c.id)
	return node.Entry{Name: name, Node: d.tree.fixedFile(render.Job{
		Key:  fmt.Sprintf("commit %s %q %q %q", latest.Origin(), latest.Table.Info().Branch, latest.Zone(), c.delta),
		Path: path.Join(d.path, name), Form: render.Form{Format: format}, ModTime: time.UnixMilli(c.millis),
		Parts: func(ctx context.Context) (*parts.Set, error) {
			rows, err := s.source(ctx)
			if err != nil {
				return nil, err
			}
			return rows.parts(ctx, format, 0)
		},
	})}
}

// previousFinder finds the snapshot before an id, which is nil for the first.
func previousFinder(id int64) snapshotFinder {
	return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
		if id == 1 {
			return nil, nil
		}
		snapshot, err := table.Snapshot(ctx, id-1)
		if errors.Is(err, catalog.ErrNotFound) {
			err = expiredPoint(fmt.Sprint("snapshot ", id-1))
		}
		return snapshot, err
	}
}

func (d *changesDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	stem, format := splitFormat(name)
	id, mark, ok := parseFingerprinted(stem)
	if !ok || format != d.format {
		return nil, unlessProbe(name, nearMiss("the names here are ID-FINGERPRINT.%s; the directory lists them", d.format))
	}
	view, err := d.latest(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := view.Table.Snapshot(ctx, id)
	if err == nil && id > 1 {
		_, err = view.Table.Snapshot(ctx, id-1)
	}
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, refusal.Errorf(syscall.EIO, "snapshot %d, or the one before it, has expired or was rolled back; start over from since/snapshot/0", id)
	} else if err != nil {
		return nil, err
	}
	entry := d.entry(view, commitOf(snapshot))
	if mark != fingerprint(snapshot) {
		return nil, rolledBack(id)
	} else if entry.Name != name {
		return nil, nearMiss("the file of snapshot %d is %s", id, entry.Name)
	}
	return entry.Node, nil
}
