package changes

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// identify sets the identity and the time of each part.
func (d *difference) identify(ctx context.Context, q plan.Query, planned []plan.Part, made []parts.Part) error {
	view, condition := d.ends[after].view, ""
	if q.Filter != nil {
		condition = q.Filter.String()
	}
	table, err := json.Marshal([]any{"changes", view.Schema, view.Zone().String()})
	if err != nil {
		return err
	}
	read, query := sha256.Sum256(table), sha256.New()
	fmt.Fprintf(query, "%x %q %q\n", read, condition, q.Columns)
	// Paths depend on the other rows of a partition, and no split names the blob files.
	if d.withPaths != nil || d.ends[after].places != nil {
		for _, e := range d.ends {
			if s := e.view.Snapshot; s != nil {
				fmt.Fprintf(query, "%q %q", s.BaseManifestList, s.DeltaManifestList)
			}
			fmt.Fprintln(query)
		}
	}
	d.multisets = map[*plan.Multisets]string{}
	for i, part := range planned {
		h := sha256.New()
		fmt.Fprintf(h, "%x\n", query.Sum(nil))
		made[i].ModTime = time.UnixMilli(view.Schema.TimeMillis)
		for _, split := range part.Splits {
			c := split.(*plan.Change)
			if c.Among != nil && d.multisets[c.Among] == "" {
				among := sha256.New()
				fmt.Fprintf(among, "%x\n", read)
				if err := describe(ctx, among, c.Among.Old, c.Among.New); err != nil {
					return err
				}
				d.multisets[c.Among] = sum(among)
			}
			fmt.Fprintln(h, "change", c.Pairing, d.multisets[c.Among])
			if c.Among != nil {
				fmt.Fprintln(h, c.Index)
			}
			if err := describe(ctx, h, c.Old, c.New); err != nil {
				return err
			}
			if written := written(c); written.After(made[i].ModTime) {
				made[i].ModTime = written
			}
		}
		made[i].Identity = sum(h)
	}
	return nil
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

func describe(ctx context.Context, h hash.Hash, old, now []plan.Split) error {
	fmt.Fprintln(h, "sides", len(old), len(now))
	for _, split := range slices.Concat(old, now) {
		// The values of the partition keys are in no data file.
		if s, isGroup := split.(*plan.GroupSplit); isGroup {
			fmt.Fprintf(h, "%x\n", s.Group.Partition)
		}
		for _, s := range split.Sources() {
			fmt.Fprintf(h, "%x\n", s.Entry.Partition)
		}
		if err := parts.Describe(ctx, h, split); err != nil {
			return err
		}
	}
	return nil
}

// written returns the time of a change's newest data file.
func written(c *plan.Change) (newest time.Time) {
	for _, s := range c.Sources() {
		if created := s.Entry.File.CreationTime; created.After(newest) {
			newest = created
		}
	}
	return newest
}
