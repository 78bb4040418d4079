package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/lru"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
)

// The cache directory holds these, and nothing else in it is ever touched:
//
//	blocks/NAME       a block, then the checksum of each of its pieces
//	entries/NAME      an entry's bytes; whoever has it open holds a shared flock
//	entries/NAME.sum  the entry's checksum; its mtime is the last use
//	partial/NAME-N    a file being written, under a shared flock
//
// NAME is a hash of the key. Files appear by rename and are not synced: what a
// crash tears fails its checksum.
const (
	blockDir   = "blocks"
	entryDir   = "entries"
	partialDir = "partial"
	sumSuffix  = ".sum"
	sumSize    = 4
	nameLength = 32

	// minFileCost is the room that the smallest file takes, in bytes.
	minFileCost = 4096
	// touchInterval is how exactly the time of last use is kept on disk.
	touchInterval = time.Minute
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// disk is the cache directory. Other processes may use it at the same time.
type disk struct {
	limit int64

	dirMu     sync.Mutex // guards dir and closed
	dir       string     // if temporary, empty until first needed
	temporary bool
	closed    bool

	spaceMu   sync.Mutex // held while scanning and evicting; taken before mu
	unscanned int64      // bytes written since the last scan

	mu       sync.Mutex // guards the rest; never held during I/O
	files    lru.Map[string, *diskFile]
	scans    int64
	reserved int64           // bytes of our partial files
	partial  map[string]bool // their names
	foreign  int64           // bytes of other processes' partial files

	hits, errors atomic.Int64
	warned       atomic.Bool
}

// diskFile is what is known of a block or entry, by its path in the directory.
type diskFile struct {
	seen     int64       // the value of disk.scans when it was last known to exist
	verified fs.FileInfo // of an entry, when its checksum passed
}

func openDisk(dir string, limit int64) (*disk, error) {
	d := &disk{limit: limit, temporary: dir == "", unscanned: limit, partial: map[string]bool{}}
	if d.temporary {
		return d, nil
	}
	var err error
	if d.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.dir, 0o700); scratch.IsFull(err) {
		d.report(err)
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

// report counts a fault of the disk. Only the first is worth a warning.
func (d *disk) report(err error) {
	d.errors.Add(1)
	if d.warned.Swap(true) {
		slog.Debug("disk cache fault", "error", err)
	} else {
		slog.Warn("the disk cache has a fault; reads go to the storage instead", "error", err)
	}
}

// root returns the directory, or "" if it is a temporary one that has not been made.
func (d *disk) root() string {
	d.dirMu.Lock()
	defer d.dirMu.Unlock()
	return d.dir
}

func (d *disk) path(name string) string { return filepath.Join(d.root(), name) }

func (d *disk) makeRoot() (err error) {
	d.dirMu.Lock()
	defer d.dirMu.Unlock()
	if d.temporary && d.closed {
		return errClosed
	}
	if d.dir == "" {
		d.dir, err = os.MkdirTemp("", "paimonfs-cache-")
	}
	return err
}

func (d *disk) close() error {
	d.dirMu.Lock()
	defer d.dirMu.Unlock()
	d.closed = true
	if d.temporary && d.dir != "" {
		return os.RemoveAll(d.dir)
	}
	return nil
}

func fileName(dir, key string) string {
	hash := sha256.Sum256([]byte(key))
	return filepath.Join(dir, hex.EncodeToString(hash[:nameLength/2]))
}

// seed starts a checksum from the key, so that a file under another's name fails it.
func seed(key string) uint32 { return crc32.Checksum([]byte(key), castagnoli) }

func encodeSum(sum uint32) []byte { return binary.LittleEndian.AppendUint32(nil, sum) }

// inDir runs do, and again after making dir if that is why it failed. Someone
// may clear the cache at any time.
func (d *disk) inDir(dir string, do func() error) error {
	err := do()
	if errors.Is(err, syscall.ENOTDIR) {
		_ = os.Remove(d.path(dir))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(d.path(dir), 0o700); err != nil {
		return err
	}
	return do()
}

// create starts a partial file. finish must follow.
func (d *disk) create(name string) (file *os.File, err error) {
	if err := d.makeRoot(); err != nil {
		return nil, err
	}
	err = d.inDir(partialDir, func() error {
		file, err = os.CreateTemp(d.path(partialDir), filepath.Base(name)+"-")
		return err
	})
	if err != nil {
		return nil, err
	}
	lock(file, syscall.LOCK_SH)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.partial[filepath.Base(file.Name())] = true
	return file, nil
}

// finish gives a partial file its name or, if name is empty, removes it. It leaves the file open.
func (d *disk) finish(file *os.File, name string) (err error) {
	if name != "" {
		err = d.inDir(filepath.Dir(name), func() error { return os.Rename(file.Name(), d.path(name)) })
	}
	if name == "" || err != nil {
		_ = os.Remove(file.Name())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.partial, filepath.Base(file.Name()))
	return err
}

func (d *disk) writeFile(name string, parts ...[]byte) error {
	file, err := d.create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			_ = d.finish(file, "")
			return err
		}
	}
	return d.finish(file, name)
}

// lock reports false only if another open file holds a lock that conflicts.
func lock(file *os.File, how int) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// touch records a use for the next process, which has only the mtime to go by.
func touch(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > touchInterval {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

// discard removes a file that failed its checksum.
func (d *disk) discard(name string) {
	d.report(errors.New(d.path(name) + " is corrupt, and has been removed"))
	_ = os.Remove(d.path(name))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files.Remove(name)
}
