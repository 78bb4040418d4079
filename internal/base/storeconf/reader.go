// Package storeconf reads the stores' settings from a catalog's options, in the
// spellings of Java Paimon, Hadoop and pypaimon, and finds the options that no
// store acts on. No message of it quotes a value that may be a secret.
package storeconf

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// reader finds the settings of one bucket, and notes each key that has an effect.
// It reads on after a fault, so that the notes are always complete.
type reader struct {
	options map[string]string
	keys    map[string][]string // the options' keys, by their lower case
	site    map[string]string   // Hadoop's configuration files
	service Service

	// levels are the prefixes for this bucket alone, and then those for all buckets.
	levels [2][]string

	used map[string]bool
	err  error // the first fault
}

func newReader(options map[string]string, service Service, bucket string) *reader {
	r := &reader{options: options, keys: map[string][]string{}, service: service, used: map[string]bool{}}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		lower := strings.ToLower(key)
		r.keys[lower] = append(r.keys[lower], key)
	}
	r.levels[1] = services[service].prefixes
	// S3AUtils.lookupPassword also takes the whole key after the bucket's name.
	for _, repeated := range []string{"", "fs.s3a."} {
		for _, prefix := range append([]string{r.hadoopPrefix()}, r.levels[1]...) {
			r.levels[0] = append(r.levels[0], prefix+"bucket."+bucket+"."+repeated)
		}
	}
	return r
}

func (r *reader) hadoopPrefix() string { return services[r.service].hadoop }

// name spells a setting for a message.
func (r *reader) name(suffix string) string { return r.service.Prefix() + suffix }

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", fs.ErrInvalid, fmt.Sprintf(format, args...))
	}
}

// value trims as Java's String.trim does, which keeps a no-break space.
func (r *reader) value(key string) string {
	return strings.TrimFunc(r.options[key], func(c rune) bool { return c <= ' ' })
}

// given returns the keys that spell any of the suffixes, strongest first.
func (r *reader) given(prefixes []string, suffixes ...string) (keys []string) {
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			spelled := prefix + suffix
			if _, set := r.options[spelled]; set {
				keys = append(keys, spelled)
			}
			keys = append(keys, r.keys[strings.ToLower(spelled)]...)
		}
	}
	return keys
}

// first returns the first value that is not empty. A key that it overrules is not used.
func (r *reader) first(keys []string) (value string) {
	for _, key := range keys {
		if value == "" {
			value = r.value(key)
		}
		if r.value(key) == value || r.value(key) == "" {
			r.used[key] = true
		}
	}
	return value
}

// get returns a setting. As in Hadoop, an empty value for one bucket clears that for all.
func (r *reader) get(suffixes ...string) string {
	if keys := r.given(r.levels[0], suffixes...); len(keys) > 0 {
		return r.first(keys)
	}
	return r.first(r.given(r.levels[1], suffixes...))
}

// getShared returns a setting for which pypaimon has a key of its own, which
// only a key for one bucket beats. An empty value counts as unset.
func (r *reader) getShared(pypaimon string, suffixes ...string) string {
	own := []string{"fs.s3."}
	if r.service == OSS {
		own = []string{OSS.Prefix()}
	}
	suffixes = append(suffixes, pypaimon)
	return r.first(slices.Concat(r.given(r.levels[0], suffixes...), r.given(own, pypaimon), r.given(r.levels[1], suffixes...)))
}

// disregard takes back the use of a setting whose value has no effect.
func (r *reader) disregard(suffix string) {
	for _, key := range r.given(slices.Concat(r.levels[:]...), suffix) {
		delete(r.used, key)
	}
}

func (r *reader) boolean(suffixes ...string) bool {
	text := r.get(suffixes...)
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil && text != "" {
		r.failf("%s is %q, not true or false", r.name(suffixes[0]), text)
	}
	return value
}
