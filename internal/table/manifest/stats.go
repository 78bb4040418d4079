package manifest

import "github.com/paimonfs/paimonfs/internal/data/column"

// StatsOf returns the exact bounds and NULL counts of vectors that are not empty.
func StatsOf(vectors []*column.Vector) Stats {
	var c StatsCollector
	c.Add(vectors)
	return c.Stats()
}

// StatsCollector is StatsOf for columns that arrive in batches. It keeps two values
// of each column. The zero value is ready for use.
type StatsCollector struct {
	lows, highs []*column.Vector // of one value each, which is NULL if all values have been
	nulls       []int64
}

// Add takes the same columns on every call, and at least one row.
func (c *StatsCollector) Add(vectors []*column.Vector) {
	if c.nulls == nil {
		c.nulls = make([]int64, len(vectors))
		for _, v := range vectors {
			c.lows, c.highs = append(c.lows, column.Nulls(v.Type, 1)), append(c.highs, column.Nulls(v.Type, 1))
		}
	}
	for i, v := range vectors {
		for _, null := range v.Nulls {
			if null {
				c.nulls[i]++
			}
		}
		low, high := column.Extremes(v)
		if v.IsNull(low) {
			continue
		}
		if c.lows[i].IsNull(0) || column.Compare(v, low, c.lows[i], 0) < 0 {
			c.lows[i] = v.Take([]int{low})
		}
		if column.Compare(v, high, c.highs[i], 0) > 0 {
			c.highs[i] = v.Take([]int{high})
		}
	}
}

// Stats describes all the rows that have been added.
func (c *StatsCollector) Stats() Stats {
	return Stats{Min: column.EncodeRow(c.lows, 0), Max: column.EncodeRow(c.highs, 0), NullCounts: c.nulls}
}
