// Package staging keeps writes on a local disk until they are committed. It is
// a durable map of small records, each of which may hold files of data, in a
// directory that one process has locked:
//
//	format       the layout's version
//	lock         held with flock(2)
//	journal      the records, as a log of changes
//	data/ID      file contents, unless the journal has all of them
//	lost+found/  what could not be committed; only the user removes it
//
// Later releases must read what this one leaves. docs/staging.md has the format.
package staging

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/base/setting"
)

const (
	formatVersion = 2
	formatPrefix  = "paimonfs staging "
)

// ErrClosed is the answer of a Store that has been closed.
var ErrClosed = errors.New("staging is closed")

// Config says where a Store is and how it is bounded.
type Config struct {
	Dir string

	// Size bounds the staged bytes. Four fifths of the disk's free space is
	// both the default and the most.
	Size int64
	// Wait is how long a writer waits for room once none is on its way.
	Wait time.Duration
	// MakeRoom, if set, is called again and again while a writer waits. It
	// reports whether room is on its way.
	MakeRoom func() bool
}

// Record is one durable entry. It keeps its Data alive.
type Record struct {
	Key   string
	Value json.RawMessage
	Data  []*Data
}

// Store is an open state directory. It is safe for concurrent use.
type Store struct {
	config      Config
	lock        *os.File
	limit       int64
	inlineLimit int64 // data up to this size is made durable inside the journal

	syncRewritten func(*os.File) error // File.Sync, unless a test makes it slow

	syncMu   sync.Mutex   // one fsync or rewrite of the journal at a time; taken before mu
	deleteMu sync.RWMutex // keeps Close from unlocking the directory while files are deleted; taken before mu

	mu      sync.Mutex
	records map[string]Record
	journal journal
	live    map[uint64]*Data // all that is held
	garbage []*Data          // no longer held, but the durable journal may still name it
	lastID  uint64
	used    int64
	freed   chan struct{} // closed, and replaced, whenever used falls
	closed  bool
}

// Open locks a state directory, making it if need be, and reads what an earlier
// process left there.
func Open(config Config) (*Store, error) {
	s := &Store{config: config, records: map[string]Record{}, live: map[uint64]*Data{}, freed: make(chan struct{}), syncRewritten: (*os.File).Sync}
	if err := s.open(); err != nil {
		s.Close()
		return nil, fmt.Errorf("state directory %s: %w", config.Dir, err)
	}
	return s, nil
}

func (s *Store) open() error {
	if s.config.Dir == "" {
		return errors.New("no directory was given")
	}
	if err := os.MkdirAll(s.config.Dir, 0o700); err != nil {
		return err
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	if err := s.checkFormat(); err != nil {
		return err
	}
	if err := os.Chmod(s.config.Dir, 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(s.path("data"), 0o700); err != nil {
		return err
	}
	if err := syncPath(filepath.Dir(filepath.Clean(s.config.Dir))); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := s.recover(); err != nil {
		return err
	}
	return s.setLimit()
}

func (s *Store) takeLock() (err error) {
	if s.lock, err = os.OpenFile(s.path("lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another paimonfs is using it; give each writable mount or command its own %s", setting.StateDir)
	}
	return err
}

// checkFormat refuses a directory that a newer release wrote, or that has
// somebody else's files where recovery would delete them.
func (s *Store) checkFormat() error {
	text, err := os.ReadFile(s.path("format"))
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{"journal", "data"} {
			if _, err := os.Lstat(s.path(name)); err == nil {
				return fmt.Errorf("it has a %q that is not ours; give %s a directory of its own", name, setting.StateDir)
			}
		}
		return s.writeFormat()
	}
	if err != nil {
		return err
	}
	number, ours := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	version, err := strconv.Atoi(number)
	switch {
	case !ours || err != nil || version < 1:
		return fmt.Errorf(`its "format" file is not ours; give %s a directory of its own`, setting.StateDir)
	case version > formatVersion:
		return fmt.Errorf("it has format %d and this paimonfs reads up to %d; use a newer paimonfs", version, formatVersion)
	case version < formatVersion: // each format only adds to the one before
		return s.writeFormat()
	}
	return nil
}

func (s *Store) writeFormat() error {
	return replaceFile(s.path("format"), func(f *os.File) error {
		_, err := fmt.Fprintf(f, "%s%d\n", formatPrefix, formatVersion)
		return err
	})
}

// setLimit leaves part of the disk free, since a commit must write to the
// journal before it can free anything.
func (s *Store) setLimit() error {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.config.Dir, &disk); err != nil {
		return err
	}
	s.limit = (int64(disk.Bavail)*int64(disk.Bsize) + s.used) / 5 * 4 //nolint:unconvert // the types differ by system
	if s.config.Size > 0 {
		s.limit = min(s.limit, s.config.Size)
	}
	s.inlineLimit = min(maxInline, s.limit/64)
	return nil
}

func (s *Store) path(elements ...string) string {
	return filepath.Join(append([]string{s.config.Dir}, elements...)...)
}

// Records returns all records, by key.
func (s *Store) Records() []Record { return s.RecordsWith("") }

// RecordsWith returns the records whose keys have a prefix, by key.
func (s *Store) RecordsWith(prefix string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []Record
	for key, record := range s.records {
		if strings.HasPrefix(key, prefix) {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	return records
}

// Apply deletes some records and then sets others, all or none of them after a
// crash. The change outlives the process at once, and the machine after Sync.
// If it cannot be written it still holds in memory, and Healthy and Sync say so.
func (s *Store) Apply(puts []Record, deletes []string) {
	if len(puts)+len(deletes) == 0 {
		return
	}
	frame := recordsFrame(puts, deletes)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range puts {
		for _, d := range r.Data {
			d.holds++
		}
	}
	for _, key := range deletes {
		s.forget(key)
	}
	for _, r := range puts {
		s.forget(r.Key)
		s.records[r.Key] = r
		s.journal.liveSize += r.journalSize()
	}
	s.journal.append(frame)
}

func (s *Store) forget(key string) {
	old, found := s.records[key]
	if !found {
		return
	}
	delete(s.records, key)
	s.journal.liveSize -= old.journalSize()
	for _, d := range old.Data {
		d.release()
	}
}

// Healthy returns nil if all that was applied has been written, which it first
// tries to bring about.
func (s *Store) Healthy() error {
	s.mu.Lock()
	healthy := s.journal.broken == nil && !s.closed
	s.mu.Unlock()
	if healthy {
		return nil
	}
	return s.Sync()
}

// Sync makes all that was applied durable, and deletes the data that nothing
// holds any more. Concurrent callers share an fsync.
func (s *Store) Sync() error {
	garbage, err := s.syncJournal()
	s.delete(garbage)
	if err != nil {
		return diskError("write the staging journal", err)
	}
	return nil
}

// Usage returns the bytes that are charged, and their bound.
func (s *Store) Usage() (used, limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used, s.limit
}

// Close unlocks the directory. It writes nothing, so without a Sync before it,
// it leaves what a killed process would.
func (s *Store) Close() {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.deleteMu.Lock()
	defer s.deleteMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.journal.broken = ErrClosed
	close(s.freed)
	for _, d := range s.live {
		d.closeWriter()
	}
	for _, d := range s.garbage {
		d.closeWriter()
	}
	if s.journal.file != nil {
		s.journal.file.Close()
	}
	if s.lock != nil {
		s.lock.Close()
	}
}

// replaceFile makes a file appear whole and durable under its name.
func replaceFile(path string, write func(*os.File) error) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
