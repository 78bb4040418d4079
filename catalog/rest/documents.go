package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/base/safe"
)

const (
	// servedVersion starts the Version of a document that is no file in storage.
	servedVersion = "rest-"
	parallelTags  = 8
)

// document is a catalog.Document and, if it came from the server, its content.
type document struct {
	catalog.Document
	content []byte
}

func newDocument(kind catalog.DocumentKind, name string, data []byte, modTime time.Time) document {
	content := indented(data)
	version := fmt.Sprintf("%s%x", servedVersion, sha256.Sum256(content))
	return document{catalog.Document{Kind: kind, Name: name, Size: int64(len(content)), ModTime: modTime, Version: version}, content}
}

// indented lays JSON out for reading, the same way whichever route it came by.
func indented(data []byte) []byte {
	var out bytes.Buffer
	if json.Indent(&out, bytes.TrimSpace(data), "", "  ") != nil {
		return []byte("null\n") // a member that the reply lacked
	}
	return append(out.Bytes(), '\n')
}

// served is the server's list of one kind of document.
type served struct {
	documents []catalog.Document
	byName    map[string]document
}

func newServed(kind catalog.DocumentKind, docs []document) (list *served, cost int64) {
	list = &served{byName: map[string]document{}}
	for _, doc := range docs {
		if _, repeated := list.byName[doc.Name]; !repeated {
			list.documents = append(list.documents, doc.Document)
		}
		list.byName[doc.Name], cost = doc, cost+answerCost+int64(len(doc.content))
	}
	slices.SortFunc(list.documents, func(a, b catalog.Document) int {
		if kind == catalog.SnapshotDocument {
			return compareIDs(a, b)
		}
		return cmp.Compare(a.Name, b.Name)
	})
	return list, cost
}

func compareIDs(a, b catalog.Document) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func (t *table) Documents(ctx context.Context, kind catalog.DocumentKind) ([]catalog.Document, error) {
	s, err := t.state(ctx)
	switch {
	case err != nil:
		return nil, err
	case kind == catalog.SchemaDocument:
		return t.schemaDocuments(ctx, s)
	case !s.hasSnapshots():
		return nil, nil
	}
	list, err := t.served(ctx, s, kind)
	switch {
	case errors.Is(err, errNoRoute):
		return t.stored(s).Documents(ctx, kind)
	case err != nil:
		return nil, err
	}
	return list.documents, nil
}

func (t *table) served(ctx context.Context, s *state, kind catalog.DocumentKind) (*served, error) {
	return cachedAnswer(ctx, t.catalog, t.cachePath(s), "all "+string(kind), func(ctx context.Context) (*served, int64, error) {
		var docs []document
		err := errNoRoute
		switch kind {
		case catalog.SnapshotDocument:
			docs, err = t.listEach(ctx, s, "snapshots", t.snapshotDocument)
		case catalog.ConsumerDocument:
			docs, err = t.listEach(ctx, s, "consumers", consumerDocument)
		case catalog.TagDocument:
			docs, err = t.listTags(ctx, s)
		}
		if err != nil {
			return nil, 0, err
		}
		t.catalog.listed.add(t.cachePath(s)+"/"+string(kind), t.catalog.cache.TTL())
		list, cost := newServed(kind, docs)
		return list, cost, nil
	})
}

// listEach lists a route whose pages hold whole documents.
func (t *table) listEach(ctx context.Context, s *state, route string, convert func([]byte) (document, error)) (docs []document, err error) {
	err = t.optional(s, route, func() error {
		items, _, err := list[json.RawMessage](ctx, t.catalog, get(t.name.path(route)...), route)
		docs = make([]document, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			docs[i], err = convert(items[i])
		}
		return err
	})
	return docs, explain(err, "list the %s of table %s", route, t.name)
}

func (t *table) snapshotDocument(data []byte) (document, error) {
	snapshot, err := t.parseSnapshot(data)
	if err != nil {
		return document{}, err
	}
	return newDocument(catalog.SnapshotDocument, strconv.FormatInt(snapshot.ID, 10), data, timeOf(snapshot.TimeMillis)), nil
}

