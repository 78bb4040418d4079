package object

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/base/hadoopconf"
)

// Prefixes start the option keys of one store, strongest first.
type Prefixes []string

// Suffix returns what follows the prefix of a key, in lower case.
func (p Prefixes) Suffix(key string) (suffix string, ok bool) {
	for _, prefix := range p {
		if suffix, ok := strings.CutPrefix(key, prefix); ok {
			return strings.ToLower(suffix), true
		}
	}
	return "", false
}

// Settings are the values of one store's keys, by their Suffix.
type Settings map[string]string

// Read takes them from Hadoop's configuration files, and then from the options.
func (p Prefixes) Read(options map[string]string) (Settings, error) {
	site, err := hadoopconf.LoadSite(options)
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for _, source := range []map[string]string{site, options} {
		keys := slices.Sorted(maps.Keys(source))
		for _, prefix := range slices.Backward(p) {
			for _, key := range keys {
				if suffix, ok := strings.CutPrefix(key, prefix); ok {
					settings[strings.ToLower(suffix)] = strings.TrimSpace(source[key])
				}
			}
		}
	}
	return settings, nil
}

// NamesSite reports whether an option names the configuration files that Read takes.
func NamesSite(key string) bool { return key == "hadoop-conf-dir" || key == "hdfs.conf-dir" }

// ParseBool reads the value of the option name, which is fallback if it is empty.
func ParseBool(name, text string, fallback bool) (bool, error) {
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, fmt.Errorf("%w: %s is %q, not true or false", fs.ErrInvalid, name, text)
	}
	return value, nil
}
