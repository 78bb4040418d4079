package tree

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/spec"
)

const latestName = "latest.json"

// documentDir is schemas/, snapshots/ or tags/.
type documentDir struct {
	readOnly
	scope
	kind catalog.DocumentKind
}

func (d *documentDir) List(ctx context.Context) (node.Listing, error) {
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	documents, err := table.Documents(ctx, d.kind)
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
		return nil, node.ErrNotFound
	}
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	if d.kind == catalog.SnapshotDocument && name == latestName {
		doc, err := latestDocument(ctx, table)
		return d.latestLink(doc), err
	}
	return byEntryName(stem, func(stem string) (node.Node, error) {
		doc, err := table.Document(ctx, d.kind, stem)
		return documentFile{table, doc}, absentOrInvalid(err)
	})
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
		err = node.ErrNotFound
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
