package datafile

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// statsMode is the most code points of a bound, or one of the constants.
type statsMode int

const (
	noStats     statsMode = -1
	countsOnly  statsMode = 0
	nameBounds  statsMode = 255 // paths often share more than Paimon's usual 16, and a lookup goes by these
	wholeBounds statsMode = math.MaxInt
)

// parseStatsMode returns false for text that Java's SimpleColStatsCollector refuses.
func parseStatsMode(text string) (statsMode, bool) {
	switch text = strings.ToLower(strings.TrimSpace(text)); text {
	case "none":
		return noStats, true
	case "counts":
		return countsOnly, true
	case "full":
		return wholeBounds, true
	}
	text, opens := strings.CutPrefix(text, "truncate(")
	text, closes := strings.CutSuffix(text, ")")
	length, err := strconv.Atoi(text)
	if !opens || !closes || err != nil || length <= 0 {
		return noStats, false
	}
	return statsMode(length), true
}

// statsModes returns the mode of each of a file's columns (Paimon's StatsCollectorFactories).
// Where an option is not valid, its columns get none and there is an error as well.
func statsModes(schema *spec.Schema, fields []spec.Field) (modes []statsMode, err error) {
	parse := func(key options.Key, text string) statsMode {
		mode, valid := parseStatsMode(text)
		if !valid {
			err = refusal.Errorf(syscall.EINVAL, "the table's option %s=%s is not none, counts, truncate(N) or full", key, key.Raw(schema))
		}
		return mode
	}
	usual := parse(options.StatsMode.Key, options.StatsMode.Of(schema))
	for _, pair := range options.StatsModePerLevel.Of(schema) {
		if level, text, _ := strings.Cut(pair, ":"); strings.TrimSpace(level) == "0" && len(schema.PrimaryKeys) > 0 {
			usual = parse(options.StatsModePerLevel.Key, text)
		}
	}
	leading, leadingErr := options.StatsColumns.Of(schema)
	if leadingErr != nil {
		err = refusal.Errorf(syscall.EINVAL, "%w", leadingErr)
	}
	for i, field := range fields {
		switch own := options.Column(field.Name).StatsMode(); {
		case own.IsSet(schema):
			modes = append(modes, parse(own, own.Raw(schema)))
		case leading >= 0 && int64(i) >= leading:
			modes = append(modes, noStats)
		case field.Name == options.NameColumn.Of(schema) && !options.StatsMode.IsSet(schema):
			modes = append(modes, nameBounds)
		default:
			modes = append(modes, usual)
		}
	}
	return modes, err
}

// CheckStats refuses a table whose options for statistics are not valid.
func CheckStats(schema *spec.Schema) error {
	_, err := statsModes(schema, schema.Fields)
	return err
}

// hasBounds is false for the types whose order readers disagree on, and for timestamps
// finer than pypaimon's.
func hasBounds(t *spec.DataType) bool {
	switch column.LayoutOf(t) {
	case column.Int, column.Wide, column.Float:
		return true
	case column.Instant:
		return t.Precision <= 6
	default:
		return t.Kind == spec.Char || t.Kind == spec.VarChar
	}
}

// summary gathers what a manifest says about the values in a file.
type summary struct {
	rows    int64
	dense   bool // columns without statistics are left out
	columns []columnSummary
}

type columnSummary struct {
	field     spec.Field
	mode      statsMode
	nulls     int64
	low, high *column.Vector // of one value each, which is NULL until there is another
}

// newSummary gives no statistics where CheckStats has something to say.
func newSummary(schema *spec.Schema, fields []spec.Field) summary {
	s := summary{dense: options.DenseStats.Of(schema)}
	modes, _ := statsModes(schema, fields)
	for i, field := range fields {
		s.track(field, modes[i])
	}
	return s
}

func (s *summary) track(field spec.Field, mode statsMode) {
	if !hasBounds(field.Type) {
		mode = min(mode, countsOnly)
	}
	null := column.Nulls(field.Type, 1)
	s.columns = append(s.columns, columnSummary{field: field, mode: mode, low: null, high: null})
}

func (s *summary) add(batch *column.Batch) {
	if batch.Len == 0 {
		return
	}
	s.rows += int64(batch.Len)
	for i, v := range batch.Columns {
		s.columns[i].add(v)
	}
}

func (c *columnSummary) add(v *column.Vector) {
	if c.mode == noStats {
		return
	}
	for _, null := range v.Nulls {
		if null {
			c.nulls++
		}
	}
	if c.mode == countsOnly {
		return
	}
	low, high := column.Extremes(v)
	if v.IsNull(low) {
		return
	}
	if c.low.IsNull(0) || column.Compare(v, low, c.low, 0) < 0 {
		c.low = v.Take([]int{low})
	}
	if column.Compare(v, high, c.high, 0) > 0 {
		c.high = v.Take([]int{high})
	}
}

func (s *summary) meta() manifest.FileMeta {
	meta := manifest.FileMeta{RowCount: s.rows, ValueStatsCols: []string{}}
	if s.rows == 0 {
		return meta
	}
	var lows, highs []*column.Vector
	for _, c := range s.columns {
		if c.mode == noStats {
			if s.dense {
				continue
			}
			c.nulls = -1
		}
		low, high := c.bounds()
		lows, highs = append(lows, low), append(highs, high)
		meta.ValueStatsCols, meta.ValueStats.NullCounts = append(meta.ValueStatsCols, c.field.Name), append(meta.ValueStats.NullCounts, c.nulls)
	}
	if len(lows) == len(s.columns) {
		meta.ValueStatsCols = nil
	}
	meta.ValueStats.Min, meta.ValueStats.Max = column.EncodeRow(lows, 0), column.EncodeRow(highs, 0)
	return meta
}

// bounds returns two NULLs if there are none that hold for every reader.
func (c *columnSummary) bounds() (low, high *column.Vector) {
	if c.low.IsNull(0) {
		return c.low, c.high
	}
	low, high = column.New(c.field.Type, 1), column.New(c.field.Type, 1)
	switch c.low.Layout {
	case column.Float:
		// To some readers the two zeros are equal, and NaN has no order.
		if least, most := c.low.Floats[0], c.high.Floats[0]; !math.IsNaN(most) {
			if least == 0 {
				least = math.Copysign(0, -1)
			}
			if most == 0 {
				most = 0
			}
			low.AppendFloat(least)
			high.AppendFloat(most)
			return low, high
		}
	case column.Bytes:
		least := prefix(c.low.Bytes(0), int(c.mode))
		if most, found := upperBound(c.high.Bytes(0), int(c.mode)); found && utf8.Valid(least) {
			low.AppendBytes(least)
			high.AppendBytes(most)
			return low, high
		}
	default:
		return c.low, c.high
	}
	low.AppendNull()
	return low, low
}

// prefix returns the first n code points of text.
func prefix(text []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// upperBound returns UTF-8 of at most n code points that is not less than text, if there is any.
func upperBound(text []byte, n int) ([]byte, bool) {
	kept := prefix(text, n)
	if valid := utf8.Valid(kept); !valid || len(kept) == len(text) {
		return kept, valid
	}
	const firstSurrogate, afterSurrogates = 0xd800, 0xe000
	for len(kept) > 0 {
		last, size := utf8.DecodeLastRune(kept)
		kept = kept[:len(kept)-size]
		if last++; last == firstSurrogate {
			last = afterSurrogates
		}
		if last <= utf8.MaxRune {
			return utf8.AppendRune(slices.Clone(kept), last), true
		}
	}
	return nil, false
}
