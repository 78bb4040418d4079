package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Group is a range of row ids in a table with data evolution, and the files that
// each hold some columns of it.
type Group struct {
	Partition            []byte   // a BinaryRow
	Dirs                 []string // the partition's readable directories
	Bucket               int
	FirstRowID, RowCount int64

	// Files are the normal files, newest first. Each covers the whole range.
	Files []*manifest.Entry
	// Blobs are the .blob files by field id, newest first and then by row id.
	Blobs map[int][]*manifest.Entry
	// Vectors are the files of VECTOR columns, newest first.
	Vectors []*manifest.Entry

	// Anchor is the oldest normal file, whose deletion vector is the group's. It
	// is nil if only BLOB or VECTOR columns were ever written.
	Anchor *manifest.Entry
	// Deletion is nil if no row is deleted. Its positions count from FirstRowID.
	Deletion *Deletion

	// OtherBranch says that the group's partition comes from the fallback or primary
	// branch. Its row ids are that branch's, and a commit to this one cannot change it.
	OtherBranch bool
}

// Groups returns the groups of a table with data evolution, by partition and then by row id.
func (v *View) Groups(ctx context.Context) ([]*Group, error) {
	return cached(ctx, v, "groups", func(ctx context.Context) (groups []*Group, cost int64, err error) {
		planners := map[*View]*planner{}
		for _, branch := range v.branches() {
			if !options.DataEvolution.Of(branch.Schema) {
				return nil, 0, unsupported("the table does not have data-evolution.enabled")
			}
			if planners[branch], err = v.plannerFor(ctx, branch, nil, nil); err != nil {
				return nil, 0, err
			}
		}
		partitions, err := v.fromBranches(ctx, selection{}, (*View).visible)
		if err != nil {
			return nil, 0, err
		}
		for _, partition := range partitions {
			p, first := planners[partition.branch], len(groups)
			if err := p.loadSchemas(ctx, partition.entries); err != nil {
				return nil, 0, err
			}
			for _, bucket := range byBucket(partition.entries) {
				found, err := p.groups(partition.partitionID, bucket)
				if err != nil {
					return nil, 0, err
				}
				groups = append(groups, found...)
			}
			if partition.branch != v {
				v.markOtherBranch(groups[first:])
			}
			cost += int64(len(partition.entries)) * manifest.EntrySize
		}
		return slices.Clip(groups), cost + manifest.EntrySize, nil
	})
}

func firstRow(e *manifest.Entry) int64 { return *e.File.FirstRowID }
func endRow(e *manifest.Entry) int64   { return *e.File.FirstRowID + e.File.RowCount }

// groups gathers a bucket's files by overlapping row ids.
func (p *planner) groups(partition partitionID, files []*manifest.Entry) ([]*Group, error) {
	files = slices.DeleteFunc(files, func(e *manifest.Entry) bool { return e.File.RowCount == 0 })
	for _, e := range files {
		if e.File.FirstRowID == nil || endRow(e) < firstRow(e) {
			return nil, fmt.Errorf("%s has no range of row ids, which data evolution needs", e.File.Name)
		}
	}
	slices.SortStableFunc(files, func(a, b *manifest.Entry) int { return cmp.Compare(firstRow(a), firstRow(b)) })
	var groups []*Group
	for len(files) > 0 {
		n, first, end := 1, firstRow(files[0]), endRow(files[0])
		for ; n < len(files) && firstRow(files[n]) < end; n++ {
			end = max(end, endRow(files[n]))
		}
		g := &Group{Partition: partition.row, Dirs: partition.dirs, Bucket: files[0].Bucket, FirstRowID: first, RowCount: end - first}
		if err := p.fillGroup(g, files[:n]); err != nil {
			return nil, err
		}
		groups, files = append(groups, g), files[n:]
	}
	return groups, nil
}

func (p *planner) fillGroup(g *Group, files []*manifest.Entry) error {
	slices.SortStableFunc(files, func(a, b *manifest.Entry) int { return cmp.Compare(b.File.MaxSequence, a.File.MaxSequence) })
	for _, e := range files {
		switch file := &e.File; {
		case file.IsBlob():
			var f spec.Field
			if len(file.WriteCols) == 1 {
				f, _ = p.schemas[file.SchemaID].Field(file.WriteCols[0])
			}
			if f.Type == nil {
				return fmt.Errorf("%s holds %q, which is not one column of schema %d", file.Name, file.WriteCols, file.SchemaID)
			}
			if g.Blobs == nil {
				g.Blobs = map[int][]*manifest.Entry{}
			}
			g.Blobs[f.ID] = append(g.Blobs[f.ID], e)
		case file.IsVector():
			g.Vectors = append(g.Vectors, e)
		case file.RowCount != g.RowCount:
			return fmt.Errorf("%s covers row ids %d to %d, but the files that overlap it cover %d to %d",
				file.Name, firstRow(e), endRow(e)-1, g.FirstRowID, g.FirstRowID+g.RowCount-1)
		default:
			g.Files = append(g.Files, e)
		}
	}
	if len(g.Files) > 0 {
		g.Anchor = slices.MinFunc(g.Files, func(a, b *manifest.Entry) int {
			return cmp.Or(cmp.Compare(a.File.MaxSequence, b.File.MaxSequence), cmp.Compare(a.File.Name, b.File.Name))
		})
		g.Deletion = p.deletions.of(g.Anchor)
	}
	return nil
}
