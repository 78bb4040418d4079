package avro

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestSelectDoesNotDecodeTheBlocksBeforeItsRows(t *testing.T) {
	file := header(record(`"long"`), "null")
	for _, size := range []int{10, 600 << 10, 10} { // the large one is past the read buffer
		file = append(file, block(2, bytes.Repeat([]byte{0xff}, size))...)
	}
	file = append(append(file, block(2, longs(6, 7))...), block(2, longs(8, 9))...)
	for from := int64(6); from < 10; from++ {
		s := selection.Selection{Rows: 10, From: from, To: from + 1}
		r := must.Get(Select(bytes.NewReader(file), int64(len(file)), columntest.Fields("c BIGINT"), s))
		columntest.SameLines(t, columntest.Lines(must.Get(r.Next())), []string{fmt.Sprintf("[%d]", from)})
		if r.Position() != from {
			t.Errorf("row %d is at position %d", from, r.Position())
		}
	}
}
