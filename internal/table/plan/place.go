package plan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// place is what decides a split's part. It comes from the split's own files
// alone, so that a commit that leaves them alone does not move it.
type place struct {
	position position
	bytes    int64 // an estimate of its text
	cut      bool  // it is a range of something larger
}

func (p *place) placed() *place { return p }

// position orders the splits of a partition, by its bytes. None is a prefix of another.
type position []byte

func inBucket(bucket int) position { return position(nil).number(int64(bucket)) }

// number appends a length and then the digits. All negative numbers count as 0.
func (p position) number(n int64) position {
	digits := binary.BigEndian.AppendUint64(nil, uint64(max(n, 0)))
	digits = digits[bits.LeadingZeros64(uint64(max(n, 0)))/8:]
	return append(append(p[:len(p):len(p)], byte(len(digits))), digits...)
}

// text appends bytes of any length, and a mark for their end that sorts before any more of them.
func (p position) text(b []byte) position {
	return append(append(p[:len(p):len(p)], bytes.ReplaceAll(b, []byte{0}, []byte{0, 0xff})...), 0, 0)
}

// keys appends the one value of each vector.
func (p position) keys(values []*column.Vector) position {
	for _, v := range values {
		if b := column.SortBytes(v, 0); v.Layout == column.Bytes {
			p = p.text(b)
		} else {
			p = append(p[:len(p):len(p)], b...)
		}
	}
	return p
}

// from appends a lower bound on a key column, of which like is a value.
func (p position) from(bound []byte, like *column.Vector) position {
	if like.Layout == column.Bytes {
		return p.text(bound).text(nil)
	}
	padded := make([]byte, len(column.SortBytes(like, 0)))
	copy(padded, bound)
	return append(p[:len(p):len(p)], padded...).text(nil)
}

// file tells apart splits whose positions would otherwise be equal.
func (p position) file(e *manifest.Entry) position {
	return binary.BigEndian.AppendUint32(p[:len(p):len(p)], uint32(xxhash.Sum64String(e.File.Name)))
}

// appendPosition follows the order in which the files were written. Many writers
// start their sequence numbers anew for each commit. Each numbers its own files: data-UUID-7.orc.
func appendPosition(e *manifest.Entry) position {
	digits, _, _ := strings.Cut(e.File.Name[strings.LastIndexByte(e.File.Name, '-')+1:], ".")
	count, _ := strconv.ParseInt(digits, 10, 64)
	return inBucket(e.Bucket).number(e.File.MinSequence).number(e.File.CreationTime.UnixMilli()).number(count).file(e)
}
