package tree

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

const latestName = "latest.json"

// documentDir is schemas/, snapshots/ or tags/.
type documentDir struct {
	readOnly
	scope
	kind catalog.DocumentKind
}

func (d *documentDir) timeKey() string { return path.Join(d.path, string(d.kind)) }

// documents lists the directory, and notes its time.
func (d *documentDir) documents(ctx context.Context) (catalog.Table, []catalog.Document, error) {
	table, err := d.table(ctx)
	if err != nil {
		return nil, nil, err
	}
	documents, err := table.Documents(ctx, d.kind)
	if err != nil {
		return nil, nil, err
	}
	// Numbered documents come and go only at the ends.
	compared := documents
	if last := len(documents) - 1; d.kind != catalog.TagDocument && last > 0 {
		compared = []catalog.Document{documents[0], documents[last]}
	}
	var newest time.Time
	versions := []string{strconv.Itoa(len(documents))}
	for _, doc := range compared {
		newest, versions = later(newest, doc.ModTime), append(versions, doc.Name, doc.Version)
	}
	d.tree.times.observe(d.timeKey(), versionOf(versions...), newest)
	return table, documents, nil
}

// ModTime avoids listing a long history of snapshots, unless it has been listed before.
func (d *documentDir) ModTime(ctx context.Context) (time.Time, error) {
	if modTime, seen := d.tree.times.last(d.timeKey()); !seen && d.kind == catalog.SnapshotDocument {
		table, err := d.table(ctx)
		if err != nil {
			return time.Time{}, err
		}
		if latest, long := longHistory(ctx, table); long {
			return later(modTime, latest.ModTime), nil
		}
	}
	_, _, err := d.documents(ctx)
	modTime, _ := d.tree.times.last(d.timeKey())
	return modTime, err
}

// longHistory returns the latest snapshot, and whether listing all may take more than one request.
func longHistory(ctx context.Context, table catalog.Table) (latest catalog.Document, long bool) {
	const listedAtOnce = 1000
	latest, err := latestDocument(ctx, table)
	id, _ := strconv.ParseInt(latest.Name, 10, 64)
	return latest, err == nil && id > listedAtOnce
}

func (d *documentDir) List(ctx context.Context) (node.Listing, error) {
	table, documents, err := d.documents(ctx)
	if err != nil {
		return nil, err
	}
	listing := listEach(documents, func(doc catalog.Document) node.Entry {
		return node.Entry{Name: entryName(doc.Name) + ".json", Node: documentFile{table, doc}}
	})
	if d.kind != catalog.SnapshotDocument || len(documents) == 0 {
		return listing, nil
	}
	return followedBy(listing, node.Entry{Name: latestName, Node: d.latestLink(documents[len(documents)-1])}), nil
}

func (d *documentDir) latestLink(doc catalog.Document) link {
	return link{target: doc.Name + ".json", modTime: doc.ModTime, expires: d.tree.ownChangesExpire()}
}

func (d *documentDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	stem, isJSON := strings.CutSuffix(name, ".json")
	if !isJSON {
		return nil, unlessProbe(name, nearMiss("every name here ends in .json"))
	}
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	if d.kind == catalog.SnapshotDocument && name == latestName {
		doc, err := latestDocument(ctx, table)
		if isBareNotFound(err) {
			err = nearMiss("the table has no snapshot yet")
		}
		return d.latestLink(doc), err
	}
	doc, err := findDocument(ctx, table, d.kind, stem)
	if errors.Is(err, refusal.ErrNotFound) {
		err = unlessProbe(name, err)
	}
	return documentFile{table, doc}, err
}

// findDocument finds a document by its entry's name, or says which there are.
func findDocument(ctx context.Context, table catalog.Table, kind catalog.DocumentKind, name string) (catalog.Document, error) {
	doc, err := byEntryName(name, func(name string) (catalog.Document, error) {
		doc, err := table.Document(ctx, kind, name)
		return doc, absentOrInvalid(err)
	})
	if isBareNotFound(err) {
		err = missingDocument(ctx, table, kind, name)
	}
	return doc, err
}

func latestDocument(ctx context.Context, table catalog.Table) (catalog.Document, error) {
	snapshot, err := table.LatestSnapshot(ctx)
	if err == nil && snapshot != nil {
		return table.Document(ctx, catalog.SnapshotDocument, strconv.FormatInt(snapshot.ID, 10))
	}
	// A snapshot that cannot be parsed is still the latest.
	if documents, _ := table.Documents(ctx, catalog.SnapshotDocument); err != nil && len(documents) > 0 {
		return documents[len(documents)-1], nil
	}
	if err == nil {
		err = refusal.ErrNotFound
	}
	return catalog.Document{}, err
}

// documentFile is a schema, snapshot or tag, as Paimon wrote it.
type documentFile struct {
	table catalog.Table
	doc   catalog.Document
}

func (f documentFile) Attr() node.Attr {
	return node.Attr{Size: f.doc.Size, ModTime: f.doc.ModTime, Identity: f.doc.Name + "/" + f.doc.Version}
}

func (f documentFile) Open(ctx context.Context) (node.Reader, error) {
	data, err := f.table.Read(ctx, f.doc)
	return bytesReader(data), err
}

func snapshotTime(snapshot *spec.Snapshot) time.Time {
	if snapshot == nil {
		return time.Time{}
	}
	return time.UnixMilli(snapshot.TimeMillis)
}
