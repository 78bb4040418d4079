package staging

import (
	"bufio"
	"cmp"
	"maps"
	"os"
	"slices"
)

// checkpoint is what is live at one position of the journal.
type checkpoint struct {
	journal journal // a copy, which reads the frames before that position
	records []Record
	data    []loggedData
}

// loggedData is a Data of which the journal has some bytes.
type loggedData struct {
	data    *Data
	logged  int64
	extents []extent // nil if it has a file
}

// rewriteJournal replaces the journal with one that holds only what is live. The
// caller holds syncMu and not mu, which is free while the disk is slow: frames go
// on being added to the old journal, and are copied over at the end.
func (s *Store) rewriteJournal() error {
	from := s.checkpoint()
	file, err := os.OpenFile(s.path("journal.new"), os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, moved, err := from.writeTo(file)
	if err == nil {
		err = s.syncRewritten(file)
	}
	if err == nil {
		err = s.switchJournal(file, size, from.journal.size, moved)
	}
	if err != nil {
		file.Close()
		os.Remove(file.Name())
		return err
	}
	if from.journal.file != nil {
		from.journal.file.Close()
	}
	if err = syncPath(s.config.Dir); err != nil { // a power cut could bring the old journal back
		s.mu.Lock()
		defer s.mu.Unlock()
		s.journal.broken = cmp.Or(s.journal.broken, err)
	}
	return err
}

func (s *Store) checkpoint() *checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &checkpoint{journal: s.journal, records: slices.Collect(maps.Values(s.records))}
	for _, d := range s.live {
		if d.logged > 0 {
			c.data = append(c.data, loggedData{d, d.logged, d.extents})
		}
	}
	return c
}

// writeTo returns the size of the new journal, and where it has each Data that has no file.
func (c *checkpoint) writeTo(file *os.File) (size int64, moved map[*Data]extent, err error) {
	moved = map[*Data]extent{}
	out := bufio.NewWriterSize(file, 1<<20)
	write := func(frame []byte) {
		out.Write(frame) //nolint:errcheck // Flush reports it
		size += int64(len(frame))
	}
	for _, d := range c.data {
		content, err := c.journal.readExtents(d.data.id, d.extents)
		if d.extents == nil {
			content = make([]byte, d.logged)
			err = d.data.readFile(content, 0)
		}
		if err != nil {
			return 0, nil, err
		}
		frame := appendBytesFrame(nil, d.data.id, 0, content)
		moved[d.data] = extent{position: size, length: int64(len(frame))}
		write(frame)
	}
	for _, r := range c.records {
		write(recordsFrame([]Record{r}, nil))
	}
	return size, moved, out.Flush()
}

// switchJournal makes a file the journal. Its size bytes stand for the old one up to the position cut.
func (s *Store) switchJournal(file *os.File, size, cut int64, moved map[*Data]extent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := &s.journal
	added := slices.Clone(j.unsynced[cut-j.synced:])
	if _, err := file.Write(added); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), s.path("journal")); err != nil {
		return err
	}
	j.file, j.synced, j.size, j.unsynced, j.broken = file, size, size+int64(len(added)), added, nil
	for _, d := range s.live {
		var extents []extent
		for i, e := range d.extents {
			if e.position >= cut {
				extents = append(extents, extent{position: e.position - cut + size, length: e.length})
			} else if i == 0 {
				extents = append(extents, moved[d])
			}
		}
		d.extents = extents
	}
	return nil
}
