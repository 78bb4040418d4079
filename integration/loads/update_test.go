//go:build interop

package loads

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

func TestRandomUpdatesAmongJavasWrites(t *testing.T) {
	w, random := newWarehouse(t), rand.New(rand.NewPCG(*seed, 1))
	tb := w.create(t, "labels", schemaOf("part STRING; name STRING; label STRING; score BIGINT; seen BOOLEAN",
		"partition=part row-tracking.enabled=true data-evolution.enabled=true target-file-row-num=4"))
	values := func(columns ...string) row {
		all := row{"label": fmt.Sprint("label ", random.IntN(100)), "score": random.IntN(100), "seen": random.IntN(2) == 0}
		if random.IntN(3) == 0 {
			delete(all, columns[random.IntN(len(columns))])
		}
		return only([]row{all}, columns...)[0]
	}
	columns := []string{"label", "score", "seen"}
	var want []row
	for step := 0; step < 2**steps && !t.Failed(); step++ {
		switch step % 5 {
		case 0:
			first := len(want)
			for range 12 {
				r := values(columns...)
				r["part"], r["name"] = fmt.Sprint(random.IntN(2)), fmt.Sprint("row ", len(want))
				want = append(want, r)
			}
			if step%2 == 0 {
				tb.load(rowwrite.Insert, want[first:]...)
			} else {
				tb.do("insert", want[first:]...)
			}
		case 3:
			tb.do("compact")
		default:
			var file []row
			set := columns[random.IntN(len(columns)):]
			set = set[:1+random.IntN(len(set))]
			for _, i := range random.Perm(len(want))[:1+random.IntN(8)] {
				r := values(set...)
				maps.Copy(want[i], r)
				r["name"] = want[i]["name"]
				file = append(file, r)
			}
			tb.drop("update", file)
		}
		tb.expect(fmt.Sprint("after step ", step), want)
	}
	harness.Same(t, "pypaimon", harness.Read(t, harness.PyPaimon, harness.Local(w.dir), "db.labels")["db.labels"], want)
}
