package tree

import (
	"context"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/upkeep"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const statsName = "stats.json"

// isLive reports whether the scope is a table or its partitions as they are now, with no query.
func (s scope) isLive() bool { return s.at == nil && s.query.Filter == nil && s.hasBlobViews() }

// stats returns the stats.json of a table or partition.
func (s scope) stats(ctx context.Context) (node.Node, error) {
	if !s.isLive() {
		return nil, nearMiss("%s is about the table as it is now, so it is only in the table's directory and its own partitions/", statsName)
	}
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	if !options.HasSnapshots(view.Schema) {
		return nil, nearMiss("a table of type %s has no snapshots and is not compacted, so it has no %s", options.Type.Of(view.Schema), statsName)
	}
	report, err := upkeep.Measure(ctx, view, s.query.Partition, time.Now())
	if err != nil {
		return nil, err
	}
	file := newBytesFile(indentJSON(report), s.viewTime(view))
	file.attr.Expires = s.tree.ownChangesExpire()
	return file, nil
}
