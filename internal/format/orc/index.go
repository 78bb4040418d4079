package orc

import "fmt"

// maxRunValues bounds how many values a writer holds back before it encodes them.
const maxRunValues = 1024

// indexEntry is what the row index says of one column in one row group. Both are encoded.
type indexEntry struct{ message, stats []byte }

// loadIndex reads the row index of some columns, and reports whether each has one
// entry for each of the stripe's row groups.
func (s *stripe) loadIndex(types []*orcType, rows int64) (whole bool, err error) {
	streams := map[int]*stream{}
	for _, t := range types {
		if _, loaded := s.index[t.id]; !loaded && streams[t.id] == nil {
			streams[t.id] = s.openWhole(t, indexStream)
		}
	}
	if err := s.fetchSmall(1); err != nil {
		return false, fmt.Errorf("row index: %w", err)
	}
	for id, in := range streams {
		message, err := in.readMessage()
		if err != nil {
			return false, fmt.Errorf("row index: %w", err)
		}
		s.index[id] = parseIndex(message, (rows-1)/s.file.groupRows+1)
	}
	for _, t := range types {
		if s.index[t.id] == nil {
			return false, nil
		}
	}
	return true, nil
}

// parseIndex returns nil for an index that is not of this many groups. The rows can be read without it.
func parseIndex(message []byte, groups int64) (entries []indexEntry) {
	var p protoParser
	for entry := range p.fields(message) {
		if entry.id != 1 {
			continue
		}
		if int64(len(entries)) == groups {
			return nil
		}
		e := indexEntry{message: entry.bytes}
		for field := range p.fields(entry.bytes) {
			if field.id == 2 {
				e.stats = field.bytes
			}
		}
		entries = append(entries, e)
	}
	if p.err != nil || int64(len(entries)) != groups {
		return nil
	}
	return entries
}

// places hands out the numbers that say where a row group begins in each stream.
// They are not labelled: a column's streams take them in turn. The zero value is
// the start of the stripe.
type places struct {
	index map[int][]indexEntry
	group int64
	left  map[int][]uint64 // by column

	// misfit is set once a column has too few or too many numbers, or one out of range.
	misfit bool
}

func (p *places) begin(t *orcType) {
	// The root has places only if a whole row is null, which is an error.
	if p.group == 0 || t.id == 0 {
		return
	}
	var parser protoParser
	for field := range parser.fields(p.index[t.id][p.group].message) {
		if field.id == 1 {
			p.left[t.id] = parser.repeated(p.left[t.id], field)
		}
	}
	p.misfit = p.misfit || parser.err != nil
}

func (p *places) next(t *orcType, most int64) int64 {
	if p.group == 0 {
		return 0
	}
	left := p.left[t.id]
	if len(left) == 0 || left[0] > uint64(most) {
		p.misfit = true
		return 0
	}
	p.left[t.id] = left[1:]
	return int64(left[0])
}

func (p *places) end(t *orcType) { p.misfit = p.misfit || len(p.left[t.id]) > 0 }

// moveTo brings the streams to the first row of wanted. It seeks to that row's
// group if the index allows, and decodes the rows from there.
func (r *reader) moveTo(wanted span) error {
	if len(r.root.wanted.Fields) == 0 {
		r.next = wanted.from
		return nil
	}
	s, err := r.openStripe()
	if err != nil {
		return err
	}
	rows, groupRows := r.file.stripes[r.stripe].rows, r.file.groupRows
	if groupRows > 0 && wanted.from/groupRows*groupRows > max(r.next, 0) && !s.places.misfit {
		whole, err := s.loadIndex(r.root.appendStored(nil)[1:], rows)
		if err == nil && whole {
			err = r.startAt(places{index: s.index, group: wanted.from / groupRows, left: map[int][]uint64{}}, wanted.to)
		}
		if err != nil {
			return err
		}
	}
	if r.next < 0 {
		misfit := s.places.misfit
		if err := r.startAt(places{}, wanted.to); err != nil {
			return err
		}
		s.places.misfit = misfit
	}
	for r.next < wanted.from {
		if _, err := r.readBatch(wanted.from); err != nil {
			return err
		}
	}
	return nil
}

// startAt opens the streams to read up to the row end. If the places do not fit them, it leaves them unopened.
func (r *reader) startAt(at places, end int64) error {
	s := r.opened
	s.places, r.next = at, at.group*r.file.groupRows
	if err := r.root.start(s); err != nil {
		return err
	}
	if s.places.misfit {
		s.opened, r.next = nil, -1
		return nil
	}
	if limit := r.chosen.Limit; limit > 0 && limit < end-r.spans[0].from {
		end = r.spans[0].from + limit
	}
	return s.fetchSmall(float64(end-r.next) / float64(r.file.stripes[r.stripe].rows-r.next))
}