func consumerDocument(data []byte) (document, error) {
	var consumer struct {
		ConsumerID   string
		NextSnapshot int64
	}
	err := wire.Decode(data, &consumer)
	content := fmt.Appendf(nil, `{"nextSnapshot":%d}`, consumer.NextSnapshot)
	return newDocument(catalog.ConsumerDocument, consumer.ConsumerID, content, time.Time{}), err
}

// listTags takes the names from the server. Its list has nothing else, so one
// listing of the storage describes them, and only the rest take a request each.
func (t *table) listTags(ctx context.Context, s *state) ([]document, error) {
	names, err := t.names(ctx, s, "tags")
	if err != nil || len(names) == 0 {
		return nil, err
	}
	t.stored(s).Refresh()
	files, err := t.stored(s).Documents(ctx, catalog.TagDocument)
	if err != nil {
		return nil, err
	}
	docs := make([]document, len(names))
	group, ctx := safe.NewGroup(ctx, parallelTags)
	for i, name := range names {
		if at, found := slices.BinarySearchFunc(files, name, func(file catalog.Document, name string) int {
			return cmp.Compare(file.Name, name)
		}); found {
			docs[i].Document = files[at]
			continue
		}
		group.Go(func() (err error) {
			docs[i], err = t.getTag(ctx, s, name)
			return unless(true, catalog.ErrNotFound, err) // deleted since it was listed
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(docs, func(doc document) bool { return doc.Name == "" }), err
}

// getTag gives what a tag file holds: the snapshot, and the tag's own times.
func (t *table) getTag(ctx context.Context, s *state, name string) (document, error) {
	var reply struct {
		Snapshot        json.RawMessage
		TagCreateTime   int64
		TagTimeRetained *string
	}
	if !isSegment(name) {
		return document{}, t.notFound(catalog.TagDocument, name)
	}
	err := t.optional(s, "tag", func() error { return t.catalog.do(ctx, get(t.name.path("tags", name)...), &reply) })
	if err != nil {
		return document{}, explain(err, "get tag %s of table %s", name, t.name)
	}
	snapshot, err := t.parseSnapshot(reply.Snapshot)
	if err != nil {
		return document{}, err
	}
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(reply.Snapshot))
	decoder.UseNumber()
	if err := decoder.Decode(&members); err != nil {
		return document{}, err
	}
	// Jackson writes a LocalDateTime as an array, and a Duration as seconds.
	if at := timeOf(reply.TagCreateTime).UTC(); !at.IsZero() {
		members["tagCreateTime"] = []int{at.Year(), int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond()}
	}
	if reply.TagTimeRetained != nil {
		members["tagTimeRetained"] = retention(*reply.TagTimeRetained)
	}
	content, err := json.Marshal(members)
	return newDocument(catalog.TagDocument, name, content, timeOf(cmp.Or(reply.TagCreateTime, snapshot.TimeMillis))), err
}

// retention turns "PT36H" or "2 d" into seconds, and leaves other spellings alone.
func retention(text string) any {
	plain := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(text, "PT"), " ", ""))
	if count, ok := strings.CutSuffix(plain, "d"); ok {
		if days, err := strconv.Atoi(count); err == nil {
			return days * 24 * 60 * 60
		}
	}
	if d, err := time.ParseDuration(plain); err == nil {
		return d.Seconds()
	}
	return text
}

// schemaDocuments are the files in storage, as no route lists schemas. The
// server's current schema is among them even if it has no file.
func (t *table) schemaDocuments(ctx context.Context, s *state) (docs []catalog.Document, err error) {
	if s.hasSnapshots() {
		if docs, err = t.stored(s).Documents(ctx, catalog.SchemaDocument); err != nil {
			return nil, err
		}
	}
	if at, found := slices.BinarySearchFunc(docs, s.document.Document, compareIDs); !found {
		docs = slices.Insert(slices.Clone(docs), at, s.document.Document)
	}
	return docs, nil
}

