package systable

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestATagsTimeIsTheWritersWallClock(t *testing.T) {
	ctx, table := t.Context(), fixture.Copy(t)+"/shop.db/orders"
	tag := string(must.Get(os.ReadFile(table + "/snapshot/snapshot-1")))
	must.Succeed(t, os.WriteFile(table+"/tag/tag-v1", []byte(strings.Replace(tag, "{", `{"tagCreateTime": [2026, 1, 31, 10, 0],`, 1)), 0o644))
	keyAtUTC, _ := read(t, table, "tags")
	policy := &access.Policy{WriterZone: time.FixedZone("GMT+08:00", 8*3600)}
	key, source, err := Rows(ctx, must.Get(plan.Latest(ctx, catalogtest.OpenTable(t, table), policy)), "tags")
	batch := must.Get(must.Get(must.Get(must.Get(source, err)(ctx)).Splits[0](ctx)).Next())
	if got := string(column.AppendText(nil, batch.Columns[5], 0)); got != "2026-01-31T02:00:00.000" || key == keyAtUTC {
		t.Errorf("create_time is %s, under the key %s; at UTC the key is %s", got, key, keyAtUTC)
	}
}
