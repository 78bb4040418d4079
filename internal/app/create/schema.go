// Package create makes a table for the rows of a file.
package create

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// bucketBytes is how much of a file one bucket is given. Paimon advises 200 MB to 1 GB for each.
const bucketBytes = 1 << 30

// Choices are what a file cannot say of its table.
type Choices struct {
	PrimaryKeys, PartitionKeys []string // as a header matches columns: in any case
	Options                    map[string]string
}

// Schema returns the schema of a new table for a file of size bytes. given has its columns, and may
// have keys and options, which the choices override. The catalog's options supply the defaults.
func Schema(given *spec.Schema, choices Choices, size int64, catalogOptions map[string]string) (_ *spec.Schema, err error) {
	draft := *given
	draft.Options = map[string]string{}
	maps.Copy(draft.Options, given.Options)
	maps.Copy(draft.Options, choices.Options)
	for _, key := range slices.Sorted(maps.Keys(choices.Options)) {
		if err := tablemeta.CheckOption(&draft, options.Key(key)); err != nil {
			return nil, err
		}
	}
	if choices.PrimaryKeys != nil {
		if draft.PrimaryKeys, err = findColumns(given, choices.PrimaryKeys); err != nil {
			return nil, err
		}
	}
	if choices.PartitionKeys != nil {
		if draft.PartitionKeys, err = findColumns(given, choices.PartitionKeys); err != nil {
			return nil, err
		}
	}
	// Paimon's default is dynamic buckets, which are safe only with a single writer.
	_, hasDefault := catalogOptions["table-default."+options.Bucket.String()]
	if keyed := len(draft.PrimaryKeys) > 0 || options.PrimaryKey.IsSet(&draft); keyed && !hasDefault && !options.Bucket.IsSet(&draft) {
		options.Bucket.Set(&draft, strconv.FormatInt(1+size/bucketBytes, 10))
	}
	schema, err := tablemeta.NewSchema(&draft, catalogOptions)
	if err != nil {
		return nil, err
	}
	for _, key := range schema.PartitionKeys {
		if len(schema.PrimaryKeys) > 0 && !slices.Contains(schema.PrimaryKeys, key) {
			return nil, fmt.Errorf("a key is unique only within its partition, so the primary key must also have the partition column %q", key)
		}
	}
	return schema, nil
}

// HasDynamicBuckets reports whether a table that is created from given has a primary key and no number of buckets.
func HasDynamicBuckets(given *spec.Schema, catalogOptions map[string]string) bool {
	schema, err := tablemeta.NewSchema(given, catalogOptions)
	return err == nil && len(schema.PrimaryKeys) > 0 && !options.Bucket.IsSet(schema)
}

func findColumns(schema *spec.Schema, wanted []string) (found []string, _ error) {
	var names []string
	for _, f := range schema.Fields {
		names = append(names, f.Name)
	}
	for _, name := range wanted {
		at := slices.Index(names, name)
		if at < 0 {
			at = slices.IndexFunc(names, func(column string) bool { return strings.EqualFold(column, strings.TrimSpace(name)) })
		}
		if at < 0 {
			return nil, fmt.Errorf("there is no column %q; the columns are %q", name, names)
		}
		found = append(found, names[at])
	}
	return found, nil
}
