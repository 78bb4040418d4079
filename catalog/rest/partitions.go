package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/spec"
)

const partitionCost = 512

// partitionQuery asks for the partitions of one table.
type partitionQuery struct {
	keys   []spec.Field
	null   string // the default partition's name
	prefix []string
	filter string // a Predicate's JSON; empty for none
	some   bool   // any that match will do
}

func (q partitionQuery) String() string {
	return fmt.Sprintf("partitions %q %t %s", q.prefix, q.some, q.filter)
}

// order compares a partition's leading values with the prefix.
func (q partitionQuery) order(p catalog.Partition) int {
	for i, value := range q.prefix {
		if order := cmp.Compare(p.Spec[q.keys[i].Name], value); order != 0 {
			return order
		}
	}
	return 0
}

// Partitions sorts by the values' text. Without metastore.partitioned-table a
// server may register nothing and still answer, so it is not asked.
func (t *table) Partitions(ctx context.Context, prefix []string, filter *spec.Predicate) ([]catalog.Partition, error) {
	return t.findPartitions(ctx, prefix, filter, false)
}

func (t *table) SomePartitions(ctx context.Context, prefix []string) ([]catalog.Partition, error) {
	return t.findPartitions(ctx, prefix, nil, true)
}

func (t *table) findPartitions(ctx context.Context, prefix []string, filter *spec.Predicate, some bool) ([]catalog.Partition, error) {
	s, err := t.state(ctx)
	if err != nil {
		return nil, err
	}
	if s.schemaErr != nil {
		return nil, s.schemaErr
	}
	unregistered := fmt.Errorf("the catalog does not list the partitions of table %s: %w", t.name, errors.ErrUnsupported)
	q := partitionQuery{keys: s.schema.PartitionFields(), null: options.DefaultPartitionName.Of(s.schema), prefix: prefix, some: some}
	switch {
	case len(q.keys) == 0 || !options.MetastorePartitioned.Of(s.schema) || s.info.External && s.hasSnapshots():
		return nil, unregistered
	case len(prefix) > len(q.keys):
		return nil, fmt.Errorf("a prefix of %d values %w for the %d partition keys of table %s", len(prefix), catalog.ErrInvalid, len(q.keys), t.name)
	case filter != nil:
		if q.null != options.DefaultPartitionName.Default {
			filter = orNull(filter)
		}
		text, err := json.Marshal(filter)
		if err != nil {
			return nil, fmt.Errorf("the partition filter %w: %w", catalog.ErrInvalid, err)
		}
		q.filter = string(text)
	}
	all, err := t.partitions(ctx, s, t.coveringQuery(s, q))
	switch {
	case errors.Is(err, errNoRoute) && s.hasSnapshots():
		return nil, unregistered
	case err != nil:
		return nil, explain(err, "list the partitions of table %s", t.name)
	}
	from := sort.Search(len(all), func(i int) bool { return q.order(all[i]) >= 0 })
	to := sort.Search(len(all), func(i int) bool { return q.order(all[i]) > 0 })
	return slices.Clone(all[from:to]), nil
}

// orNull lets the default partition through every test of text. A value that is
// spelled like the table's own default name is registered there.
func orNull(p *spec.Predicate) *spec.Predicate {
	wider := *p
	if len(p.Children) > 0 {
		wider.Children = make([]*spec.Predicate, len(p.Children))
		for i, child := range p.Children {
			wider.Children[i] = orNull(child)
		}
	}
	if len(p.Literals) == 0 || p.Type == nil || p.Type.Kind != spec.Char && p.Type.Kind != spec.VarChar {
		return &wider
	}
	wider.Function, wider.Literals = spec.IsNull, nil
	return &spec.Predicate{Function: spec.Or, Children: []*spec.Predicate{p, &wider}}
}

// coveringQuery returns a wider query whose answer is in the cache, or else q.
// Walking a listed tree of partitions then takes no more requests.
func (t *table) coveringQuery(s *state, q partitionQuery) partitionQuery {
	for _, filter := range []string{q.filter, ""} {
		for length := len(q.prefix); length >= 0; length-- {
			wider := partitionQuery{q.keys, q.null, q.prefix[:length], filter, false}
			if t.catalog.listed.has(t.cachePath(s) + "/" + wider.String()) {
				return wider
			}
		}
	}
	return q
}

