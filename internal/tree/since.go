package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/rows/changes"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	sinceName  = "since"
	sinceForms = "since/ takes snapshot/ID, tag/NAME, time/20260131T090000Z, or the line in the file bookmark"
)

// lookupChanges finds since/, bookmark and changes/. It returns nil and no error for any other name.
func (s scope) lookupChanges(ctx context.Context, name string) (node.Node, error) {
	switch {
	case name == sinceName:
		return &sinceDir{scope: s}, nil
	case name == BookmarkName:
		return s.bookmark(ctx)
	case name == changesName && s.at == nil:
		return s.changeFormatsDir(), nil
	}
	return nil, nil
}

// sinceDir is since/. Its scope is that of the directory above.
type sinceDir struct {
	readOnly
	scope
}

func (d *sinceDir) kinds() node.Entries {
	return node.Entries{
		{Name: "snapshot", Node: &sincePointsDir{documentDir{scope: d.scope, kind: catalog.SnapshotDocument}}},
		{Name: "tag", Node: &sincePointsDir{documentDir{scope: d.scope, kind: catalog.TagDocument}}},
		{Name: "time", Node: onDemandDir(func(ctx context.Context, text string) (node.Node, error) {
			return d.below(sinceName, "time", text).changedSince(ctx, "time", text)
		})},
	}
}

func (d *sinceDir) List(context.Context) (node.Listing, error) { return d.kinds(), nil }

func (d *sinceDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if kind, value, hasValue := strings.Cut(name, "="); hasValue {
		return d.below(sinceName, name).changedSince(ctx, kind, value)
	}
	found, err := findEntry(d.kinds(), name)
	if err != nil {
		err = unlessProbe(name, nearMiss(sinceForms))
	}
	return found, err
}

// sincePointsDir is since/snapshot/ or since/tag/.
type sincePointsDir struct{ documentDir }

func (d *sincePointsDir) List(ctx context.Context) (node.Listing, error) {
	table, documents, err := d.documents(ctx)
	if err != nil {
		return nil, err
	}
	if d.kind == catalog.SnapshotDocument {
		documents = slices.Concat([]catalog.Document{{Name: "0"}}, documents)
		if d.at != nil {
			last, err := d.at(ctx, table)
			if err != nil {
				return nil, err
			}
			documents = slices.DeleteFunc(documents, func(doc catalog.Document) bool { return snapshotID(doc) > last.ID })
		}
	}
	return listEach(documents, func(doc catalog.Document) node.Entry {
		name := entryName(doc.Name)
		s := d.below(sinceName, string(d.kind), name)
		s.since, _ = parseSince(string(d.kind), name) // a document's name is a point
		return node.Entry{Name: name, Node: &queryDir{scope: s}}
	}), nil
}

func snapshotID(doc catalog.Document) int64 {
	id, _ := strconv.ParseInt(doc.Name, 10, 64) // a snapshot's name is its id
	return id
}

func (d *sincePointsDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	return d.below(sinceName, string(d.kind), name).changedSince(ctx, string(d.kind), name)
}

// changedSince returns the directory since/POINT/. s.path must already be that directory's.
func (s scope) changedSince(ctx context.Context, kind, value string) (_ node.Node, err error) {
	if s.since, err = parseSince(kind, value); err != nil {
		return nil, unlessProbe(value, err)
	}
	view, err := s.view(ctx)
	if err == nil {
		_, err = s.start(ctx, view)
	}
	return &queryDir{scope: s}, err
}

// parseSince is parsePoint for the start of a difference. Its finder gives nil for the table before its first commit.
func parseSince(kind, value string) (snapshotFinder, error) {
	if !slices.Contains([]string{"snapshot", "tag", "time"}, kind) {
		return nil, refusal.Errorf(syscall.EINVAL, sinceForms)
	}
	find, err := parsePoint(kind, value)
	if err != nil || kind == "tag" {
		return find, err
	}
	id, _ := strconv.ParseInt(value, 10, 64)
	if _, _, marked := parseFingerprinted(value); kind == "snapshot" && id == 0 && !marked {
		return func(context.Context, catalog.Table) (*spec.Snapshot, error) { return nil, nil }, nil
	}
	return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
		snapshot, missing := find(ctx, table)
		if missing == nil || Errno(missing) != syscall.ENOENT {
			return snapshot, missing
		}
		latest, err := table.LatestSnapshot(ctx)
		switch {
		case err != nil:
			return nil, err
		case kind == "snapshot" && (latest == nil || id < 0 || id > latest.ID):
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no snapshot %d yet, or was rolled back; since/snapshot/ lists those that it has", id)
		case kind == "snapshot":
			return nil, expiredPoint("snapshot " + value)
		}
		if _, err = table.Snapshot(ctx, 1); latest == nil || err == nil {
			return nil, nil
		} else if errors.Is(err, catalog.ErrNotFound) {
			err = expiredPoint("the snapshot of " + value)
		}
		return nil, err
	}, nil
}

