package tree

import (
	"context"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

type snapshotFinder = func(context.Context, catalog.Table) (*spec.Snapshot, error)

// atDir is at/, which opens the table as it was. Each point has two spellings:
// snapshot/17, and snapshot=17, which some programs take for a Hive partition.
type atDir struct {
	readOnly
	scope
}

func (d *atDir) kinds() node.Entries {
	table := d.scope
	return node.Entries{
		{Name: "snapshot", Node: &pointsDir{documentDir{scope: table, kind: catalog.SnapshotDocument}}},
		{Name: "tag", Node: &pointsDir{documentDir{scope: table, kind: catalog.TagDocument}}},
		{Name: "time", Node: onDemandDir(func(ctx context.Context, text string) (node.Node, error) {
			return table.below("at", "time", text).past(ctx, "time", text)
		})},
	}
}

// ModTime is that of at/snapshot/, whose last entry the link latest follows.
func (d *atDir) ModTime(ctx context.Context) (time.Time, error) {
	return (&documentDir{scope: d.scope, kind: catalog.SnapshotDocument}).ModTime(ctx)
}

func (d *atDir) latest(ctx context.Context) (node.Node, error) {
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	doc, err := latestDocument(ctx, table)
	return link{target: "snapshot=" + doc.Name, modTime: doc.ModTime, expires: d.tree.ownChangesExpire()}, err
}

func (d *atDir) List(ctx context.Context) (node.Listing, error) {
	latest, err := d.latest(ctx)
	if isBareNotFound(err) {
		return d.kinds(), nil
	}
	return append(d.kinds(), node.Entry{Name: "latest", Node: latest}), err
}

func (d *atDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if kind, value, hasValue := strings.Cut(name, "="); hasValue {
		return d.below("at", name).past(ctx, kind, value)
	}
	if name == "latest" {
		latest, err := d.latest(ctx)
		if isBareNotFound(err) {
			err = nearMiss("the table has no snapshot yet")
		}
		return latest, err
	}
	found, err := findEntry(d.kinds(), name)
	if err != nil && !isProbe(name) {
		err = missingPoint()
	}
	return found, err
}

// pointsDir is at/snapshot/ or at/tag/. Its scope is the table's.
type pointsDir struct{ documentDir }

// point is the entry of one snapshot or tag. Its time comes from the listing, so that ls -l reads no snapshot.
func (d *pointsDir) point(doc catalog.Document) node.Entry {
	past := d.below("at", string(d.kind), entryName(doc.Name))
	past.at = tagFinder(doc.Name)
	if d.kind == catalog.SnapshotDocument {
		past.at = idFinder(snapshotID(doc))
	}
	return node.Entry{Name: entryName(doc.Name), Node: &pastDir{scope: past, modTime: doc.ModTime}}
}

func (d *pointsDir) List(ctx context.Context) (node.Listing, error) {
	_, documents, err := d.documents(ctx)
	return listEach(documents, d.point), err
}

func (d *pointsDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	if d.kind == catalog.SnapshotDocument {
		if _, _, marked := parseFingerprinted(name); marked {
			return d.below("at", "snapshot", name).past(ctx, "snapshot", name)
		}
		id, err := parseSnapshotID(name)
		if err != nil {
			return nil, unlessProbe(name, err)
		}
		name = strconv.FormatInt(id, 10)
	}
	doc, err := findDocument(ctx, table, d.kind, name)
	return d.point(doc).Node, err
}

// past returns the directory of a snapshot, tag or time. s.path must already be that directory's.
func (s scope) past(ctx context.Context, kind, value string) (node.Node, error) {
	table, err := s.table(ctx)
	if err != nil {
		return nil, err
	}
	if s.at, err = parsePoint(kind, value); err != nil {
		return nil, unlessProbe(value, err)
	}
	snapshot, err := s.at(ctx, table)
	return &pastDir{scope: s, modTime: snapshotTime(snapshot)}, err
}

func parsePoint(kind, value string) (snapshotFinder, error) {
	switch kind {
	case "snapshot":
		if id, mark, marked := parseFingerprinted(value); marked {
			return bookmarkFinder(id, mark), nil
		}
		id, err := parseSnapshotID(value)
		return idFinder(id), err
	case "tag":
		return tagFinder(value), nil
	case "time":
		moment, err := parseTime(value)
		return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
			return snapshotAt(ctx, table, moment)
		}, err
	}
	return nil, refusal.Errorf(syscall.EINVAL, pointForms)
}

