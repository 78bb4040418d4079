package tree

import (
	"context"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/spec"
)

type snapshotFinder = func(context.Context, catalog.Table) (*spec.Snapshot, error)

// atDir is at/, which opens the table as it was.
func (s scope) atDir() node.Dir {
	return onDemandDir(func(ctx context.Context, name string) (node.Node, error) {
		table, err := s.table(ctx)
		if err != nil {
			return nil, err
		}
		if name == "latest" {
			doc, err := latestDocument(ctx, table)
			return link{target: "snapshot=" + doc.Name, modTime: doc.ModTime, expires: s.tree.ownChangesExpire()}, err
		}
		past := s.below("at", name)
		if past.at, err = parseMoment(name); err != nil {
			return nil, err
		}
		snapshot, err := past.at(ctx, table)
		return &pastDir{scope: past, modTime: snapshotTime(snapshot)}, err
	})
}

func parseMoment(name string) (snapshotFinder, error) {
	key, value, hasValue := strings.Cut(name, "=")
	switch {
	case !hasValue:
		return nil, node.ErrNotFound
	case key == "snapshot":
		id, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return nil, node.Errorf(syscall.EINVAL, "%q is not a snapshot id; snapshots/ lists them", value)
		}
		return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
			snapshot, err := table.Snapshot(ctx, id)
			return snapshot, absentOrInvalid(err)
		}, nil
	case key == "tag":
		return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
			doc, err := table.Document(ctx, catalog.TagDocument, value)
			if err != nil {
				return nil, absentOrInvalid(err)
			}
			return readSnapshot(ctx, table, doc)
		}, nil
	case key == "time":
		moment, err := parseTime(value)
		return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
			return snapshotAt(ctx, table, moment)
		}, err
	}
	return nil, node.Errorf(syscall.EINVAL, "at/ takes snapshot=ID, tag=NAME, time=2026-01-31T09:00:00Z or latest")
}

// parseTime takes a time with no zone as UTC.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, node.Errorf(syscall.EINVAL, "%q is not a time; write it as 2026-01-31T09:00:00Z", text)
}

func readSnapshot(ctx context.Context, table catalog.Table, doc catalog.Document) (*spec.Snapshot, error) {
	data, err := table.Read(ctx, doc)
	if err != nil {
		return nil, err
	}
	snapshot, err := spec.ParseSnapshot(data)
	if err != nil {
		return nil, node.Errorf(syscall.EIO, "%s %s: %w", doc.Kind, doc.Name, err)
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
		return nil, node.Errorf(syscall.ENOENT, "the table has no snapshot as old as that; earlier ones may have expired")
	}
	return readSnapshot(ctx, table, documents[later-1])
}

// pastDir is a table as of one snapshot.
type pastDir struct {
	scope
	modTime time.Time
}

func (d *pastDir) Attr() node.Attr {
	// What a time in the future names moves with each commit.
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
		{Name: "partitions", Node: &partitionDir{scope: d.below("partitions")}},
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
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	entries, schema, err := d.entries(ctx)
	if err != nil {
		return nil, err
	}
	return findEntry(entries, blobEntryName(schema, name))
}
