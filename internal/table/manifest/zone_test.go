package manifest

import (
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestCreationTimeIsStoredAsTheWritersWallClock(t *testing.T) {
	atUTC := dirIn(t, t.TempDir())
	ahead := atUTC.WithZone(time.FixedZone("GMT+08:00", 8*3600))
	e := entry(Add, "a", 0)
	e.File.CreationTime = time.Date(2026, time.January, 31, 2, 0, 0, 0, time.UTC)
	list := must.Get(ahead.Write(t.Context(), partitionKeys, []*Entry{e}, targetSize))
	for dir, want := range map[Dir]string{ahead: "2026-01-31 02:00:00", atUTC: "2026-01-31 10:00:00"} {
		if got := must.Get(dir.Read(t.Context(), list[0]))[0].File.CreationTime.Format(time.DateTime); got != want {
			t.Errorf("read in %s, the file was made at %s UTC, want %s", dir.zone, got, want)
		}
	}
}
