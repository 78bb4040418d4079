package blobplan

import (
	"cmp"
	"maps"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// Label is a value that a user has given to a column of a file's row. Its JSON is part of the staging format.
type Label struct {
	Text   *string `json:"text"` // as in CSV; nil is NULL
	Serial uint64  `json:"serial"`
}

// Labels are by column. A map of them is replaced, and never changed.
type Labels map[string]Label

// With returns the labels with one more, unless they have a later one for its column.
func (ls Labels) With(name string, label Label) Labels {
	if ls[name].Serial >= label.Serial {
		return ls
	}
	with := Labels{}
	maps.Copy(with, ls)
	with[name] = label
	return with
}

// Without returns the labels that are later than the committed ones.
func (ls Labels) Without(committed Labels) Labels {
	rest := maps.Clone(ls)
	maps.DeleteFunc(rest, func(name string, label Label) bool { return label.Serial <= committed[name].Serial })
	return rest
}

// ParseLabel returns a label's one value, or says why a column cannot take it.
func ParseLabel(shape *blobindex.Shape, name string, text *string) (*column.Vector, error) {
	field, found := shape.Schema.Field(name)
	switch {
	case !found:
		return nil, refusal.Errorf(syscall.ENOTSUP, "the table has no column %q; paimonfs alter can add it", name)
	case !rowedit.IsPlain(field):
		return nil, refusal.Errorf(syscall.ENOTSUP, "column %q is %s, which an attribute cannot hold", name, field.Type)
	case slices.Contains(shape.Schema.PartitionKeys, name) || slices.Contains(NamesOf(shape.Name, shape.ElementNames, shape.ModTime, shape.Size), name):
		return nil, refusal.Errorf(syscall.ENOTSUP, "column %q follows the file's path, time or size, and cannot be set", name)
	case text != nil && !utf8.ValidString(*text):
		return nil, refusal.Errorf(syscall.EILSEQ, "the value for column %q is not UTF-8", name)
	}
	value := column.New(field.Type, 1)
	if text == nil {
		value.AppendNull()
	} else if err := new(celltext.Parser).Append(value, []byte(*text)); err != nil {
		return nil, refusal.Errorf(syscall.EINVAL, "column %q, value %.100q: %w", name, *text, err)
	}
	return value, rowedit.CheckValue(field, value)
}

// setLabels sets those of some changes to one row. Of two for one column, the later wins.
func (c cells) setLabels(shape *blobindex.Shape, changes ...*Change) error {
	var all Labels
	for _, change := range changes {
		for name, label := range change.Labels {
			all = all.With(name, label)
		}
	}
	var firstErr error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var err error
		c[name], err = ParseLabel(shape, name, all[name].Text)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}
