package orc

import "github.com/paimonfs/paimonfs/internal/data/column"

const (
	// How much larger than in the file a stream and a dictionary are taken to be.
	streamRatio     = 32
	dictionaryRatio = 4

	// decodedBytes is what a stream holds of the values that it has decoded ahead.
	decodedBytes = 8 * (column.BatchRows + 512)
)

// FieldMemory estimates the bytes that reading each field holds, besides the batch. It
// goes by the largest selected stripe, whose footer it reads.
func (r *reader) FieldMemory() []int64 {
	fields := r.root.values.(children)
	held := make([]int64, len(fields))
	var largest stripeInfo
	var start int64
	for _, info := range r.file.stripes {
		if start < r.chosen.To && start+info.rows > r.chosen.From && info.dataLength > largest.dataLength {
			largest = info
		}
		start += info.rows
	}
	if largest.rows == 0 || len(fields) == 0 {
		return held
	}
	s, err := r.file.openStripe(largest)
	if err != nil {
		return held // Next reports it
	}
	window := int64(windowOf(len(r.root.appendStored(nil))))
	for i, field := range fields {
		for _, t := range field.appendStored(nil) {
			held[i] += s.columnMemory(t, window, largest.rows)
		}
	}
	return held
}

func (s *stripe) columnMemory(t *orcType, window, rows int64) (held int64) {
	for kind := range secondaryStream + 1 {
		e := s.extents[streamKey{int64(t.id), kind}]
		stored := min(e.end-e.offset, maxDictionaryBytes)
		if stored == 0 {
			continue
		}
		held += min(stored, window) + min(8*rows, decodedBytes)
		if s.file.codec != nil {
			held += min(stored*streamRatio, int64(s.file.codec.blockSize))
		}
		if kind == dictionaryStream && t.id < len(s.encodings) {
			held += min(stored*dictionaryRatio+8*s.encodings[t.id].dictionarySize, maxDictionaryBytes)
		}
	}
	return held
}
