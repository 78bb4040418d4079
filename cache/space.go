package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/base/setting"
)

// scansPerLimit is how often the directory is scanned while the limit's worth
// of bytes is written. Scans are how processes learn of each other's files, so
// each can overshoot the limit by this fraction.
const scansPerLimit = 16

// use records that a file exists and has just been used.
func (d *disk) use(name string, size int64, verified fs.FileInfo) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files.Put(name, &diskFile{seen: d.scans, verified: verified}, max(size, minFileCost))
}

func (d *disk) usedBytes() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files.Cost() + d.reserved + d.foreign
}

// trimToLimit brings what an earlier process left within the limit.
func (d *disk) trimToLimit() { d.reserve(0) }

// reserve makes room for size bytes more, and holds it until release.
func (d *disk) reserve(size int64) bool {
	if size > d.limit {
		return false
	}
	d.spaceMu.Lock()
	defer d.spaceMu.Unlock()
	scanned := d.unscanned >= d.limit/scansPerLimit
	if scanned {
		d.scan()
	}
	fits := d.evictTo(d.limit - size)
	if !fits && !scanned { // what another process held may be gone
		d.scan()
		fits = d.evictTo(d.limit - size)
	}
	d.unscanned += size
	if fits {
		d.release(-size)
	}
	return fits
}

func (d *disk) release(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reserved -= size
}

// evictHalf gives up to half of the cache back to a disk that is full.
func (d *disk) evictHalf() {
	d.spaceMu.Lock()
	defer d.spaceMu.Unlock()
	d.mu.Lock()
	target := d.reserved + d.foreign + d.files.Cost()/2
	d.mu.Unlock()
	d.evictTo(target)
}

// retryIfFull runs do, and again for as long as the disk is full and the cache can give room back.
func (d *disk) retryIfFull(do func() error) error {
	for {
		err := do()
		if err == nil {
			return nil
		}
		if !scratch.IsFull(err) {
			d.errors.Add(1)
			return fmt.Errorf("write to the disk cache: %w", err)
		}
		before := d.usedBytes()
		if d.evictHalf(); d.usedBytes() >= before {
			d.errors.Add(1)
			return refusal.Errorf(syscall.ENOSPC, "the disk that holds the cache is full (%w); free some of it, or choose another place with %s", err, setting.CacheDir)
		}
	}
}

// evictTo removes the least recently used files that nobody has open, and
// reports whether that brought the use down to target. The caller holds spaceMu.
func (d *disk) evictTo(target int64) bool {
	for open := 0; d.usedBytes() > target; {
		d.mu.Lock()
		if open >= d.files.Len() {
			d.mu.Unlock()
			return false
		}
		name := d.files.Use(d.files.Oldest().Key).Key
		d.mu.Unlock()
		if !removeUnlocked(d.path(name)) {
			open++
			continue
		}
		if filepath.Dir(name) == entryDir {
			_ = os.Remove(d.path(name) + sumSuffix)
		}
		d.mu.Lock()
		d.files.Remove(name)
		d.mu.Unlock()
	}
	return true
}

// removeUnlocked removes a file that no process has locked, and reports whether it is gone.
func removeUnlocked(path string) bool {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		if !lock(file, syscall.LOCK_EX) {
			return false
		}
	}
	err := os.Remove(path)
	return err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// ourFiles lists the regular files of a subdirectory that have a name of ours.
func (d *disk) ourFiles(dir string) map[string]fs.FileInfo {
	entries, _ := os.ReadDir(d.path(dir)) // one that cannot be read holds nothing of use
	files := make(map[string]fs.FileInfo, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		if len(name) < nameLength || strings.Trim(name[:nameLength], "0123456789abcdef") != "" {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files[name] = info
		}
	}
	return files
}

type scannedFile struct {
	name string
	size int64
	used time.Time
}

// scan brings the index in line with the directory, and clears what crashes left. The caller holds spaceMu.
func (d *disk) scan() {
	d.unscanned = 0
	if d.root() == "" {
		return
	}
	d.mu.Lock()
	d.scans++
	d.mu.Unlock()

	foreign := d.scanPartial()
	found := d.scanEntries()
	for name, info := range d.ourFiles(blockDir) {
		found = append(found, scannedFile{filepath.Join(blockDir, name), info.Size(), info.ModTime()})
	}
	slices.SortFunc(found, func(a, b scannedFile) int { return a.used.Compare(b.used) })

	d.mu.Lock()
	defer d.mu.Unlock()
	d.foreign = foreign
	for _, file := range found {
		if item := d.files.Peek(file.name); item != nil {
			item.Value.seen = d.scans
		} else {
			d.files.Put(file.name, &diskFile{seen: d.scans}, max(file.size, minFileCost))
		}
	}
	for item := range d.files.All() {
		if item.Value.seen != d.scans {
			d.files.Remove(item.Key)
		}
	}
}

func (d *disk) scanEntries() (found []scannedFile) {
	files := d.ourFiles(entryDir)
	for name, info := range files {
		if entry, isSum := strings.CutSuffix(name, sumSuffix); isSum {
			if files[entry] == nil && time.Since(info.ModTime()) > touchInterval {
				_ = os.Remove(d.path(filepath.Join(entryDir, name)))
			}
			continue
		}
		file := scannedFile{name: filepath.Join(entryDir, name), size: info.Size()}
		if sum := files[name+sumSuffix]; sum != nil {
			file.used = sum.ModTime()
		}
		found = append(found, file)
	}
	return found
}

// scanPartial removes the partial files of dead processes, and returns the size of other living ones'.
func (d *disk) scanPartial() (foreign int64) {
	for name, info := range d.ourFiles(partialDir) {
		d.mu.Lock()
		ours := d.partial[name]
		d.mu.Unlock()
		// A writer locks its file before the first byte.
		justMade := info.Size() == 0 && time.Since(info.ModTime()) < touchInterval
		if !ours && !justMade && !removeUnlocked(d.path(filepath.Join(partialDir, name))) {
			foreign += info.Size()
		}
	}
	return foreign
}