func (t *table) schemaDocument(ctx context.Context, s *state, name string) (doc document, err error) {
	if err = t.notFound(catalog.SchemaDocument, name); s.hasSnapshots() {
		doc.Document, err = t.stored(s).Document(ctx, catalog.SchemaDocument, name)
	}
	if errors.Is(err, catalog.ErrNotFound) && name == s.document.Name {
		return s.document, nil
	}
	return doc, err
}

func (t *table) Document(ctx context.Context, kind catalog.DocumentKind, name string) (catalog.Document, error) {
	s, err := t.state(ctx)
	if err != nil {
		return catalog.Document{}, err
	}
	doc, err := t.document(ctx, s, kind, name)
	return doc.Document, err
}

func (t *table) document(ctx context.Context, s *state, kind catalog.DocumentKind, name string) (doc document, err error) {
	switch {
	case kind == catalog.SchemaDocument:
		return t.schemaDocument(ctx, s, name)
	case !s.hasSnapshots():
		return doc, t.notFound(kind, name)
	case kind != catalog.SnapshotDocument || t.catalog.listed.has(t.cachePath(s)+"/"+string(kind)):
		doc, err = t.listedDocument(ctx, s, kind, name)
		if kind != catalog.SnapshotDocument || err == nil {
			break
		}
		fallthrough // the latest snapshot can be newer than the list
	default:
		doc, err = t.getSnapshot(ctx, s, name)
	}
	if errors.Is(err, errNoRoute) {
		doc = document{}
		doc.Document, err = t.stored(s).Document(ctx, kind, name)
	}
	return doc, err
}

func (t *table) listedDocument(ctx context.Context, s *state, kind catalog.DocumentKind, name string) (document, error) {
	list, err := t.served(ctx, s, kind)
	if err != nil {
		return document{}, err
	}
	if doc, found := list.byName[name]; found {
		return doc, nil
	}
	return document{}, t.notFound(kind, name)
}

func (t *table) getSnapshot(ctx context.Context, s *state, name string) (document, error) {
	// The route would also take LATEST or the name of a tag.
	if id, err := strconv.ParseUint(name, 10, 63); err != nil || strconv.FormatUint(id, 10) != name {
		return document{}, t.notFound(catalog.SnapshotDocument, name)
	}
	return cachedAnswer(ctx, t.catalog, t.cachePath(s), "snapshot "+name, func(ctx context.Context) (doc document, cost int64, err error) {
		var reply struct{ Snapshot json.RawMessage }
		err = t.optional(s, "snapshots/id", func() error { return t.catalog.do(ctx, get(t.name.path("snapshots", name)...), &reply) })
		if err == nil {
			if doc, err = t.snapshotDocument(reply.Snapshot); err == nil && doc.Name != name {
				err = catalog.ErrNotFound // that was a tag with a number for a name
			}
		}
		return doc, doc.Size, explain(err, "get snapshot %s of table %s", name, t.name)
	})
}

func (t *table) Read(ctx context.Context, doc catalog.Document) ([]byte, error) {
	if !strings.HasPrefix(doc.Version, servedVersion) {
		return t.stored(t.lastSeen()).Read(ctx, doc)
	}
	return cache.Load(ctx, t.catalog.cache, t.catalog.id+doc.Version, func(ctx context.Context) ([]byte, int64, error) {
		s, err := t.state(ctx)
		if err != nil {
			return nil, 0, err
		}
		now := s.document
		if now.Version != doc.Version {
			now, err = t.document(ctx, s, doc.Kind, doc.Name)
		}
		if errors.Is(err, catalog.ErrNotFound) || err == nil && (now.Version != doc.Version || now.Size != doc.Size) {
			err = fmt.Errorf("read %s %s of table %s: %w", doc.Kind, doc.Name, t.name, cache.ErrChanged)
		}
		return now.content, now.Size, err
	})
}
