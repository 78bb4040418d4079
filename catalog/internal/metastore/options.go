package metastore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Options reads catalog options as Java does. A value that Java would refuse
// gives the default, and is kept for Err.
type Options struct {
	Values map[string]string
	err    error
}

// Err names the first option that could not be read.
func (o *Options) Err() error { return o.err }

func (o *Options) refuse(key, want string) {
	if o.err == nil {
		o.err = fmt.Errorf("the option %s must be %s, not %q", key, want, o.Values[key])
	}
}

// Choice returns one of some lower-case words, or fallback if the option is not set.
func (o *Options) Choice(key, fallback string, choices ...string) string {
	text := strings.ToLower(strings.TrimSpace(o.Values[key]))
	if slices.Contains(choices, text) {
		return text
	}
	if text != "" {
		o.refuse(key, strings.Join(choices, " or "))
	}
	return fallback
}

// Flag reads true or false.
func (o *Options) Flag(key string, fallback bool) bool {
	return o.Choice(key, strconv.FormatBool(fallback), "true", "false") == "true"
}

// Count reads a number from 1 up.
func (o *Options) Count(key string, fallback int) int {
	text := strings.TrimSpace(o.Values[key])
	if count, err := strconv.Atoi(text); err == nil && count > 0 {
		return count
	}
	if text != "" {
		o.refuse(key, "a number above 0")
	}
	return fallback
}

// Duration reads Paimon's notation, such as "8 min".
func (o *Options) Duration(key string, fallback time.Duration) time.Duration {
	value, err := options.Duration{Key: options.Key(key), Default: fallback}.Of(&spec.Schema{Options: o.Values})
	if err != nil {
		o.refuse(key, "a duration, such as 30 s")
		return fallback
	}
	return value
}

// Properties returns what sync-all-properties copies to a server: a table's options and its keys.
func Properties(schema *spec.Schema) map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, schema.Options)
	bucketKeys := options.BucketKey.Of(schema)
	if len(bucketKeys) == 0 {
		bucketKeys = slices.DeleteFunc(slices.Clone(schema.PrimaryKeys), func(key string) bool { return slices.Contains(schema.PartitionKeys, key) })
	}
	for option, keys := range map[options.List][]string{
		options.PrimaryKey: schema.PrimaryKeys, options.Partition: schema.PartitionKeys, options.BucketKey: bucketKeys,
	} {
		if len(keys) > 0 {
			properties[option.String()] = strings.Join(keys, ",")
		}
	}
	return properties
}
