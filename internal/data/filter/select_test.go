package filter

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// The model evaluates SQL's three-valued logic row by row, with no rewriting.
type (
	truth int
	row   [3]any // i float64, s string, f float64; nil is NULL
	model func(row) truth
)

const (
	no truth = iota
	unknown
	yes
)

var (
	texts   = []any{nil, "", " ", "a", "ab", "abc", "abd", "b", "é", "aéc", "a\nc"}
	domains = [3][]any{{nil, -1.0, 0.0, 1.0, 2.0, 3.0}, texts, {nil, math.NaN(), math.Inf(1), math.Copysign(0, -1), 0.0, 1.5, -2.0}}
	others  = [3][]any{{1.5, -0.5, 1e12, -1e12}, {"aa", "z"}, {1.0}}
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func modelCompare(a any, op string, b any) truth {
	if a == nil || b == nil {
		return unknown
	}
	var less, equal bool
	if x, ok := a.(float64); ok {
		y := b.(float64)
		less, equal = x < y || !math.IsNaN(x) && math.IsNaN(y), x == y || math.IsNaN(x) && math.IsNaN(y)
	} else {
		less, equal = a.(string) < b.(string), a == b
	}
	return truthOf(map[string]bool{"=": equal, "<>": !equal, "<": less, "<=": less || equal, ">": !less && !equal, ">=": !less}[op])
}

func randomCondition(r *rand.Rand, depth int) (string, model) {
	if depth > 0 && r.IntN(3) > 0 {
		a, f := randomCondition(r, depth-1)
		b, g := randomCondition(r, depth-1)
		switch r.IntN(3) {
		case 0:
			return "not " + a, func(x row) truth { return yes - f(x) }
		case 1:
			return "(" + a + " and " + b + ")", func(x row) truth { return min(f(x), g(x)) }
		}
		return "(" + a + " or " + b + ")", func(x row) truth { return max(f(x), g(x)) }
	}
	c := r.IntN(3)
	name, pool := fields[c].Name, slices.Concat(domains[c], others[c])
	a, b := pick(r, pool...), pick(r, pool...)
	sql := func(value any) string {
		if value == nil {
			return "null"
		}
		return fmt.Sprintf("'%v'", value)
	}
	switch r.IntN(6) {
	case 0:
		return name + " is null", func(x row) truth { return truthOf(x[c] == nil) }
	case 1:
		return fmt.Sprintf("%s in (%s, %s)", name, sql(a), sql(b)),
			func(x row) truth { return max(modelCompare(x[c], "=", a), modelCompare(x[c], "=", b)) }
	case 2:
		return fmt.Sprintf("%s between %s and %s", name, sql(a), sql(b)),
			func(x row) truth { return min(modelCompare(x[c], ">=", a), modelCompare(x[c], "<=", b)) }
	case 3:
		var like string
		for range r.IntN(5) {
			like += pick(r, "a", "a", "b", "c", "é", "%", "%", "_")
		}
		re := regexp.MustCompile("(?s)^" + strings.NewReplacer("%", ".*", "_", ".").Replace(like) + "$")
		return "s like " + sql(like), func(x row) truth {
			if x[1] == nil {
				return unknown
			}
			return truthOf(re.MatchString(x[1].(string)))
		}
	}
	op := pick(r, "=", "<>", "<", "<=", ">", ">=")
	return name + op + sql(a), func(x row) truth { return modelCompare(x[c], op, a) }
}

func vectorOf(f spec.Field, values ...any) *column.Vector {
	v := column.New(f.Type, len(values))
	for _, value := range values {
		switch {
		case value == nil:
			v.AppendNull()
		case v.Layout == column.Int:
			v.AppendInt(int64(value.(float64)))
		case v.Layout == column.Float:
			v.AppendFloat(value.(float64))
		default:
			v.AppendString(value.(string))
		}
	}
	return v
}

// statsOf collects as Paimon does: NaN is left out, and text is cut to two characters.
func statsOf(f spec.Field, values []any) Stats {
	s := Stats{Rows: int64(len(values))}
	var low, high any
	for _, value := range values {
		if value == nil {
			s.Nulls++
		} else if x, ok := value.(float64); !ok || !math.IsNaN(x) {
			if modelCompare(value, ">=", low) != yes {
				low = value
			}
			if modelCompare(value, "<=", high) != yes {
				high = value
			}
		}
	}
	if text, ok := low.(string); ok {
		lowest, highest := []rune(text), []rune(high.(string))
		if low = string(lowest[:min(2, len(lowest))]); len(highest) > 2 {
			high = string([]rune{highest[0], highest[1] + 1})
		}
	}
	s.Min, s.Max = vectorOf(f, low), vectorOf(f, high)
	return s
}

func TestAgainstThreeValuedModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pruned := 0
	for range 5000 {
		text, holds := randomCondition(r, r.IntN(4))
		e, batch := mustParse(t, text), &column.Batch{Len: 1 + r.IntN(4)}
		rows, stats := make([]row, batch.Len), map[string]Stats{}
		for c, f := range fields[:3] {
			var values []any
			for i := range rows {
				rows[i][c] = pick(r, domains[c]...)
				values = append(values, rows[i][c])
			}
			batch.Columns, stats[f.Name] = append(batch.Columns, vectorOf(f, values...)), statsOf(f, values)
		}
		var want []int
		for i, x := range rows {
			if holds(x) == yes {
				want = append(want, i)
			}
		}
		if got := e.Select(fields, batch); !slices.Equal(got, want) {
			t.Fatalf("%s selects %v of %v, want %v", text, got, rows, want)
		}
		weaker := e.Restrict([]string{"s", "f"}).Select(fields[1:], &column.Batch{Len: batch.Len, Columns: batch.Columns[1:]})
		if slices.ContainsFunc(want, func(i int) bool { return !slices.Contains(weaker, i) }) {
			t.Fatalf("%s, restricted, loses rows of %v", text, rows)
		}
		if !e.MayMatch(func(name string) (Stats, bool) { return stats[name], true }) {
			if pruned++; len(want) > 0 {
				t.Fatalf("%s prunes %v", text, rows)
			}
		}
	}
	if pruned < 1000 {
		t.Errorf("only %d batches were pruned", pruned)
	}
}

