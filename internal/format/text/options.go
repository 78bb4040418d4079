package text

import (
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Options are what a table knows of a text file.
type Options struct {
	Table map[string]string // the table's options, of which csv.* and json.* count
	Zone  *time.Location    // of the wall clock in which instants are written; nil is UTC
}

// get returns the first of an option's keys that is set, or else its default.
func (o Options) get(fallback string, keys ...string) (key, value string) {
	for _, key := range keys {
		if value, set := o.Table[key]; set {
			return key, value
		}
	}
	return keys[0], fallback
}

func badOption(key, value, rule string) error {
	return refusal.Errorf(syscall.ENOTSUP, "the table's option %s=%q must be %s", key, value, rule)
}

func (o Options) flag(keys ...string) (bool, error) {
	switch key, value := o.get("false", keys...); {
	case strings.EqualFold(value, "true"):
		return true, nil
	case strings.EqualFold(value, "false"):
		return false, nil
	default:
		return false, badOption(key, value, "true or false")
	}
}

func (o Options) nonEmpty(fallback string, keys ...string) (string, error) {
	key, value := o.get(fallback, keys...)
	if value == "" {
		return "", badOption(key, value, "at least one character")
	}
	return value, nil
}

// character returns an option's first character, which is all that Java's reader looks at.
func (o Options) character(fallback string, keys ...string) (rune, error) {
	key, value := o.get(fallback, keys...)
	c, _ := utf8.DecodeRuneInString(value)
	if c == utf8.RuneError || c > 0xffff {
		return 0, badOption(key, value, "a character of the Basic Multilingual Plane")
	}
	return c, nil
}