// partitions returns at least those that q asks for, sorted.
func (t *table) partitions(ctx context.Context, s *state, q partitionQuery) ([]catalog.Partition, error) {
	return cachedAnswer(ctx, t.catalog, t.cachePath(s), q.String(), func(ctx context.Context) ([]catalog.Partition, int64, error) {
		found, err := t.askPartitions(ctx, s, q)
		if err != nil {
			return nil, 0, err
		}
		for _, p := range found {
			for _, key := range q.keys {
				if _, present := p.Spec[key.Name]; !present {
					return nil, 0, fmt.Errorf("the reply has a partition without the key %q", key.Name)
				}
			}
		}
		found = sortPartitions(slices.DeleteFunc(found, func(p catalog.Partition) bool { return q.order(p) != 0 }), q.keys)
		t.catalog.listed.add(t.cachePath(s)+"/"+q.String(), t.catalog.cache.TTL())
		return found, partitionCost * int64(len(found)), nil
	})
}

// sortPartitions also drops the repeats that paging through a changing list can give.
func sortPartitions(partitions []catalog.Partition, keys []spec.Field) []catalog.Partition {
	type entry struct {
		values []string
		at     int
	}
	entries := make([]entry, len(partitions))
	for i, p := range partitions {
		entries[i] = entry{make([]string, len(keys)), i}
		for k, key := range keys {
			entries[i].values[k] = p.Spec[key.Name]
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return slices.Compare(a.values, b.values) })
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return slices.Equal(a.values, b.values) })
	sorted := make([]catalog.Partition, len(entries))
	for i, e := range entries {
		sorted[i] = partitions[e.at]
	}
	return sorted
}

// askPartitions uses the narrowest route that the server has, and allows.
func (t *table) askPartitions(ctx context.Context, s *state, q partitionQuery) (found []catalog.Partition, err error) {
	try := func(route string, r call) error {
		return t.catalog.optional(route, t.cachePath(s), func() (err error) {
			found, _, err = listUntil(ctx, t.catalog, r, "partitions", func(p catalog.Partition) bool { return q.some && q.order(p) == 0 })
			return err
		})
	}
	if len(q.prefix) == len(q.keys) {
		values := map[string]string{}
		for i, key := range q.keys {
			values[key.Name] = q.prefix[i]
		}
		byName := post(map[string]any{"specs": []any{values}}, t.name.path("partitions", "list-by-names")...)
		if err := try("list-by-names", byName.unpaged()); !errors.Is(err, errNoRoute) && !isForbidden(err) {
			return found, err
		}
	}
	pattern, covered := q.pattern()
	narrowed := func(r call) call {
		if pattern != "" {
			r = r.with("partitionNamePattern", pattern)
		}
		return r
	}
	filter, err := q.filterFrom(covered)
	if err != nil {
		return nil, err
	}
	if filter != "" {
		byFilter := post(map[string]any{"filter": filter}, t.name.path("partitions", "list-by-filter")...)
		if err := try("list-by-filter", narrowed(byFilter)); !errors.Is(err, errNoRoute) && !isForbidden(err) {
			return found, err
		}
	}
	err = try("partitions", narrowed(get(t.name.path("partitions")...)))
	return found, err
}

// pattern returns a name pattern for as many of the prefix's values as it can
// cover. It stops at one that needs escaping, since % is the wildcard.
func (q partitionQuery) pattern() (pattern string, covered int) {
	for i, value := range q.prefix {
		key := q.keys[i].Name
		if partition.Escape(key) != key || partition.Escape(value) != value || strings.TrimSpace(value) == "" {
			break
		}
		pattern, covered = pattern+key+"="+value+"/", i+1
	}
	switch covered {
	case 0:
		return "", 0
	case len(q.keys):
		return strings.TrimSuffix(pattern, "/"), covered
	}
	return pattern + "%", covered
}

// filterFrom returns the filter, with a test for each text of the prefix that the pattern leaves out.
func (q partitionQuery) filterFrom(covered int) (string, error) {
	var parts []json.RawMessage
	if q.filter != "" {
		parts = append(parts, json.RawMessage(q.filter))
	}
	for i := covered; i < len(q.prefix); i++ {
		key, value := q.keys[i], q.prefix[i]
		if key.Type.Kind != spec.Char && key.Type.Kind != spec.VarChar || value == q.null || strings.TrimSpace(value) == "" {
			continue
		}
		test, err := json.Marshal(spec.Predicate{Function: spec.Equal, Index: i, Name: key.Name, Type: key.Type, Literals: []any{value}})
		if err != nil {
			return "", err
		}
		parts = append(parts, test)
	}
	switch len(parts) {
	case 0:
		return "", nil
	case 1:
		return string(parts[0]), nil
	}
	both, err := json.Marshal(map[string]any{"kind": "COMPOUND", "function": spec.And, "children": parts})
	return string(both), err
}

// RegistersPartitions spares a commit its warning about metastore.partitioned-table.
func (*table) RegistersPartitions() {}
