package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// withOtherBranch joins the branch that the options name, as Java's
// FileStoreTableFactory does: one that does not exist is ignored.
func (v *View) withOtherBranch(ctx context.Context, open func(catalog.Table) (*View, error)) (*View, error) {
	name := options.FallbackBranch.Trimmed(v.Schema)
	if name == "" {
		name, v.otherWins = options.PrimaryBranch.Trimmed(v.Schema), true
	}
	if own := v.Table.Info().Branch; name == "" || name == own || name == layout.MainBranch && own == "" {
		return v, nil
	}
	branch, err := v.Table.Branch(ctx, name)
	if errors.Is(err, catalog.ErrNotFound) {
		return v, nil
	}
	if err == nil {
		v.other, err = open(branch)
	}
	if err != nil {
		return nil, fmt.Errorf("branch %s, which the table's options name: %w", name, err)
	}
	return v, nil
}

// snapshotAsOf picks the other branch's snapshot for time travel, as Java's
// FallbackReadFileStoreTable does: the last by that time, else snapshot 1.
func snapshotAsOf(ctx context.Context, branch catalog.Table, millis int64) (*spec.Snapshot, error) {
	documents, err := branch.Documents(ctx, catalog.SnapshotDocument)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	var found *spec.Snapshot
	for len(documents) > 0 {
		middle := len(documents) / 2
		id, err := strconv.ParseInt(documents[middle].Name, 10, 64)
		if err != nil {
			return nil, err
		}
		snapshot, err := branch.Snapshot(ctx, id)
		switch {
		case errors.Is(err, catalog.ErrNotFound): // expired, and so have the earlier ones
			found, documents = nil, documents[middle+1:]
		case err != nil:
			return nil, err
		case snapshot.TimeMillis <= millis || id == 1:
			found, documents = snapshot, documents[middle+1:]
		default:
			documents = documents[:middle]
		}
	}
	if found == nil {
		return nil, errors.New("it has no snapshot left from that time")
	}
	return found, nil
}

// branches returns the view and its other branch, the one that wins first.
func (v *View) branches() []*View {
	switch {
	case v.other == nil:
		return []*View{v}
	case v.otherWins:
		return []*View{v.other, v}
	default:
		return []*View{v, v.other}
	}
}

// checkOtherBranch requires what Java does of two branches that are read as one:
// columns of the same types, by position.
func (v *View) checkOtherBranch() error {
	if v.other == nil {
		return nil
	}
	sameColumn := func(a, b spec.Field) bool {
		return sameType(a.Type, b.Type) &&
			slices.Index(v.Schema.PartitionKeys, a.Name) == slices.Index(v.other.Schema.PartitionKeys, b.Name)
	}
	if !slices.EqualFunc(v.Schema.Fields, v.other.Schema.Fields, sameColumn) {
		return unsupported("the branch that scan.fallback-branch or scan.primary-branch names has other columns or partition keys; " +
			"alter both branches alike")
	}
	return nil
}

// branchPartition is a partition and the branch that supplies it.
type branchPartition struct {
	partitionFiles
	branch *View
}

// fromBranches returns the selected partitions in order, each from the first
// branch in which keep leaves it a file.
func (v *View) fromBranches(ctx context.Context, sel selection,
	keep func(*View, []*manifest.Entry) ([]*manifest.Entry, error),
) ([]branchPartition, error) {
	if err := v.checkOtherBranch(); err != nil {
		return nil, err
	}
	var found []branchPartition
	for _, branch := range v.branches() {
		partitions, err := branch.liveFiles(ctx, branch.withOwnDirs(sel))
		if err != nil {
			return nil, err
		}
		for _, p := range partitions {
			if p.entries, err = keep(branch, p.entries); err != nil {
				return nil, err
			}
			if branch != v {
				if p.dirs, err = v.Layout.Dirs(p.row); err != nil {
					return nil, err
				}
			}
			if len(p.entries) > 0 {
				found = append(found, branchPartition{p, branch})
			}
		}
	}
	if v.other == nil {
		return found, nil
	}
	slices.SortStableFunc(found, func(a, b branchPartition) int { return a.compare(b.partitionID) })
	return slices.CompactFunc(found, func(a, b branchPartition) bool { return a.compare(b.partitionID) == 0 }), nil
}

// withOwnDirs gives a selection this branch's directory names, since branches may
// name their keys and their default partition differently.
func (v *View) withOwnDirs(sel selection) selection {
	sel.dirs = v.Layout.DirsOf(sel.values, 0)
	return sel
}

// markOtherBranch marks groups of the other branch, and gives their blobs this one's field ids.
func (v *View) markOtherBranch(groups []*Group) {
	for _, g := range groups {
		blobs := map[int][]*manifest.Entry{}
		for i, f := range v.other.Schema.Fields {
			if files := g.Blobs[f.ID]; files != nil {
				blobs[v.Schema.Fields[i].ID] = files
			}
		}
		g.Blobs, g.OtherBranch = blobs, true
	}
}