func TestMayMatch(t *testing.T) {
	between := func(f spec.Field, low, high string) Stats {
		s := Stats{Min: column.New(f.Type, 1), Max: column.New(f.Type, 1), Rows: 9}
		if err := column.ParseText(s.Min, low); err != nil {
			t.Fatal(err)
		}
		if err := column.ParseText(s.Max, high); err != nil {
			t.Fatal(err)
		}
		return s
	}
	stats := map[string]Stats{
		"i": between(fields[0], "10", "20"), "s": between(fields[1], "bb", "dd"), "f": between(fields[2], "1", "2"),
		"real": between(field("", "FLOAT"), "5", "NaN"), "dec": between(field("", "DECIMAL(5, 0)"), "1", "2"),
		"ts":  between(field("", "TIMESTAMP(6)"), "2026-01-01T00:00:00", "2026-01-02T00:00:00"),
		"big": {Nulls: -1, Rows: -1}, "tiny": {Nulls: 4, Rows: 4}, "b": between(fields[3], "true", "true"),
	}
	for want, conditions := range map[bool][]string{
		false: {
			"i < 10", "i > 20", "i in (9, 21)", "i is null", "s like 'a%'", "s like 'de%'", "f < 1", "f = 3", "tiny <> 1",
			"not b", "ts > '2026-01-02 00:00:00.001'", "i = 1 or i = 30", "i = 10 and s = 'a'", "false",
		},
		true: {
			"i <= 10", "i >= 20", "i in (9, 15, 21)", "s like 'b%'", "s like 'd%'", "f > 3", "f = 'NaN'", "real < 1", "dec = 1",
			"ts = '2026-01-02 00:00:00.0005'", "big is null", "big is not null", "big = 1", "tiny is null", "wide = 1",
		},
	} {
		for _, text := range conditions {
			if mustParse(t, text).MayMatch(func(name string) (Stats, bool) { s, ok := stats[name]; return s, ok }) != want {
				t.Errorf("%s: want %v", text, want)
			}
		}
	}
}

func describe(p *spec.Predicate) string {
	if p == nil {
		return ""
	}
	if p.Children == nil {
		return fmt.Sprintf("%s#%d%v", p.Function, p.Index, p.Literals)
	}
	var parts []string
	for _, child := range p.Children {
		parts = append(parts, describe(child))
	}
	return fmt.Sprintf("%s%v", p.Function, parts)
}

func TestPushdown(t *testing.T) {
	keys := []spec.Field{fields[1], fields[0], field("date", "DATE"), fields[2], fields[3]}
	for _, c := range [][3]string{
		{"i = 7 and s = 'a/b' and date = '2026-01-31'", "a/b,7", "AND[EQUAL#1[7] EQUAL#0[a/b]]"},
		{"i = 7", "", "EQUAL#1[7]"},
		{"s = 'a' or i > 1", "", "OR[EQUAL#0[a] GREATER_THAN#1[1]]"},
		{"not (i in (1, 2) or i between 5 and 6)", "", "AND[NOT_IN#1[1 2] OR[LESS_THAN#1[5] GREATER_THAN#1[6]]]"},
		{"s like 'a_b%c'", "", "AND[STARTS_WITH#0[a] CONTAINS#0[b] ENDS_WITH#0[c]]"},
		{"f <= 1.5 and b and date is not null", "", "AND[LESS_OR_EQUAL#3[1.5] EQUAL#4[true] IS_NOT_NULL#2[]]"},
		{"s = ' '", "", "OR[EQUAL#0[ ] IS_NULL#0[]]"},
		{"s <> 'a'", "", "OR[NOT_EQUAL#0[a] IS_NULL#0[]]"},
		{"s = '__DEFAULT_PARTITION__'", "", "OR[EQUAL#0[__DEFAULT_PARTITION__] IS_NULL#0[]]"},
		{"i = null", "", "FALSE#0[]"},
		{"i = 1 or big = 2", "", ""},
		{"s not like 'a%' and s is not null and f = 0 and f <> 'NaN' and date > '2026-01-31'", "", ""},
	} {
		prefix, p := mustParse(t, c[0]).Pushdown(keys)
		if _, err := json.Marshal(p); err != nil || strings.Join(prefix, ",") != c[1] || describe(p) != c[2] {
			t.Errorf("%s gives %q, %s, %v", c[0], prefix, describe(p), err)
		}
	}
}

func BenchmarkSelect(b *testing.B) {
	batch := &column.Batch{Len: column.BatchRows, Columns: []*column.Vector{column.New(fields[0].Type, 0), column.New(fields[1].Type, 0)}}
	for i := range batch.Len {
		batch.Columns[0].AppendInt(int64(i % 200))
		batch.Columns[1].AppendString([]string{"eu", "us", "asia"}[i%3])
	}
	e := mustParse(b, "i > 100 and s in ('eu', 'us')")
	for b.Loop() {
		e.Select(fields, batch)
	}
}
