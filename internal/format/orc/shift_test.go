package orc

import (
	"io"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestOnlyJavasInstantsAreShifted(t *testing.T) {
	shifted := formattest.Format{Open: func(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
		return Select(r, size, fields, must.Get(javazone.Load("America/New_York")), selection.All)
	}}
	for _, c := range []struct {
		kind         kind
		writer       int
		stored, want string
	}{
		{kindInstant, javaWriter, "2026-01-01T17:00:00Z", "2026-01-01T12:00:00Z"},
		{kindInstant, javaWriter, "2026-07-01T16:00:00Z", "2026-07-01T12:00:00Z"},
		{kindInstant, cppWriter, "2026-07-01T16:00:00Z", "2026-07-01T16:00:00Z"},
		{kindTimestamp, javaWriter, "2026-07-01T16:00:00Z", "2026-07-01T16:00:00Z"},
	} {
		seconds := must.Get(time.Parse(time.RFC3339, c.stored)).Unix() - utc.epoch
		f := oneValue(c.kind, streams{dataStream: signed(seconds), secondaryStream: unsigned(0)})
		f.footer = message(9, c.writer)
		shifted.Expect(t, f.bytes(), []spec.Field{formattest.Field("c", "TIMESTAMP(0) WITH LOCAL TIME ZONE")}, `{"c":"`+c.want+`"}`)
	}
}
