package rest

import "time"

// SetClock replaces the clock by which the catalog dates a table's state.
func (c *Catalog) SetClock(now func() time.Time) { c.now = now }
