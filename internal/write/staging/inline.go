package staging

import (
	"fmt"
)

const (
	// maxInline is the most data that rides in the journal. There it needs no fsync
	// of its own and no file, whose making costs more than all else that a small write does.
	maxInline = 64 << 10
	// maxExtents bounds the work of a read, which takes them all.
	maxExtents = 32
)

// extent is where the journal has one bytes frame of a Data that has no file.
type extent struct{ position, length int64 }

// appendInline takes a write that needs no file, and reports whether it was one.
func (d *Data) appendInline(p []byte, offset int64) bool {
	s, n := d.store, int64(len(p))
	s.mu.Lock()
	defer s.mu.Unlock()
	j := &s.journal
	if d.hasFile || offset != d.size || d.size+n > s.inlineLimit || len(d.extents) == maxExtents || len(j.unsynced) > maxUnsynced {
		return false
	}
	d.extents = append(d.extents, j.appendBytes(d.id, offset, p))
	d.size, d.logged = d.size+n, d.size+n
	j.liveSize += n
	return true
}

// inline returns the bytes of a Data that has no file, and whether it is one.
func (d *Data) inline() (content []byte, isInline bool, err error) {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	content, err = d.readExtents()
	return content, !d.hasFile, err
}

// readExtents needs Store.mu, so that the journal is not rewritten under it.
func (d *Data) readExtents() ([]byte, error) { return d.store.journal.readExtents(d.id, d.extents) }

func (j *journal) readExtents(id uint64, extents []extent) (content []byte, err error) {
	for _, e := range extents {
		frame := make([]byte, e.length)
		if err := j.read(frame, e.position); err != nil {
			return nil, fmt.Errorf("read staged data %d: %w", id, err)
		}
		if !intact(frame, frame[frameHeaderSize:]) {
			return nil, fmt.Errorf("read staged data %d: the journal is damaged at offset %d; mount again to recover the rest", id, e.position)
		}
		if payload := frame[frameHeaderSize+bytesHeaderSize:]; content == nil {
			content = payload
		} else {
			content = append(content, payload...)
		}
	}
	return content, nil
}
