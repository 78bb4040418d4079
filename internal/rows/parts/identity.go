package parts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"math"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// parallelParts is enough to hide an object store's latency for deletion vectors.
const parallelParts = 16

// identify sets the identity of each of a prepared query's parts.
func identify(ctx context.Context, v *plan.View, q plan.Query, prepared *read.Prepared, parts []Part) error {
	condition := ""
	if q.Filter != nil {
		condition = q.Filter.String()
	}
	branches := map[*plan.View]*branch{}
	group, groupCtx := safe.NewGroup(ctx, parallelParts)
	for i, planned := range prepared.Scan.Parts {
		b := branches[planned.Branch]
		if b == nil {
			var err error
			if b, err = describeBranch(ctx, planned.Branch, prepared.HasPaths, v.Schema, v.Zone().String(), condition, q.Columns); err != nil {
				return cmp.Or(group.Wait(), err)
			}
			branches[planned.Branch] = b
		}
		group.Go(func() error {
			h := sha256.New()
			fmt.Fprintf(h, "%x %x %x\n", b.shared, planned.Row, b.partitions[string(planned.Row)])
			for _, split := range planned.Splits {
				if err := Describe(groupCtx, h, split); err != nil {
					return err
				}
			}
			parts[i].Identity = hex.EncodeToString(h.Sum(nil)[:16])
			return nil
		})
	}
	return group.Wait()
}

// branch is what the identities of one branch's parts share.
type branch struct {
	shared [sha256.Size]byte

	// partitions stands for all the files of each partition, by its row. It is nil
	// unless the rows have BLOB paths, which depend on the other names in a partition.
	partitions map[string][sha256.Size]byte
}

func describeBranch(ctx context.Context, v *plan.View, hasPaths bool, query ...any) (*branch, error) {
	text, err := json.Marshal(append(query, v.Schema))
	b := &branch{shared: sha256.Sum256(text)}
	if err != nil || !hasPaths {
		return b, err
	}
	files, err := v.Files(ctx)
	if err != nil {
		return nil, err
	}
	indexes, err := v.IndexFiles(ctx)
	b.partitions = map[string][sha256.Size]byte{}
	// Merging manifests may reorder their entries, so the order must not count.
	add := func(partition []byte, name string) {
		all, one := b.partitions[string(partition)], sha256.Sum256([]byte(name))
		for i := range all {
			all[i] += one[i]
		}
		b.partitions[string(partition)] = all
	}
	for _, e := range files {
		add(e.Partition, fmt.Sprint(e.File.Name, e.File.Level > 0))
	}
	for _, e := range indexes {
		add(e.Partition, e.Name)
	}
	return b, err
}

// Describe hashes all that a split's rows depend on, besides the schema and the query.
func Describe(ctx context.Context, h hash.Hash, split plan.Split) error {
	fmt.Fprintln(h, "split")
	if s, ok := split.(*plan.GroupSplit); ok {
		fmt.Fprintln(h, "group", s.Group.FirstRowID, s.Rows)
		for _, set := range s.Sets {
			fmt.Fprintln(h, set.Positions, len(set.Sources))
		}
		if err := describeDeleted(ctx, h, s.Branch, s.Deletion, s.Rows); err != nil {
			return err
		}
	}
	for _, s := range split.Sources() {
		file, rows := &s.Entry.File, plan.RowRange{To: math.MaxInt64}
		if s.Rows != nil {
			rows = *s.Rows
		}
		fmt.Fprintf(h, "file %q %d %d %d %d %v\n", file.Name, file.Size, file.RowCount, file.SchemaID, file.CreationTime.UnixNano(), rows)
		if file.Version != "" {
			fmt.Fprintf(h, "version %q %d\n", file.Version, file.MinSequence)
		}
		if file.FirstRowID != nil {
			fmt.Fprintln(h, "row id", *file.FirstRowID)
		}
		if s.Keys != nil {
			fmt.Fprintf(h, "keys %x %x\n", s.Keys.From, s.Keys.To)
		}
		if err := describeDeleted(ctx, h, s.Branch, s.Deletion, rows); err != nil {
			return err
		}
	}
	return nil
}

// describeDeleted hashes the deleted positions themselves. Where they are stored
// changes with any deletion in the bucket, and their number may recur after a rollback.
func describeDeleted(ctx context.Context, h hash.Hash, v *plan.View, d *plan.Deletion, rows plan.RowRange) error {
	if d == nil {
		return nil
	}
	deleted, err := read.Deleted(ctx, v, d)
	if positions := deleted.AppendRange(nil, rows.From, rows.To); len(positions) > 0 {
		fmt.Fprintln(h, "deleted", len(positions))
		h.Write(positions)
	}
	return err
}