// start returns the snapshot from which the scope's changes lead to a view.
func (s scope) start(ctx context.Context, view *plan.View) (*spec.Snapshot, error) {
	if err := view.CheckComparable(ctx); err != nil {
		return nil, err
	}
	from, err := s.since(ctx, view.Table)
	if err == nil && from != nil && (view.Snapshot == nil || from.ID > view.Snapshot.ID) {
		err = refusal.Errorf(syscall.EINVAL, "snapshot %d is later than the one in view; write at/LATER/since/EARLIER/", from.ID)
	}
	return from, err
}

// fields returns the columns that where/ and select/ may name.
func (s scope) fields(view *plan.View) []spec.Field {
	if s.since == nil {
		return view.Schema.Fields
	}
	return changes.Fields(view.Schema)
}

// changesAt gives the scope's changes up to a view of its table.
func (s scope) changesAt(ctx context.Context, view *plan.View) (*rowSource, error) {
	from, err := s.start(ctx, view)
	if err != nil {
		return nil, err
	}
	if err := changes.Check(ctx, view, s.query); err != nil {
		return nil, err
	}
	if s.names != nil && !slices.Contains(s.query.Columns, changes.Kind.Name) {
		if slices.Contains(s.names, changes.Kind.Name) {
			return nil, refusal.Errorf(syscall.EINVAL, "two columns would be called %q", changes.Kind.Name)
		}
		s.names = slices.Concat([]string{changes.Kind.Name}, s.names)
	}
	start := ""
	if from != nil {
		// Once the snapshots between have expired, the same changes come from other files, in another order.
		_, err := view.Table.Snapshot(ctx, from.ID)
		if err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return nil, err
		}
		start = fmt.Sprintf("%q %q %t", from.BaseManifestList, from.DeltaManifestList, err == nil)
	}
	written, version := view.Written()
	return &rowSource{
		scope: s, view: view, key: fmt.Sprintf("changes %s %q %s", start, view.Key(), s.queryKey()), modTime: stamped(written, version+start),
		plan: func(ctx context.Context, q plan.Query) (*parts.Set, error) {
			return changes.Between(ctx, from, view, q, &blobindex.Comparer{})
		},
	}, nil
}

// changedPartitionDir is partitions/ under since/, or the directory of some leading values.
// It lists the partitions that commits have touched, and opens those of either end.
type changedPartitionDir struct {
	readOnly
	scope
}

// ModTime moves with each commit.
func (d *changedPartitionDir) ModTime(ctx context.Context) (time.Time, error) {
	return (&queryDir{scope: d.scope}).ModTime(ctx)
}

func (d *changedPartitionDir) child(dirs []string) *changedPartitionDir {
	child := &changedPartitionDir{scope: d.below(dirs[len(dirs)-1])}
	child.query.Partition = dirs
	return child
}

func (d *changedPartitionDir) List(ctx context.Context) (node.Listing, error) {
	level := len(d.query.Partition)
	view, err := d.view(ctx)
	if err != nil || level == len(view.Schema.PartitionKeys) {
		return node.Entries{}, err
	}
	from, err := d.start(ctx, view)
	if err != nil {
		return nil, err
	}
	changed, err := changes.Partitions(ctx, from, view, d.partitionQuery())
	changed = slices.CompactFunc(changed, func(a, b []string) bool { return a[level] == b[level] })
	return listEach(changed, func(dirs []string) node.Entry {
		return node.Entry{Name: dirs[level], Node: d.child(dirs[:level+1])}
	}), err
}

func (d *changedPartitionDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	level, current := len(d.query.Partition), &partitionDir{scope: d.scope}
	if level > 0 {
		if found, err := d.lookupRows(ctx, name); found != nil || err != nil {
			return found, err
		}
	}
	view, err := d.view(ctx)
	if err != nil {
		return nil, err
	}
	keys := view.Schema.PartitionKeys
	if name == "latest" && level < len(keys) {
		return current.latest(ctx, view)
	}
	dirs, err := view.Layout.Canonical(append(slices.Clone(d.query.Partition), name))
	if err != nil && level == len(keys) && level > 0 {
		return nil, missingBeside(name, nil, partsName)
	} else if err != nil {
		return nil, current.missing(keys, name)
	}
	from, err := d.start(ctx, view)
	if err != nil {
		return nil, err
	}
	child := d.child(dirs)
	for _, end := range []*plan.View{view, view.Earlier(from)} {
		if found, err := end.Partitions(ctx, child.partitionQuery()); len(found) > 0 || err != nil {
			return child, err
		}
	}
	return nil, current.missing(keys, name)
}
