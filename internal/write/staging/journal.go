package staging

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
)

// A journal is a run of frames. Integers are little endian:
//
//	frame = "PFSJ" | length of body (uint32) | CRC-32C of body (uint32) | body
//	body  = 'R' | a recordsChange, as JSON
//	      | 'B' | data id (uint64) | offset (uint64) | bytes
const (
	frameMagic      = "PFSJ"
	frameHeaderSize = 12
	recordsKind     = 'R'
	bytesKind       = 'B'
	bytesHeaderSize = 17
)

const (
	// maxUnsynced bounds the memory of data that waits for an fsync.
	maxUnsynced = 32 << 20
	// keptUnsynced is how much of that memory is kept for use again.
	keptUnsynced = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type recordsChange struct {
	Delete []string       `json:"delete,omitempty"`
	Put    []storedRecord `json:"put,omitempty"`
}

type storedRecord struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
	Data  []uint64        `json:"data,omitempty"`
}

// journal is the open log. Store.mu guards it.
type journal struct {
	file     *os.File
	size     int64
	synced   int64 // how much of it is durable
	liveSize int64 // about what a rewrite would write

	// unsynced is its end, from synced on. A failed write or fsync can lose the file's copy of that.
	unsynced []byte

	// broken is the failure since which the file lacks something. After a failed
	// write or fsync nothing in it can be trusted, so only a rewrite clears this.
	broken error
}

func (r Record) journalSize() int64 { return int64(len(r.Key) + len(r.Value) + 64) }

func (j *journal) append(frame []byte) {
	j.unsynced = append(j.unsynced, frame...)
	j.writeNew()
}

func (j *journal) appendBytes(id uint64, offset int64, p []byte) extent {
	j.unsynced = appendBytesFrame(j.unsynced, id, offset, p)
	return j.writeNew()
}

// writeNew gives the file what has just been added to unsynced, and returns its place.
func (j *journal) writeNew() extent {
	frame := j.unsynced[j.size-j.synced:]
	if j.broken == nil {
		_, j.broken = j.file.Write(frame)
	}
	e := extent{position: j.size, length: int64(len(frame))}
	j.size += e.length
	return e
}

// read fills p with a frame.
func (j *journal) read(p []byte, position int64) error {
	if position >= j.synced {
		copy(p, j.unsynced[position-j.synced:])
		return nil
	}
	_, err := j.file.ReadAt(p, position)
	return err
}

func (j *journal) markSynced(size int64) {
	rest := j.unsynced[size-j.synced:]
	if cap(j.unsynced) > keptUnsynced {
		j.unsynced = nil
	}
	j.unsynced, j.synced = append(j.unsynced[:0], rest...), size
}

// sealFrame fills in the header, for which frame begins with room.
func sealFrame(frame []byte) []byte {
	body := frame[frameHeaderSize:]
	copy(frame, frameMagic)
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[8:], crc32.Checksum(body, castagnoli))
	return frame
}

// intact reports whether a frame's body is the one that its header was made for.
func intact(header, body []byte) bool {
	return string(header[:4]) == frameMagic && crc32.Checksum(body, castagnoli) == binary.LittleEndian.Uint32(header[8:])
}

func recordsFrame(puts []Record, deletes []string) []byte {
	change := recordsChange{Delete: deletes, Put: make([]storedRecord, len(puts))}
	for i, r := range puts {
		change.Put[i] = storedRecord{Key: r.Key, Value: r.Value}
		for _, d := range r.Data {
			change.Put[i].Data = append(change.Put[i].Data, d.id)
		}
	}
	text, err := json.Marshal(change)
	if err != nil {
		panic("staging: a record's value is not JSON: " + err.Error())
	}
	frame := make([]byte, frameHeaderSize, frameHeaderSize+1+len(text))
	return sealFrame(append(append(frame, recordsKind), text...))
}

func appendBytesFrame(to []byte, id uint64, offset int64, p []byte) []byte {
	start := len(to)
	to = append(append(to, make([]byte, frameHeaderSize)...), bytesKind)
	to = binary.LittleEndian.AppendUint64(to, id)
	to = binary.LittleEndian.AppendUint64(to, uint64(offset))
	to = append(to, p...)
	sealFrame(to[start:])
	return to
}

// syncJournal makes the journal durable, and returns the data that may now be deleted.
func (s *Store) syncJournal() (garbage []*Data, err error) {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	j := &s.journal
	garbage, s.garbage = s.garbage, nil
	if j.broken == nil && j.synced < j.size {
		size := j.size
		s.mu.Unlock()
		err := j.file.Sync()
		s.mu.Lock()
		if err != nil {
			j.broken = err
		} else {
			j.markSynced(size)
		}
	}
	if j.broken != nil || j.size > 2*j.liveSize+min(8<<20, s.limit/16) {
		s.mu.Unlock()
		err := s.rewriteJournal()
		s.mu.Lock()
		if err != nil && j.broken != nil {
			// Nobody was promised unsealed bytes, and they may be what fills the disk.
			var unsealed []*Data
			for _, d := range garbage {
				if d.sealed == 0 {
					unsealed = append(unsealed, d)
				} else {
					s.garbage = append(s.garbage, d)
				}
			}
			return unsealed, err
		}
	}
	return garbage, nil
}
