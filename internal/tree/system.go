package tree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/tree/systable"
)

var systemFormats = []render.Format{render.CSV, render.JSONL}

// systemDir is system/, which has Paimon's system tables.
type systemDir struct {
	readOnly
	scope
}

// List leaves out a system table that cannot be planned, so that the others still list.
func (d *systemDir) List(ctx context.Context) (node.Listing, error) {
	if _, err := d.view(ctx); err != nil {
		return nil, err
	}
	var entries node.Entries
	for _, stem := range systable.Names {
		for _, format := range systemFormats {
			name := stem + "." + string(format)
			if found, err := d.Lookup(ctx, name); err == nil {
				entries = append(entries, node.Entry{Name: name, Node: found})
			} else if ctx.Err() == nil {
				d.tree.Report("list", d.below(name).path, err)
			}
		}
	}
	return entries, ctx.Err()
}

func (d *systemDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	stem, format := splitFormat(name)
	if stem = strings.ToLower(stem); !slices.Contains(systable.Names, stem) || !slices.Contains(systemFormats, format) {
		return nil, unlessProbe(name, nearMiss("system/ opens %s, where NAME is one of %s", withFormats("NAME", systemFormats), enumerate(systable.Names)))
	}
	return d.rendered(ctx, name, func() (render.Job, error) {
		view, err := d.view(ctx)
		if err != nil {
			return render.Job{}, err
		}
		key, rows, err := systable.Rows(ctx, view, stem)
		return wholeJob(fmt.Sprintf("system %s %q", stem, key), format, snapshotTime(view.Snapshot), rows), err
	})
}
