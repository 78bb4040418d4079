package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

const (
	// constantPageRows bounds what a reader that decodes whole pages takes for one.
	constantPageRows = 1 << 20

	// maxConstantRows keeps a damaged row count from taking time and memory without bound.
	maxConstantRows = 1 << 33
)

// fillConstant makes a chunk in which every row has the one value of v. If v is nil,
// the leaf's whole field is NULL. Levels and values are single runs, so a page takes
// some 40 bytes.
func (l *leafWriter) fillConstant(v *column.Vector, rows int64) (err error) {
	if rows > maxConstantRows {
		return corrupt("a row group has %d rows", rows)
	}
	def, encoding := uint8(0), format.Plain
	var value []byte
	if v == nil {
		l.nulls = rows
	} else {
		if value, err = l.encode(nil, v, []int{0}); err != nil {
			return fmt.Errorf("column %s: %w", l, err)
		}
		l.bounds = boundsOf(l.element, value)
		if def = l.def; l.Type.V != format.Boolean { // Arrow reads no dictionary of booleans
			dictionary := thrift.New(format.DictionaryPageHeader{NumValues: 1, Encoding: format.Plain})
			if err := l.appendPage(pageHeader{Type: format.DictionaryPage, Dictionary: dictionary}, value); err != nil {
				return err
			}
			encoding, l.dictionaryBytes = format.RLEDictionary, l.size
		}
	}
	for ; rows > 0 && err == nil; rows -= constantPageRows {
		n := int(min(rows, constantPageRows))
		page := appendLevelRun(appendLevelRun(nil, l.rep, 0, n), l.def, def, n)
		if encoding == format.RLEDictionary {
			page = appendRun(append(page, 1), 0, n) // indexes of one bit
		} else if v != nil {
			page = append(page, bytes.Repeat([]byte{0xff * value[0]}, (n+7)/8)...)
		}
		err = l.appendDataPage(encoding, n, page)
	}
	return err
}

// appendRun appends n copies of a value of up to 8 bits, in the RLE encoding.
func appendRun(dst []byte, value uint8, n int) []byte {
	return append(binary.AppendUvarint(dst, uint64(n)<<1), value)
}

func appendLevelRun(dst []byte, highest, level uint8, n int) []byte {
	if highest == 0 {
		return dst
	}
	run := appendRun(nil, level, n)
	return append(le.AppendUint32(dst, uint32(len(run))), run...)
}
