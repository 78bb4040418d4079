package tree

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/rows/inbox"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

// tableDir is one branch of a table.
type tableDir struct {
	readOnly
	scope
}

func (t *Tree) tableScope(id catalog.Identifier) scope {
	return scope{tree: t, id: id, path: path.Join(id.Database, id.Object)}
}

func (t *Tree) tableDir(id catalog.Identifier) node.Dir {
	s := t.tableScope(id)
	if t.config.RawLayout {
		return &rawDir{scope: s}
	}
	if t.config.PartsLayout != "" {
		return s.partsDir(render.Format(t.config.PartsLayout))
	}
	return &tableDir{scope: s}
}

// tableState is what a table directory is made from.
type tableState struct {
	table    catalog.Table
	document catalog.Document // of the latest schema; zero if there is none
	schema   *spec.Schema     // nil if it is broken
	broken   error
}

func (d scope) state(ctx context.Context) (tableState, error) {
	table, err := d.table(ctx)
	if err != nil {
		return tableState{}, err
	}
	s := tableState{table: table}
	s.schema, s.document, err = table.LatestSchema(ctx)
	if _, broken := errors.AsType[*catalog.MetadataError](err); !broken {
		return s, err
	}
	// The files of a broken table stay readable, so that it can be repaired.
	s.schema, s.broken = nil, err
	documents, err := table.Documents(ctx, catalog.SchemaDocument)
	if len(documents) > 0 {
		s.document = documents[len(documents)-1]
	}
	return s, err
}

func (d *tableDir) List(ctx context.Context) (node.Listing, error) {
	s, err := d.state(ctx)
	if err != nil {
		return nil, err
	}
	entries := d.fixedEntries(s)
	if s.schema != nil && (options.HasSnapshots(s.schema) || options.IsFormatTable(s.schema)) {
		entries = append(entries, d.listedRows(ctx)...)
	}
	return entries, nil
}

func (d *tableDir) fixedEntries(s tableState) node.Entries {
	entries := node.Entries{{Name: "README", Node: newBytesFile(d.readme(s), s.document.ModTime)}}
	add := func(name string, n node.Node) { entries = append(entries, node.Entry{Name: name, Node: n}) }
	if s.document.Name != "" {
		add("schema.json", documentFile{s.table, s.document})
	}
	if s.schema != nil {
		add("options.json", newBytesFile(indentJSON(mask.Options(s.schema.Options)), s.document.ModTime))
	}
	add("table.json", newBytesFile(indentJSON(describe(s)), s.document.ModTime))
	if s.schema != nil && !options.HasSnapshots(s.schema) {
		add("files", &rawDir{scope: d.below("files")})
		if options.IsFormatTable(s.schema) {
			add("partitions", d.partitionsDir())
		}
		return entries
	}
	entries = append(entries, d.historyEntries()...)
	if s.schema != nil {
		add("partitions", d.partitionsDir())
		entries = append(entries, blobEntries(s.schema, func(column string) node.Dir { return d.tree.blobs.Dir(s.table, column) })...)
	}
	return entries
}

// historyEntries are the directories that need no schema.
func (d *tableDir) historyEntries() node.Entries {
	return node.Entries{
		{Name: "schemas", Node: &documentDir{scope: d.scope, kind: catalog.SchemaDocument}},
		{Name: "snapshots", Node: &documentDir{scope: d.scope, kind: catalog.SnapshotDocument}},
		{Name: "tags", Node: &tagsDir{documentDir: documentDir{scope: d.scope, kind: catalog.TagDocument}}},
		{Name: "branches", Node: &branchesDir{scope: d.below("branches")}},
	}
}

// blobEntries lists a directory for each BLOB column.
func blobEntries(schema *spec.Schema, dir func(column string) node.Dir) node.Entries {
	var entries node.Entries
	for i, column := range blobindex.Columns(schema) {
		name := "blobs"
		if i > 0 {
			name += "." + entryName(column.Name)
		}
		entries = append(entries, node.Entry{Name: name, Node: dir(column.Name)})
	}
	return entries
}

// blobEntryName gives the listed name of blobs.COLUMN for the first BLOB column, and any other name as it is.
func blobEntryName(schema *spec.Schema, name string) string {
	if columns := blobindex.Columns(schema); len(columns) > 0 && name == "blobs."+entryName(columns[0].Name) {
		return "blobs"
	}
	return name
}

func (d *tableDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	switch name {
	case "files":
		return &rawDir{scope: d.below(name)}, nil
	case "at":
		return &atDir{scope: d.scope}, nil
	case "system":
		return &systemDir{scope: d.below(name)}, nil
	}
	if folder := inbox.Folder(name); slices.Contains(inbox.Folders, folder) {
		table, err := d.table(ctx)
		if err != nil {
			return nil, err
		}
		return d.tree.loads.Dir(table, folder), nil
	}
	if found, err := findEntry(d.historyEntries(), name); err == nil {
		return found, nil
	}
	if found, err := d.lookupChanges(ctx, name); found != nil || err != nil {
		return found, err
	}
	if found, err := d.lookupQuery(ctx, name); found != nil || err != nil {
		return found, err
	}
	s, err := d.state(ctx)
	if err != nil {
		return nil, err
	}
	if s.schema != nil {
		name = blobEntryName(s.schema, name)
	}
	entries := d.fixedEntries(s)
	found, err := findEntry(entries, name)
	needsSchema := name == "options.json" || name == "schema.json" || name == "partitions" || strings.HasPrefix(name, "blobs")
	if err != nil && s.broken != nil && needsSchema {
		return nil, s.broken
	}
	if err != nil {
		err = missingBeside(name, entries, "at", "where", "select", "as", "system", "files", statsName, partsName, sinceName, changesName, BookmarkName,
			string(inbox.Insert), string(inbox.Overwrite), string(inbox.Delete), string(inbox.Update), string(inbox.Rejected))
	}
	return found, err
}

// ModTime moves with the schema, and with each commit, which replaces the row files.
// It is never before the tree was opened, since an unchecked table shows that time.
func (d *tableDir) ModTime(ctx context.Context) (time.Time, error) {
	return d.tree.times.check(d.path, func() (time.Time, error) {
		table, err := d.table(ctx)
		if err != nil {
			return time.Time{}, err
		}
		snapshot, err := table.LatestSnapshot(ctx)
		if err != nil {
			return time.Time{}, err
		}
		_, schema, err := table.LatestSchema(ctx)
		if err != nil {
			return time.Time{}, err
		}
		parts := []string{schema.Name, schema.Version}
		if snapshot != nil {
			parts = append(parts, strconv.FormatInt(snapshot.ID, 10), snapshot.DeltaManifestList)
		}
		return d.tree.times.observe(d.path, versionOf(parts...), later(d.tree.started, later(schema.ModTime, snapshotTime(snapshot)))), nil
	})
}

func (d *tableDir) Sync(ctx context.Context) error { return d.tree.outbox.SyncTable(ctx, d.id) }
