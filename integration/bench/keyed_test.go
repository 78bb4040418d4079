//go:build bench && interop

package bench

import (
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// withKey is the same rows with id as their primary key. paimonfs writes them, since pypaimon would take hours.
func (l large) withKey(t *testing.T) large {
	keyed := l
	keyed.name, keyed.keyed = l.name+"keyed", true
	keyed.prepare = sync.OnceFunc(func() {
		l.prepare()
		c := catalogtest.Local(t, l.warehouse)
		view := must.Get(plan.Latest(t.Context(), must.Get(c.Table(t.Context(), catalog.Identifier{Database: "bench", Object: l.name})), nil))
		schema := sample.Schema("id BIGINT NOT NULL")
		schema.Fields = slices.Concat(schema.Fields, view.Schema.Fields[1:])
		schema.HighestFieldID, schema.PrimaryKeys, schema.Options["bucket"] = view.Schema.HighestFieldID, []string{"id"}, "1"
		table := must.Get(sample.Create(t.Context(), c, catalog.Identifier{Database: "bench", Object: keyed.name}, schema))
		file := firstRows(t, schema.Fields, must.Get(read.Rows(t.Context(), view, plan.Query{})))
		for range l.millions * 1_000_000 / rowsPerFile {
			must.Succeed(t, sample.Upsert(t.Context(), table, file))
			for i := range file.Len {
				file.Columns[0].Ints[i] += rowsPerFile
			}
		}
	})
	return keyed
}

func firstRows(t *testing.T, fields []spec.Field, rows *column.Rows) *column.Batch {
	all := &column.Batch{}
	for _, f := range fields {
		all.Columns = append(all.Columns, column.New(f.Type, rowsPerFile))
	}
	for splits := rows.Splits; all.Len < rowsPerFile; splits = splits[1:] {
		r := must.Get(splits[0](t.Context()))
		for batch, err := r.Next(); err != io.EOF; batch, err = r.Next() { //nolint:errorlint // only io.EOF itself ends the rows
			must.Succeed(t, err)
			for c, v := range batch.Columns {
				for i := range batch.Len {
					all.Columns[c].AppendFrom(v, i)
				}
			}
			all.Len += batch.Len
		}
		must.Succeed(t, r.Close())
	}
	return all
}
