package cache

import (
	"os"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/base/setting"
)

func init() {
	scratch.OfCache = func(c any) scratch.Disk { return c.(*Cache).disk.createScratch }
}

// scratchStep is how much room a scratch file takes at a time, in bytes.
const scratchStep = 256 << 10

// scratchFile counts towards the limit until it is closed. Writes must not overlap in time.
type scratchFile struct {
	*os.File
	disk     *disk
	reserved int64
}

func (d *disk) createScratch() (scratch.File, error) {
	f := &scratchFile{disk: d}
	err := d.retryIfFull(func() (err error) {
		f.File, err = d.create(fileName(partialDir, "scratch"))
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = d.finish(f.File, "")
	return f, nil
}

func (f *scratchFile) WriteAt(p []byte, off int64) (int, error) {
	if more := off + int64(len(p)) - f.reserved; more > 0 {
		if more = max(more, scratchStep); !f.disk.reserve(more) {
			return 0, refusal.Errorf(syscall.ENOSPC, "rows that do not fit in memory do not fit in the disk cache of %d bytes either, "+
				"beside the files that are open; raise %s", f.disk.limit, setting.CacheSize)
		}
		f.reserved += more
	}
	err := f.disk.retryIfFull(func() error {
		_, err := f.File.WriteAt(p, off)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *scratchFile) Close() error {
	f.disk.release(f.reserved)
	f.reserved = 0
	return f.File.Close()
}
