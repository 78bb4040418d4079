package nfs

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
)

// pathID is a keyed hash of a path, so nobody can make one up.
type pathID [16]byte

const pathBuckets = 1 << 18

// pathIndex finds the path of every pathID that was ever handed out. A handle is too
// short for a path, and a client may use it at any later time, so this is a hash
// table on disk: only the heads of its chains are in memory.
type pathIndex struct {
	file scratch.File

	mu    sync.RWMutex
	heads []int64 // where each chain's newest record is; 0 for none
	end   int64
}

// pathRecord is followed in the file by the path.
type pathRecord struct {
	ID     pathID
	Next   int64
	Length uint32
}

var pathRecordSize = int64(binary.Size(pathRecord{}))

func newPathIndex(file scratch.File) *pathIndex {
	return &pathIndex{file: file, heads: make([]int64, pathBuckets), end: 1}
}

func (id pathID) bucket() uint32 { return binary.LittleEndian.Uint32(id[:]) % pathBuckets }

// locate returns an id's record and its offset, which is 0 if there is none. It requires x.mu.
func (x *pathIndex) locate(id pathID) (record pathRecord, at int64, _ error) {
	buffer := make([]byte, pathRecordSize)
	for at = x.heads[id.bucket()]; at != 0; at = record.Next {
		if _, err := x.file.ReadAt(buffer, at); err != nil {
			return record, 0, fmt.Errorf("read the index of file handles: %w", err)
		}
		if _, err := binary.Decode(buffer, binary.LittleEndian, &record); err != nil || record.ID == id {
			return record, at, err
		}
	}
	return record, 0, nil
}

func (x *pathIndex) add(id pathID, path string) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, at, err := x.locate(id); at != 0 || err != nil {
		return err
	}
	data, err := binary.Append(nil, binary.LittleEndian, pathRecord{id, x.heads[id.bucket()], uint32(len(path))})
	if err != nil {
		return err
	}
	data = append(data, path...)
	if _, err := x.file.WriteAt(data, x.end); err != nil {
		return fmt.Errorf("write the index of file handles: %w", err)
	}
	x.heads[id.bucket()] = x.end
	x.end += int64(len(data))
	return nil
}

// find fails with errStale for an id that was never added.
func (x *pathIndex) find(id pathID) (string, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	record, at, err := x.locate(id)
	if err != nil {
		return "", err
	}
	if at == 0 {
		return "", errStale
	}
	path := make([]byte, record.Length)
	if _, err := x.file.ReadAt(path, at+pathRecordSize); err != nil {
		return "", fmt.Errorf("read the index of file handles: %w", err)
	}
	return string(path), nil
}
