package staging

import (
	"bufio"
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

	// broken is the failure since which the file lacks something. After a failed
	// write or fsync nothing in it can be trusted, so only a rewrite clears this.
	broken error
}

func (r Record) journalSize() int64 { return int64(len(r.Key) + len(r.Value) + 64) }

func (j *journal) append(frame []byte) {
	if j.broken == nil {
		_, j.broken = j.file.Write(frame)
		j.size += int64(len(frame))
	}
}

// sealFrame fills in the header, for which frame begins with room.
func sealFrame(frame []byte) []byte {
	body := frame[frameHeaderSize:]
	copy(frame, frameMagic)
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[8:], crc32.Checksum(body, castagnoli))
	return frame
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

func bytesFrame(id uint64, offset int64, p []byte) []byte {
	frame := make([]byte, frameHeaderSize+bytesHeaderSize+len(p))
	body := frame[frameHeaderSize:]
	body[0] = bytesKind
	binary.LittleEndian.PutUint64(body[1:], id)
	binary.LittleEndian.PutUint64(body[9:], uint64(offset))
	copy(body[bytesHeaderSize:], p)
	return sealFrame(frame)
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
		if j.synced = size; err != nil {
			j.broken = err
		}
	}
	if j.broken != nil || j.size > 2*j.liveSize+min(8<<20, s.limit/16) {
		if err := s.rewriteJournal(); err != nil && j.broken != nil {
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

// rewriteJournal replaces the journal with one that holds only what is live.
func (s *Store) rewriteJournal() error {
	var size int64
	var written bool
	err := replaceFile(s.path("journal"), func(f *os.File) error {
		out := bufio.NewWriterSize(f, 1<<20)
		write := func(frame []byte) {
			out.Write(frame) //nolint:errcheck // Flush reports it
			size += int64(len(frame))
		}
		for _, d := range s.live {
			logged := d.buffer
			if d.hasFile && d.logged > 0 {
				logged = make([]byte, d.logged)
				if err := d.readFile(logged, 0); err != nil {
					return err
				}
			}
			if len(logged) > 0 {
				write(bytesFrame(d.id, 0, logged))
			}
		}
		for _, r := range s.records {
			write(recordsFrame([]Record{r}, nil))
		}
		err := out.Flush()
		written = err == nil
		return err
	})
	j := &s.journal
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(s.path("journal"), os.O_WRONLY|os.O_APPEND, 0)
	}
	if err != nil {
		if written { // the name may already lead to the new file
			j.broken = err
		}
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file, j.size, j.synced, j.broken = file, size, size, nil
	return nil
}
