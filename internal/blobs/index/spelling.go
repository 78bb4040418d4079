package blobindex

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/table/partition"
)

// A segment is a name with its escapes. A file is listed without them, under the name
// that it was written with: the segment a%7E1 is listed as a~1. But if a row that lost
// a clash is already listed as a~1, the file is listed as a%7E1. A lookup of a%7E1
// finds the file either way, unless another file was written with that very name.

// Exists reports whether a directory has an entry with this segment.
type Exists func(segment string) (bool, error)

// ListedName returns the name of an entry below the partition directories.
func ListedName(segment string, exists Exists) (string, error) {
	name := Unescape(segment)
	if name == segment {
		return name, nil
	}
	if taken, err := listsAsSegment(name, exists); !taken {
		return name, err
	}
	return abbreviate(segment), nil
}

// listsAsSegment reports whether there is an entry with this segment, and that is its name.
func listsAsSegment(segment string, exists Exists) (bool, error) {
	if found, err := exists(segment); !found || err != nil {
		return false, err
	}
	name, err := ListedName(segment, exists)
	return name == segment && err == nil, err
}

// SegmentOf returns the segment of the entry that a name leads to or, if there
// is none, that of a new entry of this name.
func SegmentOf(name string, exists Exists) (string, error) {
	escaped := Escape(name)
	if escaped == name {
		return name, nil
	}
	if listed, err := listsAsSegment(name, exists); listed || err != nil {
		return name, err
	}
	if found, err := exists(escaped); found || err != nil || idSuffixAt(Unescape(name)) < 0 {
		return escaped, err
	}
	if found, err := exists(name); found || err != nil {
		return name, err
	}
	return escaped, nil
}

var hashSuffix = regexp.MustCompile(`%[0-9a-f]{8}$`)

// IsAbbreviation reports whether a name has the form that one of over MaxName bytes is given.
func IsAbbreviation(name string) bool { return len(name) > MaxName-4 && hashSuffix.MatchString(name) }

// Expand returns the segment of the entry whose escapes make it too long, and
// which is abbreviated to name. Without one it returns name.
func (l *Listing) Expand(name string) string {
	for i := range l.Len() {
		if segment := l.Name(i); len(segment) > MaxName && abbreviate(segment) == name {
			return segment
		}
	}
	return name
}

// ListedPartition returns the name of a partition directory: without Hive's
// escapes, unless it would then be no file name, or that of another partition.
func ListedPartition(segment string) string {
	if !strings.Contains(segment, "%") {
		return segment
	}
	key, escaped, _ := strings.Cut(segment, "=")
	value := partition.Unescape(escaped)
	name := partition.Unescape(key) + "=" + value
	if again := partition.Unescape(value); again != value && partition.Escape(again) == value || strings.ContainsAny(name, "/\x00") {
		return segment
	}
	return name
}

// In returns the Exists of a directory.
func (ix *Index) In(ctx context.Context, dir string) Exists {
	return func(segment string) (bool, error) {
		found, err := ix.Lookup(ctx, strings.TrimPrefix(dir+"/"+segment, "/"))
		return found != nil, err
	}
}

// listedPath spells a path as the listings that lead to it do.
func (ix *Index) listedPath(ctx context.Context, path string) (_ string, err error) {
	segments := strings.Split(path, "/")
	for i, segment := range slices.Backward(segments) {
		if i < ix.Levels() {
			segments[i] = ListedPartition(segment)
		} else if segments[i], err = ListedName(segment, ix.In(ctx, strings.Join(segments[:i], "/"))); err != nil {
			return "", err
		}
	}
	return strings.Join(segments, "/"), nil
}
