package manifest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/format/avro"
	"github.com/paimonfs/paimonfs/internal/format/orc"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// maxFileSize bounds one file as stored; writers roll manifests at 8 MB.
	maxFileSize = 512 << 20
	// maxDecodedSize bounds the memory of one file's entries.
	maxDecodedSize = 4 << 30
	// parallelReads is enough to hide an object store's latency.
	parallelReads = 16
)

// EntrySize is the memory of an Entry, without what it points to.
const EntrySize = int64(unsafe.Sizeof(Entry{}))

// List returns a snapshot's manifests, the base ones first. A nil snapshot has none.
func (d Dir) List(ctx context.Context, s *spec.Snapshot) ([]ListEntry, error) {
	if s == nil {
		return nil, nil
	}
	var base, delta []ListEntry
	group, ctx := safe.NewGroup(ctx, 2)
	group.Go(func() (err error) {
		base, err = d.ReadList(ctx, s.BaseManifestList, s.BaseManifestListSize)
		return err
	})
	group.Go(func() (err error) {
		delta, err = d.ReadList(ctx, s.DeltaManifestList, s.DeltaManifestListSize)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(base, delta), nil
}

// ReadList reads a manifest list. size is 0 if unknown.
func (d Dir) ReadList(ctx context.Context, name string, size int64) ([]ListEntry, error) {
	return load(ctx, d, listRecord, name, expected{size, -1}, decodeListEntry)
}

// Read reads a manifest, and fails unless it has as many entries as its list says.
func (d Dir) Read(ctx context.Context, m ListEntry) ([]*Entry, error) {
	return load(ctx, d, entryRecord, m.Name, expected{m.Size, m.Added + m.Deleted}, d.decodeEntry)
}

func (d Dir) decodeEntry(r *record, foreign bool) (*Entry, error) {
	e, err := decodeEntry(r, foreign)
	if err == nil && !e.File.CreationTime.IsZero() {
		e.File.CreationTime = time.UnixMilli(javazone.Instant(d.zone, e.File.CreationTime.UnixMilli())).UTC()
	}
	return e, err
}

// ReadAll reads manifests in parallel and returns the entries of each.
func (d Dir) ReadAll(ctx context.Context, list []ListEntry) ([][]*Entry, error) {
	manifests := make([][]*Entry, len(list))
	group, ctx := safe.NewGroup(ctx, parallelReads)
	for i, m := range list {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			manifests[i], err = d.Read(ctx, m)
			return err
		})
	}
	return manifests, group.Wait()
}

// ReadIndex reads an index manifest. The empty name has no entries.
func (d Dir) ReadIndex(ctx context.Context, name string) ([]IndexEntry, error) {
	if name == "" {
		return nil, nil
	}
	return load(ctx, d, indexRecord, name, expected{0, -1}, decodeIndexEntry)
}

// expected is what the referrer says of a file. An Avro file that is cut between
// two blocks is still well formed, so nothing else shows the loss.
type expected struct {
	size    int64 // 0 if unknown
	records int64 // -1 if unknown
}

type decoder[T any] func(r *record, foreign bool) (T, error)

func load[T any](ctx context.Context, d Dir, t *recordType, name string, p expected, decode decoder[T]) ([]T, error) {
	if name == "" || name == ".." || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%q is not a name for a %s in %s", name, t.noun, d.location)
	}
	location := d.Location(name)
	records, err := cache.Load(ctx, d.files.Cache(), d.cacheKey(t, name), func(ctx context.Context) ([]T, int64, error) {
		data, err := d.fetch(ctx, location, p.size)
		if err != nil {
			return nil, 0, err
		}
		records, cost, err := decodeFile(data, t, decode)
		if err == nil && p.records >= 0 && int64(len(records)) != p.records {
			err = fmt.Errorf("it has %d entries where its list says %d", len(records), p.records)
		}
		return slices.Clip(records), cost, err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s %s: %w", t.noun, location, err)
	}
	return records, nil
}

func (d Dir) cacheKey(t *recordType, name string) string {
	key := t.noun + ":" + d.Location(name)
	if t == entryRecord { // the others hold no times
		key += ":" + d.zone.String()
	}
	return key
}

// fetch reads a file in one request, past the block cache: only its decoded form is kept.
func (d Dir) fetch(ctx context.Context, location string, size int64) ([]byte, error) {
	r, err := d.files.Store().Open(ctx, location, 0, -1)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileSize:
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxFileSize)
	case int64(len(data)) < size:
		return nil, fmt.Errorf("it is cut short: %d bytes of %d", len(data), size)
	}
	return data, nil
}

func decodeFile[T any](data []byte, t *recordType, decode decoder[T]) (records []T, cost int64, err error) {
	open, fieldsOf := avro.Open, avro.Fields
	if bytes.HasPrefix(data, []byte("ORC")) {
		open, fieldsOf = orc.Open, orc.Fields
	}
	found, err := fieldsOf(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, 0, err
	}
	foreign := !covers(t.fields, found)
	reader, err := open(bytes.NewReader(data), int64(len(data)), t.fields)
	if err != nil {
		return nil, 0, err
	}
	defer reader.Close()
	r := &record{names: map[string]string{}}
	for {
		batch, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is a cut file
			return records, cost + EntrySize, nil
		}
		if err != nil {
			return nil, 0, err
		}
		if cost += int64(batch.Len)*EntrySize + retained(batch.Columns); cost > maxDecodedSize {
			return nil, 0, fmt.Errorf("its entries pass the limit of %d bytes", int64(maxDecodedSize))
		}
		for row := range batch.Len {
			r.columns, r.row = batch.Columns, row
			if version := r.long(); version != t.version {
				return nil, 0, refusal.Errorf(syscall.ENOTSUP, "its _VERSION is %d, and paimonfs reads only %d", version, t.version)
			}
			value, err := decode(r, foreign)
			if err != nil {
				return nil, 0, err
			}
			records = append(records, value)
		}
	}
}

// retained estimates what decoded records keep of their vectors, or copy from them.
func retained(vectors []*column.Vector) (size int64) {
	for _, v := range vectors {
		size += int64(cap(v.Data)+8*len(v.Ints)) + retained(v.Children)
	}
	return size
}
