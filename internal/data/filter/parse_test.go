package filter

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

func field(name, sql string) spec.Field {
	t, err := spec.ParseType(sql)
	if err != nil {
		panic(err)
	}
	return spec.Field{Name: name, Type: t}
}

var fields = []spec.Field{
	field("i", "INT"), field("s", "STRING"), field("f", "DOUBLE"), field("b", "BOOLEAN"), field("tiny", "TINYINT"),
	field("big", "BIGINT"), field("real", "FLOAT"), field("dec", "DECIMAL(5, 2)"), field("wide", "DECIMAL(30, 1)"),
	field("date", "DATE"), field("time", "TIME(0)"), field("ts", "TIMESTAMP(6)"), field("ltz", "TIMESTAMP(3) WITH LOCAL TIME ZONE"),
	field("bin", "BYTES"), field("v", "VARIANT"), field(`a "b"/c`, "CHAR(1)"), field("Ab", "INT"), field("aB", "INT"), field("größe", "INT"),
}

func mustParse(t interface{ Fatalf(string, ...any) }, text string) *Expr {
	e, err := Parse(text, fields)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

var spellings = map[string]string{
	"i > 100 and s in ('us','eu','us')":            `"i" > 100 AND "s" IN ('eu', 'us')`,
	"i=1 Or i!=2 aNd i<>3":                         `"i" = 1 OR "i" <> 2 AND "i" <> 3`,
	"(i==1 or i<=-2) and 3 < I":                    `("i" = 1 OR "i" <= -2) AND "i" > 3`,
	"not (i < 1 or s is null) or not not b":        `"i" >= 1 AND "s" IS NOT NULL OR "b" = true`,
	"i not between 1 and 5 and not b":              `("i" < 1 OR "i" > 5) AND "b" <> true`,
	"not i not in (2, '1')":                        `"i" IN (1, 2)`,
	"s not like 'a!%_\\%' escape '!'":              `"s" NOT LIKE 'a\%_\\%'`,
	`s = U&'a\002Fb\\\+01F600' or s = 'it''s'`:     `"s" = 'a/b\😀' OR "s" = 'it''s'`,
	`u&"a ""b""\002fc" = 'long' and ` + "`Ab` = 1": `"a ""b""/c" = 'long' AND "Ab" = 1`,
	"GRÖßE = 1":                                    `"größe" = 1`,
	"i = null or not i = null":                     "FALSE",
	"i not in (1, null)":                           "FALSE",
	"i in (1, null)":                               `"i" = 1`,
	"i not between null and 3":                     `"i" > 3`,
	"true or i = 1":                                "TRUE",
	"not false and false = b":                      `"b" = false`,
	"i < 1.5 and i >= -1.5":                        `"i" <= 1 AND "i" > -2`,
	"i = 1.5 or tiny > 127.5":                      `"tiny" > 127`,
	"i <> 1.5 and tiny < 1e3":                      `"i" IS NOT NULL AND "tiny" IS NOT NULL`,
	"tiny <= -129 or tiny = 128":                   "FALSE",
	"big = -9223372036854775808":                   `"big" = -9223372036854775808`,
	"dec > 1.005 and dec <= 1000":                  `"dec" > 1.00 AND "dec" IS NOT NULL`,
	"wide = -1e25":                                 `"wide" = -10000000000000000000000000.0`,
	"f in ('NaN', -0.0, 0, '-inf')":                `"f" IN ('-Infinity', 0.0, 'NaN')`,
	"real = 1.1":                                   `"real" = 1.1`,
	"bin = x'00FF'":                                `"bin" = X'00ff'`,
	"v is not null":                                `"v" IS NOT NULL`,

	"date = DATE '2026-01-31'":              `"date" = '2026-01-31'`,
	"date < timestamp '1969-12-31 09:00'":   `"date" <= '1969-12-31'`,
	"time >= time '09:30'":                  `"time" >= '09:30:00.000'`,
	"time < '09:30:00.0001'":                `"time" <= '09:30:00.000'`,
	"ts >= date '2026-01-31'":               `"ts" >= '2026-01-31T00:00:00.000000000'`,
	"ts < '1969-12-31 23:59:59.999999999'":  `"ts" < '1969-12-31T23:59:59.999999999'`,
	"ltz = '2026-01-31T09:30:00+01:00'":     `"ltz" = '2026-01-31T08:30:00.000000000Z'`,
	"ltz = TIMESTAMP '2026-01-31 09:30:00'": `"ltz" = '2026-01-31T09:30:00.000000000Z'`,
}

func TestCanonicalSpelling(t *testing.T) {
	for text, want := range spellings {
		if got := mustParse(t, text).String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

var faults = map[string]string{
	"":                              "position 1: expected a column, but the filter ends",
	"nope = 1":                      `position 1: there is no column "nope"; the columns are i, s,`,
	`"I" = 1`:                       `position 1: there is no column "I"`,
	"ab = 1":                        `position 1: ab could be "Ab" or "aB"`,
	"größe = 'x'":                   `position 9: column "größe" is INT, so this must be a number`,
	"s = 5":                         "position 5: column \"s\" is STRING, so this must be text in single quotes",
	"s = eu":                        "position 5: expected a value (text goes in single quotes), found eu",
	"s = 'eu":                       "position 5: the quote ' is never closed",
	"date = 2026-01-31":             "position 8: a date needs quotes",
	"date = '2026-02-30'":           "position 8: column \"date\" is DATE, so this must be a valid value",
	"date = time '09:00'":           "position 13: column \"date\" is DATE",
	"ts = '2026-01-31T09:00:00Z'":   "with no zone",
	"ts = '2026-01-31T9:00:00Z'":    "with no zone",
	"real = 1e39":                   "a number in its range",
	"i = 1e99999999":                "must be a number",
	"i = 1x":                        "position 5: 'x' cannot follow the number 1",
	"i = 1 i":                       "position 7: expected AND, OR or the end, found i",
	"i = 1 and or":                  "position 11: expected a column, found or",
	"i = 1; drop":                   "position 6: unexpected character ';'",
	"(i = 1":                        "position 7: expected AND, OR or ), but the filter ends",
	"i":                             "position 2: expected a comparison",
	"i in ()":                       "position 7: expected a value, found )",
	"i not null":                    "position 7: expected IN, BETWEEN or LIKE",
	"i between 1 or 2":              "position 13: expected AND",
	"i like 'a'":                    "position 3: LIKE needs text",
	`s like 'a\'`:                   "position 8: the pattern ends with its escape character",
	`s = U&'\d800'`:                 "position 5: a backslash in U&",
	"bin = x'0'":                    "position 7: a binary value is pairs of hex digits",
	"b = 1":                         "must be TRUE or FALSE",
	"v = 1":                         "only IS NULL and IS NOT NULL can test",
	"s = '\xff'":                    "position 6: this is not UTF-8",
	strings.Repeat("(", 5000):       "position 65: parentheses may nest at most 64 deep",
	strings.Repeat("b or ", 20_000): "at most 65536 bytes",
}

func TestErrorsGivePositionAndCause(t *testing.T) {
	for text, want := range faults {
		_, err := Parse(text, fields)
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Errno != syscall.EINVAL || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want EINVAL with %q", text, err, want)
		}
	}
}

func TestWordsCompareOnlyWhereAnOperatorBelongs(t *testing.T) {
	columns := []spec.Field{field("i", "INT"), field("eq", "INT"), field("ge", "BOOLEAN"), field("ne", "STRING")}
	for text, want := range map[string]string{
		"i eq 1 or i NE 2":         `"i" = 1 OR "i" <> 2`,
		"i lt 1 or i Le -2":        `"i" < 1 OR "i" <= -2`,
		"i gt 1 and not i ge 5":    `"i" > 1 AND "i" < 5`,
		"1 lt i and 5 ge i":        `"i" > 1 AND "i" <= 5`,
		"1 gt i or 5 le i":         `"i" < 1 OR "i" >= 5`,
		"eq eq 1 and 2 ne eq":      `"eq" = 1 AND "eq" <> 2`,
		"eq = 1 and ge":            `"eq" = 1 AND "ge" = true`,
		"ge and ne ne'eq'":         `"ge" = true AND "ne" <> 'eq'`,
		"true eq ge or ne is null": `"ge" = true OR "ne" IS NULL`,
		`i "eq" 1`:                 "position 3: expected a comparison",
		"i 'eq' 1":                 "position 3: expected a comparison",
		"i eq1":                    "position 3: expected a comparison",
		"i not eq 1":               "position 7: expected IN",
	} {
		e, err := Parse(text, columns)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && e.String() != want {
			t.Errorf("%s: got %v, %v; want %s", text, e, err, want)
		}
	}
}

func TestAndColumnsRestrict(t *testing.T) {
	e := And(And(nil, mustParse(t, "i = 1 or s = 'a' and i = 2")), And(mustParse(t, "not (f = 1 and b)"), nil))
	if got := e.Columns(); !slices.Equal(got, []string{"i", "s", "f", "b"}) {
		t.Errorf("columns are %v", got)
	}
	if got := e.Restrict([]string{"i", "f"}).String(); got != `"i" = 1 OR "i" = 2` {
		t.Errorf("restricted to %s", got)
	}
	none := e.Restrict([]string{"s"})
	if none != nil || none.String() != "TRUE" || none.Columns() != nil || !none.MayMatch(nil) || len(none.Select(nil, &column.Batch{Len: 3})) != 3 {
		t.Errorf("%s is not the nil condition", none)
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{spellings, faults} {
		for text := range seeds {
			f.Add(text[:min(len(text), 200)])
		}
	}
	nulls := &column.Batch{Len: 1}
	for _, field := range fields {
		nulls.Columns = append(nulls.Columns, column.Nulls(field.Type, 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text, fields)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "bad filter at position ") {
				t.Fatal(err)
			}
			return
		}
		e.Pushdown(fields)
		again := mustParse(t, e.String())
		if again.String() != e.String() || len(again.Select(fields, nulls)) != len(e.Select(fields, nulls)) {
			t.Fatalf("%s parses to %s", e, again)
		}
	})
}
