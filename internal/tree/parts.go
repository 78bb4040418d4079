package tree

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const partsName = "parts"

// PartFormats are the formats that parts come in.
var PartFormats = []render.Format{render.CSV, render.TSV, render.JSONL, render.Parquet}

// partFormatsDir is parts/.
func (s scope) partFormatsDir() node.Dir {
	return partFormatsDir{scope: s.below(partsName)}
}

type partFormatsDir struct {
	readOnly
	scope
}

func (d partFormatsDir) List(context.Context) (node.Listing, error) {
	var entries node.Entries
	for _, format := range PartFormats {
		if render.CheckDialect(format, d.dialect) == nil {
			entries = append(entries, node.Entry{Name: string(format), Node: d.below(string(format)).partsDir(format)})
		}
	}
	return entries, nil
}

func (d partFormatsDir) Lookup(_ context.Context, name string) (node.Node, error) {
	format := render.Format(name)
	if !slices.Contains(PartFormats, format) {
		return nil, unlessProbe(name, nearMiss("parts/ has the directories %v", PartFormats))
	}
	return d.below(name).partsDir(format), render.CheckDialect(format, d.dialect)
}

// partsDir lists a scope's rows as files of one format.
type partsDir struct {
	readOnly
	scope
	form render.Form
}

func (s scope) partsDir(format render.Format) *partsDir {
	return &partsDir{scope: s, form: render.Form{Format: format, Dialect: s.dialect}}
}

// ModTime moves with each commit.
func (d *partsDir) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.listedView(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return d.viewTime(view), nil
}

// partListing is the parts of one snapshot.
type partListing struct {
	dir      *partsDir
	rows     *rowSource
	set      *parts.Set
	identity func(*parts.Part) string
}

func (d *partsDir) listing(ctx context.Context, rows *rowSource) (*partListing, error) {
	set, err := rows.parts(ctx, d.form.Format, 0)
	if err != nil {
		return nil, err
	}
	return &partListing{d, rows, set, d.form.Identity(set.Fields)}, nil
}

func (l *partListing) Len() int { return len(l.set.Parts) }

func (l *partListing) At(i int) node.Entry {
	part := &l.set.Parts[i]
	identity := l.identity(part)
	name := l.dir.partName(part.Order + "-" + identity[:nameHashDigits])
	// The kernel may hold the node for long, so it keeps the way to the set and not the set.
	rows, format := l.rows, l.dir.form.Format
	job := render.Job{
		Key: l.set.Origin + " " + identity, Path: path.Join(l.dir.path, name), Form: l.dir.form, ModTime: stamped(part.ModTime, identity),
		Parts: func(ctx context.Context) (*parts.Set, error) {
			set, err := rows.parts(ctx, format, 0)
			if err != nil {
				return nil, err
			}
			return set.Only(i), nil
		},
	}
	return node.Entry{Name: name, Node: l.dir.tree.fixedFile(job)}
}

// find returns the part of a name, or nil.
func (l *partListing) find(order, name string) node.Node {
	i, _ := slices.BinarySearchFunc(l.set.Parts, order, func(p parts.Part, order string) int { return strings.Compare(p.Order, order) })
	for ; i < l.Len() && l.set.Parts[i].Order == order; i++ {
		if entry := l.At(i); entry.Name == name {
			return entry.Node
		}
	}
	return nil
}

func (d *partsDir) List(ctx context.Context) (node.Listing, error) {
	rows, err := d.source(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := d.listing(ctx, rows)
	if err != nil {
		return nil, err
	}
	d.tree.listed.add(d.path, rows)
	return listing, nil
}

// A part's name is its sort key, a hash of its identity, and check digits. Those
// tell a name that was once listed, and may have expired, from one that never was.
const nameHashDigits = 16

var partNamePattern = regexp.MustCompile(`^(([0-9a-f-]*)-[0-9a-f]{16})[0-9a-f]{4}\.[a-z]+$`)

func (d *partsDir) partName(stem string) string {
	return fmt.Sprintf("%s%04x.%s", stem, uint16(xxhash.Sum64String(stem+string(d.form.Format))), d.form.Format)
}

func (d *partsDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	match := partNamePattern.FindStringSubmatch(name)
	if match == nil || d.partName(match[1]) != name {
		if d.tree.config.PartsLayout != "" {
			return nil, unlessProbe(name, nearMiss("this mount shows a table as its parts and nothing else; the directory lists them"))
		}
		return nil, unlessProbe(name, nearMiss("there is no such part; the directory lists those that there are"))
	}
	if err := d.authorize(ctx); err != nil {
		return nil, err
	}
	return d.search(ctx, func(l *partListing) node.Node { return l.find(match[2], name) })
}
