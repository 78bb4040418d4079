package tablemeta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/storage"
)

// temporaryName matches a file that a writer is about to rename.
var temporaryName = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\.tmp$`)

func isNumbered(kind catalog.DocumentKind) bool {
	return kind == catalog.SchemaDocument || kind == catalog.SnapshotDocument
}

// parseID reads an id as Paimon writes it: decimal, with no sign or padding.
func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id >= 0 && formatID(id) == text
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

func isDocumentName(kind catalog.DocumentKind, name string) bool {
	if isNumbered(kind) {
		_, ok := parseID(name)
		return ok
	}
	return name != "" && !strings.ContainsAny(name, "/\x00") && !temporaryName.MatchString(name)
}

func documentOf(kind catalog.DocumentKind, name string, info storage.Info) catalog.Document {
	return catalog.Document{Kind: kind, Name: name, Size: info.Size, ModTime: info.ModTime, Version: info.Version}
}

func compareIDs(a catalog.Document, name string) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(name)), cmp.Compare(a.Name, name))
}

// DocumentsIn picks the documents of one kind out of their directory's listing,
// in the order of catalog.Table.Documents.
func DocumentsIn(kind catalog.DocumentKind, infos []storage.Info) []catalog.Document {
	docs := make([]catalog.Document, 0, len(infos))
	for _, info := range infos {
		if name, ok := layout.DocumentName(kind, info.Name); ok && !info.IsDir && isDocumentName(kind, name) {
			docs = append(docs, documentOf(kind, name, info))
		}
	}
	if isNumbered(kind) {
		slices.SortFunc(docs, func(a, b catalog.Document) int { return compareIDs(a, b.Name) })
	}
	return docs
}

func (t *Table) dir(kind catalog.DocumentKind) string {
	switch kind {
	case catalog.SchemaDocument:
		return t.schemaDir
	case catalog.SnapshotDocument:
		return t.snapshotDir
	default:
		return layout.DocumentDir(t.root, kind)
	}
}

func (t *Table) notFound(what any, name string) error {
	return fmt.Errorf("%s %q of table %s %w", what, name, t.info.ID, catalog.ErrNotFound)
}

// Documents implements catalog.Table.
func (t *Table) Documents(ctx context.Context, kind catalog.DocumentKind) ([]catalog.Document, error) {
	docs, err := cache.Derive(ctx, t.files, t.dir(kind), "documents", func(infos []storage.Info) []catalog.Document {
		return DocumentsIn(kind, infos)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return docs, err
}

// Document implements catalog.Table, with at most one small request.
func (t *Table) Document(ctx context.Context, kind catalog.DocumentKind, name string) (catalog.Document, error) {
	if !isDocumentName(kind, name) {
		return catalog.Document{}, t.notFound(kind, name)
	}
	info, err := t.files.Stat(ctx, layout.Document(t.root, kind, name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
		return catalog.Document{}, t.notFound(kind, name)
	}
	return documentOf(kind, name, info), err
}

// Read implements catalog.Table. The slice is shared; do not change it.
func (t *Table) Read(ctx context.Context, doc catalog.Document) ([]byte, error) {
	if !isDocumentName(doc.Kind, doc.Name) {
		return nil, t.notFound(doc.Kind, doc.Name)
	}
	return t.files.ReadFile(ctx, layout.Document(t.root, doc.Kind, doc.Name), doc.Size, doc.Version)
}

// contentKey names something made from one version of a document.
func (t *Table) contentKey(what string, doc catalog.Document) string {
	return "tablemeta\x00" + what + "\x00" + t.dir(doc.Kind) + "\x00" + doc.Name + "\x00" + doc.Version
}

// parsed returns a numbered document as a value. parse is given the id in its
// name, which is the one by which Paimon finds it and numbers the next.
func parsed[T any](ctx context.Context, t *Table, doc catalog.Document, parse func(id int64, data []byte) (*T, error)) (*T, error) {
	return cache.Load(ctx, t.files.Cache(), t.contentKey("parsed", doc), func(ctx context.Context) (*T, int64, error) {
		data, err := t.Read(ctx, doc)
		if err != nil {
			return nil, 0, err
		}
		id, _ := parseID(doc.Name)
		value, err := parse(id, data)
		if err != nil {
			return nil, 0, &catalog.MetadataError{Location: layout.Document(t.root, doc.Kind, doc.Name), Err: err}
		}
		return value, 3 * doc.Size, nil
	})
}

// retryIfChanged runs read, and again if a document that it had found has since been
// replaced or removed, as by a rollback or expiry.
func (t *Table) retryIfChanged(kind catalog.DocumentKind, read func() error) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		err := read()
		if attempt == attempts || !errors.Is(err, cache.ErrChanged) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		t.files.Invalidate(t.dir(kind))
	}
}
