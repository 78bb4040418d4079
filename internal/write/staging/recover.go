package staging

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
)

// replayed is what a journal says.
type replayed struct {
	records map[string]storedRecord
	pieces  map[uint64][]piece // by data id, in order

	// beyond is what the good frames after a bad one say, if there are any. It
	// may lack some change, so nothing in it is committed.
	beyond *replayed
}

// piece is some bytes of a Data that the journal holds.
type piece struct{ offset, length, position int64 }

// recover rebuilds the records and their data, and starts a new journal.
func (s *Store) recover() error {
	state := &replayed{}
	file, err := os.Open(s.path("journal"))
	if err == nil {
		defer file.Close()
		var info fs.FileInfo
		if info, err = file.Stat(); err == nil {
			state, err = replay(file, info.Size())
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for key, stored := range state.records {
		r := Record{Key: key, Value: stored.Value}
		for _, id := range stored.Data {
			if s.live[id] == nil {
				if err := s.restore(id, file, state.pieces[id]); err != nil {
					return err
				}
			}
			s.live[id].holds++
			r.Data = append(r.Data, s.live[id])
		}
		s.records[key] = r
		s.journal.liveSize += r.journalSize()
	}
	keys := map[uint64]string{}
	if state.beyond != nil {
		for key, stored := range state.beyond.records {
			for _, id := range stored.Data {
				keys[id] = key
				if err := s.writePieces(id, file, slices.Concat(state.pieces[id], state.beyond.pieces[id])); err != nil {
					return err
				}
			}
		}
	}
	// With no journal at all, nothing says that a data file was committed.
	if err := s.sweep(state.beyond != nil || file == nil, keys); err != nil {
		return err
	}
	return s.rewriteJournal()
}

// restore brings back one Data. What the journal has of it may never have
// reached its own file.
func (s *Store) restore(id uint64, journal io.ReaderAt, pieces []piece) error {
	d := &Data{store: s, id: id, hasFile: true}
	if err := s.writePieces(id, journal, pieces); err != nil {
		return err
	}
	for _, p := range pieces {
		d.logged = max(d.logged, p.offset+p.length)
	}
	info, err := os.Stat(d.path())
	if err != nil {
		return err
	}
	d.size, d.sealed = info.Size(), info.Size()
	d.charged = fileOverhead + d.size + d.logged
	s.used += d.charged
	s.journal.liveSize += d.logged
	s.live[id], s.lastID = d, max(s.lastID, id)
	return nil
}

func (s *Store) writePieces(id uint64, journal io.ReaderAt, pieces []piece) error {
	f, err := os.OpenFile(s.dataPath(id), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for _, p := range pieces {
		if err == nil {
			_, err = io.CopyN(io.NewOffsetWriter(f, p.offset), io.NewSectionReader(journal, p.position, p.length), p.length)
		}
	}
	return errors.Join(err, f.Close())
}

// sweep deletes the data files that no record names or, if the journal cannot
// be trusted to have named them, moves them to lost+found. keys has the records
// that some of them may have belonged to.
func (s *Store) sweep(distrust bool, keys map[uint64]string) error {
	entries, err := os.ReadDir(s.path("data"))
	if err != nil {
		return err
	}
	var lost []Lost
	var strays []string
	const reason = "the staging journal is damaged or missing"
	for _, entry := range entries {
		id, err := strconv.ParseUint(entry.Name(), 10, 64)
		if err != nil {
			continue
		}
		if s.live[id] == nil {
			strays = append(strays, s.dataPath(id))
		}
		if s.live[id] == nil || keys[id] != "" {
			why := reason + "; its last known record is " + cmp.Or(keys[id], "none")
			lost = append(lost, Lost{Path: "data/" + entry.Name(), Reason: why, source: s.dataPath(id)})
		}
	}
	if _, err := os.Stat(s.path("journal")); err == nil {
		lost = append(lost, Lost{Path: "journal", Reason: reason, source: s.path("journal")})
	}
	if distrust && len(lost) > 0 {
		dir, err := s.Salvage(lost)
		if err != nil {
			return err
		}
		slog.Error("the staging journal is damaged or missing; the writes that it no longer names were not committed", "kept", dir)
	}
	for _, path := range strays {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func newReplayed() *replayed {
	return &replayed{records: map[string]storedRecord{}, pieces: map[uint64][]piece{}}
}

// replay reads a journal. A bad frame is normally the last: a write that a crash cut short.
func replay(journal io.ReaderAt, size int64) (*replayed, error) {
	state := newReplayed()
	into := state
	for position := int64(0); position < size; {
		body, err := readFrame(journal, position, size)
		if err != nil {
			return nil, err
		}
		if body == nil {
			if position, err = nextFrame(journal, position, size); err != nil {
				return nil, err
			}
			if position < size && state.beyond == nil {
				state.beyond = newReplayed()
				into = state.beyond
			}
			continue
		}
		position += frameHeaderSize
		if err := into.apply(body, position); err != nil {
			return nil, fmt.Errorf("the journal at offset %d: %w", position, err)
		}
		position += int64(len(body))
	}
	return state, nil
}

func (state *replayed) apply(body []byte, position int64) error {
	switch {
	case body[0] == recordsKind:
		var change recordsChange
		if err := json.Unmarshal(body[1:], &change); err != nil {
			return err
		}
		for _, key := range change.Delete {
			delete(state.records, key)
		}
		for _, r := range change.Put {
			state.records[r.Key] = r
		}
	case body[0] == bytesKind && len(body) >= bytesHeaderSize:
		id := binary.LittleEndian.Uint64(body[1:])
		state.pieces[id] = append(state.pieces[id], piece{
			offset:   int64(binary.LittleEndian.Uint64(body[9:])),
			length:   int64(len(body) - bytesHeaderSize),
			position: position + bytesHeaderSize,
		})
	default:
		return fmt.Errorf("a frame of unknown kind %q", body[0])
	}
	return nil
}

// readFrame returns the body of the frame at position, or nil if no good one is there.
func readFrame(journal io.ReaderAt, position, size int64) ([]byte, error) {
	var header [frameHeaderSize]byte
	if size-position <= frameHeaderSize {
		return nil, nil
	}
	if _, err := journal.ReadAt(header[:], position); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(header[4:]))
	if string(header[:4]) != frameMagic || length == 0 || length > size-position-frameHeaderSize {
		return nil, nil
	}
	body := make([]byte, length)
	if _, err := journal.ReadAt(body, position+frameHeaderSize); err != nil {
		return nil, err
	}
	if !intact(header[:], body) {
		return nil, nil
	}
	return body, nil
}

// nextFrame returns the position of the first good frame after position, or size.
func nextFrame(journal io.ReaderAt, position, size int64) (int64, error) {
	window := make([]byte, 64<<10)
	for position++; size-position > frameHeaderSize; {
		n := min(int64(len(window)), size-position)
		if _, err := journal.ReadAt(window[:n], position); err != nil {
			return 0, err
		}
		at := bytes.Index(window[:n], []byte(frameMagic))
		if at < 0 {
			position += n - int64(len(frameMagic)) + 1
			continue
		}
		position += int64(at)
		if body, err := readFrame(journal, position, size); body != nil || err != nil {
			return position, err
		}
		position++
	}
	return size, nil
}
