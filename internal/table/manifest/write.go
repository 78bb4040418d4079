package manifest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"syscall"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Write stores entries, in order, in new manifests of about targetSize bytes.
// partition is the table's partition columns. No entries make no manifest.
func (d Dir) Write(ctx context.Context, partition []spec.Field, entries []*Entry, targetSize int64) ([]ListEntry, error) {
	list, storeLast, err := d.writeButLast(ctx, partition, entries, targetSize)
	if err == nil {
		err = storeLast()
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// WriteListed is Write and WriteList, with the last manifest and the list stored at
// once. After an error it still names the files that may have been stored.
func (d Dir) WriteListed(ctx context.Context, partition []spec.Field, entries []*Entry, targetSize int64) (list []ListEntry, name string, size int64, err error) {
	list, storeLast, err := d.writeButLast(ctx, partition, entries, targetSize)
	if err != nil {
		return nil, "", 0, err
	}
	err = safe.Both(storeLast, func() (err error) {
		name, size, err = d.WriteList(ctx, list)
		return err
	})
	return list, name, size, err
}

func (d Dir) writeButLast(ctx context.Context, partition []spec.Field, entries []*Entry, targetSize int64) (list []ListEntry, storeLast func() error, err error) {
	if i := slices.IndexFunc(entries, func(e *Entry) bool { return e.foreign }); i >= 0 {
		return nil, nil, notRewritable(entries[i].File.Name)
	}
	storeLast = func() error { return nil }
	for len(entries) > 0 {
		if err := storeLast(); err != nil {
			return nil, nil, err
		}
		data, n, err := encodeFile(entryRecord, entries, d.encodeEntry, targetSize)
		if err != nil {
			return nil, nil, err
		}
		m, err := summarize(partition, entries[:n])
		if err != nil {
			return nil, nil, err
		}
		m.Name, m.Size = newName("manifest-"), int64(len(data))
		storeLast = func() error { return store(ctx, d, entryRecord, m.Name, data, d.decodeEntry) }
		list, entries = append(list, m), entries[n:]
	}
	return list, storeLast, nil
}

// WriteList stores a new manifest list, which may be empty.
func (d Dir) WriteList(ctx context.Context, list []ListEntry) (name string, size int64, err error) {
	data, _, err := encodeFile(listRecord, list, encodeListEntry, 0)
	if err != nil {
		return "", 0, err
	}
	name = newName("manifest-list-")
	return name, int64(len(data)), store(ctx, d, listRecord, name, data, decodeListEntry)
}

// WriteIndex stores a new index manifest.
func (d Dir) WriteIndex(ctx context.Context, entries []IndexEntry) (name string, err error) {
	if i := slices.IndexFunc(entries, func(e IndexEntry) bool { return e.foreign }); i >= 0 {
		return "", notRewritable(entries[i].Name)
	}
	data, _, err := encodeFile(indexRecord, entries, encodeIndexEntry, 0)
	if err != nil {
		return "", err
	}
	name = newName("index-manifest-")
	return name, store(ctx, d, indexRecord, name, data, decodeIndexEntry)
}

func newName(prefix string) string { return prefix + uuid.NewString() + "-0" }

func notRewritable(file string) error {
	return refusal.Errorf(syscall.ENOTSUP, "cannot copy the manifest entry of %s: %w", file, ErrNotRewritable)
}

// store writes a new file. It decodes it into the cache first, since its writer reads it next.
func store[T any](ctx context.Context, d Dir, t *recordType, name string, data []byte, decode decoder[T]) error {
	_, err := cache.Load(ctx, d.files.Cache(), d.cacheKey(t, name), func(context.Context) ([]T, int64, error) {
		records, cost, err := decodeFile(data, t, decode)
		return slices.Clip(records), cost, err
	})
	if err != nil {
		return fmt.Errorf("check a new %s: %w", t.noun, err)
	}
	w, err := d.files.Store().Create(ctx, d.Location(name))
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// encodeFile makes an Avro file of the first n values: all of them, or with a
// positive targetSize as many as reach it.
func encodeFile[T any](t *recordType, values []T, encode func(T) []any, targetSize int64) (data []byte, n int, err error) {
	schema, err := t.avro()
	if err != nil {
		return nil, 0, err
	}
	codec, err := ocf.ZstdCodec([]zstd.EOption{zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1 << 17)}, nil)
	if err != nil {
		return nil, 0, err
	}
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, schema, ocf.WithCodec(codec))
	if err != nil {
		return nil, 0, err
	}
	defer w.Close()
	for _, value := range values {
		if err := w.Encode(named(t.fields, append([]any{t.version}, encode(value)...))); err != nil {
			return nil, 0, fmt.Errorf("encode a %s: %w", t.noun, err)
		}
		if n++; targetSize > 0 && int64(out.Len()) >= targetSize {
			break
		}
	}
	err = w.Close()
	return out.Bytes(), n, err
}

// summarize computes what a list says of a manifest. Java skips manifests by
// these numbers, so a wrong one would hide rows.
func summarize(partition []spec.Field, entries []*Entry) (ListEntry, error) {
	var m ListEntry
	values := make([]*column.Vector, len(partition))
	for i, f := range partition {
		values[i] = column.New(f.Type, len(entries))
	}
	allHaveRowIDs := true
	for _, e := range entries {
		if err := column.DecodeRow(orEmptyRow(e.Partition), values); err != nil {
			return m, fmt.Errorf("the partition of %s: %w", e.File.Name, err)
		}
		if e.Kind == Add {
			m.Added++
		} else {
			m.Deleted++
		}
		m.SchemaID = max(m.SchemaID, e.File.SchemaID)
		widen(&m.MinBucket, &m.MaxBucket, int64(e.Bucket), int64(e.Bucket))
		widen(&m.MinLevel, &m.MaxLevel, int64(e.File.Level), int64(e.File.Level))
		if first := e.File.FirstRowID; first != nil {
			widen(&m.MinRowID, &m.MaxRowID, *first, *first+e.File.RowCount-1)
		} else {
			allHaveRowIDs = false
		}
	}
	if !allHaveRowIDs {
		m.MinRowID, m.MaxRowID = nil, nil
	}
	total := entries[0].TotalBuckets
	if total > 0 && !slices.ContainsFunc(entries, func(e *Entry) bool { return e.TotalBuckets != total }) {
		m.TotalBuckets = new(int64(total))
	}
	m.PartitionStats = StatsOf(values)
	return m, nil
}

func widen(low, high **int64, from, to int64) {
	if *low == nil {
		*low, *high = new(from), new(to)
	}
	**low, **high = min(**low, from), max(**high, to)
}