const pointForms = "at/ takes snapshot/ID, tag/NAME, time/20260131T090000Z or latest"

func parseSnapshotID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refusal.Errorf(syscall.EINVAL, "%q is not a snapshot id; at/snapshot/ lists them", text)
	}
	return id, nil
}

func idFinder(id int64) snapshotFinder {
	return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
		snapshot, err := table.Snapshot(ctx, id)
		if isBareNotFound(absentOrInvalid(err)) {
			err = missingDocument(ctx, table, catalog.SnapshotDocument, strconv.FormatInt(id, 10))
		}
		return snapshot, err
	}
}

func tagFinder(name string) snapshotFinder {
	return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
		doc, err := findDocument(ctx, table, catalog.TagDocument, name)
		if err != nil {
			return nil, err
		}
		return readSnapshot(ctx, table, doc)
	}
}

// timeLayouts are ISO 8601's extended forms, and its basic ones, which have no colon.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
	"20060102T150405Z0700", "20060102T150405Z07", "20060102T150405", "20060102T1504Z0700", "20060102T1504Z07", "20060102T1504", "20060102",
}

// parseTime takes a time with no zone as UTC.
func parseTime(text string) (time.Time, error) {
	for _, layout := range timeLayouts {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, refusal.Errorf(syscall.EINVAL, "%q is not a time; write it as 20260131T090000Z", text)
}

func readSnapshot(ctx context.Context, table catalog.Table, doc catalog.Document) (*spec.Snapshot, error) {
	data, err := table.Read(ctx, doc)
	if err != nil {
		return nil, err
	}
	snapshot, err := spec.ParseSnapshot(data)
	if err != nil {
		return nil, refusal.Errorf(syscall.EIO, "%s %s: %w", doc.Kind, doc.Name, err)
	}
	return snapshot, nil
}

// snapshotAt finds the last snapshot made at or before a moment. Like Java, it
// takes times to rise with ids.
func snapshotAt(ctx context.Context, table catalog.Table, moment time.Time) (*spec.Snapshot, error) {
	documents, err := table.Documents(ctx, catalog.SnapshotDocument)
	later := sort.Search(len(documents), func(i int) bool {
		var snapshot *spec.Snapshot
		if err == nil {
			snapshot, err = readSnapshot(ctx, table, documents[i])
		}
		return err != nil || snapshotTime(snapshot).After(moment)
	})
	if err != nil {
		return nil, err
	}
	if later == 0 {
		return nil, refusal.Errorf(syscall.ENOENT, "the table has no snapshot as old as that; earlier ones may have expired")
	}
	return readSnapshot(ctx, table, documents[later-1])
}

// pastDir is a table as of one snapshot.
type pastDir struct {
	scope
	modTime time.Time
}

func (d *pastDir) Attr() node.Attr {
	// A time in the future names the latest snapshot, which each commit replaces.
	return node.Attr{ModTime: d.modTime, Expires: d.tree.ownChangesExpire()}
}

func (d *pastDir) entries(ctx context.Context) (node.Entries, *spec.Schema, error) {
	view, err := d.view(ctx)
	if err != nil {
		return nil, nil, err
	}
	doc, err := view.Table.Document(ctx, catalog.SchemaDocument, strconv.FormatInt(view.Snapshot.SchemaID, 10))
	entries := node.Entries{
		{Name: "schema.json", Node: documentFile{view.Table, doc}},
		{Name: "partitions", Node: d.partitionsDir()},
	}
	blobs := blobEntries(view.Schema, func(column string) node.Dir { return d.tree.blobs.DirAt(view, column) })
	return append(entries, blobs...), view.Schema, err
}

func (d *pastDir) List(ctx context.Context) (node.Listing, error) {
	entries, _, err := d.entries(ctx)
	if err != nil {
		return nil, err
	}
	return append(entries, d.listedRows(ctx)...), nil
}

func (d *pastDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if found, err := d.lookupChanges(ctx, name); found != nil || err != nil {
		return found, err
	}
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	entries, schema, err := d.entries(ctx)
	if err != nil {
		return nil, err
	}
	found, err := findEntry(entries, blobEntryName(schema, name))
	if err != nil {
		err = missingBeside(name, entries, d.queryNames()...)
	}
	return found, err
}
