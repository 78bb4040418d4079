package spill_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

func inCache(t *testing.T, diskSize int64) (context.Context, *cache.Cache) {
	c, err := cache.New(cache.Config{Dir: t.TempDir(), DiskSize: diskSize})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return scratch.WithDisk(t.Context(), scratch.OfCache(c)), c
}

func TestInterleavedRunsGiveTheirRowsBackAndReuseTheirSpace(t *testing.T) {
	ctx, c := inCache(t, 2<<20)
	file := spill.New(ctx)
	sizes := []int64{1, 20 << 10, 1 << 30}
	var runs []*spill.Run
	for _, size := range sizes {
		runs = append(runs, file.NewRun(size))
	}
	for round := range 8 {
		want := make([][]string, len(runs))
		for i := range 2 * len(runs) {
			batch := columntest.Random(uint64(10*round+i), columntest.EveryType(), 300).Slice(7, 290)
			if err := runs[i%len(runs)].Write(batch); err != nil {
				t.Fatal(err)
			}
			want[i%len(runs)] = append(want[i%len(runs)], columntest.Lines(batch)...)
		}
		for i, run := range runs {
			batches, err := columntest.ReadAll(run)
			if err != nil {
				t.Fatal(err)
			}
			columntest.SameLines(t, columntest.Lines(batches...), want[i])
			for _, b := range batches {
				if b.Len > 1 && b.Size() > sizes[i] {
					t.Fatalf("a batch has %d bytes, over %d", b.Size(), sizes[i])
				}
			}
		}
	}
	if c.Stats().DiskUsed == 0 {
		t.Error("the file does not count towards the cache's size")
	}
	if err := file.Close(); err != nil || c.Stats().DiskUsed != 0 {
		t.Errorf("Close gave %v and left %d bytes", err, c.Stats().DiskUsed)
	}
}

func TestNoRoomIsENOSPC(t *testing.T) {
	ctx, _ := inCache(t, 300<<10)
	file := spill.New(ctx)
	defer file.Close()
	err := file.NewRun(1 << 16).Write(columntest.Random(1, columntest.EveryType(), 4000))
	if r, ok := errors.AsType[*refusal.Error](err); !ok || r.Errno != syscall.ENOSPC {
		t.Fatalf("got %v", err)
	}
}
