package cast

import (
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestCastsInAZone(t *testing.T) {
	const instant = "TIMESTAMP(0) LTZ"
	for _, c := range []struct{ from, to, value, want string }{
		{instant, "TIMESTAMP(0)", "2024-07-01T02:00:00Z", "2024-06-30T22:00:00"},
		{instant, "STRING", "2024-01-01T02:00:00Z", "2023-12-31 21:00:00"},
		{instant, "DATE", "2024-07-01T02:00:00Z", "2024-06-30"},
		{instant, "TIME(0)", "2024-07-01T02:00:00Z", "22:00:00"},
		{instant, "BIGINT", "1970-01-01T00:01:00Z", "60"},
		{instant, "TIMESTAMP(3) LTZ", "2024-07-01T02:00:00Z", "2024-07-01T02:00:00.000Z"},
		{"TIMESTAMP(0)", instant, "2024-11-03T01:30:00", "2024-11-03T05:30:00Z"},
		{"TIMESTAMP(0)", "STRING", "2024-07-01T02:00:00", "2024-07-01 02:00:00"},
		{"STRING", instant, "2024-07-01 02:00:00", "2024-07-01T06:00:00Z"},
		{"DATE", instant, "2024-07-01", "2024-07-01T04:00:00Z"},
		{"TIME(0)", instant, "10:00:00", "1970-01-01T10:00:00Z"},
		{"INT", instant, "86400", "1970-01-01T19:00:00Z"},
	} {
		in := column.New(parseType(t, c.from), 1)
		must.Succeed(t, column.ParseText(in, c.value))
		out := must.Get(must.Get(NewIn(in.Type, parseType(t, c.to), must.Get(javazone.Load("America/New_York"))))(in))
		if got := string(column.AppendText(nil, out, 0)); got != c.want {
			t.Errorf("%s %s to %s gave %s, want %s", c.from, c.value, c.to, got, c.want)
		}
		if got := string(column.AppendText(nil, in, 0)); got != c.value {
			t.Errorf("the cast changed its input from %s to %s", c.value, got)
		}
	}
}
