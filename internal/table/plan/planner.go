package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// planner turns one branch's files into splits. One goroutine uses it; the splits
// share only what no longer changes.
type planner struct {
	view   *View
	fields []spec.Field // what the splits give, as this branch defines it
	names  []string     // what the filter calls those fields
	filter *filter.Expr

	partBytes, rowText int64
	wholeFiles         bool  // as in Query
	limit              int64 // as in Query

	deletions deletions
	schemas   map[int64]*spec.Schema
	mappings  map[string]*Mapping
	keyed     *keyedPlan    // nil without a primary key
	buckets   *bucketFilter // nil until the first partition

	splits  []Split
	atLeast int64
}

func newPlanner(v *View, fields []spec.Field) *planner {
	return &planner{
		view: v, fields: fields, names: fieldNames(fields), partBytes: defaultPartBytes, rowText: rowText(v.Schema.Fields),
		schemas: map[int64]*spec.Schema{}, mappings: map[string]*Mapping{},
	}
}

// plannerFor prepares a read of v's fields from v or its other branch, whose
// columns match by position.
func (v *View) plannerFor(ctx context.Context, branch *View, read []spec.Field, condition *filter.Expr) (*planner, error) {
	if err := branch.checkOptions(); err != nil {
		return nil, err
	}
	names, positions := fieldNames(read), column.Positions(v.Schema.Fields)
	for i, f := range read {
		if !layout.IsSystemField(f) {
			names[i] = branch.Schema.Fields[positions[f.Name]].Name
		}
	}
	fields, err := branch.columns(names)
	if err != nil {
		return nil, err
	}
	p := newPlanner(branch, fields)
	p.names, p.filter = fieldNames(read), condition
	if len(branch.Schema.PrimaryKeys) > 0 {
		if p.keyed, err = newKeyedPlan(p); err != nil {
			return nil, err
		}
	}
	p.deletions, err = branch.deletions(ctx)
	return p, err
}

// filtered returns the field that the filter calls name.
func (p *planner) filtered(name string) spec.Field { return p.fields[slices.Index(p.names, name)] }

// visible drops the files that Java's batch scan hides until a compaction.
func (v *View) visible(entries []*manifest.Entry) ([]*manifest.Entry, error) {
	s := v.Schema
	if len(s.PrimaryKeys) == 0 {
		return entries, nil
	}
	skipLevel0 := options.MergeEngine.Of(s) == options.FirstRow
	if options.DeletionVectors.Of(s) {
		skipLevel0 = !options.DeletionVectorsMergeOnRead.Of(s)
	}
	skipLevel0 = skipLevel0 && options.BatchScanMode.IsDefault(s)
	var kept []*manifest.Entry
	for _, e := range entries {
		postponed := e.Bucket == layout.PostponeBucket
		if postponed && options.PostponeMergeOnRead.Of(s) {
			return nil, unsupported("postpone.merge-on-read is not supported while files wait in bucket-postpone; compact the table")
		}
		if !postponed && (e.File.Level > 0 || !skipLevel0) {
			kept = append(kept, e)
		}
	}
	return kept, nil
}

func (p *planner) addPartition(ctx context.Context, partition partitionFiles) error {
	if err := cmp.Or(ctx.Err(), p.loadSchemas(ctx, partition.entries)); err != nil {
		return err
	}
	entries, err := p.inWantedBuckets(ctx, partition.entries)
	if err != nil {
		return err
	}
	for _, bucket := range byBucket(entries) {
		switch {
		case p.view.IsFormatTable():
			err = p.addListed(bucket)
		case p.keyed != nil:
			err = p.keyed.addBucket(bucket)
		case options.DataEvolution.Of(p.view.Schema):
			err = p.addGroups(partition.partitionID, bucket)
		default:
			err = p.addFiles(bucket)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) loadSchemas(ctx context.Context, entries []*manifest.Entry) (err error) {
	for _, e := range entries {
		if id := e.File.SchemaID; p.schemas[id] == nil {
			if p.schemas[id], err = p.view.WrittenSchema(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// addFile adds a file whose rows are the table's as they stand.
func (p *planner) addFile(e *manifest.Entry, at position) error {
	if !p.mayMatch(p.filter, e) {
		return nil
	}
	s, err := p.source(e, p.fields)
	if err == nil {
		p.addSource(s, p.deletions.of(e), at)
	}
	return err
}

// addFiles adds files of an append table.
func (p *planner) addFiles(entries []*manifest.Entry) error {
	for _, e := range entries {
		if err := p.addFile(e, appendPosition(e)); err != nil {
			return err
		}
	}
	return nil
}
