package blobdir

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// Xattrs gives the columns of the row that the file was last committed to, under the labels that it has been given since.
func (f *file) Xattrs(ctx context.Context) (map[string][]byte, error) {
	f.overlay.mu.Lock()
	from, labels := f.origin, f.labels
	f.overlay.mu.Unlock()
	attrs := map[string][]byte{}
	if from != nil && from.Value != nil {
		committed, err := from.Value.Xattrs(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(attrs, committed)
	}
	for name, label := range labels {
		if label.Text == nil {
			delete(attrs, blobindex.XattrPrefix+name)
		} else {
			attrs[blobindex.XattrPrefix+name] = []byte(*label.Text)
		}
	}
	return attrs, nil
}

// SetXattr sets a column of the file's row, with the file's next commit. No bytes are copied for it.
func (f *file) SetXattr(ctx context.Context, attribute string, value []byte) error {
	name := strings.TrimPrefix(attribute, blobindex.XattrPrefix)
	var text *string
	if value != nil {
		text = new(string(value))
	}
	f.overlay.catchUpToColumn(ctx, name)
	err := f.setLabel(ctx, name, text)
	if err != nil && value != nil { // cp -a and rsync -X set every attribute, also those that follow the file
		if attrs, _ := f.Xattrs(ctx); attrs[attribute] != nil && bytes.Equal(attrs[attribute], value) {
			return nil
		}
	}
	return err
}

func (f *file) setLabel(ctx context.Context, name string, text *string) error {
	return f.overlay.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err != nil {
			return err
		}
		if f.outdated() {
			return errReplaced
		}
		if f.writers == 0 { // else it may be fsetxattr, which cannot look the name up again
			if err := x.checkCurrent(f); err != nil {
				return err
			}
		}
		parsed, err := blobplan.ParseLabel(shape, name, text)
		if err == nil {
			err = x.checkUpdate([]string{name})
		}
		if err != nil {
			return err
		}
		label := blobplan.Label{Serial: f.overlay.m.outbox.NextSerial()}
		if !parsed.IsNull(0) {
			label.Text = new(string(column.AppendText(nil, parsed, 0)))
		}
		if f.labels = f.labels.With(name, label); f.closed != nil || f.entry() != nil {
			f.stage()
		}
		return nil
	})
}

// restoreLabels stages again the labels of a change whose snapshot is gone, but for those
// that a later batch has replaced. It needs overlay.mu.
func (f *file) restoreLabels(c *blobplan.Change, later []outbox.Batch) {
	lost := c.Labels
	for _, b := range later {
		changes := b.(*batch).Changes
		if i := slices.IndexFunc(changes, func(other *blobplan.Change) bool { return other.File == c.File }); i >= 0 {
			lost = lost.Without(changes[i].Labels)
		}
	}
	for name, label := range lost {
		f.labels = f.labels.With(name, label)
	}
	if len(lost) > 0 && f.stale == nil {
		f.stage()
	}
}

// describeLabels spells labels for lost+found.
func describeLabels(labels blobplan.Labels) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if label := labels[name]; label.Text == nil {
			fmt.Fprintf(&text, "; column %q was to be NULL", name)
		} else {
			fmt.Fprintf(&text, "; column %q was to be %q", name, *label.Text)
		}
	}
	return text.String()
}

func (f refusedFile) SetXattr(context.Context, string, []byte) error { return f.reason }
